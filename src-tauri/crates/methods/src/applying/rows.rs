//! A user's new rows, prepared as the study's own table was.

use std::fs::File;
use std::path::PathBuf;

use study::{Failure, Holdout, Reshape, Result, StorageContext, TableChanges, TableOptions};
use verdict::{Column, Table};

use crate::holdout::Detail;
use crate::tables::{Desk, all_rows, clean_table, names_of, write_csv};

/// Writes a file's table for the predictor, and counts its rows.
pub(crate) fn write(
    desk: &Desk,
    ((file, name, options), to): ((PathBuf, String, TableOptions), PathBuf),
) -> Result<usize> {
    let mut table = clean_table(&file, &name, &options)?;
    if let Some((holdout, changes)) =
        desk.contract.holdout.as_ref().and_then(|it| Some((it, desk.contract.prepare.get(&it.input)?)))
    {
        table = prepared(desk, holdout, changes, table).map_err(|cause| match cause.code.ends_a_run() {
            true => cause,
            false => Failure::invalid_request(
                format!("{name} cannot be prepared as the study's table was. {}", cause.message),
                "Correct it, or give the predictor's columns as they are after the preparation.",
            ),
        })?;
    }
    let file = File::create(to).storage("write the rows to predict")?;
    write_csv(&table, &names_of(&table), &all_rows(&table), file).map(|()| table.rows())
}

/// Makes each change that the table still lacks. Missing codes and `recode` are left to `predict_table.py`, and are
/// applied here only to what a join or a detection limit reads.
fn prepared(desk: &Desk, holdout: &Holdout, changes: &TableChanges, mut table: Table) -> Result<Table> {
    let (sources, features) = (desk.sources(), Detail::at(desk)?.features);
    let is_lacking =
        |table: &Table, name: &str| features.iter().any(|it| it.name == name) && table.column_alike(name).is_err();
    let change = |table: Table, changes: TableChanges| {
        verdict::prepare(table, &changes, |layout| sources.clean(layout), |joined| sources.table(joined)).map(|it| it.0)
    };
    if let Some(reshape) = changes.reshape.as_ref().filter(|it| is_lacking(&table, &it.values_to)) {
        // The study's layouts describe its own grid, and say nothing of a new one.
        let keep = reshape.keep.iter().filter_map(|name| Some(table.column_alike(name).ok()?.name.clone())).collect();
        let reshape = Reshape { keep, layouts: Default::default(), ..reshape.clone() };
        table = change(table, TableChanges { reshape: Some(reshape), ..TableChanges::default() })?;
    }
    let read = |table: &Table, names: Vec<&String>| -> Result<Table> {
        let named = |name: &String| {
            let mut column: Column = table.column_alike(name)?.clone();
            column.name.clone_from(name);
            Ok(column)
        };
        let mut part = Table::of(names.iter().copied().map(named).collect::<Result<_>>()?);
        if let Some(codebook) = desk.contract.codebook.get(&holdout.input) {
            verdict::without_missing_codes(&mut part, codebook, |_| true)?;
        }
        for (name, entries) in changes.recode.iter().filter(|(name, _)| names.contains(name)) {
            // New rows need not have any of the recoded cells, which is all that can fail here.
            let _ = verdict::recode(&mut part, name, entries);
        }
        Ok(part)
    };
    for join in &changes.join {
        if features.iter().all(|it| !is_lacking(&table, &it.name)) {
            break;
        }
        let (other, _) = sources.table(&join.table)?;
        let is_wanted = |name: &str| is_lacking(&table, name) && join.on.values().all(|key| key != name);
        let wanted: Vec<String> = names_of(&other).into_iter().filter(|it| is_wanted(it)).map(str::to_owned).collect();
        if !wanted.is_empty() {
            let joining = TableChanges { join: vec![join.clone()], ..TableChanges::default() };
            let joined = change(read(&table, join.on.keys().collect())?, joining)?;
            table = table.beside(joined.take_out(&wanted).1);
        }
    }
    for (name, rule) in changes.below_limit.iter().filter(|(name, _)| features.iter().any(|it| it.name == **name)) {
        let Ok(own_name) = table.column_alike(name).map(|column| column.name.clone()) else { continue };
        let below_limit = [(name.clone(), *rule)].into();
        let part = change(read(&table, vec![name])?, TableChanges { below_limit, ..TableChanges::default() })?;
        let mut column = part.column(name)?.clone();
        column.name = own_name;
        table.replace(column);
    }
    Ok(table)
}
