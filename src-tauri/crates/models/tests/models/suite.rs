//! Holds records against the values that the scripts in `tests/r` wrote.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::run::{evaluate, table};

#[derive(Deserialize)]
pub struct Suite {
    /// By the kind of value.
    pub tolerances: IndexMap<String, f64>,
    /// CSV texts, by name.
    pub tables: IndexMap<String, String>,
    pub cases: Vec<Case>,
}

#[derive(Deserialize)]
pub struct Case {
    pub table: String,
    pub capability: String,
    pub inputs: Value,
    /// By the kind of value: a pointer into the record, the value, and the size that an error is measured against.
    pub expected: IndexMap<String, Vec<(String, f64, f64)>>,
}

/// For one kind of value.
#[derive(Default)]
pub struct Tally {
    pub values: usize,
    pub worst: f64,
    pub failures: Vec<String>,
}

impl Suite {
    pub fn run(&self) -> IndexMap<&str, Tally> {
        let mut tallies: IndexMap<&str, Tally> =
            self.tolerances.keys().map(|kind| (kind.as_str(), Tally::default())).collect();
        for case in &self.cases {
            let record = evaluate(&case.capability, table(&self.tables[&case.table]), &case.inputs)
                .unwrap_or_else(|failure| json!(failure));
            for (kind, values) in &case.expected {
                let tally = &mut tallies[kind.as_str()];
                for (pointer, expected, size) in values {
                    let found = record.pointer(pointer);
                    let excess = match found {
                        Some(Value::Object(entries)) => entries.len() as f64 - expected,
                        // A limit that is open is as cautious as can be.
                        Some(Value::Null) if kind.starts_with("at ") => 0.0,
                        _ => found.and_then(Value::as_f64).map_or(f64::NAN, |found| found - expected),
                    };
                    let is_cautious =
                        (kind.starts_with("at least") && excess > 0.0) || (kind.starts_with("at most") && excess < 0.0);
                    let error = if is_cautious || excess == 0.0 { 0.0 } else { excess.abs() / size };
                    (tally.values, tally.worst) = (tally.values + 1, tally.worst.max(error));
                    if error.is_nan() || error > self.tolerances[kind] {
                        let found = found.or(record.get("message")).unwrap_or(&Value::Null);
                        let inputs = case.inputs.get("formula").unwrap_or(&case.inputs);
                        tally
                            .failures
                            .push(format!("{kind}: {} {inputs}: {pointer} is {found}, and not {expected}", case.table));
                    }
                }
            }
        }
        tallies
    }
}
