//! The one way from a conversation to a literature service: with the user's leave, and with each request in the log.

use engine::Context;
use papers::literature::{Access, Exchange, Literature};
use study::{Code, Fact, Failure, Lookup, Question, Result, ToolUse};
use tokio::task::block_in_place;

use crate::outcome::Step;

pub(crate) enum Leave<'a> {
    Given(Box<Services<'a>>),
    Refused,
    /// The user has yet to be asked.
    Open,
}

pub(crate) struct Services<'a> {
    context: &'a Context,
    pub literature: Literature,
}

impl<'a> Leave<'a> {
    pub fn of(context: &'a Context, used: &ToolUse) -> Result<Self> {
        let (conversation, literature) =
            (&context.history.conversation, Literature::new(context.folders(), context.variables())?);
        Ok(match (literature.settings().access, conversation.may_use_literature) {
            (Access::On, _) | (Access::Ask, Some(true)) => Self::Given(Box::new(Services { context, literature })),
            // A message in place of an answer allows nothing.
            (Access::Ask, None) if !conversation.autonomy.assume_defaults && used.response.is_none() => Self::Open,
            _ => Self::Refused,
        })
    }

    /// `need` completes "The model wants to".
    pub fn ask(context: &Context, need: &str) -> Step {
        let id = format!("literature-{}", context.history.conversation.pending().unwrap_or_default() + 1);
        let text = format!(
            "The model wants to {need}. May this conversation use the literature services? They get its queries and the \
             DOIs that it cites, and open copies are fetched from their hosts."
        );
        Step::Again(vec![Fact::QuestionAsked(Question { id, text, is_for_literature: true, ..Question::default() })])
    }

    pub fn refusal() -> Failure {
        let hint = "Go on without them, and say so. The scientist can allow them under Settings → Papers.";
        Failure::new(Code::LiteratureUnavailable, "The literature services are not allowed.", hint)
    }
}

impl Services<'_> {
    /// Does work on `literature`, and records its requests however it ends.
    pub async fn recorded<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let outcome = self.context.abandon().run_until_cancelled(work).await;
        let store = |Exchange { service, url, outcome, reply }| {
            let reply = (!reply.is_empty()).then(|| self.context.blobs().put(reply.as_slice())).transpose()?;
            Ok(Fact::LiteratureAsked(Lookup { service, url, outcome, reply }))
        };
        let facts: Vec<_> =
            block_in_place(|| self.literature.take_exchanges().into_iter().map(store).collect::<Result<_>>())?;
        if !facts.is_empty() {
            self.context.record(facts).await?;
        }
        outcome.ok_or_else(|| Failure::new(Code::JobStopped, "The request was given up.", ""))
    }
}
