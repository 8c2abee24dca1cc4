//! Settings and folders, proxies and certificates, safe archives.

pub mod archives;
mod data_directory;
mod folders;
mod hashing;
mod memory;
pub mod network;
mod paths;
pub mod process;
mod settings;
mod templates;
mod variables;
#[cfg(windows)]
mod windows;

pub use data_directory::{DATABASE_FILE, MOVED_TO, is_of_the_volume, is_on_network};
pub use folders::{Folders, create_private_folder, write_private_file};
pub use hashing::copy_and_hash;
pub use memory::return_free_memory;
pub use paths::{is_reserved_name, real_path};
pub use settings::{Section, Settings};
pub use templates::{Templates, markdown_text};
pub use variables::Variables;
