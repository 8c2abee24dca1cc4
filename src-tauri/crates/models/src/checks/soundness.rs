//! Faults of a design and of a fit: lost rows, collinear terms, no convergence, singular variances and separation.

use study::ModelFamily;
use verdict::{Levels, Table, quoted};

use crate::frame::Frame;
use crate::inference::Model;
use crate::numerics::chance::Hypergeometric;
use crate::numerics::{Matrix, distinct};
use crate::solve::Setup;
use crate::words::{ALPHA, Remarks};

/// The usual limit of the variance inflation factor.
const COLLINEAR: f64 = 10.0;

pub fn of_design(table: &Table, setup: &Setup) -> Remarks {
    let (frame, mut remarks) = (&setup.frame, lost_rows(&setup.frame));
    for source in &frame.sources[..frame.outcome_sources] {
        let share = table.column(&source.name).map_or(0.0, |column| column.substituted);
        remarks.doubts.extend(verdict::too_many_substituted(&source.name, share));
    }
    for variable in frame.predictors().into_iter().map(|at| &frame.variables[at]) {
        let values = distinct(variable.numbers());
        let sources = variable.node.sources();
        let is_open = sources.iter().all(|&at| variable.is_source(at) && frame.sources[at].meaning.role.is_none());
        if let [reference, ..] = variable.levels() {
            let label = sources.first().map(|&at| frame.sources[at].meaning.level(&reference.name));
            let label = label.filter(|it| *it != reference.name).map(|it| format!(" ({it})")).unwrap_or_default();
            remarks.notes.push(format!("The reference level of {} is {}{label}.", variable.name, reference.name));
        } else if is_open && variable.is_number() && (3..=6).contains(&values.len()) {
            let (name, count) = (&variable.name, values.len());
            remarks.notes.push(format!(
                "{name} has {count} values and enters as a quantity. To compare them, write factor({name})."
            ));
        }
    }
    let aliased: Vec<&str> =
        setup.basis.aliased.iter().map(|(column, _)| setup.coding.names[*column].as_str()).collect();
    if !aliased.is_empty() {
        remarks.doubts.push(format!(
            "The terms are collinear: {} cannot be estimated apart from the others, which now carry that effect too. Leave out a term \
             that repeats another, or merge the levels that have empty cells.",
            quoted(&aliased)
        ));
    }
    let inflated = nearly_collinear(setup).unwrap_or_default();
    if !inflated.is_empty() {
        remarks.doubts.push(format!(
            "{} are nearly collinear with other terms (variance inflation above {COLLINEAR}), so their separate effects are \
             poorly estimated. Keep one of the terms that go together, or combine them.",
            quoted(&inflated)
        ));
    }
    remarks
}

pub fn lost_rows(frame: &Frame) -> Remarks {
    let (mut remarks, all) = (Remarks::default(), frame.sources.first().map_or(0, |source| source.values.len()));
    let is_lost: Vec<bool> =
        (0..all).map(|row| frame.sources.iter().any(|source| source.values[row].is_nan())).collect();
    let lost = is_lost.iter().filter(|&&it| it).count();
    if lost == 0 {
        return remarks;
    }
    let gappy: Vec<&str> = frame
        .sources
        .iter()
        .filter(|it| it.values.iter().any(|value| value.is_nan()))
        .map(|it| it.name.as_str())
        .collect();
    remarks.notes.push(format!("{lost} of {all} rows were excluded for missing values in {}.", quoted(&gappy)));
    let mut worst: Option<(f64, String)> = None;
    for source in (0..frame.outcome_sources).chain(frame.predictor_sources()).map(|at| &frame.sources[at]) {
        let levels = distinct(source.values.iter().copied());
        for &level in levels.iter().filter(|_| levels.len() <= if source.is_label() { 20 } else { 6 }) {
            let mut counts = [[0.0; 2]; 2];
            for (value, &is_lost) in source.values.iter().zip(&is_lost).filter(|(value, _)| !value.is_nan()) {
                counts[usize::from(*value != level)][usize::from(!is_lost)] += 1.0;
            }
            let [own, others] = counts.map(|[lost, kept]| 100.0 * lost / (lost + kept));
            let chance = if own > others + 10.0 { Hypergeometric::new(counts).chance() } else { 1.0 };
            let chance = chance * (levels.len() - usize::from(levels.len() == 2)) as f64;
            if chance < worst.as_ref().map_or(ALPHA / 2.0, |worst| worst.0) {
                let (name, level) = (&source.name, source.shown(level));
                worst = Some((
                    chance,
                    format!("{own:.0}% of those where \"{name}\" is {level}, and {others:.0}% of the others"),
                ));
            }
        }
    }
    remarks.doubts.extend(worst.map(|(_, shares)| {
        format!(
            "Rows were lost unevenly to missing values: {shares}. Those that remain may not be comparable. Find out why the \
             values are missing, or leave out the column that has the gaps."
        )
    }));
    remarks
}

/// By the generalised variance inflation of the main effects (Fox and Monette 1992). Terms that share a column, as a number
/// and its square do, count as one.
fn nearly_collinear(setup: &Setup) -> Option<Vec<String>> {
    let Setup { frame, coding, basis, .. } = setup;
    let mains: Vec<_> =
        coding.blocks.iter().filter(|it| it.variables.len() == 1 && !frame.is_nuisance(it.variables[0])).collect();
    let sources: Vec<Vec<usize>> =
        mains.iter().map(|block| frame.variables[block.variables[0]].node.sources()).collect();
    let pairs = (0..mains.len()).flat_map(|one| (0..one).map(move |other| (one, other)));
    let sets = Levels::linked(
        mains.len(),
        pairs.filter(|&(one, other)| sources[one].iter().any(|it| sources[other].contains(it))),
    );
    if sets.count < 2 {
        return None;
    }
    let (mut centred, mut owners) = (Matrix::zeros(frame.rows.len(), 0), Vec::new());
    for (block, &set) in mains.iter().zip(&sets.codes) {
        // A factor that stands in for the intercept has one column too many to be centred.
        let width = frame.variables[block.variables[0]].levels().len();
        for column in
            block.columns.clone().skip(usize::from(width == block.columns.len())).filter(|&it| !basis.is_aliased(it))
        {
            centred.push_column(&verdict::numbers::standardised(basis.design.column(column)));
            owners.push(set);
        }
    }
    let gram = centred.transposed_times(&centred);
    let inverse = gram.clone().cholesky()?.inverse();
    let is_inflated = |set: u32| {
        let own: Vec<usize> = (0..owners.len()).filter(|&at| owners[at] == set).collect();
        let [first, second] =
            [&gram, &inverse].map(|it| it.part(&own, &own).cholesky().map_or(0.0, |it| it.log_determinant()));
        first + second > own.len() as f64 * COLLINEAR.ln()
    };
    Some(
        mains
            .iter()
            .zip(&sets.codes)
            .filter(|(_, set)| is_inflated(**set))
            .map(|(block, _)| block.name.clone())
            .collect(),
    )
}

pub fn of_fit(model: &Model) -> Remarks {
    let (solution, mut remarks) = (&model.solution, Remarks::default());
    if model.is_separated {
        let names =
            model.setup.names().into_iter().enumerate().filter(|(at, _)| model.runs_away(&model.function_of(*at)));
        remarks.doubts.push(format!(
            "The outcome is predicted perfectly in some rows (separation), so {} can grow without limit, and Wald's test \
             means nothing there. Merge the levels that have no events, or only events, or use an exact test of the counts.",
            quoted(&names.map(|(_, name)| name).collect::<Vec<_>>())
        ));
    } else if !solution.converged {
        remarks.doubts.push("The fit did not converge. Use fewer terms, or simpler random effects.".into());
    }
    if solution.scale == 0.0 {
        remarks.doubts.push(
            "The model fits every row exactly, so no test applies. Check that no term is computed from the outcome."
                .into(),
        );
    }
    remarks.notes.extend(heavy_tails(model));
    for component in solution.components.iter().filter(|component| component.is_singular) {
        let name = &component.grouping;
        remarks.doubts.push(match &component.names[..] {
            [only] => format!(
                "The fit is singular: the variance of {only} between the values of \"{name}\" is estimated as zero, so the \
                 data cannot show how much they differ. Add levels or, if the design does not call for it, leave that term out."
            ),
            _ => format!(
                "The fit is singular: among the effects of \"{name}\" a variance is zero or a correlation perfect. Write || \
                 for |, or leave out a random slope."
            ),
        });
    }
    remarks
}

fn heavy_tails(model: &Model) -> Option<String> {
    let solution = &model.solution;
    let squares = || solution.scores.iter().zip(&solution.weights).map(|(score, weight)| score * score / weight);
    let rows = solution.scores.len() as f64;
    let excess = rows * squares().map(|it| it * it).sum::<f64>() / squares().sum::<f64>().powi(2) - 3.0;
    // Normal residuals are four standard errors short of this, and lighter tails than these do little harm.
    let is_heavy = model.setup.frame.family == ModelFamily::Gaussian && excess > (4.0 * (24.0 / rows).sqrt()).max(2.0);
    is_heavy.then(|| {
        format!("The residuals have heavy tails (excess kurtosis {excess:.1}), so a few rows have much weight.")
    })
}
