//! Splitting a table, and sealing the rows that candidates are scored on.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{
    Attachment, Blob, ColumnProfile, ColumnType, Contract, Failure, Holdout, JobInput, Preparation, Result, RowCounts,
    Split, Stage, Step, TABLE_TRAIN, column_key, excerpt, invalid_field, rounded, suggestion,
};
use verdict::{Column, ColumnKind, Method, SplitPlan, Table, Units};

use crate::effects::Context;
use crate::inputs::{self, Sealed};
use crate::{Engine, templates};

const SAMPLE_ROWS: usize = 3;
/// A prompt describes this many columns, and counts the rest.
const DESCRIBED_COLUMNS: usize = 60;
const LISTED_LABELS: usize = 6;

/// What the evaluator keeps of a split. The parts are stored, so a later version judges by the same rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Detail {
    pub file: String,
    pub target: String,
    pub columns: Vec<(String, ColumnType)>,
    pub features: Vec<Feature>,
    pub group: Option<String>,
    pub time: Option<String>,
    pub training: String,
    pub validation: Part,
    pub test: Part,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    pub artifact: String,
    /// JSON: each row's independent unit.
    units: Blob,
}

/// A column as the training rows have it.
#[derive(Serialize, Deserialize)]
pub(super) struct Feature {
    pub name: String,
    pub kind: ColumnType,
    missing: usize,
    distinct: usize,
    /// Its range, or its commonest labels.
    values: String,
    /// A value to call a predictor with.
    example: serde_json::Value,
}

impl Detail {
    pub fn of(context: &Context) -> Result<Self> {
        Self::deserialize(&context.preparation()?.detail).map_err(Failure::internal)
    }

    pub fn part(&self, stage: Stage) -> &Part {
        if stage == Stage::Test { &self.test } else { &self.validation }
    }

    pub fn table(&self, context: &Context, artifact: &str) -> Result<Table> {
        inputs::read_table(&context.blobs().verified_path(&context.stored(artifact)?.blob())?, self.columns.clone())
    }

    pub fn units(&self, context: &Context, stage: Stage) -> Result<Units> {
        let labels: Vec<u32> = context.blobs().read_json(&self.part(stage).units)?;
        Ok(if self.time.is_some() { Units::times(labels) } else { Units::groups(labels) })
    }
}

fn holdout_of(contract: &Contract) -> Result<&Holdout> {
    contract.holdout.as_ref().ok_or_else(|| Failure::internal("A checked contract lacks its holdout."))
}

/// The column that a contract's field names, regardless of case and padding.
pub(super) fn find_column<'a>(field: &str, name: &str, attachment: &'a Attachment) -> Result<&'a ColumnProfile> {
    let Some(table) = &attachment.profile.table else {
        let hint = "Attach a CSV, TSV, xlsx, JSON Lines or Parquet file.";
        return Err(invalid_field(field, format!("{} is not a table", attachment.name), hint));
    };
    let named = |exactly: bool| {
        let mut columns = table.columns.iter();
        columns.find(|column| if exactly { column.name == name } else { column_key(&column.name) == column_key(name) })
    };
    named(true).or_else(|| named(false)).ok_or_else(|| {
        let hint = suggestion(name, table.columns.iter().map(|column| column.name.as_str()));
        invalid_field(field, format!("{} has no column {name}", attachment.name), hint)
    })
}

/// The split, and why it is that one.
fn split(table: &Table, holdout: &Holdout) -> Result<(Method, verdict::Split, Vec<String>)> {
    let (targets, by) = ([holdout.target.clone()], holdout.by.clone().unwrap_or_default());
    let (method, reason) = match holdout.split {
        Some(Split::Random) => (Method::Random, "Rows are split at random, and identical rows stay together.".into()),
        Some(Split::Group) => (Method::Group(by.clone()), format!("Rows with the same \"{by}\" stay together.")),
        Some(Split::Time) => (Method::Time(by.clone()), format!("The latest rows by \"{by}\" are the test rows.")),
        None => verdict::safe_split(table, &targets).map(|choice| (choice.method, choice.reason))?,
    };
    let split = SplitPlan::new(&targets, method.clone(), holdout.seed).split(table)?;
    let (training, validation, test) = (split.train.len(), split.validation.len(), split.test.len());
    let mut notes = vec![
        format!("{training} rows are for training, {validation} for validation, and {test} are sealed for the test."),
        reason,
    ];
    for (count, lacking) in [(split.without_target, &holdout.target), (split.without_unit, &by)] {
        notes.extend((count > 0).then(|| format!("Rows set aside for having no \"{lacking}\": {count}.")));
    }
    Ok((method, split, notes))
}

pub(super) fn preview(
    engine: &Engine,
    contract: &Contract,
    inputs: &IndexMap<String, Attachment>,
) -> Result<Vec<String>> {
    let holdout = holdout_of(contract)?;
    let (attachment, scratch) = (&inputs[&holdout.input], engine.store.blobs.scratch()?);
    let (original, clean) = (engine.staging.content(attachment), scratch.path().join("clean.csv"));
    let (_, _, notes) =
        split(&inputs::clean_table(&original, &attachment.name, &attachment.options, &clean)?, holdout)?;
    let task = format!("Predict \"{}\" from the other columns of {}.", holdout.target, attachment.name);
    Ok(std::iter::once(task).chain(notes).collect())
}

pub(super) fn seal(context: &Context) -> Result<Preparation> {
    let holdout = holdout_of(&context.run()?.contract)?;
    let (table, clean) = inputs::keep_table(context, &holdout.input)?;
    let (method, split, mut notes) = split(&table, holdout)?;
    let names: Vec<_> = table.columns().iter().map(|column| column.name.as_str()).collect();
    let keep = |part: &str, rows: &[usize]| {
        let name = format!("{}.{part}.csv", holdout.input);
        context.keep_bytes(&name, "table", &inputs::write_csv(&table, &names, rows)?, vec![clean.id.clone()])
    };
    let (training, validation, test) =
        (keep("training", &split.train)?, keep("validation", &split.validation)?, keep("test", &split.test)?);
    let part = |artifact: &study::Artifact, rows: &[usize]| -> Result<Part> {
        let labels: Vec<_> = rows.iter().map(|&row| split.unit_of(row)).collect();
        Ok(Part { artifact: artifact.id.clone(), units: context.blobs().put(json!(labels).to_string().as_bytes())? })
    };
    let is_feature = |column: &&Column| column.name != holdout.target;
    let detail = Detail {
        file: format!("{}.csv", holdout.input),
        target: holdout.target.clone(),
        columns: table.columns().iter().map(|column| (column.name.clone(), type_of(column))).collect(),
        features: table.columns().iter().filter(is_feature).map(|column| describe(column, &split.train)).collect(),
        group: matches!(method, Method::Group(_)).then(|| method.column().map(str::to_owned)).flatten(),
        time: matches!(method, Method::Time(_)).then(|| method.column().map(str::to_owned)).flatten(),
        training: training.id.clone(),
        validation: part(&validation, &split.validation)?,
        test: part(&test, &split.test)?,
    };

    let (hidden, targets) = ([&split.validation[..], &split.test[..]].concat(), [holdout.target.clone()]);
    let sealed = Sealed { input: &holdout.input, table: &table, targets: &targets, rows: &hidden };
    let mut job_inputs = vec![JobInput { name: detail.file.clone(), artifact: Some(training.id), laid_out_from: None }];
    job_inputs.extend(inputs::prepare_others(context, Some(&sealed), &mut notes)?);

    let shown = &detail.features[..detail.features.len().min(DESCRIBED_COLUMNS)];
    let sampled: Vec<_> = shown.iter().map(|feature| feature.name.as_str()).chain([holdout.target.as_str()]).collect();
    let sample_rows: Vec<_> =
        split.train.iter().copied().step_by(split.train.len().div_ceil(SAMPLE_ROWS).max(1)).collect();
    let sample = String::from_utf8_lossy(&inputs::write_csv(&table, &sampled, &sample_rows)?).into_owned();
    let facts = json!({
        "file": detail.file,
        "rows": split.train.len(),
        "target": describe(table.column(&holdout.target)?, &split.train),
        "features": shown,
        "more": detail.features.len() - shown.len(),
        "group": detail.group,
        "time": detail.time,
        "sample": sample.lines().map(|line| excerpt(line, 600)).collect::<Vec<_>>(),
    });
    Ok(Preparation {
        notes,
        rows: Some(RowCounts {
            training: split.train.len(),
            validation: split.validation.len(),
            test: split.test.len(),
            set_aside: split.without_target + split.without_unit,
        }),
        fingerprint: Some(test.sha256),
        job_inputs,
        standard: Some(Step { capability: Some(TABLE_TRAIN.to_owned()), ..Step::default() }),
        product: Some(jobs::PREDICTOR_FILE.to_owned()),
        brief: templates::render("prompts/prediction_brief.txt", &facts)?,
        sample: templates::render("prompts/prediction_sample.txt", &facts)?,
        detail: json!(detail),
    })
}

fn type_of(column: &Column) -> ColumnType {
    match column.kind {
        ColumnKind::Number => ColumnType::Number,
        ColumnKind::Text => ColumnType::Text,
        ColumnKind::Boolean => ColumnType::Boolean,
        ColumnKind::Datetime => ColumnType::Datetime,
    }
}

fn describe(column: &Column, training: &[usize]) -> Feature {
    let present: Vec<_> = training.iter().copied().filter(|&row| !column.is_missing(row)).collect();
    let levels = column.levels(&present);
    let (values, typical) = if matches!(column.kind, ColumnKind::Number | ColumnKind::Datetime) {
        let sorted = column.sorted(&present);
        let show = |row: Option<&usize>| match row.map(|&row| (column.number(row), column.cell(row))) {
            Some((number, cell)) if cell.len() > 8 && number.is_finite() => rounded(number),
            other => other.map_or("none", |(_, cell)| cell).to_owned(),
        };
        let middle = sorted.get(sorted.len() / 2);
        (format!("{} to {}, median {}", show(sorted.first()), show(sorted.last()), show(middle)), middle.copied())
    } else {
        let mut labels: Vec<_> = levels.sizes().into_iter().zip(levels.firsts()).collect();
        labels.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
        let listed = labels.iter().take(LISTED_LABELS).map(|&(_, first)| excerpt(column.cell(present[first]), 40));
        let more = (labels.len() > LISTED_LABELS).then(|| "…".to_owned());
        (listed.chain(more).collect::<Vec<_>>().join(", "), labels.first().map(|&(_, first)| present[first]))
    };
    let example = typical.map(|row| match column.kind {
        ColumnKind::Number => serde_json::from_str(column.cell(row)).unwrap_or_else(|_| json!(column.number(row))),
        ColumnKind::Boolean => json!(column.cell(row) == "True"),
        _ => json!(column.cell(row)),
    });
    Feature {
        name: column.name.clone(),
        kind: type_of(column),
        missing: training.len() - present.len(),
        distinct: levels.count,
        values,
        example: example.unwrap_or_default(),
    }
}
