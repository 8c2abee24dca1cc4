//! What a follow-up keeps of the earlier contract, wherever the model's own says nothing.

use std::path::Path;

use serde_json::{Map, Value, json};
use study::Contract;

use crate::names::{self, Named};

/// They describe one split, so a contract that names any of them inherits none.
const OF_THE_SPLIT: [&str; 3] = ["split", "by", "folds"];

pub(super) fn inherit(fields: &mut Map<String, Value>, earlier: &Contract, all: &[Named]) {
    if let Value::Object(budget) = fields.entry("budget").or_insert(json!({})) {
        budget.entry("wall_seconds").or_insert(json!(earlier.budget.wall_seconds));
        budget.entry("cost_usd").or_insert(json!(earlier.budget.cost_usd));
    }
    let (Some(Value::Object(holdout)), Some(before)) = (fields.get_mut("holdout"), &earlier.holdout) else { return };
    holdout.entry("seed").or_insert(json!(before.seed));

    let name_of = |file: &str| names::find(all, file).ok().map(|named| named.name.clone());
    let attached = |input: &str| name_of(Path::new(earlier.inputs.get(input)?).file_name()?.to_str()?);
    let table = holdout.get("input").and_then(Value::as_str).and_then(name_of);
    let has_its_target = holdout.get("target") == Some(&json!(before.target));
    let Some(table) = table.filter(|table| has_its_target && attached(&before.input).as_ref() == Some(table)) else {
        return;
    };
    let is_split_anew = OF_THE_SPLIT.iter().any(|&name| holdout.get(name).is_some_and(|it| *it != json!(before)[name]));
    for (name, value) in json!(before).as_object().into_iter().flatten() {
        if !(is_split_anew && OF_THE_SPLIT.contains(&name.as_str())) {
            holdout.entry(name).or_insert(value.clone());
        }
    }
    if let Some(mut changes) = earlier.prepare.get(&before.input).cloned() {
        changes.inputs_mut().for_each(|input| *input = attached(input).unwrap_or(input.clone()));
        fields.entry("prepare").or_insert(json!({&table: changes}));
    }
    if let Some(codebook) = earlier.codebook.get(&before.input) {
        fields.entry("codebook").or_insert(json!({&table: codebook}));
    }
}
