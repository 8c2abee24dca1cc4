//! Test connection: goes through the stages of a real call, and says where it fails and what would work.

use std::time::Instant;

use host::Variables;
use host::network::{self, CONNECT_TIMEOUT};
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{Code, Failure, Result, Spender};
use utoipa::ToSchema;

use crate::Providers;
use crate::answer::Reader;
use crate::call::{Request, Stops, invalid_output};
use crate::catalog::LIST_TIMEOUT;
use crate::codex::codex_status;
use crate::credentials::Key;
use crate::errors::Fault;
use crate::http::Endpoint;
use crate::ledger::{Ledger, Payer};
use crate::manage::{KeySource, ProviderDraft};
use crate::session::{Session, Transport, Turn};
use crate::settings::{Choice, Format, Stored, Structured};
use crate::window;
use crate::wire::{Dialect, Prompt};

/// Enough for a reasoning model to think about a trivial question, and little enough to cost next to nothing.
const PROBE_OUTPUT_TOKENS: u64 = 2048;
/// A prompt for a script, and the script.
const ROOMY_CONTEXT: u64 = 16_384;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TestStageName)]
pub enum StageName {
    Credential,
    Proxy,
    Connection,
    Tls,
    Authentication,
    Model,
    StructuredOutput,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TestStageStatus)]
pub enum StageStatus {
    Passed,
    Failed,
    Skipped,
    /// Only in a test that has not ended.
    Running,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = TestStage)]
pub struct Stage {
    pub name: StageName,
    pub status: StageStatus,
    pub ms: u64,
    pub message: String,
}

/// Settings under which the test's question got a valid answer.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[schema(as = ModeSuggestion)]
pub struct Suggestion {
    pub format: Format,
    pub structured: Structured,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ConnectionTest {
    pub ok: bool,
    pub provider: String,
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    pub message: Option<String>,
    pub hint: Option<String>,
    pub stages: Vec<Stage>,
    /// Whether the server holds the model to a schema. `None` if the test did not get that far.
    pub schema_enforced: Option<bool>,
    pub suggestion: Option<Suggestion>,
}

/// A provider to be tested. Has no `Debug`, since it may hold a key.
pub struct Target {
    stored: Stored,
    typed_key: Option<Key>,
}

impl Providers {
    /// The provider as saving the draft would leave it. Nothing is saved.
    pub fn draft_target(&self, draft: ProviderDraft) -> Result<Target> {
        let (stored, typed_key) = self.read()?.apply(draft)?;
        stored.provider.require_model().map(|()| Target { stored, typed_key })
    }

    pub fn target(&self, choice: &Choice) -> Result<Target> {
        Ok(Target { stored: self.read()?.resolve(choice)?, typed_key: None })
    }

    /// `sample` is a request such as a study sends.
    pub async fn test(
        &self,
        target: Target,
        sample: &Request,
        ledger: &Ledger,
        variables: &Variables,
        on_progress: &(dyn Fn(&ConnectionTest) + Send + Sync),
    ) -> ConnectionTest {
        use StageName::*;
        let not_reached =
            |name| Stage { name, status: StageStatus::Skipped, ms: 0, message: "Not reached.".to_owned() };
        let found = ConnectionTest {
            ok: false,
            provider: target.stored.provider.name.clone(),
            model: target.stored.provider.model.clone(),
            code: None,
            message: None,
            hint: None,
            stages: [Credential, Proxy, Connection, Tls, Authentication, Model, StructuredOutput]
                .map(not_reached)
                .into(),
            schema_enforced: None,
            suggestion: None,
        };
        let payer = Payer { ledger, spender: Spender::ConnectionTest };
        let mut test = Test { found, since: Instant::now(), sample, payer, on_progress };
        match test.run(self, target, variables).await {
            Ok(()) => ConnectionTest { ok: true, ..test.found },
            Err(Failure { code, message, hint }) => {
                ConnectionTest { code: Some(code), message: Some(message), hint: Some(hint), ..test.found }
            }
        }
    }
}

struct Test<'a> {
    found: ConnectionTest,
    since: Instant,
    sample: &'a Request,
    payer: Payer<'a>,
    on_progress: &'a (dyn Fn(&ConnectionTest) + Send + Sync),
}

impl Test<'_> {
    /// Only the watcher sees a stage as running, so none is left so when a later one fails.
    fn begin(&self, name: StageName, doing: &str) {
        let mut so_far = self.found.clone();
        let stage = &mut so_far.stages[name as usize];
        (stage.status, stage.message) = (StageStatus::Running, doing.to_owned());
        (self.on_progress)(&so_far);
    }

    /// A stage may be marked again when a later request shows more. Its times add up.
    fn mark(&mut self, name: StageName, status: StageStatus, message: impl Into<String>) {
        let stage = &mut self.found.stages[name as usize];
        stage.ms += std::mem::replace(&mut self.since, Instant::now()).elapsed().as_millis() as u64;
        (stage.status, stage.message) = (status, message.into());
    }

    fn pass(&mut self, name: StageName, message: impl Into<String>) {
        self.mark(name, StageStatus::Passed, message);
    }

    /// Where the code names a stage, that one failed, whichever was under way.
    fn fail(&mut self, under_way: StageName, failure: Failure) -> Failure {
        let is_past_the_proxy = !matches!(under_way, StageName::Credential | StageName::Proxy);
        let name = match failure.code {
            Code::ProxyInvalid => StageName::Proxy,
            Code::ProviderUnreachable if is_past_the_proxy => StageName::Connection,
            Code::ProviderTls => StageName::Tls,
            Code::ProviderAuth => StageName::Authentication,
            _ => under_way,
        };
        self.mark(name, StageStatus::Failed, &failure.message);
        for later in &mut self.found.stages[name as usize + 1..] {
            (later.status, later.message) = (StageStatus::Skipped, "Not reached.".to_owned());
        }
        failure
    }

    async fn run(&mut self, providers: &Providers, target: Target, variables: &Variables) -> Result<()> {
        let Target { stored, typed_key } = target;
        self.begin(StageName::Credential, "Reading the key.");
        let key = self.credential(providers, &stored, typed_key, variables).await;
        let key = key.map_err(|failure| self.fail(StageName::Credential, failure))?;
        self.begin(StageName::Proxy, "Finding the way.");
        let transport = Transport::open(&providers.folders, variables, &stored.provider).await;
        let mut session = Session::new(stored, key, transport.map_err(|failure| self.fail(StageName::Proxy, failure))?);
        let listed = match session.endpoint() {
            Some(endpoint) => {
                self.connection(&endpoint).await?;
                self.authentication(&endpoint).await?
            }
            None => {
                let way = network::way_to(variables, &session.provider.destination()?).await?;
                self.pass(StageName::Proxy, way.shown().to_string());
                for stage in [StageName::Connection, StageName::Tls] {
                    self.mark(stage, StageStatus::Skipped, "Codex CLI makes its own connection.");
                }
                None
            }
        };
        self.generation(&mut session, listed).await?;
        self.study_request(&mut session).await
    }

    async fn credential(
        &mut self,
        providers: &Providers,
        stored: &Stored,
        typed: Option<Key>,
        variables: &Variables,
    ) -> Result<Option<Key>> {
        let mut message =
            if typed.is_some() { "The key is the one that you typed.".to_owned() } else { stored.key_in_words() };
        let key = if typed.is_some() { typed } else { providers.keyring.key_for(stored, variables).await? };
        if stored.provider.format == Format::CodexCli {
            let status = codex_status(stored.provider.command.as_deref()).await;
            if status.version.is_none() {
                return Err(Failure::new(Code::ProviderUnreachable, "Codex CLI cannot be run.", status.message));
            }
            if stored.key_source() == KeySource::Codex {
                if !status.logged_in {
                    return Err(Failure::new(
                        Code::CredentialNotFound,
                        "Codex CLI is not logged in.",
                        "Run `codex login` in a terminal.",
                    ));
                }
                message = status.message;
            }
        }
        self.pass(StageName::Credential, message);
        Ok(key)
    }

    async fn connection(&mut self, endpoint: &Endpoint<'_>) -> Result<()> {
        let (connection, url) = (endpoint.connection, endpoint.provider.url("models")?);
        let way = connection.way.shown().to_string();
        if connection.way.proxy.is_some() {
            connection.reach(&url, CONNECT_TIMEOUT).await.map_err(|failure| self.fail(StageName::Proxy, failure))?;
            self.pass(StageName::Proxy, way);
            // The next request marks this as failed if it does not get through.
            self.pass(StageName::Connection, "The proxy passes requests on.");
        } else {
            self.pass(StageName::Proxy, way);
            self.begin(StageName::Connection, "Connecting to the server.");
            connection
                .reach(&url, CONNECT_TIMEOUT)
                .await
                .map_err(|failure| self.fail(StageName::Connection, failure))?;
            self.pass(StageName::Connection, "The server takes a connection.");
        }
        if url.scheme() != "https" {
            let exposure = if network::is_loopback(&url) {
                "on this machine"
            } else {
                "so the network can read the key and the prompts"
            };
            self.mark(StageName::Tls, StageStatus::Skipped, format!("Plain HTTP, {exposure}."));
            return Ok(());
        }
        self.begin(StageName::Tls, "Checking the server's certificate.");
        // Any reply shows that the handshake worked. The key is kept back until it has.
        let keyless = Endpoint { key: None, ..*endpoint };
        if let Ok(Err(fault)) = tokio::time::timeout(LIST_TIMEOUT, keyless.get(url)).await
            && fault.failure.code != Code::StreamIncomplete
        {
            return Err(self.fail(StageName::Tls, fault.failure));
        }
        self.pass(StageName::Tls, "The server's certificate is trusted.");
        Ok(())
    }

    /// Gives the server's models, if it lists them.
    async fn authentication(&mut self, endpoint: &Endpoint<'_>) -> Result<Option<Vec<String>>> {
        self.begin(StageName::Authentication, "Asking for the list of models.");
        let listed = match tokio::time::timeout(LIST_TIMEOUT.min(endpoint.provider.timeout()), endpoint.models()).await
        {
            Ok(Err(fault)) if matches!(fault.failure.code, Code::ProxyInvalid | Code::ProviderUnreachable) => {
                return Err(self.fail(StageName::Authentication, fault.failure));
            }
            listed => listed.ok().and_then(Result::ok).flatten(),
        };
        // The list proves nothing: some servers give it to anyone, and a restricted key may not get it.
        self.mark(
            StageName::Authentication,
            StageStatus::Skipped,
            "The server did not say whether it accepts the key.",
        );
        Ok(listed)
    }

    fn accept_credential(&mut self, session: &Session) {
        let has_key = session.key.is_some() || session.provider.base_url.is_none();
        let stage = &mut self.found.stages[StageName::Authentication as usize];
        stage.status = StageStatus::Passed;
        stage.message =
            if has_key { "The server accepts the credential." } else { "The server needs no key." }.to_owned();
    }

    async fn generation(&mut self, session: &mut Session, listed: Option<Vec<String>>) -> Result<()> {
        self.begin(StageName::Model, "Waiting for the model's answer to a short question.");
        let (turn, answer) = self.probe(session).await.map_err(|failure| self.fail(StageName::Model, failure))?;
        let provider = session.provider.clone();
        let code = turn.fault.as_ref().map(|fault| fault.failure.code);
        let mode_refused = turn.fault.as_ref().is_some_and(Fault::may_be_of_the_mode);
        // A request that is turned down as malformed proves nothing: some services answer so to a wrong key.
        let is_let_in = turn.exchange.status.is_some()
            && matches!(code, Some(Code::ModelNotFound | Code::ProviderQuota | Code::ProviderRateLimited));
        if turn.is_reply || is_let_in {
            self.accept_credential(session);
        }
        let failure = match (turn.fault, answer) {
            (Some(fault), _) if !turn.is_reply && !mode_refused => {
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
                    && turn.exchange.text.trim_start().starts_with(char::is_alphabetic) =>
            {
                Some(invalid_output(&provider, "it is prose"))
            }
            (Some(fault), _) => Some(fault.failure),
            (None, answer) => answer.err().map(|problem| invalid_output(&provider, &problem)),
        };
        let is_the_model =
            |name: &String| name.trim_start_matches("models/") == provider.model.trim_start_matches("models/");
        let small_window = turn.window.filter(|&window| window < ROOMY_CONTEXT);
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
            let is_bare = serde_json::from_str::<serde::de::IgnoredAny>(&turn.exchange.text).is_ok();
            let (enforced, message) = match provider.structured {
                Structured::JsonSchema if is_bare => {
                    (true, "The schema is enforced: the reply fits one that the prompt never mentioned.")
                }
                Structured::ToolCall if turn.called_tool => (true, "The model called the tool with valid arguments."),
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
                Some(Suggestion { format, structured }) if format == provider.format => {
                    format!("Use the mode {structured}, which works.")
                }
                Some(Suggestion { format, structured }) => {
                    format!("Use the format {format} with the mode {structured}, which works.")
                }
                None => "No other structured mode works either. Choose another model or server.".to_owned(),
            };
        }
        Err(self.fail(StageName::StructuredOutput, failure))
    }

    /// A server that takes a toy may still refuse a study's schema, its limit on output or its length.
    async fn study_request(&mut self, session: &mut Session) -> Result<()> {
        let stage = StageName::StructuredOutput;
        self.begin(stage, "Waiting for the model's answer to a study's first request.");
        let (prompt, mut dialect) = (self.sample.first_prompt(), Dialect::of(&session.provider));
        let mut objection = None;
        let turn = loop {
            let turn = self.ask(session, &prompt, &mut dialect).await.map_err(|failure| self.fail(stage, failure))?;
            match turn.fault {
                Some(fault) if dialect.loosen(&session.provider, &fault) => {
                    objection = objection.or(Some(fault.failure))
                }
                Some(fault) => return Err(self.fail(stage, fault.failure)),
                None => break turn,
            }
        };
        let doubt = match (objection, Reader::new(prompt.schema)?.read(&turn.exchange.text)) {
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

    /// Asks again in the form that the server takes, if it objects to another.
    async fn ask(&self, session: &mut Session, prompt: &Prompt<'_>, dialect: &mut Dialect) -> Result<Turn> {
        loop {
            let turn = session.ask(&self.payer, prompt, dialect, &|_| {}, &Stops::default()).await?;
            if !turn.fault.as_ref().is_some_and(|fault| dialect.adapt(&session.provider, fault, turn.output_limit)) {
                return Ok(turn);
            }
        }
    }

    /// Asks a question that says nothing of JSON, with a schema whose keys no model would choose by itself.
    async fn probe(&self, session: &mut Session) -> Result<(Turn, Result<(), String>)> {
        let schema = json!({
            "type": "object",
            "properties": {"city_zq": {"type": "string"}, "n": {"type": "integer"}},
            "required": ["city_zq", "n"],
            "additionalProperties": false
        });
        let question = "Name the capital of France and how many letters it has. Be brief.".to_owned();
        let prompt = Prompt { system: "", turns: vec![question], schema_name: "answer", schema: &schema };
        // A limit that the user set is sent as it is, so that the test shows if the server refuses it.
        let limit = session.provider.max_output_tokens.unwrap_or(PROBE_OUTPUT_TOKENS);
        let mut dialect = Dialect::of(&session.provider).limited_to(limit);
        let turn = self.ask(session, &prompt, &mut dialect).await?;
        let answer = Reader::new(&schema)?.read(&turn.exchange.text).map(drop);
        Ok((turn, answer))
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
            if let (Turn { fault: None, .. }, Ok(())) = self.probe(session).await? {
                return Ok(Some(Suggestion { format, structured }));
            }
        }
        Ok(None)
    }
}
