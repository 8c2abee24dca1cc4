//! `plugin`: installing plugins, and the workshop in which they are written.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand};
use client::Client;
use plugins::{FoundPlugin, Plugin, PluginCheck, PluginStatus, Trial, TrialRequest};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use study::{Failure, PluginCapability, Result, rounded};

use crate::session::{Session, has_terminal, prompt};
use crate::{Exit, show};

const LOOK_FOR_SAVES_EVERY: Duration = Duration::from_millis(300);

#[derive(Subcommand)]
pub enum Command {
    /// Make a plugin that works as it is, named after its folder
    New { folder: PathBuf },
    /// List the plugins in a folder, and in three levels below it
    Find { folder: PathBuf },
    /// Check a plugin's manifest, dependencies, import, class and examples
    Check {
        folder: PathBuf,
        /// Check again on every save, until Ctrl-C
        #[arg(long)]
        watch: bool,
    },
    /// Try one capability in the sandbox, and show its trace
    Run(Run),
    /// Install a folder or a ZIP file as a new version. None of its code runs yet
    Install { path: PathBuf },
    /// Install a plugin's dependencies, and let studies use it
    Enable {
        name: String,
        /// Let its evaluators decide verdicts
        #[arg(long)]
        trust: bool,
    },
    /// Keep new studies from using a plugin
    Disable { name: String },
    /// Remove every version of a plugin. Runs keep their own copies
    Remove { name: String },
    /// List the installed plugins
    List,
    /// Show an installed plugin and its capabilities
    Show { name: String },
}

#[derive(Args)]
pub struct Run {
    folder: PathBuf,
    capability: String,
    /// Its inputs, in place of the example's
    #[arg(long, value_name = "JSON")]
    input: Option<String>,
    /// A file in place of one of the example's; may be repeated
    #[arg(long, value_name = "ROLE=PATH")]
    artifact: Vec<String>,
    /// What the capabilities that it calls answer: {"ID": {"values": {...}, "metrics": {...}}}
    #[arg(long, value_name = "JSON")]
    stubs: Option<String>,
}

fn absolute(path: &Path) -> Result<PathBuf> {
    let refusal = |cause| Failure::invalid_request(format!("{path:?} is not a path: {cause}"), "Name a folder.");
    std::path::absolute(path).map_err(refusal)
}

fn route(name: &str, action: &str) -> String {
    format!("/plugins/{}{action}", Client::encode(name))
}

fn exit(ok: bool) -> Exit {
    if ok { Exit::Done } else { Exit::Otherwise }
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let output = session.output;
        match self {
            Self::New { folder } => {
                let next = format!("Next: scientific-agent plugin check {}", folder.display());
                let made = plugins::create(&absolute(&folder)?)?;
                output.result(&made, || format!("Made a plugin in {}.\n{next}", made.path));
            }
            Self::Find { folder } => {
                let items = plugins::find(&absolute(&folder)?)?;
                let row = |FoundPlugin { path, manifest, problem }: &FoundPlugin| {
                    let named = manifest.as_ref().map(|it| format!("{} {}", it.name, it.version));
                    [path.clone(), named.or(problem.as_ref().map(|it| it.message.clone())).unwrap_or_default()]
                };
                output.result(&json!({"items": items}), || show::table(["Folder", "Plugin"], items.iter().map(row)));
            }
            Self::Check { folder, watch } => return check(session, &absolute(&folder)?, watch),
            Self::Run(run) => return run.run(session),
            Self::Install { path } => {
                let plugin: Plugin =
                    session.connect()?.post("/plugins", &json!({"path": absolute(&path)?.to_str()}))?;
                output.result(&plugin, || headline(&plugin));
            }
            Self::Enable { name, mut trust } => {
                let plugin: Plugin = session.connect()?.get(&route(&name, ""))?;
                if !trust && plugin.manifest.has_evaluator() && has_terminal() {
                    let reply = prompt(&format!("Trust the evaluators of {name} to decide verdicts? [y/N]"));
                    trust = reply.is_some_and(|reply| reply.to_lowercase().starts_with('y'));
                }
                let plugin: Plugin = session.connect()?.post(&route(&name, "/enable"), &json!({"trust": trust}))?;
                output.result(&plugin, || headline(&plugin));
            }
            Self::Disable { name } => {
                let plugin: Plugin = session.connect()?.post(&route(&name, "/disable"), &())?;
                output.result(&plugin, || headline(&plugin));
            }
            Self::Remove { name } => {
                let plugin: Plugin = session.connect()?.delete(&route(&name, ""))?;
                output.result(&plugin, || format!("Removed {name}."));
            }
            Self::List => {
                let items: Vec<Plugin> = session.connect()?.list("/plugins")?;
                let row = |it: &Plugin| {
                    [it.manifest.name.clone(), it.manifest.version.clone(), status(it), it.manifest.description.clone()]
                };
                let headings = ["Name", "Version", "Status", "Description"];
                output.result(&json!({"items": items}), || show::table(headings, items.iter().map(row)));
            }
            Self::Show { name } => {
                let plugin: Plugin = session.connect()?.get(&route(&name, ""))?;
                let capabilities = plugin.manifest.capabilities.iter().map(declaration);
                output.result(&plugin, || {
                    [headline(&plugin)].into_iter().chain(capabilities).collect::<Vec<_>>().join("\n")
                });
            }
        }
        Ok(Exit::Done)
    }
}

fn status(plugin: &Plugin) -> String {
    format!("{}{}", json!(plugin.status).as_str().unwrap_or_default(), if plugin.trusted { ", trusted" } else { "" })
}

fn headline(plugin: &Plugin) -> String {
    let (manifest, missing) = (&plugin.manifest, &plugin.missing_dependencies);
    let lacks_trust = manifest.has_evaluator() && !plugin.trusted;
    let next =
        format!("Next: scientific-agent plugin enable {}{}", manifest.name, if lacks_trust { " --trust" } else { "" });
    let lines = [
        Some(format!("{} {}: {}\n{}", manifest.name, manifest.version, status(plugin), manifest.description)),
        Some(format!("SHA-256 {}", plugin.sha256)),
        manifest
            .solver
            .as_ref()
            .map(|_| "Review status permissive_deferred: nobody has checked its binary's safety.".into()),
        (!missing.is_empty()).then(|| format!("Missing dependencies, which enabling installs: {}", missing.join(", "))),
        plugin.load_error.as_ref().map(|error| format!("It could not be loaded. {error}")),
        plugin.in_use.as_ref().map(|it| {
            format!("Until it is enabled, written contracts use version {} (SHA-256 {}).", it.version, it.sha256)
        }),
        (plugin.status == PluginStatus::Installed || (plugin.status == PluginStatus::Enabled && lacks_trust))
            .then_some(next),
    ];
    lines.into_iter().flatten().map(|line| line + "\n").collect()
}

fn declaration(capability: &PluginCapability) -> String {
    let kind = if capability.trusted_evaluator { " (evaluator)" } else { "" };
    let parts = [
        ("inputs", json!(capability.inputs)),
        ("artifact inputs", json!(capability.artifact_inputs)),
        ("metrics", json!(capability.metric_outputs)),
        ("example", json!(capability.example)),
    ];
    let parts = parts.into_iter().filter(|(_, value)| ![json!({}), json!([])].contains(value));
    let lines: String = parts.map(|(name, value)| format!("  {name}: {value}\n")).collect();
    format!("{}{kind}: {}\n{lines}", capability.id, capability.description)
}

fn check(session: &Session, folder: &Path, watch: bool) -> Result<Exit> {
    loop {
        let seen = watch.then(|| plugins::fingerprint(folder));
        let check: PluginCheck = session.connect()?.post("/workshop/check", &json!({"path": folder.to_str()}))?;
        session.output.result(&check, || match (check.layer, &check.failure) {
            (Some(layer), Some(it)) => format!("{}Failed at {layer}: {}\n{}", check.output, it.message, it.hint),
            _ => "Passed: manifest, dependencies, import, class, examples.".to_owned(),
        });
        let Some(seen) = seen else { return Ok(exit(check.ok)) };
        session.output.note("Waiting for a save.");
        while plugins::fingerprint(folder) == seen {
            std::thread::sleep(LOOK_FOR_SAVES_EVERY);
        }
    }
}

fn from_json<T: DeserializeOwned>(option: &str, text: Option<String>) -> Result<Option<T>> {
    let refusal = |cause| Failure::invalid_request(format!("{option} cannot be read: {cause}"), "Give a JSON object.");
    text.map(|text| serde_json::from_str(&text).map_err(refusal)).transpose()
}

impl Run {
    fn run(self, session: &Session) -> Result<Exit> {
        let file = |given: &String| {
            let refusal = || Failure::invalid_request(format!("{given:?} names no role."), "Write ROLE=PATH.");
            let (role, path) = given.split_once('=').ok_or_else(refusal)?;
            Ok((role.to_owned(), absolute(path.as_ref())?.display().to_string()))
        };
        let request = TrialRequest {
            path: absolute(&self.folder)?.display().to_string(),
            capability: self.capability,
            inputs: from_json("--input", self.input)?,
            artifact_inputs: self.artifact.iter().map(file).collect::<Result<_>>()?,
            stubs: from_json("--stubs", self.stubs)?,
        };
        let trial: Trial = session.connect()?.post("/workshop/run", &request)?;
        session.output.result(&trial, || {
            let trace = trial.trace.iter().map(|it| [format!("{} ms", it.ms), it.kind.clone(), it.text.clone()]);
            let mut parts = vec![show::table(["Time", "Event", "What"], trace), trial.output.clone()];
            parts.extend(trial.files.iter().map(|file| {
                let start = file.preview.iter().flat_map(|text| text.lines().take(5)).map(|line| format!("\n  {line}"));
                format!("{} ({} bytes){}", file.name, file.size, start.collect::<String>())
            }));
            parts
                .extend((!trial.values.is_empty()).then(|| format!("Values: {}", Value::Object(trial.values.clone()))));
            parts.extend(trial.metrics.iter().map(|score| format!("{} = {}", score.name, rounded(score.value))));
            parts.push(trial.failure.as_ref().map_or("It worked.".to_owned(), |it| format!("{it}\n{}", it.hint)));
            parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
        });
        Ok(exit(trial.ok))
    }
}
