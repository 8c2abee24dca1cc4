//! Settings and folders, proxies and certificates, safe archives.

pub mod archives;
mod folders;
pub mod network;
mod settings;
mod variables;

pub use folders::{Folders, create_private_folder, write_private_file};
pub use settings::{Section, Settings};
pub use variables::Variables;
