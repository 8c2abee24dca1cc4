//! A run up to the end of its search or its steps: prepare, run candidates, score them.

use study::{
    Candidate, CandidateStatus, Code, Fact, Failure, History, JobStart, Origin, Proposal, Question, RunSetup,
    SearchEnd, Stage, Status, Task,
};

use super::shortfall::{out_of_jobs, out_of_time};
use super::{Decision, Surroundings, WAIT, fail, search, start, stop};

/// Events to go on with, which may be none for now, or the reason why the run cannot go on.
pub(super) type Move = Result<Decision, Failure>;

pub(super) fn next(history: &History, setup: &RunSetup, surroundings: &Surroundings) -> Decision {
    match advance(history, setup, surroundings) {
        Ok(facts) => facts,
        // Work that is under way may yet end the search, or give back what it reserved.
        Err(_) if history.has_open_work() => WAIT,
        // With no threshold to reach, spending the budget is how a search is meant to end.
        Err(failure) if failure.code == Code::BudgetExhausted && is_open_ended(history, setup) => {
            vec![Fact::SearchEnded { reason: SearchEnd::BudgetSpent }].into()
        }
        Err(failure) if failure.code == Code::BudgetExhausted => stop(Status::BudgetExhausted, Some(failure)),
        Err(failure) if failure.code.ends_a_run() => fail(failure),
        Err(failure) => stop(Status::Paused, Some(failure)),
    }
}

fn is_open_ended(history: &History, setup: &RunSetup) -> bool {
    setup.contract.optimise.is_some() && !history.ranking().is_empty()
}

fn advance(history: &History, setup: &RunSetup, surroundings: &Surroundings) -> Move {
    let is_search = setup.contract.steps.is_empty();
    let end = if is_search { search::end(history, setup) } else { end_of_steps(history, setup) };
    if let Some(facts) = end {
        return Ok(facts);
    }
    // What a job has left is scored even when the time is up, so that it counts for the best so far.
    let built = with_status(history, CandidateStatus::Built).filter(|_| is_search);
    if built.is_none() && history.remaining(surroundings.now).wall_seconds <= 0.0 {
        return Err(out_of_time(history, surroundings.now));
    }
    let is_open = |wanted: fn(&Task) -> bool| history.open_tasks.values().any(wanted);
    if is_open(|task| matches!(task, Task::Prepare | Task::Environment { .. })) {
        return Ok(WAIT);
    }
    let Some(preparation) = &history.preparation else { return Ok(start(history, Task::Prepare)) };
    if history.environment.as_ref() != Some(&history.approved_packages) && setup.contract.needs_python() {
        return Ok(start(history, Task::Environment { packages: history.approved_packages.clone() }));
    }
    if !is_search {
        return next_step(history, setup, surroundings);
    }
    if let Some(step) = preparation.standard.as_ref().filter(|_| history.candidates.is_empty()) {
        let approach = match step.capability.as_deref() {
            Some(study::DESIGN_BEST) => "The best point of the runtime's own search of the domain.",
            _ => "The best of several standard models, compared on the training rows.",
        };
        return Ok(propose("standard".to_owned(), Origin::Standard, approach.to_owned(), None, step));
    }
    if let Some(built) = built {
        return Ok(start(history, Task::Evaluate { candidate: built.proposal.id.clone(), stage: Stage::Validation }));
    }
    if let Some(waiting) = with_status(history, CandidateStatus::Waiting) {
        let decision = start_job(history, setup, waiting, surroundings)?;
        if decision != WAIT {
            return Ok(decision);
        }
    }
    search::next(history, setup, surroundings)
}

fn with_status(history: &History, status: CandidateStatus) -> Option<&Candidate> {
    history.candidates.values().find(|candidate| candidate.status == status)
}

fn propose(id: String, origin: Origin, approach: String, script: Option<String>, step: &study::Step) -> Decision {
    let step = Some(step.clone());
    vec![Fact::Proposed(Proposal { id, origin, parent: None, approach, script, step, packages: Vec::new() })].into()
}

fn end_of_steps(history: &History, setup: &RunSetup) -> Option<Decision> {
    let (_, last) = history.candidates.last()?;
    if let Some(failure) = &last.failure {
        let mut failure = failure.clone();
        if failure.code == Code::JobStopped {
            failure.hint = "Written steps cannot go on without one of them. Run the contract again.".to_owned();
        }
        return Some(fail(failure));
    }
    let done = last.status == CandidateStatus::Built && history.candidates.len() == setup.contract.steps.len();
    done.then(|| vec![Fact::SearchEnded { reason: SearchEnd::StepsDone }].into())
}

fn next_step(history: &History, setup: &RunSetup, surroundings: &Surroundings) -> Move {
    match history.candidates.last() {
        Some((_, last)) if last.status == CandidateStatus::Waiting => start_job(history, setup, last, surroundings),
        Some((_, last)) if last.status != CandidateStatus::Built => Ok(WAIT),
        _ => {
            let step = &setup.contract.steps[history.candidates.len()];
            let name = step.script.as_ref().or(step.capability.as_ref()).cloned().unwrap_or_default();
            let script = step.script.as_ref().and_then(|path| setup.scripts.get(path)).cloned();
            Ok(propose(format!("step-{}", history.candidates.len() + 1), Origin::Step, name, script, step))
        }
    }
}

fn start_job(history: &History, setup: &RunSetup, candidate: &Candidate, surroundings: &Surroundings) -> Move {
    let proposal = &candidate.proposal;
    if let Some(facts) = settle_packages(history, setup, proposal) {
        return Ok(facts);
    }
    if history.remaining(surroundings.now).jobs == 0 {
        return Err(out_of_jobs(history, surroundings.now));
    }
    let open = history.open_jobs().filter(|job| job.start.task.is_none()).count();
    if open > 0 && open >= surroundings.job_slots {
        return Ok(WAIT);
    }
    let title = match proposal.origin {
        Origin::Standard => "Standard models".to_owned(),
        Origin::Step => format!("Step {}", proposal.approach),
        _ => format!("Script of {}", proposal.id),
    };
    Ok(vec![Fact::JobStarted(JobStart {
        id: history.next_job_id(),
        title,
        candidate: Some(proposal.id.clone()),
        task: None,
        script: proposal.script.clone(),
    })]
    .into())
}

fn settle_packages(history: &History, setup: &RunSetup, proposal: &Proposal) -> Option<Decision> {
    let packages: Vec<_> =
        proposal.packages.iter().filter(|it| !history.approved_packages.contains(it)).cloned().collect();
    if let Some(refused) = packages.iter().find(|package| history.refused_packages.contains(package)) {
        let failure = Failure::new(
            Code::PackageNotApproved,
            format!("The package {refused} was not approved, or could not be installed."),
            "Use the base packages. A contract can approve others in advance, under packages.",
        );
        return Some(vec![Fact::Rejected { candidate: proposal.id.clone(), failure }].into());
    }
    if packages.is_empty() {
        return None;
    }
    if !setup.attended {
        return Some(vec![Fact::PackagesDecided { packages, approved: false }].into());
    }
    let text = format!("The model asks to install {} for this run. Allow it?", packages.join(", "));
    let question = Question { id: format!("packages-{}", proposal.id), text, packages, ..Question::default() };
    Some(
        vec![Fact::QuestionAsked(question), Fact::StatusChanged { status: Status::AwaitingInput, failure: None }]
            .into(),
    )
}
