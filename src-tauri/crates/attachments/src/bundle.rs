//! What a folder or a ZIP holds, whether it is a solver, and how it reaches a job.

use std::collections::BTreeSet;
use std::io::{Read, Seek};
use std::path::Path;

use host::archives::{Archive, HEADER_BYTES, is_program};
use study::{
    AttachmentType, Blob, BundleFile, BundleProfile, Failure, Profile, Readme, Result, SourceKind, StorageContext,
};

use crate::folder::MAX_FOLDER_FILES;

const README_BYTES: u64 = 64 * 1024;
const LISTED_FILES: usize = 100;
const PLUGIN_MANIFESTS: [&str; 2] = ["plugin.yaml", "plugin.yml"];

/// A bundle's files, with their paths as a job sees them.
pub struct Contents {
    pub files: Vec<BundleFile>,
    pub hazards: Vec<Failure>,
    pub left_out: BTreeSet<String>,
}

pub fn profile_archive<R: Read + Seek>(
    mut archive: Archive<R>,
    source_kind: SourceKind,
    hashed: Blob,
    mut left_out: BTreeSet<String>,
) -> Result<Profile> {
    left_out.extend(archive.drop_clutter());
    let hazards = archive.hazards();
    let root_length = archive.root().filter(|_| hazards.is_empty()).map_or(0, |root| root.len() + 1);
    let files = archive.members.iter();
    let files = files.map(|member| BundleFile { path: member.path[root_length..].to_owned(), size: member.size });
    let contents = Contents { files: files.collect(), hazards, left_out };
    profile_bundle(contents, source_kind, hashed, |index, limit| archive.read(index, limit))
}

/// `read_start` gives at most so many bytes of the file with that index.
pub fn profile_bundle(
    Contents { files, hazards, left_out }: Contents,
    source_kind: SourceKind,
    hashed: Blob,
    mut read_start: impl FnMut(usize, u64) -> Result<Vec<u8>>,
) -> Result<Profile> {
    let mut bundle = BundleProfile {
        files: files.len() as u64,
        unpacked_size: files.iter().fold(0, |sum, file| sum.saturating_add(file.size)),
        listing: files.iter().take(LISTED_FILES).cloned().collect(),
        not_a_solver: hazards.iter().map(|hazard| hazard.message.clone()).collect(),
        ..BundleProfile::default()
    };
    if files.len() > MAX_FOLDER_FILES {
        let count = files.len();
        bundle
            .not_a_solver
            .push(format!("It has too many members: {count}, where a solver has at most {MAX_FOLDER_FILES}."));
    }
    if let Some(file) = files.iter().find(|file| PLUGIN_MANIFESTS.contains(&file_name(file).as_str())) {
        bundle.not_a_solver.push(format!("It holds a plugin manifest, {:?}.", file.path));
    }
    if hazards.is_empty() {
        bundle.readme = find_readme(&files, &mut read_start)?;
        if bundle.readme.is_none() {
            bundle.not_a_solver.push("It has no README or usage file with text in it.".to_owned());
        }
    }
    if hazards.is_empty() && files.len() <= MAX_FOLDER_FILES {
        for (index, file) in files.iter().enumerate() {
            if !is_library(file) && is_program(&read_start(index, HEADER_BYTES)?) {
                bundle.executables.push(file.path.clone());
            }
        }
        if bundle.executables.is_empty() {
            bundle.not_a_solver.push("It has no ELF, PE or Mach-O executable.".to_owned());
        }
    }

    let mut notes = Vec::new();
    if !left_out.is_empty() {
        notes.push(format!("Left out: {}.", Vec::from_iter(left_out.into_iter().take(20)).join(", ")));
    }
    if !hazards.is_empty() {
        notes.push("It is not safe to unpack, so jobs get the archive unopened.".to_owned());
    }
    let (plain_kind, format) = match source_kind {
        SourceKind::Directory => (AttachmentType::DirectoryBundle, "Folder"),
        SourceKind::File => (AttachmentType::ZipArchive, "ZIP"),
    };
    Ok(Profile {
        kind: if bundle.not_a_solver.is_empty() { AttachmentType::SolverBundle } else { plain_kind },
        source_kind,
        format: format.to_owned(),
        sha256: hashed.sha256,
        size: hashed.size,
        table: None,
        bundle: Some(bundle),
        variables: Vec::new(),
        excerpt: None,
        notes,
    })
}

fn file_name(file: &BundleFile) -> String {
    file.path.rsplit('/').next().unwrap_or_default().to_lowercase()
}

/// Libraries have the same headers as programs.
fn is_library(file: &BundleFile) -> bool {
    let name = file_name(file);
    [".so", ".dll", ".dylib", ".pyd"].iter().any(|ending| name.ends_with(ending)) || name.contains(".so.")
}

/// The one nearest the top that has text in it.
fn find_readme(
    files: &[BundleFile],
    read_start: &mut impl FnMut(usize, u64) -> Result<Vec<u8>>,
) -> Result<Option<Readme>> {
    let is_readme = |file: &BundleFile| {
        let name = file_name(file);
        let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
        ["readme", "read_me", "usage"].iter().any(|start| stem.starts_with(start))
            && matches!(extension, "" | "md" | "markdown" | "txt" | "rst" | "adoc" | "org" | "1st")
    };
    let mut candidates: Vec<_> = files.iter().enumerate().filter(|(_, file)| is_readme(file)).collect();
    candidates.sort_by_key(|(_, file)| file.path.matches('/').count());
    for (index, file) in candidates.into_iter().take(MAX_FOLDER_FILES) {
        let start = read_start(index, README_BYTES)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&start);
        if !text.trim().is_empty() && !text.contains('\0') {
            return Ok(Some(Readme { path: file.path.clone(), text: text.into_owned() }));
        }
    }
    Ok(None)
}

/// Makes `to` what a job gets of an attachment that is not a table: a folder for a bundle, else the file as it is.
pub fn lay_out(original: &Path, profile: &Profile, to: &Path) -> Result<()> {
    if profile.bundle.is_some() {
        let mut archive = Archive::open(original)?;
        archive.drop_clutter();
        if archive.hazards().is_empty() {
            return archive.unpack(to);
        }
    }
    std::fs::copy(original, to).storage("copy an attachment")?;
    #[cfg(unix)]
    {
        let runs = is_program(&crate::files::read_start(to, HEADER_BYTES)?);
        let mode = std::os::unix::fs::PermissionsExt::from_mode(if runs { 0o755 } else { 0o644 });
        std::fs::set_permissions(to, mode).storage("copy an attachment")?;
    }
    Ok(())
}
