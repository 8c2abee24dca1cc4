//! A run after its search: choose, test once, deliver, report.

use sha2::{Digest, Sha256};
use study::{
    Candidate, Code, Deliverable, Delivery, Evaluation, Fact, Failure, Purpose, RunSetup, Source, Stage, Status, Study,
    Task, rounded,
};

use super::{Surroundings, fail, reserve, start, stop};

const MOST_DELIVERY_ATTEMPTS: usize = 3;

pub(super) fn conclude(study: &Study, setup: &RunSetup, surroundings: &Surroundings) -> Vec<Fact> {
    if study.has_open_work() {
        return Vec::new();
    }
    let Some(chosen) = study.chosen.as_ref().and_then(|id| study.candidates.get(id)) else { return choose(study) };
    let Some(verdict) = &study.verdict else {
        return start(study, Task::Evaluate { candidate: chosen.proposal.id.clone(), stage: Stage::Test });
    };
    let mut failure = miss(study, verdict);
    // A result that missed gets its files, but nothing more is spent on it.
    let may_ask = failure.is_none()
        && setup.contract.steps.is_empty()
        && study.call_failures.is_empty()
        && study.remaining(surroundings.now).wall_seconds > 0.0;
    for &deliverable in setup.contract.deliverables.iter().filter(|&&it| it != Deliverable::Report) {
        let delivery = study.deliveries.get(&deliverable).cloned().unwrap_or_default();
        if delivery.accepted {
            continue;
        }
        match deliver(study, chosen, deliverable, &delivery, may_ask.then_some(surroundings)) {
            Some(facts) => return facts,
            None => failure = failure.or(delivery.refusals.last().cloned()),
        }
    }
    vec![Fact::Closing { status: if failure.is_none() { Status::Success } else { Status::Failed }, failure }]
}

fn choose(study: &Study) -> Vec<Fact> {
    let preparation = study.preparation.as_ref();
    let Some(best) = study.best() else {
        let last = study.finished_candidates().rev().find_map(|candidate| candidate.failure.clone());
        let product = preparation.and_then(|it| it.product.as_deref()).unwrap_or("a result");
        return fail(last.unwrap_or_else(|| {
            let hint = format!("A script must write outputs/{product}. Without a model, list it under steps.");
            Failure::new(Code::OutputMissing, format!("No job left {product}, so there is nothing to test."), hint)
        }));
    };
    let mut files: Vec<_> = study.outputs_of(best).map(|file| format!("{}  {}\n", file.sha256, file.name)).collect();
    files.sort();
    let sha256 = hex::encode(Sha256::digest(files.concat()));
    vec![Fact::Chosen {
        candidate: best.proposal.id.clone(),
        fingerprint: preparation.and_then(|it| it.look(&sha256)),
        sha256,
    }]
}

fn miss(study: &Study, verdict: &Evaluation) -> Option<Failure> {
    let missed = study.criteria().iter().filter(|criterion| !criterion.is_met(&verdict.scores)).map(|criterion| {
        let found = criterion.score_in(&verdict.scores).map_or("undefined".to_owned(), |score| rounded(score.value));
        format!("The contract asks for {criterion}, and the verified value is {found}.")
    });
    let missed: Vec<_> = missed.collect();
    let hint = "The report says what was tried. Another try on this table is counted as a further look.";
    (!missed.is_empty()).then(|| Failure::new(Code::AcceptanceNotMet, missed.join(" "), hint))
}

/// The next attempt, if one is left: the job's own file, then the model's, or else the runtime's.
fn deliver(
    study: &Study,
    chosen: &Candidate,
    deliverable: Deliverable,
    delivery: &Delivery,
    model: Option<&Surroundings>,
) -> Option<Vec<Fact>> {
    let check = |source| start(study, Task::Deliver { deliverable, source });
    if let Some(answer) = &delivery.pending {
        return Some(check(Source::Model { answer: answer.clone() }));
    }
    let is_first = delivery.refusals.is_empty();
    if let Some(name) = deliverable.written_file() {
        let job = chosen.job.as_ref().and_then(|id| study.jobs.get(id));
        if let Some(file) = job.and_then(|job| job.result.unchecked.get(name)).filter(|_| is_first) {
            return Some(check(Source::Job { file: file.clone() }));
        }
        if let Some(surroundings) = model.filter(|_| delivery.refusals.len() < MOST_DELIVERY_ATTEMPTS)
            && let Ok(facts) = reserve::start_call(study, Purpose::Deliverable { deliverable }, surroundings)
        {
            return Some(facts);
        }
        // No model can be asked to mend its own file, so the template gets its turn. A user's own file is theirs to mend.
        if study.run().is_some_and(|run| run.contract.steps.is_empty()) {
            return (delivery.refusals.len() < MOST_DELIVERY_ATTEMPTS).then(|| check(Source::Runtime));
        }
    }
    is_first.then(|| check(Source::Runtime))
}

pub(super) fn close(study: &Study, status: Status, failure: &Option<Failure>) -> Vec<Fact> {
    if study.has_open_work() {
        Vec::new()
    } else if status != Status::Cancelled && study.preparation.is_some() && !study.report_tried {
        start(study, Task::Report)
    } else if status == Status::Success && study.fatal.is_some() {
        stop(Status::Failed, study.fatal.clone())
    } else {
        stop(status, failure.clone())
    }
}
