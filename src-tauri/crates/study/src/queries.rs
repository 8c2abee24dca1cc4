//! Questions that the engine and the views ask of a study's state.

use jiff::Timestamp;

use crate::{
    Amounts, Artifact, Candidate, CandidateStatus, Code, Contract, Criterion, History, Job, ModelCall, Origin,
    PlanSetup, Progress, RunSetup, Setup, Status, Task, TestRows,
};

impl Code {
    /// Whether work failed for no fault of its own, and may well succeed if it is done again.
    pub fn is_mishap(self) -> bool {
        matches!(self, Self::StorageError | Self::OutcomeUnknown) || self.is_the_clusters_doing()
    }

    /// Whether the next reply of the same model may well be usable.
    pub fn is_of_one_reply(self) -> bool {
        use Code::*;
        matches!(self, StructuredOutputInvalid | OutputTruncated | OutputRefused | StreamIncomplete | BudgetExhausted)
    }

    /// Such a job is not charged to the budget.
    pub fn is_the_clusters_doing(self) -> bool {
        matches!(self, Self::JobEvicted | Self::ExecutorUnavailable)
    }

    /// Whether the fault lies with the machine or the store, so that another script cannot do better.
    pub fn ends_a_run(self) -> bool {
        matches!(
            self,
            Self::SandboxUnavailable
                | Self::EnvironmentUnavailable
                | Self::ArtifactCorrupt
                | Self::AttachmentUnreadable
                | Self::StorageError
                | Self::Internal
        )
    }
}

impl History {
    pub fn run(&self) -> Option<&RunSetup> {
        match &self.setup {
            Setup::Run(setup) => Some(setup),
            Setup::Plan(_) => None,
        }
    }

    pub fn plan(&self) -> Option<&PlanSetup> {
        match &self.setup {
            Setup::Plan(setup) => Some(setup),
            Setup::Run(_) => None,
        }
    }

    pub fn client(&self) -> Option<&str> {
        self.plan()?.client.as_deref()
    }

    /// Between two of its client's calls.
    pub fn waits_for_its_client(&self) -> bool {
        self.client().is_some() && self.status == Status::Paused && self.conversation.pending().is_none()
    }

    pub fn criteria(&self) -> &[Criterion] {
        self.run().map_or(&[], |run| Contract::criteria(&run.contract))
    }

    pub fn goals(&self) -> Vec<Criterion> {
        self.run().map(|run| run.contract.goals()).unwrap_or_default()
    }

    /// Waiting for the user, for a run, for packages to install or in a cluster's queue is not charged, nor is the runtime's own
    /// work after the search.
    pub fn is_clock_running(&self) -> bool {
        self.status == Status::Running
            && ((self.search_end.is_none() && !self.only_waits_in_a_queue()) || self.open_calls().next().is_some())
            && self.closing.is_none()
            && self.conversation.waits_for().is_none()
            && !self.open_tasks.values().any(|task| matches!(task, Task::Environment { .. }))
    }

    fn only_waits_in_a_queue(&self) -> bool {
        let mut open = self.open_jobs().peekable();
        open.peek().is_some() && open.all(|job| job.status == Progress::Queued && job.queue.is_some())
    }

    pub fn wall_seconds(&self, now: Timestamp) -> f64 {
        let since = now.duration_since(self.updated_at).as_secs_f64().max(0.0);
        self.spent.wall_seconds + if self.is_clock_running() { since } else { 0.0 }
    }

    pub fn next_job_id(&self) -> String {
        format!("job-{}", self.jobs.len() + 1)
    }

    pub fn open_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs[self.ended_jobs..].values().filter(|job| job.status.is_open())
    }

    pub fn open_calls(&self) -> impl Iterator<Item = &ModelCall> {
        self.calls.values().filter(|call| call.status.is_open())
    }

    pub fn has_open_work(&self) -> bool {
        !self.open_tasks.is_empty() || self.open_jobs().next().is_some() || self.open_calls().next().is_some()
    }

    pub fn reserved(&self) -> Amounts {
        self.open_calls().fold(Amounts::default(), |sum, call| sum.plus(call.reserved.into()))
    }

    /// What is neither spent nor reserved.
    pub fn remaining(&self, now: Timestamp) -> Amounts {
        let spent = Amounts { wall_seconds: self.wall_seconds(now), ..self.spent };
        self.limit.minus(spent.plus(self.reserved()))
    }

    /// The guidance that stood in a prompt which a model answered.
    pub fn guidance_received(&self) -> impl Iterator<Item = &String> {
        let was_received = |&(at, _): &(usize, &String)| {
            let pushed_out = self.calls_when_steered.get(at + crate::LATEST_GUIDANCE).copied();
            let mut calls =
                self.calls.values().take(pushed_out.unwrap_or(usize::MAX)).skip(self.calls_when_steered[at]);
            calls.any(|call| {
                matches!(call.purpose, crate::Purpose::Candidate { .. }) && call.status == Progress::Succeeded
            })
        };
        self.guidance.iter().enumerate().filter(was_received).map(|(_, text)| text)
    }

    /// All the steps of a written contract, or the one candidate that a search chose.
    pub fn winning_path(&self) -> impl Iterator<Item = &Candidate> {
        let is_on_it =
            |it: &&Candidate| it.proposal.origin == Origin::Step || self.chosen.as_ref() == Some(&it.proposal.id);
        self.candidates.values().filter(is_on_it)
    }

    /// The newest artifact of that name.
    pub fn artifact_named(&self, name: &str) -> Option<&Artifact> {
        self.artifacts.values().rev().find(|artifact| artifact.name == name)
    }

    pub fn outputs_of<'a>(&'a self, candidate: &'a Candidate) -> impl Iterator<Item = &'a Artifact> {
        candidate.outputs.iter().filter_map(|id| self.artifacts.get(id))
    }

    /// What the written steps have left so far, if the candidate is one of them.
    pub fn outputs_before(&self, candidate: &Candidate) -> impl Iterator<Item = &Artifact> {
        let is_step = candidate.proposal.origin == Origin::Step;
        self.candidates.values().filter(move |_| is_step).flat_map(|step| self.outputs_of(step))
    }

    /// Whether it left the file that the evaluator needs.
    pub fn has_product(&self, candidate: &Candidate) -> bool {
        let product = self.preparation.as_ref().and_then(|preparation| preparation.product.as_ref());
        product.is_none_or(|name| self.outputs_of(candidate).any(|artifact| &artifact.name == name))
    }

    pub fn finished_candidates(&self) -> impl DoubleEndedIterator<Item = &Candidate> {
        self.finished.iter().filter_map(|id| self.candidates.get(id))
    }

    /// Scored candidates, the best first: by how many criteria hold on validation, then by the first criterion.
    /// Of equals, the earlier is ahead.
    pub fn ranking(&self) -> Vec<&Candidate> {
        let goals = self.goals();
        if goals.is_empty() {
            return Vec::new();
        }
        let merit = |candidate: &Candidate| crate::merit(&goals, &candidate.scores);
        let mut scored: Vec<_> = self.candidates.values().filter(|it| it.status == CandidateStatus::Scored).collect();
        scored.sort_by(|a, b| merit(b).partial_cmp(&merit(a)).unwrap_or(std::cmp::Ordering::Equal));
        scored
    }

    /// What a final test would score now: the best of a search, or the last result of the steps.
    pub fn best(&self) -> Option<&Candidate> {
        if self.run()?.contract.steps.is_empty() {
            return self.ranking().first().copied();
        }
        self.candidates.values().rev().find(|it| it.status == CandidateStatus::Built && self.has_product(it))
    }

    /// The best candidates that beat the trivial baseline, and so may gain by a blend. None once the criteria are cleared.
    pub fn blendable(&self) -> Vec<&Candidate> {
        const MOST_BLENDED: usize = 4;
        let goal = self.goals().into_iter().next().filter(|_| self.search_end != Some(crate::SearchEnd::Cleared));
        let has_skill = |it: &&Candidate| goal.as_ref().is_some_and(|goal| goal.beats_the_baseline(&it.scores));
        self.ranking().into_iter().filter(has_skill).take(MOST_BLENDED).collect()
    }

    /// Under cross-validation a candidate has had every open row already, so only a blend is left to build.
    pub fn is_due_a_refit(&self) -> bool {
        let rows = self.preparation.as_ref().filter(|it| it.refits).and_then(|it| it.rows);
        let has_work = rows.is_some_and(|rows| rows.validation > 0 || self.blendable().len() > 1);
        has_work && !self.refit_tried && self.best().is_some()
    }

    /// With no threshold, all that a predictor has to show is that it beats a trivial one.
    fn doubt_of_skill(&self, scores: &[crate::Score]) -> Option<String> {
        let goal = self.goals().into_iter().next().filter(|_| self.criteria().is_empty())?;
        let score = goal.score_in(scores)?;
        let (baseline, worst) = (score.baseline?, if goal.op.wants_more() { score.low } else { score.high });
        let trivial = Criterion { value: baseline, ..goal };
        (!trivial.holds_for(worst.unwrap_or(score.value))).then(|| {
            format!("It is not shown to beat a trivial baseline, whose {} is {}.", score.name, crate::rounded(baseline))
        })
    }

    /// Why the final test does not settle the criteria. Empty if it does.
    pub fn doubts(&self) -> Vec<String> {
        let Some(verdict) = &self.verdict else { return Vec::new() };
        let of_criteria = crate::doubts_about(self.criteria(), &verdict.scores);
        let unsealed = self.ran_unsandboxed().then(|| {
            let has_holdout = self.preparation.as_ref().is_some_and(|it| it.rows.is_some());
            let (what, harm) = if has_holdout {
                ("holdout", "read the test rows")
            } else {
                ("study", "changed what it was judged by")
            };
            format!("The {what} was not sealed: jobs ran with no sandbox, so their code could have {harm}.")
        });
        unsealed
            .into_iter()
            .chain(self.doubt_of_a_new_split())
            .chain(of_criteria)
            .chain(self.doubt_of_skill(&verdict.scores))
            .chain(verdict.doubts.iter().cloned())
            .collect()
    }

    pub fn test_rows(&self) -> Option<TestRows> {
        let run = self.run()?;
        let table = run.inputs.get(&run.contract.holdout.as_ref()?.input)?.attachment.profile.sha256.clone();
        Some(TestRows { table, fingerprint: self.preparation.as_ref()?.fingerprint.clone()? })
    }

    /// A follow-up starts from a script that was tuned on the earlier training rows, and is chosen in view of a verdict.
    fn doubt_of_a_new_split(&self) -> Option<String> {
        let run = self.run()?;
        let (earlier, own) = (run.follows.as_ref()?, self.test_rows()?);
        let has_same_target = earlier.contract.holdout.as_ref()?.target == run.contract.holdout.as_ref()?.target;
        let tested = earlier.tested.as_ref().filter(|_| has_same_target)?;
        (tested.table == own.table && tested.fingerprint != own.fingerprint).then(|| {
            format!(
                "This follows up {} on another split of its table, so some test rows were seen there.",
                earlier.run_id
            )
        })
    }

    pub fn ran_unsandboxed(&self) -> bool {
        self.jobs.values().any(|job| job.result.unsandboxed)
    }
}
