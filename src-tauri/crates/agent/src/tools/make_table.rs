//! `make_table`: a file's layout, and a table from it by a marking or a reading script.

use std::path::Path;

use attachments::{CellRange, Sketch, without_numbers};
use engine::{Context, ScriptedReading};
use gate::{Class, MessagePart};
use methods::views;
use serde::Deserialize;
use serde_json::json;
use study::{
    Attachment, Fact, Failure, Question, Response, Result, Shown, TableOptions, ToolUse, ViewKind, excerpt,
    is_plain_name,
};
use tokio::task::block_in_place;

use crate::files;
use crate::names::{self, Named};
use crate::outcome::{Done, Step, arguments, plain};

/// A file that is no table yet can hold either.
const OF_A_FILE: [Class; 2] = [Class::CellValues, Class::Documents];
const MOST_COLUMNS: usize = 100;
const MOST_TABLES: usize = 40;

#[derive(Deserialize)]
struct Arguments {
    file: String,
    name: Option<String>,
    options: Option<TableOptions>,
    script: Option<String>,
}

pub(super) async fn make(context: &Context, index: usize, used: &ToolUse) -> Result<Step> {
    let conversation = &context.history.conversation;
    match (&used.response, &conversation.offered) {
        (Some(Response::Answered { text: None }), Some(table)) => return Ok(made(context, table, Vec::new()).into()),
        (Some(Response::Answered { text: Some(text) }), _) => {
            let parts =
                vec![plain("The scientist turned the table down:"), MessagePart::text(&[Class::UserWords], text)];
            return Ok(Done::new(parts, Shown::Note { text: format!("Turned down: {text}") }).into());
        }
        (Some(_), _) => {
            return Ok(Done::note("The table is not used. The scientist's reply is the next message.").into());
        }
        (None, _) => {}
    }
    let Arguments { file, name, options, script } = arguments(&used.request.arguments)?;
    // The names of columns are always sent, and a marking can make names of any cells.
    if !context.privacy().map(|privacy| privacy.sample_rows && privacy.documents)? {
        let hint = "Ask the scientist to attach the file again, and to mark the table on its card.";
        return Err(Failure::invalid_request("The privacy settings withhold this file's cells from you.", hint));
    }
    let (all, options) = (names::of(&conversation.attachments), options.unwrap_or_default());
    let original = names::find(&all, &file)?;
    if options.rules.is_some() || options.as_file || options.stack || conversation.tables_made().count() >= MOST_TABLES
    {
        let hint = format!("Leave out rules, as_file and stack. A conversation makes up to {MOST_TABLES} tables.");
        return Err(Failure::invalid_request("This table cannot be made.", hint));
    }
    match script.filter(|code| !code.is_empty()) {
        Some(code) => {
            let name = new_name(context, original, name, "csv")?;
            by_script(context, index, ScriptedReading { original: original.attachment, code: &code, name, options })
                .await
        }
        None => block_in_place(|| {
            let TableOptions { sheet, separator, encoding, .. } = options.clone();
            if options == (TableOptions { sheet, separator, encoding, ..TableOptions::default() }) {
                return Ok(layout(original, &context.staging().sketch(original.attachment, options)?).into());
            }
            let ending = Path::new(&original.attachment.name).extension().unwrap_or_default().to_string_lossy();
            let name = new_name(context, original, name, &ending)?;
            by_marking(context, original.attachment, name, options).map(Step::from)
        }),
    }
}

/// The ending tells the format.
fn new_name(context: &Context, original: &Named, given: Option<String>, ending: &str) -> Result<String> {
    let stem = given.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("{}_table", original.input));
    if !is_plain_name(&stem) {
        let hint = "Use letters, digits and underscores.";
        return Err(Failure::invalid_request("This cannot be the name of a table.", hint));
    }
    let name = format!("{stem}.{ending}").trim_end_matches('.').to_owned();
    let namesake = Attachment { name, ..original.attachment.clone() };
    Ok(names::with_unique_names(&context.history.conversation.attachments, vec![namesake]).remove(0).name)
}

fn layout(original: &Named, sketch: &Sketch) -> Done {
    let cut = json!({"separator": sketch.separator, "sheet": sketch.sheet, "sheets": sketch.sheets});
    let blocks: String = sketch.blocks.iter().map(|block| format!("\n- {} {}", block.range, block.title)).collect();
    let text = format!(
        "{cut}\nEach number is shown as #, and a word among values as text. Empty lines are left out. {}\n\
         Blocks that were found:{}",
        sketch.text,
        if blocks.is_empty() { " none" } else { &blocks }
    );
    let told = MessagePart::text(&OF_A_FILE, &text).or(plain("The layout is withheld by the privacy settings."));
    Done::new(vec![told], Shown::Reading { file: original.attachment.name.clone(), text })
}

/// With no range, it is the table that the attachment is already, with its cells read in another way.
fn on_top_of(original: &Attachment, options: TableOptions) -> Result<TableOptions> {
    let TableOptions { header_row, header_rows, first_row, last_row, table, .. } = options;
    let names_lines = header_row.or(header_rows).or(first_row).or(last_row).is_some() || table.is_some();
    if original.profile.table.is_none() || names_lines {
        return Err(Failure::invalid_request("These options need a range.", "Say with range where the table is."));
    }
    let fields = [&original.options, &options].map(|options| json!(options).as_object().cloned().unwrap_or_default());
    serde_json::from_value(fields.into_iter().flatten().collect()).map_err(Failure::internal)
}

fn by_marking(context: &Context, original: &Attachment, name: String, options: TableOptions) -> Result<Done> {
    let (options, hides_its_names) = match CellRange::of(&options) {
        _ if options.range.is_none() => (on_top_of(original, options)?, false),
        range => {
            let sketch = context.staging().sketch(original, options.clone())?;
            let heading = options.header_rows.unwrap_or(1);
            let mut header = range.into_iter().flat_map(|range| (range.first_row..).take(heading as usize));
            let sheet = options.sheet.or(sketch.sheet.filter(|_| sketch.sheets.len() > 1));
            (TableOptions { sheet, ..options }, header.any(|line| !sketch.open_lines.contains(&line)))
        }
    };
    let table = match context.staging().stage_marked(original, name, options) {
        Ok(table) => table,
        // A refusal quotes cells, and tries with one range after another must not show the values.
        Err(failure) => {
            let part =
                |(index, part): (usize, &str)| if index % 2 == 1 { without_numbers(part) } else { part.to_owned() };
            let message = failure.message.split('"').enumerate().map(part).collect::<Vec<_>>().join("\"");
            return Err(Failure { message, ..failure });
        }
    };
    context.blobs().put_file(&context.staging().content(&table))?;
    // A header that the layout does not show is values, which then become names.
    let is_seen = hides_its_names || was_looked_at(context, &table);
    let sightings = Vec::from_iter(is_seen.then(|| views::seen_file(&table)));
    Ok(made(context, &table, sightings))
}

/// Whether its rows were chosen after some of them had been seen or tested.
fn was_looked_at(context: &Context, table: &Attachment) -> bool {
    let conversation = &context.history.conversation;
    names::of(&conversation.attachments).iter().filter(|other| files::may_overlap(other.attachment, table)).any(
        |other| {
            let mut views = conversation.views().filter(|view| view.table == other.name);
            views.any(|view| view.view != ViewKind::Blind || files::is_a_part(other.attachment, table))
                || conversation.studies().next().is_some()
        },
    )
}

async fn by_script(context: &Context, index: usize, reading: ScriptedReading<'_>) -> Result<Step> {
    // It can pick rows by their values, and put any of them into an error.
    let original = reading.original;
    context.record(vec![Fact::Seen { sightings: vec![views::seen_file(original)] }]).await?;
    let table = match context.read_by_script(reading).await {
        Err(failure) if !context.abandon().is_cancelled() && !super::is_beyond_the_model(failure.code) => {
            return Ok(Done::refusal(&failure, &[Class::JobOutput, Class::CellValues, Class::Documents]).into());
        }
        table => table?,
    };
    block_in_place(|| context.blobs().put_file(&context.staging().content(&table)))?;
    let id = format!("table-{}", index + 1);
    let text = format!(
        "The model's script has read {} as a table of {} rows. Each of its numbers occurs in the file. Are they in the \
         right places?",
        original.name,
        table.profile.table.as_ref().map_or(0, |table| table.rows)
    );
    let passed = Fact::QuestionAnswered { id: id.clone(), text: None };
    let asked = Fact::QuestionAsked(Question { id, text, table: Some(Box::new(table)), ..Question::default() });
    let is_alone = context.history.conversation.autonomy.assume_defaults;
    Ok(Step::Again([asked].into_iter().chain(is_alone.then_some(passed)).collect()))
}

fn made(context: &Context, table: &Attachment, sightings: Vec<String>) -> Done {
    let with_it = [&context.history.conversation.attachments[..], std::slice::from_ref(table)].concat();
    let name = names::of(&with_it).pop().map(|named| named.name).unwrap_or_default();
    let (rows, columns) = table.profile.table.as_ref().map_or((0, &[][..]), |table| (table.rows, &table.columns[..]));
    let column = |it: &study::ColumnProfile| {
        format!(
            "\n- {}: {}, {} missing",
            json!(excerpt(&it.name, 80)),
            json!(it.kind).as_str().unwrap_or_default(),
            it.missing
        )
    };
    let listed: String = columns.iter().take(MOST_COLUMNS).map(column).collect();
    let mut parts = vec![plain(format!("The table {name} has {rows} rows and {} columns:{listed}", columns.len()))];
    parts.push(MessagePart::text(&OF_A_FILE, table.profile.notes.join("\n")).or(plain("Its notes are withheld.")));
    parts.extend((!sightings.is_empty()).then(|| plain("This marking counts as seeing the file's rows.")));
    let facts = Vec::from_iter((!sightings.is_empty()).then_some(Fact::Seen { sightings }));
    Done { facts, ..Done::new(parts, Shown::Table { attachment: Box::new(table.clone()) }) }
}
