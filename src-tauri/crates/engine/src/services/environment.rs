//! Which Python environment a study's jobs get: the user's own, or one that the runtime builds.

use std::path::{Path, PathBuf};

use host::Variables;
use jobs::{Environment, OwnEnvironment};
use study::{Failure, Result, StorageContext};

use super::Services;
use crate::settings::Execution;

impl Services {
    pub async fn own_environment(&self, execution: &Execution) -> Result<Option<OwnEnvironment>> {
        let Some(path) = &execution.python_environment else { return Ok(None) };
        OwnEnvironment::read(Path::new(path), &execution.access(&self.providers)?).await.map(Some)
    }

    /// Tells `progress` of each step, where one has to be built.
    pub(crate) async fn environment_of(
        &self,
        id: &str,
        packages: &[String],
        variables: &Variables,
        progress: impl Fn(&str) + Send + Sync,
    ) -> Result<Environment> {
        let own = match self.chosen_environment(id) {
            Some(own) => own,
            None => self.choose_environment(id).await?,
        };
        match own {
            Some(own) => own.with(packages),
            // The cache is safe to delete, even in the middle of a run.
            None => self.environments.prepare(packages, variables, progress).await,
        }
    }

    /// The study's environment with no added package, if it is ready.
    pub(crate) fn base_environment_of(&self, id: &str) -> Option<Environment> {
        self.chosen_environment(id).flatten().map_or_else(|| self.environments.ready(&[]), |own| own.with(&[]).ok())
    }

    /// A study keeps its first choice, so that what it recorded holds for all of its jobs.
    async fn choose_environment(&self, id: &str) -> Result<Option<OwnEnvironment>> {
        let own = self.own_environment(&self.settings.read()?).await?;
        host::create_private_folder(&self.work_folder(id))?;
        let json = serde_json::to_vec(&own).map_err(Failure::internal)?;
        std::fs::write(self.choice_file(id), json).storage("record a study's environment")?;
        Ok(own)
    }

    fn chosen_environment(&self, id: &str) -> Option<Option<OwnEnvironment>> {
        serde_json::from_slice(&std::fs::read(self.choice_file(id)).ok()?).ok()
    }

    fn choice_file(&self, id: &str) -> PathBuf {
        self.work_folder(id).join("environment.json")
    }
}
