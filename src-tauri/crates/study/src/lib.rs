//! Contracts, events, run state and codes. Pure: no I/O and no clock.

mod attachment;
mod budget;
mod call;
mod contract;
mod describe;
mod event;
mod failure;
mod fold;
mod queries;
mod records;
mod score;
mod state;

pub use attachment::*;
pub use budget::*;
pub use call::*;
pub use contract::*;
pub use describe::excerpt;
pub use event::*;
pub use failure::*;
pub use fold::*;
pub use records::*;
pub use score::*;
pub use state::*;
