//! Checks what a study needs, by trying it, and says how to mend what fails.

use host::Variables;
use jobs::{Environments, SandboxSettings};
use providers::{Choice, RouteSetting};
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use crate::{Operations, config};

/// Stands for the package index when the system is asked for its proxy. It is not contacted.
const OUTSIDE: &str = "https://www.python.org/";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    /// Studies can run, with less than everything.
    Warning,
    Failed,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = DoctorCheck)]
pub struct Check {
    /// `configuration`, `credentials`, `providers`, `network`, `python`, `sandbox` or `storage`.
    pub name: String,
    pub status: CheckStatus,
    pub message: String,
    pub code: Option<Code>,
    /// The fix.
    pub hint: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Checkup {
    /// No check failed.
    pub ok: bool,
    pub checks: Vec<Check>,
}

impl Check {
    pub fn new(name: &str, outcome: Result<String>) -> Self {
        let name = name.to_owned();
        match outcome {
            Ok(message) => Self { name, status: CheckStatus::Passed, message, code: None, hint: None },
            Err(Failure { code, message, hint }) => {
                Self { name, status: CheckStatus::Failed, message, code: Some(code), hint: Some(hint) }
            }
        }
    }

    pub(crate) fn of_key(status: providers::KeyStatus) -> Self {
        let message = format!("{}: {}", status.provider, status.message);
        let hint = "Give the key again under Settings → Providers, or set its variable.";
        Self::new(
            "credentials",
            if status.ok { Ok(message) } else { Err(Failure::new(Code::CredentialNotFound, message, hint)) },
        )
    }

    fn warning(name: &str, failure: Failure) -> Self {
        Self { status: CheckStatus::Warning, ..Self::new(name, Err(failure)) }
    }
}

impl From<Vec<Check>> for Checkup {
    fn from(checks: Vec<Check>) -> Self {
        Self { ok: checks.iter().all(|check| check.status != CheckStatus::Failed), checks }
    }
}

impl Operations {
    /// Unless it is `offline`, it tests the connection to each model of a provider or a route.
    pub async fn doctor(&self, variables: &Variables, offline: bool) -> Checkup {
        let problems = config::validate(&self.services.folders);
        let mut checks: Vec<_> =
            problems.into_iter().map(|problem| Check::new("configuration", Err(problem))).collect();
        if checks.is_empty() {
            checks.push(Check::new("configuration", Ok("The settings are valid.".to_owned())));
            checks.extend(self.check_credentials(variables).await);
            checks.extend(self.check_providers(variables, offline).await);
        }
        checks.push(Check::new("network", self.check_network(variables).await));
        checks.push(self.check_python().await);
        checks.push(self.check_sandbox().await);
        checks.push(Check::new("storage", block_in_place(|| self.check_storage())));
        checks.into()
    }

    async fn check_credentials(&self, variables: &Variables) -> Vec<Check> {
        let statuses = match self.services.providers.key_statuses(variables).await {
            Ok(statuses) if statuses.is_empty() => {
                return vec![Check::new("credentials", Ok("None is needed yet.".to_owned()))];
            }
            Ok(statuses) => statuses,
            Err(failure) => return vec![Check::new("credentials", Err(failure))],
        };
        statuses.into_iter().map(Check::of_key).collect()
    }

    async fn check_providers(&self, variables: &Variables, offline: bool) -> Vec<Check> {
        let views = self.services.providers.list().unwrap_or_default();
        if views.is_empty() {
            let message = "No model is connected. Examples and written contracts run without one.";
            let hint = "Add one under Settings → Providers. In a terminal: `scientific-agent provider add`.";
            return vec![Check::warning("providers", Failure::new(Code::ProviderNotConfigured, message, hint))];
        }
        let routes = self.services.providers.routes().unwrap_or_default();
        let is_own_model = |it: &Choice| {
            views
                .iter()
                .any(|view| view.provider.name == it.provider && Some(&view.provider.model) == it.model.as_ref())
        };
        let mut choices: Vec<_> =
            views.iter().map(|it| Choice { provider: it.provider.name.clone(), model: None }).collect();
        for choice in routes.values().flat_map(RouteSetting::choices) {
            if !choices.contains(choice) && !is_own_model(choice) {
                choices.push(choice.clone());
            }
        }
        let tests: Vec<_> = choices.into_iter().map(|choice| self.check_model(choice, variables, offline)).collect();
        let outcomes = futures_util::future::join_all(tests).await.into_iter();
        let unserved = self.services.providers.unserved_routes().unwrap_or_default().into_iter().map(Err);
        outcomes.chain(unserved).map(|outcome| Check::new("providers", outcome)).collect()
    }

    async fn check_model(&self, first: Choice, variables: &Variables, offline: bool) -> Result<String> {
        let of_route = first.model.as_ref().map(|model| format!(", with a route's model {model}"));
        let name = format!("{}{}", first.provider, of_route.unwrap_or_default());
        if offline {
            return Ok(format!("{name}: set up, and not asked."));
        }
        let test = self.runtime.test_connection(self.services.providers.target(&first)?, variables, &|_| {}).await?;
        let Some(code) = test.code else { return Ok(format!("{name}: {} gave a valid answer.", test.model)) };
        Err(Failure::new(code, format!("{name}: {}", test.message.unwrap_or_default()), test.hint.unwrap_or_default()))
    }

    /// That the proxy's address and the certificates can be used, and that a proxy answers.
    async fn check_network(&self, variables: &Variables) -> Result<String> {
        let url = OUTSIDE.parse().map_err(Failure::internal)?;
        let connection = host::network::connect(&self.services.folders, variables, &url).await?;
        if connection.way.proxy.is_some() {
            connection.reach(&url, host::network::CONNECT_TIMEOUT).await?;
        }
        Ok(connection.way.shown().to_string())
    }

    async fn check_python(&self) -> Check {
        if let Some(environment) = Environments::new(&self.services.folders).ready(&[]) {
            return Check::new(
                "python",
                Ok(format!("The environment is ready, with Python {}.", environment.python_version)),
            );
        }
        if let Err(failure) = jobs::check_installer(&self.services.folders).await {
            return Check::new("python", Err(failure));
        }
        let hint = "The first study builds it, which needs the network. The example does so now. In a terminal: `scientific-agent example`.";
        Check::warning("python", Failure::new(Code::EnvironmentUnavailable, "The environment is not built yet.", hint))
    }

    async fn check_sandbox(&self) -> Check {
        let is_allowed = || self.services.settings.read::<SandboxSettings>().is_ok_and(|it| it.allow_unsandboxed);
        match jobs::try_sandbox(&self.services.folders).await {
            Err(failure) if failure.code == Code::SandboxUnavailable && is_allowed() => {
                let message = format!("{} Jobs run without one, as you have allowed.", failure.message);
                let hint = "Their verdicts are marked as not sealed. Settings → Sandbox can refuse them. In a terminal: `scientific-agent sandbox require`.";
                Check::warning("sandbox", Failure::new(failure.code, message, hint))
            }
            tried => Check::new(
                "sandbox",
                tried.map(|name| format!("A trial job ran under {name}, and could not see the data directory.")),
            ),
        }
    }

    fn check_storage(&self) -> Result<String> {
        let store = &self.services.store;
        store.blobs.check_room()?;
        if let Some(findings) = store.damage()? {
            let hint = "Restore a backup into a new data directory.";
            return Err(Failure::new(Code::StorageError, format!("The database is damaged: {findings}"), hint));
        }
        Ok(format!("The data directory is writable, and its database, of format {}, is sound.", store::FORMAT))
    }
}
