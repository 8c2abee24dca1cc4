//! Decides what kind of thing an attachment is, and describes it. Nothing is run or unpacked.

use std::collections::BTreeSet;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use host::archives::{Archive, MIB, is_zip};
use serde::Serialize;
use serde::de::DeserializeOwned;
use study::{
    AttachmentType, Blob, Code, Failure, JobLimits, Profile, Result, SourceKind, StorageContext, TableOptions,
    TableProblem,
};

use crate::bundle::profile_archive;
use crate::files::{copy_hashing, name_of, read_start, read_unchanged, unreadable};
use crate::folder::{PackedFolder, pack_folder};
use crate::linked::Listing;
use crate::table::grid::{self, Grid};
use crate::table::{self, TableFormat, pattern, scripted, sketch};

const START_BYTES: u64 = 8192;
const EXCERPT_CHARACTERS: usize = 1000;
/// An archive with a dangerous expansion is described and kept shut up to this size, and refused beyond it.
const BOMB_SIZE: u64 = 256 * MIB;

/// A table that the user can still settle comes with its problem.
type Described = (Profile, Option<TableProblem>);

/// Profiles a file or a folder as if it were attached.
pub fn profile(path: &Path, options: &TableOptions) -> Result<Profile> {
    let resolved = resolve(path)?;
    if resolved.is_dir() {
        let (packed, name) = (pack_folder(&resolved)?, name_of(&resolved));
        let mut zip = tempfile::NamedTempFile::new().storage("pack a folder")?;
        zip.write_all(&packed.zip).storage("pack a folder")?;
        let (profile, problem) = describe_folder(profile_packed(&packed)?, zip.path(), &name, options, describe_file)?;
        return problem.map_or(Ok(profile), |problem| Err(problem.failure));
    }
    let metadata = resolved.metadata().map_err(|cause| unreadable(path, cause))?;
    let (profile, problem) = read_unchanged(path, &metadata, |file| {
        let describe = || describe_file(path, &name_of(path), options);
        describe_while_hashing(describe, || copy_hashing(path, file, std::io::sink(), &|_| ()))
    })?;
    problem.map_or(Ok(profile), |problem| Err(problem.failure))
}

/// Hashing cannot be spread over the cores, so it goes on beside the rest.
pub fn describe_while_hashing(
    describe: impl FnOnce() -> Result<Described>,
    hash: impl FnOnce() -> Result<Blob> + Send,
) -> Result<Described> {
    let (hashed, described) = std::thread::scope(|scope| {
        let (hashing, described) = (scope.spawn(hash), describe());
        (hashing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), described)
    });
    let (hashed, (profile, problem)) = (hashed?, described?);
    Ok((with_hash(profile, hashed), problem))
}

/// Adds this crate's errands to a worker's.
pub fn enlist(roster: &mut errands::Roster) {
    roster.add(describe_asked);
    roster.add(grid::page);
    roster.add(sketch::sketch);
    roster.add(pattern::of_marking);
    roster.add(pattern::of_whole_file);
    roster.add(pattern::first_match);
    roster.add(scripted::write_cells);
    roster.add(scripted::check_numbers);
}

pub fn apart<Argument: Serialize, Output: DeserializeOwned>(
    errand: impl Fn(Argument) -> Result<Output>,
    argument: Argument,
) -> Result<Output> {
    errands::run(errand, argument, JobLimits::default().memory_mib, &|| Ok(()))
}

/// The page of a file's raw grid that starts at line `from`.
pub fn raw_grid(path: &Path, options: &TableOptions, from: u64) -> Result<Grid> {
    let metadata = path.metadata().map_err(|cause| unreadable(path, cause))?;
    read_unchanged(path, &metadata, |_| grid::page(((path.to_owned(), name_of(path), options.clone()), from)))
}

fn describe_asked((path, name, options): (PathBuf, String, TableOptions)) -> Result<Described> {
    describe_file(&path, &name, &options)
}

/// As `describe_file`, in a worker: a workbook or a compressed column can take any amount of memory.
pub fn describe_apart(path: &Path, name: &str, options: &TableOptions) -> Result<Described> {
    if path.to_str().is_none() {
        return Err(unreadable(path, "its path is not valid Unicode"));
    }
    let asked = (path.to_owned(), name.to_owned(), options.clone());
    apart(describe_asked, asked).map_err(|failure| match failure.code {
        Code::MemoryError => {
            let hint = "Save it as CSV, which is read in little memory, or attach it with the option as_file.";
            table::naming(name, Failure::new(failure.code, failure.message, hint))
        }
        _ => failure,
    })
}

/// Profiles a file or a folder as if it were linked.
pub fn profile_linked(path: &Path, options: &TableOptions) -> Result<Profile> {
    if !path.is_dir() {
        return profile(path, options);
    }
    table::refuse_any(&name_of(path), options)?;
    Listing::of(&resolve(path)?)?.profile(&|_| ())
}

/// A folder is the bundle that `packed` describes, unless its files, which are in `zip`, are to be stacked.
pub fn describe_folder(
    packed: Profile,
    zip: &Path,
    name: &str,
    options: &TableOptions,
    describe: fn(&Path, &str, &TableOptions) -> Result<Described>,
) -> Result<Described> {
    if !options.is_a_stack() {
        return table::refuse_any(name, options).map(|()| (packed, None));
    }
    let (profile, problem) = describe(zip, name, options)?;
    Ok((Profile { source_kind: SourceKind::Directory, sha256: packed.sha256, size: packed.size, ..profile }, problem))
}

/// A link that the user names is followed. Links inside a folder are not.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|cause| unreadable(path, cause))
}

pub fn profile_packed(packed: &PackedFolder) -> Result<Profile> {
    let archive = Archive::new(Cursor::new(&packed.zip))?;
    let hashed = host::copy_and_hash(&packed.zip[..], std::io::sink()).map_err(Failure::internal)?;
    profile_archive(archive, SourceKind::Directory, hashed, packed.left_out.clone())
}

pub fn with_hash(profile: Profile, Blob { sha256, size }: Blob) -> Profile {
    Profile { sha256, size, ..profile }
}

/// A file's profile but for its hash and size.
fn describe_file(path: &Path, name: &str, options: &TableOptions) -> Result<Described> {
    let (profile, problem) = describe_content(path, name, options)?;
    if profile.kind != AttachmentType::Table {
        table::refuse_any(name, options)?;
    }
    Ok((profile, problem))
}

fn describe_content(path: &Path, name: &str, options: &TableOptions) -> Result<Described> {
    let start = read_start(path, START_BYTES)?;
    let mut profile = Profile {
        kind: AttachmentType::File,
        source_kind: SourceKind::File,
        format: format_name(name, &start),
        sha256: String::new(),
        size: 0,
        table: None,
        bundle: None,
        variables: Vec::new(),
        excerpt: excerpt(&start),
        notes: Vec::new(),
    };
    if options.as_file {
        return Ok((profile, None));
    }
    if is_zip(&start) {
        let archive = Archive::open(path).map_err(|failure| table::naming(name, failure))?;
        let is_document = is_document(&archive, name);
        let is_bomb = is_document || archive.unpacked_size() > BOMB_SIZE;
        if let Some(failure) = archive.dangerous_expansion().filter(|_| is_bomb) {
            return Err(table::naming(name, failure));
        }
        if !is_document && !options.is_a_stack() {
            let unhashed = Blob { sha256: String::new(), size: 0 };
            let profile = profile_archive(archive, SourceKind::File, unhashed, BTreeSet::new());
            return Ok((profile.map_err(|failure| table::naming(name, failure))?, None));
        }
    }
    let format = TableFormat::of(path, name, options)?;
    profile.variables = format.map(|format| table::variables(path, format)).unwrap_or_default();
    let unread = Profile { notes: Vec::from_iter(note_on_unread(&profile)), ..profile.clone() };
    let Some(format) = format else { return Ok((unread, None)) };
    if options.is_a_stack() && format != TableFormat::Stack {
        return Ok((unread, None));
    }
    match table::profile(path, name, format, options) {
        Ok(None) if format != TableFormat::PlainText => Ok((unread, None)),
        Ok(None) => {
            let note =
                "Its lines form no even table, so jobs get it unchanged. The table option `separator` overrides that.";
            profile.notes.extend(profile.excerpt.is_some().then(|| note.to_owned()));
            Ok((profile, None))
        }
        Ok(Some(read)) => {
            let (format, table, notes) = (read.format.to_owned(), Some(read.table), read.notes);
            Ok((Profile { kind: AttachmentType::Table, format, table, notes, excerpt: None, ..profile }, None))
        }
        Err(problem) if problem.choices.is_empty() => Err(problem.failure),
        Err(problem) => Ok((Profile { kind: AttachmentType::Table, ..profile }, Some(problem))),
    }
}

/// For the formats that hold tables, and are not read.
fn note_on_unread(profile: &Profile) -> Option<String> {
    let remedy = match &*profile.format {
        _ if profile.variables.iter().any(|it| it.is_tabular) => {
            "choose one of its variables, by the table option variable"
        }
        "RDS" | "RDATA" | "RDA" => "save a data frame of plain columns, compressed with gzip or xz",
        "XLSB" | "POR" | "FEATHER" => "save it as CSV, xlsx or Parquet",
        _ => return None,
    };
    Some(format!("Jobs get it unchanged. To have it read as a table, {remedy}."))
}

/// Office files, NumPy's `.npz`, PyTorch's models and Java's programs are ZIPs inside, and useless once unpacked.
fn is_document<R>(archive: &Archive<R>, name: &str) -> bool {
    let paths = || archive.members.iter().map(|member| member.path.as_str());
    let is_mark = |path: &str| {
        matches!(path, "[Content_Types].xml" | "xl/workbook.xml" | "mimetype" | "META-INF/MANIFEST.MF")
            || path.ends_with("/.data/serialization_id")
    };
    paths().any(is_mark) || name.to_lowercase().ends_with(".npz")
}

fn format_name(name: &str, start: &[u8]) -> String {
    const SIGNATURES: [(&[u8], &str); 4] =
        [(b"\x89HDF\r\n", "HDF5"), (b"\x93NUMPY", "NumPy"), (b"%PDF-", "PDF"), (b"\x7fELF", "ELF")];
    let known = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)).map(|(_, name)| *name);
    let extension = Path::new(name).extension().map(|extension| extension.to_string_lossy().to_uppercase());
    known.map(str::to_owned).or(extension).unwrap_or_else(|| "File".to_owned())
}

fn excerpt(start: &[u8]) -> Option<String> {
    let text: String = encoding_rs::UTF_8.decode(start).0.chars().take(EXCERPT_CHARACTERS).collect();
    (!text.is_empty() && !text.starts_with("%PDF-") && !table::is_binary(text.as_bytes()))
        .then(|| table::with_visible_controls(&text))
}
