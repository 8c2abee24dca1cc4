//! Notices totals and footnotes below a table, which would otherwise count as observations.

use serde_json::json;
use study::{DecimalMark, TableOptions};

use super::cell::{Cell, at, classify, filled, number};
use super::header::show;
use super::layout::Layout;
use super::problem::{Parsed, Problem};
use super::source::{Row, Shape, is_set_off};
use super::survey::Survey;
use super::tally::Moments;

const SUMMARY_LABELS: &str = "total,totals,grand total,sum,mean,average,avg,median,sd,stdev,std dev,std. dev.,\
                              standard deviation,summe,gesamt,mittelwert,moyenne,totaal,合计";
/// These are also names of people, places and elements, so one alone means nothing.
const WEAK_LABELS: &str = "min,max,minimum,maximum,n,count,std,se,sem,cv,variance,range";

pub fn check(survey: &Survey, layout: &Layout, options: &TableOptions) -> Parsed<()> {
    if matches!(layout.rows.shape, Shape::Records(_)) || survey.rows < 3 {
        return Ok(());
    }
    let is_note = |row: &&Row| is_footnote(row, survey) || (options.has_third_rules() && is_setting(row, survey));
    let footnotes = survey.last.iter().rev().take_while(is_note).count();
    let (rows, footnotes) = survey.last.split_at(survey.last.len() - footnotes);
    let is_labelled = |index: usize, labels| rows.get(index).is_some_and(|row| has_label(row, labels, survey, options));
    let is_summary = |&index: &usize| {
        let is_set_off = index > 0 && is_set_off(rows[index].line, rows[index - 1].line);
        let has_company = is_labelled(index + 1, SUMMARY_LABELS)
            || (is_labelled(index + 1, WEAK_LABELS) && repeats_values(&rows[index], survey));
        is_labelled(index, SUMMARY_LABELS)
            || (is_labelled(index, WEAK_LABELS) && (is_set_off || has_company))
            || ((is_set_off || index + 1 == rows.len()) && sums_up_the_rest(&rows[index..], is_set_off, survey))
    };
    let summary = (0..rows.len()).find(is_summary).map(|index| &rows[index]);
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

/// Such as `End time:` and its value, below rows that begin otherwise.
fn is_setting(row: &Row, survey: &Survey) -> bool {
    let has_colon = |row: &Row| first_filled(row).is_some_and(|(_, cell)| cell.ends_with(b":"));
    has_colon(row) && !survey.first.first().is_some_and(has_colon)
}

/// A label that other rows have too is a category.
fn has_label(row: &Row, labels: &str, survey: &Survey, options: &TableOptions) -> bool {
    let Some((first, cell)) = first_filled(row) else { return false };
    // ImageJ goes on numbering its rows through their summary.
    let column = first + usize::from(options.has_third_rules() && number(cell).is_some());
    let cell = at(&row.cells, column);
    let text = String::from_utf8_lossy(cell).to_lowercase();
    let label = text.split([':', '(', '±', '=']).next().unwrap_or_default().trim();
    let is_shared = survey.sample.iter().any(|other| other.line != row.line && at(&other.cells, column) == cell);
    // SD is also South Dakota and Sudan.
    let is_code = cell.len() == 2 && survey.columns[column].two_letter_codes > 2;
    labels.split(',').any(|known| known == label) && row.line > survey.first[0].line && !is_shared && !is_code
}

/// As a row of the least or the greatest values does. In a long table the sample may lack them.
fn repeats_values(row: &Row, survey: &Survey) -> bool {
    let value = |row: &Row, column| number(at(&row.cells, column));
    let repeats = |column| survey.sample.iter().any(|it| it.line < row.line && value(it, column) == value(row, column));
    survey.rows > survey.sample.len() as u64
        || (0..row.cells.len()).filter(|&column| value(row, column).is_some()).all(repeats)
}

/// Whether the first row of the table's `tail` holds the sums or the means of all the rows above it.
fn sums_up_the_rest(tail: &[Row], is_set_off: bool, survey: &Survey) -> bool {
    let row = &tail[0];
    let columns = 0..row.cells.len().min(survey.columns.len());
    let numeric: Vec<_> = columns.filter(|&column| number(at(&row.cells, column)).is_some()).collect();
    let has_gap = filled(&row.cells) < survey.columns.iter().filter(|tally| tally.values() > 0).count();
    // A spreadsheet exports a summary as it shows it.
    let rounding = |column: usize| {
        let cell = at(&row.cells, column);
        let decimals = cell.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let is_rounded = is_set_off && has_gap && matches!(cell[..cell.len() - decimals], [.., b'.' | b',']);
        if is_rounded { 0.5 / 10f64.powi(decimals as i32) } else { 0.0 }
    };
    let all_are = |wanted: fn(Moments) -> f64| {
        let is_wanted = |column: usize, mark, mut above: Moments| {
            let value = |row: &Row| match classify(at(&row.cells, column)) {
                Cell::Number(number) => number.with(mark),
                _ => None,
            };
            for value in tail.iter().filter_map(value) {
                (above.count, above.sum) = (above.count.saturating_sub(1), above.sum - value);
            }
            above.count > 3
                && value(row).is_some_and(|value| {
                    value != 0.0 && (wanted(above) - value).abs() < 1e-8 * value.abs() + rounding(column)
                })
        };
        numeric.iter().all(|&column| {
            let tally = &survey.columns[column];
            is_wanted(column, DecimalMark::Point, tally.with_point)
                || is_wanted(column, DecimalMark::Comma, tally.with_comma)
        })
    };
    // An observation can equal a mean by chance, and always does in a column that never varies.
    let mean = |above: Moments| if above.min < above.max { above.sum / above.count as f64 } else { f64::NAN };
    numeric.len() > usize::from(!has_gap)
        && (all_are(|above| above.sum) || ((is_set_off || (has_gap && numeric.len() > 1)) && all_are(mean)))
}
