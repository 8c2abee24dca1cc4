//! Planning a study of a solver. The model fixes the domain and the criteria, then writes the adapter. That is really
//! run before the user sees the draft, and goes back to the model if it fails.

use std::fs::File;
use std::io::Read;

use engine::classes;
use gate::Content;
use host::archives::Archive;
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::{Value, json};
use study::{
    ADAPTER_INTERFACE, Adapter, Attachment, AttachmentRole, AttachmentType, BundleFile, Comparison, Contract,
    Criterion, Deliverable, Exhibit, Failure, Kind, PlanSetup, ReferenceCase, Result, Solver, SolverOutput,
    SolverParameter, excerpt, metric_of, one_percent,
};

use super::means::{Dialogue, Form, answered, comparison_schema, read};
use crate::planner::{self, Limits, Next, choice, list, object, thresholds};

/// A folder with more files than this, and no program, is taken for data and not for a deck.
const MOST_FILES_OF_A_DECK: u64 = 20;
const QUOTED_BYTES: u64 = 16_000;
/// Beside its README, the model sees this many text files of a folder, and only small ones.
const QUOTED_FILES: usize = 4;
const LARGEST_QUOTED_FILE: u64 = 6000;

fn may_be_solver(attachment: &Attachment, all: &[Attachment]) -> bool {
    let profile = &attachment.profile;
    let is_deck =
        profile.excerpt.is_some() || profile.bundle.as_ref().is_some_and(|it| it.files <= MOST_FILES_OF_A_DECK);
    profile.kind == AttachmentType::SolverBundle
        || attachment.role == AttachmentRole::ReferenceSolver
        || (is_deck && all.iter().all(|other| other.profile.table.is_none()))
}

/// The attachments that may be a solver or its deck.
pub(crate) fn attached(setup: &PlanSetup) -> impl Iterator<Item = &Attachment> {
    setup.attachments.iter().filter(|it| may_be_solver(it, &setup.attachments))
}

/// The names of the attachments that may be a solver or its deck, and of the published solvers.
pub(crate) fn choices(setup: &PlanSetup) -> Vec<&String> {
    let attached = attached(setup).map(|it| &it.name);
    attached.chain(setup.plugins.iter().filter(|it| it.adapter.is_some()).map(|it| &it.name)).collect()
}

/// By attachment id, the texts that an adapter is written from. The model gets them only once it has chosen a solver.
pub(crate) fn decks(staging: &attachments::Staging, attachments: &[Attachment]) -> IndexMap<String, Vec<Exhibit>> {
    let quote = |title: &str, content: &mut dyn Read| {
        let mut start = Vec::new();
        content.take(QUOTED_BYTES).read_to_end(&mut start).ok().filter(|&length| length > 0 && !start.contains(&0))?;
        Some(Exhibit { title: title.to_owned(), text: String::from_utf8_lossy(&start).into_owned() })
    };
    let texts_of = |attachment: &Attachment| -> Vec<Exhibit> {
        let path = staging.content(attachment);
        let Some(bundle) = &attachment.profile.bundle else {
            return File::open(path).ok().and_then(|mut file| quote(&attachment.name, &mut file)).into_iter().collect();
        };
        let mut archive = Archive::open(&path).ok();
        archive.as_mut().map(Archive::drop_clutter);
        let readme = bundle.readme.as_ref();
        let is_wanted =
            |file: &&BundleFile| file.size <= LARGEST_QUOTED_FILE && readme.is_none_or(|it| it.path != file.path);
        let read = |file: &BundleFile| match &mut archive {
            Some(archive) => {
                let root = archive.root().map_or(0, |root| root.len() + 1);
                let index =
                    archive.members.iter().position(|it| it.path == file.path || it.path[root..] == file.path)?;
                quote(&file.path, &mut archive.read(index, QUOTED_BYTES).ok()?.as_slice())
            }
            // A linked folder may hold links to anywhere.
            None => None,
        };
        let others = bundle.listing.iter().filter(is_wanted).filter_map(read).take(QUOTED_FILES);
        readme.and_then(|it| quote(&it.path, &mut it.text.as_bytes())).into_iter().chain(others).collect()
    };
    attachments.iter().filter(|it| may_be_solver(it, attachments)).map(|it| (it.id.clone(), texts_of(it))).collect()
}

#[derive(Deserialize)]
struct Domain {
    solver: String,
    parameters: Vec<SolverParameter>,
    outputs: Vec<SolverOutput>,
    criteria: Vec<Goal>,
    threshold_is_stated: bool,
    #[serde(default)]
    targets: Vec<Named>,
    #[serde(default)]
    reference: Vec<Named>,
    #[serde(default)]
    extra_files: IndexSet<Deliverable>,
    #[serde(flatten)]
    limits: Limits,
    question: Option<String>,
}

#[derive(Deserialize)]
struct Goal {
    metric: String,
    of: Option<String>,
    op: Comparison,
    value: f64,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    value: f64,
}

#[derive(Deserialize)]
struct Written {
    command: Vec<String>,
    stdin: Option<String>,
    output_files: Vec<String>,
    write: String,
    parse: String,
}

fn described(attachment: &Attachment, setup: &PlanSetup) -> Content {
    let bundle = attachment.profile.bundle.as_ref();
    let files = bundle.map(|bundle| bundle.listing.iter().map(|file| &file.path).collect::<Vec<_>>());
    let text = |file: &Exhibit| {
        Content::fields([("title", Content::names(&file.title)), ("text", classes::text_of(attachment, file))])
    };
    Content::fields([
        ("name", Content::names(&attachment.name)),
        ("files", Content::names(files)),
        ("programs", Content::names(bundle.map(|bundle| &bundle.executables))),
        ("texts", setup.decks.get(&attachment.id).into_iter().flatten().map(text).collect()),
    ])
}

fn domain_form(setup: &PlanSetup, kind: Kind) -> Form {
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let parameter =
        json!({"name": text, "low": number, "high": number, "unit": text, "scale": choice(["linear", "log"])});
    let goal =
        json!({"metric": choice(kind.evaluator().metrics), "of": text, "op": comparison_schema(), "value": number});
    let named = list(object(json!({"name": text, "value": number}), &[]), 64);
    let fields = json!({
        "solver": choice(choices(setup)),
        "parameters": list(object(parameter, &[]), 32),
        "outputs": list(object(json!({"name": text, "unit": text}), &[]), 32),
        "criteria": {"type": "array", "items": object(goal, &["of"]), "minItems": 1, "maxItems": 6},
        "threshold_is_stated": {"type": "boolean"},
        "targets": if kind == Kind::Objective { &named } else { &Value::Null },
        "reference": named,
        "extra_files": list(choice(["MINIMAL_EXAMPLE", "USAGE_GUIDE", "FIGURE", "TABLE"]), 4),
        "question": text,
    });
    let published = setup.plugins.iter().filter_map(|it| {
        let Adapter { parameters, outputs, .. } = it.adapter.as_ref()?;
        Some(json!({"name": it.name, "adapter": {"parameters": parameters, "outputs": outputs}}))
    });
    let facts = Content::fields([
        ("attached", attached(setup).map(|it| described(it, setup)).collect()),
        ("published", Content::names(Vec::from_iter(published))),
        ("is_design", Content::names(kind == Kind::Objective)),
    ]);
    Form {
        name: "plan_solver",
        facts,
        schema: Limits::offered_in(object(fields, &["targets", "reference", "extra_files", "question"])),
    }
}

/// Whether the user's own words hold this number. A model must not check its adapter against a case that it made up.
fn is_stated(value: f64, dialogue: &Dialogue) -> bool {
    let said = planner::said(dialogue.setup, dialogue.planning);
    let files = dialogue.setup.decks.values().flatten().map(|file| &file.text);
    files.chain([&said]).any(|text| planner::holds_number(text, value))
}

impl Domain {
    /// The contract, with an adapter that as yet lacks its code unless it is a published one.
    fn contract(&self, dialogue: &Dialogue, kind: Kind) -> Result<Contract> {
        let setup = dialogue.setup;
        let said = planner::said(setup, dialogue.planning);
        let criterion = |goal: &Goal| {
            let of = goal.of.iter().find(|of| !of.is_empty());
            let metric = of.map_or(goal.metric.clone(), |of| metric_of(&goal.metric, of));
            match kind {
                Kind::Surrogate => thresholds::criterion(&metric, goal.value, &said),
                _ => Criterion { metric, op: goal.op, value: goal.value },
            }
        };
        let mut criteria: Vec<_> = self.criteria.iter().map(criterion).collect();
        let mut targets = self.targets.iter().map(|it| (it.name.clone(), it.value)).collect();
        join_two_sided(&mut criteria, &mut targets);
        let first = criteria.first().ok_or_else(|| study::invalid_field("criteria", "there are none", "Give one."))?;
        let mut contract = Contract::new(&setup.request, kind.evaluator().id, first.clone());
        contract.acceptance_criteria = if criteria.len() > 1 { criteria } else { Vec::new() };
        contract.deliverables.extend((kind == Kind::Surrogate).then_some(Deliverable::Predictor));
        contract.deliverables.extend(self.extra_files.iter().filter(|it| kind.can_deliver(**it)));
        planner::name_inputs(&mut contract, &setup.attachments, None);

        let mut solver = Solver { targets, ..Solver::default() };
        solver.input = contract.inputs.iter().find(|(_, file)| **file == self.solver).map(|(input, _)| input.clone());
        let published = setup.plugins.iter().find(|it| it.name == self.solver).filter(|_| solver.input.is_none());
        solver.plugin = published.map(|plugin| plugin.name.clone());
        let adapter = published.and_then(|plugin| plugin.adapter.clone()).unwrap_or_else(|| Adapter {
            interface: ADAPTER_INTERFACE.to_owned(),
            parameters: self.parameters.clone(),
            outputs: self.outputs.clone(),
            command: vec!["solver".to_owned()],
            output_files: vec!["stdout.txt".to_owned()],
            ..Adapter::default()
        });
        let among = |names: Vec<&str>| -> IndexMap<_, _> {
            self.reference
                .iter()
                .filter(|it| names.contains(&it.name.as_str()))
                .map(|it| (it.name.clone(), it.value))
                .collect()
        };
        let (parameters, outputs) = (among(adapter.parameter_names()), among(adapter.output_names()));
        let is_given = !outputs.is_empty() && outputs.values().all(|&value| is_stated(value, dialogue));
        solver.reference = is_given.then(|| ReferenceCase { parameters, outputs, tolerance: one_percent() });
        solver.adapter = Some(adapter);
        contract.solver = Some(solver);
        contract.checked()
    }
}

/// A contract names each metric once, so a constraint with two sides becomes a distance from their middle.
fn join_two_sided(criteria: &mut Vec<Criterion>, targets: &mut IndexMap<String, f64>) {
    for upper in criteria.clone().into_iter().filter(|it| it.op == Comparison::AtMost) {
        let name = upper.metric.strip_prefix("value[").and_then(|rest| rest.strip_suffix(']'));
        let is_lower =
            |it: &&mut Criterion| it.metric == upper.metric && it.op == Comparison::AtLeast && it.value < upper.value;
        if let Some((name, lower)) =
            name.filter(|name| !targets.contains_key(*name)).zip(criteria.iter_mut().find(is_lower))
        {
            targets.insert(name.to_owned(), lower.value.midpoint(upper.value));
            *lower =
                Criterion { metric: metric_of("distance", name), value: (upper.value - lower.value) / 2.0, ..upper };
            criteria.retain(|it| *it != upper);
        }
    }
}

pub(crate) fn next(mut dialogue: Dialogue, kind: Kind) -> Result<Next> {
    let (setup, planning) = (dialogue.setup, dialogue.planning);
    let words = dialogue.clone();
    let (domain, mut contract) = answered!(dialogue.fill(domain_form(setup, kind), |reply| {
        let domain: Domain = read(reply)?;
        domain.contract(&words, kind).map(|contract| (domain, contract))
    }));
    let open = domain.question.as_deref().map(|text| excerpt(text, 600)).filter(|text| !text.is_empty());
    if let Some(question) = open.clone().filter(|_| planner::may_ask(planning)) {
        return Ok(Next::Question(question));
    }
    let mut assumptions: Vec<_> = open.iter().map(|it| format!("The model's best guess stands for: {it}")).collect();
    let said = planner::said(setup, planning);
    assumptions.extend(thresholds::assumption(setup, &said, contract.first_criterion()?, domain.threshold_is_stated));
    assumptions.extend(domain.limits.apply(setup, &said, &mut contract));
    let (solver, adapter) = contract
        .solver
        .as_ref()
        .and_then(|solver| Some((solver, solver.adapter.as_ref()?)))
        .ok_or_else(|| Failure::internal("No adapter."))?;
    let Some(attachment) = setup.attachments.iter().find(|it| it.name == domain.solver) else {
        return Ok(Next::Draft { contract: Box::new(contract), assumptions });
    };
    if solver.reference.is_none() && !domain.reference.is_empty() {
        assumptions
            .push("The model offered a reference case that your words do not hold, so it is left out.".to_owned());
    }

    let text = json!({"type": "string"});
    let fields = json!({"command": list(text.clone(), 64), "stdin": text, "output_files": list(text.clone(), 16), "write": text, "parse": text});
    let facts = Content::fields([
        ("attached", Content::from_iter([described(attachment, setup)])),
        ("adapter", Content::names(json!({"parameters": adapter.parameters, "outputs": adapter.outputs}))),
        ("packages", Content::names(jobs::BASE_PACKAGES)),
    ]);
    let form = Form { name: "plan_adapter", facts, schema: object(fields, &["stdin"]) };
    let adapter = answered!(dialogue.fill(form, |reply| {
        let Written { command, stdin, output_files, write, parse } = read(reply)?;
        let stdin = stdin.filter(|name| !name.is_empty());
        let adapter = Adapter { command, stdin, output_files, write, parse, ..adapter.clone() };
        adapter.check("adapter").map(|()| adapter)
    }));
    // With the adapter's hash in it, the name never takes the place of another plugin.
    let stem = solver.input.as_deref().unwrap_or_default().trim_start_matches(|it: char| !it.is_ascii_lowercase());
    let name = format!("{}_{}", if stem.is_empty() { "solver" } else { stem }, &adapter.sha256()[..6]);
    let publish = (setup.allow_publishing && !attachment.linked).then_some(name);
    let solver = Some(Solver { adapter: Some(adapter), publish, ..solver.clone() });
    Ok(Next::Draft { contract: Box::new(Contract { solver, ..contract }), assumptions })
}
