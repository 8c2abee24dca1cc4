//! What a model has seen of a table: a blind view of it, and keys by which a table or a column is known again under
//! another name, in another order or in other units.

use std::collections::HashSet;

use study::{ColumnType, Result};

use crate::numbers::{correlation, explained_by, extent, ranks, thinned};
use crate::{Column, Random, Table};

/// With fewer values than this, unrelated tables have equal columns by chance.
const DISTINCTIVE: usize = 10;
const MOST_LEVELS: usize = 12;
const MOST_ROWS: usize = 20_000;

/// Stored keys depend on this, so it must never change.
fn mixed(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

fn in_any_order(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().map(mixed).fold(0, u64::wrapping_add)
}

fn in_order(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, |hash, value| mixed(hash ^ value))
}

fn hash_of(column: &Column, row: usize) -> u64 {
    match column.number(row) {
        number if number.is_finite() => (number + 0.0).to_bits(),
        _ => in_order(column.written(row).bytes().map(u64::from)),
    }
}

/// Names some rows by their cells, whatever the order of the rows and of the columns.
pub fn key_of_rows(table: &Table, rows: impl IntoIterator<Item = usize>) -> u64 {
    in_any_order(rows.into_iter().map(|row| in_any_order(table.columns().iter().map(|column| hash_of(column, row)))))
}

/// The different values of a column that no unrelated table is likely to have, in ascending order.
fn own_values(column: &Column, rows: usize) -> Option<Vec<f64>> {
    (column.kind == ColumnType::Number).then_some(())?;
    let mut values: Vec<f64> = (0..rows).map(|row| column.number(row)).filter(|it| it.is_finite()).collect();
    values.sort_unstable_by(f64::total_cmp);
    let counts: Vec<usize> = values.chunk_by(|a, b| a == b).map(<[f64]>::len).collect();
    values.dedup();
    let step = values.get(DISTINCTIVE - 1).map(|_| values[1] - values[0])?;
    let is_even = values.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < 1e-9 * step);
    (!is_even || counts.iter().any(|&count| count != counts[0])).then_some(values)
}

fn smallest_step(values: &[f64]) -> f64 {
    values.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min)
}

/// The keys that a column has in any table. One whose values are commonplace has none.
pub fn keys_of_column(column: &Column, rows: usize) -> Vec<u64> {
    let Some(distinct) = own_values(column, rows) else { return Vec::new() };
    let values: Vec<f64> = (0..rows).map(|row| column.number(row)).filter(|it| it.is_finite()).collect();
    let (low, high) = extent(distinct.iter().copied());
    // An odd number of steps, so that no round value lies between two.
    let mut keys = vec![in_any_order(values.iter().map(|value| ((value - low) / (high - low) * 99_991.3) as u64))];
    // This one outlasts a transform.
    let rises = values.windows(2).filter(|pair| pair[1] >= pair[0]).count();
    if (values.len() / 5..4 * values.len() / 5).contains(&rises) {
        keys.push(in_order(ranks(&values).into_iter().map(f64::to_bits)));
    }
    // And this one a few rows more or less.
    if distinct.len() >= 30 && (high - low) / smallest_step(&distinct) >= 20.0 * distinct.len() as f64 {
        let mut hashes: Vec<u64> = distinct.iter().map(|value| mixed(value.to_bits())).collect();
        hashes.sort_unstable();
        keys.push(in_order(hashes.into_iter().take(3)));
    }
    keys
}

/// The key that a column has in its own table.
pub fn key_within(table_key: u64, column: &Column, rows: usize) -> u64 {
    in_order([table_key, in_any_order((0..rows).map(|row| hash_of(column, row)))])
}

/// The columns whose values are among `numbers`, as bits, far more often than values beside them are.
pub fn columns_among<'a>(table: &'a Table, numbers: &HashSet<u64>) -> Vec<&'a Column> {
    let is_among = |column: &&Column| {
        let Some(values) = own_values(column, table.rows()) else { return false };
        let (step, own) = (smallest_step(&values), HashSet::<u64>::from_iter(values.iter().map(|it| it.to_bits())));
        // Ten digits, so that a step leads to a number that could be written.
        let beside = |value: f64, steps: i32| format!("{:.9e}", value + f64::from(steps) * step).parse::<f64>().ok();
        let decoy =
            |value: f64| (1..50).filter_map(|steps| beside(value, steps)).find(|it| !own.contains(&it.to_bits()));
        let tried: Vec<f64> = values.iter().copied().step_by(values.len().div_ceil(200)).collect();
        let share = |found: usize| found as f64 / tried.len() as f64;
        let is_found = |value: &f64| numbers.contains(&value.to_bits());
        let found = share(tried.iter().filter(|value| is_found(value)).count());
        found >= 0.5 && share(tried.iter().filter_map(|&value| decoy(value)).filter(is_found).count()) <= found - 0.4
    };
    table.columns().iter().filter(is_among).collect()
}

/// The design columns stay together, sorted, and each other column is shuffled on its own. Two such views cannot be
/// joined by their order.
pub fn blinded(table: &Table, design: &[String], seed: u64) -> Result<Table> {
    let (mut random, mut rows) = (Random::new(seed), Vec::from_iter(0..table.rows()));
    random.shuffle(&mut rows);
    let mut sorted = rows.clone();
    for name in design.iter().rev() {
        sorted = table.column(name)?.sorted(&sorted);
    }
    let mut columns = Vec::new();
    for column in table.columns() {
        random.shuffle(&mut rows);
        let order = if design.contains(&column.name) { &sorted } else { &rows };
        columns.push(column.select(order)?);
    }
    Ok(Table::of(columns))
}

/// How closely two columns go together, from 0 to 1, and as a test statistic on the scale of a normal deviate.
fn association(table: &Table, first: &Column, second: &Column) -> (f64, f64) {
    let rows = thinned(&table.complete_rows(&[&first.name, &second.name]).unwrap_or_default(), MOST_ROWS);
    let ranked = |column: &Column| {
        let levels = column.levels(&rows);
        let as_numbers = || levels.codes.iter().map(|&code| f64::from(code)).collect();
        match column.kind {
            ColumnType::Number => Some(ranks(&column.numbers(&rows))),
            _ => (levels.count == 2).then(as_numbers),
        }
    };
    let between = |labels: &Column, values: Vec<Vec<f64>>| {
        let levels = labels.levels(&rows);
        let share = values.iter().map(|values| explained_by(&levels, values)).fold(0.0, f64::max);
        // Many labels explain much by chance.
        let freedom = levels.count.saturating_sub(1) as f64;
        if levels.count > MOST_LEVELS { 0.0 } else { share - (freedom - 1.0).max(0.0) / rows.len() as f64 }
    };
    let share = match (ranked(first), ranked(second)) {
        (Some(first), Some(second)) => correlation(&first, &second).powi(2),
        (Some(values), None) => between(second, vec![values]),
        (None, Some(values)) => between(first, vec![values]),
        (None, None) => {
            let levels = first.levels(&rows);
            let indicator = |level| levels.codes.iter().map(|&code| f64::from(code as usize == level)).collect();
            between(second, (0..levels.count.min(MOST_LEVELS)).map(indicator).collect())
        }
    };
    let share = if share.is_finite() { share.max(0.0) } else { 0.0 };
    (share.sqrt(), (share * rows.len() as f64).sqrt())
}

/// Whether seeing `seen` beside the predictors hints at how the outcome goes with them. A column that is balanced over
/// the predictors, as a dose is by design, hints at nothing however much it matters.
pub fn betrays(table: &Table, seen: &Column, outcome: &Column, predictors: &[&Column]) -> bool {
    let (closeness, certainty) = association(table, seen, outcome);
    let imbalance = predictors.iter().map(|predictor| association(table, seen, predictor).1).fold(0.0, f64::max);
    // Subjects are often numbered group by group.
    let is_a_number = seen.is_serial(&seen.filled(&Vec::from_iter(0..table.rows())))
        && seen.levels(&Vec::from_iter(0..table.rows())).count > MOST_LEVELS;
    // Plots are numbered block by block, and such a number tells no more than the block does.
    let is_as_close = |predictor: &&Column| association(table, predictor, outcome).0.powi(2) > closeness.powi(2) - 0.1;
    if is_a_number && predictors.iter().any(is_as_close) {
        return false;
    }
    (closeness >= 0.85 && imbalance > 1e-6) || (!is_a_number && closeness >= 0.25 && certainty > 3.3 && imbalance > 1.5)
}
