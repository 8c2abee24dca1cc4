//! Search by meaning: a small embedding model that runs in the sandbox, and the vectors that it gave.

mod model;
mod vectors;

use std::path::PathBuf;
use std::sync::Arc;

use host::{Folders, Section, Settings, Variables};
use jobs::{Embedding, Environments};
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result, StorageContext};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use self::vectors::{Vectors, cosine};

/// The cosine from which a text counts as being about a query.
pub const NEAR: f32 = 0.3;
/// A query waits for one such job at most.
const TEXTS_IN_A_JOB: usize = 128;
const TEXTS_WITH_A_QUERY: usize = 32;

/// Held for each job with the writing of its vectors, and for their removal.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
static WORK: parking_lot::Mutex<Work> = parking_lot::Mutex::new(Work { installing: None, indexing: 0, failure: None });

struct Work {
    installing: Option<String>,
    indexing: usize,
    failure: Option<Failure>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MeaningSettings {
    enabled: bool,
}

impl Section for MeaningSettings {
    const NAME: &'static str = "meaning";
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MeaningState {
    NotInstalled,
    Downloading,
    Ready,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct MeaningStatus {
    pub state: MeaningState,
    pub model: String,
    /// The step that the download is at.
    pub progress: Option<String>,
    /// Older texts are being given their vectors. Until then they are found by words.
    pub is_indexing: bool,
    /// Why the last installation or use failed.
    pub failure: Option<Failure>,
}

/// The texts of one study or one paper, whose vectors are kept and removed together.
pub struct Shelf {
    pub owner: String,
    pub texts: Vec<String>,
}

pub struct Collection {
    pub name: &'static str,
    pub shelves: Vec<Shelf>,
    /// Whether an owner is still there. One that was removed after its texts were read gets no vectors.
    pub is_kept: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

#[derive(Clone)]
pub struct Meaning {
    folders: Folders,
}

impl Meaning {
    pub fn new(folders: &Folders) -> Self {
        Self { folders: folders.clone() }
    }

    /// The cache is shared and safe to delete, so it takes both this data directory's choice and the files.
    pub fn is_ready(&self) -> bool {
        Settings::new(&self.folders).read::<MeaningSettings>().is_ok_and(|settings| settings.enabled)
            && model::is_there(&self.folders)
            && Environments::new(&self.folders).ready_for_embedding().is_some()
    }

    pub fn status(&self) -> MeaningStatus {
        let work = WORK.lock();
        let state = match work.installing {
            Some(_) => MeaningState::Downloading,
            None if self.is_ready() => MeaningState::Ready,
            None => MeaningState::NotInstalled,
        };
        let (progress, failure) = (work.installing.clone(), work.failure.clone());
        MeaningStatus { state, model: model::NAME.to_owned(), progress, is_indexing: work.indexing > 0, failure }
    }

    /// Downloads what is missing and then indexes the `older` texts, in the background.
    pub fn install(&self, variables: Variables, older: impl FnOnce() -> Result<Vec<Arc<Collection>>> + Send + 'static) {
        let (meaning, mut work) = (self.clone(), WORK.lock());
        if work.installing.is_some() {
            return;
        }
        (work.installing, work.failure) = (Some("Starting".to_owned()), None);
        tokio::spawn(async move {
            let progress = |step: &str| WORK.lock().installing = Some(step.to_owned());
            let installing = async {
                model::download(&meaning.folders, &variables, progress).await?;
                Environments::new(&meaning.folders).prepare_for_embedding(&variables, progress).await?;
                meaning.enable(true)?;
                block_in_place(older).map(|all| all.into_iter().for_each(|collection| meaning.index(collection)))
            };
            note(installing.await);
            WORK.lock().installing = None;
        });
    }

    /// Removes every vector. The model stays in the cache, which other data directories share.
    pub async fn remove(&self) -> Result<()> {
        if WORK.lock().installing.is_some() {
            return Err(Failure::new(Code::Busy, "The model is being installed.", "Wait for the end of that."));
        }
        self.enable(false)?;
        let _turn = TURN.lock().await;
        WORK.lock().failure = None;
        block_in_place(|| jobs::remove_jobs(&self.folders.data.join("vectors"))).storage("remove the vectors")
    }

    pub async fn forget(&self, collection: &str, doomed: impl Fn(&str) -> bool) -> Result<()> {
        let _turn = TURN.lock().await;
        block_in_place(|| {
            // A crash may have left a job, with the texts that it was given.
            jobs::remove_jobs(&self.job_folder()).storage("remove a job")?;
            crate::files::remove_files(&self.folder_of(collection), doomed)
        })
    }

    /// Gives each text its vector, in the background.
    pub fn index(&self, collection: Arc<Collection>) {
        let meaning = self.clone();
        WORK.lock().indexing += 1;
        tokio::spawn(async move {
            let mut next = 0;
            while next < collection.shelves.len() {
                let _turn = TURN.lock().await;
                let Some((_, reached)) = note(meaning.embed(&collection, next, TEXTS_IN_A_JOB, None).await) else {
                    break;
                };
                next = reached;
            }
            WORK.lock().indexing -= 1;
        });
    }

    /// The cosine of each text with the query, by shelf. `None` if the model is not ready, or fails: the status says why.
    pub async fn nearness(&self, query: &str, collection: &Arc<Collection>) -> Option<Vec<Vec<Option<f32>>>> {
        if !self.is_ready() {
            return None;
        }
        let (meaning, texts, query, turn) = (self.clone(), collection.clone(), query.to_owned(), TURN.lock().await);
        // Once begun, the job is seen to its end and cleared away, even if nobody waits for it.
        let embedding = tokio::spawn(async move {
            let _turn = turn;
            note(meaning.embed(&texts, 0, TEXTS_WITH_A_QUERY, Some(&query)).await)
        });
        let (asked, reached) = embedding.await.ok()??;
        if reached < collection.shelves.len() && WORK.lock().indexing == 0 {
            self.index(collection.clone());
        }
        let asked = asked?;
        WORK.lock().failure = None;
        let of_shelf = |shelf: &Shelf| {
            let vectors = self.vectors(collection, shelf);
            shelf.texts.iter().map(|text| Some(cosine(&asked, vectors.of(text)?))).collect()
        };
        Some(block_in_place(|| collection.shelves.iter().map(of_shelf).collect()))
    }

    /// One job, for the query and the first texts from shelf `next` on that lack a vector. Gives the query's vector, and
    /// the first shelf that may still lack one. The caller holds the turn.
    async fn embed(
        &self,
        collection: &Collection,
        mut next: usize,
        most: usize,
        query: Option<&str>,
    ) -> Result<(Option<Embedding>, usize)> {
        let environment = Environments::new(&self.folders).ready_for_embedding().filter(|_| self.is_ready());
        let Some(environment) = environment else { return Ok((None, collection.shelves.len())) };
        let (mut lacking, mut room) = (Vec::new(), most);
        block_in_place(|| {
            while let Some(shelf) = collection.shelves.get(next).filter(|_| room > 0) {
                let vectors = self.vectors(collection, shelf);
                let texts: Vec<_> =
                    shelf.texts.iter().map(String::as_str).filter(|it| vectors.of(it).is_none()).take(room).collect();
                if !texts.is_empty() && (collection.is_kept)(&shelf.owner) {
                    room -= texts.len();
                    lacking.push((vectors, texts));
                }
                next += usize::from(room > 0);
            }
        });
        let texts: Vec<_> = query.into_iter().chain(lacking.iter().flat_map(|(_, texts)| texts).copied()).collect();
        if texts.is_empty() {
            return Ok((None, next));
        }
        let (model, folder) = (model::folder(&self.folders), self.job_folder().join("job"));
        let mut made = jobs::embed(&self.folders, folder, environment, model, &texts).await?.into_iter();
        let asked = query.and_then(|_| made.next());
        block_in_place(|| {
            lacking.into_iter().try_for_each(|(vectors, texts)| vectors.add(texts.into_iter().zip(&mut made)))
        })?;
        Ok((asked, next))
    }

    fn enable(&self, enabled: bool) -> Result<()> {
        Settings::new(&self.folders).update(|settings: &mut MeaningSettings| {
            settings.enabled = enabled;
            Ok(())
        })
    }

    fn job_folder(&self) -> PathBuf {
        self.folders.data.join("work").join("meaning")
    }

    fn folder_of(&self, collection: &str) -> PathBuf {
        self.folders.data.join("vectors").join(model::NAME).join(collection)
    }

    fn vectors(&self, collection: &Collection, shelf: &Shelf) -> Vectors {
        Vectors::load(self.folder_of(collection.name).join(&shelf.owner))
    }
}

/// Keeps a failure for the status.
fn note<T>(outcome: Result<T>) -> Option<T> {
    let keep = |failure: Failure| {
        tracing::warn!("search by meaning: {failure}");
        WORK.lock().failure = Some(failure);
    };
    outcome.map_err(keep).ok()
}
