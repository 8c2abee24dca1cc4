//! The versions in use, and whether a newer one is offered. Nothing is asked unless the user asks.

use std::time::Duration;

use host::{Section, Variables};
use jobs::Environments;
use semver::Version;
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};
use url::Url;
use utoipa::ToSchema;

use crate::Operations;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_OFFER: usize = 64 << 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Updates {
    /// The address of an `Offer`.
    source: Option<Url>,
}

impl Section for Updates {
    const NAME: &'static str = "updates";
}

#[derive(Deserialize)]
struct Offer {
    version: String,
    url: Url,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Versions {
    pub runtime: String,
    /// That of the jobs' environment, once the first study has built it.
    pub python: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum UpdateStatus {
    /// No source is configured.
    Unavailable,
    Current,
    Outdated,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UpdateCheck {
    pub status: UpdateStatus,
    pub message: String,
    /// Where the newer version is to be had.
    pub url: Option<String>,
}

impl Operations {
    pub fn versions(&self) -> Versions {
        let environment = Environments::new(&self.services.folders).ready(&[]);
        Versions { runtime: VERSION.to_owned(), python: environment.map(|it| it.python_version) }
    }

    pub async fn check_for_updates(&self, variables: &Variables) -> Result<UpdateCheck> {
        let Some(source) = self.services.settings.read::<Updates>()?.source else {
            let message = "Checking for updates is unavailable, because no update source is configured.".to_owned();
            return Ok(UpdateCheck { status: UpdateStatus::Unavailable, message, url: None });
        };
        let Offer { version, url } = self.fetch_offer(source, variables).await?;
        let offered = Version::parse(&version).map_err(|cause| unusable(format!("its version is wrong: {cause}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(unusable("its url is not a web address"));
        }
        Ok(if offered.cmp_precedence(&Version::parse(VERSION).map_err(Failure::internal)?).is_gt() {
            let message = format!("Version {offered} is available. This is {VERSION}.");
            UpdateCheck { status: UpdateStatus::Outdated, message, url: Some(url.into()) }
        } else {
            UpdateCheck { status: UpdateStatus::Current, message: format!("{VERSION} is up to date."), url: None }
        })
    }

    async fn fetch_offer(&self, source: Url, variables: &Variables) -> Result<Offer> {
        let connection = host::network::connect(&self.services.folders, variables, &source).await?;
        let lost = |error| Failure { code: Code::UpdateCheckFailed, ..connection.explain(&error) };
        let mut reply = connection.client.get(source).timeout(PATIENCE).send().await.map_err(lost)?;
        if !reply.status().is_success() {
            return Err(unusable(format!("it answered {}", reply.status())));
        }
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(lost)? {
            body.extend(chunk);
            if body.len() > LARGEST_OFFER {
                return Err(unusable("its answer is over 64 KiB"));
            }
        }
        serde_json::from_slice(&body).map_err(unusable)
    }
}

fn unusable(cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        Code::UpdateCheckFailed,
        format!("The update source cannot be used: {cause}."),
        "updates.source in settings.json must be the address of JSON with a version and a url.",
    )
}
