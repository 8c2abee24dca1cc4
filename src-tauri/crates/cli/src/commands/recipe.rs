//! `recipe`: saving, listing and removing the ways in which files are read.

use std::path::{Path, PathBuf};

use attachments::{Grid, Recipe};
use clap::{Args, Subcommand};
use client::Client;
use serde_json::json;
use server::{NewRecipe, PathToAttach, ScriptToRun};
use study::{Attachment, AttachmentRole, Failure, PlanState, Result, TableOptions, excerpt};

use super::attach::stage_one;
use super::inspect::parse_table_options;
use crate::session::Session;
use crate::{Exit, show};

#[derive(Subcommand)]
pub enum Command {
    /// Save a marking or a reading script
    Save(Save),
    /// List the recipes, the newest first
    List,
    /// Remove a recipe
    Remove { name: String },
}

#[derive(Args)]
pub struct Save {
    name: String,
    /// A file of that layout, or with --from the name of a conversation's table
    file: PathBuf,
    /// How to read the file, such as '{range: "B10:G14"}', or the script's table
    #[arg(long, value_name = "OPTIONS")]
    table: Option<String>,
    /// A reading script in Python
    #[arg(long, value_name = "PATH")]
    script: Option<PathBuf>,
    /// Save how this conversation reads the table
    #[arg(long, value_name = "PLAN_ID", conflicts_with_all = ["table", "script"])]
    from: Option<String>,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        match self {
            Self::Save(save) => {
                let recipe = save.run(session, &client)?;
                let said = format!("Saved {:?}, with the columns {}.", recipe.name, recipe.columns.join(", "));
                session.output.result(&recipe, || said);
            }
            Self::List => {
                let items: Vec<Recipe> = client.list("/recipes")?;
                let row = |it: &Recipe| {
                    let kind = if it.script.is_some() { "script" } else { "marking" };
                    [it.name.clone(), kind.to_owned(), it.file.clone(), excerpt(&it.columns.join(", "), 60)]
                };
                let headings = ["Recipe", "Kind", "Made from", "Columns"];
                session.output.result(&json!({"items": items}), || show::table(headings, items.iter().map(row)));
            }
            Self::Remove { name } => {
                client.delete::<()>(&format!("/recipes/{}", Client::encode(&name)))?;
                session.output.result(&json!({"ok": true}), || format!("Removed {name:?}."));
            }
        }
        Ok(Exit::Done)
    }
}

impl Save {
    fn run(self, session: &Session, client: &Client) -> Result<Recipe> {
        let save = |attachment: &str| {
            client.post("/recipes", &NewRecipe { name: self.name.clone(), attachment: attachment.to_owned() })
        };
        if let Some(plan) = &self.from {
            let plan: PlanState = client.get(&format!("/plans/{}/state", Client::encode(plan)))?;
            let mut tables = plan.attachments.iter().filter(|it| it.profile.table.is_some());
            let hint = format!("Its tables are {:?}.", Vec::from_iter(tables.clone().map(|it| &it.name)));
            let is_named = |name: &Path| name == self.file || name.with_extension("") == self.file;
            let lacking = || Failure::invalid_request(format!("It has no table {:?}.", self.file), hint);
            return save(&tables.find(|it| is_named(it.name.as_ref())).ok_or_else(lacking)?.id);
        }
        let unreadable = |path: &Path, cause: std::io::Error| {
            Failure::invalid_request(format!("{} cannot be read: {cause}", path.display()), "Check its path.")
        };
        let read = |path: &PathBuf| std::fs::read_to_string(path).map_err(|cause| unreadable(path, cause));
        let code = self.script.as_ref().map(read).transpose()?;
        let options = self.table.as_deref().map(parse_table_options).transpose()?.unwrap_or_default();
        let path = std::path::absolute(&self.file).map_err(|cause| unreadable(&self.file, cause))?;
        let request = PathToAttach {
            path: path.to_string_lossy().into_owned(),
            link: false,
            role: AttachmentRole::Data,
            options: if code.is_some() {
                TableOptions { as_file: true, ..TableOptions::default() }
            } else {
                options.clone()
            },
            draft: Some(format!("recipe-{}", std::process::id())),
        };
        let mut table = stage_one(client, &request)?;
        let saved = (|| {
            if let Some(code) = code {
                table = client
                    .post::<Attachment>(&format!("/attachments/{}/script", table.id), &ScriptToRun { code, options })?;
                session.output.note(&show::cells(&client.get::<Grid>(&format!("/attachments/{}/grid", table.id))?));
            }
            table.problem.take().map_or_else(|| save(&table.id), |problem| Err(problem.failure))
        })();
        drop(client.delete::<()>(&format!("/attachments/{}", table.id)));
        saved
    }
}
