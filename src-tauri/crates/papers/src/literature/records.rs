//! Each service's record of a work, as a `Paper`. Any field may be missing or null.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use study::{Author, Paper, PaperKind, excerpt};

use super::settings::Service;
use super::xml::Node;
use crate::doi;

const LONGEST_FIELD: usize = 1000;
const LONGEST_ABSTRACT: usize = 6000;
const MOST_AUTHORS: usize = 100;

/// Titles and abstracts come with HTML or JATS in them, and with a bare `<` as in "p<0.05".
fn plain(value: &Value, most: usize) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"<(/?)(?:[a-z]+:)?([a-z][a-z0-9-]*)(?: +[a-zA-Z:-]+="[^"]*")* */?>|&#?[a-zA-Z0-9]+;"#)
            .expect("the pattern is valid")
    });
    let text = MARKUP.replace_all(value.as_str().unwrap_or_default(), |found: &regex::Captures| {
        match found.get(2).map(|name| name.as_str()) {
            None => quick_xml::escape::unescape(&found[0]).map_or_else(|_| found[0].to_owned(), Into::into),
            Some("sup") if found[1].is_empty() => "^".to_owned(),
            Some("p" | "title" | "br" | "h4") => " ".to_owned(),
            Some(_) => String::new(),
        }
    });
    excerpt(&text, most)
}

fn field(value: &Value) -> String {
    plain(value, LONGEST_FIELD)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn year_of(value: &Value) -> Option<u16> {
    value.as_u64().and_then(|year| year.try_into().ok()).or_else(|| value.as_str()?.get(..4)?.parse().ok())
}

fn doi_of(value: &Value) -> String {
    value.as_str().and_then(doi::parse).unwrap_or_default()
}

fn authors(all: impl Iterator<Item = Author>) -> Vec<Author> {
    all.filter(|author| !author.family.is_empty()).take(MOST_AUTHORS).collect()
}

fn author(family: &Value, given: &Value, group: &Value) -> Author {
    Author { family: field(if family.is_string() { family } else { group }), given: field(given) }
}

pub(super) fn of_openalex(work: &Value) -> Paper {
    let index = work["abstract_inverted_index"].as_object().into_iter().flatten();
    let mut words: Vec<_> =
        index.flat_map(|(word, places)| items(places).map(move |at| (at.as_u64(), word.as_str()))).collect();
    words.sort_unstable();
    let summary: Vec<_> = words.into_iter().map(|(_, word)| word).collect();
    let (place, source) = (&work["biblio"], &work["primary_location"]["source"]);
    let mut pages = vec![field(&place["first_page"]), field(&place["last_page"])];
    pages.retain(|page| !page.is_empty());
    pages.dedup();
    let copies =
        [&work["best_oa_location"]].into_iter().chain(items(&work["locations"]).filter(|it| it["is_oa"] == true));
    Paper {
        title: field(&work["title"]),
        authors: authors(
            items(&work["authorships"]).map(|it| crate::text::author_named(&field(&it["author"]["display_name"]))),
        ),
        year: year_of(&work["publication_year"]),
        kind: match (work["type"].as_str(), source["type"].as_str()) {
            (Some("book"), _) => PaperKind::Book,
            (Some("book-chapter"), _) => PaperKind::Chapter,
            (_, Some("conference")) => PaperKind::Proceedings,
            (_, Some("journal")) => PaperKind::Article,
            _ => PaperKind::Other,
        },
        venue: field(&source["display_name"]),
        volume: field(&place["volume"]),
        issue: field(&place["issue"]),
        pages: pages.join("-"),
        doi: doi_of(&work["doi"]),
        pdf_url: copies
            .filter_map(|copy| copy["pdf_url"].as_str())
            .find(|it| it.len() <= LONGEST_FIELD)
            .unwrap_or_default()
            .to_owned(),
        summary: plain(&summary.join(" ").into(), LONGEST_ABSTRACT),
        is_retracted: work["is_retracted"] == true,
        source: Service::OpenAlex.title().to_owned(),
        ..Paper::default()
    }
}

pub(super) fn of_crossref(work: &Value) -> Paper {
    let titles = [field(&work["title"][0]), field(&work["subtitle"][0])];
    let titles: Vec<_> = titles.into_iter().filter(|title| !title.is_empty()).collect();
    let withdraws = |update: &Value| matches!(update["type"].as_str(), Some("retraction" | "withdrawal" | "removal"));
    Paper {
        title: titles.join(": "),
        authors: authors(items(&work["author"]).map(|it| author(&it["family"], &it["given"], &it["name"]))),
        year: year_of(&work["issued"]["date-parts"][0][0]),
        kind: match work["type"].as_str() {
            Some("journal-article") => PaperKind::Article,
            Some("proceedings-article") => PaperKind::Proceedings,
            Some("book-chapter") => PaperKind::Chapter,
            Some("book" | "monograph" | "edited-book") => PaperKind::Book,
            _ => PaperKind::Other,
        },
        venue: field(&work["container-title"][0]),
        publisher: field(&work["publisher"]),
        volume: field(&work["volume"]),
        issue: field(&work["issue"]),
        pages: field(if work["page"].is_string() { &work["page"] } else { &work["article-number"] }),
        doi: doi_of(&work["DOI"]),
        summary: plain(&work["abstract"], LONGEST_ABSTRACT),
        // `update-to` would be the notice, and not the work that it retracts.
        is_retracted: items(&work["updated-by"]).any(withdraws),
        source: Service::Crossref.title().to_owned(),
        ..Paper::default()
    }
}

pub(super) fn of_europe_pmc(result: &Value) -> Paper {
    let (journal, pmcid) = (&result["journalInfo"], field(&result["pmcid"]));
    let is_open = result["isOpenAccess"] == "Y" && pmcid.chars().all(|it| it.is_ascii_alphanumeric());
    let named = |it: &Value| author(&it["lastName"], &it["firstName"], &it["collectiveName"]);
    Paper {
        title: field(&result["title"]).trim_end_matches('.').to_owned(),
        authors: authors(items(&result["authorList"]["author"]).map(named)),
        year: year_of(&result["pubYear"]),
        kind: if journal.is_object() { PaperKind::Article } else { PaperKind::Other },
        venue: field(&journal["journal"]["title"]),
        volume: field(&journal["volume"]),
        issue: field(&journal["issue"]),
        pages: field(&result["pageInfo"]),
        doi: doi_of(&result["doi"]),
        pmcid: if is_open { pmcid } else { String::new() },
        summary: plain(&result["abstractText"], LONGEST_ABSTRACT),
        // "Retraction of Publication" is the notice.
        is_retracted: items(&result["pubTypeList"]["pubType"])
            .any(|it| field(it).eq_ignore_ascii_case("retracted publication")),
        source: Service::EuropePmc.title().to_owned(),
        ..Paper::default()
    }
}

/// `None` for the entry by which arXiv reports an error. Its `doi` is that of a journal's version, and is left out.
pub(super) fn of_arxiv(entry: &Node) -> Option<Paper> {
    let pdf = entry.all("link").find(|link| link.attribute("title") == "pdf");
    Some(Paper {
        arxiv: excerpt(entry.field("id").split_once("/abs/")?.1, 50),
        title: excerpt(&entry.field("title"), LONGEST_FIELD),
        authors: authors(entry.all("author").map(|it| crate::text::author_named(&it.field("name")))),
        year: year_of(&entry.field("published").into()),
        venue: "arXiv preprint".to_owned(),
        pdf_url: pdf.map(|link| link.attribute("href").to_owned()).unwrap_or_default(),
        summary: excerpt(&entry.field("summary"), LONGEST_ABSTRACT),
        source: Service::Arxiv.title().to_owned(),
        ..Paper::default()
    })
}
