//! What the model is told. The system text is the same for a whole run, so that providers can cache it.

use providers::Request;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::{
    Blob, Candidate, CandidateStatus, Code, ColumnType, Deliverable, Failure, NOTES_FILE, Origin, Purpose, Result,
    Route, RunSetup, Setup, Study, excerpt, rounded,
};

use crate::decide::Offer;
use crate::planner::{self, Next, object};
use crate::{Engine, Privacy, inputs, quoting, templates};

/// How many bytes of a job's output or notes a prompt quotes, for each level of reduction.
const QUOTED_BYTES: [usize; 3] = [2400, 1000, 400];
const LONGEST_PICKED_SCRIPT: usize = 6000;
const LATEST_GUIDANCE: usize = 5;
/// The runtime writes the messages of these failures. Any other can quote what a job printed, in a fold or a rerun too.
const OWN_MESSAGES: [Code; 5] =
    [Code::PredictorInvalid, Code::OutputMissing, Code::PackageNotApproved, Code::JobTimeout, Code::JobSilent];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prompt {
    pub system: String,
    pub prompt: String,
    pub schema_name: String,
    pub schema: Value,
}

impl Prompt {
    pub(crate) fn request(self, route: Route) -> Request {
        let Self { system, prompt, schema_name, schema } = self;
        Request { route, system, prompt, schema_name, schema }
    }
}

/// Writes and stores the prompt for a call, and asks what the call may cost.
pub(crate) fn offer(engine: &Engine, study: &Study, purpose: &Purpose) -> Result<Offer> {
    let (route, prompt) = match &study.setup {
        Setup::Plan(setup) => match planner::next(setup, &study.planning)? {
            Next::Ask(prompt) => (Route::Reasoning, prompt),
            _ => return Err(Failure::internal("The planner has nothing to ask the model.")),
        },
        Setup::Run(run) => Writer { engine, study, run, privacy: engine.settings.read()? }.write(purpose)?,
    };
    let quote = engine.providers.quote(&prompt.clone().request(route))?;
    Ok(Offer {
        route,
        provider: quote.provider,
        model: quote.model,
        prompt: engine.store.blobs.put_json(&prompt)?,
        bound: quote.bound,
    })
}

struct Writer<'a> {
    engine: &'a Engine,
    study: &'a Study,
    run: &'a RunSetup,
    privacy: Privacy,
}

impl Writer<'_> {
    fn write(&self, purpose: &Purpose) -> Result<(Route, Prompt)> {
        let text = json!({"type": "string"});
        let code = (Route::Coding, "script", json!({"approach": text, "script": text}));
        let (system, template, facts, (route, schema_name, fields)) = match purpose {
            Purpose::Candidate { origin, parent, .. } => {
                let parent = parent.as_ref().and_then(|id| self.study.candidates.get(id));
                ("prompts/code_system.txt", "prompts/code.txt", self.candidate_facts(*origin, parent)?, code)
            }
            Purpose::Deliverable { deliverable: it @ Deliverable::UsageGuide } => {
                let fields = json!({"input": text, "output": text, "domain": text, "fallback": text});
                let reply = (Route::Summarising, "usage_guide", fields);
                ("prompts/delivery_system.txt", "prompts/usage_guide.txt", self.delivery_facts(*it)?, reply)
            }
            Purpose::Deliverable { deliverable } => {
                ("prompts/delivery_system.txt", "prompts/minimal_example.txt", self.delivery_facts(*deliverable)?, code)
            }
            Purpose::Plan => return Err(Failure::internal("A run does not plan.")),
        };
        let prompt = Prompt {
            system: templates::render(system, &self.task_facts())?,
            prompt: templates::render(template, &facts)?,
            schema_name: schema_name.to_owned(),
            schema: object(fields, &[]),
        };
        Ok((route, prompt))
    }

    fn task_facts(&self) -> Value {
        let (contract, preparation) = (&self.run.contract, self.study.preparation.as_ref());
        let describe = |input: &study::JobInput| {
            let stem = input.name.strip_suffix(".csv").map(str::to_owned);
            let name = input
                .laid_out_from
                .clone()
                .or(stem)
                .filter(|name| contract.holdout.as_ref().is_none_or(|it| it.input != *name))?;
            let attachment = &self.run.inputs.get(&name)?.attachment;
            let columns = attachment.profile.table.iter().flat_map(|table| &table.columns);
            let misread = columns.clone().filter(|column| {
                column.kind == ColumnType::Text && jobs::pandas_misreads(column.commonest.iter().map(|it| &*it.value))
            });
            let misread: Vec<_> = misread.map(|it| &it.name).take(20).collect();
            let files = attachment.profile.bundle.iter().flat_map(|bundle| &bundle.listing).map(|it| &it.path);
            // A withheld file is not laid out, and a folder of samples is not among the jobs' inputs at all.
            let folder = inputs::laid_out_folder(self.engine, &self.study.id).join(&input.name);
            let files = files.filter(|path| attachment.linked || folder.join(path).exists());
            let holds: Vec<_> = columns.map(|it| &it.name).chain(files).take(20).collect();
            Some(json!({"name": input.name, "original": attachment.name, "holds": holds, "misread": misread}))
        };
        json!({
            "objective": contract.objective,
            "evaluator": contract.evaluator().map(|it| it.id),
            "criteria": contract.criteria().iter().map(ToString::to_string).collect::<Vec<_>>(),
            "brief": preparation.map(|it| &it.brief),
            "sample": preparation.filter(|_| self.privacy.sample_rows && self.study.context_reductions < 2).map(|it| &it.sample),
            "other_inputs": preparation.into_iter().flat_map(|it| &it.job_inputs).filter_map(describe).collect::<Vec<_>>(),
            "packages": self.packages(),
            "may_ask_for_packages": self.run.attended,
            "may_explore": self.privacy.job_output,
            "job": contract.job,
        })
    }

    /// With their versions, since a model's memory of a library is older than the library. Where the lock gives one
    /// for each Python, the first is the lowest.
    fn packages(&self) -> Vec<String> {
        let lock =
            self.engine.base_environment_of(&self.study.id).map(|environment| environment.lock).unwrap_or_default();
        let with_version = |name: &str| {
            let version = lock.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix("==")?.split(' ').next());
            // The user's own environment may lack some.
            version.map(|version| format!("{name}>={version}")).or(lock.is_empty().then(|| name.to_owned()))
        };
        jobs::BASE_PACKAGES
            .into_iter()
            .filter_map(with_version)
            .chain(self.run.contract.packages.iter().cloned())
            .collect()
    }

    fn candidate_facts(&self, origin: Origin, parent: Option<&Candidate>) -> Result<Value> {
        let study = self.study;
        let (summarised, summary) = study.summary.clone().unzip();
        // A repair needs only the script and its failure.
        let kept = if study.context_reductions == 0 && origin != Origin::Repair { usize::MAX } else { 0 };
        let recent = study.finished_candidates().skip(summarised.unwrap_or(0)).take(kept);
        let unfinished =
            study.candidates.values().filter(|it| it.finished_at.is_none() && it.proposal.origin.is_model());
        let explored = study.finished_candidates().rev().find(|it| it.status == CandidateStatus::Explored);
        let notes =
            explored.and_then(|it| study.outputs_of(it).find(|file| file.name == NOTES_FILE)).map(|file| file.blob());
        let asked_alike = study.calls.values().filter(|call| match &call.purpose {
            Purpose::Candidate { origin: other, parent: of, .. } => {
                *other == origin && of.as_ref() == parent.map(|parent| &parent.proposal.id)
            }
            _ => false,
        });
        let turn = asked_alike.count();
        let picked = self.run.context.iter().filter(|_| origin == Origin::Draft && turn == 0 && kept > 0).map(|it| {
            let script = it.script.as_ref().map(|script| self.engine.store.blobs.read_text(script)).transpose()?;
            let script = script.map(|text| text.chars().take(LONGEST_PICKED_SCRIPT).collect::<String>());
            let approach = it.approach.as_ref().map(|text| excerpt(text, 400));
            Ok(json!({"objective": excerpt(&it.contract.objective, 400), "approach": approach, "script": script}))
        });
        let earlier = self.run.follows.as_ref().filter(|_| origin == Origin::Draft && turn == 0);
        Ok(json!({
            "origin": origin,
            "evaluator": self.run.contract.evaluator().map(|it| it.id),
            "turn": turn,
            "summary": summary.filter(|_| kept > 0),
            "recent": recent.chain(unfinished.take(kept.min(4))).map(|it| self.line(it)).collect::<Result<Vec<_>>>()?,
            "best": study.best().filter(|_| origin != Origin::Repair).map(|best| json!({"id": best.proposal.id, "scores": self.scores(best, true)})),
            "notes": self.end_of(notes.as_ref())?,
            "guidance": study.guidance[study.guidance.len().saturating_sub(LATEST_GUIDANCE)..],
            "installed": study.approved_packages.iter().filter(|it| !self.run.contract.packages.contains(it)).collect::<Vec<_>>(),
            "refused": study.refused_packages,
            "parent": parent.map(|parent| self.parent_facts(parent)).transpose()?,
            "picked": picked.collect::<Result<Vec<_>>>()?,
            "earlier_script": earlier.and_then(|it| it.script.as_ref()).map(|it| self.engine.store.blobs.read_text(it)).transpose()?,
        }))
    }

    fn scores(&self, candidate: &Candidate, with_noise: bool) -> String {
        let scores = self.study.criteria().iter().filter_map(|criterion| criterion.score_in(&candidate.scores));
        let show = |score: &study::Score| {
            let noise = if with_noise { format!(" ± {}", rounded(score.noise())) } else { String::new() };
            format!("{} {}{noise}", score.name, rounded(score.value))
        };
        scores.map(show).collect::<Vec<_>>().join(", ")
    }

    fn line(&self, candidate: &Candidate) -> Result<Value> {
        let outcome = match (&candidate.failure, candidate.status) {
            (Some(failure), _) => failure.code.to_string(),
            (_, CandidateStatus::Scored) => self.scores(candidate, false),
            (_, CandidateStatus::Explored) => "left notes".to_owned(),
            _ => "still running".to_owned(),
        };
        let mut approach = excerpt(&candidate.proposal.approach, 200);
        if let Some(file) = self.study.outputs_of(candidate).find(|file| file.name == "training.json")
            && candidate.proposal.origin == Origin::Standard
            && let Some(chosen) = self.engine.store.blobs.read_json::<Value>(&file.blob())?["chosen"].as_str()
        {
            approach = format!("{chosen}, the best of several untuned standard models");
        }
        Ok(json!({"id": candidate.proposal.id, "outcome": outcome, "approach": approach}))
    }

    fn script_of(&self, candidate: &Candidate) -> Result<Option<String>> {
        let artifact = candidate.proposal.script.as_ref().and_then(|id| self.study.artifacts.get(id));
        artifact.map(|script| self.engine.store.blobs.read_text(&script.blob())).transpose()
    }

    /// Only the output of its own job, which had no sealed row. That of the evaluator's jobs is never read here.
    fn parent_facts(&self, parent: &Candidate) -> Result<Value> {
        let job = parent.job.as_ref().and_then(|id| self.study.jobs.get(id));
        let job_failed = job.is_some_and(|job| job.failure.is_some());
        Ok(json!({
            "id": parent.proposal.id,
            "scores": self.scores(parent, false),
            "script": self.script_of(parent)?,
            "failure": parent.failure,
            "shows_message": self.privacy.job_output || parent.failure.as_ref().is_some_and(|it| OWN_MESSAGES.contains(&it.code)),
            "stdout": self.end_of(job.and_then(|job| job.result.stdout.as_ref()))?,
            "stderr": self.end_of(job.and_then(|job| job.result.stderr.as_ref()).filter(|_| job_failed))?,
        }))
    }

    fn delivery_facts(&self, deliverable: Deliverable) -> Result<Value> {
        let study = self.study;
        let chosen = study.chosen.as_ref().and_then(|id| study.candidates.get(id));
        let refusal = study.deliveries.get(&deliverable).and_then(|delivery| delivery.refusals.last());
        let check = study.jobs.values().last().filter(|job| job.failure.is_some() && refusal.is_some());
        let earlier = study.calls.values().rev().find(|call| call.purpose == Purpose::Deliverable { deliverable });
        let earlier =
            earlier.and_then(|call| call.answer.as_ref()).map(|it| self.engine.store.blobs.read_json::<Value>(it));
        Ok(json!({
            "approach": chosen.map(|chosen| self.line(chosen)).transpose()?.map(|line| line["approach"].clone()),
            "refusal": refusal,
            "stderr": self.end_of(check.and_then(|job| job.result.stderr.as_ref()))?,
            "earlier": earlier.transpose()?,
        }))
    }

    fn end_of(&self, output: Option<&Blob>) -> Result<Option<String>> {
        let Some(blob) = output.filter(|_| self.privacy.job_output) else { return Ok(None) };
        let bytes = QUOTED_BYTES[(self.study.context_reductions as usize).min(QUOTED_BYTES.len() - 1)];
        quoting::end_of(&self.engine.store.blobs.path(blob), blob.size, bytes).map(Some)
    }
}
