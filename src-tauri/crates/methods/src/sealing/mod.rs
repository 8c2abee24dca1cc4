//! What jobs find under `inputs/`, and keeping the sealed rows out of it.

mod copies;
mod disguises;
mod json_tables;
mod pooled;
mod reshaped;
mod traces;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use jobs::Input;
use study::{Attachment, AttachmentType, Code, Failure, JobInput, Result, StorageContext, TableOptions};
use verdict::Table;

use self::copies::Copies;
use crate::tables::{Desk, Stored, all_rows, apart, clean_table, original};
use engine::{Context, Work};

const LARGEST_DECOMPRESSED: u64 = 2 << 30;
/// A document takes many times its size in memory.
const LARGEST_JSON: u64 = 64 << 20;

/// The rows that no candidate's job may get, in any file.
pub(crate) struct Sealed<'a> {
    pub input: &'a str,
    /// The inputs whose files follow the table's rows.
    pub folders: &'a [String],
    pub table: &'a Table,
    pub targets: &'a [String],
    pub rows: &'a [usize],
}

#[derive(PartialEq)]
enum Inspection {
    Clear,
    MayHoldSealedRows,
    /// It is in no form that is read here.
    Unread,
}

/// The files that were not found clear.
#[derive(Default)]
struct Inspected {
    copies: Vec<PathBuf>,
    unread: Vec<PathBuf>,
}

fn ending_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn inspect_file(desk: &Desk, copies: &Copies, path: &Path) -> Result<Inspection> {
    let holdout = &desk.attachments[copies.sealed.input];
    let (name, ending) = (path.file_name().unwrap_or_default().to_string_lossy(), ending_of(path));
    let scratch = tempfile::tempdir_in(&desk.scratch).storage("look through an input")?;
    let size = path.metadata().storage("look through an input")?.len();
    let found = |holds| if holds { Inspection::MayHoldSealedRows } else { Inspection::Clear };
    // An archive that cannot be looked into might hold anything.
    if ending == "zip" || ending == "npz" {
        let unpacked = scratch.path().join("unpacked");
        if host::archives::Archive::open(path).and_then(|mut archive| archive.unpack(&unpacked)).is_err() {
            return Ok(Inspection::MayHoldSealedRows);
        }
        let inner = inspect(desk, copies, &unpacked)?;
        let is_unread = inner.copies.is_empty() && !inner.unread.is_empty();
        return Ok(if is_unread { Inspection::Unread } else { found(!inner.copies.is_empty()) });
    }
    let inner = scratch.path().join(path.file_stem().unwrap_or_default());
    if ending == "gz" && attachments::may_be_a_table(&inner) {
        let written = File::open(path).and_then(|file| {
            let mut content = flate2::read::MultiGzDecoder::new(file).take(LARGEST_DECOMPRESSED + 1);
            std::io::copy(&mut content, &mut File::create(&inner)?)
        });
        return match written {
            Ok(size) if size <= LARGEST_DECOMPRESSED => inspect_file(desk, copies, &inner),
            _ => Ok(Inspection::MayHoldSealedRows),
        };
    }
    if ending == "json"
        && size <= LARGEST_JSON
        && let Ok(document) = serde_json::from_slice(&std::fs::read(path).storage("look through an input")?)
    {
        // Wrapped, so that a plain mapping or list is a column.
        let document = serde_json::Value::Array(vec![document]);
        return json_tables::any(&document, &|table| copies.are_in(table)).map(found);
    }
    if size != holdout.profile.size && !attachments::may_be_a_table(path) {
        return inspect_bytes(copies, path);
    }
    let mut inspection = Inspection::Unread;
    let (name, options) = (if ending == "json" { "lines.jsonl" } else { &*name }, TableOptions::default());
    // Text in any format parses as some table in the holdout's way, so that reading clears nothing.
    if let Ok(table) = clean_table(path, name, &options) {
        inspection = found(copies.are_in(&table));
    }
    let as_holdout = || clean_table(path, &holdout.name, &holdout.options);
    if inspection != Inspection::MayHoldSealedRows && as_holdout().is_ok_and(|table| copies.are_in(&table)) {
        inspection = Inspection::MayHoldSealedRows;
    }
    Ok(inspection)
}

/// R's files, for one, are compressed as a whole whatever their ending.
fn inspect_bytes(copies: &Copies, path: &Path) -> Result<Inspection> {
    let Some(traces) = copies.traces() else { return Ok(Inspection::Unread) };
    let open = || File::open(path).storage("look through an input");
    let unpacked = flate2::read::MultiGzDecoder::new(open()?).take(LARGEST_DECOMPRESSED);
    let is_copy =
        traces.are_in(unpacked).unwrap_or(false) || traces.are_in(open()?).storage("look through an input")?;
    Ok(if is_copy { Inspection::MayHoldSealedRows } else { Inspection::Unread })
}

fn inspect(desk: &Desk, copies: &Copies, root: &Path) -> Result<Inspected> {
    let mut inspected = Inspected::default();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
        let entry = entry.storage("look through an input")?;
        if entry.file_type().is_file() {
            match inspect_file(desk, copies, entry.path())? {
                Inspection::Clear => {}
                Inspection::MayHoldSealedRows => inspected.copies.push(entry.into_path()),
                Inspection::Unread => inspected.unread.push(entry.into_path()),
            }
        }
    }
    Ok(inspected)
}

fn unread_note(attachment: &Attachment, root: &Path, unread: &[PathBuf]) -> Option<String> {
    let first = unread.first()?.strip_prefix(root).ok()?.to_string_lossy();
    let what = match unread.len() {
        _ if first.is_empty() => attachment.name.clone(),
        1 => format!("{first} in {}", attachment.name),
        count => format!("{count} files in {}, such as {first}", attachment.name),
    };
    Some(format!("Jobs get {what}, which could not be inspected for sealed rows."))
}

/// A file keeps its ending, so that libraries know its format.
fn name_for_jobs(name: &str, attachment: &Attachment) -> String {
    let ending = attachment.name.rsplit_once('.').map(|(_, ending)| ending);
    match ending.filter(|ending| ending.chars().all(|character| character.is_ascii_alphanumeric())) {
        Some(ending) if attachment.profile.bundle.is_none() => format!("{name}.{}", ending.to_lowercase()),
        _ => name.to_owned(),
    }
}

pub(crate) fn prepare_all(desk: &Desk, (): ()) -> Result<(Vec<JobInput>, Vec<String>)> {
    let mut notes = Vec::new();
    Ok((prepare_others(desk, None, &mut notes)?, notes))
}

/// Prepares every input of a study that seals no rows.
pub(crate) fn prepare_inputs(context: &Context, notes: &mut Vec<String>) -> Result<Vec<JobInput>> {
    let (given, more) = apart(context, prepare_all, ())?;
    notes.extend(more);
    Ok(given)
}

/// Prepares every input but the holdout. What it withholds or cannot inspect is added to `notes`.
pub(crate) fn prepare_others(desk: &Desk, sealed: Option<&Sealed>, notes: &mut Vec<String>) -> Result<Vec<JobInput>> {
    let (mut given, copies) = (Vec::new(), sealed.map(Copies::of));
    let withheld = |what: &str| format!("{what} is withheld from jobs, as it may hold sealed rows.");
    let (sources, folder) = (desk.sources(), &desk.run()?.laid_out_folder);
    // An attempt that a crash cut off may have left some.
    let _ = std::fs::remove_dir_all(folder);
    std::fs::create_dir_all(folder).storage("lay out the inputs")?;
    let is_other = |name: &String| sealed.is_none_or(|it| it.input != name && !it.folders.contains(name));
    for (name, attachment) in desk.attachments.iter().filter(|(name, _)| is_other(name)) {
        if attachment.profile.kind == AttachmentType::Table {
            let (table, changes) = sources.table(name)?;
            notes.extend(changes);
            if copies.as_ref().is_some_and(|copies| copies.are_in(&table)) {
                notes.push(withheld(&attachment.name));
            } else {
                let clean = Stored::keep_clean(desk, name, &table)?;
                given.extend(clean.give(desk, [name, "clean"], &table, &all_rows(&table))?);
            }
            continue;
        }
        let job_name = name_for_jobs(name, attachment);
        let mut path = sources.original(name)?;
        if !attachment.linked {
            attachments::lay_out(&path, &attachment.profile, &folder.join(&job_name))?;
            path = folder.join(&job_name);
        }
        let inspected = copies.as_ref().map(|copies| inspect(desk, copies, &path)).transpose()?.unwrap_or_default();
        notes.extend(unread_note(attachment, &path, &inspected.unread));
        for copy in inspected.copies {
            if attachment.linked {
                return Err(Failure::new(
                    Code::InvalidContract,
                    format!("inputs.{name}: {} may hold sealed rows, and jobs would see it.", copy.display()),
                    "Move that file out of the linked data.",
                ));
            }
            std::fs::remove_file(&copy).storage("withhold a copy of the table")?;
            notes.push(withheld(&copy.strip_prefix(folder).unwrap_or(&copy).to_string_lossy()));
        }
        if path.exists() {
            given.push(JobInput {
                name: job_name,
                artifact: desk.artifact_of(name),
                laid_out_from: Some(name.clone()),
            });
        }
    }
    Ok(given)
}

pub(crate) fn is_laid_out_from(given: &JobInput, input: &str) -> bool {
    let of_table = || given.name.strip_suffix(".csv").or(given.name.strip_suffix(".parquet"));
    given.laid_out_from.as_deref().or_else(of_table) == Some(input)
}

/// Where it lies, and whether a job is shown it there.
pub(crate) fn locate(context: &Context, given: &JobInput) -> Result<(Input, bool)> {
    let (path, linked) = match (&given.laid_out_from, &given.artifact) {
        (Some(input), None) => (original(context, &context.run()?.inputs[input])?, true),
        (None, Some(id)) => (context.blobs().verified_path(&context.stored(id)?.blob())?, false),
        _ => (context.laid_out_folder().join(&given.name), false),
    };
    Ok((Input { name: given.name.clone(), path }, linked))
}

pub(crate) fn give_to(context: &Context, work: &mut Work) -> Result<()> {
    for given in &context.preparation()?.job_inputs {
        // A step that has written a table's Parquet file itself gets its own back.
        let is_typed_table = given.laid_out_from.is_none() && given.name.ends_with(".parquet");
        if is_typed_table && work.inputs.iter().any(|earlier| earlier.name == given.name) {
            continue;
        }
        let (input, linked) = locate(context, given)?;
        if linked { &mut work.linked } else { &mut work.inputs }.push(input);
    }
    Ok(())
}
