//! The questions that a predictor is asked about sealed rows, and making sure that each answer comes from its own row.
//! All of it is a worker's.

use std::fs::File;
use std::io::BufWriter;
use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use jobs::Prediction;
use serde::{Deserialize, Serialize};
use study::{Failure, Result, Stage, StorageContext};
use verdict::{Column, Random, Spelling, Table};

use super::predictor::{Answers, Reader, invalid, place};
use super::samples;
use crate::tables::{Desk, all_rows, write_csv};

const WRITING: &str = "write the rows for a predictor";
const READING: &str = "read a predictor's answers";

/// Arithmetic on one row and on many can round differently, most of all in single precision. These are the
/// differences that pass, as shares of the values' range and of the value.
const ROUNDING_OF_RANGE: f64 = 1e-5;
const ROUNDING_OF_VALUE: f64 = 1e-6;

/// The runtime holds a batch in memory while it lays out its job, and the predictor holds it as a frame.
const MOST_ROWS: usize = 200_000;
const MOST_CELLS: usize = 2_000_000;
const MOST_BYTES: usize = 16 << 20;

/// What one job asks of a predictor.
#[derive(Serialize, Deserialize)]
pub(crate) struct Batch {
    /// What the rows are, for the job's title.
    pub title: String,
    /// A CSV file.
    pub rows: PathBuf,
    /// The rows of that file that each call shows.
    pub calls: Vec<Range<usize>>,
    /// The samples' files that the rows name, as a job's inputs.
    pub files: Vec<(String, PathBuf)>,
}

/// What a predictor is shown of each row.
pub(crate) struct Features<'a> {
    table: &'a Table,
    names: &'a [String],
    /// For each, a cell of every sort that it holds.
    sorts: Vec<IndexSet<&'a str>>,
    /// Those that name files, and where those are.
    with_files: Option<(&'a Desk, Vec<String>)>,
}

/// A stage's questions about some rows of a table.
#[derive(Serialize, Deserialize)]
pub(crate) struct Questions {
    pub batches: Vec<Batch>,
    rows: usize,
    /// The rows that are asked about alone first, by their places among the shuffled ones.
    checked: Vec<usize>,
}

/// A cell that pandas takes for the same type as this one.
fn sort_of(column: &Column, row: usize) -> &str {
    match column.spelling(row) {
        Spelling::Decimals(0) => "0",
        Spelling::Shortest if column.number(row).fract() == 0.0 => "0",
        Spelling::Text(cell) if cell.parse::<i64>().is_ok() => "0",
        Spelling::Text(cell) if !cell.parse().is_ok_and(|number: f64| !number.is_nan()) => {
            if jobs::pandas_misreads([cell]) { cell } else { WORD }
        }
        _ => "0.5",
    }
}

/// One of these makes a column text, whatever else it holds.
const WORD: &str = "word";

impl<'a> Features<'a> {
    pub fn new(table: &'a Table, names: &'a [String]) -> Self {
        Self { table, names, sorts: vec![IndexSet::new(); names.len()], with_files: None }
    }

    pub fn with_files(self, desk: &'a Desk, columns: &[String]) -> Self {
        let shown = columns.iter().filter(|name| self.names.contains(name)).cloned().collect();
        Self { with_files: Some((desk, shown)), ..self }
    }

    /// Has these rows count towards the columns' types, which must be the same in every batch.
    pub fn typed_by(mut self, table: &'a Table, rows: impl Iterator<Item = usize> + Clone) -> Result<Self> {
        for (name, sorts) in self.names.iter().zip(&mut self.sorts) {
            let column = table.column(name)?;
            for sort in rows.clone().map(|row| sort_of(column, row)) {
                if !sorts.iter().any(|known| *known == sort) && sorts.insert(sort) && sort == WORD {
                    break;
                }
            }
        }
        Ok(self)
    }

    /// How many rows a batch may have, if the answer for each is so many numbers.
    pub fn batch_rows(&self, rows: &[usize], answer_width: usize) -> Result<usize> {
        let probed: Vec<usize> = rows.iter().copied().step_by(rows.len().div_ceil(50).max(1)).collect();
        let mut text = Vec::new();
        write_csv(self.table, self.names, &probed, &mut text)?;
        let by_bytes = MOST_BYTES * (probed.len() + 1) / text.len().max(1);
        Ok(MOST_ROWS.min(MOST_CELLS / (self.names.len() + answer_width)).min(by_bytes).max(1))
    }

    pub fn batch(&self, title: String, rows: &[usize], calls: Vec<Range<usize>>, folder: &Path) -> Result<Batch> {
        let (file, path) = tempfile::NamedTempFile::new_in(folder).storage(WRITING)?.keep().storage(WRITING)?;
        // Scattered rows are gathered much faster a column at a time.
        let gathered = self.names.iter().map(|name| self.table.column(name)?.select(rows));
        let gathered = Table::of(gathered.collect::<Result<_>>()?);
        write_csv(&gathered, self.names, &all_rows(&gathered), &file)?;
        // No call shows these last rows. They settle the types.
        let mut writer = csv::Writer::from_writer(file);
        for at in 0..self.sorts.iter().map(IndexSet::len).max().unwrap_or(0) {
            let cells = self.sorts.iter().map(|sorts| sorts.get_index(at).or(sorts.first()).unwrap_or(&""));
            writer.write_record(cells).storage(WRITING)?;
        }
        writer.flush().storage(WRITING)?;
        let files = self.with_files.as_ref().map(|(desk, names)| samples::inputs_for(desk, self.table, names, rows));
        let files = files.transpose()?.into_iter().flatten().map(|file| (file.name, file.path)).collect();
        Ok(Batch { title, rows: path, calls, files })
    }
}

/// Says which of several batches one is.
pub(crate) fn numbered(title: &str, index: usize, count: usize) -> String {
    if count == 1 { title.to_owned() } else { format!("{title}, part {} of {count},", index + 1) }
}

impl Batch {
    pub fn answers_path(&self) -> PathBuf {
        self.rows.with_extension("answers")
    }

    /// One for each call, once its job has ended.
    pub fn answers(&self) -> Result<Vec<Prediction>> {
        serde_json::from_slice(&std::fs::read(self.answers_path()).storage(READING)?).map_err(Failure::internal)
    }
}

/// Checks the answers in a job's folder, which is about to be removed, and keeps them.
pub(crate) fn collect((job, to): (PathBuf, PathBuf)) -> Result<()> {
    let predictions = jobs::read_predictions(&job)?;
    let fields = predictions
        .iter()
        .map(|it| (&it.names, &it.columns, it.probabilities.as_ref().map(|it| (&it.classes, &it.rows))));
    let mut file = BufWriter::new(File::create(to).storage(READING)?);
    serde_json::to_writer(&mut file, &fields.collect::<Vec<_>>()).storage(READING)?;
    std::io::Write::flush(&mut file).storage(READING)
}

/// Shuffled, a row's place says nothing of its time or its group.
fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    Random::new(seed).shuffle(&mut order);
    order
}

/// A stage, what its rows are called, and a seed that no predictor can work out.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Occasion {
    pub stage: Stage,
    pub title: String,
    pub secret: u64,
}

impl Questions {
    pub fn write(
        features: &Features,
        rows: &[usize],
        answer_width: usize,
        Occasion { stage, title, secret }: &Occasion,
        folder: &Path,
    ) -> Result<Self> {
        let rows: Vec<usize> = shuffled(rows.len(), 0).into_iter().map(|position| rows[position]).collect();
        let mut checked = shuffled(rows.len(), *secret);
        checked.truncate(if *stage == Stage::Test { 32 } else { 8 });
        let parts: Vec<&[usize]> = rows.chunks(features.batch_rows(&rows, answer_width)?).collect();
        let mut batches = Vec::new();
        if *stage == Stage::Validation && parts.len() == 1 {
            let calls = checked.iter().map(|&at| at..at + 1).chain(std::iter::once(0..rows.len())).collect();
            batches.push(features.batch(title.clone(), &rows, calls, folder)?);
        } else {
            // In one process, a predictor could remember its single answers and repeat them in the batch.
            let alone: Vec<usize> = checked.iter().map(|&at| rows[at]).collect();
            let (what, calls) = (title.trim_start_matches("the "), (0..alone.len()).map(|at| at..at + 1).collect());
            batches.push(features.batch(format!("{what} one at a time"), &alone, calls, folder)?);
            for (index, part) in parts.iter().enumerate() {
                let whole = std::iter::once(0..part.len()).collect();
                batches.push(features.batch(numbered(title, index, parts.len()), part, whole, folder)?);
            }
        }
        Ok(Self { batches, rows: rows.len(), checked })
    }

    /// The answers, in the order of the rows that `write` was given.
    pub fn answers(&self, reader: &dyn Reader) -> Result<Answers> {
        let inconsistent = || {
            let hint = "Predict each row from its own features alone: no shifts, ranks or means over the frame.";
            invalid("The predictor answers differently for a row alone and for it among others.", hint)
        };
        let (mut singles, mut together) = (Vec::new(), Answers::new());
        for batch in &self.batches {
            for (call, prediction) in batch.calls.iter().zip(batch.answers()?) {
                if singles.len() < self.checked.len() {
                    singles.push(prediction);
                    continue;
                }
                let columns = reader.read(&prediction, call.len())?;
                if together.is_empty() {
                    together = columns;
                } else if together.len() == columns.len() {
                    together.iter_mut().zip(columns).for_each(|(all, more)| all.extend(more));
                } else {
                    return Err(inconsistent());
                }
            }
        }
        for (&position, answer) in self.checked.iter().zip(singles) {
            let agrees = |(index, (alone, together)): (usize, (&Vec<f64>, &Vec<f64>))| {
                (alone[0] - together[position]).abs()
                    <= ROUNDING_OF_RANGE * reader.range(index) + ROUNDING_OF_VALUE * together[position].abs()
            };
            let alone = reader.read(&answer, 1).ok().filter(|alone| alone.len() == together.len());
            alone.filter(|alone| alone.iter().zip(&together).enumerate().all(agrees)).ok_or_else(inconsistent)?;
        }
        let mut answers = Answers::new();
        place(&mut answers, together, &shuffled(self.rows, 0), self.rows);
        Ok(answers)
    }
}
