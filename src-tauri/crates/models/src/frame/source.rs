//! A table's column, read once into numbers.

use study::{ColumnType, Label, Meaning, Result, suggestion};
use verdict::Column;

use crate::formula::number_text;
use crate::numerics::distinct;
use crate::words::refusal;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    Logical,
    Text,
}

pub struct Source {
    pub name: String,
    pub meaning: Meaning,
    pub kind: Kind,
    /// For each row of the table, and NaN if missing. A text's value is its place in sorted order.
    pub values: Vec<f64>,
    texts: Vec<String>,
}

impl Source {
    pub fn read(column: &Column, rows: usize) -> Self {
        /// A longer whole number among labels is a name, whose last digits a float would lose.
        const LARGEST_EXACT_INTEGER: f64 = 9e15;
        let (name, meaning) = (column.name.clone(), column.meaning.clone());
        let rows: Vec<usize> = (0..rows).collect();
        if column.kind == ColumnType::Number {
            let values = column.numbers(&rows);
            if meaning.may_be_quantity() || !values.iter().any(|value| value.abs() > LARGEST_EXACT_INTEGER) {
                return Self { name, meaning, kind: Kind::Number, values, texts: Vec::new() };
            }
        }
        let levels = column.levels(&rows);
        let cells: Vec<Option<String>> = levels
            .firsts()
            .into_iter()
            .map(|row| (!column.is_missing(row)).then(|| column.cell(row).to_string()))
            .collect();
        let is_logical = column.kind == ColumnType::Boolean;
        let mut texts: Vec<String> = cells.iter().flatten().cloned().collect();
        texts.sort_unstable();
        let value = |cell: &String| match is_logical {
            true => f64::from(cell.eq_ignore_ascii_case("true")),
            false => texts.partition_point(|text| text < cell) as f64,
        };
        let by_level: Vec<f64> = cells.iter().map(|cell| cell.as_ref().map_or(f64::NAN, value)).collect();
        let values = levels.codes.iter().map(|&code| by_level[code as usize]).collect();
        Self { name, meaning, kind: if is_logical { Kind::Logical } else { Kind::Text }, values, texts }
    }

    /// Whether it is a factor where it stands alone.
    pub fn is_label(&self) -> bool {
        self.kind != Kind::Number || !self.meaning.may_be_quantity()
    }

    pub fn title(&self) -> String {
        self.meaning.title(&self.name)
    }

    /// A value as R would write it.
    pub fn text(&self, value: f64) -> String {
        match self.kind {
            Kind::Text => self.texts[value as usize].clone(),
            kind => kind.text(value),
        }
    }

    /// A value as the codebook shows it.
    pub fn shown(&self, value: f64) -> String {
        self.meaning.level(&self.text(value))
    }

    /// The value that a label stands for, be it a cell or what the codebook calls one.
    pub fn find(&self, label: &Label) -> Option<f64> {
        let values = distinct(self.values.iter().copied());
        let by = |matches: &dyn Fn(f64) -> bool| values.iter().copied().find(|&value| matches(value));
        by(&|value| label.matches(&self.text(value)))
            .or_else(|| by(&|value| label.has_value_of(&self.text(value))))
            .or_else(|| by(&|value| label.matches(&self.shown(value))))
    }

    pub fn value_of(&self, label: &Label) -> Result<f64> {
        self.find(label).ok_or_else(|| {
            let known: Vec<String> =
                distinct(self.values.iter().copied()).into_iter().map(|it| self.text(it)).collect();
            let hint = suggestion(&label.to_string(), known.iter().map(String::as_str));
            refusal(format!("\"{}\" has no value \"{label}\".", self.name), hint)
        })
    }
}

impl Kind {
    pub fn text(self, value: f64) -> String {
        match self {
            Self::Logical => if value == 0.0 { "FALSE" } else { "TRUE" }.to_owned(),
            _ => number_text(value),
        }
    }
}
