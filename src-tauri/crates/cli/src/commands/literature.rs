//! `literature`: whether conversations may ask the services, and trying them.

use clap::{Args, Subcommand};
use papers::literature::{Access, LiteratureSettings, Service, ServiceTest, ServiceView};
use serde_json::json;
use study::{Failure, Result};

use super::auth::read_key;
use crate::session::Session;
use crate::{Exit, show};

const ROUTE: &str = "/settings/literature";
const KEY: &str = "/literature/openalex-key";

#[derive(Subcommand)]
pub enum Command {
    /// Show whether the services may be used, and where they are
    Show,
    /// Change that. What is left out stays as it is
    Set(Changes),
    /// Put a key for OpenAlex in the keyring. It then allows more searches in a day
    Login {
        /// Read the key from standard input
        #[arg(long)]
        api_key_stdin: bool,
    },
    /// Remove that key
    Logout,
    /// Ask the named services, or all that are used, for a fixed word
    Test { services: Vec<Service> },
}

#[derive(Args)]
pub struct Changes {
    /// With ask, each conversation asks at its first need
    #[arg(long, value_parser = ["ask", "on", "off"])]
    access: Option<String>,
    /// Use a service again: openalex, crossref, europepmc, arxiv or doi
    #[arg(long, value_name = "SERVICE")]
    with: Vec<Service>,
    /// Never ask a service
    #[arg(long, value_name = "SERVICE")]
    without: Vec<Service>,
    /// A mirror of a service. With no URL, its own address again
    #[arg(long, value_name = "SERVICE=URL")]
    url: Vec<String>,
    /// Sent to Crossref, which then allows more requests. Empty removes it
    #[arg(long)]
    email: Option<String>,
    /// The variable that holds a key for OpenAlex, in place of the keyring. Empty removes it
    #[arg(long, value_name = "VARIABLE")]
    openalex_key_env: Option<String>,
}

impl Changes {
    fn apply(self, settings: &mut LiteratureSettings) -> Result<()> {
        if let Some(access) = self.access {
            settings.access = serde_json::from_value(json!(access)).map_err(Failure::internal)?;
        }
        settings.without.retain(|service| !self.with.contains(service) && !self.without.contains(service));
        settings.without.extend(self.without);
        for given in &self.url {
            match given.split_once('=').unwrap_or((given, "")) {
                (name, "") => settings.urls.remove(&name.parse()?),
                (name, url) => settings.urls.insert(name.parse()?, url.to_owned()),
            };
        }
        for (stored, given) in
            [(&mut settings.email, self.email), (&mut settings.openalex_key_env, self.openalex_key_env)]
        {
            *stored = given.or(stored.take()).filter(|text| !text.is_empty());
        }
        Ok(())
    }
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let client = session.connect()?;
        let mut settings: LiteratureSettings = client.get(ROUTE)?;
        match self {
            Self::Show => {}
            Self::Set(changes) => {
                changes.apply(&mut settings)?;
                settings = client.put(ROUTE, &settings)?;
            }
            Self::Login { api_key_stdin } => settings = client.put(KEY, &json!({"key": read_key(api_key_stdin)?}))?,
            Self::Logout => settings = client.delete(KEY)?,
            Self::Test { mut services } => {
                if services.is_empty() {
                    services.extend(Service::ALL.into_iter().filter(|&service| settings.uses(service)));
                }
                let test = |service: &Service| client.post(&format!("/literature/services/{service}/test"), &());
                let items: Vec<ServiceTest> = services.iter().map(test).collect::<Result<_>>()?;
                let (ok, rows) = (
                    items.iter().all(|it| it.ok),
                    items.iter().map(|it| [it.service.title().to_owned(), in_words(it)]),
                );
                session.output.result(&json!({"ok": ok, "items": items}), || show::table(["Service", "Result"], rows));
                return Ok(if ok { Exit::Done } else { Exit::Otherwise });
            }
        }
        let access = match settings.access {
            Access::Ask => "Each conversation asks before it uses the literature services.",
            Access::On => "Conversations may use the literature services.",
            Access::Off => "Conversations may not use the literature services.",
        };
        let row = |it: ServiceView| [it.name.to_string(), if it.is_used { "yes" } else { "no" }.to_owned(), it.url];
        let table = show::table(["Service", "Used", "Address"], settings.views().into_iter().map(row));
        let key = match (&settings.openalex_key_env, &settings.openalex_key_origin) {
            (Some(variable), _) => format!("OpenAlex's key is in the variable {variable}."),
            (None, Some(origin)) => format!("The keyring has a key for OpenAlex at {origin}."),
            (None, None) => "OpenAlex has no key, and so allows few searches in a day.".to_owned(),
        };
        session.output.result(&settings, || format!("{access}\n{key}\n\n{table}"));
        Ok(Exit::Done)
    }
}

fn in_words(test: &ServiceTest) -> String {
    let passed = || format!("It answered in {} ms.", test.milliseconds);
    test.failure.as_ref().map_or_else(passed, |failure| format!("{} {}", failure.message, failure.hint))
}
