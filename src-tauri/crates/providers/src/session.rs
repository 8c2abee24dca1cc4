//! A provider with its key and its way there: asks it once through the ledger, and judges how the reply ended.

use std::time::Instant;

use host::network::{self, Connection};
use host::{Folders, Variables};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use study::{Bound, Charge, Code, Failure, Pricing, Result, Tokens};
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::Providers;
use crate::call::Stops;
use crate::codex::Codex;
use crate::credentials::Key;
use crate::errors::{self, Fault};
use crate::http::Endpoint;
use crate::ledger::{Payer, over_cap};
use crate::prices::Tariff;
use crate::settings::{Format, Provider, Stored, Structured};
use crate::window;
use crate::wire::{self, Dialect, Ending, Prompt, Reply};

/// With room for fewer tokens than this, a request would be paid for and bring nothing.
const LEAST_USEFUL_OUTPUT: u64 = 512;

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
    /// As it stands in the ledger.
    pub charge: Option<Charge>,
    pub output_limit: u64,
    /// The model's context in tokens, where the server tells it.
    pub window: Option<u64>,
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
    pub tariff: Tariff,
    /// It may be Ollama, which shortens a request in silence.
    may_drop_messages: bool,
}

/// No token is shorter than a byte. The rest of the input covers chat templates and what a service adds of its own.
pub(crate) fn bound(provider: &Provider, tariff: &Tariff, prompt: &Prompt, dialect: &Dialect) -> Bound {
    let output_tokens = dialect.output_limit;
    let (added, least_output_tokens) = match (provider.format, dialect.mode) {
        // It cannot be given a lower limit.
        (Format::CodexCli, _) => (4_000, output_tokens),
        (Format::AnthropicMessages, _) | (_, Structured::ToolCall) => (600, LEAST_USEFUL_OUTPUT.min(output_tokens)),
        _ => (100, LEAST_USEFUL_OUTPUT.min(output_tokens)),
    };
    let input_tokens = prompt.bytes() + prompt.schema.to_string().len() as u64 + added;
    let (input_rate, output_rate) = tariff.rates(input_tokens);
    Bound { input_tokens, output_tokens, least_output_tokens, input_rate, output_rate, pricing: tariff.pricing }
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
        Ok(Session::new(stored, key, transport))
    }
}

impl Session {
    pub fn new(stored: Stored, key: Option<Key>, transport: Transport) -> Self {
        let (mut tariff, provider) = (Tariff::of(&stored), stored.provider);
        // Only a ChatGPT login is a subscription.
        let pays_by_key = matches!(&transport, Transport::Codex(codex) if codex.has_api_key);
        if pays_by_key && tariff.pricing == Pricing::Free && provider.free.is_none() {
            tariff = Tariff::paid(&provider);
        }
        Self { may_drop_messages: provider.is_local(), provider, key, transport, tariff }
    }

    pub fn endpoint(&self) -> Option<Endpoint<'_>> {
        let Transport::Http(connection) = &self.transport else { return None };
        Some(Endpoint { provider: &self.provider, key: self.key.as_ref(), connection })
    }

    /// An error means that nothing was sent.
    pub async fn ask(
        &mut self,
        payer: &Payer<'_>,
        prompt: &Prompt<'_>,
        dialect: &Dialect,
        on_text: &(dyn Fn(&str) + Send + Sync),
        stops: &Stops,
    ) -> Result<Turn> {
        let (provider, key, stop) = (&self.provider, self.key.as_ref(), &stops.abandon);
        let wanted = bound(provider, &self.tariff, prompt, dialect);
        let entry = payer.enter(provider, wanted, &stops.wind_down).await?;
        let dialect = &dialect.limited_to(entry.output_limit());
        let prompt = &if self.may_drop_messages { prompt.in_one_turn() } else { prompt.clone() };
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
                    stop.run_until_cancelled(endpoint.generate(&entry, &body, &mut received, &on_text)),
                )
                .await;
                (provider.url(wire.path).map(String::from).unwrap_or_default(), body, sent)
            }
            Transport::Codex(codex) => {
                let request = Codex::request(provider, prompt, dialect);
                let run = codex.generate(&entry, provider, key, &request, &mut received, &on_text);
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
        let mut fault = sent.err().or_else(|| self.judge(&reply, dialect));
        // Some servers fill in zeros when they do not count, and no prompt is empty.
        let counted = reply.counted.filter(|counted| counted.tokens.input > 0);
        // Some services answer 200 at once, and turn the request down as the first thing in their stream.
        let never_ran = reply.answer().is_empty() && fault.as_ref().is_some_and(Fault::is_at_the_door);
        let charge = match counted {
            Some(counted) => {
                let (tokens, cost) = (counted.tokens, Some(self.tariff.cost(counted)));
                Some(Charge {
                    tokens: Some(tokens),
                    cost_usd: cost,
                    at_most_usd: cost,
                    at_most_tokens: tokens.total(),
                    ..entry.charge()
                })
            }
            None => (may_be_billed && !never_ran).then(|| entry.charge()),
        };
        entry.settle(charge.clone()).await;

        let (may_drop_messages, mut window) = (self.may_drop_messages || reply.is_from_ollama, None);
        if let Some((endpoint, counted)) = self.endpoint().zip(counted).filter(|_| may_drop_messages) {
            window = stop.run_until_cancelled(endpoint.context_window()).await.flatten();
            fault = window::overflow(provider, prompt, counted.tokens, window).map(Fault::from).or(fault);
        }
        if let Some(fault) = &mut fault {
            // A request that may be billed is not worth a minute of attempts.
            fault.busy &= charge.is_none();
            if fault.failure.code == Code::OutputTruncated && dialect.output_limit < wanted.output_tokens {
                let (name, limit) = (&provider.name, dialect.output_limit);
                fault.failure = over_cap(format!(
                    "The reply of \"{name}\" was cut off at the {limit} tokens that its monthly cap had room for."
                ));
            }
            fault.failure.message = redact(secret, &fault.failure.message);
        }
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
        self.may_drop_messages = may_drop_messages;
        let (output_limit, called_tool) = (dialect.output_limit, !reply.arguments.is_empty());
        Ok(Turn { exchange, fault, charge, output_limit, window, is_reply, called_tool })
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

    fn judge(&self, reply: &Reply, dialect: &Dialect) -> Option<Fault> {
        let provider = &self.provider;
        let redact = |text: &str| self.key.as_ref().map_or_else(|| text.to_owned(), |key| key.redact(text));
        let tokens = reply.counted.map(|counted| counted.tokens).unwrap_or_default();
        // llama.cpp calls a cut Responses reply "completed". Only its count gives it away.
        let hit_limit = provider.format == Format::Responses
            && tokens.output >= dialect.output_limit
            && serde_json::from_str::<serde::de::IgnoredAny>(reply.answer()).is_err();
        let failure = match &reply.ending {
            Some(Ending::Failed(error)) => return Some(errors::classify(provider, None, &redact(&error.to_string()))),
            ending if *ending == Some(Ending::Refused) || !reply.refusal.is_empty() => {
                errors::declined(provider, &redact(&reply.refusal))
            }
            ending if *ending == Some(Ending::Truncated) || hit_limit => Failure::new(
                Code::OutputTruncated,
                format!(
                    "The reply of \"{}\" was cut off at its limit of {} tokens, or at the end of its context.",
                    provider.name, dialect.output_limit
                ),
                "Raise max_output_tokens for this provider, or give the model a larger context.",
            ),
            _ => return None,
        };
        Some(failure.into())
    }
}
