//! Papers as a service or the user's library describes them, and the references of an answer.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Blob;

const LISTED_AUTHORS: usize = 10;

/// A field that its source does not give is empty.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Paper {
    /// What a conversation, and a file of references, calls it.
    pub key: String,
    pub title: String,
    pub authors: Vec<Author>,
    pub year: Option<u16>,
    pub kind: PaperKind,
    /// The journal, the proceedings or the book that it is in.
    pub venue: String,
    pub publisher: String,
    pub volume: String,
    pub issue: String,
    pub pages: String,
    /// In lower case.
    pub doi: String,
    pub arxiv: String,
    /// Only if Europe PMC may serve its full text.
    pub pmcid: String,
    /// Of an open copy.
    pub pdf_url: String,
    #[serde(rename = "abstract")]
    pub summary: String,
    pub is_retracted: bool,
    /// Where this record is from.
    pub source: String,
    /// Its id in the user's library.
    pub library_id: String,
}

/// A group, or a name that its source does not divide, has no given name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Author {
    pub family: String,
    pub given: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PaperKind {
    Article,
    Proceedings,
    Chapter,
    Book,
    #[default]
    Other,
}

/// One request to a literature service, or for an open copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Lookup {
    pub service: String,
    /// Without any key.
    pub url: String,
    /// The status of the reply, or why there was none.
    pub outcome: String,
    pub reply: Option<Blob>,
}

/// A work that an answer cites.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reference {
    /// As a list of references has it.
    pub text: String,
    pub check: ReferenceCheck,
    /// Why it is marked.
    pub remark: Option<String>,
    /// The stored record. There is none for a DOI that was not found.
    pub paper: Option<Paper>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReferenceCheck {
    /// A service or the library has its record.
    Found,
    Retracted,
    /// The DOI system says that there is no such DOI.
    NoSuchDoi,
    /// The DOI belongs to a work with another title than the model gave.
    OtherTitle,
    /// Nothing speaks for it or against it, as when the services are away or not allowed.
    Unchecked,
}

impl ReferenceCheck {
    pub fn mark(self) -> Option<&'static str> {
        match self {
            Self::Found => None,
            Self::Retracted => Some("retracted"),
            Self::NoSuchDoi => Some("no such DOI"),
            Self::OtherTitle => Some("DOI of another work"),
            Self::Unchecked => Some("unchecked"),
        }
    }
}

impl Reference {
    pub fn with_its_mark(&self) -> String {
        self.check.mark().map_or_else(|| self.text.clone(), |mark| format!("{} [{mark}]", self.text))
    }
}

impl Paper {
    /// Such as "Okafor and Lind 2021".
    pub fn citation(&self) -> String {
        let who = match &self.authors[..] {
            [] => crate::excerpt(&self.title, 60),
            [one] => one.family.clone(),
            [first, second] => format!("{} and {}", first.family, second.family),
            [first, ..] => format!("{} et al.", first.family),
        };
        self.year.map_or_else(|| who.clone(), |year| format!("{who} {year}"))
    }

    /// Its entry in a list of references.
    pub fn reference(&self) -> String {
        let name = |author: &Author| {
            let initials = author.given.split([' ', '.', '-']).filter_map(|name| name.chars().next());
            format!("{} {}", author.family, initials.collect::<String>()).trim_end().to_owned()
        };
        let mut names: Vec<_> = self.authors.iter().take(LISTED_AUTHORS).map(name).collect();
        names.extend((self.authors.len() > LISTED_AUTHORS).then(|| "et al.".to_owned()));
        let within = |start: &str, text: &str, end: &str| {
            if text.is_empty() { String::new() } else { format!("{start}{text}{end}") }
        };
        let year = self.year.map(|year| format!(" ({year})")).unwrap_or_default();
        let venue = if self.venue.is_empty() { &self.publisher } else { &self.venue };
        let place = [within(" ", &self.volume, ""), within("(", &self.issue, ")"), within(", ", &self.pages, "")];
        let sentences = [names.join(", ") + &year, self.title.clone(), format!("{venue}{}", place.concat())];
        let sentences = sentences.iter().map(|it| it.trim_start_matches([' ', ','])).filter(|it| !it.is_empty());
        let ended = sentences.map(|it| if it.ends_with(['.', '?', '!']) { it.to_owned() } else { format!("{it}.") });
        let address = if self.doi.is_empty() { within("arXiv:", &self.arxiv, "") } else { format!("doi:{}", self.doi) };
        ended.chain([address]).collect::<Vec<_>>().join(" ").trim_end().to_owned()
    }

    pub fn is_the_same_as(&self, other: &Self) -> bool {
        let ids = |paper: &'_ Self| [paper.library_id.clone(), paper.doi.clone(), paper.arxiv.clone()];
        let shared = ids(self).into_iter().zip(ids(other)).find(|(own, other)| !own.is_empty() && !other.is_empty());
        shared.map_or_else(
            || {
                !self.title.is_empty()
                    && (&self.title, &self.authors, self.year) == (&other.title, &other.authors, other.year)
            },
            |(own, other)| own == other,
        )
    }

    /// Takes from another record of the same work what this one lacks.
    pub fn complete_from(&mut self, other: Self) {
        for (own, other) in [
            (&mut self.title, other.title),
            (&mut self.doi, other.doi),
            (&mut self.arxiv, other.arxiv),
            (&mut self.pmcid, other.pmcid),
            (&mut self.pdf_url, other.pdf_url),
            (&mut self.summary, other.summary),
            (&mut self.library_id, other.library_id),
        ] {
            if own.is_empty() {
                *own = other;
            }
        }
        if self.authors.is_empty() {
            self.authors = other.authors;
        }
        self.year = self.year.or(other.year);
        self.is_retracted |= other.is_retracted;
    }
}
