//! `groups.survival`: Kaplan-Meier curves, and the log-rank test between them.

use indexmap::IndexMap;
use serde::Serialize;
use study::{ModelFamily, ModelInputs, Result, SurvivalInputs};
use verdict::{Levels, Table};

use super::independence::independence_doubts;
use crate::checks::{ChiSquared, lost_rows, proportionality};
use crate::formula::{ModelFormula, number_text};
use crate::frame::{Frame, Variable, with_cases};
use crate::inference::{Interval, Model};
use crate::lifetimes::{Lifetimes, Step};
use crate::numerics::chance::{chi_squared, exceeded_by, ratio};
use crate::numerics::{Matrix, add_scaled, distinct, dot};
use crate::plot::{Layer, Mark, Plot, Purpose};
use crate::solve::Setup;
use crate::words::{ALPHA, MayGoOn, refusal};

const MOST_CURVES: usize = 30;
const MOST_STEPS: usize = 1000;
const FEW_EVENTS: f64 = 10.0;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Survival {
    /// By R's names, such as `sex=1`, or `all`.
    pub curves: IndexMap<String, SurvivalCurve>,
    /// Null for one curve.
    pub log_rank: Option<ChiSquared>,
    pub rows: usize,
    pub rows_set_aside: usize,
    pub notes: Vec<String>,
    pub doubts: Vec<String>,
    pub plots: Vec<Plot>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SurvivalCurve {
    /// As the codebook shows it.
    pub label: String,
    pub rows: usize,
    pub events: usize,
    /// The events that it would have if all curves were one.
    pub expected: f64,
    /// Null where the curve, or a limit of its band, does not fall to a half.
    pub median: Interval,
    /// The survival at each of the times that were asked for. Null after the last follow-up.
    pub survival: IndexMap<String, Interval>,
    /// The number at risk at round times, for the table under a figure.
    pub at_risk: IndexMap<String, usize>,
}

/// The survival and its pointwise limits on the logarithm, as R has them.
fn usual_band(step: &Step) -> [f64; 3] {
    let stretch = if step.survival > 0.0 { (exceeded_by(ALPHA / 2.0) * step.variance.sqrt()).exp() } else { f64::NAN };
    [step.survival, step.survival / stretch, (step.survival * stretch).clamp(0.0, 1.0)]
}

/// R's lower limit is too high after few events, where that on the logarithm of the hazard takes its place.
fn band(step: &Step) -> [f64; 3] {
    let [survival, low, high] = usual_band(step);
    [survival, low.min(survival.powf(((survival / low).ln() / -survival.ln()).exp())), high]
}

/// The first time at which a curve is at or below a half. If it stays at a half for a while, the middle of that.
fn median(steps: &[Step], part: usize) -> f64 {
    let below = |limit: f64| steps.iter().find(|step| usual_band(step)[part] < limit).map(|step| step.time);
    below(0.5 + 1e-9).map_or(f64::NAN, |first| first.midpoint(below(0.5 - 1e-9).unwrap_or(first)))
}

/// Each group's expected events, and the test.
fn log_rank(frame: &Frame, members: &[Vec<usize>]) -> (Vec<f64>, Option<ChiSquared>) {
    let size = members.len();
    let (mut expected, mut excess, mut covariance) = (vec![0.0; size], vec![0.0; size], Matrix::zeros(size, size));
    let mut strata = vec![vec![Vec::new(); size]; frame.strata.count];
    for (group, positions) in members.iter().enumerate() {
        positions.iter().for_each(|&at| strata[frame.strata.codes[at] as usize][group].push(at));
    }
    for stratum in &strata {
        let groups: Vec<Lifetimes> =
            stratum.iter().map(|positions| Lifetimes::of(&frame.response, positions)).collect();
        for time in distinct(groups.iter().flat_map(|group| group.events.iter().copied())) {
            let (at_risk, events): (Vec<f64>, Vec<f64>) =
                groups.iter().map(|it| (it.at_risk(time), it.events_at(time))).unzip();
            let (all, ended): (f64, f64) = (at_risk.iter().sum(), events.iter().sum());
            add_scaled(&mut expected, ended / all, &at_risk);
            add_scaled(&mut excess, 1.0, &events);
            let spread = ended * (all - ended) / (all * (all - 1.0).max(1.0));
            covariance.add_square(-spread / all, &at_risk);
            (0..size).for_each(|group| covariance[(group, group)] += spread * at_risk[group]);
        }
    }
    add_scaled(&mut excess, -1.0, &expected);
    let (values, vectors) = covariance.eigen();
    let largest = values.iter().fold(0.0, |largest, value| value.max(largest));
    let parts = values.iter().zip(vectors.each_column()).filter(|(value, _)| **value > 1e-10 * largest);
    let parts: Vec<f64> = parts.map(|(value, vector)| dot(vector, &excess).powi(2) / value).collect();
    let (statistic, df) = (parts.iter().sum(), parts.len());
    // Where a group expects few events the statistic's tail is long, and an F distribution follows it better.
    let fewest =
        expected.iter().filter(|&&events| events > 0.0).fold(f64::INFINITY, |fewest, events| events.min(fewest));
    let p = chi_squared(statistic, df as f64);
    let p =
        if fewest < FEW_EVENTS { p.max(ratio(statistic / df as f64, df as f64, 4.0 * fewest * df as f64)) } else { p };
    (expected, (size > 1 && df > 0).then_some(ChiSquared { statistic, df, p }))
}

/// Each curve's name and label, and its positions in the frame.
fn curves_of(frame: &Frame) -> Result<Vec<([String; 2], Vec<usize>)>> {
    let variables: Vec<&Variable> = frame.predictors().into_iter().map(|at| &frame.variables[at]).collect();
    let groups =
        variables.iter().fold(Levels::of(frame.rows.iter().map(|_| ())), |so_far, it| so_far.crossed(&it.partition()));
    if groups.count > MOST_CURVES {
        let message = format!("The formula makes {} curves, and at most {MOST_CURVES} can be compared.", groups.count);
        return Err(refusal(message, "Divide a quantity with a comparison, such as age > 65, or fit a Cox model."));
    }
    let mut firsts = groups.firsts();
    let key = |at: usize| variables.iter().map(|variable| variable.values[at].high).collect::<Vec<_>>();
    firsts.sort_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));
    let curve = |first: usize| {
        let part = |variable: &&Variable| {
            let value = variable.values[first].high;
            let level =
                variable.levels().get(value as usize).map_or_else(|| number_text(value), |level| level.name.clone());
            let source = (0..frame.sources.len()).find(|&it| variable.is_source(it)).map(|it| &frame.sources[it]);
            let name = format!("{}={level}", variable.name);
            let is_named = |it: &&crate::frame::Source| variable.is_factor() || !it.meaning.levels.is_empty();
            (name.clone(), source.filter(is_named).map_or(name, |source| source.meaning.level(&level)))
        };
        let (names, labels): (Vec<String>, Vec<String>) = variables.iter().map(part).unzip();
        let words = [names, labels].map(|parts| if parts.is_empty() { "all".to_owned() } else { parts.join(", ") });
        (words, (0..frame.rows.len()).filter(|&at| groups.codes[at] == groups.codes[first]).collect())
    };
    Ok(firsts.into_iter().map(curve).collect())
}

fn round_times(last: f64) -> Vec<f64> {
    let power = 10f64.powf((last / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0].map(|it| it * power).into_iter().find(|step| 6.0 * step > last).unwrap_or(1.0);
    (0..6).map(|at| f64::from(at) * step).filter(|&time| time <= last).collect()
}

pub fn survival_curves(table: &Table, inputs: &SurvivalInputs, may_go_on: MayGoOn) -> Result<Survival> {
    let (formula, mut notes) = (ModelFormula::parse(&inputs.formula)?, Vec::new());
    if !formula.offsets.is_empty() || !formula.clusters.is_empty() || !formula.random.is_empty() {
        return Err(refusal(
            "Survival curves take only groups and strata().",
            "For more, fit a Cox model with model.fit.",
        ));
    }
    let table = with_cases(table, &[formula.outcome.names(), formula.predictor_names()].concat(), &mut notes)?;
    let as_cox = ModelInputs { family: ModelFamily::Cox, ..ModelInputs::default() };
    let frame = Frame::read(&table, &formula, &as_cox)?;
    let (words, members): (Vec<_>, Vec<_>) = curves_of(&frame)?.into_iter().unzip();
    let (expected, log_rank) = log_rank(&frame, &members);
    let marks = round_times(verdict::extent(frame.response.numbers()).1);

    let (mut curves, mut layers) = (IndexMap::new(), Vec::new());
    for (([name, label], positions), expected) in words.into_iter().zip(&members).zip(expected) {
        may_go_on()?;
        let lifetimes = Lifetimes::of(&frame.response, positions);
        let (steps, last) = (lifetimes.steps(), lifetimes.exits[positions.len() - 1]);
        let at = |time: f64| match steps[..steps.partition_point(|step| step.time <= time)].last() {
            Some(step) if time <= last || step.survival == 0.0 => band(step),
            // With no event yet, the limit is the exact one for those who were followed so long.
            None if time <= last => [1.0, (ALPHA / 2.0).powf(lifetimes.at_risk(time).recip()), 1.0],
            _ => [f64::NAN; 3],
        };
        let mut line = Layer::new(&label, Mark::Steps, []);
        line.push(0.0f64.min(lifetimes.exits[0]), 1.0, Some(1.0), Some(1.0));
        for time in steps.iter().step_by(steps.len().div_ceil(MOST_STEPS).max(1)).map(|step| step.time).chain([last]) {
            let Interval { value, low, high } = Interval::of(at(time));
            line.push(time, value.unwrap_or(f64::NAN), low, high);
        }
        let censored = distinct(
            positions.iter().filter(|&&it| !frame.response.spells[it].0).map(|&it| frame.response.values[it].high),
        );
        layers.extend([
            line,
            Layer::scatter(&label, &censored, &censored.iter().map(|&time| at(time)[0]).collect::<Vec<_>>()),
        ]);
        let curve = SurvivalCurve {
            label,
            rows: positions.len(),
            events: lifetimes.events.len(),
            expected,
            median: Interval::of([0, 1, 2].map(|part| median(&steps, part))),
            survival: inputs.times.iter().map(|&time| (time.to_string(), Interval::of(at(time)))).collect(),
            at_risk: marks.iter().map(|&time| (number_text(time), lifetimes.at_risk(time) as usize)).collect(),
        };
        curves.insert(name, curve);
    }

    let mut remarks = frame.response.remarks.clone();
    notes.push(
        "A curve's interval is by Greenwood's formula on the log scale, with the log-log lower limit where that is lower.".into(),
    );
    remarks.notes.splice(0..0, notes);
    remarks.add(lost_rows(&frame));
    let remedy = "Fit a Cox model with that column as its unit.";
    remarks.doubts.extend(independence_doubts(&table, &formula, &as_cox, remedy, may_go_on)?);
    let (rows, title) = (frame.rows.len(), frame.response.title.clone());
    let setup = Setup::new(frame, may_go_on).ok();
    let model = setup.as_ref().and_then(|setup| Model::new(setup, may_go_on).ok());
    may_go_on()?;
    if model.as_ref().and_then(proportionality).is_some_and(|found| found.doubt.is_some()) {
        let doubt = "The hazards are not proportional, so the log-rank test can miss a difference, and one curve need not \
                     be the better throughout. Compare survival at fixed times.";
        remarks.doubts.push(doubt.into());
    }
    if log_rank.is_some() && curves.values().any(|curve| curve.expected < 2.0) {
        let doubt = "A group expects fewer than two events, too few for the log-rank test. Merge groups, or follow more subjects.";
        remarks.doubts.push(doubt.into());
    }
    let caption = "Kaplan-Meier curves with pointwise 95% bands. The points mark censored times.";
    let plots = vec![Plot::new(Purpose::Effect, "Survival", caption, [&title, "Survival probability"], layers)];
    Ok(Survival {
        curves,
        log_rank,
        rows,
        rows_set_aside: table.rows() - rows,
        notes: remarks.notes,
        doubts: remarks.doubts,
        plots,
    })
}
