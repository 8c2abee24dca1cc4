//! What is known of an attachment, and the choices that settle how a table is read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Failure;

/// The most attachments that one study takes.
pub const MAX_ATTACHMENTS: usize = 20;
/// The edition of the rules by which tables are read. It rises when the same file and options can give another table.
pub const TABLE_RULES: u32 = 3;
const FIRST_TABLE_RULES: u32 = 1;

/// An attachment that waits to be used by a study.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attachment {
    pub id: String,
    /// The name of the file or folder, without its path.
    pub name: String,
    #[schema(value_type = String, format = DateTime)]
    pub staged_at: jiff::Timestamp,
    /// The unsent study that it belongs to. A draft holds at most 20.
    pub draft: Option<String>,
    /// Where it came from, if it was taken from a path on the runtime's machine.
    pub source: Option<String>,
    /// The call that returned it, if a connector did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<ConnectorCall>,
    /// Left at `source` and mounted read-only, not copied.
    pub linked: bool,
    /// Whether `source` has changed, or gone, since it was staged.
    pub changed: bool,
    pub role: AttachmentRole,
    pub options: TableOptions,
    pub profile: Profile,
    /// Why this table cannot be used yet. A choice in `options` settles it.
    pub problem: Option<TableProblem>,
    /// The script that made this table from another file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<Box<ReadingScript>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReadingScript {
    /// In Python.
    pub code: String,
    /// The id, the name and the hash of the attachment that it read.
    pub original: String,
    pub name: String,
    pub sha256: String,
}

/// A call of a tool of an MCP server that the user has added.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ConnectorCall {
    pub connector: String,
    pub tool: String,
    /// JSON: all that the connector is sent.
    pub arguments: String,
}

impl Attachment {
    /// The hash of the file that its data come from.
    pub fn origin(&self) -> &str {
        self.script.as_ref().map_or(&self.profile.sha256, |script| &script.sha256)
    }

    /// The options with which any later release reads the table that was profiled.
    pub fn options_as_profiled(&self) -> TableOptions {
        let rules = self.profile.table.as_ref().map(|table| table.rules.unwrap_or(FIRST_TABLE_RULES));
        TableOptions { rules, ..self.options.clone() }
    }
}

/// What the user means an attachment for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttachmentRole {
    #[default]
    Data,
    SourceCode,
    ReferenceSolver,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttachmentType {
    Table,
    /// Reaches jobs unchanged.
    File,
    DirectoryBundle,
    ZipArchive,
    /// A folder or ZIP with instructions and an executable.
    SolverBundle,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    File,
    Directory,
}

/// What an attachment holds, found without running or unpacking it. All its text is untrusted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Profile {
    #[serde(rename = "type")]
    pub kind: AttachmentType,
    pub source_kind: SourceKind,
    /// The format, for people to read, such as "CSV" or "HDF5".
    pub format: String,
    /// Of the file; of a folder's ZIP; or, for a linked folder, of the list of its files and their hashes.
    pub sha256: String,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<TableProfile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<BundleProfile>,
    /// What a file of named arrays or objects holds, such as HDF5.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<FileVariable>,
    /// The start of a text file that is not a table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    /// What was left out or read in a special way, as sentences. They quote no value of a table's rows.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FileVariable {
    pub name: String,
    /// Its length in each dimension. Empty for a single value, and for an object that has no shape.
    pub shape: Vec<u64>,
    /// Whether the table option `variable` can name it.
    pub is_tabular: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableProfile {
    pub rows: u64,
    pub columns: Vec<ColumnProfile>,
    /// The first rows, as the clean table has them.
    pub preview: Vec<Vec<String>>,
    /// A workbook's sheets that hold something.
    pub sheets: Vec<String>,
    /// The one of them that was read.
    pub sheet: Option<String>,
    /// The edition of the rules that it was read by. Absent, the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ColumnType {
    Number,
    Text,
    Boolean,
    Datetime,
}

/// Only `name`, `type`, `missing` and `distinct` say nothing of the values, so only they may precede a split.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ColumnProfile {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ColumnType,
    pub missing: u64,
    /// How many different values it has. Absent when there are too many to count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distinct: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// Counts in equal bins from `min` to `max`, of a sample where the table is long.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub histogram: Vec<u64>,
    /// The commonest values of a column that is not numeric, from the same sample.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commonest: Vec<ValueCount>,
    /// In a column of mostly numbers, the first cells that are not, such as `<0.05`. They make it text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_numbers: Vec<String>,
    /// The codes, such as `-999`, that were found in it and read as missing values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_codes: Vec<String>,
    /// What the file itself says of it, as those of SPSS do. A contract's codebook begins from this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meaning: Option<crate::Meaning>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ValueCount {
    pub value: String,
    pub count: u64,
}

/// A folder or a ZIP archive.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BundleProfile {
    pub files: u64,
    pub unpacked_size: u64,
    /// The first files, in order of path.
    pub listing: Vec<BundleFile>,
    /// The paths of the files that start with an ELF, PE or Mach-O program's header.
    pub executables: Vec<String>,
    pub readme: Option<Readme>,
    /// Why it is not a solver bundle, as sentences.
    pub not_a_solver: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BundleFile {
    pub path: String,
    pub size: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Readme {
    pub path: String,
    /// At most its first 64 KiB.
    pub text: String,
}

/// Why a table cannot be read, with the readings that the user may choose from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableProblem {
    pub failure: Failure,
    pub choices: Vec<TableChoice>,
    /// What else to try. The failure's hint has this, and the choices as a contract writes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableChoice {
    pub label: String,
    /// The options so far, with this choice made.
    pub options: TableOptions,
}

/// Settles what a table's file leaves open. Whatever is left out is found from the file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TableOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub separator: Option<Separator>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<DecimalMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// A workbook's sheet, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// A variable of an HDF5, NetCDF, MATLAB or RData file, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    /// The cells that are the table, with its header: `B10:G14`, `B10:G` to the end, or `10:14` for whole rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<String>,
    /// How many of the range's first rows name the columns. Left out, one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_rows: Option<u64>,
    /// Which of several tables in a sheet or a text, counted from 1. With 0 they are read as one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<u32>,
    /// Whether the rows that a sheet hides belong to the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_rows: Option<HiddenRows>,
    /// Whether the means or sums below each group of rows belong to the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subtotals: Option<Subtotals>,
    /// Columns in which a value holds for the empty cells below it. An empty list says that there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill_down: Option<Vec<String>>,
    /// The line or row that names the columns, counted from 1. With 0 there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_row: Option<u64>,
    /// Which column has no name, where the header is one name short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unnamed_column: Option<UnnamedColumn>,
    /// The first line or row of data, where units or remarks precede it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_row: Option<u64>,
    /// The last line or row of the table, where notes or totals follow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_row: Option<u64>,
    /// A label such as `windows-1251`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// More cells that mean "no value", such as `-999`. A number matches however it is spelled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// The same for single columns, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub missing_in: BTreeMap<String, Vec<String>>,
    /// By column, the numbers that are values, though they look like codes or are listed under `missing`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub not_missing_in: BTreeMap<String, Vec<String>>,
    /// Columns to keep as text, whatever they look like.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub text_columns: Vec<String>,
    /// Columns of numbers, whatever their spelling: `1.1` and `1.10`, `007`, or `12 mm` where all have that unit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub number_columns: Vec<String>,
    /// By column, the unit in which times such as `36:00:00`, or dates since the earliest, become numbers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub elapsed: BTreeMap<String, ElapsedUnit>,
    /// Reads the files of a folder or a ZIP as one table, with each file's name in a last column.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stack: bool,
    /// Reads the cells that a short line lacks as missing values at its end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pad_rows: bool,
    /// Hands the file to jobs unchanged, not as a table.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_file: bool,
    /// The edition of the rules to read by, so that an earlier study can be reproduced. Left out, the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<u32>,
}

impl TableOptions {
    /// The first rules look for no codes, labels, hidden rows or further tables, and match markers by spelling.
    pub fn has_first_rules(&self) -> bool {
        self.rules == Some(FIRST_TABLE_RULES)
    }

    /// The third rules know more formats, text around a table, and elapsed times, and refuse an option that is idle.
    pub fn has_third_rules(&self) -> bool {
        self.rules.is_none_or(|rules| rules >= 3)
    }

    pub fn is_a_stack(&self) -> bool {
        self.stack && !self.as_file && self.has_third_rules()
    }

    pub fn with_first_rules(&self) -> Self {
        Self { rules: Some(FIRST_TABLE_RULES), ..self.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HiddenRows {
    Read,
    LeaveOut,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subtotals {
    Read,
    LeaveOut,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Separator {
    #[serde(alias = ",")]
    Comma,
    #[serde(alias = ";")]
    Semicolon,
    #[serde(alias = "\t")]
    Tab,
    #[serde(alias = "|")]
    Pipe,
    /// Any run of spaces and tabs.
    #[serde(alias = " ")]
    Whitespace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    #[serde(alias = ".")]
    Point,
    #[serde(alias = ",")]
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    /// As in `24/01/31`.
    YearFirst,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum UnnamedColumn {
    First,
    Last,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ElapsedUnit {
    Seconds,
    Minutes,
    Hours,
    Days,
}

/// The form in which column names are compared: regardless of case and padding.
pub fn column_key(name: &str) -> String {
    name.trim().to_lowercase()
}
