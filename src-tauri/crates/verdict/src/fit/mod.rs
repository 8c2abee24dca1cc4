//! Fits a formula to a table, and says what the data leave unsettled.

mod errors;
mod library;
mod solver;
mod triangle;

use indexmap::IndexMap;
use serde::Serialize;
use study::{FitInputs, Result, Role, Score, rounded};

use self::errors::{Errors, difference_of_curves, profile_end, widen};
pub use self::library::find_formula;
use self::solver::{Problem, Solution};
pub(crate) use self::triangle::Triangle;
use crate::compare::unit::{is_planned, labels, stated};
use crate::formula::{Formula, Scratch};
use crate::interval::score;
use crate::numbers::{extent, ratio_chance, scatter};
use crate::regression::point_values;
use crate::{Column, Levels, Table, check_uncensored, invalid_contract};

const MOST_PARAMETERS: usize = 60;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Parameter {
    pub value: f64,
    pub stderr: Option<f64>,
    /// The 95% interval. An end is null where the data set no limit.
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fit {
    pub formula: String,
    pub y: String,
    pub parameters: IndexMap<String, Parameter>,
    /// Unweighted.
    pub rss: f64,
    pub converged: bool,
    pub points: usize,
    pub independent_units: usize,
    pub unit: Option<String>,
    /// Rows that lack a value the fit needs.
    pub rows_set_aside: usize,
    pub notes: Vec<String>,
    /// Why the fit is not conclusive. Empty if it is.
    pub doubts: Vec<String>,
    #[serde(skip)]
    pub scores: Vec<Score>,
    #[serde(skip)]
    pub fitted: Vec<f64>,
}

/// A formula bound to a table's rows, and checked against them.
pub struct Fitting<'a> {
    inputs: &'a FitInputs,
    table: &'a Table,
    pub formula: Formula,
    pub rows: Vec<usize>,
    pub unit: Option<String>,
    /// Columns that become the unit if their curves differ.
    possible_units: Vec<&'a Column>,
    /// Rows that lack a value which the fit needs.
    pub set_aside: usize,
}

impl<'a> Fitting<'a> {
    pub fn new(table: &'a Table, inputs: &'a FitInputs) -> Result<Self> {
        let formula = checked_formula(inputs, |name| table.column(name).is_ok())?;
        let numeric: Vec<&String> = formula.columns.iter().chain([&inputs.y]).chain(&inputs.sigma).collect();
        let used = numeric.iter().map(|name| table.number_column(name)).collect::<Result<Vec<_>>>()?;
        let mut rows = table.complete_rows(&numeric)?;
        check_uncensored(table, &inputs.y)?;
        let (unit, open) = units_of(table, inputs.unit.as_deref(), &used, &rows)?;
        rows.retain(|&row| unit.is_none_or(|column| !column.is_missing(row)));
        let free = inputs.start.keys().map(|name| bounds_of(inputs, name)).filter(|(low, high)| low < high).count();
        if rows.len() <= free {
            return Err(invalid_contract(
                format!("{} complete rows cannot determine {free} parameters.", rows.len()),
                "A fit needs more points than parameters.",
            ));
        }
        if let Some(name) = &inputs.sigma {
            let sigma = table.column(name)?;
            if let Some(&row) = rows.iter().find(|&&row| sigma.number(row) <= 0.0) {
                let message = format!("The uncertainty \"{name}\" is not positive in row {}.", table.row_number(row));
                return Err(invalid_contract(message, "Correct that cell, or exclude the row."));
            }
        }
        Ok(Self {
            inputs,
            table,
            formula,
            set_aside: table.rows() - rows.len(),
            rows,
            unit: unit.map(|column| column.name.clone()),
            possible_units: open,
        })
    }

    fn problem(&self) -> Result<Problem<'_>> {
        let rows = &self.rows;
        let columns = self.formula.columns.iter().map(|name| self.table.column(name)).collect::<Result<Vec<_>>>()?;
        let weights = match &self.inputs.sigma {
            Some(name) => self.table.column(name)?.numbers(rows).into_iter().map(f64::recip).collect(),
            None => vec![1.0; rows.len()],
        };
        Ok(Problem {
            formula: &self.formula,
            points: rows.iter().flat_map(|&row| columns.iter().map(move |column| column.number(row))).collect(),
            observed: self.table.column(&self.inputs.y)?.numbers(rows),
            weights,
            bounds: self.formula.parameters.iter().map(|name| bounds_of(self.inputs, name)).collect(),
        })
    }

    fn solve(&self, problem: &Problem) -> Result<Solution> {
        let start: Vec<f64> = self.inputs.start.values().copied().collect();
        problem.solve(&start).ok_or_else(|| {
            let row = problem.predictions(&start).iter().position(|value| !value.is_finite());
            let place = row.map(|row| format!(" in row {}", self.table.row_number(self.rows[row]))).unwrap_or_default();
            invalid_contract(
                format!("The formula has no finite value{place}, at or near the first guess."),
                "Look for a division by zero, an overflow, or the logarithm or root of a negative number.",
            )
        })
    }

    /// The fitted formula's value in rows of another table with the same columns.
    pub fn predict(&self, fit: &Fit, table: &Table, rows: &[usize]) -> Result<Vec<f64>> {
        let other = Fitting {
            table,
            formula: self.formula.clone(),
            rows: rows.to_vec(),
            unit: None,
            possible_units: Vec::new(),
            ..*self
        };
        Ok(other.problem()?.predictions(&fit.parameters.values().map(|found| found.value).collect::<Vec<_>>()))
    }

    /// The unit, and the errors over it.
    fn errors(&self, problem: &Problem, solution: &Solution) -> Result<(Option<String>, Errors)> {
        let over = |units: Option<&Levels>| Errors::of(problem, solution, units, self.inputs.sigma.is_some());
        if let Some(name) = &self.unit {
            return Ok((self.unit.clone(), over(Some(&self.table.column(name)?.levels(&self.rows)))));
        }
        let plain = over(self.inputs.unit.as_ref().map(|_| Levels::of(&self.rows)).as_ref());
        let differing = self.possible_units.iter().filter_map(|column| {
            let curves = column.levels(&self.rows);
            let (ratio, chance) = difference_of_curves(problem, solution, &curves);
            // Two curves that differ settle nothing, so that takes more evidence.
            let allowed = if curves.count == 2 { 0.01 } else { 0.05 } / self.possible_units.len() as f64;
            (chance < allowed).then_some((ratio, &column.name, curves))
        });
        let Some((_, name, curves)) = differing.max_by(|a, b| a.0.total_cmp(&b.0)) else { return Ok((None, plain)) };
        let mut errors = over(Some(&curves));
        widen(&mut errors.margins, &plain.margins);
        errors.notes.insert(
0,
            format!(
                "The curves of \"{name}\" differ, so it is the independent unit. If its values were chosen and not sampled, fit \
                 each alone, or give it the role category in the codebook."
            ),
        );
        Ok((Some(name.clone()), errors))
    }

    pub fn fit(&self) -> Result<Fit> {
        let problem = self.problem()?;
        let solution = self.solve(&problem)?;
        let (unit, errors) = self.errors(&problem, &solution)?;
        let parameter = |index: usize| {
            let (margin, variance) = (errors.margins[index], errors.unit_variances[index]);
            let usable = margin.is_finite() && variance.is_finite();
            let end = |sign: f64| match usable {
                true if margin == 0.0 => Some(solution.parameters[index]),
                true => profile_end(&problem, &solution, index, sign * margin, variance),
                false => None,
            };
            let stderr = Some(errors.standard[index]).filter(|error| error.is_finite());
            Parameter { value: solution.parameters[index], stderr, low: end(-1.0), high: end(1.0) }
        };
        let parameters: Vec<Parameter> = (0..solution.parameters.len()).map(parameter).collect();

        let fitted = problem.predictions(&solution.parameters);
        let rss = fitted.iter().zip(&problem.observed).map(|(fitted, observed)| (observed - fitted).powi(2)).sum();
        let mut scores = vec![
            score("fit.rss", rss, None, Some(scatter(&problem.observed))),
            score("fit.r2", point_values(&problem.observed, &fitted)[0], None, Some(0.0)),
        ];
        if self.inputs.sigma.is_some() {
            let baseline = constant_cost(&problem) / (self.rows.len() - 1) as f64;
            let freedom = self.rows.len() - problem.bounds.iter().filter(|(low, high)| low < high).count();
            scores.push(score("fit.reduced_chi2", solution.cost / freedom as f64, None, Some(baseline)));
        }
        let mut doubts = doubts(&problem, &solution, &errors, &parameters);
        doubts.extend(
            unit.iter()
                .filter(|_| errors.units == 2)
                .map(|unit| format!("The fit rests on only two units of \"{unit}\", too few to judge their variance.")),
        );
        Ok(Fit {
            formula: self.inputs.formula.clone(),
            y: self.inputs.y.clone(),
            doubts,
            parameters: self.formula.parameters.iter().cloned().zip(parameters).collect(),
            rss,
            converged: solution.converged,
            points: self.rows.len(),
            independent_units: errors.units,
            unit,
            rows_set_aside: self.set_aside,
            notes: errors.notes,
            scores,
            fitted,
        })
    }
}

/// The unit that the contract or the codebook names or, with none, the labels that become it if their curves differ.
fn units_of<'a>(
    table: &'a Table,
    given: Option<&str>,
    used: &[&Column],
    rows: &[usize],
) -> Result<(Option<&'a Column>, Vec<&'a Column>)> {
    if let Some(name) = given {
        return Ok((stated(table, name)?, Vec::new()));
    }
    crate::dependence::check_written_out(table)?;
    let mut counted: Vec<_> = labels(table, used, rows).into_iter().map(|it| (it, it.levels(rows))).collect();
    counted.retain(|(column, levels)| {
        (2..rows.len()).contains(&levels.count) && (levels.repeated_share() > 0.9 || is_planned(column, levels))
    });
    let declared = counted.iter().filter(|(column, _)| column.role() == Some(Role::Unit));
    Ok(match declared.min_by_key(|(_, levels)| levels.count) {
        Some((column, _)) => (Some(column), Vec::new()),
        None => (None, counted.into_iter().map(|(column, _)| column).collect()),
    })
}

/// The formula of a fit, once its parameters and bounds are found to make sense.
pub fn checked_formula(inputs: &FitInputs, is_column: impl Fn(&str) -> bool) -> Result<Formula> {
    let parameters: Vec<String> = inputs.start.keys().cloned().collect();
    if !(1..=MOST_PARAMETERS).contains(&parameters.len()) {
        let message = format!("A fit takes 1 to {MOST_PARAMETERS} parameters, and start has {}.", parameters.len());
        return Err(invalid_contract(message, "Give each parameter a first guess under start."));
    }
    if let Some(name) = parameters.iter().find(|name| is_column(name)) {
        return Err(invalid_contract(format!("\"{name}\" is both a parameter and a column."), "Rename the parameter."));
    }
    let formula = Formula::parse(&inputs.formula, parameters, is_column)?;
    if formula.columns.contains(&inputs.y) {
        let message = format!("The formula uses \"{}\", which is what it should explain.", inputs.y);
        return Err(invalid_contract(message, "Write it in terms of the other columns."));
    }
    check_bounds(inputs).map(|()| formula)
}

fn bounds_of(inputs: &FitInputs, name: &str) -> (f64, f64) {
    let [low, high] = inputs.bounds.get(name).copied().unwrap_or_default();
    (low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY))
}

fn check_bounds(inputs: &FitInputs) -> Result<()> {
    if let Some(name) = inputs.bounds.keys().find(|name| !inputs.start.contains_key(*name)) {
        return Err(invalid_contract(
            format!("bounds names \"{name}\", which is not a parameter."),
            "Use the names in start.",
        ));
    }
    for (name, value) in &inputs.start {
        let (low, high) = bounds_of(inputs, name);
        if !value.is_finite() || !(low..=high).contains(value) {
            let message = format!("The first guess of {name}, {value}, is not within its bounds, {low} to {high}.");
            return Err(invalid_contract(message, "Write bounds as [lowest, highest], and start between them."));
        }
    }
    Ok(())
}

/// The cost of the best horizontal line.
fn constant_cost(problem: &Problem) -> f64 {
    let points = || problem.observed.iter().zip(&problem.weights).map(|(observed, weight)| (observed, weight * weight));
    let centre = points().map(|(observed, weight)| observed * weight).sum::<f64>()
        / points().map(|(_, weight)| weight).sum::<f64>();
    points().map(|(observed, weight)| (observed - centre).powi(2) * weight).sum()
}

fn doubts(problem: &Problem, solution: &Solution, errors: &Errors, parameters: &[Parameter]) -> Vec<String> {
    let (formula, size) = (problem.formula, parameters.len());
    let mut doubts = Vec::new();
    if !solution.converged {
        doubts
            .push("The fit did not converge. Try another first guess, or a formula with fewer parameters.".to_owned());
    }
    let beyond_a_constant = problem.bounds.iter().filter(|(low, high)| low < high).count().saturating_sub(1);
    let (noise, spare) = errors.noise;
    let ratio = (constant_cost(problem) - solution.cost) / beyond_a_constant as f64 / noise;
    if beyond_a_constant > 0 && spare > 0 && ratio_chance(ratio, beyond_a_constant, spare) > 0.05 {
        doubts.push("The formula explains no more than chance would, for this many points and parameters.".to_owned());
    }
    let mut effects = vec![0.0; size];
    problem.each_row(&solution.parameters, |row, line| {
        effects
            .iter_mut()
            .zip(line)
            .for_each(|(effect, slope)| *effect = (*slope / problem.weights[row]).abs().max(*effect));
    });
    let (least, greatest) = extent(problem.observed.iter().copied());
    let landmarks = formula.landmarks();
    let mut scratch = Scratch::default();
    for (index, (name, parameter)) in formula.parameters.iter().zip(parameters).enumerate() {
        let (value, (floor, ceiling)) = (parameter.value, problem.bounds[index]);
        let (low, high) = (parameter.low.unwrap_or(f64::NEG_INFINITY), parameter.high.unwrap_or(f64::INFINITY));
        if floor == ceiling {
            continue;
        }
        if value == floor || value == ceiling {
            doubts.push(format!("{name} is at its bound, {value}, so the bound and not the data set it."));
            continue;
        }
        if let Some(landmark) = landmarks.iter().find(|landmark| landmark.parameter == index) {
            let places = (0..problem.observed.len())
                .map(|row| formula.place(landmark, &solution.parameters, problem.point(row), &mut scratch));
            let (first, last) = extent(places.filter(|place| place.is_finite()));
            // A value that the curve's shape pins down closely is no guess, wherever it lies.
            let is_precise = high - low < 0.1 * value.abs().min(last - first);
            if (high > last || low < first) && !is_precise {
                doubts.push(format!(
                    "{name} ({}) may lie beyond the data, which span {} to {}. Measure over a wider range.",
                    rounded(value),
                    rounded(first),
                    rounded(last)
                ));
                continue;
            }
        }
        // A wide interval around zero is harmless if the parameter hardly moves the curve within it.
        let is_vague = !(0.25..=4.0).contains(&(high / low)) && (high - low) * effects[index] > greatest - least;
        if !(high - low).is_finite() {
            doubts.push(format!("{name} is undetermined: the data set no limit to it."));
        } else if is_vague {
            doubts.push(format!(
                "{name} is undetermined: its 95% interval runs from {} to {}.",
                rounded(low),
                rounded(high)
            ));
        }
    }
    doubts
}
