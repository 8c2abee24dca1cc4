//! Finding the file that the model names, and whether it holds a table's data.

use std::path::{Path, PathBuf};

use attachments::CellRange;
use engine::Context;
use jobs::{DocumentContent, DocumentRequest, DocumentView, Input};
use methods::Materials;
use methods::views::{self, Held};
use study::{Artifact, Attachment, Code, Failure, Result, StorageContext};
use tokio::task::block_in_place;

use crate::names::{self, Named};

pub(crate) fn tables(context: &Context) -> Vec<&Attachment> {
    context.history.conversation.attachments.iter().filter(|it| it.profile.table.is_some()).collect()
}

/// Whether two tables come from one file, and no ranges tell them apart.
pub(crate) fn may_overlap(one: &Attachment, other: &Attachment) -> bool {
    let sheets = one.profile.table.as_ref().zip(other.profile.table.as_ref());
    let ranges = CellRange::of(&one.options).zip(CellRange::of(&other.options));
    one.origin() == other.origin()
        && sheets.is_some_and(|(one, other)| one.sheet == other.sheet)
        && ranges.is_none_or(|(one, other)| one.overlaps(&other))
}

/// Such a part can be one group's rows, whose values even a blind view shows. A table less its totals is none.
pub(crate) fn is_a_part(part: &Attachment, whole: &Attachment) -> bool {
    let rows = |it: &Attachment| it.profile.table.as_ref().map_or(0, |table| table.rows);
    may_overlap(part, whole) && 4 * rows(part) <= 3 * rows(whole)
}

/// Which of the attached tables code could read in this file or folder, or in any that is yet to be made from it.
pub(crate) async fn held_in(context: &Context, named: &Named<'_>) -> Result<Held> {
    let mut held = found_in(context, named).await?;
    let made = tables(context).into_iter().filter(|table| table.origin() == named.attachment.origin());
    held.tables.extend(made.map(|table| table.name.clone()).filter(|it| !held.tables.contains(it)).collect::<Vec<_>>());
    held.sightings.push(views::seen_file(named.attachment));
    Ok(held)
}

async fn found_in(context: &Context, named: &Named<'_>) -> Result<Held> {
    let (tables, path) = (tables(context), context.staging().content(named.attachment));
    if tables.is_empty() {
        return Ok(Held::default());
    }
    if named.attachment.profile.format != "PDF" {
        return block_in_place(|| views::held_in_files(&Materials::of(context), &tables, &path));
    }
    let (file, view) = (Input { name: named.name.clone(), path }, DocumentView::Text { most_pages: usize::MAX });
    let text = match context.read_document(DocumentRequest { file, page: 1, view }).await.map(|it| it.content) {
        Ok(DocumentContent::Pages(pages)) => pages.into_iter().map(|page| page.text + "\n").collect(),
        Err(failure) if context.abandon().is_cancelled() => return Err(failure),
        // What the reader cannot open, code cannot either.
        _ => String::new(),
    };
    block_in_place(|| views::held_in_text(&Materials::of(context), &tables, &text))
}

/// An attachment that is no table, as code is to find it.
pub(crate) fn lay_out(context: &Context, named: &Named, scratch: &Path) -> Result<PathBuf> {
    let (original, place) = (context.staging().content(named.attachment), scratch.join("laid-out"));
    if named.attachment.linked || named.attachment.profile.bundle.is_none() {
        return Ok(original);
    }
    attachments::lay_out(&original, &named.attachment.profile, &place).map(|()| place)
}

/// A file that a cell, a study or `predict` left, with the id of the log that holds it and the position of its entry.
pub(crate) fn made<'a>(context: &'a Context, name: &str) -> Option<(&'a str, Artifact, usize)> {
    let (history, name) = (&context.history, name.trim_start_matches("./"));
    let name = name.strip_prefix("outputs/").or(name.strip_prefix("inputs/")).unwrap_or(name);
    history.conversation.entries.iter().enumerate().rev().find_map(|(index, entry)| match entry.shown()? {
        study::Shown::Cell(cell) => {
            let mut left = cell.figures.iter().chain(&cell.files).filter_map(|id| history.artifacts.get(id));
            left.find(|file| file.name == name).map(|file| (history.id.as_str(), file.clone(), index))
        }
        study::Shown::Study(study) => {
            let name = name.strip_prefix(&study.name)?.strip_prefix('/')?;
            study.files.iter().find(|file| file.name == name).map(|file| (study.run_id.as_str(), file.clone(), index))
        }
        _ if entry.tool()?.request.tool == "predict" => {
            let is_it = |file: &&Artifact| file.name == name && name.ends_with(PREDICTIONS);
            history.artifacts.values().rfind(is_it).map(|file| (history.id.as_str(), file.clone(), index))
        }
        _ => None,
    })
}

/// How the name of the file that `predict` leaves ends.
pub(crate) const PREDICTIONS: &str = ".predictions.csv";

/// The kind of the artifact that holds a paper's full text.
pub(crate) const PAPER: &str = "paper";

/// The stored full text of a paper that the conversation has found.
pub(crate) fn text_of_paper<'a>(context: &'a Context, name: &str) -> Option<&'a Artifact> {
    let key = &names::paper_named(&context.history.conversation, name)?.key;
    let is_it =
        |file: &&Artifact| file.kind == PAPER && file.name.rsplit_once('.').is_some_and(|(stem, _)| stem == key);
    context.history.artifacts.values().find(is_it)
}

/// Where a file can be read, and whether it was attached. A paper counts as attached.
pub(crate) fn locate(context: &Context, name: &str, scratch: &Path) -> Result<(PathBuf, bool)> {
    let all = names::of(&context.history.conversation.attachments);
    let whole = names::find(&all, name);
    if let Ok(named) = &whole {
        return Ok((context.staging().content(named.attachment), true));
    }
    if let Some(file) = text_of_paper(context, name) {
        return Ok((context.blobs().verified_path(&file.blob())?, true));
    }
    if let Some((_, file, _)) = made(context, name) {
        return Ok((context.blobs().verified_path(&file.blob())?, false));
    }
    let mut records = context.history.conversation.studies().rev();
    if let Some((_, study)) =
        records.find(|(_, it)| name.trim_start_matches("inputs/") == format!("{}/record.json", it.name))
    {
        return Ok((context.blobs().verified_path(&study.record)?, false));
    }
    let Some((folder, within)) = name.trim_start_matches("inputs/").split_once('/') else {
        return whole.map(|_| Default::default());
    };
    let root = host::real_path(&lay_out(context, names::find(&all, folder)?, scratch)?).storage("read a folder")?;
    // A linked folder may hold links to anywhere.
    let found = host::real_path(root.join(within)).ok();
    let found = found.filter(|path| path.starts_with(&root) && path.is_file());
    let missing =
        || Failure::new(Code::NotFound, format!("{folder} has no file {within}."), "List the folder in code.");
    found.map(|path| (path, true)).ok_or_else(missing)
}
