//! The state of a plan or a run: a fold over its events.

mod conversation;

use indexmap::IndexMap;
use jiff::Timestamp;

use crate::{
    Amounts, Artifact, Blob, CallRecord, Candidate, CandidateStatus, Charge, Code, Conversation, Deliverable, Ending,
    Evaluation, Fact, Failure, Job, JobResult, ModelCall, Origin, PlanSetup, Preparation, Progress, Purpose, Question,
    RecentFailure, Refit, RunSetup, SearchEnd, Stage, Status, Task,
};

const RECENT_FAILURES: usize = 5;

/// A prompt holds so many of the latest pieces of guidance.
pub const LATEST_GUIDANCE: usize = 5;

/// A script that leaves this file, and no result, has explored the data.
pub const NOTES_FILE: &str = "notes.md";

/// The lists that the store keeps for each log, so that no request has to fold one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum View {
    Jobs,
    Calls,
    Artifacts,
    Candidates,
    Entries,
}

#[derive(Debug, Clone)]
pub enum Setup {
    Plan(Box<PlanSetup>),
    Run(Box<RunSetup>),
}

#[derive(Debug, Clone, Default)]
pub struct Delivery {
    pub accepted: bool,
    /// A reply of the model that has not been checked yet.
    pub pending: Option<Blob>,
    /// Why each earlier attempt was refused.
    pub refusals: Vec<Failure>,
}

#[derive(Debug, Clone)]
pub struct History {
    pub id: String,
    pub setup: Setup,
    pub status: Status,
    /// Why it has the status, if that is a failure.
    pub failure: Option<Failure>,
    pub closing: Option<(Status, Option<Failure>)>,
    pub recent_failures: Vec<RecentFailure>,
    pub created_at: Timestamp,
    /// The time of the last event other than progress. `spent.wall_seconds` counts up to it.
    pub updated_at: Timestamp,
    pub limit: Amounts,
    pub spent: Amounts,
    /// The increases that came with the id of their request.
    pub increases: IndexMap<String, Amounts>,
    /// How many of the model calls in `spent` a crash cut off, so that they may never have reached the provider.
    pub calls_in_doubt: u64,
    pub conversation: Conversation,
    pub question: Option<Question>,
    pub guidance: Vec<String>,
    /// How many model calls had begun at each guidance.
    pub calls_when_steered: Vec<usize>,
    /// How many candidates had finished at the latest guidance.
    pub finished_when_steered: usize,
    pub approved_packages: Vec<String>,
    pub refused_packages: Vec<String>,
    /// The packages of the newest environment that is ready.
    pub environment: Option<Vec<String>>,
    pub preparation: Option<Preparation>,
    pub open_tasks: IndexMap<String, Task>,
    pub tasks_started: usize,
    pub jobs: IndexMap<String, Job>,
    /// So many come before the first that is open. The clock asks for the open ones at every event.
    pub(crate) ended_jobs: usize,
    pub calls: IndexMap<String, ModelCall>,
    pub artifacts: IndexMap<String, Artifact>,
    pub candidates: IndexMap<String, Candidate>,
    /// Candidates in the order in which they reached a score or a failure.
    pub finished: Vec<String>,
    /// Failed model calls since the last that worked, or since the user last resumed.
    pub call_failures: Vec<Failure>,
    pub summary: Option<(usize, String)>,
    pub context_reductions: u32,
    pub search_end: Option<SearchEnd>,
    pub refit_tried: bool,
    pub refit: Option<Refit>,
    pub chosen: Option<String>,
    pub verdict: Option<Evaluation>,
    pub deliveries: IndexMap<Deliverable, Delivery>,
    /// The failure of a task that the study cannot do without.
    pub fatal: Option<Failure>,
    pub report_tried: bool,
    /// The rows of each view that changed since the store last took them.
    pub changed: Vec<(View, usize)>,
}

impl History {
    /// `None` unless `first` creates a plan or a run.
    pub fn begin(id: &str, time: Timestamp, first: &Fact) -> Option<Self> {
        let (setup, limit, packages) = match first {
            Fact::PlanCreated(setup) => (Setup::Plan(setup.clone()), setup.budget.amounts(), Vec::new()),
            Fact::RunCreated(setup) => {
                (Setup::Run(setup.clone()), setup.contract.budget.amounts(), setup.contract.packages.clone())
            }
            _ => return None,
        };
        Some(Self {
            id: id.to_owned(),
            setup,
            status: Status::Running,
            failure: None,
            closing: None,
            recent_failures: Vec::new(),
            created_at: time,
            updated_at: time,
            limit,
            spent: Amounts::default(),
            increases: IndexMap::new(),
            calls_in_doubt: 0,
            conversation: Conversation::default(),
            question: None,
            guidance: Vec::new(),
            calls_when_steered: Vec::new(),
            finished_when_steered: 0,
            approved_packages: packages,
            refused_packages: Vec::new(),
            environment: None,
            preparation: None,
            open_tasks: IndexMap::new(),
            tasks_started: 0,
            jobs: IndexMap::new(),
            ended_jobs: 0,
            calls: IndexMap::new(),
            artifacts: IndexMap::new(),
            candidates: IndexMap::new(),
            finished: Vec::new(),
            call_failures: Vec::new(),
            summary: None,
            context_reductions: 0,
            search_end: None,
            refit_tried: false,
            refit: None,
            chosen: None,
            verdict: None,
            deliveries: IndexMap::new(),
            fatal: None,
            report_tried: false,
            changed: Vec::new(),
        })
    }

    pub fn apply(&mut self, seq: u64, time: Timestamp, fact: &Fact) {
        if fact.is_progress() {
            return;
        }
        self.spent.wall_seconds = match fact {
            // An interruption is noticed at the next start, and the time in between is not the run's.
            Fact::StatusChanged { status: Status::Interrupted, .. } => self.spent.wall_seconds,
            Fact::Slept { seconds } => (self.wall_seconds(time) - seconds).max(self.spent.wall_seconds),
            _ => self.wall_seconds(time),
        };
        self.updated_at = time;
        self.converse(fact);
        match fact {
            Fact::PlanCreated(_) | Fact::RunCreated(_) | Fact::TaskProgress { .. } | Fact::JobProgress { .. } => {}
            Fact::Slept { .. } | Fact::RuntimeStopped {} => {}
            Fact::LiteratureDecided { .. } | Fact::LiteratureAsked(_) => {}
            Fact::PlanReasoned { .. } | Fact::AdapterRefused { .. } | Fact::Seen { .. } => {}
            Fact::ConnectorCallDecided { .. } | Fact::ConnectorCalled(_) | Fact::ConnectorAttached { .. } => {}
            Fact::MessageSent(_)
            | Fact::Reopened { .. }
            | Fact::AutonomySet(_)
            | Fact::TurnTaken { .. }
            | Fact::ConversationSummarised { .. }
            | Fact::QuestionAnswered { .. }
            | Fact::PlanDrafted(_)
            | Fact::PlanApproved { .. }
            | Fact::ToolFinished { .. } => {}
            Fact::StatusChanged { status, failure } => self.change_status(*status, failure),
            Fact::Closing { status, failure } => {
                self.closing = Some((*status, failure.clone()));
                self.question = None;
            }
            Fact::Steered { text } => {
                self.guidance.push(text.clone());
                self.calls_when_steered.push(self.calls.len());
                self.finished_when_steered = self.finished.len();
            }
            Fact::BudgetIncreased(increase) => {
                self.limit = self.limit.plus(increase.amounts);
                self.increases.extend(increase.request_id.clone().map(|id| (id, increase.amounts)));
                self.failure.take_if(|_| self.status == Status::BudgetExhausted);
            }
            Fact::QuestionAsked(question) => self.question = Some(question.clone()),
            Fact::PackagesDecided { packages, approved } => {
                self.question = None;
                self.approved_packages.retain(|package| !packages.contains(package));
                let list = if *approved { &mut self.approved_packages } else { &mut self.refused_packages };
                list.extend(packages.iter().cloned());
            }
            Fact::TaskStarted { id, task } => self.start_task(id, task),
            Fact::TaskFinished { id, ending, .. } => self.finish_task(id, seq, ending),
            Fact::Prepared(preparation) => self.preparation = Some((**preparation).clone()),
            Fact::ArtifactStored(artifact) => {
                let (index, _) = self.artifacts.insert_full(artifact.id.clone(), artifact.clone());
                self.changed.push((View::Artifacts, index));
            }
            Fact::JobStarted(start) => {
                let job = Job {
                    start: start.clone(),
                    status: Progress::Queued,
                    pid: None,
                    queue: None,
                    node: None,
                    started_at: time,
                    first_seq: seq,
                    last_seq: None,
                    duration_ms: None,
                    failure: None,
                    stop_requested: false,
                    result: JobResult::default(),
                };
                let (index, _) = self.jobs.insert_full(start.id.clone(), job);
                self.note_job(index);
                if let (Some(candidate), None) = (&start.candidate, &start.task) {
                    self.spent.jobs += 1;
                    self.set_candidate(candidate, CandidateStatus::Running, |it| it.job = Some(start.id.clone()));
                }
            }
            Fact::JobQueued { id, place } => {
                if let Some((index, _, job)) = self.jobs.get_full_mut(id) {
                    (job.status, job.queue) = (Progress::Queued, Some(place.clone()));
                    self.note_job(index);
                }
            }
            Fact::JobRunning { id, pid, node } => {
                if let Some((index, _, job)) = self.jobs.get_full_mut(id) {
                    (job.status, job.pid, job.node, job.started_at) = (Progress::Running, *pid, node.clone(), time);
                    self.note_job(index);
                }
            }
            Fact::JobStopRequested { id } => {
                if let Some((index, _, job)) = self.jobs.get_full_mut(id) {
                    job.stop_requested = true;
                    self.note_job(index);
                }
            }
            Fact::JobFinished { id, ending, result, .. } => self.finish_job(id, seq, ending, result),
            Fact::CallStarted(start) => {
                let call = ModelCall {
                    id: start.id.clone(),
                    purpose: start.purpose.clone(),
                    route: start.route,
                    status: Progress::Running,
                    started_at: time,
                    prompt: start.prompt.clone(),
                    reserved: start.reserved,
                    priced: start.priced,
                    record: CallRecord {
                        provider: start.provider.clone(),
                        model: start.model.clone(),
                        ..CallRecord::default()
                    },
                    failure: None,
                    transcript: None,
                    answer: None,
                };
                self.changed.push((View::Calls, self.calls.insert_full(start.id.clone(), call).0));
            }
            Fact::CallReserved { id, reserved } => {
                if let Some((index, _, call)) = self.calls.get_full_mut(id) {
                    call.reserved = *reserved;
                    self.changed.push((View::Calls, index));
                }
            }
            Fact::CallFinished { id, ending, record, charged, transcript, answer } => {
                let Some((index, _, call)) = self.calls.get_full_mut(id) else { return };
                (call.status, call.failure) = (ending.progress(), ending.failure.clone());
                (call.transcript, call.answer) = (transcript.clone(), answer.clone());
                match record {
                    Some(record) => call.record = record.clone(),
                    None => call.record.charges.push(Charge {
                        provider: call.record.provider.clone(),
                        model: call.record.model.clone(),
                        at_most_usd: call.priced.then_some(charged.cost_usd),
                        at_most_tokens: charged.tokens,
                        ..Charge::default()
                    }),
                }
                if ending.failure.as_ref().is_some_and(|failure| failure.code == Code::OutcomeUnknown) {
                    let counted = call.record.charges.iter().filter(|charge| charge.tokens.is_some()).count();
                    self.calls_in_doubt += charged.replies.saturating_sub(counted as u64);
                }
                if let Purpose::Deliverable { deliverable } = call.purpose {
                    self.deliveries.entry(deliverable).or_default().pending = answer.clone();
                }
                match (call.status, &ending.failure) {
                    // A crash says nothing about the provider.
                    (Progress::Failed, Some(failure)) if failure.code.is_mishap() => {}
                    (Progress::Failed, Some(failure)) => self.call_failures.push(failure.clone()),
                    (Progress::Succeeded, _) => self.call_failures.clear(),
                    _ => {}
                }
                self.spent = self.spent.plus((*charged).into());
                self.changed.push((View::Calls, index));
                self.note_failure(seq, None, ending.fault());
            }
            Fact::Summarised { candidates, text } => self.summary = Some((*candidates, text.clone())),
            Fact::ContextReduced { level } => {
                self.context_reductions = *level;
                self.call_failures.clear();
            }
            Fact::Proposed(proposal) => {
                let repaired = proposal.parent.as_ref().filter(|_| proposal.origin == Origin::Repair);
                let repair_depth = repaired.and_then(|id| self.candidates.get(id)).map_or(0, |it| it.repair_depth + 1);
                let candidate = Candidate { repair_depth, ..Candidate::proposed(proposal.clone()) };
                self.changed.push((View::Candidates, self.candidates.insert_full(proposal.id.clone(), candidate).0));
            }
            Fact::Rejected { candidate, failure } => {
                self.fail_candidate(candidate, failure);
                self.note_failure(seq, Some(candidate), Some(failure));
            }
            Fact::Scored { candidate, stage: Stage::Validation, evaluation } => {
                self.set_candidate(candidate, CandidateStatus::Scored, |it| {
                    (it.scores, it.weak_spots) = (evaluation.scores.clone(), evaluation.weak_spots.clone());
                });
            }
            Fact::Scored { stage: Stage::Test, evaluation, .. } => self.verdict = Some(evaluation.clone()),
            Fact::SearchEnded { reason } => {
                self.search_end = Some(*reason);
                self.question = None;
                self.call_failures.clear();
            }
            Fact::Refitted(refit) => {
                if let Some((index, _, candidate)) = self.candidates.get_full_mut(&refit.candidate) {
                    candidate.outputs = refit.outputs.clone();
                    self.changed.push((View::Candidates, index));
                }
                self.refit = Some(refit.clone());
            }
            Fact::Chosen { candidate, .. } => self.chosen = Some(candidate.clone()),
            Fact::Delivered { deliverable } => self.deliveries.entry(*deliverable).or_default().accepted = true,
        }
    }

    fn change_status(&mut self, status: Status, failure: &Option<Failure>) {
        // The user may have mended the provider or chosen a larger model in the meantime.
        if status == Status::Running && self.status != Status::AwaitingInput {
            self.call_failures.clear();
            self.context_reductions = 0;
        }
        (self.status, self.failure) = (status, failure.clone());
        if status.is_terminal() {
            let unfinished = self.candidates.values().filter(|it| it.status == CandidateStatus::Waiting);
            for id in unfinished.map(|it| it.proposal.id.clone()).collect::<Vec<_>>() {
                self.set_candidate(&id, CandidateStatus::Abandoned, |_| {});
            }
        }
    }

    fn start_task(&mut self, id: &str, task: &Task) {
        self.tasks_started += 1;
        self.open_tasks.insert(id.to_owned(), task.clone());
        match task {
            Task::Evaluate { candidate, stage: Stage::Validation } => {
                self.set_candidate(candidate, CandidateStatus::Scoring, |_| {});
            }
            Task::Deliver { deliverable, .. } => self.deliveries.entry(*deliverable).or_default().pending = None,
            _ => {}
        }
    }

    fn finish_task(&mut self, id: &str, seq: u64, ending: &Ending) {
        let Some(task) = self.open_tasks.shift_remove(id) else { return };
        let candidate = if let Task::Evaluate { candidate, .. } = &task { Some(candidate) } else { None };
        self.note_failure(seq, candidate, ending.fault());
        self.report_tried |= task == Task::Report && !ending.abandoned;
        self.refit_tried |= task == Task::Refit && !ending.abandoned;
        match (task, &ending.failure) {
            (Task::Evaluate { candidate, stage: Stage::Validation }, _) if ending.abandoned => {
                self.set_candidate(&candidate, CandidateStatus::Built, |_| {});
            }
            _ if ending.abandoned => {}
            (Task::Environment { packages }, None) => self.environment = Some(packages),
            // A package that a script asked for and that cannot be installed costs only that script.
            (Task::Environment { packages }, Some(_)) if self.environment.is_some() => {
                let ready = self.environment.clone().unwrap_or_default();
                let failed: Vec<_> = packages.into_iter().filter(|package| !ready.contains(package)).collect();
                self.approved_packages.retain(|package| !failed.contains(package));
                self.refused_packages.extend(failed);
            }
            (_, None) => {}
            (Task::Evaluate { candidate, stage: Stage::Validation }, Some(failure)) => {
                self.fail_candidate(&candidate, failure);
            }
            // The candidate is tested as it was validated.
            (Task::Refit, Some(failure)) if !failure.code.ends_a_run() => {}
            (Task::Deliver { deliverable, .. }, Some(failure)) if !failure.code.ends_a_run() => {
                self.deliveries.entry(deliverable).or_default().refusals.push(failure.clone());
            }
            (_, Some(failure)) => self.fatal = self.fatal.take().or(Some(failure.clone())),
        }
    }

    fn note_job(&mut self, index: usize) {
        self.changed.push((View::Jobs, index));
        self.ended_jobs = self.ended_jobs.min(index);
        self.ended_jobs += self.jobs[self.ended_jobs..].values().take_while(|job| !job.status.is_open()).count();
    }

    fn finish_job(&mut self, id: &str, seq: u64, ending: &Ending, result: &JobResult) {
        let Some((index, _, job)) = self.jobs.get_full_mut(id) else { return };
        (job.status, job.last_seq, job.duration_ms) = (ending.progress(), Some(seq), Some(ending.duration_ms));
        (job.failure, job.result) = (ending.failure.clone(), result.clone());
        // A task's job counts through its task.
        let candidate = job.start.candidate.clone().filter(|_| job.start.task.is_none());
        self.note_job(index);
        let Some(candidate) = candidate else { return };
        self.note_failure(seq, Some(&candidate), ending.fault());
        self.set_candidate(&candidate, CandidateStatus::Built, |it| {
            (it.outputs, it.self_reported) = (result.outputs.clone(), result.self_reported.clone());
        });
        let Some(built) = self.candidates.get(&candidate) else { return };
        if ending.abandoned {
            if ending.failure.as_ref().is_some_and(|failure| failure.code.is_the_clusters_doing()) {
                self.spent.jobs = self.spent.jobs.saturating_sub(1);
            }
            // It runs again if the study goes on.
            self.set_candidate(&candidate, CandidateStatus::Waiting, |_| {});
        } else if let Some(failure) = &ending.failure {
            self.fail_candidate(&candidate, failure);
        } else if built.proposal.origin.is_model() && !self.has_product(built) {
            self.set_candidate(&candidate, CandidateStatus::Explored, |_| {});
        }
    }

    fn fail_candidate(&mut self, id: &str, failure: &Failure) {
        self.set_candidate(id, CandidateStatus::Failed, |candidate| candidate.failure = Some(failure.clone()));
        if failure.code.ends_a_run() {
            self.fatal.get_or_insert_with(|| failure.clone());
        }
    }

    fn set_candidate(&mut self, id: &str, status: CandidateStatus, change: impl FnOnce(&mut Candidate)) {
        let Some((index, _, candidate)) = self.candidates.get_full_mut(id) else { return };
        candidate.status = status;
        change(candidate);
        if matches!(status, CandidateStatus::Scored | CandidateStatus::Failed | CandidateStatus::Explored) {
            candidate.finished_at = Some(self.updated_at);
            self.finished.push(id.to_owned());
        }
        self.changed.push((View::Candidates, index));
    }

    fn note_failure(&mut self, seq: u64, candidate: Option<&String>, failure: Option<&Failure>) {
        if let Some(failure) = failure.cloned() {
            self.recent_failures.insert(0, RecentFailure { failure, seq, candidate: candidate.cloned() });
            self.recent_failures.truncate(RECENT_FAILURES);
        }
    }
}
