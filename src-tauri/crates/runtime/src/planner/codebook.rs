//! The codebook as the model proposes it, from the request and the columns' names.

use serde::Deserialize;
use serde_json::{Value, json};
use study::{Label, Meaning, Role};

use super::wording::holds_number;
use super::{Drafting, MAIN_INPUT, choice, list, object, overruled};

#[derive(Deserialize)]
pub(super) struct Entry {
    column: String,
    role: Option<Role>,
    label: Option<String>,
    units: Option<String>,
    #[serde(default)]
    levels: Vec<Level>,
    #[serde(default)]
    missing: Vec<String>,
}

#[derive(Deserialize)]
struct Level {
    code: String,
    label: String,
}

pub(super) fn schema(column: Value) -> Value {
    if column.is_null() {
        return column;
    }
    let text = json!({"type": "string"});
    let fields = json!({
        "column": column,
        "role": choice(Role::ALL.map(|role| json!(role).as_str().unwrap_or_default().to_owned())),
        "label": text,
        "units": text,
        "levels": list(object(json!({"code": text, "label": text}), &[]), 12),
        "missing": list(text, 4),
    });
    list(object(fields, &["role", "label", "units", "levels", "missing"]), 24)
}

impl Drafting<'_> {
    /// The model has seen no cell, so a code counts only if the request holds it.
    pub(super) fn describe_columns(&mut self) {
        let mut codebook = self.earlier_codebook().cloned().unwrap_or_default();
        let is_said = |code: &str| match code.parse() {
            Ok(number) => holds_number(&self.said, number),
            Err(_) => !code.is_empty() && self.said.contains(&code.to_lowercase()),
        };
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let mut passed = Vec::new();
        for entry in self.first.codebook.iter().filter(|entry| self.columns().iter().any(|it| it.name == entry.column))
        {
            let meaning: &mut Meaning = codebook.entry(entry.column.clone()).or_default();
            meaning.role = entry.role.or(meaning.role);
            meaning.label = given(&entry.label).filter(|label| *label != entry.column).or(meaning.label.take());
            meaning.units = given(&entry.units).or(meaning.units.take());
            let levels = entry.levels.iter().filter(|level| is_said(&level.code));
            meaning.levels.extend(levels.map(|level| (level.code.clone(), Label::Text(level.label.clone()))));
            for code in &entry.missing {
                if !is_said(code) {
                    passed.push(overruled(&format!("reading {code} in \"{}\" as missing", entry.column)));
                } else if !meaning.is_missing(code) {
                    meaning.missing.push(Label::Text(code.clone()));
                }
            }
        }
        self.assumptions.extend(passed);
        codebook.retain(|_, meaning| *meaning != Meaning::default());
        if !codebook.is_empty() {
            self.contract.codebook.insert(MAIN_INPUT.to_owned(), codebook);
        }
    }
}
