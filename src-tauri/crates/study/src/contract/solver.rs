//! What a contract says of a solver: its adapter, a case with a known answer, and how its domain is sampled.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{Code, Contract, Failure, Kind, Result, invalid_field, metric_of, plain_metric, suggestion};

pub const ADAPTER_INTERFACE: &str = "file-solver-adapter-v1";
/// The length of the Sobol sequence.
pub const MOST_SWEEP_POINTS: usize = 1 << 16;
const MOST_QUANTITIES: usize = 32;
pub const FAILED_POINTS: &str = "failed_points";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Solver {
    /// The input that holds the solver's folder, or a deck for one that is installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// A published solver, in place of `input`. It brings its adapter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter: Option<Adapter>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<ReferenceCase>,
    /// For a design: the value that an output should have. It adds the metric `distance[OUTPUT]`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub targets: IndexMap<String, f64>,
    pub sweep: Sweep,
    /// The name under which the solver and its adapter are installed as a plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publish: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Adapter {
    pub interface: String,
    pub parameters: Vec<SolverParameter>,
    pub outputs: Vec<SolverOutput>,
    /// The program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// A written file that the solver reads as its standard input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// The files that `parse` is given. `stdout.txt` is the solver's standard output.
    pub output_files: Vec<String>,
    /// Python that defines `write(parameters, folder, attached)`.
    pub write: String,
    /// Python that defines `parse(folder)`.
    pub parse: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SolverParameter {
    pub name: String,
    pub low: f64,
    pub high: f64,
    #[serde(default)]
    pub unit: String,
    #[serde(default)]
    pub scale: ParameterScale,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ParameterScale {
    #[default]
    Linear,
    Log,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SolverOutput {
    pub name: String,
    #[serde(default)]
    pub unit: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReferenceCase {
    pub parameters: IndexMap<String, f64>,
    pub outputs: IndexMap<String, f64>,
    /// A share of each expected value. An expected zero takes it as an absolute amount.
    #[serde(default = "one_percent")]
    pub tolerance: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Sweep {
    /// Left out, a pilot run decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<usize>,
    /// Left out, it is adaptive for a surrogate that is judged by its worst error, and otherwise Sobol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<SweepMethod>,
    pub seed: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SweepMethod {
    Sobol,
    LatinHypercube,
    /// Half are Sobol points, and the rest go where a surrogate of those before is most unsure.
    Adaptive,
}

pub fn one_percent() -> f64 {
    0.01
}

/// A name that can be a column, a file, a part of a metric's name and a Python identifier.
pub fn is_identifier(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// Whether a path stays below the folder that it is joined to.
pub fn is_inner_path(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | "." | ".."))
        && !path.contains(|character: char| character.is_control() || character == '\\')
}

impl SolverParameter {
    /// The value so far along its range, on its scale.
    pub fn at(&self, share: f64) -> f64 {
        let value = match self.scale {
            ParameterScale::Linear => self.low + share * (self.high - self.low),
            ParameterScale::Log => self.low * (self.high / self.low).powf(share),
        };
        value.clamp(self.low, self.high)
    }

    pub fn share_of(&self, value: f64) -> f64 {
        match self.scale {
            ParameterScale::Linear => (value - self.low) / (self.high - self.low),
            ParameterScale::Log => (value / self.low).ln() / (self.high / self.low).ln(),
        }
    }

    pub fn range_in_words(&self) -> String {
        let scale = if self.scale == ParameterScale::Log { " (log scale)" } else { "" };
        format!("{} to {} {}", self.low, self.high, self.unit).trim_end().to_owned() + scale
    }
}

impl Adapter {
    /// The text of `adapter.json`.
    pub fn source(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(self.source()))
    }

    pub fn parameter_names(&self) -> Vec<&str> {
        self.parameters.iter().map(|parameter| parameter.name.as_str()).collect()
    }

    pub fn output_names(&self) -> Vec<&str> {
        self.outputs.iter().map(|output| output.name.as_str()).collect()
    }

    pub fn check(&self, field: &str) -> Result<()> {
        let refuse = |part: &str, cause: &str, hint: &str| Err(invalid_field(&format!("{field}.{part}"), cause, hint));
        if self.interface != ADAPTER_INTERFACE {
            return refuse("interface", "it is not one that this version knows", &format!("Use {ADAPTER_INTERFACE}."));
        }
        let mut seen = vec!["failure"];
        for (part, names) in [("parameters", self.parameter_names()), ("outputs", self.output_names())] {
            if !(1..=MOST_QUANTITIES).contains(&names.len()) {
                return refuse(part, "there are none, or too many", &format!("Give from 1 to {MOST_QUANTITIES}."));
            }
            for (index, name) in names.into_iter().enumerate() {
                if !is_identifier(name) || seen.iter().any(|other| other.eq_ignore_ascii_case(name)) {
                    let hint = "Use letters, digits and underscores, and each name once.";
                    return refuse(&format!("{part}[{index}].name"), &format!("{name:?} is taken or not a name"), hint);
                }
                seen.push(name);
            }
        }
        for (index, SolverParameter { low, high, scale, .. }) in self.parameters.iter().enumerate() {
            if !(low < high && (high - low).is_finite() && (*scale == ParameterScale::Linear || *low > 0.0)) {
                let hint = "Give a low below its high, and above zero on a log scale.";
                return refuse(&format!("parameters[{index}]"), "its bounds make no range", hint);
            }
        }
        if self.command.first().is_none_or(|program| !is_inner_path(program.trim_start_matches("./"))) {
            let hint = "Start with a program's path within the attached folder, or the bare name of an installed one.";
            return refuse("command", "it names no program", hint);
        }
        if self.output_files.is_empty() || !self.output_files.iter().chain(&self.stdin).all(|it| is_inner_path(it)) {
            return refuse("output_files", "they are not relative paths", "List the files that parse reads.");
        }
        Ok(())
    }
}

impl Solver {
    /// Each distance from a target, each parameter and each output.
    pub fn design_metrics(&self) -> Vec<String> {
        let names = self.adapter.iter().flat_map(|it| [it.parameter_names(), it.output_names()].concat());
        let distances = self.targets.keys().map(|output| metric_of("distance", output));
        distances.chain(names.map(|name| metric_of("value", name))).collect()
    }

    fn check(&self) -> Result<()> {
        let Some(adapter) = &self.adapter else {
            let hint = "Write it here, name a published solver as solver.plugin, or have it written in a conversation.";
            return Err(invalid_field("solver.adapter", "it is missing", hint));
        };
        adapter.check("solver.adapter")?;
        if self.input.is_some() && self.plugin.is_some() {
            return Err(invalid_field("solver.input", "a published solver brings its own files", "Leave it out."));
        }
        if self.publish.is_some() && self.input.is_none() {
            let hint = "Give the solver's folder, or its deck, as solver.input.";
            return Err(invalid_field("solver.publish", "there are no files to publish", hint));
        }
        if self.sweep.points.is_some_and(|points| !(4..=MOST_SWEEP_POINTS).contains(&points)) {
            let hint = format!("Give a number from 4 to {MOST_SWEEP_POINTS}, or leave it out.");
            return Err(invalid_field("solver.sweep.points", "it is out of range", hint));
        }
        let known = |field: &str, given: &IndexMap<String, f64>, names: Vec<&str>| {
            let unknown = given.keys().find(|name| !names.contains(&name.as_str()));
            unknown.map_or(Ok(()), |name| {
                Err(invalid_field(&format!("{field}.{name}"), "the adapter has no such name", suggestion(name, names)))
            })
        };
        known("solver.targets", &self.targets, adapter.output_names())?;
        let Some(reference) = &self.reference else { return Ok(()) };
        known("solver.reference.parameters", &reference.parameters, adapter.parameter_names())?;
        known("solver.reference.outputs", &reference.outputs, adapter.output_names())?;
        if reference.parameters.len() < adapter.parameters.len() || reference.outputs.is_empty() {
            return Err(invalid_field("solver.reference", "it is incomplete", "Give every parameter, and an output."));
        }
        if !(0.0..1.0).contains(&reference.tolerance) {
            return Err(invalid_field("solver.reference.tolerance", "it is out of range", "Give a share below 1."));
        }
        Ok(())
    }
}

impl Contract {
    pub(crate) fn check_solver(&self, kind: Kind) -> Result<()> {
        let needs_one = matches!(kind, Kind::Surrogate | Kind::Objective);
        let solver = match &self.solver {
            Some(solver) if needs_one => solver,
            None if !needs_one => return Ok(()),
            _ => {
                let hint = "Give solver together with evaluate.surrogate or evaluate.objective.";
                return Err(invalid_field("solver", "it does not go with the contract's evaluator", hint));
            }
        };
        solver.check()?;
        if let Some(name) = &solver.input {
            self.check_input_name("solver.input", name)?;
            if solver.publish.is_some() && self.linked.contains(name) {
                return Err(invalid_field(
                    "solver.publish",
                    "linked files can change",
                    "Take the input out of linked.",
                ));
            }
        }
        let outputs: Vec<_> = solver.adapter.iter().flat_map(Adapter::output_names).collect();
        let of_surrogate = |metric: &&str| {
            let each = outputs.iter().filter(|_| *metric != FAILED_POINTS).map(|output| metric_of(metric, output));
            std::iter::once((*metric).to_owned()).chain(each).collect::<Vec<_>>()
        };
        let known = match kind {
            Kind::Surrogate => kind.evaluator().metrics.iter().flat_map(of_surrogate).collect(),
            _ => solver.design_metrics(),
        };
        let Some(unknown) = self.goals().into_iter().find(|criterion| !known.contains(&criterion.metric)) else {
            return Ok(());
        };
        let hint = match plain_metric(&unknown.metric) {
            "distance" if solver.targets.is_empty() => {
                "Give the output's wanted value under solver.targets.".to_owned()
            }
            _ => suggestion(&unknown.metric, known.iter().map(String::as_str)),
        };
        Err(Failure::new(
            Code::MetricHasNoProducer,
            format!("acceptance: the solver gives no {}", unknown.metric),
            hint,
        ))
    }
}
