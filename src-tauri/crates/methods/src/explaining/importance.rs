//! How much a predictor's error on the test rows grows when one column is shuffled.

use serde_json::{Value, json};
use store::Blobs;
use study::{Artifact, Failure, History, Result};
use verdict::Units;

use crate::tables::{Feature, as_text};

/// A target, a column, and its importance with the ends of its interval.
type Line = (String, String, f64, Option<f64>, Option<f64>);

pub(super) const FILE: &str = "importance.csv";
pub(super) const SHUFFLES: usize = 4;

/// `loss` is by block and row. The first block has the rows as they are.
pub(super) fn lines(
    target: &str,
    features: &[Feature],
    rows: usize,
    units: &Units,
    loss: impl Fn(usize, usize) -> f64,
) -> Vec<Line> {
    let rise = |(index, feature): (usize, &Feature)| {
        let blocks = 1 + SHUFFLES * index..1 + SHUFFLES * (index + 1);
        let of_row = |row| blocks.clone().map(|block| loss(block, row) - loss(0, row)).sum::<f64>() / SHUFFLES as f64;
        verdict::mean_score(&feature.name, &Vec::from_iter((0..rows).map(of_row)), units)
    };
    let mut rises: Vec<_> = features.iter().enumerate().map(rise).collect();
    rises.sort_by(|a, b| b.value.total_cmp(&a.value));
    rises.into_iter().map(|it| (as_text(target), as_text(&it.name), it.value, it.low, it.high)).collect()
}

/// What a run kept of it, by column, and for several targets by target first.
pub fn importance(blobs: &Blobs, history: &History) -> Result<Value> {
    let mut found = Value::Null;
    let is_it = |file: &&Artifact| file.kind == "deliverable" && file.name == FILE;
    let Some(file) = history.artifacts.values().rfind(is_it) else { return Ok(found) };
    let content = blobs.read(&file.blob())?;
    let lines = csv::Reader::from_reader(&content[..]).into_deserialize().collect::<Result<_, _>>();
    let lines: Vec<Line> = lines.map_err(Failure::internal)?;
    let has_several = lines.iter().any(|line| line.0 != lines[0].0);
    for (target, column, value, low, high) in lines {
        let own = if has_several { &mut found[target] } else { &mut found };
        own[column] = json!({"value": value, "low": low, "high": high});
    }
    Ok(found)
}
