//! Tells a table's format. The content decides where it can, since files get renamed.

use std::path::Path;

use host::archives::{Archive, is_zip};
use study::{Result, TableOptions};

use super::content::is_compressed;
use crate::files::read_start;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TableFormat {
    /// The name says that it is a table.
    Delimited,
    /// A table only if it looks like one.
    PlainText,
    /// The name says nothing, so it is a table only beyond doubt.
    OtherText,
    Workbook,
    Xls,
    OpenDocument,
    JsonLines,
    /// A table only if it is an array of objects.
    Json,
    Parquet,
    Arff,
    Stata,
    Feather,
    Spss,
    Sas,
    SasTransport,
    /// RDS or RData. A table at once only if it holds one data frame.
    RObjects,
    /// Also NetCDF of any version, and MATLAB's version 7.3. A table only once a variable is chosen.
    Hdf5,
    Matlab,
    /// A folder's ZIP, whose files are read as one table.
    Stack,
}

impl TableFormat {
    pub fn of(path: &Path, name: &str, options: &TableOptions) -> Result<Option<Self>> {
        let start = read_start(path, 32)?;
        let (is_later, name) = (options.has_third_rules(), name.to_lowercase());
        let is_compressed = is_later && is_compressed(&start);
        let inner = [".gz", ".zst"].iter().find_map(|ending| name.strip_suffix(ending)).filter(|_| is_compressed);
        let ending = Path::new(inner.unwrap_or(&name)).extension().unwrap_or_default().to_string_lossy();
        if is_zip(&start) {
            let has_workbook = Archive::open(path)?.members.iter().any(|member| member.path == "xl/workbook.xml");
            let later = if ending == "ods" { Some(Self::OpenDocument) } else { options.stack.then_some(Self::Stack) };
            return Ok(has_workbook.then_some(Self::Workbook).or(later.filter(|_| is_later)));
        }
        Ok(Some(match (&*ending, &start[..]) {
            ("csv" | "tsv" | "tab", _) => Self::Delimited,
            ("txt" | "dat", _) => Self::PlainText,
            ("jsonl" | "ndjson", _) => Self::JsonLines,
            ("xlsx" | "xlsm", _) if !is_compressed => Self::Workbook,
            ("parquet", _) if !is_compressed => Self::Parquet,
            (_, [b'P', b'A', b'R', b'1', ..]) => Self::Parquet,
            _ if !is_later || start.starts_with(b"%PDF-") => return Ok(None),
            ("json", _) => Self::Json,
            ("rds" | "rdata" | "rda", _) => Self::RObjects,
            (_, [b'$', b'F', b'L', b'2' | b'3', ..]) => Self::Spss,
            ("sas7bdat", _) => Self::Sas,
            _ if start.starts_with(b"HEADER RECORD*******LIB") => Self::SasTransport,
            (_, [0x89, b'H', b'D', b'F', ..] | [b'C', b'D', b'F', 1 | 2 | 5, ..]) => Self::Hdf5,
            _ if start.starts_with(b"MATLAB 7.3 MAT-file") => Self::Hdf5,
            _ if start.starts_with(b"MATLAB 5.0 MAT-file") => Self::Matlab,
            _ if start.starts_with(b"ARROW1") => Self::Feather,
            ("arff", _) => Self::Arff,
            ("xls", [0xd0, 0xcf, 0x11, 0xe0, ..]) => Self::Xls,
            // Before Stata 13, a file starts with its release and its byte order. Gamry's `.DTA` is text.
            ("dta", [102..=115, 1 | 2, ..]) => Self::Stata,
            _ if start.starts_with(b"<stata_dta>") => Self::Stata,
            _ => Self::OtherText,
        }))
    }

    pub fn has_variables(self) -> bool {
        matches!(self, Self::RObjects | Self::Hdf5 | Self::Matlab)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Delimited | Self::PlainText | Self::OtherText | Self::JsonLines | Self::Json | Self::Arff)
    }
}
