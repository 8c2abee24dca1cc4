//! A weighted mean of a search's best candidates, as a candidate of its own.

use engine::Context;
use serde_json::{Map, Value, json};
use study::{Candidate, Origin, Proposal, Result, Stage, Step};
use tokio::task::block_in_place;
use verdict::Loss;

use crate::classification::Labels;
use crate::holdout::Detail;
use crate::holdout::prediction::{Round, answers_in, question};
use crate::holdout::predictor::{Answers, Reader};
use crate::method::Finding;
use crate::regression::{Quantities, columns_of};
use crate::tables::{Desk, apart};

/// The blend with its scores on the validation rows, if it would be the best candidate. It is still to be built.
pub(crate) async fn propose(context: &Context) -> Result<Option<(Candidate, Finding)>> {
    let (members, history) = (context.history.blendable(), &context.history);
    let Some(best) = history.best().filter(|_| members.len() > 1) else { return Ok(None) };
    if !Detail::of(context)?.file_columns.is_empty() {
        return Ok(None);
    }
    let (mut asked, mut folders) = (Vec::new(), Vec::new());
    for member in &members {
        let folder = folders.push_mut(context.blobs().scratch()?);
        asked.push(question(context, member, None, Stage::Validation, folder.path()).await?);
    }
    let Some((weights, finding)): Option<(Vec<f64>, Finding)> = apart(context, weigh, asked)? else { return Ok(None) };
    if study::merit(&history.goals(), &finding.evaluation.scores) <= study::merit(&history.goals(), &best.scores) {
        return Ok(None);
    }
    let weighted: Vec<_> = members.into_iter().zip(weights).filter(|(_, weight)| *weight > 0.0).collect();
    let entry = |(member, weight): &(&Candidate, f64)| -> Result<Value> {
        let mut entry = match &member.proposal.script {
            Some(id) => {
                Map::from_iter([("script".to_owned(), context.blobs().read_text(&context.stored(id)?.blob())?.into())])
            }
            None => as_planned(context, member)?,
        };
        entry.insert("weight".to_owned(), json!(weight));
        Ok(entry.into())
    };
    let entries = block_in_place(|| weighted.iter().map(entry).collect::<Result<Value>>())?;
    let shares = weighted.iter().map(|(member, weight)| {
        let approach = study::excerpt(member.proposal.approach.trim_end_matches('.'), 200);
        format!("{:.0}% {} ({approach})", 100.0 * weight, member.proposal.id)
    });
    let inputs = Map::from_iter([("members".to_owned(), entries)]);
    let blend = Candidate::proposed(Proposal {
        id: "blend".to_owned(),
        origin: Origin::Blend,
        parent: None,
        approach: format!("A weighted mean: {}.", shares.collect::<Vec<_>>().join(", ")),
        script: None,
        step: Some(Step { capability: Some(study::TABLE_BLEND.to_owned()), inputs, ..Step::default() }),
        packages: Vec::new(),
    });
    Ok(Some((Candidate { scores: finding.evaluation.scores.clone(), ..blend }, finding)))
}

/// The inputs with which a built-in step builds the same again. `table.train` then compares no models.
pub(crate) fn as_planned(context: &Context, candidate: &Candidate) -> Result<Map<String, Value>> {
    let mut inputs = candidate.proposal.step.clone().unwrap_or_default().inputs;
    if let Some(file) = context.history.outputs_of(candidate).find(|file| file.name == "training.json") {
        let mut record: Map<String, Value> = context.blobs().read_json(&file.blob())?;
        inputs.extend(record.remove_entry("plans"));
    }
    Ok(inputs)
}

/// Each candidate's weight, and the scores of their mean. `asked` has each one's rounds, the best one's first.
pub(crate) fn weigh(desk: &Desk, asked: Vec<Vec<Round>>) -> Result<Option<(Vec<f64>, Finding)>> {
    let (detail, goal) = (Detail::at(desk)?, desk.contract.first_goal()?);
    let targets = |part: &crate::tables::Stored| part.read_where(desk, &|name| detail.is_target(name));
    let (table, units) = (targets(&detail.validation.table)?, detail.validation.units(desk)?);
    let answers_by = |reader: &dyn Reader| -> Result<Vec<Answers>> {
        asked.iter().map(|rounds| answers_in(desk, &detail, rounds, reader, table.rows())).collect()
    };
    let (weights, mut finding) = if let Some(classes) = &detail.classes {
        let labels = Labels::new(classes, &detail.targets[0], &[]);
        // One that names classes alone has no probabilities to average.
        let chances: Vec<Answers> = answers_by(&labels)?.into_iter().map(|mut answers| answers.split_off(1)).collect();
        let loss = Loss::Surprise { observed: &labels.codes_in(&table)? };
        let Some((weights, mut mean)) = best_mean(&chances, &loss) else { return Ok(None) };
        let likeliest = |row: usize| (0..mean.len()).min_by(|&a, &b| mean[b][row].total_cmp(&mean[a][row]));
        mean.insert(0, (0..table.rows()).filter_map(likeliest).map(|class| class as f64).collect());
        (weights, labels.judge(&table, &mean, &units, &labels.codes_in(&targets(&detail.training)?)?)?)
    } else {
        let quantities = Quantities::new(desk, &detail)?;
        let power = if study::plain_metric(&goal.metric) == "mae" { 1 } else { 2 };
        let loss = Loss::Errors { observed: &columns_of(&table, &detail.targets)?, power };
        let Some((weights, mean)) = best_mean(&answers_by(&quantities)?, &loss) else { return Ok(None) };
        (weights, quantities.judge(&table, &mean, &units)?)
    };
    finding.evaluation.notes.insert(0, "The blend's weights were chosen on the rows that it was scored on.".to_owned());
    finding.data.push(detail.validation.table.artifact.clone());
    Ok(Some((weights, finding)))
}

/// The weights and the weighted mean. A candidate with no answers gets no weight.
fn best_mean(answers: &[Answers], loss: &Loss) -> Option<(Vec<f64>, Answers)> {
    let given: Vec<&[Vec<f64>]> = answers.iter().filter(|it| !it.is_empty()).map(Vec::as_slice).collect();
    let weights = verdict::blend_weights(&given, loss)?;
    let mean_at =
        |column: usize, row: usize| given.iter().zip(&weights).map(|(own, weight)| weight * own[column][row]).sum();
    let mean =
        (0..given[0].len()).map(|column| (0..given[0][0].len()).map(|row| mean_at(column, row)).collect()).collect();
    let mut weights = weights.into_iter();
    Some((answers.iter().map(|it| if it.is_empty() { 0.0 } else { weights.next().unwrap_or(0.0) }).collect(), mean))
}
