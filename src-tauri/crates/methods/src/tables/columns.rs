//! Finding the columns that a contract names, and describing columns to a model.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::{Attachment, ColumnType, Contract, Result, column_key, excerpt, invalid_field, rounded, suggestion};
use verdict::{Column, Table};

use super::write_csv;
use crate::templates;

const SAMPLE_ROWS: usize = 3;
/// A prompt describes this many columns, and counts the rest.
const DESCRIBED_COLUMNS: usize = 60;
const LISTED_LABELS: usize = 6;

/// A column as the training rows have it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Feature {
    pub name: String,
    pub kind: ColumnType,
    missing: usize,
    distinct: usize,
    /// Its range, or its commonest labels.
    values: String,
    /// A value to call a predictor with.
    example: Value,
    /// A plain `pandas.read_csv` changes its text.
    #[serde(default)]
    is_misread: bool,
    /// What the codebook says of it.
    #[serde(default)]
    meaning: Option<String>,
}

/// The columns that an input's table will have, as far as its profile and the contract tell.
pub(crate) struct Names<'a> {
    file: &'a str,
    /// Each with the reason why it is not numeric, if it is known not to be.
    columns: Vec<(&'a str, Option<String>)>,
}

impl<'a> Names<'a> {
    pub fn of(
        field: &str,
        contract: &'a Contract,
        input: &str,
        inputs: &'a IndexMap<String, Attachment>,
    ) -> Result<Self> {
        let attachment = &inputs[input];
        let Some(table) = &attachment.profile.table else {
            let hint = "Attach a table, such as a CSV file or a workbook.";
            return Err(invalid_field(field, format!("{} is not a table", attachment.name), hint));
        };
        let changes = contract.prepare.get(input);
        let known = table.columns.iter().map(|column| {
            let is_numeric = column.kind == ColumnType::Number
                || changes.is_some_and(|it| {
                    it.below_limit.contains_key(&column.name) || it.recode.contains_key(&column.name)
                })
                || contract
                    .codebook
                    .get(input)
                    .and_then(|it| it.get(&column.name))
                    .is_some_and(|it| !it.missing.is_empty());
            let example = column.not_numbers.first().map(|cell| format!(", such as \"{cell}\"")).unwrap_or_default();
            let what = if column.kind == ColumnType::Datetime { "dates" } else { "cells" };
            (
                column.name.as_str(),
                (!is_numeric).then(|| format!("{} holds {what} that are not numbers{example}", column.name)),
            )
        });
        let mut columns: Vec<_> = match changes.and_then(|changes| changes.reshape.as_ref()) {
            Some(reshape) => reshape.columns().map(|name| (name.as_str(), None)).collect(),
            None => known.collect(),
        };
        for join in changes.iter().flat_map(|changes| &changes.join) {
            columns.extend(Self::of(field, contract, &join.table, inputs)?.columns);
        }
        for made in changes.iter().flat_map(|changes| changes.made().map(|(name, _)| name)) {
            columns.retain(|(name, _)| name != made);
            columns.push((made, None));
        }
        Ok(Self { file: &attachment.name, columns })
    }

    pub fn count(&self) -> usize {
        self.columns.len()
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|(own, _)| *own == name)
    }

    /// Gives `name` the table's own spelling, regardless of case and padding. Returns why it is not numeric.
    pub fn respell(&self, field: &str, name: &mut String) -> Result<Option<&str>> {
        let exact = self.columns.iter().find(|(own, _)| own == name);
        let (own, not_numeric) = exact
            .or_else(|| self.columns.iter().find(|(own, _)| column_key(own) == column_key(name)))
            .ok_or_else(|| {
                let hint = suggestion(name, self.columns.iter().map(|(own, _)| *own));
                invalid_field(field, format!("{} has no column {name}", self.file), hint)
            })?;
        *name = (*own).to_owned();
        Ok(not_numeric.as_deref())
    }

    pub fn respell_numeric(&self, field: &str, name: &mut String) -> Result<()> {
        let hint = "Choose a numeric column, or set a table option: elapsed for dates and times, as in {elapsed: {COLUMN: days}}; missing_in for words; number_columns for leading zeros or a unit. For values such as <0.5, see below_limit under prepare.";
        self.respell(field, name)?.map_or(Ok(()), |cause| Err(invalid_field(field, cause, hint)))
    }
}

/// Gives each column of the codebook the table's own spelling, and adds what the files say of the columns in use.
pub(crate) fn settle_codebook(contract: &mut Contract, inputs: &IndexMap<String, Attachment>) -> Result<()> {
    let mut settled = contract.codebook.clone();
    for (input, codebook) in &mut settled {
        let (field, attachment) = (format!("codebook.{input}"), &inputs[input]);
        let mut names = Names::of(&field, contract, input, inputs)?;
        // A missing code may be given for a column that reshaping does away with.
        names
            .columns
            .extend(attachment.profile.table.iter().flat_map(|it| &it.columns).map(|it| (it.name.as_str(), None)));
        for (mut name, meaning) in std::mem::take(codebook) {
            let field = format!("{field}.{name}");
            names.respell(&field, &mut name)?;
            if codebook.insert(name, meaning).is_some() {
                return Err(invalid_field(&field, "the column has an entry already", "Describe each column once."));
            }
        }
    }
    let mentions = json!([contract.steps, contract.prepare]).to_string().to_lowercase();
    for (input, attachment) in inputs {
        let changes = contract.prepare.get(input);
        for column in attachment.profile.table.iter().flat_map(|table| &table.columns) {
            let is_used = || contract.holdout.is_some() || mentions.contains(&column.name.to_lowercase());
            let is_changed = changes.is_some_and(|changes| changes.rewrites(&column.name));
            let Some(declared) = column.meaning.clone().filter(|_| is_used() && !is_changed) else { continue };
            settled.entry(input.clone()).or_default().entry(column.name.clone()).or_default().complete(declared);
        }
    }
    contract.codebook = settled;
    Ok(())
}

pub(crate) fn describe_all(table: &Table, except: &[String], training: &[usize]) -> Vec<Feature> {
    let described = table.columns().iter().filter(|column| !except.contains(&column.name));
    described.map(|column| describe(column, training)).collect()
}

/// The task and a sample of the training rows, for prompts. `facts` are the template's own.
pub(crate) fn brief_and_sample(
    template: &str,
    mut facts: Value,
    table: &Table,
    features: &[Feature],
    targets: &[String],
    training: &[usize],
) -> Result<(String, String)> {
    let shown = &features[..features.len().min(DESCRIBED_COLUMNS)];
    let sampled: Vec<_> =
        shown.iter().map(|feature| &feature.name).chain(targets.iter().take(DESCRIBED_COLUMNS)).collect();
    let rows: Vec<_> = training.iter().copied().step_by(training.len().div_ceil(SAMPLE_ROWS).max(1)).collect();
    let mut sample = Vec::new();
    write_csv(table, &sampled, &rows, &mut sample)?;
    let sample = String::from_utf8_lossy(&sample).into_owned();
    let targets = targets.iter().map(|name| Ok(describe(table.column(name)?, training)));
    facts["targets"] = json!(targets.collect::<Result<Vec<_>>>()?);
    facts["rows"] = json!(training.len());
    facts["features"] = json!(shown);
    facts["misread"] = features.iter().filter(|it| it.is_misread).map(|it| it.name.as_str()).collect();
    facts["more"] = json!(features.len() - shown.len());
    facts["sample"] = json!(sample.lines().map(|line| excerpt(line, 600)).collect::<Vec<_>>());
    Ok((templates::render(template, &facts)?, templates::render("prompts/prediction_sample.txt", &facts)?))
}

fn describe(column: &Column, training: &[usize]) -> Feature {
    let present: Vec<_> = training.iter().copied().filter(|&row| !column.is_missing(row)).collect();
    let (values, typical, distinct, is_misread) = if matches!(column.kind, ColumnType::Number | ColumnType::Datetime) {
        let show = |row: usize| match (column.number(row), column.written(row)) {
            (number, cell) if cell.len() > 8 && number.is_finite() => rounded(number),
            (_, cell) => cell.into_owned(),
        };
        let (distinct, rows) = column.spread(&present);
        let [least, middle, greatest] = rows.map_or(["none"; 3].map(str::to_owned), |rows| rows.map(show));
        (format!("{least} to {greatest}, median {middle}"), rows.map(|[_, middle, _]| middle), distinct, false)
    } else {
        let levels = column.levels(&present);
        let mut labels: Vec<_> = levels.sizes().into_iter().zip(levels.firsts()).collect();
        labels.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
        let cells = || labels.iter().map(|&(_, first)| column.cell(present[first]));
        let listed = cells().take(LISTED_LABELS).map(|cell| excerpt(cell, 40));
        let listed: Vec<_> = listed.chain((labels.len() > LISTED_LABELS).then(|| "…".to_owned())).collect();
        let is_misread = column.kind == ColumnType::Text && jobs::pandas_misreads(cells());
        (listed.join(", "), labels.first().map(|&(_, first)| present[first]), levels.count, is_misread)
    };
    let example = typical.map(|row| match column.kind {
        ColumnType::Number => serde_json::from_str(&column.written(row)).unwrap_or_else(|_| json!(column.number(row))),
        ColumnType::Boolean => json!(column.cell(row) == "True"),
        _ => json!(column.cell(row)),
    });
    Feature {
        name: column.name.clone(),
        kind: column.kind,
        missing: training.len() - present.len(),
        distinct,
        values,
        example: example.unwrap_or_default(),
        meaning: column.meaning.in_words(&column.name),
        is_misread,
    }
}
