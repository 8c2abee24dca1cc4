//! How events read in a timeline, and which filters they fall under.

use crate::{
    Ending, Fact, Filter, Level, Origin, Purpose, QueuePlace, SearchEnd, Shown, Stage, Status, Task, dollars, excerpt,
    rounded,
};

impl Task {
    pub fn title(&self) -> String {
        match self {
            Self::Tool { title } => title.clone(),
            Self::Review { .. } => "Checking the contract against the data".to_owned(),
            Self::Environment { .. } => "Preparing the Python environment".to_owned(),
            Self::Prepare => "Preparing the data".to_owned(),
            Self::Evaluate { candidate, stage: Stage::Validation } => format!("Validating {candidate}"),
            Self::Evaluate { candidate, stage: Stage::Test } => format!("Testing {candidate}"),
            Self::Refit => "Building the final predictor".to_owned(),
            Self::Deliver { deliverable, .. } => format!("Checking the {}", deliverable.in_words()),
            Self::Report => "Writing the report".to_owned(),
        }
    }
}

impl Purpose {
    pub fn title(&self) -> String {
        match self {
            Self::Turn => "The model is working".to_owned(),
            Self::Summary => "Asking the model to summarise the conversation so far".to_owned(),
            Self::Plan => "Asking the model to draft the contract".to_owned(),
            Self::Candidate { origin: Origin::Repair, parent: Some(parent), .. } => {
                format!("Asking the model to repair {parent}")
            }
            Self::Candidate { origin: Origin::Improve, parent: Some(parent), .. } => {
                format!("Asking the model to improve {parent}")
            }
            Self::Candidate { .. } => "Asking the model for a new approach".to_owned(),
            Self::Deliverable { deliverable } => format!("Asking the model for the {}", deliverable.in_words()),
        }
    }
}

impl SearchEnd {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Cleared => "Validation cleared the criteria with a margin",
            Self::LevelledOff => "The search levelled off: recent gains were within the noise",
            Self::AllTried => "The contract's number of candidates was tried",
            Self::KeptFailing => "The search ended because its scripts kept failing",
            Self::NoModel => "No model is connected, so only the standard models were tried",
            Self::StepsDone => "All steps are done",
            Self::BudgetSpent => "The search has spent its budget",
            Self::Requested => "The user asked to finish with the best so far",
        }
    }
}

impl std::fmt::Display for QueuePlace {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.job_id {
            Some(id) => write!(formatter, "Slurm job {id} is {}", self.state)?,
            None => write!(formatter, "it is being submitted to Slurm")?,
        }
        self.reason.iter().try_for_each(|reason| write!(formatter, " ({reason})"))
    }
}

fn ended(title: &str, ending: &Ending) -> String {
    match (&ending.failure, ending.abandoned) {
        (Some(failure), true) if failure.code.is_mishap() => format!("{title}: set aside. {failure}"),
        (_, true) => format!("{title}: no longer needed"),
        (Some(failure), _) => format!("{title}: {failure}"),
        (None, _) => format!("{title}: done in {:.1} s", ending.duration_ms as f64 / 1000.0),
    }
}

impl Fact {
    pub fn summary(&self) -> String {
        match self {
            Self::PlanCreated(setup) => format!("Request: {}", excerpt(&setup.request, 200)),
            Self::MessageSent(message) => format!("Message: {}", excerpt(&message.text, 200)),
            Self::Reopened { anew: true } => "A new request begins".to_owned(),
            Self::Reopened { anew: false } => "Trying again".to_owned(),
            Self::AutonomySet(autonomy) if autonomy.approves_itself => "Contracts now need no approval".to_owned(),
            Self::AutonomySet(_) => "Contracts need approval".to_owned(),
            Self::TurnTaken { text, .. } if !text.is_empty() => format!("The model: {}", excerpt(text, 200)),
            Self::TurnTaken { tools, .. } => {
                format!(
                    "The model calls {}",
                    excerpt(&Vec::from_iter(tools.iter().map(|it| &*it.tool)).join(", "), 200)
                )
            }
            Self::ConversationSummarised { .. } => "The model goes on from a summary of the conversation".to_owned(),
            Self::ToolFinished { title, result } => match &result.shown {
                Shown::Answer(answer) => format!("Answer: {}", excerpt(&answer.text, 200)),
                Shown::Note { text } | Shown::Reading { text, .. } | Shown::Papers { text, .. } => {
                    format!("{title}: {}", excerpt(text, 200))
                }
                Shown::Table { attachment } => format!("{title}: {}", attachment.name),
                Shown::View(view) => format!("{title}: {} rows", view.rows),
                Shown::Cell(cell) => format!("{title}: {}", excerpt(cell.error.as_ref().unwrap_or(&cell.output), 200)),
                Shown::Study(study) => format!("{title}: {} has ended, and is {}", study.run_id, study.grade),
            },
            Self::Seen { .. } => "What the model can see of a table is recorded".to_owned(),
            Self::PlanReasoned { .. } => "The model answered".to_owned(),
            Self::AdapterRefused { failure, .. } => failure.message.clone(),
            Self::PlanDrafted(_) => "The contract is ready for approval".to_owned(),
            Self::PlanApproved { run_id, by_itself: true } => {
                format!("Approved by the conversation itself, as {run_id}")
            }
            Self::PlanApproved { run_id, .. } => format!("Approved, as {run_id}"),
            Self::RunCreated(setup) => format!("Contract frozen: {}", excerpt(&setup.contract.objective, 200)),
            Self::StatusChanged { status, failure: Some(failure) } => format!("{status}: {failure}"),
            Self::StatusChanged { status, failure: None } => status.to_string(),
            Self::Closing { status, .. } => format!("Closing as {status}"),
            Self::Slept { seconds } => format!("The machine slept for {seconds:.0} s, which is not charged"),
            Self::RuntimeStopped {} => "The runtime stopped".to_owned(),
            Self::Steered { text } => format!("Guidance: {}", excerpt(text, 200)),
            Self::BudgetIncreased(increase) => {
                let added = increase.amounts.by_name().into_iter().filter(|(_, amount)| *amount > 0.0);
                let added: Vec<_> = added.map(|(key, amount)| format!("{key} +{amount}")).collect();
                format!("Budget increased: {}", added.join(", "))
            }
            Self::QuestionAsked(question) => format!("AWAITING INPUT: {}", question.text),
            Self::QuestionAnswered { text: Some(text), .. } => format!("Answer: {}", excerpt(text, 200)),
            Self::QuestionAnswered { text: None, .. } => "Continuing with reasonable defaults".to_owned(),
            Self::PackagesDecided { packages, approved } => {
                format!("Packages {}: {}", if *approved { "approved" } else { "refused" }, packages.join(", "))
            }
            Self::ConnectorCallDecided { approved } => {
                format!("The call is {}", if *approved { "approved" } else { "refused" })
            }
            Self::ConnectorCalled(call) => {
                format!("Sent to {} of {}: {}", call.tool, call.connector, excerpt(&call.arguments, 200))
            }
            Self::ConnectorAttached { attachment, .. } => format!("Attached {} from a connector", attachment.name),
            Self::LiteratureDecided { approved } => {
                format!("The literature services are {}", if *approved { "allowed" } else { "refused" })
            }
            Self::LiteratureAsked(lookup) => format!("Asked {}: {} ({})", lookup.service, lookup.url, lookup.outcome),
            Self::TaskStarted { task, .. } => task.title(),
            Self::TaskProgress { message, .. } | Self::JobProgress { message, .. } => message.clone(),
            Self::TaskFinished { title, ending, .. } | Self::JobFinished { title, ending, .. } => ended(title, ending),
            Self::Prepared(preparation) => preparation.notes.join(" "),
            Self::ArtifactStored(artifact) => format!("Stored {}", artifact.name),
            Self::JobStarted(start) => start.title.clone(),
            Self::JobQueued { id, place } => format!("{id} waits: {place}"),
            Self::JobRunning { id, node: Some(node), .. } => format!("{id} is running in its sandbox on {node}"),
            Self::JobRunning { id, .. } => format!("{id} is running in its sandbox"),
            Self::JobStopRequested { id } => format!("The user asked to stop {id}"),
            Self::CallStarted(start) => start.purpose.title(),
            Self::CallReserved { id, reserved } => {
                format!("{id} now holds {} tokens and {} of the budget", reserved.tokens, dollars(reserved.cost_usd))
            }
            Self::CallFinished { ending, .. } => ended("Model call", ending),
            Self::Summarised { candidates, .. } => format!("Prompts now summarise the first {candidates} candidates"),
            Self::ContextReduced { .. } => "Prompts are shortened to fit the model's window".to_owned(),
            Self::Proposed(proposal) => format!("{}: {}", proposal.id, excerpt(&proposal.approach, 200)),
            Self::Rejected { candidate, failure } => format!("{candidate} was not run: {failure}"),
            Self::Scored { candidate, stage, evaluation } => {
                let scores = evaluation.scores.iter().take(6);
                let scores: Vec<_> = scores.map(|score| format!("{} {}", score.name, rounded(score.value))).collect();
                let stage = if *stage == Stage::Test { "Final test" } else { "Validation" };
                format!("{stage} of {candidate}: {}", scores.join(", "))
            }
            Self::SearchEnded { reason } => reason.in_words().to_owned(),
            Self::Refitted(it) => format!("Built {} on all {} rows that are not sealed", it.candidate, it.rows),
            Self::Chosen { candidate, .. } => format!("Chose {candidate} for the final test"),
            Self::Delivered { deliverable } => format!("Delivered the {}", deliverable.in_words()),
        }
    }

    pub fn level(&self) -> Level {
        match self {
            Self::JobProgress { level, .. } => *level,
            Self::TaskFinished { ending, .. }
            | Self::JobFinished { ending, .. }
            | Self::CallFinished { ending, .. }
                if ending.fault().is_some() =>
            {
                Level::Error
            }
            Self::Rejected { .. } | Self::StatusChanged { status: Status::Failed, .. } => Level::Error,
            Self::StatusChanged { failure: Some(_), .. }
            | Self::StatusChanged { status: Status::Interrupted, .. }
            | Self::QuestionAsked(_)
            | Self::AdapterRefused { .. }
            | Self::ContextReduced { .. } => Level::Warning,
            _ => Level::Info,
        }
    }

    pub fn is_under(&self, filter: Filter) -> bool {
        let kind = match self {
            Self::JobStarted(_)
            | Self::JobQueued { .. }
            | Self::JobRunning { .. }
            | Self::JobStopRequested { .. }
            | Self::JobProgress { .. }
            | Self::JobFinished { .. } => Some(Filter::Jobs),
            Self::CallStarted(_)
            | Self::CallReserved { .. }
            | Self::CallFinished { .. }
            | Self::TurnTaken { .. }
            | Self::PlanReasoned { .. } => Some(Filter::ModelCalls),
            Self::ArtifactStored(_) | Self::Delivered { .. } => Some(Filter::Artifacts),
            Self::TaskStarted { .. } | Self::TaskProgress { .. } | Self::TaskFinished { .. } => None,
            _ => Some(Filter::Decisions),
        };
        kind == Some(filter) || (filter == Filter::Failures && self.level() == Level::Error)
    }

    /// Progress changes no state, so a log is folded without reading it. A log can hold millions of such events.
    pub fn is_progress(&self) -> bool {
        matches!(self, Self::JobProgress { .. } | Self::TaskProgress { .. })
    }
}
