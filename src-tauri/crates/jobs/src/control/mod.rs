//! How the runtime starts, follows and stops a supervisor on this machine.

#[cfg_attr(target_os = "linux", path = "bell.rs")]
#[cfg_attr(not(target_os = "linux"), path = "no_bell.rs")]
mod bell;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

pub(crate) use bell::{create_bell, ring, wait_until};
#[cfg(target_os = "linux")]
pub(crate) use native::close_inherited_files;
pub(crate) use native::{ask_to_stop, is_supervised, listen, nudge, start_supervisor, wait};

pub(crate) const COMMAND: &str = "supervise-job";
