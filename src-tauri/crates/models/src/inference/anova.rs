//! Tests of whole effects. Type II takes each after all others that do not contain it; type III after all others, with
//! factors coded to sum to zero.

use indexmap::IndexMap;
use serde::Serialize;
use study::{ModelFamily, Result};

use super::model::Model;
use crate::numerics::chance::chi_squared;
use crate::numerics::{Matrix, dot, picked};
use crate::words::{MayGoOn, finite};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Anova {
    /// What `statistic` is.
    pub test: &'static str,
    pub type_2: IndexMap<String, EffectTest>,
    /// It lacks an effect whose interactions have empty cells.
    pub type_3: IndexMap<String, EffectTest>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct EffectTest {
    pub statistic: f64,
    pub df: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denominator_df: Option<f64>,
    pub p: f64,
    /// These two are for a linear model without random effects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sum_of_squares: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_eta_squared: Option<f64>,
}

/// Functions of the parameters, as columns.
struct Hypothesis {
    tested: Matrix,
    /// Those that are taken to be zero both with and without the tested ones.
    given: Matrix,
}

fn by_likelihood(model: &Model) -> bool {
    model.setup.frame.family != ModelFamily::Gaussian && !model.setup.is_mixed() && model.solution.unclustered.is_none()
}

/// With few cases for each parameter, the likelihood ratio alone is too bold.
fn is_small(model: &Model) -> bool {
    const FEWEST_FOR_EACH: f64 = 20.0;
    let frame = &model.setup.frame;
    let (weights, values) = (frame.prior_weights(), frame.response.numbers());
    let (cases, total) = (weights.iter().sum::<f64>(), dot(&weights, &values));
    let telling = match frame.family {
        ModelFamily::Cox => frame.response.spells.iter().filter(|spell| spell.0).count() as f64,
        ModelFamily::Binomial => total.min(cases - total),
        ModelFamily::Poisson | ModelFamily::NegativeBinomial => total.min(cases),
        ModelFamily::Ordinal | ModelFamily::Gaussian => cases,
    };
    telling < FEWEST_FOR_EACH * model.solution.parameters.len() as f64
}

fn functions(model: &Model, coefficients: impl Iterator<Item = usize>) -> Matrix {
    let kept = coefficients.filter(|&column| !model.setup.basis.is_aliased(column));
    Matrix::of_columns(model.solution.parameters.len(), &kept.map(|it| model.function_of(it)).collect::<Vec<_>>())
}

impl Hypothesis {
    /// Of the term at this position. None if nothing of it can be estimated.
    fn of_type_2(model: &Model, term: usize) -> Option<Self> {
        let (coding, covariance) = (&model.setup.coding, &model.solution.covariance.matrix);
        let (block, basis) = (&coding.blocks[term], &model.setup.basis);
        // What an aliased column of another term could explain as well is not this term's own.
        let kept: Vec<usize> = block.columns.clone().filter(|&column| !basis.is_aliased(column)).collect();
        let is_rival = |column: &usize| !coding.containing(block).chain([block]).any(|it| it.columns.contains(column));
        let rivals = basis.aliased.iter().filter(|(column, _)| is_rival(column));
        let shared: Vec<Vec<f64>> = rivals.map(|(_, unseen)| picked(unseen, &kept)).collect();
        let mut tested = functions(model, block.columns.clone());
        if !shared.is_empty() {
            tested = tested.times(&Matrix::of_columns(kept.len(), &shared).complement());
        }
        if tested.columns == 0 {
            return None;
        }
        let given = functions(model, coding.containing(block).flat_map(|it| it.columns.clone()));
        let own = covariance.between(&given).cholesky()?;
        let shared = given.transposed_times(&covariance.times(&tested));
        tested.add_scaled(-1.0, &given.times(&shared.mapped(&|column| own.solve(column))));
        Some(Self { tested, given })
    }

    fn of_type_3(model: &Model, term: usize) -> Option<Self> {
        let (setup, size) = (model.setup, model.solution.parameters.len());
        let block = &setup.coding.blocks[term];
        let averaged = |column: usize| {
            let mut function = setup.coding.averaged(&setup.frame.variables, block, column);
            function.resize(setup.basis.transform.rows, 0.0);
            setup.basis.can_estimate(&function).then(|| model.in_basis(&function))
        };
        let tested = block.columns.clone().map(averaged).collect::<Option<Vec<_>>>()?;
        Some(Self { tested: Matrix::of_columns(size, &tested), given: Matrix::zeros(size, 0) })
    }

    fn test(&self, model: &Model, may_go_on: MayGoOn) -> Result<Option<EffectTest>> {
        may_go_on()?;
        let Some(wald) = model.joint(&model.solution.covariance, &self.tested) else { return Ok(None) };
        let (count, p) = (self.tested.columns as f64, wald.chance.max(model.allowed_chance(&self.tested)));
        let mut test = EffectTest {
            statistic: wald.statistic,
            df: self.tested.columns,
            denominator_df: finite(wald.denominator),
            p,
            sum_of_squares: None,
            partial_eta_squared: None,
        };
        if model.setup.frame.family == ModelFamily::Gaussian {
            test.statistic /= count;
            test.sum_of_squares = (!model.setup.is_mixed()).then_some(wald.statistic * model.solution.scale);
            test.partial_eta_squared =
                test.sum_of_squares.map(|_| wald.statistic / (wald.statistic + wald.denominator));
        } else if by_likelihood(model) {
            let mut both = self.given.clone();
            self.tested.each_column().for_each(|column| both.push_column(column));
            test.statistic =
                2.0 * (likelihood(model, &self.given, may_go_on)? - likelihood(model, &both, may_go_on)?).max(0.0);
            // Wald's test means nothing for an infinite estimate.
            let has_wald = !self.tested.each_column().any(|function| model.runs_away(function));
            let floor = if is_small(model) { p } else { model.allowed_chance(&self.tested) };
            test.p = chi_squared(test.statistic, count).max(if has_wald { floor } else { 0.0 });
        }
        Ok(Some(test))
    }
}

/// The greatest log-likelihood at which these functions are zero.
fn likelihood(model: &Model, zero: &Matrix, may_go_on: MayGoOn) -> Result<f64> {
    if zero.columns == 0 {
        return Ok(model.solution.log_likelihood);
    }
    let columns = &model.setup.basis.columns;
    let free = Matrix::of(columns.columns, zero.columns, &|row, column| zero[(row, column)]).complement();
    Ok(model.setup.solve_in(&columns.times(&free), model.solution.shape, may_go_on)?.log_likelihood)
}

/// Of type II.
pub fn effect_test(model: &Model, term: usize, may_go_on: MayGoOn) -> Result<Option<EffectTest>> {
    Hypothesis::of_type_2(model, term).map_or(Ok(None), |hypothesis| hypothesis.test(model, may_go_on))
}

pub fn anova(model: &Model, may_go_on: MayGoOn) -> Result<Anova> {
    let test = match model.setup.frame.family {
        ModelFamily::Gaussian => "F",
        _ if by_likelihood(model) && is_small(model) => {
            "likelihood ratio chi-squared, with the p of Wald's test where that is larger, as the sample is small"
        }
        _ if by_likelihood(model) => "likelihood ratio chi-squared",
        _ => "Wald chi-squared",
    };
    let (coding, mut anova) = (&model.setup.coding, Anova { test, type_2: IndexMap::new(), type_3: IndexMap::new() });
    for (term, block) in coding.blocks.iter().enumerate() {
        let second = effect_test(model, term, may_go_on)?;
        let third = match coding.containing(block).next() {
            None => second.clone(),
            Some(_) => Hypothesis::of_type_3(model, term).map_or(Ok(None), |it| it.test(model, may_go_on))?,
        };
        anova.type_2.extend(second.map(|test| (block.name.clone(), test)));
        anova.type_3.extend(third.map(|test| (block.name.clone(), test)));
    }
    Ok(anova)
}
