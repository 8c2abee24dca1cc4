//! Asks which of several tables is meant, and cuts the chosen one out.

use serde_json::json;
use study::TableOptions;

use super::cell::is_blank;
use super::layout::Layout;
use super::problem::{Parsed, Problem};
use super::sections::{self, FoundTable, within};
use super::source::{Batcher, HEAD_ROWS, Shape, Sink, Source};
use super::survey::Survey;

const MOST_OFFERED: usize = 20;
const ALL_ONE: &str = "It is all one table";

/// What the first rows of a source show of its tables.
#[derive(Default)]
pub struct Glance {
    tables: Vec<FoundTable>,
    has_more_rows: bool,
}

/// The source with only the table that is meant.
pub fn narrow(source: Source, options: &TableOptions) -> Parsed<(Source, Glance)> {
    if let Some(number @ 1..) = options.table {
        return Ok((cut_out(source, number as usize, options)?, Glance::default()));
    } else if options.table.is_some() || options.has_first_rules() || matches!(source.shape, Shape::Records(_)) {
        return Ok((source, Glance::default()));
    }
    let (mut tables, mut is_all) = sections::find(&source, HEAD_ROWS)?;
    if tables.len() > 1 && !is_all {
        (tables, is_all) = sections::find(&source, usize::MAX)?;
    }
    ask_which(&tables, options)?;
    Ok((source, Glance { tables, has_more_rows: !is_all }))
}

impl Glance {
    /// What stands above a table may be too short or too mixed to count as one, and still pass for its start.
    pub fn check_start(&self, layout: &Layout, options: &TableOptions) -> Parsed<()> {
        let first = layout.rows.first_row;
        let Some(table) = self.tables.first().filter(|table| table.start > first && options.header_row.is_none())
        else {
            return Ok(());
        };
        let cause = format!("The data can start on line {first}, or be only the table {}.", describe(table));
        Err(Problem::ambiguous(cause)
            .choice(format!("Read {}", describe(table)), json!({"table": 1}))
            .choice(ALL_ONE, json!({"table": 0})))
    }

    /// A long table is read once more only if it has a gap, or words among its values.
    pub fn check_rest(&self, source: &Source, survey: &Survey, options: &TableOptions) -> Parsed<()> {
        let ends = survey.first.first().zip(survey.last.last());
        let skips_lines = ends.is_some_and(|(first, last)| last.line - first.line >= survey.rows);
        let is_mixed = survey.columns.iter().any(|tally| tally.texts > 0 && tally.texts < tally.values());
        let has_spacer = survey.columns.windows(2).any(|pair| pair[0].values() == 0 && pair[1].values() > 0);
        if self.has_more_rows && (skips_lines || is_mixed || has_spacer) {
            ask_which(&sections::find(source, usize::MAX)?.0, options)
        } else {
            Ok(())
        }
    }
}

/// Lines that the user has chosen may leave only one.
fn ask_which(tables: &[FoundTable], options: &TableOptions) -> Parsed<()> {
    let (first, last) = (options.first_row.max(options.header_row).unwrap_or(0), options.last_row.unwrap_or(u64::MAX));
    let numbered = tables.iter().zip(1..);
    let mut left: Vec<_> =
        numbered.filter(|(table, _)| table.last_line >= first && table.header_line <= last).collect();
    let [(upper, _), (next, _), ..] = left[..] else { return Ok(()) };
    let cause = format!("The file holds {} tables, such as {} and {}.", left.len(), describe(upper), describe(next));
    let problem = Problem::ambiguous(cause)
        .with_remedy("To use them all, put their rows below one header, with a column that says where each belongs.");
    let offer = |problem: Problem, (table, number): &(&FoundTable, usize)| {
        problem.choice(format!("Read {}", describe(table)), json!({"table": number}))
    };
    left.sort_by_key(|(table, _)| table.rank());
    let problem = left.iter().take(MOST_OFFERED).fold(problem, offer);
    Err(problem.choice(ALL_ONE, json!({"table": 0})).or_as_file())
}

fn describe(table: &FoundTable) -> String {
    let column = table.columns.as_ref().map(|columns| format!(" from column {}", columns.start + 1));
    format!("{} on lines {} to {}{}", table.shown, table.header_line, table.last_line, column.unwrap_or_default())
}

fn cut_out(mut source: Source, number: usize, options: &TableOptions) -> Parsed<Source> {
    let (tables, _) = sections::find(&source, usize::MAX)?;
    let Some(table) = tables.get(number - 1).filter(|_| !matches!(source.shape, Shape::Records(_))) else {
        let cause = format!("The option table names table {number}, and the file holds {}.", tables.len().max(1));
        return Err(Problem::ambiguous(cause).choice("Look for its tables again", json!({"table": null})));
    };
    let below = tables.iter().map(|other| other.start).find(|&start| start > table.start);
    let below = table.ends_before.filter(|_| options.has_third_rules() && options.last_row.is_none()).or(below);
    let (lines, columns) = (table.start..below.unwrap_or(u64::MAX), table.columns.clone());
    source.notes.push(format!("As chosen, only table {number} of {} is read.", tables.len()));
    source.hidden.columns_before = columns.as_ref().map_or(0, |columns| columns.start);
    let whole = source.scan;
    source.scan = Box::new(move |sink: Sink| {
        let (mut batcher, mut is_wanted, mut has_ended) = (Batcher::new(sink), true, false);
        whole(&mut |batch| {
            batch.each_row(|line, cells| {
                has_ended = line >= lines.end;
                let cells = within(cells, &columns);
                if lines.contains(&line) && !is_blank(&cells) {
                    is_wanted = batcher.push(line, cells)?;
                }
                Ok(is_wanted && !has_ended)
            })?;
            Ok(is_wanted && !has_ended)
        })?;
        if is_wanted { batcher.flush().map(drop) } else { Ok(()) }
    });
    Ok(source)
}
