//! Tables that are made from a staged file by a marking, a script or a recipe.

use std::fs::File;
use std::path::Path;

use host::archives::MIB;
use jiff::Timestamp;
use study::{
    Attachment, AttachmentRole, Code, Failure, ReadingScript, Result, Separator, SourceKind, StorageContext,
    TableOptions,
};

use super::{Placement, Staging, Upload};
use crate::profile::apart;
use crate::recipes::Recipe;
use crate::table::grid::{self, Grid, Original};
use crate::table::sketch::{self, Sketch};
use crate::table::{pattern, scripted};

const LARGEST_FOR_A_SCRIPT: u64 = 64 * MIB;

impl Staging {
    fn original(&self, attachment: &Attachment, options: TableOptions) -> Result<Original> {
        if attachment.profile.source_kind == SourceKind::Directory || attachment.profile.bundle.is_some() {
            let message = format!("{:?} is a folder or an archive, and has no grid of cells.", attachment.name);
            return Err(Failure::invalid_request(message, "Attach one of its files."));
        }
        Ok((self.content(attachment), attachment.name.clone(), options))
    }

    /// The page of its raw grid that starts at line `from`. Left out, the sheet and the separator are its options'.
    pub fn grid(&self, id: &str, sheet: Option<String>, separator: Option<Separator>, from: u64) -> Result<Grid> {
        let attachment = self.get(id)?;
        let own = attachment.options.clone();
        let options = TableOptions { sheet: sheet.or(own.sheet), separator: separator.or(own.separator), ..own };
        apart(grid::page, (self.original(&attachment, options)?, from))
    }

    pub fn sketch(&self, attachment: &Attachment, options: TableOptions) -> Result<Sketch> {
        apart(sketch::sketch, self.original(attachment, options)?)
    }

    fn stage_table(&self, name: String, content: &Path, options: TableOptions) -> Result<Attachment> {
        let upload = Upload { name, source_kind: SourceKind::File, size: None, left_out: Default::default() };
        let content = File::open(content).storage("read a table")?;
        let staged = self.stage_stream(upload, content, Placement { options, ..Placement::default() })?;
        match &staged.problem {
            None if staged.profile.table.is_some() => Ok(staged),
            None => self.remove(&staged.id).and(Err(Failure::invalid_request("That gives no table.", "Mark a range."))),
            Some(problem) => self.remove(&staged.id).and(Err(problem.failure.clone())),
        }
    }

    /// Stages the same bytes once more, under another name and with other options. They must leave no question.
    pub fn stage_marked(&self, original: &Attachment, name: String, options: TableOptions) -> Result<Attachment> {
        let (content, _, options) = self.original(original, options)?;
        self.with_script(&self.stage_table(name, &content, options)?.id, original.script.clone())
    }

    fn with_script(&self, id: &str, script: Option<Box<ReadingScript>>) -> Result<Attachment> {
        self.rewrite(id, |record| {
            record.attachment.script = script;
            note_the_script(&mut record.attachment);
        })?;
        self.get(id)
    }

    /// Writes a file's cells as JSON, for a script that is to read it.
    pub fn write_cells(&self, original: &Attachment, to: &Path) -> Result<()> {
        if let Some(script) = &original.script {
            let message = format!("{:?} is a script's table already.", original.name);
            return Err(Failure::invalid_request(message, format!("Have the script read {:?}.", script.name)));
        } else if original.profile.size > LARGEST_FOR_A_SCRIPT {
            let message = format!("{:?} is past the limit of 64 MiB for a reading script.", original.name);
            return Err(Failure::new(Code::AttachmentLimit, message, "Mark its range instead."));
        }
        apart(scripted::write_cells, (self.original(original, TableOptions::default())?, to.to_owned()))
    }

    /// Stages the table that a script has left, if each of its numbers occurs in the original.
    pub fn stage_scripted(
        &self,
        original: &Attachment,
        (code, table): (&str, &Path),
        name: String,
        options: TableOptions,
    ) -> Result<Attachment> {
        apart(scripted::check_numbers, (self.original(original, TableOptions::default())?, table.to_owned()))?;
        let options = TableOptions {
            separator: Some(Separator::Comma),
            decimal: Some(study::DecimalMark::Point),
            header_row: Some(1),
            table: Some(0),
            ..options
        };
        let id = self.stage_table(name, table, options)?.id;
        let Attachment { id: original, name, profile, .. } = original.clone();
        let script = ReadingScript { code: code.to_owned(), original, name, sha256: profile.sha256 };
        self.with_script(&id, Some(Box::new(script)))
    }

    /// A script's table takes the place of its original, which stays staged as a plain file.
    pub fn put_in_place(&self, table: &str, original: &Attachment) -> Result<Attachment> {
        self.update(&original.id, None, Some(TableOptions { as_file: true, ..TableOptions::default() }))?;
        self.release(std::slice::from_ref(&original.id))?;
        self.rewrite(table, |record| {
            (record.attachment.draft, record.attachment.staged_at) = (original.draft.clone(), original.staged_at);
        })?;
        self.get(table)
    }

    pub fn add_note(&self, id: &str, note: String) -> Result<Attachment> {
        self.rewrite(id, |record| record.attachment.profile.notes.insert(0, note))?;
        self.get(id)
    }

    /// Only a file that came with no options is read by one.
    pub fn recipe_for(&self, attachment: &Attachment) -> Result<Option<Recipe>> {
        let is_open = attachment.options == TableOptions::default() && attachment.role == AttachmentRole::Data;
        match self.original(attachment, TableOptions::default()) {
            Ok((path, name, _)) if is_open => self.recipes.fitting(&path, &name),
            _ => Ok(None),
        }
    }

    /// Keeps the way in which an attachment is read.
    pub fn save_recipe(&self, name: &str, id: &str) -> Result<Recipe> {
        let attachment = self.get(id)?;
        let Some(table) = &attachment.profile.table else {
            let message = format!("{:?} is not read as a table yet.", attachment.name);
            return Err(Failure::invalid_request(message, "Mark its range, or give a reading script."));
        };
        let (file, pattern) = match &attachment.script {
            Some(script) => {
                let original = self.original(&self.get(&script.original)?, TableOptions::default())?;
                (script.name.clone(), apart(pattern::of_whole_file, original)?)
            }
            None => {
                let original = self.original(&attachment, attachment.options.clone())?;
                (attachment.name.clone(), apart(pattern::of_marking, original)?)
            }
        };
        let recipe = Recipe {
            name: name.trim().to_owned(),
            saved_at: Timestamp::now(),
            file,
            columns: table.columns.iter().map(|column| column.name.clone()).collect(),
            script: attachment.script.map(|script| script.code),
            options: attachment.options,
            pattern,
        };
        self.recipes.add(recipe.clone()).map(|()| recipe)
    }
}

pub(super) fn note_the_script(attachment: &mut Attachment) {
    if let Some(ReadingScript { name, sha256, .. }) = attachment.script.as_deref() {
        let note = format!("A script read it from {name:?}, with SHA-256 {sha256}. Each of its numbers occurs there.");
        attachment.profile.notes.insert(0, note);
    }
}
