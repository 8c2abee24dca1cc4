//! An account of the runtime that is fit to send to a stranger. It is made of codes, counts and settings: no text of
//! a request, a table, a model or a job is read for it.

use host::Variables;
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use study::{Code, Result};
use sysinfo::System;
use utoipa::ToSchema;

use crate::config::{self, Setting};
use crate::{Incident, Operations};

const MOST_ITEMS: usize = 100;
const MOST_LOG_LINES: usize = 300;
const LONGEST_LINE: usize = 400;
const WITHHELD: &str = "[text]";

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Diagnostics {
    pub version: String,
    pub format: usize,
    pub system: String,
    #[schema(value_type = String)]
    pub time: Timestamp,
    pub network_file_system: bool,
    pub settings: Vec<Setting>,
    pub settings_problems: Vec<String>,
    /// How many runs, and how many conversations, have each status.
    pub runs: IndexMap<String, u32>,
    pub conversations: IndexMap<String, u32>,
    pub incidents: Vec<IncidentCount>,
    /// The end of the runtime's log.
    pub log: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IncidentCount {
    pub code: Code,
    pub fingerprint: String,
    pub count: u64,
    #[schema(value_type = String)]
    pub last_at: Timestamp,
}

impl Operations {
    pub fn diagnostics(&self, variables: &Variables) -> Result<Diagnostics> {
        let folders = &self.services.folders;
        let shown = |text: &str| without_paths(&study::excerpt(&without_quotations(text), LONGEST_LINE));
        let problems = config::validate(folders);
        let mut settings = config::explain(folders, variables).unwrap_or_default();
        settings.truncate(MOST_ITEMS);
        // What makes settings faulty is often a secret that was pasted into the wrong place.
        let value = |text: &str| if problems.is_empty() { shown(text) } else { WITHHELD.to_owned() };
        settings.iter_mut().for_each(|setting| rewrite_strings(&mut setting.value, &value));
        let count =
            |Incident { code, fingerprint, count, last_at, .. }| IncidentCount { code, fingerprint, count, last_at };
        let log = std::fs::read(folders.log_file()).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        // A line with no time is not the runtime's own: it continues a message, or a library printed it.
        let has_time = |line: &&str| line.split(' ').next().is_some_and(|word| word.parse::<Timestamp>().is_ok());
        let mut log: Vec<_> = log.lines().rev().filter(has_time).take(MOST_LOG_LINES).map(shown).collect();
        log.reverse();
        let system = [System::long_os_version(), System::kernel_version(), Ok(std::env::consts::ARCH.to_owned())];
        Ok(Diagnostics {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            format: store::FORMAT,
            system: system.into_iter().flatten().collect::<Vec<_>>().join(", "),
            time: Timestamp::now(),
            network_file_system: host::is_on_network(&folders.data),
            settings,
            settings_problems: problems.iter().map(|problem| shown(&problem.message)).collect(),
            runs: self.services.store.count_by_status(true)?.into_iter().collect(),
            conversations: self.services.store.count_by_status(false)?.into_iter().collect(),
            incidents: self.incidents(None)?.into_iter().take(MOST_ITEMS).map(count).collect(),
            log,
        })
    }
}

fn rewrite_strings(value: &mut Value, rewrite: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Array(values) => values.iter_mut().for_each(|value| rewrite_strings(value, rewrite)),
        Value::Object(fields) => fields.values_mut().for_each(|value| rewrite_strings(value, rewrite)),
        _ => {}
    }
}

/// Messages quote what the user wrote. That can hold quotes or be cut short, so all is dropped from its start.
fn without_quotations(text: &str) -> String {
    text.split_once(['"', '`']).map_or_else(|| text.to_owned(), |(before, _)| format!("{before}{WITHHELD}"))
}

/// A path can hold spaces, so all is dropped from its start to the end of its clause. An address keeps its origin.
fn without_paths(text: &str) -> String {
    let clause = |clause: &str| {
        let mut kept = Vec::new();
        for word in clause.split(' ') {
            let bare = word.trim_start_matches(['"', '\'', '(', '`']);
            if let Some((scheme, rest)) = word.split_once("://") {
                let authority = rest.split(['/', '?']).next().and_then(|it| it.rsplit('@').next());
                kept.push(format!("{scheme}://{}", authority.unwrap_or_default()));
            } else if !word.starts_with("/api/v1/")
                && (bare.starts_with(['/', '~', '\\']) || word.contains(":\\") || word.contains("=/"))
            {
                kept.push("[path]".to_owned());
                break;
            } else {
                kept.push(word.to_owned());
            }
        }
        kept.join(" ")
    };
    text.split(": ").map(clause).collect::<Vec<_>>().join(": ")
}
