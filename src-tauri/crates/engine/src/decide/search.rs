//! The search: draft several approaches, repair what fails, improve the best, and know when to stop.

use study::{
    Candidate, CandidateStatus, Code, Fact, Failure, History, Origin, Purpose, RunSetup, SearchEnd, excerpt, rounded,
};

use super::reserve::start_call;
use super::shortfall::out_of_jobs;
use super::work::Move;
use super::{Decision, Surroundings, WAIT};

const FIRST_DRAFTS: usize = 3;
/// After the first drafts, every so many candidates is a new approach.
const DRAFT_EVERY: usize = 5;
const DEEPEST_REPAIR: u32 = 2;
/// The search has levelled off after this many scores with no gain beyond the noise.
const PATIENCE: usize = 6;
/// The same, once the criteria hold and only the margin is missing.
const PATIENCE_WHEN_MET: usize = 2;
const MOST_UNSCORED_IN_A_ROW: usize = 12;
const MOST_UNUSABLE_REPLIES: usize = 3;
const MOST_REDUCTIONS: u32 = 2;
/// More calls at once than this meet providers' rate limits, and learn nothing from one another.
const MOST_OPEN_CALLS: usize = 4;
/// Prompts list between this many and twice as many recent candidates, and summarise the rest.
const SUMMARY_STEP: usize = 4;

pub(super) fn end(history: &History, setup: &RunSetup) -> Option<Decision> {
    let ended = |reason| Some(vec![Fact::SearchEnded { reason }].into());
    if let Some(search) = setup.contract.search {
        let tried = history.finished_candidates().filter(|it| it.proposal.origin.is_model()).count();
        let all_done = tried >= search.candidates && history.finished.len() == history.candidates.len();
        return if all_done { ended(SearchEnd::AllTried) } else { None };
    }
    let best = history.best();
    let criteria = history.goals();
    if best.is_some_and(|best| criteria.iter().all(|criterion| criterion.is_met_with_margin(&best.scores))) {
        return ended(SearchEnd::Cleared);
    }
    let met = best.is_some_and(|best| criteria.iter().all(|criterion| criterion.is_met(&best.scores)));
    if scores_since_progress(history) >= if met { PATIENCE_WHEN_MET } else { PATIENCE } {
        return ended(SearchEnd::LevelledOff);
    }
    let unscored = history.finished_candidates().rev().take_while(|it| it.status != CandidateStatus::Scored).count();
    if unscored >= MOST_UNSCORED_IN_A_ROW { ended(SearchEnd::KeptFailing) } else { None }
}

/// A gain counts against the last score that was progress, so that small gains can add up to one. New guidance from
/// the user starts the count again.
fn scores_since_progress(history: &History) -> usize {
    let (mut anchor, mut since): (Option<&Candidate>, usize) = (None, 0);
    for (position, candidate) in history.finished_candidates().enumerate() {
        if candidate.status != CandidateStatus::Scored {
            continue;
        }
        if anchor.is_none_or(|anchor| is_progress(history, anchor, candidate)) {
            (anchor, since) = (Some(candidate), 0);
        } else if position >= history.finished_when_steered {
            since += 1;
        }
    }
    since
}

/// Progress is a gain beyond the noise on a criterion that is still open, with no such loss on the others.
fn is_progress(history: &History, anchor: &Candidate, candidate: &Candidate) -> bool {
    let (mut gained, mut lost) = (false, false);
    for criterion in history.goals() {
        let Some((old, new)) = criterion.score_in(&anchor.scores).zip(criterion.score_in(&candidate.scores)) else {
            continue;
        };
        let gain = criterion.gain(old.value, new.value);
        gained |= gain > old.noise().min(new.noise()) && !criterion.is_met_with_margin(&anchor.scores);
        lost |= -gain > old.noise() && !criterion.is_met(&candidate.scores);
    }
    gained && !lost
}

pub(super) fn next(history: &History, setup: &RunSetup, surroundings: &Surroundings) -> Move {
    let open_calls = history.open_calls().count();
    if let Some(facts) = after_failed_calls(history, open_calls)? {
        return Ok(facts);
    }
    if let Some(summary) = summary(history) {
        return Ok(vec![summary].into());
    }
    let of_model = |candidate: &&Candidate| candidate.proposal.origin.is_model();
    let asked = history.candidates.values().filter(of_model).count() + open_calls;
    let in_flight = history.candidates.len() - history.finished.len() + open_calls;
    let width = match setup.contract.search {
        Some(search) if asked >= search.candidates => 0,
        Some(_) => usize::MAX,
        // An easy task is done after a call or two, so the search widens only as it proves hard.
        None => history.finished_candidates().filter(of_model).count().max(1),
    };
    // The model writes the next scripts while the cores run the last ones.
    let is_full = || in_flight > MOST_OPEN_CALLS && in_flight >= surroundings.job_slots + MOST_OPEN_CALLS;
    if in_flight >= width || open_calls >= MOST_OPEN_CALLS || is_full() {
        return Ok(WAIT);
    }
    let waiting = history.candidates.values().filter(|it| it.status == CandidateStatus::Waiting).count();
    if history.remaining(surroundings.now).jobs <= (waiting + open_calls) as u64 {
        return Err(out_of_jobs(history, surroundings.now));
    }
    let (origin, parent) = next_origin(history, asked);
    let purpose = Purpose::Candidate { candidate: format!("candidate-{}", history.calls.len() + 1), origin, parent };
    match start_call(history, purpose, surroundings) {
        Err(failure)
            if failure.code == Code::ProviderNotConfigured && asked == 0 && setup.contract.search.is_none() =>
        {
            Ok(vec![Fact::SearchEnded { reason: SearchEnd::NoModel }].into())
        }
        started => started,
    }
}

fn after_failed_calls(history: &History, open_calls: usize) -> Result<Option<Decision>, Failure> {
    let Some(failure) = history.call_failures.last() else { return Ok(None) };
    match failure.code {
        Code::ContextTooLong if open_calls > 0 => Ok(Some(WAIT)),
        Code::ContextTooLong if history.context_reductions < MOST_REDUCTIONS => {
            Ok(Some(vec![Fact::ContextReduced { level: history.context_reductions + 1 }].into()))
        }
        Code::ContextTooLong => Err(Failure::new(
            Code::ContextExhausted,
            format!("The prompt does not fit the model's window, even at its shortest. {}", failure.message),
            "Choose a model with a larger window and resume, or finish with the best so far.",
        )),
        // If the budget has no room for the next reply, starting its call says what is needed.
        code if code.is_of_one_reply() && history.call_failures.len() < MOST_UNUSABLE_REPLIES => Ok(None),
        _ => Err(failure.clone()),
    }
}

fn next_origin(history: &History, asked: usize) -> (Origin, Option<String>) {
    let requested = history.open_calls().filter_map(|call| match &call.purpose {
        Purpose::Candidate { origin, parent, .. } => Some((*origin, parent.as_ref())),
        _ => None,
    });
    let proposed = history.candidates.values().filter(|it| it.status != CandidateStatus::Explored);
    let tried: Vec<_> = proposed.map(|it| (it.proposal.origin, it.proposal.parent.as_ref())).chain(requested).collect();
    let children = |of: &Candidate| tried.iter().filter(|(_, parent)| *parent == Some(&of.proposal.id)).count();

    let is_repairable = |candidate: &&Candidate| {
        candidate.proposal.origin.is_model()
            && candidate.failure.as_ref().is_some_and(|failure| failure.code != Code::JobStopped)
            && candidate.repair_depth < DEEPEST_REPAIR
            && children(candidate) == 0
    };
    if let Some(failed) = history.finished_candidates().rev().find(is_repairable) {
        return (Origin::Repair, Some(failed.proposal.id.clone()));
    }
    let drafts = tried.iter().filter(|(origin, _)| *origin == Origin::Draft).count();
    // The best gets most of the attempts, and the next best get theirs once it has had a few.
    let scripts = history.ranking().into_iter().filter(|candidate| candidate.proposal.script.is_some()).take(3);
    let promising = scripts.enumerate().min_by_key(|(rank, candidate)| 3 * rank + children(candidate));
    match promising {
        Some((_, best)) if drafts >= FIRST_DRAFTS && !(asked + 1).is_multiple_of(DRAFT_EVERY) => {
            (Origin::Improve, Some(best.proposal.id.clone()))
        }
        _ => (Origin::Draft, None),
    }
}

/// Its length is bounded, so prompts stay the same size however long the run.
fn summary(history: &History) -> Option<Fact> {
    let covered = history.summary.as_ref().map_or(0, |(candidates, _)| *candidates);
    if history.finished.len() < covered + 2 * SUMMARY_STEP {
        return None;
    }
    let candidates = history.finished.len() - SUMMARY_STEP;
    let older = &history.finished[..candidates];
    let scored: Vec<_> = history.ranking().into_iter().filter(|it| older.contains(&it.proposal.id)).collect();
    let mut failures = indexmap::IndexMap::<Code, usize>::new();
    for failure in history.finished_candidates().take(candidates).filter_map(|it| it.failure.as_ref()) {
        *failures.entry(failure.code).or_default() += 1;
    }
    let failures: String = failures.iter().map(|(code, count)| format!(", {count} failed with {code}")).collect();
    let mut text = format!("Of {candidates} earlier candidates, {} scored{failures}.", scored.len());
    let criterion = history.goals().into_iter().next()?;
    let worst = scored.last().filter(|_| scored.len() > 3).map(|candidate| ("Worst", candidate));
    for (label, candidate) in ["Best", "Second", "Third"].into_iter().zip(&scored).chain(worst) {
        let value = criterion.score_in(&candidate.scores).map(|score| rounded(score.value)).unwrap_or_default();
        text += &format!("\n- {label}, {} {value}: {}", criterion.metric, excerpt(&candidate.proposal.approach, 160));
    }
    Some(Fact::Summarised { candidates, text })
}
