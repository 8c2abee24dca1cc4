//! A contract's inputs, read in the same way for a plan's preview and for a run.

use std::path::PathBuf;

use attachments::Staging;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use store::Blobs;
use study::{Attachment, Codebook, ColumnType, Contract, Result};
use tempfile::TempDir;
use verdict::Table;

use super::files;
use engine::Context;

type Locate<'a> = Box<dyn Fn(&str) -> Result<PathBuf> + 'a>;

pub(crate) struct Sources<'a> {
    pub contract: &'a Contract,
    pub attachments: IndexMap<&'a str, &'a Attachment>,
    /// Finds an input's original.
    locate: Locate<'a>,
    scratch: TempDir,
}

/// A table that is kept as an artifact.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub artifact: String,
    columns: Vec<(String, ColumnType)>,
    #[serde(default)]
    codebook: Codebook,
    /// By column, the share of cells that stand in for values below a detection limit.
    #[serde(default)]
    substituted: IndexMap<String, f64>,
}

impl<'a> Sources<'a> {
    pub fn of_plan(
        staging: &'a Staging,
        blobs: &Blobs,
        contract: &'a Contract,
        inputs: &'a IndexMap<String, Attachment>,
    ) -> Result<Self> {
        Ok(Self {
            contract,
            attachments: inputs.iter().map(|(name, attachment)| (name.as_str(), attachment)).collect(),
            locate: Box::new(|name| Ok(staging.content(&inputs[name]))),
            scratch: blobs.scratch()?,
        })
    }

    pub fn of_run(context: &'a Context) -> Result<Self> {
        let run = context.run()?;
        Ok(Self {
            contract: &run.contract,
            attachments: run.inputs.iter().map(|(name, input)| (name.as_str(), &input.attachment)).collect(),
            locate: Box::new(|name| files::original(context, &run.inputs[name])),
            scratch: context.blobs().scratch()?,
        })
    }

    /// An input's table as its file has it.
    pub(crate) fn clean(&self, name: &str) -> Result<Table> {
        let (attachment, clean) = (self.attachments[name], self.scratch.path().join("clean.csv"));
        files::clean_table(&(self.locate)(name)?, &attachment.name, &attachment.options_as_profiled(), &clean)
    }

    /// An input's table after the changes that the contract asks for, and those changes in words.
    pub fn table(&self, name: &str) -> Result<(Table, Vec<String>)> {
        self.changed(name, self.clean(name)?)
    }

    pub(crate) fn changed(&self, name: &str, mut table: Table) -> Result<(Table, Vec<String>)> {
        let codebook = self.contract.codebook.get(name).cloned().unwrap_or_default();
        let mut notes = verdict::without_missing_codes(&mut table, &codebook, |_| true)?;
        if let Some(changes) = self.contract.prepare.get(name) {
            let is_new = |column: &str| {
                changes
                    .reshape
                    .as_ref()
                    .is_some_and(|reshape| reshape.columns().skip(reshape.keep.len()).any(|it| it == column))
            };
            let words;
            (table, words) = verdict::prepare(table, changes, |layout| self.clean(layout))?;
            notes.extend(words);
            notes.extend(verdict::without_missing_codes(&mut table, &codebook, is_new)?);
        }
        Ok((table.described(&codebook), notes))
    }

    /// As `changed`, with a row for each case where the codebook has a column of counts.
    pub(crate) fn cases(&self, name: &str, clean: Table) -> Result<(Table, Vec<String>)> {
        let (table, mut notes) = self.changed(name, clean)?;
        let mut studied: Vec<String> = self.contract.analyses()?.iter().map(|it| it.analysis.y().to_owned()).collect();
        studied.extend(self.contract.holdout.iter().flat_map(|holdout| holdout.target.names()).cloned());
        Ok((verdict::repeated_by_count(table, &studied, &mut notes)?, notes))
    }

    /// The table of a fit or a comparison.
    pub fn analysed(&self, name: &str) -> Result<(Table, Vec<String>)> {
        self.cases(name, self.clean(name)?)
    }

    /// Where the files of a folder or an archive can be read.
    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf> {
        let original = (self.locate)(name)?;
        if original.is_dir() {
            return Ok(original);
        }
        let unpacked = self.scratch.path().join(name);
        if !unpacked.exists() {
            attachments::lay_out(&original, &self.attachments[name].profile, &unpacked)?;
        }
        Ok(unpacked)
    }
}

/// The artifacts that an input's table is made from.
fn originals(context: &Context, name: &str) -> Result<Vec<String>> {
    let run = context.run()?;
    let reshape = run.contract.prepare.get(name).and_then(|changes| changes.reshape.as_ref());
    let names = reshape.into_iter().flat_map(|reshape| reshape.layouts.values().map(String::as_str)).chain([name]);
    Ok(names.filter_map(|name| run.inputs[name].artifact.clone()).collect())
}

pub(crate) fn all_rows(table: &Table) -> Vec<usize> {
    (0..table.rows()).collect()
}

pub(crate) fn names_of(table: &Table) -> Vec<&str> {
    table.columns().iter().map(|column| column.name.as_str()).collect()
}

impl Stored {
    pub fn keep(context: &Context, name: &str, table: &Table, rows: &[usize], parents: Vec<String>) -> Result<Self> {
        let blob = context.blobs().put_written(|file| files::write_csv(table, &names_of(table), rows, file))?;
        let artifact = context.keep(name, "table", blob, parents);
        let columns = table.columns().iter().map(|column| (column.name.clone(), column.kind)).collect();
        let described = table.columns().iter().filter(|column| column.meaning != Default::default());
        let codebook = described.map(|column| (column.name.clone(), column.meaning.clone())).collect();
        let substituted = table.columns().iter().filter(|column| column.substituted > 0.0);
        let substituted = substituted.map(|column| (column.name.clone(), column.substituted)).collect();
        Ok(Self { artifact: artifact.id, columns, codebook, substituted })
    }

    /// Keeps the whole of an input's table.
    pub fn keep_clean(context: &Context, name: &str, table: &Table) -> Result<Self> {
        Self::keep(context, &format!("{name}.clean.csv"), table, &all_rows(table), originals(context, name)?)
    }

    pub fn doubt_about(&self, outcome: &str) -> Option<String> {
        verdict::too_many_substituted(outcome, *self.substituted.get(outcome)?)
    }

    pub fn text_columns(&self) -> Vec<String> {
        self.columns.iter().filter(|(_, kind)| *kind == ColumnType::Text).map(|(name, _)| name.clone()).collect()
    }

    pub fn path(&self, context: &Context) -> Result<PathBuf> {
        context.blobs().verified_path(&context.stored(&self.artifact)?.blob())
    }

    pub fn read(&self, context: &Context) -> Result<Table> {
        Ok(files::read_table(&self.path(context)?, self.columns.clone())?.described(&self.codebook))
    }
}
