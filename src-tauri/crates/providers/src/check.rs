//! Test connection: goes through the stages of a real call, and says where it fails and what would work.

use std::time::Instant;

use host::Variables;
use host::network::{self, CONNECT_TIMEOUT, Connection};
use serde::{Deserialize, Serialize};
use serde_json::json;
use study::{Code, Failure, Result};
use utoipa::ToSchema;

use crate::Providers;
use crate::answer::Reader;
use crate::call::invalid_output;
use crate::catalog::LIST_TIMEOUT;
use crate::codex::codex_status;
use crate::credentials::Key;
use crate::http::Endpoint;
use crate::manage::{KeySource, ProviderDraft};
use crate::session::{Session, Transport, Turn};
use crate::settings::{Format, RouteSetting, Stored, Structured};
use crate::wire::{Dialect, Prompt};

/// Enough for a reasoning model to think about a trivial question, and little enough to cost next to nothing.
const PROBE_OUTPUT_TOKENS: u64 = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TestStageName)]
pub enum StageName {
    Credential,
    Proxy,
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

impl Providers {
    /// Tests the provider as saving the draft would leave it. Nothing is saved.
    pub async fn test(&self, draft: ProviderDraft, variables: &Variables) -> Result<ConnectionTest> {
        let (stored, key) = self.read()?.apply(draft)?;
        stored.provider.require_model()?;
        Ok(self.test_stored(stored, key, variables).await)
    }

    /// Tests each choice of a route, the first and then the fallbacks.
    pub async fn test_route(&self, route: &RouteSetting, variables: &Variables) -> Result<Vec<ConnectionTest>> {
        let settings = self.read()?;
        let mut tests = Vec::new();
        for choice in route.choices() {
            tests.push(self.test_stored(settings.resolve(choice)?, None, variables).await);
        }
        Ok(tests)
    }

    async fn test_stored(&self, stored: Stored, key: Option<Key>, variables: &Variables) -> ConnectionTest {
        use StageName::*;
        let not_reached =
            |name| Stage { name, status: StageStatus::Skipped, ms: 0, message: "Not reached.".to_owned() };
        let mut test = Test {
            stages: [Credential, Proxy, Tls, Authentication, Model, StructuredOutput].map(not_reached).into(),
            since: Instant::now(),
            schema_enforced: None,
            suggestion: None,
        };
        let (provider, model) = (stored.provider.name.clone(), stored.provider.model.clone());
        let failure = test.run(self, stored, key, variables).await.err();
        ConnectionTest {
            ok: failure.is_none(),
            provider,
            model,
            code: failure.as_ref().map(|failure| failure.code),
            message: failure.as_ref().map(|failure| failure.message.clone()),
            hint: failure.map(|failure| failure.hint),
            stages: test.stages,
            schema_enforced: test.schema_enforced,
            suggestion: test.suggestion,
        }
    }
}

struct Test {
    stages: Vec<Stage>,
    since: Instant,
    schema_enforced: Option<bool>,
    suggestion: Option<Suggestion>,
}

impl Test {
    /// A stage may be marked again when a later request shows more. Its times add up.
    fn mark(&mut self, name: StageName, status: StageStatus, message: impl Into<String>) {
        let stage = &mut self.stages[name as usize];
        stage.ms += std::mem::replace(&mut self.since, Instant::now()).elapsed().as_millis() as u64;
        (stage.status, stage.message) = (status, message.into());
    }

    fn pass(&mut self, name: StageName, message: impl Into<String>) {
        self.mark(name, StageStatus::Passed, message);
    }

    /// Where the code names a stage, that one failed, whichever was under way.
    fn fail(&mut self, under_way: StageName, failure: Failure) -> Failure {
        let name = match failure.code {
            Code::ProxyInvalid => StageName::Proxy,
            Code::ProviderUnreachable if under_way != StageName::Credential => StageName::Proxy,
            Code::ProviderTls => StageName::Tls,
            Code::ProviderAuth => StageName::Authentication,
            _ => under_way,
        };
        self.mark(name, StageStatus::Failed, &failure.message);
        for later in &mut self.stages[name as usize + 1..] {
            (later.status, later.message) = (StageStatus::Skipped, "Not reached.".to_owned());
        }
        failure
    }

    async fn run(
        &mut self,
        providers: &Providers,
        stored: Stored,
        key: Option<Key>,
        variables: &Variables,
    ) -> Result<()> {
        let key = self
            .credential(providers, &stored, key, variables)
            .await
            .map_err(|failure| self.fail(StageName::Credential, failure))?;
        let provider = stored.provider;
        let transport = Transport::open(&providers.folders, variables, &provider).await;
        let mut session =
            Session { provider, key, transport: transport.map_err(|failure| self.fail(StageName::Proxy, failure))? };
        let listed = match session.endpoint() {
            Some(endpoint) => {
                self.connection(&endpoint).await?;
                self.authentication(&endpoint).await?
            }
            None => {
                let way = network::way_to(variables, &session.provider.destination()?).await?;
                self.pass(StageName::Proxy, way.shown().to_string());
                self.mark(StageName::Tls, StageStatus::Skipped, "Codex CLI makes its own connection.");
                None
            }
        };
        self.generation(&mut session, listed).await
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
        let (connection, url): (&Connection, _) = (endpoint.connection, endpoint.provider.url("models")?);
        connection.reach(&url, CONNECT_TIMEOUT).await.map_err(|failure| self.fail(StageName::Proxy, failure))?;
        self.pass(StageName::Proxy, connection.way.shown().to_string());
        if url.scheme() != "https" {
            let exposure = if network::is_loopback(&url) {
                "on this machine"
            } else {
                "so the network can read the key and the prompts"
            };
            self.mark(StageName::Tls, StageStatus::Skipped, format!("Plain HTTP, {exposure}."));
            return Ok(());
        }
        // Any reply shows that the handshake worked. The key is kept back until it has.
        let keyless = Endpoint { key: None, ..*endpoint };
        if let Ok(Err(fault)) = tokio::time::timeout(LIST_TIMEOUT, keyless.send(url, None)).await
            && fault.failure.code != Code::StreamIncomplete
        {
            return Err(self.fail(StageName::Tls, fault.failure));
        }
        self.pass(StageName::Tls, "The server's certificate is trusted.");
        Ok(())
    }

    /// Gives the server's models, if it lists them.
    async fn authentication(&mut self, endpoint: &Endpoint<'_>) -> Result<Option<Vec<String>>> {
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

    async fn generation(&mut self, session: &mut Session, listed: Option<Vec<String>>) -> Result<()> {
        let (turn, answer) = probe(session).await?;
        let provider = session.provider.clone();
        let fault = turn.fault.as_ref();
        let code = fault.map(|fault| fault.failure.code);
        let mode_refused =
            fault.is_some_and(|fault| fault.objection.is_some() && fault.failure.code == Code::ProviderError);
        if turn.is_reply
            || mode_refused
            || matches!(code, Some(Code::ModelNotFound | Code::ProviderQuota | Code::ProviderRateLimited))
        {
            let stage = &mut self.stages[StageName::Authentication as usize];
            let has_key = session.key.is_some() || provider.base_url.is_none();
            stage.status = StageStatus::Passed;
            stage.message =
                if has_key { "The server accepts the credential." } else { "The server needs no key." }.to_owned();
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
        match listed {
            _ if mode_refused => {
                self.mark(StageName::Model, StageStatus::Skipped, "The request was turned down before the model ran.")
            }
            Some(models) if !models.is_empty() && !models.contains(&provider.model) => self.pass(
                StageName::Model,
                format!(
                    "A model answered, though the server does not list \"{}\". It may have used another.",
                    provider.model
                ),
            ),
            _ => self.pass(StageName::Model, "The model answered."),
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
            self.schema_enforced = Some(enforced);
            self.pass(StageName::StructuredOutput, message);
            return Ok(());
        };
        if failure.code == Code::StructuredOutputInvalid {
            self.schema_enforced = Some(false);
            failure.message = format!(
                "The server answers, but ignores the schema in {} mode. {}",
                provider.structured, failure.message
            );
        }
        if failure.code == Code::StructuredOutputInvalid || mode_refused {
            self.suggestion = find_working_mode(session).await?;
            failure.hint = match self.suggestion {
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
}

/// Asks a question that says nothing of JSON, with a schema whose keys no model would choose by itself.
async fn probe(session: &Session) -> Result<(Turn, Result<(), String>)> {
    let schema = json!({
        "type": "object",
        "properties": {"city_zq": {"type": "string"}, "n": {"type": "integer"}},
        "required": ["city_zq", "n"],
        "additionalProperties": false
    });
    let question = "Name the capital of France and how many letters it has. Be brief.".to_owned();
    let prompt = Prompt { system: "", turns: vec![question], schema_name: "answer", schema: &schema };
    let mut dialect = Dialect::of(&session.provider);
    // A limit that the user set is sent as it is, so that the test shows if the server refuses it.
    dialect.output_limit = session.provider.max_output_tokens.unwrap_or(PROBE_OUTPUT_TOKENS);
    loop {
        let turn = session.ask(&prompt, &dialect, &|_| {}, &Default::default()).await;
        let objection = turn.fault.as_ref().and_then(|fault| fault.objection.as_deref());
        if !objection.is_some_and(|objection| dialect.adapt(&session.provider, objection, dialect.output_limit)) {
            let answer = Reader::new(&schema)?.read(&turn.exchange.text).map(drop);
            return Ok((turn, answer));
        }
    }
}

/// Tries the format's other modes, and then Chat Completions, which compatible servers do best.
async fn find_working_mode(session: &mut Session) -> Result<Option<Suggestion>> {
    let (format, tried) = (session.provider.format, session.provider.structured);
    let mut candidates: Vec<_> =
        format.modes().iter().filter(|&&mode| mode != tried).map(|&mode| (format, mode)).collect();
    if matches!(format, Format::Responses | Format::AnthropicMessages) {
        candidates.push((Format::ChatCompletions, Structured::JsonSchema));
    }
    // Nothing enforces json_object's schema, so it comes last.
    candidates.sort_by_key(|&(_, mode)| mode == Structured::JsonObject);
    for (format, structured) in candidates {
        (session.provider.format, session.provider.structured) = (format, structured);
        if let (Turn { fault: None, .. }, Ok(())) = probe(session).await? {
            return Ok(Some(Suggestion { format, structured }));
        }
    }
    Ok(None)
}
