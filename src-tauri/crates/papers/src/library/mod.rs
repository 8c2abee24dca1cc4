//! The user's own papers: folders of PDFs and BibTeX files, which stay where they are. Only their text is kept.

pub mod bibtex;
mod catalogue;
mod ranking;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use host::{Folders, Section, Settings, Variables};
use jobs::{DocumentContent, DocumentRequest, DocumentView, Environments, Input};
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Paper, Result};
use tokio::task::{JoinHandle, block_in_place};
use utoipa::ToSchema;

use self::catalogue::Item;
use crate::meaning::{Collection, Meaning, Shelf};
use crate::text::passages;

const NAME: &str = "library";
const PAGE_BREAK: &str = "\u{c}";
const MOST_PAGES: usize = 2000;
const MOST_OF_ONE_PAPER: usize = 2;
const MOST_PROBLEMS: usize = 20;
const LONGEST_QUERY: usize = 500;

static READER: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
/// How many readings are under way or wait.
static READINGS: AtomicUsize = AtomicUsize::new(0);
static LAST_FAILURE: parking_lot::Mutex<Option<Failure>> = parking_lot::Mutex::new(None);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LibrarySettings {
    pub sources: Vec<String>,
}

impl Section for LibrarySettings {
    const NAME: &'static str = NAME;
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LibraryStatus {
    pub sources: Vec<LibrarySource>,
    pub is_reading: bool,
    /// Why the last reading stopped, if no one file was to blame.
    pub failure: Option<Failure>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct LibrarySource {
    pub path: String,
    pub papers: usize,
    /// How many of them have a PDF whose text is read.
    pub with_text: usize,
    pub unread: usize,
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LibraryHits {
    /// The best first.
    pub items: Vec<LibraryHit>,
    pub by_meaning: bool,
    /// How many PDFs could not be searched, since they are still to be read.
    pub unread: usize,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LibraryHit {
    pub paper: Paper,
    /// Of the PDF, from 1. There is none for its title or abstract.
    pub page: Option<usize>,
    pub passage: String,
}

#[derive(Clone)]
pub struct Library {
    folders: Folders,
}

impl Library {
    pub fn new(folders: &Folders) -> Self {
        Self { folders: folders.clone() }
    }

    pub fn sources(&self) -> Result<Vec<String>> {
        Ok(Settings::new(&self.folders).read::<LibrarySettings>()?.sources)
    }

    /// `read` is to follow.
    pub fn add(&self, path: &Path) -> Result<()> {
        if catalogue::list(path)?.items.is_empty() {
            let message = format!("{} holds no PDF and no BibTeX entry.", path.display());
            return Err(Failure::invalid_request(message, "Name a folder of PDFs, or export a .bib file from Zotero."));
        }
        let path: String = path.components().collect::<PathBuf>().to_string_lossy().into();
        Settings::new(&self.folders).update(|LibrarySettings { sources }| {
            if !sources.contains(&path) {
                sources.push(path);
            }
            Ok(())
        })
    }

    /// Forgets its text and its vectors. The user's files stay.
    pub async fn remove(&self, path: &Path) -> Result<()> {
        Settings::new(&self.folders).update(|LibrarySettings { sources }| {
            let missing = || {
                Failure::new(Code::NotFound, format!("{} is not in the library.", path.display()), "List the library.")
            };
            let place = sources.iter().position(|source| Path::new(source) == path).ok_or_else(missing)?;
            sources.remove(place);
            Ok(())
        })?;
        let _reader = READER.lock().await;
        self.keep_only(&block_in_place(|| self.items())?).await
    }

    pub fn status(&self) -> Result<LibraryStatus> {
        // Taken first, so that the counts of a library at rest are final.
        let is_reading = READINGS.load(Ordering::SeqCst) > 0;
        let listings: Vec<_> =
            self.sources()?.into_iter().map(|path| (catalogue::list(Path::new(&path)), path)).collect();
        let read_as: HashMap<_, _> = self.items()?.into_iter().map(|item| (item.file.clone(), item)).collect();
        let describe = |(listing, path): (Result<catalogue::Listing>, String)| {
            let catalogue::Listing { items, mut problems } = listing
                .unwrap_or_else(|failure| catalogue::Listing { items: Vec::new(), problems: vec![failure.message] });
            let files: Vec<_> =
                items.iter().filter(|it| it.file.is_some()).filter_map(|it| read_as.get(&it.file)).collect();
            problems.extend(files.iter().filter_map(|item| std::fs::read_to_string(self.kept(item, "problem")).ok()));
            let more = problems.len().saturating_sub(MOST_PROBLEMS);
            problems.truncate(MOST_PROBLEMS);
            problems.extend((more > 0).then(|| format!("And {more} more.")));
            let with_text = files.iter().filter(|item| self.kept(item, "txt").exists()).count();
            let unread = files.iter().filter(|item| self.is_unread(item)).count();
            LibrarySource { path, papers: items.len(), with_text, unread, problems }
        };
        let sources = listings.into_iter().map(describe).collect();
        Ok(LibraryStatus { sources, is_reading, failure: LAST_FAILURE.lock().clone() })
    }

    /// Reads the PDFs that are new or have changed, in the background and in the sandbox.
    pub fn read(&self, variables: Variables) -> JoinHandle<()> {
        let library = self.clone();
        READINGS.fetch_add(1, Ordering::SeqCst);
        tokio::spawn(async move {
            let failure = library.read_all(&variables).await.err();
            *LAST_FAILURE.lock() = failure;
            READINGS.fetch_sub(1, Ordering::SeqCst);
        })
    }

    /// The PDF of a paper that a search gave.
    pub fn file_of(&self, paper: &Paper) -> Result<Option<PathBuf>> {
        Ok(self.items()?.into_iter().find(|item| item.paper.library_id == paper.library_id).and_then(|item| item.file))
    }

    pub async fn search(&self, query: &str, most: usize, with_meaning: bool) -> Result<LibraryHits> {
        if !query.contains(char::is_alphanumeric) || query.len() > LONGEST_QUERY {
            return Err(Failure::invalid_request(
                "There are no words to search for, or too many.",
                "Give a few words.",
            ));
        }
        let items = block_in_place(|| self.items())?;
        let (pages, collection) = block_in_place(|| self.passages(&items));
        let texts = || collection.shelves.iter().flat_map(|shelf| &shelf.texts);
        let by_words = block_in_place(|| ranking::by_words(query, texts()));
        let by_meaning =
            if with_meaning { Meaning::new(&self.folders).nearness(query, &collection).await } else { None };
        let nearness = by_meaning.iter().flatten().flatten().copied().chain(std::iter::repeat(None));
        let places = pages.iter().enumerate().flat_map(|(item, pages)| pages.iter().map(move |&page| (item, page)));
        let scores = by_words.into_iter().zip(nearness).map(|(words, meaning)| ranking::joined(words, meaning));
        let mut hits: Vec<_> = scores.zip(places.zip(texts())).filter_map(|(score, hit)| Some((score?, hit))).collect();
        hits.sort_by(|first, second| second.0.total_cmp(&first.0));
        let mut taken = vec![0; items.len()];
        hits.retain(|(_, ((item, _), _))| {
            taken[*item] += 1;
            taken[*item] <= MOST_OF_ONE_PAPER
        });
        let hits = hits.into_iter().take(most).map(|(_, ((item, page), passage))| LibraryHit {
            paper: items[item].paper.clone(),
            page,
            passage: passage.clone(),
        });
        let unread = items.iter().filter(|item| self.is_unread(item)).count();
        Ok(LibraryHits { items: hits.collect(), by_meaning: by_meaning.is_some(), unread })
    }

    /// All its passages, for search by meaning.
    pub fn collection(&self) -> Result<Arc<Collection>> {
        Ok(self.passages(&self.items()?).1)
    }

    /// A source that is away, as on a disk that is not connected, has none.
    fn items(&self) -> Result<Vec<Item>> {
        Ok(catalogue::together(self.sources()?.iter().filter_map(|source| catalogue::list(Path::new(source)).ok())))
    }

    fn kept(&self, item: &Item, ending: &str) -> PathBuf {
        self.folders.data.join(NAME).join(&item.stamp).with_extension(ending)
    }

    fn is_unread(&self, item: &Item) -> bool {
        item.file.is_some() && !["txt", "problem"].iter().any(|ending| self.kept(item, ending).exists())
    }

    /// A shelf for each paper, and the page of each passage on it.
    fn passages(&self, items: &[Item]) -> (Vec<Vec<Option<usize>>>, Arc<Collection>) {
        let shelve = |item: &Item| {
            let text = std::fs::read_to_string(self.kept(item, "txt")).unwrap_or_default();
            let pages = text.split(PAGE_BREAK).enumerate().map(|(place, text)| (Some(place + 1), text.to_owned()));
            let record = [item.paper.reference(), item.paper.summary.clone()].map(|text| (None, text));
            let all = record.into_iter().chain(pages);
            let (pages, texts): (Vec<_>, Vec<_>) =
                all.flat_map(|(page, text)| passages(&text).into_iter().map(move |it| (page, it))).unzip();
            (pages, Shelf { owner: item.stamp.clone(), texts })
        };
        let (pages, shelves) = items.iter().map(shelve).unzip();
        let (library, sources) = (self.clone(), self.sources().ok());
        let is_kept = Box::new(move |_: &str| library.sources().ok() == sources);
        (pages, Arc::new(Collection { name: NAME, shelves, is_kept }))
    }

    async fn keep_only(&self, items: &[Item]) -> Result<()> {
        let stamps: HashSet<_> = items.iter().map(|item| item.stamp.as_str()).collect();
        block_in_place(|| crate::files::remove_files(&self.folders.data.join(NAME), |name| !stamps.contains(name)))?;
        Meaning::new(&self.folders).forget(NAME, |owner| !stamps.contains(owner)).await
    }

    async fn read_all(&self, variables: &Variables) -> Result<()> {
        let (sources, items) = block_in_place(|| Ok::<_, Failure>((self.sources()?, self.items()?)))?;
        let is_as_it_was = || self.sources().is_ok_and(|now| now == sources);
        let mut has_read = false;
        for item in &items {
            // Taken for one file at a time, so that a removal does not wait for all.
            let _reader = READER.lock().await;
            let Some(file) = item.file.as_ref().filter(|_| self.is_unread(item)) else { continue };
            if !is_as_it_was() {
                drop(self.read(variables.clone()));
                return Ok(());
            }
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let (ending, content) = match self
                .text_of(Input { name: name.clone(), path: file.clone() }, variables)
                .await
            {
                Ok(text) if text.trim().is_empty() => ("problem", format!("{name} has no text, and may be a scan.")),
                Ok(text) => ("txt", text),
                Err(failure)
                    if matches!(
                        failure.code,
                        Code::AttachmentUnreadable | Code::AttachmentLimit | Code::InvalidRequest
                    ) =>
                {
                    ("problem", failure.message)
                }
                Err(failure) => return Err(failure),
            };
            host::create_private_folder(&self.folders.data.join(NAME))?;
            block_in_place(|| host::write_private_file(&self.kept(item, ending), content.as_bytes()))?;
            has_read = true;
        }
        let _reader = READER.lock().await;
        // The text of a source that is away is kept for its return.
        if is_as_it_was() && sources.iter().all(|source| Path::new(source).exists()) {
            self.keep_only(&block_in_place(|| self.items())?).await?;
        }
        let meaning = Meaning::new(&self.folders);
        if has_read && meaning.is_ready() {
            meaning.index(block_in_place(|| self.collection())?);
        }
        Ok(())
    }

    async fn text_of(&self, file: Input, variables: &Variables) -> Result<String> {
        let environment = Environments::new(&self.folders).prepare(&[], variables, |_| {}).await?;
        let mut texts = Vec::new();
        loop {
            let view = DocumentView::Text { most_pages: usize::MAX };
            let request = DocumentRequest { file: file.clone(), page: texts.len() + 1, view };
            let folder = self.folders.data.join("work").join(NAME);
            let document = jobs::read_document(&self.folders, folder, environment.clone(), request).await?;
            let pages = if let DocumentContent::Pages(pages) = document.content { pages } else { Vec::new() };
            texts.extend(pages.iter().map(|page| page.text.replace(PAGE_BREAK, " ")));
            if pages.is_empty() || texts.len() >= document.page_count.min(MOST_PAGES) {
                return Ok(texts.join(PAGE_BREAK));
            }
        }
    }
}
