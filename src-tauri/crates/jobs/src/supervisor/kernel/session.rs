//! Takes each cell from the kernel's folder, holds it to its time, and stores its result there.

use std::fs;
use std::io::Write;
use std::process::ChildStdin;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use serde_json::json;
use study::{Failure, Result, StorageContext};

use super::Attendant;
use super::outputs::Outputs;
use super::printed::{Mark, Printed};
use crate::cells::{Cell, CellEnding, CellPreview, CellResult};
use crate::control;
use crate::diagnosis::{Breach, for_a_kernel};
use crate::files::{read_json, replace_file};
use crate::logs::{Stream, log_path};
use crate::outcome::Ending;
use crate::supervisor::watch::{LONGEST_GAP, LOOK_INTERVAL};

/// For Python to start, and to finish an import before it takes a cell. A cluster's shared disk can be that slow.
const LONGEST_WAIT_SECONDS: u64 = 120;

pub(in crate::supervisor) enum News {
    /// The runtime has left a cell or an interrupt in the folder.
    Nudge,
    /// On standard output, which is 0, or on standard error.
    Mark(usize, Mark),
    /// No process of the kernel is left.
    Ended(Ending),
}

enum Phase {
    Starting,
    Idle,
    Sent(Cell),
    Running(Running),
}

struct Running {
    cell: Cell,
    /// Why it was told to stop, and when.
    stopping: Option<(CellEnding, Duration)>,
    /// Each stream's text, once its end has been marked.
    printed: [Option<String>; 2],
    shown: CellPreview,
    next_preview: Duration,
}

pub(super) struct Session<'a> {
    attendant: Attendant<'a>,
    requests: Sender<String>,
    printed: &'a [Printed; 2],
    outputs: Outputs,
    phase: Phase,
    /// In this phase, without the time for which the computer slept.
    elapsed: Duration,
    is_ending: bool,
}

impl<'a> Session<'a> {
    pub fn new(attendant: Attendant<'a>, mut stdin: ChildStdin, printed: &'a [Printed; 2]) -> Self {
        // A kernel that does not read must not hold up the clock.
        let (requests, lines) = mpsc::channel::<String>();
        std::thread::spawn(move || lines.iter().try_for_each(|line| stdin.write_all(line.as_bytes())));
        let (outputs, phase) = (Outputs::default(), Phase::Starting);
        Self { attendant, requests, printed, outputs, phase, elapsed: Duration::ZERO, is_ending: false }
    }

    pub fn serve(mut self, news: &Receiver<News>) {
        let mut last = Instant::now();
        loop {
            let next = news.recv_timeout(LOOK_INTERVAL).unwrap_or(News::Nudge);
            self.elapsed += std::mem::replace(&mut last, Instant::now()).elapsed().min(LONGEST_GAP);
            let heard = match next {
                News::Nudge => Ok(()),
                News::Mark(stream, mark) => self.hear(stream, mark),
                News::Ended(ending) => return self.end(ending),
            };
            match heard {
                Err(_) => self.end_kernel(Breach::LogUnwritable),
                Ok(()) if self.is_ending => {}
                Ok(()) => self.look(),
            }
        }
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.elapsed) = (phase, Duration::ZERO);
    }

    fn end_kernel(&mut self, breach: Breach) {
        self.is_ending = true;
        self.attendant.sender.send(Ending::Breached(breach)).ok();
    }

    fn send(&self, request: serde_json::Value) {
        self.requests.send(format!("{request}\n")).ok();
    }

    /// A mark out of turn is a cell's doing, and means nothing.
    fn hear(&mut self, stream: usize, mark: Mark) -> Result<()> {
        let folder = self.attendant.folder;
        match (&mut self.phase, mark) {
            (Phase::Starting, Mark::Begin) => {
                fs::write(folder.ready(), "").storage("start a kernel")?;
                control::ring(folder);
                self.enter(Phase::Idle);
            }
            // The end of a quick cell on one stream can overtake its beginning on the other.
            (Phase::Sent(cell), mark) => {
                let (cell, printed, shown) = (cell.clone(), [None, None], CellPreview::default());
                self.enter(Phase::Running(Running {
                    cell,
                    stopping: None,
                    printed,
                    shown,
                    next_preview: LOOK_INTERVAL,
                }));
                self.hear(stream, mark)?;
            }
            (Phase::Running(running), Mark::End(text)) => {
                running.printed[stream].get_or_insert(text);
                if running.printed.iter().all(Option::is_some) {
                    self.finish(self.attendant.read_report())?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn look(&mut self) {
        let Attendant { folder, kernel, .. } = self.attendant;
        let elapsed = self.elapsed;
        let has_passed = |seconds| elapsed >= Duration::from_secs(seconds);
        match &mut self.phase {
            Phase::Starting | Phase::Sent(_) if has_passed(LONGEST_WAIT_SECONDS) => {
                self.end_kernel(Breach::Deaf(LONGEST_WAIT_SECONDS));
            }
            Phase::Starting | Phase::Sent(_) => {}
            Phase::Idle => match read_json::<Cell>(&folder.cell()) {
                Some(cell) => {
                    self.send(json!(cell));
                    self.enter(Phase::Sent(cell));
                }
                None if has_passed(kernel.idle_seconds) => {
                    fs::write(folder.asleep(), "").ok();
                    self.end_kernel(Breach::Stopped);
                }
                None => {}
            },
            Phase::Running(running) => {
                running.show(self.attendant, self.printed, elapsed);
                let is_wanted_no_more =
                    || fs::read(folder.interrupt()).is_ok_and(|id| id == running.cell.id.as_bytes());
                let why = match running.stopping {
                    Some((_, since)) if elapsed - since >= Duration::from_secs(kernel.grace_seconds) => {
                        return self.end_kernel(Breach::Unstoppable(kernel.grace_seconds));
                    }
                    None if is_wanted_no_more() => CellEnding::Interrupted,
                    None if has_passed(running.cell.timeout_seconds) => CellEnding::TimedOut,
                    _ => return,
                };
                running.stopping = Some((why, elapsed));
                let request = json!({"interrupt": running.cell.id});
                self.send(request);
            }
        }
    }

    /// Completes the result of the running cell, if there is one, and stores it.
    fn finish(&mut self, mut result: CellResult) -> Result<()> {
        let Phase::Running(running) = std::mem::replace(&mut self.phase, Phase::Idle) else { return Ok(()) };
        let (folder, id) = (self.attendant.folder, &running.cell.id);
        result.seconds = std::mem::take(&mut self.elapsed).as_secs_f64();
        if let (CellEnding::Interrupted | CellEnding::KernelEnded, Some((why, _))) = (result.ending, running.stopping) {
            result.ending = why;
        }
        let [stdout, stderr] = running.printed;
        result.stdout = stdout.unwrap_or_else(|| self.printed[0].text());
        result.stderr = self.attendant.without_real_paths(&stderr.unwrap_or_else(|| self.printed[1].text()));
        result.unsandboxed = !self.attendant.is_sandboxed;
        self.outputs.collect(folder, id, &mut result).storage("collect a cell's files")?;
        host::write_private_file(&folder.result(id), &serde_json::to_vec(&result).map_err(Failure::internal)?)?;
        fs::remove_file(folder.cell()).storage("finish a cell")?;
        control::ring(folder);
        Ok(())
    }

    fn end(mut self, ending: Ending) {
        let Attendant { folder, orders, .. } = self.attendant;
        // The job's outcome is diagnosed from this log.
        let stderr = self.attendant.without_real_paths(&self.printed[1].text());
        fs::write(log_path(folder.0, Stream::Stderr), &stderr).ok();
        let state_lost = Some(for_a_kernel(ending.failure(&orders.limits, &stderr, false)));
        // With no result, the runtime finds that the kernel died.
        drop(self.finish(CellResult { ending: CellEnding::KernelEnded, state_lost, ..CellResult::default() }));
    }
}

impl Running {
    /// It is a preview, so a failure to write it is no reason to end the cell.
    fn show(&mut self, attendant: Attendant, printed: &[Printed; 2], elapsed: Duration) {
        if elapsed < self.next_preview {
            return;
        }
        self.next_preview = elapsed + LOOK_INTERVAL;
        let preview =
            CellPreview { stdout: printed[0].text(), stderr: attendant.without_real_paths(&printed[1].text()) };
        if preview != self.shown {
            self.shown = preview;
            drop(replace_file(&attendant.folder.preview(), &json!([self.cell.id, self.shown]).to_string()));
        }
    }
}
