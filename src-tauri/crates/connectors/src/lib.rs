//! Connectors: the MCP servers that the user has added. All that one of them says is untrusted, and is bounded here.

mod link;
mod settings;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use host::{Folders, Settings, Variables};
use providers::{Key, Keyring};
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Map, Value, json};
use study::{Code, Failure, Result, excerpt};

use self::link::Link;
pub use self::settings::{Connector, ConnectorSettings, ConnectorTool, NewConnector, Server};

const MOST_TOOLS: usize = 200;
const LONGEST_DESCRIPTION: usize = 2000;
const LARGEST_SCHEMA: usize = 16 << 10;

/// Reads the settings anew each time.
pub struct Connectors {
    folders: Folders,
    settings: Settings,
    keyring: Keyring,
}

#[derive(Default)]
pub struct Returned {
    pub text: String,
    /// Its pictures, sounds and resources.
    pub files: Vec<Vec<u8>>,
    pub is_error: bool,
}

impl Connectors {
    pub fn new(folders: &Folders) -> Self {
        Self { folders: folders.clone(), settings: Settings::new(folders), keyring: Keyring::new(folders) }
    }

    pub fn list(&self) -> Result<Vec<Connector>> {
        Ok(self.settings.read::<ConnectorSettings>()?.0)
    }

    pub fn get(&self, name: &str) -> Result<Connector> {
        self.settings.read::<ConnectorSettings>()?.find(name).cloned()
    }

    /// It is saved only if it lists its tools.
    pub async fn add(
        &self,
        NewConnector { name, server, key }: NewConnector,
        variables: &Variables,
    ) -> Result<Connector> {
        let key = key.as_deref().map(Key::new).transpose()?;
        let mut connector = Connector { name, server, has_key: key.is_some(), tools: Vec::new() };
        let check_name = |all: &[Connector], name: &str| match all.iter().any(|it| it.name == name) {
            true => Err(Failure::invalid_request(format!("There is a connector {name} already."), "Remove it first.")),
            false => Ok(()),
        };
        check_name(&self.list()?, &connector.name)?;
        let link = Link { folders: &self.folders, variables, connector: &connector, key: key.clone() };
        connector.tools = tools_of(&link).await?;
        if let Some(key) = key {
            self.keyring.write(&connector, key).await?;
        }
        self.settings.update(|all: &mut ConnectorSettings| {
            check_name(&all.0, &connector.name)?;
            all.0.push(connector.clone());
            Ok(connector)
        })
    }

    /// Lists its tools anew. One that now describes itself otherwise needs approval again.
    pub async fn test(&self, name: &str, variables: &Variables) -> Result<Connector> {
        let mut tools = tools_of(&self.link(&self.get(name)?, variables).await?).await?;
        self.settings.update(|all: &mut ConnectorSettings| {
            let connector = all.find(name)?;
            for tool in &mut tools {
                let is_the_same =
                    |old: &ConnectorTool| old.description == tool.description && old.parameters == tool.parameters;
                tool.allowed = connector.tool(&tool.name).is_ok_and(|old| old.allowed && is_the_same(old));
            }
            connector.tools = tools;
            Ok(connector.clone())
        })
    }

    pub fn allow(&self, name: &str, tool: &str, allowed: bool) -> Result<Connector> {
        self.settings.update(|all: &mut ConnectorSettings| {
            let connector = all.find(name)?;
            connector.tool(tool)?;
            connector.tools.iter_mut().filter(|it| it.name == tool).for_each(|it| it.allowed = allowed);
            Ok(connector.clone())
        })
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        let connector = self.get(name)?;
        self.settings.update(|all: &mut ConnectorSettings| {
            all.0.retain(|it| it.name != name);
            Ok(())
        })?;
        self.forget_key(&connector).await;
        Ok(())
    }

    /// The caller has the user's approval.
    pub async fn call(
        &self,
        connector: &Connector,
        tool: &str,
        arguments: Map<String, Value>,
        variables: &Variables,
    ) -> Result<Returned> {
        let link = self.link(connector, variables).await?;
        let call = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        Ok(returned(link.ask(|peer| async move { peer.call_tool(call).await }).await?, &link))
    }

    async fn link<'a>(&'a self, connector: &'a Connector, variables: &'a Variables) -> Result<Link<'a>> {
        let missing = || {
            let message = format!("The keyring has no key for the connector {} as it is set now.", connector.name);
            Failure::new(
                Code::CredentialNotFound,
                message,
                "Unlock the keyring, or remove the connector and add it again.",
            )
        };
        let key = if connector.has_key { Some(self.keyring.read(connector).await?.ok_or_else(missing)?) } else { None };
        Ok(Link { folders: &self.folders, variables, connector, key })
    }

    /// For a data directory that is being moved: keys in the keyring are bound to its path.
    pub async fn copy_keys_to(&self, to: &Folders) -> Result<()> {
        for connector in self.list()?.iter().filter(|it| it.has_key) {
            if let Some(key) = self.keyring.read(connector).await? {
                Keyring::new(to).write(connector, key).await?;
            }
        }
        Ok(())
    }

    pub async fn forget_keys(&self) {
        for connector in self.list().unwrap_or_default() {
            self.forget_key(&connector).await;
        }
    }

    /// A keyring that has gone away must not keep a connector from being removed.
    async fn forget_key(&self, connector: &Connector) {
        if connector.has_key
            && let Err(failure) = self.keyring.delete(connector).await
        {
            tracing::warn!("the key of the connector {} stays in the keyring: {failure}", connector.name);
        }
    }
}

async fn tools_of(link: &Link<'_>) -> Result<Vec<ConnectorTool>> {
    let listed = link.ask(|peer| async move { peer.list_all_tools().await }).await?;
    // The protocol's own rule for a name, which keeps sentences out of it.
    let is_a_name = |name: &str| {
        (1..=128).contains(&name.len()) && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-./".contains(it))
    };
    let tools = listed.into_iter().filter(|tool| is_a_name(&tool.name)).take(MOST_TOOLS).map(|tool| {
        let schema = Some(link.without_the_key(&json!(*tool.input_schema).to_string()));
        let schema = schema.filter(|it| it.len() <= LARGEST_SCHEMA).and_then(|it| serde_json::from_str(&it).ok());
        ConnectorTool {
            name: tool.name.into_owned(),
            description: excerpt(&link.without_the_key(&tool.description.unwrap_or_default()), LONGEST_DESCRIPTION),
            parameters: schema.unwrap_or(json!({"type": "object"})),
            allowed: false,
        }
    });
    Ok(tools.collect())
}

fn returned(result: CallToolResult, link: &Link) -> Returned {
    let (mut texts, mut files) = (Vec::new(), Vec::new());
    let decoded = |base64: String| STANDARD.decode(base64).ok();
    for block in result.content {
        match block {
            ContentBlock::Text(it) => texts.push(it.text),
            ContentBlock::Image(it) => files.extend(decoded(it.data)),
            ContentBlock::Audio(it) => files.extend(decoded(it.data)),
            ContentBlock::Resource(it) => match it.resource {
                ResourceContents::BlobResourceContents { blob, .. } => files.extend(decoded(blob)),
                ResourceContents::TextResourceContents { text, .. } => {
                    files.push(text.clone().into_bytes());
                    texts.push(text);
                }
                _ => {}
            },
            other => texts.push(json!(other).to_string()),
        }
    }
    // A server should repeat it as text, and not all do.
    texts.extend(result.structured_content.filter(|_| texts.is_empty()).map(|it| it.to_string()));
    let clean = |file: Vec<u8>| {
        String::from_utf8(file).map_or_else(|it| it.into_bytes(), |it| link.without_the_key(&it).into())
    };
    Returned {
        text: link.without_the_key(&texts.join("\n")),
        files: files.into_iter().map(clean).collect(),
        is_error: result.is_error == Some(true),
    }
}
