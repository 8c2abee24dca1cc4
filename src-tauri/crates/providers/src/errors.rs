//! Turns what a provider says of a failure into a code, a sentence and a decision to try again or not.

use std::time::Duration;

use serde_json::Value;
use study::{Code, Failure};

use crate::settings::Provider;

/// One failed request.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub failure: Failure,
    pub transient: bool,
    /// The server is limiting the rate of requests, or is overloaded.
    pub busy: bool,
    /// How long the server asked to be left alone.
    pub wait: Option<Duration>,
    /// The server's own words in lower case, if it turned the request down as malformed.
    pub objection: Option<String>,
    /// The size of the context that the request did not fit, if the server names it.
    pub window: Option<u64>,
}

impl Fault {
    pub fn transient(failure: Failure) -> Self {
        Self { transient: true, ..failure.into() }
    }

    /// Whether a server finds this out before it runs a model.
    pub fn is_at_the_door(&self) -> bool {
        use Code::*;
        let is_of_access = matches!(self.failure.code, ProviderAuth | ProviderQuota | ModelNotFound | ContextTooLong);
        self.busy || self.objection.is_some() || is_of_access
    }

    /// Whether the way of asking for JSON may be what the server objects to. Gemini does not say what it is.
    pub fn may_be_of_the_mode(&self) -> bool {
        self.objection.is_some() && self.failure.code == Code::ProviderError && !self.transient
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { failure, transient: false, busy: false, wait: None, objection: None, window: None }
    }
}

pub(crate) fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

const QUOTA: [&str; 9] = [
    // Gemini's name for a daily quota, such as GenerateRequestsPerDayPerProjectPerModel.
    "perdayper",
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit",
    "usage limit",
    "credit balance",
    "billing_error",
    "quota exceeded. check your plan",
];
const CONTEXT: [&str; 7] = [
    "context_length_exceeded",
    "context_size",
    "context length",
    "context size",
    "context window",
    "prompt is too long",
    "exceeds the maximum number of tokens",
];
/// Gemini refuses a key with 400.
const AUTH: [&str; 7] = [
    "authentication_error",
    "invalid_api_key",
    "api_key_invalid",
    "valid api key",
    "api key not valid",
    "incorrect api key",
    "401 unauthorized",
];
const NO_MODEL: [&str; 7] = [
    "model_not_found",
    "deploymentnotfound",
    "not a valid model",
    "invalid model",
    "model not exist",
    "unknown model",
    "no such model",
];

/// The error in a body, and what it says.
fn read_error(body: &str) -> (Value, String) {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini wraps the body in an array; Responses events have their fields flat; LM Studio's error is a string.
    let json = json.get(0).unwrap_or(&json);
    let error = json.get("error").unwrap_or(json);
    let said = [&error["message"], error, &json["detail"]].into_iter().find_map(Value::as_str).unwrap_or(body);
    // OpenRouter says only "Provider returned error", and keeps that provider's own body beside it.
    let said = match &error["metadata"]["raw"] {
        Value::Null => said.to_owned(),
        raw => format!("{said}: {}", read_error(&raw.as_str().map_or_else(|| raw.to_string(), str::to_owned)).1),
    };
    (error.clone(), said)
}

/// Whether a filter stopped the content, as with OpenAI's `bio_policy` or Azure's `content_filter`.
fn is_refusal(error: &Value, words: &str) -> bool {
    let names_a_filter = |kind: &str| {
        kind.contains("_policy")
            || ["content_filter", "refusal"].contains(&kind)
            || kind == "invalid_prompt" && words.contains("policy")
    };
    let kinds = [&error["code"], &error["type"], &error["metadata"]["error_type"]];
    kinds.into_iter().filter_map(Value::as_str).any(names_a_filter) || !error["metadata"]["flagged_input"].is_null()
}

/// Gemini gives its wait as a `RetryInfo` among the error's details.
fn wait_in(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// As llama.cpp gives it, as OpenAI and vLLM word it, and as Anthropic and Gemini do.
fn window_in(error: &Value, said: &str) -> Option<u64> {
    let after = |lead: &str| said.split_once(lead)?.1.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok();
    let leads = ["maximum context length is ", " tokens > ", "tokens allowed ("];
    error["n_ctx"].as_u64().or_else(|| leads.into_iter().find_map(after)).filter(|&tokens| tokens > 0)
}

/// `status` is `None` for an error that came inside a reply that began with HTTP 200. `body` is redacted already.
pub(crate) fn classify(provider: &Provider, status: Option<u16>, body: &str) -> Fault {
    let (error, said) = read_error(body);
    let said = shortened(&said.split_whitespace().collect::<Vec<_>>().join(" "), 400);
    let words = body.to_lowercase();
    let any = |marks: &[&str]| marks.iter().any(|mark| words.contains(mark));
    let status = status.or(error["code"].as_u64().and_then(|code| code.try_into().ok()));
    let is_client_error = status.is_none_or(|status| (400..500).contains(&status));
    if is_refusal(&error, &words) {
        return declined(provider, &said).into();
    }
    // OpenRouter has the model, and none of its hosts takes what the request asks for.
    let lacks_a_host = any(&["no endpoints found"]) && !any(&["no endpoints found for"]);
    let lacks_model = any(&NO_MODEL)
        || any(&["no endpoints found for"])
        || words.contains("model")
            && !lacks_a_host
            && (status == Some(404) || any(&["does not exist", "not found"]) && status != Some(429));

    let (name, model) = (&provider.name, &provider.model);
    let (code, what, hint) = match status {
        _ if status == Some(402) || is_client_error && any(&QUOTA) => (
            Code::ProviderQuota,
            "has no credit left, or has reached its spending limit".to_owned(),
            "Add credit or raise the limit in the provider's account.",
        ),
        _ if is_client_error && any(&["anthropic-workspace-id"]) => (
            Code::ProviderAuth,
            "needs a workspace for this key".to_owned(),
            "Add the extra header anthropic-workspace-id in the provider's settings. In a terminal: `provider edit NAME --header`.",
        ),
        _ if status == Some(401) || status == Some(403) && !any(&NO_MODEL) || is_client_error && any(&AUTH) => (
            Code::ProviderAuth,
            "refused access".to_owned(),
            "Enter a valid key for this service under Settings → Providers. In a terminal: `auth login`.",
        ),
        _ if status == Some(429) || status.is_none() && any(&["rate_limit", "429 too many"]) => (
            Code::ProviderRateLimited,
            "is limiting the rate of requests".to_owned(),
            "Wait a little, or give the route a fallback.",
        ),
        _ if status == Some(413) || any(&CONTEXT) => (
            Code::ContextTooLong,
            format!("cannot fit the request into the context of {model}"),
            "Choose a model with a larger context, or start the server with one.",
        ),
        _ if is_client_error && lacks_model => (
            Code::ModelNotFound,
            format!("has no model \"{model}\""),
            "Choose one from its list of models. A local server may have to download or load it first.",
        ),
        Some(404 | 405) if !lacks_a_host => (
            Code::ProviderError,
            format!("does not serve {} at this address", provider.format),
            "Check that the base URL ends in its version, such as /v1, or choose another format.",
        ),
        Some(408 | 504) => {
            (Code::ProviderTimeout, "gave up waiting".to_owned(), "Try again, or choose a faster model.")
        }
        Some(400..500) => (
            Code::ProviderError,
            "turned the request down".to_owned(),
            "Test the connection, which finds the structured mode that works.",
        ),
        _ => (Code::ProviderError, "failed".to_owned(), "Try again later, or give the route a fallback."),
    };
    // llama.cpp turns down with 500 what its model or its options do not allow.
    let is_unsupported = status == Some(500) && any(&["is not supported", "unsupported param", "requires --jinja"]);
    let transient = match (code, status) {
        _ if is_unsupported => false,
        (Code::ProviderRateLimited | Code::ProviderTimeout, _) => true,
        (Code::ProviderError, Some(status)) => status == 409 || status >= 500,
        (Code::ProviderError, None) => !words.contains("invalid_"),
        _ => false,
    };
    let is_overloaded = status == Some(529) || any(&["overloaded"]) || error["status"] == "UNAVAILABLE";
    let is_malformed = matches!(status, Some(400 | 422)) || lacks_a_host || error["code"] == "invalid_json_schema";
    let status_note = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    let quotation = if said.is_empty() { ".".to_owned() } else { format!(": {said}") };
    Fault {
        failure: Failure::new(code, format!("\"{name}\" {what}{status_note}{quotation}"), hint),
        transient,
        busy: code == Code::ProviderRateLimited || (transient && is_overloaded),
        wait: wait_in(&error),
        objection: (is_malformed || is_unsupported).then(|| said.to_lowercase()),
        window: window_in(&error, &said).filter(|_| code == Code::ContextTooLong),
    }
}

pub(crate) fn declined(provider: &Provider, reason: &str) -> Failure {
    Failure::new(
        Code::OutputRefused,
        format!("\"{}\" declined to answer. {}", provider.name, shortened(reason, 400)).trim(),
        "Reword the request, or choose another model.",
    )
}

pub(crate) fn invalid_output(provider: &Provider, problem: &str) -> Failure {
    Failure::new(
        Code::StructuredOutputInvalid,
        format!("The reply of \"{}\" does not fit the schema: {problem}.", provider.name),
        "Test the connection, which finds the structured mode that works, or choose a stronger model.",
    )
}

pub(crate) fn no_tools(provider: &Provider) -> Failure {
    Failure::new(
        Code::ProviderError,
        format!("\"{}\" shows its model no tools, since the model's chat template has none.", provider.name),
        "Leave the provider's tool_mode out, for one JSON action a turn, or give the server a template with tools.",
    )
}

pub(crate) fn timed_out(provider: &Provider) -> Fault {
    Fault::transient(Failure::new(
        Code::ProviderTimeout,
        format!(
            "\"{}\" took the request but did not finish its reply within {} s.",
            provider.name,
            provider.timeout().as_secs()
        ),
        "Raise timeout_seconds for this provider, or choose a faster model.",
    ))
}

pub(crate) fn unfinished(provider: &Provider) -> Fault {
    Fault::transient(Failure::new(
        Code::StreamIncomplete,
        format!("The reply of \"{}\" broke off before its end.", provider.name),
        "Try again. If it recurs, a proxy or the server may be closing long connections.",
    ))
}

pub(crate) fn stopped() -> Failure {
    Failure::new(Code::JobStopped, "The call was ended before it finished.", "Its result was no longer wanted.")
}
