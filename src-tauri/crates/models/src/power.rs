//! `model.power`: simulates a planned experiment, and analyses each run as `model.fit` would.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use study::{Label, ModelFamily, ModelInputs, PowerInputs, Result, Role, suggestion};
use verdict::{Column, Random, Table};

use crate::design::Coding;
use crate::fit::with_model;
use crate::formula::ModelFormula;
use crate::frame::Frame;
use crate::inference::{Interval, Target};
use crate::numerics::chance::share_interval;
use crate::numerics::{draw, logistic};
use crate::plot::{Layer, Mark, Plot, Purpose};
use crate::words::{ALPHA, MayGoOn, refusal};

const UNIT: &str = "unit";
const MOST_ROWS: usize = 20_000;
const MOST_SIMULATIONS: usize = 20_000;
const MOST_SIZES: usize = 30;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Power {
    /// The coefficient or the effect that was tested.
    pub term: String,
    pub alpha: f64,
    pub simulations: usize,
    /// The fewest units in each group, of those tried, that reach the power that was asked for. Null if none does.
    pub units_needed: Option<usize>,
    /// By the units in each group, in ascending order.
    pub sizes: IndexMap<String, PowerAt>,
    pub notes: Vec<String>,
    pub doubts: Vec<String>,
    pub plots: Vec<Plot>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PowerAt {
    /// In all groups together.
    pub units: usize,
    pub rows: usize,
    /// The share of experiments with p below alpha. Its interval is the simulation's own error.
    pub power: Interval,
    /// The share that also had no doubt.
    pub conclusive: f64,
    /// The share that could not be fitted, and so found nothing.
    pub failed: f64,
}

struct Plan<'a> {
    inputs: &'a PowerInputs,
    formula: ModelFormula,
    model: ModelInputs,
    groups: usize,
    visits: usize,
}

fn check(inputs: &PowerInputs) -> Result<()> {
    let is_share = |share: &f64| *share > 0.0 && *share < 1.0;
    let needs = |family, given: Option<f64>| {
        given.map_or(inputs.family != family, |it| inputs.family == family && it.is_normal() && it > 0.0)
    };
    let names: Vec<&String> = inputs.between.keys().chain(inputs.within.keys()).chain(&inputs.covariates).collect();
    let is_free =
        |(at, name): (usize, &&String)| !names[..at].contains(name) && ![UNIT, "y", "event"].contains(&name.as_str());
    let has_shares = inputs.shares.len() >= 3
        && inputs.shares.iter().all(is_share)
        && (inputs.shares.iter().sum::<f64>() - 1.0).abs() < 0.011;
    let rules = [
        (needs(ModelFamily::Gaussian, inputs.sd), "The family gaussian, and no other, needs an sd above zero."),
        (
            needs(ModelFamily::NegativeBinomial, inputs.theta),
            "The family negative_binomial, and no other, needs a theta above zero.",
        ),
        (
            if inputs.family == ModelFamily::Ordinal { has_shares } else { inputs.shares.is_empty() },
            "The family ordinal, and no other, needs three or more proportions, under shares, that add up to 1.",
        ),
        (
            inputs.event_share.is_none_or(|it| inputs.family == ModelFamily::Cox && it > 0.0 && it <= 1.0),
            "event_share is for cox, and lies above 0 and up to 1.",
        ),
        (inputs.power.iter().chain(&inputs.alpha).all(is_share), "power and alpha lie between 0 and 1."),
        (
            inputs.simulations.is_none_or(|it| (100..=MOST_SIMULATIONS).contains(&it)),
            "simulations lies from 100 to 20,000.",
        ),
        (inputs.units.len() <= MOST_SIZES && !inputs.units.contains(&0), "units lists up to 30 sizes above zero."),
        (
            inputs.coefficients.values().chain(inputs.unit_sd.values()).all(|value| value.is_finite()),
            "coefficients and unit_sd hold numbers.",
        ),
        (names.iter().enumerate().all(is_free), "Each column is named once, and none is named unit, y or event."),
        (
            inputs.between.values().chain(inputs.within.values()).all(|values| !values.is_empty()),
            "Each column lists its values.",
        ),
    ];
    rules
        .iter()
        .find(|(holds, _)| !holds)
        .map_or(Ok(()), |(_, hint)| Err(refusal("The planned experiment is not fully or rightly described.", *hint)))
}

fn numbers(name: &str, values: impl Iterator<Item = f64>) -> Result<Column> {
    Column::new(name, None, values.map(|value| value.to_string()))
}

impl Plan<'_> {
    /// The columns other than the outcome's.
    fn design(&self, each: usize, random: &mut Random) -> Result<Vec<Column>> {
        let (inputs, rows) = (self.inputs, 0..each * self.groups * self.visits);
        let (mut columns, mut period) =
            (vec![numbers(UNIT, rows.clone().map(|row| (row / self.visits + 1) as f64))?], 1);
        for (name, values) in inputs.within.iter().chain(&inputs.between) {
            columns.push(Column::new(
                name,
                None,
                rows.clone().map(|row| values[row / period % values.len()].to_string()),
            )?);
            period *= values.len();
        }
        for name in &inputs.covariates {
            let drawn: Vec<f64> = (0..each * self.groups).map(|_| random.normal()).collect();
            columns.push(numbers(name, rows.clone().map(|row| drawn[row / self.visits]))?);
        }
        for (at, column) in columns.iter_mut().enumerate() {
            let role = if column.kind == study::ColumnType::Number { Role::Measure } else { Role::Category };
            column.meaning.role = Some(if at == 0 { Role::Unit } else { role });
        }
        Ok(columns)
    }

    /// The predictors alone, with the first value of each factor as its reference.
    fn frame(&self, design: &[Column]) -> Result<(Frame, Coding)> {
        let rows = Table::of(design.to_vec()).rows();
        let table = Table::of(design.iter().cloned().chain([numbers("y", std::iter::repeat_n(0.0, rows))?]).collect());
        let formula = ModelFormula {
            outcome: crate::formula::Expression::Name("y".into()),
            strata: Vec::new(),
            ..self.formula.clone()
        };
        let frame =
            Frame::read(&table, &formula, &ModelInputs { family: ModelFamily::Gaussian, ..self.model.clone() })?;
        let coding = Coding::new(&frame.variables, &frame.fixed, false)?;
        Ok((frame, coding))
    }

    fn experiment(&self, each: usize, random: &mut Random) -> Result<Table> {
        let (inputs, mut columns) = (self.inputs, self.design(each, random)?);
        let (frame, coding) = self.frame(&columns)?;
        if let Some(name) =
            inputs.coefficients.keys().chain(inputs.unit_sd.keys()).find(|name| !coding.names.contains(name))
        {
            return Err(refusal(
                format!("The model has no coefficient \"{name}\"."),
                suggestion(name, coding.names.iter().map(String::as_str)),
            ));
        }
        let (design, mut linear) = (coding.matrix(&frame.variables, frame.rows.len()), frame.offset);
        for (name, column) in coding.names.iter().zip(design.each_column()) {
            let [mean, sd] =
                [&inputs.coefficients, &inputs.unit_sd].map(|values| values.get(name).copied().unwrap_or(0.0));
            for (linear, column) in linear.chunks_mut(self.visits).zip(column.chunks(self.visits)) {
                crate::numerics::add_scaled(linear, mean + sd * random.normal(), column);
            }
        }
        let end = -(-inputs.event_share.unwrap_or(1.0)).ln_1p();
        let outcome = |linear: &f64| match inputs.family {
            ModelFamily::Gaussian => linear + inputs.sd.unwrap_or(1.0) * random.normal(),
            ModelFamily::Binomial => f64::from(random.uniform() < logistic(*linear)),
            ModelFamily::Poisson | ModelFamily::NegativeBinomial => {
                let mean = linear.exp() * inputs.theta.map_or(1.0, |theta| draw::gamma(random, theta) / theta);
                draw::poisson(random, mean)
            }
            ModelFamily::Ordinal => {
                let latent = logistic(linear + (random.uniform().recip() - 1.0).ln());
                (1..inputs.shares.len()).filter(|&class| latent > inputs.shares[..class].iter().sum()).count() as f64
            }
            ModelFamily::Cox => (-random.uniform().ln() / linear.exp()).min(end),
        };
        let y: Vec<f64> = linear.iter().map(outcome).collect();
        if inputs.family == ModelFamily::Cox {
            columns.push(numbers("event", y.iter().map(|&time| f64::from(time < end)))?);
        }
        columns.push(numbers("y", y.into_iter())?);
        Ok(Table::of(columns))
    }

    fn power(&self, each: usize, simulations: usize, may_go_on: MayGoOn) -> Result<(PowerAt, Option<study::Failure>)> {
        let (mut found, mut conclusive, mut failed, mut failure) = (0.0, 0.0, 0.0, None);
        for run in 0..simulations {
            let table = self
                .experiment(each, &mut Random::new(self.inputs.seed.wrapping_mul(1 << 20).wrapping_add(run as u64)))?;
            let analysis = with_model(&table, &self.model, may_go_on, &|_, examined| {
                let target = Target::named(&examined.model.setup.coding, self.inputs.term.as_deref())?;
                Ok((target.test(&examined.model, may_go_on)?.0, examined.remarks.doubts.is_empty()))
            });
            may_go_on()?;
            match analysis {
                Ok((Some(p), is_clear)) if p < self.inputs.alpha.unwrap_or(ALPHA) => {
                    (found, conclusive) = (found + 1.0, conclusive + f64::from(is_clear))
                }
                Ok(_) => {}
                Err(cause) => (failed, failure) = (failed + 1.0, Some(cause)),
            }
        }
        let (all, units) = (simulations as f64, each * self.groups);
        let [low, high] = share_interval(found, all);
        let power = Interval::of([found / all, low, high]);
        Ok((
            PowerAt { units, rows: units * self.visits, power, conclusive: conclusive / all, failed: failed / all },
            failure,
        ))
    }
}

pub fn power(inputs: &PowerInputs, may_go_on: MayGoOn) -> Result<Power> {
    check(inputs)?;
    let combinations =
        |columns: &IndexMap<String, Vec<Label>>| columns.values().map(Vec::len).fold(1, usize::saturating_mul);
    let (groups, visits) = (combinations(&inputs.between), combinations(&inputs.within));
    let most = MOST_ROWS / groups.saturating_mul(visits);
    if inputs.units.iter().any(|&each| each > most) || most < 2 {
        return Err(refusal(
            format!("An experiment may have up to {MOST_ROWS} rows."),
            "Try fewer units, or fewer values.",
        ));
    }
    let formula = ModelFormula::parse(&inputs.formula)?;
    if !["y", "Surv(y, event)"].contains(&formula.outcome.to_string().as_str()) {
        return Err(refusal(
            "The outcome of a planned experiment is y.",
            "Write y ~ ..., or Surv(y, event) ~ ... for the family cox.",
        ));
    }
    let model = ModelInputs { formula: inputs.formula.clone(), family: inputs.family, ..ModelInputs::default() };
    let mut plan = Plan { inputs, formula, model, groups, visits };
    let trial = plan.design(most.min(50), &mut Random::new(0))?;
    let (frame, _) = plan.frame(&trial)?;
    let is_factor = |name: &str| {
        frame.variables.iter().any(|it| {
            it.is_factor() && (0..frame.sources.len()).any(|at| it.is_source(at) && frame.sources[at].name == name)
        })
    };
    let factors = inputs.between.iter().chain(&inputs.within).filter(|(name, _)| is_factor(name));
    plan.model.reference = factors.map(|(name, values)| (name.clone(), values[0].clone())).collect();
    let (_, coding) = plan.frame(&trial)?;
    let term = Target::named(&coding, inputs.term.as_deref())?.name(&coding).to_owned();

    let (simulations, wanted) = (inputs.simulations.unwrap_or(1000), inputs.power.unwrap_or(0.8));
    let (mut sizes, mut failure) = (BTreeMap::new(), None);
    let mut reaches = |each: usize, simulations: usize, is_kept: bool| {
        let (found, cause) = plan.power(each, simulations, may_go_on)?;
        let is_enough = found.power.value >= Some(wanted);
        failure = cause.filter(|_| found.failed == 1.0);
        sizes.extend(is_kept.then_some((each, found)));
        Ok(is_enough)
    };
    inputs.units.iter().try_for_each(|&each| reaches(each, simulations, true).map(drop))?;
    if inputs.units.is_empty() {
        // A tenth of the runs finds the order of magnitude, and then all of them close in to within 3%.
        let mut enough = 2;
        while enough < most && !reaches(enough, (simulations / 10).max(50), false)? {
            enough = (2 * enough).min(most);
        }
        let mut short = enough / 3;
        let mut is_reached = reaches(enough, simulations, true)?;
        while !is_reached && enough < most {
            (short, enough) = (enough, (enough + enough.div_ceil(2)).min(most));
            is_reached = reaches(enough, simulations, true)?;
        }
        while is_reached && enough - short > 1 + enough / 33 {
            let middle = short.midpoint(enough);
            *(if reaches(middle, simulations, true)? { &mut enough } else { &mut short }) = middle;
        }
    }
    if let Some(failure) = failure.filter(|_| sizes.values().all(|size| size.failed == 1.0)) {
        return Err(failure);
    }

    let needed = sizes.iter().find(|(_, size)| size.power.value >= Some(wanted));
    let mut notes =
        vec!["The power holds for the effect and the variance that were assumed, with no missing values.".to_owned()];
    notes.extend(needed.is_none().then(|| format!("No size that was tried reaches a power of {wanted}.")));
    let judged = needed.or(sizes.last_key_value()).map(|(_, size)| size);
    let is_doubted =
        judged.is_some_and(|size| size.power.value.is_some_and(|power| power > 0.2 && size.conclusive < 0.5 * power));
    let doubts = Vec::from_iter(is_doubted.then(|| {
        "Most of the simulated findings came with a doubt. Check that the formula holds each source of variation, as in \
         (1 | unit), or plan more units."
            .to_owned()
    }));
    let mut curve = Layer::new("", Mark::Intervals, []);
    sizes.iter().for_each(|(&each, size)| {
        curve.push(each as f64, size.power.value.unwrap_or(0.0), size.power.low, size.power.high)
    });
    let (layers, caption) =
        (vec![Layer::level(wanted, &curve.x), curve], "The bars are 95% intervals of the simulation's own error.");
    Ok(Power {
        plots: vec![Plot::new(
            Purpose::Effect,
            &format!("The power to find {term}"),
            caption,
            ["Units in each group", "Power"],
            layers,
        )],
        term,
        alpha: inputs.alpha.unwrap_or(ALPHA),
        simulations,
        units_needed: needed.map(|(&each, _)| each),
        sizes: sizes.iter().map(|(each, size)| (each.to_string(), size.clone())).collect(),
        notes,
        doubts,
    })
}
