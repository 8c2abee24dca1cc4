//! What a job is to do, and within which limits.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};
use study::{Result, StorageContext};
use walkdir::WalkDir;

use crate::access::Access;
use crate::builtins::predict::Predict;
use crate::builtins::train::Train;
use crate::environment::Environment;
use crate::inputs::Input;
use crate::limits::ResourceLimits;

#[derive(Debug, Clone)]
pub struct JobSpec {
    /// The job's identity and all its state. It need not exist yet.
    pub folder: PathBuf,
    pub environment: Environment,
    pub program: Program,
    /// Copied under `inputs/`.
    pub inputs: Vec<Input>,
    /// Shown under `inputs/` where they lie, with no copy.
    pub linked: Vec<Input>,
    /// Names under `outputs/` without which the job has failed.
    pub required_outputs: Vec<String>,
    pub limits: ResourceLimits,
    /// How many threads and workers the numerical libraries start.
    pub threads: usize,
    pub access: Access,
}

#[derive(Debug, Clone)]
pub enum Program {
    /// The text of a Python script.
    Script(String),
    /// A module of `python/scientific_agent/capabilities`, by its id, such as `table.train`.
    Builtin { name: String, arguments: serde_json::Value },
    /// Calls a predictor on sealed rows.
    Predict(Predict),
}

impl Train {
    pub fn program(&self) -> Program {
        Program::Builtin { name: "table.train".to_owned(), arguments: json!(self) }
    }
}

impl JobSpec {
    pub fn new(folder: PathBuf, environment: Environment, program: Program) -> Self {
        Self {
            folder,
            environment,
            program,
            inputs: Vec::new(),
            linked: Vec::new(),
            required_outputs: Vec::new(),
            limits: ResourceLimits::default(),
            threads: 1,
            access: Access::default(),
        }
    }
}

/// The same for the same work, wherever its files lie.
pub fn hash_work(title: &str, program: &Program, inputs: &[Input]) -> Result<String> {
    fn named(inputs: &[Input]) -> Vec<(&str, &Path)> {
        inputs.iter().map(|input| (input.name.as_str(), input.path.as_path())).collect()
    }
    let mut files = named(inputs);
    let described = match program {
        Program::Script(text) => json!([title, text]),
        Program::Builtin { name, arguments } => json!([title, name, arguments]),
        Program::Predict(Predict { predictor, features, training, calls, probabilities, no_programs }) => {
            files.extend(named(predictor));
            files.extend([features].into_iter().chain(training).map(|path| ("rows", path.as_path())));
            json!([title, calls, probabilities, no_programs])
        }
    };
    let mut hash = Sha256::new_with_prefix(described.to_string());
    for (name, root) in files {
        hash_tree(&mut hash, name, root).storage("read a job's inputs")?;
    }
    Ok(hex::encode(hash.finalize()))
}

fn hash_tree(hash: &mut Sha256, name: &str, root: &Path) -> io::Result<()> {
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        if entry.path().is_file() {
            hash.update(format!("{:?}", (name, entry.path().strip_prefix(root).ok(), entry.metadata()?.len())));
            let mut file = BufReader::with_capacity(1 << 16, File::open(entry.path())?);
            while !file.fill_buf()?.is_empty() {
                hash.update(file.buffer());
                file.consume(file.buffer().len());
            }
        }
    }
    Ok(())
}
