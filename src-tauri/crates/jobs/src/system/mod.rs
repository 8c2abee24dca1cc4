//! Where operating systems keep things, and how they treat files. Each supplies the same names.

#[cfg(unix)]
mod unix;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

#[cfg(windows)]
use native as family;
#[cfg(unix)]
use unix as family;

pub use family::program_folders;
pub(crate) use family::{PYTHON, allocated_bytes, open_beneath, open_plainly, open_up, sync_file, variables};
#[cfg(unix)]
pub(crate) use native::own_program;
pub(crate) use native::{SHARED_PATHS, sync_folder};
#[cfg(windows)]
pub(crate) use native::{passed_on, system_root};
