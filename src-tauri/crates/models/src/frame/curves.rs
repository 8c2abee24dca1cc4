//! The columns that poly() and ns() make of a number, as R makes them.

use verdict::mean;

use crate::numerics::{Matrix, add_scaled, dot, products};

/// Orthonormal over the values that they were made for, by the three-term recurrence.
#[derive(Clone)]
pub struct Polynomials {
    /// For each degree: a centre, and the length by which to divide.
    steps: Vec<(f64, f64)>,
    constant: f64,
}

impl Polynomials {
    pub fn new(values: &[f64], degree: usize) -> Self {
        let constant = (values.len() as f64).sqrt().recip();
        let (mut before, mut last) = (vec![0.0; values.len()], vec![constant; values.len()]);
        let (middle, mut length, mut steps) = (mean(values), 0.0, Vec::new());
        let centred: Vec<f64> = values.iter().map(|value| value - middle).collect();
        for _ in 0..degree {
            let mut next = products(&centred, &last);
            let centre = dot(&next, &last);
            add_scaled(&mut next, -centre, &last);
            add_scaled(&mut next, -length, &before);
            length = dot(&next, &next).sqrt();
            steps.push((middle + centre, length));
            before = std::mem::replace(&mut last, next.iter().map(|value| value / length).collect());
        }
        Self { steps, constant }
    }

    pub fn at(&self, value: f64) -> Vec<f64> {
        let next = |(before, last): &mut (f64, f64), &(centre, length): &(f64, f64)| {
            (*before, *last) = (length * *last, ((value - centre) * *last - *before) / length);
            Some(*last)
        };
        self.steps.iter().scan((0.0, self.constant), next).collect()
    }
}

/// Cubic B-splines, combined so that they go on straight beyond the boundaries.
#[derive(Clone)]
pub struct NaturalSplines {
    knots: Vec<f64>,
    /// Householder's reflections, which turn the two boundaries' curvatures into the first two coordinates.
    mirrors: Matrix,
}

impl NaturalSplines {
    /// `inner` lie in ascending order, strictly between the `ends`.
    pub fn new(inner: &[f64], ends: [f64; 2]) -> Self {
        let knots = [&[ends[0]; 4], inner, &[ends[1]; 4]].concat();
        let mut splines = Self { knots, mirrors: Matrix::zeros(inner.len() + 3, 0) };
        for (at, end) in ends.into_iter().enumerate() {
            let mut mirror = splines.reflected(splines.pieces(end, 2));
            mirror[..at].fill(0.0);
            mirror[at] += dot(&mirror, &mirror).sqrt() * if mirror[at] < 0.0 { -1.0 } else { 1.0 };
            splines.mirrors.push_column(&mirror);
        }
        splines
    }

    /// A derivative of each B-spline but the first, by the recurrence of Cox and de Boor.
    fn pieces(&self, value: f64, derivative: usize) -> Vec<f64> {
        let knots = &self.knots;
        let interval = (knots.partition_point(|&knot| knot <= value) - 1).min(knots.len() - 5);
        let mut pieces: Vec<f64> = (0..knots.len() - 1).map(|at| f64::from(at == interval)).collect();
        for degree in 1..4 {
            let share = |at: usize| if pieces[at] == 0.0 { 0.0 } else { pieces[at] / (knots[at + degree] - knots[at]) };
            let raised = |at: usize| match degree + derivative > 3 {
                true => degree as f64 * (share(at) - share(at + 1)),
                false => (value - knots[at]) * share(at) + (knots[at + degree + 1] - value) * share(at + 1),
            };
            pieces = (0..pieces.len() - 1).map(raised).collect();
        }
        pieces.split_off(1)
    }

    fn reflected(&self, mut pieces: Vec<f64>) -> Vec<f64> {
        for mirror in self.mirrors.each_column() {
            let factor = -2.0 * dot(mirror, &pieces) / dot(mirror, mirror);
            add_scaled(&mut pieces, factor, mirror);
        }
        pieces
    }

    pub fn at(&self, value: f64) -> Vec<f64> {
        let inside = value.max(self.knots[0]).min(self.knots[self.knots.len() - 1]);
        let mut pieces = self.pieces(inside, 0);
        if inside != value {
            add_scaled(&mut pieces, value - inside, &self.pieces(inside, 1));
        }
        self.reflected(pieces).split_off(2)
    }
}
