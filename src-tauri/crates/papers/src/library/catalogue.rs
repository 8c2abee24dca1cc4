//! Listing the papers of the library's sources as they are now, so that there is no list to fall behind.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use study::{Failure, Paper, Result};
use walkdir::WalkDir;

use super::bibtex::{self, is_a_pdf};

const MOST_PAPERS: usize = 10_000;
const MOST_FILES: usize = 200_000;
const LARGEST_BIBTEX_MIB: u64 = 64;
const SOURCE: &str = "your library";

pub(super) struct Item {
    pub paper: Paper,
    pub file: Option<PathBuf>,
    /// Changes with the file.
    pub stamp: String,
}

#[derive(Default)]
pub(super) struct Listing {
    pub items: Vec<Item>,
    pub problems: Vec<String>,
}

/// Short, since the log takes any whole SHA-256 for the name of a stored body.
fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..10])
}

fn item(paper: Paper, identity: &str, file: Option<PathBuf>) -> Item {
    let state = file.as_ref().and_then(|file| file.metadata().ok()).map(|it| (it.len(), it.modified().ok()));
    let stamp = digest(&format!("{identity} {file:?} {state:?}"));
    Item { paper: Paper { library_id: digest(identity), source: SOURCE.to_owned(), ..paper }, file, stamp }
}

pub(super) fn list(source: &Path) -> Result<Listing> {
    let refusal = |cause: &dyn std::fmt::Display| {
        Failure::invalid_request(
            format!("{} cannot be used: {cause}", source.display()),
            "Name a folder of PDFs, or a .bib file.",
        )
    };
    let found = source.metadata().map_err(|cause| refusal(&cause))?;
    let mut listing = Listing::default();
    if found.is_dir() {
        let is_shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for (count, entry) in WalkDir::new(source).sort_by_file_name().into_iter().filter_entry(is_shown).enumerate() {
            match entry {
                _ if count == MOST_FILES => return Err(refusal(&format!("it holds more than {MOST_FILES} files"))),
                Ok(entry) if is_a_pdf(entry.path()) && entry.path().is_file() => {
                    let file = host::real_path(entry.path()).unwrap_or_else(|_| entry.path().to_owned());
                    let title = entry.path().file_stem().unwrap_or_default().to_string_lossy().into_owned();
                    listing.items.push(item(
                        Paper { title, ..Paper::default() },
                        &format!("{file:?}"),
                        Some(file.clone()),
                    ));
                }
                Ok(_) => {}
                Err(cause) => listing.problems.push(cause.to_string()),
            }
        }
    } else if !found.is_file() || !source.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("bib")) {
        return Err(refusal(&"it is neither a folder nor a BibTeX file"));
    } else if found.len() > LARGEST_BIBTEX_MIB << 20 {
        return Err(refusal(&format!("it is larger than {LARGEST_BIBTEX_MIB} MiB")));
    } else {
        let content = std::fs::read(source).map_err(|cause| refusal(&cause))?;
        // What is not UTF-8 is from an older program, and Latin-1.
        let text =
            String::from_utf8(content).unwrap_or_else(|it| it.as_bytes().iter().copied().map(char::from).collect());
        let (entries, broken) = bibtex::parse(&text);
        listing.problems.extend(broken.iter().map(|line| format!("The entry on line {line} cannot be read.")));
        for bibtex::Entry { paper, files } in entries {
            let mut places = files.iter().filter_map(|file| host::real_path(source.parent()?.join(file)).ok());
            let file = places.find(|file| file.is_file());
            if file.is_none() && !files.is_empty() {
                listing.problems.push(format!("The PDF of {} is not where its entry says.", paper.key));
            }
            let identity = format!("{source:?} {} {}", paper.key, paper.title);
            listing.items.push(item(paper, &identity, file));
        }
    }
    if listing.items.len() > MOST_PAPERS {
        return Err(refusal(&format!("it holds more than {MOST_PAPERS} papers")));
    }
    Ok(listing)
}

/// Each paper once. A PDF that has an entry is known by that.
pub(super) fn together(listings: impl Iterator<Item = Listing>) -> Vec<Item> {
    let mut items: Vec<_> = listings.flat_map(|listing| listing.items).collect();
    items.sort_by_key(|item| item.paper.key.is_empty());
    let mut seen = HashSet::new();
    items.retain(|item| item.file.clone().is_none_or(|file| seen.insert(file)));
    items
}
