//! A conversation's cells with all that they need, so that they can be run outside it.

use indexmap::IndexMap;
use jobs::Language;
use serde::{Deserialize, Serialize};
use store::Blobs;
use study::{Blob, History, Profile, Result, Shown};

use crate::export::paths::file_name;
use crate::export::recipe::portable;

#[derive(Serialize, Deserialize)]
pub(super) struct RecordedCell {
    pub entry: String,
    /// The cells of one session ran in one kernel.
    pub session: usize,
    /// Of a cell that failed, the part that ran.
    pub code: String,
    #[serde(default)]
    pub language: Language,
    /// What it found under `inputs/`, and where a crate holds that. It holds no linked attachment.
    pub inputs: IndexMap<String, Option<String>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cells {
    pub cells: Vec<RecordedCell>,
    /// Of each attachment that they were given, by its path. It says how that is laid out.
    pub profiles: IndexMap<String, Profile>,
    #[serde(skip)]
    pub files: IndexMap<String, Blob>,
}

impl Cells {
    /// Those among the first `entries` of the conversation.
    pub fn of(history: &History, entries: usize, blobs: &Blobs) -> Result<Self> {
        let (mut all, mut session) = (Self::default(), 0);
        for (index, entry) in history.conversation.entries.iter().enumerate().take(entries) {
            let Some(Shown::Cell(cell)) = entry.shown() else { continue };
            let script = history.artifacts.get(&cell.script).map(|script| blobs.read_text(&script.blob()));
            let (mut code, mut inputs) = (script.transpose()?.unwrap_or_default(), IndexMap::new());
            code.truncate(code.floor_char_boundary(cell.replayed_bytes));
            for (name, blob, attachment) in agent::inputs_of_cell(history, index, cell) {
                let path = blob.map(|blob| {
                    let path = format!("given/{}/{}", &blob.sha256[..12], portable(file_name(&name)));
                    all.profiles.extend(attachment.map(|it| (path.clone(), it.profile.clone())));
                    all.files.insert(path.clone(), blob);
                    path
                });
                inputs.insert(name, path);
            }
            session += usize::from(cell.restarted && !all.cells.is_empty());
            let language = Language::of_file(history.artifacts.get(&cell.script).map_or("", |script| &script.name));
            all.cells.push(RecordedCell { entry: entry.id.clone(), session, code, language, inputs });
        }
        Ok(all)
    }
}
