//! A file's bytes, decompressed as they are read if it is gzip or Zstandard.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use host::archives::expansion_limit;

use super::problem::{Parsed, Problem};
use crate::files::read_start;

const GZIP: &[u8] = b"\x1f\x8b\x08";

pub fn is_compressed(start: &[u8]) -> bool {
    start.starts_with(GZIP) || is_zstandard(start)
}

/// The parallel compressor begins with a frame that is to be skipped.
fn is_zstandard(start: &[u8]) -> bool {
    matches!(start, [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

pub fn open(path: &Path) -> Parsed<Box<dyn Read>> {
    let (start, file) = (read_start(path, 4)?, File::open(path).map_err(Problem::damaged)?);
    let left = expansion_limit(file.metadata().map_err(Problem::damaged)?.len());
    Ok(if start.starts_with(GZIP) {
        Box::new(Limited { inner: MultiGzDecoder::new(file), left })
    } else if is_zstandard(&start) {
        Box::new(Limited { inner: zstd::Decoder::new(file).map_err(Problem::damaged)?, left })
    } else {
        Box::new(file)
    })
}

/// At most the first `limit` bytes.
pub fn start(path: &Path, limit: u64) -> Parsed<Vec<u8>> {
    let mut start = Vec::new();
    open(path)?.take(limit).read_to_end(&mut start).map_err(failed)?;
    Ok(start)
}

pub fn failed(cause: io::Error) -> Problem {
    if cause.kind() == io::ErrorKind::FileTooLarge {
        let cause = "The file has a dangerous expansion. The limit is 100 times its size, and 16 GiB.";
        return Problem::limit(cause.to_owned()).with_remedy("Unpack it yourself if you trust it.");
    }
    Problem::damaged(cause).or_as_file()
}

/// Neither format states its size in a way that can be trusted.
struct Limited<R> {
    inner: R,
    left: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.left = self.left.checked_sub(count as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(count)
    }
}
