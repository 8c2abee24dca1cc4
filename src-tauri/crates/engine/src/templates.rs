//! The templates of the search's prompts.

use std::sync::LazyLock;

use gate::Content;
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

/// The template of this name under `prompts/`, which the gate fills in with what it allows of `facts`.
pub(crate) fn prompt(name: &str, facts: Content) -> Content {
    Content::template(render, &format!("prompts/{name}.txt"), facts)
}
