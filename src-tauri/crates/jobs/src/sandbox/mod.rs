//! Confines, measures and ends a job's processes. Each operating system supplies the same names.

#[cfg(not(target_os = "linux"))]
mod always_cold;
mod in_place;
#[cfg(unix)]
mod unix;
pub(crate) mod unsandboxed;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod native;

#[cfg(windows)]
use native as family;
#[cfg(unix)]
use unix as family;

#[cfg(not(target_os = "linux"))]
pub(crate) use always_cold::WarmInterpreters;
use family::command;
pub(crate) use family::{link, shell_as_python};
use in_place::view_in_place;
#[cfg(target_os = "linux")]
pub(crate) use native::WarmInterpreters;
pub(crate) use native::{Tree, in_sandbox};

/// A job's processes at one moment, summed.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub processes: usize,
    pub threads: usize,
    pub memory_bytes: u64,
    pub cpu_seconds: f64,
}
