//! Turns texts into vectors with a sentence model, in a sandboxed job.

use std::path::PathBuf;

use host::Folders;
use serde_json::json;
use study::{Code, Failure, Result, StorageContext};

use crate::environment::Environment;
use crate::executor::Executor;
use crate::files::remove_tree;
use crate::inputs::Input;
use crate::spec::{JobSpec, Program};

pub const EMBEDDING_SIZE: usize = 384;

/// A direction, in signed bytes.
pub type Embedding = [u8; EMBEDDING_SIZE];

/// `model` is a folder with `model.onnx` and `tokenizer.json`. `folder` is emptied first and removed afterwards.
pub async fn embed(
    folders: &Folders,
    folder: PathBuf,
    environment: Environment,
    model: PathBuf,
    texts: &[&str],
) -> Result<Vec<Embedding>> {
    let program = Program::Builtin { name: "text.embed".to_owned(), arguments: json!({"texts": texts}) };
    let inputs = vec![Input { name: "model".to_owned(), path: model }];
    let executor = Executor::new(folders);
    executor.run_afresh(JobSpec { inputs, ..JobSpec::new(folder.clone(), environment, program) }).await?;
    let size = (texts.len() * EMBEDDING_SIZE) as u64;
    let collect = move || {
        let outcome = executor.collect(&folder);
        let vectors = outcome.outputs.iter().find(|file| file.name == "vectors" && file.size == size);
        let vectors = vectors.and_then(|file| std::fs::read(&file.path).ok());
        remove_tree(&folder).storage("remove a job's folder")?;
        let missing = || Failure::new(Code::OutputMissing, "The embedding model gave no vectors.", "Install it again.");
        vectors.map(|bytes| bytes.as_chunks().0.to_vec()).ok_or_else(|| outcome.failure.unwrap_or_else(missing))
    };
    tokio::task::spawn_blocking(collect).await.map_err(Failure::internal)?
}
