//! A connector as the settings hold it.

use host::Section;
use indexmap::IndexMap;
use providers::KeyHolder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::{Code, Failure, Result, is_plain_name, suggestion};
use url::Url;
use utoipa::ToSchema;

/// How a connector is reached: by a `command` or at a `url`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = ConnectorServer)]
pub struct Server {
    /// A program and its arguments. It runs as the user, outside the sandbox.
    pub command: Vec<String>,
    /// Further variables for that program. They are stored in plain text.
    pub variables: IndexMap<String, String>,
    /// Of a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// The program's variable that gets the key, or the request's header. Left out, HTTP sends it as a bearer token.
    pub key_name: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Connector {
    pub name: String,
    pub server: Server,
    /// In the keyring.
    pub has_key: bool,
    /// As it listed them when it was added or last tested.
    pub tools: Vec<ConnectorTool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ConnectorTool {
    pub name: String,
    pub description: String,
    #[schema(value_type = Object)]
    pub parameters: Value,
    /// Its calls need no approval.
    pub allowed: bool,
}

/// Its key goes to the keyring.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewConnector {
    pub name: String,
    pub server: Server,
    pub key: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ConnectorSettings(pub(crate) Vec<Connector>);

impl Section for ConnectorSettings {
    const NAME: &'static str = "connectors";
}

impl ConnectorSettings {
    pub(crate) fn find(&mut self, name: &str) -> Result<&mut Connector> {
        let hint = suggestion(name, self.0.iter().map(|it| it.name.as_str()));
        let missing = || Failure::new(Code::NotFound, format!("There is no connector {name}."), hint);
        self.0.iter_mut().find(|it| it.name == name).ok_or_else(missing)
    }
}

impl KeyHolder for Connector {
    fn account(&self) -> String {
        format!("connector {} {}", self.name, json!(self.server))
    }
}

impl Connector {
    pub fn tool(&self, name: &str) -> Result<&ConnectorTool> {
        self.tools.iter().find(|tool| tool.name == name).ok_or_else(|| {
            let hint = suggestion(name, self.tools.iter().map(|tool| tool.name.as_str()));
            Failure::new(Code::NotFound, format!("The connector {} has no tool {name}.", self.name), hint)
        })
    }

    /// Gives its URL, if it has one.
    pub(crate) fn checked(&self) -> Result<Option<Url>> {
        let refuse = |message: &str, hint: &str| Err(Failure::invalid_request(message, hint));
        let Server { command, variables, url, key_name } = &self.server;
        if !is_plain_name(&self.name) {
            return refuse("This cannot be the name of a connector.", "Use up to 64 letters, digits, - and _.");
        }
        if !variables.keys().chain(key_name).all(|name| is_plain_name(name)) {
            return refuse("That is not the name of a variable or a header.", "Use letters, digits, - and _.");
        }
        if command.is_empty() == url.is_none() || (url.is_some() && !variables.is_empty()) {
            return refuse("A connector has either a command, with its variables, or a URL.", "Give one of the two.");
        }
        let Some(url) = url else {
            return match self.has_key && key_name.is_none() {
                true => refuse("A program gets its key in a variable.", "Name that variable."),
                false => Ok(None),
            };
        };
        match Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme())) {
            None => refuse("That is not an http:// or https:// address.", "Write it as in https://example.org/mcp."),
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                refuse("The address holds a user name or a password.", "Give a key instead, which goes to the keyring.")
            }
            Some(url) if self.has_key && url.scheme() == "http" && !host::network::is_loopback(&url) => {
                refuse("The key would cross the network unencrypted.", "Use an https:// address.")
            }
            url => Ok(url),
        }
    }
}
