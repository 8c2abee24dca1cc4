//! OpenAlex, Crossref, Europe PMC, arXiv and the DOI system. Whether they may be asked is for the caller to settle.

mod fetch;
mod jats;
mod key;
mod pace;
mod records;
mod settings;
mod xml;

use std::time::Instant;

use host::{Folders, Settings, Variables};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use study::{Code, Failure, Paper, Result};
use utoipa::ToSchema;

pub use self::fetch::Exchange;
use self::fetch::{Fetcher, unavailable};
pub use self::key::OpenAlexKey;
pub use self::settings::{Access, LiteratureSettings, Service, ServiceView};
use self::xml::Node;

pub const PAGE_SIZE: usize = 8;
pub const LAST_PAGE: usize = 10;
/// That of the DOI Handbook.
const LASTING_DOI: &str = "10.1000/182";

pub struct Literature(Fetcher);

pub struct Found {
    pub papers: Vec<Paper>,
    pub total: u64,
}

pub enum Resolution {
    Found(Box<Paper>),
    /// The DOI system has it, and no service that answered has its record.
    Registered,
    NoSuchDoi,
    /// Why nobody could say.
    Unknown(String),
}

pub enum FullText {
    Pdf(Vec<u8>),
    Text(String),
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = LiteratureTest)]
pub struct ServiceTest {
    pub service: Service,
    pub ok: bool,
    pub milliseconds: u64,
    pub failure: Option<Failure>,
}

impl Literature {
    pub fn new(folders: &Folders, variables: Variables) -> Result<Self> {
        let settings = Settings::new(folders).read()?;
        let (exchanges, away) = Default::default();
        Ok(Self(Fetcher { folders: folders.clone(), variables, settings, exchanges, away }))
    }

    pub fn settings(&self) -> &LiteratureSettings {
        &self.0.settings
    }

    /// The requests since this was last called.
    pub fn take_exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.0.exchanges.lock())
    }

    /// `page` counts from 1 to `LAST_PAGE`.
    pub async fn search(&self, service: Service, query: &str, page: usize) -> Result<Found> {
        let skipped = (page - 1) * PAGE_SIZE;
        let [size, start, page, all] = [PAGE_SIZE, skipped, page, skipped + PAGE_SIZE].map(|it| it.to_string());
        let found = |list: &Value, total: &Value, skipped, read: fn(&Value) -> Paper| {
            let papers = list.as_array()?.iter().skip(skipped).take(PAGE_SIZE).map(read).collect();
            Some(Found { papers, total: total.as_u64()? })
        };
        let found = match service {
            Service::OpenAlex => {
                let reply =
                    self.json(service, "works", &[("search", query), ("per_page", &size), ("page", &page)]).await?;
                reply.and_then(|it| found(&it["results"], &it["meta"]["count"], 0, records::of_openalex))
            }
            Service::Crossref => {
                let reply =
                    self.json(service, "works", &[("query", query), ("rows", &size), ("offset", &start)]).await?;
                reply.and_then(|it| {
                    found(&it["message"]["items"], &it["message"]["total-results"], 0, records::of_crossref)
                })
            }
            // It pages only by a cursor, so one request that takes in the earlier pages spares it several.
            Service::EuropePmc => {
                let query = [("query", query), ("format", "json"), ("resultType", "core"), ("pageSize", &all)];
                let reply = self.json(service, "search", &query).await?;
                reply
                    .and_then(|it| found(&it["resultList"]["result"], &it["hitCount"], skipped, records::of_europe_pmc))
            }
            Service::Arxiv => {
                let query = in_arxivs_terms(query);
                let query = [("search_query", query.as_str()), ("start", &start), ("max_results", &size)];
                Node::parse(&self.0.ask(service, "query", &query).await?.body).and_then(|feed| {
                    let papers = feed.all("entry").take(PAGE_SIZE).map(records::of_arxiv).collect::<Option<_>>()?;
                    Some(Found { papers, total: feed.field("totalResults").parse().ok()? })
                })
            }
            Service::Doi => return Err(Failure::invalid_request("doi.org has no search.", "Give a DOI.")),
        };
        found.ok_or_else(|| unreadable(service))
    }

    /// Only the DOI system's own word makes a DOI false: the others lack many that exist.
    pub async fn look_up(&self, doi: &str) -> Resolution {
        let mut found: Option<Paper> = None;
        for service in [Service::Crossref, Service::OpenAlex] {
            match (self.record(service, doi).await.ok().flatten(), &mut found) {
                (Some(paper), Some(found)) => found.complete_from(paper),
                (Some(paper), None) => found = Some(paper),
                (None, _) => {}
            }
        }
        if found.is_none() {
            found = self.record(Service::EuropePmc, doi).await.ok().flatten();
        }
        match found {
            Some(paper) => Resolution::Found(Box::new(Paper { doi: doi.to_owned(), ..paper })),
            None if !self.settings().uses(Service::Doi) => Resolution::Unknown("doi.org is switched off.".to_owned()),
            None => match self.is_registered(doi).await {
                Ok(true) => Resolution::Registered,
                Ok(false) => Resolution::NoSuchDoi,
                Err(failure) => Resolution::Unknown(failure.message),
            },
        }
    }

    /// The first open copy that can be had: at the places that its record names, then at those of other records.
    pub async fn full_text(&self, paper: &Paper) -> Result<FullText> {
        let (mut known, mut tried, mut causes) = (paper.clone(), Vec::new(), Vec::new());
        for service in [None, Some(Service::EuropePmc), Some(Service::OpenAlex)] {
            if let Some(service) = service.filter(|_| !paper.doi.is_empty()) {
                match self.record(service, &paper.doi).await {
                    Ok(record) => known = record.unwrap_or_default(),
                    Err(failure) => causes.push(failure.message),
                }
            }
            for (place, is_a_pdf) in [(&known.pmcid, false), (&known.pdf_url, true)] {
                if place.is_empty() || tried.contains(place) || !(is_a_pdf || self.settings().uses(Service::EuropePmc))
                {
                    continue;
                }
                tried.push(place.clone());
                match if is_a_pdf { self.pdf(place).await } else { self.article(place).await } {
                    Ok(text) => return Ok(text),
                    Err(failure) => causes.push(failure.message),
                }
            }
        }
        let message = format!("No open copy of {} could be had. {}", paper.key, causes.join(" "));
        Err(Failure::new(Code::NotFound, message.trim_end(), "Go by its abstract, or ask the scientist to attach it."))
    }

    /// Sends a fixed word, and nothing of the user's but the key or the email address that they have set.
    pub async fn test(&self, service: Service) -> ServiceTest {
        let began = Instant::now();
        let has_it = match service {
            Service::Doi => self.is_registered(LASTING_DOI).await,
            _ => self.search(service, "water", 1).await.map(|found| found.papers.iter().any(|it| !it.title.is_empty())),
        };
        let failure = has_it.and_then(|has_it| if has_it { Ok(()) } else { Err(unreadable(service)) }).err();
        ServiceTest { service, ok: failure.is_none(), milliseconds: began.elapsed().as_millis() as u64, failure }
    }

    /// `None` for a 404.
    async fn json(&self, service: Service, path: &str, query: &[(&str, &str)]) -> Result<Option<Value>> {
        let reply = self.0.ask(service, path, query).await?;
        let read = || serde_json::from_slice(&reply.body).map_err(|_| unreadable(service));
        (reply.status != StatusCode::NOT_FOUND).then(read).transpose()
    }

    async fn record(&self, service: Service, doi: &str) -> Result<Option<Paper>> {
        let paper = match service {
            _ if !self.settings().uses(service) => None,
            Service::Crossref => {
                self.json(service, &format!("works/{doi}"), &[]).await?.map(|it| records::of_crossref(&it["message"]))
            }
            Service::OpenAlex => {
                self.json(service, &format!("works/doi:{doi}"), &[]).await?.map(|it| records::of_openalex(&it))
            }
            _ => {
                let query = format!("DOI:\"{}\"", doi.replace(['"', '\\'], ""));
                self.search(service, &query, 1).await?.papers.into_iter().find(|paper| paper.doi == doi)
            }
        };
        Ok(paper.filter(|paper| !paper.doi.is_empty()))
    }

    async fn is_registered(&self, doi: &str) -> Result<bool> {
        let reply = self.0.ask(Service::Doi, &format!("handles/{doi}"), &[]).await?;
        // A proxy's own 404 has no such code.
        match serde_json::from_slice::<Value>(&reply.body).ok().and_then(|it| it["responseCode"].as_u64()) {
            Some(1 | 200) => Ok(true),
            Some(100) => Ok(false),
            _ => Err(unreadable(Service::Doi)),
        }
    }

    async fn article(&self, pmcid: &str) -> Result<FullText> {
        let reply = self.0.ask(Service::EuropePmc, &format!("{pmcid}/fullTextXML"), &[]).await?;
        let missing = || unavailable("Europe PMC does not serve its text.".to_owned());
        jats::text_of(&reply.body).filter(|_| reply.status.is_success()).map(FullText::Text).ok_or_else(missing)
    }

    async fn pdf(&self, address: &str) -> Result<FullText> {
        let body = self.0.download(address).await?.body;
        // Publishers often answer a program with a page to sign in.
        let is_one = body[..body.len().min(1024)].windows(5).any(|start| start == b"%PDF-");
        is_one
            .then_some(FullText::Pdf(body))
            .ok_or_else(|| unavailable("The address of its open copy gave no PDF.".to_owned()))
    }
}

fn unreadable(service: Service) -> Failure {
    unavailable(format!("The reply of {} cannot be read.", service.title()))
}

/// arXiv wants a field before each word or phrase, and an operator between them. A query that has its own stays.
fn in_arxivs_terms(query: &str) -> String {
    let has_a_field = |word: &str| ["all:", "ti:", "au:", "abs:", "cat:"].iter().any(|it| word.starts_with(it));
    if query.split([' ', '(']).any(has_a_field) {
        return query.to_owned();
    }
    let terms = query.split('"').enumerate().flat_map(|(place, part)| {
        let words = part.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.map(str::to_lowercase).collect();
        if place % 2 == 1 && words.len() > 1 { vec![format!("\"{}\"", words.join(" "))] } else { words }
    });
    terms.map(|term| format!("all:{term}")).collect::<Vec<_>>().join(" AND ")
}
