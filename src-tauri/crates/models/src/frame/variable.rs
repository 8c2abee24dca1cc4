//! A variable of a formula: a number, a factor, or a curve in a number.

use indexmap::IndexMap;
use study::{Label, Result};

use super::curves::{NaturalSplines, Polynomials};
use super::reader::{Node, Reader, arguments, items};
use super::source::{Kind, Source};
use crate::formula::Expression;
use crate::numerics::{Wide, distinct, picked, quantile, sorted};
use crate::words::refusal;

const MOST_BENDS: f64 = 30.0;

#[derive(Clone)]
pub struct Level {
    pub value: f64,
    pub name: String,
}

#[derive(Clone)]
enum Shape {
    Number,
    /// The first is the reference.
    Factor(Vec<Level>),
    Powers,
    Polynomials(Polynomials),
    Splines(NaturalSplines),
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub node: Node,
    shape: Shape,
    /// How many columns it makes. A factor makes one for each level.
    pub width: usize,
    /// For each row of the frame. Of a factor, its level's position.
    pub values: Vec<Wide>,
}

/// A variable before it is known which rows are kept.
pub struct Draft {
    variable: Variable,
    /// For a factor: the kind of its values, and those that come first.
    factor: Option<(Kind, Vec<f64>)>,
}

impl Draft {
    pub fn read(reader: &mut Reader, expression: &Expression, references: &IndexMap<String, Label>) -> Result<Self> {
        let mut draft = Self::shaped(reader, expression)?;
        let stated =
            reader.plain(&draft.variable.node).and_then(|source| Some((source, references.get(&source.name)?)));
        if let (Some((source, label)), Some((_, firsts))) = (stated, &mut draft.factor) {
            firsts.insert(0, source.value_of(label)?);
        }
        draft.variable.name = expression.to_string();
        draft.variable.values = reader.values(&draft.variable.node);
        Ok(draft)
    }

    /// The same, taken as a factor whatever it holds.
    pub fn into_factor(self) -> Self {
        Self { factor: self.factor.or(Some((Kind::Number, Vec::new()))), ..self }
    }

    fn shaped(reader: &mut Reader, expression: &Expression) -> Result<Self> {
        let plain = |node, shape, width| Self {
            variable: Variable { name: String::new(), node, shape, width, values: Vec::new() },
            factor: None,
        };
        match expression.as_call().map_or("", |(function, _)| function) {
            function @ ("factor" | "as.factor" | "relevel") => {
                let (inner, [_, firsts]) =
                    arguments(expression, ["x", if function == "relevel" { "ref" } else { "levels" }])?;
                let mut draft = Self::shaped(reader, inner)?.into_factor();
                for item in firsts.map(items).unwrap_or_default().into_iter().rev() {
                    let value = reader.level(&draft.variable.node, item)?;
                    draft.factor.iter_mut().for_each(|(_, firsts)| firsts.insert(0, value));
                }
                Ok(draft)
            }
            "poly" => {
                let (inner, [_, degree, raw]) = arguments(expression, ["x", "degree", "raw"])?;
                let node = reader.number(inner)?;
                let values = reader.known(&node);
                let degree = bends(reader, expression, degree, &values)?;
                let is_raw = raw.map(|raw| reader.constant(raw)).transpose()?.is_some_and(|raw| raw != 0.0);
                Ok(plain(
                    node,
                    if is_raw { Shape::Powers } else { Shape::Polynomials(Polynomials::new(&values, degree)) },
                    degree,
                ))
            }
            "ns" => {
                let (inner, [_, freedom, knots, ends]) = arguments(expression, ["x", "df", "knots", "Boundary.knots"])?;
                let node = reader.number(inner)?;
                let mut values = reader.known(&node);
                let freedom = bends(reader, expression, freedom, &values)?;
                let mut listed =
                    |list| items(list).into_iter().map(|it| reader.constant(it)).collect::<Result<Vec<_>>>();
                let ends: [f64; 2] = verdict::extent(ends.map_or(Ok(values.clone()), &mut listed)?).into();
                values.retain(|value| (ends[0]..=ends[1]).contains(value));
                let usual = (1..freedom.min(values.len())).map(|at| quantile(&values, at as f64 / freedom as f64));
                let knots = sorted(knots.map_or_else(|| Ok(usual.collect()), listed)?);
                if ends[0] >= ends[1] || knots.iter().any(|&knot| knot <= ends[0] || knot >= ends[1]) {
                    let message = format!("The knots of {expression} do not all lie inside its range.");
                    return Err(refusal(
                        message,
                        "Lower df, or give knots = c(...) between its least and greatest value.",
                    ));
                }
                Ok(plain(node, Shape::Splines(NaturalSplines::new(&knots, ends)), knots.len() + 1))
            }
            _ => {
                let (node, kind) = reader.read(expression)?;
                let is_label =
                    matches!(expression, Expression::Name(_)) && reader.plain(&node).is_some_and(Source::is_label);
                let factor = (is_label || kind != Kind::Number).then(|| (kind, Vec::new()));
                Ok(Self { factor, ..plain(node, Shape::Number, 1) })
            }
        }
    }

    pub fn is_factor(&self) -> bool {
        self.factor.is_some()
    }

    /// For each row of the table.
    pub fn values(&self) -> &[Wide] {
        &self.variable.values
    }

    pub fn name(&self) -> &str {
        &self.variable.name
    }

    /// On the rows that are kept, in which it must have a value. A factor keeps the levels that occur there.
    pub fn finish(self, sources: &[Source], rows: &[usize]) -> Variable {
        let mut variable = self.variable.at(rows);
        let Some((kind, firsts)) = self.factor else { return variable };
        let present = distinct(variable.values.iter().map(|value| value.high));
        let place = |value: f64| present.partition_point(|&other| other < value);
        let mut order: Vec<usize> = (0..present.len()).collect();
        order.sort_by_key(|&at| firsts.iter().position(|&first| first == present[at]).unwrap_or(firsts.len()));
        let mut positions = vec![0.0; order.len()];
        order.iter().enumerate().for_each(|(position, &at)| positions[at] = position as f64);
        variable.values.iter_mut().for_each(|value| *value = positions[place(value.high)].into());
        let name = |value| match variable.node {
            Node::Source(source) => sources[source].text(value),
            _ => kind.text(value),
        };
        let levels = order.iter().map(|&at| Level { value: present[at], name: name(present[at]) }).collect();
        Variable { shape: Shape::Factor(levels), width: order.len(), ..variable }
    }
}

/// A degree, or a spline's degrees of freedom.
fn bends(reader: &mut Reader, call: &Expression, given: Option<&Expression>, values: &[f64]) -> Result<usize> {
    let count = given.map_or(Ok(1.0), |given| reader.constant(given))?;
    let different = distinct(values.iter().copied()).len();
    if count.fract() != 0.0 || !(1.0..=MOST_BENDS).contains(&count) || count >= different as f64 {
        return Err(refusal(
            format!("{call} asks for {count} columns, of a variable with {different} different values."),
            format!("Ask for a whole number from 1 to {MOST_BENDS}, and for fewer than it has values."),
        ));
    }
    Ok(count as usize)
}

impl Variable {
    pub fn at(&self, positions: &[usize]) -> Self {
        let (name, node, shape) = (self.name.clone(), self.node.clone(), self.shape.clone());
        Self { name, node, shape, width: self.width, values: picked(&self.values, positions) }
    }

    /// Empty unless it is a factor.
    pub fn levels(&self) -> &[Level] {
        if let Shape::Factor(levels) = &self.shape { levels } else { &[] }
    }

    pub fn is_factor(&self) -> bool {
        !self.levels().is_empty()
    }

    /// Whether it enters a model as the one number that it is.
    pub fn is_number(&self) -> bool {
        matches!(self.shape, Shape::Number)
    }

    /// Whether it is made of that source alone, with no arithmetic.
    pub fn is_source(&self, source: usize) -> bool {
        matches!(self.node, Node::Source(own) if own == source)
    }

    pub fn numbers(&self) -> Vec<f64> {
        self.values.iter().map(|value| value.high).collect()
    }

    /// A level for each of its values.
    pub fn partition(&self) -> verdict::Levels {
        verdict::Levels::of(self.values.iter().map(|value| (value.high + 0.0).to_bits()))
    }

    /// What `values` would hold for a row with these sources' values.
    pub fn value_at(&self, point: &[f64]) -> Option<Wide> {
        let value = self.node.value(&|source| point[source]);
        match &self.shape {
            Shape::Factor(levels) => {
                levels.iter().position(|level| level.value == value.high).map(|at| (at as f64).into())
            }
            _ => Some(value).filter(|value| value.high.is_finite()),
        }
    }

    /// Gives `visit` each of its columns that need not be zero, and the value there.
    pub fn each_column(&self, value: Wide, visit: &mut dyn FnMut(usize, Wide)) {
        let curve = match &self.shape {
            Shape::Number => return visit(0, value),
            Shape::Factor(_) => return visit(value.high as usize, Wide::ONE),
            Shape::Powers => return (0..self.width).for_each(|at| visit(at, value.power(at as f64 + 1.0))),
            Shape::Polynomials(polynomials) => polynomials.at(value.high),
            Shape::Splines(splines) => splines.at(value.high),
        };
        curve.into_iter().enumerate().for_each(|(at, value)| visit(at, value.into()));
    }

    pub fn column_name(&self, column: usize) -> String {
        match self.levels().get(column) {
            Some(level) => format!("{}{}", self.name, level.name),
            None if self.width > 1 => format!("{}{}", self.name, column + 1),
            None => self.name.clone(),
        }
    }
}
