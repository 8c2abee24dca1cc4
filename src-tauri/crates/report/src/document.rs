//! The report, as Markdown and as one self-contained page. Its numbers come from the evaluator's record.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use study::{Candidate, Failure, History, Result};

use crate::record::Record;
use crate::templates;

/// The table of what was tried is for reading. The log has the rest.
const LISTED_CANDIDATES: usize = 100;

/// A figure as the report shows it.
pub struct Plot {
    /// Of its file.
    pub name: String,
    pub svg: String,
    pub caption: String,
}

/// The report's files by name. With no record, they have none of the evaluator's tables.
pub fn files(history: &History, record: Option<&Record>, plots: &[Plot]) -> Result<[(&'static str, String); 2]> {
    let run = history.run().ok_or_else(|| Failure::internal("Only a run has a report."))?;
    let verdict = history.verdict.as_ref();
    let (status, failure) = history.closing.clone().unzip();
    let scores = verdict.map_or(&[][..], |verdict| &verdict.scores);
    let criterion_of = |name: &str| {
        history.criteria().iter().find(|it| it.metric == name).map(|it| format!("{} {}", it.op.in_words(), it.value))
    };
    let metrics: Vec<_> = history
        .metrics(scores)
        .into_iter()
        .map(|it| json!({"criterion": criterion_of(&it.score.name), "score": it}))
        .collect();
    let inputs = run.inputs.iter().map(|(name, input)| {
        let profile = &input.attachment.profile;
        let shape = profile.table.as_ref().map(|table| (table.rows, table.columns.len()));
        json!({"name": name, "file": input.attachment.name, "shape": shape, "size": profile.size, "sha256": profile.sha256, "notes": profile.notes})
    });
    let facts = json!({
        "state": history.run_state(run, 0),
        "status": status,
        "failure": failure.flatten(),
        "evaluator": record.as_ref().map(|record| &record.evaluator),
        "record_sha256": verdict.and_then(|it| history.artifacts.get(it.record.as_ref()?)).map(|record| &record.sha256),
        "metrics": metrics,
        "plots": plots.iter().map(|plot| json!({"name": plot.name, "caption": plot.caption})).collect::<Vec<_>>(),
        "tables": record.as_ref().map_or(&[][..], |record| &record.tables),
        "has_holdout": run.contract.holdout.is_some(),
        "inputs": inputs.collect::<Vec<_>>(),
        "codebook": run.contract.codebook_in_words(),
        "data_notes": history.preparation.as_ref().map_or(&[][..], |preparation| &preparation.notes),
        "method_notes": record.as_ref().map(|record| &record.evaluation.notes),
        "search_end": history.search_end.map(|end| end.in_words()),
        "chosen": history.chosen.as_ref().and_then(|id| history.candidates.get(id)).map(|it| describe(history, it)),
        "candidates": history.candidates.values().take(LISTED_CANDIDATES).map(|it| describe(history, it)).collect::<Vec<_>>(),
        "guidance": history.guidance,
        "assumptions": history.run().map(|run| &run.assumptions),
        "packages": history.approved_packages,
        "models": history.calls.values().map(|call| &call.record.model).collect::<indexmap::IndexSet<_>>(),
    });
    let markdown = templates::render("report.md", &facts)?;
    let body = html(&markdown, |name| plots.iter().find(|plot| plot.name == name).map(|plot| plot.svg.as_str()));
    let page = templates::render("report.html", &json!({"title": run.contract.objective, "body": body}))?;
    Ok([("report.md", markdown), ("report.html", page)])
}

fn describe(history: &History, candidate: &Candidate) -> Value {
    let proposal = &candidate.proposal;
    json!({
        "id": proposal.id,
        "origin": proposal.origin,
        "parent": proposal.parent,
        "by_model": proposal.origin.is_model(),
        "approach": proposal.approach,
        "status": candidate.status,
        "code": candidate.failure.as_ref().map(|failure| failure.code),
        "score": history.criteria().first().and_then(|criterion| criterion.score_in(&candidate.scores)),
    })
}

/// Plots go inside the page, and links point within it, so it loads nothing.
fn html<'a>(markdown: &str, plot: impl Fn(&str) -> Option<&'a str>) -> String {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).map(|mut event| {
        match &mut event {
            Event::Html(text) | Event::InlineHtml(text) => return Event::Text(text.clone()),
            Event::Start(Tag::Link { dest_url, .. }) => *dest_url = "#record".into(),
            Event::Start(Tag::Heading { id, level: pulldown_cmark::HeadingLevel::H3, .. }) => {
                *id = Some("record".into())
            }
            Event::Start(Tag::Image { dest_url, .. }) => {
                let svg = STANDARD.encode(plot(dest_url).unwrap_or_default());
                *dest_url = format!("data:image/svg+xml;base64,{svg}").into();
            }
            _ => {}
        }
        event
    });
    let mut page = String::new();
    pulldown_cmark::html::push_html(&mut page, events);
    page
}
