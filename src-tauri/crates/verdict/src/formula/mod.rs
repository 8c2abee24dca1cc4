//! Formulas: parsed, never run as code, and differentiated exactly.

mod parse;
mod shape;

use std::f64::consts::{E, FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use statrs::function::erf::{erf, erfc};
use study::Result;

use crate::invalid_contract;

#[derive(Debug)]
pub struct Function {
    name: &'static str,
    value: fn(f64) -> f64,
    /// Takes the argument and the value.
    slope: fn(f64, f64) -> f64,
}

const FUNCTIONS: &[Function] = &[
    Function { name: "exp", value: f64::exp, slope: |_, value| value },
    Function { name: "expm1", value: f64::exp_m1, slope: |x, _| x.exp() },
    Function { name: "log", value: f64::ln, slope: |x, _| 1.0 / x },
    Function { name: "log10", value: f64::log10, slope: |x, _| 1.0 / (x * LN_10) },
    Function { name: "log2", value: f64::log2, slope: |x, _| 1.0 / (x * LN_2) },
    Function { name: "log1p", value: f64::ln_1p, slope: |x, _| 1.0 / (1.0 + x) },
    Function { name: "sqrt", value: f64::sqrt, slope: |_, value| 0.5 / value },
    Function { name: "abs", value: f64::abs, slope: |x, _| x.signum() },
    Function { name: "sin", value: f64::sin, slope: |x, _| x.cos() },
    Function { name: "cos", value: f64::cos, slope: |x, _| -x.sin() },
    Function { name: "tan", value: f64::tan, slope: |_, value| 1.0 + value * value },
    Function { name: "arcsin", value: f64::asin, slope: |x, _| 1.0 / (1.0 - x * x).sqrt() },
    Function { name: "arccos", value: f64::acos, slope: |x, _| -1.0 / (1.0 - x * x).sqrt() },
    Function { name: "arctan", value: f64::atan, slope: |x, _| 1.0 / (1.0 + x * x) },
    Function { name: "sinh", value: f64::sinh, slope: |x, _| x.cosh() },
    Function { name: "cosh", value: f64::cosh, slope: |x, _| x.sinh() },
    Function { name: "tanh", value: f64::tanh, slope: |x, _| x.cosh().powi(-2) },
    Function { name: "erf", value: erf, slope: |x, _| FRAC_2_SQRT_PI * (-x * x).exp() },
    Function { name: "erfc", value: erfc, slope: |x, _| -FRAC_2_SQRT_PI * (-x * x).exp() },
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Least,
    Greatest,
    /// Whether it holds if the left side is less than, equal to and greater than the right.
    Compare([bool; 3]),
}

/// Operands are positions of earlier nodes.
#[derive(Debug, Clone, Copy)]
pub enum Node {
    Number(f64),
    /// A column, once the parameters have been told apart.
    Name(usize),
    Parameter(usize),
    Negate(usize),
    Call(&'static Function, usize),
    Binary(Operator, usize, usize),
}

#[derive(Debug, Clone)]
pub struct Formula {
    nodes: Vec<Node>,
    pub parameters: Vec<String>,
    pub columns: Vec<String>,
}

/// Room for one evaluation, kept between rows.
#[derive(Default)]
pub struct Scratch {
    values: Vec<f64>,
    weights: Vec<f64>,
}

/// The value of a name that every formula knows.
pub fn constant(name: &str) -> Option<f64> {
    match name {
        "pi" => Some(PI),
        "e" => Some(E),
        _ => None,
    }
}

impl Formula {
    /// The names that a formula uses, in order of appearance.
    pub fn names_in(text: &str) -> Result<Vec<String>> {
        Ok(parse::parse(text, &|_| false)?.1)
    }

    /// A name is a parameter if listed as one, else a column if `is_column` says so, else `pi` or `e`.
    pub fn parse(text: &str, parameters: Vec<String>, is_column: impl Fn(&str) -> bool) -> Result<Self> {
        let (mut nodes, names) = parse::parse(text, &is_column)?;
        if let Some(unused) = parameters.iter().find(|parameter| !names.contains(parameter)) {
            return Err(invalid_contract(
                format!("The formula does not use the parameter {unused}."),
                "Remove it from start.",
            ));
        }
        if !parameters.is_empty() && nodes.iter().any(|node| matches!(node, Node::Binary(Operator::Compare(_), ..))) {
            return Err(invalid_contract(
                "A formula that is fitted cannot hold a comparison.",
                "Use min or max for a bend, or derive a column of 0 and 1 under prepare.",
            ));
        }
        let mut columns = Vec::new();
        let mut meanings = Vec::new();
        for name in names {
            meanings.push(match (parameters.iter().position(|parameter| *parameter == name), constant(&name)) {
                (Some(index), _) => Node::Parameter(index),
                _ if is_column(&name) => {
                    columns.push(name);
                    Node::Name(columns.len() - 1)
                }
                (_, Some(value)) => Node::Number(value),
                _ => {
                    return Err(invalid_contract(
                        format!("The formula's \"{name}\" is neither a column nor a parameter."),
                        "Check its spelling against the table, or give it a first guess under start.",
                    ));
                }
            });
        }
        for node in &mut nodes {
            if let Node::Name(index) = *node {
                *node = meanings[index];
            }
        }
        Ok(Self { nodes, parameters, columns })
    }

    /// `point` holds a value for each of `columns`.
    pub fn value(&self, parameters: &[f64], point: &[f64], scratch: &mut Scratch) -> f64 {
        let values = &mut scratch.values;
        values.resize(self.nodes.len(), 0.0);
        for (index, node) in self.nodes.iter().enumerate() {
            values[index] = match *node {
                Node::Number(number) => number,
                Node::Name(column) => point[column],
                Node::Parameter(parameter) => parameters[parameter],
                Node::Negate(operand) => -values[operand],
                Node::Call(function, operand) => (function.value)(values[operand]),
                Node::Binary(operator, left, right) => operator.value(values[left], values[right]),
            };
        }
        values[self.nodes.len() - 1]
    }

    /// The value, with its derivative by each parameter written to `gradient`.
    pub fn gradient(&self, parameters: &[f64], point: &[f64], scratch: &mut Scratch, gradient: &mut [f64]) -> f64 {
        let value = self.value(parameters, point, scratch);
        let Scratch { values, weights } = scratch;
        weights.clear();
        weights.resize(self.nodes.len(), 0.0);
        weights[self.nodes.len() - 1] = 1.0;
        gradient.fill(0.0);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let weight = weights[index];
            // Zero times infinity is zero here, which gives the right limit at a dose of 0 or past an overflow.
            if weight == 0.0 {
                continue;
            }
            let mut pass =
                |operand: usize, slope: f64| weights[operand] += if slope == 0.0 { 0.0 } else { weight * slope };
            match *node {
                Node::Number(_) | Node::Name(_) => {}
                Node::Parameter(parameter) => gradient[parameter] += weight,
                Node::Negate(operand) => pass(operand, -1.0),
                Node::Call(function, operand) => pass(operand, (function.slope)(values[operand], values[index])),
                Node::Binary(operator, left, right) => {
                    let (by_left, by_right) = operator.slopes(values[left], values[right], values[index]);
                    pass(left, by_left);
                    pass(right, by_right);
                }
            }
        }
        value
    }
}

impl Operator {
    fn value(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Power if right == 2.0 => left * left,
            Self::Power => left.powf(right),
            Self::Least | Self::Greatest if left.is_nan() || right.is_nan() => f64::NAN,
            Self::Least => left.min(right),
            Self::Greatest => left.max(right),
            Self::Compare(holds) => {
                left.partial_cmp(&right).map_or(f64::NAN, |order| holds[(order as i8 + 1) as usize].into())
            }
        }
    }

    fn slopes(self, left: f64, right: f64, value: f64) -> (f64, f64) {
        match self {
            Self::Add => (1.0, 1.0),
            Self::Subtract => (1.0, -1.0),
            Self::Multiply => (right, left),
            Self::Divide => (1.0 / right, -value / right),
            Self::Power if left == 0.0 => (if right == 1.0 { 1.0 } else { 0.0 }, 0.0),
            Self::Power => (right * value / left, if value == 0.0 { 0.0 } else { value * left.ln() }),
            Self::Least | Self::Greatest => (f64::from(value == left), f64::from(value != left)),
            Self::Compare(_) => (0.0, 0.0),
        }
    }
}
