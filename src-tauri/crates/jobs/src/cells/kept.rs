//! The values that a cell records with `keep`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

const MOST_PARTS: usize = 500;
const MOST_DEPTH: usize = 3;
const MOST_NAME_CHARACTERS: usize = 100;
const MOST_TEXT_CHARACTERS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// On one line, with no brace.
    pub name: String,
    pub value: KeptValue,
    /// Only a single number has these.
    pub low: Option<KeptNumber>,
    pub high: Option<KeptNumber>,
    pub units: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeptValue {
    Number(KeptNumber),
    Text { value: String, typed: bool },
    Boolean { value: bool, typed: bool },
    List(Vec<KeptValue>),
    Map(IndexMap<String, KeptValue>),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct KeptNumber {
    /// Finite.
    pub value: f64,
    /// Its type in Python was an integer's, as a count's is.
    pub is_integer: bool,
    /// It stands in the code as a literal, or only literals feed it. A replay of such a value checks nothing.
    pub typed: bool,
}

fn is_name(name: &str) -> bool {
    (1..=MOST_NAME_CHARACTERS).contains(&name.chars().count()) && !name.contains(char::is_control)
}

impl Kept {
    /// Whether it is what `keep` lets through. A cell can go around that function.
    pub(crate) fn is_sound(&self) -> bool {
        let has_interval = self.low.is_some() || self.high.is_some();
        is_name(&self.name)
            && !self.name.contains(['{', '}'])
            && self.units.as_deref().is_none_or(is_name)
            && self.value.parts(0).is_some_and(|parts| parts <= MOST_PARTS)
            && (!has_interval || matches!(self.value, KeptValue::Number(_)))
            && self.low.zip(self.high).is_none_or(|(low, high)| low.value <= high.value)
    }
}

impl KeptValue {
    /// Counts itself and all that it holds, unless one of those is out of bounds.
    fn parts(&self, depth: usize) -> Option<usize> {
        let held = match self {
            _ if depth > MOST_DEPTH => None,
            Self::Number(_) | Self::Boolean { .. } => Some(0),
            Self::Text { value, .. } => (value.chars().count() <= MOST_TEXT_CHARACTERS).then_some(0),
            Self::List(parts) => parts.iter().map(|part| part.parts(depth + 1)).sum(),
            Self::Map(parts) => parts.iter().map(|(key, part)| part.parts(depth + 1).filter(|_| is_name(key))).sum(),
        };
        held.map(|held: usize| held + 1)
    }
}
