//! Notices totals and footnotes below a table, which would otherwise count as observations.

use serde_json::json;

use super::cell::{Cell, at, classify, filled};
use super::header::show;
use super::layout::Layout;
use super::problem::{Outcome, Problem};
use super::source::{Row, Shape};
use super::survey::Survey;

const SUMMARY_LABELS: [&str; 16] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "mean",
    "average",
    "avg",
    "median",
    "sd",
    "stdev",
    "summe",
    "gesamt",
    "mittelwert",
    "moyenne",
    "totaal",
    "合计",
];

pub fn check(survey: &Survey, layout: &Layout) -> Outcome<()> {
    if matches!(layout.shape, Shape::Records(_)) || survey.rows < 3 {
        return Ok(());
    }
    let footnotes = survey.last.iter().rev().take_while(|row| is_footnote(row, survey)).count();
    let (rows, footnotes) = survey.last.split_at(survey.last.len() - footnotes);
    let summary = rows.iter().find(|row| is_labelled_summary(row, survey));
    let summary = summary.or(rows.last().filter(|row| is_sum_of_the_rest(row, survey)));
    let (row, kind) = match (summary, footnotes.first()) {
        (Some(row), _) => (row, "a summary of the rows above it"),
        (None, Some(row)) => (row, "a note below the table"),
        (None, None) => return Ok(()),
    };
    let (line, end) = (row.line, survey.last.last().map_or(row.line, |last| last.line));
    Err(Problem::ambiguous(format!("Line {line}, {}, can be data or {kind}.", show(row)))
        .choice(format!("The table ends above line {line}"), json!({"last_row": line - 1}))
        .choice("It is data", json!({"last_row": end})))
}

fn first_filled(row: &Row) -> Option<(usize, &[u8])> {
    (0..row.cells.len()).map(|column| (column, at(&row.cells, column))).find(|(_, cell)| !cell.is_empty())
}

/// A sentence, or a word among numbers, alone in its row.
fn is_footnote(row: &Row, survey: &Survey) -> bool {
    let Some((column, cell)) = first_filled(row) else { return false };
    let tally = &survey.columns[column];
    let is_sentence =
        cell.iter().filter(|&&byte| byte == b' ').count() > 2 || cell.windows(2).any(|pair| pair == b": ");
    let has_other_columns = survey.columns.iter().filter(|tally| tally.values() > 0).count() > 1;
    has_other_columns
        && filled(&row.cells) == 1
        && matches!(classify(cell), Cell::Text)
        && (is_sentence || tally.numbers + tally.dates.count > tally.texts)
}

/// A label that other rows have too is a category.
fn is_labelled_summary(row: &Row, survey: &Survey) -> bool {
    let Some((column, cell)) = first_filled(row) else { return false };
    let label = String::from_utf8_lossy(cell).trim_end_matches(':').to_lowercase();
    let is_shared = survey.sample.iter().any(|other| other.line != row.line && at(&other.cells, column) == cell);
    // SD is also South Dakota and Sudan.
    let is_code = survey.columns[column].two_letter_codes > 2 && cell.len() == 2;
    SUMMARY_LABELS.contains(&label.as_str()) && row.line > survey.first[0].line && !is_shared && !is_code
}

fn is_sum_of_the_rest(row: &Row, survey: &Survey) -> bool {
    let is_sum = |column: usize| {
        let (Cell::Number(number), tally) = (classify(at(&row.cells, column)), &survey.columns[column]) else {
            return None;
        };
        let readings = [(number.with_point, tally.with_point), (number.with_comma, tally.with_comma)];
        Some(readings.iter().any(|(value, all)| {
            value.is_some_and(|value| all.count > 4 && value != 0.0 && (all.sum / value - 2.0).abs() < 1e-9)
        }))
    };
    let sums: Vec<_> = (0..row.cells.len().min(survey.columns.len())).filter_map(is_sum).collect();
    let has_gap = filled(&row.cells) < survey.columns.iter().filter(|tally| tally.values() > 0).count();
    sums.iter().all(|&is_sum| is_sum) && sums.len() > usize::from(!has_gap)
}
