//! How the runtime starts, follows and stops a supervisor on this machine.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

#[cfg(target_os = "linux")]
pub(crate) use native::close_inherited_files;
pub(crate) use native::{ask_to_stop, is_supervised, listen, start_supervisor, wait};

pub(crate) const COMMAND: &str = "supervise-job";
