//! What a job may see and change. It is an allow-list: whatever is not granted here does not exist for the job.

use std::collections::BTreeSet;
use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use host::Folders;
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};

use crate::folder::JobFolder;
use crate::limits::{MIB, ResourceLimits};
use crate::{sample_data, system};

const THREAD_VARIABLES: [&str; 6] = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "PYTHON_CPU_COUNT",
];

/// A job's grants beyond the system's programs and its own folders. All but the devices are read-only.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub environment: PathBuf,
    /// The Python that the environment was made from, with its libraries.
    pub interpreter: Vec<PathBuf>,
    /// Names under `inputs/`, each with the real path that it stands for.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub threads: usize,
    /// More files and folders, which the job finds at their real paths.
    pub readable: Vec<PathBuf>,
    /// More folders for its `PATH`.
    pub programs: Vec<PathBuf>,
    /// More variables. One with the name of a usual variable replaces it, or adds to it if that is a search path.
    pub variables: Vec<(String, String)>,
    /// More variables, whose values are the supervisor's own.
    pub passed: Vec<String>,
    /// The data directory, and wherever else jobs' folders lie.
    pub hidden: Vec<PathBuf>,
    /// What the sealed rows were taken from.
    pub originals: Vec<PathBuf>,
    /// The device files of GPUs, or folders of them. Those that the job's machine lacks are left out.
    pub devices: Vec<PathBuf>,
}

/// The paths at which a job finds its own folders.
pub(crate) struct View {
    pub environment: PathBuf,
    pub code: PathBuf,
    pub workspace: PathBuf,
    pub temporary: PathBuf,
}

/// A real path, and where the job finds it.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only bubblewrap moves a path"))]
pub(crate) struct Grant {
    pub path: PathBuf,
    pub seen_as: PathBuf,
    pub writable: bool,
    /// The files and folders within it that the job cannot read, by their paths from it.
    pub concealed: Vec<PathBuf>,
}

/// A path that does not exist yet is judged by the folder that it would be made in.
fn real(path: &Path) -> PathBuf {
    let below = |above: &Path| Some(host::real_path(above).ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(below).map_or(path.to_owned(), |found| found.components().collect())
}

impl Policy {
    /// Refuses a policy that would show a job the data directory, other jobs' folders or the whole home folder.
    pub fn checked(mut self, folders: &Folders) -> Result<Self> {
        self.hidden.push(folders.data.clone());
        self.check().map(|()| self)
    }

    fn check(&self) -> Result<()> {
        let hidden: Vec<_> = self.hidden.iter().map(|path| real(path)).collect();
        let home = std::env::home_dir().map(|home| real(&home));
        let shows_secrets = |path: &Path| hidden.iter().chain(&home).any(|secret| secret.starts_with(path));
        let is_secret = |path: &Path| shows_secrets(path) || hidden.iter().any(|secret| path.starts_with(secret));
        let refuse = |path: &Path, what: &str, hint| {
            Err(Failure::new(Code::SandboxUnavailable, format!("{} would show jobs {what}.", path.display()), hint))
        };
        let (secrets, narrow) = (
            "the data directory, the work folder or the home folder",
            "Under Settings → Execution, name only the folders that hold software.",
        );
        if let Some(path) = self.readable.iter().find(|path| is_secret(&real(path))) {
            return refuse(path, secrets, narrow);
        }
        if let Some(path) = self.shared().iter().find(|path| shows_secrets(&real(path))) {
            return refuse(path, secrets, "Keep the data directory and the work folder elsewhere.");
        }
        let originals: Vec<_> = self.originals.iter().map(|path| real(path)).collect();
        let holds_original = |path: &&PathBuf| originals.iter().any(|it| it.starts_with(real(path)));
        let is_part_of_it = |path: &&PathBuf| originals.iter().any(|it| real(path).starts_with(it));
        let holding = self.readable.iter().chain([&self.environment]).find(holds_original);
        if let Some(path) = holding.or(self.readable.iter().find(is_part_of_it)) {
            return refuse(
                path,
                "the original of the sealed rows",
                "Move the data out of it, or name a narrower path.",
            );
        }
        match self.links.iter().find(|(_, path)| is_secret(path)) {
            Some((_, path)) => Err(Failure::new(
                Code::PathRejected,
                format!("{} would show a job {secrets}.", path.display()),
                "Link the folder that holds just the study's files.",
            )),
            None => Ok(()),
        }
    }

    /// On a cluster's node, which may lack a path, or have it lead elsewhere.
    #[cfg(target_os = "linux")]
    pub fn check_on_a_node(&self) -> Result<()> {
        let python = self.environment.join(system::PYTHON);
        match self.links.iter().map(|(_, path)| path).chain([&python]).find(|path| !path.exists()) {
            Some(path) => Err(Failure::new(
                Code::ExecutorUnavailable,
                format!("The compute node does not have {}, or what it links to.", path.display()),
                "Keep linked inputs and the Python environment on a shared file system. SCIENTIFIC_AGENT_CACHE_DIR \
                 moves the environment that the runtime builds.",
            )),
            None => self.check(),
        }
    }

    /// Each by its name and where that leads. One that lies within another is left out, since it may be a link.
    pub fn shared(&self) -> Vec<PathBuf> {
        let added = self.interpreter.iter().chain(&self.readable).flat_map(|path| [path.clone(), real(path)]);
        let mut paths: Vec<_> = system::SHARED_PATHS.into_iter().map(PathBuf::from).chain(added).collect();
        paths.retain(|path| path.exists());
        paths.sort();
        paths.dedup_by(|path, outer| path.starts_with(outer));
        paths
    }

    /// A grant comes after those that it lies within.
    #[cfg_attr(windows, allow(dead_code, reason = "Windows has no sandbox"))]
    pub fn grants(&self, folder: JobFolder, view: &View) -> Vec<Grant> {
        let shared = self.shared();
        let named = shared.iter().chain(&self.interpreter).chain(&self.readable);
        let folders: BTreeSet<_> = named.map(|path| real(path)).collect();
        let samples: BTreeSet<_> = folders.iter().flat_map(|folder| sample_data::find(folder)).collect();
        let read = |path: &Path, seen_as: &Path| {
            let root = real(path);
            let concealed = samples.iter().filter_map(|it| Some(it.strip_prefix(&root).ok()?.to_owned())).collect();
            Grant { path: path.into(), seen_as: seen_as.into(), writable: false, concealed }
        };
        let write = |path: &Path, seen_as: &Path| Grant { writable: true, ..read(path, seen_as) };
        let inputs = view.workspace.join("inputs");
        let mut grants = vec![
            write(&folder.temporary(), &view.temporary),
            write(&folder.workspace(), &view.workspace),
            read(&folder.inputs(), &inputs),
            read(&folder.code(), &view.code),
            read(&self.environment, &view.environment),
        ];
        grants.extend(shared.iter().map(|path| read(path, path)));
        grants.extend(self.links.iter().map(|(name, path)| read(path, &inputs.join(name))));
        grants
    }

    pub fn uses_gpu(&self) -> bool {
        !self.devices.is_empty()
    }

    /// Asked on the machine that runs the job.
    #[cfg(target_os = "linux")]
    pub fn present_devices(&self) -> impl Iterator<Item = &PathBuf> {
        self.devices.iter().filter(|device| device.exists())
    }

    /// The most memory that the kernel lets one process reserve. A GPU's driver reserves far more than it uses, so
    /// such a job is held to its limit by the supervisor alone.
    pub fn most_reserved_bytes(&self, limits: &ResourceLimits) -> Option<u64> {
        // Thread stacks and the numerical libraries' buffers are reserved but mostly never used.
        let reserved_mib = 1024 + 128 * self.threads as u64;
        (!self.uses_gpu()).then(|| limits.memory_mib.saturating_add(reserved_mib).saturating_mul(MIB))
    }

    /// The whole of a job's environment. Nothing is inherited. Of two with one name, the later counts.
    pub fn variables(&self, view: &View) -> Vec<(&str, OsString)> {
        let mut variables: Vec<(&str, OsString)> = system::variables(&view.environment, &view.temporary);
        variables.extend([
            ("MPLBACKEND", "Agg".into()),
            ("MPLCONFIGDIR", view.temporary.join("matplotlib").into()),
            ("PYTHONPATH", view.code.clone().into()),
            ("PYTHONUNBUFFERED", "1".into()),
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
            ("PYTHONFAULTHANDLER", "1".into()),
            // Threads that spin while they wait made small jobs ten times slower on a busy machine.
            ("OMP_WAIT_POLICY", "PASSIVE".into()),
            ("OPENBLAS_THREAD_TIMEOUT", "4".into()),
            // The order of a set of strings is then the same in every run.
            ("PYTHONHASHSEED", "0".into()),
        ]);
        variables.extend(THREAD_VARIABLES.map(|name| (name, self.threads.to_string().into())));
        let given = self.variables.iter().map(|(name, value)| (name.as_str(), value.into()));
        let passed = self.passed.iter().filter_map(|name| Some((name.as_str(), std::env::var_os(name)?)));
        let programs = join_paths(self.programs.iter().filter(|folder| folder.is_dir())).unwrap_or_default();
        for (name, value) in given.chain(passed).chain([("PATH", programs)]) {
            match variables.iter_mut().find(|(usual, _)| *usual == name && matches!(name, "PATH" | "PYTHONPATH")) {
                // The environment's own programs, and our own code, stay first.
                Some((_, usual)) => {
                    let mut folders: Vec<_> = split_paths(usual).collect();
                    folders.splice(1..1, split_paths(&value).filter(|folder| folder.is_absolute()));
                    *usual = join_paths(folders).unwrap_or(usual.clone());
                }
                None => variables.push((name, value)),
            }
        }
        variables
    }
}
