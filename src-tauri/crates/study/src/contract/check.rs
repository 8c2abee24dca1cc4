//! Reading a contract and checking it. Every refusal names the field.

use serde_json::Value;

use super::{CAPABILITIES, Capability, Contract, Scale, Step, plain_metric};
use crate::{Code, Criterion, Failure, Result, invalid_field};

const MOST_CANDIDATES: usize = 10_000;
const MOST_JOB_SECONDS: u64 = 365 * 24 * 3600;
const MOST_JOB_MEBIBYTES: u64 = 1 << 30;

fn refusal(code: Code, field: &str, cause: impl std::fmt::Display, hint: impl Into<String>) -> Failure {
    Failure::new(code, format!("{field}: {cause}"), hint)
}

/// A hint that offers the nearest of the known names, and lists them.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 30;
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&given.to_lowercase(), &name.to_lowercase());
    let nearest = known.iter().filter(|name| likeness(name) > 0.65).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let listed = known[..known.len().min(MOST_LISTED)].join(", ");
    match nearest {
        Some(name) => format!("Did you mean {name}? The choices are: {listed}."),
        None if known.is_empty() => "There are none to choose from.".to_owned(),
        None => format!("The choices are: {listed}."),
    }
}

pub fn is_plain_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
}

fn normalised(metric: &str) -> String {
    metric.trim().to_lowercase().replace(['.', '_'], "")
}

impl Contract {
    /// Reads YAML, of which JSON is a part, and checks it. It knows of no installed plugin.
    pub fn parse(text: &str) -> Result<Self> {
        Self::from_text(text)?.checked()
    }

    /// From an object or from text, to be checked once its plugins are pinned.
    pub fn unchecked(given: Value) -> Result<Self> {
        match given {
            Value::String(text) => Self::from_text(&text),
            object => Self::from_value(object),
        }
    }

    fn from_text(text: &str) -> Result<Self> {
        // Without this, YAML 1.1 would read `y: y`, a column's usual name, as a boolean.
        let options = serde_saphyr::options! { strict_booleans: true };
        let value = serde_saphyr::from_str_with_options(text, options).map_err(|cause| {
            Failure::new(
                Code::InvalidContract,
                format!("The contract is not valid YAML or JSON: {cause}"),
                "Correct the syntax. An operator such as >= needs quotes.",
            )
        })?;
        Self::from_value(value)
    }

    fn from_value(value: Value) -> Result<Self> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let path = error.path().to_string();
            let (code, hint) = if path.starts_with("capability_constraints") {
                (Code::InvalidConstraint, "Give each capability a list of {when: {...}, require: {...}}.")
            } else {
                (Code::InvalidContract, "The manual's page on contracts lists every field.")
            };
            refusal(code, if path == "." { "contract" } else { &path }, error.into_inner(), hint)
        })
    }

    /// Checks all that needs no data, and gives each metric its producer's spelling.
    pub fn checked(mut self) -> Result<Self> {
        if self.objective.trim().is_empty() {
            return Err(invalid_field("objective", "it is empty", "Say what the study is for."));
        }
        self.check_criteria()?;
        self.check_inputs()?;
        self.check_limits()?;
        for (index, step) in self.steps.iter().enumerate() {
            self.check_step(&format!("steps[{index}]"), step)?;
        }
        self.check_constraints()?;
        self.check_kind()?;
        Ok(self)
    }

    /// The trusted evaluator that produces the first criterion's metric, or else one that only estimates. It
    /// decides the kind of study.
    pub fn evaluator(&self) -> Option<&'static Capability> {
        if self.plugin_evaluator().is_some() {
            return Some(super::Kind::Plugin.evaluator());
        }
        let listed = self.capabilities.iter().filter_map(|id| Capability::named(id));
        let produces = |capability: &&Capability| match self.leading_metric() {
            Some(metric) => capability.metrics.contains(&plain_metric(metric)),
            None => capability.kind.is_some_and(super::Kind::only_estimates),
        };
        // Evaluators share metrics such as r2. A horizon says that the forecast's is meant.
        let is_forecast = self.holdout.as_ref().is_some_and(|holdout| holdout.horizon.is_some());
        listed.filter(produces).min_by_key(|capability| (capability.kind == Some(super::Kind::Forecast)) != is_forecast)
    }

    fn check_criteria(&mut self) -> Result<()> {
        let pinned = self.capabilities.iter().filter_map(|id| self.plugin_capability(id));
        let of_plugins: Vec<String> = pinned.flat_map(|capability| capability.metrics.clone()).collect();
        let mut produced: Vec<&str> = of_plugins.iter().map(String::as_str).collect();
        for (index, id) in self.capabilities.iter().enumerate().filter(|(_, id)| self.plugin_capability(id).is_none()) {
            let capability = known_capability(&format!("capabilities[{index}]"), id)?;
            produced.extend(capability.metrics);
        }
        if let Some(metric) = self.optimise.take() {
            let mut goal = Criterion { metric, op: crate::Comparison::AtMost, value: 0.0 };
            name_metric("optimise", &mut goal, &produced)?;
            self.optimise = Some(goal.metric);
            let has_a_predictor = self.kind().is_ok_and(|kind| kind.can_deliver(super::Deliverable::Predictor));
            let (cause, hint) = if !self.criteria().is_empty() {
                ("the contract has a criterion too", "Keep one of the two.")
            } else if !has_a_predictor {
                ("this kind of study has no predictor to improve", "Give acceptance: {metric, op, value} in its place.")
            } else {
                return Ok(());
            };
            return Err(invalid_field("optimise", cause, hint));
        }
        let Some(acceptance) = &mut self.acceptance else {
            let hint = "Add acceptance: {metric, op, value}, or optimise: METRIC for the best predictor. Only fits, comparisons and models can do without.";
            let is_estimate = self.acceptance_criteria.is_empty() && self.evaluator().is_some();
            return is_estimate.then_some(()).ok_or_else(|| invalid_field("acceptance", "it is missing", hint));
        };
        name_metric("acceptance", acceptance, &produced)?;
        let acceptance = acceptance.clone();
        for (index, criterion) in self.acceptance_criteria.iter_mut().enumerate() {
            name_metric(&format!("acceptance_criteria[{index}]"), criterion, &produced)?;
        }
        let criteria = self.criteria();
        if criteria[0] != acceptance {
            return Err(refusal(
                Code::ConflictingCriteria,
                "acceptance_criteria[0]",
                format!("\"{}\" differs from acceptance, \"{acceptance}\"", criteria[0]),
                "Make the first criterion equal to acceptance.",
            ));
        }
        for (index, criterion) in criteria.iter().enumerate() {
            if criteria[..index].iter().any(|earlier| earlier.metric == criterion.metric) {
                return Err(refusal(
                    Code::ConflictingCriteria,
                    &format!("acceptance_criteria[{index}]"),
                    format!("{} has a criterion already", criterion.metric),
                    "Name each metric once.",
                ));
            }
            let is_built_in = !of_plugins.iter().any(|metric| metric == plain_metric(&criterion.metric));
            if let Some(scale) = Scale::of(&criterion.metric).filter(|_| is_built_in) {
                let field = if index == 0 { "acceptance".to_owned() } else { format!("acceptance_criteria[{index}]") };
                scale.check(&field, criterion)?;
            }
        }
        Ok(())
    }

    pub(crate) fn check_input_name(&self, field: &str, name: &str) -> Result<()> {
        if self.inputs.contains_key(name) {
            return Ok(());
        }
        let hint = suggestion(name, self.inputs.keys().map(String::as_str));
        Err(invalid_field(field, format!("there is no input named {name}"), hint))
    }

    fn check_inputs(&self) -> Result<()> {
        for (index, name) in self.inputs.keys().enumerate() {
            // The name becomes a file's name in each job's workspace.
            let repeated = self.inputs.keys().take(index).any(|earlier| earlier.eq_ignore_ascii_case(name));
            if !is_plain_name(name) || repeated {
                return Err(invalid_field(
                    &format!("inputs.{name}"),
                    "this cannot be an input's name",
                    "Use up to 64 letters, digits, underscores and hyphens, and names that differ by more than case.",
                ));
            }
        }
        self.linked.iter().try_for_each(|name| self.check_input_name("linked", name))?;
        for name in self.tables.keys() {
            self.check_input_name(&format!("tables.{name}"), name)?;
        }
        self.explored.keys().try_for_each(|name| self.check_input_name(&format!("explored.{name}"), name))?;
        for name in self.codebook.keys() {
            self.check_input_name(&format!("codebook.{name}"), name)?;
        }
        let Some(holdout) = &self.holdout else {
            let in_steps = self.steps.iter().filter_map(|step| step.capability.as_ref());
            let mut used = self.capabilities.iter().chain(in_steps).filter_map(|id| Capability::named(id));
            return match used.find(|capability| capability.needs_holdout) {
                Some(capability) => Err(invalid_field(
                    "holdout",
                    format!("{} needs one", capability.id),
                    "Add holdout: {input: NAME, target: COLUMN}.",
                )),
                None => Ok(()),
            };
        };
        self.check_input_name("holdout.input", &holdout.input)
    }

    fn check_limits(&self) -> Result<()> {
        self.budget.check()?;
        let within = |field: &str, value: u64, most: u64| {
            let hint = format!("Give a number from 1 to {most}.");
            (1..=most).contains(&value).then_some(()).ok_or_else(|| invalid_field(field, "it is out of range", hint))
        };
        within("job.timeout_seconds", self.job.timeout_seconds, MOST_JOB_SECONDS)?;
        within("job.memory_mib", self.job.memory_mib, MOST_JOB_MEBIBYTES)?;
        let Some(search) = self.search else { return Ok(()) };
        if !self.steps.is_empty() {
            return Err(invalid_field("search", "steps take the place of a search", "Keep one of the two."));
        }
        within("search.candidates", search.candidates as u64, MOST_CANDIDATES as u64)
    }

    fn check_step(&self, field: &str, step: &Step) -> Result<()> {
        let id = match (&step.script, &step.capability) {
            (Some(_), None) if step.inputs.is_empty() && step.artifact_inputs.is_empty() => return Ok(()),
            (None, Some(id)) => id,
            _ => {
                let hint = "Give either script alone, or capability with its inputs and artifact_inputs.";
                return Err(invalid_field(field, "it is neither a script nor a capability", hint));
            }
        };
        let of_plugin = self.plugin_capability(id);
        let built_in = of_plugin.is_none().then(|| known_capability(&format!("{field}.capability"), id)).transpose()?;
        if built_in.is_some_and(Capability::is_evaluator) || of_plugin.is_some_and(|it| !it.metrics.is_empty()) {
            let hint = "List it under capabilities. The runtime calls it after the last step.";
            return Err(invalid_field(&format!("{field}.capability"), format!("{id} is an evaluator"), hint));
        }
        // Pinning holds the call of a plugin against its manifest.
        let Some(capability) = built_in else { return Ok(()) };
        check_fields(Code::InvalidContract, &format!("{field}.inputs"), step.inputs.keys(), id, capability.inputs)?;
        if step.inputs.get("seconds").is_some_and(|it| it.as_f64().is_none_or(|seconds| seconds < 0.0)) {
            return Err(invalid_field(&format!("{field}.inputs.seconds"), "it is no time", "Give zero or more."));
        }
        let field = format!("{field}.artifact_inputs");
        check_fields(Code::InvalidContract, &field, step.artifact_inputs.keys(), id, capability.artifact_inputs)?;
        step.artifact_inputs.iter().try_for_each(|(role, name)| self.check_input_name(&format!("{field}.{role}"), name))
    }

    /// Holds the steps against them before any work. A plugin's job does the same for the calls that it makes.
    fn check_constraints(&self) -> Result<()> {
        for (id, constraints) in &self.capability_constraints {
            let field = format!("capability_constraints.{id}");
            let inputs = match self.plugin_capability(id) {
                Some(capability) => capability.inputs.iter().map(String::as_str).collect(),
                None => known_capability(&field, id)
                    .map_err(|failure| Failure { code: Code::InvalidConstraint, ..failure })?
                    .inputs
                    .to_vec(),
            };
            for (index, constraint) in constraints.iter().enumerate() {
                let field = format!("{field}[{index}]");
                for (part, values) in [("when", &constraint.when), ("require", &constraint.require)] {
                    let field = format!("{field}.{part}");
                    check_fields(Code::InvalidConstraint, &field, values.keys(), id, &inputs)?;
                }
                let calls = self.steps.iter().enumerate().filter(|(_, step)| step.capability.as_ref() == Some(id));
                for (position, step) in calls {
                    let given =
                        |(name, wanted): (&String, &Value)| step.inputs.get(name).is_some_and(|v| same(v, wanted));
                    if constraint.when.iter().all(given)
                        && let Some((name, wanted)) = constraint.require.iter().find(|&pair| !given(pair))
                    {
                        return Err(refusal(
                            Code::InvalidConstraint,
                            &format!("steps[{position}].inputs.{name}"),
                            format!("{field} requires it to be {wanted}"),
                            "Change the step or the constraint.",
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}

fn known_capability(field: &str, id: &str) -> Result<&'static Capability> {
    Capability::named(id).ok_or_else(|| {
        let hint = suggestion(id, CAPABILITIES.iter().map(|capability| capability.id));
        invalid_field(field, format!("there is no capability {id}"), hint)
    })
}

/// Equality in which 1 and 1.0 are one number.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len() && left.iter().all(|(key, left)| right.get(key).is_some_and(|v| same(left, v)))
        }
        _ => left == right,
    }
}

fn check_fields<'a>(
    code: Code,
    field: &str,
    mut given: impl Iterator<Item = &'a String>,
    capability: &str,
    known: &[&str],
) -> Result<()> {
    let Some(name) = given.find(|name| !known.contains(&name.as_str())) else { return Ok(()) };
    let hint = suggestion(name, known.iter().copied());
    Err(refusal(code, &format!("{field}.{name}"), format!("{capability} has no such field"), hint))
}

fn name_metric(field: &str, criterion: &mut Criterion, produced: &[&str]) -> Result<()> {
    if !criterion.value.is_finite() {
        return Err(invalid_field(&format!("{field}.value"), "it is not a finite number", "Give a threshold."));
    }
    let (plain, thing) = criterion.metric.split_at(plain_metric(&criterion.metric).len());
    let wanted = normalised(plain);
    if let Some(name) = produced.iter().find(|name| normalised(name) == wanted) {
        criterion.metric = format!("{name}{thing}");
        return Ok(());
    }
    let elsewhere = CAPABILITIES.iter().find(|other| other.metrics.iter().any(|name| normalised(name) == wanted));
    let is_significance = ["p", "pvalue", "adjustedp", "effect"].contains(&wanted.trim_start_matches("compare"));
    let hint = match elsewhere {
        None if is_significance => {
            "A difference is reported, but is never a criterion. Ask for compare.units or compare.margin.".to_owned()
        }
        Some(capability) => format!("Add {} to capabilities.", capability.id),
        None => suggestion(&criterion.metric, produced.iter().copied()),
    };
    let cause = format!("no listed capability produces {}", criterion.metric);
    Err(refusal(Code::MetricHasNoProducer, &format!("{field}.metric"), cause, hint))
}
