//! Conversations in the simulated world: a model that calls tools, the tools, and a user who writes, approves and stops.

use std::collections::HashMap;

use engine::Control;
use serde_json::json;
use study::*;

use crate::SEEDS;
use crate::steps::{computed_step, contract_of};
use crate::world::{Hazards, World, blob};

const REQUESTS: usize = 2;

/// What the model does depends only on the seed and on how many turns it has taken.
pub fn take_turn(history: &History, seed: u64) -> Fact {
    let turns = history.conversation.entries.iter().filter(|entry| matches!(entry.said, Said::Assistant(_))).count();
    let turn: &[&str] = match (seed as usize + turns * (1 + seed as usize % 5)) % 7 {
        _ if turns % 4 == 3 => &["answer"],
        0 | 1 => &["run_code"],
        2 => &["run_code", "start_study", "run_code"],
        3 => &["start_study", "start_study"],
        4 => &["ask_user"],
        _ => &["run_code", "answer"],
    };
    let request = |(place, tool): (usize, &&str)| ToolRequest {
        call: format!("call-{turns}-{place}"),
        tool: (*tool).to_owned(),
        arguments: "{}".to_owned(),
        title: String::new(),
    };
    Fact::TurnTaken { text: String::new(), stored: None, tools: turn.iter().enumerate().map(request).collect() }
}

/// The next step of the first tool that is still to be done, as the agent takes it.
pub fn use_tool(history: &History, is_an_error: bool) -> Vec<Fact> {
    let conversation = &history.conversation;
    let Some(used) = conversation.pending_tool() else { return Vec::new() };
    let finished = |is_error, shown| {
        vec![Fact::ToolFinished {
            title: String::new(),
            result: Box::new(ToolResult { told: blob(), is_error, shown }),
        }]
    };
    let note = Shown::Note { text: used.request.call.clone() };
    match used.request.tool.as_str() {
        _ if used.response.is_some() || used.run_id.is_some() => finished(false, note),
        "start_study" if conversation.awaits_approval && !conversation.autonomy.approves_itself => Vec::new(),
        "start_study" if conversation.awaits_approval => {
            vec![Fact::PlanApproved { run_id: next_run(history), by_itself: true }]
        }
        _ if is_an_error => finished(true, note),
        "start_study" => {
            let objective = used.request.call.clone();
            let contract = Contract { objective, ..contract_of(vec![computed_step()], 0.5) };
            let draft = json!({"contract": contract, "plain_words": [], "assumptions": [], "exhibits": []});
            vec![Fact::PlanDrafted(serde_json::from_value(draft).unwrap())]
        }
        "ask_user" => {
            vec![Fact::QuestionAsked(Question {
                call: None,
                id: used.request.call.clone(),
                text: "Which?".to_owned(),
                ..Default::default()
            })]
        }
        "answer" => finished(false, Shown::Answer(Box::default())),
        _ => finished(false, note),
    }
}

fn next_run(history: &History) -> String {
    format!("run-{}", history.conversation.runs.len() + 1)
}

fn say(text: &str) -> Control {
    let (attachments, originals, plugins) = Default::default();
    Control::Say(Box::new(UserMessage { text: text.to_owned(), attachments, originals, plugins }))
}

pub fn about_the_draft(history: &History, approves: bool) -> Control {
    let sha256 = history.conversation.draft.as_ref().unwrap().sha256.clone();
    if approves { Control::Approved { sha256, run_id: next_run(history) } } else { say("Not that") }
}

pub fn meddlings() -> Vec<Control> {
    let allow = |approves_itself| Control::Allow(Autonomy { assume_defaults: false, approves_itself });
    let stale = Control::Approved { sha256: "of another draft".to_owned(), run_id: "unapproved".to_owned() };
    vec![say("In grams"), say("And by sex"), allow(true), allow(false), stale, Control::Retry, Control::Cancel]
}

/// Two requests, with another try at one that fails. `check` is called after every commit.
fn converse(seed: u64, budget: Budget, hazards: Hazards, check: impl Fn(&History)) -> World {
    let setup = json!({"request": "Weigh them", "attachments": [], "assume_defaults": false, "budget": budget});
    let mut setup: PlanSetup = serde_json::from_value(setup).unwrap();
    setup.autonomy.approves_itself = seed.is_multiple_of(2);
    let mut world = World::beginning_with(seed, Fact::PlanCreated(Box::new(setup)), hazards);
    for request in 1..=REQUESTS {
        world.run(|world| check(&world.history));
        if world.history.status == Status::Failed {
            assert!(world.command(Control::Retry), "seed {seed}");
            world.run(|world| check(&world.history));
        }
        assert!(request == REQUESTS || world.command(say("And now?")), "seed {seed}");
    }
    world.check_log();
    let mut tools = world.history.conversation.entries.iter().filter_map(Entry::tool);
    let is_torn = tools.any(|used| used.run_id.is_some() && used.response.is_some());
    let was_changed = world.facts().any(|fact| matches!(fact, Fact::AutonomySet(_)));
    assert!(!is_torn || was_changed, "seed {seed}: a message turned down a draft whose run had begun");
    world
}

/// What must hold of every state.
fn check_state(history: &History, seed: u64) {
    let conversation = &history.conversation;
    let used = Amounts { wall_seconds: 0.0, ..history.spent.plus(history.reserved()) };
    for ((key, used), (_, limit)) in used.by_name().into_iter().zip(history.limit.by_name()) {
        assert!(used <= limit + 1e-9, "seed {seed}: {key} is at {used} of {limit}");
    }
    assert!(history.open_calls().count() + history.open_tasks.len() <= 1, "seed {seed}: two things go on at once");
    let is_unanswered = |used: &ToolUse| used.result.is_none() && !used.dropped;
    let has_open_tool = conversation.entries.iter().filter_map(Entry::tool).any(is_unanswered);
    assert!(history.open_calls().count() == 0 || !has_open_tool, "seed {seed}: the model lacks a tool's result");
    if history.status == Status::Success {
        assert!(conversation.answer.is_some() && !conversation.has_unheard(), "seed {seed}: a message is passed over");
    }
    let runs = conversation.entries.iter().filter_map(Entry::tool).filter(|used| used.run_id.is_some());
    assert!(runs.clone().all(|used| used.draft.is_some()), "seed {seed}: no approval");
    assert!(runs.flat_map(|used| &used.run_id).eq(&conversation.runs), "seed {seed}: a run is not a draft's");
    assert!(!conversation.runs.contains(&"unapproved".to_owned()), "seed {seed}: another draft was approved");
}

#[test]
fn a_conversation_keeps_its_budget_and_hears_every_message_whatever_fails_and_whatever_the_user_does() {
    let mut seen = HashMap::<_, usize>::new();
    for seed in 0..SEEDS {
        let budget = Budget {
            wall_seconds: (15 + seed % 7 * 20) as f64,
            model_calls: 1 + seed % 13,
            tokens: 3_000 + seed % 11 * 6_000,
            cost_usd: 0.02 + (seed % 5) as f64 * 0.2,
            ..Budget::default()
        };
        let hazards = Hazards { failures: 0.2, crashes: 0.05, commands: 0.1 };
        for fact in converse(seed, budget, hazards, |history| check_state(history, seed)).facts() {
            let what = match fact {
                Fact::StatusChanged { status, .. } => status.to_string(),
                Fact::PlanApproved { by_itself, .. } => format!("approved by itself: {by_itself}"),
                Fact::ConversationSummarised { .. } => "a summary".to_owned(),
                _ => continue,
            };
            *seen.entry(what).or_default() += 1;
        }
    }
    let statuses = ["SUCCESS", "FAILED", "CANCELLED", "INTERRUPTED", "BUDGET_EXHAUSTED", "AWAITING_INPUT"];
    for what in statuses.into_iter().chain(["approved by itself: true", "approved by itself: false", "a summary"]) {
        assert!(seen.get(what) > Some(&20), "{what} is hardly simulated: {seen:?}");
    }
}

#[test]
fn a_conversation_that_crashes_at_any_commit_has_the_entries_of_an_undisturbed_one() {
    let budget = Budget { wall_seconds: 1e6, jobs: 1000, model_calls: 1000, tokens: 1 << 30, cost_usd: 1e6 };
    let mut crashes = 0;
    for seed in 0..SEEDS {
        let [calm, crashing] = [0.0, 0.2].map(|crashes| {
            let hazards = Hazards { failures: 0.0, crashes, commands: 0.0 };
            converse(seed, budget, hazards, |history| check_state(history, seed))
        });
        let said = |world: &World| Vec::from_iter(world.history.conversation.entries.iter().map(|it| it.said.clone()));
        assert_eq!((crashing.history.status, said(&crashing)), (Status::Success, said(&calm)), "seed {seed}");
        let is_a_crash = |fact: &&Fact| matches!(fact, Fact::StatusChanged { status: Status::Interrupted, .. });
        crashes += crashing.facts().filter(is_a_crash).count();
    }
    assert!(crashes as u64 > 2 * SEEDS);
}
