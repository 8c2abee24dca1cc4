//! The last stage of Test connection: the model calls a tool, and is sent its result.

use gate::{AssistantTurn, ChatMessage};
use study::{Result, Route};

use super::answers::Taken;
use super::{StageName, StageStatus, Suggestion, Test, samples};
use crate::session::Session;
use crate::settings::ToolMode;

const STAGE: StageName = StageName::Tools;

impl Test<'_> {
    pub(super) async fn tool_calls(&mut self, session: &mut Session) -> Result<()> {
        self.begin(STAGE, "Waiting for the model to call a tool.");
        let mut history = vec![samples::task()];
        let first = self.turn(session, &history).await?;
        let mut notes = vec![match (&first.objection, first.dialect.by_action) {
            (Some(objection), true) => format!("Each turn is one JSON action. {}", objection.message),
            (None, true) => "Each turn is one JSON action.".to_owned(),
            (_, false) => "The server takes tools.".to_owned(),
        }];
        let Some(turn) = with_call(first.answer) else {
            self.found.calls_tools = Some(false);
            notes.push(
                "The model did not call the tool that it was asked to, so it cannot lead a conversation.".to_owned(),
            );
            if !first.dialect.by_action && self.works_by_action(session).await {
                notes.push("It does call it in the tool mode json_action.".to_owned());
            }
            self.mark(STAGE, StageStatus::Skipped, notes.join(" "));
            return Ok(());
        };

        self.begin(STAGE, "Waiting for the model's answer to the tool's result.");
        let results: Vec<_> = turn.calls().iter().map(samples::result).collect();
        history.push(ChatMessage::Assistant(turn));
        history.extend(results);
        let second = self.turn(session, &history).await?;
        self.found.calls_tools = Some(true);
        let has_read = second.answer.is_ok_and(|turn| {
            let written = turn.calls().iter().map(|call| &*call.arguments).chain([turn.text()]);
            written.flat_map(str::chars).filter(char::is_ascii_digit).collect::<String>().contains(samples::MASS)
        });
        let sees = !second.dialect.without_pictures && session.provider.vision != Some(false);
        let mut note = |text: &str| notes.push(text.to_owned());
        note(if has_read {
            "The model called one, and read its result."
        } else {
            "The model called one, but did not repeat its result."
        });
        if second.dialect.by_action && !first.dialect.by_action {
            note("The server refused that result, so turns go on as JSON actions.");
        }
        note(if sees { "The server takes pictures." } else { "The model gets a note in place of a picture." });
        self.pass(STAGE, notes.join(" "));
        Ok(())
    }

    async fn turn(&mut self, session: &mut Session, history: &[ChatMessage]) -> Result<Taken<AssistantTurn>> {
        self.try_turn(session, history).await.map_err(|failure| self.fail(STAGE, failure))
    }

    async fn try_turn(&self, session: &mut Session, history: &[ChatMessage]) -> Result<Taken<AssistantTurn>> {
        let briefing = samples::briefing();
        let request =
            self.providers.turn_request(Route::Reasoning, &briefing, history, &|_| Ok(samples::PICTURE.into()))?;
        self.insist(session, &request).await
    }

    /// A weak model may need to be held to a schema, and some servers drop the tools without a word.
    async fn works_by_action(&mut self, session: &mut Session) -> bool {
        self.begin(STAGE, "Trying one JSON action.");
        let tool_mode = Some(ToolMode::JsonAction);
        session.provider.tool_mode = tool_mode;
        let works = self.try_turn(session, &[samples::task()]).await.is_ok_and(|it| with_call(it.answer).is_some());
        let (format, structured) = (session.provider.format, session.provider.structured);
        self.found.suggestion = works.then_some(Suggestion { format, structured, tool_mode });
        works
    }
}

fn with_call(answer: Result<AssistantTurn, String>) -> Option<AssistantTurn> {
    answer.ok().filter(|turn| turn.calls().iter().any(|call| call.name == samples::TOOL))
}
