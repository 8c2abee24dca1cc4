//! Finding a quotation in the document that it is said to come from.

use engine::Context;
use jobs::{DocumentContent, DocumentRequest, DocumentView, Input};
use papers::text::has_quotation;
use study::{Code, Failure, Result};
use tokio::task::block_in_place;

use crate::{files, names};

/// Where a quotation stands.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// That on which it begins.
    Page(usize),
    /// A part of a paper that has no pages.
    Part(&'static str),
}

/// `source` is an attachment, or a paper that the conversation has found.
pub(super) async fn place_of(context: &Context, source: &str, passage: &str) -> Result<Place> {
    let (paper, stored) =
        (names::paper_named(&context.history.conversation, source), files::text_of_paper(context, source));
    let page = if paper.is_none() || stored.is_some() { page_of(context, source, passage).await? } else { None };
    let has_no_pages = paper.is_some() && stored.is_some_and(|file| !file.name.ends_with(".pdf"));
    let in_abstract = paper.filter(|paper| has_quotation(&paper.summary, "", passage));
    let place = page.map(|page| if has_no_pages { Place::Part("full text") } else { Place::Page(page) });
    place.or(in_abstract.map(|_| Place::Part("abstract"))).ok_or_else(|| {
        let what = match (paper, stored) {
            (None, _) => "The attachment",
            (Some(_), None) => "The abstract of",
            (Some(_), Some(_)) => "The paper",
        };
        let message = format!("{what} {source} does not have the words \"{}\".", study::excerpt(passage, 200));
        Failure::new(Code::NotFound, message, "Quote it exactly.")
    })
}

async fn page_of(context: &Context, file: &str, passage: &str) -> Result<Option<usize>> {
    let scratch = context.blobs().scratch()?;
    let (path, is_attached) = block_in_place(|| files::locate(context, file, scratch.path()))?;
    let (mut page, mut count) = (1, usize::from(is_attached));
    while page <= count {
        let file = Input { name: file.to_owned(), path: path.clone() };
        let document = context
            .read_document(DocumentRequest { file, page, view: DocumentView::Text { most_pages: usize::MAX } })
            .await?;
        let DocumentContent::Pages(pages) = document.content else { break };
        for (place, own) in pages.iter().enumerate() {
            let next = pages.get(place + 1).map_or("", |next| next.text.as_str());
            if has_quotation(&own.text, next, passage) {
                return Ok(Some(own.number));
            }
        }
        (page, count) = (page + pages.len().max(1), document.page_count);
    }
    Ok(None)
}
