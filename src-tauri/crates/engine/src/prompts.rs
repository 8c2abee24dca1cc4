//! What the model is told. The system text is the same for a whole run, so that providers can cache it.

use gate::{Class, Content, Outline};
use serde_json::{Value, json};
use study::{
    Blob, Candidate, CandidateStatus, Code, ColumnType, Deliverable, Failure, History, NOTES_FILE, Origin, Purpose,
    Result, Route, RunSetup, excerpt, rounded,
};

use crate::decide::Offer;
use crate::effects::{Worker, offer_of_a_turn};
use crate::services::Services;
use crate::{classes, quoting, templates};

/// How many bytes of a job's output or notes a prompt quotes, for each level of reduction.
const QUOTED_BYTES: [usize; 3] = [2400, 1000, 400];
const LONGEST_DECK: usize = 3000;
const LONGEST_PICKED_SCRIPT: usize = 6000;
/// The runtime writes the messages of these failures. Any other can quote what a job printed, in a fold or a rerun too.
const OWN_MESSAGES: [Code; 5] =
    [Code::DeliveryInvalid, Code::OutputMissing, Code::PackageNotApproved, Code::JobTimeout, Code::JobSilent];

/// Writes and stores the prompt for a call, and asks what the call may cost.
pub(crate) fn offer(services: &Services, worker: &dyn Worker, history: &History, purpose: &Purpose) -> Result<Offer> {
    let Some(run) = history.run() else { return offer_of_a_turn(services, worker, history, purpose) };
    let (route, outline) =
        Writer { services, history, run, output: classes::in_output_of_candidates(run) }.write(purpose)?;
    let prompt = services.providers.gate().write(outline)?;
    let quote = services.providers.quote(&services.providers.request(route, prompt.clone())?)?;
    Ok(Offer {
        route,
        provider: quote.provider,
        model: quote.model,
        prompt: services.store.blobs.put_json(&prompt)?,
        bound: quote.bound,
    })
}

/// The schema of an object with just these fields.
fn object(fields: Value) -> Value {
    let required: Vec<_> = fields.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false})
}

struct Writer<'a> {
    services: &'a Services,
    history: &'a History,
    run: &'a RunSetup,
    /// The classes of whatever the run's jobs print or leave.
    output: Vec<Class>,
}

impl Writer<'_> {
    fn write(&self, purpose: &Purpose) -> Result<(Route, Outline)> {
        let text = json!({"type": "string"});
        let code = (Route::Coding, "script", json!({"approach": text, "script": text}));
        let (system, template, facts, (route, schema_name, fields)) = match purpose {
            Purpose::Candidate { origin, parent, .. } => {
                let parent = parent.as_ref().and_then(|id| self.history.candidates.get(id));
                ("code_system", "code", self.candidate_facts(*origin, parent)?, code)
            }
            Purpose::Deliverable { deliverable: it @ Deliverable::UsageGuide } => {
                let fields = json!({"input": text, "output": text, "domain": text, "fallback": text});
                let reply = (Route::Summarising, "usage_guide", fields);
                ("delivery_system", "usage_guide", self.delivery_facts(*it)?, reply)
            }
            Purpose::Deliverable { deliverable } => {
                ("delivery_system", "minimal_example", self.delivery_facts(*deliverable)?, code)
            }
            Purpose::Plan | Purpose::Turn | Purpose::Summary => {
                return Err(Failure::internal("A run does not converse."));
            }
        };
        let outline = Outline {
            system: templates::prompt(system, self.task_facts()),
            prompt: templates::prompt(template, facts),
            schema_name,
            schema: Content::names(object(fields)),
        };
        Ok((route, outline))
    }

    fn task_facts(&self) -> Content {
        let (contract, preparation) = (&self.run.contract, self.history.preparation.as_ref());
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
            let folder = self.services.laid_out_folder(&self.history.id).join(&input.name);
            let files = files.filter(|path| attachment.linked || folder.join(path).exists());
            let holds: Vec<_> = columns.map(|it| &it.name).chain(files).take(20).collect();
            Some(json!({"name": input.name, "original": attachment.name, "holds": holds, "misread": misread}))
        };
        let criteria: Vec<_> = contract.criteria().iter().map(ToString::to_string).collect();
        let sample = preparation.filter(|_| self.history.context_reductions < 2).map(|it| &it.sample);
        let other_inputs: Vec<_> = preparation.iter().flat_map(|it| &it.job_inputs).filter_map(describe).collect();
        Content::fields([
            ("objective", Content::of(Class::UserWords, &contract.objective)),
            ("user_words", Content::of(Class::UserWords, &self.run.user_words)),
            ("evaluator", Content::names(contract.evaluator().map(|it| it.id))),
            ("criteria", Content::of(Class::UserWords, criteria)),
            ("optimise", Content::of(Class::UserWords, &contract.optimise)),
            ("brief", Content::names(preparation.map(|it| &it.brief))),
            ("sample", Content::of(Class::CellValues, sample)),
            ("deck", self.deck().filter(|_| self.history.context_reductions < 2).into()),
            ("other_inputs", Content::names(other_inputs)),
            ("packages", Content::names(self.packages())),
            ("may_ask_for_packages", Content::names(self.run.attended)),
            // Notes are of use only if they come back.
            ("may_explore", Content::of_all(&self.output, true)),
            ("job", Content::of(Class::UserWords, contract.job)),
        ])
    }

    /// What the solver is asked to compute: the attached deck, and the code that writes each point's input.
    fn deck(&self) -> Option<Content> {
        let solver = self.run.contract.solver.as_ref()?;
        let attached = solver.input.as_ref().and_then(|name| self.run.inputs.get(name)).map(|input| &input.attachment);
        let start = |text: &String| text.chars().take(LONGEST_DECK).collect::<String>();
        let text = attached
            .and_then(|it| Some(Content::of_all(classes::in_attachment(it), start(it.profile.excerpt.as_ref()?))));
        let writing = Content::of(Class::Documents, solver.adapter.as_ref().map(|adapter| start(&adapter.write)));
        Some(Content::fields([("text", text.into()), ("writing", writing)]))
    }

    /// With their versions, since a model's memory of a library is older than the library. Where the lock gives one
    /// for each Python, the first is the lowest.
    fn packages(&self) -> Vec<String> {
        let lock =
            self.services.base_environment_of(&self.history.id).map(|environment| environment.lock).unwrap_or_default();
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

    fn candidate_facts(&self, origin: Origin, parent: Option<&Candidate>) -> Result<Content> {
        let history = self.history;
        let (summarised, summary) = history.summary.clone().unzip();
        // A repair needs only the script and its failure.
        let kept = if history.context_reductions == 0 && origin != Origin::Repair { usize::MAX } else { 0 };
        let recent = history.finished_candidates().skip(summarised.unwrap_or(0)).take(kept);
        let unfinished =
            history.candidates.values().filter(|it| it.finished_at.is_none() && it.proposal.origin.is_model());
        let explored = history.finished_candidates().rev().find(|it| it.status == CandidateStatus::Explored);
        let notes =
            explored.and_then(|it| history.outputs_of(it).find(|file| file.name == NOTES_FILE)).map(|file| file.blob());
        let asked_alike = history.calls.values().filter(|call| match &call.purpose {
            Purpose::Candidate { origin: other, parent: of, .. } => {
                *other == origin && of.as_ref() == parent.map(|parent| &parent.proposal.id)
            }
            _ => false,
        });
        let turn = asked_alike.count();
        let picked = self.run.context.iter().filter(|_| origin == Origin::Draft && turn == 0 && kept > 0).map(|it| {
            let script = it.script.as_ref().map(|script| self.services.store.blobs.read_text(script)).transpose()?;
            let script = script.map(|text| text.chars().take(LONGEST_PICKED_SCRIPT).collect::<String>());
            let approach = it.approach.as_ref().map(|text| excerpt(text, 400));
            Ok(Content::fields([
                ("objective", Content::of(Class::UserWords, excerpt(&it.contract.objective, 400))),
                ("approach", Content::of(Class::ModelWords, approach)),
                ("script", Content::of(classes::of_script(it), script)),
            ]))
        });
        let earlier = self.run.follows.as_ref().filter(|_| origin == Origin::Draft && turn == 0).and_then(|it| {
            let script = self.services.store.blobs.read_text(it.script.as_ref()?);
            Some(script.map(|script| Content::of(classes::of_script(it), script)))
        });
        let recent = recent.chain(unfinished.take(kept.min(4))).map(|it| self.line(it)).collect::<Result<Vec<_>>>()?;
        let best = history.best().filter(|_| origin != Origin::Repair);
        let best = best.map(|best| json!({"id": best.proposal.id, "scores": self.scores(best, true)}));
        let guidance = &history.guidance[history.guidance.len().saturating_sub(study::LATEST_GUIDANCE)..];
        let installed = history.approved_packages.iter().filter(|it| !self.run.contract.packages.contains(it));
        Ok(Content::fields([
            ("origin", Content::names(origin)),
            ("evaluator", Content::names(self.run.contract.evaluator().map(|it| it.id))),
            ("turn", Content::names(turn)),
            ("summary", Content::of(Class::ModelWords, summary.filter(|_| kept > 0))),
            ("recent", Content::of(Class::ModelWords, recent)),
            ("best", Content::names(best)),
            ("notes", self.end_of(notes.as_ref())?),
            ("guidance", Content::of(Class::UserWords, guidance)),
            ("installed", Content::names(Vec::from_iter(installed))),
            ("refused", Content::names(&history.refused_packages)),
            ("parent", parent.map(|parent| self.parent_facts(parent)).transpose()?.into()),
            ("picked", picked.collect::<Result<_>>()?),
            ("earlier_script", earlier.transpose()?.into()),
        ]))
    }

    fn scores(&self, candidate: &Candidate, with_noise: bool) -> String {
        let goals = self.history.goals();
        let scores = goals.iter().filter_map(|criterion| criterion.score_in(&candidate.scores));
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
        if let Some(file) = self.history.outputs_of(candidate).find(|file| file.name == "training.json")
            && candidate.proposal.origin == Origin::Standard
            && let Some(chosen) = self.services.store.blobs.read_json::<Value>(&file.blob())?["chosen"].as_str()
        {
            approach = format!("{chosen}, the best of the standard models");
        }
        Ok(json!({"id": candidate.proposal.id, "outcome": outcome, "approach": approach}))
    }

    fn script_of(&self, candidate: &Candidate) -> Result<Option<String>> {
        let artifact = candidate.proposal.script.as_ref().and_then(|id| self.history.artifacts.get(id));
        artifact.map(|script| self.services.store.blobs.read_text(&script.blob())).transpose()
    }

    /// Only the output of its own job, which had no sealed row. That of the evaluator's jobs is never read here.
    fn parent_facts(&self, parent: &Candidate) -> Result<Content> {
        let job = parent.job.as_ref().and_then(|id| self.history.jobs.get(id));
        let job_failed = job.is_some_and(|job| job.failure.is_some());
        Ok(Content::fields([
            ("id", Content::names(&parent.proposal.id)),
            ("scores", Content::names(self.scores(parent, false))),
            ("weak_spots", Content::names(&parent.weak_spots)),
            ("script", Content::of(Class::ModelWords, self.script_of(parent)?)),
            ("failure", parent.failure.as_ref().map(|failure| self.failure_facts(failure)).into()),
            ("stdout", self.end_of(job.and_then(|job| job.result.stdout.as_ref()))?),
            ("stderr", self.end_of(job.and_then(|job| job.result.stderr.as_ref()).filter(|_| job_failed))?),
        ]))
    }

    fn failure_facts(&self, failure: &Failure) -> Content {
        // No word of a predictor's is repeated, but a file that the evaluator parses, such as a formula, is quoted.
        let product = self.history.preparation.as_ref().and_then(|it| it.product.as_deref());
        let is_own = OWN_MESSAGES.contains(&failure.code)
            || (failure.code == Code::PredictorInvalid && product == Some(jobs::PREDICTOR_FILE));
        classes::failure(failure, if is_own { &[Class::NamesAndCounts] } else { &self.output })
    }

    fn delivery_facts(&self, deliverable: Deliverable) -> Result<Content> {
        let history = self.history;
        let chosen = history.chosen.as_ref().and_then(|id| history.candidates.get(id));
        let refusal = history.deliveries.get(&deliverable).and_then(|delivery| delivery.refusals.last());
        let check = history.jobs.values().last().filter(|job| job.failure.is_some() && refusal.is_some());
        let earlier = history.calls.values().rev().find(|call| call.purpose == Purpose::Deliverable { deliverable });
        let earlier =
            earlier.and_then(|call| call.answer.as_ref()).map(|it| self.services.store.blobs.read_json::<Value>(it));
        let approach = chosen.map(|chosen| self.line(chosen)).transpose()?.map(|line| line["approach"].clone());
        Ok(Content::fields([
            ("approach", Content::of(Class::ModelWords, approach)),
            ("refusal", refusal.map(|refusal| self.failure_facts(refusal)).into()),
            ("stderr", self.end_of(check.and_then(|job| job.result.stderr.as_ref()))?),
            ("earlier", Content::of(Class::ModelWords, earlier.transpose()?)),
        ]))
    }

    fn end_of(&self, output: Option<&Blob>) -> Result<Content> {
        let bytes = QUOTED_BYTES[(self.history.context_reductions as usize).min(QUOTED_BYTES.len() - 1)];
        let end = output.map(|blob| quoting::end_of(&self.services.store.blobs.path(blob), blob.size, bytes));
        Ok(Content::of_all(&self.output, end.transpose()?))
    }
}
