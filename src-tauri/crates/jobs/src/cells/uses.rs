//! What a cell took from earlier cells and left for later ones, and so which cells a replay of it needs.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Each set errs towards holding too much. Among the names, `<random>` stands for the global random generators.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CellUses {
    /// The global names whose values it may have taken from earlier cells.
    pub reads: BTreeSet<String>,
    /// Those of them that stand for a module, or for a function or a class of one.
    pub libraries: BTreeSet<String>,
    /// Those that it surely bound anew, or deleted.
    pub binds: BTreeSet<String>,
    /// Those that it may have bound, or whose values it may have changed.
    pub changes: BTreeSet<String>,
    /// From the working folder, such as `inputs/data.csv`. A folder was listed, and `.` is the working folder.
    pub files_read: BTreeSet<String>,
    pub files_written: BTreeSet<String>,
    /// It may have read anything, as with `eval`.
    pub needs_all: bool,
    /// It may have changed what no name stands for, such as a library's settings.
    pub affects_all: bool,
}

impl CellUses {
    pub(crate) fn unknown() -> Self {
        Self { needs_all: true, affects_all: true, ..Self::default() }
    }

    /// Without what it takes from libraries and does to them, which carries no data from cell to cell.
    pub fn of_data(self) -> Self {
        Self { reads: &self.reads - &self.libraries, affects_all: self.needs_all, ..self }
    }

    pub(crate) fn bytes(&self) -> usize {
        let sets = [&self.reads, &self.libraries, &self.binds, &self.changes, &self.files_read, &self.files_written];
        sets.into_iter().flatten().map(|name| name.len() + 1).sum()
    }
}

/// Given a kernel's cells in the order in which they ran, up to and with the one that is to be replayed: the places of
/// those to run, in that order. The last is always among them.
pub fn cells_needed(cells: &[CellUses]) -> Vec<usize> {
    let (mut names, mut needed) = (BTreeSet::<&String>::new(), Vec::<usize>::new());
    for (place, cell) in cells.iter().enumerate().rev() {
        let is_needed = needed.is_empty()
            || cell.affects_all
            || cell.binds.iter().chain(&cell.changes).any(|name| names.contains(name))
            || needed.iter().any(|&later| cells[later].needs_all || needs_a_file(&cells[later], cell));
        if is_needed {
            names.retain(|&name| !cell.binds.contains(name));
            names.extend(&cell.reads);
            needed.push(place);
        }
    }
    needed.reverse();
    needed
}

fn needs_a_file(later: &CellUses, earlier: &CellUses) -> bool {
    let holds = |folder: &str, path: &str| folder == "." || Path::new(path).starts_with(folder);
    earlier.files_written.iter().any(|written| {
        later.files_read.iter().any(|read| holds(read, written) || holds(written, read))
            // The earlier cell made the folder that the later one writes in.
            || later.files_written.iter().any(|path| path != written && holds(written, path))
    })
}
