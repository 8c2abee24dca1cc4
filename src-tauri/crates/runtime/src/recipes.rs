//! Reads a staged file by the recipe that fits it, or by a script of the user's. No model has a part.

use std::path::Path;

use attachments::Recipe;
use engine::ScriptedReading;
use host::Variables;
use study::{Attachment, Failure, Result, TableOptions};
use tokio::task::block_in_place;

use crate::Runtime;
use crate::intake::new_id;

impl Runtime {
    /// A file that no recipe can read stays as it was staged.
    pub async fn follow_recipes(&self, staged: Attachment, variables: &Variables) -> Result<Attachment> {
        let staging = &self.services.staging;
        let note = match block_in_place(|| staging.recipe_for(&staged)) {
            Ok(None) => return Ok(staged),
            Ok(Some(recipe)) => match self.follow(&recipe, &staged, variables).await {
                Ok(read) => return block_in_place(|| staging.add_note(&read.id, recipe.note())),
                Err(failure) => format!("The recipe {:?} fits it, and failed. {}", recipe.name, failure.message),
            },
            Err(failure) => format!("No recipe could be tried. {}", failure.message),
        };
        block_in_place(|| staging.add_note(&staged.id, note))
    }

    async fn follow(&self, recipe: &Recipe, staged: &Attachment, variables: &Variables) -> Result<Attachment> {
        let (staging, options) = (&self.services.staging, recipe.options.clone());
        let Some(code) = &recipe.script else {
            return block_in_place(|| staging.update(&staged.id, None, Some(options)));
        };
        let table = self.run_script(staged, code, options, variables).await?;
        block_in_place(|| {
            let names = table.profile.table.iter().flat_map(|table| &table.columns).map(|column| &column.name);
            if names.eq(&recipe.columns) {
                return staging.put_in_place(&table.id, staged);
            }
            let failure = Failure::invalid_request("Its script gave other columns than it did before.", "");
            staging.remove(&table.id).and(Err(failure))
        })
    }

    /// The script's table takes the place of the attachment.
    pub async fn read_by_script(
        &self,
        id: &str,
        code: &str,
        options: TableOptions,
        variables: &Variables,
    ) -> Result<Attachment> {
        let original = self.services.staging.get(id)?;
        let table = self.run_script(&original, code, options, variables).await?;
        block_in_place(|| self.services.staging.put_in_place(&table.id, &original))
    }

    async fn run_script(
        &self,
        original: &Attachment,
        code: &str,
        options: TableOptions,
        variables: &Variables,
    ) -> Result<Attachment> {
        let name = Path::new(&original.name).with_extension("csv").to_string_lossy().into_owned();
        let folder = self.services.work_folder(&new_id("reading"));
        self.services.read_by_script(ScriptedReading { original, code, name, options }, folder, variables).await
    }
}
