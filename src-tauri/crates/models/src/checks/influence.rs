//! Whether one unit decides a result.

use study::{Result, rounded};
use verdict::Levels;

use super::scatter::fitted;
use crate::frame::Grouping;
use crate::inference::{Estimate, Model, Reading};
use crate::numerics::dot;
use crate::solve::Setup;
use crate::words::{ALPHA, MayGoOn};

/// Among fewer, one unit often outweighs the others by chance.
const FEWEST_UNITS: usize = 8;
const MOST_REFITS: usize = 2;

/// The same model and clusters on the other rows.
pub fn without_unit(
    setup: &Setup,
    units: &Levels,
    unit: usize,
    clusters: &[Grouping],
    may_go_on: MayGoOn,
) -> Result<(Setup, Vec<Grouping>)> {
    let kept: Vec<usize> = (0..units.codes.len()).filter(|&at| units.codes[at] as usize != unit).collect();
    Ok((Setup::new(setup.frame.at(&kept), may_go_on)?, clusters.iter().map(|cluster| cluster.at(&kept)).collect()))
}

/// A coefficient of the `original` in another model, if it still means the same there.
pub fn estimate_again(original: &Setup, coefficient: usize, other: &Model) -> Option<Estimate> {
    let (basis, name) = (&other.setup.basis, &original.coding.names[coefficient]);
    let at = other.setup.coding.names.iter().position(|own| own == name).filter(|&at| !basis.is_aliased(at))?;
    (basis.aliased.len() <= original.basis.aliased.len() || basis.can_estimate(&basis.unit(at)))
        .then(|| other.coefficient(at))
}

pub fn deciding_unit(
    model: &Model,
    units: &Levels,
    clusters: &[Grouping],
    name: &dyn Fn(usize) -> String,
    may_go_on: MayGoOn,
) -> Result<Option<String>> {
    if units.count < FEWEST_UNITS
        || model.is_separated
        || model.solution.scale == 0.0
        || model.setup.frame.has_frequencies()
    {
        return Ok(None);
    }
    // Near the threshold any unit tips the test, so one counts only if it outweighs all the others twice over.
    let mut suspects: Vec<(usize, Vec<usize>)> = Vec::new();
    for coefficient in model.tested() {
        let shifts = model.bearing(units, &model.function_of(coefficient)).shifts();
        let total = dot(&shifts, &shifts);
        let Some(unit) = shifts.iter().position(|shift| 3.0 * shift * shift > 2.0 * total) else { continue };
        match suspects.iter_mut().find(|(known, _)| *known == unit) {
            Some((_, coefficients)) => coefficients.push(coefficient),
            None => suspects.push((unit, vec![coefficient])),
        }
    }
    for (unit, coefficients) in suspects.into_iter().take(MOST_REFITS) {
        let smaller = without_unit(model.setup, units, unit, clusters, may_go_on);
        let refit = smaller.as_ref().ok().and_then(|(setup, clusters)| fitted(setup, clusters, may_go_on).ok());
        may_go_on()?;
        let Some((refit, _)) = refit else { continue };
        for coefficient in coefficients {
            let with = model.coefficient(coefficient);
            let Some(without) = estimate_again(model.setup, coefficient, &refit) else { continue };
            // An outlier also widens the allowances, which must not hide it.
            let claims = |it: &Estimate| {
                let plain = Reading { stderr: it.stderr, freedom: it.df.unwrap_or(f64::INFINITY) }.chance(it.value);
                [plain < ALPHA, it.p.is_some_and(|p| p < ALPHA)]
            };
            let shift = (with.value - without.value).abs() / without.stderr;
            if shift > 3.0 || (shift > 1.0 && claims(&with) != claims(&without)) {
                let (term, unit) = (&model.setup.coding.names[coefficient], name(unit));
                let [with, without] = [with, without]
                    .map(|it| format!("{} (p = {})", rounded(it.value), study::with_digits(it.p.unwrap_or(1.0), 2)));
                return Ok(Some(format!(
                    "One unit decides the result: {term} is {with} with {unit}, and {without} without it. Check its values \
                     and, if they are right, report both."
                )));
            }
        }
    }
    Ok(None)
}
