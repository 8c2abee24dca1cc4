//! Attaches to the data directory's runtime, or starts one, and starts it again after a crash.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use client::Client;
use host::{Folders, Variables};
use parking_lot::Mutex;
use study::{Failure, Result};

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(16);
/// A runtime that lived this long was not crashing in a loop.
const STEADY: Duration = Duration::from_secs(60);
const SHOWN_LOG_BYTES: u64 = 16 << 10;

pub struct Runtime {
    folders: Folders,
    program: PathBuf,
    starts: Mutex<Starts>,
}

#[derive(Default)]
struct Starts {
    last: Option<Instant>,
    /// The least time from the last start to the next.
    delay: Duration,
    failure: Option<(Instant, Failure)>,
}

impl Runtime {
    pub fn new(folders: Folders, program: PathBuf) -> Self {
        Self { folders, program, starts: Mutex::default() }
    }

    /// Blocks until a runtime is ready, or has had 20 seconds to become so.
    pub fn connect(&self) -> Result<Client> {
        let asked = Instant::now();
        let mut starts = self.starts.lock();
        // Whoever waited for another's attempt shares its failure, and does not wait as long again.
        if let Some((_, failure)) = starts.failure.as_ref().filter(|(failed, _)| *failed >= asked) {
            return Err(failure.clone());
        }
        let address = client::find(&self.folders).transpose().unwrap_or_else(|| {
            starts.back_off();
            let (address, child) = client::start(&self.folders, &self.program, &[])?;
            self.record_exit(child);
            Ok(address)
        });
        starts.failure = address.as_ref().err().map(|failure| (Instant::now(), failure.clone()));
        Ok(Client::new(address?, &Variables::default()))
    }

    pub fn log_tail(&self) -> String {
        let mut tail = Vec::new();
        let read = File::open(client::log_path(&self.folders)).and_then(|mut log| {
            log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(SHOWN_LOG_BYTES)))?;
            log.read_to_end(&mut tail)
        });
        read.map(|_| String::from_utf8_lossy(&tail).into_owned()).unwrap_or_default()
    }

    /// A runtime that is killed cannot write that to its log.
    fn record_exit(&self, mut child: Child) {
        let log = client::log_path(&self.folders);
        std::thread::spawn(move || {
            let status = child.wait()?;
            if !status.success() {
                let now = jiff::Timestamp::now();
                writeln!(File::options().append(true).open(log)?, "{now} ERROR The runtime ended unasked ({status}).")?;
            }
            std::io::Result::Ok(())
        });
    }
}

impl Starts {
    fn back_off(&mut self) {
        match self.last.map(|last| last.elapsed()).filter(|&lived| lived < STEADY) {
            Some(lived) => {
                std::thread::sleep(self.delay.saturating_sub(lived));
                self.delay = (self.delay * 2).min(LONGEST_DELAY);
            }
            None => self.delay = FIRST_DELAY,
        }
        self.last = Some(Instant::now());
    }
}
