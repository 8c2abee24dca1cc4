//! What regression and classification share: the standard models, and getting a candidate's answers on held-out rows.

use std::ops::Range;
use std::path::{Path, PathBuf};

use jobs::{Input, Program, Train};
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{Candidate, Preparation, Result, Stage, StorageContext};
use tokio::task::block_in_place;
use verdict::{Table, Units};

use engine::{Context, Work};

use super::asking::{Features, Occasion, Questions};
use super::predictor::{Answers, Reader, ask, files_of, occasion, place};
use super::{Detail, Goal, Judged, samples};
use crate::method::Finding;
use crate::tables::{Desk, all_rows, apart, typed_name, write_for_job};

/// With more training rows, `table.train` compares its models on a sample.
const MOST_COMPARED_ROWS: usize = 20_000;
/// More training rows gain little by a third more, and take long to fit.
const MOST_REFITTED_ROWS: usize = 1_000_000;

/// One predictor and its questions: the candidate's own or, under cross-validation, one that is built for a fold.
#[derive(Serialize, Deserialize)]
pub(crate) struct Round {
    /// For a fold, the inputs that take the place of the training rows.
    other_folds: Option<Vec<(String, PathBuf)>>,
    pub questions: Questions,
}

/// A stage's rounds, once their jobs have ended.
pub(crate) type Asked = (Stage, Vec<Round>);

pub(crate) fn seal(desk: &Desk, (): ()) -> Result<Preparation> {
    let (brief, standard, product) = ("prompts/prediction_brief.txt", study::TABLE_TRAIN, jobs::PREDICTOR_FILE);
    let mut preparation = super::seal(desk, &Goal { brief, standard, product, most_parameters: None })?;
    let steps = &desk.contract.steps;
    let has_models = steps.is_empty() || steps.iter().any(|step| step.capability.as_deref() == Some(standard));
    if has_models && preparation.rows.as_ref().is_some_and(|rows| rows.training > MOST_COMPARED_ROWS) {
        preparation.notes.push(format!(
            "The standard models are compared on a seeded sample of at most {MOST_COMPARED_ROWS} training rows, and the best is \
             fitted on one of at most a million. Scripts get all the training rows, and every sealed row is scored."
        ));
    }
    let is_short = preparation.rows.is_some_and(|rows| rows.training <= MOST_REFITTED_ROWS);
    preparation.refits = super::holdout_of(&desk.contract)?.refit.unwrap_or(steps.is_empty() && is_short);
    Ok(preparation)
}

pub(crate) fn standard_models(context: &Context) -> Result<Program> {
    let (detail, contract) = (Detail::of(context)?, &context.run()?.contract);
    let (goal, criteria) = (contract.first_goal()?, contract.criteria());
    let metric = study::plain_metric(&goal.metric);
    let is_the_goal = |it: &study::Criterion| study::plain_metric(&it.metric) == metric && it.value == goal.value;
    // Unless known groups are scored too, no scored row shares one with a training row, so its name can predict nothing.
    let features =
        detail.features.iter().filter(|it| Some(&it.name) != detail.group.as_ref() || detail.known.is_some());
    let train = Train {
        columns: features.map(|feature| (feature.name.clone(), feature.kind)).collect(),
        text_columns: detail.training.text_columns(),
        table: detail.file,
        task: if detail.classes.is_some() { jobs::Task::Classification } else { jobs::Task::Regression },
        targets: detail.targets,
        metric: metric.to_owned(),
        threshold: (!criteria.is_empty() && criteria.iter().all(is_the_goal)).then_some(goal.value),
        classes: detail.classes.map(|classes| classes.names).unwrap_or_default(),
        together: detail.group.iter().chain(&detail.together).cloned().collect(),
        in_order: detail.in_order,
    };
    if detail.file_columns.is_empty() {
        return Ok(train.program());
    }
    let mut arguments = json!(train);
    arguments["files"] = json!(detail.file_columns);
    Ok(Program::Builtin { name: "files.train".to_owned(), arguments })
}

/// Asks a candidate about a stage's rows. `score` is the errand that then calls `judge`.
pub(crate) async fn evaluate(
    context: &Context,
    candidate: &Candidate,
    stage: Stage,
    score: impl Fn(&Desk, Asked) -> Result<Finding>,
) -> Result<Finding> {
    let scratch = context.blobs().scratch()?;
    apart(context, score, (stage, question(context, candidate, None, stage, scratch.path()).await?))
}

/// Runs the jobs that answer for a stage's rows, which leave their answers in `folder`. With `built`, those files are
/// asked in place of the candidate's own, and none is built for a fold.
pub(crate) async fn question(
    context: &Context,
    candidate: &Candidate,
    built: Option<&[Input]>,
    stage: Stage,
    folder: &Path,
) -> Result<Vec<Round>> {
    let detail = Detail::of(context)?;
    let has_folds = stage == Stage::Validation && !detail.folds.is_empty() && built.is_none();
    let titles = match (stage, if has_folds { detail.folds.len() } else { 0 }) {
        (Stage::Test, _) => vec!["the test rows".to_owned()],
        (Stage::Validation, 0) => vec!["the validation rows".to_owned()],
        (Stage::Validation, folds) => (1..=folds).map(|fold| format!("fold {fold}")).collect(),
    };
    let occasions = titles.into_iter().map(|title| occasion(context, candidate, stage, title));
    let occasions = occasions.collect::<Result<Vec<_>>>()?;
    let rounds: Vec<Round> = apart(context, pose, (occasions.clone(), has_folds, folder.to_owned()))?;
    let play = async |(round, occasion): (&Round, &Occasion)| {
        let outputs = context.blobs().scratch()?;
        let predictor = match &round.other_folds {
            None => built.map_or_else(|| block_in_place(|| files_of(context, candidate)), |it| Ok(it.to_vec()))?,
            Some(inputs) => {
                let work = block_in_place(|| work_on_rows(context, candidate, &detail, inputs))?;
                let title = format!("Building {} without {}", candidate.proposal.id, occasion.title);
                build_again(context, candidate, title, work, outputs.path()).await?
            }
        };
        ask(context, candidate, &predictor, &round.questions.batches, detail.classes.is_some()).await
    };
    // Every fold is seen to its end, so that no job outlives the task.
    let played = futures_util::future::join_all(rounds.iter().zip(&occasions).map(play)).await;
    played.into_iter().collect::<Result<()>>().map(|()| rounds)
}

/// A candidate's job, with nothing of the training rows but `inputs`.
pub(crate) fn work_on_rows(
    context: &Context,
    candidate: &Candidate,
    detail: &Detail,
    inputs: &[(String, PathBuf)],
) -> Result<Work> {
    let mut work = context.work_of(candidate, &[])?;
    let whole = [&detail.file, &typed_name(&detail.file), samples::FOLDER];
    work.inputs.retain(|input| !whole.contains(&input.name.as_str()));
    work.inputs.extend(inputs.iter().cloned().map(|(name, path)| Input { name, path }));
    work.required_outputs.push(jobs::PREDICTOR_FILE.to_owned());
    Ok(work)
}

/// Writes a round for each occasion into `folder`.
pub(crate) fn pose(desk: &Desk, (occasions, has_folds, folder): (Vec<Occasion>, bool, PathBuf)) -> Result<Vec<Round>> {
    let (detail, stage) = (Detail::at(desk)?, occasions[0].stage);
    let is_feature = |name: &str| !detail.is_target(name);
    let (table, _) = detail.scored_rows(desk, stage, &|name| has_folds || is_feature(name))?;
    let training = detail.training.read_where(desk, &is_feature)?;
    let names: Vec<String> = detail.features.iter().map(|feature| feature.name.clone()).collect();
    let features = Features::new(&table, &names).with_files(desk, &detail.file_columns);
    let features = features.typed_by(&table, 0..table.rows())?.typed_by(&training, 0..training.rows())?;
    let answer_width = detail.targets.len() + detail.classes.as_ref().map_or(0, |classes| classes.names.len());
    let round = |(index, occasion): (usize, &Occasion)| {
        let rows = if has_folds { detail.folds[index].positions(desk)? } else { all_rows(&table) };
        let questions = Questions::write(&features, &rows, answer_width, occasion, &folder)?;
        if !has_folds {
            return Ok(Round { other_folds: None, questions });
        }
        let known: Vec<usize> = (0..table.rows()).filter(|row| rows.binary_search(row).is_err()).collect();
        let folder = folder.join(index.to_string());
        std::fs::create_dir(&folder).storage("write the rows for a job")?;
        Ok(Round { other_folds: Some(write_rows(desk, &detail, &table, &known, &folder)?), questions })
    };
    occasions.iter().enumerate().map(round).collect()
}

/// Writes rows into `folder`, and gives the inputs with which they take the place of the training rows.
pub(crate) fn write_rows(
    desk: &Desk,
    detail: &Detail,
    table: &Table,
    rows: &[usize],
    folder: &Path,
) -> Result<Vec<(String, PathBuf)>> {
    let inputs = write_for_job(table, rows, folder, &detail.file)?;
    let inputs = inputs.into_iter().chain(samples::inputs_for(desk, table, &detail.file_columns, rows)?);
    Ok(inputs.map(|input| (input.name, input.path)).collect())
}

/// One candidate's answers, for each of the stage's `rows`.
pub(crate) fn answers_in(
    desk: &Desk,
    detail: &Detail,
    rounds: &[Round],
    reader: &dyn Reader,
    rows: usize,
) -> Result<Answers> {
    let mut answers = Answers::new();
    for (index, round) in rounds.iter().enumerate() {
        let found = round.questions.answers(reader)?;
        match round.other_folds {
            Some(_) => place(&mut answers, found, &detail.folds[index].positions(desk)?, rows),
            None => answers = found,
        }
    }
    Ok(answers)
}

/// `score` scores the answers for some rows, whose targets it gets as a table.
pub(crate) fn judge(
    desk: &Desk,
    detail: &Detail,
    (stage, rounds): Asked,
    reader: &dyn Reader,
    score: impl Fn(&Table, &Answers, &Units) -> Result<Finding>,
) -> Result<Finding> {
    let judged = Judged::read(desk, detail, stage, &|name| detail.is_target(name))?;
    let answers = answers_in(desk, detail, &rounds, reader, judged.table.rows())?;
    let some = |rows: Range<usize>| answers.iter().map(|column| column[rows.clone()].to_vec()).collect();
    let mut finding = judged.finding(|table, rows, units| score(table, &some(rows), units))?;
    let (rows, units) = (judged.own, judged.units.count());
    let scored = match (stage, detail.folds.len()) {
        (Stage::Validation, folds @ 1..) => {
            format!("The candidate was built again without each of {folds} folds, and scored on their {rows} rows.")
        }
        _ => format!("The predictor was scored on {rows} rows that no candidate was given."),
    };
    finding.evaluation.notes.insert(0, format!("{scored} Intervals are over {units} independent units."));
    Ok(finding)
}

/// Runs a candidate's program once more, and moves what it leaves into `folder`.
pub(crate) async fn build_again(
    context: &Context,
    candidate: &Candidate,
    title: String,
    work: Work,
    folder: &Path,
) -> Result<Vec<Input>> {
    const KEEPING: &str = "keep what a second run left";
    let collect = |_: &_, outcome: &jobs::JobOutcome| {
        outcome.failure.clone().map_or(Ok(()), Err)?;
        std::fs::create_dir_all(folder).storage(KEEPING)?;
        let keep = |(index, output): (usize, &jobs::OutputFile)| {
            let path = folder.join(index.to_string());
            std::fs::copy(&output.path, &path).storage(KEEPING).map(|_| Input { name: output.name.clone(), path })
        };
        outcome.outputs.iter().enumerate().map(keep).collect()
    };
    context.run_job(title, Some(&candidate.proposal.id), work, collect).await
}
