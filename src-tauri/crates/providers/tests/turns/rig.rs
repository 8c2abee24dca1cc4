//! A history, a ledger and a scripted provider, with the least of a loop around them.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use gate::{AssistantTurn, Briefing, ChatMessage, Class, MessagePart, Picture, Privacy, Tool};
use host::{Folders, Settings, Variables};
use parking_lot::Mutex;
use providers::{Book, CallResult, Ledger, Payer, Provider, Providers, Purse, Stops, TurnRequest};
use serde_json::{Value, json};
use study::{Allowance, Blob, Bound, Charge, Failure, LedgerLine, Result, Route, Spender};

/// A format and a model for each way of passing reasoning back, and one with none.
pub const SERVICES: [(&str, &str); 6] = [
    ("chat_completions", "plain"),
    ("chat_completions", "gemini-3"),
    ("chat_completions", "deepseek-v4"),
    ("chat_completions", "anthropic/claude-opus-5"),
    ("responses", "gpt-5.5"),
    ("anthropic_messages", "claude-opus-5"),
];
/// Every picture's bytes, in Base64.
pub const PICTURE: &str = "cGljdHVyZSBieXRlcyE=";

#[derive(Clone, Default)]
pub struct Lines(pub Arc<Mutex<Vec<LedgerLine>>>);

impl Book for Lines {
    fn spent_this_month(&self, _: &str) -> Result<f64> {
        Ok(self.0.lock().iter().filter_map(|line| line.charge.at_most_usd).sum())
    }

    fn charges_of(&self, _: &str, _: &str) -> Result<Vec<Charge>> {
        Ok(self.0.lock().iter().map(|line| line.charge.clone()).collect())
    }

    fn enter(&self, line: LedgerLine) -> BoxFuture<'_, Result<()>> {
        self.0.lock().push(line);
        Box::pin(async { Ok(()) })
    }

    fn amend(&self, id: String, charge: Option<Charge>) -> BoxFuture<'_, Result<()>> {
        self.0.lock().retain_mut(|line| line.id != id || charge.clone().map(|charge| line.charge = charge).is_some());
        Box::pin(async { Ok(()) })
    }
}

struct Unlimited;

impl Purse for Unlimited {
    fn cover(&self, _: Allowance, bound: Bound) -> BoxFuture<'_, Result<Bound>> {
        Box::pin(async move { Ok(bound) })
    }
}

pub struct Rig {
    server: Child,
    origin: String,
    folder: tempfile::TempDir,
    pub providers: Providers,
    pub lines: Lines,
    pub briefing: Briefing,
    pub history: Vec<ChatMessage>,
    pub preview: Mutex<Vec<String>>,
    pub stops: Stops,
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

fn folders(folder: &tempfile::TempDir) -> Folders {
    Folders { data: folder.path().to_owned(), cache: folder.path().to_owned() }
}

pub fn words(text: &str) -> MessagePart {
    MessagePart::text(&[Class::UserWords], text)
}

pub fn picture(name: &str) -> MessagePart {
    let blob = Blob { sha256: name.to_owned(), size: 14 };
    MessagePart::picture(&[Class::CellValues], Picture { blob, media_type: "image/png".to_owned() })
}

/// A reply that runs each of these cells.
pub fn running(text: &str, cells: &[&str]) -> Value {
    let calls: Vec<_> = cells.iter().map(|code| json!({"name": "run_code", "arguments": {"code": code}})).collect();
    json!({"turn": {"text": text, "calls": calls}})
}

impl Rig {
    /// Its provider is named `lab`.
    pub async fn new((format, model): (&str, &str)) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tests/scripted_provider.py");
        let python = if cfg!(windows) { "python" } else { "python3" };
        let mut server = Command::new(python).arg(script).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let tool =
            |name: &str, parameters| Tool { name: name.to_owned(), description: format!("Does {name}."), parameters };
        let code = json!({"code": {"type": "string"}, "seconds": {"type": "integer"}});
        let study = json!({"contract": {"$ref": "#/$defs/contract"}});
        let tools = vec![
            tool("run_code", json!({"type": "object", "properties": code, "required": ["code"]})),
            tool(
                "start_study",
                json!({"type": "object", "properties": study, "$defs": {"contract": {"type": "object"}}}),
            ),
        ];
        let folder = tempfile::tempdir().unwrap();
        let rig = Self {
            server,
            origin: format!("http://127.0.0.1:{port}"),
            providers: Providers::new(&folders(&folder)),
            folder,
            lines: Lines::default(),
            briefing: Briefing { system: vec![words("Be exact.")], tools },
            history: vec![ChatMessage::User { parts: vec![words("Weigh the penguins.")] }],
            preview: Mutex::default(),
            stops: Stops::default(),
        };
        rig.save(json!({"name": "lab", "format": format, "model": model})).await;
        rig
    }

    pub async fn save(&self, mut settings: Value) {
        settings["base_url"] = format!("{}/v1", self.origin).into();
        self.providers.save(serde_json::from_value::<Provider>(settings).unwrap().into()).await.unwrap();
    }

    pub async fn edit(&self, name: &str, value: Value) {
        let mut settings = json!(self.providers.get("lab").unwrap().provider);
        settings[name] = value;
        self.save(settings).await;
    }

    pub fn set_privacy(&self, privacy: Privacy) {
        Settings::new(&folders(&self.folder)).update(|stored| Ok(std::mem::replace(stored, privacy))).unwrap();
    }

    pub fn restart(&mut self) {
        self.providers = Providers::new(&folders(&self.folder));
    }

    fn agent() -> ureq::Agent {
        ureq::Agent::config_builder().proxy(None).build().into()
    }

    pub fn script(&self, what: &str, body: Value) {
        Self::agent().post(format!("{}/script/{what}", self.origin)).send_json(body).unwrap();
    }

    pub fn queue(&self, replies: impl IntoIterator<Item = Value>) {
        self.script("queue", replies.into_iter().collect());
    }

    pub fn seen(&self, what: &str) -> Vec<Value> {
        Self::agent().get(format!("{}/script/{what}", self.origin)).call().unwrap().body_mut().read_json().unwrap()
    }

    /// The requests since this was last asked.
    pub fn requests(&self) -> Vec<Value> {
        let requests = self.seen("requests");
        self.script("reset", json!({}));
        requests
    }

    pub fn request(&self) -> TurnRequest {
        let load = |blob: &Blob| match blob.sha256.as_str() {
            "lost" => Err(Failure::internal("It is gone.")),
            _ => Ok(b"picture bytes!".to_vec()),
        };
        self.providers.turn_request(Route::Reasoning, &self.briefing, &self.history, &load).unwrap()
    }

    pub async fn attempt(&self) -> CallResult<AssistantTurn> {
        let payer = Payer { ledger: &Ledger::new(self.lines.clone()), spender: Spender::ConnectionTest };
        let on_text = |text: &str| self.preview.lock().push(text.to_owned());
        self.providers
            .take_turn(&self.request(), &payer, &Unlimited, &Variables::default(), &on_text, &self.stops)
            .await
    }

    /// Takes a turn, stores it, and answers each call with `output`, and a turn without one as the user.
    pub async fn turn(&mut self, reply: Value, output: &[MessagePart]) -> AssistantTurn {
        self.queue([reply]);
        self.preview.lock().clear();
        let turn = self.attempt().await.answer.unwrap();
        self.store(&turn, output);
        turn
    }

    pub fn store(&mut self, turn: &AssistantTurn, output: &[MessagePart]) {
        let stored = serde_json::to_vec(&ChatMessage::Assistant(turn.clone())).unwrap();
        self.history.push(serde_json::from_slice(&stored).unwrap());
        for call in turn.calls() {
            let is_error = call.parsed_arguments().is_err();
            self.history.push(ChatMessage::ToolResult { call_id: call.id.clone(), parts: output.to_vec(), is_error });
        }
        if turn.calls().is_empty() {
            self.history.push(ChatMessage::User { parts: output.to_vec() });
        }
    }
}

/// One field of each of the values.
pub fn each<'a>(values: impl IntoIterator<Item = &'a Value>, field: &str) -> Value {
    values.into_iter().map(|value| value[field].clone()).collect()
}

pub fn messages(request: &Value) -> &[Value] {
    request["messages"].as_array().unwrap()
}

/// Whether each of the model's turns in a request came with reasoning.
pub fn with_reasoning(request: &Value) -> Vec<bool> {
    let turns = messages(request).iter().filter(|message| message["role"] == "assistant");
    turns.map(|turn| turn["reasoning"] != json!([])).collect()
}

pub fn assert_none_refused(requests: &[Value]) {
    assert_eq!(each(requests, "refusal"), json!(vec![Value::Null; requests.len()]));
}

pub fn assert_each_extends_the_last(requests: &[Value]) {
    let written = |request: &Value| {
        let body = &request["body"];
        format!("{}{}{}", body["tools"], body["system"], body.get("messages").unwrap_or(&body["input"]))
    };
    for pair in requests.windows(2) {
        let (earlier, later) = (written(&pair[0]), written(&pair[1]));
        assert!(later.starts_with(earlier.strip_suffix(']').unwrap()), "{earlier}\n{later}");
    }
}
