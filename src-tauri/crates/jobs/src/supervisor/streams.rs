//! Carries a job's standard streams to and from files that the job cannot open.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;

use super::Pipes;
use crate::diagnosis::Breach;
use crate::folder::JobFolder;
use crate::limits::{MIB, ResourceLimits};
use crate::logs::{Stream, log_folder, log_path};
use crate::outcome::Ending;

/// The files, before there is a job to connect them to.
pub(super) struct Streams {
    questions: Option<File>,
    stdout: Log,
    stderr: Log,
}

/// The threads that copy a running job's streams.
pub(super) struct Pumps {
    printed: Arc<AtomicU64>,
    threads: [JoinHandle<Option<Breach>>; 2],
}

/// A file that takes bytes until the job's two streams together reach their limit.
struct Log {
    file: File,
    printed: Arc<AtomicU64>,
    limit: u64,
    breach: Option<Breach>,
}

impl Streams {
    pub fn create(folder: JobFolder, limits: &ResourceLimits) -> io::Result<Self> {
        let (printed, limit) = (Arc::new(AtomicU64::new(0)), limits.output_mib.saturating_mul(MIB));
        let log =
            |path| io::Result::Ok(Log { file: File::create(path)?, printed: printed.clone(), limit, breach: None });
        let questions = folder.sealed().exists().then(|| File::open(folder.questions())).transpose()?;
        let stdout = log(if questions.is_some() { folder.answers() } else { log_path(folder.0, Stream::Stdout) })?;
        Ok(Self { questions, stdout, stderr: log(log_path(&log_folder(folder), Stream::Stderr))? })
    }

    pub fn connect(self, (stdin, stdout, mut stderr): Pipes, sender: &Sender<Ending>) -> Pumps {
        let printed = self.stdout.printed.clone();
        let out = self.stdout.pump(sender.clone(), move |log| {
            let mut stdout = BufReader::new(stdout);
            // The job's input ends here, and what it prints after that is still stored.
            drop(converse(self.questions, stdin, &mut stdout, log));
            io::copy(&mut stdout, log)?;
            log.file.sync_all()
        });
        let error = self.stderr.pump(sender.clone(), move |log| io::copy(&mut stderr, log).map(drop));
        Pumps { printed, threads: [out, error] }
    }
}

/// Sends a line of `questions` only once the line that answers the one before is stored. So a predictor cannot see a
/// row early, and cannot change an answer after it has seen more.
fn converse(
    questions: Option<File>,
    mut stdin: impl Write,
    stdout: &mut impl BufRead,
    log: &mut Log,
) -> io::Result<()> {
    for question in questions.into_iter().flat_map(|file| BufReader::new(file).split(b'\n')) {
        stdin.write_all(&question?)?;
        stdin.write_all(b"\n")?;
        loop {
            let mut piece = Vec::new();
            if stdout.by_ref().take(MIB).read_until(b'\n', &mut piece)? == 0 {
                return Ok(());
            }
            log.write_all(&piece)?;
            if piece.ends_with(b"\n") {
                break;
            }
        }
    }
    Ok(())
}

impl Log {
    fn pump(
        mut self,
        sender: Sender<Ending>,
        copy: impl FnOnce(&mut Self) -> io::Result<()> + Send + 'static,
    ) -> JoinHandle<Option<Breach>> {
        std::thread::spawn(move || {
            let breach = copy(&mut self).err().map(|_| Breach::LogUnwritable);
            self.breach.or(breach).inspect(|&breach| {
                sender.send(Ending::Breached(breach)).ok();
            })
        })
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.printed.fetch_add(bytes.len() as u64, Ordering::Relaxed) + bytes.len() as u64 > self.limit {
            self.breach = Some(Breach::Output);
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.file.write_all(bytes).inspect_err(|_| self.breach = Some(Breach::LogUnwritable))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Pumps {
    pub fn bytes_printed(&self) -> Arc<AtomicU64> {
        self.printed.clone()
    }

    /// Waits for the last output of a job whose processes have all ended.
    pub fn finish(self) -> Option<Breach> {
        self.threads.map(|thread| thread.join().ok().flatten()).into_iter().flatten().next()
    }
}
