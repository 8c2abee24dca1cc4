//! The job that applies a predictor to a user's table: what it is given, and what is made of its output.

use std::fs::File;
use std::path::{Path, PathBuf};

use engine::{Work, read_output};
use jobs::{Input, JobOutcome, Program};
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::Blobs;
use study::{Attachment, Code, Failure, History, Kind, Result, StorageContext, TableOptions, excerpt};

use super::Tested;
use crate::holdout::predictor::invalid;
use crate::method::MayGoOn;
use crate::tables::{all_rows, as_text, clean_table, names_of, write_csv};

const WRITING: &str = "write a table of predictions";

/// A table of predictions that has been written.
#[derive(Serialize, Deserialize)]
pub struct Predicted {
    pub path: PathBuf,
    pub rows: usize,
    /// How many of them are unlike the training rows.
    pub outside: usize,
}

/// One use of a run's predictor. Its files lie in a folder of the caller's.
pub struct Application {
    folder: PathBuf,
    rows: usize,
    memory_mib: u64,
}

impl Application {
    /// `content` is the attachment's file.
    pub fn prepare(
        (history, blobs): (&History, &Blobs),
        (attachment, content): (&Attachment, PathBuf),
        folder: &Path,
        may_go_on: MayGoOn,
    ) -> Result<(Self, Work)> {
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
        let (table, path) =
            ((content, attachment.name.clone(), attachment.options_as_profiled()), folder.join("rows.csv"));
        let rows = errands::run(clean, (table, path.clone()), memory_mib, may_go_on)?;
        let mut work = Work::new(Program::Builtin { name: "table.predict".to_owned(), arguments: json!({}) });
        work.inputs.push(Input { name: "rows.csv".to_owned(), path });
        let mut files = indexmap::IndexMap::new();
        for file in history.outputs_of(tested.chosen) {
            files.insert(file.name.as_str(), blobs.verified_path(&file.blob())?);
        }
        for (name, content) in tested.checks()? {
            std::fs::write(folder.join(name), content).storage(WRITING)?;
            files.insert(name, folder.join(name));
        }
        work.inputs.extend(files.into_iter().map(|(name, path)| Input { name: format!("predictor/{name}"), path }));
        Ok((Self { folder: folder.to_owned(), rows, memory_mib }, work))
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

/// Writes a file's table as a study would read it, and counts its rows.
pub(crate) fn clean(((original, name, options), to): ((PathBuf, String, TableOptions), PathBuf)) -> Result<usize> {
    let table = clean_table(&original, &name, &options)?;
    write_csv(&table, &names_of(&table), &all_rows(&table), File::create(to).storage(WRITING)?).map(|()| table.rows())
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
