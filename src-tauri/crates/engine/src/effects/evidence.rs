//! A record of what each job was given, which outlives its workspace. A data directory keeps one only when asked to.

use std::path::PathBuf;

use host::Folders;
use jobs::{Input, Program};
use serde::{Deserialize, Serialize};
use study::{Blob, Failure, Result, StorageContext};
use tokio::task::block_in_place;

use super::{Context, Work};

const KEEPING: &str = "keep a job's inputs";

#[derive(Serialize, Deserialize)]
pub struct Given {
    /// The files that were copied under `inputs/`, by name.
    pub files: Vec<(String, Blob)>,
    /// What it was shown where it lies.
    pub linked: Vec<PathBuf>,
    /// The candidate's files, for a job that calls a predictor.
    pub predictor: Option<Vec<(String, Blob)>>,
}

fn folder(folders: &Folders) -> PathBuf {
    folders.data.join("given")
}

impl Given {
    pub fn keep_from_now_on(folders: &Folders) -> Result<()> {
        host::create_private_folder(&folder(folders))
    }

    pub fn to(folders: &Folders, run: &str, job: &str) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::path(folders, run, job)).ok()?).ok()
    }

    fn path(folders: &Folders, run: &str, job: &str) -> PathBuf {
        folder(folders).join(format!("{run}.{job}.json"))
    }
}

pub(super) fn keep(context: &Context, job: &str, work: Work) -> Result<Work> {
    let folders = &context.services.folders;
    let predictor = match &work.program {
        _ if work.is_trusted || !folder(folders).exists() => return Ok(work),
        Program::Predict(predict) => Some(&predict.predictor),
        _ => None,
    };
    block_in_place(|| {
        let given = Given {
            files: store(context, &work.inputs)?,
            linked: work.linked.iter().map(|input| input.path.clone()).collect(),
            predictor: predictor.map(|files| store(context, files)).transpose()?,
        };
        let record = serde_json::to_vec(&given).map_err(Failure::internal)?;
        host::write_private_file(&Given::path(folders, &context.history.id, job), &record)
    })?;
    Ok(work)
}

fn store(context: &Context, inputs: &[Input]) -> Result<Vec<(String, Blob)>> {
    let mut files = Vec::new();
    for input in inputs {
        for entry in walkdir::WalkDir::new(&input.path).sort_by_file_name() {
            let entry = entry.storage(KEEPING)?;
            if entry.file_type().is_file() {
                let within = entry.path().strip_prefix(&input.path).map_err(Failure::internal)?;
                let name = within.iter().fold(input.name.clone(), |name, part| format!("{name}/{}", part.display()));
                files.push((name, context.blobs().put_file(entry.path())?));
            }
        }
    }
    Ok(files)
}
