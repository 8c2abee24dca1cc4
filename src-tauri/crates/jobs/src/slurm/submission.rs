//! Lays jobs out where the compute nodes find them, and hands them to `sbatch`: one as a job, several as an array.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use host::Folders;
use study::{Failure, Result, StorageContext};
use tokio::task::block_in_place;

use super::commands::{self, Trouble};
use super::settings::Needs;
use super::{Queue, Queues, SlurmJob, SlurmSettings, Ticket, unavailable};
use crate::files::remove_tree;
use crate::folder::JobFolder;
use crate::spec::JobSpec;
use crate::{sandbox, staging};

const ACTION: &str = "prepare a job for Slurm";
const SCRIPT: &str = include_str!("batch.sh");
const OWN_PROGRAM: &str = "/proc/self/exe";
const MOST_REFUSALS: u32 = 3;
const LONGEST_ABSENCE: Duration = Duration::from_secs(15 * 60);

/// Slurm must not start a job again by itself, since its folder is spoilt by then: the runtime makes a new one. Nor
/// must a job inherit the limits that a login node sets on the runtime.
const FIXED_OPTIONS: [&str; 8] = [
    "--parsable",
    "--export=NONE",
    "--propagate=NONE",
    "--no-requeue",
    "--nodes=1",
    "--ntasks=1",
    "--chdir=/",
    "--open-mode=append",
];

enum Sent {
    /// With no number, every job was claimed first: by a stop, or by an attempt that had only seemed to fail.
    Whole(Option<u64>),
    /// Two smaller submissions have taken its place.
    Halved(Vec<Submission>),
}

pub(crate) struct Submission {
    queue: Arc<Queue>,
    name: String,
    settings: SlurmSettings,
    needs: Needs,
    folders: Vec<PathBuf>,
    /// What follows the resources on the command line.
    arguments: Vec<OsString>,
}

impl Submission {
    /// The jobs belong to one study and have the same limits.
    pub fn stage(specs: Vec<JobSpec>, settings: SlurmSettings, places: &Folders, queues: &Queues) -> Result<Self> {
        let needs = Needs::of(specs.first().ok_or_else(|| Failure::internal("A submission has no job."))?);
        let folders = specs.into_iter().map(|spec| lay_out(spec, &settings, places)).collect::<Result<Vec<_>>>()?;
        Self::of(folders, needs, queues.of(&settings.cluster), settings)
    }

    fn of(folders: Vec<PathBuf>, needs: Needs, queue: Arc<Queue>, settings: SlurmSettings) -> Result<Self> {
        let (name, is_array) =
            (format!("scientific-agent-{}", hex::encode(rand::random::<[u8; 6]>())), folders.len() > 1);
        let shared = folders[0].parent().unwrap_or(&folders[0]);
        let script = folders[0].join("batch.sh");
        fs::write(&script, SCRIPT).storage(ACTION)?;

        // In the name of Slurm's output, % starts a pattern, and a backslash has no escape.
        let Some(pattern) = shared.to_str().filter(|path| !path.contains('\\')).map(|it| it.replace('%', "%%")) else {
            let message = format!("Slurm cannot write to {}, because of a character in its name.", shared.display());
            return Err(unavailable(message));
        };
        let output = format!("--output={pattern}/{name}{}.log", if is_array { "-%a" } else { "" });
        let array = is_array.then(|| format!("--array=0-{}", folders.len() - 1));
        let options = FIXED_OPTIONS.map(str::to_owned).into_iter().chain([format!("--job-name={name}"), output]);
        let paths = [script, share_program(shared).storage(ACTION)?].into_iter().chain(folders.iter().cloned());
        let arguments = options.chain(array).map(OsString::from).chain(paths.map(OsString::from)).collect();

        // The name is on the disk before Slurm hears of it, so a runtime that dies in between finds the job by it.
        queue.mark_unsent(&name, None);
        let written = folders.iter().enumerate().try_for_each(|(index, folder)| {
            let (task, poll_seconds) = (is_array.then_some(index), settings.poll_seconds());
            Ticket { cluster: settings.cluster.clone(), name: name.clone(), task, number: None, poll_seconds }
                .write(folder)
        });
        written.inspect_err(|_| queue.mark_sent(&name))?;
        Ok(Self { queue, name, settings, needs, folders, arguments })
    }

    /// Leaves in each folder the job's number, or else why it will never run.
    pub async fn send(self, queues: Arc<Queues>) {
        let mut unsent = vec![self];
        while let Some(submission) = unsent.pop() {
            match submission.send_patiently().await {
                Ok(Sent::Halved(halves)) => unsent.extend(halves.into_iter().rev()),
                Ok(Sent::Whole(number)) => block_in_place(|| submission.record(Ok(number), &queues)),
                Err(failure) => block_in_place(|| submission.record(Err(failure), &queues)),
            }
            submission.queue.mark_sent(&submission.name);
        }
    }

    fn record(&self, sent: Result<Option<u64>>, queues: &Queues) {
        for job in self.folders.iter().filter_map(|folder| SlurmJob::in_folder(folder, queues)) {
            match &sent {
                // Without its number a job is still found by its name.
                Ok(number) => drop(Ticket { number: *number, ..job.ticket }.write(job.folder)),
                Err(failure) if job.claim() => job.settle(failure.clone()),
                Err(_) => {}
            }
        }
    }

    /// Several settings limit an array's size, and a site may hide them, so the size is found by trying.
    fn halved(&self) -> Result<Sent> {
        let half =
            |folders: &[PathBuf]| Self::of(folders.to_vec(), self.needs, self.queue.clone(), self.settings.clone());
        self.folders.chunks(self.folders.len().div_ceil(2)).map(half).collect::<Result<_>>().map(Sent::Halved)
    }

    async fn send_patiently(&self) -> Result<Sent> {
        let (queue, mut answered, mut refused_alone) = (&self.queue, Instant::now(), 0);
        loop {
            let attempt = async {
                let resources = self.settings.sbatch_options(self.needs, &queue.partitions().await?);
                let arguments: Vec<_> =
                    resources.into_iter().map(OsString::from).chain(self.arguments.clone()).collect();
                commands::sbatch(&queue.cluster, arguments).await
            };
            let reason = match attempt.await {
                Ok(number) => return Ok(Sent::Whole(Some(number))),
                Err(Trouble::ArrayRefused(_)) if self.folders.len() > 1 => return block_in_place(|| self.halved()),
                Err(Trouble::Away(reason)) if answered.elapsed() < LONGEST_ABSENCE => reason,
                Err(Trouble::Crowded(reason)) => {
                    answered = Instant::now();
                    reason
                }
                Err(Trouble::Full(reason)) => {
                    answered = Instant::now();
                    // An array is taken whole or not at all, so one may be over the limit by itself.
                    let others = commands::has_jobs(&queue.cluster, "PENDING,RUNNING,SUSPENDED,COMPLETING").await;
                    refused_alone = if matches!(others, Ok(false)) { refused_alone + 1 } else { 0 };
                    if refused_alone == MOST_REFUSALS {
                        let hint = "Under Settings → Execution, lower the jobs at a time or choose another account. In a terminal: `executor set --jobs`.";
                        let message = format!("Slurm's limit refuses the job, though you have no other: {reason}");
                        return Err(Failure { hint: hint.to_owned(), ..unavailable(message) });
                    }
                    reason
                }
                Err(trouble) => return Err(unavailable(format!("Slurm did not take the job: {}", trouble.text()))),
            };
            queue.mark_unsent(&self.name, Some(reason));
            for _ in 0..self.settings.poll_seconds() {
                tokio::time::sleep(Duration::from_secs(1)).await;
                if self.folders.iter().all(|folder| JobFolder(folder).claim().exists() || !folder.exists()) {
                    return Ok(Sent::Whole(None));
                }
            }
        }
    }
}

/// Returns where the job really lies. If that is in the work folder, a link to it stands in the data directory.
fn lay_out(mut spec: JobSpec, settings: &SlurmSettings, places: &Folders) -> Result<PathBuf> {
    if let (Some(root), Some(study)) = (settings.shared_root(), spec.folder.parent()) {
        let unusable = |failure: Failure| unavailable(format!("The work folder cannot be used. {}", failure.message));
        host::create_private_folder(&root).map_err(unusable)?;
        host::create_private_folder(study)?;
        let real = root.join(spec.folder.strip_prefix(study.parent().unwrap_or(study)).map_err(Failure::internal)?);
        remove_tree(&spec.folder).and_then(|()| sandbox::link(&real, &spec.folder)).storage(ACTION)?;
        spec.folder = real;
    }
    spec.access.is_on_a_node = true;
    staging::stage(&spec, places)?;
    // A browser's form ends lines as Windows does, which bash would take for a part of each command.
    let prologue = settings.prologue.as_deref().unwrap_or_default().replace("\r\n", "\n");
    fs::write(spec.folder.join("prologue.sh"), prologue + "\n:\n").storage(ACTION)?;
    Ok(spec.folder)
}

/// The nodes may not see where this program is installed, and an update must not reach a job that is in the queue.
fn share_program(folder: &Path) -> std::io::Result<PathBuf> {
    let built = fs::metadata(OWN_PROGRAM)?.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    let copy = folder.join(format!("scientific-agent-{}", built.as_millis()));
    if !copy.exists() && fs::hard_link(fs::read_link(OWN_PROGRAM)?, &copy).is_err() {
        let draft = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
        fs::copy(OWN_PROGRAM, &draft)?;
        // Another job may be running the copy that got there first.
        draft.persist_noclobber(&copy).or_else(|failed| if copy.exists() { Ok(()) } else { Err(failed.error) })?;
    }
    Ok(copy)
}
