//! `provider`: the connections to models, their tests and their routes.

use clap::Subcommand;
use client::{Client, Page};
use providers::{
    Choice, ConnectionTest, KeySource, LocalServer, Provider, ProviderDraft, ProviderView, RouteSetting, Routes,
    StageStatus,
};
use serde_json::json;
use study::{Code, Failure, Pricing, Result, Route};

use super::provider_options::{Options, named};
use crate::session::Session;
use crate::{Exit, follow, show};

#[derive(Subcommand)]
pub enum Command {
    /// Add a provider. The first one serves every route
    Add {
        name: String,
        /// Take the format, address and mode of a service that `provider presets` lists
        #[arg(long)]
        preset: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Change a provider's settings
    Edit {
        name: String,
        #[command(flatten)]
        options: Options,
    },
    /// List the providers
    List,
    /// Remove a provider and its key
    Remove { name: String },
    /// Test a provider, or each choice of a route, stage by stage
    Test {
        #[arg(required_unless_present = "route", conflicts_with = "route")]
        name: Option<String>,
        /// reasoning, coding or summarising
        #[arg(long, value_parser = named::<Route>)]
        route: Option<Route>,
    },
    /// Ask a provider for its models
    Models { name: String },
    /// List the services that have a preset
    Presets,
    /// Look for model servers on this machine
    Discover {
        /// In place of the usual ports of Ollama, LM Studio, llama.cpp and vLLM
        #[arg(long)]
        port: Vec<u16>,
    },
    /// Show which provider serves each route
    Routes,
    /// Choose a route's provider and its fallbacks
    Route {
        /// reasoning, coding or summarising
        #[arg(value_parser = named::<Route>)]
        route: Route,
        provider: String,
        /// In place of the provider's own model
        #[arg(long)]
        model: Option<String>,
        /// Asked when the choice before it has failed
        #[arg(long, value_name = "PROVIDER[=MODEL]")]
        fallback: Vec<String>,
    },
}

pub fn path_of(name: &str) -> String {
    format!("/providers/{}", Client::encode(name))
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let key_variable = match &self {
            Self::Add { options, .. } | Self::Edit { options, .. } => options.auth_env.as_deref(),
            _ => None,
        };
        let (client, output) = (session.connect_with(key_variable)?, session.output);
        let find = |name: &str| client.get::<ProviderView>(&path_of(name)).map(|view| view.provider);
        let save = |draft: ProviderDraft| {
            let view: ProviderView = client.put(&path_of(&draft.provider.name), &draft)?;
            let next = format!("Next: scientific-agent provider test {}", view.provider.name);
            output.result(&view, || format!("{}\n{next}", providers_table(std::slice::from_ref(&view))));
            Ok::<_, Failure>(())
        };
        let list = |items: Vec<ProviderView>| output.result(&json!({"items": items}), || providers_table(&items));
        let show_routes = |routes: Routes| output.result(&routes, || routes_table(&routes));
        match self {
            Self::Add { name, preset, options } => {
                let mut provider = starting_point(&name, preset, &options)?;
                // Adding a name again replaces the connection. A cap must not vanish with it.
                if let Ok(old) = find(&name) {
                    (provider.monthly_cap_usd, provider.prices) = (old.monthly_cap_usd, old.prices);
                }
                save(options.applied_to(provider))?;
            }
            Self::Edit { name, options } => save(options.applied_to(find(&name)?))?,
            Self::List => list(client.list("/providers")?),
            Self::Remove { name } => {
                let remaining: Vec<ProviderView> = client.delete::<Page<_>>(&path_of(&name))?.items;
                if !remaining.is_empty() {
                    let unserved = providers::Providers::new(&session.folders).unserved_routes()?;
                    unserved
                        .iter()
                        .for_each(|it| output.note(&format!("{} Choose one with `provider route`.", it.message)));
                }
                list(remaining);
            }
            Self::Test { route: Some(route), .. } => {
                let setting = client.get::<Routes>("/routes")?.remove(&route).ok_or_else(|| {
                    Failure::new(
                        Code::ProviderNotConfigured,
                        "No provider serves this route.",
                        "Choose one with `provider route`.",
                    )
                })?;
                let test_choice = |choice: &Choice| {
                    let provider = find(&choice.provider)?;
                    test(&client, Provider { model: choice.model.clone().unwrap_or(provider.model), ..provider })
                };
                let tests = setting.choices().map(test_choice).collect::<Result<Vec<_>>>()?;
                let ok = tests.iter().all(|test| test.ok);
                output.result(&json!({"ok": ok, "items": tests}), || {
                    tests.iter().map(test_report).collect::<Vec<_>>().join("\n\n")
                });
                return Ok(if ok { Exit::Done } else { Exit::Otherwise });
            }
            Self::Test { name, .. } => {
                let test = test(&client, find(&name.unwrap_or_default())?)?;
                output.result(&test, || test_report(&test));
                return Ok(if test.ok { Exit::Done } else { Exit::Otherwise });
            }
            Self::Models { name } => {
                let items = client.post::<Page<String>>("/provider-setup/models", &find(&name)?)?.items;
                output.result(&json!({"items": items}), || items.join("\n"));
            }
            Self::Presets => {
                let items = providers::presets();
                let rows = items.iter().map(|it| {
                    [it.id.clone(), it.label.clone(), it.format.to_string(), it.base_url.clone().unwrap_or_default()]
                });
                output.result(&json!({"items": items}), || {
                    show::table(["Preset", "Service", "Format", "Base URL"], rows)
                });
            }
            Self::Discover { port } => {
                let items =
                    client.post::<Page<LocalServer>>("/provider-setup/local-servers", &json!({"ports": port}))?.items;
                output.result(&json!({"items": items}), || match items.as_slice() {
                    [] => "No model server answered on this machine.".to_owned(),
                    _ => show::table(["Base URL", "Models"], items.iter().map(local_server_row)),
                });
            }
            Self::Routes => show_routes(client.get("/routes")?),
            Self::Route { route, provider, model, fallback } => {
                let choice = |text: String| match text.split_once('=') {
                    Some((provider, model)) => Choice { provider: provider.to_owned(), model: Some(model.to_owned()) },
                    None => Choice { provider: text, model: None },
                };
                let setting = RouteSetting {
                    first: Choice { provider, model },
                    fallbacks: fallback.into_iter().map(choice).collect(),
                };
                show_routes(client.put(&format!("/routes/{}", spelled(route)), &setting)?);
            }
        }
        Ok(Exit::Done)
    }
}

/// Shows the stage that is under way. Ending the command ends the test.
fn test(client: &Client, provider: Provider) -> Result<ConnectionTest> {
    let spinner = follow::spinner();
    client.post_and_follow("/provider-setup/test-stream", &provider, |test: &ConnectionTest| {
        let running = test.stages.iter().find(|stage| stage.status == StageStatus::Running);
        running.inspect(|stage| spinner.set_message(stage.message.clone())).is_none()
    })
}

fn local_server_row(server: &LocalServer) -> [String; 2] {
    let models = if server.needs_key { "It lists them only for a key.".to_owned() } else { server.models.join(", ") };
    [server.base_url.clone(), models]
}

fn starting_point(name: &str, preset: Option<String>, options: &Options) -> Result<Provider> {
    let Some(id) = preset else {
        let hint = "Give --format with --base-url and --model, or --preset with --model.";
        return Ok(Provider::new(
            name,
            options.format.ok_or_else(|| Failure::invalid_request("A provider needs a format.", hint))?,
        ));
    };
    let preset = providers::presets().into_iter().find(|preset| preset.id == id);
    let preset = preset.ok_or_else(|| {
        Failure::invalid_request(format!("There is no preset {id}."), "`provider presets` lists them.")
    })?;
    Ok(Provider { base_url: preset.base_url, structured: preset.structured, ..Provider::new(name, preset.format) })
}

/// A name as the API spells it.
fn spelled(name: impl serde::Serialize) -> String {
    json!(name).as_str().unwrap_or_default().to_owned()
}

fn providers_table(items: &[ProviderView]) -> String {
    if items.is_empty() {
        return "There is no provider. `scientific-agent provider add` adds one.".to_owned();
    }
    let row = |ProviderView { provider, key_source, routes, charged_price, pricing, .. }: &ProviderView| {
        let price = format!("${} in, ${} out", charged_price.input, charged_price.output);
        [
            provider.name.clone(),
            provider.model.clone(),
            format!("{}, {}", provider.format, provider.structured),
            provider.base_url.clone().unwrap_or_default(),
            provider.auth_env.clone().filter(|_| *key_source == KeySource::Variable).unwrap_or(spelled(key_source)),
            match pricing {
                Pricing::Known => price,
                Pricing::Free => "free".to_owned(),
                Pricing::Assumed => format!("{price} (assumed)"),
            },
            routes.iter().map(spelled).collect::<Vec<_>>().join(", "),
        ]
    };
    show::table(["Name", "Model", "Format", "Base URL", "Key", "A million tokens", "Routes"], items.iter().map(row))
}

fn routes_table(routes: &Routes) -> String {
    let words = |Choice { provider, model }: &Choice| {
        model.as_ref().map_or(provider.clone(), |model| format!("{provider}={model}"))
    };
    let row = |(route, setting): (&Route, &RouteSetting)| {
        [spelled(route), words(&setting.first), setting.fallbacks.iter().map(words).collect::<Vec<_>>().join(", ")]
    };
    show::table(["Route", "Provider", "Fallbacks"], routes.iter().map(row))
}

fn test_report(test: &ConnectionTest) -> String {
    let rows = test.stages.iter().map(|stage| {
        let time = if stage.status == StageStatus::Skipped { String::new() } else { format!("{} ms", stage.ms) };
        let message = if stage.status == StageStatus::Failed { String::new() } else { stage.message.clone() };
        [spelled(stage.name).replace('_', " "), spelled(stage.status), time, message]
    });
    let verdict = match (test.code, &test.message, &test.hint) {
        (Some(code), Some(message), Some(hint)) => format!("{code}: {message}\n{hint}"),
        _ if test.calls_tools == Some(false) => "The connection works, but the model calls no tools.".to_owned(),
        _ => "The connection works.".to_owned(),
    };
    let offer = test.suggestion.map(|it| {
        let options = match it.tool_mode {
            Some(mode) => format!("--tool-mode {}", spelled(mode)),
            None => format!("--format {} --structured {}", it.format, it.structured),
        };
        format!("\nNext: scientific-agent provider edit {} {options}", test.provider)
    });
    let stages = show::table(["Stage", "Result", "Time", ""], rows);
    format!("{}  {}\n\n{stages}\n{verdict}{}", test.provider, test.model, offer.unwrap_or_default())
}
