//! Notices the means or sums that a sheet has below each of its groups, which would otherwise count as observations.

use indexmap::IndexMap;
use serde_json::json;
use study::{Subtotals, TableOptions};

use super::cell::{at, is_typed, number};
use super::options::idle;
use super::problem::{Parsed, Problem};
use super::source::Row;
use super::survey::Survey;

/// Their label is looked for in so many columns from the left.
const LABEL_COLUMNS: usize = 10;
/// Below a mean there may be so many further rows, such as its SD.
const MOST_FURTHER_ROWS: usize = 4;

type Statistic = fn(&[f64]) -> f64;

/// A summary begins with one of these.
const LEADING: [Statistic; 2] = [mean, sum];
const FURTHER: [Statistic; 9] = [
    mean,
    sum,
    deviation,
    |values| deviation(values) / (values.len() as f64).sqrt(),
    |values| 100.0 * deviation(values) / mean(values),
    |values| values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]),
    |values| values[0],
    |values| values[values.len() - 1],
    |values| values.len() as f64,
];

fn sum(values: &[f64]) -> f64 {
    values.iter().sum()
}

fn mean(values: &[f64]) -> f64 {
    sum(values) / values.len() as f64
}

fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)).sqrt()
}

/// The lines to leave out. It asks if there are some, and the options do not say what becomes of them.
pub fn chosen(survey: &Survey, options: &TableOptions) -> Parsed<Vec<u64>> {
    let lines = survey.all_rows().filter(|_| options.subtotals != Some(Subtotals::Read)).and_then(find);
    match (lines, options.subtotals) {
        (Some(lines), None) => Err(Problem::ambiguous(format!(
            "Line {} and {} more hold the mean, the sum or the like of the rows above them. They can be subtotals or data.",
            lines[0],
            lines.len() - 1
        ))
        .choice("They are subtotals; leave them out", json!({"subtotals": "leave_out"}))
        .choice("They are data", json!({"subtotals": "read"}))),
        (None, Some(Subtotals::LeaveOut)) => Err(idle("subtotals", "a table in which none are found")),
        (lines, _) => Ok(lines.unwrap_or_default()),
    }
}

/// Their rows share a word or an empty cell that no other row has. Only their numbers say what they are.
fn find(rows: &[Row]) -> Option<Vec<u64>> {
    let mut marked = IndexMap::<_, Vec<usize>>::new();
    for (place, row) in rows.iter().enumerate() {
        let cells = (0..LABEL_COLUMNS).map(|column| (column, at(&row.cells, column)));
        for (column, cell) in cells.filter(|(_, cell)| !is_typed(cell)) {
            cell.split(|&byte| byte == b' ').for_each(|word| marked.entry((column, word)).or_default().push(place));
        }
    }
    let mut likely = marked.values().filter(|places| places.len() > 1);
    likely.find_map(|places| (0..=MOST_FURTHER_ROWS).rev().find_map(|further| summaries(rows, places, further)))
}

/// The lines of the rows at `places` and of so many `further` ones below each, if all sum up the group above them.
fn summaries(rows: &[Row], places: &[usize], further: usize) -> Option<Vec<u64>> {
    let (mut start, mut lines) = (0, Vec::new());
    for (count, &place) in places.iter().enumerate() {
        // A grand total may have the same label. It is then a footer like any other.
        if count > 1 && place == start && count + 1 == places.len() {
            break;
        }
        let (group, summary) = (rows.get(start..place)?, rows.get(place..=place + further)?);
        let is_one_of = |row, statistics: &[Statistic]| statistics.iter().any(|&it| holds(row, it, group));
        if !is_one_of(&summary[0], &LEADING) || !summary[1..].iter().all(|row| is_one_of(row, &FURTHER)) {
            return None;
        }
        lines.extend(summary.iter().map(|row| row.line));
        start = place + further + 1;
    }
    (rows.len() - start <= MOST_FURTHER_ROWS).then_some(lines)
}

/// Whether each of the row's numbers is that statistic of its column. A column that does not vary may be a key.
fn holds(row: &Row, statistic: Statistic, group: &[Row]) -> bool {
    let mut verdicts = (0..row.cells.len()).filter_map(|column| {
        let cell = at(&row.cells, column);
        let own = number(cell)?;
        let mut values: Vec<f64> = group.iter().filter_map(|other| number(at(&other.cells, column))).collect();
        values.sort_by(f64::total_cmp);
        // A spreadsheet exports a summary as it shows it.
        let decimals = cell.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let is_rounded = matches!(cell[..cell.len() - decimals], [.., b'.' | b',']);
        let slack = 1e-8 * own.abs() + if is_rounded { 0.5 / 10f64.powi(decimals as i32) } else { 0.0 };
        (values.first()? < values.last()?).then(|| (statistic(&values) - own).abs() <= slack)
    });
    verdicts.next() == Some(true) && verdicts.all(|is_right| is_right)
}
