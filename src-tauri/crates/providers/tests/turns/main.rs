//! Conversations with the scripted provider, which refuses what the real services do.

mod formats;
mod refusals;
mod rig;
mod sizes;
