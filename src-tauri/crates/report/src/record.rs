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

/// What an evaluator says in words, for people who do not know its metrics.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// What it found. With none, a report puts the scores into words.
    pub findings: Vec<String>,
    /// Paragraphs fit for a paper. With none, a report has the evaluation's notes.
    pub methods: Vec<String>,
    /// Remarks on how the data entered the method, which follow those paragraphs.
    pub remarks: Vec<String>,
    /// What qualifies the findings without being a doubt.
    pub limits: Vec<String>,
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
    #[serde(default)]
    pub account: Account,
    /// Of Scientific Agent.
    #[serde(default)]
    pub version: Option<String>,
}

impl Account {
    pub fn extend(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.methods.extend(other.methods);
        self.remarks.extend(other.remarks);
        self.limits.extend(other.limits);
    }
}

impl Grid {
    pub const MOST_ROWS: usize = 200;

    pub fn new(caption: impl Into<String>, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let header = header.iter().map(ToString::to_string).collect();
        Self { caption: caption.into(), header, rows: rows.into_iter().take(Self::MOST_ROWS).collect() }
    }
}
