//! Seeded simulations of the engine's decisions and its driver. A failure prints its seed, which replays it.

mod conversation;
mod driver;
mod steps;
mod world;

use study::{Amounts, Budget, CallRecord, CandidateStatus, Fact, Stage, Status};
use world::{Hazards, World};

const SEEDS: u64 = 1000;

#[test]
fn no_budget_is_overshot_whatever_fails_and_whatever_the_user_does() {
    let (mut endings, mut waits) = (Vec::new(), 0);
    for seed in 0..SEEDS {
        let budget = Budget {
            wall_seconds: (20 + seed % 7 * 40) as f64,
            jobs: 1 + seed % 13,
            model_calls: seed % 17,
            tokens: 2_000 + seed % 11 * 6_000,
            cost_usd: 0.02 + (seed % 5) as f64 * 0.2,
        };
        let mut world = World::new(seed, budget, Hazards { failures: 0.25, crashes: 0.03, commands: 0.05 });
        world.run(|world| {
            let history = &world.history;
            let used = Amounts { wall_seconds: 0.0, ..history.spent.plus(history.reserved()) };
            for ((key, used), (_, limit)) in used.by_name().into_iter().zip(history.limit.by_name()) {
                assert!(used <= limit + 1e-9, "seed {seed}: {key} is at {used} of {limit}");
            }
            let entered = CallRecord::of_charges("", "", world.ledger.values().flatten().cloned()).charged();
            assert!(entered.cost_usd <= used.cost_usd + 1e-9, "seed {seed}: a request had no reservation");
            let has_ended = history.status.is_terminal();
            assert!(!has_ended || (entered.replies, entered.tokens) == (used.model_calls, used.tokens), "seed {seed}");
            let is_unscored = history.candidates.values().any(|it| it.status == CandidateStatus::Built);
            assert!(history.status != Status::BudgetExhausted || !is_unscored, "seed {seed}: a job's result is lost");
            let is_sealed = history.chosen.is_none() && history.verdict.is_none();
            assert!(history.status != Status::BudgetExhausted || is_sealed, "seed {seed}: the test rows were used");
        });
        world.check_log();
        waits += world.waits;
        endings.extend(world.facts().filter_map(|fact| match fact {
            Fact::StatusChanged { status, .. } => Some(*status),
            _ => None,
        }));
    }
    assert!(waits > 20, "a request that waits for room is hardly simulated");
    use Status::*;
    for status in [Success, Failed, Cancelled, Paused, Interrupted, BudgetExhausted, AwaitingInput] {
        assert!(endings.iter().filter(|&&it| it == status).count() > 20, "{status} is hardly simulated");
    }
}

#[test]
fn a_run_that_crashes_at_any_commit_reaches_the_verdict_of_an_undisturbed_one() {
    let budget = Budget { wall_seconds: 1e6, jobs: 1000, model_calls: 1000, tokens: 1 << 30, cost_usd: 1e6 };
    let mut crashes = 0;
    for seed in 0..SEEDS {
        let [calm, crashing] = [0.0, 0.15].map(|crashes| {
            let mut world = World::new(seed, budget, Hazards { failures: 0.0, crashes, commands: 0.0 });
            world.run(|_| {});
            world.check_log();
            world
        });
        assert_eq!(
            (crashing.history.status, &crashing.history.verdict),
            (calm.history.status, &calm.history.verdict),
            "seed {seed}"
        );
        let tests = crashing.facts().filter(|fact| matches!(fact, Fact::Scored { stage: Stage::Test, .. })).count();
        assert_eq!(tests, 1, "seed {seed}");
        crashes += crashing
            .facts()
            .filter(|fact| matches!(fact, Fact::StatusChanged { status: Status::Interrupted, .. }))
            .count();
    }
    assert!(crashes as u64 > 2 * SEEDS);
}
