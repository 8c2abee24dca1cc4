//! What a formula's structure says about its parameters.

use super::{Formula, Node, Operator, Scratch};

/// A parameter that marks a place on an axis, such as a peak's centre or the dose of half effect.
pub struct Landmark {
    pub parameter: usize,
    /// The node that gives the axis: a column, or a function of columns.
    axis: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Depends {
    Nothing,
    Columns,
    Parameters,
}

impl Formula {
    /// A largest-first choice among `candidates` of parameters in which the formula is jointly linear.
    pub fn linear_parameters(&self, candidates: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut linear = vec![false; self.parameters.len()];
        for candidate in candidates {
            linear[candidate] = true;
            linear[candidate] = self.degree(&linear) <= 1;
        }
        linear
    }

    /// 0 if the formula is constant in the chosen parameters, 1 if linear, 2 otherwise.
    fn degree(&self, chosen: &[bool]) -> u8 {
        let mut degrees: Vec<u8> = Vec::new();
        for node in &self.nodes {
            let degree = match *node {
                Node::Number(_) | Node::Name(_) => 0,
                Node::Parameter(parameter) => u8::from(chosen[parameter]),
                Node::Negate(operand) => degrees[operand],
                Node::Call(_, operand) => 2 * degrees[operand],
                Node::Binary(Operator::Add | Operator::Subtract, left, right) => degrees[left].max(degrees[right]),
                Node::Binary(Operator::Multiply, left, right) => degrees[left] + degrees[right],
                Node::Binary(Operator::Divide, left, right) => degrees[left] + 2 * degrees[right],
                Node::Binary(_, left, right) => 2 * (degrees[left] + degrees[right]),
            };
            degrees.push(degree.min(2));
        }
        degrees[self.nodes.len() - 1]
    }

    /// Finds `x - p`, `x / p`, `(p / x) ** h`, `x / (p + x)`, `x**h + p**h` and `log(x) - log(p)`.
    pub fn landmarks(&self) -> Vec<Landmark> {
        let mut depends: Vec<Depends> = Vec::new();
        for node in &self.nodes {
            depends.push(match *node {
                Node::Number(_) => Depends::Nothing,
                Node::Name(_) => Depends::Columns,
                Node::Parameter(_) => Depends::Parameters,
                Node::Negate(operand) | Node::Call(_, operand) => depends[operand],
                Node::Binary(_, left, right) => [Depends::Parameters, Depends::Columns]
                    .into_iter()
                    .find(|&kind| depends[left] == kind || depends[right] == kind)
                    .unwrap_or(Depends::Nothing),
            });
        }
        let mark = |parameter: usize, axis: usize| match self.nodes[parameter] {
            Node::Parameter(parameter) if depends[axis] == Depends::Columns => Some(Landmark { parameter, axis }),
            _ => None,
        };
        let either = |left: usize, right: usize| mark(left, right).or_else(|| mark(right, left));
        let beneath = |left: usize, right: usize| match (self.nodes[left], self.nodes[right]) {
            (Node::Binary(Operator::Power, left, _), Node::Binary(Operator::Power, right, _)) => either(left, right),
            (Node::Call(first, left), Node::Call(second, right)) if first.name == second.name => either(left, right),
            _ => None,
        };
        let found = self.nodes.iter().filter_map(|node| match *node {
            Node::Binary(Operator::Subtract, left, right) => either(left, right).or_else(|| beneath(left, right)),
            Node::Binary(Operator::Power, base, _) => match self.nodes[base] {
                Node::Binary(Operator::Divide, left, right) => either(left, right),
                _ => None,
            },
            Node::Binary(Operator::Divide, above, below) => match self.nodes[below] {
                Node::Binary(Operator::Add, left, right) => either(left, right).or_else(|| beneath(left, right)),
                _ => mark(below, above),
            },
            _ => None,
        });
        // A linear parameter only shifts or scales the curve.
        found.filter(|landmark| !self.linear_parameters([landmark.parameter])[landmark.parameter]).collect()
    }

    /// Where a point lies on a landmark's axis.
    pub fn place(&self, landmark: &Landmark, parameters: &[f64], point: &[f64], scratch: &mut Scratch) -> f64 {
        self.value(parameters, point, scratch);
        scratch.values[landmark.axis]
    }
}
