//! `start_study`: from the model's contract to a draft, to a run, and to its record.

mod contract;
mod family;
mod grounds;
mod inheritance;
mod record;

use engine::{Context, classes};
use futures_util::future::BoxFuture;
use gate::{Class, MessagePart};
use methods::{Materials, Predictions};
use serde::Deserialize;
use serde_json::Value;
use study::{
    Budget, Code, Contract, Draft, Fact, Failure, History, Result, Status, ToolUse, invalid_field, is_plain_name,
};
use tokio::task::block_in_place;

pub use self::grounds::grounds_of;
pub(crate) use self::record::conclude;
pub use self::record::record_of;
use crate::names;
use crate::outcome::{Done, Step, arguments, plain};

/// The runs of a data directory, as far as a conversation has a say in them.
pub trait Runs: Sync {
    /// Starts the run of a conversation's draft, unless it has been started. Returns its id.
    fn start<'a>(&'a self, conversation: &'a History) -> BoxFuture<'a, Result<String>>;

    /// Its status once it no longer moves. One that a crash cut off goes on first.
    /// With `may_finish`, a search that has spent its budget is tested with the best that it has.
    fn rest<'a>(&'a self, conversation: &'a str, run: &'a str, may_finish: bool) -> BoxFuture<'a, Result<Status>>;

    /// Applies a run's predictor to a staged table, for as long as the effect is wanted.
    fn apply<'a>(&'a self, context: &'a Context, run: &'a str, table: &'a str) -> BoxFuture<'a, Result<Predictions>>;

    fn history(&self, run: &str) -> Result<History>;
}

#[derive(Deserialize)]
struct Arguments {
    name: String,
    contract: Value,
    tests: Option<Vec<String>>,
    grounds: Option<Vec<Quoted>>,
    all_rows: Option<bool>,
}

#[derive(Deserialize)]
struct Quoted {
    field: String,
    quote: String,
}

/// `None` once its run has ended.
pub(crate) async fn advance(context: &Context, runs: &dyn Runs, used: &ToolUse) -> Result<Option<Step>> {
    let (history, conversation) = (&context.history, &context.history.conversation);
    let asked: Arguments = arguments(&used.request.arguments)?;
    if let Some(run) = &used.run_id {
        // A limit that the scientist has set is theirs to raise, so the test rows stay sealed for that.
        let mut grounds = used.draft.iter().flat_map(|draft| &draft.grounds);
        let is_theirs = grounds.any(|ground| ground.field.starts_with("budget") && ground.quote.is_some());
        let waiting = runs.rest(&history.id, run, used.approved_itself && !is_theirs);
        let stopped = || Failure::new(Code::JobStopped, "The conversation was stopped.", "Its run goes on.");
        let status = context.abandon().run_until_cancelled(waiting).await.ok_or_else(stopped)??;
        return Ok((!status.is_terminal())
            .then(|| Step::Again(vec![Fact::StatusChanged { status: Status::Paused, failure: None }])));
    }
    if used.response.is_some() {
        return Ok(Some(
            Done::note("The contract was not approved. The scientist's reply is the next message.").into(),
        ));
    }
    let (mut contract, mut assumptions) = match conversation.draft.as_ref().filter(|_| conversation.awaits_approval) {
        // The permission to approve was taken back while a crash held this task up.
        Some(_) if !conversation.autonomy.approves_itself => return Ok(Some(Step::Again(Vec::new()))),
        Some(draft) if within_its_means(history, &draft.contract)? == draft.contract.budget => {
            let fact = match runs.start(history).await {
                // Only the user can trust a plugin's evaluator.
                Err(failure) if failure.code == Code::ConfirmationRequired => {
                    Fact::StatusChanged { status: Status::AwaitingInput, failure: Some(failure) }
                }
                started => Fact::PlanApproved { run_id: started?, by_itself: true },
            };
            return Ok(Some(Step::Again(vec![fact])));
        }
        Some(draft) => (draft.contract.clone(), Vec::new()),
        None => {
            check_name(context, &asked.name)?;
            let completed =
                block_in_place(|| contract::complete(context, asked.contract.clone(), asked.all_rows == Some(true)));
            match completed {
                Ok(completed) => completed,
                // It can quote nothing but the model's own words, and names.
                Err(failure) => return Ok(Some(Done::refusal(&failure, &[Class::NamesAndCounts]).into())),
            }
        }
    };
    if conversation.autonomy.approves_itself {
        let budget = within_its_means(history, &contract)?;
        let was_asked_for = contract.budget != Budget::default() && contract.budget != budget;
        assumptions
            .extend(was_asked_for.then(|| "The budget is lowered to what this conversation may spend.".to_owned()));
        contract.budget = budget;
    }
    let mut draft = match methods::review_in_full(context, contract).await? {
        Ok(draft) => draft,
        Err((failure, shown)) => {
            let output = classes::in_output(&conversation.attachments);
            let mut done = Done::refusal(&failure, &output);
            done.parts.extend(
                (!shown.is_empty()).then(|| MessagePart::text(&output, shown).or(plain("The case is withheld."))),
            );
            return Ok(Some(done.into()));
        }
    };
    draft.assumptions.extend(assumptions);
    block_in_place(|| describe(context, &asked, &mut draft))?;
    Ok(Some(Step::Again(vec![Fact::PlanDrafted(Box::new(draft))])))
}

fn check_name(context: &Context, name: &str) -> Result<()> {
    let is_a_folder = |named: &names::Named| !named.is_table() && named.name.eq_ignore_ascii_case(name);
    if !is_plain_name(name) || names::of(&context.history.conversation.attachments).iter().any(is_a_folder) {
        let hint = "Use letters, digits and underscores, and no attachment's name.";
        return Err(Failure::invalid_request("This cannot be the name of a study.", hint));
    }
    Ok(())
}

/// The budget that a conversation can grant a contract by itself. It can approve no package.
fn within_its_means(history: &History, contract: &Contract) -> Result<Budget> {
    if let Some(package) = contract.packages.iter().find(|package| !history.approved_packages.contains(package)) {
        return Err(invalid_field("packages", format!("nobody has approved {package}"), "Do without it."));
    }
    let (asked, left) = (contract.budget, history.limit.minus(history.spent));
    let whole = history.plan().map_or(asked, |plan| plan.budget);
    // A tenth is kept for the answer.
    let most = |left: f64| 0.9 * left;
    Ok(Budget {
        wall_seconds: asked.wall_seconds.min(whole.wall_seconds),
        jobs: asked.jobs.min(whole.jobs),
        model_calls: asked.model_calls.min(most(left.model_calls as f64) as u64),
        tokens: asked.tokens.min(most(left.tokens as f64) as u64),
        cost_usd: asked.cost_usd.min((most(left.cost_usd) * 100.0).floor() / 100.0),
    })
}

/// Adds to the card what the scientist needs to judge the model's part in it.
fn describe(context: &Context, asked: &Arguments, draft: &mut Draft) -> Result<()> {
    let conversation = &context.history.conversation;
    let quotes = asked.grounds.iter().flatten().map(|it| (it.field.as_str(), it.quote.as_str()));
    draft.grounds = grounds_of(conversation, &draft.contract, &Vec::from_iter(quotes));
    let own = draft.grounds.iter().filter(|ground| ground.quote.is_none());
    draft
        .assumptions
        .extend(own.map(|ground| format!("{} No words of the request are quoted for this.", ground.in_words)));
    let passed = conversation.entries[conversation.request_start..].iter().filter_map(|entry| entry.tool());
    for used in passed.filter(|used| used.response == Some(study::Response::Answered { text: None })) {
        let question = arguments::<Value>(&used.request.arguments)?["question"].take();
        draft.assumptions.extend(question.as_str().map(|it| format!("The model's best guess stands for: {it}")));
    }
    if let Some(tests) = asked.tests.as_ref().filter(|tests| !tests.is_empty()) {
        draft.plain_words.push(format!("It is declared for these tests: {}.", study::excerpt(&tests.join(", "), 600)));
    }
    let sightings = |key: &str| context.sightings(key);
    let known =
        methods::foreknowledge(&Materials::of(context), &conversation.attachments, &draft.contract, "", &sightings)?;
    // As an assumption, it stands in the run's own report too.
    let doubt = crate::outsiders::doubt_of_a_client(&context.history, &draft.contract);
    draft.assumptions.extend(doubt.map(|why| format!("Its findings are exploratory. {why}")));
    draft.plain_words.extend(known.seen.map(|how| format!("Its findings will be exploratory. {how}")));
    Ok(())
}
