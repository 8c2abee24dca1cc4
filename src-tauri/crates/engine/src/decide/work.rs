//! A run up to the end of its search or its steps: prepare, run candidates, score them.

use study::{
    Candidate, CandidateStatus, Code, Fact, Failure, JobStart, Origin, Proposal, Question, RunSetup, SearchEnd, Stage,
    Status, Study, Task,
};

use super::shortfall::{out_of_jobs, out_of_time};
use super::{Surroundings, fail, search, start, stop};

/// Events to go on with, which may be none for now, or the reason why the run cannot go on.
pub(super) type Move = Result<Vec<Fact>, Failure>;

pub(super) fn next(study: &Study, setup: &RunSetup, surroundings: &Surroundings) -> Vec<Fact> {
    match advance(study, setup, surroundings) {
        Ok(facts) => facts,
        // Work that is under way may yet end the search, or give back what it reserved.
        Err(_) if study.has_open_work() => Vec::new(),
        Err(failure) if failure.code == Code::BudgetExhausted => stop(Status::BudgetExhausted, Some(failure)),
        Err(failure) if failure.code.ends_a_run() => fail(failure),
        Err(failure) => stop(Status::Paused, Some(failure)),
    }
}

fn advance(study: &Study, setup: &RunSetup, surroundings: &Surroundings) -> Move {
    let is_search = setup.contract.steps.is_empty();
    let end = if is_search { search::end(study, setup) } else { end_of_steps(study, setup) };
    if let Some(facts) = end {
        return Ok(facts);
    }
    // What a job has left is scored even when the time is up, so that it counts for the best so far.
    let built = with_status(study, CandidateStatus::Built).filter(|_| is_search);
    if built.is_none() && study.remaining(surroundings.now).wall_seconds <= 0.0 {
        return Err(out_of_time(study, surroundings.now));
    }
    let is_open = |wanted: fn(&Task) -> bool| study.open_tasks.values().any(wanted);
    if is_open(|task| matches!(task, Task::Prepare | Task::Environment { .. })) {
        return Ok(Vec::new());
    }
    let Some(preparation) = &study.preparation else { return Ok(start(study, Task::Prepare)) };
    if study.environment.as_ref() != Some(&study.approved_packages) && setup.contract.needs_python() {
        return Ok(start(study, Task::Environment { packages: study.approved_packages.clone() }));
    }
    if !is_search {
        return next_step(study, setup, surroundings);
    }
    if let Some(step) = preparation.standard.as_ref().filter(|_| study.candidates.is_empty()) {
        let approach = match step.capability.as_deref() {
            Some(study::DESIGN_BEST) => "The best point of the runtime's own search of the domain.",
            _ => "The best of several standard models, compared on the training rows.",
        };
        return Ok(propose("standard".to_owned(), Origin::Standard, approach.to_owned(), None, step));
    }
    if let Some(built) = built {
        return Ok(start(study, Task::Evaluate { candidate: built.proposal.id.clone(), stage: Stage::Validation }));
    }
    if let Some(waiting) = with_status(study, CandidateStatus::Waiting) {
        let facts = start_job(study, setup, waiting, surroundings)?;
        if !facts.is_empty() {
            return Ok(facts);
        }
    }
    search::next(study, setup, surroundings)
}

fn with_status(study: &Study, status: CandidateStatus) -> Option<&Candidate> {
    study.candidates.values().find(|candidate| candidate.status == status)
}

fn propose(id: String, origin: Origin, approach: String, script: Option<String>, step: &study::Step) -> Vec<Fact> {
    let step = Some(step.clone());
    vec![Fact::Proposed(Proposal { id, origin, parent: None, approach, script, step, packages: Vec::new() })]
}

fn end_of_steps(study: &Study, setup: &RunSetup) -> Option<Vec<Fact>> {
    let (_, last) = study.candidates.last()?;
    if let Some(failure) = &last.failure {
        return Some(fail(failure.clone()));
    }
    let done = last.status == CandidateStatus::Built && study.candidates.len() == setup.contract.steps.len();
    done.then(|| vec![Fact::SearchEnded { reason: SearchEnd::StepsDone }])
}

fn next_step(study: &Study, setup: &RunSetup, surroundings: &Surroundings) -> Move {
    match study.candidates.last() {
        Some((_, last)) if last.status == CandidateStatus::Waiting => start_job(study, setup, last, surroundings),
        Some((_, last)) if last.status != CandidateStatus::Built => Ok(Vec::new()),
        _ => {
            let step = &setup.contract.steps[study.candidates.len()];
            let name = step.script.as_ref().or(step.capability.as_ref()).cloned().unwrap_or_default();
            let script = step.script.as_ref().and_then(|path| setup.scripts.get(path)).cloned();
            Ok(propose(format!("step-{}", study.candidates.len() + 1), Origin::Step, name, script, step))
        }
    }
}

fn start_job(study: &Study, setup: &RunSetup, candidate: &Candidate, surroundings: &Surroundings) -> Move {
    let proposal = &candidate.proposal;
    if let Some(facts) = settle_packages(study, setup, proposal) {
        return Ok(facts);
    }
    if study.remaining(surroundings.now).jobs == 0 {
        return Err(out_of_jobs(study, surroundings.now));
    }
    let open = study.open_jobs().filter(|job| job.start.task.is_none()).count();
    if open > 0 && open >= (surroundings.job_slots)() {
        return Ok(Vec::new());
    }
    let title = match proposal.origin {
        Origin::Standard => "Standard models".to_owned(),
        Origin::Step => format!("Step {}", proposal.approach),
        _ => format!("Script of {}", proposal.id),
    };
    Ok(vec![Fact::JobStarted(JobStart {
        id: study.next_job_id(),
        title,
        candidate: Some(proposal.id.clone()),
        task: None,
        script: proposal.script.clone(),
    })])
}

fn settle_packages(study: &Study, setup: &RunSetup, proposal: &Proposal) -> Option<Vec<Fact>> {
    let packages: Vec<_> =
        proposal.packages.iter().filter(|it| !study.approved_packages.contains(it)).cloned().collect();
    if let Some(refused) = packages.iter().find(|package| study.refused_packages.contains(package)) {
        let failure = Failure::new(
            Code::PackageNotApproved,
            format!("The package {refused} was not approved, or could not be installed."),
            "Use the base packages. A contract can approve others in advance, under packages.",
        );
        return Some(vec![Fact::Rejected { candidate: proposal.id.clone(), failure }]);
    }
    if packages.is_empty() {
        return None;
    }
    if !setup.attended {
        return Some(vec![Fact::PackagesDecided { packages, approved: false }]);
    }
    let text = format!("The model asks to install {} for this run. Allow it?", packages.join(", "));
    let question = Question { id: format!("packages-{}", proposal.id), text, packages };
    Some(vec![Fact::QuestionAsked(question), Fact::StatusChanged { status: Status::AwaitingInput, failure: None }])
}
