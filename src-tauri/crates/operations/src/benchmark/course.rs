//! A trial's log, read once from its first event to its last.

use std::collections::HashMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use store::{EventQuery, Store};
use study::{Amounts, Blob, Code, Fact, Failure, History, Result, Status};

use super::results::LogMark;

const PAGE: usize = 1000;

pub(super) struct Course {
    pub history: History,
    /// The runs of a conversation.
    pub studies: Vec<Course>,
    /// With their `seq`, and without progress.
    pub facts: Vec<(u64, Fact)>,
    /// What each job reported, a line for each event.
    pub progress: HashMap<String, String>,
    /// It covers the runs of a conversation too.
    pub mark: LogMark,
    /// While it was running.
    pub seconds: f64,
    /// What was charged for calls that an outage or a crash spoilt.
    pub lost: Amounts,
    /// A call ran into the end of the time budget, and the provider has never sent a byte.
    pub is_unanswered: bool,
}

/// Whether a call failed for what the model wrote or could hold, and not for its provider.
pub(super) fn is_the_models_fault(code: Code) -> bool {
    use Code::*;
    matches!(code, StructuredOutputInvalid | OutputTruncated | OutputRefused | ContextTooLong | ContextExhausted)
}

fn got_nothing(store: &Store, transcript: Option<&Blob>) -> bool {
    let transcript = transcript.and_then(|blob| store.blobs.read_json::<Value>(blob).ok()).unwrap_or_default();
    transcript["exchanges"].as_array().into_iter().flatten().all(|exchange| exchange["reply"] == "")
}

impl Course {
    pub fn read(store: &Store, id: &str) -> Result<Self> {
        let (mut facts, mut progress) = (Vec::new(), HashMap::<String, String>::new());
        let (mut hash, mut events, mut after) = (Sha256::new(), 0, 0);
        let (mut seconds, mut running_since, mut is_running) = (0.0, None, true);
        let mut has_more = true;
        while has_more {
            let page;
            (page, has_more) = store.events(id, &EventQuery { after: Some(after), ..EventQuery::default() }, PAGE)?;
            for event in page {
                (events, after) = (events + 1, event.seq);
                hash.update(json!([event.seq, event.time, event.kind, event.data]).to_string());
                let Ok(fact) = serde_json::from_value(json!({"type": event.kind, "data": event.data})) else {
                    continue;
                };
                let mut gap = running_since.map_or(0.0, |since| event.time.duration_since(since).as_secs_f64());
                match &fact {
                    Fact::StatusChanged { status, .. } => {
                        is_running = *status == Status::Running;
                        // The next runtime writes this one, however much later.
                        gap = if *status == Status::Interrupted { 0.0 } else { gap };
                    }
                    Fact::Slept { seconds } => gap -= seconds,
                    Fact::JobProgress { id, message, .. } => {
                        progress.entry(id.clone()).or_default().extend([message.as_str(), "\n"]);
                    }
                    _ => {}
                }
                (seconds, running_since) = (seconds + gap.max(0.0), is_running.then_some(event.time));
                if !fact.is_progress() {
                    facts.push((event.seq, fact));
                }
            }
        }
        let (mut lost, mut is_unanswered, mut was_answered) = (Amounts::default(), false, false);
        for (_, fact) in &facts {
            let Fact::CallFinished { ending, charged, transcript, .. } = fact else { continue };
            let is_lost = match &ending.failure {
                _ if ending.abandoned => !was_answered && got_nothing(store, transcript.as_ref()),
                Some(failure) => !is_the_models_fault(failure.code) && failure.code != Code::BudgetExhausted,
                None => false,
            };
            if is_lost {
                lost = lost.plus(Amounts { wall_seconds: ending.duration_ms as f64 / 1000.0, ..(*charged).into() });
            }
            (is_unanswered, was_answered) = (is_lost && ending.abandoned, was_answered || !is_lost);
        }
        let history = store.open_log(id)?.history().clone();
        let studies = history.conversation.runs.iter().map(|run| Self::read(store, run)).collect::<Result<Vec<_>>>()?;
        studies.iter().for_each(|study| hash.update(&study.mark.sha256));
        let mark = LogMark { events, sha256: hex::encode(hash.finalize()) };
        Ok(Self { history, studies, facts, progress, mark, seconds, lost, is_unanswered })
    }

    /// Itself, and then its runs.
    pub fn family(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.studies)
    }

    pub fn ids(&self) -> Vec<String> {
        self.family().map(|course| course.history.id.clone()).collect()
    }

    /// The provider's failure that ended a conversation. A run pauses for one instead.
    pub fn outage(&self) -> Option<Failure> {
        let ended = self.failure().filter(|failure| failure.code == Code::AutonomousPlannerUnavailable)?;
        let cause = self.history.call_failures.last().cloned().unwrap_or(ended);
        (!is_the_models_fault(cause.code) && cause.code != Code::BudgetExhausted).then_some(cause)
    }

    /// All that its budget has been increased by.
    pub fn added(&self) -> Amounts {
        self.facts.iter().fold(Amounts::default(), |sum, (_, fact)| match fact {
            Fact::BudgetIncreased(increase) => sum.plus(increase.amounts),
            _ => sum,
        })
    }

    /// Why it last stopped. A trial that had nothing to test is cancelled, which gives no reason of its own.
    pub fn failure(&self) -> Option<Failure> {
        let reason = |(_, fact): &(u64, Fact)| match fact {
            Fact::StatusChanged { failure, .. } => failure.clone(),
            _ => None,
        };
        self.facts.iter().rev().find_map(reason).filter(|_| self.history.status != Status::Success)
    }

    /// False where the machine, the data or a solver failed, so that the end says nothing of what is measured.
    pub fn is_a_measurement(&self) -> bool {
        let (history, is_broken) = (&self.history, self.failure().is_some_and(|failure| failure.code.ends_a_run()));
        if history.plan().is_some() {
            return !is_broken && self.outage().is_none();
        }
        history.verdict.is_some() || (history.preparation.is_some() && !is_broken)
    }
}
