//! The score test of a variance component that a model lacks, and how much that component would add to its errors.

use study::ModelFamily;
use verdict::{Levels, Random};

use super::scatter::dispersion;
use crate::inference::Model;
use crate::numerics::chance::{chi_squared, ratio};
use crate::numerics::{dot, products, sums};

/// Up to this many levels the test's moments are exact. Beyond, they are estimated with as many random probes.
const PROBES: usize = 16;
const MOST_SLOPES: usize = 6;

#[derive(Debug, Clone, Copy)]
pub struct Sign {
    /// Of residuals that go together so well, were there no such component.
    pub chance: f64,
    /// The most by which it would multiply the variance of a tested coefficient.
    pub inflation: f64,
    /// The same for the overall mean.
    pub inflation_of_mean: f64,
    /// The model's own terms take it up, so the residuals cannot show it.
    pub is_absorbed: bool,
}

const NO_SIGN: Sign = Sign { chance: 1.0, inflation: 1.0, inflation_of_mean: 1.0, is_absorbed: true };

pub struct Clustering<'a> {
    model: &'a Model<'a>,
    /// How the rows' errors carry over to each tested coefficient, and to the mean.
    pub carriers: Vec<Vec<f64>>,
    of_mean: Vec<f64>,
    scale: f64,
}

impl<'a> Clustering<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        let carriers = model.tested().into_iter().map(|it| model.working.carriers(&model.function_of(it))).collect();
        let means: Vec<f64> = model.setup.basis.design.each_column().map(verdict::mean).collect();
        let of_mean =
            if model.setup.coding.intercept { model.working.carriers(&model.in_basis(&means)) } else { Vec::new() };
        let solution = &model.solution;
        let scale = match model.setup.frame.family {
            // A few long survivals give martingale residuals a heavy tail.
            ModelFamily::Cox if !model.setup.frame.has_frequencies() => {
                (dot(&solution.scores, &solution.scores) / solution.weights.iter().sum::<f64>()).max(1.0)
            }
            _ => dispersion(model).map_or(solution.scale, |(dispersion, _)| dispersion.max(1.0)),
        };
        Self { model, carriers, of_mean, scale }
    }

    /// Whether the levels differ in their means.
    pub fn of_levels(&self, levels: &Levels) -> Sign {
        self.sign(levels, &vec![1.0; levels.codes.len()], (0.0, 0.0))
    }

    /// The plainest sign that the levels differ in the slope of a coefficient, and that coefficient.
    pub fn of_slopes(&self, levels: &Levels) -> Option<(Sign, usize)> {
        let (design, solution) = (&self.model.setup.basis.design, &self.model.solution);
        // Differences between the levels' means must not pass for noise.
        let means = sums(levels, &solution.scores).into_iter().zip(sums(levels, &solution.weights));
        let between = means.map(|(score, weight)| score * score / weight.max(1e-300)).sum::<f64>();
        let known = if self.model.setup.is_mixed() { (0.0, 0.0) } else { (between, levels.count as f64 - 1.0) };
        let centred = self.model.tested().into_iter().map(|column| (levels.centred(design.column(column)), column));
        let varies = |(centred, column): &(Vec<f64>, usize)| {
            dot(centred, centred) > 1e-9 * verdict::numbers::scatter(design.column(*column))
        };
        let signs: Vec<_> = centred
            .filter(varies)
            .take(MOST_SLOPES)
            .map(|(it, column)| (self.sign(levels, &it, known), column))
            .collect();
        let (sign, column) = signs.iter().min_by(|a, b| a.0.chance.total_cmp(&b.0.chance))?;
        Some((Sign { chance: 1.0 - (1.0 - sign.chance).powi(signs.len() as i32), ..*sign }, *column))
    }

    /// Of an effect of each level, times `slope`. `known` is a sum of squares that is no noise, and its degrees of freedom.
    fn sign(&self, levels: &Levels, slope: &[f64], known: (f64, f64)) -> Sign {
        let (model, solution) = (self.model, &self.model.solution);
        let by_level = |values: &[f64]| sums(levels, &products(values, slope));
        let squared = |values: &[f64]| dot(values, values);
        let (mut expected, mut second, mut random) = (0.0, 0.0, Random::new(0));
        for probe in 0..levels.count.min(PROBES) {
            let effect = |level: usize| match levels.count <= PROBES {
                true => f64::from(level == probe),
                false => (2.0 * random.below(2) as f64 - 1.0) / (PROBES as f64).sqrt(),
            };
            let effects: Vec<f64> = (0..levels.count).map(effect).collect();
            let errors: Vec<f64> =
                levels.codes.iter().zip(slope).map(|(&code, slope)| effects[code as usize] * slope).collect();
            let left = by_level(&model.working.left_of(solution, &errors));
            (expected, second) = (expected + dot(&left, &effects), second + squared(&left));
        }
        if expected <= 1e-7 * dot(&products(slope, slope), &solution.weights) {
            return NO_SIGN;
        }
        let (statistic, worth) = (squared(&by_level(&solution.scores)), expected * expected / second);
        let (squares, rest) = (statistic / expected * worth, model.setup.freedom() - known.1 - worth);
        let (noise, chance) = match model.setup.frame.family {
            ModelFamily::Gaussian if rest < 1.0 => return Sign { is_absorbed: false, ..NO_SIGN },
            ModelFamily::Gaussian => {
                let total = self.scale * model.setup.freedom();
                let noise = (total - known.0 - squares).max(1e-3 * total) / rest;
                (noise, ratio(squares / worth / noise, worth, rest))
            }
            _ => (self.scale, chi_squared(squares / self.scale, worth)),
        };
        let component = ((statistic - noise * expected) / second / self.scale).max(0.0);
        let inflation = |carriers: &Vec<f64>| {
            1.0 + component * (squared(&by_level(carriers)) - squared(&products(carriers, slope)))
        };
        let largest = self.carriers.iter().map(inflation).fold(0.0, f64::max);
        Sign { chance, inflation: largest, inflation_of_mean: inflation(&self.of_mean), is_absorbed: false }
    }
}
