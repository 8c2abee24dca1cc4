//! The templates of what the model is told.

use std::sync::LazyLock;

use gate::{Content, MessagePart};
use host::Templates;
use serde_json::Value;
use study::Result;

#[derive(rust_embed::Embed)]
#[folder = "templates"]
struct Files;

static TEMPLATES: LazyLock<Templates> = LazyLock::new(Templates::of::<Files>);

pub(crate) fn render(name: &str, facts: &Value) -> Result<String> {
    TEMPLATES.render(name, facts)
}

/// The template filled in with as much of `facts` as the privacy settings allow when it is sent.
pub(crate) fn part(name: &str, facts: Content) -> Result<MessagePart> {
    MessagePart::written(&Content::template(render, name, facts))
}
