//! A run after its search: choose, test once, deliver, report.

use sha2::{Digest, Sha256};
use study::{
    Candidate, Code, Deliverable, Delivery, Evaluation, Fact, Failure, History, Purpose, RunSetup, Source, Stage,
    Status, Task, rounded,
};

use super::{Decision, Surroundings, WAIT, fail, reserve, start, stop};

const MOST_DELIVERY_ATTEMPTS: usize = 3;

pub(super) fn conclude(history: &History, setup: &RunSetup, surroundings: &Surroundings) -> Decision {
    if history.has_open_work() {
        return WAIT;
    }
    let Some(chosen) = history.chosen.as_ref().and_then(|id| history.candidates.get(id)) else {
        return if history.is_due_a_refit() { start(history, Task::Refit) } else { choose(history) };
    };
    let Some(verdict) = &history.verdict else {
        return start(history, Task::Evaluate { candidate: chosen.proposal.id.clone(), stage: Stage::Test });
    };
    let mut failure = miss(history, verdict);
    // A result that missed gets its files, but nothing more is spent on it.
    let may_ask = failure.is_none()
        && setup.contract.steps.is_empty()
        && history.call_failures.is_empty()
        && history.remaining(surroundings.now).wall_seconds > 0.0;
    for &deliverable in setup.contract.deliverables.iter().filter(|&&it| it != Deliverable::Report) {
        let delivery = history.deliveries.get(&deliverable).cloned().unwrap_or_default();
        if delivery.accepted {
            continue;
        }
        match deliver(history, chosen, deliverable, &delivery, may_ask.then_some(surroundings)) {
            Some(facts) => return facts,
            None => failure = failure.or(delivery.refusals.last().cloned()),
        }
    }
    vec![Fact::Closing { status: if failure.is_none() { Status::Success } else { Status::Failed }, failure }].into()
}

fn choose(history: &History) -> Decision {
    let preparation = history.preparation.as_ref();
    let Some(best) = history.best() else {
        let last = history.finished_candidates().rev().find_map(|candidate| candidate.failure.clone());
        let product = preparation.and_then(|it| it.product.as_deref()).unwrap_or("a result");
        return fail(last.unwrap_or_else(|| {
            let hint = format!("A script must write outputs/{product}. Without a model, list it under steps.");
            Failure::new(Code::OutputMissing, format!("No job left {product}, so there is nothing to test."), hint)
        }));
    };
    let mut files: Vec<_> = history.outputs_of(best).map(|file| format!("{}  {}\n", file.sha256, file.name)).collect();
    files.sort();
    let sha256 = hex::encode(Sha256::digest(files.concat()));
    vec![Fact::Chosen {
        candidate: best.proposal.id.clone(),
        fingerprint: preparation.and_then(|it| it.look(&sha256)),
        sha256,
    }]
    .into()
}

fn miss(history: &History, verdict: &Evaluation) -> Option<Failure> {
    let missed = history.criteria().iter().filter(|criterion| !criterion.is_met(&verdict.scores)).map(|criterion| {
        let found = criterion.score_in(&verdict.scores).map_or("undefined".to_owned(), |score| rounded(score.value));
        format!("The contract asks for {criterion}, and the verified value is {found}.")
    });
    let missed: Vec<_> = missed.collect();
    let hint = "The report says what was tried. Another try on this table is counted as a further look.";
    (!missed.is_empty()).then(|| Failure::new(Code::AcceptanceNotMet, missed.join(" "), hint))
}

/// The next attempt, if one is left: the job's own file, then the model's, or else the runtime's.
fn deliver(
    history: &History,
    chosen: &Candidate,
    deliverable: Deliverable,
    delivery: &Delivery,
    model: Option<&Surroundings>,
) -> Option<Decision> {
    let check = |source| start(history, Task::Deliver { deliverable, source });
    if let Some(answer) = &delivery.pending {
        return Some(check(Source::Model { answer: answer.clone() }));
    }
    let is_first = delivery.refusals.is_empty();
    if let Some(name) = deliverable.written_file() {
        let job = chosen.job.as_ref().and_then(|id| history.jobs.get(id));
        if let Some(file) = job.and_then(|job| job.result.unchecked.get(name)).filter(|_| is_first) {
            return Some(check(Source::Job { file: file.clone() }));
        }
        if let Some(surroundings) = model.filter(|_| delivery.refusals.len() < MOST_DELIVERY_ATTEMPTS)
            && let Ok(facts) = reserve::start_call(history, Purpose::Deliverable { deliverable }, surroundings)
        {
            return Some(facts);
        }
        // No model can be asked to mend its own file, so the template gets its turn. A user's own file is theirs to mend.
        if history.run().is_some_and(|run| run.contract.steps.is_empty()) {
            return (delivery.refusals.len() < MOST_DELIVERY_ATTEMPTS).then(|| check(Source::Runtime));
        }
    }
    is_first.then(|| check(Source::Runtime))
}

pub(super) fn close(history: &History, status: Status, failure: &Option<Failure>) -> Decision {
    let has_a_report = history.preparation.is_some() || history.conversation.answer.is_some();
    if history.has_open_work() {
        WAIT
    } else if status != Status::Cancelled && has_a_report && !history.report_tried {
        start(history, Task::Report)
    } else if status == Status::Success && history.fatal.is_some() {
        stop(Status::Failed, history.fatal.clone())
    } else {
        stop(status, failure.clone())
    }
}
