//! Nonlinear least squares: Levenberg–Marquardt with exact derivatives, run under several scalings, of which the best
//! is kept. No single scaling copes with every start.

use super::triangle::Triangle;
use crate::Random;
use crate::formula::{Formula, Scratch};
use crate::numbers::thinned;

const MOST_ITERATIONS: usize = 400;
/// The search for the right valley uses at most this many points; the final descent uses all.
const SEARCH_POINTS: usize = 2000;
const RESTARTS: usize = 24;

#[derive(Clone)]
pub struct Problem<'a> {
    pub formula: &'a Formula,
    /// Row after row, a value for each of the formula's columns.
    pub points: Vec<f64>,
    pub observed: Vec<f64>,
    /// One over each point's uncertainty.
    pub weights: Vec<f64>,
    pub bounds: Vec<(f64, f64)>,
}

#[derive(Debug, Clone)]
pub struct Solution {
    pub parameters: Vec<f64>,
    /// The weighted sum of squared residuals.
    pub cost: f64,
    pub converged: bool,
}

/// What a step in each parameter is measured against.
#[derive(Clone, Copy, PartialEq)]
enum Scaling {
    /// The greatest effect that it has had on the curve so far.
    Effect,
    /// Its own size.
    Size,
    Plain,
}

/// The second field says whether linear parameters are solved for exactly at every step (variable projection).
type Strategy = (Scaling, bool);

const STRATEGIES: [Strategy; 5] = [
    (Scaling::Size, true),
    (Scaling::Effect, false),
    (Scaling::Effect, true),
    (Scaling::Size, false),
    (Scaling::Plain, false),
];

impl Problem<'_> {
    pub fn point(&self, row: usize) -> &[f64] {
        let width = self.formula.columns.len();
        &self.points[row * width..(row + 1) * width]
    }

    pub fn predictions(&self, parameters: &[f64]) -> Vec<f64> {
        let mut scratch = Scratch::default();
        (0..self.observed.len()).map(|row| self.formula.value(parameters, self.point(row), &mut scratch)).collect()
    }

    pub fn cost(&self, parameters: &[f64]) -> f64 {
        let residuals = self.predictions(parameters).into_iter().zip(&self.observed).zip(&self.weights);
        let cost: f64 =
            residuals.map(|((predicted, observed), weight)| ((observed - predicted) * weight).powi(2)).sum();
        if cost.is_nan() { f64::INFINITY } else { cost }
    }

    /// Gives `visit` each row's weighted derivatives, followed by its weighted residual.
    pub fn each_row(&self, parameters: &[f64], mut visit: impl FnMut(usize, &mut [f64])) {
        let size = parameters.len();
        let (mut scratch, mut line) = (Scratch::default(), vec![0.0; size + 1]);
        for row in 0..self.observed.len() {
            line[size] = self.observed[row]
                - self.formula.gradient(parameters, self.point(row), &mut scratch, &mut line[..size]);
            for value in &mut line {
                *value = if value.is_finite() { *value * self.weights[row] } else { 0.0 };
            }
            visit(row, &mut line);
        }
    }

    pub fn linearised(&self, parameters: &[f64]) -> Triangle {
        let mut triangle = Triangle::new(parameters.len());
        self.each_row(parameters, |_, line| triangle.absorb(line));
        triangle
    }

    /// The cost that rounding alone would leave after a perfect fit.
    pub fn rounding_floor(&self) -> f64 {
        self.observed.iter().zip(&self.weights).map(|(observed, weight)| (observed * weight * 1e-14).powi(2)).sum()
    }

    /// None if the formula has no finite value at or near the start.
    pub fn solve(&self, start: &[f64]) -> Option<Solution> {
        if self.observed.len() <= SEARCH_POINTS {
            return self.search(start);
        }
        // Drawn at random, since a regular stride could keep step with a cycle in the data.
        let mut rows: Vec<usize> = (0..self.observed.len()).collect();
        Random::new(0).shuffle(&mut rows);
        let rows = thinned(&rows, SEARCH_POINTS);
        let sample = Problem {
            formula: self.formula,
            points: rows.iter().flat_map(|&row| self.point(row)).copied().collect(),
            observed: rows.iter().map(|&row| self.observed[row]).collect(),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            bounds: self.bounds.clone(),
        };
        self.refine(&sample.search(start)?.parameters)
    }

    /// A short descent from a start that is already close.
    pub fn refine(&self, start: &[f64]) -> Option<Solution> {
        let near = self.descend(start, (Scaling::Effect, false), 1e-8, 60)?;
        Some(self.polish(near))
    }

    /// The least cost near `start`, to the few digits that an interval's end needs.
    pub fn roughly(&self, start: &[f64]) -> Option<Solution> {
        self.descend(start, (Scaling::Effect, true), 1e-3, 30)
    }

    fn search(&self, start: &[f64]) -> Option<Solution> {
        let attempt =
            |start: &[f64], strategy| Some(self.polish(self.descend(start, strategy, 1e-7, MOST_ITERATIONS)?));
        let mut found: Vec<Solution> = STRATEGIES.iter().filter_map(|&strategy| attempt(start, strategy)).collect();
        let floor = self.rounding_floor();
        let ties = |found: &[Solution]| {
            let least = found.iter().map(|solution| solution.cost).fold(f64::INFINITY, f64::min);
            let slack = 1e-9 * least + floor + (least * floor).sqrt();
            found.iter().filter(|solution| solution.cost <= least + slack).cloned().collect::<Vec<_>>()
        };
        // Where the strategies disagree or stall, the surface has several valleys, so other starts are tried too.
        if ties(&found).iter().filter(|solution| self.is_settled(solution)).count() < STRATEGIES.len() - 1 {
            let mut random = Random::new(0);
            for restart in 0..RESTARTS {
                let spread = 0.1 * 1.2f64.powi(restart as i32);
                let vary = |&value: &f64| {
                    if value == 0.0 { spread * random.normal() } else { value * (spread * random.normal()).exp() }
                };
                let varied: Vec<f64> = start.iter().map(vary).collect();
                found.extend(self.descend(&varied, STRATEGIES[0], 1e-7, 80).map(|near| self.polish(near)));
            }
        }
        // Equally good solutions differ by a symmetry, such as two terms swapped. The start says which is meant.
        let distance = |solution: &Solution| -> f64 {
            let apart = |(a, b): (&f64, &f64)| {
                ((a - b) / (a.abs() + b.abs() + f64::MIN_POSITIVE)).powi(2) + f64::from(a * b < 0.0)
            };
            solution.parameters.iter().zip(start).map(apart).sum()
        };
        ties(&found).into_iter().min_by(|a, b| b.converged.cmp(&a.converged).then(distance(a).total_cmp(&distance(b))))
    }

    fn is_settled(&self, solution: &Solution) -> bool {
        let triangle = self.linearised(&solution.parameters);
        solution.converged && (0..solution.parameters.len()).all(|parameter| triangle.variance(parameter).is_finite())
    }

    fn clamped(&self, parameters: impl IntoIterator<Item = f64>) -> Vec<f64> {
        parameters.into_iter().zip(&self.bounds).map(|(value, &(low, high))| value.max(low).min(high)).collect()
    }

    fn moved(&self, parameters: &[f64], chosen: &[usize], step: &[f64]) -> Vec<f64> {
        let mut moved = parameters.to_vec();
        chosen.iter().zip(step).for_each(|(&parameter, change)| moved[parameter] += change);
        self.clamped(moved)
    }

    /// The parameters that are not pressed against a bound.
    fn free(&self, parameters: &[f64], triangle: &Triangle) -> Vec<usize> {
        let is_free = |&index: &usize| {
            let (low, high) = self.bounds[index];
            if triangle.pull(index) > 0.0 { parameters[index] < high } else { parameters[index] > low }
        };
        (0..parameters.len()).filter(is_free).collect()
    }

    /// Stops once the best linear step would gain less than `tolerance` squared of the cost.
    fn descend(
        &self,
        start: &[f64],
        (scaling, project): Strategy,
        tolerance: f64,
        iterations: usize,
    ) -> Option<Solution> {
        let size = start.len();
        let is_unbounded = |&index: &usize| project && self.bounds[index] == (f64::NEG_INFINITY, f64::INFINITY);
        let is_linear = self.formula.linear_parameters((0..size).filter(is_unbounded));
        let linear: Vec<usize> = (0..size).filter(|&index| is_linear[index]).collect();
        let projected = |mut parameters: Vec<f64>| {
            if !linear.is_empty() {
                // From zero, so that a wild former value leaves no rounding error behind.
                linear.iter().for_each(|&index| parameters[index] = 0.0);
                let step = self.linearised(&parameters).restricted(&linear, |_| 0.0).solve();
                parameters = self.moved(&parameters, &linear, &step);
            }
            let cost = self.cost(&parameters);
            (parameters, cost)
        };
        let (mut parameters, mut cost) = projected(self.clamped(start.iter().copied()));
        if !cost.is_finite() {
            return None;
        }
        let (mut scales, mut damping, mut growth) = (vec![0.0; size], f64::NAN, 2.0);
        'descent: for _ in 0..iterations {
            let triangle = self.linearised(&parameters);
            let free = self.free(&parameters, &triangle);
            let reduced = triangle.restricted(&free, |_| 0.0);
            if reduced.gain(None) <= tolerance * tolerance * cost {
                break;
            }
            for (index, scale) in scales.iter_mut().enumerate() {
                *scale = match scaling {
                    _ if is_linear[index] => 0.0,
                    Scaling::Effect => triangle.column_length(index).max(*scale),
                    Scaling::Size if start[index] == 0.0 => 1.0 / (parameters[index].abs() + 1.0),
                    Scaling::Size => 1.0 / (parameters[index].abs() + 0.01 * start[index].abs()),
                    Scaling::Plain => 1.0,
                };
            }
            if damping.is_nan() {
                let scaled = (0..size)
                    .filter(|&index| scales[index] > 0.0)
                    .map(|index| triangle.column_length(index) / scales[index]);
                damping = 1e-2 * scaled.fold(1e-100, f64::max).powi(2);
            }
            loop {
                let step = triangle.restricted(&free, |index| damping.sqrt() * scales[index]).solve();
                let (trial, trial_cost) = projected(self.moved(&parameters, &free, &step));
                if trial_cost < cost {
                    let agreement = (cost - trial_cost) / reduced.gain(Some(&step));
                    damping *= (1.0 - (2.0 * agreement - 1.0).powi(3)).clamp(0.2, 2.0);
                    (parameters, cost, growth) = (trial, trial_cost, 2.0);
                    break;
                }
                (damping, growth) = (damping * growth, growth * 2.0);
                if growth > 1e4 {
                    break 'descent;
                }
            }
        }
        Some(Solution { parameters, cost, converged: false })
    }

    /// The cost is flat to rounding over the last eight digits of the parameters, but its slope is not. So the last
    /// steps are plain Gauss–Newton ones, kept while the slope shrinks.
    fn polish(&self, Solution { mut parameters, mut cost, .. }: Solution) -> Solution {
        let floor = self.rounding_floor();
        let next = |parameters: &[f64]| {
            let triangle = self.linearised(parameters);
            let free = self.free(parameters, &triangle);
            let reduced = triangle.restricted(&free, |index| 1e-13 * triangle.column_length(index));
            (reduced.gain(None), self.moved(parameters, &free, &reduced.solve()))
        };
        let (mut gain, mut trial) = next(&parameters);
        for _ in 0..50 {
            let (trial_cost, (trial_gain, after)) = (self.cost(&trial), next(&trial));
            if !(trial_gain < gain && trial_cost <= cost * (1.0 + 1e-10) + floor + (cost * floor).sqrt()) {
                break;
            }
            (parameters, cost, gain, trial) = (trial, trial_cost, trial_gain, after);
            if gain < 1e-24 * cost {
                break;
            }
        }
        Solution { parameters, cost, converged: gain <= 1e-10 * cost + floor }
    }
}
