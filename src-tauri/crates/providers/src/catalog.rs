//! Help in choosing: presets for common services, a server's live list of models, and servers on this machine.

use std::time::Duration;

use host::Variables;
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};
use utoipa::ToSchema;

use crate::Providers;
use crate::errors::Fault;
use crate::http::Endpoint;
use crate::manage::ProviderDraft;
use crate::session::Transport;
use crate::settings::{Format, Provider, Stored, Structured};
use crate::wire::{items, text};

pub(crate) const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const SEARCH_TIMEOUT: Duration = Duration::from_secs(3);
const MOST_PAGES: usize = 20;
const LOCAL_SERVERS: [(&str, &str, u16); 4] = [
    ("ollama", "Ollama", 11434),
    ("lm-studio", "LM Studio", 1234),
    ("llama-cpp", "llama.cpp", 8080),
    ("vllm", "vLLM", 8000),
];

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Preset {
    pub id: String,
    pub label: String,
    pub format: Format,
    pub base_url: Option<String>,
    pub structured: Structured,
    pub needs_key: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LocalServer {
    /// The preset of the server that usually has this port.
    pub preset: Option<String>,
    pub base_url: String,
    pub models: Vec<String>,
    /// It lists its models only for a key.
    pub needs_key: bool,
}

pub fn presets() -> Vec<Preset> {
    use {Format::*, Structured::*};
    let preset = |id: &str, label: &str, format, base_url: &str, structured| Preset {
        id: id.to_owned(),
        label: label.to_owned(),
        format,
        base_url: Some(base_url.to_owned()).filter(|url| !url.is_empty()),
        structured,
        needs_key: format != CodexCli && !base_url.starts_with("http:"),
    };
    let mut presets = vec![
        preset("openai", "OpenAI", Responses, "https://api.openai.com/v1", JsonSchema),
        preset("anthropic", "Anthropic", AnthropicMessages, "https://api.anthropic.com/v1", JsonSchema),
        preset("codex", "ChatGPT login (Codex CLI)", CodexCli, "", JsonSchema),
        preset(
            "gemini",
            "Google Gemini",
            ChatCompletions,
            "https://generativelanguage.googleapis.com/v1beta/openai",
            JsonSchema,
        ),
        preset("openrouter", "OpenRouter", ChatCompletions, "https://openrouter.ai/api/v1", JsonSchema),
        preset("deepseek", "DeepSeek", ChatCompletions, "https://api.deepseek.com/v1", JsonObject),
        // Each resource has an address of its own, which the user gives.
        preset("azure", "Azure OpenAI", Responses, "", JsonSchema),
    ];
    presets.extend(
        LOCAL_SERVERS.map(|(id, label, port)| preset(id, label, ChatCompletions, &local_url(port), JsonSchema)),
    );
    presets
}

fn local_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}/v1")
}

impl Endpoint<'_> {
    /// `None` if the server answers, but with no list.
    pub(crate) async fn models(&self) -> Result<Option<Vec<String>>, Fault> {
        let mut models = Vec::new();
        let mut after: Option<String> = None;
        for _ in 0..MOST_PAGES {
            let mut url = self.provider.url("models")?;
            if let Some(last) = &after {
                url.query_pairs_mut().append_pair("limit", "1000").append_pair("after_id", last);
            }
            let page = self.get_json(url).await?;
            let list = page.get("data").unwrap_or(&page);
            if !list.is_array() && page["object"] != "list" {
                return Ok(None);
            }
            let in_service = items(list).filter(|model| model["lifecycle"] != "retired");
            models.extend(in_service.filter_map(|model| model["id"].as_str()).map(str::to_owned));
            if page["has_more"] != true {
                break;
            }
            after = Some(text(&page["last_id"]).to_owned());
        }
        models.sort();
        models.dedup();
        Ok(Some(models))
    }
}

impl Providers {
    pub async fn models(&self, draft: ProviderDraft, variables: &Variables) -> Result<Vec<String>> {
        let no_list =
            || Failure::new(Code::ProviderError, "This provider gives no list of models.", "Type the model's name.");
        let (stored, key) = self.read()?.apply(draft)?;
        let session = self.open(stored, key, variables).await?;
        if let Transport::Codex(codex) = &session.transport {
            return codex.models().ok_or_else(no_list);
        }
        let endpoint = session.endpoint().ok_or_else(no_list)?;
        let late = |_| {
            Failure::new(Code::ProviderTimeout, "The list of models did not come in time.", "Type the model's name.")
        };
        match tokio::time::timeout(LIST_TIMEOUT, endpoint.models()).await.map_err(late)? {
            Err(fault) if fault.failure.code != Code::ModelNotFound => Err(fault.failure),
            listed => listed.ok().flatten().ok_or_else(no_list),
        }
    }

    /// Asks these ports of this machine, or the usual ones, for their models. No key is sent.
    pub async fn find_local_servers(&self, ports: &[u16]) -> Vec<LocalServer> {
        let usual = LOCAL_SERVERS.map(|(_, _, port)| port);
        let searches = if ports.is_empty() { &usual[..] } else { ports }.iter().map(|&port| self.ask_local_port(port));
        futures_util::future::join_all(searches).await.into_iter().flatten().collect()
    }

    async fn ask_local_port(&self, port: u16) -> Option<LocalServer> {
        let base_url = local_url(port);
        let provider = Provider { base_url: Some(base_url.clone()), ..Provider::new("local", Format::ChatCompletions) };
        let session = self.open(Stored { provider, key_origin: None }, None, &Variables::default()).await.ok()?;
        let (models, needs_key) = match tokio::time::timeout(SEARCH_TIMEOUT, session.endpoint()?.models()).await.ok()? {
            Err(fault) if fault.failure.code == Code::ProviderAuth => (Vec::new(), true),
            listed => (listed.ok()??, false),
        };
        let preset = LOCAL_SERVERS.iter().find(|(_, _, usual)| *usual == port).map(|(id, ..)| id.to_string());
        Some(LocalServer { preset, base_url, models, needs_key })
    }
}
