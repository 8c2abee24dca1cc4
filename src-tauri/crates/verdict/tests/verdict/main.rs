//! Tests of the verdict crate.

mod columns;
mod comparisons;
mod dependence;
mod fits;
mod preparation;
mod reruns;
mod scores;
mod splits;

use study::{ColumnType, Meaning, Role};
use verdict::{Method, Split, SplitPlan, Table, Task};

/// A column is numeric if its first cell is a number, and a date if that cell looks like one.
fn table(header: &str, rows: impl IntoIterator<Item = String>) -> Table {
    let rows: Vec<String> = rows.into_iter().collect();
    let kinds = rows[0].split(',').map(|cell| match cell.parse::<f64>() {
        Ok(_) => ColumnType::Number,
        Err(_) if cell.starts_with("20") => ColumnType::Datetime,
        Err(_) => ColumnType::Text,
    });
    let mut table = Table::new(header.split(',').zip(kinds));
    rows.iter().for_each(|row| table.push_row(row.split(',')).unwrap());
    table
}

fn with_role(data: &Table, column: &str, role: Role) -> Table {
    data.clone().described(&[(column.to_owned(), Meaning { role: Some(role), ..Meaning::default() })].into())
}

fn split(table: &Table, method: Method) -> study::Result<Split> {
    SplitPlan { task: Task::new(table, &y()), method, seed: 0 }.split()
}

fn y() -> [String; 1] {
    ["y".to_owned()]
}
