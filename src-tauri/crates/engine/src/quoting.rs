//! The end of a job's output, as a prompt quotes it.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use study::{Result, StorageContext};

/// How much is read, so that a long traceback still has the script's own frames after it is shortened.
const READ_BYTES: u64 = 32 << 10;

/// At most about `bytes`. Libraries' frames are left out of tracebacks: they crowd out the script's own lines, and
/// their paths can name the user.
pub fn end_of(path: &Path, size: u64, bytes: usize) -> Result<String> {
    let mut tail = Vec::new();
    let read = std::fs::File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(size.saturating_sub(READ_BYTES)))?;
        file.read_to_end(&mut tail)
    });
    read.storage("read a job's output")?;
    let (mut kept, mut in_library) = (String::new(), false);
    for line in String::from_utf8_lossy(&tail).lines() {
        // A progress bar draws itself again and again on one line.
        let line = line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
        let is_library_frame = line.starts_with("  File \"") && line.contains("/lib/python");
        in_library = is_library_frame || (in_library && line.starts_with("    "));
        let is_underline = line.contains('^') && line.chars().all(|character| " ^~".contains(character));
        if !in_library && !is_underline {
            kept.extend([line, "\n"]);
        }
    }
    let start = kept.ceil_char_boundary(kept.len().saturating_sub(bytes));
    let cut = if start > 0 || size > READ_BYTES { "…" } else { "" };
    Ok(format!("{cut}{}", kept[start..].trim_end()))
}
