//! The layout of a job's folder. The job writes only under `writable/`, and sees none of the files beside it.

use std::path::{Path, PathBuf};

use study::{Result, StorageContext};

use crate::files::remove_tree;

#[derive(Debug, Clone, Copy)]
pub(crate) struct JobFolder<'a>(pub &'a Path);

impl JobFolder<'_> {
    /// The supervisor's instructions.
    pub fn orders(self) -> PathBuf {
        self.0.join("orders.json")
    }

    /// What the runtime follows and stops the supervisor by.
    pub fn control(self) -> PathBuf {
        self.0.join("control")
    }

    /// Created by the one supervisor that runs the job.
    pub fn claim(self) -> PathBuf {
        self.0.join("claimed")
    }

    pub fn usage(self) -> PathBuf {
        self.0.join("usage.json")
    }

    pub fn outcome(self) -> PathBuf {
        self.0.join("outcome.json")
    }

    /// What a job on sealed rows is told, says and prints. Nothing here is shown to anyone.
    pub fn sealed(self) -> PathBuf {
        self.0.join("sealed")
    }

    pub fn questions(self) -> PathBuf {
        self.sealed().join("questions.jsonl")
    }

    pub fn answers(self) -> PathBuf {
        self.sealed().join("answers.jsonl")
    }

    pub fn inputs(self) -> PathBuf {
        self.0.join("inputs")
    }

    /// Our own Python code, and the predictor that it is to call.
    pub fn code(self) -> PathBuf {
        self.0.join("code")
    }

    pub fn writable(self) -> PathBuf {
        self.0.join("writable")
    }

    pub fn workspace(self) -> PathBuf {
        self.writable().join("workspace")
    }

    pub fn temporary(self) -> PathBuf {
        self.writable().join("tmp")
    }

    pub fn outputs(self) -> PathBuf {
        self.workspace().join("outputs")
    }

    pub fn progress(self) -> PathBuf {
        self.workspace().join("progress.jsonl")
    }
}

/// What only a kernel's folder has.
impl JobFolder<'_> {
    pub fn kernel_orders(self) -> PathBuf {
        self.0.join("kernel.json")
    }

    /// Created once the kernel takes cells.
    pub fn ready(self) -> PathBuf {
        self.0.join("ready")
    }

    /// Created when the kernel ends for want of cells.
    pub fn asleep(self) -> PathBuf {
        self.0.join("asleep")
    }

    /// The cell to run. The runtime creates it, and the supervisor removes it once the cell has a result.
    pub fn cell(self) -> PathBuf {
        self.0.join("cell.json")
    }

    /// The id of the cell that is to stop.
    pub fn interrupt(self) -> PathBuf {
        self.0.join("interrupt")
    }

    pub fn preview(self) -> PathBuf {
        self.0.join("preview.json")
    }

    pub fn cells(self) -> PathBuf {
        self.0.join("cells")
    }

    pub fn result(self, cell: &str) -> PathBuf {
        self.cells().join(format!("result-{cell}.json"))
    }

    /// By its place among the cell's outputs.
    pub fn copy_of_output(self, cell: &str, index: usize) -> PathBuf {
        self.cells().join(format!("output-{cell}.{index}"))
    }
}

/// Removes all that an ended job read and wrote, its outputs included. Its logs and outcome stay.
pub fn remove_workspace(folder: &Path) -> Result<()> {
    let folder = JobFolder(folder);
    [folder.inputs(), folder.code(), folder.writable(), folder.sealed()]
        .iter()
        .try_for_each(|path| remove_tree(path))
        .storage("remove a job's workspace")
}
