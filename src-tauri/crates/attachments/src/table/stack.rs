//! Stacks the files of a folder or a ZIP into one table.
//!
//! Each file's header and last row are found on their own. Its cells stay as they are written, so that decimal marks,
//! dates and codes are judged from all the files together.

use std::path::Path;

use csv::ByteRecord;
use host::archives::Archive;
use study::{StorageContext, TableOptions};

use super::layout::Layout;
use super::problem::{Parsed, Problem};
use super::source::{Batcher, Sink, Source, TableFormat};
use super::{Located, locate};
use crate::folder::MAX_FOLDER_FILES;

const LISTED_FILES: usize = 10;

pub fn open(path: &Path, options: &TableOptions) -> Parsed<(Source, Layout)> {
    let mut archive = Archive::open(path)?;
    archive.drop_clutter();
    if let Some(hazard) = archive.hazards().into_iter().next() {
        return Err(hazard.into());
    } else if archive.members.len() > MAX_FOLDER_FILES {
        return Err(Problem::limit(format!("It is past the limit of {MAX_FOLDER_FILES} files for a stack.")));
    }
    let root_length = archive.root().map_or(0, |root| root.len() + 1);
    let mut names: Vec<_> = archive.members.iter().map(|member| member.path[root_length..].to_owned()).collect();
    names.sort();
    let scratch = tempfile::tempdir().storage("stack a folder's tables")?;
    let folder = scratch.path().join("files");
    host::create_private_folder(&folder)?;
    archive.unpack(&folder)?;

    let options = TableOptions { stack: false, ..options.clone() };
    let (mut parts, mut others, mut notes, mut width) = (Vec::new(), Vec::new(), Vec::new(), 0usize);
    for name in names {
        let path = folder.join(&name);
        let located = TableFormat::of(&path, &name, &options)?.map(|format| locate(&path, format, &options));
        let Some(Located { source, layout, survey, .. }) =
            located.transpose().map_err(|problem| problem.in_file(&name))?.flatten()
        else {
            others.push(name);
            continue;
        };
        if let Some((first, _, first_layout)) = parts.first() {
            check_alike((first, first_layout), (&name, &layout))?;
        }
        let (comments, hidden) = (survey.skipped.comments, survey.skipped.hidden);
        let skipped = [
            (comments > 0).then(|| format!("Comment lines among the data, left out: {comments}.")),
            (hidden > 0).then(|| format!("Rows that the sheet hides: {hidden}.")),
        ];
        for note in source.notes.iter().chain(&layout.notes).chain(skipped.iter().flatten()) {
            if !notes.iter().any(|(known, _)| known == note) {
                notes.push((note.clone(), name.clone()));
            }
        }
        width = width.max(survey.columns.len()).max(layout.width());
        parts.push((name, source, layout));
    }
    let Some((_, first, first_layout)) = parts.first() else {
        return Err(Problem::unreadable("None of its files is a table.", "Leave the option stack out."));
    };
    let mut source = Source::new("Stacked tables", first.shape.clone(), Vec::new(), Box::new(|_| Ok(())));
    let layout = Layout::of_stack(&source, first_layout, width);
    let (count, column) = (parts.len(), layout.name(width));
    source.notes.push(format!(
        "The rows of {count} files are stacked in order of name, and column {column:?} names each row's file."
    ));
    if !others.is_empty() {
        let listed = &others[..others.len().min(LISTED_FILES)];
        source.notes.push(format!("Files that are not tables, left out: {}, such as {listed:?}.", others.len()));
    }
    source.notes.extend(notes.iter().take(LISTED_FILES).map(|(note, name)| format!("First in {name:?}: {note}")));
    let more = notes.len().saturating_sub(LISTED_FILES);
    source.notes.extend((more > 0).then(|| format!("Further notes on single files: {more}.")));
    source.scan = Box::new(move |sink: Sink| {
        // The files last as long as the source.
        let _ = &scratch;
        let (mut batcher, mut line, mut is_wanted) = (Batcher::new(sink), 0, true);
        for (name, source, layout) in &parts {
            (source.scan)(&mut |batch| {
                layout.rows.each_data_row(&batch, |_, cells| {
                    let cells = (0..width).map(|index| cells.get(index).unwrap_or_default());
                    line += 1;
                    is_wanted =
                        is_wanted && batcher.push(line, ByteRecord::from_iter(cells.chain([name.as_bytes()])))?;
                    Ok(())
                })?;
                Ok(is_wanted)
            })?;
        }
        if is_wanted { batcher.flush().map(drop) } else { Ok(()) }
    });
    Ok((source, layout))
}

fn check_alike((first, ours): (&String, &Layout), (name, theirs): (&String, &Layout)) -> Parsed<()> {
    let name_at = |layout: &Layout, index: usize| (index < layout.width()).then(|| layout.name(index));
    let differs = |&index: &usize| name_at(ours, index) != name_at(theirs, index);
    let cause = if let Some(index) = (0..ours.width().max(theirs.width())).find(differs) {
        let show = |layout| name_at(layout, index).map_or("lacking".to_owned(), |name| format!("{name:?}"));
        format!("Column {} is {} in {first:?}, and {} in {name:?}.", index + 1, show(ours), show(theirs))
    } else if !ours.rows.shape.is_like(&theirs.rows.shape) {
        format!("{first:?} and {name:?} differ in their format or their separator.")
    } else {
        return Ok(());
    };
    Err(Problem::unreadable(cause, "Only files of one layout are stacked. Move the others out of the folder."))
}
