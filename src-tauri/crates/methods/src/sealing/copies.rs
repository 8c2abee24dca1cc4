//! Recognising sealed rows in another table, by its columns' names or by their values.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use study::{ColumnType, column_key};
use verdict::{Column, Random, Spelling, Table};

use super::Sealed;
use super::disguises::Paired;
use super::pooled::RareValues;
use super::reshaped::SharedKeys;
use super::traces::Traces;

/// How many of the holdout's columns are tried alone as the key to its rows.
const MOST_KEYS: usize = 8;
/// Targets that agree by chance less than once in e to this power, about a million times, were copied.
pub(super) const LEAST_SURPRISE: f64 = 14.0;
/// Stands for a missing value.
pub(super) const MISSING: u64 = 0;
/// A target in another form is looked for among so many pairs of rows.
const SAMPLED_PAIRS: usize = 2000;
/// Each pairing of rows is held against every column. So of a wide table only the likeliest are tried: as many as make
/// this many columns in all, and no fewer than these.
const MOST_PAIRED_COLUMNS: usize = 100_000;
const FEWEST_PAIRINGS: usize = 8;

/// The row of each value that only one row has.
type Key = HashMap<u64, usize>;

pub(super) struct Copies<'a> {
    pub sealed: &'a Sealed<'a>,
    /// Made when the first table is looked at, since most studies have no other.
    known: OnceCell<Known>,
    traces: OnceCell<Option<Traces>>,
}

pub(super) struct Known {
    is_sealed: Vec<bool>,
    keys: Vec<Key>,
    shared_keys: SharedKeys,
    rare_values: Vec<RareValues>,
    /// Each target's values, and how often each occurs.
    pub targets: Vec<(Vec<u64>, HashMap<u64, usize>)>,
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Fractions are compared in single precision, since programs write them with more or fewer digits.
pub(super) fn value(column: &Column, row: usize) -> u64 {
    match column.number(row) {
        _ if column.spelling(row) == Spelling::Text("") => MISSING,
        number if number.fract() == 0.0 => hash((number + 0.0).to_bits()),
        number if number.is_finite() => hash((number as f32).to_bits()),
        _ => hash(column.cell(row).to_lowercase()),
    }
}

fn values(column: &Column, rows: usize) -> Vec<u64> {
    (0..rows).map(|row| value(column, row)).collect()
}

pub(super) fn joint(columns: &[&Column], row: usize) -> u64 {
    hash(columns.iter().map(|column| value(column, row)).collect::<Vec<_>>())
}

fn row_numbers(rows: usize) -> Vec<u64> {
    (0..rows).map(|row| hash((row as f64).to_bits())).collect()
}

fn counts(values: &[u64]) -> HashMap<u64, usize> {
    let mut counts = HashMap::new();
    values.iter().filter(|&&value| value != MISSING).for_each(|&value| *counts.entry(value).or_default() += 1);
    counts
}

fn key_of(values: Vec<u64>) -> Key {
    let counts = counts(&values);
    values.into_iter().zip(0..).filter(|(value, _)| counts.get(value) == Some(&1)).collect()
}

/// The holdout's row and the other table's, for each value that both have.
fn paired(key: &Key, theirs: &[u64]) -> Vec<(usize, usize)> {
    // Each row is evidence once, however often the other table names it.
    let mut seen = HashSet::new();
    let pairs = theirs.iter().zip(0..).filter_map(|(it, row)| Some((*key.get(it)?, row)));
    pairs.filter(|(own, _)| seen.insert(*own)).collect()
}

impl<'a> Copies<'a> {
    pub fn of(sealed: &'a Sealed<'a>) -> Self {
        Self { sealed, known: OnceCell::new(), traces: OnceCell::new() }
    }

    pub fn traces(&self) -> Option<&Traces> {
        self.traces.get_or_init(|| Traces::of(self.sealed)).as_ref()
    }

    fn known(&self) -> Known {
        let Sealed { table, targets, rows, .. } = self.sealed;
        let mut known = Known {
            is_sealed: vec![false; table.rows()],
            keys: Vec::new(),
            shared_keys: SharedKeys::of(self.sealed),
            rare_values: Vec::new(),
            targets: Vec::new(),
        };
        rows.iter().for_each(|&row| known.is_sealed[row] = true);
        for column in table.columns() {
            let values = values(column, table.rows());
            if targets.contains(&column.name) {
                let counts = counts(&values);
                known.targets.push((values, counts));
                known.rare_values.extend(RareValues::of(column, table.rows(), rows));
            } else {
                known.keys.push(key_of(values));
                known.keys.sort_by_key(|key| Reverse(key.len()));
                known.keys.truncate(MOST_KEYS);
            }
        }
        known.keys.push(key_of(row_numbers(table.rows())));
        known
    }

    pub fn are_in(&self, other: &Table) -> bool {
        let Sealed { table, targets, rows, .. } = self.sealed;
        let names: HashMap<_, _> = other.columns().iter().rev().map(|it| (column_key(&it.name), it)).collect();
        let shared = table.columns().iter().filter_map(|own| Some((own, *names.get(&column_key(&own.name))?)));
        let (own, twins): (Vec<_>, Vec<_>) = shared.clone().unzip();
        // Under a target's own name, one row that agrees in every shared column is enough.
        if own.iter().any(|column| targets.contains(&column.name)) {
            let sealed: HashSet<_> = rows.iter().map(|&row| joint(&own, row)).collect();
            if (0..other.rows()).any(|row| sealed.contains(&joint(&twins, row))) {
                return true;
            }
        }
        let (own, twins): (Vec<_>, Vec<_>) = shared.filter(|(own, _)| !targets.contains(&own.name)).unzip();
        self.are_renamed_in(other, &own, &twins)
    }

    /// Pairs the rows of the two tables in every plain way, and asks whether some column then repeats a target.
    fn are_renamed_in(&self, other: &Table, own: &[&Column], twins: &[&Column]) -> bool {
        let known = self.known.get_or_init(|| self.known());
        if known.rare_values.iter().any(|rare| rare.are_in(other)) {
            return true;
        }
        let (mut suspects, mut links) = (Vec::new(), Vec::new());
        for column in other.columns() {
            let theirs = counts(&values(column, other.rows()));
            known.shared_keys.link(self.sealed.table, column, &theirs, &mut links);
            for (target, (_, ours)) in known.targets.iter().enumerate() {
                if theirs.keys().filter(|value| ours.contains_key(value)).count() * 2 > theirs.len().min(ours.len()) {
                    suspects.push((target, column));
                }
            }
        }
        let gives_away = |pairs: Vec<(usize, usize)>| {
            let is_repeated = |&(target, column): &(usize, &Column)| {
                known
                    .repetition(target, column, pairs.iter().copied())
                    .is_some_and(|(surprise, has_sealed)| has_sealed && surprise >= LEAST_SURPRISE)
            };
            suspects.iter().any(is_repeated) || self.is_disguised(known, other, pairs)
        };
        let joined = |columns, rows| (0..rows).map(|row| joint(columns, row)).collect::<Vec<_>>();
        // Past the last column come the rows' numbers.
        let single = |at: usize| {
            other.columns().get(at).map_or_else(|| row_numbers(other.rows()), |it| values(it, other.rows()))
        };
        let mut pairings = Vec::new();
        for (at, theirs) in (0..=other.columns().len()).map(|at| (at, single(at))) {
            // Numbers meet by chance, and names do not.
            let is_named = other.columns().get(at).is_none_or(|column| column.kind != ColumnType::Number);
            for key in &known.keys {
                let count = paired(key, &theirs).len();
                pairings.extend((count > 0).then_some((Reverse((is_named, count)), at, key)));
            }
        }
        pairings.sort_by_key(|(likelihood, ..)| *likelihood);
        pairings.truncate((MOST_PAIRED_COLUMNS / other.columns().len().max(1)).max(FEWEST_PAIRINGS));
        gives_away(paired(&key_of(joined(own, self.sealed.table.rows())), &joined(twins, other.rows())))
            || pairings.into_iter().any(|(_, at, key)| gives_away(paired(key, &single(at))))
            || known.shared_keys.give_away(known, [self.sealed.table, other], [own, twins], &links, &suspects)
    }

    fn is_disguised(&self, known: &Known, other: &Table, mut rows: Vec<(usize, usize)>) -> bool {
        if !rows.iter().any(|&(own, _)| known.is_sealed[own]) {
            return false;
        }
        Random::new(0).shuffle(&mut rows);
        rows.truncate(SAMPLED_PAIRS);
        let Sealed { table, targets, .. } = self.sealed;
        let (targets, features): (Vec<_>, Vec<_>) = table.columns().iter().partition(|it| targets.contains(&it.name));
        // A law may put a feature in the target's order, and jobs have that feature anyway.
        let is_feature = |column: &Column| {
            features.iter().any(|it| rows.iter().all(|&(own, theirs)| value(it, own) == value(column, theirs)))
        };
        targets.into_iter().zip(&known.targets).any(|(target, (_, counts))| {
            other.columns().iter().any(|column| {
                let paired = Paired { target, distinct: counts.len(), column, rows: &rows };
                paired.is_recoded() || (paired.is_rescaled() && !is_feature(column))
            })
        })
    }
}

impl Known {
    /// If the column repeats the target in these pairs of rows: how surprising that is, and whether a sealed row is among them.
    /// A rare value weighs more than a common one, and one value alone proves nothing, since a table may be sorted by class.
    pub fn repetition(
        &self,
        target: usize,
        column: &Column,
        pairs: impl Iterator<Item = (usize, usize)>,
    ) -> Option<(f64, bool)> {
        let (values, counts) = &self.targets[target];
        let (mut agreeing, mut differing, mut has_sealed) = (0.0, 0.0, false);
        let mut by_value = HashMap::<u64, f64>::new();
        for (own, theirs) in pairs {
            let found = value(column, theirs);
            let Some(&count) = counts.get(&values[own]).filter(|_| found != MISSING) else { continue };
            let surprise = (values.len() as f64 / count as f64).ln();
            if found == values[own] {
                agreeing += surprise;
                *by_value.entry(found).or_default() += surprise;
                has_sealed |= self.is_sealed[own];
            } else {
                differing += surprise;
            }
            if differing > agreeing + 4.0 * LEAST_SURPRISE {
                return None;
            }
        }
        let varied = agreeing - by_value.into_values().fold(0.0, f64::max);
        (agreeing >= 9.0 * differing).then_some((varied, has_sealed))
    }
}
