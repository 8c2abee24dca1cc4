//! Orthonormal columns that span a model's matrix. Every family is fitted in them, so this is the only step that meets
//! collinearity, and it is taken with 32 digits.

use study::{ModelFamily, Result};

use super::coding::Coding;
use crate::frame::Frame;
use crate::numerics::{Matrix, Wide, dot};
use crate::words::{MayGoOn, refusal};

/// A column of which the earlier ones leave a smaller share is one of their combinations.
const ALIASED: f64 = 1e-9;
const MOST_CELLS: usize = 60_000_000;

pub struct Basis {
    /// The model's matrix.
    pub design: Matrix,
    /// Orthonormal under the frame's weights.
    pub columns: Matrix,
    /// From the parameters of `columns` and any thresholds, to the coefficients of `design` and the thresholds.
    pub transform: Matrix,
    /// Each column that the earlier ones make up, with the change in the coefficients that the data cannot see.
    pub aliased: Vec<(usize, Vec<f64>)>,
    /// For each of `columns`, its combination of the design's.
    recipes: Vec<Vec<Wide>>,
    /// For least squares: the design's cells that are not zero, by row and column.
    exact: Vec<(u32, u32, Wide)>,
}

fn wide_dot(left: &[Wide], right: &[Wide]) -> Wide {
    left.iter().zip(right).fold(Wide::default(), |sum, (&left, &right)| sum + left * right)
}

fn rounded(values: &[Wide]) -> Vec<f64> {
    values.iter().map(|value| value.high).collect()
}

impl Basis {
    pub fn new(frame: &Frame, coding: &Coding, may_go_on: MayGoOn) -> Result<Self> {
        let (rows, size) = (frame.rows.len(), coding.names.len());
        if rows * size > MOST_CELLS {
            let message = format!("{rows} rows by {size} coefficients make more than {MOST_CELLS} numbers.");
            return Err(refusal(message, "Use fewer terms, or make a label with many values a random effect."));
        }
        // A baseline takes up whatever is constant in a stratum, so each row is measured from its stratum's first.
        let has_baseline = matches!(frame.family, ModelFamily::Cox | ModelFamily::Ordinal);
        let firsts = frame.strata.firsts();
        let (mut row, mut origin) = (vec![Wide::default(); size], vec![Wide::default(); size]);
        let (mut design, mut exact, mut filled) = (Matrix::zeros(rows, size), Vec::new(), Vec::new());
        let mut gram: Vec<Vec<Wide>> = (1..=size).map(|length| vec![Wide::default(); length]).collect();
        for position in 0..rows {
            if position % 4096 == 0 {
                may_go_on()?;
            }
            coding.fill(&frame.variables, position, &mut row);
            if has_baseline {
                coding.fill(&frame.variables, firsts[frame.strata.codes[position] as usize], &mut origin);
                row.iter_mut().zip(&origin).for_each(|(value, &origin)| *value = *value - origin);
            }
            filled.clear();
            for (column, &value) in row.iter().enumerate().filter(|(_, value)| value.high != 0.0) {
                filled.push((position as u32, column as u32, value));
                design[(position, column)] = value.high;
                let (weighted, sums) = (value * frame.weights[position].into(), &mut gram[column]);
                filled
                    .iter()
                    .for_each(|&(_, other, value)| sums[other as usize] = sums[other as usize] + weighted * value);
            }
            if frame.family == ModelFamily::Gaussian {
                exact.extend_from_slice(&filled);
            }
        }

        let (mut recipes, mut aliased): (Vec<Vec<Wide>>, _) = (Vec::new(), Vec::new());
        // Thresholds move with the origin.
        let thresholds = frame.response.classes.len().saturating_sub(1);
        let extended = |recipe: &[Wide]| {
            let mut change = rounded(recipe);
            change.resize(size, 0.0);
            change.resize(size + thresholds, wide_dot(recipe, &origin).high);
            change
        };
        for (column, sums) in gram.iter().enumerate() {
            may_go_on()?;
            if !sums[column].high.is_finite() {
                return Err(refusal(format!("{} is too large to compute with.", coding.names[column]), "Rescale it."));
            }
            let (mut recipe, mut left) = (vec![Wide::default(); column + 1], sums[column]);
            recipe[column] = Wide::ONE;
            for earlier in &recipes {
                let shared = wide_dot(earlier, sums);
                left = left - shared * shared;
                recipe.iter_mut().zip(earlier).for_each(|(own, &other)| *own = *own - shared * other);
            }
            if left.high > ALIASED * ALIASED * sums[column].high {
                let length = left.sqrt();
                recipes.push(recipe.into_iter().map(|part| part / length).collect());
            } else {
                // A part that is only rounding must not count against a function that can be estimated.
                let is_noise =
                    |at: usize, part: &Wide| part.high.powi(2) * gram[at][at].high < 1e-14 * sums[column].high;
                let parts =
                    recipe.iter().enumerate().map(|(at, it)| if is_noise(at, it) { Wide::default() } else { *it });
                aliased.push((column, extended(&parts.collect::<Vec<_>>())));
            }
        }
        let mut transform =
            Matrix::of_columns(size + thresholds, &recipes.iter().map(|it| extended(it)).collect::<Vec<_>>());
        let columns = design.times(&Matrix::of(size, recipes.len(), &|row, column| transform[(row, column)]));
        Matrix::identity(size + thresholds).each_column().skip(size).for_each(|unit| transform.push_column(unit));
        Ok(Self { design, columns, transform, aliased, recipes, exact })
    }

    /// The parameters, the coefficients and the residuals of a gaussian frame.
    pub fn least_squares(&self, frame: &Frame) -> [Vec<f64>; 3] {
        let shifted = frame.response.values.iter().zip(&frame.offset);
        let mut left: Vec<Wide> = shifted.map(|(&value, &offset)| value - offset.into()).collect();
        let weighted: Vec<Wide> =
            left.iter().zip(&frame.weights).map(|(&value, &weight)| value * weight.into()).collect();
        let mut sums = vec![Wide::default(); self.design.columns];
        let mut coefficients = sums.clone();
        for &(row, column, value) in &self.exact {
            sums[column as usize] = sums[column as usize] + value * weighted[row as usize];
        }
        let parameters: Vec<Wide> = self.recipes.iter().map(|recipe| wide_dot(recipe, &sums)).collect();
        for (recipe, &parameter) in self.recipes.iter().zip(&parameters) {
            coefficients.iter_mut().zip(recipe).for_each(|(sum, &part)| *sum = *sum + part * parameter);
        }
        for &(row, column, value) in &self.exact {
            left[row as usize] = left[row as usize] - value * coefficients[column as usize];
        }
        [&parameters, &coefficients, &left].map(|values| rounded(values))
    }

    pub fn is_aliased(&self, column: usize) -> bool {
        self.aliased.iter().any(|(aliased, _)| *aliased == column)
    }

    /// Whether the data determine this combination of the coefficients.
    pub fn can_estimate(&self, function: &[f64]) -> bool {
        self.aliased.iter().all(|(_, unseen)| {
            let size: f64 = function.iter().zip(unseen).map(|(own, other)| (own * other).abs()).sum();
            dot(function, unseen).abs() <= 1e-7 * size
        })
    }

    /// The function that picks one coefficient.
    pub fn unit(&self, coefficient: usize) -> Vec<f64> {
        (0..self.transform.rows).map(|at| f64::from(at == coefficient)).collect()
    }
}
