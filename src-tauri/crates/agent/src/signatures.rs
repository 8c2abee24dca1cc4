//! A type of the contract in few words, from the schema that the API and the editor have too.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use utoipa::ToSchema;

/// The types that have been met, by name.
#[derive(Default)]
pub(crate) struct Signatures {
    schemas: IndexMap<String, Value>,
    written: IndexSet<String>,
}

impl Signatures {
    /// A line for each field of `T` that `is_wanted`, and then for those of the types that it names for the first time.
    pub fn of<T: ToSchema>(&mut self, is_wanted: impl Fn(&str) -> bool) -> String {
        let mut named = Vec::new();
        T::schemas(&mut named);
        self.schemas.extend(named.into_iter().map(|(name, schema)| (name, json!(schema))));
        let mut next = self.written.len();
        let mut text = self.fields(&json!(T::schema()), &is_wanted);
        while let Some(name) = self.written.get_index(next).cloned() {
            text += &format!("{name}:\n{}", self.fields(&self.schemas[&name].clone(), &|_| true));
            next += 1;
        }
        text
    }

    fn fields(&mut self, schema: &Value, is_wanted: &dyn Fn(&str) -> bool) -> String {
        let fields = schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| is_wanted(name));
        let line = |(name, field): (&String, &Value)| {
            let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let described = [field].into_iter().chain(field["oneOf"].as_array().into_iter().flatten());
            let about = described.filter_map(|it| it["description"].as_str()).next().map(|it| study::excerpt(it, 400));
            let (mark, about) = (if is_required { "" } else { "?" }, about.map(|it| format!(" # {it}")));
            format!("  {name}{mark}: {}{}\n", self.kind(field), about.unwrap_or_default())
        };
        fields.map(line).collect()
    }

    fn kind(&mut self, schema: &Value) -> String {
        if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
            let named = self.schemas.get(name).cloned().unwrap_or_default();
            if named["properties"].is_null() {
                return self.kind(&named);
            }
            self.written.insert(name.to_owned());
            return name.to_owned();
        }
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let mut choices: Vec<String> = list("enum").map(|it| it.as_str().unwrap_or_default().to_owned()).collect();
        choices.extend(list("oneOf").filter(|it| it["type"] != "null").map(|it| self.kind(it)));
        match schema["type"].as_str().or_else(|| list("type").find_map(Value::as_str)) {
            _ if !choices.is_empty() => choices.join("|"),
            Some("array") => format!("[{}]", self.kind(&schema["items"])),
            Some("object") if schema["additionalProperties"].is_object() => {
                format!("{{NAME: {}}}", self.kind(&schema["additionalProperties"]))
            }
            other => other.unwrap_or("any").to_owned(),
        }
    }
}
