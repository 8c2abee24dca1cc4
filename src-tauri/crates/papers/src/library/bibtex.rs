//! The papers of a BibTeX or BibLaTeX file, as Zotero, Better BibTeX and JabRef write them.
//!
//! The parser gives up a whole file at one fault, and follows abbreviations and `crossref` without a limit. So it is
//! handed one entry, and then one field, at a time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use biblatex::{
    Bibliography, Chunk, Chunks, ChunksExt, EntryType, Pair, Person, RawBibliography, RawChunk, RawEntry, Spanned,
};
use regex::Regex;
use study::{Author, Paper, PaperKind, excerpt};

use crate::doi;

/// The TeX of fields or of abbreviations, by their names in lower case.
type Fields = HashMap<String, String>;

/// Abbreviations can double one another.
const LONGEST_VALUE: usize = 1 << 20;
/// The parser goes a call deeper for each.
const DEEPEST_BRACES: usize = 20;

pub struct Entry {
    pub paper: Paper,
    /// Every way to read the PDFs that its `file` field names.
    pub files: Vec<PathBuf>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The entries, and the line of each that cannot be read.
pub fn parse(source: &str) -> (Vec<Entry>, Vec<usize>) {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[\u{feff} \t]*@([A-Za-z]+)\s*[{(]"));
    let (mut entries, mut broken, mut abbreviations, mut line) = (Vec::new(), Vec::new(), Fields::new(), 1);
    let (mut starts, mut counted) = (START.captures_iter(source).peekable(), 0);
    while let Some(opening) = starts.next() {
        let (start, end) =
            (opening.get_match().start(), starts.peek().map_or(source.len(), |it| it.get_match().start()));
        (line, counted) = (line + source[counted..start].matches('\n').count(), start);
        if ["comment", "preamble"].contains(&opening[1].to_lowercase().as_str()) {
            continue;
        }
        let Ok(raw) = RawBibliography::parse(&source[start..end]) else {
            broken.push(line);
            continue;
        };
        abbreviations.extend(expanded(&raw.abbreviations, &abbreviations));
        entries.extend(raw.entries.iter().map(|it| entry(&it.v, &expanded(&it.v.fields, &abbreviations))));
    }
    (entries, broken)
}

/// An abbreviation that is not defined stands for itself.
fn expanded(pairs: &[Pair], abbreviations: &Fields) -> Fields {
    let expand = |pair: &Pair| {
        let mut value = String::new();
        for part in &pair.value.v {
            value += match part.v {
                _ if value.len() > LONGEST_VALUE => break,
                RawChunk::Normal(text) => text,
                RawChunk::Abbreviation(name) => abbreviations.get(&name.to_lowercase()).map_or(name, String::as_str),
            };
        }
        (pair.key.v.to_lowercase(), value)
    };
    pairs.iter().map(expand).collect()
}

/// TeX that cannot be read, such as a lone `$`, is taken as text.
fn decoded(tex: &str) -> Chunks {
    static TYPE_FACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\\(?:emph|text(?:it|bf|sc|rm|tt|sl|su(?:b|per)script)|mkbib(?:emph|bold|italic)|it|em|bf|sc|rm)\b ?")
    });
    const FIELD: &str = "title";
    let (tex, mut depth) = (TYPE_FACE.replace_all(tex, ""), 0_usize);
    let is_shallow = tex.bytes().all(|byte| {
        depth = (depth + usize::from(byte == b'{')).saturating_sub(usize::from(byte == b'}'));
        depth <= DEEPEST_BRACES
    });
    let value = Spanned::zero(vec![Spanned::zero(RawChunk::Normal(&tex))]);
    let fields = vec![Pair::new(Spanned::zero(FIELD), value)];
    let entries = vec![Spanned::zero(RawEntry { key: Spanned::zero(""), kind: Spanned::zero("misc"), fields })];
    let alone = RawBibliography { preamble: String::new(), entries, abbreviations: Vec::new() };
    let read = is_shallow.then(|| Bibliography::from_raw(alone).ok()?.into_vec().pop()?.remove(FIELD)).flatten();
    read.unwrap_or_else(|| vec![Spanned::zero(Chunk::Normal(tex.replace(['{', '}'], "")))])
}

/// Zotero writes `TITLE:PATH:TYPE` and escapes colons, semicolons and backslashes. Better BibTeX writes the path alone.
fn files(field: &str) -> Vec<PathBuf> {
    static PARTS: LazyLock<[Regex; 3]> =
        LazyLock::new(|| [r"(?:\\.|[^;])+", r"(?:\\.|[^:])+", r"\\([\\:;_])"].map(pattern));
    let [file, part, escape] = &*PARTS;
    let ways = file.find_iter(field).flat_map(|file| part.find_iter(file.as_str()).chain([file]));
    let paths = ways.map(|way| PathBuf::from(&*escape.replace_all(way.as_str().trim(), "$1")));
    let mut paths: Vec<_> = paths.filter(|path| is_a_pdf(path)).collect();
    paths.dedup();
    paths
}

pub(super) fn is_a_pdf(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("pdf"))
}

fn entry(raw_entry: &RawEntry, fields: &Fields) -> Entry {
    let raw = |names: &[&str]| names.iter().find_map(|name| fields.get(*name)).map_or("", String::as_str);
    let text = |names: &[&str], most| excerpt(&decoded(raw(names)).format_verbatim(), most);
    let field = |names: &[&str]| text(names, 1000);
    let people: Vec<Person> = decoded(raw(&["author", "editor"])).parse().unwrap_or_default();
    let people = people.into_iter().filter(|person| !["", "others"].contains(&person.name.as_str()));
    let author =
        |it: Person| Author { family: excerpt(&format!("{} {}", it.prefix, it.name), 200), given: it.given_name };
    let is_of_arxiv = field(&["archiveprefix", "eprinttype"]).eq_ignore_ascii_case("arxiv");
    let paper = Paper {
        key: raw_entry.key.v.to_owned(),
        title: field(&["title"]),
        authors: people.take(100).map(author).collect(),
        year: field(&["year", "date"]).get(..4).and_then(|year| year.parse().ok()),
        kind: match EntryType::new(raw_entry.kind.v) {
            EntryType::Article => PaperKind::Article,
            EntryType::InProceedings => PaperKind::Proceedings,
            EntryType::InCollection | EntryType::InBook => PaperKind::Chapter,
            EntryType::Book => PaperKind::Book,
            _ => PaperKind::Other,
        },
        venue: field(&["journal", "journaltitle", "booktitle", "howpublished"]),
        publisher: field(&["publisher", "school", "institution"]),
        volume: field(&["volume"]),
        issue: field(&["number", "issue"]),
        pages: field(&["pages"]).replace('–', "-"),
        doi: doi::parse(&raw(&["doi"]).replace(['\\', '{', '}'], "")).unwrap_or_default(),
        arxiv: if is_of_arxiv { field(&["eprint"]) } else { String::new() },
        summary: text(&["abstract"], 6000),
        ..Paper::default()
    };
    Entry { paper, files: files(raw(&["file"])) }
}
