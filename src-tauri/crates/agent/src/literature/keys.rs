//! The short names by which the model reads and cites papers. None changes within a conversation.

use engine::Context;
use papers::text::is_same_title;
use study::Paper;

use crate::names;

/// Gives a paper the key that the conversation has for it, or else a new one. `fresh` are those that it has yet to record.
pub(crate) fn with_key(context: &Context, fresh: &[Paper], mut paper: Paper) -> Paper {
    let conversation = &context.history.conversation;
    let known = || conversation.papers().chain(fresh);
    // An entry of the user's may have the DOI of another work.
    let fits = |it: &Paper| it.library_id == paper.library_id || is_same_title(&it.title, &paper.title);
    if let Some(mut same) = known().rfind(|it| it.is_the_same_as(&paper) && fits(it)).cloned() {
        let key = same.key.clone();
        // The record of a preprint does not displace that of the published work.
        if paper.doi.is_empty() && !same.doi.is_empty() {
            std::mem::swap(&mut paper, &mut same);
        }
        paper.complete_from(same);
        return Paper { key, ..paper };
    }
    // The key of the user's own BibTeX file is the one that their manuscript has.
    let is_plain = (1..=80).contains(&paper.key.len())
        && paper.key.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    let (stem, attached) =
        (if is_plain { paper.key.clone() } else { papers::text::key_of(&paper) }, names::of(&conversation.attachments));
    let is_free =
        |key: &String| !known().any(|it| it.key.eq_ignore_ascii_case(key)) && names::find(&attached, key).is_err();
    let mut keys = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
    Paper { key: keys.find(is_free).unwrap_or_default(), ..paper }
}
