//! What the user lets into the sandbox beyond its defaults: paths to read, variables, and GPUs.

use std::path::{Path, PathBuf};

use study::{Failure, Result};

use crate::policy::Policy;

/// The sandbox sets these itself, or Python would not find its libraries.
const RESERVED_VARIABLES: [&str; 4] = ["HOME", "TMPDIR", "PYTHONHOME", "MPLCONFIGDIR"];

/// These hold the user's other processes, the machine's devices, and sockets to its services.
const NEVER_SHOWN: [&str; 3] = ["/proc", "/dev", "/run"];

/// How Slurm, or a user who shares a workstation, says which GPUs to use.
const GPU_VARIABLES: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

/// The drivers' and toolkits' usual places outside `/usr/lib`, and where they read which GPUs there are.
const GPU_PATHS: [&str; 11] = [
    "/usr/local/cuda",
    "/usr/local/nvidia",
    "/opt/rocm",
    "/etc/OpenCL",
    "/sys/bus/pci",
    "/sys/class/drm",
    "/sys/class/kfd",
    "/sys/devices",
    "/sys/module/nvidia",
    "/sys/module/nvidia_uvm",
    "/sys/module/amdgpu",
];

#[derive(Debug, Clone, Default)]
pub struct Access {
    /// Files and folders that the job may read, at their own paths.
    pub read_only_paths: Vec<PathBuf>,
    /// Each is `NAME=VALUE`, or a `NAME` whose value is taken where the job runs.
    pub variables: Vec<String>,
    /// The variables that hold providers' keys. The user's software never gets their values.
    pub withheld: Vec<String>,
    pub gpu: bool,
    /// Beyond the data directory: what no path that the job may read can hold, or lie in.
    pub hidden: Vec<PathBuf>,
    /// The file or folder that sealed rows were taken from. No path that the user names can hold it.
    pub originals: Vec<PathBuf>,
    /// It runs on a cluster's node, whose variables are not the runtime's.
    pub is_on_a_node: bool,
}

impl Access {
    pub fn check(&self) -> Result<()> {
        for path in &self.read_only_paths {
            let real = host::real_path(path).unwrap_or_else(|_| path.clone());
            let refusal = |why: &str, hint| Failure::invalid_request(format!("The path {path:?} {why}."), hint);
            if !path.is_absolute() || std::env::join_paths([path]).is_err() {
                return Err(refusal("is not one absolute path", "Give each in full, with no ~ or $."));
            }
            if NEVER_SHOWN.iter().any(|it| real.starts_with(it)) || Path::new("/tmp").starts_with(&real) {
                return Err(refusal("cannot be shown to a job", "Name the folder that holds just the software."));
            }
        }
        for (name, value) in self.named_variables() {
            let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            if !is_name || value.is_some_and(|value| value.contains('\0')) {
                let hint = "Give a NAME, or NAME=VALUE.";
                return Err(Failure::invalid_request(format!("{name:?} is not the name of a variable."), hint));
            }
            if RESERVED_VARIABLES.contains(&name) {
                return Err(Failure::invalid_request(format!("The sandbox sets {name} itself."), "Leave it out."));
            }
        }
        Ok(())
    }

    /// Refuses what would be refused to every job, with the user's own Python environment if there is one.
    pub fn check_against(&self, folders: &host::Folders, environment: Option<&str>) -> Result<()> {
        let policy = Policy { interpreter: environment.map(PathBuf::from).into_iter().collect(), ..self.policy() };
        policy.checked(folders).map(drop).map_err(|failure| Failure::invalid_request(failure.message, failure.hint))
    }

    pub fn named_variables(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.variables
            .iter()
            .filter(|it| !self.withheld.contains(it))
            .map(|it| it.split_once('=').map_or((it.as_str(), None), |(name, value)| (name, Some(value))))
    }

    /// The parts of a job's policy that follow from this.
    pub(crate) fn policy(&self) -> Policy {
        let of_gpu = GPU_VARIABLES.into_iter().filter(|_| self.gpu).map(|name| (name, None));
        let (mut variables, mut passed) = (Vec::new(), Vec::new());
        for (name, value) in of_gpu.chain(self.named_variables()) {
            match value.map(str::to_owned) {
                None if self.is_on_a_node => passed.push(name.to_owned()),
                value => variables.extend(value.or(std::env::var(name).ok()).map(|value| (name.to_owned(), value))),
            }
        }
        let of_gpu = GPU_PATHS.into_iter().filter(|_| self.gpu).map(PathBuf::from);
        Policy {
            readable: self.read_only_paths.iter().cloned().chain(of_gpu).collect(),
            programs: self.program_folders(),
            variables,
            passed,
            devices: if self.gpu { gpu_devices() } else { Vec::new() },
            hidden: self.hidden.clone(),
            originals: self.originals.clone(),
            ..Policy::default()
        }
    }

    /// Where a job's `PATH` finds the programs among the read-only paths.
    pub fn program_folders(&self) -> Vec<PathBuf> {
        self.read_only_paths.iter().flat_map(|path| [path.join("bin"), path.clone()]).collect()
    }
}

/// For computing only: NVIDIA's, AMD's, the render nodes of any maker's, and that of WSL. None of them reaches a screen.
fn gpu_devices() -> Vec<PathBuf> {
    let shared = ["nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-caps", "kfd", "dxg"].map(str::to_owned);
    let numbered = (0..16).flat_map(|index| [format!("nvidia{index}"), format!("dri/renderD{}", 128 + index)]);
    shared.into_iter().chain(numbered).map(|name| Path::new("/dev").join(name)).collect()
}

/// Whether a job on this machine can be given a GPU.
pub fn has_gpu() -> bool {
    gpu_devices().iter().any(|device| device.exists())
}
