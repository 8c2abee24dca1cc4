//! The vectors of one owner's texts, in one file: for each, the start of its text's hash and then its bytes.

use std::collections::HashMap;
use std::path::PathBuf;

use jobs::{EMBEDDING_SIZE, Embedding};
use sha2::{Digest, Sha256};
use study::Result;

const HASH_SIZE: usize = 8;

pub(super) struct Vectors {
    path: PathBuf,
    by_hash: HashMap<[u8; HASH_SIZE], Embedding>,
}

fn hash_of(text: &str) -> [u8; HASH_SIZE] {
    let hash = Sha256::digest(text);
    std::array::from_fn(|place| hash[place])
}

impl Vectors {
    /// A file that is missing is as good as empty, since all can be computed again.
    pub fn load(path: PathBuf) -> Self {
        let content = std::fs::read(&path).unwrap_or_default();
        let records = content.chunks_exact(HASH_SIZE + EMBEDDING_SIZE).filter_map(|record| {
            let (hash, vector) = record.split_first_chunk()?;
            Some((*hash, vector.try_into().ok()?))
        });
        Self { by_hash: records.collect(), path }
    }

    pub fn of(&self, text: &str) -> Option<&Embedding> {
        self.by_hash.get(&hash_of(text))
    }

    pub fn add<'a>(mut self, new: impl Iterator<Item = (&'a str, Embedding)>) -> Result<()> {
        self.by_hash.extend(new.map(|(text, vector)| (hash_of(text), vector)));
        let content: Vec<u8> =
            self.by_hash.iter().flat_map(|(hash, vector)| hash.iter().chain(vector)).copied().collect();
        self.path.parent().map(host::create_private_folder).transpose()?;
        host::write_private_file(&self.path, &content)
    }
}

pub(super) fn cosine(first: &Embedding, second: &Embedding) -> f32 {
    let dot = |first: &Embedding, second: &Embedding| {
        first.iter().zip(second).map(|(a, b)| i32::from(a.cast_signed()) * i32::from(b.cast_signed())).sum::<i32>()
            as f32
    };
    dot(first, second) / (dot(first, first) * dot(second, second)).sqrt().max(1.0)
}
