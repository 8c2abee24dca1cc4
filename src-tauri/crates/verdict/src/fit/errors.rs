//! The uncertainty of fitted parameters, allowing for replicates, unequal variances and autocorrelated residuals.

use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::solver::{Problem, Solution};
use super::triangle::Triangle;
use crate::Levels;
use crate::interval::jackknife_error;
use crate::numbers::{autocorrelation, correlation, order, picked, ranks, ratio_chance, t_multiple};

pub struct Errors {
    /// Each parameter's variance if the weighted residuals had a variance of 1.
    pub unit_variances: Vec<f64>,
    pub standard: Vec<f64>,
    /// Half the width of a 95% interval, were the formula linear.
    pub margins: Vec<f64>,
    pub units: usize,
    /// The mean square that chance alone gives a parameter to explain, and its degrees of freedom.
    pub noise: (f64, usize),
    pub notes: Vec<String>,
}

impl Errors {
    /// `named` holds the units that a column names. `known_scale` says that the weights are stated uncertainties.
    pub fn of(problem: &Problem, solution: &Solution, named: Option<&Levels>, known_scale: bool) -> Self {
        let (rows, size) = (problem.observed.len(), solution.parameters.len());
        let estimated = problem.bounds.iter().filter(|(low, high)| low < high).count();
        let triangle = problem.linearised(&solution.parameters);
        let mut residuals = Vec::with_capacity(rows);
        problem.each_row(&solution.parameters, |_, line| residuals.push(line[size]));
        let varied: Vec<usize> = (0..size).filter(|&index| problem.bounds[index].0 < problem.bounds[index].1).collect();
        let reduced = triangle.restricted(&varied, |_| 0.0);
        let mut unit_variances = vec![0.0; size];
        varied.iter().enumerate().for_each(|(position, &index)| unit_variances[index] = reduced.variance(position));
        let scaled = |variance: f64| -> Vec<f64> {
            unit_variances.iter().map(|&unit| if unit.is_finite() { (unit * variance).sqrt() } else { unit }).collect()
        };
        let times =
            |errors: &[f64], multiple: f64| -> Vec<f64> { errors.iter().map(|error| error * multiple).collect() };
        let jackknife = |units: &Levels| jackknife(problem, solution, &varied, &reduced, units);

        let mut notes = Vec::new();
        let freedom = rows - estimated;
        let excess = ChiSquared::new(freedom as f64).is_ok_and(|distribution| distribution.sf(solution.cost) < 0.05);
        let trusts_scale = known_scale && !excess;
        if known_scale && excess {
            notes.push(
                "The residuals are larger than the stated uncertainties allow, so the standard errors are scaled up to match."
                    .into(),
            );
        }
        let mut standard = scaled(if trusts_scale { 1.0 } else { solution.cost / freedom as f64 });
        let mut margins =
            times(&standard, if trusts_scale { 1.959_963_984_540_054 } else { t_multiple(0.05, freedom as f64) });

        let settings = Levels::of(
            (0..rows).map(|row| problem.point(row).iter().map(|value| (value + 0.0).to_bits()).collect::<Vec<_>>()),
        );
        let units = named.unwrap_or(&settings);
        let mut count = units.count;
        // The points that stand for the units, where each unit was measured at one setting.
        let mut series = Some(units);
        let by_row = solution.cost / freedom as f64;
        let between = |points: &Levels| -> f64 {
            points.means(&residuals).iter().zip(points.sizes()).map(|(mean, size)| mean * mean * size as f64).sum()
        };
        let mut points = units.crossed(&settings);
        if points.count > units.count {
            standard = jackknife(units).into_iter().map(|(error, _)| error).collect();
            margins = times(&standard, t_multiple(0.05, count as f64 - 1.0));
            notes.push(format!(
                "The standard errors are jackknife estimates, leaving out each of the {count} units in turn."
            ));
            series = None;
        } else if count < rows {
            let (between, spare) = (between(units), count.saturating_sub(estimated));
            let ratio = (between / spare as f64) / ((solution.cost - between).max(0.0) / (rows - count) as f64);
            let chance = ratio_chance(ratio, spare, rows - count);
            // With hardly a setting to spare, the scatter between settings says nothing unless it is plainly larger.
            if named.is_some() || spare >= 3 || chance < 0.05 {
                let mut by_unit = scaled(between / spare as f64);
                // Units that agree better than their own rows do so by luck, or share an error that no column names.
                if !trusts_scale || chance < 0.05 {
                    let of_rows = std::mem::replace(&mut margins, times(&by_unit, t_multiple(0.05, spare as f64)));
                    widen(&mut margins, &of_rows);
                }
                notes.push(format!(
                    "The {rows} points are replicates of {count} units, and the intervals count each unit once."
                ));
                if named.is_some() || (chance < 0.001 && ratio > 20.0) {
                    widen(&mut by_unit, &standard);
                    standard = by_unit;
                }
            } else {
                (count, points) = (rows, Levels::of(0..rows));
                notes.push("There are too few settings to tell whether replicates share an error. The intervals take them as independent.".into());
            }
        }

        if let Some(units) =
            series.filter(|units| units.count >= estimated + 8 && solution.cost > problem.rounding_floor())
        {
            let (means, length) = (units.means(&residuals), units.count as f64);
            let sizes: Vec<f64> = means.iter().map(|mean| mean.abs()).collect();
            let heights = units.means(&problem.predictions(&solution.parameters));
            if correlation(&ranks(&sizes), &ranks(&heights)).abs() * length.sqrt() > 2.0 {
                let over = |units: &Levels| -> Vec<f64> {
                    let most = (units.count - estimated) as f64;
                    let margin = |(error, freedom): (f64, f64)| error * t_multiple(0.05, freedom.min(most));
                    jackknife(units).into_iter().map(margin).collect()
                };
                margins = over(units);
                if units.count < rows {
                    widen(&mut margins, &over(&Levels::of(0..rows)));
                }
                notes.push("The variance changes along the curve, and the intervals allow for that.".into());
            }
            let along: Vec<f64> =
                units.firsts().iter().map(|&row| problem.point(row).first().copied().unwrap_or(0.0)).collect();
            // Along the curve, and in the order of the file, where a drift of the instrument shows.
            let along_curve = (problem.formula.columns.len() == 1).then(|| picked(&means, &order(&along)));
            let observed = along_curve.iter().chain([&means]).map(|it| autocorrelation(it)).fold(-1.0, f64::max);
            // Fitting removes some of the correlation, the more so with more parameters.
            let correlation =
                (observed + (estimated as f64 + 1.0) * (1.0 + observed.max(0.0)) / length).min(1.0 - 2.0 / length);
            if (observed + estimated as f64 / length) * length.sqrt() > 3.0 {
                // However strong the autocorrelation, the points are worth four independent ones.
                let inflation = ((1.0 + correlation) / (1.0 - correlation)).min(length / 4.0);
                let multiple = t_multiple(0.05, length / inflation);
                let wider = times(&scaled(solution.cost / freedom as f64 * inflation * rows as f64 / length), multiple);
                widen(&mut margins, &wider);
                notes.push("The residuals are autocorrelated, so the intervals are widened. The formula may miss a feature of the data.".into());
            }
        }
        let spare = points.count.saturating_sub(estimated);
        let noise = ((between(&points) / spare as f64).max(by_row), spare);
        Self { unit_variances, standard, margins, units: count, noise, notes }
    }
}

/// An error that could not be measured stays so.
pub fn widen(errors: &mut [f64], least: &[f64]) {
    errors.iter_mut().zip(least).filter(|(error, least)| **error < **least).for_each(|(error, least)| *error = *least);
}

/// How much of the residuals parameters of its own for each of the `curves` would explain: a ratio of variances, and its chance.
pub fn difference_of_curves(problem: &Problem, solution: &Solution, curves: &Levels) -> (f64, f64) {
    let size = solution.parameters.len();
    let varied: Vec<usize> = (0..size).filter(|&index| problem.bounds[index].0 < problem.bounds[index].1).collect();
    let batches = crate::Units::groups(curves.codes.iter().copied()).batches();
    let mut parts = vec![Triangle::new(size); batches.count];
    problem.each_row(&solution.parameters, |row, line| parts[batches.codes[row] as usize].absorb(line));
    let gain: f64 = parts.iter().map(|part| part.restricted(&varied, |_| 0.0).gain(None)).sum();
    let fitted: usize = batches.sizes().into_iter().map(|rows| rows.min(varied.len())).sum();
    let (above, below) = (fitted.saturating_sub(varied.len()), curves.codes.len() - fitted);
    let ratio = (gain / above as f64) / ((solution.cost - gain).max(0.0) / below as f64);
    (ratio, if solution.cost > problem.rounding_floor() { ratio_chance(ratio, above, below) } else { 1.0 })
}

/// Standard errors from leaving out each unit in turn, in the formula's linear approximation. Each comes with its
/// degrees of freedom, which are few if few units drive it.
fn jackknife(
    problem: &Problem,
    solution: &Solution,
    varied: &[usize],
    whole: &Triangle,
    units: &Levels,
) -> Vec<(f64, f64)> {
    let size = solution.parameters.len();
    let batches = crate::Units::groups(units.codes.iter().copied()).batches();
    let mut parts = vec![Triangle::new(size); batches.count];
    problem.each_row(&solution.parameters, |row, line| parts[batches.codes[row] as usize].absorb(line));
    // Each estimate joins the batches before the one left out to those after it.
    let mut after = vec![Triangle::new(size)];
    for part in parts.iter().rev() {
        after.push(after[after.len() - 1].joined(part));
    }
    let mut before = Triangle::new(size);
    let mut shifts = vec![Vec::new(); size];
    for (index, part) in parts.iter().enumerate() {
        let rest = before.joined(&after[parts.len() - 1 - index]).restricted(varied, |_| 0.0);
        for (position, shift) in rest.solve().into_iter().enumerate() {
            // A parameter that rests on one unit alone has no error that can be measured.
            let is_lost = parts.len() < 30 && rest.variance(position) > 1e6 * whole.variance(position);
            shifts[varied[position]].push(if is_lost { f64::NAN } else { shift });
        }
        before = before.joined(part);
    }
    let error = |shifts: &Vec<f64>| {
        let moment = |power: i32| shifts.iter().map(|shift| shift.powi(power)).sum::<f64>();
        let error = if shifts.is_empty() { 0.0 } else { jackknife_error(shifts) };
        (if error.is_nan() { f64::INFINITY } else { error }, (1.5 * moment(2).powi(2) / moment(4)).max(2.0))
    };
    shifts.iter().map(error).collect()
}

/// One end of a parameter's interval: where the best fit with that parameter held becomes as much worse as it would
/// at `margin` in a linear model. None if it never does.
pub fn profile_end(
    problem: &Problem,
    solution: &Solution,
    parameter: usize,
    margin: f64,
    variance: f64,
) -> Option<f64> {
    const FARTHEST: f64 = 30.0;
    let (value, (low, high)) = (solution.parameters[parameter], problem.bounds[parameter]);
    let allowed = margin * margin / variance;
    if allowed <= 1e4 * problem.rounding_floor() || margin.abs() < 1e-3 * value.abs() {
        return Some((value + margin).clamp(low, high));
    }
    let mut held = problem.clone();
    let mut inside = (0.0, 0.0, solution.parameters.clone());
    let mut outside: Option<(f64, f64)> = None;
    let mut reach = 1.0;
    for _ in 0..16 {
        let end = (value + reach * margin).clamp(low, high);
        held.bounds[parameter] = (end, end);
        let refit = held.roughly(&inside.2);
        let rise =
            refit.as_ref().map_or(f64::INFINITY, |refit| ((refit.cost - solution.cost).max(0.0) / allowed).sqrt());
        match refit {
            _ if (rise - 1.0).abs() < 0.002 => return Some(end),
            Some(_) if rise < 1.0 && (end == low || end == high) => return Some(end),
            Some(_) if rise < 1.0 && reach >= FARTHEST => return None,
            Some(refit) if rise < 1.0 => inside = (reach, rise, refit.parameters),
            _ => outside = Some((reach, rise)),
        }
        reach = match outside {
            None => (reach * (1.0 / rise).powf(1.5).min(3.0)).min(FARTHEST),
            Some((far, far_rise)) => {
                let share = if far_rise < 4.0 { (1.0 - inside.1) / (far_rise - inside.1) } else { 0.5 };
                inside.0 + (far - inside.0) * share.clamp(0.05, 0.99)
            }
        };
    }
    outside.map(|_| (value + reach * margin).clamp(low, high))
}
