//! Codex CLI as a provider: it brings a ChatGPT login, and is run with its tools off.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use host::process::Family;
use host::{Folders, Variables};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::{Code, Failure, Result, StorageContext, Tokens};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use utoipa::ToSchema;

use crate::credentials::Key;
use crate::errors::{self, Fault};
use crate::ledger::Entry;
use crate::prices::Counted;
use crate::schema::{Rules, strict};
use crate::settings::{Provider, Structured};
use crate::wire::{Cutoff, Dialect, Incoming, LARGEST_REPLY, Outgoing, Pictures, Received, count, items, text};

const KEY_VARIABLE: &str = "SCIENTIFIC_AGENT_CODEX_KEY";
/// With these and a catalog without tools, version 0.177 offers the model no tool at all.
const FEATURES_OFF: [&str; 12] = [
    "shell_tool",
    "view_image",
    "apps",
    "plugins",
    "goals",
    "hooks",
    "image_generation",
    "multi_agent",
    "sleep_tool",
    "code_mode_host",
    "shell_snapshot",
    "unbounded_connection_retries",
];
const SETTINGS: [&str; 9] = [
    "web_search=\"disabled\"",
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
    "approval_policy=\"never\"",
    "analytics.enabled=false",
    "skills.include_instructions=false",
    "project_doc_max_bytes=0",
    "include_permissions_instructions=false",
    "include_environment_context=false",
];
/// Takes the place of 18 KB of instructions for a coding agent.
const INSTRUCTIONS: &str = "Answer the request directly. You have no tools.";

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CodexStatus {
    pub path: Option<String>,
    pub version: Option<String>,
    pub logged_in: bool,
    pub message: String,
}

/// An app that was started by a double click lacks the login shell's `PATH`, so the usual places are tried too.
fn locate(command: Option<&str>) -> Result<PathBuf> {
    let in_home = [".local/bin", ".npm-global/bin", ".volta/bin", ".bun/bin", "AppData/Roaming/npm"]
        .map(|folder| std::env::home_dir().map(|home| home.join(folder)));
    let mut usual = in_home.into_iter().flatten().chain(["/usr/local/bin", "/opt/homebrew/bin"].map(PathBuf::from));
    let found = match command {
        Some(command) => which::which(command).ok(),
        None => which::which("codex").ok().or_else(|| usual.find_map(|folder| which::which(folder.join("codex")).ok())),
    };
    found.ok_or_else(|| {
        Failure::new(
            Code::ProviderUnreachable,
            "Codex CLI was not found.",
            "Install it with `npm install -g @openai/codex`, or give its path in the provider's settings.",
        )
    })
}

/// npm's launcher needs the `node` that lies beside it.
fn command(path: &Path) -> Command {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&inherited).chain(path.parent().map(Path::to_owned));
    let mut command = Command::new(path);
    command
        .env("PATH", std::env::join_paths(folders).unwrap_or(inherited.clone()))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

/// The output of a quick command, if it succeeds.
async fn ask(path: &Path, arguments: &[&str]) -> Option<std::process::Output> {
    let output = tokio::time::timeout(Duration::from_secs(30), command(path).args(arguments).output()).await;
    output.ok()?.ok().filter(|output| output.status.success())
}

/// Codex's catalog of models gives some of them tools that no switch turns off. This is a copy without those.
async fn catalog_without_tools(path: &Path) -> Option<Value> {
    let mut catalog: Value =
        serde_json::from_slice(&ask(path, &["debug", "models", "--bundled"]).await?.stdout).ok()?;
    for model in catalog.get_mut("models")?.as_array_mut()?.iter_mut().filter_map(Value::as_object_mut) {
        model.extend(
            ["tool_mode", "apply_patch_tool_type", "multi_agent_version"].map(|name| (name.to_owned(), Value::Null)),
        );
        model.insert("experimental_supported_tools".to_owned(), json!([]));
    }
    Some(catalog)
}

fn is_subscription(login: &std::process::Output) -> bool {
    String::from_utf8_lossy(&login.stderr).contains("ChatGPT")
}

pub async fn codex_status(given: Option<&str>) -> CodexStatus {
    let path = match locate(given) {
        Ok(path) => path,
        Err(Failure { message, hint, .. }) => {
            return CodexStatus { path: None, version: None, logged_in: false, message: format!("{message} {hint}") };
        }
    };
    let (version, login) = tokio::join!(ask(&path, &["--version"]), ask(&path, &["login", "status"]));
    let version =
        version.and_then(|output| String::from_utf8_lossy(&output.stdout).split_whitespace().last().map(str::to_owned));
    // Its own words are not passed on, since they show a part of a stored key.
    let message = match &login {
        _ if version.is_none() => "Codex CLI does not start. Try `codex --version` in a terminal.",
        Some(output) if is_subscription(output) => "Logged in with ChatGPT.",
        Some(_) => "Logged in with an API key, so each call is charged.",
        None => "Not logged in. Run `codex login` in a terminal.",
    };
    CodexStatus {
        path: Some(path.display().to_string()),
        version,
        logged_in: login.is_some(),
        message: message.to_owned(),
    }
}

pub(crate) struct Codex {
    pub path: PathBuf,
    /// Its own login is a key, which pays for each token.
    pub has_api_key: bool,
    network: Vec<(String, OsString)>,
    catalog: Option<Value>,
}

impl Codex {
    pub async fn new(folders: &Folders, variables: &Variables, provider: &Provider) -> Result<Self> {
        let network = host::network::child_variables(folders, variables, &provider.destination()?).await?;
        let path = locate(provider.command.as_deref())?;
        let (catalog, login) = tokio::join!(catalog_without_tools(&path), ask(&path, &["login", "status"]));
        let has_api_key = provider.base_url.is_none() && login.is_some_and(|login| !is_subscription(&login));
        Ok(Self { catalog, has_api_key, path, network })
    }

    pub fn models(&self) -> Option<Vec<String>> {
        let listed = items(&self.catalog.as_ref()?["models"]).filter(|model| model["visibility"] == "list");
        Some(listed.map(|model| text(&model["slug"]).to_owned()).collect())
    }

    /// All that Codex is given: its arguments, its instructions, its standard input, the schema and the pictures.
    pub fn request(provider: &Provider, outgoing: &Outgoing, dialect: &Dialect) -> Value {
        let mut arguments = [
            "exec",
            "--json",
            "--ephemeral",
            "--skip-git-repo-check",
            "--ignore-user-config",
            "--sandbox",
            "read-only",
        ]
        .map(str::to_owned)
        .to_vec();
        arguments.extend(FEATURES_OFF.iter().flat_map(|feature| ["--disable".to_owned(), feature.to_string()]));
        let mut settings = SETTINGS.map(str::to_owned).to_vec();
        settings.extend(provider.reasoning_effort.map(|effort| format!("model_reasoning_effort={}", json!(effort))));
        if let Some(url) = &provider.base_url {
            settings.push("model_provider=\"custom\"".to_owned());
            settings.push(format!(
                "model_providers.custom={{name=\"custom\",base_url={},env_key=\"{KEY_VARIABLE}\"}}",
                json!(url)
            ));
        }
        arguments.extend(settings.into_iter().flat_map(|setting| ["-c".to_owned(), setting]));
        if !provider.model.is_empty() {
            arguments.push(format!("--model={}", provider.model));
        }
        // Codex always sends a schema as strict, so any other goes into the instructions.
        let schema = outgoing.schema().filter(|_| dialect.mode == Structured::JsonSchema);
        let schema = schema.and_then(|schema| strict(schema, Rules::OpenAi));
        let instructions =
            outgoing.instructions(if schema.is_some() { Structured::JsonSchema } else { Structured::Prompt });
        let stdin = format!("{instructions}\n\n{}", outgoing.in_one_text());
        let pictures: Vec<_> = outgoing.shown_pictures().collect();
        json!({"arguments": arguments, "instructions": INSTRUCTIONS, "stdin": stdin.trim(), "schema": schema, "pictures": pictures})
    }

    pub async fn generate(
        &self,
        _entered: &Entry,
        provider: &Provider,
        key: Option<&Key>,
        (request, pictures): (&Value, &Pictures),
        received: &mut Received,
        on_progress: &mut (dyn FnMut(&Incoming) + Send),
    ) -> Result<(), Fault> {
        // A working directory of its own, so that Codex finds no project to read.
        let folder = tempfile::tempdir().storage("create a folder for Codex CLI")?;
        let mut command = command(&self.path);
        command
            .args(items(&request["arguments"]).map(text))
            .current_dir(folder.path())
            .envs(self.network.iter().cloned());
        let file = |name: &str, content: &[u8]| {
            let path = folder.path().join(name);
            std::fs::write(&path, content).storage("write a file for Codex CLI").map(|()| path.display().to_string())
        };
        let instructions = file("instructions.md", text(&request["instructions"]).as_bytes())?;
        command.args(["-c", &format!("model_instructions_file={}", json!(instructions))]);
        if let Some(catalog) = &self.catalog {
            let catalog = file("models.json", catalog.to_string().as_bytes())?;
            command.args(["-c", &format!("model_catalog_json={}", json!(catalog))]);
        }
        if !request["schema"].is_null() {
            command.args(["--output-schema", &file("schema.json", request["schema"].to_string().as_bytes())?]);
        }
        for (number, picture) in (1..).zip(items(&request["pictures"])) {
            let name = format!("{number}.{}", text(&picture["media_type"]).trim_start_matches("image/"));
            file(&name, pictures.get(text(&picture["blob"]["sha256"])).map_or(&[], Vec::as_slice))?;
            // Codex shows the model the path, and that of the folder would change with each turn.
            command.arg(format!("--image={name}"));
        }
        command.arg("-").env(KEY_VARIABLE, key.map_or("none", Key::expose));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, _family) = spawn_family(&mut command).map_err(|cause| {
            Failure::new(
                Code::ProviderUnreachable,
                format!("Codex CLI does not start: {cause}."),
                "Try `codex --version` in a terminal.",
            )
        })?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Failure::internal("Codex CLI has no pipes").into());
        };
        received.may_be_billed = true;
        let mut complaints = Vec::new();
        let mut stderr = stderr.take(LARGEST_REPLY as u64);
        // A Codex that exits without reading says why on its standard error.
        let write = async move { stdin.write_all(text(&request["stdin"]).as_bytes()).await };
        let read = async {
            let mut lines = BufReader::new(stdout.take(LARGEST_REPLY as u64)).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                received.raw.extend([line.as_bytes(), b"\n"].concat());
                read_event(&mut received.reply, &serde_json::from_str(&line).unwrap_or_default());
                on_progress(&received.reply);
            }
        };
        let _ = tokio::join!(write, read, stderr.read_to_end(&mut complaints));
        let succeeded = child.wait().await.is_ok_and(|status| status.success());

        let said = match &received.reply.cutoff {
            Some(Cutoff::Failed(error)) => text(error).to_owned(),
            _ if received.reply.closed => return Ok(()),
            _ if succeeded || !received.raw.is_empty() => {
                return Err(Fault { transient: false, ..errors::unfinished(provider) });
            }
            _ => String::from_utf8_lossy(&complaints).into_owned(),
        };
        let said = key.map_or(said.clone(), |key| key.redact(&said));
        let Fault { mut failure, objection, window, .. } = errors::classify(provider, None, &said);
        if said.contains("error sending request") || said.contains("Connection failed") {
            (failure.code, failure.hint) =
                (Code::ProviderUnreachable, "Check the network, and the proxy under Settings → Network.".to_owned());
        } else if said.contains("max_output_tokens") {
            failure.code = Code::OutputTruncated;
        } else if said.contains("stream disconnected") {
            failure.code = Code::StreamIncomplete;
        } else if received.raw.is_empty() && failure.code == Code::ProviderError {
            failure.hint =
                "Scientific Agent is made for Codex CLI 0.177. Check the version with `codex --version`.".to_owned();
        } else if failure.code == Code::ProviderAuth && provider.base_url.is_none() {
            failure.hint = "Run `codex login` in a terminal.".to_owned();
        }
        received.may_be_billed = !received.raw.is_empty()
            && matches!(
                failure.code,
                Code::ProviderError | Code::StreamIncomplete | Code::OutputTruncated | Code::OutputRefused
            );
        // Codex has retried by itself already.
        Err(Fault { objection, window, ..failure.into() })
    }
}

/// `error` events and items are left alone: they are also used for warnings and reconnections.
fn read_event(reply: &mut Incoming, event: &Value) {
    match text(&event["type"]) {
        "item.completed" if event["item"]["type"] == "agent_message" => {
            reply.text = text(&event["item"]["text"]).to_owned();
        }
        "turn.completed" => {
            let usage = |name: &str| count(&event["usage"][name]).unwrap_or(0);
            let tokens = Tokens {
                input: usage("input_tokens"),
                output: usage("output_tokens"),
                cached: usage("cached_input_tokens"),
                reasoning: usage("reasoning_output_tokens"),
            };
            reply.counted = Some(Counted { tokens, cache_written: usage("cache_write_input_tokens") });
            reply.closed = true;
        }
        "turn.failed" => reply.cutoff = Some(Cutoff::Failed(event["error"]["message"].clone())),
        _ => {}
    }
}

/// npm's launcher starts the real program as its child, which killing the launcher alone would leave running.
fn spawn_family(command: &mut Command) -> std::io::Result<(Child, Family)> {
    let mut family = Family::prepare(command.as_std_mut())?;
    let child = command.spawn()?;
    child.id().map_or(Ok(()), |id| family.adopt(id))?;
    Ok((child, family))
}
