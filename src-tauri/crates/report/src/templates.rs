//! The templates of the page, and of the parts of a Word file.

use std::sync::LazyLock;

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

/// Text that stays text in HTML and XML, also as an attribute's value.
pub(crate) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
