//! Failures across runs, grouped so that one cause is one line.

use std::collections::HashMap;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use study::{Code, Failure, Result};
use utoipa::ToSchema;

use crate::Operations;

const MOST_FAILURES: u32 = 20_000;
const MOST_RUNS: usize = 20;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Incident {
    /// The class of failure.
    pub code: Code,
    /// The same for failures of one class whose messages differ only in numbers, ids and paths.
    pub fingerprint: String,
    /// Those of the latest.
    pub message: String,
    pub hint: String,
    pub count: u64,
    #[schema(value_type = String)]
    pub first_at: Timestamp,
    #[schema(value_type = String)]
    pub last_at: Timestamp,
    /// Up to 20 plans and runs, the latest first.
    pub runs: Vec<String>,
}

fn fingerprint(failure: &Failure) -> String {
    let varies = |word: &str| word.contains(|it: char| it.is_ascii_digit() || it == '/' || it == '\\');
    let words: Vec<_> = failure.message.split_whitespace().map(|word| if varies(word) { "#" } else { word }).collect();
    hex::encode(&Sha256::digest(format!("{} {}", failure.code, words.join(" ")))[..6])
}

impl Operations {
    /// The one that happened last comes first.
    pub fn incidents(&self, since: Option<Timestamp>) -> Result<Vec<Incident>> {
        let mut incidents: IndexMap<String, Incident> = IndexMap::new();
        // A job's failure is told again by its task and by the run's end, so each log counts one type of event.
        let mut counts: HashMap<(String, String), HashMap<String, u64>> = HashMap::new();
        for it in self.services.store.failures(since.unwrap_or(Timestamp::UNIX_EPOCH), MOST_FAILURES)? {
            let fingerprint = fingerprint(&it.failure);
            let by_type = counts.entry((fingerprint.clone(), it.log.clone())).or_default();
            let before = by_type.values().copied().max().unwrap_or(0);
            let count = *by_type.entry(it.kind).and_modify(|count| *count += 1).or_insert(1);
            let Failure { code, message, hint } = it.failure;
            let incident = incidents.entry(fingerprint.clone()).or_insert_with(|| Incident {
                code,
                fingerprint,
                message,
                hint,
                count: 0,
                first_at: it.time,
                last_at: it.time,
                runs: Vec::new(),
            });
            incident.count += u64::from(count > before);
            incident.first_at = it.time;
            if before == 0 && incident.runs.len() < MOST_RUNS {
                incident.runs.push(it.log);
            }
        }
        Ok(incidents.into_values().collect())
    }
}
