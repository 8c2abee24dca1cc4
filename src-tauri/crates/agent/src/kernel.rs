//! Keeping a kernel in step with the log: its inputs, and the cells that it has run.

use std::path::PathBuf;

use engine::Context;
use indexmap::IndexMap;
use jobs::{Cell, CellResult, CellRun, CellUses, Input, Kernel, KernelAbsence, KernelSpec, KernelState, Language};
use methods::Materials;
use methods::views::{self, ViewRequest};
use serde::{Deserialize, Serialize};
use study::{Attachment, Blob, CellRecord, Code, Failure, History, Result, Shown, StorageContext, TableView, ViewKind};
use tokio::task::block_in_place;

use crate::files::lay_out;
use crate::names::{self, Named};

const LOCK_FILE: &str = "environment.lock";
/// A cell that is run again has done its work once within its own limit.
const SECONDS_TO_RUN_AGAIN: u64 = 7200;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Source {
    Stored(Blob),
    /// An attachment that is no table, by its name.
    Attached(String),
}

/// What a kernel has. It lies beside the kernel, and goes first when that is about to change.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Holdings {
    packages: Vec<String>,
    linked: Vec<String>,
    inputs: IndexMap<String, Source>,
    /// The entry of the last cell that it was given.
    cell: Option<String>,
}

/// A cell in its place among the entries.
#[derive(Clone, Copy)]
pub(crate) struct Placed<'a> {
    pub index: usize,
    pub cell: &'a CellRecord,
}

pub(crate) struct Workspace<'a> {
    context: &'a Context,
    named: Vec<Named<'a>>,
    pub kernel: Kernel,
    holdings: Holdings,
}

/// The cells before an entry that a kernel's state rests on.
pub(crate) fn cells_before(context: &Context, end: usize) -> Vec<Placed<'_>> {
    let mut cells = Vec::new();
    for (index, entry) in context.history.conversation.entries[..end].iter().enumerate() {
        if let Some(Shown::Cell(cell)) = entry.shown() {
            if cell.restarted {
                cells.clear();
            }
            cells.push(Placed { index, cell });
        }
    }
    cells
}

fn uses_of(cell: &CellRecord) -> CellUses {
    CellUses::deserialize(&cell.uses).unwrap_or_default()
}

/// The cells that a replay of the one at `index` has to run, with that one last.
pub(crate) fn cells_needed(context: &Context, index: usize) -> Vec<Placed<'_>> {
    cells_behind(context, index, |uses| uses)
}

/// Those of them whose data can have reached it.
pub(crate) fn cells_feeding(context: &Context, index: usize) -> Vec<Placed<'_>> {
    cells_behind(context, index, CellUses::of_data)
}

fn cells_behind(context: &Context, index: usize, counted: fn(CellUses) -> CellUses) -> Vec<Placed<'_>> {
    let cells = cells_before(context, index + 1);
    let uses: Vec<_> = cells.iter().map(|placed| counted(uses_of(placed.cell))).collect();
    jobs::cells_needed(&uses).into_iter().map(|place| cells[place]).collect()
}

/// The views that a cell has read, each with its entry's position.
pub(crate) fn views_read<'a>(context: &'a Context, placed: Placed) -> Vec<(usize, &'a TableView)> {
    let read = uses_of(placed.cell).files_read;
    let mut views = views_before(&context.history, placed.index);
    views.retain(|table, _| read.contains(&format!("inputs/{table}.csv")));
    views.into_values().collect()
}

fn views_before(history: &History, end: usize) -> IndexMap<&String, (usize, &TableView)> {
    let entries = history.conversation.entries[..end].iter().enumerate();
    entries
        .filter_map(
            |(index, entry)| {
                if let Shown::View(view) = entry.shown()? { Some((&view.table, (index, view))) } else { None }
            },
        )
        .collect()
}

/// What the entry at `index` has under `inputs/`, but for linked attachments.
fn inputs_at(
    history: &History,
    index: usize,
    files: &[String],
    instead: &IndexMap<usize, Blob>,
) -> IndexMap<String, Source> {
    let copied = names::of(&history.conversation.attachments)
        .into_iter()
        .filter(|it| files.contains(&it.name) && !it.attachment.linked);
    let mut wanted: IndexMap<_, _> = copied.map(|it| (it.path(), Source::Attached(it.name))).collect();
    for (table, (place, view)) in views_before(history, index) {
        let Some(artifact) = view.artifact.as_ref().and_then(|id| history.artifacts.get(id)) else { continue };
        wanted.insert(format!("{table}.csv"), Source::Stored(instead.get(&place).cloned().unwrap_or(artifact.blob())));
    }
    for entry in &history.conversation.entries[..index] {
        if let Some(Shown::Study(study)) = entry.shown() {
            wanted.retain(|path, _| !path.starts_with(&format!("{}/", study.name)));
            let files = study.files.iter().map(|file| (file.name.as_str(), file.blob()));
            let files = files.chain([("record.json", study.record.clone())]);
            wanted.extend(files.map(|(name, blob)| (format!("{}/{name}", study.name), Source::Stored(blob))));
        }
    }
    wanted
}

/// Each file that the cell at `index` had under `inputs/`: its content unless it was linked, and the attachment that it is.
pub fn inputs_of_cell<'a>(
    history: &'a History,
    index: usize,
    cell: &CellRecord,
) -> Vec<(String, Option<Blob>, Option<&'a Attachment>)> {
    let conversation = &history.conversation;
    let attached = names::of(&conversation.attachments).into_iter().filter(|it| cell.files_given.contains(&it.name));
    let attached =
        attached.map(|it| (it.path(), conversation.originals.get(&it.attachment.id).cloned(), Some(it.attachment)));
    let stored = inputs_at(history, index, &[], &IndexMap::new()).into_iter();
    attached
        .chain(
            stored.filter_map(
                |(path, it)| if let Source::Stored(blob) = it { Some((path, Some(blob), None)) } else { None },
            ),
        )
        .collect()
}

impl<'a> Workspace<'a> {
    fn new(context: &'a Context, name: &str) -> Self {
        let named = names::of(&context.history.conversation.attachments);
        Self { context, named, kernel: context.kernel(name), holdings: Holdings::default() }
    }

    /// The conversation's own kernel, as it was left.
    pub fn of(context: &'a Context) -> Self {
        let mut workspace = Self::new(context, "main");
        let stored = std::fs::read(workspace.holdings_file()).ok();
        workspace.holdings = stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        workspace
    }

    fn holdings_file(&self) -> PathBuf {
        self.context.kernel_folder().join("holdings.json")
    }

    pub fn was_given(&self, entry: &str) -> bool {
        self.holdings.cell.as_deref() == Some(entry)
    }

    fn linked(&self, files: &[String]) -> Vec<String> {
        let linked = self.named.iter().filter(|it| it.attachment.linked && files.contains(&it.name));
        linked.map(|it| it.name.clone()).collect()
    }

    /// Makes it ready for the cell at `index`. Returns what the model should know of that.
    pub async fn prepare(&mut self, index: usize, files: &[String], restart: bool) -> Result<Option<String>> {
        let (history, state) = (&self.context.history, self.kernel.state());
        let earlier = if restart { Vec::new() } else { cells_before(self.context, index) };
        let last = earlier.last().map(|placed| &history.conversation.entries[placed.index].id);
        let is_in_step = state == KernelState::Idle
            && last.is_some_and(|last| self.was_given(last))
            && (&self.holdings.packages, &self.holdings.linked) == (&history.approved_packages, &self.linked(files));
        drop(std::fs::remove_file(self.holdings_file()));
        let mut news = None;
        if !is_in_step {
            self.restart(files).await?;
            let (mut failed, why) = (Vec::new(), why_absent(&state));
            for &placed in &earlier {
                let again = self.run_again(placed, &IndexMap::new()).await?;
                failed
                    .extend((again.error.is_some() && placed.cell.error.is_none()).then_some(placed.cell.job.as_str()));
            }
            let outcome = if failed.is_empty() {
                String::new()
            } else {
                format!(" These failed this time: {}.", failed.join(", "))
            };
            news = last.map(|_| format!("The kernel {why}, and was rebuilt by running your cells again.{outcome}"));
        }
        self.give(index, files, &IndexMap::new()).await?;
        self.holdings.cell = Some(history.conversation.entries[index].id.clone());
        let holdings = serde_json::to_vec(&self.holdings).map_err(Failure::internal)?;
        std::fs::write(self.holdings_file(), holdings).storage("note what a kernel holds").map(|()| news)
    }

    async fn restart(&mut self, files: &[String]) -> Result<()> {
        let (packages, linked) = (self.context.history.approved_packages.clone(), self.linked(files));
        let link = |name: &String| {
            let named = names::find(&self.named, name)?;
            let path = self.context.staging().content(named.attachment);
            attachments::check_linked(&path, &named.attachment.profile).map(|()| Input { name: named.path(), path })
        };
        let links = block_in_place(|| linked.iter().map(link).collect::<Result<_>>())?;
        let spec = KernelSpec { linked: links, ..self.context.kernel_spec(&packages).await? };
        host::create_private_folder(&self.context.kernel_folder())?;
        let lock = format!("# Python {}\n{}", spec.environment.python_version, spec.environment.lock);
        self.kernel.restart(&spec).await?;
        if self.context.history.artifact_named(LOCK_FILE).is_none_or(|known| known.size != lock.len() as u64) {
            block_in_place(|| self.context.keep_bytes(LOCK_FILE, "environment", lock.as_bytes(), Vec::new()))?;
        }
        self.holdings = Holdings { packages, linked, ..Holdings::default() };
        Ok(())
    }

    /// Gives it the inputs that the entry at `index` has. `instead` holds other contents for some views, by entry.
    async fn give(&mut self, index: usize, files: &[String], instead: &IndexMap<usize, Blob>) -> Result<()> {
        let (context, wanted) = (self.context, inputs_at(&self.context.history, index, files, instead));
        for path in self.holdings.inputs.keys().filter(|path| !wanted.contains_key(*path)) {
            self.kernel.remove_input(path).await?;
        }
        for (name, source) in wanted.iter().filter(|(path, source)| self.holdings.inputs.get(*path) != Some(source)) {
            let scratch = context.blobs().scratch()?;
            let path = block_in_place(|| match source {
                Source::Stored(blob) => context.blobs().verified_path(blob),
                Source::Attached(name) => lay_out(context, names::find(&self.named, name)?, scratch.path()),
            })?;
            self.kernel.put_input(Input { name: name.clone(), path }).await?;
        }
        self.holdings.inputs = wanted;
        Ok(())
    }

    async fn run_again(
        &mut self,
        Placed { index, cell }: Placed<'_>,
        instead: &IndexMap<usize, Blob>,
    ) -> Result<CellResult> {
        self.give(index, &cell.files_given, instead).await?;
        let script = self.context.stored(&cell.script)?;
        let (mut code, language) = (self.context.blobs().read_text(&script.blob())?, Language::of_file(&script.name));
        code.truncate(code.floor_char_boundary(cell.replayed_bytes));
        let again = Cell { id: cell.job.clone(), code, language, timeout_seconds: SECONDS_TO_RUN_AGAIN };
        let hint = "Set restart, to begin with an empty kernel.";
        match self.context.abandon().run_until_cancelled(self.kernel.run(&again)).await.transpose()? {
            Some(CellRun::Finished(result)) if result.state_lost.is_none() => Ok(*result),
            Some(_) => {
                Err(Failure::new(Code::NonzeroExit, format!("The kernel ended while it ran {} again.", cell.job), hint))
            }
            None => {
                self.kernel.stop().await;
                Err(Failure::new(Code::JobStopped, "It was stopped.", ""))
            }
        }
    }
}

fn why_absent(state: &KernelState) -> &'static str {
    match state {
        KernelState::Absent(KernelAbsence::Asleep) => "had gone to sleep",
        KernelState::Absent(KernelAbsence::Died(_)) => "had died",
        _ => "was restarted",
    }
}

/// Runs the cells at these positions, and those that they need, in clean kernels. A blind view is shuffled anew, so
/// what comes out the same does not rest on the shuffle. A cell that cannot be run has no result.
pub(crate) async fn replay(context: &Context, wanted: &[usize]) -> Result<IndexMap<usize, CellResult>> {
    let mut by_start = IndexMap::<usize, IndexMap<usize, Placed>>::new();
    for &index in wanted {
        let start = cells_before(context, index + 1).first().map_or(index, |first| first.index);
        by_start.entry(start).or_default().extend(cells_needed(context, index).into_iter().map(|it| (it.index, it)));
    }
    let (mut workspace, mut results, mut shuffled) =
        (Workspace::new(context, "replay"), IndexMap::new(), IndexMap::new());
    for mut cells in by_start.into_values() {
        cells.sort_keys();
        workspace.restart(cells.last().map_or(&[], |(_, last)| &last.cell.files_given)).await?;
        for placed in cells.into_values() {
            for (place, view) in views_read(context, placed).into_iter().filter(|(_, it)| it.view == ViewKind::Blind) {
                let (attachment, design) =
                    (names::find(&workspace.named, &view.table)?.attachment, view.design.clone());
                let asked = ViewRequest { view: ViewKind::Blind, design, target: None, unit: None, earlier: None };
                shuffled
                    .insert(place, block_in_place(|| views::open(&Materials::of(context), attachment, &[], asked))?.1);
            }
            match workspace.run_again(placed, &shuffled).await {
                Ok(result) => drop(results.insert(placed.index, result)),
                Err(failure) if failure.code == Code::NonzeroExit => break,
                Err(failure) => return Err(failure),
            }
        }
    }
    workspace.kernel.stop().await;
    Ok(results)
}
