//! Where an input's own bytes lie, and making sure that they are the ones that were attached.

use std::path::PathBuf;

use attachments::Staging;
use engine::Context;
use serde::{Deserialize, Serialize};
use store::Blobs;
use study::{Attachment, Blob, History, Result, RunInput};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Original {
    path: PathBuf,
    /// A run's own copy, and its artifact.
    copy: Option<(String, Blob)>,
    /// The staged attachment's folder, while it lasts.
    pub staged: Option<PathBuf>,
}

impl Original {
    pub fn of_plan(staging: &Staging, attachment: &Attachment) -> Self {
        Self { path: staging.content(attachment), copy: None, staged: staging.folder(attachment) }
    }

    pub fn of_run(context: &Context, input: &RunInput) -> Result<Self> {
        let staged = Self::of_plan(context.staging(), &input.attachment);
        let Some(id) = &input.artifact else { return Ok(staged) };
        let blob = context.stored(id)?.blob();
        Ok(Self { path: context.blobs().path(&blob), copy: Some((id.clone(), blob)), ..staged })
    }

    /// The run's own copy, which is all that is left once it has ended. A linked input has none.
    pub fn kept(history: &History, blobs: &Blobs, input: &RunInput) -> Option<Self> {
        let artifact = history.artifacts.get(input.artifact.as_ref()?)?;
        Some(Self {
            path: blobs.path(&artifact.blob()),
            copy: Some((artifact.id.clone(), artifact.blob())),
            staged: None,
        })
    }

    pub fn artifact(&self) -> Option<String> {
        self.copy.as_ref().map(|(id, _)| id.clone())
    }

    pub fn verified_path(&self, attachment: &Attachment) -> Result<PathBuf> {
        match &self.copy {
            Some((_, blob)) => store::copy_verified(&self.path, blob, std::io::sink())?,
            None if attachment.linked => attachments::check_linked(&self.path, &attachment.profile)?,
            None => {}
        }
        Ok(self.path.clone())
    }
}

pub(crate) fn original(context: &Context, input: &RunInput) -> Result<PathBuf> {
    Original::of_run(context, input)?.verified_path(&input.attachment)
}
