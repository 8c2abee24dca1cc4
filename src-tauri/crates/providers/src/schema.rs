//! Reduces a JSON schema to what the strict modes take. The answer is validated against the full one.

use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rules {
    OpenAi,
    /// Anthropic refuses bounds and many unions. Gemini counts each bound against the size of a schema.
    Lean,
}

const EVERYWHERE: [&str; 7] = ["type", "description", "enum", "const", "$ref", "required", "pattern"];
const BOUNDS: [&str; 9] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];
const FORMATS: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// An object that has all of these properties, and no other.
pub(crate) fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// `None` if strict mode cannot express the schema, as with an object whose keys are free.
pub(crate) fn strict(schema: &Value, rules: Rules) -> Option<Value> {
    let source = schema.as_object()?;
    let mut reduced = Map::new();
    let mut told = Vec::new();
    for (keyword, value) in source {
        match keyword.as_str() {
            "properties" | "$defs" | "definitions" => {
                let each = value.as_object()?.iter().map(|(name, inner)| Some((name.clone(), strict(inner, rules)?)));
                reduced.insert(keyword.clone(), Value::Object(each.collect::<Option<_>>()?))
            }
            "anyOf" | "oneOf" => {
                let each = value.as_array()?.iter().map(|inner| strict(inner, rules));
                reduced.insert("anyOf".to_owned(), each.collect::<Option<_>>()?)
            }
            "items" => reduced.insert(keyword.clone(), strict(value, rules)?),
            "additionalProperties" if *value != false => return None,
            "allOf" | "prefixItems" | "patternProperties" => return None,
            "format" if FORMATS.iter().any(|format| value == format) => reduced.insert(keyword.clone(), value.clone()),
            bound if rules == Rules::Lean && (BOUNDS.contains(&bound) || bound == "pattern") => {
                told.push(format!("{bound}: {value}"));
                None
            }
            kept if EVERYWHERE.contains(&kept) || BOUNDS.contains(&kept) => {
                reduced.insert(keyword.clone(), value.clone())
            }
            _ => None,
        };
    }
    if !told.is_empty() {
        let description = schema["description"].as_str().unwrap_or_default();
        reduced.insert("description".to_owned(), format!("{description} ({})", told.join(", ")).trim().into());
    }
    // Neither takes a keyword beside a reference, or a type beside alternatives.
    if reduced.contains_key("$ref") {
        reduced.retain(|keyword, _| matches!(keyword.as_str(), "$ref" | "$defs" | "definitions"));
    } else if reduced.contains_key("anyOf") {
        if reduced.contains_key("properties") {
            return None;
        }
        reduced.shift_remove("type");
    } else if has_type(schema, "object") {
        let properties = reduced.get_mut("properties")?.as_object_mut()?;
        if rules == Rules::OpenAi {
            for (_, property) in properties.iter_mut().filter(|(name, _)| !is_required(schema, name)) {
                if !has_type(property, "null") {
                    *property = json!({"anyOf": [property.take(), {"type": "null"}]});
                }
            }
            let names = properties.keys().cloned().collect();
            reduced.insert("required".to_owned(), names);
        }
        reduced.insert("additionalProperties".to_owned(), false.into());
    } else if !reduced.contains_key("type") {
        let example = schema.get("const").or(schema["enum"].get(0))?;
        if example.is_string() && schema["enum"].as_array().into_iter().flatten().all(Value::is_string) {
            reduced.insert("type".to_owned(), "string".into());
        }
    }
    Some(Value::Object(reduced))
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || schema["type"].as_array().is_some_and(|names| names.iter().any(|each| each == name))
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|each| each == name))
}

/// Strict mode writes an absent optional property as null. This takes those out again.
pub(crate) fn drop_absent(value: &mut Value, schema: &Value, root: &Value) {
    let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let schema = target.unwrap_or(schema);
    for alternative in ["anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten() {
        drop_absent(value, alternative, root);
    }
    match value {
        Value::Object(object) => object.retain(|name, inner| {
            let Some(property) = schema["properties"].get(name) else { return true };
            drop_absent(inner, property, root);
            !inner.is_null() || is_required(schema, name)
        }),
        Value::Array(items) if schema.get("items").is_some() => {
            items.iter_mut().for_each(|item| drop_absent(item, &schema["items"], root));
        }
        _ => {}
    }
}
