//! What passes between the runtime and a kernel's supervisor: cells, and their results.

pub(crate) mod kept;
pub(crate) mod uses;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use study::Failure;

use crate::language::Language;
use crate::outcome::OutputFile;
use crate::picture::Picture;
use kept::Kept;
use uses::CellUses;

/// The file in the kernel's temporary folder in which its Python describes the last cell.
pub(crate) const REPORT_FILE: &str = ".cell.json";

/// What a supervisor is told of a kernel, beyond the orders of any job.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct KernelOrders {
    /// Stands in the output, after a zero byte, where a cell begins or ends.
    pub mark: String,
    pub idle_seconds: u64,
    pub grace_seconds: u64,
    pub home: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cell {
    /// Up to 100 ASCII letters, digits, `-` and `_`. A traceback names the cell by it.
    pub id: String,
    pub code: String,
    #[serde(default)]
    pub language: Language,
    pub timeout_seconds: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CellEnding {
    #[default]
    Completed,
    /// `error` says what.
    Raised,
    Interrupted,
    TimedOut,
    /// The kernel crashed, passed a limit or was stopped. `state_lost` says which.
    KernelEnded,
}

/// The supervisor vouches for `state_lost`, `seconds` and `unsandboxed`. All else is what the cell's process said.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CellResult {
    pub ending: CellEnding,
    /// Also where an interrupt found the cell.
    pub error: Option<CellError>,
    /// Why the kernel ended with this cell, which took its variables with it.
    pub state_lost: Option<Failure>,
    pub seconds: f64,
    pub stdout: String,
    pub stderr: String,
    /// The repr of a last expression that is not `None`.
    pub value: Option<String>,
    /// That value again, if it is a pandas frame or series.
    pub table: Option<CellTable>,
    pub figures: Vec<Figure>,
    /// Copies of the files that the cell made or changed under `outputs/`. No cell can reach them, and the caller may
    /// move or delete them.
    pub outputs: Vec<OutputFile>,
    pub kept: Vec<Kept>,
    pub uses: CellUses,
    /// After a cell of R: its version and those of the packages that are loaded, in the form of a lock.
    pub r_versions: Option<String>,
    /// A sentence for each thing that a bound kept out of this result.
    pub left_out: Vec<String>,
    /// The length of the code's start whose statements ran to their end.
    pub finished_bytes: usize,
    pub unsandboxed: bool,
}

impl CellResult {
    /// As much of the cell's code as is to be run again, in a rebuilt kernel or a replay. A statement that was cut off
    /// is left out, since it might never end.
    pub fn code_to_replay<'a>(&self, code: &'a str) -> &'a str {
        match self.ending {
            CellEnding::Completed | CellEnding::Raised => code,
            _ => code.get(..self.finished_bytes).unwrap_or_default(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellError {
    /// The exception's class, such as `KeyError`.
    pub kind: String,
    pub message: String,
    /// As Python prints it, with only the frames of cells and of files in the working folder.
    pub traceback: String,
    /// The name under which a missing package was imported, which need not be its name on PyPI.
    pub missing_module: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub picture: Picture,
    /// Absent if it is too large. It can hold a script, so a page may show it only as an image.
    pub svg: Option<String>,
}

/// The first rows and columns. An index that says more than the row's number comes first among the columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellTable {
    pub columns: Vec<TableColumn>,
    /// A cell is a number, a string, a boolean, or null for a gap. An infinity and a very long integer are strings.
    pub rows: Vec<Vec<serde_json::Value>>,
    pub row_count: u64,
    pub column_count: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableColumn {
    pub name: String,
    pub kind: TableColumnKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableColumnKind {
    Integer,
    Number,
    Boolean,
    Time,
    Text,
}

/// The start and the end of what a running cell has printed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CellPreview {
    pub stdout: String,
    pub stderr: String,
}
