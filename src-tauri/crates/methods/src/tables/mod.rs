//! The tables of a study: reading them, naming their columns, keeping them, and counting the looks at them.
//!
//! A table is held only by a worker process, at a `Desk`.

mod cache;
mod columns;
mod desk;
mod explored;
mod files;
pub(crate) mod looks;
mod originals;
mod parquet;
mod sources;
mod stored;

pub(crate) use columns::{Feature, Names, brief_and_sample, describe_all, settle_codebook};
pub use desk::heeding;
pub(crate) use desk::{Desk, apart, apart_while, enlist};
pub(crate) use explored::Explored;
pub(crate) use files::{clean_table, write_csv, write_for_job};
pub(crate) use originals::original;
pub(crate) use parquet::typed_name;
pub(crate) use sources::{Sources, all_rows, names_of};
pub(crate) use stored::Stored;
