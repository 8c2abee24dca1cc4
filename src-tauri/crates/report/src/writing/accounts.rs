//! The parts of an appendix that runs and conversations share: cost and hashes.

use indexmap::{IndexMap, IndexSet};
use study::{Attachment, History, Meter, Pricing};

use crate::document::{Block, Line, Style};
use crate::numbers::counted;

const AMOUNTS: [(&str, &str, usize); 5] = [
    ("wall_seconds", "Seconds of work", 0),
    ("jobs", "Jobs", 0),
    ("model_calls", "Model calls", 0),
    ("tokens", "Tokens", 0),
    ("cost_usd", "Estimated cost in US dollars", 2),
];

pub(super) fn models_of(history: &History) -> IndexSet<&str> {
    history.calls.values().map(|call| call.record.model.as_str()).collect()
}

fn used(meter: &Meter, decimals: usize) -> String {
    let least = if meter.unavailable { format!("{:.decimals$} to ", meter.known) } else { String::new() };
    match meter.pricing {
        _ if !meter.bounded => "unavailable".to_owned(),
        Some(Pricing::Free) => "free".to_owned(),
        Some(Pricing::Assumed) => format!("{least}{:.decimals$}, at an assumed price", meter.used),
        _ => format!("{least}{:.decimals$}", meter.used),
    }
}

pub(super) fn cost_against_budget(meters: &IndexMap<String, Meter>) -> Block {
    let row = |(key, name, decimals): (&str, &str, usize)| {
        [name.to_owned(), used(&meters[key], decimals), format!("{:.decimals$}", meters[key].limit)]
    };
    Block::table("", ["", "Used", "Budget"], AMOUNTS.map(row))
}

/// A row for each log.
pub(super) fn costs(logs: impl IntoIterator<Item = (String, IndexMap<String, Meter>)>) -> Block {
    let row = |(name, meters): (String, IndexMap<String, Meter>)| {
        [name].into_iter().chain(AMOUNTS.map(|(key, _, decimals)| used(&meters[key], decimals)))
    };
    Block::table("", [""].into_iter().chain(AMOUNTS.map(|amount| amount.1)), logs.into_iter().map(row))
}

/// Such as "trial.csv (108 rows, 4 columns)".
pub(super) fn described(attachment: &Attachment) -> String {
    let shape = |table: &study::TableProfile| {
        format!(" ({}, {})", counted(table.rows as usize, "row"), counted(table.columns.len(), "column"))
    };
    let origin =
        attachment.origin.as_ref().map(|it| format!(" from the tool {} of the connector {}", it.tool, it.connector));
    let shape = attachment.profile.table.as_ref().map(shape).unwrap_or_default();
    format!("{}{shape}{}", attachment.name, origin.unwrap_or_default())
}

pub(super) fn hashes(things: impl IntoIterator<Item = (String, String)>) -> Block {
    let rows = things.into_iter().map(|(name, hash)| [Line::from(name), Line::of(hash, Style::CODE)]);
    Block::table("", ["File", "SHA-256"], rows)
}
