//! Making one row of several: aggregating them, or setting their values side by side.

use study::{Aggregate, ColumnType, GroupStatistic, Result, Widen};

use crate::numbers::{extent, mean, median, scatter};
use crate::{Column, Levels, Table, invalid_contract, quoted};

/// The rows of each combination of keys, in the order of their first.
fn groups_of(table: &Table, keys: &[String]) -> Result<Vec<Vec<usize>>> {
    let keys = keys.iter().map(|name| table.column_alike(name)).collect::<Result<Vec<_>>>()?;
    let rows = Vec::from_iter(0..table.rows());
    for key in &keys {
        if let Some(&row) = rows.iter().find(|&&row| key.is_missing(row)) {
            let cause = format!("Row {} has no \"{}\", so it belongs to no group.", table.row_number(row), key.name);
            return Err(invalid_contract(cause, "Fill that cell in, or exclude such rows."));
        }
    }
    let levels = Levels::across(keys, &rows);
    let mut groups = vec![Vec::new(); levels.count];
    rows.into_iter().for_each(|row| groups[levels.codes[row] as usize].push(row));
    groups.sort_unstable();
    Ok(groups)
}

/// A row for each group: the columns that agree within every group, but for those `used`, and then those `made`.
fn merged(
    table: &Table,
    groups: &[Vec<usize>],
    used: &[&str],
    made: Vec<Column>,
    notes: &mut Vec<String>,
) -> Result<Table> {
    let agrees = |column: &&Column| {
        let is_same =
            |a: usize, b: usize| column.number(a) == column.number(b) || column.written(a) == column.written(b);
        groups.iter().all(|rows| rows.iter().all(|&row| is_same(row, rows[0])))
    };
    let others =
        table.columns().iter().filter(|it| !used.contains(&&*it.name) && made.iter().all(|new| new.name != it.name));
    let (kept, lost): (Vec<_>, Vec<_>) = others.partition(agrees);
    let lost: Vec<_> = lost.iter().map(|column| column.name.as_str()).collect();
    notes.extend(
        (!lost.is_empty())
            .then(|| format!("These columns differ within a group, and were left out: {}.", quoted(&lost))),
    );
    let firsts: Vec<usize> = groups.iter().map(|rows| rows[0]).collect();
    let kept = kept.into_iter().map(|column| column.select(&firsts)).collect::<Result<Vec<_>>>()?;
    Ok(Table::of(kept.into_iter().chain(made).collect()).made_from(table, firsts))
}

fn computed(statistic: GroupStatistic, values: &[f64]) -> f64 {
    match statistic {
        GroupStatistic::Count => values.len() as f64,
        _ if values.is_empty() => f64::NAN,
        GroupStatistic::Mean => mean(values),
        GroupStatistic::Median => median(values),
        GroupStatistic::Sum => values.iter().sum(),
        GroupStatistic::Min => extent(values.iter().copied()).0,
        GroupStatistic::Max => extent(values.iter().copied()).1,
        GroupStatistic::Sd => (scatter(values) / (values.len() - 1) as f64).sqrt(),
    }
}

pub(super) fn aggregated(table: &Table, aggregate: &Aggregate, notes: &mut Vec<String>) -> Result<Table> {
    let (groups, mut made, mut used, mut words) =
        (groups_of(table, &aggregate.by)?, Vec::new(), Vec::new(), Vec::new());
    for (name, it) in &aggregate.columns {
        let source = table.column_alike(&it.of)?;
        let source = if it.statistic == GroupStatistic::Count { source } else { table.number_column(&source.name)? };
        let values = groups.iter().map(|rows| computed(it.statistic, &source.numbers(&source.filled(rows))));
        let cells = values.map(|value| if value.is_nan() { String::new() } else { value.to_string() });
        made.push_mut(Column::new(name, Some(ColumnType::Number), cells)?).substituted = source.substituted;
        used.extend(Some(source.name.as_str()).filter(|_| it.statistic != GroupStatistic::Count));
        words.push(format!(
            "\"{name}\" is the {} of \"{}\"",
            format!("{:?}", it.statistic).to_lowercase(),
            source.name
        ));
    }
    notes.push(format!(
        "By {}, {} rows became {}: {}.",
        quoted(&aggregate.by),
        table.rows(),
        groups.len(),
        words.join(", ")
    ));
    merged(table, &groups, &used, made, notes)
}

pub(super) fn widened(table: &Table, widen: &Widen, notes: &mut Vec<String>) -> Result<Table> {
    let (labels, values) = (table.column_alike(&widen.names_from)?, table.column_alike(&widen.values_from)?);
    let (groups, mut made, mut taken) = (groups_of(table, &widen.by)?, Vec::new(), 0);
    for name in &widen.names {
        if table.column(name).is_ok() || made.iter().any(|column: &Column| column.name == *name) {
            let cause = format!("Widening would give two columns named \"{name}\".");
            return Err(invalid_contract(cause, "Recode that label first."));
        }
        let label = study::Label::Text(name.clone());
        let row_in = |rows: &Vec<usize>| match rows
            .iter()
            .filter(|&&row| label.has_value_of(&labels.written(row)))
            .collect::<Vec<_>>()[..]
        {
            [first, second, ..] => Err(invalid_contract(
                format!(
                    "Rows {} and {} both give \"{name}\" for one group.",
                    table.row_number(*first),
                    table.row_number(*second)
                ),
                "Aggregate them first, or add a column to by.",
            )),
            ref rows => Ok(rows.first().map(|&&row| row)),
        };
        let rows = groups.iter().map(row_in).collect::<Result<Vec<_>>>()?;
        if rows.iter().all(Option::is_none) {
            return Err(invalid_contract(
                format!("No cell of \"{}\" is \"{name}\".", labels.name),
                "Check the names against the table.",
            ));
        }
        taken += rows.iter().flatten().count();
        let cells = rows.iter().map(|row| row.map(|row| values.written(row)).unwrap_or_default());
        made.push_mut(Column::new(name, Some(values.kind), cells)?).substituted = values.substituted;
    }
    notes.push(format!(
        "By {}, {taken} of {} rows became {}, with \"{}\" in a column for each of {}.",
        quoted(&widen.by),
        table.rows(),
        groups.len(),
        values.name,
        quoted(&widen.names)
    ));
    merged(table, &groups, &[&labels.name, &values.name], made, notes)
}
