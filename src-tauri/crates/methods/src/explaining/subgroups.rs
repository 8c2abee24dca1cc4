//! A predictor's error within the subgroups that each column makes of the test rows.

use study::ColumnType;
use verdict::{Column, Units};

use super::effects::commonest;
use crate::tables::as_text;

const RANGES: usize = 4;
const FEWEST_ROWS: usize = 5;

/// A target, a column, a group and its rows, and their mean loss with the ends of its interval.
type Line = (String, String, String, usize, f64, Option<f64>, Option<f64>);

/// A column's commonest labels, or its quartiles, and its gaps.
fn groups(column: &Column) -> Vec<(String, Vec<usize>)> {
    let (gaps, filled): (Vec<usize>, Vec<usize>) = (0..column.rows()).partition(|&row| column.is_missing(row));
    let mut groups = Vec::<Vec<usize>>::new();
    if column.kind == ColumnType::Text || column.levels(&filled).count <= RANGES {
        groups = commonest(column, &filled);
    } else {
        // Equal values stay together.
        for run in column.sorted(&filled).chunk_by(|&a, &b| column.written(a) == column.written(b)) {
            match groups.last_mut().filter(|group| group.len() < filled.len().div_ceil(RANGES)) {
                Some(group) => group.extend(run),
                None => groups.push(run.to_vec()),
            }
        }
    }
    let named = |rows: Vec<usize>| {
        let [first, last] = [rows[0], rows[rows.len() - 1]].map(|row| column.written(row));
        (if first == last { first.into_owned() } else { format!("{first} to {last}") }, rows)
    };
    groups.into_iter().map(named).chain([("(missing)".to_owned(), gaps)]).collect()
}

pub(super) fn lines(target: &str, column: &Column, losses: &[f64], units: &Units) -> Vec<Line> {
    let line = |(group, mut rows): (String, Vec<usize>)| {
        rows.sort_unstable();
        let (own, units) = (verdict::numbers::picked(losses, &rows), units.at(&rows));
        let mut score = verdict::mean_score(&group, &own, &units);
        verdict::too_few_units(std::slice::from_mut(&mut score), units.count());
        let low = score.low.map(|low| low.max(0.0));
        (as_text(target), as_text(&column.name), as_text(&group), rows.len(), score.value, low, score.high)
    };
    groups(column).into_iter().filter(|(_, rows)| rows.len() >= FEWEST_ROWS).map(line).collect()
}
