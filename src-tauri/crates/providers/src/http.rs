//! One HTTP request to a provider, and the reading of its reply.

use std::time::Duration;

use futures_util::StreamExt;
use host::network::{self, Connection};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, Response};
use serde_json::Value;
use study::{Code, Failure};
use url::Url;

use crate::credentials::Key;
use crate::errors::{self, Fault};
use crate::ledger::Entry;
use crate::settings::{Format, Provider};
use crate::wire::{self, Incoming, LARGEST_REPLY, Received};

const ANTHROPIC_VERSION: &str = "2026-10-21";

pub(crate) struct Endpoint<'a> {
    pub provider: &'a Provider,
    pub key: Option<&'a Key>,
    pub connection: &'a Connection,
}

impl Endpoint<'_> {
    /// Any status is a reply. An error means that none came.
    pub async fn get(&self, url: Url) -> Result<Response, Fault> {
        self.send(url, None).await
    }

    async fn send(&self, url: Url, body: Option<&Value>) -> Result<Response, Fault> {
        let mut request = self.connection.client.request(if body.is_some() { Method::POST } else { Method::GET }, url);
        if let Some(body) = body {
            request = request.json(body);
        }
        for (name, value) in &self.provider.headers {
            request = request.header(name, value);
        }
        if self.provider.format == Format::AnthropicMessages {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
        }
        if let Some(key) = self.key {
            let mut bare = HeaderValue::from_str(key.expose()).map_err(Failure::internal)?;
            bare.set_sensitive(true);
            request = match self.provider.format {
                // Anthropic takes either header, and some servers of its format take only the older one.
                Format::AnthropicMessages if !self.provider.host_is("anthropic.com") => {
                    request.header("x-api-key", bare).bearer_auth(key.expose())
                }
                _ if self.provider.host_is("azure.com") => request.header("api-key", bare),
                _ => request.bearer_auth(key.expose()),
            };
        }
        request.send().await.map_err(|error| {
            if !error.is_connect() {
                return Fault::transient(Failure::new(
                    Code::StreamIncomplete,
                    format!("\"{}\" closed the connection without a reply.", self.provider.name),
                    "Check the port, and whether the address needs https://. The server's log may say more.",
                ));
            }
            let failure = self.connection.explain(&error);
            Fault { transient: failure.code == Code::ProviderUnreachable, ..failure.into() }
        })
    }

    pub async fn get_json(&self, url: Url) -> Result<Value, Fault> {
        let mut received = Received::default();
        self.read_body(self.get(url).await?, &mut received).await?;
        // A placeholder such as "llama" may be part of a model's name.
        let keeping = Self { key: self.key.filter(|key| !key.is_placeholder()), ..*self };
        Ok(serde_json::from_str(&keeping.redacted(&received.raw)).unwrap_or_default())
    }

    /// Fills `received` as the reply arrives, so that it is kept when the future is dropped at a timeout.
    pub async fn generate(
        &self,
        _entered: &Entry,
        body: &Value,
        received: &mut Received,
        on_progress: &mut (dyn FnMut(&Incoming) + Send),
    ) -> Result<(), Fault> {
        let wire = wire::of(self.provider.format);
        let url = self.provider.url(wire.path)?;
        received.may_be_billed = true;
        let response = self.send(url, Some(body)).await.inspect_err(|fault| {
            received.may_be_billed = fault.failure.code == Code::StreamIncomplete;
        })?;
        received.status = Some(response.status().as_u16());
        received.is_from_llama_cpp = header(response.headers(), "server") == "llama.cpp";
        received.may_be_billed = response.status().is_success();
        if !response.status().is_success()
            || !header(response.headers(), "content-type").starts_with("text/event-stream")
        {
            self.read_body(response, received).await?;
            (wire.read_whole)(&mut received.reply, &serde_json::from_slice(&received.raw).unwrap_or_default());
            on_progress(&received.reply);
            return if received.reply.closed { Ok(()) } else { Err(self.not_this_format(&received.raw)) };
        }

        let Received { raw, reply, .. } = received;
        let chunks = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(std::io::Error::other)?;
            raw.extend_from_slice(&chunk);
            if raw.len() > LARGEST_REPLY {
                Err(std::io::ErrorKind::FileTooLarge.into())
            } else {
                Ok::<_, std::io::Error>(chunk)
            }
        });
        // The decoder drops a last event that no blank line follows.
        let mut events = std::pin::pin!(sse_stream::SseByteStream::new(
            chunks.chain(futures_util::stream::iter([Ok("\n\n".into())]))
        ));
        while let Some(Ok(event)) = events.next().await {
            let Some(data) = event.data else { continue };
            (wire.read_event)(reply, &serde_json::from_str(&data).unwrap_or_else(|_| data.trim().into()));
            on_progress(reply);
            if reply.closed {
                return Ok(());
            }
        }
        Err(errors::unfinished(self.provider))
    }

    /// Reads a body that is not a stream, and fails unless its status is a success.
    async fn read_body(&self, mut response: Response, received: &mut Received) -> Result<(), Fault> {
        let (status, headers) = (response.status(), response.headers().clone());
        if let Some(target) = network::redirect_target(&response) {
            return Err(Failure::new(
                Code::ProviderError,
                format!(
                    "\"{}\" redirects to {}, where neither the key nor the request is sent.",
                    self.provider.name,
                    self.redacted(target.origin().ascii_serialization().as_bytes())
                ),
                "If you trust that address, make it the base URL. If it is a sign-in page, sign in to the network first.",
            )
            .into());
        }
        if status == 407 {
            return Err(self.connection.proxy_wants_password().into());
        }
        while received.raw.len() <= LARGEST_REPLY {
            match response.chunk().await {
                Ok(Some(chunk)) => received.raw.extend_from_slice(&chunk),
                Err(_) if status.is_success() => return Err(errors::unfinished(self.provider)),
                _ => break,
            }
        }
        if status.is_success() {
            return Ok(());
        }
        let mut fault = errors::classify(self.provider, Some(status.as_u16()), &self.redacted(&received.raw));
        // Model servers fail in JSON. A page in answer to plain HTTP through a proxy is most likely the proxy's.
        if let Some(proxy) = self.connection.way.shown_proxy().filter(|proxy| proxy.starts_with("http"))
            && response.url().scheme() == "http"
            && header(&headers, "content-type").starts_with("text/html")
        {
            fault.failure = match status.as_u16() {
                401 => self.connection.proxy_wants_password(),
                403 | 500.. => Failure::new(
                    Code::ProviderUnreachable,
                    format!(
                        "\"{}\" cannot be reached through the proxy {proxy} (HTTP {}).",
                        self.provider.name,
                        status.as_u16()
                    ),
                    "Check the address. For a server on your own network, list its host in NO_PROXY.",
                ),
                _ => fault.failure,
            };
        }
        fault.wait = asked_wait(&headers).or(fault.wait);
        if let Ok(verdict) = header(&headers, "x-should-retry").parse::<bool>() {
            fault.transient = verdict
                && !matches!(fault.failure.code, Code::ProviderAuth | Code::ProviderQuota | Code::ModelNotFound);
        }
        Err(fault)
    }

    fn redacted(&self, raw: &[u8]) -> String {
        let text = String::from_utf8_lossy(raw);
        self.key.map_or_else(|| text.to_string(), |key| key.redact(&text))
    }

    fn not_this_format(&self, raw: &[u8]) -> Fault {
        let start =
            errors::shortened(&self.redacted(raw).split_whitespace().take(40).collect::<Vec<_>>().join(" "), 120);
        Failure::new(
            Code::ProviderError,
            format!("The reply of \"{}\" is not in the format {}. It starts: {start}", self.provider.name, self.provider.format),
            "Check the format, that the base URL ends in its version, such as /v1, and that the network needs no sign-in.",
        )
        .into()
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().trim()
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str, per_second: f64| {
        Duration::try_from_secs_f64(header(headers, name).parse::<f64>().ok()? / per_second).ok()
    };
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(|| {
        let date = jiff::fmt::rfc2822::parse(header(headers, "retry-after")).ok()?;
        date.timestamp().duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}
