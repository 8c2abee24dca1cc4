//! The proxy settings of a Linux desktop: GNOME's own, and the Portal for PAC scripts and other desktops.

use std::collections::HashMap;
use std::time::Duration;

use proxy_watch::{ProxyAuth, ProxyEndpoint, ProxyScheme};
use study::{Code, Failure, Result, StorageContext};
use tokio::time::timeout;
use url::Url;

use super::way::{RouteSource, Way, bypasses};

const SCHEMA: &str = "org.gnome.system.proxy";
/// Only its answer is looked at. Nothing connects to this proxy.
const TRIAL_SCRIPT: &str = "function FindProxyForURL(url, host) { return 'PROXY localhost:1'; }";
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
    let silent = |cause: String| unusable(format!("the desktop does not run it ({cause})"));
    let named =
        |proxy: &str| Way::parse(proxy, RouteSource::Portal, "The PAC script names the proxy, by way of the Portal.");
    if let Some(proxy) = ask_portal(url).await.map_err(silent)? {
        return named(&proxy);
    }
    // With no address, the script is discovered on the network, and there may well be none.
    if script.is_empty() {
        return Ok(Way::direct(RouteSource::Portal, "Automatic discovery found no proxy for this address."));
    }
    // The Portal also answers "direct" when it could not fetch the script, has no plugin to run it with, or does not
    // take this desktop for GNOME. Each of those is ruled out in turn.
    let text = fetch(script).await.map_err(|cause| unusable(format!("it cannot be fetched ({cause})")))?;
    if !text.contains("FindProxyForURL") {
        return Err(unusable("it has no function FindProxyForURL".to_owned()));
    }
    let folder = tempfile::tempdir().storage("create a temporary folder")?;
    let trial = folder.path().join("trial.pac");
    std::fs::write(&trial, TRIAL_SCRIPT).storage("write a temporary file")?;
    if run_script(&format!("file://{}", trial.display()), url).await.map_err(silent)?.is_none() {
        return Err(unusable("the desktop has no plugin that runs PAC scripts".to_owned()));
    }
    match run_script(script, url).await.map_err(silent)? {
        Some(proxy) => named(&proxy),
        None => Ok(Way::direct(RouteSource::Portal, "The PAC script names no proxy for this address.")),
    }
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

async fn ask_portal(url: &Url) -> Result<Option<String>, String> {
    let portal =
        ["org.freedesktop.portal.Desktop", "/org/freedesktop/portal/desktop", "org.freedesktop.portal.ProxyResolver"];
    look_up(portal, &(url.as_str(),)).await
}

/// Asks the service that runs scripts for the Portal.
async fn run_script(script: &str, url: &Url) -> Result<Option<String>, String> {
    look_up(["org.gtk.GLib.PACRunner", "/org/gtk/GLib/PACRunner", "org.gtk.GLib.PACRunner"], &(script, url.as_str()))
        .await
}

/// The service's first choice. `None` is a direct connection.
async fn look_up(
    [service, path, interface]: [&str; 3],
    arguments: &(impl serde::Serialize + zbus::zvariant::DynamicType),
) -> Result<Option<String>, String> {
    let lookup = async {
        let bus = zbus::Connection::session().await?;
        let reply = bus.call_method(Some(service), path, Some(interface), "Lookup", arguments).await?;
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
