//! What a kind of study has to provide.

use async_trait::async_trait;
use engine::{Context, Outputs};
use indexmap::IndexMap;
use jobs::Program;
use report::{Account, Figure, Grid};
use serde::{Deserialize, Serialize};
use study::{Attachment, Blob, Candidate, Contract, Evaluation, Failure, Preparation, Result, Stage, Step};

use crate::tables::Sources;

#[async_trait]
pub(crate) trait Method: Sync {
    /// Holds a contract against its inputs' profiles, and gives each column the table's own spelling.
    fn settle(&self, _contract: &mut Contract, _inputs: &IndexMap<String, Attachment>) -> Result<()> {
        Ok(())
    }

    fn preview(&self, sources: &Sources) -> Result<Preview>;

    async fn prepare(&self, context: &Context) -> Result<Preparation>;

    /// The outputs of a built-in step that needs no Python. `None` for any other step.
    fn compute(&self, _context: &Context, _step: &Step, _may_go_on: MayGoOn) -> Option<Result<Outputs>> {
        None
    }

    /// The program of its built-in step that runs as a job.
    fn standard_program(&self, _context: &Context) -> Result<Program> {
        Err(Failure::internal("This kind of study has no built-in job."))
    }

    /// A candidate's `predictor.py`, as it is to be tested and delivered.
    fn amend_predictor(&self, _context: &Context, predictor: Blob) -> Result<Blob> {
        Ok(predictor)
    }

    async fn evaluate(&self, context: &Context, candidate: &Candidate, stage: Stage) -> Result<Finding>;
}

/// Fails once long work has been stopped, or has run out of time.
pub(crate) type MayGoOn<'a> = &'a dyn Fn() -> Result<()>;

/// What an evaluator found, before it is recorded.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub evaluation: Evaluation,
    pub figures: Vec<Figure>,
    pub tables: Vec<Grid>,
    #[serde(default)]
    pub account: Account,
    /// The artifacts that hold the data that it used.
    pub data: Vec<String>,
}

/// The columns that one analysis is about.
pub(crate) struct Involved {
    pub outcomes: Vec<String>,
    pub predictors: Vec<String>,
    /// The column that weighs the rows, where the analysis names one.
    pub counts: Option<String>,
}

/// How a contract would be judged.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Preview {
    /// Sentences for the user to approve. They hold no result.
    pub words: Vec<String>,
    /// Columns that may be subjects or categories, where the data leave that open.
    pub open_units: Vec<String>,
}

/// For a paragraph on methods, unless no row was set aside.
pub(crate) fn lacking(rows: usize, what: &str) -> Option<String> {
    let (was, rows) =
        (if rows == 1 { "was" } else { "were" }, report::numbers::counted(Some(rows).filter(|&it| it > 0)?, "row"));
    Some(format!("{rows} that lacked {what} {was} left out."))
}

pub(crate) fn pretty(value: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(value).map_err(Failure::internal)
}
