//! Templates that are built into the binary. Those that end in `.html` or `.svg` escape what they insert.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use rust_embed::RustEmbed;
use serde_json::Value;
use study::{Failure, Result};

pub struct Templates(Environment<'static>);

impl Templates {
    pub fn of<Files: RustEmbed>() -> Self {
        let mut templates = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
        templates.set_syntax(syntax.expect("the delimiters are the default ones"));
        templates.set_loader(|name| Ok(Files::get(name).map(|file| String::from_utf8_lossy(&file.data).into_owned())));
        templates.set_auto_escape_callback(|name| {
            if name.ends_with(".html") || name.ends_with(".svg") { AutoEscape::Html } else { AutoEscape::None }
        });
        templates.add_filter("text", markdown_text);
        templates.add_filter("rounded", study::rounded);
        templates.add_filter("python", |value: minijinja::Value| python_literal(&serde_json::json!(value)));
        Self(templates)
    }

    pub fn render(&self, name: &str, facts: &Value) -> Result<String> {
        let template = self.0.get_template(name).map_err(Failure::internal)?;
        template.render(Serde(facts)).map_err(Failure::internal)
    }
}

/// Text that stays text in Markdown, on one line, so also in a table's cell.
pub fn markdown_text(text: &str) -> String {
    let characters: Vec<_> = study::excerpt(text, usize::MAX).chars().collect();
    let starts_a_list = characters.iter().position(|character| !character.is_ascii_digit());
    let mut escaped = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let is_letter = |at: Option<usize>| at.and_then(|at| characters.get(at)).is_some_and(|it| it.is_alphanumeric());
        let is_markup = match character {
            '_' => !(is_letter(index.checked_sub(1)) && is_letter(Some(index + 1))),
            '#' | '-' | '+' | '=' => index == 0,
            '.' | ')' => index > 0 && starts_a_list == Some(index) && !is_letter(Some(index + 1)),
            other => "\\`*[]<>|&~$".contains(other),
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

/// JSON's strings and numbers are Python's too.
fn python_literal(value: &Value) -> String {
    match value {
        Value::Null => "float(\"nan\")".to_owned(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        other => other.to_string(),
    }
}
