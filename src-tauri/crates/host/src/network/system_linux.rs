//! The proxy settings of a Linux desktop: GNOME's own, and the Portal for PAC scripts and other desktops.

use std::collections::HashMap;
use std::time::Duration;

use proxy_watch::{ProxyAuth, ProxyEndpoint, ProxyScheme};
use study::{Code, Failure, Result};
use tokio::time::timeout;
use url::Url;

use super::way::{RouteSource, Way, bypasses};

const SCHEMA: &str = "org.gnome.system.proxy";
const PATIENCE: Duration = Duration::from_secs(15);

pub async fn way_to(url: &Url) -> Result<Way> {
    let gnome = Gnome::read().await;
    let desktop = std::env::var("XDG_CURRENT_DESKTOP").unwrap_or_default();
    match gnome.text("mode").as_str() {
        "manual" => gnome.manual(url),
        "auto" => automatic(&gnome.text("autoconfig-url"), url).await,
        mode if desktop.is_empty() || (mode == "none" && desktop.contains("GNOME")) => Ok(Way::unset()),
        // Many desktops have no Portal, and then nothing names a proxy.
        _ => match ask_portal(url).await {
            Ok(Some(proxy)) => Way::parse(&proxy, RouteSource::Portal, "The desktop's Portal names the proxy."),
            _ => Ok(Way::unset()),
        },
    }
}

/// Keys such as `mode` and `http.host`, with their values as `gsettings` prints them.
struct Gnome(HashMap<String, String>);

impl Gnome {
    /// Asks a new process, because GLib in this one would keep a keyfile's old values without a main loop.
    async fn read() -> Self {
        let mut command = tokio::process::Command::new("gsettings");
        command.args(["list-recursively", SCHEMA]).env("LC_ALL", "C.UTF-8").kill_on_drop(true);
        let output = timeout(PATIENCE, command.output()).await.ok().and_then(Result::ok);
        let listing = String::from_utf8_lossy(output.as_ref().map_or(&[], |output| &output.stdout));
        let entry = |line: &str| {
            let (child, rest) = line.strip_prefix(SCHEMA)?.split_once(' ')?;
            let (key, value) = rest.split_once(' ')?;
            Some((format!("{child}.{key}").trim_start_matches('.').to_owned(), value.to_owned()))
        };
        Self(listing.lines().filter_map(entry).collect())
    }

    fn raw(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    /// The quoted strings of a value.
    fn texts(&self, key: &str) -> Vec<String> {
        let mut characters = self.raw(key).chars();
        let mut texts = Vec::new();
        while let Some(quote) = characters.find(|character| matches!(character, '\'' | '"')) {
            let mut text = String::new();
            while let Some(character) = characters.next().filter(|&character| character != quote) {
                text.extend(if character == '\\' { characters.next() } else { Some(character) });
            }
            texts.push(text);
        }
        texts
    }

    fn text(&self, key: &str) -> String {
        self.texts(key).concat()
    }

    /// As GNOME does it: the scheme's own proxy, the HTTP one for HTTPS too, and SOCKS for the rest.
    fn manual(&self, url: &Url) -> Result<Way> {
        const REASON: &str = "GNOME's network settings name the proxy.";
        if bypasses(self.texts("ignore-hosts").iter().map(String::as_str), url) {
            return Ok(Way::direct(RouteSource::Gnome, "GNOME's network settings list this host as ignored."));
        }
        let host = |kind: &str| self.text(&format!("{kind}.host"));
        let Some(kind) = [url.scheme(), "http", "socks"].into_iter().find(|kind| !host(kind).is_empty()) else {
            return Err(
                Way::direct(RouteSource::Gnome, REASON).broken("the setting is Manual, with no host for this address")
            );
        };
        let port = self.raw(&format!("{kind}.port")).parse().unwrap_or(0);
        let Some(mut endpoint) = ProxyEndpoint::parse(&host(kind), port).ok().filter(|endpoint| endpoint.port != 0)
        else {
            return Err(Way::direct(RouteSource::Gnome, REASON).broken("its host or port is not valid"));
        };
        if port != 0 {
            endpoint.port = port;
        }
        if kind == "socks" {
            endpoint.scheme_hint = Some(ProxyScheme::Socks5h);
        } else if self.raw("http.use-authentication") == "true" && host(kind) == host("http") {
            let password = self.text("http.authentication-password");
            endpoint.auth = Some(ProxyAuth::new(self.text("http.authentication-user"), Some(password)));
        }
        Way::through(endpoint, RouteSource::Gnome, REASON)
    }
}

async fn automatic(script: &str, url: &Url) -> Result<Way> {
    let unusable = |cause: String| {
        Failure::new(
            Code::ProxyInvalid,
            format!("GNOME's network settings name a PAC script, which cannot be used: {cause}."),
            "Check the script's address, install xdg-desktop-portal and libproxy's PAC plugin, or set HTTPS_PROXY.",
        )
    };
    if let Some(proxy) =
        ask_portal(url).await.map_err(|cause| unusable(format!("the Portal does not answer ({cause})")))?
    {
        return Way::parse(&proxy, RouteSource::Portal, "The PAC script names the proxy, by way of the Portal.");
    }
    // The Portal also answers "direct" when it could not fetch or run the script. No address means discovery.
    if !script.is_empty() {
        let text = fetch(script).await.map_err(|cause| unusable(format!("it cannot be fetched ({cause})")))?;
        if !text.contains("FindProxyForURL") {
            return Err(unusable("it has no function FindProxyForURL".to_owned()));
        }
        if !text.to_uppercase().contains("DIRECT") {
            return Err(unusable("it never answers DIRECT, so the Portal did not run it".to_owned()));
        }
    }
    Ok(Way::direct(
        RouteSource::Portal,
        "By the Portal, the PAC script names no proxy for this address. (A Portal without a PAC plugin says so too.)",
    ))
}

async fn fetch(script: &str) -> Result<String, String> {
    let url = Url::parse(script).map_err(|error| error.to_string())?;
    if let Some(path) = url.to_file_path().ok().filter(|_| url.scheme() == "file") {
        return Ok(
            String::from_utf8_lossy(&tokio::fs::read(path).await.map_err(|error| error.to_string())?).into_owned()
        );
    }
    let download = async {
        let client = super::direct_client().timeout(PATIENCE).build()?;
        client.get(url).send().await?.error_for_status()?.text().await
    };
    download.await.map_err(|error| super::root_cause(&error.without_url()))
}

/// The first choice of `org.freedesktop.portal.ProxyResolver`; `None` is a direct connection.
async fn ask_portal(url: &Url) -> Result<Option<String>, String> {
    let lookup = async {
        let bus = zbus::Connection::session().await?;
        let reply = bus
            .call_method(
                Some("org.freedesktop.portal.Desktop"),
                "/org/freedesktop/portal/desktop",
                Some("org.freedesktop.portal.ProxyResolver"),
                "Lookup",
                &(url.as_str(),),
            )
            .await?;
        reply.body().deserialize::<Vec<String>>()
    };
    let choices =
        timeout(PATIENCE, lookup).await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())?;
    // GLib leaves the name lookup to a SOCKS proxy.
    let remote_lookup = |choice: String| match choice.split_once("://") {
        Some(("socks" | "socks5", address)) => format!("socks5h://{address}"),
        _ => choice,
    };
    Ok(choices.into_iter().next().filter(|choice| choice != "direct://").map(remote_lookup))
}
