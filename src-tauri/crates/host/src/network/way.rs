//! Which proxy a URL goes through, and why: loopback, then the variables, then the system's settings.

use proxy_watch::{ProxyEndpoint, ProxyScheme, ProxyStep};
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};
use url::{Host, Url};
use utoipa::ToSchema;

use super::system;
use crate::Variables;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RouteSource {
    Loopback,
    Environment,
    Gnome,
    Portal,
    System,
    /// Nothing names a proxy.
    Default,
}

/// Has no `Debug`, since the proxy's URL may hold a password.
#[derive(Clone)]
pub struct Way {
    pub proxy: Option<Url>,
    pub source: RouteSource,
    pub reason: String,
}

/// A way as it is shown: without the proxy's user name and password.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct NetworkRoute {
    /// `None` for a direct connection.
    pub proxy: Option<String>,
    pub source: RouteSource,
    pub reason: String,
}

impl std::fmt::Display for NetworkRoute {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.proxy {
            Some(proxy) => write!(formatter, "Through {proxy}. {}", self.reason),
            None => write!(formatter, "Direct. {}", self.reason),
        }
    }
}

impl Way {
    pub(super) fn direct(source: RouteSource, reason: impl Into<String>) -> Self {
        Self { proxy: None, source, reason: reason.into() }
    }

    pub(super) fn unset() -> Self {
        Self::direct(RouteSource::Default, "No proxy is set for this address.")
    }

    pub(super) fn through(endpoint: ProxyEndpoint, source: RouteSource, reason: impl Into<String>) -> Result<Self> {
        let step = match endpoint.scheme_hint {
            Some(ProxyScheme::Https) => ProxyStep::Https(endpoint),
            Some(ProxyScheme::Socks4 | ProxyScheme::Socks4a) => ProxyStep::Socks4(endpoint),
            Some(ProxyScheme::Socks5 | ProxyScheme::Socks5h) => ProxyStep::Socks5(endpoint),
            _ => ProxyStep::Http(endpoint),
        };
        let way = Self { proxy: step.to_url(), source, reason: reason.into() };
        if way.proxy.is_none() { Err(way.broken("its host is not valid")) } else { Ok(way) }
    }

    /// The cause leaves out the address, which may hold a password in a form that nothing can mask.
    pub(super) fn parse(address: &str, source: RouteSource, reason: impl Into<String>) -> Result<Self> {
        match ProxyEndpoint::parse(address, 80) {
            Ok(endpoint) => Self::through(endpoint, source, reason),
            Err(_) => Err(Self::direct(source, reason).broken("it is not an HTTP, HTTPS or SOCKS address")),
        }
    }

    pub fn broken(&self, cause: &str) -> Failure {
        Failure::new(
            Code::ProxyInvalid,
            format!("{} That proxy cannot be used: {cause}.", self.reason),
            "Correct or remove the setting. A proxy is written as http://HOST:PORT or socks5h://HOST:PORT.",
        )
    }

    pub fn shown_proxy(&self) -> Option<String> {
        let proxy = self.proxy.as_ref()?;
        Some(format!("{}://{}", proxy.scheme(), &proxy[url::Position::BeforeHost..url::Position::AfterPort]))
    }

    pub fn shown(&self) -> NetworkRoute {
        NetworkRoute { proxy: self.shown_proxy(), source: self.source, reason: self.reason.clone() }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        // Servers print the unspecified address as their own, and connecting to it stays on this machine.
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => false,
    }
}

/// The spelling that is set, and its value. Lower case wins, as it does in curl.
pub(super) fn variable(variables: &Variables, name: &str) -> Option<(String, String)> {
    [name.to_lowercase(), name.to_owned()].into_iter().find_map(|name| variables.get(&name).map(|value| (name, value)))
}

/// An entry covers its host and the subdomains, with or without a leading `.` or `*.`, as in curl and GNOME.
pub(super) fn bypasses<'a>(entries: impl Iterator<Item = &'a str>, url: &Url) -> bool {
    let entries: Vec<&str> = entries.map(|entry| entry.trim_start_matches("*.").trim_start_matches('.')).collect();
    let entries: Vec<&str> = entries.into_iter().filter(|entry| !entry.is_empty()).collect();
    !entries.is_empty() && proxy_watch::parse::no_proxy(&entries.join(",")).matches_url(url)
}

pub async fn way_to(variables: &Variables, url: &Url) -> Result<Way> {
    if is_loopback(url) {
        return Ok(Way::direct(RouteSource::Loopback, "An address on this machine never goes through a proxy."));
    }
    if let Some((name, hosts)) = variable(variables, "NO_PROXY")
        && bypasses(hosts.split([',', ' ']), url)
    {
        return Ok(Way::direct(RouteSource::Environment, format!("{name} lists this host, so no proxy is used.")));
    }
    let for_scheme = if url.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    match variable(variables, for_scheme).or_else(|| variable(variables, "ALL_PROXY")) {
        Some((name, address)) => Way::parse(&address, RouteSource::Environment, format!("{name} names the proxy.")),
        None => system::way_to(url).await,
    }
}
