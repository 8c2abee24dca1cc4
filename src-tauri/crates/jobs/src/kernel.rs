//! A kernel: one sandboxed Python on this machine, which runs cell after cell and keeps its variables.
//!
//! It is a job, so it is a folder and a supervisor that outlives the runtime. A [`Kernel`] only names that folder:
//! make one at any time, and after a crash it is the same kernel. One task starts it and runs its cells; any other may
//! ask for its state or a preview, interrupt it or stop it.
//!
//! ```ignore
//! let kernel = Kernel::new(&folders, folder);
//! let spec = KernelSpec::new(environments.prepare(&approved_packages, &variables, |_| {}).await?);
//! kernel.start(&spec).await?;
//! kernel.put_input(Input { name: "data.csv".into(), path: view }).await?;
//! match kernel.run(&Cell { id: "cell-1".into(), code, language, timeout_seconds: 600 }).await? {
//!     CellRun::Finished(result) => commit(result),
//!     CellRun::NoKernel(why) => rebuild(why),
//! }
//! ```
//!
//! - **Adoption.** [`Kernel::run`] is safe to call again with the same cell. It gives the stored result of one that has
//!   finished, even once the kernel has ended, and waits for one that is running. So call it first for the cell that was
//!   open at a crash, and only then think of starting a kernel.
//! - **Rebuilding.** [`Kernel::start`] leaves a living kernel alone. Otherwise it empties the folder, with its inputs,
//!   outputs and results. Put the inputs back, and run each earlier cell's [`CellResult::code_to_replay`]. The cells may
//!   keep their ids, and then a rebuild that a crash cut off can simply be gone through again.
//! - **Replay.** Do the same in another folder, with the cells that [`cells_needed`](crate::cells_needed) picks.
//! - **Packages** are the environment's. To add one, [`Kernel::restart`] with another environment, and rebuild.
//! - **Removal.** [`Kernel::stop`] it before its folder is deleted.
//!
//! All text in a result is a job's own words, and is bounded as `docs/jobs.md` says.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use host::Folders;
use serde_json::json;
use study::{Code, Failure, Result, StorageContext};

use crate::access::Access;
use crate::cells::{Cell, CellPreview, CellResult, KernelOrders, REPORT_FILE};
use crate::environment::Environment;
use crate::files::{copy_tree, read_json, remove_tree, replace_file};
use crate::folder::JobFolder;
use crate::inputs::{Input, checked_name};
use crate::limits::ResourceLimits;
use crate::orders::Orders;
use crate::outcome::JobOutcome;
use crate::spec::{JobSpec, Program};
use crate::{control, staging};

const MOST_CODE_BYTES: usize = 256 << 10;

#[derive(Debug, Clone)]
pub struct KernelSpec {
    pub environment: Environment,
    /// Shown under `inputs/` where they lie, with no copy.
    pub linked: Vec<Input>,
    /// For all of the kernel's processes together, at any moment.
    pub memory_mib: u64,
    /// How many threads and workers the numerical libraries start.
    pub threads: usize,
    pub access: Access,
    /// With no cell for this long, the kernel falls asleep.
    pub idle_seconds: u64,
    /// A cell that has not stopped this long after an interrupt or its time limit is ended with the kernel.
    pub grace_seconds: u64,
}

impl KernelSpec {
    pub fn new(environment: Environment) -> Self {
        Self {
            environment,
            linked: Vec::new(),
            memory_mib: ResourceLimits::default().memory_mib,
            threads: 1,
            access: Access::default(),
            idle_seconds: 15 * 60,
            grace_seconds: 5,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum KernelState {
    Idle,
    /// With the id of the cell.
    Busy(String),
    Absent(KernelAbsence),
}

/// Why there is no kernel. Each calls for a start, and all but the first for a rebuild.
#[derive(Debug, Clone, PartialEq)]
pub enum KernelAbsence {
    NotStarted,
    Asleep,
    Stopped,
    Died(Failure),
}

#[derive(Debug, Clone)]
pub enum CellRun {
    Finished(Box<CellResult>),
    /// The cell has no result, and whatever it did went with the kernel. It can be run in a new one.
    NoKernel(KernelAbsence),
}

#[derive(Debug, Clone)]
pub struct Kernel {
    folders: Folders,
    folder: PathBuf,
}

impl Kernel {
    /// The folder is the kernel's identity and all its state. It need not exist yet.
    pub fn new(folders: &Folders, folder: PathBuf) -> Self {
        Self { folders: folders.clone(), folder }
    }

    fn layout(&self) -> JobFolder<'_> {
        JobFolder(&self.folder)
    }

    pub fn state(&self) -> KernelState {
        match self.absence() {
            Some(absence) => KernelState::Absent(absence),
            None => self.open_cell().map_or(KernelState::Idle, KernelState::Busy),
        }
    }

    fn absence(&self) -> Option<KernelAbsence> {
        let layout = self.layout();
        let is_supervised = control::is_supervised(layout);
        if layout.asleep().exists() {
            Some(KernelAbsence::Asleep)
        } else if is_supervised {
            None
        } else if !layout.claim().exists() {
            Some(KernelAbsence::NotStarted)
        } else {
            let failure = JobOutcome::read(&self.folder).failure.filter(|failure| failure.code != Code::JobStopped);
            Some(failure.map_or(KernelAbsence::Stopped, KernelAbsence::Died))
        }
    }

    fn open_cell(&self) -> Option<String> {
        read_json(&self.layout().cell()).map(|cell: Cell| cell.id).filter(|id| !self.layout().result(id).exists())
    }

    /// Returns once a kernel takes cells: the one that was living, whatever its spec, or else a new and empty one.
    pub async fn start(&self, spec: &KernelSpec) -> Result<()> {
        let layout = self.layout();
        if self.absence().is_some() {
            // One that has just fallen asleep is still ending.
            control::wait(layout).await;
            let (kernel, spec) = (self.clone(), spec.clone());
            tokio::task::spawn_blocking(move || kernel.stage(spec)).await.map_err(Failure::internal)??;
            control::start_supervisor(layout, None).storage("start a kernel's supervisor")?;
        }
        control::wait_until(layout, || layout.ready().exists()).await.storage("wait for a kernel")?;
        match layout.ready().exists() {
            true => Ok(()),
            false => Err(JobOutcome::read(&self.folder).failure.unwrap_or_else(|| Failure::internal("No kernel."))),
        }
    }

    fn stage(&self, spec: KernelSpec) -> Result<()> {
        let KernelSpec { environment, linked, memory_mib, threads, access, idle_seconds, grace_seconds } = spec;
        let mark = hex::encode(rand::random::<[u8; 16]>());
        let arguments = json!({"mark": mark, "report": REPORT_FILE});
        let program = Program::Builtin { name: "kernel.serve".to_owned(), arguments };
        let limits = ResourceLimits { timeout_seconds: u64::MAX, memory_mib, ..ResourceLimits::default() };
        let job =
            JobSpec { linked, limits, threads, access, ..JobSpec::new(self.folder.clone(), environment, program) };
        staging::stage(&job, &self.folders)?;
        let (layout, orders) =
            (self.layout(), KernelOrders { mark, idle_seconds, grace_seconds, home: std::env::home_dir() });
        fs::write(layout.kernel_orders(), json!(orders).to_string())
            .and_then(|()| fs::create_dir(layout.cells()))
            .and_then(|()| control::create_bell(layout))
            .storage("prepare a kernel's folder")
    }

    /// Ends the kernel and any cell that it is running, and returns once no process of it is left. Results stay.
    pub async fn stop(&self) {
        control::ask_to_stop(self.layout());
        control::wait(self.layout()).await;
    }

    pub async fn restart(&self, spec: &KernelSpec) -> Result<()> {
        self.stop().await;
        self.start(spec).await
    }

    /// Copies a file, or a folder's regular files, to `inputs/NAME`, in the place of whatever was there.
    pub async fn put_input(&self, input: Input) -> Result<()> {
        self.replace_input(input.name, Some(input.path)).await
    }

    pub async fn remove_input(&self, name: &str) -> Result<()> {
        self.replace_input(name.to_owned(), None).await
    }

    async fn replace_input(&self, name: String, source: Option<PathBuf>) -> Result<()> {
        const ACTION: &str = "change a kernel's inputs";
        let (layout, relative) = (self.layout(), checked_name(&name)?);
        if let KernelState::Busy(cell) = self.state() {
            let message = format!("The kernel's inputs cannot change while the cell {cell} runs.");
            return Err(Failure::new(Code::Busy, message, "Wait for the cell, or interrupt it."));
        }
        let orders: Orders = read_json(&layout.orders())
            .ok_or_else(|| Failure::new(Code::NotFound, "The kernel has not been started.", "Start it first."))?;
        if orders.policy.links.iter().any(|(link, _)| link.starts_with(&relative) || relative.starts_with(link)) {
            let message = format!("inputs/{name} is, holds or lies in a linked input.");
            return Err(Failure::new(Code::PathRejected, message, "Give it another name."));
        }
        let (inputs, folder) = (layout.inputs(), self.folder.clone());
        let replace = move || {
            // A cell never sees half a copy, and one that fails leaves the old input as it was.
            let scratch = tempfile::tempdir_in(folder).storage(ACTION)?;
            let copy = scratch.path().join("copy");
            source.as_ref().map(|source| copy_tree(source, &copy)).transpose()?;
            let place = clear_place(&inputs, &relative).storage(ACTION)?;
            source.map_or(Ok(()), |_| fs::rename(copy, place).storage(ACTION))
        };
        tokio::task::spawn_blocking(replace).await.map_err(Failure::internal)?
    }

    /// Runs the cell, after any other that is running, unless it has been run. Dropping the future leaves it alone.
    pub async fn run(&self, cell: &Cell) -> Result<CellRun> {
        check(cell)?;
        let layout = self.layout();
        loop {
            // In this order, since a supervisor stores a cell's result before it lets go of the cell or exits.
            let (absence, open) = (self.absence(), read_json::<Cell>(&layout.cell()));
            if let Some(result) = self.result(&cell.id)? {
                if result.state_lost.is_some() {
                    control::wait(layout).await;
                }
                return Ok(CellRun::Finished(result));
            }
            if let Some(absence) = absence {
                return Ok(CellRun::NoKernel(absence));
            }
            if open.is_none() {
                replace_file(&layout.cell(), &json!(cell).to_string()).storage("hand a cell to its kernel")?;
            }
            control::nudge(layout);
            let has_news = || !layout.cell().exists() || layout.result(&cell.id).exists();
            control::wait_until(layout, has_news).await.storage("wait for a cell")?;
        }
    }

    fn result(&self, id: &str) -> Result<Option<Box<CellResult>>> {
        const ACTION: &str = "read a cell's result";
        let mut result: Box<CellResult> = match fs::read(self.layout().result(id)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => serde_json::from_slice(&read.storage(ACTION)?).storage(ACTION)?,
        };
        for (index, output) in result.outputs.iter_mut().enumerate() {
            output.path = self.layout().copy_of_output(id, index);
        }
        Ok(Some(result))
    }

    /// Raises `KeyboardInterrupt` in that cell, now or as soon as it starts. Its `run` returns what came of that.
    pub fn interrupt(&self, cell: &str) {
        // This fails only where there is no kernel, or the disk is full and the cell's time limit must do.
        drop(fs::write(self.layout().interrupt(), cell));
        control::nudge(self.layout());
    }

    /// What that cell has printed, while it runs. It is renewed ten times a second.
    pub fn preview(&self, cell: &str) -> CellPreview {
        let shown = read_json::<(String, CellPreview)>(&self.layout().preview());
        shown.filter(|(id, _)| id == cell).map(|(_, preview)| preview).unwrap_or_default()
    }
}

fn check(cell: &Cell) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    if !(1..=100).contains(&cell.id.len()) || !cell.id.bytes().all(is_plain) {
        let hint = "Use up to 100 letters, digits, hyphens and underscores.";
        return Err(Failure::invalid_request(format!("{:?} cannot be the id of a cell.", cell.id), hint));
    }
    if cell.code.len() > MOST_CODE_BYTES {
        let message = format!("A cell can hold {} KiB of code.", MOST_CODE_BYTES >> 10);
        return Err(Failure::invalid_request(message, "Split it, and read data from files."));
    }
    Ok(())
}

/// Leaves real folders on the way to a path, and nothing at it. Only with no sandbox can a cell have left a link there.
fn clear_place(root: &Path, relative: &Path) -> io::Result<PathBuf> {
    let (mut path, place) = (root.to_owned(), root.join(relative));
    for part in relative {
        path.push(part);
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() && path != place => continue,
            // This removes a link, and not what it leads to.
            Ok(found) if found.is_dir() || found.is_symlink() && path.is_dir() => remove_tree(&path)?,
            Ok(_) => fs::remove_file(&path)?,
            Err(_) => {}
        }
        if path != place {
            fs::create_dir(&path)?;
        }
    }
    Ok(place)
}
