//! The templates of the report and its figures.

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
