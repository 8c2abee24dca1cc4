//! `model.fit`: fits a formula, and gathers all that is read from the model into one record.

mod plots;

use indexmap::IndexMap;
use serde::Serialize;
use study::{INDEPENDENT_ROWS, ModelFamily, ModelInputs, Result};
use verdict::Table;

use crate::checks::{ChiSquared, Examined, examine, proportionality};
use crate::formula::ModelFormula;
use crate::frame::{Frame, with_cases};
use crate::inference::{Anova, Estimate, Interval, Means, Model, anova, marginal_means};
use crate::numerics::{deviation, distinct, dot};
use crate::plot::Plot;
use crate::solve::Setup;
use crate::words::{MayGoOn, finite};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ModelFit {
    /// By R's names, on the scale of the link. A coefficient that R gives as NA is left out.
    pub terms: IndexMap<String, Estimate>,
    /// The rows that were fitted.
    pub rows: usize,
    /// The independent units among them.
    pub units: usize,
    /// Null if each row is one.
    pub unit: Option<String>,
    pub rows_set_aside: usize,
    pub formula: String,
    pub family: ModelFamily,
    /// In words, for a paragraph on methods.
    pub method: &'static str,
    pub converged: bool,
    /// Restricted, in a linear mixed model, and partial in Cox's. Null for an exact fit.
    pub log_likelihood: Option<f64>,
    pub aic: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub residual_sd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r_squared: Option<f64>,
    /// The negative binomial's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub theta: Option<f64>,
    /// Of a Cox model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<usize>,
    /// `odds`, `rate` or `hazard`: what `ratios` are of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio_of: Option<&'static str>,
    pub ratios: IndexMap<String, Interval>,
    /// Each main effect for one standard deviation of a quantity, or between two levels. If the model is gaussian, it is in
    /// standard deviations of the outcome for a quantity, and of one observation for levels (Cohen's d).
    pub standardised: IndexMap<String, f64>,
    /// By grouping.
    pub variances: IndexMap<String, VarianceComponents>,
    pub anova: Anova,
    /// In the order of the inputs.
    pub means: Vec<Means>,
    /// Of a Cox model: by term, and `GLOBAL`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub proportional_hazards: IndexMap<String, ChiSquared>,
    pub notes: Vec<String>,
    /// Why the result is not conclusive. Empty if it is.
    pub doubts: Vec<String>,
    pub plots: Vec<Plot>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct VarianceComponents {
    pub levels: usize,
    /// The standard deviation of each coefficient between the levels.
    pub sd: IndexMap<String, f64>,
    /// By names such as `(Intercept), day`. Null where a variance is zero.
    pub correlations: IndexMap<String, Option<f64>>,
}

/// Reads a formula and a table, fits and examines the model, and gives it to `then` with the table of its cases.
pub(crate) fn with_model<Found>(
    table: &Table,
    inputs: &ModelInputs,
    may_go_on: MayGoOn,
    then: &dyn Fn(&Table, Examined) -> Result<Found>,
) -> Result<Found> {
    let (formula, mut notes) = (ModelFormula::parse(&inputs.formula)?, Vec::new());
    let table = with_cases(table, &[formula.outcome.names(), formula.predictor_names()].concat(), &mut notes)?;
    // Counts that became rows must not weigh those rows again.
    let weights = inputs.weights.clone().filter(|name| notes.is_empty() || table.column(name).is_ok());
    let setup = Setup::new(Frame::read(&table, &formula, &ModelInputs { weights, ..inputs.clone() })?, may_go_on)?;
    let says_rows = inputs.unit.as_deref() == Some(INDEPENDENT_ROWS) && setup.frame.cluster.is_none();
    let mut examined = examine(&table, &setup, says_rows, may_go_on)?;
    examined.remarks.notes.splice(0..0, notes);
    then(&table, examined)
}

pub fn fit_model(table: &Table, inputs: &ModelInputs, may_go_on: MayGoOn) -> Result<ModelFit> {
    with_model(table, inputs, may_go_on, &|table, examined| record(table, inputs, &examined, may_go_on))
}

pub(crate) fn record(table: &Table, inputs: &ModelInputs, examined: &Examined, may_go_on: MayGoOn) -> Result<ModelFit> {
    let (model, unit, mut remarks) = (&examined.model, &examined.unit, examined.remarks.clone());
    let (setup, solution, family) = (model.setup, &model.solution, inputs.family);
    let (mut terms, mut ratios) = (IndexMap::new(), IndexMap::new());
    for (at, name) in setup.names().into_iter().enumerate().filter(|(at, _)| !setup.basis.is_aliased(*at)) {
        may_go_on()?;
        let estimate = model.coefficient(at);
        if family != ModelFamily::Gaussian
            && (usize::from(setup.coding.intercept)..setup.coding.names.len()).contains(&at)
        {
            ratios.insert(name.clone(), estimate.mapped(f64::exp));
        }
        terms.insert(name, estimate);
    }
    let deviation = observation_deviation(model);
    let means = inputs.means.iter().map(|it| marginal_means(model, it, deviation, may_go_on)).collect::<Result<_>>()?;
    let (mut plots, mut proportional_hazards) = (plots::plots(model, may_go_on)?, IndexMap::new());
    if let Some(found) = (family == ModelFamily::Cox).then(|| proportionality(model)).flatten() {
        remarks.doubts.extend(found.doubt);
        plots.extend(found.plots);
        proportional_hazards = found.tests;
    }
    let of_variances: usize = solution.components.iter().map(|it| it.names.len() * (it.names.len() + 1) / 2).sum();
    let has_scale = matches!(family, ModelFamily::Gaussian | ModelFamily::NegativeBinomial);
    let parameters = solution.parameters.len() + of_variances + usize::from(has_scale);
    let (method, ratio_of) = method(family, setup.is_mixed());
    let rows = setup.frame.rows.len();
    Ok(ModelFit {
        terms,
        rows,
        units: unit.as_ref().map_or(rows, |unit| unit.levels.count),
        unit: unit.as_ref().map(|unit| unit.name.clone()),
        rows_set_aside: table.rows() - rows,
        formula: inputs.formula.clone(),
        family,
        method,
        converged: solution.converged,
        log_likelihood: finite(solution.log_likelihood),
        aic: finite(2.0 * (parameters as f64 - solution.log_likelihood)),
        residual_sd: (family == ModelFamily::Gaussian).then(|| solution.scale.sqrt()),
        r_squared: (family == ModelFamily::Gaussian && !setup.is_mixed()).then(|| r_squared(model)).and_then(finite),
        theta: solution.shape,
        events: (family == ModelFamily::Cox)
            .then(|| setup.frame.response.spells.iter().filter(|spell| spell.0).count()),
        ratio_of,
        ratios,
        standardised: standardised(model, deviation),
        variances: variances(model),
        anova: anova(model, may_go_on)?,
        means,
        proportional_hazards,
        notes: remarks.notes,
        doubts: remarks.doubts,
        plots,
    })
}

fn method(family: ModelFamily, is_mixed: bool) -> (&'static str, Option<&'static str>) {
    match (family, is_mixed) {
        (ModelFamily::Gaussian, false) => ("a linear model, fitted by least squares", None),
        (ModelFamily::Gaussian, true) => {
            ("a linear mixed model, fitted by REML, with Satterthwaite's degrees of freedom", None)
        }
        (ModelFamily::Binomial, false) => ("logistic regression", Some("odds")),
        (ModelFamily::Binomial, true) => ("a mixed logistic model, fitted by Laplace's approximation", Some("odds")),
        (ModelFamily::Poisson, false) => ("Poisson regression", Some("rate")),
        (ModelFamily::Poisson, true) => ("a mixed Poisson model, fitted by Laplace's approximation", Some("rate")),
        (ModelFamily::NegativeBinomial, false) => ("negative binomial regression", Some("rate")),
        (ModelFamily::NegativeBinomial, true) => {
            ("a mixed negative binomial model, fitted by Laplace's approximation", Some("rate"))
        }
        (ModelFamily::Ordinal, _) => ("a proportional odds model", Some("odds")),
        (ModelFamily::Cox, _) => ("Cox's proportional hazards model, with Efron's method for ties", Some("hazard")),
    }
}

/// As R's: about the mean if the model has an intercept, and otherwise about zero.
fn r_squared(model: &Model) -> f64 {
    let fitted = &model.solution.parameters[usize::from(model.setup.coding.intercept)..];
    let explained = dot(fitted, fitted);
    explained / (explained + model.solution.scale * model.setup.freedom())
}

/// Of a gaussian outcome about its fixed effects, with each random intercept's variance added to the residual one.
fn observation_deviation(model: &Model) -> Option<f64> {
    let intercepts = model.solution.components.iter().filter(|it| it.names[0] == "(Intercept)");
    let variance = model.solution.scale + intercepts.map(|component| component.covariance[(0, 0)]).sum::<f64>();
    (model.setup.frame.family == ModelFamily::Gaussian && variance > 0.0).then(|| variance.sqrt())
}

fn standardised(model: &Model, of_observation: Option<f64>) -> IndexMap<String, f64> {
    let Setup { frame, coding, basis, .. } = model.setup;
    let mut effects = IndexMap::new();
    for block in coding.blocks.iter().filter(|it| it.variables.len() == 1 && !frame.is_nuisance(it.variables[0])) {
        let variable = &frame.variables[block.variables[0]];
        let (values, is_contrast) = (variable.numbers(), block.columns.len() < variable.levels().len());
        let factor = match is_contrast || (variable.is_number() && distinct(values.iter().copied()) == [0.0, 1.0]) {
            true => of_observation.map_or(1.0, f64::recip),
            false if variable.is_number() => {
                deviation(&values) / of_observation.map_or(1.0, |_| deviation(&frame.response.numbers()))
            }
            false => continue,
        };
        let columns = block.columns.clone().filter(|&column| !basis.is_aliased(column));
        effects
            .extend(columns.map(|column| (coding.names[column].clone(), factor * model.solution.coefficients[column])));
    }
    effects
}

fn variances(model: &Model) -> IndexMap<String, VarianceComponents> {
    let mut all = IndexMap::<String, VarianceComponents>::new();
    for component in &model.solution.components {
        let (own, covariance) = (all.entry(component.grouping.clone()).or_default(), &component.covariance);
        own.levels = component.levels;
        for (at, name) in component.names.iter().enumerate() {
            // A factor after || gives a second intercept, or a second effect of a level, whose variances add.
            let sd = own.sd.entry(name.clone()).or_default();
            *sd = sd.hypot(covariance[(at, at)].sqrt());
            for (before, other) in component.names[..at].iter().enumerate() {
                let correlation =
                    covariance[(at, before)] / (covariance[(at, at)] * covariance[(before, before)]).sqrt();
                own.correlations.insert(format!("{other}, {name}"), finite(correlation));
            }
        }
    }
    all
}
