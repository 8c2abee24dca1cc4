//! Whether each finding of a model holds under a fixed set of other reasonable analyses.

use indexmap::IndexMap;
use serde::Serialize;
use study::{ModelFamily, ModelInputs, Result, with_digits};
use verdict::numbers::{order, ranks};
use verdict::{Table, mean};

use crate::checks::{Examined, estimate_again, fitted, without_unit};
use crate::fit::{ModelFit, record, with_model};
use crate::frame::Frame;
use crate::inference::{Allowance, MOST_TESTED, Model, Target, effect_test};
use crate::numerics::{Wide, deviation};
use crate::solve::Setup;
use crate::words::{ALPHA, MayGoOn};

/// The multiplications that the refits of one kind may take together: a few seconds.
const MOST_WORK: f64 = 5e9;
const FEWEST_REFITS: usize = 2;
const MOST_REFITS: usize = 1000;
const MOST_NAMED: usize = 10;
const MOST_TOLD: usize = 4;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Robustness {
    /// What was tried, in words.
    pub alternatives: Vec<String>,
    /// By coefficient, as in the model's `terms`.
    pub terms: IndexMap<String, Finding>,
    /// By effect, as in the model's table of type II.
    pub effects: IndexMap<String, Finding>,
    pub units: usize,
    /// How many of them were left out in turn: all, or the most influential.
    pub units_left_out: usize,
    pub notes: Vec<String>,
    /// One for each significant finding that an alternative overturns.
    pub doubts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// Of a coefficient.
    pub value: Option<f64>,
    pub p: f64,
    /// Under every alternative, p stays on its side of 0.05 and, if below, the sign stays too.
    pub holds: bool,
    /// The alternatives that applied to it.
    pub tried: usize,
    pub overturned: usize,
    /// The least and the greatest under them. Ranks have another scale, and do not count for the value.
    pub value_range: Option<[f64; 2]>,
    pub p_range: [f64; 2],
    /// The first ten.
    pub overturned_by: Vec<Alternative>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Alternative {
    /// Such as `without row 12`.
    pub name: String,
    pub value: Option<f64>,
    /// Null if the finding cannot be estimated then.
    pub p: Option<f64>,
}

struct Trial<'a> {
    original: &'a Setup,
    findings: Vec<(Target, Finding)>,
    may_go_on: MayGoOn<'a>,
}

impl Trial<'_> {
    /// The variables that a finding is about, with those that it interacts with.
    fn variables_of(&self, target: Target) -> Vec<usize> {
        let coding = &self.original.coding;
        let own = match target {
            Target::Coefficient(column) => coding.blocks.iter().find(|block| block.columns.contains(&column)),
            Target::Effect(term) => coding.blocks.get(term),
        };
        own.into_iter()
            .flat_map(|own| coding.containing(own).chain([own]))
            .flat_map(|block| block.variables.clone())
            .collect()
    }

    /// `other` is None if the model could not be fitted. Findings about the `dropped` variables are passed over.
    fn judge(&mut self, name: &str, other: Option<&Model>, dropped: &[usize], has_same_scale: bool) -> Result<()> {
        (self.may_go_on)()?;
        for at in 0..self.findings.len() {
            let target = self.findings[at].0;
            if self.variables_of(target).iter().any(|variable| dropped.contains(variable)) {
                continue;
            }
            let (value, p) = match (target, other) {
                (_, None) => (None, None),
                (Target::Coefficient(column), Some(other)) => {
                    estimate_again(self.original, column, other).map_or((None, None), |it| (Some(it.value), it.p))
                }
                (Target::Effect(_), Some(other)) => {
                    let term = other
                        .setup
                        .coding
                        .blocks
                        .iter()
                        .position(|block| block.name == target.name(&self.original.coding));
                    let test = term.and_then(|term| effect_test(other, term, self.may_go_on).ok()).flatten();
                    (None, test.map(|test| test.p))
                }
            };
            let finding = &mut self.findings[at].1;
            let widen = |range: &mut [f64; 2], value: f64| *range = [range[0].min(value), range[1].max(value)];
            p.into_iter().for_each(|p| widen(&mut finding.p_range, p));
            finding
                .value_range
                .iter_mut()
                .zip(value.filter(|_| has_same_scale))
                .for_each(|(range, value)| widen(range, value));
            let is_reversed = value.zip(finding.value).is_some_and(|(now, before)| now * before < 0.0);
            let holds = if finding.p < ALPHA {
                p.is_some_and(|p| p < ALPHA) && !is_reversed
            } else {
                p.is_none_or(|p| p >= ALPHA)
            };
            (finding.holds, finding.tried, finding.overturned) =
                (finding.holds && holds, finding.tried + 1, finding.overturned + usize::from(!holds));
            if !holds && finding.overturned <= MOST_NAMED {
                finding.overturned_by.push(Alternative { name: name.to_owned(), value, p });
            }
        }
        (self.may_go_on)()
    }

    fn refit(
        &mut self,
        name: &str,
        frame: Frame,
        examined: &Examined,
        dropped: &[usize],
        has_same_scale: bool,
    ) -> Result<()> {
        let setup = Setup::new(frame, self.may_go_on).ok();
        let other = setup.as_ref().and_then(|setup| fitted(setup, &examined.clusters, self.may_go_on).ok());
        self.judge(name, other.as_ref().map(|(model, _)| model), dropped, has_same_scale)
    }
}

/// Ranks with the values' own mean and spread, so that zero keeps about its meaning in an interaction.
fn as_ranks(values: &[f64]) -> Vec<Wide> {
    let own = ranks(values);
    let (centre, middle, stretch) = (mean(values), mean(&own), deviation(values) / deviation(&own));
    own.iter().map(|rank| (centre + stretch * (rank - middle)).into()).collect()
}

/// The frame with its gaussian outcome in ranks or, in other families, its quantities. None if it has no such thing.
fn ranked(frame: &Frame) -> Option<(&'static str, Frame)> {
    let mut ranked = frame.clone();
    if frame.family == ModelFamily::Gaussian {
        let shifted: Vec<f64> =
            frame.response.numbers().iter().zip(&frame.offset).map(|(value, offset)| value - offset).collect();
        (ranked.response.values, ranked.offset) = (as_ranks(&shifted), vec![0.0; shifted.len()]);
        return Some(("with the outcome in ranks", ranked));
    }
    let quantities = ranked.variables.iter_mut().filter(|it| it.is_number() && it.partition().count > 2);
    let changed = quantities.map(|variable| variable.values = as_ranks(&variable.numbers())).count();
    (changed > 0).then_some(("with the quantities in ranks", ranked))
}

/// The units, with those first that move some coefficient most, up or down, by the linear approximation.
fn by_influence(examined: &Examined) -> Vec<usize> {
    let (model, units) = (&examined.model, examined.units());
    let mut places = vec![f64::INFINITY; units.count];
    for coefficient in model.tested() {
        let ascending = order(&model.bearing(&units, &model.function_of(coefficient)).shifts());
        ascending
            .iter()
            .enumerate()
            .for_each(|(at, &unit)| places[unit] = places[unit].min(at.min(units.count - 1 - at) as f64));
    }
    order(&places)
}

/// A model, and how its findings stand up.
pub fn fit_and_vary(table: &Table, inputs: &ModelInputs, may_go_on: MayGoOn) -> Result<(ModelFit, Robustness)> {
    with_model(table, inputs, may_go_on, &|table, examined| {
        Ok((record(table, inputs, &examined, may_go_on)?, try_alternatives(table, examined, may_go_on)?))
    })
}

fn try_alternatives(table: &Table, mut examined: Examined, may_go_on: MayGoOn) -> Result<Robustness> {
    let (setup, units, tested) = (examined.model.setup, examined.units(), examined.model.tested());
    let (frame, coding) = (&setup.frame, &setup.coding);
    let effects = (0..coding.blocks.len())
        .filter(|&term| coding.blocks[term].columns.clone().any(|column| tested.contains(&column)));
    let mut trial = Trial { original: setup, findings: Vec::new(), may_go_on };
    for target in tested.iter().copied().map(Target::Coefficient).chain(effects.map(Target::Effect)) {
        let (value, p) = match target {
            Target::Coefficient(column) => {
                Some(examined.model.coefficient(column)).map_or((None, None), |it| (Some(it.value), it.p))
            }
            Target::Effect(_) => (None, target.test(&examined.model, may_go_on)?.0),
        };
        let (value_range, overturned_by) = (value.map(|value| [value; 2]), Vec::new());
        trial.findings.extend(p.map(|p| {
            (
                target,
                Finding { value, p, holds: true, tried: 0, overturned: 0, value_range, p_range: [p; 2], overturned_by },
            )
        }));
    }
    // A likelihood ratio refits the model for each effect.
    let fits = if frame.family == ModelFamily::Gaussian || setup.is_mixed() { 1 } else { 1 + coding.blocks.len() };
    let refits = ((MOST_WORK / (setup.work() * fits as f64)) as usize).min(MOST_REFITS);
    let refits = if refits < FEWEST_REFITS { 0 } else { refits };
    let (mut alternatives, mut notes) = (Vec::new(), Vec::new());
    if tested.len() == MOST_TESTED {
        notes.push(format!("Only the first {MOST_TESTED} coefficients were followed."));
    }

    let left_out: Vec<usize> = match refits {
        _ if units.count <= refits => (0..units.count).collect(),
        0 => Vec::new(),
        _ => by_influence(&examined)[..refits].to_vec(),
    };
    let is_sandwich = |allowance: &Allowance| matches!(allowance, Allowance::Units(_));
    let has_sandwich = examined.model.allowances.iter().any(is_sandwich);
    for &unit in &left_out {
        let smaller = without_unit(setup, &units, unit, &examined.clusters, may_go_on).ok();
        let mut other = smaller.as_ref().and_then(|(setup, clusters)| fitted(setup, clusters, may_go_on).ok());
        // Robust errors are an alternative of their own, which one refit in twenty would bring in by chance.
        other.iter_mut().for_each(|(model, _)| model.allowances.retain(|it| has_sandwich || !is_sandwich(it)));
        trial.judge(
            &format!("without {}", examined.unit_name(table, unit)),
            other.as_ref().map(|(model, _)| model),
            &[],
            true,
        )?;
    }
    let which = match left_out.len() == units.count {
        true => format!("without each of the {} units in turn", units.count),
        false => {
            format!("without each of the {} most influential of the {} units in turn", left_out.len(), units.count)
        }
    };
    alternatives.extend((refits > 0).then_some(which));
    notes.extend((refits == 0).then(|| "The model is too large to be fitted again under other choices.".to_owned()));
    notes.extend(
        frame.has_frequencies().then(|| "A row was left out with all the cases that its weight stands for.".to_owned()),
    );

    if frame.holds_groups(&units) && !(frame.has_frequencies() && examined.unit.is_none()) {
        examined.model.allow_for_units(&units);
        alternatives.push("with cluster-robust standard errors".to_owned());
        trial.judge("with robust standard errors", Some(&examined.model), &[], true)?;
    } else {
        notes.push("Robust standard errors do not apply, since no one column makes the rows independent.".into());
    }
    match ranked(frame) {
        _ if refits == 0 => {}
        Some((name, ranked)) => {
            alternatives.push(name.to_owned());
            trial.refit(name, ranked, &examined, &[], false)?;
        }
        None => notes.push("Ranks do not apply, since the model has no continuous variable.".into()),
    }

    let sources = frame.predictor_sources();
    let variables_of = |source: &usize| {
        frame
            .predictors()
            .into_iter()
            .filter(|&at| frame.variables[at].node.sources().contains(source))
            .collect::<Vec<_>>()
    };
    // A unit or a block belongs to the design, and is no choice of the analyst's.
    let is_covariate = |(_, own): &(&usize, Vec<usize>)| {
        let has_other_finding =
            trial.findings.iter().any(|(target, _)| trial.variables_of(*target).iter().all(|it| !own.contains(it)));
        has_other_finding && own.iter().all(|&variable| !frame.is_nuisance(variable))
    };
    let covariates: Vec<_> = sources.iter().map(|source| (source, variables_of(source))).filter(is_covariate).collect();
    for (&source, dropped) in covariates.iter().map(|(source, dropped)| (*source, dropped)).take(refits) {
        let mut smaller = frame.clone();
        smaller.fixed.terms.retain(|term| term.iter().all(|variable| !dropped.contains(variable)));
        let name = format!("without the covariate {}", frame.sources[source].name);
        trial.refit(&name, smaller, &examined, dropped, true)?;
        alternatives.push(name);
    }
    notes.extend(
        (refits > 0 && covariates.len() > refits)
            .then(|| format!("The table is large, so only the first {refits} covariates were dropped.")),
    );

    let (mut terms, mut effects, mut doubts) = (IndexMap::new(), IndexMap::new(), Vec::new());
    for (target, finding) in trial.findings {
        let name = target.name(coding);
        // An effect that is one coefficient has had its doubt.
        let is_repeated = matches!(target, Target::Effect(_))
            && matches!(Target::named(coding, Some(name)), Ok(Target::Coefficient(_)));
        if !finding.holds && finding.p < ALPHA && !is_repeated {
            let named = finding.overturned_by.iter().take(MOST_TOLD).map(|other| {
                other.name.clone() + &other.p.map(|p| format!(" (p = {})", with_digits(p, 2))).unwrap_or_default()
            });
            let what = if matches!(target, Target::Effect(_)) { "type II test of" } else { "coefficient" };
            let (overturned, tried, named) = (finding.overturned, finding.tried, named.collect::<Vec<_>>().join("; "));
            doubts.push(format!(
                "The {what} {name} is not significant under {overturned} of {tried} alternatives: {named}."
            ));
        }
        if matches!(target, Target::Effect(_)) { &mut effects } else { &mut terms }.insert(name.to_owned(), finding);
    }
    Ok(Robustness { alternatives, terms, effects, units: units.count, units_left_out: left_out.len(), notes, doubts })
}
