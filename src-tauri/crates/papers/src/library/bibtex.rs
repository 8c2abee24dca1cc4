//! Reading BibTeX and BibLaTeX, as Zotero, Better BibTeX and JabRef write them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use study::{Author, Paper, PaperKind, excerpt};

use super::tex::plain;
use crate::{doi, text};

/// Fields and abbreviations, by their names in lower case.
type Fields = HashMap<String, String>;

/// Abbreviations can double one another.
const LONGEST_VALUE: usize = 1 << 20;

pub struct Entry {
    pub paper: Paper,
    /// Every way to read the PDFs that its `file` field names.
    pub files: Vec<PathBuf>,
}

/// The entries, and the line of each that cannot be read.
pub fn parse(source: &str) -> (Vec<Entry>, Vec<usize>) {
    let (mut entries, mut broken, mut abbreviations) = (Vec::new(), Vec::new(), Fields::new());
    let mut starts = Vec::new();
    let mut offset = 0;
    for (number, line) in source.split_inclusive('\n').enumerate() {
        let opening =
            line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix('@').and_then(|it| it.split_once(['{', '(']));
        if opening.is_some_and(|(kind, _)| kind.trim_end().chars().all(|it| it.is_ascii_alphabetic())) {
            starts.push((offset, number + 1));
        }
        offset += line.len();
    }
    // Each entry ends where the next begins, so a missing brace costs only its own.
    for (place, &(start, line)) in starts.iter().enumerate() {
        let whole = &source[start..starts.get(place + 1).map_or(source.len(), |next| next.0)];
        let Some((kind, body)) = whole.split_once(['{', '(']) else { continue };
        let kind = kind.trim_matches(|it: char| !it.is_ascii_alphabetic()).to_lowercase();
        let read = match kind.as_str() {
            "comment" | "preamble" => Some(()),
            "string" => fields(body, &abbreviations).map(|more| abbreviations.extend(more)),
            _ => body.split_once(',').and_then(|(key, body)| {
                entries.push(entry(&kind, key.trim(), &fields(body, &abbreviations)?));
                Some(())
            }),
        };
        broken.extend(read.is_none().then_some(line));
    }
    (entries, broken)
}

fn fields(mut rest: &str, abbreviations: &Fields) -> Option<Fields> {
    let mut fields = Fields::new();
    loop {
        rest = rest.trim_start_matches(|it: char| it.is_whitespace() || it == ',');
        if rest.starts_with(['}', ')']) {
            return Some(fields);
        }
        let (name, mut value);
        ((name, rest), value) = (rest.split_once('=')?, String::new());
        loop {
            rest = rest.trim_start();
            let end = if let Some(inner) = rest.strip_prefix(['{', '"']) {
                let closing = if rest.starts_with('{') { '}' } else { '"' };
                let length = outside_braces(inner).find(|(_, it)| *it == closing)?.0;
                value += &inner[..length];
                length + 2
            } else {
                let end = rest.find([',', '#', '}', ')'])?;
                let word = rest[..end].trim();
                value += abbreviations.get(&word.to_lowercase()).map_or(word, String::as_str);
                end
            };
            rest = rest[end..].trim_start();
            match rest.strip_prefix('#') {
                Some(_) if value.len() > LONGEST_VALUE => return None,
                Some(more) => rest = more,
                None => break,
            }
        }
        fields.insert(name.trim().to_lowercase(), value);
    }
}

/// The characters that are neither escaped nor within braces, with their places.
fn outside_braces(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut depth, mut is_escaped) = (0_usize, false);
    text.char_indices().filter(move |&(_, character)| {
        let is_outside = depth == 0 && !is_escaped;
        match character {
            '{' if !is_escaped => depth += 1,
            '}' if !is_escaped => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
        is_outside
    })
}

fn split_outside_braces<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (place, _) in outside_braces(text) {
        if place >= start && text[place..].starts_with(separator) {
            parts.push(&text[start..place]);
            start = place + separator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

fn author(name: &str) -> Author {
    match split_outside_braces(name, ",")[..] {
        [family, .., given] => Author { family: plain(family), given: plain(given) },
        _ if split_outside_braces(name.trim(), " ").len() == 1 => Author { family: plain(name), given: String::new() },
        _ => text::author_named(&plain(name)),
    }
}

/// Zotero writes `TITLE:PATH:TYPE` and escapes colons, semicolons and backslashes. Better BibTeX writes the path alone.
fn files(field: &str) -> Vec<PathBuf> {
    let unescaped = |text: &str| {
        let parts = text.split("\\\\").map(|part| part.replace("\\:", ":").replace("\\;", ";").replace("\\_", "_"));
        parts.collect::<Vec<_>>().join("\\")
    };
    let files = split_outside_braces(field, ";").into_iter();
    let ways = files.flat_map(|file| split_outside_braces(file, ":").into_iter().chain([file]));
    ways.map(|way| PathBuf::from(unescaped(way.trim()))).filter(|path| is_a_pdf(path)).collect()
}

pub(super) fn is_a_pdf(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("pdf"))
}

fn entry(kind: &str, key: &str, fields: &Fields) -> Entry {
    let raw = |names: &[&str]| names.iter().find_map(|name| fields.get(*name)).map_or("", String::as_str);
    let field = |names: &[&str]| excerpt(&plain(raw(names)), 1000);
    let names = excerpt(raw(&["author", "editor"]), usize::MAX);
    let names = split_outside_braces(&names, " and ").into_iter().filter(|name| !["", "others"].contains(name));
    let is_of_arxiv = field(&["archiveprefix", "eprinttype"]).eq_ignore_ascii_case("arxiv");
    let paper = Paper {
        key: key.to_owned(),
        title: field(&["title"]),
        authors: names.take(100).map(author).collect(),
        year: field(&["year", "date"]).get(..4).and_then(|year| year.parse().ok()),
        kind: match kind {
            "article" => PaperKind::Article,
            "inproceedings" | "conference" => PaperKind::Proceedings,
            "incollection" | "inbook" => PaperKind::Chapter,
            "book" => PaperKind::Book,
            _ => PaperKind::Other,
        },
        venue: field(&["journal", "journaltitle", "booktitle", "howpublished"]),
        publisher: field(&["publisher", "school", "institution"]),
        volume: field(&["volume"]),
        issue: field(&["number", "issue"]),
        pages: field(&["pages"]).replace('–', "-"),
        doi: doi::parse(&raw(&["doi"]).replace(['\\', '{', '}'], "")).unwrap_or_default(),
        arxiv: if is_of_arxiv { field(&["eprint"]) } else { String::new() },
        summary: excerpt(&plain(raw(&["abstract"])), 6000),
        ..Paper::default()
    };
    Entry { paper, files: files(raw(&["file"])) }
}
