//! `evaluate.model`: statistical models and tests. The crate `models` computes them.

mod account;
mod columns;
mod tables;
mod terms;
mod words;

use models::{Interval, ModelFit, Plot, Purpose, Robustness};
use report::{Account, Figure, Grid};
use serde::Serialize;
use study::{Evaluation, Modelling, PowerInputs, Result, Score, metric_of};
use verdict::Table;

pub(crate) use self::columns::{involved, measured, respell};
use crate::method::{Finding, pretty};

/// The result's file holds every estimate. The verdict shows this many.
const MOST_SCORES: usize = 30;
/// On a table of up to this many cells a trial takes no time, and finds what is wrong with a contract before its approval.
const MOST_TRIED_CELLS: usize = 200_000;

/// What is left of a result once its file is written.
struct Solved {
    file: String,
    notes: Vec<String>,
    doubts: Vec<String>,
    plots: Vec<Plot>,
    scores: Vec<Score>,
    tables: Vec<Grid>,
    account: Account,
}

#[derive(Serialize)]
struct CheckedModel<'a> {
    #[serde(flatten)]
    fit: &'a ModelFit,
    robustness: &'a Robustness,
}

/// A worker is ended from outside.
fn always() -> Result<()> {
    Ok(())
}

/// What will be done, in words. They hold no result.
pub(crate) fn preview(table: &Table, inputs: &Modelling) -> Result<Vec<String>> {
    match inputs {
        _ if table.rows() * table.columns().len() > MOST_TRIED_CELLS => {}
        Modelling::Fit(inputs) => drop(models::fit_model(table, inputs, &always)?),
        Modelling::Power(inputs) => {
            drop(models::power(&PowerInputs { units: vec![10], simulations: Some(100), ..inputs.clone() }, &always)?);
        }
        other => drop(compute(table, other)?),
    }
    Ok(words::describe(inputs))
}

/// Its figures' names begin with `name`.
pub(crate) fn solve(table: &Table, inputs: &Modelling, name: &str) -> Result<(String, Finding)> {
    let Solved { file, notes, doubts, plots, mut scores, tables, account } = compute(table, inputs)?;
    scores.truncate(MOST_SCORES);
    let evaluation =
        Evaluation { scores, notes: [words::describe(inputs), notes].concat(), doubts, ..Evaluation::default() };
    let tables = tables.into_iter().filter(|table| !table.rows.is_empty()).collect();
    Ok((file, Finding { evaluation, figures: figures_of(name, plots), tables, account, data: Vec::new() }))
}

/// Such as `model`, `model_2` and `model_check`.
fn figures_of(name: &str, plots: Vec<Plot>) -> Vec<Figure> {
    let mut figures = Vec::<Figure>::new();
    for plot in plots {
        let stem = if plot.purpose == Purpose::Effect { name.to_owned() } else { format!("{name}_check") };
        let number = 1 + figures.iter().filter(|earlier| earlier.plot.purpose == plot.purpose).count();
        figures.push(Figure::new(if number == 1 { stem } else { format!("{stem}_{number}") }, plot));
    }
    figures
}

/// The plots become figures, and would swamp the numbers.
fn file_of(result: &impl Serialize) -> Result<String> {
    let mut fields = serde_json::json!(result);
    fields.as_object_mut().and_then(|fields| fields.shift_remove("plots"));
    pretty(&fields)
}

fn score(name: String, estimate: &Interval) -> Option<Score> {
    Some(Score { name, value: estimate.value?, low: estimate.low, high: estimate.high, baseline: None })
}

fn count(name: &str, value: usize) -> Score {
    Score { name: name.to_owned(), value: value as f64, low: None, high: None, baseline: None }
}

fn compute(table: &Table, inputs: &Modelling) -> Result<Solved> {
    Ok(match inputs {
        Modelling::Fit(inputs) => {
            let (fit, robustness) = models::fit_and_vary(table, inputs, &always)?;
            let term = |(name, it): (&String, &models::Estimate)| {
                score(metric_of("model.term", name), &it.mapped(|value| value))
            };
            let counts = [count("model.rows", fit.rows), count("model.units", fit.units)];
            Solved {
                file: file_of(&CheckedModel { fit: &fit, robustness: &robustness })?,
                scores: counts.into_iter().chain(fit.terms.iter().filter_map(term)).collect(),
                tables: tables::of_model(table, &fit, &robustness),
                account: account::of_model(table, inputs, &fit, &robustness),
                notes: [words::of_model(&fit), fit.notes, words::of_robustness(&robustness)].concat(),
                doubts: fit.doubts,
                plots: fit.plots,
            }
        }
        Modelling::Survival(inputs) => {
            let found = models::survival_curves(table, inputs, &always)?;
            let medians =
                found.curves.iter().filter_map(|(name, it)| score(metric_of("survival.median", name), &it.median));
            let scores = [count("survival.rows", found.rows)].into_iter().chain(medians).collect();
            let (file, tables) = (file_of(&found)?, tables::of_survival(&found));
            let account = account::of_survival(inputs, &found);
            Solved { file, scores, tables, account, notes: found.notes, doubts: found.doubts, plots: found.plots }
        }
        Modelling::Counts(inputs) => {
            let found = models::test_counts(table, inputs, &always)?;
            let ratio = found.odds_ratio.as_ref().and_then(|it| score("counts.odds_ratio".to_owned(), it));
            let scores = [count("counts.cases", found.cases as usize)].into_iter().chain(ratio).collect();
            let (file, tables) = (file_of(&found)?, tables::of_counts(table, inputs, &found));
            let account = account::of_counts(table, inputs, &found);
            Solved { file, scores, tables, account, notes: found.notes, doubts: found.doubts, plots: found.plots }
        }
        Modelling::Values(inputs) => {
            let found = models::test_values(table, inputs, &always)?;
            let estimate = found.estimate.as_ref().and_then(|it| score("test.estimate".to_owned(), it));
            let scores = [count("test.units", found.units)].into_iter().chain(estimate).collect();
            let (file, tables) = (file_of(&found)?, tables::of_values(&found));
            let account = account::of_values(table, inputs, &found);
            Solved { file, scores, tables, account, notes: found.notes, doubts: found.doubts, plots: found.plots }
        }
        Modelling::Curves(inputs) => {
            let found = models::compare_curves(table, inputs, &always)?;
            let differences = tables::differences(&found)
                .filter_map(|(name, it, _)| score(metric_of("curves.difference", &name), &it));
            let scores = [count("curves.units", found.units)].into_iter().chain(differences).collect();
            let (file, tables) = (file_of(&found)?, tables::of_curves(&found));
            let account = account::of_curves(table, inputs, &found);
            Solved { file, scores, tables, account, notes: found.notes, doubts: found.doubts, plots: found.plots }
        }
        Modelling::Screen(inputs) => {
            let found = models::screen(table, inputs, &always)?;
            let scores = vec![count("screen.tested", found.tested), count("screen.discoveries", found.discoveries)];
            let (file, tables) = (file_of(&found)?, tables::of_screen(&found));
            let account = account::of_screen(inputs, &found);
            Solved { file, scores, tables, account, notes: found.notes, doubts: found.doubts, plots: found.plots }
        }
        Modelling::Power(inputs) => {
            let found = models::power(inputs, &always)?;
            let powers = found.sizes.iter().filter_map(|(size, it)| score(metric_of("power.at", size), &it.power));
            let scores =
                found.units_needed.map(|it| count("power.units_needed", it)).into_iter().chain(powers).collect();
            let (file, tables) = (file_of(&found)?, tables::of_power(&found));
            let account = account::of_power(inputs, &found);
            Solved { file, scores, tables, account, notes: found.notes, doubts: found.doubts, plots: found.plots }
        }
    })
}
