//! Staging, bundles, profiling and reading tables. Every function blocks.

mod bundle;
mod files;
mod folder;
mod linked;
mod profile;
mod recipes;
mod staging;
mod table;

pub use bundle::lay_out;
pub use files::{MAX_FILE_SIZE, read_unchanged};
pub use folder::{MAX_FOLDER_FILES, MAX_FOLDER_PAYLOAD, MAX_FOLDER_SIZE, pack_folder};
pub use linked::check_linked;
pub use profile::{enlist, profile, profile_linked, raw_grid, resolve};
pub use recipes::{Recipe, Recipes};
pub use staging::{Kept, Placement, Staging, Transfer, Upload};
#[cfg(feature = "fuzzing")]
pub use table::fuzzing;
pub use table::grid::{Grid, GridBlock, GridRow};
pub use table::range::{CellRange, column_letters};
pub use table::sketch::{Sketch, without_numbers};
pub use table::{CleanTable, folded_label, holds_a_table};

/// Whether a file's ending is one that tables are saved under.
pub fn may_be_a_table(path: impl AsRef<std::path::Path>) -> bool {
    const ENDINGS: [&str; 11] =
        ["csv", "tsv", "tab", "txt", "dat", "xlsx", "xlsm", "json", "jsonl", "ndjson", "parquet"];
    path.as_ref().extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
