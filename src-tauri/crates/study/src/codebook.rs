//! The codebook: what each column of a table means. No verdict goes by a column's name.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A cell's value, as a contract may write it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Label {
    Text(String),
    Number(f64),
    Boolean(bool),
}

impl Label {
    /// Whether a cell holds this value. `1` and `1.0` are one number, and `True` is `true`.
    pub fn matches(&self, cell: &str) -> bool {
        let text = self.to_string();
        let is_boolean = ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(cell));
        text == cell
            || (is_boolean && text.eq_ignore_ascii_case(cell))
            || matches!(self, Self::Number(number) if cell.parse() == Ok(*number))
    }

    /// As `matches`, but a number in quotes is that number too: "-999" is the cell `-999.0`.
    pub fn has_value_of(&self, cell: &str) -> bool {
        self.matches(cell)
            || matches!(self, Self::Text(text) if text.parse().is_ok_and(|it: f64| cell.parse() == Ok(it)))
    }
}

impl std::fmt::Display for Label {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Boolean(boolean) => boolean.fmt(formatter),
        }
    }
}

/// One table's columns, by name.
pub type Codebook = IndexMap<String, Meaning>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A quantity that was measured or set.
    Measure,
    /// A label whose values recur in future data, such as a species or a treatment.
    Category,
    /// What was sampled independently, such as a patient. Rows that share one count once.
    Unit,
    /// A batch, site or plate that several units share.
    Block,
    /// A row's place in a series, or the time until an event.
    Time,
    /// A coordinate, or the name of a site.
    Place,
    /// How many cases the row stands for.
    Count,
    /// Whether a time ended in the event. Without the event, that time is censored.
    Event,
    /// It only names the row.
    Identifier,
}

/// What the scientist says of one column.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Meaning {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Its name in figures and reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub units: Option<String>,
    /// What each code stands for.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub levels: IndexMap<String, Label>,
    /// Cells that mean "no value".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<Label>,
}

impl Role {
    pub const ALL: [Self; 9] = [
        Self::Measure,
        Self::Category,
        Self::Unit,
        Self::Block,
        Self::Time,
        Self::Place,
        Self::Count,
        Self::Event,
        Self::Identifier,
    ];

    fn in_words(self) -> &'static str {
        match self {
            Self::Measure => "is a measured or set quantity",
            Self::Category => "is a category, whose values recur in future data",
            Self::Unit => "names the independent unit",
            Self::Block => "names a block, such as a batch, that several units share",
            Self::Time => "is a time",
            Self::Place => "is a place",
            Self::Count => "says how many cases a row stands for",
            Self::Event => "says whether a time ended in the event or was censored",
            Self::Identifier => "only names the row",
        }
    }
}

impl Meaning {
    /// What a cell stands for: its level's label, or the cell itself.
    pub fn level(&self, cell: &str) -> String {
        let found = self.levels.iter().find(|(code, _)| Label::Text((*code).clone()).has_value_of(cell));
        found.map_or_else(|| cell.to_owned(), |(_, label)| label.to_string())
    }

    /// Takes from `other` whatever it does not say itself.
    pub fn complete(&mut self, other: Self) {
        self.role = self.role.or(other.role);
        self.label = self.label.take().or(other.label);
        self.units = self.units.take().or(other.units);
        if self.levels.is_empty() {
            self.levels = other.levels;
        }
    }

    pub fn may_be_quantity(&self) -> bool {
        !matches!(self.role, Some(Role::Category | Role::Unit | Role::Block | Role::Identifier))
    }

    pub fn is_missing(&self, cell: &str) -> bool {
        self.missing.iter().any(|code| code.has_value_of(cell))
    }

    /// For an axis or a heading, such as "Body mass (g)".
    pub fn title(&self, column: &str) -> String {
        let label = self.label.as_deref().unwrap_or(column);
        self.units.as_ref().map_or_else(|| label.to_owned(), |units| format!("{label} ({units})"))
    }

    /// One sentence, unless it says nothing.
    pub fn in_words(&self, column: &str) -> Option<String> {
        let levels: Vec<_> = self.levels.iter().map(|(code, label)| format!("{code} is {label}")).collect();
        let missing: Vec<_> = self.missing.iter().map(Label::to_string).collect();
        let clauses = [
            self.role.map(|role| role.in_words().to_owned()),
            self.label.as_ref().map(|label| format!("is shown as \"{label}\"")),
            self.units.as_ref().map(|units| format!("is in {units}")),
            (!levels.is_empty()).then(|| levels.join(", ")),
            (!missing.is_empty()).then(|| format!("{} means no value", missing.join(" or "))),
        ];
        let has_subject = clauses[..3].iter().any(Option::is_some);
        let clauses: Vec<_> = clauses.into_iter().flatten().collect();
        let subject = if has_subject { format!("\"{column}\"") } else { format!("In \"{column}\",") };
        (!clauses.is_empty()).then(|| format!("{subject} {}.", clauses.join("; ")))
    }
}
