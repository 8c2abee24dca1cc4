//! The small environment that runs the embedding model, apart from the one that studies get.

use std::path::PathBuf;

use host::Variables;
use sha2::{Digest, Sha256};
use study::Result;

use super::{Environment, Environments, Tools, build, cache_failure};

const LOCK: &str = include_str!("../../../../../python/environment/embedding.lock");

impl Environments {
    pub fn ready_for_embedding(&self) -> Option<Environment> {
        Self::ready_at(self.embedding_root())
    }

    /// Builds it unless it is ready, and tells `progress` of each step.
    pub async fn prepare_for_embedding(
        &self,
        variables: &Variables,
        progress: impl Fn(&str) + Send + Sync,
    ) -> Result<Environment> {
        if let Some(environment) = self.ready_for_embedding() {
            return Ok(environment);
        }
        let tools = Tools::new(&self.folders, self.lock(&progress).await?, variables).await?;
        if let Some(built_meanwhile) = self.ready_for_embedding() {
            return Ok(built_meanwhile);
        }
        let environment = build::locked(&tools, self.embedding_root(), LOCK, "ONNX Runtime", &progress).await?;
        // Every job is given a copy of this folder.
        std::fs::create_dir_all(environment.font_cache()).map_err(cache_failure)?;
        build::record(environment)
    }

    fn embedding_root(&self) -> PathBuf {
        self.root_of(&Sha256::digest(LOCK))
    }
}
