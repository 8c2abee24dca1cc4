//! Slurm's commands, and what they print. `sacct` is not among them, since many clusters keep no accounts.

use std::ffi::OsStr;
use std::process::Stdio;
use std::time::Duration;

use study::excerpt;

/// All that the commands get of the runtime's environment. `sbatch` passes `SLURM_*` on to the job whatever `--export`
/// says, and `SBATCH_*`, `SQUEUE_*` and `SCANCEL_*` would act as options.
const KEPT_VARIABLES: [&str; 8] =
    ["PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "KRB5CCNAME", "SLURM_CONF", "SLURM_CONF_SERVER"];

/// The commands give up by themselves well before this.
const PATIENCE: Duration = Duration::from_secs(180);

/// From `slurm_strerror`, in lower case.
const CONTROLLER_AWAY: [&str; 9] = [
    "unable to contact slurm controller",
    "socket timed out",
    "zero bytes were transmitted",
    "connection refused",
    "connection reset",
    "transport endpoint",
    "communication connection failure",
    "standby mode",
    "temporarily unavailable",
];

/// What `MaxJobCount` gives, in newer releases of Slurm and in older ones.
const CLUSTER_FULL: [&str; 2] = ["maxjobcount limit reached", "submission failed: resource temporarily unavailable"];

#[derive(Debug, Clone)]
pub(super) enum Trouble {
    /// The controller did not answer. It may have acted on the request all the same.
    Away(String),
    /// The user has as many jobs in the queue as the cluster allows.
    Full(String),
    /// The whole cluster has as many jobs as it allows.
    Crowded(String),
    /// The array is larger than the cluster allows, or it allows none.
    ArrayRefused(String),
    Refused(String),
}

impl Trouble {
    pub fn text(&self) -> &str {
        let (Self::Away(text)
        | Self::Full(text)
        | Self::Crowded(text)
        | Self::ArrayRefused(text)
        | Self::Refused(text)) = self;
        text
    }

    fn of(stderr: &str) -> Self {
        let (lower, text) = (stderr.to_lowercase(), excerpt(stderr, 400));
        // `sbatch` retries by itself for two minutes, so its last line says how it ended.
        if CLUSTER_FULL.iter().any(|words| lower.trim_end().ends_with(words)) {
            Self::Crowded(excerpt(stderr.trim_end().lines().last().unwrap_or_default(), 400))
        } else if lower.contains("invalid job array specification") {
            Self::ArrayRefused(text)
        } else if CONTROLLER_AWAY.iter().any(|words| lower.contains(words)) {
            Self::Away(text)
        } else if lower.contains("maxsubmitjob") || lower.contains("grpsubmitjob") {
            Self::Full(text)
        } else {
            Self::Refused(text)
        }
    }
}

/// The name of one of a site's clusters, or `None` for that of this machine.
pub(super) type Cluster = Option<String>;

async fn run(
    program: &str,
    cluster: &Cluster,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<String, Trouble> {
    let mut command = tokio::process::Command::new(program);
    command.args(cluster.iter().map(|name| format!("--clusters={name}")));
    command.args(arguments).env_clear().current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    command.envs(KEPT_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    let output = tokio::time::timeout(PATIENCE, command.output()).await;
    let output = output.map_err(|_| Trouble::Away(format!("{program} did not return")))?;
    let output = output.map_err(|cause| Trouble::Refused(format!("{program} cannot be run: {cause}")))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(Trouble::of(&String::from_utf8_lossy(&output.stderr)))
    }
}

fn rows<const N: usize>(text: &str) -> impl Iterator<Item = [&str; N]> {
    text.lines().filter_map(|line| line.splitn(N, '|').map(str::trim).collect::<Vec<_>>().try_into().ok())
}

/// The new job's number.
pub(super) async fn sbatch(
    cluster: &Cluster,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<u64, Trouble> {
    let printed = run("sbatch", cluster, arguments).await?;
    // A cluster's name may follow it, and a site's wrapper may print more.
    let number = printed.lines().rev().find_map(|line| line.split(';').next()?.trim().parse().ok());
    number.ok_or_else(|| Trouble::Refused(format!("sbatch printed no job's number: {}", excerpt(&printed, 400))))
}

pub(super) async fn scancel(cluster: &Cluster, ids: &[String]) -> Result<(), Trouble> {
    run("scancel", cluster, ids).await.map(drop)
}

/// A job, or a task of an array.
#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub name: String,
    pub id: String,
    pub task: Option<usize>,
    pub state: String,
    pub reason: Option<String>,
}

impl Entry {
    pub fn has_ended(&self) -> bool {
        const ENDED: [&str; 9] = [
            "BOOT_FAIL",
            "CANCELLED",
            "COMPLETED",
            "DEADLINE",
            "FAILED",
            "NODE_FAIL",
            "OUT_OF_MEMORY",
            "PREEMPTED",
            "TIMEOUT",
        ];
        ENDED.contains(&self.state.as_str())
    }

    fn waits_for(&self, is_it: impl Fn(&str) -> bool) -> bool {
        self.state == "PENDING" && self.reason.as_deref().is_some_and(is_it)
    }

    /// It asks for what no job may have, so no wait will help. Slurm takes such a job unless a site tells it not to.
    pub fn is_beyond_a_limit(&self) -> bool {
        const REFUSALS: [&str; 7] = [
            "AccountNotAllowed",
            "InvalidAccount",
            "InvalidQOS",
            "MaxMemPerLimit",
            "PartitionTimeLimit",
            "QOSNotAllowed",
            "QOSTimeLimit",
        ];
        // The limits of a QOS and of an association say in their names what they apply to.
        let is_of_one_job = |reason: &str| ["PerJob", "PerNode", "QOSMin"].iter().any(|part| reason.contains(part));
        self.waits_for(|reason| is_of_one_job(reason) || REFUSALS.contains(&reason))
    }

    /// It waits for the user's other jobs to end, if there are any.
    pub fn is_at_the_users_limit(&self) -> bool {
        self.waits_for(|reason| reason.contains("PerUser"))
    }
}

/// The user's jobs of these names. Slurm lists one that has ended for some minutes more. Asked by number, `squeue`
/// would fail for a job that it has forgotten.
pub(super) async fn squeue(cluster: &Cluster, names: &[String]) -> Result<Vec<Entry>, Trouble> {
    let names = format!("--name={}", names.join(","));
    let options = ["--me", "--all", "--array", "--states=all", "--noheader", "--format=%j|%i|%K|%T|%r", &names];
    let printed = run("squeue", cluster, options).await?;
    let entry = |[name, id, task, state, reason]: [&str; 5]| Entry {
        name: name.to_owned(),
        id: id.to_owned(),
        task: task.parse().ok(),
        state: state.to_owned(),
        reason: (reason != "None").then(|| excerpt(reason, 200)),
    };
    Ok(rows(&printed).map(entry).collect())
}

/// Whether the user has any job in these states, be it ours or not.
pub(super) async fn has_jobs(cluster: &Cluster, states: &str) -> Result<bool, Trouble> {
    // With a cluster's name, a line that names it comes first.
    let options = ["--me", "--all", "--noheader", "--format=%i|%T", &format!("--states={states}")];
    Ok(rows::<2>(&run("squeue", cluster, options).await?).next().is_some())
}

/// A partition, once for each size of node in it.
#[derive(Debug, Clone)]
pub(super) struct Partition {
    pub name: String,
    pub is_default: bool,
    pub memory_mib: u64,
    pub most_minutes: u64,
}

pub(super) async fn sinfo(cluster: &Cluster) -> Result<Vec<Partition>, Trouble> {
    let printed = run("sinfo", cluster, ["--all", "--exact", "--noheader", "--format=%P|%m|%l"]).await?;
    let partition = |[name, memory, time]: [&str; 3]| Partition {
        name: name.trim_end_matches('*').to_owned(),
        is_default: name.ends_with('*'),
        memory_mib: memory.parse().unwrap_or(u64::MAX),
        most_minutes: minutes(time).unwrap_or(u64::MAX),
    };
    Ok(rows(&printed).map(partition).collect())
}

/// Of `[days-][hours:]minutes:seconds`. `None` for `infinite`.
fn minutes(time: &str) -> Option<u64> {
    let parts = time.rsplit([':', '-']).skip(1).zip([1, 60, 24 * 60]);
    parts.map(|(part, unit)| Some(part.parse::<u64>().ok()? * unit)).sum::<Option<u64>>().filter(|&sum| sum > 0)
}
