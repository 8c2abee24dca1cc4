//! A run's log with nothing that can quote its data. A crate without inputs is written from this alone.
//!
//! It keeps the contract, the winning code, counts, scores and codes. All other text that a job wrote, or that the
//! runtime wrote about the data, is left out, since no search could tell that it holds no value.

use indexmap::IndexMap;
use serde_json::json;
use study::{
    Artifact, Attachment, Contract, Ending, Evaluation, Fact, Failure, History, NOTES_FILE, Preparation, Profile,
    Proposal, RunSetup, Score, metric_of, plain_metric,
};

const LEFT_OUT: &str = "The words are left out with the data.";
const A_DOUBT: &str = "The evaluator had a doubt, whose words are left out with the data.";

pub(super) struct WithoutData {
    contract: Contract,
    winners: Vec<String>,
    /// The file that the evaluator asked jobs for.
    product: Option<String>,
}

/// A metric of something that the contract does not name, such as a pair of groups, goes by its position.
pub(super) fn rename_scores<'a>(contract: &Contract, scores: impl IntoIterator<Item = &'a mut Score>) {
    let written = json!(contract).to_string();
    let is_written = |text: &str| written.contains(json!(text).to_string().trim_matches('"'));
    for (position, score) in (1..).zip(scores) {
        let metric = plain_metric(&score.name);
        if !is_written(score.name[metric.len()..].trim_matches(['[', ']'])) {
            score.name = metric_of(metric, &format!("#{position}"));
        }
    }
}

fn failure(failure: Failure) -> Failure {
    Failure::new(failure.code, LEFT_OUT, "")
}

fn ending(ending: Ending) -> Ending {
    Ending { failure: ending.failure.map(failure), ..ending }
}

fn setup(mut setup: Box<RunSetup>) -> Box<RunSetup> {
    for Attachment { profile, problem, origin, script, .. } in
        setup.inputs.values_mut().map(|input| &mut input.attachment)
    {
        let Profile { kind, source_kind, format, sha256, size, .. } = profile.clone();
        *profile = Profile {
            kind,
            source_kind,
            format,
            sha256,
            size,
            table: None,
            bundle: None,
            variables: vec![],
            excerpt: None,
            notes: vec![],
        };
        (*problem, *script) = (None, None);
        origin.iter_mut().for_each(|call| call.arguments = LEFT_OUT.to_owned());
    }
    setup
}

impl WithoutData {
    pub fn of(history: &History, run: &RunSetup) -> Self {
        Self {
            contract: run.contract.clone(),
            winners: history.winning_path().map(|it| it.proposal.id.clone()).collect(),
            product: history.preparation.as_ref().and_then(|preparation| preparation.product.clone()),
        }
    }

    /// Each kind of event is named, so that a new one has to be decided.
    pub fn fact(&self, fact: Fact) -> Fact {
        use Fact::*;
        match fact {
            RunCreated(run) => RunCreated(setup(run)),
            StatusChanged { status, failure: cause } => StatusChanged { status, failure: cause.map(failure) },
            Closing { status, failure: cause } => Closing { status, failure: cause.map(failure) },
            Rejected { candidate, failure: cause } => Rejected { candidate, failure: failure(cause) },
            TaskFinished { id, title, ending: end } => TaskFinished { id, title, ending: ending(end) },
            mut call @ CallFinished { .. } => {
                if let CallFinished { ending: end, .. } = &mut call {
                    *end = ending(end.clone());
                }
                call
            }
            JobProgress { id, level, offset, .. } => {
                JobProgress { id, level, offset, message: LEFT_OUT.to_owned(), metrics: IndexMap::new() }
            }
            JobFinished { id, title, ending: end, mut result } => {
                result.self_reported.clear();
                JobFinished { id, title, ending: ending(end), result }
            }
            Prepared(prepared) => {
                let Preparation { rows, fingerprint, product, .. } = *prepared;
                let notes = vec!["The account of the data and of their split is left out with them.".to_owned()];
                Prepared(Box::new(Preparation { notes, rows, fingerprint, product, ..Preparation::default() }))
            }
            ArtifactStored(artifact) => ArtifactStored(self.artifact(artifact)),
            Summarised { candidates, .. } => Summarised { candidates, text: LEFT_OUT.to_owned() },
            Proposed(proposal) if proposal.origin.is_model() && !self.winners.contains(&proposal.id) => {
                Proposed(Proposal { approach: LEFT_OUT.to_owned(), ..proposal })
            }
            Scored { candidate, stage, evaluation } => {
                Scored { candidate, stage, evaluation: self.evaluation(evaluation) }
            }
            kept @ (Proposed(_)
            | Slept { .. }
            | RuntimeStopped {}
            | Steered { .. }
            | BudgetIncreased { .. }
            | QuestionAsked(_)
            | QuestionAnswered { .. }
            | PackagesDecided { .. }
            | TaskStarted { .. }
            | TaskProgress { .. }
            | JobStarted(_)
            | JobQueued { .. }
            | JobRunning { .. }
            | JobStopRequested { .. }
            | CallStarted(_)
            | CallReserved { .. }
            | ContextReduced { .. }
            | SearchEnded { .. }
            | Refitted(_)
            | Chosen { .. }
            | Delivered { .. }) => kept,
            // No run's log has these.
            of_plan @ (PlanCreated(_)
            | MessageSent(_)
            | Reopened { .. }
            | AutonomySet(_)
            | TurnTaken { .. }
            | ConversationSummarised { .. }
            | ToolFinished { .. }
            | Seen { .. }
            | ConnectorCallDecided { .. }
            | ConnectorCalled(_)
            | ConnectorAttached { .. }
            | LiteratureDecided { .. }
            | LiteratureAsked(_)
            | PlanReasoned { .. }
            | AdapterRefused { .. }
            | PlanDrafted(_)
            | PlanApproved { .. }) => of_plan,
        }
    }

    /// A job can name a file after a value.
    fn artifact(&self, artifact: Artifact) -> Artifact {
        let was_asked_for = artifact.name == NOTES_FILE || self.product.as_ref() == Some(&artifact.name);
        if artifact.kind == "output" && !was_asked_for {
            Artifact { name: artifact.id.clone(), ..artifact }
        } else {
            artifact
        }
    }

    /// Each doubt leaves its mark, so that the verdict is no more conclusive than it was.
    fn evaluation(&self, evaluation: Evaluation) -> Evaluation {
        let Evaluation { mut scores, doubts, record, looks, .. } = evaluation;
        rename_scores(&self.contract, &mut scores);
        Evaluation { scores, doubts: vec![A_DOUBT.to_owned(); doubts.len()], record, looks, ..Evaluation::default() }
    }
}
