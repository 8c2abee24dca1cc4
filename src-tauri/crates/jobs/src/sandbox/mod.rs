//! What a job may see and change. It is an allow-list: whatever is not granted here does not exist for the job.

mod bubblewrap;
pub(crate) mod landlock;
mod syscalls;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use host::Folders;
use rustix::process::{Resource, Rlimit};
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};

pub(crate) use bubblewrap::Bubblewrap;

use crate::Limits;
use crate::folder::JobFolder;
use crate::spec::MIB;

/// Programs and libraries. The rest of `/usr` is left out because people keep their work in `/usr/src` and
/// `/usr/local`, and the rest of `/etc` because it holds credentials.
const SYSTEM: [&str; 20] = [
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/share/fonts",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
];

const THREAD_VARIABLES: [&str; 6] = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "PYTHON_CPU_COUNT",
];

/// A job's grants beyond the system's programs and its own folders. All of them are read-only.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub environment: PathBuf,
    /// The Python that the environment was made from, with its libraries.
    pub interpreter: Vec<PathBuf>,
    /// Names under `inputs/`, each with the real path that it stands for.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub threads: usize,
}

/// The paths at which a job finds its own folders.
struct View {
    environment: PathBuf,
    code: PathBuf,
    workspace: PathBuf,
    temporary: PathBuf,
}

/// A real path, and where the job finds it.
struct Grant {
    path: PathBuf,
    seen_as: PathBuf,
    writable: bool,
}

impl Policy {
    /// Refuses a policy that would show a job the data directory or the whole home folder.
    pub fn check(&self, folders: &Folders) -> Result<()> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let (data, home) = (real(&folders.data), std::env::home_dir().map(|home| real(&home)));
        let shows_secrets =
            |path: &Path| data.starts_with(path) || home.as_ref().is_some_and(|home| home.starts_with(path));
        if let Some(path) = self.shared().map(real).find(|path| shows_secrets(path)) {
            return Err(Failure::new(
                Code::SandboxUnavailable,
                format!("Jobs need to read {}, and it holds the data directory or the home folder.", path.display()),
                "Choose a data directory elsewhere.",
            ));
        }
        match self.links.iter().find(|(_, path)| shows_secrets(path) || path.starts_with(&data)) {
            Some((_, path)) => Err(Failure::new(
                Code::PathRejected,
                format!("{} would show a job the data directory or the whole home folder.", path.display()),
                "Link the folder that holds just the study's files.",
            )),
            None => Ok(()),
        }
    }

    fn shared(&self) -> impl Iterator<Item = &Path> {
        SYSTEM
            .into_iter()
            .map(Path::new)
            .chain(self.interpreter.iter().map(PathBuf::as_path))
            .filter(|path| path.exists())
    }

    /// A grant comes after those that it lies within.
    fn grants(&self, folder: JobFolder, view: &View) -> Vec<Grant> {
        let read = |path: &Path, seen_as: &Path| Grant { path: path.into(), seen_as: seen_as.into(), writable: false };
        let write = |path: &Path, seen_as: &Path| Grant { writable: true, ..read(path, seen_as) };
        let inputs = view.workspace.join("inputs");
        let mut grants = vec![
            write(&folder.temporary(), &view.temporary),
            write(&folder.workspace(), &view.workspace),
            read(&folder.inputs(), &inputs),
            read(&folder.code(), &view.code),
            read(&self.environment, &view.environment),
        ];
        grants.extend(self.shared().map(|path| read(path, path)));
        grants.extend(self.links.iter().map(|(name, path)| read(path, &inputs.join(name))));
        grants
    }

    /// A command in a process group of its own, with the job's variables and with limits that the kernel holds for
    /// each process, against what can happen faster than the supervisor looks.
    fn command(&self, program: &Path, view: &View, limits: &Limits) -> Command {
        // Thread stacks and the numerical libraries' buffers are reserved but mostly never used.
        let reserved_mib = 1024 + 128 * self.threads as u64;
        let within_ours = |resource, most: u64| most.min(rustix::process::getrlimit(resource).maximum.unwrap_or(most));
        let backstops = [
            (Resource::Data, limits.memory_mib.saturating_add(reserved_mib).saturating_mul(MIB)),
            (Resource::Fsize, limits.workspace_mib.saturating_mul(MIB)),
            (Resource::Core, 0),
        ]
        .map(|(resource, most)| (resource, Some(within_ours(resource, most))));
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables(view)).process_group(0);
        // SAFETY: the supervisor's other thread only waits for input, and holds no lock that these calls take.
        unsafe {
            command.pre_exec(move || {
                for (resource, most) in backstops {
                    rustix::process::setrlimit(resource, Rlimit { current: most, maximum: most })?;
                }
                // If the whole machine runs short of memory, the kernel ends the job and not the user's other work.
                drop(std::fs::write("/proc/self/oom_score_adj", "1000"));
                Ok(())
            })
        };
        command
    }

    /// The whole of a job's environment. Nothing is inherited.
    fn variables(&self, view: &View) -> Vec<(&'static str, OsString)> {
        let mut path = view.environment.join("bin").into_os_string();
        path.push(":/usr/local/bin:/usr/bin:/bin");
        let mut variables = vec![
            ("PATH", path),
            ("HOME", view.temporary.clone().into()),
            ("TMPDIR", view.temporary.clone().into()),
            ("USER", "job".into()),
            ("LANG", "C.UTF-8".into()),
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
        ];
        variables.extend(THREAD_VARIABLES.map(|name| (name, self.threads.to_string().into())));
        variables
    }
}
