//! A table as the checks for dependence see it: a bounded number of rows and columns, as numbers.

use study::{ColumnType, Role};

use super::law::unexplained;
use crate::numbers::{explained_by, order, picked, ranks, standardised, thinned};
use crate::{Column, Levels};

/// Of a longer table, as many rows are taken in stretches, so that neighbours stay neighbours.
pub const INSPECTED_ROWS: usize = 20_000;
const STRETCHES: usize = 10;
/// Of a wider table, the columns that go most with the target, and as many again that hold labels.
const MOST_COLUMNS: usize = 40;
const MOST_OUTCOMES: usize = 4;
/// A category with more levels is not part of the plain law.
const MOST_LEVELS: usize = 12;

pub struct Variable<'a> {
    pub column: &'a Column,
    /// Candidates get it.
    pub is_feature: bool,
    /// Missing is a level of its own.
    pub levels: Levels,
    /// Standardised. For dates, and for labels with digits in them, their rank. None for words.
    pub values: Option<Vec<f64>>,
    /// Its values are dates, labels, or numbers with even steps between them.
    pub is_even: bool,
    /// What it adds to the plain law: a line with three bends, or a mean for each level. Empty if no candidate gets it.
    terms: Vec<Vec<f64>>,
}

pub struct Sample<'a> {
    /// In the order of the file.
    pub rows: Vec<usize>,
    /// Standardised. Classes give one for each of the commonest.
    pub outcomes: Vec<Vec<f64>>,
    pub classes: Option<Levels>,
    /// What the plain law leaves of each outcome.
    pub residuals: Vec<Vec<f64>>,
    pub variables: Vec<Variable<'a>>,
}

/// The runs of digits in a label, by which `2020-W9` comes before `2020-W10`.
pub fn numbers_in(cell: &str) -> Vec<u64> {
    cell.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// Numbers that put the rows in the column's order, or None if it has none. A missing value is NaN.
pub fn places_in(column: &Column, rows: &[usize]) -> Option<Vec<f64>> {
    let key = |position: usize| match (column.kind, column.cell(rows[position])) {
        (ColumnType::Text, cell) => (numbers_in(cell), ""),
        (_, cell) => (Vec::new(), cell),
    };
    let has_digits = |&row: &usize| column.is_missing(row) || !numbers_in(column.cell(row)).is_empty();
    match column.kind {
        ColumnType::Number => return Some(column.numbers(rows)),
        ColumnType::Text if !rows.iter().all(has_digits) => return None,
        _ => {}
    }
    let filled = (0..rows.len()).filter(|&position| !column.is_missing(rows[position]));
    let mut keyed: Vec<_> = filled.map(|position| (key(position), position)).collect();
    keyed.sort();
    let mut places = vec![f64::NAN; rows.len()];
    for (rank, ties) in keyed.chunk_by(|a, b| a.0 == b.0).enumerate() {
        ties.iter().for_each(|(_, position)| places[*position] = rank as f64);
    }
    Some(places)
}

pub fn inspected(rows: &[usize]) -> Vec<usize> {
    if rows.len() <= INSPECTED_ROWS {
        return rows.to_vec();
    }
    let length = INSPECTED_ROWS / STRETCHES;
    let starts = (0..STRETCHES).map(|stretch| stretch * (rows.len() - length) / (STRETCHES - 1));
    starts.flat_map(|start| &rows[start..start + length]).copied().collect()
}

fn is_evenly_spaced(values: &[f64]) -> bool {
    let sorted = picked(values, &order(values));
    let mut gaps: Vec<f64> = sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0).collect();
    gaps.sort_by(f64::total_cmp);
    gaps.get(gaps.len() * 3 / 4).is_some_and(|&wide| wide < 1.5 * gaps[gaps.len() / 10])
}

fn indicators(levels: &Levels, most: usize) -> Vec<Vec<f64>> {
    let mut commonest = order(&levels.sizes().into_iter().map(|size| -(size as f64)).collect::<Vec<_>>());
    commonest.truncate(if levels.count == 2 { 1 } else { most });
    let indicator = |level: usize| levels.codes.iter().map(|&code| f64::from(code as usize == level)).collect();
    commonest.into_iter().map(indicator).collect()
}

/// A few wild values must not decide a check.
pub fn tamed(values: &[f64]) -> Vec<f64> {
    standardised(&standardised(values).into_iter().map(|value| value.clamp(-4.0, 4.0)).collect::<Vec<_>>())
}

fn outcomes_of(targets: &[&Column], classes: bool, rows: &[usize]) -> Vec<Vec<f64>> {
    if classes {
        return indicators(&targets[0].levels(rows), MOST_OUTCOMES).iter().map(|it| standardised(it)).collect();
    }
    let numeric = targets.iter().filter(|target| target.kind == ColumnType::Number);
    numeric.take(MOST_OUTCOMES).map(|target| tamed(&target.numbers(rows))).collect()
}

/// The columns worth a check. A column with a role in the codebook always is.
pub fn screened<'a>(columns: Vec<&'a Column>, targets: &[&Column], classes: bool, rows: &[usize]) -> Vec<&'a Column> {
    if columns.len() <= 2 * MOST_COLUMNS {
        return columns;
    }
    let rows = thinned(rows, 1000);
    let outcomes = outcomes_of(targets, classes, &rows);
    let weakness = |column: &Column| {
        let mut levels = column.levels(&rows);
        if column.has_fractions(&rows) || (column.kind == ColumnType::Number && 2 * levels.count > rows.len()) {
            levels =
                Levels::of(ranks(&column.numbers(&rows)).into_iter().map(|rank| 8 * rank as usize / (rows.len() + 1)));
        }
        let by_chance = levels.count as f64 / rows.len() as f64;
        -outcomes.iter().map(|outcome| explained_by(&levels, outcome) - by_chance).fold(0.0, f64::max)
    };
    let mut kept = order(&columns.iter().map(|column| weakness(column)).collect::<Vec<_>>());
    kept.truncate(MOST_COLUMNS);
    let has_structure =
        |column: &Column| column.role().is_some_and(|role| ![Role::Measure, Role::Category].contains(&role));
    let holds_labels = |column: &Column| column.kind != ColumnType::Number || column.labels_rows(&rows);
    kept.extend((0..columns.len()).filter(|&index| has_structure(columns[index])).take(MOST_COLUMNS));
    kept.extend((0..columns.len()).filter(|&index| holds_labels(columns[index])).take(MOST_COLUMNS));
    kept.sort_unstable();
    kept.dedup();
    kept.into_iter().map(|index| columns[index]).collect()
}

impl<'a> Variable<'a> {
    fn new(column: &'a Column, is_feature: bool, rows: &[usize]) -> Self {
        let (levels, values) = (column.levels(rows), places_in(column, rows).map(|places| standardised(&places)));
        let terms = match &values {
            _ if !is_feature => Vec::new(),
            Some(values) if column.kind != ColumnType::Text => {
                let sorted = picked(values, &order(values));
                let bend = |quarter: usize| {
                    values.iter().map(|value| (value - sorted[quarter * sorted.len() / 4]).max(0.0)).collect()
                };
                [values.clone()].into_iter().chain([2, 1, 3].map(bend)).collect()
            }
            _ if levels.count <= MOST_LEVELS => indicators(&levels, MOST_LEVELS),
            _ => Vec::new(),
        };
        let is_even = values.as_ref().is_some_and(|values| is_evenly_spaced(values));
        Self { column, is_feature, levels, values, is_even, terms }
    }

    pub fn is_number(&self) -> bool {
        self.column.kind == ColumnType::Number
    }

    /// Its values, if it is a number that takes enough of them to change gradually.
    pub fn quantity(&self) -> Option<&Vec<f64>> {
        self.values.as_ref().filter(|_| self.is_number() && self.levels.count >= 10)
    }
}

impl<'a> Sample<'a> {
    /// `ignored` names the columns that candidates do not get. They can still show how the rows hang together.
    pub fn new(columns: &[&'a Column], ignored: &[String], targets: &[&Column], classes: bool, rows: &[usize]) -> Self {
        let outcomes = outcomes_of(targets, classes, rows);
        let variables = columns.iter().map(|column| Variable::new(column, !ignored.contains(&column.name), rows));
        let mut sample = Self {
            rows: rows.to_vec(),
            outcomes,
            classes: classes.then(|| targets[0].levels(rows)),
            residuals: Vec::new(),
            variables: variables.filter(|variable| variable.levels.count > 1).collect(),
        };
        sample.residuals = sample.unexplained_within(&Levels::of(rows.iter().map(|_| ())), &[]);
        let is_large = |it: &&Variable| it.column.role() == Some(Role::Category) && it.levels.count > MOST_LEVELS;
        let categories: Vec<Levels> = sample.variables.iter().filter(is_large).map(|it| it.levels.clone()).collect();
        categories.iter().for_each(|levels| sample.explain_by(levels));
        sample
    }

    /// Adds a mean for each level to the plain law, if there are rows enough.
    pub fn explain_by(&mut self, levels: &Levels) {
        if 3 * levels.count <= self.rows.len() {
            self.residuals.iter_mut().for_each(|residuals| *residuals = levels.centred(residuals));
        }
    }

    /// With one outcome that is given, and no law.
    pub fn of_values(columns: &[&'a Column], rows: &[usize], outcome: Vec<f64>) -> Self {
        let variables = columns.iter().map(|column| Variable::new(column, false, rows));
        let variables = variables.filter(|variable| variable.levels.count > 1).collect();
        Self { rows: rows.to_vec(), outcomes: vec![outcome], classes: None, residuals: Vec::new(), variables }
    }

    /// What is left of each outcome by the plain law of all variables but those at `except`, learned within `levels`.
    pub fn unexplained_within(&self, levels: &Levels, except: &[usize]) -> Vec<Vec<f64>> {
        let used = || self.variables.iter().enumerate().filter(|(index, _)| !except.contains(index));
        // Lines come before bends.
        let terms =
            (0..MOST_LEVELS).flat_map(|depth| used().filter_map(move |(_, variable)| variable.terms.get(depth)));
        unexplained(&self.outcomes, &terms.collect::<Vec<_>>(), levels)
    }

    pub fn names(&self, variables: &[usize]) -> Vec<String> {
        variables.iter().map(|&index| self.variables[index].column.name.clone()).collect()
    }

    /// Whether the codebook calls each of them a quantity or a category, which no new unit brings along.
    pub fn are_settled(&self, variables: &[usize]) -> bool {
        let is_settled =
            |&index: &usize| matches!(self.variables[index].column.role(), Some(Role::Measure | Role::Category));
        !variables.is_empty() && variables.iter().all(is_settled)
    }
}
