//! The stages of Test connection in which the model answers: a short question, and then a request for a script.

use study::{Code, Failure, Result};

use super::{StageName, StageStatus, Suggestion, Test, samples};
use crate::call::Errand;
use crate::errors::{Fault, invalid_output};
use crate::session::{Attempt, Session};
use crate::settings::{Format, Structured};
use crate::stops::Stops;
use crate::window;
use crate::wire::{Dialect, Outgoing};

/// Enough for a reasoning model to think about a trivial question, and little enough to cost next to nothing.
const PROBE_OUTPUT_TOKENS: u64 = 2048;
/// A prompt for a script, and the script.
const ROOMY_CONTEXT: u64 = 16_384;

/// A reply, and what it took to get it.
pub(super) struct Taken<T> {
    pub answer: Result<T, String>,
    pub dialect: Dialect,
    /// Why the server last turned the request down.
    pub objection: Option<Failure>,
}

impl Test<'_> {
    fn accept_credential(&mut self, session: &Session) {
        let has_key = session.key.is_some() || session.provider.base_url.is_none();
        let stage = &mut self.found.stages[StageName::Authentication as usize];
        stage.status = StageStatus::Passed;
        stage.message =
            if has_key { "The server accepts the credential." } else { "The server needs no key." }.to_owned();
    }

    pub(super) async fn generation(&mut self, session: &mut Session, listed: Option<Vec<String>>) -> Result<()> {
        self.begin(StageName::Model, "Waiting for the model's answer to a short question.");
        let (attempt, answer) = self.probe(session).await.map_err(|failure| self.fail(StageName::Model, failure))?;
        let provider = session.provider.clone();
        let code = attempt.fault.as_ref().map(|fault| fault.failure.code);
        let mode_refused = attempt.fault.as_ref().is_some_and(Fault::may_be_of_the_mode);
        // A request that is turned down as malformed proves nothing: some services answer so to a wrong key.
        let is_let_in = attempt.exchange.status.is_some()
            && matches!(code, Some(Code::ModelNotFound | Code::ProviderQuota | Code::ProviderRateLimited));
        if attempt.is_reply || is_let_in {
            self.accept_credential(session);
        }
        let failure = match (attempt.fault, answer) {
            (Some(fault), _) if !attempt.is_reply && !mode_refused => {
                let mut failure = fault.failure;
                if let Some(models) = listed.filter(|models| failure.code == Code::ModelNotFound && !models.is_empty())
                {
                    failure.hint = format!("It lists {}.", crate::errors::shortened(&models.join(", "), 300));
                }
                return Err(self.fail(StageName::Model, failure));
            }
            // A model that runs on in prose until the test's own limit was held to no schema.
            (Some(_), _)
                if code == Some(Code::OutputTruncated)
                    && provider.max_output_tokens.is_none()
                    && attempt.exchange.text.trim_start().starts_with(char::is_alphabetic) =>
            {
                Some(invalid_output(&provider, "it is prose"))
            }
            (Some(fault), _) => Some(fault.failure),
            (None, answer) => answer.err().map(|problem| invalid_output(&provider, &problem)),
        };
        let is_the_model =
            |name: &String| name.trim_start_matches("models/") == provider.model.trim_start_matches("models/");
        let small_window = attempt.window.filter(|&window| window < ROOMY_CONTEXT);
        let small_window = small_window
            .map(|window| format!(" Its context of {window} tokens is too small for most studies. {}", window::ADVICE));
        match listed {
            _ if mode_refused => {
                self.mark(StageName::Model, StageStatus::Skipped, "The request was turned down before the model ran.")
            }
            Some(models) if !models.is_empty() && !models.iter().any(is_the_model) => self.pass(
                StageName::Model,
                format!(
                    "A model answered, though the server does not list \"{}\". It may have used another.",
                    provider.model
                ),
            ),
            _ => self.pass(StageName::Model, format!("The model answered.{}", small_window.unwrap_or_default())),
        }
        let Some(mut failure) = failure else {
            let is_bare = serde_json::from_str::<serde::de::IgnoredAny>(&attempt.exchange.text).is_ok();
            let (enforced, message) = match provider.structured {
                Structured::JsonSchema if is_bare => {
                    (true, "The schema is enforced: the reply fits one that the prompt never mentioned.")
                }
                Structured::ToolCall if !attempt.spoken.calls.is_empty() => {
                    (true, "The model called the tool with valid arguments.")
                }
                _ => (
                    false,
                    "The reply is valid, but the server does not enforce the schema. Replies are checked and repaired here.",
                ),
            };
            self.found.schema_enforced = Some(enforced);
            self.pass(StageName::StructuredOutput, message);
            return Ok(());
        };
        if failure.code == Code::StructuredOutputInvalid {
            self.found.schema_enforced = Some(false);
            failure.message = format!(
                "The server answers, but ignores the schema in {} mode. {}",
                provider.structured, failure.message
            );
        }
        if failure.code == Code::StructuredOutputInvalid || mode_refused {
            self.begin(StageName::StructuredOutput, "Trying the other modes.");
            let found = self.find_working_mode(session).await;
            self.found.suggestion = found.map_err(|failure| self.fail(StageName::StructuredOutput, failure))?;
            if self.found.suggestion.is_some() {
                self.accept_credential(session);
            }
            failure.hint = match self.found.suggestion {
                Some(Suggestion { format, structured, .. }) if format == provider.format => {
                    format!("Use the mode {structured}, which works.")
                }
                Some(Suggestion { format, structured, .. }) => {
                    format!("Use the format {format} with the mode {structured}, which works.")
                }
                None => "No other structured mode works either. Choose another model or server.".to_owned(),
            };
        }
        Err(self.fail(StageName::StructuredOutput, failure))
    }

    /// A server that takes a toy may still refuse a study's limit on output.
    pub(super) async fn script_request(&mut self, session: &mut Session) -> Result<()> {
        let stage = StageName::StructuredOutput;
        self.begin(stage, "Waiting for the model's answer to a request for a script.");
        let taken = self.insist(session, &samples::script()?).await.map_err(|failure| self.fail(stage, failure))?;
        let Taken { answer, dialect, objection } = taken;
        let doubt = match (objection.filter(|_| dialect.mode != session.provider.structured), answer) {
            (Some(objection), _) => format!(
                "The server refuses a study's schema in this mode, so studies go on in {} mode, with the schema in the prompt. {}",
                dialect.mode, objection.message
            ),
            (None, Err(problem)) => format!(
                "The server takes a study's schema, but the reply does not fit it: {problem}. Studies ask for repairs."
            ),
            (None, Ok(_)) => {
                self.pass(stage, self.found.stages[stage as usize].message.clone());
                return Ok(());
            }
        };
        self.found.schema_enforced = Some(false);
        self.pass(stage, doubt);
        Ok(())
    }

    async fn ask(&self, session: &mut Session, outgoing: &Outgoing, dialect: &Dialect) -> Result<Attempt> {
        session.ask(&self.payer, outgoing, dialect, &|_| {}, &Stops::default()).await
    }

    /// Gives way to the server's objections as a call does, but neither retries nor repairs.
    pub(super) async fn insist<E: Errand>(&self, session: &mut Session, errand: &E) -> Result<Taken<E::Answer>> {
        let (mut dialect, mut objection) = (self.providers.first_dialect(errand, &session.provider), None);
        loop {
            let outgoing = errand.outgoing(&session.provider, &dialect);
            let attempt = self.ask(session, &outgoing, &dialect).await?;
            let Some(fault) = &attempt.fault else {
                let answer = errand.read(&session.provider, &dialect, &outgoing, &attempt);
                return Ok(Taken { answer, dialect, objection });
            };
            if !errand.correct(&session.provider, &mut dialect, &outgoing, &attempt) {
                return Err(fault.failure.clone());
            }
            objection = Some(fault.failure.clone());
        }
    }

    /// Asks again in the form that the server takes, if it objects to another, but keeps to the mode.
    async fn probe(&self, session: &mut Session) -> Result<(Attempt, Result<(), String>)> {
        let question = samples::question()?;
        // A limit that the user set is sent as it is, so that the test shows if the server refuses it.
        let limit = session.provider.max_output_tokens.unwrap_or(PROBE_OUTPUT_TOKENS);
        let mut dialect = Dialect::of(&session.provider).limited_to(limit);
        let outgoing = question.outgoing(&session.provider, &dialect);
        loop {
            let attempt = self.ask(session, &outgoing, &dialect).await?;
            if !attempt
                .fault
                .as_ref()
                .is_some_and(|fault| dialect.adapt(&session.provider, fault, attempt.output_limit))
            {
                let answer = question.read(&session.provider, &dialect, &outgoing, &attempt).map(drop);
                return Ok((attempt, answer));
            }
        }
    }

    /// Tries the format's other modes, and then Chat Completions, which compatible servers do best.
    async fn find_working_mode(&self, session: &mut Session) -> Result<Option<Suggestion>> {
        let (format, tried) = (session.provider.format, session.provider.structured);
        let mut candidates: Vec<_> =
            format.modes().iter().filter(|&&mode| mode != tried).map(|&mode| (format, mode)).collect();
        if matches!(format, Format::Responses | Format::AnthropicMessages) {
            candidates.push((Format::ChatCompletions, Structured::JsonSchema));
        }
        // Nothing enforces a schema that is in the prompt, so those modes come last.
        candidates.sort_by_key(|&(_, mode)| matches!(mode, Structured::JsonObject | Structured::Prompt));
        for (format, structured) in candidates {
            (session.provider.format, session.provider.structured) = (format, structured);
            if let (Attempt { fault: None, .. }, Ok(())) = self.probe(session).await? {
                return Ok(Some(Suggestion { format, structured, tool_mode: None }));
            }
        }
        Ok(None)
    }
}
