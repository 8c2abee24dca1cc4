//! A provider's settings as options of `provider add` and `provider edit`.

use clap::Args;
use clap::builder::BoolishValueParser;
use providers::{Effort, Format, Price, Provider, ProviderDraft, Structured, ToolMode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

/// Reads a name as the API spells it. The error lists the names that there are.
pub fn named<T: DeserializeOwned>(text: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(text.into_deserializer())
}

/// JSON would carry "NaN" and "inf" as no amount at all.
fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|amount: &f64| amount.is_finite()).ok_or("expected a number")
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once([':', '=']).ok_or("expected NAME: VALUE")?;
    Ok((name.trim().to_lowercase(), value.to_owned()))
}

#[derive(Args)]
pub struct Options {
    /// responses, chat_completions, anthropic_messages or codex_cli
    #[arg(long, value_parser = named::<Format>)]
    pub format: Option<Format>,
    /// The address up to its version, such as http://localhost:11434/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[arg(long)]
    model: Option<String>,
    /// json_schema (the default), json_object, tool_call or prompt
    #[arg(long, value_name = "MODE", value_parser = named::<Structured>)]
    structured: Option<Structured>,
    /// native or json_action [default: native, and json_action where the server refuses tools]
    #[arg(long, value_name = "MODE", value_parser = named::<ToolMode>)]
    tool_mode: Option<ToolMode>,
    /// Whether its models are sent pictures [default: on, and a note for one that is refused]
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    vision: Option<bool>,
    /// The context of its models [default: what the server or the table of prices tells]
    #[arg(long, value_name = "TOKENS")]
    context_tokens: Option<u64>,
    /// The name of a variable that holds the key, in place of the keyring
    #[arg(long, value_name = "VAR")]
    pub auth_env: Option<String>,
    /// The longest that one request may take [default: 900]
    #[arg(long, value_name = "SECONDS")]
    timeout_seconds: Option<u64>,
    /// The most tokens in one reply [default: 32768, or what the server takes]
    #[arg(long, value_name = "TOKENS")]
    max_output_tokens: Option<u64>,
    /// none, minimal, low, medium, high, xhigh or max [default: the model's own]
    #[arg(long, value_name = "EFFORT", value_parser = named::<Effort>)]
    reasoning_effort: Option<Effort>,
    /// An extra header for every request, which must hold no key; may be repeated
    #[arg(long, value_name = "NAME: VALUE", value_parser = header)]
    header: Vec<(String, String)>,
    /// Its models cost nothing, as on your own server or under a subscription
    #[arg(long, conflicts_with = "paid")]
    free: bool,
    /// Its models are charged for, though it is a local server
    #[arg(long)]
    paid: bool,
    /// The most that it may cost in a calendar month
    #[arg(long, value_name = "USD", value_parser = amount)]
    monthly_cap: Option<f64>,
    /// The model's price for a million input tokens, in place of the table's
    #[arg(long, value_name = "USD", value_parser = amount, requires = "output_price")]
    input_price: Option<f64>,
    #[arg(long, value_name = "USD", value_parser = amount, requires = "input_price")]
    output_price: Option<f64>,
    #[arg(long, value_name = "USD", value_parser = amount, requires = "input_price")]
    cached_input_price: Option<f64>,
    /// The model that the price is for [default: the provider's own]
    #[arg(long, value_name = "MODEL")]
    price_for: Option<String>,
    /// Where Codex CLI is, if PATH does not lead to it
    #[arg(long, value_name = "PATH")]
    command: Option<String>,
    /// Go back to a setting's default
    #[arg(long, value_name = "SETTING", value_parser = setting)]
    unset: Vec<Setting>,
}

/// By its name in the settings, or as its option spells it.
fn setting(text: &str) -> Result<Setting, serde::de::value::Error> {
    named(&text.replace('-', "_"))
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Setting {
    BaseUrl,
    Structured,
    ToolMode,
    Vision,
    ContextTokens,
    AuthEnv,
    TimeoutSeconds,
    MaxOutputTokens,
    ReasoningEffort,
    Headers,
    Free,
    #[serde(alias = "monthly_cap")]
    MonthlyCapUsd,
    Price,
    Prices,
    Command,
}

impl Options {
    pub fn applied_to(self, old: Provider) -> ProviderDraft {
        // To name the variable in this command is to say that its key is meant for this address.
        let rebind_auth_env = self.auth_env.is_some();
        let mut provider = Provider {
            format: self.format.unwrap_or(old.format),
            base_url: self.base_url.or(old.base_url),
            model: self.model.unwrap_or(old.model),
            structured: self.structured.unwrap_or(old.structured),
            tool_mode: self.tool_mode.or(old.tool_mode),
            vision: self.vision.or(old.vision),
            context_tokens: self.context_tokens.or(old.context_tokens),
            auth_env: self.auth_env.or(old.auth_env),
            timeout_seconds: self.timeout_seconds.or(old.timeout_seconds),
            max_output_tokens: self.max_output_tokens.or(old.max_output_tokens),
            reasoning_effort: self.reasoning_effort.or(old.reasoning_effort),
            free: (self.free || self.paid).then_some(self.free).or(old.free),
            monthly_cap_usd: self.monthly_cap.or(old.monthly_cap_usd),
            command: self.command.map(from_anywhere).or(old.command),
            ..old
        };
        provider.headers.extend(self.header);
        let priced = self.price_for.unwrap_or(provider.model.clone());
        if let Some((input, output)) = self.input_price.zip(self.output_price) {
            provider.prices.insert(priced.clone(), Price { input, output, cached_input: self.cached_input_price });
        }
        for setting in self.unset {
            match setting {
                Setting::BaseUrl => provider.base_url = None,
                Setting::Structured => provider.structured = Structured::default(),
                Setting::ToolMode => provider.tool_mode = None,
                Setting::Vision => provider.vision = None,
                Setting::ContextTokens => provider.context_tokens = None,
                Setting::AuthEnv => provider.auth_env = None,
                Setting::TimeoutSeconds => provider.timeout_seconds = None,
                Setting::MaxOutputTokens => provider.max_output_tokens = None,
                Setting::ReasoningEffort => provider.reasoning_effort = None,
                Setting::Headers => provider.headers.clear(),
                Setting::Free => provider.free = None,
                Setting::MonthlyCapUsd => provider.monthly_cap_usd = None,
                Setting::Price => provider.prices.retain(|model, _| *model != priced),
                Setting::Prices => provider.prices.clear(),
                Setting::Command => provider.command = None,
            }
        }
        ProviderDraft { provider, api_key: None, rebind_auth_env }
    }
}

/// The runtime has another working directory than this command.
fn from_anywhere(command: String) -> String {
    let absolute = std::path::absolute(&command).ok().filter(|_| command.contains(std::path::is_separator));
    absolute.map_or(command, |path| path.display().to_string())
}
