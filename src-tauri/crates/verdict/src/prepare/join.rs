//! Adding to each row the columns of its partner in another table.

use foldhash::HashMap;
use indexmap::IndexSet;
use study::{ColumnType, Join, Result};

use crate::{Column, Table, invalid_contract};

const MOST_NAMED: usize = 10;

/// A row's cells in the columns of a key.
type Key = Vec<String>;

fn key_columns<'a>(table: &'a Table, names: impl Iterator<Item = &'a String>) -> Result<Vec<&'a Column>> {
    names.map(|name| table.column_alike(name)).collect()
}

/// None for a row that lacks a part of it. `as_numbers` says in which parts 7, 7.0 and 007 are one.
fn key_of(columns: &[&Column], as_numbers: &[bool], row: usize) -> Option<Key> {
    let part = |(column, &as_number): (&&Column, &bool)| {
        let cell = Some(column.written(row)).filter(|_| !column.is_missing(row))?;
        let number = cell.parse::<f64>().ok().filter(|number| as_number && number.abs() < 1e15);
        Some(number.map_or(cell.into_owned(), |number| (number + 0.0).to_string()))
    };
    columns.iter().zip(as_numbers).map(part).collect()
}

fn folded(key: &Key) -> Key {
    key.iter().map(|part| part.to_lowercase()).collect()
}

fn listed(keys: &IndexSet<&Key>) -> String {
    let named: Vec<_> = keys.iter().take(MOST_NAMED).map(|key| key.join("/")).collect();
    let more = keys.len().checked_sub(MOST_NAMED).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    named.join(", ") + &more.unwrap_or_default()
}

pub(super) fn joined(table: Table, other: &Table, join: &Join, notes: &mut Vec<String>) -> Result<Table> {
    let (own, theirs) = (key_columns(&table, join.on.keys())?, key_columns(other, join.on.values())?);
    let as_numbers: Vec<_> =
        own.iter().zip(&theirs).map(|(a, b)| [a.kind, b.kind].contains(&ColumnType::Number)).collect();
    let keys =
        |columns: &[&Column], rows: usize| Vec::from_iter((0..rows).map(|row| key_of(columns, &as_numbers, row)));
    let (own_keys, their_keys, input) = (keys(&own, table.rows()), keys(&theirs, other.rows()), &join.table);
    let [mut exact, mut loose] = [(); 2].map(|()| HashMap::<Key, Vec<usize>>::default());
    for (row, key) in their_keys.iter().enumerate().filter_map(|(row, key)| Some((row, key.as_ref()?))) {
        exact.entry(key.clone()).or_default().push(row);
        loose.entry(folded(key)).or_default().push(row);
    }
    let partner_of = |key: &Option<Key>| {
        // `Aa` and `aa` may be two genotypes, so letter case is passed over only where no key has the row's own.
        match key.as_ref().and_then(|key| Some((key, exact.get(key).or_else(|| loose.get(&folded(key)))?))) {
            Some((key, rows)) if rows.len() > 1 => Err(invalid_contract(
                format!(
                    "{input} has {} rows for the key {}, so joining would multiply rows.",
                    rows.len(),
                    key.join("/")
                ),
                "Join the table with one row for each key to the other, add a further key, or exclude the extra rows.",
            )),
            found => Ok(found.map(|(_, rows)| rows[0])),
        }
    };
    let partners = own_keys.iter().map(partner_of).collect::<Result<Vec<_>>>()?;
    let found = partners.iter().flatten().count();
    if found == 0 {
        return Err(invalid_contract(
            format!("No row has a partner in {input}."),
            "Check the keys against both tables.",
        ));
    }

    let others = other.columns().iter().filter(|column| theirs.iter().all(|key| key.name != column.name));
    let (added, left_out): (Vec<_>, Vec<_>) = others.partition(|column| table.column(&column.name).is_err());
    let names: Vec<_> = own.iter().map(|column| column.name.as_str()).collect();
    notes.push(format!("By {}, {found} of {} rows found a partner in {input}.", crate::quoted(&names), table.rows()));
    let lonely: IndexSet<_> = own_keys.iter().zip(&partners).filter(|it| it.1.is_none()).flat_map(|it| it.0).collect();
    let taken = IndexSet::<usize>::from_iter(partners.iter().flatten().copied());
    let unused: IndexSet<_> =
        their_keys.iter().enumerate().filter(|it| !taken.contains(&it.0)).flat_map(|it| it.1).collect();
    let matched = own_keys.iter().zip(&partners).filter(|it| it.1.is_some()).flat_map(|it| it.0);
    let unlike: IndexSet<_> = matched.filter(|key| !exact.contains_key(*key)).collect();
    notes.extend(
        (!unlike.is_empty()).then(|| format!("These keys have another letter case in {input}: {}.", listed(&unlike))),
    );
    notes.extend((!lonely.is_empty()).then(|| format!("These keys are not in {input}: {}.", listed(&lonely))));
    notes.extend((!unused.is_empty()).then(|| format!("These keys are only in {input}: {}.", listed(&unused))));
    notes.extend(
        left_out.iter().map(|it| format!("Both tables have \"{}\", and that of {input} is left out.", it.name)),
    );
    let gathered = |column: &Column| {
        let cells = partners.iter().map(|partner| partner.map(|row| column.written(row)).unwrap_or_default());
        let mut gathered = Column::new(&column.name, Some(column.kind), cells)?;
        gathered.substituted = column.substituted;
        Ok(gathered)
    };
    let added = Table::of(added.into_iter().map(gathered).collect::<Result<_>>()?);
    Ok(table.beside(added))
}
