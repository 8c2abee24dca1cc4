//! The window's runtime. That of the data directory is attached to or started, and started again after a crash. One
//! on another machine is only ever connected to.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::Child;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use client::{Client, Remote};
use host::{Folders, Variables};
use parking_lot::Mutex;
use study::{Code, Failure, Result, StorageContext};

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(16);
/// A runtime that lived this long was not crashing in a loop.
const STEADY: Duration = Duration::from_secs(60);
const SHOWN_LOG_BYTES: u64 = 16 << 10;
/// In the data directory, and as private as `runtime.json`, since it holds a token too.
const REMOTE_FILE: &str = "remote.json";
/// A stream has a heartbeat every 15 seconds, so a longer silence means a dead tunnel.
const LONGEST_SILENCE: Duration = Duration::from_secs(40);
const LOOK_UP_EVERY: Duration = Duration::from_millis(250);

pub struct Runtime {
    folders: Folders,
    program: PathBuf,
    starts: Mutex<Starts>,
    remote: Mutex<Option<Remote>>,
    /// How often the user has chosen a runtime.
    choices: AtomicU64,
}

#[derive(Default)]
struct Starts {
    last: Option<Instant>,
    /// The least time from the last start to the next.
    delay: Duration,
    failure: Option<(Instant, Failure)>,
    was_attached: bool,
    /// Someone stopped the runtime under the open window, so only the user starts the next.
    is_stopped: bool,
}

impl Runtime {
    pub fn new(folders: Folders, program: PathBuf) -> Self {
        let saved = std::fs::read(folders.data.join(REMOTE_FILE)).ok();
        let remote = Mutex::new(saved.and_then(|json| serde_json::from_slice(&json).ok()));
        Self { folders, program, starts: Mutex::default(), remote, choices: 0.into() }
    }

    /// This computer's, whichever runtime is chosen.
    pub fn data_directory(&self) -> Result<PathBuf> {
        Ok(self.folders.followed()?.data)
    }

    pub fn remote_host(&self) -> Option<String> {
        self.remote.lock().as_ref().map(|remote| remote.host().to_owned())
    }

    pub fn is_stopped(&self) -> bool {
        self.starts.lock().is_stopped
    }

    pub fn choices(&self) -> u64 {
        self.choices.load(Ordering::Relaxed)
    }

    /// `None` is this computer's. The next launch makes the same choice.
    pub fn choose(&self, remote: Option<Remote>) -> Result<()> {
        let data = self.data_directory()?;
        let path = data.join(REMOTE_FILE);
        if remote.is_some() {
            self.folders.followed()?.create_data_directory()?;
            host::write_private_file(&path, serde_json::json!(remote).to_string().as_bytes())?;
        } else if path.exists() {
            std::fs::remove_file(path).storage("forget the remote runtime")?;
        }
        *self.starts.lock() = Starts::default();
        *self.remote.lock() = remote;
        self.choices.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// The lines of the window's stream, from when it is open until it ends, falls silent, or another runtime than
    /// that of the `choice` is chosen. While it waits for a line it gives `None` now and then.
    pub fn stream(&self, client: &Client, choice: u64) -> impl Iterator<Item = Option<String>> {
        let (client, (sender, lines)) = (client.clone(), mpsc::sync_channel(64));
        // A read cannot be interrupted, so it has a thread that can be left behind.
        std::thread::spawn(move || {
            let stream = BufReader::new(client.download("/stream").ok()?);
            stream.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)).ok()
        });
        let mut heard = Instant::now();
        let next = move || match lines.recv_timeout(LOOK_UP_EVERY) {
            Err(RecvTimeoutError::Timeout) => (heard.elapsed() < LONGEST_SILENCE).then_some(None),
            line => {
                heard = Instant::now();
                line.ok().map(Some)
            }
        };
        std::iter::from_fn(next).take_while(move |_| self.choices() == choice)
    }

    /// Blocks until a runtime is ready, or has had 20 seconds to become so.
    pub fn connect(&self) -> Result<Client> {
        let remote = self.remote.lock().clone();
        if let Some(remote) = remote {
            return remote.connect();
        }
        let asked = Instant::now();
        let mut starts = self.starts.lock();
        // Whoever waited for another's attempt shares its failure, and does not wait as long again.
        if let Some((_, failure)) = starts.failure.as_ref().filter(|(failed, _)| *failed >= asked) {
            return Err(failure.clone());
        }
        let address = client::find(&self.folders).transpose().unwrap_or_else(|| {
            starts.is_stopped |= std::mem::take(&mut starts.was_attached) && client::was_stopped(&self.folders);
            if starts.is_stopped {
                let hint = "Start it again when you need it. Studies that were running can then be recovered.";
                return Err(Failure::new(Code::RuntimeUnavailable, "The runtime was stopped.", hint));
            }
            starts.back_off();
            let (address, child) = client::start(&self.folders, &self.program, &[])?;
            self.record_exit(child);
            Ok(address)
        });
        if address.is_ok() {
            (starts.was_attached, starts.is_stopped) = (true, false);
        }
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
