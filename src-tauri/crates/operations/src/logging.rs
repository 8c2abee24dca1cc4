//! The runtime's own log: two files of bounded size, and a level that can change while it runs.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use host::{Folders, Section, Settings};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use tracing::Level;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::prelude::*;
use utoipa::ToSchema;

const LARGEST_FILE: u64 = 5 << 20;
/// Libraries may log what they send, so of them only warnings are kept.
const OWN_CRATES: [&str; 11] = [
    "server",
    "operations",
    "runtime",
    "engine",
    "methods",
    "store",
    "attachments",
    "providers",
    "jobs",
    "plugins",
    "host",
];

static LEVEL: RwLock<Level> = RwLock::new(Level::INFO);
static FILE: Mutex<Option<PathBuf>> = Mutex::new(None);

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warning,
    #[default]
    Info,
    Debug,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Logging {
    pub level: LogLevel,
}

impl Section for Logging {
    const NAME: &'static str = "logging";
}

impl Logging {
    pub fn apply(&self) {
        *LEVEL.write() = match self.level {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warning => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
        };
    }
}

/// With `echo`, lines go to standard error too.
pub fn start(folders: &Folders, echo: bool) {
    write_to(folders);
    // Broken settings are reported by whatever needs them.
    Settings::new(folders).read::<Logging>().unwrap_or_default().apply();
    let is_wanted = dynamic_filter_fn(|line, _| {
        let is_own = line.target().split("::").next().is_some_and(|name| OWN_CRATES.contains(&name));
        *line.level() <= *LEVEL.read() && (is_own || *line.level() <= Level::WARN)
    });
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(move || Line { echo });
    tracing_subscriber::registry().with(lines.with_filter(is_wanted.with_max_level_hint(Level::DEBUG))).init();
    // A panic's message can quote data, so the log takes only its place.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!("a fault at {}", panic.location().map(ToString::to_string).unwrap_or_default());
        if echo {
            usual(panic);
        }
    }));
}

pub(crate) fn write_to(folders: &Folders) {
    *FILE.lock() = Some(folders.log_file());
}

struct Line {
    echo: bool,
}

impl Write for Line {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A full disk or a closed terminal is no reason to stop.
        if let Some(path) = &*FILE.lock() {
            drop(append(path, line));
        }
        if self.echo {
            drop(io::stderr().write_all(line));
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn append(path: &Path, line: &[u8]) -> io::Result<()> {
    if path.metadata().is_ok_and(|file| file.len() > LARGEST_FILE) {
        std::fs::rename(path, path.with_extension("1.log"))?;
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    File::options().append(true).create(true).open(path)?.write_all(line)
}
