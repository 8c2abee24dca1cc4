//! Packing folders and reading archives without trusting them.

mod clutter;
mod pack;
mod paths;
mod read;

pub use clutter::{ENVIRONMENT_MARKS, copy_without_private_files, is_clutter, is_environment};
pub use pack::{PackedFile, pack};
pub use paths::{MAX_PATH_BYTES, MAX_PATH_COMPONENTS, PathSet};
pub use read::{Archive, HEADER_BYTES, MAX_MEMBERS, Member, expansion_limit, is_program, is_zip, may_compress};

pub const MIB: u64 = 1024 * 1024;
