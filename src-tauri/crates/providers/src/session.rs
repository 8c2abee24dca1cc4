//! A provider with its key and its way there: asks it once through the ledger, and judges how the reply ended.

use std::time::Instant;

use host::network::{self, Connection};
use host::{Folders, Variables};
use serde_json::Value;
use study::{Bound, Charge, Code, Failure, Pricing, Result};
use tokio::time::timeout;

use crate::Providers;
use crate::codex::Codex;
use crate::credentials::Key;
use crate::errors::{self, Fault};
use crate::http::Endpoint;
use crate::ledger::{Entry, Payer, over_cap};
use crate::preview::preview;
use crate::prices::Tariff;
use crate::settings::{Format, Provider, Stored, Structured};
use crate::stops::Stops;
use crate::transcript::{Exchange, Redactor};
use crate::window::{self, KnownServers, ServerFacts};
use crate::wire::{self, Cutoff, Dialect, Incoming, Outgoing, Received, Speech, Spoken, Wants};

/// With room for fewer tokens than this, a request would be paid for and bring nothing.
const LEAST_USEFUL_OUTPUT: u64 = 512;

pub(crate) struct Attempt {
    pub exchange: Exchange,
    pub spoken: Spoken,
    pub fault: Option<Fault>,
    /// As it stands in the ledger.
    pub charge: Option<Charge>,
    pub output_limit: u64,
    /// The model's context in tokens, where the server tells it.
    pub window: Option<u64>,
    /// Whether the reply came to its end, be that an answer, a cut or a refusal.
    pub is_reply: bool,
    /// The server took the request's tools, and did not show them to the model.
    pub missed_tools: bool,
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
    servers: KnownServers,
}

/// What is added to the input covers chat templates and what a service adds of its own.
pub(crate) fn bound(provider: &Provider, tariff: &Tariff, outgoing: &Outgoing, dialect: &Dialect) -> Bound {
    let output_tokens = dialect.output_limit;
    let has_tools = dialect.mode == Structured::ToolCall || !outgoing.tools().is_empty();
    let (added, least_output_tokens) = match (provider.format, has_tools) {
        // It cannot be given a lower limit.
        (Format::CodexCli, _) => (4_000, output_tokens),
        (Format::AnthropicMessages, _) | (_, true) => (600, LEAST_USEFUL_OUTPUT.min(output_tokens)),
        _ => (100, LEAST_USEFUL_OUTPUT.min(output_tokens)),
    };
    let input_tokens = outgoing.most_tokens() + added;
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
        Ok(Session::new(stored, key, transport, self.servers.clone()))
    }
}

impl Session {
    pub fn new(stored: Stored, key: Option<Key>, transport: Transport, servers: KnownServers) -> Self {
        let (mut tariff, provider) = (Tariff::of(&stored), stored.provider);
        // Only a ChatGPT login is a subscription.
        let pays_by_key = matches!(&transport, Transport::Codex(codex) if codex.has_api_key);
        if pays_by_key && tariff.pricing == Pricing::Free && provider.free.is_none() {
            tariff = Tariff::paid(&provider);
        }
        Self { may_drop_messages: provider.is_local(), provider, key, transport, tariff, servers }
    }

    pub fn endpoint(&self) -> Option<Endpoint<'_>> {
        let Transport::Http(connection) = &self.transport else { return None };
        Some(Endpoint { provider: &self.provider, key: self.key.as_ref(), connection })
    }

    /// An error means that nothing was sent.
    pub async fn ask(
        &mut self,
        payer: &Payer<'_>,
        outgoing: &Outgoing,
        dialect: &Dialect,
        on_text: &(dyn Fn(&str) + Send + Sync),
        stops: &Stops,
    ) -> Result<Attempt> {
        let (provider, redactor) = (&self.provider, Redactor(self.key.as_ref()));
        let wanted = bound(provider, &self.tariff, outgoing, dialect);
        let entry = payer.enter(provider, wanted, &stops.wind_down).await?;
        let dialect = &dialect.limited_to(entry.output_limit());
        let folded = (self.may_drop_messages && !outgoing.is_turn())
            .then(|| Outgoing { messages: vec![Speech::user(outgoing.in_one_text())], ..outgoing.clone() });
        let outgoing = folded.as_ref().unwrap_or(outgoing);
        let (started, mut received) = (Instant::now(), Received::default());
        let on_text = |text: &str| on_text(&redactor.text(text));
        let sent = self.transmit(&entry, outgoing, dialect, &mut received, &on_text);
        let sent = match timeout(provider.timeout(), stops.abandon.run_until_cancelled(sent)).await {
            Ok(sent) => sent.unwrap_or_else(|| Err(errors::stopped().into())),
            Err(_) => Err(self.too_slow(&mut received).await),
        };
        // Some servers fill in zeros when they do not count, and no prompt is empty.
        received.reply.counted.take_if(|counted| counted.tokens.input == 0);
        let reply = &received.reply;
        let is_reply = sent.is_ok() && !matches!(reply.cutoff, Some(Cutoff::Failed(_)));
        let fault = sent.err().or_else(|| self.judge(reply, dialect));
        let charge = self.charge(&entry, &received, fault.as_ref());
        entry.settle(charge.clone()).await;

        let told = self.learn(&received, fault.as_ref().and_then(|fault| fault.window));
        let told = stops.abandon.run_until_cancelled(told).await.flatten().unwrap_or_default();
        self.may_drop_messages = (self.may_drop_messages || reply.is_from_ollama) && !received.is_from_llama_cpp;
        let missed_tools = is_reply && told.ignores_tools && !outgoing.tools().is_empty() && reply.calls.is_empty();
        let unseen = missed_tools.then(|| errors::no_tools(provider));
        let mut fault = unseen.or_else(|| self.judge_size(outgoing, reply, told.window)).map(Fault::from).or(fault);
        if let Some(fault) = &mut fault {
            // A request that may be billed is not worth a minute of attempts.
            fault.busy &= charge.is_none();
            if fault.failure.code == Code::OutputTruncated && dialect.output_limit < wanted.output_tokens {
                let (name, limit) = (&provider.name, dialect.output_limit);
                fault.failure = over_cap(format!(
                    "The reply of \"{name}\" was cut off at the {limit} tokens that its monthly cap had room for."
                ));
            }
            fault.failure.message = redactor.text(&fault.failure.message);
        }

        let (raw, spoken) = redactor.reply(&received, (wire::of(provider.format).reasoning)(reply), is_reply);
        let (url, request) = self.written(&outgoing.abridged(), dialect);
        let exchange = Exchange {
            provider: provider.name.clone(),
            model: provider.model.clone(),
            purpose: String::new(),
            url,
            request: redactor.json(&request),
            earlier_messages: outgoing.recorded,
            status: received.status,
            reply: raw,
            text: match outgoing.wants {
                _ if reply.cutoff == Some(Cutoff::Discarded) => String::new(),
                Wants::Calls(_) => spoken.in_words(),
                _ => redactor.text(reply.answer()),
            },
            ms: started.elapsed().as_millis() as u64,
            tokens: reply.counted.map(|counted| counted.tokens),
            failure: fault.as_ref().map(|fault| fault.failure.clone()),
        };
        let (output_limit, window) = (dialect.output_limit, told.window);
        Ok(Attempt { exchange, spoken, fault, charge, output_limit, window, is_reply, missed_tools })
    }

    /// Where the request goes, and its body.
    fn written(&self, outgoing: &Outgoing, dialect: &Dialect) -> (String, Value) {
        let (provider, wire) = (&self.provider, wire::of(self.provider.format));
        match &self.transport {
            Transport::Http(_) => (
                provider.url(wire.path).map(String::from).unwrap_or_default(),
                (wire.request)(provider, outgoing, dialect),
            ),
            Transport::Codex(codex) => (codex.path.display().to_string(), Codex::request(provider, outgoing, dialect)),
        }
    }

    async fn transmit(
        &self,
        entry: &Entry,
        outgoing: &Outgoing,
        dialect: &Dialect,
        received: &mut Received,
        on_text: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<(), Fault> {
        let (provider, key, (_, request)) = (&self.provider, self.key.as_ref(), self.written(outgoing, dialect));
        let on_progress = &mut preview(outgoing, on_text);
        received.reply.keeps_comments = outgoing.schema().is_none();
        match &self.transport {
            Transport::Http(connection) => {
                Endpoint { provider, key, connection }.generate(entry, &request, received, on_progress).await
            }
            Transport::Codex(codex) => {
                codex.generate(entry, provider, key, (&request, &outgoing.pictures), received, on_progress).await
            }
        }
    }

    /// `None` for a request that cannot have been billed.
    fn charge(&self, entry: &Entry, received: &Received, fault: Option<&Fault>) -> Option<Charge> {
        let Some(counted) = received.reply.counted else {
            // Some services answer 200 at once, and turn the request down as the first thing in their stream.
            let never_ran = received.reply.answer().is_empty() && fault.is_some_and(Fault::is_at_the_door);
            return (received.may_be_billed && !never_ran).then(|| entry.charge());
        };
        let (tokens, cost) = (counted.tokens, Some(self.tariff.cost(counted)));
        Some(Charge {
            tokens: Some(tokens),
            cost_usd: cost,
            at_most_usd: cost,
            at_most_tokens: tokens.total(),
            ..entry.charge()
        })
    }

    /// A context that was too small, where the server did not refuse the request for that.
    fn judge_size(&self, sent: &Outgoing, reply: &Incoming, window: Option<u64>) -> Option<Failure> {
        let (provider, tokens) = (&self.provider, reply.counted?.tokens);
        let is_at_end = window.or(provider.context_tokens).is_some_and(|window| window::is_filled(tokens, window));
        let ran_out = reply.cutoff == Some(Cutoff::WindowFull) || reply.cutoff == Some(Cutoff::Truncated) && is_at_end;
        let cut = self.may_drop_messages.then(|| window::silent_cut(provider, sent, tokens, window)).flatten();
        cut.or_else(|| (sent.is_turn() && ran_out).then(|| window::filled(provider)))
    }

    /// What the server tells now. Only one that has named itself is asked for more, which Ollama does in Chat
    /// Completions alone. `refused_at` is the context that a refusal named.
    async fn learn(&self, received: &Received, refused_at: Option<u64>) -> Option<ServerFacts> {
        let reply = &received.reply;
        let may_be_ollama =
            reply.is_from_ollama || self.may_drop_messages && self.provider.format != Format::ChatCompletions;
        let told = match refused_at {
            Some(_) => ServerFacts { window: refused_at, ..self.servers.of(&self.provider) },
            None if reply.counted.is_none() => return None,
            None if received.is_from_llama_cpp => self.endpoint()?.ask_llama_cpp().await?,
            None if may_be_ollama => self.endpoint()?.ask_ollama().await?,
            None => return None,
        };
        self.servers.learn(&self.provider, told);
        Some(told)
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

    fn judge(&self, reply: &Incoming, dialect: &Dialect) -> Option<Fault> {
        let provider = &self.provider;
        let redact = |text: &str| Redactor(self.key.as_ref()).error(text);
        let tokens = reply.counted.map(|counted| counted.tokens).unwrap_or_default();
        // llama.cpp calls a cut Responses reply "completed". Only its count gives it away.
        let hit_limit = provider.format == Format::Responses
            && tokens.output >= dialect.output_limit
            && serde_json::from_str::<serde::de::IgnoredAny>(reply.answer()).is_err();
        let failure = match &reply.cutoff {
            Some(Cutoff::Failed(error)) => return Some(errors::classify(provider, None, &redact(&error.to_string()))),
            cutoff if *cutoff == Some(Cutoff::Refused) || !reply.refusal.is_empty() => {
                errors::declined(provider, &redact(&reply.refusal))
            }
            cutoff if matches!(cutoff, Some(Cutoff::Truncated | Cutoff::WindowFull)) || hit_limit => Failure::new(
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
