//! Finds columns that are the target in another form, so that predicting from them would prove nothing.

use study::{ColumnType, Result, Role};

use crate::numbers::{correlation, explained_by, order, ranks, thinned};
use crate::{Column, Levels, Table};

/// With fewer rows, a close match can be chance.
const FEWEST_ROWS: usize = 20;

#[derive(Debug, Clone, PartialEq)]
pub struct GiveAway {
    pub column: String,
    /// Why, in words. It holds no cell's value.
    pub reason: String,
}

/// `classes` says whether the targets are classes. A table's last feature is never named: it is what the study is about.
/// Labels and constants do not count as features.
pub fn give_aways(table: &Table, targets: &[String], classes: bool) -> Result<Vec<GiveAway>> {
    let rows = thinned(&table.complete_rows(targets)?, 5000);
    let outcomes = targets.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
    let features: Vec<&Column> = table.columns().iter().filter(|column| !targets.contains(&column.name)).collect();
    let mut found = Vec::new();
    for column in features.iter().filter(|_| rows.len() >= FEWEST_ROWS) {
        found.extend(outcomes.iter().find_map(|target| {
            let how =
                if classes { reveals_class(column, target, &rows) } else { reveals_number(column, target, &rows) }?;
            let reason = format!("\"{}\" {how} \"{}\".", column.name, target.name);
            Some(GiveAway { column: column.name.clone(), reason })
        }));
    }
    let is_found = |column: &Column| found.iter().any(|found| found.column == column.name);
    if !found.is_empty() && features.iter().all(|column| is_found(column) || describes_nothing(column, &rows)) {
        let is_needless = |name: &String| table.column(name).is_ok_and(|column| describes_nothing(column, &rows));
        let only_labels = features.iter().all(|column| is_needless(&column.name));
        found.retain(|found| !only_labels && is_needless(&found.column));
    }
    Ok(found)
}

/// Whether a column is constant, or only tells the rows apart, as 1, 2, 3 or V1, V2, V3 do.
fn describes_nothing(column: &Column, rows: &[usize]) -> bool {
    let count = column.levels(rows).count;
    // A path stands for what its file holds, and a sentence for what it says.
    let has_content =
        rows.iter().map(|&row| column.written(row)).any(|it| it.contains('/') || it.split(' ').count() > 2);
    let is_name = column.role().is_none() && column.kind != ColumnType::Datetime && !has_content;
    count == 1 || column.role() == Some(Role::Identifier) || (is_name && column.labels_rows(rows))
}

fn present(column: &Column, rows: &[usize]) -> Option<Vec<usize>> {
    let present: Vec<usize> = column.filled(rows);
    (present.len() >= FEWEST_ROWS).then_some(present)
}

fn reveals_number(column: &Column, target: &Column, rows: &[usize]) -> Option<&'static str> {
    let rows = present(column, rows)?;
    let outcomes = target.numbers(&rows);
    if column.kind == ColumnType::Number {
        let values = column.numbers(&rows);
        let closest =
            correlation(&values, &outcomes).powi(2).max(correlation(&ranks(&values), &ranks(&outcomes)).powi(2));
        if closest >= 0.999 || is_rounded_from(&values, &outcomes) {
            return Some("rises and falls almost exactly with");
        }
    }
    is_cut_from(&column.levels(&rows), &outcomes).then_some("is a division into ranges of")
}

/// Whether the values never fall as the outcomes rise, or never rise, as a rounded or converted copy's do.
fn is_rounded_from(values: &[f64], outcomes: &[f64]) -> bool {
    let mut pairs: Vec<(f64, f64)> = outcomes.iter().copied().zip(values.iter().copied()).collect();
    let steps = Levels::of(values.iter().map(|value| value.to_bits())).count;
    let has_rows_to_show_it = steps > 10 && values.len() >= 3 * steps && correlation(values, outcomes).powi(2) > 0.9;
    let sign = correlation(values, outcomes).signum();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0).then((sign * a.1).total_cmp(&(sign * b.1))));
    has_rows_to_show_it && pairs.iter().map(|pair| sign * pair.1).is_sorted()
}

fn reveals_class(column: &Column, target: &Column, rows: &[usize]) -> Option<&'static str> {
    let filled = Levels::of(rows.iter().map(|&row| column.is_missing(row)));
    let classes = target.levels(rows);
    if filled.count == 2 && classes.count == 2 && filled.crossed(&classes).count == 2 {
        return Some("is filled in for exactly one class of");
    }
    let rows = present(column, rows)?;
    let (levels, classes) = (column.levels(&rows), target.levels(&rows));
    if classes.count < 2 {
        return None;
    }
    // Many small levels that each hold one class are subjects, which the split deals with.
    if levels.count <= 3 * classes.count && levels.count * 4 <= rows.len() && is_lookup(&levels, &classes) {
        return Some("is another spelling of");
    }
    if column.kind != ColumnType::Number {
        return None;
    }
    let values = column.numbers(&rows);
    if column.labels_rows(&rows) && explained_by(&classes, &values) > 0.5 {
        return Some("numbers the rows, which are sorted by");
    }
    (explained_by(&classes, &values) > 0.99 || is_cut_from(&classes, &values)).then_some("alone decides the class of")
}

/// Whether each level's commonest class is right for nearly all the rows of every class.
fn is_lookup(levels: &Levels, classes: &Levels) -> bool {
    let cells = levels.crossed(classes);
    let mut commonest = vec![(0, 0); levels.count];
    for (first, size) in cells.firsts().into_iter().zip(cells.sizes()) {
        let best = &mut commonest[levels.codes[first] as usize];
        *best = (size, classes.codes[first] as usize).max(*best);
    }
    let mut right = vec![0; classes.count];
    commonest.into_iter().for_each(|(size, class)| right[class] += size);
    right.into_iter().zip(classes.sizes()).all(|(right, size)| right * 100 >= size * 98)
}

/// Whether the levels are ranges of the values that meet at thresholds. Groups that truly differ leave a wide gap.
fn is_cut_from(levels: &Levels, values: &[f64]) -> bool {
    let sorted = order(values);
    if levels.count < 2 || levels.count > 10 || values.len() < 50 || levels.sizes().iter().any(|&size| size < 5) {
        return false;
    }
    let cuts: Vec<usize> =
        (1..sorted.len()).filter(|&at| levels.codes[sorted[at - 1]] != levels.codes[sorted[at]]).collect();
    let value = |at: usize| values[sorted[at.min(sorted.len() - 1)]];
    let reach = sorted.len() / 10;
    let is_narrow = |&at: &usize| {
        let gap = value(at) - value(at - 1);
        gap > 0.0 && gap < 0.4 * (value(at + reach) - value(at.saturating_sub(reach + 1)))
    };
    cuts.len() == levels.count - 1 && cuts.iter().all(is_narrow)
}
