//! The tables in a JSON document: records, rows or columns, at any depth.

use indexmap::IndexMap;
use serde_json::Value;
use study::{ColumnType, Result};
use verdict::{Column, Table};

/// More than this many are rows, and not columns.
const MOST_COLUMNS: usize = 2000;
/// Members that share so few names that a table of them has this many cells for each value are no table.
const MOST_CELLS_PER_VALUE: usize = 16;

fn members(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Array(items) => items.iter().enumerate().map(|(place, item)| (place.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).collect(),
        _ => Vec::new(),
    }
}

/// From each value's row and column. The rows' names become a column too.
fn table_of<'a>(cells: impl ExactSizeIterator<Item = (&'a str, &'a str, &'a Value)>) -> Result<Table> {
    let (count, mut rows, mut columns) = (cells.len(), IndexMap::new(), IndexMap::<_, Vec<_>>::new());
    for (row, column, value) in cells {
        columns.entry(column).or_default().push((rows.insert_full(row, ()).0, value));
    }
    if columns.len() > MOST_COLUMNS || rows.len() * columns.len() > MOST_CELLS_PER_VALUE * count {
        return Ok(Table::default());
    }
    let column = |(name, values): (&str, Vec<(usize, &Value)>)| {
        let mut cells = vec![String::new(); rows.len()];
        for (row, value) in values.into_iter().filter(|(_, value)| !value.is_null()) {
            cells[row] = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        }
        Column::new(name, Some(ColumnType::Text), cells)
    };
    let names = Column::new("", Some(ColumnType::Text), rows.keys());
    columns.into_iter().map(column).chain([names]).collect::<Result<_>>().map(Table::of)
}

/// Whether `test` holds for a table that `value`'s members make, as rows or as columns, or for one deeper down.
pub(super) fn any(value: &Value, test: &impl Fn(&Table) -> bool) -> Result<bool> {
    let (outer, mut cells) = (members(value), Vec::new());
    for (name, member) in &outer {
        let (nested, plain): (Vec<_>, Vec<_>) =
            members(member).into_iter().partition(|(_, inner)| inner.is_array() || inner.is_object());
        if !nested.is_empty() && any(member, test)? {
            return Ok(true);
        }
        cells.extend(plain.into_iter().map(|(inner, value)| (name.as_str(), inner, value)));
    }
    Ok(test(&table_of(cells.iter().map(|(outer, inner, value)| (*outer, inner.as_str(), *value)))?)
        || test(&table_of(cells.iter().map(|(outer, inner, value)| (inner.as_str(), *outer, *value)))?))
}
