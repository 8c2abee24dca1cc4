//! What the user sets: providers, and which of them serves each route.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result, Route};
use url::Url;
use utoipa::ToSchema;

const DEFAULT_TIMEOUT_SECONDS: u64 = 900;
/// Room for a reasoning model's thinking and a script. It is lowered for a server that says that it is too much.
const DEFAULT_MAX_OUTPUT_TOKENS: u64 = 32_768;
/// The headers that the runtime sets itself.
const OWN_HEADERS: [&str; 5] = ["host", "content-type", "content-length", "transfer-encoding", "anthropic-version"];
/// Words in the names of headers that carry a credential, which no file may hold.
const SECRET_WORDS: [&str; 8] = ["authorization", "auth", "key", "apikey", "token", "secret", "password", "cookie"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Responses,
    ChatCompletions,
    AnthropicMessages,
    CodexCli,
}

/// How a model is made to answer in JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Structured {
    #[default]
    JsonSchema,
    JsonObject,
    ToolCall,
    /// The schema stands in the prompt, and nothing is asked of the server.
    Prompt,
}

/// How a model is given tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolMode {
    /// The server's own tool calls.
    Native,
    /// The tools are described in the prompt, and each turn is one JSON object, asked for in the structured mode.
    JsonAction,
}

/// How long a reasoning model thinks. Each model takes only some of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReasoningEffort)]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Format {
    pub fn modes(self) -> &'static [Structured] {
        match self {
            Self::Responses | Self::ChatCompletions => {
                &[Structured::JsonSchema, Structured::ToolCall, Structured::JsonObject, Structured::Prompt]
            }
            Self::AnthropicMessages => &[Structured::JsonSchema, Structured::ToolCall, Structured::Prompt],
            Self::CodexCli => &[Structured::JsonSchema, Structured::Prompt],
        }
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

impl std::fmt::Display for Structured {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input read from the provider's cache. The default is `input`.
    pub cached_input: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Provider {
    pub name: String,
    pub format: Format,
    /// Ends in its version, such as `/v1`. Codex CLI needs none.
    pub base_url: Option<String>,
    /// Empty for Codex CLI's own default.
    #[serde(default)]
    pub model: String,
    #[serde(default)]
    pub structured: Structured,
    /// Left out, the server's own tool calls, and JSON actions where it refuses those.
    pub tool_mode: Option<ToolMode>,
    /// Whether its models are sent pictures. Left out, they are, and one that is refused is replaced by a note.
    pub vision: Option<bool>,
    /// The context of its models, where neither the server nor the table of prices tells it.
    pub context_tokens: Option<u64>,
    /// The name of the variable that holds the key, in place of the keyring.
    pub auth_env: Option<String>,
    /// The longest that one request may take. The default is 900.
    pub timeout_seconds: Option<u64>,
    /// The default is 32,768, twice that at the two highest efforts, or less where the server says that it does not fit.
    pub max_output_tokens: Option<u64>,
    /// Left out, the model's own default.
    pub reasoning_effort: Option<Effort>,
    /// Sent with every request. They are stored in the settings, so none may hold a key.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub monthly_cap_usd: Option<f64>,
    /// Whether its models cost nothing. Left out, that holds for a ChatGPT login, and for an open model on a local
    /// server that takes no key.
    pub free: Option<bool>,
    /// By model. These outrank `free` and the table of prices.
    #[serde(default)]
    pub prices: BTreeMap<String, Price>,
    /// Where Codex CLI is, if `PATH` does not lead to it.
    pub command: Option<String>,
}

impl Provider {
    pub fn new(name: &str, format: Format) -> Self {
        Self {
            name: name.to_owned(),
            format,
            base_url: None,
            model: String::new(),
            structured: Structured::default(),
            tool_mode: None,
            vision: None,
            context_tokens: None,
            auth_env: None,
            timeout_seconds: None,
            max_output_tokens: None,
            reasoning_effort: None,
            headers: BTreeMap::new(),
            monthly_cap_usd: None,
            free: None,
            prices: BTreeMap::new(),
            command: None,
        }
    }

    /// A draft may lack one while the user asks for the list of models.
    pub(crate) fn require_model(&self) -> Result<()> {
        if self.model.is_empty() && self.format != Format::CodexCli {
            return Err(Failure::invalid_request(
                "A provider needs a model.",
                "Give the model's name as the server lists it.",
            ));
        }
        Ok(())
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS))
    }

    pub(crate) fn output_limit(&self) -> u64 {
        let factor = if self.reasoning_effort > Some(Effort::High) { 2 } else { 1 };
        self.max_output_tokens.unwrap_or(factor * DEFAULT_MAX_OUTPUT_TOKENS)
    }

    /// Services limit and describe each model on its own.
    pub(crate) fn lane(&self) -> [String; 3] {
        [self.name.clone(), self.base_url.clone().unwrap_or_default(), self.model.clone()]
    }

    /// On this machine, or on a network that is trusted with plain HTTP.
    pub(crate) fn is_local(&self) -> bool {
        self.url("").is_ok_and(|url| url.scheme() == "http" || host::network::is_loopback(&url))
    }

    /// Who makes the model, if it is a closed one, as the table of prices calls them.
    pub(crate) fn maker(&self) -> Option<&'static str> {
        let name = self.model.rsplit('/').next()?;
        let mut makers = [("gpt-", "openai"), ("claude-", "anthropic"), ("gemini-", "google")].into_iter();
        makers.find(|(prefix, _)| name.starts_with(prefix) && !name.contains("oss")).map(|(_, maker)| maker)
    }

    pub(crate) fn url(&self, path: &str) -> Result<Url> {
        let invalid = |message: &str, hint: &str| Err(Failure::invalid_request(message, hint));
        let base = self.base_url.as_deref().unwrap_or_default().trim_end_matches('/');
        match Url::parse(&format!("{base}/{path}")) {
            Ok(url)
                if !url.username().is_empty()
                    || url.password().is_some()
                    || url.query().is_some()
                    || url.fragment().is_some() =>
            {
                invalid("A base URL cannot hold a password, a query or a fragment.", "Give the key in its own field.")
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") && base.contains("://") => Ok(url),
            _ => invalid(
                "The base URL is not an http:// or https:// address.",
                "Write it up to its version, as in http://localhost:11434/v1.",
            ),
        }
    }

    /// Where its requests go, for choosing the proxy. Codex CLI sends those of a login to ChatGPT.
    pub fn destination(&self) -> Result<Url> {
        match self.base_url {
            None if self.format == Format::CodexCli => "https://chatgpt.com/".parse().map_err(Failure::internal),
            _ => self.url(""),
        }
    }

    pub(crate) fn origin(&self) -> Option<String> {
        self.url("").ok().map(|url| url.origin().ascii_serialization())
    }

    pub(crate) fn host_is(&self, domain: &str) -> bool {
        let host = self.url("").ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
        host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// Drops what pasting adds: spaces, empty fields, and an endpoint's path after the version.
    pub(crate) fn tidied(mut self) -> Self {
        for field in [&mut self.base_url, &mut self.auth_env, &mut self.command] {
            *field = field.take().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        }
        self.base_url = self.base_url.map(|url| {
            let url = url.trim_end_matches('/');
            ["/chat/completions", "/responses", "/messages"]
                .iter()
                .find_map(|path| url.strip_suffix(path))
                .unwrap_or(url)
                .to_owned()
        });
        let tidy = |(name, value): (String, String)| (name.trim().to_lowercase(), value.trim().to_owned());
        self.headers = self.headers.into_iter().map(tidy).collect();
        Self { name: self.name.trim().to_owned(), model: self.model.trim().to_owned(), ..self }
    }

    /// No message repeats a value, since any field may have had a key pasted into it.
    pub(crate) fn validate(&self) -> Result<()> {
        let refuse = |message: &str, hint: &str| Err(Failure::invalid_request(message, hint));
        let in_name = |character: char| character.is_alphanumeric() || " ._-".contains(character);
        if !self.name.starts_with(char::is_alphanumeric) || self.name.len() > 64 || !self.name.chars().all(in_name) {
            return refuse(
                "A provider's name starts with a letter or a digit, and has at most 64 letters, digits, spaces, dots, dashes and underscores.",
                "Choose a name such as lab-vllm.",
            );
        }
        if self.format != Format::CodexCli || self.base_url.is_some() {
            self.url("")?;
        } else if self.auth_env.is_some() {
            return refuse("Codex CLI keeps its own login.", "Leave the key out, and run `codex login`.");
        }
        if !self.format.modes().contains(&self.structured) {
            return refuse(&format!("The format {} has no {} mode.", self.format, self.structured), "Use json_schema.");
        }
        if self.format == Format::CodexCli && self.tool_mode == Some(ToolMode::Native) {
            return refuse("Codex CLI cannot be given tools.", "Leave tool_mode out, for one JSON action a turn.");
        }
        if self.context_tokens.is_some_and(|tokens| !(1..=100_000_000).contains(&tokens)) {
            return refuse("context_tokens is between 1 and 100,000,000.", "Leave it out if you do not know it.");
        }
        if self.auth_env.as_deref().is_some_and(|name| !is_variable_name(name)) {
            return refuse(
                "auth_env takes the name of a variable, and this looks like a key. It was not stored.",
                "Give a name such as OPENAI_API_KEY, or put the key in the keyring. In a terminal: `auth login NAME --api-key-stdin`.",
            );
        }
        if self.timeout_seconds.is_some_and(|seconds| !(1..=86_400).contains(&seconds)) {
            return refuse("timeout_seconds is between 1 and 86,400.", "Leave it out for 900.");
        }
        if self.max_output_tokens.is_some_and(|tokens| !(1..=10_000_000).contains(&tokens)) {
            return refuse("max_output_tokens is between 1 and 10,000,000.", "Leave it out for the default.");
        }
        if self.format == Format::AnthropicMessages && self.reasoning_effort.is_some_and(|it| it < Effort::Low) {
            return refuse("The format anthropic_messages has no effort below low.", "Use low, or leave it out.");
        }
        self.validate_headers()?;
        let prices = self.prices.values().flat_map(|price| [Some(price.input), Some(price.output), price.cached_input]);
        if prices.chain([self.monthly_cap_usd]).flatten().any(|amount| !(0.0..1e12).contains(&amount)) {
            return refuse(
                "A price or a cap is an amount of US dollars, zero or more.",
                "Prices are for a million tokens.",
            );
        }
        Ok(())
    }

    fn validate_headers(&self) -> Result<()> {
        let refuse = |message: &str, hint: &str| Err(Failure::invalid_request(message, hint));
        if self.format == Format::CodexCli && !self.headers.is_empty() {
            return refuse("Codex CLI sends its own headers.", "Leave the extra headers out.");
        }
        for (name, value) in &self.headers {
            let (Ok(name), Ok(_)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                return refuse(
                    "An extra header has a name or a value that HTTP does not allow.",
                    "Write it as in anthropic-workspace-id: wrkspc_01, on one line.",
                );
            };
            if OWN_HEADERS.contains(&name.as_str()) {
                return refuse("An extra header would replace one that the runtime sets.", "Leave it out.");
            }
            let is_a_key = ["bearer ", "basic ", "sk-"].iter().any(|start| value.to_lowercase().starts_with(start));
            if is_a_key || name.as_str().split(['-', '_']).any(|word| SECRET_WORDS.contains(&word)) {
                return refuse(
                    "An extra header looks like a credential, and keys are never written to a file. It was not stored.",
                    "Give the key in its own field.",
                );
            }
        }
        Ok(())
    }
}

/// Many keys are valid names too. What gives them away is a long run that mixes digits or cases.
fn is_variable_name(name: &str) -> bool {
    let has = |word: &str, test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
    let is_random = |word: &str| {
        word.len() >= 12
            && (has(word, u8::is_ascii_digit) || has(word, u8::is_ascii_lowercase) && has(word, u8::is_ascii_uppercase))
    };
    name.len() <= 64
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !name.split('_').any(is_random)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RouteChoice)]
pub struct Choice {
    pub provider: String,
    /// The default is the provider's own model.
    pub model: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RouteSetting {
    #[serde(flatten)]
    pub first: Choice,
    /// Asked in order, when the one before has failed.
    #[serde(default)]
    pub fallbacks: Vec<Choice>,
}

impl RouteSetting {
    pub fn choices(&self) -> impl Iterator<Item = &Choice> {
        std::iter::once(&self.first).chain(&self.fallbacks)
    }
}

pub type Routes = BTreeMap<Route, RouteSetting>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    #[serde(flatten)]
    pub provider: Provider,
    /// The origin for which the key was given, be it in the keyring or in `auth_env`. It goes to no other.
    pub key_origin: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeySource {
    None,
    Keyring,
    Variable,
    Codex,
}

impl Stored {
    pub(crate) fn key_source(&self) -> KeySource {
        match (&self.provider.auth_env, &self.key_origin) {
            (Some(_), _) => KeySource::Variable,
            (None, Some(_)) => KeySource::Keyring,
            _ if self.provider.format == Format::CodexCli && self.provider.base_url.is_none() => KeySource::Codex,
            _ => KeySource::None,
        }
    }

    pub(crate) fn key_in_words(&self) -> String {
        match self.key_source() {
            KeySource::None => "No key is set, and none is sent.".to_owned(),
            KeySource::Keyring => "The key is in the keyring.".to_owned(),
            KeySource::Variable => format!("The key is in {}.", self.provider.auth_env.as_deref().unwrap_or_default()),
            KeySource::Codex => "Codex CLI keeps its own login.".to_owned(),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProviderSettings {
    pub providers: Vec<Stored>,
    pub routes: Routes,
}

impl host::Section for ProviderSettings {
    const NAME: &'static str = "models";
}

impl ProviderSettings {
    pub fn position(&self, name: &str) -> Result<usize> {
        self.providers.iter().position(|stored| stored.provider.name == name).ok_or_else(|| {
            Failure::new(
                Code::NotFound,
                format!("No provider is named \"{name}\"."),
                "Settings → Providers shows their names. In a terminal: `provider list`.",
            )
        })
    }

    pub fn find(&self, name: &str) -> Result<&Stored> {
        Ok(&self.providers[self.position(name)?])
    }

    pub fn resolve(&self, choice: &Choice) -> Result<Stored> {
        let mut stored = self.find(&choice.provider)?.clone();
        stored.provider.validate()?;
        stored.provider.model = choice.model.clone().unwrap_or(stored.provider.model);
        Ok(stored)
    }

    pub fn route(&self, route: Route) -> Result<&RouteSetting> {
        self.routes.get(&route).ok_or_else(|| {
            Failure::new(
                Code::ProviderNotConfigured,
                format!("No provider serves the {} route.", format!("{route:?}").to_lowercase()),
                "Add or choose one under Settings → Providers. In a terminal: `provider add` or `provider route`.",
            )
        })
    }
}
