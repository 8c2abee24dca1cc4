//! Work on tables, done in a worker process. A piece of it is a function of a `Desk` and one argument, and is named in
//! the crate's `enlist`.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use engine::Context;
use errands::Roster;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::Blobs;
use study::{Artifact, Attachment, Blob, Contract, Fact, Failure, History, Result, StorageContext};
use tokio::task::block_in_place;

use super::originals::Original;
use super::sources::Sources;

const KEEPING: &str = "keep a table";
/// A larger file is synced by the worker, which a cancel need not wait for.
const LARGEST_UNSYNCED: u64 = 1 << 20;

tokio::task_local! {
    static MAY_GO_ON: Arc<dyn Fn() -> Result<()> + Send + Sync>;
}

/// All that a worker has of a plan or a run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Desk {
    pub contract: Contract,
    pub attachments: IndexMap<String, Attachment>,
    originals: IndexMap<String, Original>,
    /// It is removed when the work ends, however it ends.
    pub scratch: PathBuf,
    run: Option<RunFiles>,
    #[serde(skip)]
    made: Mutex<Vec<Made>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RunFiles {
    /// The task or job whose work this is.
    producer: String,
    /// By their artifacts.
    tables: HashMap<String, Blob>,
    pub work_folder: PathBuf,
    pub laid_out_folder: PathBuf,
    /// Of the preparation, once there is one.
    pub detail: Value,
    store: PathBuf,
}

/// A file for the store. Only the runtime adds one, since a purge must know of it.
#[derive(Serialize, Deserialize)]
struct Made {
    path: PathBuf,
    blob: Blob,
    artifact: Option<Artifact>,
}

fn at_desk<Argument, Output>(
    work: impl Fn(&Desk, Argument) -> Result<Output>,
) -> impl Fn((Desk, Argument)) -> Result<(Output, Vec<Made>)> {
    move |(desk, argument)| Ok((work(&desk, argument)?, desk.made.into_inner()))
}

pub(crate) fn enlist<Argument: DeserializeOwned + 'static, Output: Serialize + 'static>(
    roster: &mut Roster,
    work: impl Fn(&Desk, Argument) -> Result<Output> + Send + 'static,
) {
    roster.add(at_desk(work));
}

/// Does a run's work in a worker, and stores what that kept. A cancel ends it, and so does the time budget.
pub(crate) fn apart<Argument: Serialize, Output: DeserializeOwned>(
    context: &Context,
    work: impl Fn(&Desk, Argument) -> Result<Output>,
    argument: Argument,
) -> Result<Output> {
    apart_while(context, work, argument, &|| context.may_begin_more())
}

pub(crate) fn apart_while<Argument: Serialize, Output: DeserializeOwned>(
    context: &Context,
    work: impl Fn(&Desk, Argument) -> Result<Output>,
    argument: Argument,
    may_go_on: &dyn Fn() -> Result<()>,
) -> Result<Output> {
    block_in_place(|| {
        let scratch = context.blobs().scratch()?;
        let desk = Desk::of_run(context, scratch.path().to_owned())?;
        let limit = desk.contract.job.memory_mib;
        let (output, made) = errands::run(at_desk(work), (desk, argument), limit, may_go_on)?;
        for Made { path, blob, artifact } in made {
            may_go_on()?;
            context.blobs().adopt(path, &blob)?;
            artifact.into_iter().for_each(|artifact| context.conclude(Fact::ArtifactStored(artifact)));
        }
        Ok(output)
    })
}

/// Does work on the stored tables of a run that may have ended. It has no linked input, and can keep nothing.
pub(crate) fn apart_after<Argument: Serialize, Output: DeserializeOwned>(
    history: &History,
    blobs: &Blobs,
    work: impl Fn(&Desk, Argument) -> Result<Output>,
    argument: Argument,
    may_go_on: &dyn Fn() -> Result<()>,
) -> Result<Output> {
    let scratch = blobs.scratch()?;
    let desk = Desk::of_history(history, blobs, scratch.path().to_owned())?;
    let limit = desk.contract.job.memory_mib;
    errands::run(at_desk(work), (desk, argument), limit, may_go_on).map(|(output, _)| output)
}

/// Has `Sources::apart` end its worker, anywhere within `task`, once the effect is no longer wanted.
pub async fn heeding<T>(context: &Context, task: impl Future<Output = T>) -> T {
    MAY_GO_ON.scope(Arc::new(context.while_wanted()), task).await
}

impl Sources<'_> {
    /// Does work that belongs to no run in a worker. It blocks.
    pub fn apart<Argument: Serialize, Output: DeserializeOwned>(
        &self,
        work: impl Fn(&Desk, Argument) -> Result<Output>,
        argument: Argument,
    ) -> Result<Output> {
        let desk = Desk {
            contract: self.contract.clone(),
            attachments: self.attachments.iter().map(|(&name, &it)| (name.to_owned(), it.clone())).collect(),
            originals: self.originals.clone(),
            scratch: self.scratch.clone(),
            run: None,
            made: Mutex::default(),
        };
        let may_go_on = || MAY_GO_ON.try_with(|may_go_on| may_go_on()).unwrap_or(Ok(()));
        errands::run(at_desk(work), (desk, argument), self.contract.job.memory_mib, &may_go_on).map(|(it, _)| it)
    }
}

impl Desk {
    fn of_run(context: &Context, scratch: PathBuf) -> Result<Self> {
        let inputs = context.run()?.inputs.iter();
        let originals = inputs.map(|(name, input)| Ok((name.clone(), Original::of_run(context, input)?)));
        let desk = Self::of_history(&context.history, context.blobs(), scratch)?;
        let (producer, work_folder, laid_out_folder) =
            (context.id.clone(), context.work_folder(), context.laid_out_folder());
        let run = desk.run.map(|run| RunFiles { producer, work_folder, laid_out_folder, ..run });
        Ok(Self { originals: originals.collect::<Result<_>>()?, run, ..desk })
    }

    fn of_history(history: &History, blobs: &Blobs, scratch: PathBuf) -> Result<Self> {
        let run = history.run().ok_or_else(|| Failure::internal("A plan keeps no table."))?;
        let tables = history.artifacts.values().filter(|artifact| artifact.kind == "table");
        Ok(Self {
            contract: run.contract.clone(),
            attachments: run.inputs.iter().map(|(name, input)| (name.clone(), input.attachment.clone())).collect(),
            originals: run
                .inputs
                .iter()
                .filter_map(|(name, it)| Some((name.clone(), Original::kept(history, blobs, it)?)))
                .collect(),
            run: Some(RunFiles {
                producer: String::new(),
                tables: tables.map(|table| (table.id.clone(), table.blob())).collect(),
                work_folder: scratch.clone(),
                laid_out_folder: scratch.clone(),
                detail: history.preparation.as_ref().map(|it| it.detail.clone()).unwrap_or_default(),
                store: blobs.folder().to_owned(),
            }),
            scratch,
            made: Mutex::default(),
        })
    }

    pub fn run(&self) -> Result<&RunFiles> {
        self.run.as_ref().ok_or_else(|| Failure::internal("A plan keeps no table."))
    }

    pub fn sources(&self) -> Sources<'_> {
        self.sources_under(&self.contract)
    }

    pub fn sources_under<'a>(&'a self, contract: &'a Contract) -> Sources<'a> {
        Sources {
            contract,
            attachments: self.attachments.iter().map(|(name, attachment)| (name.as_str(), attachment)).collect(),
            originals: self.originals.clone(),
            scratch: self.scratch.clone(),
            own_cache: self.run.as_ref().map(RunFiles::cache),
            _own_scratch: None,
        }
    }

    /// The artifact that holds an input's original, unless it is linked.
    pub fn artifact_of(&self, input: &str) -> Option<String> {
        self.originals[input].artifact()
    }

    pub(super) fn table(&self, artifact: &str) -> Result<&Blob> {
        self.run()?.tables.get(artifact).ok_or_else(|| Failure::internal(format!("The log names no {artifact}.")))
    }

    pub(super) fn verified_path(&self, blob: &Blob) -> Result<PathBuf> {
        let path = self.run()?.store.join(&blob.sha256);
        store::copy_verified(&path, blob, std::io::sink()).map(|()| path)
    }

    pub fn read_json<T: DeserializeOwned>(&self, blob: &Blob) -> Result<T> {
        let json = std::fs::read(self.verified_path(blob)?).storage("read a stored file")?;
        serde_json::from_slice(&json).map_err(Failure::internal)
    }

    fn make(&self, write: impl FnOnce(&File) -> Result<()>) -> Result<Made> {
        let (file, path) = tempfile::NamedTempFile::new_in(&self.scratch).storage(KEEPING)?.keep().storage(KEEPING)?;
        write(&file)?;
        let blob = File::open(&path).and_then(|it| host::copy_and_hash(it, std::io::sink())).storage(KEEPING)?;
        if blob.size > LARGEST_UNSYNCED {
            file.sync_all().storage(KEEPING)?;
        }
        Ok(Made { path, blob, artifact: None })
    }

    pub fn put_json(&self, value: &impl Serialize) -> Result<Blob> {
        let json = serde_json::to_vec(value).map_err(Failure::internal)?;
        let made = self.make(|mut file| std::io::Write::write_all(&mut file, &json).storage(KEEPING))?;
        Ok(self.made.lock().push_mut(made).blob.clone())
    }

    pub fn keep(
        &self,
        name: &str,
        kind: &str,
        parents: Vec<String>,
        write: impl FnOnce(&File) -> Result<()>,
    ) -> Result<Artifact> {
        let made = self.make(write)?;
        let artifact = engine::artifact(Some(&self.run()?.producer), name, kind, made.blob.clone(), parents);
        self.made.lock().push(Made { artifact: Some(artifact.clone()), ..made });
        Ok(artifact)
    }
}

impl RunFiles {
    pub(super) fn cache(&self) -> PathBuf {
        self.work_folder.join("tables")
    }
}
