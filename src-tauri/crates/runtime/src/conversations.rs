//! Beginning a conversation, adding to it, and turning its drafts into runs.

use std::fs::File;
use std::io::Read;

use attachments::Kept;
use engine::{Control, checked_text, no_draft};
use host::Variables;
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use methods::Materials;
use sha2::{Digest, Sha256};
use study::{
    Amounts, Attachment, Autonomy, Blob, Budget, Code, Contract, Draft, Fact, Failure, History, MAX_ATTACHMENTS,
    PlanSetup, Predecessor, Result, Status, StorageContext, UserMessage,
};
use tokio::task::block_in_place;

use crate::Runtime;
use crate::intake::{Makings, new_id};

const MOST_CONTEXT: usize = 3;
const MOST_ATTACHMENTS_IN_ALL: usize = 10 * MAX_ATTACHMENTS;
const MESSAGES_FOR_A_SEARCH: usize = 4;
const BEFORE_EDIT: &str = "Before the contract was edited: ";

/// A message of the user's, with the ids of staged attachments.
pub struct Saying {
    pub text: String,
    pub attachments: Vec<String>,
}

/// What is settled when a conversation begins.
pub struct Opening {
    pub autonomy: Autonomy,
    pub budget: Amounts,
    pub allow_publishing: bool,
    pub follows: Option<String>,
    pub context: Vec<String>,
    pub client: Option<String>,
}

/// Each with the run's own copy, unless it is linked.
type EarlierInputs = Vec<(Attachment, Option<Blob>)>;

impl Runtime {
    pub async fn begin_conversation(
        &self,
        said: Saying,
        opening: Opening,
        variables: Option<Variables>,
    ) -> Result<String> {
        let (request, _storing) = (checked_text("request", &said.text)?, self.services.store.blobs.storing());
        let Opening { autonomy, budget, allow_publishing, follows, context, client } = opening;
        if context.len() > MOST_CONTEXT {
            let message = format!("A study takes at most {MOST_CONTEXT} earlier ones as context.");
            return Err(Failure::invalid_request(message, "Pick fewer."));
        }
        let budget = Budget::of_a_request().with(budget);
        budget.check()?;
        let setup = block_in_place(|| {
            let context = context.iter().map(|id| Ok(self.predecessor(id)?.0)).collect::<Result<_>>()?;
            let (follows, inherited) = follows.map(|id| self.predecessor(&id)).transpose()?.unzip();
            let new = said.attachments.iter().map(|id| self.services.staging.get(id)).collect::<Result<Vec<_>>>()?;
            // A corrected file takes the place of the earlier one of its name.
            let mut ids = IndexSet::new();
            for (old, original) in inherited.into_iter().flatten() {
                match new.iter().find(|it| it.name == old.name) {
                    Some(corrected) => ids.insert(corrected.id.clone()),
                    None => ids.insert(self.stage_again(old, original)?),
                };
            }
            ids.extend(said.attachments);
            let ((attachments, originals), plugins) = (self.take(&[], ids)?, self.services.plugins.offers()?);
            Ok(PlanSetup {
                request,
                attachments,
                originals,
                autonomy,
                budget,
                allow_publishing,
                client: client.map(|name| study::excerpt(&name, 60)),
                plugins,
                follows,
                context,
            })
        })?;
        let log =
            self.services.store.create_log(&new_id("plan"), Timestamp::now(), Fact::PlanCreated(Box::new(setup)))?;
        self.engine.launch(log, variables).await
    }

    /// The model reads it at its next turn. A conversation at rest goes on.
    pub async fn say(&self, id: &str, said: Saying, variables: Option<Variables>) -> Result<()> {
        // So that two messages cannot give their files the same name.
        let (_one_at_a_time, _storing) = (self.approving.lock().await, self.services.store.blobs.storing());
        let (text, earlier) = (checked_text("message", &said.text)?, self.services.store.plan_state(id)?.attachments);
        let new = said.attachments.into_iter().filter(|id| earlier.iter().all(|it| it.id != *id)).collect();
        let (attachments, originals) = block_in_place(|| self.take(&earlier, new))?;
        let message = UserMessage { text, attachments, originals, plugins: self.services.plugins.offers()? };
        self.engine.control(id, Control::Say(Box::new(message)), variables).await
    }

    /// The conversation gets copies of its own, so that nothing done to a card or a draft can touch them.
    fn take(&self, earlier: &[Attachment], ids: IndexSet<String>) -> Result<(Vec<Attachment>, IndexMap<String, Blob>)> {
        if earlier.len() + ids.len() > MOST_ATTACHMENTS_IN_ALL {
            let message = format!("A conversation holds at most {MOST_ATTACHMENTS_IN_ALL} attachments.");
            return Err(Failure::new(Code::AttachmentLimit, message, "Begin another, or attach a folder."));
        }
        let (staging, blobs) = (&self.services.staging, &self.services.store.blobs);
        let mut new = staging.ready(&Vec::from_iter(ids))?;
        // The file that a script has read goes with its table, and so into backups and crates.
        let read: IndexSet<_> = new.iter().filter_map(|it| Some(it.script.as_ref()?.original.clone())).collect();
        let is_lacking = |id: &String| staging.get(id).is_ok() && earlier.iter().chain(&new).all(|it| it.id != *id);
        new.extend(staging.ready(&Vec::from_iter(read.into_iter().filter(is_lacking)))?);
        let attachments = agent::with_unique_names(earlier, new);
        let copy = |attachment: &Attachment| Ok((attachment.id.clone(), blobs.put_file(&staging.content(attachment))?));
        let originals = attachments.iter().filter(|attachment| !attachment.linked).map(copy).collect::<Result<_>>()?;
        Ok((attachments, originals))
    }

    /// A run keeps its inputs for longer than their staged copies last. Returns the id.
    fn stage_again(&self, attachment: Attachment, original: Option<Blob>) -> Result<String> {
        let id = attachment.id.clone();
        let content: Box<dyn Read> = match original {
            _ if self.services.staging.get(&id).is_ok() => return Ok(id),
            Some(blob) => {
                Box::new(File::open(self.services.store.blobs.verified_path(&blob)?).storage("read an earlier input")?)
            }
            None => Box::new(std::io::empty()),
        };
        self.services.staging.take_back(Kept::of(attachment), content).map(|_| id)
    }

    /// What a follow-up inherits.
    fn predecessor(&self, id: &str) -> Result<(Predecessor, EarlierInputs)> {
        let log = self.services.store.open_log(id)?;
        let history = log.history();
        let Some(run) = history.run().filter(|_| history.status.is_terminal()) else {
            let hint = "Steer it instead, or wait for its end.";
            return Err(Failure::new(Code::NotResumable, format!("{id} is not a run that has ended."), hint));
        };
        let chosen = history.chosen.as_ref().and_then(|id| history.candidates.get(id)).map(|it| &it.proposal);
        let predecessor = Predecessor {
            run_id: id.to_owned(),
            contract: run.contract.clone(),
            approach: chosen.map(|chosen| chosen.approach.clone()),
            script: chosen.and_then(|chosen| Some(history.artifacts.get(chosen.script.as_ref()?)?.blob())),
            tested: history.verdict.as_ref().and(history.test_rows()),
        };
        let original = |id: &Option<String>| Some(history.artifacts.get(id.as_ref()?)?.blob());
        Ok((predecessor, run.inputs.values().map(|it| (it.attachment.clone(), original(&it.artifact))).collect()))
    }

    /// The history of a conversation, with its attachments at hand.
    fn conversation(&self, id: &str) -> Result<History> {
        let (staging, store) = (&self.services.staging, &self.services.store);
        store.plan_state(id)?;
        let history = store.fold_edited(id, |fact| fact)?;
        agent::stage_again(staging, &store.blobs, &history).map(|()| history)
    }

    /// Replaces a draft with the user's own version of it. With `edited`, only the draft that has this hash.
    pub async fn redraft(&self, id: &str, contract: Contract, edited: Option<&str>) -> Result<()> {
        let (_approving, services) = (self.approving.lock().await, &self.services);
        let draft = block_in_place(|| {
            let history = self.conversation(id)?;
            let (conversation, earlier) = (&history.conversation, awaiting(&history, edited)?);
            let materials =
                Materials { staging: &services.staging, blobs: &services.store.blobs, plugins: &services.plugins };
            let mut draft = methods::review(&materials, &conversation.attachments, contract)?;
            draft.grounds = agent::grounds_of(conversation, &draft.contract, &[]);
            carry_over(earlier, &mut draft);
            Ok(draft)
        })?;
        self.engine.control(id, Control::Redraft(Box::new(draft)), None).await
    }

    /// The id of the run of the draft with this hash. Approving twice gives the same run. With no hash, it is the first
    /// draft of the latest request, so that an approval that is sent again cannot pass a later one unseen.
    pub async fn approve(
        &self,
        id: &str,
        sha256: Option<&str>,
        attended: bool,
        variables: Option<Variables>,
    ) -> Result<String> {
        let _approving = self.approving.lock().await;
        let history = block_in_place(|| self.conversation(id))?;
        let conversation = &history.conversation;
        let is_due = awaiting(&history, sha256).is_ok() && (sha256.is_some() || conversation.runs_of_request == 0);
        let has_it = |run: &&String| {
            sha256.is_none_or(|hash| self.services.store.run_state(run).is_ok_and(|it| it.contract_sha256 == hash))
        };
        if let Some(run) = conversation.runs.iter().rev().find(has_it).filter(|_| !is_due) {
            return Ok(run.clone());
        }
        let sha256 = awaiting(&history, sha256)?.sha256.clone();
        let variables = variables.unwrap_or_else(|| self.engine.variables_of(id));
        let run_id = self.start_draft(&history, attended, variables.clone()).await?;
        self.engine.control(id, Control::Approved { sha256, run_id: run_id.clone() }, Some(variables)).await?;
        Ok(run_id)
    }

    pub(crate) async fn start_draft(&self, history: &History, attended: bool, variables: Variables) -> Result<String> {
        let (conversation, _storing) = (&history.conversation, self.services.store.blobs.storing());
        let (draft, setup) = conversation.draft.as_ref().zip(history.plan()).ok_or_else(|| no_draft(&history.id))?;
        // The run takes its name from the draft's place, so a crash between the two commits cannot lead to a second run.
        let of_place = Sha256::digest(format!("{} {} {}", history.id, conversation.runs.len(), draft.sha256));
        let ids = [history.id.replacen("plan", "run", 1), format!("run-{}", hex::encode(&of_place[..6]))];
        let state_of = |id: &String| self.services.store.run_state(id).ok();
        let is_first =
            conversation.runs.is_empty() && state_of(&ids[0]).is_none_or(|it| it.contract_sha256 == draft.sha256);
        let id = &ids[usize::from(!is_first)];
        if state_of(id).is_some() {
            return Ok(id.clone());
        }
        self.enable_for(&draft.contract, attended, &variables).await?;
        let said: Vec<_> = conversation.user_words().cloned().collect();
        let makings = Makings {
            inputs: methods::inputs_of(&draft.contract, &conversation.attachments)?,
            contract: draft.contract.clone(),
            scripts: IndexMap::new(),
            plan_id: Some(history.id.clone()),
            follows: setup.follows.clone(),
            context: setup.context.clone(),
            assumptions: draft.assumptions.clone(),
            user_words: said[said.len().saturating_sub(MESSAGES_FOR_A_SEARCH)..].to_vec(),
            attended,
            executor: None,
        };
        self.engine.launch(block_in_place(|| self.run_log(id, makings))?, Some(variables)).await
    }
}

/// The draft that awaits approval, if it is the one that the user has seen.
fn awaiting<'a>(history: &'a History, sha256: Option<&str>) -> Result<&'a Draft> {
    let is_waiting = history.status == Status::AwaitingInput && history.conversation.awaits_approval;
    let draft = history.conversation.draft.as_ref().filter(|_| is_waiting).ok_or_else(|| no_draft(&history.id))?;
    if sha256.is_some_and(|hash| hash != draft.sha256) {
        return Err(Failure::new(
            Code::DraftChanged,
            "The contract has changed since you saw it.",
            "Look at it again.",
        ));
    }
    Ok(draft)
}

/// Nothing tells which assumptions an edit has settled, so all of them stay.
fn carry_over(earlier: &Draft, draft: &mut Draft) {
    let assumed = earlier.assumptions.iter().map(|text| text.strip_prefix(BEFORE_EDIT).unwrap_or(text));
    let kept: Vec<_> = assumed.filter(|text| !draft.assumptions.iter().any(|new| new == text)).collect();
    draft.assumptions.extend(kept.into_iter().map(|text| format!("{BEFORE_EDIT}{text}")));
    if earlier.contract.solver == draft.contract.solver {
        draft.exhibits.clone_from(&earlier.exhibits);
    }
    // What the edit has changed rests on the edit.
    draft.grounds.retain_mut(|ground| {
        let same = earlier.grounds.iter().find(|it| it.in_words == ground.in_words);
        same.inspect(|same| ground.quote.clone_from(&same.quote)).is_some()
    });
    draft.is_edited = true;
}
