//! Checking each work that an answer cites, against its stored record or at the services.

use std::ops::ControlFlow;

use engine::Context;
use indexmap::IndexMap;
use papers::literature::Resolution;
use papers::text::{has_quotation, is_same_title};
use study::{Code, Failure, Paper, Reference, ReferenceCheck, Result, ToolUse, excerpt, suggestion};

use super::quotes;
use crate::literature::{Leave, store_text, with_key};
use crate::names::{self, paper_named};
use crate::outcome::Step;

const MOST_LOOKUPS: usize = 40;
const MOST_SEARCHED_ATTACHMENTS: usize = 10;

/// A paper's key, a DOI or an attachment's name, with the title that the model takes it to have.
pub(super) type Naming<'a> = (&'a str, Option<&'a str>);

#[derive(Clone)]
pub(super) struct Citation {
    /// What stands for it in the text.
    pub words: String,
    /// An attachment has none.
    pub reference: Option<Reference>,
    /// What the model can do about its mark.
    pub advice: Option<&'static str>,
}

pub(super) type Citations<'a> = IndexMap<Naming<'a>, Result<Citation>>;

/// Those of `cite KEY, KEY` or of `cite DOI: title`. A DOI may hold a colon or a comma, but no space.
pub(super) fn cited(reference: &str) -> Option<Vec<Naming<'_>>> {
    let named = reference.strip_prefix("cite ")?.trim();
    let named = named.strip_prefix("doi: ").unwrap_or(named);
    Some(match named.split_once(": ") {
        Some((name, title)) => vec![(name.trim(), Some(title.trim()))],
        None if papers::doi::parse(named).is_some() => vec![(named, None)],
        None => named.split([',', ';']).map(|name| (name.trim(), None)).collect(),
    })
}

/// `Break` if something has to happen first. `quoted` are the sources of the answer's quotations.
pub(super) async fn check<'a>(
    context: &Context,
    used: &ToolUse,
    text: &str,
    mut namings: Vec<Naming<'a>>,
    quoted: Vec<&'a str>,
) -> Result<ControlFlow<Step, Citations<'a>>> {
    for name in quoted.into_iter().filter(|name| paper_named(&context.history.conversation, name).is_some()) {
        if let Some(step) = store_text(context, used, name, false).await? {
            return Ok(ControlFlow::Break(step));
        }
        namings.push((name, None));
    }
    let mut citations = Citations::new();
    if namings.is_empty() {
        return Ok(ControlFlow::Continue(citations));
    }
    let (leave, mut resolutions, mut fresh) = (Leave::of(context, used)?, IndexMap::new(), Vec::new());
    for (name, title) in namings {
        let known = paper_named(&context.history.conversation, name);
        // A record of the user's own can be mistaken, and knows of no retraction.
        let doi = match known {
            Some(paper) => Some(paper.doi.clone()).filter(|doi| !doi.is_empty() && !paper.library_id.is_empty()),
            None => papers::doi::parse(name),
        };
        if let Some(doi) = doi.as_ref().filter(|doi| !resolutions.contains_key(*doi)) {
            let resolution = match &leave {
                Leave::Open if known.is_none() => {
                    return Ok(ControlFlow::Break(Leave::ask(
                        context,
                        &format!("cite {doi}, which has to be looked up"),
                    )));
                }
                Leave::Given(_) if resolutions.len() >= MOST_LOOKUPS => {
                    Resolution::Unknown("The answer has too many DOIs.".to_owned())
                }
                Leave::Given(services) => services.recorded(services.literature.look_up(doi)).await?,
                _ => Resolution::Unknown(Leave::refusal().message),
            };
            resolutions.insert(doi.clone(), resolution);
        }
        let citation = match (known, doi.map(|doi| (&resolutions[&doi], doi))) {
            (Some(paper), resolved) => Ok(of_known(paper, title, resolved.map(|(resolution, _)| resolution))),
            (None, Some((Resolution::Found(paper), doi))) => {
                let paper = with_key(context, &fresh, (**paper).clone());
                fresh.push(paper.clone());
                let has_its_title = has_quotation(text, "", &paper.title);
                let is_meant = title.is_some() || has_its_title || given_in(context, &doi).await.is_some();
                Ok(of_new(paper, title, is_meant))
            }
            (None, Some((resolution, doi))) => Ok(of_no_record(context, &doi, resolution).await),
            (None, None) => of_attachment(context, name),
        };
        citations.insert((name, title), citation);
    }
    Ok(ControlFlow::Continue(citations))
}

fn of_record(paper: Paper, check: ReferenceCheck, remark: Option<String>, advice: Option<&'static str>) -> Citation {
    let words = paper.citation();
    Citation {
        words,
        advice,
        reference: Some(Reference { text: paper.reference(), check, remark, paper: Some(paper) }),
    }
}

/// By its retraction, or by a title that is not its own.
fn judged(paper: Paper, title: Option<&str>, knew_of_retraction: bool) -> Citation {
    let other =
        title.filter(|title| !paper.title.is_empty() && !paper.doi.is_empty() && !is_same_title(title, &paper.title));
    if let Some(title) = other {
        let remark =
            format!("doi:{} is the DOI of “{}”, and not of “{}”.", paper.doi, paper.title, excerpt(title, 300));
        let words = format!("doi:{}", paper.doi);
        let advice = Some("Search for the work that you mean, or leave it out.");
        return Citation { words, ..of_record(paper, ReferenceCheck::OtherTitle, Some(remark), advice) };
    }
    if !paper.is_retracted {
        return of_record(paper, ReferenceCheck::Found, None, None);
    }
    let remark = format!("{}, “{}”, has been retracted.", paper.citation(), paper.title);
    of_record(paper, ReferenceCheck::Retracted, Some(remark), (!knew_of_retraction).then_some("Rest no claim on it."))
}

fn of_known(paper: &Paper, title: Option<&str>, resolution: Option<&Resolution>) -> Citation {
    let marked = |check, what: &str| {
        let remark = format!("Your library gives {} the DOI {}, which {what}.", paper.citation(), paper.doi);
        of_record(Paper { doi: String::new(), ..paper.clone() }, check, Some(remark), None)
    };
    match resolution {
        Some(Resolution::NoSuchDoi) => marked(ReferenceCheck::NoSuchDoi, "does not exist"),
        Some(Resolution::Found(found)) if !found.title.is_empty() && !is_same_title(&found.title, &paper.title) => {
            marked(ReferenceCheck::OtherTitle, &format!("is that of “{}”", found.title))
        }
        Some(Resolution::Found(found)) => judged(
            Paper { is_retracted: found.is_retracted || paper.is_retracted, ..paper.clone() },
            title,
            paper.is_retracted,
        ),
        _ => judged(paper.clone(), title, true),
    }
}

/// A DOI that a model recalls often exists, and belongs to another work than it has in mind.
fn of_new(paper: Paper, title: Option<&str>, is_meant: bool) -> Citation {
    if paper.title.is_empty() && !paper.is_retracted {
        let remark = format!("doi:{} exists, but its record has no title to check it by.", paper.doi);
        return of_record(paper, ReferenceCheck::Unchecked, Some(remark), None);
    }
    if is_meant || paper.is_retracted {
        return judged(paper, title, false);
    }
    let remark =
        format!("The model gave doi:{} without having looked it up. It is the DOI of “{}”.", paper.doi, paper.title);
    of_record(
        paper,
        ReferenceCheck::Unchecked,
        Some(remark),
        Some("If that is the work that you mean, write {{cite DOI: its title}}."),
    )
}

async fn of_no_record(context: &Context, doi: &str, resolution: &Resolution) -> Citation {
    let words = format!("doi:{doi}");
    let (check, mut remark, advice) = match resolution {
        Resolution::NoSuchDoi => (
            ReferenceCheck::NoSuchDoi,
            format!("{words} does not exist."),
            Some("Search for the work, or leave it out."),
        ),
        Resolution::Unknown(cause) => {
            (ReferenceCheck::Unchecked, format!("{words} could not be checked. {cause}"), None)
        }
        _ => (ReferenceCheck::Unchecked, format!("{words} exists, but no service gave its record."), None),
    };
    remark += &given_in(context, doi).await.map(|place| format!(" It stands in {place}.")).unwrap_or_default();
    Citation {
        reference: Some(Reference { text: words.clone(), check, remark: Some(remark), paper: None }),
        words,
        advice,
    }
}

fn of_attachment(context: &Context, name: &str) -> Result<Citation> {
    let conversation = &context.history.conversation;
    let found = names::find(&names::of(&conversation.attachments), name).map(|named| named.attachment.name.clone());
    found.map(|words| Citation { words, reference: None, advice: None }).map_err(|_| {
        let hint = suggestion(name, conversation.papers().map(|paper| paper.key.as_str()));
        Failure::new(Code::NotFound, format!("No paper that was found has the key {}.", excerpt(name, 80)), hint)
    })
}

/// Where the user has given a DOI, so that it is not of the model's making.
async fn given_in(context: &Context, doi: &str) -> Option<String> {
    let conversation = &context.history.conversation;
    if conversation.user_words().any(|text| text.to_lowercase().contains(doi)) {
        return Some("your message".to_owned());
    }
    let all = names::of(&conversation.attachments);
    let documents = all.iter().filter(|it| !it.is_table() && it.attachment.profile.bundle.is_none());
    let documents: Vec<_> = documents.take(MOST_SEARCHED_ATTACHMENTS).map(|it| it.name.clone()).collect();
    for name in documents {
        if quotes::place_of(context, &name, doi).await.is_ok() {
            return Some(name);
        }
    }
    None
}
