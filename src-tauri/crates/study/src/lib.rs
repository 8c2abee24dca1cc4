//! Contracts, events, run state and codes. Pure: no I/O and no clock.

mod attachment;
mod call;
mod failure;
mod score;

pub use attachment::*;
pub use call::*;
pub use failure::*;
pub use score::*;
