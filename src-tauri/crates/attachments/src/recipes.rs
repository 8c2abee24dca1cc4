//! Recipes: how a file was read, kept so that the next file of its layout is read alike.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use host::{Folders, write_private_file};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result, StorageContext, TableOptions, suggestion};
use utoipa::ToSchema;

use crate::profile::apart;
use crate::table::pattern::{Pattern, first_match};

const MOST_RECIPES: usize = 200;
const LONGEST_NAME: usize = 80;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Recipe {
    pub name: String,
    #[schema(value_type = String, format = DateTime)]
    pub saved_at: Timestamp,
    /// The name of the file that it was made from.
    pub file: String,
    /// The columns of the table that it gave.
    pub columns: Vec<String>,
    /// The reading script, if it is no marking.
    pub script: Option<String>,
    /// How that file, or the script's table, was read.
    pub options: TableOptions,
    /// What a file of this layout is known by.
    #[schema(value_type = Object)]
    pub(crate) pattern: Pattern,
}

impl Recipe {
    pub fn note(&self) -> String {
        format!("It was read by the recipe {:?}.", self.name)
    }
}

/// Those of a data directory. Only its owner may change them.
#[derive(Clone)]
pub struct Recipes {
    path: PathBuf,
    changing: Arc<Mutex<()>>,
}

impl Recipes {
    pub fn new(folders: &Folders) -> Self {
        Self { path: folders.data.join("recipes.json"), changing: Arc::default() }
    }

    /// The newest first.
    pub fn list(&self) -> Result<Vec<Recipe>> {
        let json = match std::fs::read(&self.path) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            json => json.storage("read the recipes")?,
        };
        serde_json::from_slice(&json).map_err(|cause| {
            let message = format!("{} is damaged: {cause}", self.path.display());
            Failure::new(Code::ArtifactCorrupt, message, "Delete it. A backup brings its recipes back.")
        })
    }

    fn change<T>(&self, change: impl FnOnce(&mut Vec<Recipe>) -> Result<T>) -> Result<T> {
        let _changing = self.changing.lock();
        let mut all = self.list()?;
        let outcome = change(&mut all)?;
        all.sort_by_key(|recipe| std::cmp::Reverse(recipe.saved_at));
        write_private_file(&self.path, &serde_json::to_vec(&all).map_err(Failure::internal)?).map(|()| outcome)
    }

    pub(crate) fn add(&self, recipe: Recipe) -> Result<()> {
        let name = &recipe.name;
        if name.chars().count() > LONGEST_NAME
            || name.contains(char::is_control)
            || !name.contains(char::is_alphanumeric)
        {
            let hint = format!("Give it a line of up to {LONGEST_NAME} characters, with a letter or a digit.");
            return Err(Failure::invalid_request("This cannot be the name of a recipe.", hint));
        }
        self.change(|all| {
            if all.iter().any(|other| other.name == *name) {
                let hint = "Choose another name, or remove that one first.";
                return Err(Failure::invalid_request(format!("There is a recipe named {name:?} already."), hint));
            } else if all.len() >= MOST_RECIPES {
                let message = format!("There are {MOST_RECIPES} recipes, which is the limit.");
                return Err(Failure::new(Code::AttachmentLimit, message, "Remove one first."));
            }
            all.push(recipe.clone());
            Ok(())
        })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.change(|all| {
            let position = all.iter().position(|recipe| recipe.name == name).ok_or_else(|| {
                let hint = suggestion(name, all.iter().map(|recipe| recipe.name.as_str()));
                Failure::new(Code::NotFound, format!("No recipe is named {name:?}."), hint)
            })?;
            all.remove(position);
            Ok(())
        })
    }

    /// Adds those of a backup whose names are free, and counts them.
    pub fn take_back(&self, mut kept: Vec<Recipe>) -> Result<usize> {
        if kept.is_empty() {
            return Ok(0);
        }
        self.change(|all| {
            kept.retain(|recipe| all.iter().all(|other| other.name != recipe.name));
            all.extend_from_slice(&kept);
            Ok(kept.len())
        })
    }

    /// The newest that fits a file, with the options of a marking as they are for this file.
    pub fn fitting(&self, path: &Path, name: &str) -> Result<Option<Recipe>> {
        let mut all = self.list()?;
        if all.is_empty() {
            return Ok(None);
        }
        let patterns = all.iter().map(|recipe| recipe.pattern.clone()).collect();
        let found = apart(first_match, ((path.to_owned(), name.to_owned(), TableOptions::default()), patterns))?;
        Ok(found.map(|(position, options)| match all.swap_remove(position) {
            scripted @ Recipe { script: Some(_), .. } => scripted,
            marking => Recipe { options, ..marking },
        }))
    }
}
