//! A formula's tree, and its text as R would print it, from which terms get their names.

use std::fmt::{self, Display};

#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    Number(f64),
    Text(String),
    Name(String),
    Brackets(Box<Expression>),
    Unary(&'static str, Box<Expression>),
    Binary(&'static str, Box<Expression>, Box<Expression>),
    Call(String, Vec<Argument>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Argument {
    pub name: Option<String>,
    pub value: Expression,
}

impl Expression {
    pub fn binary(operator: &'static str, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new(left), Box::new(right))
    }

    pub fn call(function: &str, value: Self) -> Self {
        Self::Call(function.to_owned(), vec![Argument { name: None, value }])
    }

    /// The function, without its package, and the arguments.
    pub fn as_call(&self) -> Option<(&str, &[Argument])> {
        let Self::Call(function, arguments) = self else { return None };
        Some((function.rsplit("::").next()?, arguments))
    }

    /// The names that it uses.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Number(_) | Self::Text(_) => Vec::new(),
            Self::Name(name) => vec![name],
            Self::Brackets(inner) | Self::Unary(_, inner) => inner.names(),
            Self::Binary(_, left, right) => [left.names(), right.names()].concat(),
            Self::Call(_, arguments) => arguments.iter().flat_map(|argument| argument.value.names()).collect(),
        }
    }

    pub fn rename(&mut self, rename: &dyn Fn(&mut String)) {
        match self {
            Self::Number(_) | Self::Text(_) => {}
            Self::Name(name) => rename(name),
            Self::Brackets(inner) | Self::Unary(_, inner) => inner.rename(rename),
            Self::Binary(_, left, right) => [left, right].into_iter().for_each(|side| side.rename(rename)),
            Self::Call(_, arguments) => arguments.iter_mut().for_each(|argument| argument.value.rename(rename)),
        }
    }
}

pub fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '.' || letter == '_'
}

/// Up to 15 digits, with an exponent where that is shorter.
pub fn number_text(value: f64) -> String {
    let value: f64 = format!("{value:.14e}").parse().unwrap_or(value) + 0.0;
    let (plain, short) = (value.to_string(), format!("{value:e}"));
    let Some((digits, Ok(exponent))) = short.split_once('e').map(|(digits, rest)| (digits, rest.parse::<i32>())) else {
        return plain;
    };
    let scientific = format!("{digits}e{exponent:+03}");
    if scientific.len() < plain.len() { scientific } else { plain }
}

impl Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(value) => out.write_str(&number_text(*value)),
            Self::Text(text) => write!(out, "\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
            Self::Name(name) => {
                let starts_well = !name.starts_with('_') && !name.trim_start_matches('.').starts_with(char::is_numeric);
                if starts_well && name.chars().all(is_name_letter) { name.fmt(out) } else { write!(out, "`{name}`") }
            }
            Self::Brackets(inner) => write!(out, "({inner})"),
            Self::Unary(operator, inner) => write!(out, "{operator}{inner}"),
            Self::Binary(operator @ ("/" | "^" | ":"), left, right) => write!(out, "{left}{operator}{right}"),
            Self::Binary(operator, left, right) => write!(out, "{left} {operator} {right}"),
            Self::Call(function, arguments) => {
                let written = |Argument { name, value }: &Argument| match name {
                    Some(name) => format!("{name} = {value}"),
                    None => value.to_string(),
                };
                write!(out, "{function}({})", arguments.iter().map(written).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
