//! `model.screen`: one model for each of many outcomes. Those that have the same rows share one factorisation.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::Serialize;
use study::{ColumnType, Correction, INDEPENDENT_ROWS, ModelFamily, ModelInputs, Result, Role, ScreenInputs};
use verdict::numbers::order;
use verdict::{Column, Table};

use crate::checks::{dependence, fitted, of_design, of_fit};
use crate::design::Coding;
use crate::formula::{Expression, ModelFormula};
use crate::frame::{Frame, Grouping, Reader, Response, Source, with_cases};
use crate::inference::{Estimate, Target};
use crate::numerics::{distinct, picked};
use crate::plot::{Layer, Mark, Plot, Purpose};
use crate::solve::Setup;
use crate::words::{ALPHA, MayGoOn, Remarks, refusal};

/// The name of the outcome in the formula of a wide table.
const OUTCOME: &str = ".";
/// The search for dependence looks at so many outcomes, and heeds what it finds in a quarter of them.
const EXAMINED: usize = 24;
const MOST_SETUPS: usize = 64;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Screen {
    /// The coefficient or the effect that was tested.
    pub term: String,
    pub false_discovery_rate: f64,
    /// The outcomes that have a p.
    pub tested: usize,
    /// Those whose `q` is below the rate.
    pub discoveries: usize,
    /// In ascending order of p, and then those that have none.
    pub outcomes: IndexMap<String, Screened>,
    pub notes: Vec<String>,
    pub doubts: Vec<String>,
    pub plots: Vec<Plot>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Screened {
    /// Absent for an effect of several coefficients. Its interval is for this outcome alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    pub p: Option<f64>,
    /// Benjamini and Hochberg's adjusted p.
    pub q: Option<f64>,
    pub rows: usize,
    /// What is doubtful in this outcome's fit, or why it has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
}

/// The predictors of every row, and where each outcome's values lie.
struct Layout<'a> {
    /// Without the columns of outcomes.
    design: Table,
    frame: Frame,
    formula: ModelFormula,
    model: ModelInputs,
    /// Each outcome's name, and its column or its positions in the frame.
    outcomes: Vec<(String, Option<&'a Column>, Vec<usize>)>,
}

impl<'a> Layout<'a> {
    fn of(table: &'a Table, formula: ModelFormula, inputs: &ScreenInputs) -> Result<Self> {
        let is_wide = formula.outcome.names().contains(&OUTCOME);
        if matches!(inputs.family, ModelFamily::Ordinal | ModelFamily::Cox)
            || is_wide == inputs.by.is_some()
            || !(is_wide || inputs.outcomes.is_empty())
        {
            let hint = "For outcomes in columns, write . ~ group. For a long table, write value ~ group and name by. Use any family but ordinal and cox.";
            return Err(refusal("The formula, the family, outcomes and by do not fit together.", hint));
        }
        let (family, reference, unit) = (inputs.family, inputs.reference.clone(), inputs.unit.clone());
        let model = ModelInputs { family, reference, unit, ..ModelInputs::default() };
        if let Some(by) = &inputs.by {
            let (frame, source) =
                (Frame::read(table, &formula, &model)?, Source::read(table.column(by)?, table.rows()));
            let (values, levels) = (picked(&source.values, &frame.rows), distinct(source.values.iter().copied()));
            let mut outcomes: Vec<_> = levels.iter().map(|&level| (source.text(level), None, Vec::new())).collect();
            for (position, value) in values.into_iter().enumerate().filter(|(_, value)| !value.is_nan()) {
                outcomes[levels.partition_point(|&level| level < value)].2.push(position);
            }
            return Ok(Self { design: table.clone(), frame, formula, model, outcomes });
        }
        let used: HashSet<&str> = formula
            .outcome
            .names()
            .into_iter()
            .chain(formula.predictor_names())
            .chain(inputs.unit.as_deref())
            .collect();
        let listed: HashSet<&str> = inputs.outcomes.iter().map(String::as_str).collect();
        let could_be =
            |it: &Column| it.kind == ColumnType::Number && it.role().is_none_or(|role| role == Role::Measure);
        let is_outcome = |it: &&Column| {
            !used.contains(it.name.as_str())
                && if listed.is_empty() { could_be(it) } else { listed.contains(it.name.as_str()) }
        };
        let (columns, others): (Vec<&Column>, Vec<&Column>) = table.columns().iter().partition(is_outcome);
        if columns.len() < listed.len().max(1) {
            inputs.outcomes.iter().try_for_each(|name| table.column(name).map(drop))?;
            return Err(refusal(
                "The outcomes are not columns outside the formula.",
                "List numeric columns under outcomes.",
            ));
        }
        // The frame needs some outcome, which each real one then replaces.
        let stand_in = Column::new(OUTCOME, Some(ColumnType::Number), (0..table.rows()).map(|_| "1"))?;
        let design =
            Table::of(others.into_iter().cloned().chain([stand_in]).collect()).made_from(table, 0..table.rows());
        let plain = ModelFormula { outcome: Expression::Name(OUTCOME.into()), ..formula.clone() };
        let frame = Frame::read(&design, &plain, &ModelInputs { family: ModelFamily::Gaussian, ..model.clone() })?;
        let outcomes = columns.into_iter().map(|column| (column.name.clone(), Some(column), Vec::new())).collect();
        Ok(Self { design, frame: Frame { family, ..frame }, formula, model, outcomes })
    }

    /// An outcome's positions in the frame, and its values there.
    fn read(&self, outcome: usize) -> Result<(Vec<usize>, Response)> {
        let (_, own, positions) = &self.outcomes[outcome];
        let Some(own) = *own else { return Ok((positions.clone(), self.frame.response.at(positions))) };
        let column = |name: &str| if name == OUTCOME { Ok(own) } else { self.design.column(name) };
        let mut reader = Reader::new(&column, self.design.rows());
        let (response, rows) = (Response::read(&mut reader, &self.formula.outcome, &self.model)?, &self.frame.rows);
        let is_present = |&at: &usize| {
            reader.sources.iter().all(|it| !it.values[rows[at]].is_nan()) && response.trials.get(rows[at]) != Some(&0.0)
        };
        let positions: Vec<usize> = (0..rows.len()).filter(is_present).collect();
        let response = response.at(&picked(rows, &positions));
        if !response.values.iter().all(|value| value.high.abs() < 1e100) {
            return Err(refusal(
                format!("{} has no usable value in some row.", self.formula.outcome),
                "For counts that may be zero, write log(. + 1).",
            ));
        }
        Ok((positions, response))
    }

    /// What outcomes must have in common to share a setup.
    fn key(&self, positions: &[usize]) -> Vec<u64> {
        if self.outcomes[0].1.is_some() {
            return positions.iter().map(|&position| position as u64).collect();
        }
        let (frame, mut key) = (&self.frame, Vec::new());
        for source in &frame.sources[frame.outcome_sources..] {
            key.extend(positions.iter().map(|&position| source.values[frame.rows[position]].to_bits()));
        }
        key.extend(positions.iter().map(|&position| frame.offset[position].to_bits()));
        key
    }

    /// The remarks on the design, and the names of the units that errors must be taken over.
    fn examine(&self, may_go_on: MayGoOn) -> Result<(Remarks, Vec<String>)> {
        let (mut seen, mut examined) = ([(); 3].map(|()| IndexMap::<String, usize>::new()), 0);
        for outcome in (0..self.outcomes.len()).step_by(self.outcomes.len().div_ceil(EXAMINED).max(1)) {
            let setup = self.read(outcome).and_then(|(positions, response)| {
                Setup::new(Frame { response, ..self.frame.at(&positions) }, may_go_on)
            });
            let model = setup.as_ref().ok().and_then(|setup| fitted(setup, &[], may_go_on).ok());
            may_go_on()?;
            let Some((mut model, _)) = model else { continue };
            let says_rows = self.model.unit.as_deref() == Some(INDEPENDENT_ROWS);
            let (mut remarks, found) =
                (of_design(&self.design, model.setup), dependence(&self.design, &mut model, says_rows, may_go_on)?);
            remarks.add(found.remarks);
            let all = [remarks.notes, remarks.doubts, found.clusters.into_iter().map(|cluster| cluster.name).collect()];
            seen.iter_mut()
                .zip(all)
                .for_each(|(counts, own)| own.into_iter().for_each(|it| *counts.entry(it).or_default() += 1));
            examined += 1;
        }
        let [notes, doubts, clusters] = seen
            .map(|counts| counts.into_iter().filter(|(_, count)| 4 * count >= examined).map(|(it, _)| it).collect());
        Ok((Remarks { notes, doubts }, clusters))
    }

    fn grouping(&self, name: &str) -> Result<Grouping> {
        let mut known = self.frame.random.iter().map(|(_, grouping)| grouping).chain(&self.frame.cluster);
        let of_column =
            || Ok(Grouping { name: name.to_owned(), levels: self.design.column(name)?.labels(&self.frame.rows) });
        known.find(|grouping| grouping.name == name).cloned().map_or_else(of_column, Ok)
    }
}

pub fn screen(table: &Table, inputs: &ScreenInputs, may_go_on: MayGoOn) -> Result<Screen> {
    let rate = inputs.false_discovery_rate.unwrap_or(ALPHA);
    if !(rate > 0.0 && rate < 1.0) {
        return Err(refusal(
            format!("The false discovery rate is {rate}."),
            "Give a share between 0 and 1, such as 0.05.",
        ));
    }
    let (formula, mut notes) = (ModelFormula::parse(&inputs.formula)?, Vec::new());
    let listed = inputs.outcomes.iter().map(String::as_str).collect();
    let table = with_cases(table, &[formula.outcome.names(), formula.predictor_names(), listed].concat(), &mut notes)?;
    let layout = Layout::of(&table, formula, inputs)?;
    let coding = Coding::new(&layout.frame.variables, &layout.frame.fixed, false)?;
    let target = Target::named(&coding, inputs.term.as_deref())?;
    let (mut remarks, clusters) = layout.examine(may_go_on)?;
    remarks.notes.splice(0..0, notes);
    let clusters = clusters.iter().map(|name| layout.grouping(name)).collect::<Result<Vec<_>>>()?;

    let mut setups = HashMap::<Vec<u64>, Setup>::new();
    let mut test = |outcome: usize| {
        let (positions, response) = layout.read(outcome)?;
        let key = layout.key(&positions);
        let mut setup = setups.remove(&key).map_or_else(|| Setup::new(layout.frame.at(&positions), may_go_on), Ok)?;
        setup.frame.response = response;
        let clusters: Vec<Grouping> = clusters.iter().map(|cluster| cluster.at(&positions)).collect();
        let found = fitted(&setup, &clusters, may_go_on).and_then(|(model, remarks)| {
            let (p, estimate) = target.test(&model, may_go_on)?;
            Ok(Screened {
                estimate,
                p,
                q: None,
                rows: positions.len(),
                doubts: [of_fit(&model).doubts, remarks.doubts].concat(),
            })
        });
        if setups.len() < MOST_SETUPS || positions.len() == layout.frame.rows.len() {
            setups.insert(key, setup);
        }
        found
    };
    let (mut results, mut first_failure) = (Vec::new(), None);
    for outcome in 0..layout.outcomes.len() {
        let found: Result<Screened> = test(outcome);
        may_go_on()?;
        results.push(found.unwrap_or_else(|failure| {
            let doubts = vec![format!("{} {}", failure.message, failure.hint)];
            first_failure.get_or_insert(failure);
            Screened { doubts, ..Screened::default() }
        }));
    }

    let chances: Vec<f64> = results.iter().filter_map(|result| result.p).collect();
    if chances.is_empty() {
        return Err(first_failure.unwrap_or_else(|| {
            refusal(
                "No outcome can be tested.",
                "Check that the outcomes vary, and that the term is not collinear with others.",
            )
        }));
    }
    let adjusted = verdict::adjusted(&chances, Correction::BenjaminiHochberg);
    results.iter_mut().filter(|result| result.p.is_some()).zip(adjusted).for_each(|(result, q)| result.q = Some(q));
    let found: Vec<&Screened> = results.iter().filter(|result| result.q.is_some_and(|q| q < rate)).collect();
    let (discoveries, doubted) = (found.len(), found.iter().filter(|result| !result.doubts.is_empty()).count());
    if chances.len() < results.len() {
        remarks.notes.push(format!(
            "{} outcomes could not be tested, and do not count in the correction.",
            results.len() - chances.len()
        ));
    }
    if doubted > 0 {
        let list = if 4 * doubted > discoveries { &mut remarks.doubts } else { &mut remarks.notes };
        list.push(format!(
            "{doubted} of the {discoveries} discoveries have doubts of their own. Read those before you rely on them."
        ));
    }
    let (term, plots) = (target.name(&coding).to_owned(), plots(&results, target.name(&coding), rate));
    let ascending = order(&results.iter().map(|result| result.p.unwrap_or(f64::INFINITY)).collect::<Vec<_>>());
    let outcomes =
        ascending.into_iter().map(|at| (layout.outcomes[at].0.clone(), std::mem::take(&mut results[at]))).collect();
    Ok(Screen {
        term,
        false_discovery_rate: rate,
        tested: chances.len(),
        discoveries,
        outcomes,
        notes: remarks.notes,
        doubts: remarks.doubts,
        plots,
    })
}

fn plots(results: &[Screened], term: &str, rate: f64) -> Vec<Plot> {
    const BINS: usize = 20;
    let volcano = |name: &str, is_discovery: bool| {
        let own = results.iter().filter(|result| result.q.is_some_and(|q| (q < rate) == is_discovery));
        let (x, y): (Vec<f64>, Vec<f64>) =
            own.filter_map(|it| Some((it.estimate?.value, -it.p?.max(1e-300).log10()))).unzip();
        if is_discovery { Layer::new(name, Mark::Points, x.into_iter().zip(y)) } else { Layer::scatter(name, &x, &y) }
    };
    let mut counts = [0.0; BINS];
    results
        .iter()
        .filter_map(|result| result.p)
        .for_each(|p| counts[((p * BINS as f64) as usize).min(BINS - 1)] += 1.0);
    let steps = (0..=BINS).map(|bin| (bin as f64 / BINS as f64, counts[bin.min(BINS - 1)]));
    let layers = vec![Layer::new("", Mark::Steps, steps), Layer::level(verdict::mean(&counts), &[0.0, 1.0])];
    let caption = "With no effect at all they lie along the line. True effects add a peak at zero.";
    let mut plots = vec![Plot::new(Purpose::Diagnostic, "The distribution of p", caption, ["p", "Outcomes"], layers)];
    if results.iter().any(|result| result.estimate.is_some()) {
        let caption = format!(
            "Each point is an outcome, and the discoveries are at a false discovery rate of {rate}. Of the others, up to 2,000 are shown."
        );
        let layers = vec![volcano("Others", false), volcano("Discoveries", true)];
        plots.insert(0, Plot::new(Purpose::Effect, "Volcano plot", &caption, [term, "-log10 p"], layers));
    }
    plots
}
