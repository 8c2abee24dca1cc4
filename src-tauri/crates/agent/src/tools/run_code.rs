//! `run_code`: one cell in the conversation's kernel.

use std::time::Duration;

use engine::{Context, classes};
use gate::{Class, MessagePart, Picture};
use jobs::{Cell, CellEnding, CellResult, CellRun, Kernel};
use serde::Deserialize;
use serde_json::json;
use study::{Artifact, CellRecord, Code, Ending, Fact, Failure, JobResult, JobStart, Question, Result, Shown, ToolUse};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::answer::kept_in_words;
use crate::kernel::Workspace;
use crate::outcome::{Done, Step, arguments, plain};
use crate::{files, names};

const USUAL_SECONDS: u64 = 600;
const MOST_PACKAGES: usize = 8;
/// A cell that ends sooner than this costs the log no commit of its own.
const NOTICED_AFTER: Duration = Duration::from_millis(200);
const TOLD_CHARACTERS: usize = 12_000;
const SHOWN_CHARACTERS: usize = 4000;

#[derive(Deserialize)]
struct Arguments {
    code: String,
    language: Option<jobs::Language>,
    packages: Option<Vec<String>>,
    timeout_seconds: Option<u64>,
    restart: Option<bool>,
}

/// The attachments that are no tables, sorted by whether the kernel may have them.
#[derive(Default)]
struct Files {
    given: Vec<String>,
    news: Vec<String>,
    sightings: Vec<String>,
}

pub(super) async fn run(context: &Context, index: usize, used: &ToolUse) -> Result<Step> {
    let Arguments { code, language, packages, timeout_seconds, restart } = arguments(&used.request.arguments)?;
    let language = language.unwrap_or_default();
    if language == jobs::Language::R && packages.iter().any(|names| !names.is_empty()) {
        return Err(Failure::invalid_request("No package can be installed for R.", "Use those that it has."));
    }
    if let Some(step) = settle_packages(context, index, used, packages.unwrap_or_default()).await? {
        return Ok(step);
    }
    let (history, restarted) = (&context.history, restart == Some(true));
    let number = history.conversation.cells().count() + 1;
    let blob = block_in_place(|| context.blobs().put(code.as_bytes()))?;
    let script = engine::artifact(None, &format!("cell-{number}.{}", language.ending()), "script", blob, Vec::new());
    let (job, is_logged, stop) = context.cell_job(format!("Cell {number}"), script.id.clone());
    let mut running = Running { context, script, job, is_logged, stop };
    let time_left = history.remaining(jiff::Timestamp::now()).wall_seconds as u64;
    let timeout_seconds = timeout_seconds.unwrap_or(USUAL_SECONDS).clamp(1, time_left.max(1));
    let cell = Cell { id: running.job.id.clone(), code, language, timeout_seconds };

    let outcome = async {
        let (mut workspace, mut files) = (Workspace::of(context), sort_files(context).await?);
        if !files.sightings.is_empty() {
            context.record(vec![Fact::Seen { sightings: std::mem::take(&mut files.sightings) }]).await?;
        }
        if workspace.was_given(&history.conversation.entries[index].id)
            && let CellRun::Finished(result) = running.follow(&workspace.kernel, &cell).await?
        {
            files.news.push("The runtime was restarted during this cell, and adopted the kernel as it was.".to_owned());
            return Ok((files, result));
        }
        files.news.extend(workspace.prepare(index, &files.given, restarted).await?);
        match running.follow(&workspace.kernel, &cell).await? {
            CellRun::Finished(result) => Ok((files, result)),
            CellRun::NoKernel(_) => {
                Err(Failure::new(Code::OutcomeUnknown, "The kernel ended before this cell had.", "Run it again."))
            }
        }
    };
    let outcome = outcome.await;
    context.preview(&running.job.id, None);
    match outcome.and_then(|(files, result)| block_in_place(|| running.conclude(&cell, restarted, files, *result))) {
        Err(failure) if running.is_logged => {
            let ending = Ending { failure: Some(failure.clone()), abandoned: true, duration_ms: 0 };
            let JobStart { id, title, .. } = running.job;
            context
                .record(vec![Fact::JobFinished { id, title, ending, result: Box::default() }])
                .await
                .and(Err(failure))
        }
        other => other.map(Step::from),
    }
}

/// `None` once the kernel's environment has all that is asked for.
async fn settle_packages(
    context: &Context,
    index: usize,
    used: &ToolUse,
    mut packages: Vec<String>,
) -> Result<Option<Step>> {
    let history = &context.history;
    packages.iter_mut().for_each(|name| *name = name.trim().to_lowercase());
    packages.retain(|name| !jobs::BASE_PACKAGES.contains(&name.as_str()));
    packages.truncate(MOST_PACKAGES);
    packages.iter().try_for_each(|name| jobs::check_package(name))?;
    let refusal = |cause: String| Failure::new(Code::PackageNotApproved, cause, "Do without it.");
    let new: Vec<_> = packages.iter().filter(|name| !history.approved_packages.contains(name)).cloned().collect();
    if !new.is_empty() {
        let is_refused = new.iter().any(|name| history.refused_packages.contains(name));
        if is_refused || used.response.is_some() || history.conversation.autonomy.assume_defaults {
            return Err(refusal(format!("The cell was not run: {} was not approved.", new.join(", "))));
        }
        let text = format!("The model asks to install {} for this conversation. Allow it?", new.join(", "));
        let question = Question { id: format!("packages-{}", index + 1), text, packages: new, ..Question::default() };
        return Ok(Some(Step::Again(vec![Fact::QuestionAsked(question)])));
    }
    match packages.is_empty() {
        false if let Err(failure) = context.environment(&history.approved_packages).await => {
            let done = Done::refusal(&refusal(failure.message), &[Class::NamesAndCounts]);
            let facts = Vec::from_iter(
                (!context.abandon().is_cancelled()).then_some(Fact::PackagesDecided { packages, approved: false }),
            );
            Ok(Some(Done { facts, ..done }.into()))
        }
        _ => Ok(None),
    }
}

/// A file that holds a table's data would show it whatever the view, so the kernel gets it only once it is opened.
async fn sort_files(context: &Context) -> Result<Files> {
    let (conversation, mut files) = (&context.history.conversation, Files::default());
    let last = conversation.cells().next_back().map(|(_, cell)| cell);
    let is_sorted = last.is_some_and(|cell| cell.attachments == conversation.attachments.len());
    for named in names::of(&conversation.attachments).iter().filter(|named| !named.is_table()) {
        let had_it = last.is_some_and(|cell| cell.files_given.contains(&named.name));
        let is_open = had_it || conversation.views().any(|view| view.table == named.name);
        let held = if is_sorted { Default::default() } else { files::held_in(context, named).await? };
        if is_open || (!is_sorted && held.tables.is_empty()) {
            files.given.push(named.name.clone());
            files.sightings.extend(held.sightings);
        } else if !is_sorted {
            let (name, tables) = (&named.name, held.tables.join(", "));
            files
                .news
                .push(format!("{name} holds data of {tables}. The kernel gets it once you open it with the view all."));
        }
    }
    Ok(files)
}

struct Running<'a> {
    context: &'a Context,
    script: Artifact,
    job: JobStart,
    is_logged: bool,
    stop: CancellationToken,
}

/// The start and the end of a long text.
fn shortened(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(most * 2 / 3), text.ceil_char_boundary(text.len() - most / 3));
    format!("{}\n[… {} characters are left out …]\n{}", &text[..head], tail - head, &text[tail..])
}

impl Running<'_> {
    fn beginning(&self) -> Vec<Fact> {
        let running = Fact::JobRunning { id: self.job.id.clone(), pid: None, node: None };
        vec![Fact::ArtifactStored(self.script.clone()), Fact::JobStarted(self.job.clone()), running]
    }

    async fn follow(&mut self, kernel: &Kernel, cell: &Cell) -> Result<CellRun> {
        let (mut ending, mut is_stopping) = (std::pin::pin!(kernel.run(cell)), false);
        loop {
            tokio::select! {
                ended = &mut ending => return ended,
                () = self.stop.cancelled(), if !is_stopping => {
                    kernel.interrupt(&cell.id);
                    is_stopping = true;
                }
                () = tokio::time::sleep(NOTICED_AFTER) => {
                    if !std::mem::replace(&mut self.is_logged, true) {
                        self.context.record(self.beginning()).await?;
                    }
                    let printed = kernel.preview(&cell.id);
                    self.context.preview(&self.job.id, Some(printed.stdout + &printed.stderr));
                }
            }
        }
    }

    fn conclude(&self, cell: &Cell, restarted: bool, files: Files, result: CellResult) -> Result<Done> {
        let (blobs, conversation) = (self.context.blobs(), &self.context.history.conversation);
        let mut facts = if self.is_logged { Vec::new() } else { self.beginning() };
        let mut keep = |name: &str, kind: &str, blob| {
            let artifact = engine::artifact(Some(&self.job.id), name, kind, blob, vec![self.script.id.clone()]);
            facts.push(Fact::ArtifactStored(artifact.clone()));
            artifact
        };
        let (mut figures, mut left) = (Vec::new(), Vec::new());
        let drawn: usize = conversation.cells().map(|(_, cell)| cell.figures.len()).sum();
        for (number, figure) in (drawn + 1..).zip(&result.figures) {
            figures.push(keep(&format!("figure-{number}.png"), "figure", blobs.put(figure.picture.png.as_slice())?));
            if let Some(svg) = &figure.svg {
                left.push(keep(&format!("figure-{number}.svg"), "figure", blobs.put(svg.as_bytes())?));
            }
        }
        for file in &result.outputs {
            left.push(keep(&file.name, "output", blobs.put_file(&file.path)?));
        }
        if let Some(lock) = result.r_versions.as_ref().map(|lock| blobs.put(lock.as_bytes())).transpose()? {
            let known = self.context.history.artifact_named(jobs::R_VERSIONS_FILE);
            if known.is_none_or(|known| known.blob() != lock) {
                keep(jobs::R_VERSIONS_FILE, study::R_VERSIONS, lock);
            }
        }

        let failure = failure_of(&result, cell);
        let error =
            result.error.as_ref().map(|error| error.traceback.clone()).or(failure.as_ref().map(ToString::to_string));
        let printed = [&result.stdout, &result.stderr].into_iter().chain(&result.value).filter(|text| !text.is_empty());
        let output = printed.map(|text| text.trim_end()).collect::<Vec<_>>().join("\n");
        let had = names::of(&conversation.attachments).into_iter().filter(|it| files.given.contains(&it.name));
        let mut classes: Vec<Class> = had.flat_map(|it| classes::in_attachment(it.attachment)).copied().collect();
        classes.extend(
            (conversation.views().next().is_some() || conversation.studies().next().is_some())
                .then_some(Class::CellValues),
        );
        classes.push(Class::JobOutput);

        let mut lines = vec![shortened(&output, TOLD_CHARACTERS)];
        lines.extend(error.iter().map(|error| shortened(error, TOLD_CHARACTERS / 3)));
        lines.extend(result.kept.iter().map(kept_in_words));
        lines.extend(result.outputs.iter().map(|file| format!("Wrote outputs/{}.", file.name)));
        lines.extend(result.left_out.iter().cloned());
        let told = Some(lines.join("\n").trim().to_owned()).filter(|text| !text.is_empty());
        let mut parts: Vec<_> = files.news.into_iter().map(plain).collect();
        parts.push(match told {
            Some(text) => MessagePart::text(&classes, text).or(plain(withheld(&result, cell))),
            None => plain("The cell printed nothing."),
        });
        for figure in &figures {
            let picture = Picture { blob: figure.blob(), media_type: "image/png".to_owned() };
            parts.extend([plain(format!("{}:", figure.name)), MessagePart::picture(&classes, picture)]);
        }
        let note = match result.ending {
            _ if result.state_lost.is_some() => {
                Some("The kernel ended with this cell. The next one gets it back as it was before.")
            }
            CellEnding::Interrupted => Some("The scientist interrupted this cell."),
            CellEnding::TimedOut => Some("The cell was stopped at its time limit."),
            _ => None,
        };
        parts.extend(note.map(plain));

        let stored = |text: &String| (!text.is_empty()).then(|| blobs.put(text.as_bytes())).transpose();
        let ids = |artifacts: &[Artifact]| artifacts.iter().map(|artifact| artifact.id.clone()).collect::<Vec<_>>();
        let of_job = JobResult {
            stdout: stored(&result.stdout)?,
            stderr: stored(&(result.stderr.clone() + error.as_deref().unwrap_or_default()))?,
            outputs: [ids(&figures), ids(&left)].concat(),
            unsandboxed: result.unsandboxed,
            ..JobResult::default()
        };
        let (is_error, duration_ms) = (failure.is_some(), (result.seconds * 1000.0) as u64);
        let (id, title) = (self.job.id.clone(), self.job.title.clone());
        facts.push(Fact::JobFinished {
            id,
            title,
            ending: Ending { duration_ms, failure, abandoned: false },
            result: Box::new(of_job),
        });
        let record = CellRecord {
            job: self.job.id.clone(),
            script: self.script.id.clone(),
            replayed_bytes: if result.state_lost.is_some() { 0 } else { result.code_to_replay(&cell.code).len() },
            restarted,
            files_given: files.given,
            attachments: conversation.attachments.len(),
            output: shortened(&output, SHOWN_CHARACTERS),
            error: error.map(|error| shortened(&error, SHOWN_CHARACTERS)),
            table: result.table.map(|table| json!(table)),
            figures: ids(&figures),
            files: ids(&left),
            kept: result.kept.iter().map(|kept| json!(kept)).collect(),
            uses: json!(result.uses),
        };
        Ok(Done { parts, is_error, shown: Shown::Cell(Box::new(record)), facts })
    }
}

fn failure_of(result: &CellResult, cell: &Cell) -> Option<Failure> {
    let raised = result.error.as_ref().map(|error| study::excerpt(&format!("{}: {}", error.kind, error.message), 400));
    result.state_lost.clone().or(match result.ending {
        CellEnding::Completed => None,
        CellEnding::Interrupted => {
            Some(Failure::new(Code::JobStopped, "The cell was interrupted.", "Nothing needs fixing."))
        }
        CellEnding::TimedOut => {
            let message = format!("The cell was still running after {} s.", cell.timeout_seconds);
            Some(Failure::new(Code::JobTimeout, message, "The model can give it longer."))
        }
        _ => Some(Failure::new(
            Code::NonzeroExit,
            raised.unwrap_or_default(),
            "The model has been told, and can correct it.",
        )),
    })
}

/// What can be said of a cell without its output: only words that stand in its code.
fn withheld(result: &CellResult, cell: &Cell) -> String {
    let names: Vec<_> =
        result.kept.iter().map(|kept| kept.name.as_str()).filter(|name| cell.code.contains(name)).collect();
    let ending = if result.ending == CellEnding::Completed { "ran to its end" } else { "failed" };
    let kept = if names.is_empty() { String::new() } else { format!(" An answer can refer to: {}.", names.join(", ")) };
    format!("The cell {ending}. The privacy settings withhold its output from you.{kept}")
}
