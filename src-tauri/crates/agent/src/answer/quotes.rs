//! Finding a quotation in the document that it is said to come from.

use engine::Context;
use jobs::{DocumentContent, DocumentRequest, DocumentView, Input};
use study::{Code, Failure, Result};
use tokio::task::block_in_place;

use crate::files;

/// Spaces, dashes and quotation marks differ with how a page was laid out.
fn comparable(text: &str) -> String {
    text.to_lowercase().chars().filter(|it| it.is_alphanumeric() || ".,%<>=+".contains(*it)).collect()
}

/// The number of the page on which the passage begins.
pub(super) async fn page_of(context: &Context, file: &str, passage: &str) -> Result<usize> {
    let (scratch, wanted) = (context.blobs().scratch()?, comparable(passage));
    let (path, is_attached) = block_in_place(|| files::locate(context, file, scratch.path()))?;
    let (mut page, mut count) = (1, usize::from(is_attached && !wanted.is_empty()));
    while page <= count {
        let file = Input { name: file.to_owned(), path: path.clone() };
        let document = context
            .read_document(DocumentRequest { file, page, view: DocumentView::Text { most_pages: usize::MAX } })
            .await?;
        let DocumentContent::Pages(pages) = document.content else { break };
        let texts: Vec<_> = pages.iter().map(|page| comparable(&page.text)).collect();
        for (place, text) in texts.iter().enumerate() {
            let with_next = [text.as_str(), texts.get(place + 1).map_or("", String::as_str)].concat();
            if with_next.find(&wanted).is_some_and(|start| start < text.len()) {
                return Ok(pages[place].number);
            }
        }
        (page, count) = (page + pages.len().max(1), document.page_count);
    }
    let message = format!("The attachment {file} does not have the words \"{}\".", study::excerpt(passage, 200));
    Err(Failure::new(Code::NotFound, message, "Quote it exactly."))
}
