//! Test connection: goes through the stages of a real call, and says where it fails and what would work.

mod answers;
mod samples;
mod tools;

use std::time::Instant;

use host::Variables;
use host::network::{self, CONNECT_TIMEOUT};
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result, Spender};
use utoipa::ToSchema;

use crate::Providers;
use crate::catalog::LIST_TIMEOUT;
use crate::codex::codex_status;
use crate::credentials::Key;
use crate::http::Endpoint;
use crate::ledger::{Ledger, Payer};
use crate::manage::ProviderDraft;
use crate::session::{Session, Transport};
use crate::settings::{Choice, Format, KeySource, Stored, Structured, ToolMode};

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
    Tools,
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
    /// Given only if it is to be changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_mode: Option<ToolMode>,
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
    /// Whether the model called the tool that it was asked to. `None` if the test did not get that far.
    pub calls_tools: Option<bool>,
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

    /// `on_progress` gets the test as it stands whenever a stage begins. Dropping the future ends the test.
    pub async fn test(
        &self,
        target: Target,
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
            stages: [Credential, Proxy, Connection, Tls, Authentication, Model, StructuredOutput, Tools]
                .map(not_reached)
                .into(),
            schema_enforced: None,
            calls_tools: None,
            suggestion: None,
        };
        let payer = Payer { ledger, spender: Spender::ConnectionTest };
        let mut test =
            Test { found, since: Instant::now(), first_hop: Connection, providers: self, payer, on_progress };
        match test.run(target, variables).await {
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
    /// The stage that a server out of reach is put down to. A proxy does not say whose fault that is.
    first_hop: StageName,
    providers: &'a Providers,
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
        let name = match failure.code {
            Code::ProxyInvalid => StageName::Proxy,
            Code::ProviderUnreachable if under_way != StageName::Credential => self.first_hop,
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

    async fn run(&mut self, target: Target, variables: &Variables) -> Result<()> {
        let (providers, Target { stored, typed_key }) = (self.providers, target);
        self.begin(StageName::Credential, "Reading the key.");
        let key = self.credential(&stored, typed_key, variables).await;
        let key = key.map_err(|failure| self.fail(StageName::Credential, failure))?;
        self.begin(StageName::Proxy, "Finding the way.");
        let transport = Transport::open(&providers.folders, variables, &stored.provider).await;
        let transport = transport.map_err(|failure| self.fail(StageName::Proxy, failure))?;
        let mut session = Session::new(stored, key, transport, providers.servers.clone());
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
        self.script_request(&mut session).await?;
        self.tool_calls(&mut session).await
    }

    async fn credential(&mut self, stored: &Stored, typed: Option<Key>, variables: &Variables) -> Result<Option<Key>> {
        let mut message =
            if typed.is_some() { "The key is the one that you typed.".to_owned() } else { stored.key_in_words() };
        let key = if typed.is_some() { typed } else { self.providers.keyring.key_for(stored, variables).await? };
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
            self.first_hop = StageName::Proxy;
            connection.reach(&url, CONNECT_TIMEOUT).await.map_err(|failure| self.fail(StageName::Proxy, failure))?;
            self.pass(StageName::Proxy, way);
            self.mark(StageName::Connection, StageStatus::Skipped, "The proxy makes it.");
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
}
