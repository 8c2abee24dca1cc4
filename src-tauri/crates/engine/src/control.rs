//! What a user can tell a plan or a run, and the events that it becomes.

use std::sync::Arc;

use host::Variables;
use study::{Action, Code, Draft, Fact, Failure, Increase, Job, Result, SearchEnd, Status, Study, View};

use crate::Engine;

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

impl Engine {
    /// Returns once the command is in the log. Work that it ends has ended by then.
    pub async fn control(self: &Arc<Self>, id: &str, control: Control, variables: Option<Variables>) -> Result<()> {
        self.store.counts(id)?;
        // Only a command that sets work going decides which keys and proxies that work uses.
        if matches!(control, Control::Resume | Control::Recover | Control::Finish | Control::Answer { .. }) {
            self.keep_variables(id, variables);
        }
        self.send_control(id, control).await
    }

    /// Ends one job, or all but the evaluator's own. The search goes on without them.
    pub fn stop_jobs(&self, id: &str, job: Option<&str>) -> Result<()> {
        // Locked first, so that no job ends unseen and leaves its stop behind.
        let mut stops = self.job_stops.lock();
        let jobs: Vec<Job> = match job {
            Some(job) => vec![self.store.item(id, View::Jobs, job)?],
            None => {
                self.store.items(id, View::Jobs, 0, u32::MAX as usize)?.rows.into_iter().map(|(_, job)| job).collect()
            }
        };
        let is_named = job.is_some();
        let has_chosen = self.store.run_state(id)?.chosen.is_some();
        if let Some(vital) = jobs.iter().find(|job| is_named && job.start.is_vital(has_chosen)) {
            let message = format!("{} is the evaluator's own job, which the study cannot do without.", vital.start.id);
            return Err(Failure::new(Code::NotResumable, message, "Pause or cancel the run instead."));
        }
        for job in jobs.into_iter().filter(|job| job.status.is_open() && (is_named || job.start.task.is_none())) {
            // Nothing follows a job that has only just been listed, or one that outlived its runtime.
            self.executor.cancel(&self.job_folder(id, &job.start.id));
            stops.entry((id.to_owned(), job.start.id)).or_default().cancel();
        }
        Ok(())
    }
}

pub(crate) fn checked_text(what: &str, text: &str) -> Result<String> {
    let text = text.trim();
    if text.is_empty() || text.chars().count() > LONGEST_TEXT {
        let hint = format!("Write between 1 and {LONGEST_TEXT} characters. Attach anything longer as a file.");
        return Err(Failure::invalid_request(format!("The {what} is empty or too long."), hint));
    }
    Ok(text.to_owned())
}

impl Control {
    pub fn facts(self, study: &Study) -> Result<Vec<Fact>> {
        let status = |status| Fact::StatusChanged { status, failure: None };
        let allowed = |action| study.obstacle_to(action).map_or(Ok(()), |reason| Err(refusal(study, &reason)));
        let awaits_approval = study.status == Status::AwaitingInput && study.planning.draft.is_some();
        match self {
            Self::Pause => allowed(Action::Pause).map(|()| vec![status(Status::Paused)]),
            Self::Resume => allowed(Action::Resume).map(|()| vec![status(Status::Running)]),
            Self::Recover => allowed(Action::Recover).map(|()| vec![status(Status::Running)]),
            Self::Cancel if study.status == Status::Cancelled => Ok(Vec::new()),
            Self::Cancel => {
                allowed(Action::Cancel).map(|()| vec![Fact::Closing { status: Status::Cancelled, failure: None }])
            }
            Self::Finish => {
                allowed(Action::Finish)?;
                let ended = Fact::SearchEnded { reason: SearchEnd::Requested };
                Ok(std::iter::once(ended)
                    .chain((study.status != Status::Running).then(|| status(Status::Running)))
                    .collect())
            }
            Self::Steer(text) => {
                allowed(Action::Steer)?;
                Ok(vec![Fact::Steered { text: checked_text("guidance", &text)? }])
            }
            Self::AddBudget(increase) => match increase.request_id.as_ref().and_then(|id| study.increases.get(id)) {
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
                let asked = study.question.as_ref().filter(|asked| asked.id == question);
                let asked = asked.ok_or_else(|| refusal(study, "That question is not open."))?;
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
            Self::Redraft(_) | Self::Approved { .. } => Err(no_draft(&study.id)),
        }
    }
}

pub(crate) fn no_draft(id: &str) -> Failure {
    Failure::new(Code::NotResumable, format!("{id} has no contract that awaits approval."), "Look at its state.")
}

fn refusal(study: &Study, reason: &str) -> Failure {
    let hint = if study.status.is_terminal() {
        "Start a follow-up study."
    } else {
        "Its state lists the actions that are possible now."
    };
    Failure::new(Code::NotResumable, format!("{} cannot do that. {reason}", study.id), hint)
}
