//! `backup`, `restore`, `purge`, `repair` and `storage`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use client::{BackupFile, NewLocation, RepairRequest, RestoreRequest};
use indicatif::HumanBytes;
use operations::{BackupContents, EnabledPlugin, Restored, StorageLocation};
use study::{Failure, Result};

use super::control::Target;
use crate::session::{Session, has_terminal, prompt};
use crate::{Exit, show};

/// As the runtime, which has another working directory, needs it.
fn in_full(path: &Path) -> Result<String> {
    let full = std::path::absolute(path).ok().and_then(|path| path.into_os_string().into_string().ok());
    full.ok_or_else(|| Failure::invalid_request("The path is empty, or is not UTF-8.", "Choose another."))
}

pub fn exit(ok: bool) -> Exit {
    if ok { Exit::Done } else { Exit::Otherwise }
}

/// Shows a preview to someone at a terminal, and asks.
pub(super) fn is_confirmed(session: &Session, preview: &str, question: &str) -> bool {
    if session.output.json || !has_terminal() {
        return false;
    }
    session.output.note(preview);
    prompt(&format!("{question} [y/N]")).is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str()))
}

#[derive(Args)]
pub struct Backup {
    /// The ZIP file to write. Left out, one named after the time, in this folder
    #[arg(conflicts_with = "out")]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Backup {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let dated = || jiff::Timestamp::now().strftime("scientific-agent-%Y%m%d-%H%M%S.zip").to_string().into();
        let path = in_full(&self.file.or(self.out).unwrap_or_else(dated))?;
        let backup: operations::Backup = session.connect()?.post("/backup", &BackupFile { path })?;
        session.output.result(&backup, || {
            let operations::Backup { path, bytes, runs, files, damaged, .. } = &backup;
            let left_out =
                damaged.iter().map(|sha256| format!("\nLeft out, because it is damaged: artifacts/{sha256}"));
            format!(
                "Wrote {path} ({}). Runs: {runs}. Files: {files}.{}",
                HumanBytes(*bytes),
                left_out.collect::<String>()
            )
        });
        Ok(exit(backup.ok))
    }
}

#[derive(Args)]
pub struct Restore {
    /// A file that `backup` wrote
    file: PathBuf,
    /// Only this run or conversation, with what belongs to it
    #[arg(long, value_name = "RUN_ID")]
    run: Option<String>,
    /// Show what it holds, and restore nothing
    #[arg(long, conflicts_with = "run")]
    list: bool,
}

fn lines_of(plugins: &[EnabledPlugin], comes: &str) -> String {
    let line = |EnabledPlugin { name, version, trusted }: &EnabledPlugin| {
        format!("The plugin {name} {version} {comes} back enabled{}.\n", if *trusted { " and trusted" } else { "" })
    };
    plugins.iter().map(line).collect()
}

fn list_backup(session: &Session, path: String) -> Result<Exit> {
    let contents: BackupContents = session.connect()?.post("/backup/contents", &BackupFile { path })?;
    let rows = contents.studies.iter().map(|it| {
        let (day, here) = (it.created_at.strftime("%F").to_string(), if it.is_here { "here" } else { "missing" });
        [it.id.clone(), day, here.to_owned(), study::excerpt(&it.title, 80)]
    });
    let plugins = lines_of(&contents.enabled_plugins, "would come");
    session.output.result(&contents, || show::table(["Id", "Started", "Now", "Study"], rows) + &plugins);
    Ok(Exit::Done)
}

impl Restore {
    pub fn run(self, session: &Session) -> Result<Exit> {
        if self.list {
            return list_backup(session, in_full(&self.file)?);
        }
        let asked = RestoreRequest { path: in_full(&self.file)?, run: self.run };
        let restored: Restored = session.connect()?.post("/restore", &asked)?;
        let (added, kept, files) = (restored.runs.len(), restored.kept.len(), restored.files);
        let text = || {
            let Restored { attachments, plugins, recipes, settings, .. } = &restored;
            let enabled = lines_of(&restored.enabled_plugins, "came");
            let conversations = restored.conversations.len();
            let settings = if settings.is_empty() { "none".to_owned() } else { settings.join(", ") };
            let damaged = match restored.damaged.len() {
                0 => String::new(),
                count => format!("Files still damaged or missing: {count}. `repair` names them; try another backup."),
            };
            format!(
                "Runs added: {added}. Runs that were here: {kept}. Conversations added: {conversations}.\n\
                 Files added or repaired: {files}. Attachments added: {attachments}. Plugins added: {plugins}. \
                 Recipes added: {recipes}. Settings added: {settings}.\n{enabled}{damaged}"
            )
        };
        session.output.result(&restored, text);
        Ok(exit(restored.ok))
    }
}

#[derive(Args)]
pub struct Purge {
    #[command(flatten)]
    target: Target,
    /// Remove it without asking. With neither this nor a terminal, it is only previewed
    #[arg(long)]
    yes: bool,
}

impl Purge {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let (client, route) = (session.connect()?, self.target.route("purge"));
        let mut purge: operations::Purge = client.get(&route)?;
        let preview = format!(
            "{}  {}\nEvents: {}. Files: {} ({}). Staged attachments: {}. Files that stay for other studies: {}.",
            purge.run_id,
            purge.objective,
            purge.events,
            purge.files,
            HumanBytes(purge.bytes),
            purge.attachments,
            purge.shared_files
        );
        if self.yes || is_confirmed(session, &preview, "Remove it for good?") {
            purge = client.post(&route, &())?;
        }
        let outcome = if purge.purged { "It is removed." } else { "Nothing was removed. To remove it, add --yes." };
        session.output.result(&purge, || format!("{preview}\n{outcome}"));
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Repair {
    /// Only this run
    run_id: Option<String>,
    /// Repair without asking. With neither this nor a terminal, it is only previewed
    #[arg(long, alias = "apply")]
    yes: bool,
}

impl Repair {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let ask =
            |apply| client.post::<operations::Repair>("/repair", &RepairRequest { run: self.run_id.clone(), apply });
        let mut repair = ask(self.yes)?;
        let can_mend = |it: &operations::Repair| !(it.applied || it.views.is_empty() && it.unknown.is_empty());
        if can_mend(&repair) && is_confirmed(session, &findings(&repair), "Repair it?") {
            repair = ask(true)?;
        }
        let next = if can_mend(&repair) { "Nothing was changed. To repair it, add --yes." } else { "" };
        session.output.result(&repair, || findings(&repair) + next);
        Ok(exit(repair.ok))
    }
}

fn findings(repair: &operations::Repair) -> String {
    let (rebuilt, settled) =
        if repair.applied { ("rebuilt", "settled as unknown") } else { ("rebuild them", "settle it") };
    let row = |log: &String, what: String, remedy: &str| [log.clone(), what, remedy.to_owned()];
    let views = repair.views.iter().map(|log| row(log, "Its views differ from its events".to_owned(), rebuilt));
    let unknown = repair.unknown.iter().map(|it| row(&it.log, format!("{} has no known outcome", it.what), settled));
    let damaged = repair.damaged.iter().map(|it| row(&it.log, format!("Damaged: {}", it.what), "restore a backup"));
    let rows: Vec<_> = views.chain(unknown).chain(damaged).collect();
    if rows.is_empty() { "Nothing needs repair.".to_owned() } else { show::table(["Study", "Found", "Remedy"], rows) }
}

#[derive(Args)]
pub struct Storage {
    #[command(subcommand)]
    command: Option<StorageCommand>,
}

#[derive(Subcommand)]
enum StorageCommand {
    /// Move the data directory to an empty folder. The old path goes on leading to it
    Move { to: PathBuf },
}

impl Storage {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let location: StorageLocation = match self.command {
            None => client.get("/storage/location")?,
            Some(StorageCommand::Move { to }) => {
                client.put("/storage/location", &NewLocation { data: in_full(&to)? })?
            }
        };
        let rows = [("Data", location.data_bytes, &location.data), ("Cache", location.cache_bytes, &location.cache)];
        let rows = rows.map(|(name, bytes, path)| [name.to_owned(), HumanBytes(bytes).to_string(), path.clone()]);
        session.output.result(&location, || show::table(["Folder", "Size", "Path"], rows));
        Ok(Exit::Done)
    }
}
