//! Writing the report of a run, or of a conversation's answer, from the logs and the evaluators' records.

mod accounts;
mod answer;
mod finding;
mod run;
mod study;

use ::study::{Artifact, Blob, History, Result};

pub use self::answer::{find_answer, of_answer};
pub use self::run::of_run;
use crate::document::{Block, Line};
use crate::picture::{LARGEST_PICTURE, Picture};
use crate::{references, software};

/// Reads a stored body.
pub type Read<'a> = &'a dyn Fn(&Blob) -> Result<Vec<u8>>;

fn text_of(artifact: Option<&Artifact>, read: Read) -> Result<String> {
    let bytes = artifact.map(|it| read(&it.blob())).transpose()?;
    Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
}

fn lock_of(history: &History, read: Read) -> Result<String> {
    text_of(history.artifacts.values().rev().find(|artifact| artifact.kind == "environment"), read)
}

/// What these scripts ran in, each given by its name and its code.
fn software_of(history: &History, read: Read, scripts: &[(String, String)]) -> Result<String> {
    let (in_r, in_python): (Vec<_>, Vec<_>) = scripts.iter().partition(|(name, _)| name.to_lowercase().ends_with(".r"));
    let mut named = Vec::new();
    if in_r.is_empty() || !in_python.is_empty() {
        let code: Vec<_> = in_python.iter().map(|(_, code)| code.as_str()).collect();
        named.push(software::in_words(&lock_of(history, read)?, &code.join("\n"), &history.approved_packages));
    }
    if !in_r.is_empty() {
        let locks = history.artifacts.values().filter(|artifact| artifact.kind == ::study::R_VERSIONS);
        named.push(software::r_in_words(&locks.map(|it| text_of(Some(it), read)).collect::<Result<String>>()?));
    }
    Ok(named.join(", and in "))
}

fn picture_of(name: String, artifact: &Artifact, read: Read) -> Result<Option<Picture>> {
    let is_one = Picture::is_the_name_of_one(&artifact.name) && artifact.size <= LARGEST_PICTURE;
    is_one.then(|| Ok(Picture { name, content: read(&artifact.blob())? })).transpose()
}

/// Nothing, if there is nothing to head.
fn section(level: usize, heading: &str, blocks: impl IntoIterator<Item = Block>) -> Vec<Block> {
    let mut blocks: Vec<_> = blocks.into_iter().collect();
    blocks.splice(..0, (!blocks.is_empty()).then(|| Block::Heading(level, heading.to_owned())));
    blocks
}

/// The works that an answer cites, and then the sources that these paragraphs do.
fn references(methods: &[Block], cited: &[::study::Reference]) -> Vec<Block> {
    let text =
        methods.iter().filter_map(|block| if let Block::Paragraph(line) = block { Some(line.text()) } else { None });
    let entries = references::cited_in(&text.collect::<String>());
    let entries = cited.iter().map(::study::Reference::with_its_mark).chain(entries.into_iter().map(str::to_owned));
    section(2, "References", entries.map(|entry| Block::Note(Line::from(entry))))
}

fn appendix(sections: impl IntoIterator<Item = Vec<Block>>) -> Vec<Block> {
    [Block::NewPage, Block::Heading(2, "Appendix".to_owned())]
        .into_iter()
        .chain(sections.into_iter().flatten())
        .collect()
}
