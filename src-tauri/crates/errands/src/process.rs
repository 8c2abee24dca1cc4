//! The runtime's side: starting a worker, waiting for its reply, and ending it.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use study::{Code, Failure, Result, excerpt};

use crate::serving::{COMMAND, REPLY, out_of_memory};

const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// A start would be a large part of a small study's time, so a worker waits this long for another errand.
const KEPT_FOR: Duration = Duration::from_secs(2);

/// Each with the time at which it last replied.
static WAITING: Mutex<Vec<(Instant, Process)>> = Mutex::new(Vec::new());

/// Dropping it ends the worker.
struct Process {
    child: Option<Child>,
    /// Of both its streams.
    lines: Receiver<String>,
}

pub(crate) fn ask(request: &str, may_go_on: &dyn Fn() -> Result<()>) -> Result<String> {
    let waiting = std::iter::from_fn(|| WAITING.lock().pop()).find_map(|(_, mut it)| it.is_alive().then_some(it));
    let mut process = waiting.map_or_else(Process::start, Ok).map_err(|cause| {
        let hint = "Check the machine's memory, and its limits on processes and open files.";
        Failure::new(Code::Internal, format!("No process could be started to work on the table: {cause}"), hint)
    })?;
    let reply = process.ask(request, may_go_on)?;
    // One that has failed may be about to end.
    if reply.starts_with("{\"Ok\"") {
        WAITING.lock().push((Instant::now(), process));
        std::thread::spawn(|| {
            std::thread::sleep(KEPT_FOR);
            WAITING.lock().retain(|(since, _)| since.elapsed() < KEPT_FOR);
        });
    }
    Ok(reply)
}

impl Process {
    fn start() -> io::Result<Self> {
        // On Linux this name reaches the running program even after an update has replaced its file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let (mut command, (output, writer)) = (Command::new(program), io::pipe()?);
        command.arg(COMMAND).stdin(Stdio::piped()).stderr(writer.try_clone()?).stdout(writer);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::arg0(&mut command, "scientific-agent").env_clear();
        let (sender, lines) = mpsc::channel();
        let process = Self { child: Some(host::process::spawn_detached(&mut command)?), lines };
        std::thread::Builder::new()
            .spawn(move || BufReader::new(output).lines().map_while(Result::ok).try_for_each(|it| sender.send(it)))?;
        Ok(process)
    }

    fn is_alive(&mut self) -> bool {
        self.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    fn ask(&mut self, request: &str, may_go_on: &dyn Fn() -> Result<()>) -> Result<String> {
        if let Some(input) = self.child.as_mut().and_then(|child| child.stdin.as_mut()) {
            // If it has died, its output says so below.
            _ = input.write_all(request.as_bytes());
        }
        let mut printed = String::new();
        loop {
            match self.lines.recv_timeout(LOOK_INTERVAL) {
                Ok(line) if line.starts_with(REPLY) => return Ok(line[1..].to_owned()),
                Ok(line) => printed = excerpt(format!("{printed} {line}").trim(), 600),
                Err(RecvTimeoutError::Timeout) => may_go_on()?,
                Err(RecvTimeoutError::Disconnected) => return Err(self.cause_of_death(&printed)),
            }
        }
    }

    fn cause_of_death(&mut self, printed: &str) -> Failure {
        let status = self.child.take().and_then(|mut child| child.wait().ok());
        #[cfg(unix)]
        if status.and_then(|it| std::os::unix::process::ExitStatusExt::signal(&it)) == Some(libc::SIGKILL) {
            return out_of_memory("was killed, as the system does when its memory runs out");
        }
        if printed.contains("memory allocation of") {
            return out_of_memory("needed more memory than the system would give");
        }
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        Failure::internal(format!("The process that worked on the table ended{status}. {printed}").trim_end())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = child.kill();
            // It may be in the middle of a long write to the disk, which nobody need wait for.
            std::thread::spawn(move || child.wait());
        }
    }
}
