//! The environment variables that a request is served with.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use study::{Failure, Result};

/// A command passes its key, proxy and certificate variables to the runtime, which may have been started long ago
/// from another shell. They stay in memory. The default is the runtime's own environment.
#[derive(Clone, Default)]
pub struct Variables {
    /// `None` records that the command had no such variable.
    passed: Arc<BTreeMap<String, Option<String>>>,
}

impl Variables {
    /// The HTTP header that carries them.
    pub const HEADER: &str = "x-scientific-agent-variables";

    /// Passed by every command, in upper and in lower case.
    pub const NETWORK: [&str; 6] =
        ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

    /// Takes the network variables and the named ones from this process.
    pub fn capture(key_names: impl IntoIterator<Item = String>) -> Self {
        let network = Self::NETWORK.into_iter().flat_map(|name| [name.to_owned(), name.to_lowercase()]);
        let network = network.map(|name| (name.clone(), std::env::var(name).ok()));
        // A key that this command lacks may still be in the environment of a runtime started with `serve`.
        let keys = key_names.into_iter().filter_map(|name| Some((name.clone(), Some(std::env::var(name).ok()?))));
        network.chain(keys).collect()
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<String> {
        self.passed.get(name).cloned().unwrap_or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    pub fn to_header(&self) -> String {
        STANDARD.encode(serde_json::json!(*self.passed).to_string())
    }

    pub fn from_header(header: &[u8]) -> Result<Self> {
        let passed = STANDARD.decode(header).ok().and_then(|json| serde_json::from_slice(&json).ok());
        passed.map(|passed| Self { passed }).ok_or_else(|| {
            Failure::invalid_request(
                format!("The {} header cannot be read.", Self::HEADER),
                "Send a JSON object of names and values, in base64.",
            )
        })
    }
}

impl FromIterator<(String, Option<String>)> for Variables {
    fn from_iter<I: IntoIterator<Item = (String, Option<String>)>>(pairs: I) -> Self {
        Self { passed: Arc::new(pairs.into_iter().collect()) }
    }
}

/// Shows names only: the values are secrets.
impl std::fmt::Debug for Variables {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_set().entries(self.passed.keys()).finish()
    }
}
