//! A contract's inputs, read in the same way for a plan's preview and for a run.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use study::{Attachment, ColumnType, Contract, Result};
use tempfile::TempDir;
use verdict::Table;

use crate::Engine;
use crate::effects::Context;
use crate::inputs;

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
}

impl<'a> Sources<'a> {
    pub fn of_plan(
        engine: &'a Engine,
        contract: &'a Contract,
        inputs: &'a IndexMap<String, Attachment>,
    ) -> Result<Self> {
        Ok(Self {
            contract,
            attachments: inputs.iter().map(|(name, attachment)| (name.as_str(), attachment)).collect(),
            locate: Box::new(|name| Ok(engine.staging.content(&inputs[name]))),
            scratch: engine.store.blobs.scratch()?,
        })
    }

    pub fn of_run(context: &'a Context) -> Result<Self> {
        let run = context.run()?;
        Ok(Self {
            contract: &run.contract,
            attachments: run.inputs.iter().map(|(name, input)| (name.as_str(), &input.attachment)).collect(),
            locate: Box::new(|name| inputs::original(context, &run.inputs[name])),
            scratch: context.blobs().scratch()?,
        })
    }

    fn clean(&self, name: &str) -> Result<Table> {
        let (attachment, clean) = (self.attachments[name], self.scratch.path().join("clean.csv"));
        inputs::clean_table(&(self.locate)(name)?, &attachment.name, &attachment.options_as_profiled(), &clean)
    }

    /// An input's table after the changes that the contract asks for, and those changes in words.
    pub fn table(&self, name: &str) -> Result<(Table, Vec<String>)> {
        let table = self.clean(name)?;
        match self.contract.prepare.get(name) {
            Some(changes) => verdict::prepare(table, changes, |layout| self.clean(layout)),
            None => Ok((table, Vec::new())),
        }
    }

    /// Where the files of a folder or an archive can be read.
    pub(super) fn folder(&self, name: &str) -> Result<PathBuf> {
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

pub(super) fn all_rows(table: &Table) -> Vec<usize> {
    (0..table.rows()).collect()
}

pub(super) fn names_of(table: &Table) -> Vec<&str> {
    table.columns().iter().map(|column| column.name.as_str()).collect()
}

impl Stored {
    pub fn keep(context: &Context, name: &str, table: &Table, rows: &[usize], parents: Vec<String>) -> Result<Self> {
        let blob = context.blobs().put_written(|file| inputs::write_csv(table, &names_of(table), rows, file))?;
        let artifact = context.keep(name, "table", blob, parents);
        let columns = table.columns().iter().map(|column| (column.name.clone(), column.kind)).collect();
        Ok(Self { artifact: artifact.id, columns })
    }

    /// Keeps the whole of an input's table.
    pub fn keep_clean(context: &Context, name: &str, table: &Table) -> Result<Self> {
        Self::keep(context, &format!("{name}.clean.csv"), table, &all_rows(table), originals(context, name)?)
    }

    pub fn text_columns(&self) -> Vec<String> {
        self.columns.iter().filter(|(_, kind)| *kind == ColumnType::Text).map(|(name, _)| name.clone()).collect()
    }

    pub fn path(&self, context: &Context) -> Result<PathBuf> {
        context.blobs().verified_path(&context.stored(&self.artifact)?.blob())
    }

    pub fn read(&self, context: &Context) -> Result<Table> {
        inputs::read_table(&self.path(context)?, self.columns.clone())
    }
}
