//! A contract's inputs, read in the same way for a plan's preview and for a run.

use std::collections::HashSet;
use std::path::PathBuf;

use attachments::Staging;
use indexmap::IndexMap;
use serde_json::json;
use sha2::{Digest, Sha256};
use store::Blobs;
use study::{Attachment, Contract, Result};
use tempfile::TempDir;
use verdict::Table;

use super::originals::Original;
use super::{Explored, cache, files, parquet};

/// Its tables are read into the memory of the process that asks for them, which `apart` makes a worker.
pub(crate) struct Sources<'a> {
    pub contract: &'a Contract,
    pub attachments: IndexMap<&'a str, &'a Attachment>,
    pub(super) originals: IndexMap<String, Original>,
    pub(super) scratch: PathBuf,
    /// A run's. What a plan cleans is kept with the staged attachment, where its run finds it too.
    pub(super) own_cache: Option<PathBuf>,
    pub(super) _own_scratch: Option<TempDir>,
}

impl<'a> Sources<'a> {
    pub fn of_plan(
        staging: &'a Staging,
        blobs: &Blobs,
        contract: &'a Contract,
        inputs: &'a IndexMap<String, Attachment>,
    ) -> Result<Self> {
        let scratch = blobs.scratch()?;
        Ok(Self {
            contract,
            attachments: inputs.iter().map(|(name, attachment)| (name.as_str(), attachment)).collect(),
            originals: inputs.iter().map(|(name, it)| (name.clone(), Original::of_plan(staging, it))).collect(),
            scratch: scratch.path().to_owned(),
            own_cache: None,
            _own_scratch: Some(scratch),
        })
    }

    pub fn without_own_cache(self) -> Self {
        Self { own_cache: None, ..self }
    }

    /// Where a worker can leave a file for as long as these sources last.
    pub fn scratch(&self) -> &std::path::Path {
        &self.scratch
    }

    pub(crate) fn original(&self, name: &str) -> Result<PathBuf> {
        let gone = || {
            study::Failure::invalid_request(format!("The run has no copy of {name}, which was linked."), "Attach it.")
        };
        self.originals.get(name).ok_or_else(gone)?.verified_path(self.attachments[name])
    }

    /// An input's table as its file has it. It is cleaned only the first time.
    pub(crate) fn clean(&self, name: &str) -> Result<Table> {
        let (attachment, original) = (self.attachments[name], self.original(name)?);
        let options = attachment.options_as_profiled();
        let reading = json!([env!("CARGO_PKG_VERSION"), attachment.profile.sha256, attachment.name, options]);
        let key = hex::encode(&Sha256::digest(reading.to_string())[..12]);
        let caches: Vec<&PathBuf> = self.own_cache.iter().chain(&self.originals[name].staged).collect();
        if let Some(cached) = caches.iter().find_map(|folder| cache::find(folder, &key)) {
            return parquet::read_as_written(&cached, &|_| true);
        }
        let table = files::clean_table(&original, &attachment.name, &options)?;
        if let Some(folder) = caches.first() {
            cache::add(folder, &key, &table, &all_rows(&table), &self.scratch)?;
        }
        Ok(table)
    }

    /// An input's table after the changes that the contract asks for, and those changes in words.
    pub fn table(&self, name: &str) -> Result<(Table, Vec<String>)> {
        self.changed(name, self.clean(name)?)
    }

    pub(crate) fn changed(&self, name: &str, mut table: Table) -> Result<(Table, Vec<String>)> {
        let mut codebook = self.contract.codebook.get(name).cloned().unwrap_or_default();
        let mut notes = verdict::without_missing_codes(&mut table, &codebook, |_| true)?;
        if let Some(changes) = self.contract.prepare.get(name) {
            let attached = table.columns().iter().map(|column| column.name.clone()).collect::<HashSet<_>>();
            let words;
            (table, words) =
                verdict::prepare(table, changes, |layout| self.clean(layout), |joined| self.table(joined))?;
            notes.extend(words);
            notes.extend(verdict::without_missing_codes(&mut table, &codebook, |name| !attached.contains(name))?);
            let of_joined = changes.join.iter().filter_map(|join| self.contract.codebook.get(&join.table)).flatten();
            for (name, meaning) in of_joined.filter(|(name, _)| !attached.contains(*name)) {
                codebook.entry(name.clone()).or_insert(meaning.clone());
            }
        }
        Ok((table.described(&codebook), notes))
    }

    /// As `changed`, with a row for each case where the codebook has a column of counts.
    pub(crate) fn cases(&self, name: &str, clean: Table) -> Result<(Table, Vec<String>)> {
        let (table, mut notes) = self.changed(name, clean)?;
        let studied: Vec<_> =
            self.contract.holdout.iter().flat_map(|holdout| holdout.target.names()).cloned().collect();
        Ok((verdict::repeated_by_count(table, &studied, &mut notes)?, notes))
    }

    /// The table of a fit, a comparison or a model.
    pub fn analysed(&self, name: &str) -> Result<(Table, Vec<String>)> {
        let (clean, explored) = (self.clean(name)?, self.contract.explored.get(name));
        let explored = explored.map(|exploration| Explored::of(&clean, exploration)).transpose()?;
        let Some(explored) = explored else { return self.changed(name, clean) };
        let part = |table: Table| {
            let sealed = explored.sealed_rows(&table);
            table.select(&sealed).map(|kept| (kept, sealed.len(), table.rows() - sealed.len()))
        };
        // A row that is made of several must hold none that was explored.
        let (table, sealed, others, mut notes);
        if self.contract.prepare.get(name).is_some_and(|changes| changes.merges_rows()) {
            let kept;
            (kept, sealed, others) = part(clean)?;
            (table, notes) = self.changed(name, kept)?;
        } else {
            let whole;
            (whole, notes) = self.changed(name, clean)?;
            (table, sealed, others) = part(whole)?;
        }
        notes.push(format!(
            "Only the {sealed} rows that stayed sealed are analysed. The other {others} served to explore."
        ));
        Ok((table, notes))
    }

    pub fn explored(&self, name: &str) -> Result<Option<Explored>> {
        self.contract.explored.get(name).map(|exploration| Explored::of(&self.clean(name)?, exploration)).transpose()
    }

    /// Where the files of a folder or an archive can be read.
    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf> {
        let original = self.original(name)?;
        if original.is_dir() {
            return Ok(original);
        }
        let unpacked = self.scratch.join(name);
        if !unpacked.exists() {
            attachments::lay_out(&original, &self.attachments[name].profile, &unpacked)?;
        }
        Ok(unpacked)
    }
}

pub(crate) fn all_rows(table: &Table) -> Vec<usize> {
    (0..table.rows()).collect()
}

pub(crate) fn names_of(table: &Table) -> Vec<&str> {
    table.columns().iter().map(|column| column.name.as_str()).collect()
}
