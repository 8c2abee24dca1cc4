//! Counts how often a table has been tested on, whatever the seed, the split or the run.

use sha2::{Digest, Sha256};
use study::{Evaluation, Result};
use verdict::Table;

use super::files;
use super::sources::names_of;
use engine::Context;

/// Names a table by its rows, whatever their order and the columns' names.
pub(crate) fn of_table(table: &Table) -> String {
    let mut text = String::new();
    let row = |row: usize| {
        text.clear();
        for column in table.columns() {
            column.write_cell(row, &mut text);
            text.push('\0');
        }
        Sha256::digest(&text)[..16].iter().fold(0, |number: u128, &byte| number << 8 | u128::from(byte))
    };
    format!("{:032x}", (0..table.rows()).map(row).fold(0, u128::wrapping_add))
}

/// Names the test rows by their content, whichever columns a contract leaves out.
pub(crate) fn of_rows(table: &Table, rows: &[usize]) -> Result<String> {
    let mut names = names_of(table);
    names.sort_unstable();
    let mut text = Vec::new();
    files::write_csv(table, &names, rows, &mut text).map(|()| hex::encode(Sha256::digest(text)))
}

/// Adds the count to a final test, and a doubt if the score does not clear its threshold by enough for it.
pub(crate) fn count(context: &Context, evaluation: &mut Evaluation) -> Result<()> {
    let preparation = context.preparation()?;
    let Some(rows) = &preparation.fingerprint else { return Ok(()) };
    let (looks, tries) = context.looks(preparation.table.as_deref().unwrap_or(rows), rows)?;
    evaluation.looks = Some(looks);
    evaluation.notes.push(match looks {
        1 => "This is the first look at this table in this data directory.".to_owned(),
        _ => format!(
            "This is look {looks} at this table. A success must hold with an interval that allows for the other looks."
        ),
    });
    evaluation.doubts.extend(verdict::looks_doubt(context.history.criteria(), &evaluation.scores, tries));
    Ok(())
}
