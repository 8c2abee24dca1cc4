//! From a model's text to a value that fits the schema.

use serde_json::Value;
use study::{Failure, Result};

use crate::errors::shortened;
use crate::schema::drop_absent;

pub(crate) struct Reader {
    schema: Value,
    validator: jsonschema::Validator,
}

impl Reader {
    pub fn new(schema: &Value) -> Result<Self> {
        Ok(Self { schema: schema.clone(), validator: jsonschema::validator_for(schema).map_err(Failure::internal)? })
    }

    /// The error says what is wrong, for the user and for the model that is to repair it.
    pub fn read(&self, text: &str) -> Result<Value, String> {
        let mut value = parse(text)?;
        if !self.validator.is_valid(&value) {
            drop_absent(&mut value, &self.schema, &self.schema);
        }
        let describe = |error: jsonschema::ValidationError| match error.instance_path().to_string() {
            path if path.is_empty() => shortened(&error.to_string(), 300),
            path => format!("at {path}, {}", shortened(&error.to_string(), 300)),
        };
        let problems: Vec<String> = self.validator.iter_errors(&value).take(5).map(describe).collect();
        if problems.is_empty() { Ok(value) } else { Err(problems.join("; ")) }
    }
}

/// Some templates open the thinking themselves, so that only its closing tag is in the reply.
pub(crate) fn after_thinking(text: &str) -> Result<&str, String> {
    match text.split_once("</think>") {
        Some((before, after)) if !before.trim_start().starts_with(['{', '`']) => Ok(after),
        None if text.trim_start().starts_with("<think>") => Err("it holds only unfinished thinking".to_owned()),
        _ => Ok(text),
    }
}

/// The unchanged text comes first, since an answer may itself hold a fence or a tag.
pub(crate) fn parse(text: &str) -> Result<Value, String> {
    if let Ok(value) = serde_json::from_str(text) {
        return Ok(value);
    }
    let after_thinking = after_thinking(text)?;
    let fenced = after_thinking.split_once("```json").filter(|(before, _)| !before.trim_start().starts_with('{'));
    let inner = fenced.map_or(after_thinking, |(_, after)| after);
    // From the first brace to the last: a reply with two objects is ambiguous, and is not guessed at.
    let object = inner.find('{').zip(inner.rfind('}')).and_then(|(first, last)| inner.get(first..=last));
    serde_json::from_str(object.ok_or("it holds no JSON object")?)
        .map_err(|cause| format!("it is not valid JSON ({cause})"))
}
