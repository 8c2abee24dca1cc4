//! A conversation as a Jupyter notebook, which needs Python but not Scientific Agent.

use std::io::Write;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use flate2::write::ZlibEncoder;
use host::markdown_text;
use indexmap::IndexMap;
use jobs::Language;
use serde_json::{Value, json};
use store::Blobs;
use study::{CellRecord, Code, Failure, History, Response, Result, Said, Shown, ToolUse, ViewKind};

use super::cells::Cells;
use crate::Operations;
use crate::export::notebook::{R_RUNNER, code, in_r, markdown, notebook, root_of};
use crate::export::paths::PersonalPaths;

const INTRODUCTION: &str = include_str!("../../../templates/conversation.md");
const WORKSPACE: &str = include_str!("../../../templates/conversation.py");
/// A notebook that stands alone holds its inputs, the smallest first, up to this size in all.
const MOST_PACKED: u64 = 24 << 20;

impl Operations {
    /// Up to the answer in `entry`, or else all of it.
    pub(crate) fn notebook_alone(&self, history: &History, entry: Option<&str>) -> Result<String> {
        let (entries, blobs) = (&history.conversation.entries, &self.services.store.blobs);
        let is_it = |it: &study::Entry| Some(it.id.as_str()) == entry && matches!(it.shown(), Some(Shown::Answer(_)));
        let missing =
            |id| Failure::new(Code::NotFound, format!("{} has no answer in {id}.", history.id), "Leave the entry out.");
        let end = entry.map_or(Ok(entries.len()), |id| {
            entries.iter().position(is_it).map(|at| at + 1).ok_or_else(|| missing(id))
        })?;
        let (cells, mut packed, mut size) = (Cells::of(history, end, blobs)?, IndexMap::new(), 0);
        for (path, blob) in cells.files.clone().sorted_by(|_, one, _, other| one.size.cmp(&other.size)) {
            size += blob.size;
            if size <= MOST_PACKED {
                let mut packer = ZlibEncoder::new(Vec::new(), flate2::Compression::default());
                packer.write_all(&blobs.read(&blob)?).map_err(Failure::internal)?;
                packed.insert(path, STANDARD.encode(packer.finish().map_err(Failure::internal)?));
            }
        }
        let place = match packed.len() == cells.files.len() {
            true => "**These data are packed into the next cell, so whoever gets the notebook gets them.**",
            false => {
                "**The smaller ones are packed into the next cell.** For the others, start it in the unpacked export of the conversation."
            }
        };
        of(history, end, &cells, (place, packed), blobs, &PersonalPaths::of(history, &self.services.folders))
    }
}

/// `place` says where its inputs are, and `packed` holds those that are inside it. Names enter the code as JSON, which
/// Python reads as literals.
pub(super) fn of(
    history: &History,
    end: usize,
    recorded: &Cells,
    (place, packed): (&str, IndexMap<String, String>),
    blobs: &Blobs,
    personal: &PersonalPaths,
) -> Result<String> {
    let bundles = recorded.profiles.iter().filter(|(_, profile)| profile.bundle.is_some());
    let roots: Value =
        bundles.filter_map(|(path, _)| Some((path.clone(), root_of(blobs, &recorded.files[path])?))).collect();
    let mut setup = code(&format!("{WORKSPACE}\n\nbegin({:#}, {roots:#})", json!(packed)));
    setup["metadata"] = json!({"jupyter": {"source_hidden": true}});
    let mut cells = vec![markdown(&INTRODUCTION.replace("{place}", place)), setup];
    cells.extend(recorded.cells.iter().any(|cell| cell.language == Language::R).then(|| code(R_RUNNER)));
    let (mut session, mut given) = (0, IndexMap::new());
    let mut still_to_come = recorded.cells.iter().peekable();
    for entry in &history.conversation.entries[..end] {
        let own = still_to_come.next_if(|cell| cell.entry == entry.id);
        if let Some((own, Shown::Cell(cell))) = own.zip(entry.shown()) {
            cells.extend((std::mem::replace(&mut session, own.session) != own.session).then(|| code("restart()")));
            let inputs: IndexMap<_, _> =
                own.inputs.iter().map(|(name, path)| (name, path.as_deref().unwrap_or_default())).collect();
            cells.extend((inputs != given).then(|| code(&format!("give({:#})", json!(inputs)))));
            given = inputs;
            let mut ran = if own.language == Language::R { in_r(&own.code) } else { code(&own.code) };
            ran["outputs"] = outputs(history, cell, blobs, personal)?;
            cells.extend(
                cell.error.is_some().then(|| markdown("The next cell failed. This is the part of it that ran.")),
            );
            cells.push(ran);
        } else if let Some(words) = in_words(&entry.said) {
            cells.push(markdown(&personal.remove(&words)));
        }
    }
    Ok(format!("{:#}\n", notebook(cells)))
}

/// As they were recorded.
fn outputs(history: &History, cell: &CellRecord, blobs: &Blobs, personal: &PersonalPaths) -> Result<Value> {
    let printed = json!({"output_type": "stream", "name": "stdout", "text": personal.remove(&cell.output)});
    let figures = cell.figures.iter().filter_map(|id| history.artifacts.get(id)).map(|figure| {
        let png = STANDARD.encode(blobs.read(&figure.blob())?);
        Ok(json!({"output_type": "display_data", "metadata": {}, "data": {"image/png": png}}))
    });
    (!cell.output.is_empty()).then_some(Ok(printed)).into_iter().chain(figures).collect()
}

fn in_words(said: &Said) -> Option<String> {
    match said {
        Said::User { text, attachments, .. } => {
            let attached = attachments.iter().map(|name| format!("\n\nAttached: {}", markdown_text(name)));
            Some(format!("## Request\n\n{}{}", markdown_text(text), attached.collect::<String>()))
        }
        Said::Assistant(turn) => Some(report::as_plain_markdown(&turn.text)).filter(|text| !text.is_empty()),
        Said::Tool(used) => tool_in_words(used),
        Said::Summary(_) => None,
    }
}

fn tool_in_words(used: &ToolUse) -> Option<String> {
    if let Some(Response::Answered { text }) = used.response.as_ref().filter(|_| used.request.tool != "make_table") {
        let arguments: Value = serde_json::from_str(&used.request.arguments).unwrap_or_default();
        let [question, reply] = [arguments["question"].as_str(), text.as_deref()]
            .map(|it| markdown_text(it.unwrap_or("Go on with reasonable defaults.")));
        return Some(format!("**The model asked:** {question}\n\n**The reply:** {reply}"));
    }
    Some(match &used.result.as_ref()?.shown {
        Shown::View(view) => {
            let rows = match view.view {
                ViewKind::Blind => "with each column outside the design shuffled on its own",
                ViewKind::Explore => "with its training units alone",
                ViewKind::All => "whole",
            };
            format!("The table {} was opened {rows}: {} rows.", markdown_text(&view.table), view.rows)
        }
        Shown::Table { attachment } => {
            let (name, notes) = (markdown_text(&attachment.name), markdown_text(&attachment.profile.notes.join(" ")));
            let script = attachment.script.as_ref().map(|it| it.code.replace('\r', "\n").replace('\n', "\n    "));
            format!("The model made the table {name}. {notes}\n\n    {}", script.unwrap_or_default())
                .trim_end()
                .to_owned()
        }
        Shown::Reading { file, .. } => format!("The model read {}.", markdown_text(file)),
        Shown::Study(study) => {
            let contract = used.draft.as_ref().and_then(|draft| draft.contract.to_yaml().ok()).unwrap_or_default();
            let (name, contract) = (markdown_text(&study.name), contract.replace('\r', "\n").replace('\n', "\n    "));
            format!(
                "### The study {name}\n\nIts numbers are {}. Its files are in `inputs/`, under its name.\n\n    {contract}",
                study.grade
            )
        }
        Shown::Answer(answer) => {
            let caveats: String = answer.caveats.iter().map(|text| format!("\n\n> {}", markdown_text(text))).collect();
            format!("## Answer\n\n{}{caveats}", report::as_plain_markdown(&answer.text))
        }
        Shown::Note { .. } | Shown::Papers { .. } | Shown::Cell(_) => return None,
    })
}
