//! The package mirror that the user has set for pip. uv reads none of pip's settings, and pip may not be installed.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use configparser::ini::Ini;
use study::{Code, Failure, Result};
use tokio::process::Command;

const PIP_FILE: &str = if cfg!(windows) { "pip.ini" } else { "pip.conf" };
const NO_FILE: &str = if cfg!(windows) { "nul" } else { "/dev/null" };
const UV_INDEX_VARIABLES: [&str; 5] =
    ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE"];

/// The options of `pip install`, by their long names.
pub(super) struct Mirror(HashMap<String, String>);

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folders in which a tool has a folder of settings: the system's, and the user's.
fn settings_folders() -> (Vec<PathBuf>, Vec<PathBuf>) {
    if cfg!(windows) {
        return (Vec::from_iter(variable("PROGRAMDATA")), Vec::from_iter(variable("APPDATA")));
    }
    let home = env::home_dir().unwrap_or_default();
    let mut system = Vec::from_iter(env::split_paths(&variable("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".into())));
    let mut own = vec![variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config"))];
    if cfg!(target_os = "macos") {
        system.push("/Library/Application Support".into());
        own.push(home.join("Library/Application Support"));
    }
    (system, own)
}

/// As "Configuration" in pip's manual lists them. A later one overrides an earlier one.
fn pip_files() -> Vec<PathBuf> {
    let (named, (system, own)) = (variable("PIP_CONFIG_FILE"), settings_folders());
    if named.as_deref() == Some(Path::new(NO_FILE)) {
        return Vec::new();
    }
    let within = |folder: PathBuf| folder.join("pip").join(PIP_FILE);
    let system = system.into_iter().map(within).chain(cfg!(target_os = "linux").then(|| "/etc/pip.conf".into()));
    let legacy = env::home_dir().map(|home| home.join(if cfg!(windows) { "pip" } else { ".pip" }).join(PIP_FILE));
    match named.filter(|file| file.exists()) {
        Some(named) => system.chain([named]).collect(),
        None => system.chain(legacy).chain(own.into_iter().map(within)).collect(),
    }
}

fn has_index_for_uv() -> bool {
    let (system, own) = settings_folders();
    let files = system.into_iter().chain(own).chain(["/etc".into()]).map(|folder| folder.join("uv/uv.toml"));
    let names_one = |line: &str| {
        let key = line.trim_start_matches([' ', '[']).split([' ', '=', ']']).next().unwrap_or_default();
        ["index", "index-url", "extra-index-url", "no-index"].contains(&key)
    };
    UV_INDEX_VARIABLES.into_iter().any(|name| variable(name).is_some())
        || files.flat_map(std::fs::read_to_string).any(|text| text.lines().any(names_one))
}

impl Mirror {
    /// Empty if uv has an index of its own, which goes first.
    pub fn of_pip() -> Result<Self> {
        if has_index_for_uv() {
            return Ok(Self(HashMap::new()));
        }
        let long_name = |key: &str| key.trim_start_matches("--").to_lowercase().replace('_', "-");
        let (mut for_all, mut for_install) = (HashMap::new(), HashMap::new());
        for (path, text) in pip_files().into_iter().filter_map(|it| Some((it.clone(), std::fs::read(it).ok()?))) {
            let mut parser = Ini::new();
            parser.set_multiline(true);
            parser.set_inline_comment_symbols(Some(&[]));
            // Passing it over would send requests past the mirror.
            let mut sections = parser.read(String::from_utf8_lossy(&text).into_owned()).map_err(|cause| {
                let message = format!("pip's settings in {} cannot be read: {cause}", path.display());
                Failure::new(Code::EnvironmentUnavailable, message, "Correct the file, then try again.")
            })?;
            for (section, options) in [("global", &mut for_all), ("install", &mut for_install)] {
                let set = sections.remove(section).into_iter().flatten();
                options.extend(set.filter_map(|(key, value)| Some((long_name(&key), value?))));
            }
        }
        let of_variables = env::vars_os().filter_map(|(name, value)| {
            Some((long_name(name.to_str()?.strip_prefix("PIP_")?), value.into_string().ok()?))
        });
        let options = for_all.into_iter().chain(for_install).chain(of_variables);
        Ok(Self(options.filter(|(_, value)| !value.trim().is_empty()).collect()))
    }

    pub fn certificates(&self) -> Option<&String> {
        self.0.get("cert")
    }

    /// In variables, since an address can hold a password and other users can read a command line.
    pub fn pass_to_uv(&self, uv: &mut Command) {
        let list =
            |option: &str, separator| Some(Vec::from_iter(self.0.get(option)?.split_whitespace()).join(separator));
        let mut settings = vec![
            ("UV_DEFAULT_INDEX", list("index-url", " ")),
            ("UV_INDEX", list("extra-index-url", " ")),
            // As pip does, look beyond the first index that has some version of a package.
            ("UV_INDEX_STRATEGY", self.0.get("extra-index-url").map(|_| "unsafe-best-match".to_owned())),
            ("UV_INSECURE_HOST", list("trusted-host", " ")),
            ("SSL_CLIENT_CERT", self.0.get("client-cert").cloned()),
        ];
        // Beside an index, a folder of wheels may hold a site's own builds, which do not have the locked hashes.
        if self.0.get("no-index").is_some_and(|it| ["1", "y", "yes", "t", "true", "on"].contains(&&*it.to_lowercase()))
        {
            uv.arg("--no-index");
            settings.push(("UV_FIND_LINKS", list("find-links", ",")));
        }
        let unset = settings.into_iter().filter(|(name, _)| variable(name).is_none());
        uv.envs(unset.filter_map(|(name, value)| Some((name, value?))));
    }
}
