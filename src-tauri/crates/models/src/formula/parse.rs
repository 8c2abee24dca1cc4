//! Reads R's expressions, with R's precedence.

use study::{Failure, Result};

use super::syntax::{Argument, Expression, is_name_letter};
use crate::words::refusal;

const LONGEST_FORMULA: usize = 4000;
/// Each operator counts, since a chain of them is as deep as it is long.
const DEEPEST_NESTING: usize = 300;

/// Each with how tightly it binds. A symbol comes before those that it starts with.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("|", 1),
    ("&&", 2),
    ("&", 2),
    ("==", 4),
    ("!=", 4),
    ("<=", 4),
    (">=", 4),
    ("<", 4),
    (">", 4),
    ("+", 5),
    ("-", 5),
    ("**", 10),
    ("*", 6),
    ("/", 6),
    ("%in%", 7),
    (":", 8),
    ("^", 10),
];
const PREFIXES: [(&str, u8); 3] = [("!", 3), ("-", 9), ("+", 9)];

/// The two sides of the tilde.
pub fn parse(text: &str) -> Result<(Expression, Expression)> {
    let mut parser = Parser { text, rest: text.trim_start() };
    if text.len() > LONGEST_FORMULA {
        return Err(parser.refusal(&format!("it is longer than {LONGEST_FORMULA} characters")));
    }
    let left = parser.expression(0, 0)?;
    parser.expect("~")?;
    let right = parser.expression(0, 0)?;
    if parser.rest.is_empty() { Ok((left, right)) } else { Err(parser.refusal("an operator was expected")) }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn refusal(&self, cause: &str) -> Failure {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        refusal(
            format!("The formula cannot be read at character {position}: {cause}."),
            "Write it as in R, such as y ~ a * b + (1 | subject). Put a column's name in `backticks` if it has spaces.",
        )
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol) && !self.advance(symbol.len()).is_empty()
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.refusal(&format!("\"{symbol}\" was expected"))) }
    }

    /// As far as the operators bind at least so tightly.
    fn expression(&mut self, least: u8, mut depth: usize) -> Result<Expression> {
        if depth > DEEPEST_NESTING {
            return Err(self.refusal("it has too many parts"));
        }
        let mut left = match PREFIXES.iter().find(|(symbol, _)| self.take(symbol)) {
            Some(&(symbol, binding)) => Expression::Unary(symbol, Box::new(self.expression(binding, depth + 1)?)),
            None => self.atom(depth + 5)?,
        };
        while let Some(&(symbol, binding)) =
            OPERATORS.iter().find(|(symbol, _)| self.rest.starts_with(symbol)).filter(|(_, binding)| *binding >= least)
        {
            self.advance(symbol.len());
            depth += 1;
            let symbol = if symbol == "**" { "^" } else { symbol };
            left = Expression::binary(symbol, left, self.expression(binding + u8::from(symbol != "^"), depth)?);
        }
        Ok(left)
    }

    fn atom(&mut self, depth: usize) -> Result<Expression> {
        if self.take("(") {
            let inner = self.expression(0, depth)?;
            return self.expect(")").map(|()| Expression::Brackets(Box::new(inner)));
        }
        if let Some(quote) = self.rest.chars().next().filter(|first| "`'\"".contains(*first)) {
            let length = self.rest[1..].find(quote).ok_or_else(|| self.refusal(&format!("a {quote} is not closed")))?;
            let inside = self.advance(length + 2)[1..=length].to_owned();
            return Ok(if quote == '`' { Expression::Name(inside) } else { Expression::Text(inside) });
        }
        if self.rest.strip_prefix('.').unwrap_or(self.rest).starts_with(|first: char| first.is_ascii_digit()) {
            return self.number();
        }
        let mut word = self.word()?.to_owned();
        if self.take("::") {
            word = format!("{word}::{}", self.word()?);
        }
        if self.take("(") { Ok(Expression::Call(word, self.arguments(depth)?)) } else { Ok(Expression::Name(word)) }
    }

    fn word(&mut self) -> Result<&'a str> {
        match self.rest.find(|next| !is_name_letter(next)).unwrap_or(self.rest.len()) {
            0 => Err(self.refusal("a name, a number or a bracket was expected")),
            length => Ok(self.advance(length)),
        }
    }

    fn number(&mut self) -> Result<Expression> {
        let bytes = self.rest.as_bytes();
        let continues = |at: usize| match bytes[at] {
            b'+' | b'-' => bytes[at - 1].eq_ignore_ascii_case(&b'e'),
            letter => letter.is_ascii_alphanumeric() || letter == b'.',
        };
        let length = (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len());
        let value = self.rest[..length].parse().ok().filter(|value: &f64| value.is_finite());
        let value = value.ok_or_else(|| self.refusal("this is not a number"))?;
        self.advance(length);
        Ok(Expression::Number(value))
    }

    fn arguments(&mut self, depth: usize) -> Result<Vec<Argument>> {
        let mut arguments = Vec::new();
        loop {
            arguments.push(match self.expression(0, depth)? {
                Expression::Name(name) if self.take("=") => {
                    Argument { name: Some(name), value: self.expression(0, depth)? }
                }
                value => Argument { name: None, value },
            });
            if !self.take(",") {
                return self.expect(")").map(|()| arguments);
            }
        }
    }
}
