//! Proxies and certificates. Both are read anew for each request, so a change needs no restart.

mod bridge;
mod certificates;
mod public;
#[cfg(target_os = "linux")]
#[path = "system_linux.rs"]
mod system;
#[cfg(not(target_os = "linux"))]
#[path = "system_native.rs"]
mod system;
mod way;

use std::error::Error;
use std::ffi::OsString;
use std::time::Duration;

use reqwest::redirect::Policy;
use study::{Code, Failure, Result};
use url::Url;

pub use certificates::{Authority, import_authorities, imported_authorities, remove_authority};
pub use public::connect_to_public;
pub use way::{NetworkRoute, RouteSource, Way, is_loopback, way_to};

use crate::{Folders, Variables};

/// Covers the name lookup, the proxy's tunnel and the TLS handshake.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const TOO_LATE: &str = "no connection was made in time";
const MOST_REDIRECTS: usize = 10;

/// A client for one origin. It follows no redirect to another, so a key stays where it was sent.
pub struct Connection {
    pub client: reqwest::Client,
    pub way: Way,
    origin: String,
}

fn direct_client() -> reqwest::ClientBuilder {
    // An error only says that it is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let name = concat!("scientific-agent/", env!("CARGO_PKG_VERSION"));
    reqwest::Client::builder().user_agent(name).connect_timeout(CONNECT_TIMEOUT).no_proxy()
}

pub async fn connect(folders: &Folders, variables: &Variables, url: &Url) -> Result<Connection> {
    Connection::new(folders, variables, url, way_to(variables, url).await?)
}

impl Connection {
    pub fn new(folders: &Folders, variables: &Variables, url: &Url, way: Way) -> Result<Self> {
        Self::built(direct_client(), folders, variables, url, way)
    }

    fn built(
        builder: reqwest::ClientBuilder,
        folders: &Folders,
        variables: &Variables,
        url: &Url,
        way: Way,
    ) -> Result<Self> {
        let origin = url.origin().ascii_serialization();
        let home = url.origin();
        let mut builder = builder.redirect(Policy::custom(move |redirect| {
            if redirect.url().origin() == home && redirect.previous().len() < MOST_REDIRECTS {
                redirect.follow()
            } else {
                redirect.stop()
            }
        }));
        if let Some(proxy) = &way.proxy {
            builder =
                builder.proxy(reqwest::Proxy::all(proxy.clone()).map_err(|_| way.broken("it is not a proxy URL"))?);
        }
        builder = if way.proxy.iter().chain([url]).any(|url| url.scheme() == "https") {
            certificates::trust(builder, folders, variables)?
        } else {
            builder.tls_certs_only([])
        };
        let client = builder.build().map_err(|error| {
            Failure::new(
                Code::ProviderTls,
                format!("The trusted certificates cannot be loaded: {}", root_cause(&error)),
                "Install the system's CA certificates, or import one under Settings → Network.",
            )
        })?;
        Ok(Self { client, way, origin })
    }

    /// Says why a request got no reply: the certificate, the proxy or the server.
    pub fn explain(&self, error: &reqwest::Error) -> Failure {
        let (origin, cause) = (&self.origin, root_cause(error));
        if let Some(tls) = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            return certificates::explain(origin, tls);
        }
        let cause = if error.is_timeout() { TOO_LATE.to_owned() } else { cause };
        let Some(proxy) = self.way.shown_proxy() else {
            return self.first_hop_failed(&cause);
        };
        // The HTTP library tells a proxy's refusals apart only in words.
        let said = |words: &str| causes(error).any(|cause| cause.to_string().contains(words));
        if said("authorization required") || said("authentication") || said("credentials") {
            self.proxy_wants_password()
        } else if said("failed to create underlying connection")
            || (origin.starts_with("http:") && proxy.starts_with("http") && error.is_connect())
        {
            self.first_hop_failed(&cause)
        } else {
            let cause = if said("tunnel error: unsuccessful") { "the proxy opened no tunnel" } else { &cause };
            Failure::new(
                Code::ProviderUnreachable,
                format!("{origin} cannot be reached through the proxy {proxy}: {cause}."),
                "Check the address, the proxy's password, and that it allows this host. Settings → Network shows why it is used.",
            )
        }
    }

    /// Opens and closes a bare connection to the proxy or, if there is none, to the server.
    pub async fn reach(&self, url: &Url, patience: Duration) -> Result<()> {
        let hop = self.way.proxy.as_ref().unwrap_or(url);
        let address = format!("{}:{}", hop.host_str().unwrap_or_default(), hop.port_or_known_default().unwrap_or(1080));
        match tokio::time::timeout(patience, tokio::net::TcpStream::connect(address)).await {
            Ok(connected) => connected.map(drop).map_err(|cause| self.first_hop_failed(&cause.to_string())),
            Err(_) => Err(self.first_hop_failed(TOO_LATE)),
        }
    }

    fn first_hop_failed(&self, cause: &str) -> Failure {
        let (message, hint) = match self.way.shown_proxy() {
            Some(proxy) => (
                format!("The proxy {proxy} cannot be reached: {cause}. {}", self.way.reason),
                "Check that the proxy is running and that you are on its network, or remove the setting.",
            ),
            None => (
                format!("{} cannot be reached: {cause}. {}", self.origin, self.way.reason),
                "Check the address, that the server is running, and whether this network needs a proxy or a VPN.",
            ),
        };
        Failure::new(Code::ProviderUnreachable, message, hint)
    }

    pub fn proxy_wants_password(&self) -> Failure {
        Failure::new(
            Code::ProxyInvalid,
            format!(
                "The proxy {} wants a user name and a password that it accepts.",
                self.way.shown_proxy().unwrap_or_default()
            ),
            "Give them in the proxy's URL, as in HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT.",
        )
    }
}

/// An I/O error hides the error that it wraps from `source`.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    })
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// A download. It carries no key, so it follows redirects to other origins, each by its own way.
pub async fn get(folders: &Folders, variables: &Variables, url: &Url) -> Result<reqwest::Response> {
    let (mut url, mut redirects) = (url.clone(), 0);
    loop {
        let connection = connect(folders, variables, &url).await?;
        let response = connection.client.get(url.clone()).send().await.map_err(|error| connection.explain(&error))?;
        match redirect_target(&response) {
            Some(next) if redirects < MOST_REDIRECTS && (next.scheme() == "https" || url.scheme() == "http") => {
                (url, redirects) = (next, redirects + 1);
            }
            _ => return Ok(response),
        }
    }
}

pub fn redirect_target(response: &reqwest::Response) -> Option<Url> {
    let location = response.headers().get("location").filter(|_| response.status().is_redirection())?;
    response.url().join(location.to_str().ok()?).ok()
}

/// The variables that make a child process take the same way to `url` and trust the same authorities.
pub async fn child_variables(folders: &Folders, variables: &Variables, url: &Url) -> Result<Vec<(String, OsString)>> {
    let proxy = match way_to(variables, url).await?.proxy {
        Some(socks) if socks.scheme().starts_with("socks") => Some(bridge::to(&socks).await?),
        proxy => proxy,
    };
    let bypass: Vec<String> = way::variable(variables, "NO_PROXY")
        .map(|(_, hosts)| hosts)
        .into_iter()
        .chain(["localhost,127.0.0.0/8,::1".into()])
        .collect();
    let mut child = Vec::new();
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"] {
        let value = match (name, &proxy) {
            ("NO_PROXY", _) => bypass.join(","),
            (_, Some(proxy)) => proxy.to_string(),
            // The child may go on to other hosts, which the user's own variables may still cover.
            (_, None) => way::variable(variables, name).map(|(_, value)| value).unwrap_or_default(),
        };
        child.extend([(name.to_owned(), OsString::from(&value)), (name.to_lowercase(), value.into())]);
    }
    if let Some(bundle) = certificates::write_bundle(folders, variables)? {
        // In pip, an inherited REQUESTS_CA_BUNDLE would outrank every other setting.
        child.extend(["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"].map(|name| (name.to_owned(), bundle.clone().into())));
    }
    Ok(child)
}
