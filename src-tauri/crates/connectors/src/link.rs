//! A connection to a connector. Each call has its own, so no program is left running between two.

use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use host::{Folders, Variables};
use providers::Key;
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{Peer, RoleClient, ServiceError, ServiceExt};
use study::{Code, Failure, Result, StorageContext, excerpt};
use tokio::time::timeout;
use url::Url;

use crate::settings::Connector;

/// A launcher such as npx may have to download the server first.
const TIME_TO_CONNECT: Duration = Duration::from_secs(120);
const TIME_TO_ANSWER: Duration = Duration::from_secs(600);
const LARGEST_MESSAGE: usize = 64 << 20;
const QUOTED_BYTES: usize = 400;
/// All that a program inherits, beside the proxy's. The runtime's other variables may hold providers' keys.
const INHERITED: &str = "HOME LANG LOGNAME PATH SHELL TMPDIR USER \
                         APPDATA LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

type Service = RunningService<RoleClient, ClientConfig>;

pub(crate) struct Link<'a> {
    pub folders: &'a Folders,
    pub variables: &'a Variables,
    pub connector: &'a Connector,
    pub key: Option<Key>,
}

/// Why it failed, in the library's words or the connector's own.
type Cause = String;

fn client() -> ClientConfig {
    ClientConfig::new(Default::default(), Implementation::new("scientific-agent", env!("CARGO_PKG_VERSION")))
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

impl Link<'_> {
    pub fn without_the_key(&self, text: &str) -> String {
        self.key.as_ref().map_or_else(|| text.to_owned(), |key| key.redact(text))
    }

    pub async fn ask<T, Answer>(&self, request: impl FnOnce(Peer<RoleClient>) -> Answer) -> Result<T>
    where
        Answer: Future<Output = Result<T, ServiceError>>,
    {
        const ACTION: &str = "start a connector";
        let (url, folder) = (self.connector.checked()?, tempfile::tempdir().storage(ACTION)?);
        let mut stderr = tempfile::tempfile().storage(ACTION)?;
        let its_stderr = stderr.try_clone().storage(ACTION)?;
        let outcome = async {
            let connecting = async {
                match &url {
                    Some(url) => self.over_http(url).await,
                    None => self.over_stdio(folder.path(), its_stderr).await,
                }
            };
            let late = |limit: Duration| format!("it did not answer within {} s", limit.as_secs());
            let service = timeout(TIME_TO_CONNECT, connecting).await.map_err(|_| late(TIME_TO_CONNECT))??;
            let answer = timeout(TIME_TO_ANSWER, request(service.peer().clone())).await;
            drop(service.cancel().await);
            answer.map_err(|_| late(TIME_TO_ANSWER))?.map_err(|cause| cause.to_string())
        };
        outcome.await.map_err(|cause: Cause| {
            let mut printed = Vec::new();
            // Enough that a key is whole when it is taken out.
            let start = stderr.metadata().map_or(0, |file| file.len()).saturating_sub(64 << 10);
            drop(stderr.seek(SeekFrom::Start(start)).and_then(|_| stderr.read_to_end(&mut printed)));
            let printed = self.without_the_key(String::from_utf8_lossy(&printed).trim());
            let end = &printed[printed.ceil_char_boundary(printed.len().saturating_sub(QUOTED_BYTES))..];
            let end = if end.is_empty() { String::new() } else { format!(" It printed: {end}") };
            let cause = excerpt(&self.without_the_key(&cause), 600);
            let message =
                format!("The connector {} failed: {}.{end}", self.connector.name, cause.trim_end_matches('.'));
            Failure::new(
                Code::ConnectorFailed,
                message,
                "Check its command or address, and its key, under Settings → MCP.",
            )
        })
    }

    async fn over_stdio(&self, folder: &std::path::Path, stderr: std::fs::File) -> Result<Service, Cause> {
        let server = &self.connector.server;
        let mut command = tokio::process::Command::new(&server.command[0]);
        let network = Variables::NETWORK.into_iter().flat_map(|name| [name.to_owned(), name.to_lowercase()]);
        let inherited = INHERITED.split_whitespace().map(str::to_owned).chain(network);
        command.args(&server.command[1..]).current_dir(folder).env_clear();
        command.envs(inherited.filter_map(|name| Some((name.clone(), self.variables.get(&name)?))));
        command.envs(&server.variables).envs(server.key_name.as_ref().zip(self.key.as_ref().map(Key::expose)));
        let child = TokioChildProcess::builder(command).stderr(stderr).max_line_length(LARGEST_MESSAGE).spawn();
        let (child, _) = child.map_err(|cause| format!("{} cannot be started: {cause}", server.command[0]))?;
        client().serve(child).await.map_err(|cause| cause.to_string())
    }

    async fn over_http(&self, url: &Url) -> Result<Service, Cause> {
        let connection = host::network::connect(self.folders, self.variables, url).await.map_err(|it| it.message)?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .max_sse_event_size(LARGEST_MESSAGE)
            .max_json_response_size(LARGEST_MESSAGE);
        match (&self.key, &self.connector.server.key_name) {
            (Some(key), Some(header)) => {
                let (name, value) =
                    header.parse().ok().zip(key.expose().parse().ok()).ok_or("its header is invalid")?;
                config.custom_headers.insert(name, value);
            }
            (key, _) => config.auth_header = key.as_ref().map(|key| key.expose().to_owned()),
        }
        let transport = StreamableHttpClientTransport::with_client(connection.client.clone(), config);
        client().serve(transport).await.map_err(|cause| match cause {
            cause if cause.is_authorization_required() => "it wants a key that it accepts".to_owned(),
            ClientInitializeError::TransportError { error, .. } => {
                match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
                    Some(StreamableHttpError::Client(unsent)) if unsent.status().is_none() => {
                        connection.explain(unsent).message
                    }
                    _ => error.error.to_string(),
                }
            }
            cause => cause.to_string(),
        })
    }
}
