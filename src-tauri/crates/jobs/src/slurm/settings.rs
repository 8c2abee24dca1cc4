//! What the user chooses about a cluster, and the options of `sbatch` that follow from it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use study::{Failure, Result};
use utoipa::ToSchema;

use super::commands::Partition;
use crate::spec::JobSpec;

/// For the prologue and the supervisor, so that a job meets its own limits before it meets Slurm's.
const SPARE_MINUTES: u64 = 5;
const SPARE_MIB: u64 = 512;
const POLL_SECONDS: u64 = 30;
const LONGEST_PROLOGUE: usize = 64 << 10;

/// These choose where and when a job runs. Others would change what runs, or hide it from the runtime.
const FURTHER_OPTIONS: &str = "begin comment constraint exclude exclusive gres-flags hint licenses mail-type mail-user \
    mem-per-cpu mem-per-gpu nice nodelist qos reservation tmp wckey";

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SlurmSettings {
    /// A folder that this machine and the compute nodes see at the same path. Left out, the data directory.
    pub work_folder: Option<String>,
    /// One of the site's clusters, as for `sbatch --clusters`. Left out, that of this machine.
    pub cluster: Option<String>,
    pub partition: Option<String>,
    pub account: Option<String>,
    /// For each job. Left out, the contract's limit and five minutes, or the partition's limit if that is less.
    pub time_minutes: Option<u32>,
    /// For each job. Left out, 1.
    pub cpus: Option<u32>,
    /// For each job. Left out, the contract's limit and 512 MiB, or the largest node's memory if that is less.
    pub memory_mib: Option<u32>,
    /// For a contract that asks for a GPU: a count, or a type and a count such as `a100:2`. Left out, 1.
    pub gpus: Option<String>,
    /// For a contract that asks for a GPU. Left out, `partition`.
    pub gpu_partition: Option<String>,
    /// Commands for bash that run on the node before each job, outside the sandbox, such as `module load`.
    pub prologue: Option<String>,
    /// Further options of `sbatch`, such as `--qos=short`.
    pub options: Vec<String>,
    /// The least time between two calls of `squeue`. Left out, 30.
    pub poll_seconds: Option<u32>,
}

/// What each job of a submission needs.
#[derive(Debug, Clone, Copy)]
pub(super) struct Needs {
    minutes: u64,
    memory_mib: u64,
    cpus: usize,
    gpu: bool,
}

impl Needs {
    pub fn of(spec: &JobSpec) -> Self {
        Self {
            minutes: spec.limits.timeout_seconds.div_ceil(60) + SPARE_MINUTES,
            memory_mib: spec.limits.memory_mib + SPARE_MIB,
            cpus: spec.threads.max(1),
            gpu: spec.access.gpu,
        }
    }
}

fn option_name(option: &str) -> Option<&str> {
    option.strip_prefix("--")?.split('=').next()
}

impl SlurmSettings {
    pub fn check(&self) -> Result<()> {
        let refuse =
            |field: &str, why: &str, hint: &str| Err(Failure::invalid_request(format!("slurm.{field} {why}."), hint));
        let is_name = |text: &str| {
            !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.,:@+/".contains(it))
        };
        let names = [
            ("cluster", &self.cluster),
            ("partition", &self.partition),
            ("gpu_partition", &self.gpu_partition),
            ("account", &self.account),
            ("gpus", &self.gpus),
        ];
        if let Some((field, _)) = names.iter().find(|(_, name)| name.as_deref().is_some_and(|name| !is_name(name))) {
            return refuse(field, "is not a name that Slurm takes", "Give it with no spaces, or leave it out.");
        }
        if self.cluster.as_ref().is_some_and(|name| name.contains(',') || name.eq_ignore_ascii_case("all")) {
            return refuse("cluster", "names more than one", "Give one cluster's name, or leave it out.");
        }
        let count = self.gpus.as_deref().and_then(|gpus| gpus.rsplit(':').next());
        if count.is_some_and(|count| !count.parse().is_ok_and(|count: u32| count > 0)) {
            return refuse("gpus", "has no count", "Give a count, or a type and a count such as a100:2.");
        }
        let numbers = [
            ("time_minutes", self.time_minutes, u32::MAX >> 8),
            ("cpus", self.cpus, 4096),
            ("memory_mib", self.memory_mib, u32::MAX),
            ("poll_seconds", self.poll_seconds, 240),
        ];
        let is_out = |&&(_, number, most): &&(_, Option<u32>, _)| number.is_some_and(|it| !(1..=most).contains(&it));
        if let Some((field, _, most)) = numbers.iter().find(is_out) {
            return refuse(field, "is out of range", &format!("Give a number from 1 to {most}, or leave it out."));
        }
        let is_allowed = |option: &&String| {
            !option.contains(char::is_control)
                && option_name(option).is_some_and(|name| FURTHER_OPTIONS.split(' ').any(|allowed| allowed == name))
                && (option.contains('=') || *option == "--exclusive")
        };
        if let Some(option) = self.options.iter().find(|option| !is_allowed(option)) {
            let hint = format!("Write each as --NAME=VALUE. The names are {}.", FURTHER_OPTIONS.replace(' ', ", "));
            return refuse("options", &format!("cannot hold {option:?}"), &hint);
        }
        if self.prologue.as_ref().is_some_and(|text| text.len() > LONGEST_PROLOGUE) {
            return refuse("prologue", "is longer than 64 KiB", "Keep it in a file, and `source` that.");
        }
        if self.work_folder.as_ref().is_some_and(|folder| !Path::new(folder).is_absolute()) {
            return refuse("work_folder", "is not an absolute path", "Give the folder in full, with no ~ or $.");
        }
        Ok(())
    }

    /// Where jobs' folders lie, if not in the data directory. Several users may have chosen the same work folder.
    pub fn shared_root(&self) -> Option<PathBuf> {
        let user = std::env::home_dir().and_then(|home| Some(home.file_name()?.to_string_lossy().into_owned()));
        Some(Path::new(self.work_folder.as_ref()?).join(format!("scientific-agent-{}", user.unwrap_or_default())))
    }

    pub(super) fn poll_seconds(&self) -> u64 {
        self.poll_seconds.map_or(POLL_SECONDS, u64::from)
    }

    fn partition_for(&self, gpu: bool) -> Option<&String> {
        self.gpu_partition.as_ref().filter(|_| gpu).or(self.partition.as_ref())
    }

    fn most(&self, gpu: bool, partitions: &[Partition], amount: fn(&Partition) -> u64) -> u64 {
        let chosen = self.partition_for(gpu);
        let is_chosen = |it: &&Partition| chosen.map_or(it.is_default, |names| names.split(',').any(|n| n == it.name));
        partitions.iter().filter(is_chosen).map(amount).max().unwrap_or(u64::MAX)
    }

    /// What a job that wants so many minutes is given.
    pub(super) fn minutes(&self, wanted: u64, gpu: bool, partitions: &[Partition]) -> u64 {
        self.time_minutes.map_or(wanted.min(self.most(gpu, partitions, |it| it.most_minutes)), u64::from)
    }

    /// A contract's limits are the most that a job may use, and not what it needs. So they are cut to what the
    /// partition can give, where Slurm would refuse the job or keep it waiting for ever.
    pub(super) fn sbatch_options(&self, needs: Needs, partitions: &[Partition]) -> Vec<String> {
        let (chosen, minutes) = (self.partition_for(needs.gpu), self.minutes(needs.minutes, needs.gpu, partitions));
        let fitting = needs.memory_mib.min(self.most(needs.gpu, partitions, |it| it.memory_mib));
        let memory = self.memory_mib.map_or(fitting, u64::from);

        let mut options = self.options.clone();
        if !options.iter().any(|option| option.starts_with("--mem-per-")) {
            options.push(format!("--mem={memory}M"));
        }
        options.extend([format!("--time={minutes}"), format!("--cpus-per-task={}", needs.cpus)]);
        options.extend(chosen.map(|partition| format!("--partition={partition}")));
        options.extend(self.account.as_ref().map(|account| format!("--account={account}")));
        options.extend(needs.gpu.then(|| format!("--gres=gpu:{}", self.gpus.as_deref().unwrap_or("1"))));
        options
    }
}
