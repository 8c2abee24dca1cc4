//! Groups that only the layout shows: a label in a group's first row alone, a title above it, or an empty line.

use std::collections::HashSet;

use serde_json::json;
use study::TableOptions;

use super::cell::{at, filled, is_typed};
use super::header::is_word;
use super::layout::Layout;
use super::problem::{Parsed, Problem};
use super::source::{Batcher, Row, Sink, Source, is_set_off};
use super::survey::Survey;

/// Labels of groups stand at the left. A sparse column further right holds remarks.
const LABEL_COLUMNS: usize = 3;

pub fn ask_about_gaps(survey: &Survey, layout: &Layout) -> Parsed<()> {
    let Some(rows) = survey.all_rows() else { return Ok(()) };
    let starts_runs = |&column: &usize| {
        let cell = |row: &Row| at(&row.cells, column).to_vec();
        let runs: Vec<_> = rows.chunk_by(|_, next| at(&next.cells, column).is_empty()).collect();
        let is_labelled = |run: &&[Row]| run.len() > 1 && !cell(&run[0]).is_empty() && filled(&run[0].cells) > 1;
        // A number may as well be a reading that was taken once, unless it comes first.
        let is_label = |run: &&[Row]| column == 0 || is_word(&cell(&run[0]));
        let is_left_of_values = rows.iter().any(|row| row.cells.iter().skip(column + 1).any(is_typed));
        let labels: HashSet<_> = runs.iter().map(|run| cell(&run[0])).collect();
        labels.len() > 1 && is_left_of_values && runs.iter().all(is_labelled) && runs.iter().all(is_label)
    };
    let names: Vec<_> = (0..LABEL_COLUMNS).filter(starts_runs).map(|column| layout.name(column)).collect();
    let Some(name) = names.first() else { return Ok(()) };
    Err(Problem::ambiguous(format!(
        "In column {name:?}, each value has empty cells below it. They can stand for that value or be missing."
    ))
    .choice("A value holds for the empty cells below it", json!({"fill_down": names}))
    .choice("The empty cells are missing values", json!({"fill_down": []})))
}

/// The source with only the rows of data, in which an empty cell of the chosen columns has the value above it.
pub fn filled_down(mut source: Source, layout: &Layout, options: &TableOptions) -> Parsed<Source> {
    let columns = layout.positions("fill_down", options.fill_down.iter().flatten())?;
    let note = |&column: &usize| format!("As chosen, the values of column {:?} were filled down.", layout.name(column));
    source.notes.extend(columns.iter().map(note));
    let (whole, filter) = (source.scan, layout.rows.clone());
    source.scan = Box::new(move |sink: Sink| {
        let (mut batcher, mut above, mut is_wanted) = (Batcher::new(sink), vec![Vec::new(); columns.len()], true);
        whole(&mut |batch| {
            filter.each_data_row(&batch, |line, cells| {
                let mut row: Vec<_> = cells.iter().map(<[u8]>::to_vec).collect();
                for (&column, above) in columns.iter().zip(&mut above) {
                    row.resize(row.len().max(column + 1), Vec::new());
                    if at(cells, column).is_empty() {
                        row[column].clone_from(above)
                    } else {
                        above.clone_from(&row[column])
                    }
                }
                is_wanted = is_wanted && batcher.push(line, row.into())?;
                Ok(())
            })?;
            Ok(is_wanted)
        })?;
        if is_wanted { batcher.flush().map(drop) } else { Ok(()) }
    });
    Ok(source)
}

/// On the groups that the table does not keep.
pub fn note(survey: &Survey, layout: &Layout) -> Option<String> {
    let rows = survey.all_rows().filter(|_| layout.width() > 1)?;
    let is_title = |row: &&Row| filled(&row.cells) == 1 && is_word(at(&row.cells, 0));
    let titles = rows.iter().filter(is_title).count();
    if rows.first().as_ref().is_some_and(is_title) && (2..=rows.len() / 3).contains(&titles) {
        return Some(format!(
            "Line {} and {} more hold only a label, and are read as rows of missing values. If they are titles of groups, \
             mark each group's range, or have a reading script make a column of them.",
            rows[0].line,
            titles - 1
        ));
    }
    let blocks = rows.chunk_by(|above, row| !is_set_off(row.line, above.line)).count();
    (layout.header_lines.is_none() && (2..=rows.len() / 2).contains(&blocks))
        .then(|| format!("The rows stand in {blocks} blocks, which are read as one table. A range picks one."))
}
