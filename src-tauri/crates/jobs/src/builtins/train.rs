//! The arguments of `table.train`, which leaves a predictor: the best of several models, or a blend of them.

use serde::Serialize;
use study::ColumnType;

#[derive(Debug, Clone, Serialize)]
pub struct Train {
    /// The name under `inputs/` of the training rows.
    pub table: String,
    pub task: Task,
    pub targets: Vec<String>,
    /// The features that a model may use.
    pub columns: Vec<(String, ColumnType)>,
    /// Every column of the table that holds text, be it a feature, a target or the group.
    pub text_columns: Vec<String>,
    /// The models are compared by it.
    pub metric: String,
    /// A standard model that passes it in every fold is good enough, and no further one is tried.
    pub threshold: Option<f64>,
    /// Their names, for a classification.
    pub classes: Vec<String>,
    /// Rows that agree in these columns stay in one fold.
    pub together: Vec<String>,
    /// Each fold comes later in the table than the rows that it is predicted from.
    pub in_order: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Regression,
    Classification,
}
