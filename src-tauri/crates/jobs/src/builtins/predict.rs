//! Calls a predictor on sealed rows, and reads its answers as data.
//!
//! The rows never enter the sandbox as a file. They are written as questions, one line a call, which the supervisor
//! passes in one at a time. `python/scientific_agent/predict.py` answers them, in the predictor's own process, so
//! nothing that it says is trusted.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use csv::ByteRecord;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::{Code, Failure, Result, StorageContext};

use super::PREDICTOR_FILE;
use crate::folder::JobFolder;
use crate::inputs::{Input, copy_inputs};
use crate::outcome::JobOutcome;

const ACTION: &str = "prepare the rows for a predictor";

#[derive(Debug, Clone)]
pub struct Predict {
    /// The candidate's files, named as they were under `outputs/`.
    pub predictor: Vec<Input>,
    /// A CSV file without the targets.
    pub features: PathBuf,
    /// The CSV file that the candidate learned from, so that its frames have the types that it saw there.
    pub training: Option<PathBuf>,
    /// For each call, in order, the rows of `features` that it shows.
    pub calls: Vec<Vec<usize>>,
    /// Whether `predict_proba` is called too, where it is defined.
    pub probabilities: bool,
    /// Keeps the predictor from starting any program, such as the solver that it stands in for.
    pub no_programs: bool,
}

/// What one call returned. Its lengths and values are for the evaluator to check.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Prediction {
    /// The names of the columns, where the predictor returned a frame.
    pub names: Option<Vec<String>>,
    /// One list a target. A value that is missing or not finite is null.
    pub columns: Vec<Vec<Value>>,
    pub probabilities: Option<Probabilities>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Probabilities {
    pub classes: Vec<Value>,
    pub rows: Vec<Vec<Option<f64>>>,
}

impl Predict {
    pub(crate) fn stage(&self, folder: JobFolder) -> Result<Vec<String>> {
        copy_inputs(&self.predictor, &folder.code().join("predictor"))?;
        let mut reader = csv::Reader::from_path(&self.features).storage(ACTION)?;
        let names = reader.headers().storage(ACTION)?.clone();
        let rows: Vec<ByteRecord> = reader.byte_records().collect::<Result<_, _>>().storage(ACTION)?;

        let mut types = vec![FrameType::default(); names.len()];
        for row in &rows {
            types.iter_mut().zip(row).for_each(|(column, cell)| column.admit(cell));
        }
        if let Some(training) = &self.training {
            let mut reader = csv::Reader::from_path(training).storage(ACTION)?;
            let header = reader.headers().storage(ACTION)?;
            let positions: Vec<_> = header.iter().map(|name| names.iter().position(|other| other == name)).collect();
            let mut row = ByteRecord::new();
            while reader.read_byte_record(&mut row).storage(ACTION)? {
                let cells = positions.iter().zip(&row).filter_map(|(position, cell)| Some(((*position)?, cell)));
                cells.for_each(|(position, cell)| types[position].admit(cell));
            }
        }

        fs::create_dir(folder.sealed()).storage(ACTION)?;
        self.write_questions(&rows, &folder.questions())?;
        let columns: Vec<_> = names.iter().zip(types.iter().map(FrameType::dtype)).collect();
        super::stage_module(
            folder,
            "predict",
            &json!({"columns": columns, "probabilities": self.probabilities, "no_programs": self.no_programs}),
        )
    }

    /// A row is sent once, so growing histories take space in proportion to the table. Rows are numbered in the order
    /// in which they were first shown, which says nothing of their places in the table.
    fn write_questions(&self, rows: &[ByteRecord], path: &Path) -> Result<()> {
        #[derive(Serialize)]
        struct Question {
            new_rows: String,
            /// Half-open ranges of row numbers.
            ranges: Vec<(usize, usize)>,
        }
        let mut file = BufWriter::new(File::create(path).storage(ACTION)?);
        let (mut numbers, mut shown) = (vec![None; rows.len()], 0);
        for call in &self.calls {
            let (mut new_rows, mut ranges) = (csv::Writer::from_writer(Vec::new()), Vec::<(usize, usize)>::new());
            for &index in call {
                let slot = numbers.get_mut(index).ok_or_else(|| Failure::internal("A call names a missing row."))?;
                let number = *slot.get_or_insert(shown);
                if number == shown {
                    new_rows.write_byte_record(&rows[index]).storage(ACTION)?;
                    shown += 1;
                }
                match ranges.last_mut() {
                    Some((_, end)) if *end == number => *end += 1,
                    _ => ranges.push((number, number + 1)),
                }
            }
            let new_rows = String::from_utf8(new_rows.into_inner().storage(ACTION)?).storage(ACTION)?;
            serde_json::to_writer(&mut file, &Question { new_rows, ranges }).storage(ACTION)?;
            file.write_all(b"\n").storage(ACTION)?;
        }
        file.flush().storage(ACTION)
    }
}

/// Whether a plain `pandas.read_csv` changes a text column with these labels: `01` into 1, or `None` into a gap.
pub fn pandas_misreads<'a>(labels: impl IntoIterator<Item = &'a str>) -> bool {
    let mut guess = FrameType::default();
    for label in labels {
        if FrameType::MISSING.contains(&label) {
            return true;
        }
        guess.admit(label.as_bytes());
    }
    guess.dtype() != "str" && (guess.booleans || guess.integers || guess.fractions)
}

/// The type that `pandas.read_csv` gives a column with these cells.
pub fn pandas_dtype(cells: impl IntoIterator<Item = impl AsRef<str>>) -> &'static str {
    let mut guess = FrameType::default();
    cells.into_iter().for_each(|cell| guess.admit(cell.as_ref().as_bytes()));
    guess.dtype()
}

/// The type that `pandas.read_csv` gives a column. Left to pandas, it would differ between one row and many. A predictor
/// that learned from a column as it is written names it in `TEXT_COLUMNS`, and `predict.py` then sets this aside.
#[derive(Clone, Default)]
struct FrameType {
    missing: bool,
    booleans: bool,
    integers: bool,
    fractions: bool,
    text: bool,
}

impl FrameType {
    /// What pandas reads as a missing value by default.
    const MISSING: [&str; 19] = [
        "", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>", "N/A", "NA",
        "NULL", "NaN", "None", "n/a", "nan", "null",
    ];

    fn admit(&mut self, cell: &[u8]) {
        if self.text {
            return;
        }
        let cell = String::from_utf8_lossy(cell);
        if Self::MISSING.contains(&&*cell) {
            self.missing = true;
        } else if cell.trim_ascii().parse::<i64>().is_ok() {
            self.integers = true;
        } else if cell.trim_ascii().parse::<f64>().is_ok_and(|number| !number.is_nan()) {
            self.fractions = true;
        } else if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false") {
            self.booleans = true;
        } else {
            self.text = true;
        }
    }

    fn dtype(&self) -> &'static str {
        match self {
            Self { text: true, .. } => "str",
            Self { booleans: true, .. } if self.integers || self.fractions => "str",
            Self { booleans: true, missing: true, .. } => "object",
            Self { booleans: true, .. } => "bool",
            Self { integers: true, fractions: false, missing: false, .. } => "int64",
            _ => "float64",
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Prediction(Prediction),
    /// `types` lists the exception's class and then its bases.
    Exception {
        types: Vec<String>,
        line: Option<usize>,
    },
    NoFunction {},
    Unusable {},
}

/// A predictor can give an exception's class any name, a row's values included. Only these names are repeated.
const EXCEPTION_TYPES: &str = "ArithmeticError AssertionError AttributeError DateParseError EOFError FileNotFoundError \
    FloatingPointError ImportError IndentationError IndexError IntCastingNaNError KeyError LinAlgError LookupError \
    MemoryError ModuleNotFoundError NameError NotFittedError NotImplementedError OSError OverflowError PatsyError \
    PermissionError RecursionError RuntimeError StopIteration SyntaxError SystemExit TypeError UnboundLocalError \
    UnicodeError UnpicklingError ValueError ZeroDivisionError";

/// The answer to each call of an ended job. No failure holds text that the predictor chose.
pub fn read_predictions(folder: &Path) -> Result<Vec<Prediction>> {
    let layout = JobFolder(folder);
    let invalid = |message: &str, hint: &str| Failure::new(Code::PredictorInvalid, message, hint);
    let broken_off = || {
        invalid(
            "The predictor's process ended or broke off before it had answered every call.",
            "Return from predict(frame); do not exit the process or close its files.",
        )
    };
    match JobOutcome::read(folder).failure {
        Some(Failure { code: Code::NonzeroExit | Code::CommandNotFound | Code::PathRejected, .. }) => {
            return Err(broken_off());
        }
        Some(failure) => return Err(failure),
        None => {}
    }
    let lines = |path| File::open(path).map(|file| BufReader::new(file).split(b'\n')).storage("read predictions");
    let mut answers = lines(layout.answers())?;
    let read_answer = |_question| {
        let answer = answers.next().ok_or_else(broken_off)?.storage("read predictions")?;
        match serde_json::from_slice(&answer).map_err(|_| broken_off())? {
            Answer::Prediction(prediction) => Ok(prediction),
            Answer::Exception { types, line } => Err(exception_failure(layout, &types, line)),
            Answer::NoFunction {} => {
                Err(invalid("predictor.py defines no function predict.", "Define predict(frame) at its top level."))
            }
            Answer::Unusable {} => Err(invalid(
                "The predictor returned something other than a number or a label for each row.",
                "Return a list, an array or a series from predict, and a frame with a column a class from predict_proba.",
            )),
        }
    };
    lines(layout.questions())?.map(read_answer).collect()
}

fn exception_failure(folder: JobFolder, types: &[String], line: Option<usize>) -> Failure {
    let known = types.iter().find_map(|name| EXCEPTION_TYPES.split(' ').find(|known| known == name));
    let source = fs::read(folder.code().join("predictor").join(PREDICTOR_FILE)).unwrap_or_default();
    let line = line.filter(|&line| line <= source.split(|&byte| byte == b'\n').count());
    let place = line.map(|line| format!(" at line {line} of {PREDICTOR_FILE}")).unwrap_or_default();
    Failure::new(
        if known == Some("MemoryError") { Code::MemoryError } else { Code::PredictorInvalid },
        format!("The predictor raised {}{place}.", known.unwrap_or("an exception")),
        "Its message is withheld, as it may quote sealed rows. A predictor has only its own files, beside __file__, \
         and must handle a single row, missing values and categories that it has not seen.",
    )
}
