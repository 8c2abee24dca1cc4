//! Finding words across all studies. It reads the views and the stored files, so there is no index to keep or to purge.

use serde::{Deserialize, Serialize};
use store::{EventQuery, Listing, LogQuery};
use study::{Artifact, Entry, Failure, Filter, Response, Result, Said, Shown, View, excerpt};
use utoipa::ToSchema;

use crate::Operations;

const LONGEST_QUERY: usize = 500;
const LOGS_AT_ONCE: usize = 200;
pub(crate) const MOST_ITEMS: usize = u32::MAX as usize;
/// Of each place in one study. A search's scripts are much alike, and would crowd out other studies.
const MOST_HITS: usize = 3;
const CHARACTERS_BEFORE: usize = 30;
pub(crate) const LONGEST_EXCERPT: usize = 160;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Request,
    Report,
    Code,
    Failure,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Hit {
    pub place: Place,
    pub excerpt: String,
    /// The artifact of a report or of code.
    pub artifact: Option<String>,
    /// The entry of a conversation's message or answer.
    pub entry: Option<String>,
    /// The event of a failure.
    pub seq: Option<u64>,
}

/// A run or a conversation, with where the words occur in it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FoundStudy {
    pub run_id: Option<String>,
    pub plan_id: Option<String>,
    pub title: String,
    pub status: study::Status,
    pub hits: Vec<Hit>,
    /// It lacks some of the words, and is near them in meaning.
    #[serde(default)]
    pub by_meaning: bool,
}

impl FoundStudy {
    pub fn id(&self) -> &str {
        self.run_id.as_deref().or(self.plan_id.as_deref()).unwrap_or_default()
    }
}

/// What is needed of a run's or a plan's state.
#[derive(Deserialize)]
pub(crate) struct Heading {
    run_id: Option<String>,
    plan_id: Option<String>,
    objective: Option<String>,
    request: Option<String>,
    status: study::Status,
}

struct Words(Vec<String>);

impl Words {
    /// If the text holds them all: the line with the most of them, from a little before the first.
    fn excerpt_of(&self, text: &str) -> Option<String> {
        let small = text.to_lowercase();
        if !self.0.iter().all(|word| small.contains(word)) {
            return None;
        }
        let count = |line: &str| self.0.iter().filter(|word| line.contains(*word)).count();
        let (line, small) = text.lines().zip(small.lines()).min_by_key(|(_, small)| std::cmp::Reverse(count(small)))?;
        let first = self.0.iter().filter_map(|word| small.find(word)).min()?;
        let skipped = small[..first].chars().count().saturating_sub(CHARACTERS_BEFORE);
        let rest: String = line.chars().skip(skipped).take(2 * LONGEST_EXCERPT).collect();
        Some(format!("{}{}", if skipped > 0 { "…" } else { "" }, excerpt(rest.trim(), LONGEST_EXCERPT)))
    }
}

impl Operations {
    /// The newest first, archived ones included. It stops reading once the page is full.
    pub fn search(&self, text: &str, mut after: Option<u64>, limit: usize) -> Result<Listing<FoundStudy>> {
        let words = Words(text.split_whitespace().map(str::to_lowercase).collect());
        if words.0.is_empty() || text.len() > LONGEST_QUERY {
            return Err(Failure::invalid_request(
                "There are no words to search for, or too many.",
                "Give a few words.",
            ));
        }
        let mut rows = Vec::new();
        loop {
            let logs = self.headings(after, LOGS_AT_ONCE)?;
            if logs.is_empty() {
                return Ok(Listing { rows, has_more: false });
            }
            for (cursor, heading) in logs {
                after = Some(cursor);
                match self.search_in(heading, &words) {
                    Some(_) if rows.len() == limit => return Ok(Listing { rows, has_more: true }),
                    found => rows.extend(found.map(|found| (cursor, found))),
                }
            }
        }
    }

    /// The newest runs and conversations, archived or not, each with its cursor.
    pub(crate) fn headings(&self, after: Option<u64>, most: usize) -> Result<Vec<(u64, Heading)>> {
        let mut logs = Vec::new();
        for (runs, archived) in [(true, false), (true, true), (false, false), (false, true)] {
            let query = LogQuery { runs, archived, ..LogQuery::default() };
            logs.extend(self.services.store.logs::<Heading>(&query, after, most)?.rows);
        }
        logs.sort_by_key(|(cursor, _)| std::cmp::Reverse(*cursor));
        logs.truncate(most);
        Ok(logs)
    }

    /// A study with no hit yet, and its request and objective. The request that led to a run is found through that run.
    pub(crate) fn introduce(&self, heading: Heading) -> Option<(FoundStudy, Vec<String>)> {
        let Heading { run_id, plan_id, objective, request, status } = heading;
        let is_a_conversation = request.is_some();
        let led_to_a_run = is_a_conversation && run_id.is_some();
        let run_id = run_id.filter(|_| !is_a_conversation);
        let request = request.or_else(|| Some(self.services.store.plan_state(plan_id.as_ref()?).ok()?.request));
        let headings = request.iter().chain(&objective).filter(|_| !led_to_a_run).cloned().collect();
        let title = objective.or(request)?;
        Some((FoundStudy { run_id, plan_id, title, status, hits: Vec::new(), by_meaning: false }, headings))
    }

    /// What cannot be read, such as a damaged file or a run that has just been purged, is passed over.
    fn search_in(&self, heading: Heading, words: &Words) -> Option<FoundStudy> {
        let (study, headings) = self.introduce(heading)?;
        let (store, id, is_a_conversation) = (&self.services.store, study.id(), study.run_id.is_none());
        let hit = |place, text: &str| {
            Some(Hit { place, excerpt: words.excerpt_of(text)?, artifact: None, entry: None, seq: None })
        };
        let mut hits = Vec::from_iter(headings.iter().filter_map(|text| hit(Place::Request, text)).take(1));

        let entries = store.items::<Entry>(id, View::Entries, 1, MOST_ITEMS).ok()?.rows;
        for place in [Place::Request, Place::Report] {
            let in_entry = |(_, entry): &(u64, Entry)| {
                let (_, text) = words_of(entry).filter(|(of, _)| *of == place)?;
                Some(Hit { entry: Some(entry.id.clone()), ..hit(place, text)? })
            };
            hits.extend(entries.iter().rev().filter_map(in_entry).take(MOST_HITS));
        }
        let artifacts = store.items::<Artifact>(id, View::Artifacts, 0, MOST_ITEMS).ok()?.rows;
        // A conversation's report repeats its entries.
        for place in [Place::Report, Place::Code].into_iter().skip(usize::from(is_a_conversation)) {
            let files = artifacts.iter().rev().map(|(_, file)| file).filter(|file| place_of(file) == Some(place));
            let in_file = |file: &Artifact| {
                let found = hit(place, &std::fs::read_to_string(store.blobs.path(&file.blob())).ok()?)?;
                Some(Hit { artifact: Some(file.id.clone()), ..found })
            };
            hits.extend(files.filter_map(in_file).take(MOST_HITS));
        }
        let query =
            EventQuery { filter: Some(Filter::Failures), text: Some(words.0.join(" ")), ..EventQuery::default() };
        if store.counts(id).ok()?.failures > 0 {
            hits.extend(store.events(id, &query, MOST_HITS).ok()?.0.into_iter().map(|event| Hit {
                place: Place::Failure,
                excerpt: words.excerpt_of(&event.summary).unwrap_or_else(|| excerpt(&event.summary, LONGEST_EXCERPT)),
                artifact: None,
                entry: None,
                seq: Some(event.seq),
            }));
        }
        hits.dedup_by(|later, earlier| later.place == earlier.place && later.excerpt == earlier.excerpt);
        (!hits.is_empty()).then_some(FoundStudy { hits, ..study })
    }
}

/// What the user wrote, or the model answered.
pub(crate) fn words_of(entry: &Entry) -> Option<(Place, &str)> {
    match (&entry.said, entry.shown(), entry.tool().and_then(|used| used.response.as_ref())) {
        (Said::User { text, .. }, ..) | (.., Some(Response::Answered { text: Some(text) })) => {
            Some((Place::Request, text))
        }
        (_, Some(Shown::Answer(answer)), _) => Some((Place::Report, &answer.text)),
        _ => None,
    }
}

fn place_of(artifact: &Artifact) -> Option<Place> {
    match (artifact.kind.as_str(), artifact.name.as_str()) {
        ("report", "report.md") => Some(Place::Report),
        ("script" | "adapter", _) => Some(Place::Code),
        _ => None,
    }
}
