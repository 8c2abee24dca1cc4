//! The files and folders that `ask` attaches.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, SystemTime};

use clap::Args;
use client::Client;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use server::{AttachmentList, PathToAttach};
use study::{Attachment, AttachmentRole, Code, Failure, MAX_ATTACHMENTS, Result, TableOptions};

use super::inspect::{headline, parse_table_options};
use crate::session::{Output, printable};

const LOOK_AGAIN: Duration = Duration::from_millis(150);

#[derive(Args, Default)]
pub struct Attachments {
    /// A file or a folder for the study; may be repeated
    #[arg(long, value_name = "PATH")]
    attach: Vec<PathBuf>,
    /// Like --attach, but leaves it where it is, at any size
    #[arg(long, value_name = "PATH")]
    link: Vec<PathBuf>,
    /// Attach a folder or ZIP as source code
    #[arg(long, value_name = "PATH")]
    source_code: Vec<PathBuf>,
    /// Attach a folder or ZIP as a reference solver
    #[arg(long, value_name = "PATH")]
    reference_solver: Vec<PathBuf>,
    /// How to read tables, such as '{decimal: comma}', or one of them: 'book.xlsx={sheet: Autumn}'
    #[arg(long, value_name = "[NAME=]OPTIONS")]
    table: Vec<String>,
}

impl Attachments {
    pub fn one(path: PathBuf, options: Option<String>) -> Self {
        Self::of(vec![path], options)
    }

    pub fn of(paths: Vec<PathBuf>, options: Option<String>) -> Self {
        Self { attach: paths, table: Vec::from_iter(options), ..Self::default() }
    }

    /// Stages them, and gives their ids. If one is refused, none stays.
    pub fn stage(&self, client: &Client, output: Output) -> Result<Vec<String>> {
        let requests = self.requests()?;
        let mut ids = Vec::new();
        let staged = requests.iter().try_for_each(|request| {
            let attachment = stage_one(client, request)?;
            ids.push(attachment.id);
            if let Some(problem) = attachment.problem {
                return Err(problem.failure);
            }
            output.note(&format!("Attached {}: {}", attachment.name, headline(&attachment.profile)));
            attachment.profile.notes.iter().for_each(|note| output.note(&format!("  {note}")));
            Ok(())
        });
        if staged.is_err() {
            ids.iter().for_each(|id| drop(client.delete::<()>(&format!("/attachments/{id}"))));
        }
        staged.map(|()| ids)
    }

    fn requests(&self) -> Result<Vec<PathToAttach>> {
        let kinds = [
            (&self.attach, false, AttachmentRole::Data),
            (&self.link, true, AttachmentRole::Data),
            (&self.source_code, false, AttachmentRole::SourceCode),
            (&self.reference_solver, false, AttachmentRole::ReferenceSolver),
        ];
        let all: Vec<_> =
            kinds.iter().flat_map(|&(paths, link, role)| paths.iter().map(move |path| (path, link, role))).collect();
        if all.len() > MAX_ATTACHMENTS {
            let message = format!("A study takes at most {MAX_ATTACHMENTS} attachments, and {} were named.", all.len());
            return Err(Failure::new(Code::AttachmentLimit, message, "Put related files in a folder."));
        }
        let (mut for_all, mut named) = (TableOptions::default(), Vec::new());
        for text in &self.table {
            let after_name = |path: &Path| {
                let names = [path.to_str(), path.file_name().and_then(|name| name.to_str())];
                names.into_iter().flatten().find_map(|name| text.strip_prefix(name)?.strip_prefix('='))
            };
            match all.iter().find_map(|&(path, ..)| Some((path, after_name(path)?))) {
                Some((path, options)) => named.push((path, parse_table_options(options)?)),
                None => for_all = parse_table_options(text)?,
            }
        }
        let draft = format!("ask-{}-{:?}", std::process::id(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        // Options with no name are for the tables. Where there is none, they make one or are refused.
        let has_options = all.len() > 1 && for_all != TableOptions::default();
        let is_table = |path: &&PathBuf| has_options && path.is_file() && attachments::holds_a_table(path);
        let (tables, none): (Vec<_>, _) =
            (all.iter().map(|it| it.0).filter(is_table).collect(), TableOptions::default());
        let request = |&(path, link, role): &(&PathBuf, bool, AttachmentRole)| {
            let full = std::path::absolute(path).ok().and_then(|full| full.into_os_string().into_string().ok());
            let invalid = || Failure::invalid_request(format!("{path:?} is empty or not valid Unicode."), "Rename it.");
            let unnamed = if tables.is_empty() || tables.contains(&path) { &for_all } else { &none };
            let options = named.iter().rfind(|(other, _)| *other == path).map_or(unnamed, |(_, options)| options);
            let (options, draft) = (options.clone(), Some(draft.clone()));
            Ok(PathToAttach { path: full.ok_or_else(invalid)?, link, role, options, draft })
        };
        all.iter().map(request).collect()
    }
}

/// The runtime is on this machine, so it reads the path itself. On a terminal, a bar follows it.
pub fn stage_one(client: &Client, request: &PathToAttach) -> Result<Attachment> {
    let template = "{msg} {wide_bar} {binary_bytes} of {binary_total_bytes}";
    let style = ProgressStyle::with_template(template).map_err(Failure::internal)?;
    let bar = ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear);
    let progress = format!("/attachments?draft={}", Client::encode(request.draft.as_deref().unwrap_or_default()));
    let (sender, outcome) = channel();
    std::thread::scope(|scope| {
        scope.spawn(move || drop(sender.send(client.post("/attachments/from-path", request))));
        loop {
            match outcome.recv_timeout(LOOK_AGAIN) {
                Err(RecvTimeoutError::Timeout) if bar.is_hidden() => {}
                Err(RecvTimeoutError::Timeout) => {
                    for transfer in client.get::<AttachmentList>(&progress)?.transfers {
                        let verb = if transfer.done_bytes < transfer.total_bytes { "Reading" } else { "Profiling" };
                        bar.set_message(format!("{verb} {}", printable(&transfer.name)));
                        bar.update(|state| {
                            state.set_len(transfer.total_bytes);
                            state.set_pos(transfer.done_bytes);
                        });
                    }
                }
                ended => return ended.map_err(Failure::internal)?,
            }
        }
    })
}
