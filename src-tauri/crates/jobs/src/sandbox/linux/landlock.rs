//! Enforces a policy with Landlock and seccomp, which need no privilege and no namespace. This is for systems that
//! lack bubblewrap or deny it user namespaces, as Ubuntu 24.04 and most containers do.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use rustix::process::Signal;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::syscalls;
use crate::folder::JobFolder;
use crate::limits::ResourceLimits;
use crate::policy::{Policy, View};
use crate::{sandbox, system};

/// The first that governs truncation, from Linux 6.2. Under an older one a job could empty any of the user's files.
const REQUIRED: ABI = ABI::V3;

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// Libraries size their pools from these. The rest of `/proc` describes the user's other processes.
const MACHINE_FACTS: [&str; 6] = [
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/sys/fs/cgroup/cpu.max",
    "/sys/fs/cgroup/cpu/cpu.cfs_period_us",
    "/sys/fs/cgroup/cpu/cpu.cfs_quota_us",
];

/// What NVIDIA's driver reads besides. Bubblewrap shows it in the job's own `/proc`.
const GPU_FACTS: [&str; 4] =
    ["/proc/driver/nvidia", "/proc/driver/nvidia-uvm", "/proc/devices", "/proc/sys/vm/mmap_min_addr"];

/// The command runs the environment's Python, and lacks only its arguments.
pub(crate) fn command(policy: &Policy, limits: &ResourceLimits, folder: JobFolder) -> io::Result<Command> {
    let view = sandbox::view_in_place(policy, folder)?;
    let required = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let signals_confined = required().scope(Scope::Signal).is_ok();
    let ruleset = required()
        .handle_access(AccessFs::from_all(REQUIRED))
        .map_err(|_| io::Error::other("Landlock is switched off, or the kernel is older than Linux 6.2"))?;
    let mut ruleset = Some(add_grants(ruleset, policy, folder, &view).map_err(io::Error::other)?);
    let filters = syscalls::for_landlock(signals_confined, policy.uses_gpu())?;

    let mut command = sandbox::command(&view.environment.join(system::PYTHON), policy, &view, limits);
    // Process pools keep their locks in /dev/shm, which all of the machine's programs share.
    command.current_dir(&view.workspace).env("JOBLIB_MULTIPROCESSING", "0");
    // CUDA reads its own memory map and names its threads there. The path is this process's only after the fork.
    let own_facts = policy.uses_gpu().then_some("/proc/self");
    // SAFETY: the supervisor's other thread only waits for input, and holds no lock that these calls take.
    unsafe {
        command.pre_exec(move || {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if own_facts.is_some() {
                // Left open for the job's life. The kernel would otherwise make the folder anew, without its rule.
                libc::open(c"/proc/self".as_ptr(), libc::O_PATH);
            }
            let access = AccessFs::from_read(REQUIRED) | AccessFs::WriteFile | AccessFs::Truncate;
            let ruleset = ruleset.take().ok_or(io::ErrorKind::Other)?.add_rules(path_beneath_rules(own_facts, access));
            // This also forbids new privileges, so root does not get its capabilities back with the next program.
            ruleset.and_then(RulesetCreated::restrict_self).map_err(io::Error::other)?;
            let none = CapabilitySet::empty();
            rustix::thread::set_capabilities(
                None,
                CapabilitySets { effective: none, permitted: none, inheritable: none },
            )?;
            filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter)).map_err(io::Error::other)
        })
    };
    Ok(command)
}

fn add_grants(
    ruleset: Ruleset,
    policy: &Policy,
    folder: JobFolder,
    view: &View,
) -> Result<RulesetCreated, RulesetError> {
    let read = AccessFs::from_read(REQUIRED);
    let write = AccessFs::from_all(REQUIRED) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut ruleset = ruleset.set_compatibility(CompatLevel::BestEffort).scope(Scope::Signal)?.create()?;
    for grant in policy.grants(folder, view) {
        let parts = all_but(&grant.path, &grant.concealed.iter().map(PathBuf::as_path).collect::<Vec<_>>());
        ruleset = ruleset.add_rules(path_beneath_rules(parts, if grant.writable { write } else { read }))?;
        if !grant.concealed.is_empty() {
            // Python lists a folder to import from it.
            ruleset = ruleset.add_rules(path_beneath_rules([grant.path], AccessFs::ReadDir))?;
        }
    }
    ruleset = ruleset.add_rules(path_beneath_rules(policy.present_devices(), read | AccessFs::WriteFile))?;
    ruleset = ruleset.add_rules(path_beneath_rules(GPU_FACTS.iter().filter(|_| policy.uses_gpu()), read))?;
    ruleset.add_rules(path_beneath_rules(DEVICES, write))?.add_rules(path_beneath_rules(MACHINE_FACTS, read))
}

/// Landlock has no rule that denies, so what lies beside the way to each concealed path is granted piece by piece.
fn all_but(path: &Path, concealed: &[&Path]) -> Vec<PathBuf> {
    if concealed.is_empty() {
        return vec![path.to_owned()];
    }
    if concealed.contains(&Path::new("")) {
        return Vec::new();
    }
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    // A rule for a link would grant all that it leads to.
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    let parts = entries.flat_map(|entry| {
        let name = entry.file_name();
        all_but(&entry.path(), &concealed.iter().filter_map(|it| it.strip_prefix(&name).ok()).collect::<Vec<_>>())
    });
    parts.collect()
}
