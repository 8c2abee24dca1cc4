//! `read`: a document by page, or a picture.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use engine::Context;
use gate::{Class, MessagePart, Picture};
use jobs::{DocumentContent, DocumentKind, DocumentPage, DocumentRequest, DocumentView, Input};
use methods::{Materials, views};
use serde::Deserialize;
use study::{Fact, Failure, Result, Shown, StorageContext, ToolUse};
use tokio::task::block_in_place;

use crate::briefing::page_on_solvers;
use crate::outcome::{Done, Step, arguments, plain};
use crate::{files, names};

const LARGEST_DRAWING: u64 = 16 << 20;
const MOST_PAGES: usize = 30;
const MOST_CHARACTERS: usize = 40_000;

#[derive(Deserialize)]
struct Arguments {
    file: String,
    page: Option<usize>,
    picture: Option<bool>,
}

pub(super) async fn read(context: &Context, used: &ToolUse) -> Result<Step> {
    let Arguments { file, page, picture } = arguments(&used.request.arguments)?;
    if file == "manual/solvers" {
        let shown = Shown::Reading { file, text: "The manual's page on solvers".to_owned() };
        return Ok(Done::new(vec![plain(page_on_solvers()?)], shown).into());
    }
    if let Some(step) = crate::literature::store_text(context, used, &file, true).await? {
        return Ok(step);
    }
    let scratch = context.blobs().scratch()?;
    let (path, is_attached) = block_in_place(|| files::locate(context, &file, scratch.path()))?;
    if !is_attached && file.ends_with(".svg") {
        return block_in_place(|| drawing(context, file, &path));
    }
    let (input, page) = (Input { name: file.clone(), path }, page.unwrap_or(1).max(1));
    let request = |view| DocumentRequest { file: input.clone(), page, view };
    let as_picture = picture == Some(true);
    let document = context
        .read_document(request(DocumentView::Text { most_pages: if as_picture { 1 } else { MOST_PAGES } }))
        .await?;

    let all = names::of(&context.history.conversation.attachments);
    let table = names::find(&all, &file).ok().filter(|named| named.is_table());
    let (count, mut pages) = (document.page_count, Vec::new());
    let picture = match document.content {
        DocumentContent::Picture(picture) => Some(picture),
        DocumentContent::Pages(read) => {
            let mut length = 0;
            let fits = |page: &DocumentPage| {
                length += page.text.len();
                length == page.text.len() || length <= MOST_CHARACTERS
            };
            pages = read.into_iter().take_while(fits).collect();
            let is_a_scan = pages.first().is_some_and(|first: &DocumentPage| first.is_scan);
            if (as_picture || is_a_scan)
                && let DocumentContent::Picture(picture) =
                    context.read_document(request(DocumentView::Picture)).await?.content
            {
                Some(picture)
            } else {
                None
            }
        }
    };
    let text: String = pages.iter().map(in_words).collect();
    let (materials, tables) = (Materials::of(context), files::tables(context));
    let mut held = views::Held::default();
    if is_attached {
        held = block_in_place(|| views::held_in_text(&materials, &tables, &text))?;
        held.sightings.extend(
            table
                .map(|it| block_in_place(|| views::seen_whole(&materials, it.attachment)))
                .transpose()?
                .into_iter()
                .flatten(),
        );
        // A script's table shows only itself, and not the rest of its original.
        let whole = names::find(&all, &file).ok().filter(|named| named.attachment.script.is_none());
        held.sightings.extend(whole.map(|named| views::seen_file(named.attachment)));
    }
    let may_hold_cells = document.kind == DocumentKind::Image || attachments::may_be_a_table(&file) || table.is_some();
    let classes = match is_attached {
        false => vec![Class::JobOutput, Class::CellValues, Class::Documents],
        true if may_hold_cells || !held.tables.is_empty() => vec![Class::Documents, Class::CellValues],
        true => vec![Class::Documents],
    };
    let last = pages.last().map_or(page, |last| last.number);
    let range =
        if last > page { format!("Pages {page} to {last} of {count}") } else { format!("Page {page} of {count}") };
    let mut parts = vec![plain(format!("{range}."))];
    parts.extend((!text.is_empty() && !as_picture).then(|| MessagePart::text(&classes, text)));
    if let Some(picture) = picture {
        let stored =
            block_in_place(|| context.keep_bytes(&format!("page-{page}.png"), "page", &picture.png, Vec::new()))?;
        parts.push(MessagePart::picture(&classes, Picture { blob: stored.blob(), media_type: "image/png".to_owned() }));
    }
    parts.extend(held.tables.iter().map(|name| plain(format!("It holds data of {name}, which you have now seen."))));
    let facts = Vec::from_iter((!held.sightings.is_empty()).then_some(Fact::Seen { sightings: held.sightings }));
    Ok(Done { facts, ..Done::new(parts, Shown::Reading { file, text: range }) }.into())
}

/// A figure that a study or a cell has left. The reader of documents would give its source.
fn drawing(context: &Context, file: String, path: &Path) -> Result<Step> {
    let mut content = Vec::new();
    File::open(path).and_then(|it| it.take(LARGEST_DRAWING).read_to_end(&mut content)).storage("read a figure")?;
    let png = report::Picture { name: file.clone(), content }.png();
    let png = png.ok_or_else(|| Failure::invalid_request(format!("{file} cannot be drawn."), "Save it as a PNG."))?;
    let blob = context.keep_bytes("drawing.png", "page", &png, Vec::new())?.blob();
    let classes = [Class::JobOutput, Class::CellValues, Class::Documents];
    let parts = vec![
        plain("The figure."),
        MessagePart::picture(&classes, Picture { blob, media_type: "image/png".to_owned() }),
    ];
    Ok(Done::new(parts, Shown::Reading { file, text: "A figure".to_owned() }).into())
}

fn in_words(page: &DocumentPage) -> String {
    let remarks = [
        (page.is_scan, ", a scan that can only be read as a picture"),
        (page.has_images && !page.is_scan, ", with images that only its picture shows"),
        (page.is_cut, ", cut short"),
    ];
    let remarks: String = remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect();
    format!("[Page {}{remarks}]\n{}\n", page.number, page.text)
}
