//! API types, and finding or starting a runtime. Serves the command line and the shell.

mod api;
mod connection;
mod runtime;

pub use api::*;
pub use connection::Client;
pub use runtime::{Address, Lock, find, log_path, start};
