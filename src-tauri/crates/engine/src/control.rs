//! What a user can tell a plan or a run, and the events that it becomes.

use study::{Action, Code, Draft, Fact, Failure, History, Increase, Result, SearchEnd, Status};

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
    AddBudget(Increase),
    Answer { question: String, text: Option<String>, approve: bool },
    Redraft(Box<Draft>),
    Approved { run_id: String },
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
    pub fn facts(self, history: &History) -> Result<Vec<Fact>> {
        let status = |status| Fact::StatusChanged { status, failure: None };
        let allowed = |action| history.obstacle_to(action).map_or(Ok(()), |reason| Err(refusal(history, &reason)));
        let awaits_approval = history.status == Status::AwaitingInput && history.planning.draft.is_some();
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
                let answer = if asked.packages.is_empty() {
                    let text = text.map(|text| checked_text("answer", &text)).transpose()?;
                    Fact::QuestionAnswered { id: question, text }
                } else {
                    Fact::PackagesDecided { packages: asked.packages.clone(), approved: approve }
                };
                Ok(vec![answer, status(Status::Running)])
            }
            Self::Redraft(draft) if awaits_approval => Ok(vec![Fact::PlanDrafted(draft)]),
            Self::Approved { run_id } if awaits_approval => {
                Ok(vec![Fact::PlanApproved { run_id }, status(Status::Success)])
            }
            Self::Redraft(_) | Self::Approved { .. } => Err(no_draft(&history.id)),
        }
    }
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
