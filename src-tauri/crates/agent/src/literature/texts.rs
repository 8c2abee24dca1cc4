//! Storing a paper's full text with the conversation, so that it is read and quoted as an attachment is.

use engine::Context;
use papers::library::Library;
use papers::literature::FullText;
use study::{Fact, Result, ToolUse};
use tokio::task::block_in_place;

use super::services::Leave;
use crate::files::{PAPER, text_of_paper};
use crate::names::paper_named;
use crate::outcome::Step;

/// What has to happen before the paper of this name can be read. `None` if it is no paper, or is stored, or could only
/// be had from a service and that is not `wanted_online`.
pub(crate) async fn store_text(
    context: &Context,
    used: &ToolUse,
    name: &str,
    wanted_online: bool,
) -> Result<Option<Step>> {
    let Some(paper) =
        paper_named(&context.history.conversation, name).filter(|paper| text_of_paper(context, &paper.key).is_none())
    else {
        return Ok(None);
    };
    let own = (!paper.library_id.is_empty()).then(|| block_in_place(|| Library::new(context.folders()).file_of(paper)));
    let (ending, blob) = match own.transpose()?.flatten().and_then(|file| std::fs::File::open(file).ok()) {
        Some(file) => ("pdf", block_in_place(|| context.blobs().put(file))?),
        None if !wanted_online => return Ok(None),
        None => {
            let services = match Leave::of(context, used)? {
                Leave::Given(services) => services,
                Leave::Open => {
                    return Ok(Some(Leave::ask(context, &format!("fetch an open copy of “{}”", paper.title))));
                }
                Leave::Refused => return Err(Leave::refusal()),
            };
            let (ending, content) = match services.recorded(services.literature.full_text(paper)).await?? {
                FullText::Pdf(content) => ("pdf", content),
                FullText::Text(text) => ("txt", text.into_bytes()),
            };
            (ending, block_in_place(|| context.blobs().put(content.as_slice()))?)
        }
    };
    let stored = engine::artifact(Some(&context.id), &format!("{}.{ending}", paper.key), PAPER, blob, Vec::new());
    Ok(Some(Step::Again(vec![Fact::ArtifactStored(stored)])))
}
