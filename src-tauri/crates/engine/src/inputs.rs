//! What jobs find under `inputs/`, and keeping the sealed rows out of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jobs::Input;
use study::{
    Attachment, AttachmentType, Code, ColumnType, Failure, JobInput, Result, RunInput, StorageContext, TableOptions,
    column_key,
};
use verdict::{ColumnKind, Table};

use crate::effects::{Context, Work};
use crate::kinds::{Sources, Stored};

const READING: &str = "read a clean table";
/// Files with these endings are read as tables, to see whether they hold sealed rows.
const TABLE_ENDINGS: [&str; 8] = ["csv", "tsv", "txt", "dat", "xlsx", "jsonl", "ndjson", "parquet"];

/// Reads a clean CSV file.
pub(crate) fn read_table(path: &Path, columns: impl IntoIterator<Item = (String, ColumnType)>) -> Result<Table> {
    let kind = |kind| match kind {
        ColumnType::Number => ColumnKind::Number,
        ColumnType::Text => ColumnKind::Text,
        ColumnType::Boolean => ColumnKind::Boolean,
        ColumnType::Datetime => ColumnKind::Datetime,
    };
    let mut table = Table::new(columns.into_iter().map(|(name, of)| (name, kind(of))));
    let (mut reader, mut row) = (csv::Reader::from_path(path).storage(READING)?, csv::StringRecord::new());
    while reader.read_record(&mut row).storage(READING)? {
        table.push_row(&row)?;
    }
    Ok(table)
}

/// Writes the clean form of a table's file to `to`, and reads it.
pub(crate) fn clean_table(original: &Path, name: &str, options: &TableOptions, to: &Path) -> Result<Table> {
    let profile = attachments::write_clean_table(original, name, options, to)?;
    read_table(to, profile.columns.into_iter().map(|column| (column.name, column.kind)))
}

pub(crate) fn write_csv(table: &Table, columns: &[impl AsRef<str>], rows: &[usize]) -> Result<Vec<u8>> {
    let columns = columns.iter().map(|name| table.column(name.as_ref())).collect::<Result<Vec<_>>>()?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.iter().map(|column| &column.name)).map_err(Failure::internal)?;
    for &row in rows {
        writer.write_record(columns.iter().map(|column| column.cell(row))).map_err(Failure::internal)?;
    }
    writer.into_inner().map_err(Failure::internal)
}

pub(crate) fn original(context: &Context, input: &RunInput) -> Result<PathBuf> {
    if let Some(id) = &input.artifact {
        return context.blobs().verified_path(&context.stored(id)?.blob());
    }
    let source = context.engine.staging.content(&input.attachment);
    attachments::check_linked(&source, &input.attachment.profile).map(|()| source)
}

/// The rows that no candidate's job may get, in any file.
pub(crate) struct Sealed<'a> {
    pub input: &'a str,
    /// The inputs whose files follow the table's rows.
    pub folders: &'a [String],
    pub table: &'a Table,
    pub targets: &'a [String],
    pub rows: &'a [usize],
}

impl Sealed<'_> {
    /// Whether a table has the targets, and agrees with a sealed row in them and in the other columns that it shares.
    fn is_in(&self, other: &Table) -> bool {
        let twin = |name: &str| other.columns().iter().find(|column| column_key(&column.name) == column_key(name));
        let shared: Vec<_> = self.table.columns().iter().filter_map(|own| Some((own, twin(&own.name)?))).collect();
        if !self.targets.iter().any(|target| twin(target).is_some()) {
            return false;
        }
        let key = |column: &verdict::Column, row| match column.number(row) {
            number if number.is_finite() => number.to_string(),
            _ => column.cell(row).to_lowercase(),
        };
        let row_of = |row| shared.iter().map(|(own, _)| key(own, row)).collect::<Vec<_>>();
        let sealed: HashSet<_> = self.rows.iter().map(|&row| row_of(row)).collect();
        (0..other.rows()).any(|row| sealed.contains(&shared.iter().map(|(_, twin)| key(twin, row)).collect::<Vec<_>>()))
    }

    fn is_in_file(&self, context: &Context, path: &Path) -> Result<bool> {
        let holdout = &context.run()?.inputs[self.input].attachment;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let scratch = context.blobs().scratch()?;
        if ending == "zip" {
            let unpacked = scratch.path().join("unpacked");
            // An archive that cannot be looked into might hold anything.
            let opened = host::archives::Archive::open(path).and_then(|mut archive| archive.unpack(&unpacked));
            return Ok(opened.is_err() || !self.files_holding_it(context, &unpacked)?.is_empty());
        }
        let same_size = path.metadata().is_ok_and(|file| file.len() == holdout.profile.size);
        if !same_size && !TABLE_ENDINGS.contains(&ending.as_str()) {
            return Ok(false);
        }
        let clean = scratch.path().join("clean.csv");
        let readings = [(&*name, &TableOptions::default()), (&*holdout.name, &holdout.options)];
        let mut tables =
            readings.into_iter().filter_map(|(name, options)| clean_table(path, name, options, &clean).ok());
        Ok(tables.any(|table| self.is_in(&table)))
    }

    fn files_holding_it(&self, context: &Context, root: &Path) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for entry in walkdir::WalkDir::new(root) {
            let entry = entry.storage("look through an input")?;
            if entry.file_type().is_file() && self.is_in_file(context, entry.path())? {
                found.push(entry.into_path());
            }
        }
        Ok(found)
    }
}

/// A file keeps its ending, so that libraries know its format.
fn name_for_jobs(name: &str, attachment: &Attachment) -> String {
    let ending = attachment.name.rsplit_once('.').map(|(_, ending)| ending);
    match ending.filter(|ending| ending.chars().all(|character| character.is_ascii_alphanumeric())) {
        Some(ending) if attachment.profile.bundle.is_none() => format!("{name}.{}", ending.to_lowercase()),
        _ => name.to_owned(),
    }
}

pub(crate) fn laid_out_path(context: &Context, name: &str) -> PathBuf {
    context.engine.work_folder(&context.study.id).join("inputs").join(name)
}

/// Prepares every input but the holdout. What it withholds is added to `notes`.
pub(crate) fn prepare_others(
    context: &Context,
    sealed: Option<&Sealed>,
    notes: &mut Vec<String>,
) -> Result<Vec<JobInput>> {
    let mut given = Vec::new();
    let withheld = |what: &str| format!("{what} is withheld from jobs, as it may hold sealed rows.");
    let folder = laid_out_path(context, "");
    // An attempt that a crash cut off may have left some.
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).storage("lay out the inputs")?;
    for (name, input) in context
        .run()?
        .inputs
        .iter()
        .filter(|(name, _)| sealed.is_none_or(|it| it.input != *name && !it.folders.contains(name)))
    {
        let attachment = &input.attachment;
        if attachment.profile.kind == AttachmentType::Table {
            let (table, changes) = Sources::of_run(context)?.table(name)?;
            notes.extend(changes);
            if sealed.is_some_and(|sealed| sealed.is_in(&table)) {
                notes.push(withheld(&attachment.name));
            } else {
                let clean = Stored::keep_clean(context, name, &table)?;
                given.push(JobInput {
                    name: format!("{name}.csv"),
                    artifact: Some(clean.artifact),
                    laid_out_from: None,
                });
            }
            continue;
        }
        let job_name = name_for_jobs(name, attachment);
        let mut path = original(context, input)?;
        if !attachment.linked {
            attachments::lay_out(&path, &attachment.profile, &folder.join(&job_name))?;
            path = folder.join(&job_name);
        }
        for copy in sealed.map(|sealed| sealed.files_holding_it(context, &path)).transpose()?.unwrap_or_default() {
            if attachment.linked {
                return Err(Failure::new(
                    Code::InvalidContract,
                    format!("inputs.{name}: {} may hold sealed rows, and jobs would see it.", copy.display()),
                    "Move that file out of the linked data.",
                ));
            }
            std::fs::remove_file(&copy).storage("withhold a copy of the table")?;
            notes.push(withheld(&copy.strip_prefix(&folder).unwrap_or(&copy).to_string_lossy()));
        }
        if path.exists() {
            given.push(JobInput {
                name: job_name,
                artifact: input.artifact.clone(),
                laid_out_from: Some(name.clone()),
            });
        }
    }
    Ok(given)
}

pub(crate) fn is_laid_out_from(given: &JobInput, input: &str) -> bool {
    given.laid_out_from.as_deref().or(given.name.strip_suffix(".csv")) == Some(input)
}

/// Where it lies, and whether a job is shown it there.
pub(crate) fn locate(context: &Context, given: &JobInput) -> Result<(Input, bool)> {
    let (path, linked) = match (&given.laid_out_from, &given.artifact) {
        (Some(input), None) => (original(context, &context.run()?.inputs[input])?, true),
        (None, Some(id)) => (context.blobs().verified_path(&context.stored(id)?.blob())?, false),
        _ => (laid_out_path(context, &given.name), false),
    };
    Ok((Input { name: given.name.clone(), path }, linked))
}

pub(crate) fn give_to(context: &Context, work: &mut Work) -> Result<()> {
    for given in &context.preparation()?.job_inputs {
        let (input, linked) = locate(context, given)?;
        if linked { &mut work.linked } else { &mut work.inputs }.push(input);
    }
    Ok(())
}
