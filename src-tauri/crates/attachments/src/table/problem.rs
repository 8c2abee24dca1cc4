//! Why a table cannot be read, and the choices that would settle it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};
use study::{Code, Failure, TableChoice, TableOptions, TableProblem};

use super::number::with_plain_point;

pub type Parsed<T> = Result<T, Problem>;

pub struct Problem {
    failure: Failure,
    /// A label, and the options that the choice sets, as a contract writes them.
    choices: Vec<(String, Value)>,
    pub is_not_utf8: bool,
}

impl Problem {
    pub fn ambiguous(cause: impl Into<String>) -> Self {
        Failure::new(Code::TableAmbiguous, cause, "").into()
    }

    pub fn unreadable(cause: impl Into<String>, hint: &str) -> Self {
        Failure::new(Code::AttachmentUnreadable, cause, hint).into()
    }

    pub fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::unreadable(format!("The file is damaged or of a kind that cannot be read: {cause}"), "Save it again.")
    }

    /// What a format's library refuses, another program may still read.
    pub fn of_library(cause: impl std::fmt::Display) -> Self {
        Self::damaged(cause).or_as_file()
    }

    pub fn limit(cause: String) -> Self {
        Self::from(Failure::new(Code::AttachmentLimit, cause, "")).or_as_file()
    }

    pub fn no_rows() -> Self {
        Self::unreadable("The table has no rows of data.", "Check that the export finished, and save it again.")
    }

    pub fn is_question(&self) -> bool {
        self.failure.code == Code::TableAmbiguous
    }

    /// For one file of several.
    pub fn in_file(mut self, name: &str) -> Self {
        self.failure = naming(name, self.failure);
        self
    }

    pub fn with_remedy(mut self, remedy: &str) -> Self {
        self.failure.hint = remedy.to_owned();
        self
    }

    pub fn choice(mut self, label: impl Into<String>, options: Value) -> Self {
        self.choices.push((label.into(), options));
        self
    }

    pub fn or_as_file(self) -> Self {
        self.choice("Give the file to jobs as it is, not as a table", json!({"as_file": true}))
    }

    /// Names the file, and spells each choice out for the card, the command line and a contract.
    pub fn explain(self, name: &str, so_far: &TableOptions) -> TableProblem {
        let mut failure = naming(name, self.failure);
        let remedy = Some(failure.hint.clone()).filter(|hint| !hint.is_empty());
        if !self.choices.is_empty() {
            let lines = self.choices.iter().map(|(label, options)| format!("\n  {}  {label}", in_yaml(options)));
            let how = "Choose on the file's card, with --table, or under `tables` in a contract:";
            failure.hint = format!("{} {how}{}", failure.hint, lines.collect::<String>()).trim_start().to_owned();
        }
        let choose = |(label, options): (String, Value)| {
            let mut merged = json!(so_far);
            merged.as_object_mut()?.extend(options.as_object()?.clone());
            Some(TableChoice { label, options: serde_json::from_value(merged).ok()? })
        };
        TableProblem { failure, choices: self.choices.into_iter().filter_map(choose).collect(), remedy }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self { failure, choices: Vec::new(), is_not_utf8: false }
    }
}

/// Libraries panic on types that they do not know, and on some damaged files.
pub fn guarded<T>(read: impl FnOnce() -> Parsed<T>) -> Parsed<T> {
    let outcome = catch_unwind(AssertUnwindSafe(read));
    outcome.unwrap_or_else(|_| Err(Problem::damaged("it has a part of an unsupported type").or_as_file()))
}

pub fn naming(name: &str, failure: Failure) -> Failure {
    Failure { message: format!("{name:?}: {}", failure.message), ..failure }
}

fn in_yaml(options: &Value) -> String {
    let pairs = options.as_object().into_iter().flatten().map(|(key, value)| match value.as_str() {
        Some(word) if key != "sheet" && key != "variable" => format!("{key}: {word}"),
        _ => format!("{key}: {value}"),
    });
    format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
}

/// A cell for a message: quoted, shortened, and with control characters spelled out.
pub fn quoted(cell: &[u8]) -> String {
    format!("{:?}", shortened(cell, 60))
}

pub fn shortened(cell: &[u8], characters: usize) -> String {
    let start = with_plain_point(&cell[..cell.len().min(4 * characters + 4)]);
    let text = String::from_utf8_lossy(&start);
    text.char_indices().nth(characters).map_or(text.to_string(), |(end, _)| format!("{}…", &text[..end]))
}
