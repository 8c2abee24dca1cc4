//! `answer`: the model writes references, and the runtime fills in the numbers.

mod caveats;
mod citations;
mod grades;
mod prose;
mod quotes;
mod references;
mod writer;

use std::ops::ControlFlow;

use engine::Context;
use gate::{Class, MessagePart};
use indexmap::IndexMap;
use report::numbers;
use serde::Deserialize;
use study::{Failure, Part, Result, Said, Shown, ToolUse};
use tokio::task::block_in_place;

use self::prose::Piece;
use self::references::Source;
pub(crate) use self::references::kept_in_words;
pub use self::references::{number_in_study, number_kept};
use self::writer::Writer;
use crate::kernel;
use crate::outcome::{Done, Step, arguments, plain};

const LONGEST_ANSWER: usize = 60_000;
/// A reference that names nothing goes back this often. Any other flaw goes back once, and is then marked.
const MOST_RETURNS: usize = 2;

#[derive(Deserialize)]
struct Arguments {
    text: String,
    parts: Option<Vec<Part>>,
}

pub(crate) async fn give(context: &Context, used: &ToolUse) -> Result<Step> {
    let Arguments { text, parts } = arguments(&used.request.arguments)?;
    if text.trim().is_empty() || text.len() > LONGEST_ANSWER {
        return Err(Failure::invalid_request("The answer is empty or too long.", "Write long tables to files."));
    }
    let quoted = references_in(&text).into_iter().filter_map(writer::quotation).map(|(source, _)| source).collect();
    let citations = match citations::check(context, used, &text, cited_in(&text), quoted).await? {
        ControlFlow::Continue(citations) => citations,
        ControlFlow::Break(step) => return Ok(step),
    };
    let (mut cells, mut pages) = (Vec::new(), IndexMap::new());
    for reference in references_in(&text) {
        if let Some((file, passage)) = writer::quotation(reference) {
            pages.insert(reference, quotes::place_of(context, file, passage).await);
        } else if let Ok(found) = block_in_place(|| references::find(context, writer::filters_of(reference).0)) {
            cells.extend(matches!(found.source, Source::Cell { is_typed: false, .. }).then_some(found.index));
        }
    }
    let replayed = kernel::replay(context, &cells).await?;
    let mut writer = Writer::new(context, replayed, pages, citations);
    let (mut answer, flaws) = block_in_place(|| writer.write(&text).map(|()| writer.finish()))?;

    let conversation = &context.history.conversation;
    let of_request = || conversation.entries[conversation.request_start..].iter();
    let returns = of_request()
        .filter_map(|entry| entry.tool())
        .filter(|it| it.request.tool == "answer" && it.result.as_ref().is_some_and(|it| it.is_error))
        .count();
    let allowed = if flaws.iter().any(|flaw| flaw.is_a_gap) { MOST_RETURNS } else { usize::from(!flaws.is_empty()) };
    if returns < allowed {
        let list = |words: fn(&writer::Flaw) -> &str| {
            flaws.iter().map(|flaw| format!("\n- {}", words(flaw))).collect::<String>()
        };
        let [whole, bare] = [list(|flaw| &flaw.whole), list(|flaw| &flaw.bare)]
            .map(|list| format!("Correct these, and answer again:{list}"));
        let told = MessagePart::text(&[Class::CellValues, Class::JobOutput, Class::Documents], &whole).or(plain(bare));
        return Ok(Done { is_error: true, ..Done::new(vec![told], Shown::Note { text: whole }) }.into());
    }
    let asked = of_request()
        .filter_map(|entry| if let Said::User { text, heard: true, .. } = &entry.said { Some(text) } else { None });
    let whole = || asked.map(|text| Part { asked: text.clone(), answered: true }).collect();
    answer.parts = parts.filter(|parts| !parts.is_empty()).unwrap_or_else(whole);
    caveats::add(context, &mut answer);
    Ok(Done::new(vec![plain("The scientist has your answer.")], Shown::Answer(Box::new(answer))).into())
}

fn references_in(text: &str) -> Vec<&str> {
    let within = |piece| match piece {
        Piece::Reference(reference) => vec![reference],
        Piece::Link { caption, .. } | Piece::Code(caption, _) => references_in(caption),
        _ => Vec::new(),
    };
    prose::pieces(text).into_iter().flat_map(within).collect()
}

/// By `cite`, or by a DOI wherever it stands.
fn cited_in(text: &str) -> Vec<citations::Naming<'_>> {
    let within = |piece| match piece {
        Piece::Reference(reference) => citations::cited(reference).unwrap_or_default(),
        Piece::Doi(doi) => vec![(doi, None)],
        Piece::Code(code, _) => cited_in(code),
        Piece::Link { caption, target, .. } => {
            [cited_in(caption), Vec::from_iter(papers::doi::parse(target).map(|_| (target, None)))].concat()
        }
        _ => Vec::new(),
    };
    prose::pieces(text).into_iter().flat_map(within).collect()
}
