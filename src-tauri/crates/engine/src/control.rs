//! What a user can tell a plan or a run, and the events that it becomes.

use study::{
    Action, Autonomy, Code, Draft, Fact, Failure, History, Increase, Result, SearchEnd, Status, ToolRequest,
    UserMessage,
};

/// Longer text would crowd the task out of every prompt.
const LONGEST_TEXT: usize = 8000;

#[derive(Debug, Clone)]
pub enum Control {
    Pause,
    Resume,
    Recover,
    Cancel,
    Finish,
    Steer(String),
    StopJobs(Vec<String>),
    AddBudget(Increase),
    Answer {
        question: String,
        text: Option<String>,
        approve: bool,
    },
    Redraft(Box<Draft>),
    /// Of the draft with this hash.
    Approved {
        sha256: String,
        run_id: String,
    },
    Say(Box<UserMessage>),
    /// Another try at a request that failed or was stopped.
    Retry,
    Allow(Autonomy),
    /// A call by the conversation's MCP client.
    Use(ToolRequest),
    /// That client has gone.
    Leave,
}

pub fn checked_text(what: &str, text: &str) -> Result<String> {
    let text = text.trim();
    if text.is_empty() || text.chars().count() > LONGEST_TEXT {
        let hint = format!("Write between 1 and {LONGEST_TEXT} characters. Attach anything longer as a file.");
        return Err(Failure::invalid_request(format!("The {what} is empty or too long."), hint));
    }
    Ok(text.to_owned())
}

impl Control {
    pub(crate) fn sets_work_going(&self) -> bool {
        use Control::*;
        matches!(self, Resume | Recover | Finish | Answer { .. } | Approved { .. } | Say(_) | Retry | Allow(_) | Use(_))
    }

    pub fn facts(self, history: &History) -> Result<Vec<Fact>> {
        let status = |status| Fact::StatusChanged { status, failure: None };
        let allowed = |action| history.obstacle_to(action).map_or(Ok(()), |reason| Err(refusal(history, &reason)));
        let awaits_approval = history.status == Status::AwaitingInput && history.conversation.awaits_approval;
        let is_drafted = |sha256: &str| history.conversation.draft.as_ref().is_some_and(|it| it.sha256 == sha256);
        let is_being_cancelled =
            matches!(history.closing, Some((Status::Cancelled, _))) && !history.status.is_terminal();
        match self {
            Self::Pause => allowed(Action::Pause).map(|()| vec![status(Status::Paused)]),
            Self::Resume => allowed(Action::Resume).map(|()| vec![status(Status::Running)]),
            Self::Recover => allowed(Action::Recover).map(|()| vec![status(Status::Running)]),
            Self::Cancel if history.status == Status::Cancelled => Ok(Vec::new()),
            Self::Cancel => {
                allowed(Action::Cancel).map(|()| vec![Fact::Closing { status: Status::Cancelled, failure: None }])
            }
            Self::Finish => {
                allowed(Action::Finish)?;
                let ended = Fact::SearchEnded { reason: SearchEnd::Requested };
                Ok(std::iter::once(ended)
                    .chain((history.status != Status::Running).then(|| status(Status::Running)))
                    .collect())
            }
            Self::Steer(text) => {
                allowed(Action::Steer)?;
                Ok(vec![Fact::Steered { text: checked_text("guidance", &text)? }])
            }
            Self::StopJobs(ids) => {
                let jobs = history.open_jobs().filter(|job| !job.stop_requested && ids.contains(&job.start.id));
                Ok(jobs.map(|job| Fact::JobStopRequested { id: job.start.id.clone() }).collect())
            }
            Self::AddBudget(increase) => match increase.request_id.as_ref().and_then(|id| history.increases.get(id)) {
                Some(added) if *added == increase.amounts => Ok(Vec::new()),
                Some(_) => Err(Failure::invalid_request(
                    "This request has added to the budget already, with the amounts that it had at first.",
                    "Look at what is left now. To add more, begin a new request.",
                )),
                None => {
                    allowed(Action::AddBudget)?;
                    increase.request_id.as_deref().map(|id| checked_text("request_id", id)).transpose()?;
                    increase.amounts.check_as_increase().map(|()| vec![Fact::BudgetIncreased(increase)])
                }
            },
            Self::Answer { question, text, approve } => {
                let asked = history.question.as_ref().filter(|asked| asked.id == question);
                let asked = asked.ok_or_else(|| refusal(history, "That question is not open."))?;
                let answer = if asked.call.is_some() {
                    Fact::ConnectorCallDecided { approved: approve }
                } else if asked.is_for_literature {
                    Fact::LiteratureDecided { approved: approve }
                } else if asked.packages.is_empty() {
                    let text = text.map(|text| checked_text("answer", &text)).transpose()?;
                    let text = match asked.table {
                        Some(_) => (!approve).then(|| text.unwrap_or_else(|| "Do not use this table.".to_owned())),
                        None => text,
                    };
                    Fact::QuestionAnswered { id: question, text }
                } else {
                    Fact::PackagesDecided { packages: asked.packages.clone(), approved: approve }
                };
                Ok(vec![answer, status(Status::Running)])
            }
            Self::Redraft(draft) if awaits_approval => Ok(vec![Fact::PlanDrafted(draft)]),
            Self::Approved { sha256, run_id } if awaits_approval && is_drafted(&sha256) => {
                Ok(vec![Fact::PlanApproved { run_id, by_itself: false }, status(Status::Running)])
            }
            Self::Say(_) | Self::Retry | Self::Allow(_) if history.run().is_some() => {
                Err(refusal(history, "This is a run, not a conversation."))
            }
            Self::Say(_) | Self::Retry | Self::Use(_) if is_being_cancelled => {
                Err(refusal(history, "It is being stopped."))
            }
            Self::Say(message) => {
                let is_over = history.closing.is_some() || history.status.is_terminal();
                let is_at_work = !is_over && matches!(history.status, Status::Running | Status::AwaitingInput);
                let anew = is_over || history.status == Status::BudgetExhausted;
                let reopened = (!is_at_work && !history.waits_for_its_client()).then_some(Fact::Reopened { anew });
                let running = (history.status != Status::Running).then(|| status(Status::Running));
                Ok(reopened.into_iter().chain([Fact::MessageSent(message)]).chain(running).collect())
            }
            Self::Use(request) => call_of_a_client(history, request),
            Self::Leave => Ok(Vec::from_iter(
                history.waits_for_its_client().then_some(Fact::Closing { status: Status::Success, failure: None }),
            )),
            Self::Retry if matches!(history.status, Status::Failed | Status::Cancelled) => {
                Ok(vec![Fact::Reopened { anew: false }, status(Status::Running)])
            }
            Self::Retry => Err(refusal(history, "It has neither failed nor been stopped.")),
            Self::Allow(autonomy) if autonomy == history.conversation.autonomy => Ok(Vec::new()),
            Self::Allow(autonomy) => {
                let running = (awaits_approval && autonomy.approves_itself).then(|| status(Status::Running));
                Ok([Fact::AutonomySet(autonomy)].into_iter().chain(running).collect())
            }
            Self::Redraft(_) | Self::Approved { .. } => Err(no_draft(&history.id)),
        }
    }
}

fn call_of_a_client(history: &History, request: ToolRequest) -> Result<Vec<Fact>> {
    if history.client().is_none() {
        return Err(refusal(history, "No MCP client began it."));
    }
    let anew = history.closing.is_some() || history.status.is_terminal() || history.status == Status::BudgetExhausted;
    // A run has to be heard of whatever happened since, or it would not count as a study of its table.
    if let Some(open) = history.conversation.pending_tool().filter(|open| !anew || open.run_id.is_some()) {
        let message = format!("An earlier call has not ended: {}.", open.request.title);
        return Err(Failure::new(Code::Busy, message, "Call wait, which can also give it up."));
    }
    let turn = Fact::TurnTaken { text: String::new(), stored: None, tools: vec![request] };
    let running = Fact::StatusChanged { status: Status::Running, failure: None };
    Ok(anew.then_some(Fact::Reopened { anew }).into_iter().chain([turn, running]).collect())
}

pub fn no_draft(id: &str) -> Failure {
    Failure::new(Code::NotResumable, format!("{id} has no contract that awaits approval."), "Look at its state.")
}

fn refusal(history: &History, reason: &str) -> Failure {
    let hint = if history.status.is_terminal() {
        "Start a follow-up study."
    } else {
        "Its state lists the actions that are possible now."
    };
    Failure::new(Code::NotResumable, format!("{} cannot do that. {reason}", history.id), hint)
}
