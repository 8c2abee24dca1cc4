//! A formula's variables on the rows that have them all: what R calls a model frame.

mod curves;
mod reader;
mod response;
mod source;
mod variable;

use std::borrow::Cow;
use std::rc::Rc;

use study::{ModelFamily, ModelInputs, Result, Role};
use verdict::{Levels, Table, quoted};

pub use self::reader::Reader;
pub use self::response::Response;
pub use self::source::{Kind, Source};
use self::variable::Draft;
pub use self::variable::Variable;
use crate::formula::{Expression, ModelFormula, Terms};
use crate::numerics::{picked, products};
use crate::words::refusal;

/// Terms, each a list of positions among the frame's variables.
#[derive(Clone)]
pub struct Part {
    pub terms: Vec<Vec<usize>>,
    pub intercept: bool,
}

/// A name for a partition of the frame's rows.
#[derive(Clone)]
pub struct Grouping {
    pub name: String,
    pub levels: Levels,
}

#[derive(Clone)]
pub struct Frame {
    pub family: ModelFamily,
    pub sources: Rc<[Source]>,
    /// The sources of the outcome, which come first.
    pub outcome_sources: usize,
    /// The table's rows that it holds.
    pub rows: Vec<usize>,
    pub response: Response,
    pub variables: Vec<Variable>,
    pub fixed: Part,
    pub random: Vec<(Part, Grouping)>,
    /// One level, if there are none.
    pub strata: Levels,
    /// The unit that the inputs or `cluster()` state.
    pub cluster: Option<Grouping>,
    pub weights: Vec<f64>,
    pub offset: Vec<f64>,
}

/// The table with a row for each case, unless its column of counts is among the `used` ones.
pub fn with_cases<'a>(table: &'a Table, used: &[&str], notes: &mut Vec<String>) -> Result<Cow<'a, Table>> {
    if table.with_role(Role::Count).all(|column| used.contains(&column.name.as_str())) {
        return Ok(Cow::Borrowed(table));
    }
    let used: Vec<String> = used.iter().map(ToString::to_string).collect();
    verdict::repeated_by_count(table.clone(), &used, notes).map(Cow::Owned)
}

impl Frame {
    /// The formula of `inputs` is not looked at.
    pub fn read(table: &Table, formula: &ModelFormula, inputs: &ModelInputs) -> Result<Self> {
        check_parts(table, formula, inputs)?;
        let column = |name: &str| table.column(name);
        let mut reader = Reader::new(&column, table.rows());
        let response = Response::read(&mut reader, &formula.outcome, inputs)?;
        let outcome_sources = reader.sources.len();
        if outcome_sources == 0 {
            return Err(refusal(
                format!("The outcome {} names no column.", formula.outcome),
                "Write it to the left of the tilde.",
            ));
        }

        let mut drafts: Vec<Draft> = Vec::new();
        let mut part = |terms: &Terms| -> Result<Part> {
            let mut place = |&variable: &usize| {
                let name = terms.variables[variable].to_string();
                if let Some(known) = drafts.iter().position(|draft| draft.name() == name) {
                    return Ok(known);
                }
                drafts.push(Draft::read(&mut reader, &terms.variables[variable], &inputs.reference)?);
                Ok(drafts.len() - 1)
            };
            let placed = terms.list.iter().map(|term| term.iter().map(&mut place).collect());
            Ok(Part { terms: placed.collect::<Result<_>>()?, intercept: terms.intercept })
        };
        let fixed = part(&formula.fixed)?;
        let varying = formula.random.iter().map(|it| part(&it.terms)).collect::<Result<Vec<_>>>()?;

        let unit = inputs.unit.as_deref().map(|name| verdict::stated_unit(table, name)).transpose()?.flatten();
        let clusters = unit.map_or_else(|| formula.clusters.clone(), |unit| vec![Expression::Name(unit.name.clone())]);
        let weights = Vec::from_iter(inputs.weights.clone().map(Expression::Name));
        let mut read = |all: &[Expression]| -> Result<Vec<Draft>> {
            all.iter().map(|it| Draft::read(&mut reader, it, &inputs.reference)).collect()
        };
        let groupings = formula.random.iter().map(|it| read(&it.grouping)).collect::<Result<Vec<_>>>()?;
        let (strata, clusters, offsets, weights) =
            (read(&formula.strata)?, read(&clusters)?, read(&formula.offsets)?, read(&weights)?);
        for expression in formula.offsets.iter().cloned().chain(inputs.weights.clone().map(Expression::Name)) {
            reader.number(&expression)?;
        }
        let sources = reader.sources;
        let is_factor = |name: &String| {
            let is_outcome = sources[..outcome_sources].iter().any(|source| source.name == *name);
            let named = |draft: &Draft| draft.is_factor() && draft.name().contains(name.as_str());
            (is_outcome && inputs.family == ModelFamily::Binomial) || drafts.iter().any(named)
        };
        if let Some(name) = inputs.reference.keys().find(|name| !is_factor(name)) {
            let hint = "Give the column the role category in the codebook, or write it inside factor().";
            return Err(refusal(format!("reference names \"{name}\", which is no factor of the formula."), hint));
        }

        let weight = |row: usize| weights.first().map_or(1.0, |weights| weights.values()[row].high);
        let counts = |&row: &usize| weight(row) != 0.0 && response.trials.get(row) != Some(&0.0);
        let is_complete = |&row: &usize| sources.iter().all(|source| !source.values[row].is_nan());
        let rows: Vec<usize> = (0..table.rows()).filter(is_complete).filter(counts).collect();
        let outcome = formula.outcome.to_string();
        let computed = drafts.iter().chain(groupings.iter().flatten()).chain(&strata).chain(&clusters).chain(&offsets);
        for (name, values) in computed.map(|it| (it.name(), it.values())).chain([(&outcome[..], &response.values[..])])
        {
            if let Some(&row) = rows.iter().find(|&&row| !(0.0..1e100).contains(&values[row].high.abs())) {
                return Err(refusal(
                    format!("{name} has no usable value in row {}.", table.row_number(row)),
                    "Look for a division by zero, an overflow, or the logarithm or root of zero or a negative number.",
                ));
            }
        }
        if let Some(&row) = rows.iter().find(|&&row| weight(row) < 0.0) {
            let message = format!("The weight of row {} is negative.", table.row_number(row));
            return Err(refusal(message, "Correct that cell, or exclude the row."));
        }
        if rows.is_empty() {
            let names: Vec<&str> = sources.iter().map(|source| source.name.as_str()).collect();
            let message = format!("No row has a value in all of {}.", quoted(&names));
            return Err(refusal(message, "Leave out the column with the most gaps."));
        }

        let grouping = |parts: &[Draft]| {
            let of = |draft: &Draft| Levels::of(rows.iter().map(|&row| (draft.values()[row].high + 0.0).to_bits()));
            let levels = parts.iter().fold(Levels::of(rows.iter().map(|_| ())), |so_far, it| so_far.crossed(&of(it)));
            let names: Vec<&str> = parts.iter().map(|draft| draft.name().trim_matches('`')).collect();
            Grouping { name: names.join(":"), levels }
        };
        Ok(Self {
            family: inputs.family,
            outcome_sources,
            response: response.at(&rows),
            variables: drafts.into_iter().map(|draft| draft.finish(&sources, &rows)).collect(),
            fixed,
            random: varying.into_iter().zip(groupings.iter().map(|parts| grouping(parts))).collect(),
            strata: grouping(&strata).levels,
            cluster: (!clusters.is_empty()).then(|| grouping(&clusters)),
            weights: rows.iter().map(|&row| weight(row)).collect(),
            offset: rows.iter().map(|&row| offsets.iter().map(|offset| offset.values()[row].high).sum()).collect(),
            sources: sources.into(),
            rows,
        })
    }

    /// Some of its rows. The factors keep all their levels.
    pub fn at(&self, positions: &[usize]) -> Self {
        Self {
            family: self.family,
            sources: self.sources.clone(),
            outcome_sources: self.outcome_sources,
            rows: picked(&self.rows, positions),
            response: self.response.at(positions),
            variables: self.variables.iter().map(|variable| variable.at(positions)).collect(),
            fixed: self.fixed.clone(),
            random: self.random.iter().map(|(part, grouping)| (part.clone(), grouping.at(positions))).collect(),
            strata: self.strata.at(positions),
            cluster: self.cluster.as_ref().map(|cluster| cluster.at(positions)),
            weights: picked(&self.weights, positions),
            offset: picked(&self.offset, positions),
        }
    }

    /// Each row's weight, times its trials.
    pub fn prior_weights(&self) -> Vec<f64> {
        if self.response.trials.is_empty() {
            self.weights.clone()
        } else {
            products(&self.weights, &self.response.trials)
        }
    }

    /// Whether weights make a row stand for several cases.
    pub fn has_frequencies(&self) -> bool {
        self.family != ModelFamily::Gaussian
            && self.response.trials.is_empty()
            && self.weights.iter().all(|weight| weight.fract() == 0.0)
            && self.weights.iter().any(|&weight| weight > 1.0)
    }

    /// The positions of the variables of the fixed terms.
    pub fn predictors(&self) -> Vec<usize> {
        (0..self.variables.len()).filter(|at| self.fixed.terms.iter().any(|term| term.contains(at))).collect()
    }

    /// The positions of their sources.
    pub fn predictor_sources(&self) -> Vec<usize> {
        let used: Vec<usize> = self.predictors().iter().flat_map(|&at| self.variables[at].node.sources()).collect();
        (0..self.sources.len()).filter(|source| used.contains(source)).collect()
    }

    /// Whether a variable only tells units or blocks apart, so that its coefficients are of no interest.
    pub fn is_nuisance(&self, variable: usize) -> bool {
        let names_units = |&at: &usize| matches!(self.sources[at].meaning.role, Some(Role::Unit | Role::Block));
        self.variables[variable].node.sources().iter().any(names_units)
    }

    /// Whether each level of each random effect lies within one of these, so that the model takes them as independent.
    pub fn holds_groups(&self, levels: &Levels) -> bool {
        self.random.iter().all(|(_, grouping)| grouping.levels.is_within(levels))
    }

    pub fn values_of(&self, source: usize) -> Vec<f64> {
        picked(&self.sources[source].values, &self.rows)
    }
}

impl Grouping {
    pub fn at(&self, positions: &[usize]) -> Self {
        Self { name: self.name.clone(), levels: self.levels.at(positions) }
    }
}

fn check_parts(table: &Table, formula: &ModelFormula, inputs: &ModelInputs) -> Result<()> {
    let (family, predictors) = (inputs.family, formula.predictor_names());
    if !formula.random.is_empty() && matches!(family, ModelFamily::Cox | ModelFamily::Ordinal) {
        let hint = "Name the subject under unit, so that the errors count each once.";
        return Err(refusal("Cox and ordinal models take no random effects.", hint));
    }
    if !formula.strata.is_empty() && family != ModelFamily::Cox {
        return Err(refusal("Only a Cox model takes strata().", "Add that column as a factor."));
    }
    if !inputs.order.is_empty() && family != ModelFamily::Ordinal {
        return Err(refusal("Only an ordinal model takes order.", "To set a factor's first level, use reference."));
    }
    let outcomes = formula.outcome.names();
    if let Some(name) = outcomes.first().filter(|name| outcomes.len() == 1 && predictors.contains(name)) {
        let message = format!("The formula uses \"{name}\", which is what it should explain.");
        return Err(refusal(message, "Write it in terms of the other columns."));
    }
    // With the time at risk as an offset, a count of events is a rate.
    if family != ModelFamily::Cox && formula.offsets.is_empty() {
        let explained =
            |failure| study::Failure { hint: "Use the family cox, with Surv(time, event).".into(), ..failure };
        outcomes.iter().try_for_each(|name| verdict::check_uncensored(table, name)).map_err(explained)?;
    }
    Ok(())
}
