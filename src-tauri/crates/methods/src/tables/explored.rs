//! The part of a table that a model has explored, and the rest, on which its findings are tested.

use std::collections::HashSet;

use study::{Code, ColumnType, Exploration, Failure, Result};
use verdict::{Method, Split, Table, Task};

/// A test on fewer units than this finds only what needs no test.
const FEWEST_SEALED_UNITS: usize = 10;

pub(crate) struct Explored {
    /// Positions in the table as it was attached.
    pub rows: Vec<usize>,
    sealed: HashSet<usize>,
    units: usize,
    sealed_units: usize,
    /// The sealed rows come after the others, in time or in space.
    pub is_ordered: bool,
    pub reason: String,
    /// Names the explored rows by their content.
    pub key: String,
}

impl Explored {
    pub fn of(table: &Table, exploration: &Exploration) -> Result<Self> {
        let (targets, target) = (std::slice::from_ref(&exploration.target), table.column(&exploration.target)?);
        let task = Task { table, targets, classes: target.kind != ColumnType::Number, ignored: &[], files: &[] };
        let safe = verdict::safe_split(task, exploration.unit.clone().map(Method::Group), 0)?;
        let (split, sealed) = (&safe.split, [&safe.split.validation[..], &safe.split.test].concat());
        Ok(Self {
            key: format!("{:016x}", verdict::key_of_rows(table, split.train.iter().copied())),
            units: split.units(&split.train).count(),
            sealed_units: split.units(&sealed).count(),
            rows: split.train.clone(),
            sealed: sealed.into_iter().collect(),
            is_ordered: safe.method.is_ordered(),
            reason: safe.reason,
        })
    }

    /// What can be found among so many columns, and then pass a test on the sealed units.
    pub fn power(&self, candidates: usize) -> Result<String> {
        let units = self.sealed_units;
        if units < FEWEST_SEALED_UNITS {
            return Err(Failure::new(
                Code::InvalidRequest,
                format!(
                    "The table is too small to split: only {units} independent units would be left to test on. {}",
                    self.reason
                ),
                "Declare a study after a blind view, or open the view all and say that the findings are exploratory.",
            ));
        }
        let (correlation, difference) = verdict::detectable_effects(self.units, units, candidates);
        Ok(format!(
            "{} rows, worth {units} independent units, stay sealed. To pick the strongest of {candidates} columns and \
             test it once on those rows, at the 5% level, has a power of 80% for a correlation of {correlation:.2}, or for a \
             difference of {difference:.2} standard deviations between two equal groups.",
            self.sealed.len()
        ))
    }

    /// Of a table that was made from the attached one.
    pub fn sealed_rows(&self, table: &Table) -> Vec<usize> {
        (0..table.rows()).filter(|&row| self.sealed.contains(&(table.row_number(row) - 1))).collect()
    }

    /// Whether no explored row is tested on.
    pub fn spares(&self, table: &Table, split: &Split) -> bool {
        let explored: HashSet<usize> = self.rows.iter().copied().collect();
        !split.test.iter().chain(&split.known).any(|&row| explored.contains(&(table.row_number(row) - 1)))
    }

    /// Moves the units that have an explored row to the training rows, and deals the others anew. A split that would
    /// be left with too small a test stays as it is.
    pub fn keep_apart(&self, table: &Table, split: &mut Split, seed: u64) {
        let mut rows = [&split.train[..], &split.validation, &split.test, &split.known].concat();
        rows.sort_unstable();
        let sealed: HashSet<usize> = self.sealed_rows(table).into_iter().collect();
        let touched: HashSet<u32> =
            rows.iter().filter(|row| !sealed.contains(row)).map(|&row| split.unit_of(row)).collect();
        let fresh = rows.iter().map(|&row| split.unit_of(row)).filter(|unit| !touched.contains(unit));
        let mut fresh = Vec::from_iter(fresh.collect::<indexmap::IndexSet<u32>>());
        if fresh.len() < split.units(&split.test).count() {
            return;
        }
        verdict::Random::new(seed).shuffle(&mut fresh);
        let tested: HashSet<u32> = fresh[fresh.len() / 2..].iter().copied().collect();
        let (train, rest): (Vec<_>, Vec<_>) = rows.into_iter().partition(|&row| touched.contains(&split.unit_of(row)));
        let (test, validation) = rest.into_iter().partition(|&row| tested.contains(&split.unit_of(row)));
        (split.train, split.validation, split.test, split.known) = (train, validation, test, Vec::new());
    }
}
