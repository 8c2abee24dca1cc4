//! Where a plan could use a solver or a plugin, the model first picks the means. With plugins it then picks the calls.

use gate::{Class, Content};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use study::{
    Contract, Criterion, EvaluatorCall, Failure, Kind, PlanSetup, Planning, PluginCapability, Result, Step,
    invalid_field,
};

use super::solver;
use crate::planner::{self, Limits, Next, choice, list, object, thresholds};
use crate::templates;
use engine::classes;

const BUILT_IN: &str = "built_in";
const MOST_ATTEMPTS: usize = 4;

/// The model's replies so far, taken one form after another.
#[derive(Clone)]
pub(crate) struct Dialogue<'a> {
    pub setup: &'a PlanSetup,
    pub planning: &'a Planning,
    taken: usize,
}

/// A form: the name of its schema and of its template under `prompts/`, and what that is rendered with.
pub(crate) struct Form {
    pub name: &'static str,
    pub facts: Content,
    pub schema: Value,
}

impl Dialogue<'_> {
    /// What `read` makes of the reply, or else the prompt to send. A reply that it refuses is asked for again.
    pub fn fill<T>(&mut self, form: Form, read: impl Fn(&Value) -> Result<T>) -> Result<Result<T, Next>> {
        let mut fault: Option<(&Value, Failure, &str, Vec<Class>)> = None;
        for _ in 0..MOST_ATTEMPTS {
            let Some(reply) = self.planning.replies.get(self.taken) else {
                let system = templates::prompt(form.name, form.facts);
                let fault =
                    fault.map(|(reply, failure, shown, quoted)| planner::fault_in(reply, &failure, shown, &quoted));
                return planner::ask(self.setup, self.planning, form.name, system, form.schema, fault).map(Err);
            };
            self.taken += 1;
            fault = Some(match (read(reply), self.planning.refusals.get(&self.taken)) {
                (Ok(value), None) => return Ok(Ok(value)),
                (Ok(_), Some((failure, shown))) => {
                    (reply, failure.clone(), shown, classes::in_output(solver::attached(self.setup)))
                }
                (Err(failure), _) => (reply, failure, "", vec![Class::NamesAndCounts]),
            });
        }
        Err(fault.map_or_else(|| Failure::internal("No form was filled in."), |(_, failure, ..)| failure))
    }
}

/// Takes the value out of what `Dialogue::fill` returns, or else returns the prompt.
macro_rules! answered {
    ($filled:expr) => {
        match $filled? {
            Ok(value) => value,
            Err(prompt) => return Ok(prompt),
        }
    };
}
pub(crate) use answered;

pub(crate) fn read<'a, T: Deserialize<'a>>(reply: &'a Value) -> Result<T> {
    T::deserialize(reply).map_err(|cause| invalid_field("plan", cause, "Fill in the form as its schema says."))
}

pub(crate) fn comparison_schema() -> Value {
    choice([">=", "<="])
}

pub(crate) fn next(setup: &PlanSetup, planning: &Planning) -> Result<Next> {
    let offered: Vec<_> = setup.plugins.iter().flat_map(|plugin| &plugin.capabilities).collect();
    let solvers = solver::choices(setup);
    let mut means = vec!["standard"];
    means.extend(["surrogate", "best_design"].into_iter().filter(|_| !solvers.is_empty()));
    means.extend((!offered.is_empty()).then_some("plugin"));
    if means.len() == 1 {
        return planner::by_kind(setup, planning, 0);
    }
    let mut dialogue = Dialogue { setup, planning, taken: 0 };
    let facts = Content::names(json!({"solvers": solvers, "capabilities": offered}));
    let form = Form { name: "plan_means", facts, schema: object(json!({"means": choice(means)}), &[]) };
    match answered!(dialogue.fill(form, |reply| read::<String>(&reply["means"]))).as_str() {
        "surrogate" => solver::next(dialogue, Kind::Surrogate),
        "best_design" => solver::next(dialogue, Kind::Objective),
        "plugin" => with_plugins(dialogue, &offered),
        _ => planner::by_kind(setup, planning, dialogue.taken),
    }
}

#[derive(Deserialize)]
struct Reply {
    steps: Vec<Call>,
    evaluator: Call,
    criterion: Option<Criterion>,
    #[serde(default)]
    threshold_is_stated: bool,
    #[serde(flatten)]
    limits: Limits,
}

#[derive(Deserialize)]
struct Call {
    capability: String,
    /// JSON text, since strict output modes have no object with free keys.
    inputs: Option<String>,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    role: String,
    name: String,
}

impl Call {
    /// An attachment goes by the name of its input in `contract`.
    fn settled(&self, offered: &[&PluginCapability], contract: Option<&Contract>) -> Result<EvaluatorCall> {
        let text = self.inputs.as_deref().map(str::trim).filter(|text| !text.is_empty()).unwrap_or("{}");
        let inputs: Map<String, Value> = serde_json::from_str(text)
            .map_err(|cause| invalid_field(&self.capability, cause, "Give its inputs as the text of a JSON object."))?;
        let named = |file: &File| {
            let input = contract.into_iter().flat_map(|it| &it.inputs).find(|(_, attached)| **attached == file.name);
            (file.role.clone(), input.map_or(&file.name, |(input, _)| input).clone())
        };
        let artifact_inputs: IndexMap<_, _> = self.files.iter().map(named).collect();
        for declared in offered.iter().filter(|declared| declared.id == self.capability) {
            plugins::check_call(&self.capability, declared, &inputs, &artifact_inputs)?;
        }
        Ok(EvaluatorCall { inputs, artifact_inputs })
    }
}

fn with_plugins(mut dialogue: Dialogue, offered: &[&PluginCapability]) -> Result<Next> {
    let (setup, text) = (dialogue.setup, json!({"type": "string"}));
    let of_kind = |judges: bool| offered.iter().filter(move |it| it.trusted_evaluator == judges);
    let call = |capability: Value| {
        let files = list(object(json!({"role": text, "name": text}), &[]), 16);
        object(json!({"capability": capability, "inputs": text, "files": files}), &["inputs", "files"])
    };
    let metric = choice(of_kind(true).flat_map(|it| &it.metric_outputs));
    let criterion = object(json!({"metric": metric, "op": comparison_schema(), "value": {"type": "number"}}), &[]);
    let steps = if of_kind(false).next().is_some() { 8 } else { 0 };
    let fields = json!({
        "steps": list(call(choice(of_kind(false).map(|it| &it.id))), steps),
        "evaluator": call(choice(of_kind(true).map(|it| it.id.as_str()).chain([BUILT_IN]))),
        "criterion": if metric.is_null() { Value::Null } else { criterion },
        "threshold_is_stated": {"type": "boolean"},
    });
    let form = Form {
        name: "plan_plugins",
        facts: Content::names(json!({"capabilities": offered})),
        schema: Limits::offered_in(object(fields, &["criterion"])),
    };
    let reply = answered!(dialogue.fill(form, |reply| {
        let reply: Reply = read(reply)?;
        reply.steps.iter().chain([&reply.evaluator]).try_for_each(|call| call.settled(offered, None).map(drop))?;
        let evaluator = of_kind(true).find(|it| it.id == reply.evaluator.capability);
        if evaluator
            .is_some_and(|it| reply.criterion.as_ref().is_none_or(|own| !it.metric_outputs.contains(&own.metric)))
        {
            return Err(invalid_field("criterion", "it is not on a metric of the evaluator", "Give one that is."));
        }
        Ok(reply)
    }));

    let (mut contract, assumptions) = match reply.criterion.filter(|_| reply.evaluator.capability != BUILT_IN) {
        Some(criterion) => {
            let said = planner::said(setup, dialogue.planning);
            let mut assumptions =
                Vec::from_iter(thresholds::assumption(setup, &said, &criterion, reply.threshold_is_stated));
            let mut contract = Contract::new(&setup.request, &reply.evaluator.capability, criterion);
            planner::name_inputs(&mut contract, &setup.attachments, None);
            contract.evaluation = Some(reply.evaluator.settled(offered, Some(&contract))?);
            assumptions.extend(reply.limits.apply(setup, &said, &mut contract));
            (Box::new(contract), assumptions)
        }
        None => match planner::by_kind(setup, dialogue.planning, dialogue.taken)? {
            Next::Draft { contract, assumptions } => (contract, assumptions),
            other => return Ok(other),
        },
    };
    for (position, call) in reply.steps.iter().enumerate() {
        let EvaluatorCall { inputs, artifact_inputs } = call.settled(offered, Some(&contract))?;
        let step = Step { id: None, script: None, capability: Some(call.capability.clone()), inputs, artifact_inputs };
        contract.steps.insert(position, step);
    }
    Ok(Next::Draft { contract, assumptions })
}
