//! A table that a run keeps as an artifact.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use study::{Codebook, ColumnType, JobInput, Result};
use verdict::Table;

use super::parquet::{self, typed_name};
use super::{Desk, all_rows, cache, files, names_of};

/// With fewer rows, a column's own cost in Parquet exceeds that of parsing its text again.
const FEWEST_CACHED_ROWS: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    /// Its CSV file.
    pub artifact: String,
    columns: Vec<(String, ColumnType)>,
    #[serde(default)]
    codebook: Codebook,
    /// By column, the share of cells that stand in for values below a detection limit.
    #[serde(default)]
    substituted: IndexMap<String, f64>,
}

/// The artifacts that an input's table is made from.
fn originals(desk: &Desk, name: &str) -> Vec<String> {
    let others = desk.contract.prepare.get(name).into_iter().flat_map(|changes| changes.inputs());
    let names = others.map(String::as_str).chain([name]);
    names.filter_map(|name| desk.artifact_of(name)).collect()
}

impl Stored {
    /// Keeps rows that the run will read again.
    pub fn keep(desk: &Desk, name: &str, table: &Table, rows: &[usize], parents: Vec<String>) -> Result<Self> {
        let artifact =
            desk.keep(name, "table", parents, |file| files::write_csv(table, &names_of(table), rows, file))?;
        if rows.len() >= FEWEST_CACHED_ROWS {
            cache::add(&desk.run()?.cache(), &artifact.sha256, table, rows, &desk.scratch)?;
        }
        Ok(Self::of(artifact.id, table))
    }

    /// Keeps the whole of an input's table.
    pub fn keep_clean(desk: &Desk, input: &str, table: &Table) -> Result<Self> {
        let write = |file: &_| files::write_csv(table, &names_of(table), &all_rows(table), file);
        Ok(Self::of(desk.keep(&format!("{input}.clean.csv"), "table", originals(desk, input), write)?.id, table))
    }

    fn of(artifact: String, table: &Table) -> Self {
        let columns = table.columns().iter().map(|column| (column.name.clone(), column.kind)).collect();
        let described = table.columns().iter().filter(|column| column.meaning != Default::default());
        let codebook = described.map(|column| (column.name.clone(), column.meaning.clone())).collect();
        let substituted = table.columns().iter().filter(|column| column.substituted > 0.0);
        let substituted = substituted.map(|column| (column.name.clone(), column.substituted)).collect();
        Self { artifact, columns, codebook, substituted }
    }

    /// Keeps the same rows as Parquet, and returns both files as jobs get them. `part` is `training` or `clean`.
    pub fn give(&self, desk: &Desk, [input, part]: [&str; 2], table: &Table, rows: &[usize]) -> Result<[JobInput; 2]> {
        let (name, parents) = (format!("{input}.{part}.parquet"), vec![self.artifact.clone()]);
        let typed = desk.keep(&name, "table", parents, |file| parquet::write_typed(table, rows, file))?;
        let plain = self.as_job_input(input);
        let typed = JobInput { name: typed_name(&plain.name), artifact: Some(typed.id), laid_out_from: None };
        Ok([plain, typed])
    }

    pub fn as_job_input(&self, input: &str) -> JobInput {
        JobInput { name: format!("{input}.csv"), artifact: Some(self.artifact.clone()), laid_out_from: None }
    }

    pub fn doubt_about(&self, outcome: &str) -> Option<String> {
        verdict::too_many_substituted(outcome, *self.substituted.get(outcome)?)
    }

    pub fn text_columns(&self) -> Vec<String> {
        self.columns.iter().filter(|(_, kind)| *kind == ColumnType::Text).map(|(name, _)| name.clone()).collect()
    }

    pub fn read(&self, desk: &Desk) -> Result<Table> {
        self.read_where(desk, &|_| true)
    }

    pub fn read_where(&self, desk: &Desk, is_wanted: &dyn Fn(&str) -> bool) -> Result<Table> {
        // The report names the artifact, so no copy may stand in for one that is damaged.
        let blob = desk.table(&self.artifact)?;
        let path = desk.verified_path(blob)?;
        let table = match cache::find(&desk.run()?.cache(), &blob.sha256) {
            Some(cached) => parquet::read_as_written(&cached, is_wanted)?,
            None => files::read_csv(&path, &self.columns, is_wanted)?,
        };
        Ok(table.described(&self.codebook))
    }
}
