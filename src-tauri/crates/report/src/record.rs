//! What an evaluator leaves of its work.

use serde::{Deserialize, Serialize};
use study::{Evaluation, Stage};

use crate::figure::Figure;

/// A table for the report.
#[derive(Serialize, Deserialize)]
pub struct Grid {
    pub caption: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

/// `evaluation.json`. Every number of a verdict or a report comes from one.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub evaluator: String,
    pub stage: Stage,
    pub candidate: String,
    pub contract_sha256: String,
    pub evaluation: Evaluation,
    pub figures: Vec<Figure>,
    pub tables: Vec<Grid>,
}

impl Grid {
    pub const MOST_ROWS: usize = 200;

    pub fn new(caption: impl Into<String>, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let header = header.iter().map(ToString::to_string).collect();
        Self { caption: caption.into(), header, rows: rows.into_iter().take(Self::MOST_ROWS).collect() }
    }
}
