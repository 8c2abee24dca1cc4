//! Splitting a table, and sealing the rows that candidates are scored on.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use study::{
    Attachment, Blob, Contract, Failure, Holdout, JobInput, Kind, Preparation, Result, RowCounts, Split, Stage, Step,
    invalid_field, rounded,
};
use verdict::{Classes, Method, SplitPlan, Table, Units};

use super::columns::{Feature, Names, brief_and_sample, describe_all, quoted};
use super::samples::{self, Samples};
use super::sources::{Stored, names_of};
use super::{Preview, Sources, formula};
use crate::effects::Context;
use crate::inputs::{self, Sealed};

/// With fewer units than this, a fifth of them ranks candidates poorly, so a search cross-validates.
const SMALL_UNITS: usize = 150;
const SMALL_ROWS: usize = 2000;
const FOLDS: usize = 5;

/// What the evaluator keeps of a split. The parts are stored, so a later version judges by the same rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Detail {
    pub file: String,
    pub targets: Vec<String>,
    pub classes: Option<Classes>,
    pub features: Vec<Feature>,
    /// The columns, targets among them, whose cells are the paths of files.
    pub file_columns: Vec<String>,
    pub group: Option<String>,
    pub time: Option<String>,
    pub training: Stored,
    /// Under cross-validation, these are the training rows again.
    pub validation: Part,
    /// For each fold, the positions that it holds out. Empty without cross-validation.
    pub folds: Vec<Vec<usize>>,
    pub test: Part,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    pub table: Stored,
    /// JSON: each row's independent unit.
    units: Blob,
}

impl Detail {
    pub fn of(context: &Context) -> Result<Self> {
        Self::deserialize(&context.preparation()?.detail).map_err(Failure::internal)
    }

    pub fn part(&self, stage: Stage) -> &Part {
        if stage == Stage::Test { &self.test } else { &self.validation }
    }

    pub fn units(&self, context: &Context, stage: Stage) -> Result<Units> {
        let labels: Vec<u32> = context.blobs().read_json(&self.part(stage).units)?;
        Ok(if self.time.is_some() { Units::times(labels) } else { Units::groups(labels) })
    }

    pub fn has_array_target(&self) -> bool {
        self.targets.iter().any(|target| self.file_columns.contains(target))
    }
}

pub(super) fn holdout_of(contract: &Contract) -> Result<&Holdout> {
    contract.holdout.as_ref().ok_or_else(|| Failure::internal("A checked contract lacks its holdout."))
}

pub(super) fn settle(contract: &mut Contract, inputs: &IndexMap<String, Attachment>) -> Result<()> {
    let (mut holdout, kind) = (holdout_of(contract)?.clone(), contract.kind()?);
    let attachment = &inputs[&holdout.input];
    if attachment.profile.bundle.is_some() && kind == Kind::Classification {
        return Ok(());
    }
    let names = Names::of("holdout.input", contract, &holdout.input, attachment)?;
    let may_name_arrays = kind == Kind::Regression && inputs.values().any(|input| input.profile.bundle.is_some());
    for target in holdout.target.names_mut() {
        if kind == Kind::Classification || may_name_arrays {
            names.respell("holdout.target", target)?;
        } else {
            names.respell_numeric("holdout.target", target)?;
        }
    }
    if names.count() <= holdout.target.names().len() {
        let cause = format!("{} has no other column to predict it from", attachment.name);
        return Err(invalid_field("holdout.target", cause, "Attach a table with the features too."));
    }
    for (field, columns) in
        [("by", holdout.by.as_mut_slice()), ("keep", &mut holdout.keep), ("leave_out", &mut holdout.leave_out)]
    {
        columns.iter_mut().try_for_each(|column| names.respell(&format!("holdout.{field}"), column).map(drop))?;
    }
    contract.holdout = Some(holdout);
    contract.clone().checked().map(drop)
}

/// A table as a study will divide it.
struct Division {
    /// The columns that candidates get.
    table: Table,
    /// The columns that they do not.
    left_out: Table,
    samples: Samples,
    classes: Option<Classes>,
    method: Method,
    split: verdict::Split,
    folds: Vec<Vec<usize>>,
    preview: Preview,
}

fn divide(sources: &Sources) -> Result<Division> {
    let (holdout, kind) = (holdout_of(sources.contract)?, sources.contract.kind()?);
    let targets = holdout.target.names();
    let (mut table, mut notes) = samples::table_of(sources, holdout)?;
    let samples = Samples::find(sources, &mut table, &mut notes)?;
    let classes = match kind {
        Kind::Classification => Some(Classes::of(table.column(&targets[0])?, &table.complete_rows(targets)?)?),
        _ => samples.check_targets(&table, targets).map(|()| None)?,
    };

    let by = holdout.by.clone().unwrap_or_default();
    let choose = |table: &Table| {
        let (method, reason) = match holdout.split {
            Some(Split::Random) => {
                (Method::Random, "Rows are split at random, and identical rows stay together.".into())
            }
            Some(Split::Replicates) => {
                (Method::Replicates, "Rows with the same or nearly the same features stay together.".into())
            }
            Some(Split::Group) => (Method::Group(by.clone()), format!("Rows with the same \"{by}\" stay together.")),
            Some(Split::Time) => (Method::Time(by.clone()), format!("The latest rows by \"{by}\" are the test rows.")),
            None => return verdict::safe_split(table, targets),
        };
        Ok(verdict::SplitChoice { method, reason, open_units: Vec::new() })
    };
    let mut choice = choose(&table)?;
    let mut unwanted = holdout.leave_out.clone();
    notes.extend((!unwanted.is_empty()).then(|| format!("The contract leaves out {}.", quoted(&unwanted))));
    // A law explains its target almost exactly, and that is what a formula search is after.
    let found =
        if kind == Kind::Formula { Vec::new() } else { verdict::give_aways(&table, targets, classes.is_some())? };
    for found in found.into_iter().filter(|found| !holdout.leave_out.contains(&found.column)) {
        if holdout.keep.contains(&found.column) {
            notes.push(format!("{} The contract keeps it.", found.reason));
        } else if choice.method.column() != Some(&found.column) || !matches!(choice.method, Method::Time(_)) {
            notes.push(format!(
                "{} It would give the answer away, so it is left out unless holdout.keep names it.",
                found.reason
            ));
            unwanted.push(found.column);
        }
    }
    // The split may need its column, and is the same whichever columns candidates get.
    if choice.method == Method::Random && !unwanted.is_empty() {
        choice = choose(&table.clone().take_out(&unwanted).0)?;
    }
    let plan = SplitPlan {
        stratify: classes.is_some(),
        ignored: &unwanted,
        ..SplitPlan::new(targets, choice.method.clone(), holdout.seed)
    };
    let mut split = plan.split(&table)?;
    let (table, left_out) = table.take_out(&unwanted);
    if table.columns().len() <= targets.len() {
        return Err(invalid_field(
            "holdout",
            "no column is left to predict from",
            "Leave out fewer, or name one under holdout.keep.",
        ));
    }

    let (rows, test) = ([split.train.as_slice(), &split.validation, &split.test].concat(), split.test.len());
    let is_small = rows.len() <= SMALL_ROWS && split.units(&rows).count() < SMALL_UNITS;
    // Written steps keep a single split, unless they repeat a search and so need its training rows.
    let can_fold = (sources.contract.steps.is_empty() || holdout.folds.is_some())
        && kind != Kind::Formula
        && !matches!(choice.method, Method::Time(_));
    let count = holdout.folds.unwrap_or(if is_small { FOLDS } else { 1 });
    let folds = if can_fold && count > 1 { split.fold(table.column(&targets[0])?, count) } else { Vec::new() };
    let (training, validation) = (split.train.len(), split.validation.len());
    let sizes = match folds.len() {
        0 => format!(
            "{training} rows are for training, {validation} for validation, and {test} are sealed for the test."
        ),
        folds => format!(
            "{training} rows are for training and {folds}-fold cross-validation, and {test} are sealed for the test."
        ),
    };
    notes.splice(..0, [sizes, choice.reason]);
    let lacking =
        [(split.without_target, quoted(targets)), (split.without_unit, quoted(choice.method.column().as_slice()))];
    notes.extend(
        lacking
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, name)| format!("Rows set aside for having no {name}: {count}.")),
    );
    let preview = Preview { words: notes, open_units: choice.open_units };
    Ok(Division { table, left_out, samples, classes, method: choice.method, split, folds, preview })
}

/// How wide each criterion's interval will be, should the score land on its threshold.
pub(super) fn expected_intervals(contract: &Contract, units: impl Fn(&str) -> usize) -> Vec<String> {
    let sentence = |criterion: &study::Criterion| {
        let (metric, units) = (&criterion.metric, units(&criterion.metric));
        let (low, high) = verdict::expected_interval(metric, criterion.value, units)?;
        Some(format!(
            "With the test worth {units} independent units, expect a 95% interval of about {} to {} if {metric} is {}. A score \
             within that range will not be conclusive.",
            rounded(low),
            rounded(high),
            criterion.value
        ))
    };
    contract.criteria().iter().filter_map(sentence).collect()
}

pub(super) fn preview(sources: &Sources) -> Result<Preview> {
    let (holdout, Division { table, split, classes, mut preview, .. }) =
        (holdout_of(sources.contract)?, divide(sources)?);
    let (targets, file) = (quoted(holdout.target.names()), &sources.attachments[holdout.input.as_str()].name);
    let task = match &classes {
        Some(classes) => format!("Predict which of {} classes {targets} is, from {file}.", classes.names.len()),
        None if sources.contract.kind()? == Kind::Formula => {
            format!("Find a formula for {targets} in the other columns of {file}.")
        }
        None => format!("Predict {targets} from the other columns of {file}."),
    };
    preview.words.insert(0, task);
    let units = split.units(&split.test).count();
    // A mean over classes is as weak as the rare ones.
    let sizes = table.column(&holdout.target.names()[0])?.levels(&split.test).sizes();
    let evenness =
        sizes.len().pow(2) as f64 / sizes.iter().map(|&size| split.test.len() as f64 / size as f64).sum::<f64>();
    let worth = |metric: &str| {
        if classes.is_some() && metric != "accuracy" { (units as f64 * evenness).round() as usize } else { units }
    };
    preview.words.extend(expected_intervals(sources.contract, worth));
    Ok(preview)
}

/// Names the test rows by their content, whichever columns a contract leaves out.
pub(super) fn fingerprint(table: &Table, rows: &[usize]) -> Result<String> {
    let mut names = names_of(table);
    names.sort_unstable();
    let mut text = Vec::new();
    inputs::write_csv(table, &names, rows, &mut text).map(|()| hex::encode(Sha256::digest(text)))
}

pub(super) fn seal(context: &Context) -> Result<Preparation> {
    let sources = Sources::of_run(context)?;
    let (holdout, is_formula) = (holdout_of(sources.contract)?, sources.contract.kind()? == Kind::Formula);
    let Division { table, left_out, samples, classes, method, split, folds, preview } = divide(&sources)?;
    let (targets, mut notes) = (holdout.target.names(), preview.words);
    let clean = Stored::keep_clean(context, &holdout.input, &table)?;
    let part = |name: &str, rows: &[usize]| -> Result<Part> {
        let labels: Vec<_> = rows.iter().map(|&row| split.unit_of(row)).collect();
        let table = Stored::keep(
            context,
            &format!("{}.{name}.csv", holdout.input),
            &table,
            rows,
            vec![clean.artifact.clone()],
        )?;
        Ok(Part { table, units: context.blobs().put(json!(labels).to_string().as_bytes())? })
    };
    let training = part("training", &split.train)?;
    let given = |column: Option<&str>| column.filter(|name| names_of(&table).contains(name)).map(str::to_owned);
    let detail = Detail {
        file: format!("{}.csv", holdout.input),
        targets: targets.to_vec(),
        classes,
        features: describe_all(&table, targets, &split.train),
        file_columns: samples.columns.iter().filter_map(|column| given(Some(&column.name))).collect(),
        group: given(method.column()).filter(|_| matches!(method, Method::Group(_))),
        time: method.column().map(str::to_owned).filter(|_| matches!(method, Method::Time(_))),
        training: training.table.clone(),
        validation: if folds.is_empty() { part("validation", &split.validation)? } else { training },
        folds,
        test: part("test", &split.test)?,
    };
    let facts = json!({
        "file": detail.file,
        "original": sources.attachments[holdout.input.as_str()].name,
        "group": detail.group,
        "time": detail.time,
        "classes": detail.classes.as_ref().map(|classes| classes.names.len()),
        "file_columns": detail.file_columns,
        "arrays": detail.has_array_target(),
        "folds": detail.folds.len(),
        "parameters": formula::MOST_PARAMETERS,
    });
    let template = if is_formula { "prompts/formula_brief.txt" } else { "prompts/prediction_brief.txt" };
    let (brief, sample) = brief_and_sample(template, facts, &table, &detail.features, targets, &split.train)?;

    let files = samples.of_rows(&table, &detail.file_columns, [&split.train, &split.validation, &split.test])?;
    let original = samples.original(table, left_out);
    let hidden = [&split.validation[..], &split.test[..]].concat();
    let sealed = Sealed { input: &holdout.input, folders: &samples.folders, table: &original, targets, rows: &hidden };
    let mut job_inputs = vec![JobInput {
        name: detail.file.clone(),
        artifact: Some(detail.training.artifact.clone()),
        laid_out_from: None,
    }];
    job_inputs.extend(inputs::prepare_others(context, Some(&sealed), &mut notes)?);
    job_inputs.extend(samples::lay_out(context, files)?);
    let (standard, product) =
        if is_formula { (study::FORMULA_SEARCH, formula::FILE) } else { (study::TABLE_TRAIN, jobs::PREDICTOR_FILE) };
    Ok(Preparation {
        notes,
        rows: Some(RowCounts {
            training: split.train.len(),
            validation: split.validation.len(),
            test: split.test.len(),
            set_aside: split.without_target + split.without_unit,
        }),
        fingerprint: Some(fingerprint(&original, &split.test)?),
        job_inputs,
        standard: Some(Step { capability: Some(standard.to_owned()), ..Step::default() }),
        product: Some(product.to_owned()),
        brief,
        sample,
        detail: json!(detail),
    })
}
