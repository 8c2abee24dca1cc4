//! A conversation as the model reads it. Each turn begins with all of the one before, so that caches hit.

use engine::{Chat, classes};
use gate::{AssistantTurn, ChatMessage, Class, Content, MessagePart};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use store::Blobs;
use study::{AttachmentRole, AttachmentType, History, PluginOffer, Purpose, Result, Said, Turn, excerpt};

use crate::briefing::{briefing, page_on_solvers};
use crate::names::{self, Named};
use crate::outcome::plain;
use crate::templates::part;

/// Of a wider table, the model is told the columns at both ends.
const MOST_COLUMNS: usize = 100;
const MOST_FILES: usize = 30;
const REPEATED_MESSAGES: usize = 6;
const SUM_UP: &str = "Your window is nearly full. Call no tool now. Write a summary from which you can go on alone: what is \
                      asked and still open, what you have learnt of the data, what you did and found, the variables that the \
                      kernel holds, and what to do next.";

pub fn chat(history: &History, blobs: &Blobs, purpose: &Purpose, window: Option<u64>) -> Result<Chat> {
    let (entries, named) = (&history.conversation.entries, names::of(&history.conversation.attachments));
    let summary =
        entries.iter().rev().find_map(|entry| if let Said::Summary(turn) = &entry.said { Some(turn) } else { None });
    let start = summary.map_or(0, |summary| summary.read);
    let mut messages: Vec<(usize, ChatMessage)> = Vec::new();
    if let Some(summary) = summary {
        messages.push((0, so_far(history, blobs, &named, summary)?));
    }
    for (index, entry) in entries.iter().enumerate().skip(start) {
        match &entry.said {
            Said::User { text, attachments, plugins, .. } => {
                let attached = named.iter().filter(|it| attachments.contains(&it.attachment.name)).collect();
                let parts = vec![message(history, index == 0, text, attached, plugins)?];
                messages.push((2 * index + 1, ChatMessage::User { parts }));
            }
            // It comes before a message that arrived while the model wrote it.
            Said::Assistant(Turn { stored: Some(stored), read, .. }) => {
                messages.push((2 * read, ChatMessage::Assistant(blobs.read_json(stored)?)));
            }
            Said::Tool(used) => {
                let Some(result) = &used.result else { continue };
                let (call_id, parts, is_error) =
                    (used.request.call.clone(), blobs.read_json(&result.told)?, result.is_error);
                let is_of_a_call = !call_id.is_empty();
                let told = if is_of_a_call {
                    ChatMessage::ToolResult { call_id, parts, is_error }
                } else {
                    ChatMessage::User { parts }
                };
                messages.push((2 * index + 1, told));
            }
            Said::Assistant(_) | Said::Summary(_) => {}
        }
    }
    messages.sort_by_key(|(place, _)| *place);
    let mut messages: Vec<_> = messages.into_iter().map(|(_, message)| message).collect();
    messages.extend((*purpose == Purpose::Summary).then(|| ChatMessage::User { parts: vec![plain(SUM_UP)] }));
    let tables = history.conversation.attachments.iter().flat_map(|attachment| &attachment.profile.table);
    let columns: Vec<_> = tables.flat_map(|table| &table.columns).map(|column| &column.name).collect();
    Ok(Chat { briefing: briefing(window, &columns)?, messages })
}

/// It holds names, types and counts, and no value of any row.
fn describe(named: &Named) -> Value {
    let (attachment, profile) = (named.attachment, &named.attachment.profile);
    let all = profile.table.as_ref().map_or(&[][..], |table| &table.columns);
    let at_an_end = |index: usize| index.min(all.len() - 1 - index) < MOST_COLUMNS / 2;
    let columns = all.iter().enumerate().filter(|(index, _)| at_an_end(*index));
    let columns = columns
        .map(|(_, it)| json!({"name": it.name, "type": it.kind, "missing": it.missing, "distinct": it.distinct}));
    let files = profile.bundle.iter().flat_map(|bundle| &bundle.listing).map(|file| &file.path).take(MOST_FILES);
    json!({
        "name": named.name,
        "file": attachment.name,
        "format": profile.format,
        "size": profile.size,
        "rows": profile.table.as_ref().map(|table| table.rows),
        "columns": columns.collect::<Vec<_>>(),
        "more": all.len().saturating_sub(MOST_COLUMNS),
        "files": files.collect::<Vec<_>>(),
        "variables": profile.variables.iter().take(MOST_FILES).collect::<Vec<_>>(),
        "count": profile.bundle.as_ref().map(|bundle| bundle.files),
        "is_solver": profile.kind == AttachmentType::SolverBundle || attachment.role == AttachmentRole::ReferenceSolver,
        "notes": profile.table.is_none().then_some(&profile.notes),
    })
}

/// How a table was read, and what its file says of its columns.
fn reading_of(profile: &study::Profile) -> Vec<String> {
    let columns = profile.table.iter().flat_map(|table| &table.columns);
    let meanings = columns.filter_map(|column| column.meaning.as_ref()?.in_words(&column.name)).take(MOST_COLUMNS);
    profile.notes.iter().cloned().chain(meanings).collect()
}

pub(crate) fn message(
    history: &History,
    is_first: bool,
    text: &str,
    attached: Vec<&Named>,
    plugins: &[PluginOffer],
) -> Result<MessagePart> {
    let setup = history.plan().filter(|_| is_first);
    // What is said of how a table was read quotes its cells.
    let tables = attached.iter().filter(|it| it.is_table()).map(|it| (&it.name, reading_of(&it.attachment.profile)));
    let readings: IndexMap<_, _> = tables.filter(|(_, reading)| !reading.is_empty()).collect();
    let readings = (!readings.is_empty()).then(|| Content::of(Class::CellValues, readings));
    let attachments: Vec<_> = attached.into_iter().map(describe).collect();
    let has_a_solver =
        attachments.iter().any(|it| it["is_solver"] == true) || plugins.iter().any(|it| it.adapter.is_some());
    let offer = |plugin: &PluginOffer| {
        let solver = plugin.adapter.as_ref().map(|it| json!({"parameters": it.parameters, "outputs": it.outputs}));
        json!({"name": plugin.name, "capabilities": plugin.capabilities, "solver": solver})
    };
    let picked = setup.iter().flat_map(|it| &it.context).map(|it| (&it.contract.objective, it.contract.criteria()));
    let earlier = setup.and_then(|it| it.follows.as_ref()).map(|earlier| classes::contract(&earlier.contract));
    part(
        "message.txt",
        Content::fields([
            ("text", Content::of(Class::UserWords, text)),
            ("attachments", Content::names(attachments)),
            ("readings", readings.into()),
            ("earlier", earlier.into()),
            ("picked", Content::of(Class::UserWords, Vec::from_iter(picked))),
            ("plugins", Content::names(Vec::from_iter(plugins.iter().map(offer)))),
            ("solvers", Content::names(has_a_solver.then(page_on_solvers).transpose()?)),
        ]),
    )
}

/// The first message of a new window: what the runtime knows of the entries before it, and the model's own summary.
fn so_far(history: &History, blobs: &Blobs, named: &[Named], summary: &Turn) -> Result<ChatMessage> {
    let earlier =
        study::Conversation { entries: history.conversation.entries[..summary.read].to_vec(), ..Default::default() };
    let (mut attached, mut offered) = (Vec::new(), &[][..]);
    for entry in &earlier.entries {
        if let Said::User { attachments, plugins, .. } = &entry.said {
            attached.extend(named.iter().filter(|it| attachments.contains(&it.attachment.name)));
            offered = if plugins.is_empty() { offered } else { plugins };
        }
    }
    attached.extend(named.iter().filter(|it| earlier.tables_made().any(|made| made.id == it.attachment.id)));
    let said: Vec<_> = earlier.user_words().map(|text| excerpt(text, 2000)).collect();
    let views: IndexMap<_, _> =
        earlier.views().map(|it| (&it.table, json!({"table": it.table, "view": it.view}))).collect();
    let studies: IndexMap<_, _> =
        earlier.studies().map(|(_, it)| (&it.name, json!({"name": it.name, "grade": it.grade}))).collect();
    let kept: IndexSet<_> =
        earlier.cells().rev().flat_map(|(_, cell)| &cell.kept).filter_map(|it| it["name"].as_str()).take(100).collect();
    let facts = Content::fields([
        ("said", Content::of(Class::UserWords, &said[said.len().saturating_sub(REPEATED_MESSAGES)..])),
        ("views", Content::names(Vec::from_iter(views.into_values()))),
        ("studies", Content::names(Vec::from_iter(studies.into_values()))),
        ("kept", Content::of_all(&Class::ALL, kept)),
    ]);
    let mut parts = vec![part("so_far.txt", facts)?, message(history, true, "", attached, offered)?];
    if let Some(stored) = &summary.stored {
        let turn: AssistantTurn = blobs.read_json(stored)?;
        parts.push(MessagePart::text(&turn.classes(), format!("Your summary:\n{}", summary.text)));
    }
    Ok(ChatMessage::User { parts })
}
