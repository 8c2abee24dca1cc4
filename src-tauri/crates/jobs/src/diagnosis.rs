//! Turns the way in which a job ended into a failure with a code, a cause and a hint.

use study::{Code, Failure};

use crate::limits::ResourceLimits;

const QUOTED_CHARACTERS: usize = 300;
/// The exit code of a job that SIGKILL ended.
const KILLED: i32 = 128 + 9;

/// Why the supervisor ended a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Breach {
    Stopped,
    Time,
    Silence,
    Memory,
    Processes,
    Threads(usize),
    Output,
    Progress(usize),
    WorkspaceSize,
    WorkspaceFiles(usize),
    WorkspaceHidden,
    LogUnwritable,
    /// A kernel did not start, or did not take a cell, in these seconds.
    Deaf(u64),
    /// A cell went on for these seconds after it was interrupted.
    Unstoppable(u64),
}

const SAVE_MEMORY: &str =
    "Work through the data in chunks, or give a job more memory in the contract. In YAML: job.memory_mib.";

impl Breach {
    pub fn failure(self, limits: &ResourceLimits) -> Failure {
        let limit = |message: String, hint| Failure::new(Code::JobLimit, message, hint);
        match self {
            Self::Stopped => Failure::stopped_on_request(),
            Self::Time => Failure::new(
                Code::JobTimeout,
                format!("The job was still running after its limit of {} s.", limits.timeout_seconds),
                "Do less work in one job, or give a job more seconds in the contract. In YAML: job.timeout_seconds.",
            ),
            Self::Silence => Failure::new(
                Code::JobSilent,
                format!("The job gave no output for {} s.", limits.silence_seconds.unwrap_or_default()),
                "Print or append to progress.jsonl during long steps, or raise the silence timeout.",
            ),
            Self::Memory => Failure::new(
                Code::MemoryError,
                format!("The job's processes used more than {} MiB of memory.", limits.memory_mib),
                SAVE_MEMORY,
            ),
            Self::Processes => limit(
                format!("The job had more than {} processes at once.", limits.processes),
                "Use a pool with a few workers.",
            ),
            Self::Threads(most) => {
                limit(format!("The job had more than {most} threads at once."), "Use a pool with a few workers.")
            }
            Self::Output => limit(
                format!("The job printed more than {} MiB.", limits.output_mib),
                "Print summaries, and write data to outputs/.",
            ),
            Self::Progress(most) => limit(
                format!("The job wrote more than {most} lines to progress.jsonl."),
                "Report every hundredth step, or once a second.",
            ),
            Self::WorkspaceSize => limit(
                format!("The job's files reached its limit of {} MiB.", limits.workspace_mib),
                "Write less, and delete temporary files when they are no longer needed.",
            ),
            Self::WorkspaceFiles(most) => {
                limit(format!("The job made more than {most} files."), "Gather small results in one file.")
            }
            Self::WorkspaceHidden => limit(
                "The job made a folder whose size cannot be measured.".to_owned(),
                "Leave folders readable by their owner, and do not nest them very deeply.",
            ),
            Self::LogUnwritable => Failure::new(
                Code::StorageError,
                "The job's output could not be stored.",
                "Check that the disk has free space.",
            ),
            Self::Deaf(seconds) => Failure::new(
                Code::JobTimeout,
                format!("The kernel did not answer for {seconds} s, and was ended."),
                "Leave no thread at work when a cell ends.",
            ),
            Self::Unstoppable(seconds) => Failure::new(
                Code::JobTimeout,
                format!("The cell had not stopped {seconds} s after it was interrupted, so the kernel was ended."),
                "Do less work in one call, and do not catch KeyboardInterrupt.",
            ),
        }
    }
}

/// A kernel has no contract in which to raise its limit.
pub(crate) fn for_a_kernel(mut failure: Failure) -> Failure {
    if failure.code == Code::MemoryError {
        "Work through the data in chunks, and delete variables that are no longer needed."
            .clone_into(&mut failure.hint);
    }
    failure
}

/// The job controls `stderr`, so it can choose among these failures, but cannot turn one into a success. `sealed`
/// keeps its text out of the message.
pub(crate) fn exit_failure(exit_code: i32, stderr: &str, sealed: bool) -> Failure {
    let traceback = stderr.rsplit_once("Traceback (most recent call last):\n").map(|(_, traceback)| traceback);
    // A traceback's frames are indented, and the exception is the first line that is not.
    let exception = traceback.and_then(|text| text.lines().find(|line| line.starts_with(char::is_alphabetic)));
    let crash = stderr.lines().rfind(|line| line.starts_with("Fatal Python error"));
    let cause =
        crash.or(exception).or_else(|| stderr.lines().rfind(|line| !line.trim().is_empty())).unwrap_or_default();
    let kind = cause.split(':').next().unwrap_or_default();
    let while_spawning = traceback.is_some_and(|text| text.contains("in _execute_child"));

    let (code, what, hint) = if kind.ends_with("MemoryError") || cause.contains("std::bad_alloc") {
        (Code::MemoryError, "ran out of memory".to_owned(), SAVE_MEMORY)
    } else if exit_code == 127 || cause.contains("exit status 127") || kind == "FileNotFoundError" && while_spawning {
        (
            Code::CommandNotFound,
            "called a program that its sandbox does not have".to_owned(),
            "Use Python and the installed packages, or install the program on this computer.",
        )
    } else if kind == "PermissionError" && traceback.is_some_and(|text| text.contains("SemLock")) {
        (
            Code::PathRejected,
            "tried to start a pool of processes, which this computer's sandbox does not allow".to_owned(),
            "Use threads or a single process.",
        )
    } else if kind == "PermissionError" || cause.contains("Read-only file system") {
        (
            Code::PathRejected,
            "was refused access by its sandbox".to_owned(),
            "Read from inputs/ and write to outputs/. A job has no network and no other folders.",
        )
    } else if kind == "ModuleNotFoundError" {
        (
            Code::NonzeroExit,
            "imported a package that is not installed".to_owned(),
            "Use the base packages, or list the package under packages in the contract.",
        )
    } else if exit_code == KILLED {
        (Code::MemoryError, "was killed by the system, most likely for want of memory".to_owned(), SAVE_MEMORY)
    } else {
        (Code::NonzeroExit, format!("ended with exit status {exit_code}"), "The end of its standard error shows where.")
    };
    let quoted: String = cause.chars().filter(|character| !character.is_control()).take(QUOTED_CHARACTERS).collect();
    let message =
        if sealed || quoted.is_empty() { format!("The job {what}.") } else { format!("The job {what}: {quoted}") };
    Failure::new(code, message, hint)
}
