//! Recoding a column, and deriving a new one.

use indexmap::IndexMap;
use study::{Label, Result};

use crate::formula::{Formula, Scratch};
use crate::{Column, Table, invalid_contract};

pub fn recode(table: &mut Table, name: &str, replacements: &IndexMap<String, Label>) -> Result<String> {
    let (column, rows) = (table.column(name)?, Vec::from_iter(0..table.rows()));
    let levels = column.labels(&rows);
    // `Aa` and `aa` may be two genotypes, so an entry in the cell's own letter case comes first.
    let entry_of = |row: usize| {
        let cell = column.written(row);
        let is_alike = |old: &String| {
            old.to_lowercase() == cell.to_lowercase()
                || old.parse().is_ok_and(|number: f64| number == column.number(row))
        };
        replacements.get_index_of(&*cell).or_else(|| replacements.keys().position(is_alike))
    };
    let entries: Vec<_> = levels.firsts().into_iter().map(entry_of).collect();
    if entries.iter().all(Option::is_none) {
        let message = format!("recode matches no cell of \"{name}\".");
        return Err(invalid_contract(message, "Check its entries against the table."));
    }
    let entry = |row: usize| entries[levels.codes[row] as usize];
    let cell =
        |&row: &usize| entry(row).map_or_else(|| column.written(row).into_owned(), |at| replacements[at].to_string());
    let (recoded, count) = (
        Column::new(name, None, rows.iter().map(cell))?,
        rows.iter().filter(|&row| cell(row) != column.written(*row)).count(),
    );
    table.replace(recoded);
    let listed: Vec<_> = replacements.iter().map(|(old, new)| format!("\"{old}\" to \"{new}\"")).collect();
    Ok(format!("{count} of {} cells of \"{name}\" were recoded: {}.", rows.len(), listed.join(", ")))
}

/// Adds the columns of `formulas`, and takes them off that list. If they `may_wait`, those stay that name a column to come.
pub(super) fn with_derivable(
    mut table: Table,
    formulas: &mut Vec<(&String, &String)>,
    may_wait: bool,
    notes: &mut Vec<String>,
) -> Result<Table> {
    for (name, text) in std::mem::take(formulas) {
        if may_wait && Formula::parse(text, Vec::new(), |name| table.column(name).is_ok()).is_err() {
            formulas.push((name, text));
        } else {
            table = with_derived(table, name, text, notes)?;
        }
    }
    Ok(table)
}

fn with_derived(table: Table, name: &str, text: &str, notes: &mut Vec<String>) -> Result<Table> {
    if table.column(name).is_ok() {
        return Err(invalid_contract(
            format!("The table has a column \"{name}\" already."),
            "Derive it under another name.",
        ));
    }
    let formula = Formula::parse(text, Vec::new(), |name| table.column(name).is_ok())?;
    let columns = formula.columns.iter().map(|name| table.number_column(name)).collect::<Result<Vec<_>>>()?;
    let (mut cells, mut scratch) = (Vec::with_capacity(table.rows()), Scratch::default());
    for row in 0..table.rows() {
        let point: Vec<f64> = columns.iter().map(|column| column.number(row)).collect();
        let value = (!point.iter().any(|value| value.is_nan())).then(|| formula.value(&[], &point, &mut scratch));
        // To drop such a row in silence would drop the smallest values, and so bias the result.
        if value.is_some_and(|value| !value.is_finite()) {
            return Err(invalid_contract(
                format!("{text} has no value in row {}.", table.row_number(row)),
                "Look for a division by zero, or the logarithm or root of zero or a negative number.",
            ));
        }
        cells.push(value.map(|value| value.to_string()).unwrap_or_default());
    }
    let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
    notes.push(format!("\"{name}\" is {text}, and has a value in {filled} of {} rows.", table.rows()));
    Ok(table.beside(Table::of(vec![Column::new(name, None, cells)?])))
}
