//! API types, and finding or starting a runtime. Serves the command line and the shell.

mod address;
mod api;
mod connection;
mod lock;
mod remote;
mod runtime;

pub use address::{Address, was_stopped};
pub use api::*;
pub use connection::Client;
pub use lock::Lock;
pub use remote::{Remote, proof};
pub use runtime::{find, log_path, start};
