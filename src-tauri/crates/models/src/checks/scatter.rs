//! Whether outcomes scatter as the family says: evenly if gaussian, and by their means if counted.

use study::{ModelFamily, Result, rounded};
use verdict::numbers::{correlation, order, scatter};
use verdict::{Levels, mean};

use crate::frame::Grouping;
use crate::inference::{Allowance, Model};
use crate::numerics::chance::{above, chi_squared, ratio};
use crate::numerics::{dot, logistic, picked, products};
use crate::solve::{Covariance, LARGEST_SHAPE, Setup};
use crate::words::{MayGoOn, Remarks};

/// With fewer degrees of freedom, the normal distribution makes the ordinal and the Cox model too bold.
const SMALL_SAMPLE: f64 = 50.0;
const FEW_LEVELS: usize = 15;
/// Where leverages vary by less than this share of their mean, as in blocks that lack a plot, the usual errors hold.
const UNEVEN_LEVERAGE: f64 = 0.15;

/// Fits a model, and makes the allowances that need no table.
pub fn fitted<'a>(setup: &'a Setup, clusters: &[Grouping], may_go_on: MayGoOn) -> Result<(Model<'a>, Remarks)> {
    let mut model = Model::new(setup, may_go_on)?;
    let remarks = allow_for(&mut model, may_go_on)?;
    clusters.iter().for_each(|cluster| model.allow_for_units(&cluster.levels));
    Ok((model, remarks))
}

fn allow_for(model: &mut Model, may_go_on: MayGoOn) -> Result<Remarks> {
    let (setup, mut remarks) = (model.setup, Remarks::default());
    let (frame, family) = (&setup.frame, setup.frame.family);
    // A correlation that few units show is often taken as perfect, and the model then trusts it fully.
    let mut correlated = model.solution.components.iter().filter(|component| component.names.len() > 1);
    if correlated.any(|component| component.is_singular || component.levels < FEW_LEVELS) {
        model.spends_a_degree = true;
        add_sandwich(model);
        remarks
            .notes
            .push("The random effects' correlation is poorly estimated, and the intervals allow for that.".into());
    }
    if family == ModelFamily::Gaussian {
        allow_for_drift(model, &mut remarks);
        allow_for_uneven(model, &mut remarks);
        return Ok(remarks);
    }
    if matches!(family, ModelFamily::Ordinal | ModelFamily::Cox) && setup.freedom() < SMALL_SAMPLE {
        let covariance = Covariance::estimated(model.solution.covariance.matrix.clone(), setup.freedom().max(1.0));
        model.allowances.push(Allowance::Covariance(covariance));
        remarks.notes.push("The sample is small, so the intervals use Student's t.".into());
    }
    if frame.has_frequencies() {
        remarks.notes.push("Each row counts as so many independent cases as its weight says.".into());
    } else if frame.response.trials.is_empty() && frame.weights.iter().any(|&weight| weight != 1.0) {
        add_sandwich(model);
        remarks
            .notes
            .push("The weights are not frequency weights, so the intervals use robust standard errors.".into());
    }
    let (dispersion, chance) = dispersion(model).unwrap_or((1.0, 1.0));
    let is_loose = chance < 0.2 || family == ModelFamily::NegativeBinomial;
    if setup.is_mixed() {
        // Near separation the approximating model may have no fit, and the errors are vast as it is.
        let linearised = setup.linearised(&model.solution, !is_loose, may_go_on);
        may_go_on()?;
        model.allowances.extend(linearised.map(|solution| Allowance::Covariance(solution.with_drift())));
    } else if is_loose {
        let matrix = model.solution.covariance.matrix.scaled(dispersion.max(1.0));
        model.allowances.push(Allowance::Covariance(Covariance::estimated(matrix, setup.freedom().max(1.0))));
    }
    if chance < 0.2 {
        if chance < 0.05 && !frame.has_frequencies() {
            add_sandwich(model);
        }
        let found = format!("The counts have {} times the variance that the family allows", rounded(dispersion));
        let remedy = match family {
            ModelFamily::Poisson => "Use the family negative_binomial",
            _ => "Add a term that is missing, or an observation-level random effect",
        };
        match chance < 0.01 && dispersion > 1.2 && family != ModelFamily::NegativeBinomial {
            true => {
                remarks.doubts.push(format!("{found} (overdispersion). The intervals are widened for it. {remedy}."))
            }
            false => remarks.notes.push(format!("{found}, and the intervals allow for that.")),
        }
    }
    if model.solution.shape.is_some_and(|shape| shape > 0.5 * LARGEST_SHAPE) {
        remarks.notes.push("The counts are not overdispersed, so theta has no upper limit.".into());
    }
    Ok(remarks)
}

fn allow_for_drift(model: &mut Model, remarks: &mut Remarks) {
    if !model.setup.is_mixed() {
        return;
    }
    let (plain, wider) = (&model.solution.covariance, model.solution.with_drift());
    let mut functions = (0..model.setup.coding.names.len()).map(|coefficient| model.function_of(coefficient));
    if functions.any(|function| wider.matrix.form(&function) > 1.02 * plain.matrix.form(&function)) {
        model.allowances.push(Allowance::Covariance(wider));
        remarks.notes.push(
            "The estimates depend on variances that are poorly estimated, and the intervals allow for that.".into(),
        );
    }
}

/// Over the rows or, in a mixed model, over the grouping that holds all others. Says whether there is such a unit.
fn add_sandwich(model: &mut Model) -> bool {
    let frame = &model.setup.frame;
    let outermost = frame.random.iter().map(|(_, grouping)| &grouping.levels).find(|levels| frame.holds_groups(levels));
    let units = if frame.random.is_empty() { Some(Levels::of(&frame.rows)) } else { outermost.cloned() };
    units.map(|units| model.allow_for_units(&units)).is_some()
}

/// Pearson's statistic over its degrees of freedom, and its chance. None if the family's scatter cannot be too large.
pub fn dispersion(model: &Model) -> Option<(f64, f64)> {
    let (frame, solution) = (&model.setup.frame, &model.solution);
    let (prior, is_binomial) = (frame.prior_weights(), frame.family == ModelFamily::Binomial);
    let has_trials = !frame.response.trials.is_empty() && prior.iter().any(|&trials| trials > 1.0);
    if !has_trials && !matches!(frame.family, ModelFamily::Poisson | ModelFamily::NegativeBinomial) {
        return None;
    }
    let (mut statistic, mut cases, mut variance) = (0.0, 0.0, 0.0);
    for row in (0..prior.len()).filter(|&row| solution.weights[row] > 1e-8) {
        let (count, weight) = (if is_binomial { 1.0 } else { prior[row] }, solution.weights[row]);
        let share = logistic(solution.linear[row]);
        let kurtosis = if is_binomial { 1.0 - 6.0 * share * (1.0 - share) } else { count } / weight;
        statistic += solution.scores[row].powi(2) / weight;
        // The fit takes up the part of a square that follows the count itself, which is most of it where counts are rare.
        (cases, variance) = (cases + count, variance + count * (2.0 + kurtosis.clamp(-1.0, 1.0)));
    }
    let freedom = Some(cases - model.working.leverages(solution).iter().sum::<f64>()).filter(|&it| it > 0.5)?;
    let worth = 2.0 * freedom * cases / variance;
    Some((statistic / freedom, chi_squared(statistic / freedom * worth, worth)))
}

/// Koenker's test of the squared residuals, against the terms, the fitted values and the leverages.
fn allow_for_uneven(model: &mut Model, remarks: &mut Remarks) {
    let (solution, columns) = (&model.solution, &model.setup.basis.columns);
    let leverages = model.working.leverages(solution);
    let free: Vec<usize> = (0..leverages.len()).filter(|&row| leverages[row] < 0.99).collect();
    if solution.scale == 0.0 || free.len() < columns.columns + 3 {
        return;
    }
    let square = |&row: &usize| solution.scores[row].powi(2) / (solution.weights[row] * (1.0 - leverages[row]));
    let squares: Vec<f64> = free.iter().map(square).collect();
    let (centre, mut centred) = (mean(&squares), vec![0.0; leverages.len()]);
    free.iter()
        .zip(&squares)
        .for_each(|(&row, square)| centred[row] = (square - centre) * solution.weights[row].sqrt());
    let parts = columns.apply_transposed(&centred);
    let (explained, terms) = (dot(&parts, &parts), (columns.columns - 1).max(1) as f64);
    let spare = free.len() as f64 - terms - 1.0;
    let by_terms = ratio(explained / terms * spare / (scatter(&squares) - explained).max(0.0), terms, spare);
    let rises_with = |values: &[f64]| {
        let values = picked(values, &free);
        let varies = scatter(&values) > 1e-16 * dot(&values, &values);
        if varies { correlation(&squares, &values) * (free.len() as f64).sqrt() } else { 0.0 }
    };
    let by_fit = 2.0 * above(rises_with(&solution.linear).abs());
    let chance = 2.0 * by_terms.min(by_fit);
    // Rows of high leverage that scatter more are what makes the usual errors too small, so a hint of that is enough.
    let own = picked(&leverages, &free);
    let is_unbalanced = (scatter(&own) / own.len() as f64).sqrt() > UNEVEN_LEVERAGE * mean(&own);
    if !(chance < 0.05 || (is_unbalanced && rises_with(&leverages) > 0.85)) {
        return;
    }
    let roots: Vec<f64> = solution.weights.iter().map(|weight| weight.sqrt()).collect();
    let expected = if by_fit < by_terms { solution.linear.clone() } else { products(&columns.apply(&parts), &roots) };
    let ordered = picked(&squares, &order(&picked(&expected, &free)));
    let third = ordered.len() / 3;
    let contrast = (mean(&ordered[..third]) / mean(&ordered[ordered.len() - third..])).sqrt();
    let (contrast, is_allowed_for) = (contrast.max(contrast.recip()), add_sandwich(model));
    if chance < 0.01 && contrast > 2.0 {
        remarks.doubts.push(format!(
            "The variances are unequal: in some rows the spread is {} times that in others.{} If it grows with the outcome, model the \
             logarithm of that; otherwise give weights.",
            study::with_digits(contrast, 2),
            if is_allowed_for { " The intervals are widened for it." } else { "" }
        ));
    } else if is_allowed_for {
        remarks.notes.push("The variances may be unequal, so an interval and its p use robust standard errors where those are larger than stderr.".into());
    }
}
