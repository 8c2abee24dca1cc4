//! The files and folders that a job is given.

use std::path::{Path, PathBuf};

use study::{Code, Failure, Result};

use crate::files::{copy_tree, is_plain_name};

/// A file or a folder, and the relative path at which the job finds it.
#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    pub path: PathBuf,
}

pub(crate) fn copy_inputs(inputs: &[Input], destination: &Path) -> Result<()> {
    inputs.iter().try_for_each(|input| copy_tree(&input.path, &destination.join(checked_name(&input.name)?)))
}

pub(crate) fn checked_name(name: &str) -> Result<PathBuf> {
    is_plain_name(name).then(|| name.into()).ok_or_else(|| {
        Failure::new(
            Code::PathRejected,
            format!("{name:?} cannot be the name of a job's input."),
            "Use a relative name with no \"..\", backslash or control character.",
        )
    })
}

pub(crate) fn linked_path(input: &Input) -> Result<PathBuf> {
    host::real_path(&input.path).map_err(|cause| {
        Failure::new(
            Code::PathRejected,
            format!("The linked input {} cannot be opened: {cause}", input.path.display()),
            "Put it back where it was when it was attached.",
        )
    })
}
