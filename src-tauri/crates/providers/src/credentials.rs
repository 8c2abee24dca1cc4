//! Keys: in the OS keyring or in a named variable, each for one origin.

use std::path::PathBuf;
use std::time::Duration;

use host::{Folders, Variables};
use keyring_core::api::CredentialStoreApi;
use keyring_core::{Entry, Error};
use secrecy::{ExposeSecret, SecretString};
use study::{Code, Failure, Result};

#[cfg(target_os = "macos")]
use apple_native_keyring_store::keychain::Store;
#[cfg(windows)]
use windows_native_keyring_store::Store;
#[cfg(target_os = "linux")]
use zbus_secret_service_keyring_store::Store;

use crate::settings::{KeySource, Stored};

/// Time for the user to answer the keyring's prompt to unlock it.
const UNLOCK_TIME: Duration = Duration::from_secs(90);
/// Local servers take placeholders such as "ollama", which are no secret and may well occur in a script.
const SHORTEST_SECRET: usize = 12;

#[derive(Debug, Clone)]
pub struct Key(SecretString);

impl Key {
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() || text.len() > 8192 || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::invalid_request(
                "The key is empty, or holds spaces or characters that no key has.",
                "Copy the key again, with nothing before or after it.",
            ));
        }
        Ok(Self(text.into()))
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub fn is_placeholder(&self) -> bool {
        self.expose().len() < SHORTEST_SECRET
    }

    /// Covers the forms that the key takes inside JSON and inside a URL too.
    pub fn redact(&self, text: &str) -> String {
        let key = self.expose();
        let in_json = serde_json::json!(key).to_string();
        let in_json = &in_json[1..in_json.len() - 1];
        let in_url: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
        let forms = [key, in_json, &in_json.replace('/', "\\/"), &in_url].map(str::to_owned);
        // A letter or two would be found in every word.
        forms.iter().filter(|form| form.len() >= 4).fold(text.to_owned(), |text, form| text.replace(form, "[redacted]"))
    }
}

/// Whatever has a key in the keyring.
pub trait KeyHolder: Sync {
    /// It says where the key goes, so that a change of that in the settings cannot send it elsewhere.
    fn account(&self) -> String;
}

impl KeyHolder for Stored {
    fn account(&self) -> String {
        format!("{} {}", self.provider.name, self.key_origin.as_deref().unwrap_or_default())
    }
}

#[derive(Clone)]
pub struct Keyring {
    data: PathBuf,
}

impl Keyring {
    pub fn new(folders: &Folders) -> Self {
        Self { data: folders.data.clone() }
    }

    /// A provider that has no key never touches the keyring, which a cluster does not have.
    pub(crate) async fn key_for(&self, stored: &Stored, variables: &Variables) -> Result<Option<Key>> {
        let name = &stored.provider.name;
        let missing = |message: String, hint: String| Failure::new(Code::CredentialNotFound, message, hint);
        let login = format!("In a terminal: `auth login {name} --api-key-stdin`");
        if let Some(origin) = stored.key_origin.as_ref().filter(|_| stored.key_origin != stored.provider.origin()) {
            return Err(missing(
                format!("The key of \"{name}\" was given for {origin}, and is not sent to another address."),
                format!(
                    "Under Settings → Providers, enter the key or name its variable again, or forget the key if this \
                     server needs none. {login}, or `auth logout {name}`."
                ),
            ));
        }
        if let Some(variable) = &stored.provider.auth_env {
            let hint = format!(
                "Set {variable} where you start Scientific Agent, or enter the key under Settings → Providers. {login}."
            );
            let value = variables
                .get(variable)
                .ok_or_else(|| missing(format!("The variable {variable} is not set."), hint.clone()))?;
            return Key::new(&value)
                .map(Some)
                .map_err(|_| missing(format!("The variable {variable} holds characters that no key has."), hint));
        }
        if stored.key_source() != KeySource::Keyring {
            return Ok(None);
        }
        self.read(stored).await?.map(Some).ok_or_else(|| {
            missing(
                format!("The keyring has no key for \"{name}\", or is locked."),
                format!("Unlock the keyring, or enter the key under Settings → Providers. {login}."),
            )
        })
    }

    pub async fn read(&self, stored: &impl KeyHolder) -> Result<Option<Key>> {
        let secret = self.with_entry(stored, |entry| entry.get_secret()).await?;
        secret.map(|secret| Key::new(&String::from_utf8_lossy(&secret))).transpose()
    }

    pub async fn write(&self, stored: &impl KeyHolder, key: Key) -> Result<()> {
        let written = self.with_entry(stored, move |entry| entry.set_secret(key.expose().as_bytes())).await?;
        written.ok_or_else(|| unavailable("it has no unlocked collection"))
    }

    pub async fn delete(&self, stored: &impl KeyHolder) -> Result<()> {
        self.with_entry(stored, |entry| entry.delete_credential()).await.map(drop)
    }

    /// Connects anew each time, so a keyring that was unlocked or started since is found. `None` is no entry.
    async fn with_entry<T: Send + 'static>(
        &self,
        stored: &impl KeyHolder,
        action: impl FnOnce(Entry) -> Result<T, Error> + Send + 'static,
    ) -> Result<Option<T>> {
        let data = host::real_path(&self.data).unwrap_or_else(|_| self.data.clone());
        let service = format!("scientific-agent {}", data.display());
        let account = stored.account();
        // Not the runtime's blocking pool, which would wait for an unanswered prompt when it shuts down.
        let (sender, receiver) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            let _ = sender.send(Store::new().and_then(|store| store.build(&service, &account, None)).and_then(action));
        });
        let answer = tokio::time::timeout(UNLOCK_TIME, receiver)
            .await
            .map_err(|_| unavailable("it was not unlocked in time"))?;
        match answer.map_err(Failure::internal)? {
            Ok(value) => Ok(Some(value)),
            Err(Error::NoEntry) => Ok(None),
            Err(Error::NoStorageAccess(_)) => Err(unavailable("it is locked, or has no default collection")),
            // Windows holds 2,560 bytes.
            Err(Error::TooLong(what, most)) => Err(unavailable(&format!("it takes no {what} longer than {most}"))),
            Err(error) => Err(unavailable(&format!("it is missing or locked ({error})"))),
        }
    }
}

fn unavailable(cause: &str) -> Failure {
    Failure::new(
        Code::KeyringUnavailable,
        format!("The system's keyring cannot be used: {cause}."),
        "Unlock or start the keyring, or keep the key in a variable and name that in auth_env. Keys are never written to a file.",
    )
}
