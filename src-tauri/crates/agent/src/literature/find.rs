//! `find_papers`: a search of the library or of a service, or the record of a DOI.

use std::time::Duration;

use engine::Context;
use gate::{Class, MessagePart};
use methods::{Materials, views};
use papers::library::Library;
use papers::literature::{LAST_PAGE, PAGE_SIZE, Resolution, Service};
use serde::Deserialize;
use study::{Code, Fact, Failure, Paper, Result, Shown, ToolUse, excerpt, suggestion};
use tokio::task::block_in_place;

use super::keys::with_key;
use super::offer::{LIBRARY, sources};
use super::services::Leave;
use crate::files;
use crate::outcome::{Done, Step, arguments, plain};

const LONGEST_QUERY: usize = 500;
const TOLD_OF_AN_ABSTRACT: usize = 2000;
/// A large library is read on in the background, and searched as far as it has come.
const WAIT_FOR_NEW_FILES: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Arguments {
    query: Option<String>,
    source: Option<String>,
    page: Option<usize>,
    doi: Option<String>,
}

/// The runtime's account of what was found, and each paper with the words of it that the model is shown.
type Findings = (String, Vec<(Paper, String)>);

pub(crate) async fn find(context: &Context, used: &ToolUse) -> Result<Step> {
    let Arguments { query, source, page, doi } = arguments(&used.request.arguments)?;
    let [query, source, doi] = [query, source, doi].map(|text| text.filter(|text| !text.trim().is_empty()));
    let not_one = |text: &str| {
        Failure::invalid_request(format!("{} is no DOI.", excerpt(text, 100)), "Write it as in 10.1000/182.")
    };
    let doi = doi.map(|text| papers::doi::parse(&text).ok_or_else(|| not_one(&text))).transpose()?;
    let (query, page) = (query.unwrap_or_default(), page.unwrap_or(1).max(1));
    if doi.is_none() && (!query.contains(char::is_alphanumeric) || query.len() > LONGEST_QUERY || page > LAST_PAGE) {
        let hint = format!("Give a DOI, or a few keywords and a page up to {LAST_PAGE}.");
        return Err(Failure::invalid_request("There is nothing to search for, or too much.", hint));
    }
    let all = sources(context.folders())?;
    let source = source.map(|name| name.to_lowercase()).or(all.first().cloned()).ok_or_else(Leave::refusal)?;
    if doi.is_none() && !all.contains(&source) {
        let hint = suggestion(&source, all.iter().map(String::as_str));
        return Err(Failure::invalid_request(format!("There is no source {}.", excerpt(&source, 40)), hint));
    }
    if doi.is_none() && source == LIBRARY {
        let findings = in_library(context, &query, page).await?;
        return block_in_place(|| tell(context, findings));
    }
    let service = doi.is_none().then(|| source.parse::<Service>()).transpose()?;
    let services = match (Leave::of(context, used)?, service) {
        (Leave::Given(services), _) => services,
        (Leave::Refused, _) => return Err(Leave::refusal()),
        (Leave::Open, Some(service)) => {
            return Ok(Leave::ask(context, &format!("search {} for “{query}”", service.title())));
        }
        (Leave::Open, None) => return Ok(Leave::ask(context, &format!("look up {}", doi.unwrap_or_default()))),
    };
    let with_abstract = |paper: Paper| {
        let words = excerpt(&paper.summary, TOLD_OF_AN_ABSTRACT);
        (paper, if words.is_empty() { words } else { format!("Abstract: {words}") })
    };
    let findings = match service {
        Some(service) => {
            let found = services.recorded(services.literature.search(service, &query, page)).await??;
            let account = format!(
                "{} has {} results. Page {page} has {} of them.",
                service.title(),
                found.total,
                found.papers.len()
            );
            (account, found.papers.into_iter().map(with_abstract).collect())
        }
        None => match services.recorded(services.literature.look_up(&doi.unwrap_or_default())).await? {
            Resolution::Found(paper) => {
                ("Check that this is the work that you mean.".to_owned(), vec![with_abstract(*paper)])
            }
            Resolution::Registered => ("The DOI exists, but no service gave its record.".to_owned(), Vec::new()),
            Resolution::NoSuchDoi => ("There is no such DOI.".to_owned(), Vec::new()),
            Resolution::Unknown(cause) => {
                return Err(Failure::new(Code::LiteratureUnavailable, cause, "This says nothing against the DOI."));
            }
        },
    };
    block_in_place(|| tell(context, findings))
}

async fn in_library(context: &Context, query: &str, page: usize) -> Result<Findings> {
    let library = Library::new(context.folders());
    let searching = async {
        drop(tokio::time::timeout(WAIT_FOR_NEW_FILES, library.read(context.variables())).await);
        library.search(query, page * PAGE_SIZE, true).await
    };
    let hits = context.abandon().run_until_cancelled(searching).await;
    let hits = hits.ok_or_else(|| Failure::new(Code::JobStopped, "The search was given up.", ""))??;
    let found = hits.items.into_iter().skip((page - 1) * PAGE_SIZE).map(|hit| {
        (hit.paper, format!("{}: {}", hit.page.map_or("Record".to_owned(), |page| format!("Page {page}")), hit.passage))
    });
    let found: Vec<_> = found.collect();
    let way = if hits.by_meaning { "words and meaning" } else { "words alone" };
    let unread = if hits.unread > 0 {
        format!(" {} PDFs are still to be read, and were left out.", hits.unread)
    } else {
        String::new()
    };
    Ok((format!("The library gave {} passages, by {way}.{unread}", found.len()), found))
}

fn tell(context: &Context, (account, found): Findings) -> Result<Step> {
    let (mut papers, mut text) = (Vec::<Paper>::new(), String::new());
    for (paper, words) in found {
        let paper = with_key(context, &papers, paper);
        let mark = if paper.is_retracted { " RETRACTED" } else { "" };
        text += &format!("\n[{}]{mark} {}\n{words}\n", paper.key, paper.reference());
        if papers.iter().all(|it| it.key != paper.key) {
            papers.push(paper);
        }
    }
    // A paper may print the very table that is attached.
    let tables = files::tables(context);
    let held =
        (!tables.is_empty() && !text.is_empty()).then(|| views::held_in_text(&Materials::of(context), &tables, &text));
    let held = held.transpose()?.unwrap_or_default();
    let classes = if held.tables.is_empty() { &[Class::Documents][..] } else { &[Class::Documents, Class::CellValues] };
    let mut parts = vec![plain(&account)];
    parts.extend((!text.is_empty()).then(|| MessagePart::text(classes, text)));
    parts.extend(held.tables.iter().map(|name| plain(format!("They hold data of {name}, which you have now seen."))));
    let facts = Vec::from_iter((!held.sightings.is_empty()).then_some(Fact::Seen { sightings: held.sightings }));
    Ok(Done { facts, ..Done::new(parts, Shown::Papers { text: account, papers }) }.into())
}
