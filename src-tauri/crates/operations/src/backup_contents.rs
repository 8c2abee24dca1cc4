//! What a backup holds, and what restoring it would bring back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use study::Result;
use utoipa::ToSchema;

use crate::backup::open_backup;
use crate::backup_files::EnabledPlugin;
use crate::belongings::Belongings;
use crate::{Operations, absolute};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BackupContents {
    /// The newest first. A conversation stands for its runs too.
    pub studies: Vec<BackedUpStudy>,
    /// The plugins that are not here, and that a whole restore would bring back enabled.
    pub enabled_plugins: Vec<EnabledPlugin>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BackedUpStudy {
    /// Of a conversation or a run.
    pub id: String,
    pub title: String,
    #[schema(value_type = String)]
    pub created_at: Timestamp,
    pub is_here: bool,
}

/// What is needed of a run's or a plan's state.
#[derive(Deserialize)]
struct Heading {
    plan_id: Option<String>,
    #[serde(alias = "request")]
    objective: String,
    created_at: Timestamp,
}

impl Operations {
    /// Changes nothing.
    pub fn backup_contents(&self, path: &str) -> Result<BackupContents> {
        let (store, scratch) = (&self.services.store, self.services.store.blobs.scratch()?);
        let (mut archive, snapshot) = open_backup(absolute(path)?, scratch.path())?;
        let own = snapshot.states::<Heading>()?.into_iter();
        let own = own.filter(|(id, heading)| heading.plan_id.as_ref().is_none_or(|plan| plan == id));
        let studies = own.map(|(id, Heading { objective, created_at, .. })| BackedUpStudy {
            is_here: store.counts(&id).is_ok(),
            id,
            title: objective,
            created_at,
        });
        let (plugins, here) = (Belongings::read(&mut archive)?.plugins, self.services.plugins.list()?);
        let missing = plugins.iter().filter(|plugin| here.iter().all(|it| it.manifest.name != plugin.manifest.name));
        let enabled_plugins = missing.filter_map(EnabledPlugin::of).collect();
        Ok(BackupContents { studies: studies.collect(), enabled_plugins })
    }
}
