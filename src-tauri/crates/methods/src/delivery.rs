//! Making and checking the deliverables. A file that fails its check is not stored.

use host::archives::{PackedFile, pack};
use indexmap::IndexMap;
use jobs::{Input, Program};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};
use study::{Candidate, Code, Deliverable, Failure, Result, Score, Source, Stage, StorageContext};
use tokio::task::block_in_place;

use engine::{Context, Work};

use crate::applying::Tested;
use crate::holdout::predictor::files_of;
use crate::kinds::method_of;
use crate::tables::as_text;
use crate::templates;
use crate::{explaining, refit};
use report::Record;

const CHECK_EXAMPLE: &str = include_str!("../templates/delivery/check_example.py");

const LARGEST_TEXT: u64 = 256 << 10;
const GUIDE_SECTIONS: [&str; 4] = ["input", "output", "domain", "fallback"];

fn invalid(deliverable: Deliverable, cause: &str, hint: &str) -> Failure {
    Failure::new(Code::DeliveryInvalid, format!("The {} {cause}", deliverable.in_words()), hint)
}

/// The record of the verdict, and its artifact's id.
pub(crate) fn read_record(context: &Context) -> Result<Option<(String, Record)>> {
    let Some(id) = context.history.verdict.as_ref().and_then(|verdict| verdict.record.as_ref()) else {
        return Ok(None);
    };
    Ok(Some((id.clone(), context.blobs().read_json(&context.stored(id)?.blob())?)))
}

pub(crate) async fn deliver(context: &Context, deliverable: Deliverable, source: &Source) -> Result<()> {
    let chosen = context.history.chosen.as_ref().and_then(|id| context.history.candidates.get(id));
    let chosen = chosen.ok_or_else(|| Failure::internal("No candidate was chosen."))?;
    let Some(name) = deliverable.written_file() else {
        return match deliverable {
            Deliverable::Figure => block_in_place(|| draw_figures(context)),
            Deliverable::Table => block_in_place(|| tabulate(context)),
            Deliverable::PredictorOnAllRows => deliver_on_all_rows(context, chosen).await,
            _ => deliver_predictor(context, chosen).await,
        };
    };
    let text = block_in_place(|| text_of(context, deliverable, name, source))?;
    if deliverable == Deliverable::MinimalExample {
        run_example(context, chosen, &text).await?;
    } else {
        check_guide(&text)?;
    }
    block_in_place(|| context.keep_bytes(name, "deliverable", text.as_bytes(), chosen.outputs.clone())).map(drop)
}

fn text_of(context: &Context, deliverable: Deliverable, name: &str, source: &Source) -> Result<String> {
    let written = match source {
        Source::Job { file } if file.size > LARGEST_TEXT => {
            return Err(invalid(deliverable, "is larger than 256 KiB.", "Keep it short."));
        }
        Source::Job { file } => {
            let text = String::from_utf8(context.blobs().read(file)?);
            return text.map_err(|_| invalid(deliverable, "is not valid UTF-8.", "Write it with encoding=\"utf-8\"."));
        }
        Source::Model { answer } => context.blobs().read_json(answer)?,
        Source::Runtime => Value::Null,
    };
    if let Some(script) = written["script"].as_str() {
        return Ok(script.to_owned());
    }
    let scores = context.history.verdict.as_ref().map(|verdict| &verdict.scores);
    let facts = json!({"written": written, "data": context.preparation()?.detail, "scores": scores});
    templates::render(&format!("delivery/{name}.jinja"), &facts)
}

/// One of the runtime's own scripts, with one more file under `inputs/`.
fn script_work(script: &str, input: &str, content: &[u8], scratch: &std::path::Path) -> Result<Work> {
    let mut work = Work::new(Program::Script(script.to_owned()));
    std::fs::write(scratch.join(input), content).storage("prepare a deliverable")?;
    work.inputs.push(Input { name: input.to_owned(), path: scratch.join(input) });
    Ok(work)
}

async fn run_example(context: &Context, chosen: &Candidate, text: &str) -> Result<()> {
    let (deliverable, scratch) = (Deliverable::MinimalExample, context.blobs().scratch()?);
    let mut work = script_work(CHECK_EXAMPLE, "minimal_example.py", text.as_bytes(), scratch.path())?;
    work.inputs.splice(..0, block_in_place(|| files_of(context, chosen))?);
    let hint = "It must run beside predictor.py, with no other file, and call predict on a frame that it builds.";
    let title = "Trial of the minimal example".to_owned();
    let judge = |_: &_, outcome: &jobs::JobOutcome| match &outcome.failure {
        Some(failure) if failure.code.ends_a_run() || failure.code == Code::JobStopped => Err(failure.clone()),
        Some(failure) => Err(invalid(deliverable, &format!("failed with {} when it was run.", failure.code), hint)),
        None if outcome.outputs.iter().any(|output| output.name == "predicted") => Ok(()),
        None => Err(invalid(deliverable, "ran, but got no prediction from the predictor.", hint)),
    };
    context.run_job(title, Some(&chosen.proposal.id), work, judge).await
}

fn check_guide(text: &str) -> Result<()> {
    let (mut heading, mut in_heading, mut covered) = (String::new(), false, Vec::new());
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => (heading, in_heading) = (String::new(), true),
            Event::End(TagEnd::Heading(_)) => in_heading = false,
            Event::Text(text) | Event::Code(text) if in_heading => heading += &text.to_lowercase(),
            Event::Text(_) | Event::Code(_) => {
                covered.extend(GUIDE_SECTIONS.into_iter().filter(|it| heading.contains(it)))
            }
            _ => {}
        }
    }
    let missing: Vec<_> = GUIDE_SECTIONS.into_iter().filter(|section| !covered.contains(section)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let hint = "Give each of Input, Output, Domain and Fallback a heading with text under it.";
    Err(invalid(Deliverable::UsageGuide, &format!("says nothing of: {}.", missing.join(", ")), hint))
}

/// The tested predictor, with all that is known of its errors.
async fn measured<'a>(context: &'a Context, chosen: &Candidate) -> Result<Tested<'a>> {
    let mut tested = block_in_place(|| Tested::of(&context.history, context.blobs(), &context.while_wanted()))?;
    if tested.needs_validating() {
        match method_of(&context.run()?.contract)?.evaluate(context, chosen, Stage::Validation).await {
            // The verdict stands, and the predictor goes without intervals.
            Err(failure) if failure.code == Code::PredictorInvalid => {}
            validation => tested.take(validation?.evaluation),
        }
    }
    Ok(tested)
}

async fn deliver_predictor(context: &Context, chosen: &Candidate) -> Result<()> {
    let tested = measured(context, chosen).await?;
    if context.run()?.contract.kind()?.predicts_rows() {
        explaining::explain(context, chosen).await?;
    }
    block_in_place(|| {
        // These are kept singly too, so that a conversation's kernel finds them beside the predictor.
        for (name, content) in tested.checks()? {
            context.keep_bytes(name, "deliverable", &content, chosen.outputs.clone())?;
        }
        pack_predictor(context, chosen, &tested, files_of(context, chosen)?, None)
    })
}

async fn deliver_on_all_rows(context: &Context, chosen: &Candidate) -> Result<()> {
    let (tested, scratch) = (measured(context, chosen).await?, context.blobs().scratch()?);
    let (rows, built) = refit::build(context, chosen, true, scratch.path()).await?;
    block_in_place(|| pack_predictor(context, chosen, &tested, built, Some(rows.count)))
}

/// `all_rows` counts the rows of a fit to all of them, which is named as untested.
fn pack_predictor(
    context: &Context,
    chosen: &Candidate,
    tested: &Tested,
    built: Vec<Input>,
    all_rows: Option<usize>,
) -> Result<()> {
    let folder = if all_rows.is_some() { "untested_predictor_on_all_rows" } else { "predictor" };
    let packed = |name: &str, content: &[u8]| PackedFile::new(&format!("{folder}/{name}"), false, content);
    let mut files = IndexMap::new();
    for Input { name, path } in &built {
        files.insert(name.as_str(), packed(name, &std::fs::read(path).storage("pack a predictor")?)?);
    }
    for (name, content) in tested.checks()?.into_iter().chain(tested.instructions(all_rows)?) {
        files.insert(name, packed(name, &content)?);
    }
    let archive = pack(files.into_values().collect())?;
    context.keep_bytes(&format!("{folder}.zip"), "deliverable", &archive, chosen.outputs.clone()).map(drop)
}

fn tabulate(context: &Context) -> Result<()> {
    let (id, record) = read_record(context)?.ok_or_else(|| Failure::internal("There is no verdict."))?;
    let mut table = csv::Writer::from_writer(Vec::new());
    for score in record.evaluation.scores {
        // A name can come from a column.
        table.serialize(Score { name: as_text(&score.name), ..score }).map_err(Failure::internal)?;
    }
    let table = table.into_inner().map_err(Failure::internal)?;
    context.keep_bytes("scores.csv", "deliverable", &table, vec![id]).map(drop)
}

fn draw_figures(context: &Context) -> Result<()> {
    let (id, record) = read_record(context)?.filter(|(_, record)| !record.figures.is_empty()).ok_or_else(|| {
        invalid(
            Deliverable::Figure,
            "cannot be drawn: this kind of study has none.",
            "Leave FIGURE out of the contract.",
        )
    })?;
    for (number, figure) in (1..).zip(record.figures.iter().filter(|figure| figure.can_be_drawn())) {
        let (stem, picture) =
            (if number == 1 { "figure".to_owned() } else { format!("figure_{number}") }, figure.drawn_with_caption());
        context.keep_bytes(&format!("{stem}.svg"), "figure", &picture.content, vec![id.clone()])?;
        context.keep_bytes(&format!("{stem}.pdf"), "figure", &picture.pdf()?, vec![id.clone()])?;
    }
    Ok(())
}
