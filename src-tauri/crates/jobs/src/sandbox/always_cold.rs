//! Only Linux has warm interpreters. Elsewhere every job starts its own.

use std::process::Stdio;

use crate::spec::JobSpec;

#[derive(Debug, Default)]
pub(crate) struct WarmInterpreters {}

impl WarmInterpreters {
    pub fn line_for(&self, _spec: &JobSpec) -> Option<Stdio> {
        None
    }
}
