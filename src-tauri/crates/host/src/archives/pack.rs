//! Writes a ZIP whose bytes depend only on its files' paths, contents and executable bits.

use std::io::Cursor;

use study::{Failure, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, PreparedZipFile, System, ZipWriter};

/// Within a few percent of the default level's size, in about half its time.
const COMPRESSION_LEVEL: i64 = 4;

/// One compressed file. Many can be made at once, on different threads.
pub struct PackedFile(PreparedZipFile);

impl PackedFile {
    pub fn new(path: &str, executable: bool, content: &[u8]) -> Result<Self> {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .compression_level(Some(COMPRESSION_LEVEL))
            .last_modified_time(DateTime::default())
            .system(System::Unix)
            .unix_permissions(if executable { 0o755 } else { 0o644 });
        PreparedZipFile::from_data(path, options, content).map(Self).map_err(Failure::internal)
    }

    pub fn compressed_size(&self) -> u64 {
        self.0.compressed_size()
    }
}

/// Joins files, given in any order, into one archive.
pub fn pack(mut files: Vec<PackedFile>) -> Result<Vec<u8>> {
    files.sort_by(|left, right| left.0.file_name_raw().cmp(right.0.file_name_raw()));
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for file in files {
        writer.add_prepared_file(file.0).map_err(Failure::internal)?;
    }
    writer.finish().map(Cursor::into_inner).map_err(Failure::internal)
}
