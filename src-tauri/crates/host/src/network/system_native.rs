//! The proxy settings of Windows and macOS, with PAC scripts run by the system itself.

use proxy_watch::pac::{PacPolicy, PacResolver};
use study::{Failure, Result};
use url::Url;

use super::way::{RouteSource, Way};

const REASON: &str = "The system's network settings name the proxy.";

pub async fn way_to(url: &Url) -> Result<Way> {
    let url = url.clone();
    let steps = tokio::task::spawn_blocking(move || {
        PacResolver::new(PacPolicy::new()).with_system_native()?.resolve_config(&proxy_watch::read()?, &url, None)
    });
    let steps = match steps.await.map_err(Failure::internal)? {
        Ok(steps) => steps,
        Err(proxy_watch::Error::Unsupported) => return Ok(Way::unset()),
        Err(error) => return Err(Way::direct(RouteSource::System, REASON).broken(&error.to_string())),
    };
    match steps.first().and_then(|step| step.endpoint()) {
        Some(endpoint) => Way::through(endpoint.clone(), RouteSource::System, REASON),
        None => Ok(Way::direct(RouteSource::System, "The system's network settings name no proxy for this address.")),
    }
}
