//! Whether hazards are proportional: the score test of coefficients that change with time (Grambsch and Therneau 1994),
//! with time on the scale of the Kaplan-Meier curve, as in R's `cox.zph`.

use indexmap::IndexMap;
use serde::Serialize;
use verdict::{mean, quoted};

use crate::inference::Model;
use crate::lifetimes::Lifetimes;
use crate::numerics::chance::chi_squared;
use crate::numerics::{Matrix, add_scaled, dot};
use crate::plot::{Layer, Plot, Purpose};
use crate::solve::RiskSets;

const MOST_PLOTS: usize = 6;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ChiSquared {
    pub statistic: f64,
    pub df: usize,
    pub p: f64,
}

pub struct Proportionality {
    /// By term, and `GLOBAL` for all together.
    pub tests: IndexMap<String, ChiSquared>,
    pub doubt: Option<String>,
    pub plots: Vec<Plot>,
}

/// None if there are too few times of events to tell.
pub fn proportionality(model: &Model) -> Option<Proportionality> {
    let (setup, solution) = (model.setup, &model.solution);
    let (frame, size) = (&setup.frame, solution.parameters.len());
    let all = Lifetimes::of(&frame.response, &(0..frame.rows.len()).collect::<Vec<_>>());
    let steps = all.steps();
    let ended_before =
        |time: f64| steps[..steps.partition_point(|step| step.time < time)].last().map_or(0.0, |it| 1.0 - it.survival);
    let middle = mean(&all.events.iter().map(|&time| ended_before(time)).collect::<Vec<_>>());

    let (sets, mut score) = (RiskSets::new(&setup.basis.columns, frame), vec![0.0; size]);
    let [mut shared, mut information] = [(); 2].map(|()| Matrix::zeros(size, size));
    let (mut times, mut residuals) = (Vec::new(), Matrix::zeros(size, 0));
    sets.sweep(&solution.linear, &mut |_, moment| {
        let clock = ended_before(moment.time) - middle;
        add_scaled(&mut score, clock, &moment.likelihood.gradient);
        shared.add_scaled(clock, &moment.likelihood.information);
        information.add_scaled(clock * clock, &moment.likelihood.information);
        for &row in moment.events {
            times.push(moment.time);
            residuals.push_column(
                &sets.row(row).iter().zip(&moment.centre).map(|(own, mean)| own - mean).collect::<Vec<_>>(),
            );
        }
    });
    information.add_scaled(-1.0, &solution.by_model().between(&shared));

    // A design column's direction among the parameters.
    let weighted = setup.basis.design.mapped(&|column| crate::numerics::products(column, &frame.weights));
    let directions = setup.basis.columns.transposed_times(&weighted);
    let test = |directions: &Matrix| {
        let score = directions.apply_transposed(&score);
        let statistic = dot(&score, &information.between(directions).cholesky()?.solve(&score));
        Some(ChiSquared { statistic, df: score.len(), p: chi_squared(statistic, score.len() as f64) })
    };
    let mut tests = IndexMap::new();
    for block in &setup.coding.blocks {
        let kept: Vec<usize> = block.columns.clone().filter(|&column| !setup.basis.is_aliased(column)).collect();
        let own = directions.part(&(0..size).collect::<Vec<_>>(), &kept);
        tests.extend(test(&own).filter(|test| test.df > 0).map(|test| (block.name.clone(), test)));
    }
    let global = test(&Matrix::identity(size)).filter(|_| steps.len() > 2 && !model.is_separated)?;
    let least = tests.values().map(|test| test.p).fold(1.0, f64::min);
    let doubt = (global.p.min(least * tests.len() as f64) < 0.02).then(|| {
        let changing: Vec<&String> = tests.iter().filter(|(_, test)| test.p <= least.max(0.01)).map(|(name, _)| name).collect();
        format!(
            "The hazards are not proportional: the effect of {} changes with time, so its ratio is only an average. Put a \
             factor that is only adjusted for in strata(), or compare survival at fixed times.",
            quoted(&changing)
        )
    });
    tests.insert("GLOBAL".into(), global);

    let plot = |coefficient: usize| {
        let scaled = residuals.apply_transposed(&solution.by_model().apply(&model.function_of(coefficient)));
        let (value, name) = (solution.coefficients[coefficient], &setup.coding.names[coefficient]);
        let local: Vec<f64> = scaled.iter().map(|residual| value + times.len() as f64 * residual).collect();
        Plot::new(
            Purpose::Diagnostic,
            &format!("The effect of {name} over time"),
            "Scaled Schoenfeld residuals. With proportional hazards they show no trend about the line, which is the estimate.",
            [&frame.response.title, "Log hazard ratio"],
            vec![Layer::scatter("", &times, &local), Layer::level(value, &times)],
        )
    };
    Some(Proportionality { tests, doubt, plots: model.tested().into_iter().take(MOST_PLOTS).map(plot).collect() })
}
