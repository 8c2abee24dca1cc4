//! What the user sees of a reply while it arrives.

use crate::action;
use crate::wire::{Incoming, Outgoing, Wants};

/// Hands `on_text` whatever is new in the reply: all of a structured answer, and only the text of a turn.
pub(crate) fn preview(outgoing: &Outgoing, on_text: impl Fn(&str) + Send) -> impl FnMut(&Incoming) + Send {
    let mut shown = [0, 0];
    move |reply| {
        let said;
        let so_far = match outgoing.wants {
            Wants::Answer { .. } => [&reply.text, reply.first_arguments()],
            Wants::Calls(_) => [&reply.text, ""],
            Wants::Action(_) => {
                said = action::said_so_far(reply.answer()).unwrap_or_default();
                [&said, ""]
            }
        };
        for (text, shown) in so_far.into_iter().zip(&mut shown) {
            if let Some(new) = text.get(*shown..).filter(|new| !new.is_empty()) {
                on_text(new);
                *shown = text.len();
            }
        }
    }
}
