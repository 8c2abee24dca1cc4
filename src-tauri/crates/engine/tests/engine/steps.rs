//! Contracts with written steps, in the simulated world: scripts, computed steps, and both together.

use std::collections::HashMap;

use serde_json::json;
use study::*;

use crate::SEEDS;
use crate::world::{Hazards, World};

pub fn computed_step() -> Step {
    let inputs = json!({"formula": "a * x", "y": "y", "start": {"a": 1}});
    serde_json::from_value(json!({"capability": CURVE_FIT, "inputs": inputs, "artifact_inputs": {"table": "data"}}))
        .unwrap()
}

pub fn contract_of(steps: Vec<Step>, least_r2: f64) -> Contract {
    let acceptance = Criterion { metric: "r2".to_owned(), op: Comparison::AtLeast, value: least_r2 };
    Contract { steps, ..Contract::new("Simulate", Kind::Regression.evaluator().id, acceptance) }
}

/// One to five steps, each a script or not by a bit of the seed. The world's scores meet only the lower threshold.
fn contract(seed: u64, budget: Budget) -> Contract {
    let script = Step { script: Some("step.py".to_owned()), ..Step::default() };
    let steps = (0..=seed % 5).map(|bit| if seed >> bit & 1 == 1 { script.clone() } else { computed_step() });
    let least_r2 = if seed.is_multiple_of(7) { 0.99 } else { 0.4 };
    let deliverables = vec![Deliverable::Report, Deliverable::MinimalExample];
    Contract { budget, deliverables, ..contract_of(steps.collect(), least_r2) }
}

/// The steps run in order, one at a time and only while the run does. The last that was built is the one tested.
fn check_order(world: &World, seed: u64) {
    let contract = &world.history.run().unwrap().contract;
    let (mut status, mut built, mut open, mut has_failed, mut end) = (Status::Running, 0, 0, false, None);
    for fact in world.facts() {
        let holds = match fact {
            Fact::StatusChanged { status: new, .. } => {
                status = *new;
                true
            }
            Fact::JobStarted(job) => {
                open += 1;
                let is_next = job.candidate == Some(format!("step-{}", built + 1));
                is_next && open == 1 && status == Status::Running && !has_failed && end.is_none()
            }
            Fact::JobFinished { ending, .. } => {
                open -= 1;
                built += usize::from(ending.progress() == Progress::Succeeded);
                has_failed |= ending.progress() == Progress::Failed;
                true
            }
            Fact::SearchEnded { reason } => {
                let is_due = *reason == SearchEnd::Requested || built == contract.steps.len();
                end.replace(*reason).is_none() && is_due
            }
            Fact::Chosen { candidate, .. } => *candidate == format!("step-{built}") && open == 0,
            Fact::TaskStarted { task: Task::Environment { .. }, .. } => {
                contract.steps.iter().any(|step| step.script.is_some())
            }
            Fact::CallStarted(_) => false,
            _ => true,
        };
        assert!(holds, "seed {seed}: {fact:?}");
    }
    let is_whole = built == contract.steps.len() || end == Some(SearchEnd::Requested);
    assert!(status != Status::Success || (is_whole && world.history.verdict.is_some()), "seed {seed}");
}

#[test]
fn steps_keep_their_order_and_their_budget_whatever_fails_and_whatever_the_user_does() {
    let mut seen = HashMap::<_, usize>::new();
    for seed in 0..SEEDS {
        let budget = Budget { wall_seconds: (8 + seed % 11 * 6) as f64, jobs: 1 + seed % 6, ..Budget::default() };
        let hazards = Hazards { failures: 0.1, crashes: 0.05, commands: 0.15 };
        let mut world = World::of(seed, contract(seed, budget), hazards);
        world.run(|World { history, .. }| assert!(history.spent.jobs <= history.limit.jobs, "seed {seed}"));
        world.check_log();
        check_order(&world, seed);
        for fact in world.facts() {
            match fact {
                Fact::StatusChanged { status, .. } => *seen.entry(status.to_string()).or_default() += 1,
                Fact::SearchEnded { reason } => *seen.entry(format!("{reason:?}")).or_default() += 1,
                _ => {}
            }
        }
    }
    for what in ["SUCCESS", "FAILED", "CANCELLED", "PAUSED", "INTERRUPTED", "BUDGET_EXHAUSTED", "Requested"] {
        assert!(seen.get(what) > Some(&20), "{what} is hardly simulated: {seen:?}");
    }
}

#[test]
fn steps_that_crash_at_any_commit_run_once_each_and_reach_the_verdict_of_undisturbed_ones() {
    let mut crashes = 0;
    for seed in 0..SEEDS {
        let contract = contract(seed, Budget { wall_seconds: 1e6, ..Budget::default() });
        let [calm, crashing] = [0.0, 0.25].map(|crashes| {
            let mut world = World::of(seed, contract.clone(), Hazards { failures: 0.0, crashes, commands: 0.0 });
            world.run(|_| {});
            world.check_log();
            check_order(&world, seed);
            world
        });
        let outcome = |World { history, .. }: &World| (history.status, history.verdict.clone(), history.spent.jobs);
        assert_eq!(outcome(&crashing), outcome(&calm), "seed {seed}");
        assert_eq!(crashing.history.jobs.len(), contract.steps.len(), "seed {seed}");
        crashes += crashing
            .facts()
            .filter(|fact| matches!(fact, Fact::StatusChanged { status: Status::Interrupted, .. }))
            .count();
    }
    assert!(crashes as u64 > SEEDS);
}
