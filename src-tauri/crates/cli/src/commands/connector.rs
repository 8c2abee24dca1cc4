//! `connector`: the MCP servers whose tools the agent may call.

use clap::{Args, Subcommand};
use client::Client;
use connectors::{Connector, NewConnector, Server};
use serde_json::json;
use study::{Failure, Result, excerpt};

use super::auth::read_key;
use crate::session::Session;
use crate::{Exit, show};

#[derive(Subcommand)]
pub enum Command {
    /// Add one by its command or its URL, and list its tools
    Add(Add),
    /// Show the connectors, and which tools need no approval
    List,
    /// Reach one, and list its tools anew
    Test { name: String },
    /// Let the calls of one tool go out without approval
    Allow { name: String, tool: String },
    /// Have the calls of one tool wait for approval again
    Revoke { name: String, tool: String },
    /// Remove one, with its key
    Remove { name: String },
}

#[derive(Args)]
pub struct Add {
    name: String,
    /// The address of a server that speaks streamable HTTP
    #[arg(long, conflicts_with = "command", required_unless_present = "command")]
    url: Option<String>,
    /// Read its key from standard input, for the keyring
    #[arg(long)]
    api_key_stdin: bool,
    /// The variable or the header that gets the key. Left out, HTTP sends it as a bearer token
    #[arg(long, value_name = "NAME", requires = "api_key_stdin")]
    key_name: Option<String>,
    /// A further variable for the program, stored in plain text; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    variable: Vec<String>,
    /// The program and its arguments, with full paths. It runs outside the sandbox
    #[arg(last = true)]
    command: Vec<String>,
}

impl Add {
    fn connector(self) -> Result<NewConnector> {
        let Self { name, url, api_key_stdin, key_name, variable, mut command } = self;
        // The runtime has another working folder, and may have another PATH.
        if let Some(program) = command.first_mut()
            && let Ok(found) = which::which(&program)
        {
            *program = found.display().to_string();
        }
        let pair = |text: &String| {
            let pair = text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
            pair.ok_or_else(|| Failure::invalid_request(format!("{text:?} has no value."), "Write NAME=VALUE."))
        };
        let server = Server { command, variables: variable.iter().map(pair).collect::<Result<_>>()?, url, key_name };
        Ok(NewConnector { name, server, key: api_key_stdin.then(|| read_key(true)).transpose()? })
    }
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let (client, output) = (session.connect()?, session.output);
        let route = |name: &str| format!("/connectors/{}", Client::encode(name));
        let allow = |name: &str, tool: String, allowed: bool| {
            client.post(&format!("{}/allow", route(name)), &json!({"tool": tool, "allowed": allowed}))
        };
        let connector: Connector = match self {
            Self::Add(add) => client.post("/connectors", &add.connector()?)?,
            Self::Test { name } => client.post(&format!("{}/test", route(&name)), &())?,
            Self::Allow { name, tool } => allow(&name, tool, true)?,
            Self::Revoke { name, tool } => allow(&name, tool, false)?,
            Self::List => {
                let items: Vec<Connector> = client.list("/connectors")?;
                let all = Some(items.iter().map(in_words).collect::<Vec<_>>().join("\n\n")).filter(|it| !it.is_empty());
                output.result(&json!({"items": items}), || all.unwrap_or("There is no connector.".to_owned()));
                return Ok(Exit::Done);
            }
            Self::Remove { name } => {
                client.delete::<()>(&route(&name))?;
                output.result(&json!({"ok": true}), || format!("{name} is removed."));
                return Ok(Exit::Done);
            }
        };
        output.result(&connector, || in_words(&connector));
        Ok(Exit::Done)
    }
}

fn in_words(Connector { name, server, has_key, tools }: &Connector) -> String {
    let place = server.url.clone().unwrap_or_else(|| server.command.join(" "));
    let rows = tools.iter().map(|tool| {
        let approval = if tool.allowed { "not needed" } else { "each call" };
        [tool.name.clone(), approval.to_owned(), excerpt(&tool.description, 70)]
    });
    let key = if *has_key { ", with a key in the keyring" } else { "" };
    format!("{name}: {place}{key}\n{}", show::table(["Tool", "Approval", "Does"], rows))
}
