//! The job that applies a predictor to a user's table: what it is given, and what is made of its output.

use std::path::{Path, PathBuf};

use engine::{Work, read_output};
use indexmap::IndexMap;
use jobs::{Input, JobOutcome, Program};
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::Blobs;
use study::{Artifact, Attachment, Code, Failure, History, Kind, Result, Stage, StorageContext, excerpt};

use super::{Tested, rows};
use crate::holdout::asking::{self, Batch, Occasion};
use crate::holdout::prediction::{self, Round};
use crate::holdout::predictor::{invalid, work_on};
use crate::method::MayGoOn;
use crate::tables::{apart_after, as_text};
use crate::{classification, regression};

const ROWS_FILE: &str = "rows.csv";
const WRITING: &str = "write a table of predictions";

/// A table of predictions that has been written.
#[derive(Serialize, Deserialize)]
pub struct Predicted {
    pub path: PathBuf,
    pub rows: usize,
    /// How many of them are unlike the training rows.
    pub outside: usize,
}

/// The same table, for whoever asked for it.
pub struct Predictions {
    /// A CSV file, which lasts for as long as it is open.
    pub file: std::fs::File,
    pub rows: usize,
    /// How many of them are unlike the training rows.
    pub outside: usize,
}

/// One use of a run's predictor. Its files lie in a folder of the caller's.
pub struct Application<'a> {
    tested: Tested<'a>,
    /// The questions about the validation rows, if any had to be asked.
    rounds: Vec<Round>,
    folder: PathBuf,
    rows: usize,
    memory_mib: u64,
}

impl<'a> Application<'a> {
    /// `content` is the attachment's file.
    pub fn prepare(
        (history, blobs): (&'a History, &'a Blobs),
        (attachment, content): (&Attachment, PathBuf),
        folder: &Path,
        may_go_on: MayGoOn,
    ) -> Result<Self> {
        let tested = Tested::of(history, blobs, may_go_on)?;
        let refuse = |cause: &str, hint: &str| Err(Failure::invalid_request(cause, hint));
        if tested.kind == Kind::Forecast {
            return refuse("A forecast is not applied to rows.", "Its values are in the run's forecast.csv.");
        }
        if tested.card.as_ref().is_some_and(|card| card.has_files) {
            let hint = "Deliver PREDICTOR, and run predict_table.py of predictor.zip where the files lie.";
            return refuse("This predictor reads files that its rows name, which its sandbox would not have.", hint);
        }
        if attachment.profile.table.is_none() {
            let hint = "Give a CSV, TSV, xlsx, JSON Lines or Parquet file.";
            return refuse(&format!("{} is not a table.", attachment.name), hint);
        }
        let memory_mib = history.run().map(|run| run.contract.job).unwrap_or_default().memory_mib;
        let table = (content, attachment.name.clone(), attachment.options_as_profiled());
        let rows = apart_after(history, blobs, rows::write, (table, folder.join(ROWS_FILE)), may_go_on)?;
        let mut rounds = Vec::new();
        if tested.kind.predicts_rows() && tested.needs_validating() {
            let occasion = Occasion { stage: Stage::Validation, title: "the validation rows".to_owned(), secret: 0 };
            rounds =
                apart_after(history, blobs, prediction::pose, (vec![occasion], false, folder.to_owned()), may_go_on)?;
        }
        Ok(Self { tested, rounds, folder: folder.to_owned(), rows, memory_mib })
    }

    fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.rounds.iter().flat_map(|round| &round.questions.batches)
    }

    fn predictor(&self) -> Result<Vec<Input>> {
        let Tested { history, blobs, chosen, .. } = &self.tested;
        let input = |file: &Artifact| Ok(Input { name: file.name.clone(), path: blobs.verified_path(&file.blob())? });
        history.outputs_of(chosen).map(input).collect()
    }

    /// The jobs that have to measure the predictor's errors first.
    pub fn validation(&self) -> Result<Vec<Work>> {
        let has_classes = self.tested.kind == Kind::Classification;
        self.batches().map(|batch| Ok(work_on(batch, &self.predictor()?, has_classes, false))).collect()
    }

    /// The job that predicts the table. `validated` has the folders of the jobs of `validation`, which have ended.
    pub fn work(&mut self, validated: Vec<PathBuf>, may_go_on: MayGoOn) -> Result<Work> {
        for (batch, job) in self.batches().zip(validated) {
            errands::run(asking::collect, (job, batch.answers_path()), self.memory_mib, may_go_on)?;
        }
        if !self.rounds.is_empty() {
            let asked = (Stage::Validation, std::mem::take(&mut self.rounds));
            let Tested { history, blobs, kind, .. } = self.tested;
            let found = match kind {
                Kind::Classification => apart_after(history, blobs, classification::score, asked, may_go_on)?,
                _ => apart_after(history, blobs, regression::score, asked, may_go_on)?,
            };
            self.tested.take(found.evaluation);
        }
        let mut files: IndexMap<_, _> = self.predictor()?.into_iter().map(|file| (file.name, file.path)).collect();
        for (name, content) in self.tested.checks()? {
            std::fs::write(self.folder.join(name), content).storage(WRITING)?;
            files.insert(name.to_owned(), self.folder.join(name));
        }
        let mut work = Work::new(Program::Builtin { name: "table.predict".to_owned(), arguments: json!({}) });
        work.inputs.extend(files.into_iter().map(|(name, path)| Input { name: format!("predictor/{name}"), path }));
        work.inputs.push(Input { name: ROWS_FILE.to_owned(), path: self.folder.join(ROWS_FILE) });
        Ok(work)
    }

    pub fn collect(self, outcome: &JobOutcome, may_go_on: MayGoOn) -> Result<Predicted> {
        let hint = "Look for rows that are unlike the training rows, such as ones with gaps or new labels.";
        match outcome.failure.clone() {
            Some(failure) if failure.code == Code::NonzeroExit => return Err(invalid(failure.message, hint)),
            Some(failure) => return Err(failure),
            None => {}
        }
        if let Ok(cause) = read_output::<String>(outcome, "refusal.json") {
            let hint = "Give it the columns of the training table. Letter case, padding and order do not matter.";
            return Err(Failure::invalid_request(excerpt(&cause, 1000), hint));
        }
        let left = outcome.outputs.iter().find(|file| file.name == "predictions.csv");
        let paths = left.map(|left| (left.path.clone(), self.folder.join("predictions.csv")));
        let found = paths.map(|paths| errands::run(copy_as_text, paths, self.memory_mib, may_go_on)).transpose()?;
        let found = found.filter(|found| found.rows == self.rows);
        found.ok_or_else(|| invalid("The predictor did not answer for every row.", hint))
    }
}

/// The predictor shares its process with the code that wrote the file, so none of its cells is trusted.
pub(crate) fn copy_as_text((from, path): (PathBuf, PathBuf)) -> Result<Predicted> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_path(from).storage(WRITING)?;
    let (mut writer, mut lines, mut outside) = (csv::Writer::from_path(&path).storage(WRITING)?, 0_usize, 0);
    for record in reader.records() {
        let record = record.map_err(|_| invalid("The predictor left no readable table.", "Run the study again."))?;
        writer.write_record(record.iter().map(as_text)).storage(WRITING)?;
        (lines, outside) = (lines + 1, outside + usize::from(record.iter().next_back() == Some("True")));
    }
    writer.flush().storage(WRITING)?;
    Ok(Predicted { path, rows: lines.saturating_sub(1), outside })
}
