//! Reads a PDF, a DOCX, a text or an image by page, in a sandboxed job.
//!
//! ```ignore
//! let request = DocumentRequest { file: Input { name, path }, page: 1, view: DocumentView::Text { most_pages: 5 } };
//! match read_document(&folders, folder, base_environment, request).await?.content {
//!     DocumentContent::Pages(pages) => ...,
//!     DocumentContent::Picture(picture) => ...,
//! }
//! ```
//!
//! A file's kind is told by its content. All that comes back is the document's own words, and is bounded as
//! `docs/jobs.md` says. Any text is read, a table's too: which files a model may see is for the caller to say.

use std::path::PathBuf;

use host::Folders;
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{Code, Failure, Result, StorageContext, excerpt};

use crate::environment::Environment;
use crate::executor::Executor;
use crate::files::{read_json, remove_tree};
use crate::inputs::Input;
use crate::limits::{MIB, ResourceLimits};
use crate::outcome::JobOutcome;
use crate::picture::Picture;
use crate::spec::{JobSpec, Program};

const MOST_FILE_MIB: u64 = 256;
const MOST_PAGES: usize = 200;
const MOST_PAGE_CHARACTERS: usize = 30_000;
const MOST_ANSWER_BYTES: u64 = 64 * MIB;
const SECONDS: u64 = 120;
const MEMORY_MIB: u64 = 3072;

#[derive(Debug, Clone)]
pub struct DocumentRequest {
    /// Its name is only for messages.
    pub file: Input,
    /// From 1. Each frame of an image is a page.
    pub page: usize,
    pub view: DocumentView,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DocumentView {
    /// That page and those after it, up to 200 in all. An image has no text, and comes as a picture.
    Text { most_pages: usize },
    /// Only of a PDF or an image.
    Picture,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub kind: DocumentKind,
    pub page_count: usize,
    pub content: DocumentContent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DocumentKind {
    Pdf,
    Docx,
    /// Markdown too.
    Text,
    Image,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DocumentContent {
    Pages(Vec<DocumentPage>),
    Picture(Picture),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DocumentPage {
    pub number: usize,
    pub text: String,
    /// The page of a PDF is not blank, and has no text. It can only be read as a picture.
    pub is_scan: bool,
    /// The page of a PDF shows images, which its picture has and its text lacks.
    pub has_images: bool,
    /// The page has more text than this.
    pub is_cut: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reading {
    Document {
        kind: DocumentKind,
        page_count: usize,
        #[serde(default)]
        pages: Vec<DocumentPage>,
        picture: Option<String>,
    },
    Refusal {
        reason: Reason,
        detail: String,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reason {
    Missing,
    Encrypted,
    Damaged,
    TooLarge,
    UnknownKind,
    NoSuchPage,
    NoPicture,
}

/// Runs a job in `folder`, which is emptied first and removed afterwards, so a reading that was cut off is simply done
/// again. The environment is to be the base one, since the user's own may lack the readers.
pub async fn read_document(
    folders: &Folders,
    folder: PathBuf,
    environment: Environment,
    request: DocumentRequest,
) -> Result<Document> {
    let file = request.file.path.metadata().ok().filter(|file| file.is_file());
    let file = file.ok_or_else(|| request.refusal(Reason::Missing, ""))?;
    if file.len() > MOST_FILE_MIB * MIB {
        return Err(request.refusal(Reason::TooLarge, &format!("it has more than {MOST_FILE_MIB} MiB")));
    }
    let most_pages = match request.view {
        DocumentView::Text { most_pages } => Some(most_pages.clamp(1, MOST_PAGES)),
        DocumentView::Picture => None,
    };
    let arguments = json!({"first_page": request.page, "most_pages": most_pages});
    let spec = JobSpec {
        inputs: vec![Input { name: "document".to_owned(), path: request.file.path.clone() }],
        limits: ResourceLimits { timeout_seconds: SECONDS, memory_mib: MEMORY_MIB, ..ResourceLimits::default() },
        ..JobSpec::new(folder.clone(), environment, Program::Builtin { name: "document.read".to_owned(), arguments })
    };
    let executor = Executor::new(folders);
    executor.run_afresh(spec).await?;
    let collect = move || {
        let document = request.read(executor.collect(&folder), most_pages.unwrap_or(0));
        remove_tree(&folder).storage("remove a reader's folder").and(document)
    };
    tokio::task::spawn_blocking(collect).await.map_err(Failure::internal)?
}

impl DocumentRequest {
    /// A file can take over the library that reads it, so the answer is trusted no more than any job's.
    fn read(&self, outcome: JobOutcome, most_pages: usize) -> Result<Document> {
        if let Some(failure) = outcome.failure {
            return Err(match failure.code {
                Code::JobTimeout => self.refusal(Reason::TooLarge, &format!("it took more than {SECONDS} s")),
                Code::MemoryError => {
                    self.refusal(Reason::TooLarge, &format!("it took more than {MEMORY_MIB} MiB of memory"))
                }
                Code::NonzeroExit => self.refusal(Reason::Damaged, &failure.message),
                _ => failure,
            });
        }
        let spoilt = || self.refusal(Reason::Damaged, "the reader gave no answer");
        let answer = outcome.outputs.iter().find(|file| file.name == "document.json" && file.size <= MOST_ANSWER_BYTES);
        match answer.and_then(|file| read_json(&file.path)).ok_or_else(spoilt)? {
            Reading::Refusal { reason, detail } => Err(self.refusal(reason, &detail)),
            Reading::Document { kind, page_count, pages, picture } => {
                let content = match picture {
                    Some(picture) => DocumentContent::Picture(Picture::checked(&picture).ok_or_else(spoilt)?),
                    None => DocumentContent::Pages(pages.into_iter().take(most_pages).map(bounded).collect()),
                };
                Ok(Document { kind, page_count, content })
            }
        }
    }

    fn refusal(&self, reason: Reason, detail: &str) -> Failure {
        let (name, detail) = (excerpt(&self.file.name, 200), excerpt(detail.trim_end_matches('.'), 300));
        let unreadable = |message, hint| Failure::new(Code::AttachmentUnreadable, message, hint);
        match reason {
            Reason::Missing => unreadable(format!("{name} is missing, or is not a file."), "Name one attached file."),
            Reason::Encrypted => unreadable(format!("{name} is encrypted."), "Attach a copy that has no password."),
            Reason::Damaged => unreadable(
                format!("{name} is damaged, and cannot be read: {detail}."),
                "Save or download it again, and attach it again.",
            ),
            Reason::UnknownKind => unreadable(
                format!("{name} is not a PDF, a DOCX, a text, or a PNG, JPEG, TIFF, GIF, WebP or BMP image."),
                "Save it as one of these, or open it with code.",
            ),
            Reason::TooLarge => Failure::new(
                Code::AttachmentLimit,
                format!("{name} is too large to read: {detail}."),
                "Attach the part that matters, or open it with code.",
            ),
            Reason::NoSuchPage => Failure::invalid_request(
                format!("{name} has no page {}.", self.page),
                format!("Its pages are 1 to {detail}."),
            ),
            Reason::NoPicture => Failure::invalid_request(
                format!("{name} has no pictures of its pages: only a PDF or an image has."),
                "Read its text, or attach it as a PDF.",
            ),
        }
    }
}

fn bounded(mut page: DocumentPage) -> DocumentPage {
    if let Some((end, _)) = page.text.char_indices().nth(MOST_PAGE_CHARACTERS) {
        page.text.truncate(end);
        page.is_cut = true;
    }
    page
}
