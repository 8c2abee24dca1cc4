//! `predict_table.json`: what a predictor's users need to know of its training rows and its errors.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use study::{Adapter, ColumnType, Result};
use verdict::{Cloud, Column};

use crate::holdout::{Detail, holdout_of};
use crate::tables::Desk;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Card {
    columns: Vec<Expected>,
    cloud: Option<Cloud>,
    pub targets: Vec<String>,
    classes: Vec<String>,
    /// For each target that is a number, half the width of its 95% prediction interval.
    pub margins: Vec<f64>,
    /// For classes: the power, and then each one's factor, that calibrate the probabilities.
    #[serde(default)]
    pub calibration: Vec<f64>,
    /// How many independent units the validation rows have.
    pub units: usize,
    /// The predictor raises an error for a row beyond the bounds.
    refuses_outside: bool,
    /// Some columns name files.
    pub has_files: bool,
    /// The predictor was trained on the validation rows too.
    pub has_folds: bool,
}

#[derive(Serialize, Deserialize)]
struct Expected {
    name: String,
    kind: ColumnType,
    /// As `pandas.read_csv` reads the training file.
    dtype: String,
    is_optional: bool,
    has_gaps: bool,
    bounds: Option<(f64, f64)>,
    labels: Vec<String>,
    missing_codes: Vec<String>,
    recode: IndexMap<String, String>,
}

impl Card {
    pub fn of_surrogate(adapter: &Adapter, units: usize) -> Self {
        let expected = |parameter: &study::SolverParameter| Expected {
            name: parameter.name.clone(),
            kind: ColumnType::Number,
            dtype: "float64".to_owned(),
            is_optional: false,
            has_gaps: false,
            bounds: Some((parameter.low, parameter.high)),
            labels: Vec::new(),
            missing_codes: Vec::new(),
            recode: IndexMap::new(),
        };
        let (columns, targets) = (adapter.parameters.iter().map(expected).collect(), adapter.output_names());
        let targets = targets.into_iter().map(str::to_owned).collect();
        Self { columns, targets, units, refuses_outside: true, ..Self::default() }
    }
}

/// It reads the training rows alone. `is_standard` says that the predictor is `table.train`'s.
pub(crate) fn describe(desk: &Desk, is_standard: bool) -> Result<Card> {
    let detail = Detail::at(desk)?;
    let training = detail.training.read_where(desk, &|name| !detail.is_target(name))?;
    let changes = desk.contract.prepare.get(&holdout_of(&desk.contract)?.input);
    let is_group = |column: &Column| detail.group.as_ref() == Some(&column.name);
    // The predictor was scored on new groups and later times, so those are nothing unusual.
    let is_compared = |column: &Column| !is_group(column) && detail.time.as_ref() != Some(&column.name);
    let numeric: Vec<_> =
        training.columns().iter().filter(|column| column.kind == ColumnType::Number && is_compared(column)).collect();
    let bounds: IndexMap<_, _> = numeric.iter().map(|column| &column.name).zip(verdict::bounds(&numeric)).collect();
    let expected = |column: &Column| {
        let (rows, is_text) = (0..column.rows(), column.kind == ColumnType::Text);
        let has_labels = is_text && is_compared(column) && !detail.file_columns.contains(&column.name);
        let recode = changes.and_then(|changes| changes.recode.get(&column.name)).into_iter().flatten();
        Expected {
            name: column.name.clone(),
            kind: column.kind,
            dtype: jobs::pandas_dtype(rows.clone().map(|row| column.written(row))).to_owned(),
            is_optional: is_group(column) && detail.known.is_none() && (is_text || is_standard),
            has_gaps: rows.into_iter().any(|row| column.is_missing(row)),
            bounds: bounds.get(&column.name).copied().flatten(),
            labels: if has_labels { verdict::usual_labels(column) } else { Vec::new() },
            missing_codes: column.meaning.missing.iter().map(ToString::to_string).collect(),
            recode: recode.map(|(old, new)| (old.clone(), new.to_string())).collect(),
        }
    };
    Ok(Card {
        columns: training.columns().iter().map(expected).collect(),
        cloud: Cloud::of(&numeric),
        classes: detail.classes.iter().flat_map(|classes| classes.names.clone()).collect(),
        units: detail.validation.units(desk)?.count(),
        has_files: !detail.file_columns.is_empty(),
        has_folds: !detail.folds.is_empty(),
        targets: detail.targets.clone(),
        ..Card::default()
    })
}
