//! Enforces a policy with Landlock and seccomp, which need no privilege and no namespace. This is for systems that
//! lack bubblewrap or deny it user namespaces, as Ubuntu 24.04 and most containers do.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use rustix::process::Signal;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{Policy, View, syscalls};
use crate::Limits;
use crate::folder::JobFolder;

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

/// The command runs the environment's Python, and lacks only its arguments.
pub(crate) fn command(policy: &Policy, limits: &Limits, folder: JobFolder) -> io::Result<Command> {
    // Nothing can be mounted, so the job sees real paths, and links lead it to its inputs.
    let view = View {
        environment: policy.environment.clone(),
        code: folder.code(),
        workspace: folder.workspace(),
        temporary: folder.temporary(),
    };
    let links = policy.links.iter().map(|(name, path)| (folder.inputs().join(name), path.clone()));
    for (place, target) in links.chain([(view.workspace.join("inputs"), folder.inputs())]) {
        // An attempt with bubblewrap leaves an empty file or folder there.
        fs::remove_dir(&place).or_else(|_| fs::remove_file(&place)).ok();
        fs::create_dir_all(place.parent().unwrap_or(&place))?;
        symlink(target, place)?;
    }

    let required = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let signals_confined = required().scope(Scope::Signal).is_ok();
    let ruleset = required()
        .handle_access(AccessFs::from_all(REQUIRED))
        .map_err(|_| io::Error::other("Landlock is switched off, or the kernel is older than Linux 6.2"))?;
    let mut ruleset = Some(add_grants(ruleset, policy, folder, &view).map_err(io::Error::other)?);
    let filters = syscalls::for_landlock(signals_confined)?;

    let mut command = policy.command(&view.environment.join("bin/python"), &view, limits);
    // Process pools keep their locks in /dev/shm, which all of the machine's programs share.
    command.current_dir(&view.workspace).env("JOBLIB_MULTIPROCESSING", "0");
    // SAFETY: the supervisor's other thread only waits for input, and holds no lock that these calls take.
    unsafe {
        command.pre_exec(move || {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            // This also forbids new privileges, so root does not get its capabilities back with the next program.
            ruleset.take().ok_or(io::ErrorKind::Other)?.restrict_self().map_err(io::Error::other)?;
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
        ruleset = ruleset.add_rules(path_beneath_rules([grant.path], if grant.writable { write } else { read }))?;
    }
    ruleset.add_rules(path_beneath_rules(DEVICES, write))?.add_rules(path_beneath_rules(MACHINE_FACTS, read))
}
