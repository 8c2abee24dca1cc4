//! Effect curves, or partial dependence: the mean prediction when one column is set to the same value in every row.

use study::{ColumnType, Result, metric_of};
use verdict::{Column, Table};

use crate::holdout::Detail;
use crate::holdout::predictor::Answers;
use crate::tables::as_text;

const MOST_POINTS: usize = 9;

/// What is predicted, a column, its value, and the mean prediction.
type Line = (String, String, String, f64);

/// For each of the commonest labels among `rows`, the rows that have it.
pub(super) fn commonest(column: &Column, rows: &[usize]) -> Vec<Vec<usize>> {
    let levels = column.labels(rows);
    let mut groups = vec![Vec::new(); levels.count];
    rows.iter().zip(&levels.codes).for_each(|(&row, &code)| groups[code as usize].push(row));
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups.into_iter().take(MOST_POINTS).collect()
}

/// The rows whose values make a column's curve: its commonest labels, or quantiles from 5% to 95%.
pub(super) fn grid(column: &Column, rows: &[usize]) -> Vec<usize> {
    let rows = column.filled(rows);
    let mut points: Vec<usize> = if column.kind == ColumnType::Text {
        commonest(column, &rows).into_iter().filter(|group| group.len() > 1).map(|group| group[0]).collect()
    } else if column.levels(&rows).count <= MOST_POINTS {
        column.sorted(&rows)
    } else {
        let sorted = column.sorted(&rows);
        let share = |point: usize| 0.05 + 0.9 * point as f64 / (MOST_POINTS - 1) as f64;
        (0..MOST_POINTS).map(|point| sorted[(share(point) * sorted.len() as f64) as usize]).collect()
    };
    points.dedup_by_key(|row| column.written(*row));
    if points.len() > 1 { points } else { Vec::new() }
}

/// The answers end with `rows` for each setting. A class has its mean probability, or else its share of the answers.
pub(super) fn lines(
    detail: &Detail,
    test: &Table,
    settings: &[(usize, usize)],
    rows: usize,
    answers: &Answers,
) -> Result<Vec<Line>> {
    let own = |column: usize| answers[column][answers[column].len() - rows * settings.len()..].to_vec();
    let curves: Vec<(String, Vec<f64>)> = match &detail.classes {
        Some(classes) if !settings.is_empty() => {
            let chances = |class: usize| match answers.len() {
                1 => own(0).into_iter().map(|named| f64::from(named == class as f64)).collect(),
                _ => own(1 + class),
            };
            classes
                .names
                .iter()
                .enumerate()
                .map(|(at, name)| (metric_of(&detail.targets[0], name), chances(at)))
                .collect()
        }
        _ => detail.targets.iter().enumerate().map(|(at, name)| (name.clone(), own(at))).collect(),
    };
    let mut lines = Vec::new();
    for (target, values) in curves {
        for (&(index, row), block) in settings.iter().zip(values.chunks(rows)) {
            let column = test.column(&detail.features[index].name)?;
            lines.push((as_text(&target), as_text(&column.name), as_text(&column.written(row)), verdict::mean(block)));
        }
    }
    Ok(lines)
}
