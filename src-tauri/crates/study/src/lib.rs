//! Contracts, events, run state and codes. Pure: no I/O and no clock.

mod call;
mod failure;
mod score;

pub use call::*;
pub use failure::*;
pub use score::*;
