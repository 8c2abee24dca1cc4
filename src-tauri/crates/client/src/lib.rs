//! API types, and finding or starting a runtime. Serves the command line and the shell.

mod api;
mod connection;
mod lock;
mod runtime;

pub use api::*;
pub use connection::Client;
pub use lock::Lock;
pub use runtime::{Address, find, log_path, start};
