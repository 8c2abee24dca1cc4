//! Calls a function in a worker process, so that it can be ended at once, and can exhaust no memory but its own.
//!
//! An errand is a plain function from one value to another, both of which travel as JSON. The worker is this same
//! program, which finds the function in its `Roster`. It runs the project's own code, and so needs no sandbox.

mod process;
mod roster;
mod serving;

use serde::Serialize;
use serde::de::DeserializeOwned;
use study::{Failure, Result};

pub use roster::Roster;
pub use serving::serve_if_asked;

/// Blocks until the errand has its result. `may_go_on` is asked many times a second, and its failure ends the worker.
/// Within a worker, the errand is simply called.
pub fn run<Errand, Argument, Output>(
    errand: Errand,
    argument: Argument,
    memory_mib: u64,
    may_go_on: &dyn Fn() -> Result<()>,
) -> Result<Output>
where
    Errand: Fn(Argument) -> Result<Output>,
    Argument: Serialize,
    Output: DeserializeOwned,
{
    if serving::is_worker() {
        return errand(argument);
    }
    may_go_on()?;
    let json = serde_json::to_string(&argument).map_err(Failure::internal)?;
    let reply = process::ask(&format!("{}\t{memory_mib}\t{json}\n", roster::name_of::<Errand>()), may_go_on)?;
    serde_json::from_str::<Result<Output>>(&reply).map_err(Failure::internal)?
}
