//! Manifests, installed versions and the publisher. Nothing here runs a plugin's code: the engine submits the jobs.

mod library;
mod manifest;
mod package;
mod pinning;
mod project;
mod publisher;
mod reports;

pub use library::{Library, Plugin, PluginStatus};
pub use manifest::{Manifest, PublishedSolver, check_call, owner_of};
pub use package::Package;
pub use pinning::Use;
pub use project::{FoundPlugin, create, find, fingerprint, read_stubs};
pub use publisher::{Source, Sources, publish};
pub use reports::*;

use study::{Code, Failure};

pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Failure {
    Failure::new(Code::PluginInvalid, message, hint)
}

fn sha256(content: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(content))
}
