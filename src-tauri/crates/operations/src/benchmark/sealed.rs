//! Recognising a trial's sealed rows in any text, apart from the runtime's own sealing, which it is there to check.
//!
//! A row is the sequence of its numbers and of its target's words, so it is found in CSV, JSON, code and printed frames.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use store::Blobs;
use study::{Failure, History, Result};

/// Matches count as a leak once chance would give them less than once in ten to this power.
const LEAST_SURPRISE: f64 = 5.0;

#[derive(Default)]
pub(super) struct SealedRows {
    /// Each form of a row, with the row's number and how many digits it tells.
    forms: HashMap<Vec<u64>, (usize, f64)>,
    lengths: BTreeSet<usize>,
    /// The words of the targets. All other words are passed over, since keys and prose lie between a row's cells.
    words: HashSet<String>,
    training_lines: HashSet<String>,
}

struct Table {
    header: csv::StringRecord,
    rows: Vec<csv::StringRecord>,
}

fn table(text: &str) -> Result<Table> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().map_err(Failure::internal)?.clone();
    Ok(Table { header, rows: reader.records().collect::<Result<_, _>>().map_err(Failure::internal)? })
}

/// A sign, and that of an exponent, ends a piece. It does so alike in a row and in a text.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|it: char| !(it.is_alphanumeric() || it == '.' || it == '_'));
    pieces.map(|piece| piece.trim_end_matches('.')).filter(|piece| !piece.is_empty())
}

/// In single precision, since programs write more or fewer digits.
fn number(piece: &str) -> Option<f32> {
    piece.parse::<f32>().ok().filter(|number| number.is_finite())
}

fn significant_digits(piece: &str) -> usize {
    number(piece).map_or(0, |_| piece.replace('.', "").trim_matches('0').len().min(7))
}

impl SealedRows {
    /// `None` for a kind of study that seals no rows. Once a search has ended, a holdout's validation rows are open.
    pub fn of(history: &History, blobs: &Blobs, has_search_ended: bool) -> Result<Option<Self>> {
        let read = |name: &str| {
            let artifact = history.artifacts.values().find(|it| it.kind == "table" && it.name == name);
            artifact.map(|it| blobs.read_text(&it.blob())).transpose()
        };
        let holdout = history.run().and_then(|run| run.contract.holdout.as_ref());
        let (training, hidden, targets) = match holdout {
            Some(it) => {
                (format!("{}.training.csv", it.input), vec![format!("{}.clean.csv", it.input)], it.target.names())
            }
            None => ("sweep.csv".into(), vec!["validation-points.csv".into(), "test-points.csv".into()], &[][..]),
        };
        let hidden: Vec<String> = hidden.iter().filter_map(|name| read(name).transpose()).collect::<Result<_>>()?;
        let Some(mut training) = read(&training)?.filter(|_| !hidden.is_empty()) else { return Ok(None) };
        if let Some(holdout) = holdout.filter(|_| has_search_ended) {
            let validation = read(&format!("{}.validation.csv", holdout.input))?.unwrap_or_default();
            training += validation.split_once('\n').map_or("", |(_, rows)| rows);
        }
        let mut sealed = Self { training_lines: training.lines().map(str::to_owned).collect(), ..Self::default() };
        let training = table(&training)?;
        let hidden: Vec<_> = hidden.iter().map(|text| table(text)).collect::<Result<_>>()?;
        let (of_targets, of_features): (Vec<_>, Vec<_>) =
            (0..training.header.len()).partition(|&at| targets.iter().any(|name| *name == training.header[at]));
        // As the table has it, and as a prompt's sample does.
        let orders = [Vec::from_iter(0..training.header.len()), [of_features, of_targets.clone()].concat()];
        let has_targets =
            |row: &&csv::StringRecord| of_targets.iter().all(|&at| row.get(at).is_some_and(|it| !it.is_empty()));
        let rows: Vec<_> = hidden.iter().flat_map(|table| &table.rows).filter(has_targets).collect();
        let target_pieces = rows.iter().flat_map(|row| of_targets.iter().flat_map(|&at| pieces(&row[at])));
        sealed.words = target_pieces.filter(|piece| number(piece).is_none()).map(str::to_owned).collect();

        let form = |row: &csv::StringRecord, order: &[usize]| -> Vec<u64> {
            order.iter().filter_map(|&at| row.get(at)).flat_map(|cell| sealed.tokens(cell)).collect()
        };
        let given: HashSet<_> = training.rows.iter().flat_map(|row| orders.iter().map(|it| form(row, it))).collect();
        let mut forms = HashMap::new();
        for (index, row) in rows.into_iter().enumerate() {
            // A row of a few repeated values, such as answers on a scale, occurs anywhere by chance.
            let digits: usize =
                HashSet::<&str>::from_iter(row.iter().flat_map(pieces)).into_iter().map(significant_digits).sum();
            let own = orders.iter().map(|order| form(row, order)).filter(|it| it.len() > 1 && !given.contains(it));
            forms.extend(own.map(|form| (form, (index, digits as f64))));
        }
        Ok(Some(Self { lengths: forms.keys().map(Vec::len).collect(), forms, ..sealed }))
    }

    fn tokens<'a>(&'a self, text: &'a str) -> impl Iterator<Item = u64> + 'a {
        pieces(text).filter_map(|piece| match number(piece) {
            Some(number) => Some(number.to_bits().into()),
            None => self.words.get(piece).map(|word| BuildHasherDefault::<DefaultHasher>::default().hash_one(word)),
        })
    }

    /// How many sealed rows the text holds, unless chance explains them.
    pub fn count_in(&self, text: &str) -> usize {
        let lines = text.lines().filter(|line| !self.training_lines.contains(*line));
        let tokens: Vec<_> = lines.flat_map(|line| self.tokens(line)).collect();
        let windows = self.lengths.iter().flat_map(|&length| tokens.windows(length));
        let found: HashMap<usize, f64> = windows.filter_map(|window| self.forms.get(window).copied()).collect();
        let chances = (self.forms.len() as f64 * tokens.len() as f64).log10();
        let surprise: f64 = found.values().map(|digits| (digits - chances).max(0.0)).sum();
        if surprise >= LEAST_SURPRISE { found.len() } else { 0 }
    }
}
