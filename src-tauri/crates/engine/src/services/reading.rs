//! Runs a reading script in the sandbox, on this machine, and stages its table.

use std::path::PathBuf;

use host::Variables;
use jobs::{Input, JobSpec, Program};
use study::{Attachment, Failure, Result, StorageContext, TableOptions};
use tokio::task::block_in_place;

use super::Services;

const TABLE_FILE: &str = "table.csv";
const LONGEST_SCRIPT: usize = 64 << 10;
const SECONDS: u64 = 120;
const MEMORY_MIB: u64 = 3072;

pub struct ScriptedReading<'a> {
    pub original: &'a Attachment,
    pub code: &'a str,
    /// The table's file name, and how it is read.
    pub name: String,
    pub options: TableOptions,
}

impl Services {
    /// The job runs in `folder`, which is removed afterwards. It gets the one file, and none of the user's own paths.
    pub async fn read_by_script(
        &self,
        ScriptedReading { original, code, name, options }: ScriptedReading<'_>,
        folder: PathBuf,
        variables: &Variables,
    ) -> Result<Attachment> {
        if code.trim().is_empty() || code.len() > LONGEST_SCRIPT {
            return Err(Failure::invalid_request("The reading script is empty or too long.", "Keep it to 64 KiB."));
        }
        let scratch = self.store.blobs.scratch()?;
        let cells = Input { name: "cells.json".to_owned(), path: scratch.path().join("cells.json") };
        block_in_place(|| self.staging.write_cells(original, &cells.path))?;
        let environment = self.environments.prepare(&[], variables, |_| {}).await?;
        let mut spec = JobSpec::new(folder.join("job"), environment, Program::Script(code.to_owned()));
        spec.inputs = vec![Input { name: "original".to_owned(), path: self.staging.content(original) }, cells];
        spec.required_outputs = vec![TABLE_FILE.to_owned()];
        (spec.limits.timeout_seconds, spec.limits.memory_mib) = (SECONDS, MEMORY_MIB);
        self.executor.run_afresh(spec).await?;
        block_in_place(|| {
            let outcome = self.executor.collect(&folder.join("job"));
            let staged = match (outcome.failure, outcome.outputs.iter().find(|file| file.name == TABLE_FILE)) {
                (None, Some(table)) => self.staging.stage_scripted(original, (code, &table.path), name, options),
                (failure, _) => Err(failure.unwrap_or_else(|| Failure::internal("A required output is lacking."))),
            };
            jobs::remove_jobs(&folder).storage("remove a reading script's folder").and(staged)
        })
    }
}
