//! Cox's partial likelihood, with Efron's approximation for tied times.

use study::Result;
use verdict::numbers::order;

use super::newton::{Likelihood, ascend};
use super::solution::{Covariance, Solution};
use crate::frame::Frame;
use crate::numerics::{Matrix, add_scaled, sums};
use crate::words::{MayGoOn, refusal};

/// The rows in the order in which a sweep from the last time to the first meets them.
pub struct RiskSets<'a> {
    frame: &'a Frame,
    /// A column for each row.
    rows: Matrix,
    /// For each stratum: by their time, and by their entry.
    strata: Vec<[Vec<usize>; 2]>,
}

/// Weighted sums of 1, of the rows and of their squares.
struct Sums {
    total: f64,
    first: Vec<f64>,
    second: Matrix,
}

/// A time at which some rows of a stratum had their event.
pub struct Moment<'a> {
    pub time: f64,
    pub events: &'a [usize],
    pub likelihood: Likelihood,
    /// The mean row of those at risk.
    pub centre: Vec<f64>,
    /// The hazard's step, followed by its product with the mean row: for those who stay, and for those who had the event.
    steps: [Vec<f64>; 2],
}

impl Sums {
    fn new(size: usize) -> Self {
        Self { total: 0.0, first: vec![0.0; size], second: Matrix::zeros(size, size) }
    }

    fn add(&mut self, weight: f64, row: &[f64]) {
        self.total += weight;
        add_scaled(&mut self.first, weight, row);
        self.second.add_square(weight, row);
    }
}

impl<'a> RiskSets<'a> {
    pub fn new(columns: &Matrix, frame: &'a Frame) -> Self {
        let mut strata = vec![[Vec::new(), Vec::new()]; frame.strata.count];
        for (kind, times) in
            [frame.response.numbers(), frame.response.spells.iter().map(|it| it.1).collect()].iter().enumerate()
        {
            order(times).into_iter().rev().for_each(|row| strata[frame.strata.codes[row] as usize][kind].push(row));
        }
        Self { frame, rows: columns.transposed(), strata }
    }

    pub fn row(&self, row: usize) -> &[f64] {
        self.rows.column(row)
    }

    /// Measured from its mean in each stratum, which the likelihood cannot see, so that the exponential does not overflow.
    fn linear(&self, parameters: &[f64]) -> Vec<f64> {
        let mut linear = self.rows.apply_transposed(parameters);
        add_scaled(&mut linear, 1.0, &self.frame.offset);
        self.frame.strata.centred(&linear)
    }

    /// Gives `visit` each stratum's moments, from the last to the first.
    pub fn sweep(&self, linear: &[f64], visit: &mut dyn FnMut(usize, Moment)) {
        let (response, weights, size) = (&self.frame.response, &self.frame.weights, self.rows.rows);
        let risk = |row: usize| weights[row] * linear[row].exp();
        for (stratum, [by_time, by_entry]) in self.strata.iter().enumerate() {
            let (mut at_risk, mut entered) = (Sums::new(size), by_entry.iter().peekable());
            for tied in by_time.chunk_by(|&a, &b| response.values[a].high == response.values[b].high) {
                let time = response.values[tied[0]].high;
                tied.iter().for_each(|&row| at_risk.add(risk(row), self.row(row)));
                while let Some(&row) = entered.next_if(|&&row| response.spells[row].1 >= time) {
                    at_risk.add(-risk(row), self.row(row));
                }
                let events: Vec<usize> = tied.iter().copied().filter(|&row| response.spells[row].0).collect();
                if events.is_empty() {
                    continue;
                }
                let (mut ending, count) = (Sums::new(size), events.len() as f64);
                let (mut logarithm, mut gradient, mut information) = (0.0, vec![0.0; size], Matrix::zeros(size, size));
                for &row in &events {
                    ending.add(risk(row), self.row(row));
                    logarithm += weights[row] * linear[row];
                    add_scaled(&mut gradient, weights[row], self.row(row));
                }
                let weight = events.iter().map(|&row| weights[row]).sum::<f64>() / count;
                let (mut centre, mut steps) = (vec![0.0; size], [vec![0.0; size + 1], vec![0.0; size + 1]]);
                for gone in (0..events.len()).map(|before| before as f64 / count) {
                    let total = at_risk.total - gone * ending.total;
                    let mean: Vec<f64> =
                        at_risk.first.iter().zip(&ending.first).map(|(all, own)| (all - gone * own) / total).collect();
                    logarithm -= weight * total.ln();
                    add_scaled(&mut centre, 1.0 / count, &mean);
                    information.add_square(-weight, &mean);
                    for (steps, share) in steps.iter_mut().zip([1.0, 1.0 - gone]) {
                        steps[0] += share * weight / total;
                        add_scaled(&mut steps[1..], share * weight / total, &mean);
                    }
                }
                add_scaled(&mut gradient, -weight * count, &centre);
                information.add_scaled(steps[0][0], &at_risk.second);
                information.add_scaled(steps[1][0] - steps[0][0], &ending.second);
                let likelihood = Likelihood { logarithm, gradient, information };
                visit(stratum, Moment { time, events: &events, likelihood, centre, steps });
            }
        }
    }

    fn likelihood(&self, parameters: &[f64]) -> Likelihood {
        let size = parameters.len();
        let mut whole =
            Likelihood { logarithm: 0.0, gradient: vec![0.0; size], information: Matrix::zeros(size, size) };
        self.sweep(&self.linear(parameters), &mut |_, Moment { likelihood, .. }| {
            whole.logarithm += likelihood.logarithm;
            add_scaled(&mut whole.gradient, 1.0, &likelihood.gradient);
            whole.information.add_scaled(1.0, &likelihood.information);
        });
        whole
    }

    /// Each row's expected events, and its score residuals.
    fn residuals(&self, linear: &[f64]) -> (Vec<f64>, Matrix) {
        let (frame, size) = (self.frame, self.rows.rows);
        // For each row: the hazard that it met, followed by that hazard's product with the mean row.
        let (mut met, mut residuals) = (Matrix::zeros(size + 1, linear.len()), Matrix::zeros(size, linear.len()));
        let mut hazards = vec![Vec::new(); self.strata.len()];
        self.sweep(linear, &mut |stratum, Moment { time, events, centre, steps: [step, own], .. }| {
            for &row in events {
                add_scaled(met.column_mut(row), 1.0, &own);
                add_scaled(met.column_mut(row), -1.0, &step);
                add_scaled(residuals.column_mut(row), frame.weights[row], self.row(row));
                add_scaled(residuals.column_mut(row), -frame.weights[row], &centre);
            }
            hazards[stratum].push((time, step));
        });
        for steps in &mut hazards {
            steps.reverse();
            for at in 1..steps.len() {
                let (before, after) = steps.split_at_mut(at);
                add_scaled(&mut after[0].1, 1.0, &before[at - 1].1);
            }
        }
        let expected = |row: usize| {
            let (cumulative, met) = (&hazards[frame.strata.codes[row] as usize], met.column_mut(row));
            for (sign, time) in [(1.0, frame.response.values[row].high), (-1.0, frame.response.spells[row].1)] {
                let so_far = cumulative[..cumulative.partition_point(|step| step.0 <= time)].last();
                so_far.iter().for_each(|(_, hazard)| add_scaled(met, sign, hazard));
            }
            let risk = frame.weights[row] * linear[row].exp();
            add_scaled(residuals.column_mut(row), -risk * met[0], self.row(row));
            add_scaled(residuals.column_mut(row), risk, &met[1..]);
            (risk * met[0]).max(0.0)
        };
        ((0..linear.len()).map(expected).collect(), residuals.transposed())
    }
}

pub fn fit(columns: &Matrix, frame: &Frame, may_go_on: MayGoOn) -> Result<Solution> {
    if frame.response.spells.iter().all(|(ended, _)| !ended) {
        return Err(refusal(
            "No row has the event.",
            "Check which value of the event's column means that it happened.",
        ));
    }
    let sets = RiskSets::new(columns, frame);
    let mut solution = ascend(vec![0.0; columns.columns], &|parameters| sets.likelihood(parameters), may_go_on)?;
    let linear = sets.linear(&solution.parameters);
    let (expected, gradients) = sets.residuals(&linear);
    // With a cluster, or with weights that are no counts, R's standard errors are the sandwich's.
    if frame.cluster.is_some() || frame.weights.iter().any(|weight| weight.fract() != 0.0) {
        let mut shifts = gradients.times(&solution.covariance.matrix);
        if let Some(cluster) = &frame.cluster {
            let summed: Vec<_> = shifts.each_column().map(|column| sums(&cluster.levels, column)).collect();
            shifts = Matrix::of_columns(cluster.levels.count, &summed);
        }
        let robust = Covariance::known(shifts.transposed_times(&shifts));
        solution.unclustered = Some(std::mem::replace(&mut solution.covariance, robust).matrix);
    }
    let observed =
        frame.response.spells.iter().zip(&frame.weights).map(|((ended, _), weight)| f64::from(*ended) * weight);
    let scores = observed.zip(&expected).map(|(observed, expected)| observed - expected).collect();
    Ok(Solution { linear, scores, weights: expected, gradients: Some(gradients), ..solution })
}
