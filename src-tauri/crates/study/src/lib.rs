//! Contracts, events, run state and codes. Pure: no I/O and no clock.

mod answer;
mod attachment;
mod budget;
mod call;
mod codebook;
mod contract;
mod conversation;
mod describe;
mod event;
mod failure;
mod fold;
mod papers;
mod queries;
mod records;
mod score;
mod state;
mod text;

pub use answer::*;
pub use attachment::*;
pub use budget::*;
pub use call::*;
pub use codebook::*;
pub use contract::*;
pub use conversation::*;
pub use event::*;
pub use failure::*;
pub use fold::*;
pub use papers::*;
pub use records::*;
pub use score::*;
pub use state::*;
pub use text::excerpt;
