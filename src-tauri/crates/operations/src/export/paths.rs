//! Keeping the paths of the user's machine out of a crate.

use std::cmp::Reverse;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use engine::Execution;
use host::{Folders, Settings};
use memchr::memmem;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use study::{Failure, History, Predecessor, Result};

const READ_AT_ONCE: u64 = 1 << 20;

/// Each path that the log knew of, the longest first, and what stands for it.
pub(super) struct PersonalPaths(Vec<(String, String)>);

pub(super) fn file_name(path: &str) -> &str {
    path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or(path)
}

impl PersonalPaths {
    pub fn of(history: &History, folders: &Folders) -> Self {
        let (run, plan) = (history.run(), history.plan());
        let attachments = run.into_iter().flat_map(|run| run.inputs.values().map(|input| &input.attachment));
        let sources = attachments.chain(&history.conversation.attachments).filter_map(|it| it.source.as_ref());
        let earlier = run.map(|it| (&it.follows, &it.context)).or(plan.map(|it| (&it.follows, &it.context)));
        let earlier = earlier.into_iter().flat_map(|(follows, context)| follows.iter().chain(context));
        let earlier = earlier.flat_map(|Predecessor { contract, .. }| {
            contract.inputs.values().chain(contract.steps.iter().filter_map(|step| step.script.as_ref()))
        });
        let own = run.into_iter().flat_map(|run| run.contract.inputs.values().chain(run.scripts.keys()));
        let files = own.chain(sources).chain(earlier);
        let files = files.filter(|path| Path::new(path).is_absolute() || path.starts_with("../"));
        let files = files.map(|path| (path.clone(), file_name(path).to_owned()));
        let places = [(Some(folders.data.clone()), "[data]"), (Some(folders.cache.clone()), "[cache]")];
        let places = places.into_iter().chain([(std::env::home_dir(), "~")]);
        let places = places.filter_map(|(path, name)| Some((path?.to_str()?.to_owned(), name.to_owned())));
        let execution: Execution = Settings::new(folders).read().unwrap_or_default();
        let shared = execution.slurm.shared_root().map(|root| root.to_string_lossy().into_owned());
        let named = execution.named_paths().cloned().chain(shared);
        let named = named.map(|path| (path.trim_end_matches('/').to_owned(), "[folder]".to_owned()));
        let mut paths: Vec<_> = files.chain(places).chain(named).filter(|(path, _)| path.len() > 1).collect();
        paths.sort_by_key(|(path, _)| Reverse(path.len()));
        Self(paths)
    }

    pub fn remove(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (path, stand_in)| {
            let (mut kept, mut copied) = (String::new(), 0);
            for mention in mentions(&text, path) {
                if mention.start >= copied {
                    kept.extend([&text[copied..mention.start], stand_in]);
                    copied = mention.end;
                }
            }
            kept + &text[copied..]
        })
    }

    /// Whether any is in this text or binary file, which is read in constant memory.
    pub fn are_in(&self, mut content: impl Read) -> std::io::Result<bool> {
        let (mut window, overlap) = (Vec::new(), self.0.first().map_or(0, |(longest, _)| 2 * longest.len()));
        while content.by_ref().take(READ_AT_ONCE).read_to_end(&mut window)? > 0 {
            if self.0.iter().any(|(path, _)| is_mentioned(&window, path)) {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(overlap));
        }
        Ok(false)
    }

    /// Most of a long log names no path at all.
    fn remove_from_owned(&self, text: String) -> String {
        if text.contains('/') || text.contains('\\') { self.remove(&text) } else { text }
    }

    pub fn remove_from_all<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<T> {
        T::deserialize(self.remove_from(json!(value))).map_err(Failure::internal)
    }

    pub fn remove_from(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.remove_from_owned(text).into(),
            Value::Array(values) => values.into_iter().map(|value| self.remove_from(value)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, value)| (self.remove_from_owned(key), self.remove_from(value))).collect()
            }
            other => other,
        }
    }
}

/// A report escapes punctuation with backslashes, so one may stand before any character of a path.
fn mentions<'a>(text: &'a str, path: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    text.match_indices(path.chars().next().unwrap_or('/')).filter_map(move |(start, _)| {
        let rest = after(&text[start..], path)?;
        let is_whole = !text[..start].ends_with(char::is_alphanumeric) && !rest.starts_with(char::is_alphanumeric);
        is_whole.then(|| start..text.len() - rest.len())
    })
}

/// Few files hold even the path's longest word, which no escape divides and which is found much faster.
fn is_mentioned(bytes: &[u8], path: &str) -> bool {
    let word = path.split(|it: char| !it.is_alphanumeric()).max_by_key(|word| word.len()).unwrap_or_default();
    memmem::find(bytes, word.as_bytes()).is_some() && mentions(&String::from_utf8_lossy(bytes), path).next().is_some()
}

fn after<'a>(text: &'a str, path: &str) -> Option<&'a str> {
    path.chars().try_fold(text, |rest, next| {
        rest.strip_prefix('\\').and_then(|rest| rest.strip_prefix(next)).or_else(|| rest.strip_prefix(next))
    })
}
