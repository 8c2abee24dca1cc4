//! The report, as Markdown and as one self-contained page. Its numbers come from the evaluator's record.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use study::{Candidate, Failure, Result, Study};

use crate::effects::Context;
use crate::kinds::Record;
use crate::templates;

/// The table of what was tried is for reading. The log has the rest.
const LISTED_CANDIDATES: usize = 100;

pub(crate) fn read_record(context: &Context) -> Result<Option<(String, Record)>> {
    let Some(id) = context.study.verdict.as_ref().and_then(|verdict| verdict.record.as_ref()) else { return Ok(None) };
    Ok(Some((id.clone(), context.blobs().read_json(&context.stored(id)?.blob())?)))
}

pub(crate) fn write(context: &Context) -> Result<()> {
    let (record_id, record) = read_record(context)?.unzip();
    let mut parents: Vec<_> = record_id.iter().cloned().collect();
    let mut plots = Vec::new();
    for figure in record.iter().flat_map(|record| &record.figures) {
        let (name, svg) = (format!("{}.svg", figure.name), figure.svg()?);
        parents.push(context.keep_bytes(&name, "figure", svg.as_bytes(), record_id.iter().cloned().collect())?.id);
        plots.push((name, svg, &figure.caption));
    }
    let [(name, markdown), (page_name, page)] = files(&context.study, record.as_ref(), &plots)?;
    let source = context.keep_bytes(name, "report", markdown.as_bytes(), parents)?;
    context.keep_bytes(page_name, "report", page.as_bytes(), vec![source.id]).map(drop)
}

/// The report's files by name, from the log alone, and so with none of the evaluator's tables and figures.
pub fn report_of_log(study: &Study) -> Result<[(&'static str, String); 2]> {
    files(study, None, &[])
}

/// Each of `plots` is a file's name, its SVG and its caption.
fn files(
    study: &Study,
    record: Option<&Record>,
    plots: &[(String, String, &String)],
) -> Result<[(&'static str, String); 2]> {
    let run = study.run().ok_or_else(|| Failure::internal("Only a run has a report."))?;
    let verdict = study.verdict.as_ref();
    let (status, failure) = study.closing.clone().unzip();
    let scores = verdict.map_or(&[][..], |verdict| &verdict.scores);
    let criterion_of = |name: &str| {
        study.criteria().iter().find(|it| it.metric == name).map(|it| format!("{} {}", it.op.in_words(), it.value))
    };
    let metrics: Vec<_> = study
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
        "state": study.run_state(run, 0),
        "status": status,
        "failure": failure.flatten(),
        "evaluator": record.as_ref().map(|record| &record.evaluator),
        "record_sha256": verdict.and_then(|it| study.artifacts.get(it.record.as_ref()?)).map(|record| &record.sha256),
        "metrics": metrics,
        "plots": plots.iter().map(|(name, _, caption)| json!({"name": name, "caption": caption})).collect::<Vec<_>>(),
        "tables": record.as_ref().map_or(&[][..], |record| &record.tables),
        "has_holdout": run.contract.holdout.is_some(),
        "inputs": inputs.collect::<Vec<_>>(),
        "data_notes": study.preparation.as_ref().map_or(&[][..], |preparation| &preparation.notes),
        "method_notes": record.as_ref().map(|record| &record.evaluation.notes),
        "search_end": study.search_end.map(|end| end.in_words()),
        "chosen": study.chosen.as_ref().and_then(|id| study.candidates.get(id)).map(|it| describe(study, it)),
        "candidates": study.candidates.values().take(LISTED_CANDIDATES).map(|it| describe(study, it)).collect::<Vec<_>>(),
        "guidance": study.guidance,
        "assumptions": study.run().map(|run| &run.assumptions),
        "packages": study.approved_packages,
        "models": study.calls.values().map(|call| &call.record.model).collect::<indexmap::IndexSet<_>>(),
    });
    let markdown = templates::render("report/report.md", &facts)?;
    let body = html(&markdown, |name| plots.iter().find(|(plot, ..)| plot == name).map(|(_, svg, _)| svg.as_str()));
    let page = templates::render("report/report.html", &json!({"title": run.contract.objective, "body": body}))?;
    Ok([("report.md", markdown), ("report.html", page)])
}

fn describe(study: &Study, candidate: &Candidate) -> Value {
    let proposal = &candidate.proposal;
    json!({
        "id": proposal.id,
        "origin": proposal.origin,
        "parent": proposal.parent,
        "by_model": proposal.origin.is_model(),
        "approach": proposal.approach,
        "status": candidate.status,
        "code": candidate.failure.as_ref().map(|failure| failure.code),
        "score": study.criteria().first().and_then(|criterion| criterion.score_in(&candidate.scores)),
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
