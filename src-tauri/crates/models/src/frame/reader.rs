//! Turns the arithmetic inside a formula into operations on the columns that it names.

use study::{Failure, Label, Result};
use verdict::{Column, mean};

use super::source::{Kind, Source};
use crate::formula::{Argument, Expression};
use crate::numerics::{Wide, deviation, quantile, sorted};
use crate::words::refusal;

type Function = fn(f64) -> f64;
type Operation = fn(Wide, Wide) -> Wide;

const FUNCTIONS: [(&str, Function); 13] = [
    ("log", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("log1p", f64::ln_1p),
    ("exp", f64::exp),
    ("sqrt", f64::sqrt),
    ("abs", f64::abs),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("asin", f64::asin),
    ("floor", f64::floor),
    ("ceiling", f64::ceil),
    ("qlogis", |share| (share / (1.0 - share)).ln()),
];

#[derive(Clone)]
pub enum Node {
    Constant(Wide),
    Source(usize),
    Call(Function, Box<Node>),
    Binary(Operation, Box<Node>, Box<Node>),
}

impl Node {
    /// `point` gives each source's value. The result is NaN if one of them is.
    pub fn value(&self, point: &dyn Fn(usize) -> f64) -> Wide {
        match self {
            Self::Constant(value) => *value,
            Self::Source(source) => Wide::written(point(*source)),
            Self::Call(function, inner) => function(inner.value(point).high).into(),
            Self::Binary(operation, left, right) => match (left.value(point), right.value(point)) {
                (left, right) if left.high.is_nan() || right.high.is_nan() => f64::NAN.into(),
                (left, right) => operation(left, right),
            },
        }
    }

    pub fn sources(&self) -> Vec<usize> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Source(source) => vec![*source],
            Self::Call(_, inner) => inner.sources(),
            Self::Binary(_, left, right) => [left.sources(), right.sources()].concat(),
        }
    }

    fn with(self, operation: Operation, right: Self) -> Self {
        Self::Binary(operation, Box::new(self), Box::new(right))
    }
}

fn constant(value: f64) -> Node {
    Node::Constant(Wide::written(value))
}

fn truth(holds: bool) -> Wide {
    f64::from(holds).into()
}

/// A call's arguments in the order of `names`, matched by name and then by position.
pub fn arguments<'a, const COUNT: usize>(
    call: &'a Expression,
    names: [&str; COUNT],
) -> Result<(&'a Expression, [Option<&'a Expression>; COUNT])> {
    let wrong = || refusal(format!("The arguments of {call} do not fit."), format!("It takes: {}.", names.join(", ")));
    let given = call.as_call().map_or(&[][..], |(_, given)| given);
    let mut found = [None; COUNT];
    for Argument { name, value } in
        given.iter().filter(|it| it.name.is_some()).chain(given.iter().filter(|it| it.name.is_none()))
    {
        let fits = |&at: &usize| found[at].is_none() && name.as_ref().is_none_or(|name| name == names[at]);
        let at = (0..COUNT).find(fits).ok_or_else(wrong)?;
        found[at] = Some(value);
    }
    Ok((found[0].ok_or_else(wrong)?, found))
}

/// The items of `c(...)`, or the one value.
pub fn items(list: &Expression) -> Vec<&Expression> {
    match list.as_call() {
        Some(("c", items)) => items.iter().map(|item| &item.value).collect(),
        _ => vec![list],
    }
}

pub struct Reader<'a> {
    column: &'a dyn Fn(&str) -> Result<&'a Column>,
    pub rows: usize,
    pub sources: Vec<Source>,
}

impl<'a> Reader<'a> {
    pub fn new(column: &'a dyn Fn(&str) -> Result<&'a Column>, rows: usize) -> Self {
        Self { column, rows, sources: Vec::new() }
    }

    pub fn source(&mut self, name: &str) -> Result<usize> {
        let column = (self.column)(name)?;
        Ok(self.sources.iter().position(|source| source.name == column.name).unwrap_or_else(|| {
            self.sources.push(Source::read(column, self.rows));
            self.sources.len() - 1
        }))
    }

    /// For each row of the table.
    pub fn values(&self, node: &Node) -> Vec<Wide> {
        (0..self.rows).map(|row| node.value(&|source| self.sources[source].values[row])).collect()
    }

    /// What a transform learns from: as in R, every row that has a value, even if the model then loses it.
    pub fn known(&self, node: &Node) -> Vec<f64> {
        sorted(self.values(node).into_iter().map(|value| value.high).filter(|value| value.is_finite()))
    }

    /// The source that a node is, if it is nothing more.
    pub fn plain(&self, node: &Node) -> Option<&Source> {
        if let Node::Source(source) = node { Some(&self.sources[*source]) } else { None }
    }

    pub fn number(&mut self, expression: &Expression) -> Result<Node> {
        match self.read(expression)? {
            (_, Kind::Text) => Err(refusal(
                format!("{expression} does not hold numbers."),
                "Choose a numeric column, or correct the cells that are not numbers.",
            )),
            (node, _) => Ok(node),
        }
    }

    pub fn constant(&mut self, expression: &Expression) -> Result<f64> {
        let node = Some(self.number(expression)?).filter(|node| node.sources().is_empty());
        let value = node.map(|node| node.value(&|_| f64::NAN).high).filter(|value| value.is_finite());
        value.ok_or_else(|| refusal(format!("{expression} must be one fixed value."), "Write a number there."))
    }

    /// The value of `node` that a constant, which may be a text, stands for.
    pub fn level(&mut self, node: &Node, expression: &Expression) -> Result<f64> {
        match (self.plain(node).map(|source| source.kind), expression) {
            (Some(_), Expression::Text(text)) => self.sources[node.sources()[0]].value_of(&Label::Text(text.clone())),
            (Some(Kind::Text), _) => {
                let number = Label::Number(self.constant(expression)?);
                self.sources[node.sources()[0]].value_of(&number)
            }
            _ => self.constant(expression),
        }
    }

    pub fn read(&mut self, expression: &Expression) -> Result<(Node, Kind)> {
        Ok(match expression {
            Expression::Number(value) => (constant(*value), Kind::Number),
            Expression::Text(_) => return Err(misused(expression)),
            Expression::Name(name) => match (self.source(name), name.as_str()) {
                (Ok(source), _) => (Node::Source(source), self.sources[source].kind),
                (_, "pi") => (constant(std::f64::consts::PI), Kind::Number),
                (_, "TRUE" | "FALSE") => (constant(f64::from(name == "TRUE")), Kind::Logical),
                (Err(failure), _) => return Err(failure),
            },
            Expression::Brackets(inner) | Expression::Unary("+", inner) => self.read(inner)?,
            Expression::Unary("!", inner) => {
                (self.number(inner)?.with(|a, b| truth(a == b), constant(0.0)), Kind::Logical)
            }
            Expression::Unary(_, inner) => (constant(0.0).with(|a, b| a - b, self.number(inner)?), Kind::Number),
            Expression::Binary(operator @ ("==" | "!=" | "%in%"), left, right) => {
                let (left, right) = if let Expression::Text(_) = **left { (right, left) } else { (left, right) };
                let (left, kind) = self.read(left)?;
                let mut any = constant(0.0);
                for item in items(right) {
                    let is_label = kind == Kind::Text || matches!(item, Expression::Text(_));
                    let item = if is_label { constant(self.level(&left, item)?) } else { self.number(item)? };
                    any = any.with(|a, b| a + b, left.clone().with(|a, b| truth(a.high == b.high), item));
                }
                (
                    any.with(|a, b| truth((a.high > 0.0) != (b.high > 0.0)), constant(f64::from(*operator == "!="))),
                    Kind::Logical,
                )
            }
            Expression::Binary(operator, left, right) => {
                let (operation, kind): (Operation, Kind) = match *operator {
                    "+" => (|a, b| a + b, Kind::Number),
                    "-" => (|a, b| a - b, Kind::Number),
                    "*" => (|a, b| a * b, Kind::Number),
                    "/" => (|a, b| a / b, Kind::Number),
                    "^" => (|a, b| a.power(b.high), Kind::Number),
                    "<" => (|a, b| truth(a.high < b.high), Kind::Logical),
                    ">" => (|a, b| truth(a.high > b.high), Kind::Logical),
                    "<=" => (|a, b| truth(a.high <= b.high), Kind::Logical),
                    ">=" => (|a, b| truth(a.high >= b.high), Kind::Logical),
                    "&" => (|a, b| truth(a.high != 0.0 && b.high != 0.0), Kind::Logical),
                    "|" => (|a, b| truth(a.high != 0.0 || b.high != 0.0), Kind::Logical),
                    _ => return Err(misused(expression)),
                };
                (self.number(left)?.with(operation, self.number(right)?), kind)
            }
            Expression::Call(..) => match expression.as_call() {
                Some(("I", _)) => self.read(arguments(expression, ["x"])?.0)?,
                _ => (self.call(expression)?, Kind::Number),
            },
        })
    }

    fn call(&mut self, call: &Expression) -> Result<Node> {
        let function = call.as_call().map_or("", |(function, _)| function);
        Ok(match function {
            "as.numeric" => self.number(arguments(call, ["x"])?.0)?,
            "log" => {
                let (inner, [_, base]) = arguments(call, ["x", "base"])?;
                let divisor = base.map(|base| self.constant(base)).transpose()?.map_or(1.0, f64::ln);
                Node::Call(f64::ln, Box::new(self.number(inner)?)).with(|a, b| a / b, Node::Constant(divisor.into()))
            }
            "pmin" | "pmax" => {
                let (left, [_, right]) = arguments(call, ["x", "y"])?;
                let pick: Operation = match function {
                    "pmin" => |a, b| if a < b { a } else { b },
                    _ => |a, b| if a > b { a } else { b },
                };
                self.number(left)?.with(pick, self.number(right.ok_or_else(|| misused(call))?)?)
            }
            "mean" | "sd" | "median" => {
                let node = self.number(arguments(call, ["x", "na.rm"])?.0)?;
                let values =
                    Some(self.known(&node)).filter(|values| !values.is_empty()).ok_or_else(|| misused(call))?;
                constant(match function {
                    "mean" => mean(&values),
                    "sd" => deviation(&values),
                    _ => quantile(&values, 0.5),
                })
            }
            "scale" => {
                let (inner, [_, centre, scale]) = arguments(call, ["x", "center", "scale"])?;
                let node = self.number(inner)?;
                let values = self.known(&node);
                let mut setting = |given: Option<&Expression>, usual: f64, off: f64| match given
                    .map(ToString::to_string)
                    .as_deref()
                {
                    None | Some("TRUE") => Ok(usual),
                    Some("FALSE") => Ok(off),
                    _ => given.map_or(Ok(usual), |given| self.constant(given)),
                };
                let centre = setting(centre, mean(&values), 0.0)?;
                let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
                let scale = setting(scale, (squares / (values.len() as f64 - 1.0)).sqrt(), 1.0)?;
                node.with(|a, b| a - b, constant(centre)).with(|a, b| a / b, constant(scale))
            }
            _ => {
                let &(_, function) =
                    FUNCTIONS.iter().find(|(name, _)| *name == function).ok_or_else(|| misused(call))?;
                Node::Call(function, Box::new(self.number(arguments(call, ["x"])?.0)?))
            }
        })
    }
}

fn misused(expression: &Expression) -> Failure {
    let functions: Vec<&str> = FUNCTIONS.iter().map(|(name, _)| *name).collect();
    refusal(
        format!("The formula cannot use {expression} there."),
        format!(
            "A term may be a column, factor(), relevel(), poly() or ns(). Inside it go arithmetic in I(), comparisons, \
             scale, mean, sd, median, pmin, pmax, as.numeric, {}.",
            functions.join(", ")
        ),
    )
}
