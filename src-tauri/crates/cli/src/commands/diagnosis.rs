//! `doctor`, `diagnostics`, `incidents` and `config`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use client::{Client, DoctorRequest};
use host::Variables;
use operations::{Check, CheckStatus, Checkup, Incident, config};
use serde_json::{Value, json};
use study::{Code, Failure, Result, excerpt};

use super::storage::exit;
use crate::session::Session;
use crate::{Exit, show};

#[derive(Args)]
pub struct Doctor {
    /// Ask no provider a question
    #[arg(long)]
    offline: bool,
}

impl Doctor {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let asked =
            session.connect().and_then(|client| client.post("/doctor", &DoctorRequest { offline: self.offline }));
        // A runtime that does not start is what the doctor is there for.
        let checkup: Checkup = asked.unwrap_or_else(|failure| vec![Check::new("storage", Err(failure))].into());
        let lines = |check: &Check| {
            let mark = match check.status {
                CheckStatus::Passed => "ok",
                CheckStatus::Warning => "warning",
                CheckStatus::Failed => "FAILED",
            };
            let fix = check.hint.as_ref().map(|hint| format!("{:24}Fix: {hint}\n", "")).unwrap_or_default();
            format!("{mark:9}{:15}{}\n{fix}", check.name, check.message)
        };
        session.output.result(&checkup, || checkup.checks.iter().map(lines).collect());
        Ok(exit(checkup.ok))
    }
}

#[derive(Subcommand)]
pub enum Diagnostics {
    /// Write a file to send with a report of a fault. It holds no key, data or personal path
    Export {
        #[arg(long, value_name = "FILE", default_value = "diagnostics.json")]
        out: PathBuf,
    },
}

impl Diagnostics {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let Self::Export { out } = self;
        let text = format!("{:#}\n", session.connect()?.get::<Value>("/diagnostics")?);
        std::fs::write(&out, &text).map_err(|cause| {
            Failure::invalid_request(format!("{} cannot be written: {cause}", out.display()), "Choose another path.")
        })?;
        let written = json!({"ok": true, "path": out.to_string_lossy(), "bytes": text.len()});
        session.output.result(&written, || format!("Wrote {}.", out.display()));
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Incidents {
    /// Such as 2027-01-31T00:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<jiff::Timestamp>,
}

impl Incidents {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let query = self.since.map(|time| format!("?since={}", Client::encode(&time.to_string()))).unwrap_or_default();
        let items: Vec<Incident> = session.connect()?.list(&format!("/incidents{query}"))?;
        let row = |it: &Incident| {
            let run = it.runs.first().cloned().unwrap_or_default();
            [it.code.to_string(), it.count.to_string(), run, excerpt(&it.message, 80)]
        };
        let text = || show::table(["Code", "Times", "Latest in", "Message"], items.iter().map(row));
        session.output.result(&json!({"items": items}), text);
        Ok(Exit::Done)
    }
}

#[derive(Subcommand)]
pub enum Config {
    /// Where the settings, the data, the log and the cache are
    Paths,
    /// Check the settings
    Validate,
    /// Each setting, and where its value came from
    Explain {
        /// Only the settings that begin so, such as execution or execution.parallel_runs
        key: Option<String>,
    },
}

impl Config {
    pub fn run(self, Session { folders, output }: &Session) -> Result<Exit> {
        match self {
            Self::Paths => {
                let paths = config::paths(folders).into_iter().map(|(name, path)| (name, path.display().to_string()));
                let paths: Vec<_> = paths.collect();
                let text =
                    || show::table(["What", "Path"], paths.iter().map(|(name, path)| [(*name).into(), path.clone()]));
                output.result(&Value::from_iter(paths.clone()), text);
            }
            Self::Validate => {
                let problems = config::validate(folders);
                let lines: String = problems.iter().map(|it| format!("{}\n{}\n", it.message, it.hint)).collect();
                let text = || if problems.is_empty() { "The settings are valid.".to_owned() } else { lines };
                output.result(&json!({"ok": problems.is_empty(), "problems": problems}), text);
                return Ok(exit(problems.is_empty()));
            }
            Self::Explain { key } => {
                let mut items = config::explain(folders, &Variables::default())?;
                items.retain(|setting| setting.key.starts_with(key.as_deref().unwrap_or_default()));
                if items.is_empty() {
                    let message = format!("There is no setting {}.", key.unwrap_or_default());
                    return Err(Failure::new(Code::NotFound, message, "`config explain` lists them all."));
                }
                let shown = |value: &Value| if value.is_null() { "automatic".to_owned() } else { value.to_string() };
                let rows = items.iter().map(|it| [it.key.clone(), it.source.clone(), shown(&it.value)]);
                output.result(&json!({"items": items}), || show::table(["Setting", "From", "Value"], rows));
            }
        }
        Ok(Exit::Done)
    }
}
