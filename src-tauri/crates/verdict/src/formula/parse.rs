//! Reads Python's arithmetic, with its precedence, into a list of operations.

use study::{Failure, Result};

use super::{FUNCTIONS, Node, Operator, constant};
use crate::invalid_contract;

const LONGEST_FORMULA: usize = 4000;
const DEEPEST_NESTING: usize = 100;
const COMPARISONS: [(&str, [bool; 3]); 6] = [
    ("<=", [true, true, false]),
    (">=", [false, true, true]),
    ("==", [false, true, false]),
    ("!=", [true, false, true]),
    ("<", [true, false, false]),
    (">", [false, false, true]),
];

/// The operations, each after those it uses, and the names that `Node::Name` counts.
pub fn parse(text: &str, is_column: &dyn Fn(&str) -> bool) -> Result<(Vec<Node>, Vec<String>)> {
    let mut parser =
        Parser { text, is_column, rest: text.trim_start(), nodes: Vec::new(), names: Vec::new(), depth: 0 };
    if text.len() > LONGEST_FORMULA {
        return Err(parser.refusal(&format!("it is longer than {LONGEST_FORMULA} characters")));
    }
    parser.comparison()?;
    if !parser.rest.is_empty() {
        return Err(parser.refusal("an operator was expected"));
    }
    Ok((parser.nodes, parser.names))
}

struct Parser<'a> {
    text: &'a str,
    is_column: &'a dyn Fn(&str) -> bool,
    rest: &'a str,
    nodes: Vec<Node>,
    names: Vec<String>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn refusal(&self, cause: &str) -> Failure {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        let functions: Vec<_> = FUNCTIONS.iter().map(|function| function.name).collect();
        invalid_contract(
            format!("The formula cannot be read at character {position}: {cause}."),
            format!(
                "Write only the right-hand side, with numbers, names, + - * / **, pi and {}. Put a column's name in \
                 `backticks` if it has spaces.",
                functions.join(", ")
            ),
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

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn chain(&mut self, operators: [(&str, Operator); 2], operand: fn(&mut Self) -> Result<usize>) -> Result<usize> {
        let mut left = operand(self)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.take(symbol)) {
            let right = operand(self)?;
            left = self.push(Node::Binary(operator, left, right));
        }
        Ok(left)
    }

    /// It gives 1 or 0.
    fn comparison(&mut self) -> Result<usize> {
        let left = self.sum()?;
        let Some(&(_, holds)) = COMPARISONS.iter().find(|(symbol, _)| self.take(symbol)) else { return Ok(left) };
        let right = self.sum()?;
        if COMPARISONS.iter().any(|(symbol, _)| self.rest.starts_with(symbol)) {
            return Err(self.refusal("two comparisons must be multiplied, as in (1 < x) * (x < 2)"));
        }
        Ok(self.push(Node::Binary(Operator::Compare(holds), left, right)))
    }

    fn sum(&mut self) -> Result<usize> {
        self.chain([("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Result<usize> {
        self.chain([("*", Operator::Multiply), ("/", Operator::Divide)], Self::signed)
    }

    fn signed(&mut self) -> Result<usize> {
        self.depth += 1;
        if self.depth > DEEPEST_NESTING {
            return Err(self.refusal("it is nested too deeply"));
        }
        let node = if self.take("-") {
            let operand = self.signed()?;
            self.push(Node::Negate(operand))
        } else if self.take("+") {
            self.signed()?
        } else {
            self.power()?
        };
        self.depth -= 1;
        Ok(node)
    }

    fn power(&mut self) -> Result<usize> {
        let base = self.atom()?;
        // Python's ^ has no meaning for measurements, so it can only be a power.
        if !self.take("**") && !self.take("^") {
            return Ok(base);
        }
        let exponent = self.signed()?;
        Ok(self.push(Node::Binary(Operator::Power, base, exponent)))
    }

    fn atom(&mut self) -> Result<usize> {
        if self.take("(") {
            let inner = self.comparison()?;
            return self.expect(")").map(|()| inner);
        }
        if let Some(quoted) = self.rest.strip_prefix('`') {
            let length = quoted.find('`').ok_or_else(|| self.refusal("a backtick is not closed"))?;
            self.advance(length + 2);
            return Ok(self.name(&quoted[..length]));
        }
        if self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            return self.number();
        }
        let has_module = ["np.", "numpy.", "math."].iter().any(|module| self.take(module));
        let length = self.rest.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(self.rest.len());
        if length == 0 {
            return Err(self.refusal("a number, a name or a bracket was expected"));
        }
        let word = self.advance(length);
        if self.take("(") {
            return self.call(word);
        }
        match constant(word) {
            Some(value) if has_module => Ok(self.push(Node::Number(value))),
            Some(_) if (self.is_column)(word) => Err(invalid_contract(
                format!("The formula's {word} may be the column \"{word}\" or the constant."),
                format!("Write `{word}`, in backticks, for the column, or math.{word} for the constant."),
            )),
            _ => Ok(self.name(word)),
        }
    }

    fn number(&mut self) -> Result<usize> {
        let bytes = self.rest.as_bytes();
        let continues = |at: usize| match bytes[at] {
            b'0'..=b'9' | b'.' | b'e' | b'E' => true,
            b'+' | b'-' => bytes[at - 1].eq_ignore_ascii_case(&b'e'),
            _ => false,
        };
        let length = (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len());
        let value = self.rest[..length].parse().map_err(|_| self.refusal("this is not a number"))?;
        self.advance(length);
        Ok(self.push(Node::Number(value)))
    }

    fn name(&mut self, name: &str) -> usize {
        let index = self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        self.push(Node::Name(index))
    }

    fn call(&mut self, name: &str) -> Result<usize> {
        let first = self.sum()?;
        let pair = [
            ("pow", Operator::Power),
            ("power", Operator::Power),
            ("min", Operator::Least),
            ("minimum", Operator::Least),
            ("max", Operator::Greatest),
            ("maximum", Operator::Greatest),
        ];
        let node = if let Some(&(_, operator)) = pair.iter().find(|(known, _)| *known == name) {
            self.expect(",")?;
            Node::Binary(operator, first, self.sum()?)
        } else {
            let usual = match name {
                "ln" => "log",
                "asin" => "arcsin",
                "acos" => "arccos",
                "atan" => "arctan",
                other => other,
            };
            let function = FUNCTIONS.iter().find(|function| function.name == usual);
            Node::Call(function.ok_or_else(|| self.refusal(&format!("there is no function {name}")))?, first)
        };
        self.expect(")")?;
        Ok(self.push(node))
    }
}
