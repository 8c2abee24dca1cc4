//! Papers in a conversation: finding them, storing their text, and the leave that asking a service takes.

mod find;
mod keys;
mod offer;
mod services;
mod texts;

pub(crate) use find::find;
pub(crate) use keys::with_key;
pub use offer::offer_papers;
pub(crate) use services::Leave;
pub(crate) use texts::store_text;
