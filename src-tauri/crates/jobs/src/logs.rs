//! Reads what a job prints and reports, while it runs or afterwards. All of it is untrusted text.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::folder::JobFolder;

const BATCH_BYTES: u64 = 1 << 20;
const LINE_BYTES: u64 = 16 << 10;
const METRICS_PER_LINE: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A file that only the supervisor writes, and only at its end. It is absent for a job on sealed rows.
pub fn log_path(folder: &Path, stream: Stream) -> PathBuf {
    folder.join(match stream {
        Stream::Stdout => "stdout.log",
        Stream::Stderr => "stderr.log",
    })
}

/// At most the last `bytes` of a log.
pub fn log_tail(folder: &Path, stream: Stream, bytes: u64) -> String {
    tail(&log_path(folder, stream), bytes)
}

pub(crate) fn tail(path: &Path, bytes: u64) -> String {
    let read = || -> io::Result<Vec<u8>> {
        let mut file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut tail = vec![0; size.min(bytes) as usize];
        file.seek(SeekFrom::Start(size.saturating_sub(bytes)))?;
        file.read_exact(&mut tail)?;
        Ok(tail)
    };
    String::from_utf8_lossy(&read().unwrap_or_default()).into_owned()
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProgressLine {
    pub message: String,
    pub level: Option<String>,
    /// What the job says of itself.
    pub metrics: BTreeMap<String, f64>,
}

#[derive(Debug, Clone)]
pub struct ProgressBatch {
    pub lines: Vec<ProgressLine>,
    /// Equals the offset that was given once there is nothing more to read.
    pub next_offset: u64,
}

/// The complete lines of `progress.jsonl` from `offset` on, about a mebibyte at a time.
pub fn read_progress(folder: &Path, offset: u64) -> ProgressBatch {
    let mut batch = ProgressBatch { lines: Vec::new(), next_offset: offset };
    // A job need not report progress, and may leave anything under that name.
    drop(fill(&mut batch, JobFolder(folder)));
    batch
}

/// Opens only a regular file.
pub(crate) fn open_progress(folder: JobFolder, options: &mut OpenOptions) -> io::Result<File> {
    let file = crate::system::open_plainly(options, &folder.progress())?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

fn fill(batch: &mut ProgressBatch, folder: JobFolder) -> io::Result<()> {
    if folder.sealed().exists() {
        return Ok(());
    }
    let mut file = open_progress(folder, OpenOptions::new().read(true))?;
    let start = batch.next_offset;
    // An offset lies within a line only where that line was too long.
    let mut before = *b"\n";
    if start > 0 {
        file.seek(SeekFrom::Start(start - 1))?;
        file.read_exact(&mut before)?;
    }
    let mut within_long_line = before != *b"\n";
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut line = Vec::new();
    while batch.next_offset - start < BATCH_BYTES {
        line.clear();
        let length = reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)? as u64;
        let complete = line.ends_with(b"\n");
        if !complete && length < LINE_BYTES {
            break;
        }
        if !within_long_line && !line.trim_ascii().is_empty() {
            batch.lines.push(parse(&line));
        }
        within_long_line = !complete;
        batch.next_offset += length;
    }
    Ok(())
}

/// A line that is not the expected JSON is kept as a message. Python writes such a line for a loss of `NaN`.
fn parse(line: &[u8]) -> ProgressLine {
    #[derive(Deserialize)]
    struct Written {
        #[serde(default)]
        message: String,
        level: Option<String>,
        metrics: Option<serde_json::Map<String, serde_json::Value>>,
    }
    match serde_json::from_slice::<Written>(line) {
        Ok(Written { message, level, metrics }) => {
            let numbers = metrics.into_iter().flatten().filter_map(|(name, value)| Some((name, value.as_f64()?)));
            ProgressLine { message, level, metrics: numbers.take(METRICS_PER_LINE).collect() }
        }
        Err(_) => ProgressLine {
            message: String::from_utf8_lossy(line.trim_ascii()).into_owned(),
            level: None,
            metrics: BTreeMap::new(),
        },
    }
}

pub(crate) fn log_folder(folder: JobFolder) -> PathBuf {
    if folder.sealed().exists() { folder.sealed() } else { folder.0.to_owned() }
}

pub(crate) fn stderr_tail(folder: JobFolder) -> String {
    log_tail(&log_folder(folder), Stream::Stderr, 16 << 10).replace("\r\n", "\n")
}
