//! The tables of a study: reading them, naming their columns, keeping them, and counting the looks at them.

mod columns;
mod files;
pub(crate) mod looks;
mod sources;

pub(crate) use columns::{Feature, Names, brief_and_sample, describe_all, settle_codebook};
pub(crate) use files::{clean_table, original, write_csv};
pub(crate) use sources::{Sources, Stored, all_rows, names_of};
