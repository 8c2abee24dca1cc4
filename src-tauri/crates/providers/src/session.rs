//! A provider with its key and its way there: asks it once, and judges how the reply ended.

use std::time::Instant;

use host::network::{self, Connection};
use host::{Folders, Variables};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use study::{Code, Failure, Result, Tokens};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use crate::Providers;
use crate::codex::Codex;
use crate::credentials::Key;
use crate::errors::{self, Fault};
use crate::http::Endpoint;
use crate::prices::Counted;
use crate::settings::{Format, Provider, Stored};
use crate::wire::{self, Dialect, Ending, Prompt, Reply};

/// One request and its reply, as they crossed the wire, less the key.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Exchange {
    pub provider: String,
    pub model: String,
    /// `answer`, `retry`, `repair` or `fallback`.
    pub purpose: String,
    pub url: String,
    pub request: Value,
    pub status: Option<u16>,
    pub reply: String,
    /// What the model wrote, put together from the reply.
    pub text: String,
    pub ms: u64,
    pub tokens: Option<Tokens>,
    pub failure: Option<Failure>,
}

#[derive(Default)]
pub(crate) struct Received {
    pub status: Option<u16>,
    pub raw: Vec<u8>,
    pub reply: Reply,
    /// False only when it is sure that the model never ran.
    pub may_be_billed: bool,
}

pub(crate) struct Turn {
    pub exchange: Exchange,
    pub fault: Option<Fault>,
    pub counted: Option<Counted>,
    pub may_be_billed: bool,
    /// Whether the reply came to its end, be that an answer, a cut or a refusal.
    pub is_reply: bool,
    pub called_tool: bool,
}

pub(crate) enum Transport {
    Http(Connection),
    Codex(Codex),
}

pub(crate) struct Session {
    pub provider: Provider,
    pub key: Option<Key>,
    pub transport: Transport,
}

impl Transport {
    pub async fn open(folders: &Folders, variables: &Variables, provider: &Provider) -> Result<Self> {
        Ok(match provider.format {
            Format::CodexCli => Self::Codex(Codex::new(folders, variables, provider).await?),
            _ => Self::Http(network::connect(folders, variables, &provider.url("")?).await?),
        })
    }
}

impl Providers {
    /// `typed` is a key that came with a draft, in place of the stored one.
    pub(crate) async fn open(&self, stored: Stored, typed: Option<Key>, variables: &Variables) -> Result<Session> {
        let key = if typed.is_some() { typed } else { self.keyring.key_for(&stored, variables).await? };
        let transport = Transport::open(&self.folders, variables, &stored.provider).await?;
        Ok(Session { provider: stored.provider, key, transport })
    }
}

impl Session {
    pub fn endpoint(&self) -> Option<Endpoint<'_>> {
        let Transport::Http(connection) = &self.transport else { return None };
        Some(Endpoint { provider: &self.provider, key: self.key.as_ref(), connection })
    }

    pub async fn ask(
        &self,
        prompt: &Prompt<'_>,
        dialect: &Dialect,
        on_text: &(dyn Fn(&str) + Send + Sync),
        stop: &CancellationToken,
    ) -> Turn {
        let (provider, key) = (&self.provider, self.key.as_ref());
        let started = Instant::now();
        let secret = key.filter(|key| !key.is_placeholder());
        let redact = |key: Option<&Key>, text: &str| key.map_or_else(|| text.to_owned(), |key| key.redact(text));
        let on_text = |text: &str| on_text(&redact(secret, text));
        let mut received = Received::default();
        let (url, request, sent) = match &self.transport {
            Transport::Http(connection) => {
                let wire = wire::of(provider.format);
                let body = (wire.request)(provider, prompt, dialect);
                let endpoint = Endpoint { provider, key, connection };
                let sent = timeout(
                    provider.timeout(),
                    stop.run_until_cancelled(endpoint.generate(&body, &mut received, &on_text)),
                )
                .await;
                (provider.url(wire.path).map(String::from).unwrap_or_default(), body, sent)
            }
            Transport::Codex(codex) => {
                let request = Codex::request(provider, prompt);
                let run = codex.generate(provider, key, &request, &mut received, &on_text);
                let sent = timeout(provider.timeout(), stop.run_until_cancelled(run)).await;
                (codex.path.display().to_string(), request, sent)
            }
        };
        let sent = match sent {
            Ok(sent) => sent.unwrap_or_else(|| Err(errors::stopped().into())),
            Err(_) => Err(self.too_slow(&mut received).await),
        };
        let Received { status, raw, reply, may_be_billed } = received;
        let is_reply = sent.is_ok() && !matches!(reply.ending, Some(Ending::Failed(_)));
        let mut fault = sent.err().or_else(|| self.judge(&reply, prompt, dialect));
        if let Some(fault) = &mut fault {
            fault.failure.message = redact(secret, &fault.failure.message);
        }
        // Some servers fill in zeros when they do not count, and no prompt is empty.
        let counted = reply.counted.filter(|counted| counted.tokens.input > 0);
        let written = [&reply.text, &reply.arguments, &reply.refusal];
        let raw = if secret.is_some_and(|key| written.iter().any(|text| text.contains(key.expose()))) {
            "[redacted] The reply repeats the key, which its events may hold in pieces.".to_owned()
        } else {
            redact(if is_reply { secret } else { key }, &String::from_utf8_lossy(&raw))
        };
        let exchange = Exchange {
            provider: provider.name.clone(),
            model: provider.model.clone(),
            purpose: String::new(),
            url,
            request: serde_json::from_str(&redact(secret, &request.to_string())).unwrap_or_default(),
            status,
            reply: raw,
            text: if reply.ending == Some(Ending::Discarded) { String::new() } else { redact(secret, reply.answer()) },
            ms: started.elapsed().as_millis() as u64,
            tokens: counted.map(|counted| counted.tokens),
            failure: fault.as_ref().map(|fault| fault.failure.clone()),
        };
        Turn { exchange, fault, counted, may_be_billed, is_reply, called_tool: !reply.arguments.is_empty() }
    }

    /// A timeout shorter than that for connecting may strike before the server was reached at all.
    async fn too_slow(&self, received: &mut Received) -> Fault {
        if let Some(endpoint) = self.endpoint()
            && received.status.is_none()
            && self.provider.timeout() <= network::CONNECT_TIMEOUT
            && let Ok(url) = self.provider.url("")
            && let Err(failure) = endpoint.connection.reach(&url, self.provider.timeout()).await
        {
            received.may_be_billed = false;
            return Fault::transient(failure);
        }
        errors::timed_out(&self.provider)
    }

    fn judge(&self, reply: &Reply, prompt: &Prompt, dialect: &Dialect) -> Option<Fault> {
        let provider = &self.provider;
        let redact = |text: &str| self.key.as_ref().map_or_else(|| text.to_owned(), |key| key.redact(text));
        let tokens = reply.counted.map(|counted| counted.tokens).unwrap_or_default();
        // llama.cpp calls a cut Responses reply "completed". Only its count gives it away.
        let hit_limit = provider.format == Format::Responses
            && tokens.output >= dialect.output_limit
            && serde_json::from_str::<serde::de::IgnoredAny>(reply.answer()).is_err();
        let failure = match &reply.ending {
            Some(Ending::Failed(error)) => return Some(errors::classify(provider, None, &redact(&error.to_string()))),
            ending if *ending == Some(Ending::Refused) || !reply.refusal.is_empty() => Failure::new(
                Code::OutputRefused,
                format!(
                    "\"{}\" declined to answer. {}",
                    provider.name,
                    errors::shortened(&redact(&reply.refusal), 400)
                )
                .trim(),
                "Reword the request, or choose another model.",
            ),
            ending if *ending == Some(Ending::Truncated) || hit_limit => Failure::new(
                Code::OutputTruncated,
                format!(
                    "The reply of \"{}\" was cut off at its limit of {} tokens, or at the end of its context.",
                    provider.name, dialect.output_limit
                ),
                "Raise max_output_tokens for this provider, or give the model a larger context.",
            ),
            _ if was_cut_in_silence(provider, prompt, tokens.input) => Failure::new(
                Code::ContextTooLong,
                format!("\"{}\" read only {} tokens of a longer request.", provider.name, tokens.input),
                "Start the server with a larger context. For Ollama, set OLLAMA_CONTEXT_LENGTH.",
            ),
            _ => return None,
        };
        Some(failure.into())
    }
}

/// Ollama cuts a prompt to its context without a word. The count is then a power of two, and too small for the text.
fn was_cut_in_silence(provider: &Provider, prompt: &Prompt, input_tokens: u64) -> bool {
    let bytes = (prompt.system.len() + prompt.turns.iter().map(String::len).sum::<usize>()) as u64;
    let is_self_hosted = provider.base_url.as_deref().is_some_and(|url| url.starts_with("http:"));
    let fills_a_context = (11..=17).any(|power| input_tokens.abs_diff(1 << power) <= 4);
    is_self_hosted && fills_a_context && bytes * 2 > input_tokens * 9
}
