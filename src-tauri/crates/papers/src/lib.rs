//! Literature services, the user's library, references, and search by meaning.
//!
//! All that a service returns or a paper says is untrusted text.

// A future nests deeply, from a reading down to the download of an environment.
#![recursion_limit = "256"]

pub mod bibliography;
pub mod doi;
mod files;
pub mod library;
pub mod literature;
pub mod meaning;
pub mod text;
