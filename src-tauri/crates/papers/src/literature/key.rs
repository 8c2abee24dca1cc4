//! OpenAlex's key: in the keyring, for the address that it was given for, or in a named variable.

use host::{Folders, Settings, Variables};
use providers::{Key, KeyHolder, Keyring};
use study::{Code, Failure, Result};

use super::settings::{LiteratureSettings, Service};

pub struct OpenAlexKey {
    settings: Settings,
    keyring: Keyring,
}

struct Origin(String);

impl KeyHolder for Origin {
    fn account(&self) -> String {
        format!("literature openalex {}", self.0)
    }
}

impl OpenAlexKey {
    pub fn new(folders: &Folders) -> Self {
        Self { settings: Settings::new(folders), keyring: Keyring::new(folders) }
    }

    pub async fn set(&self, text: &str) -> Result<LiteratureSettings> {
        let (key, url) = (Key::new(text)?, self.settings.read::<LiteratureSettings>()?.url_of(Service::OpenAlex)?);
        let origin = Origin(url.origin().ascii_serialization());
        self.keyring.write(&origin, key).await?;
        if self.origin().is_some_and(|earlier| earlier.0 != origin.0) {
            self.forget().await;
        }
        self.note(Some(origin.0))
    }

    pub async fn remove(&self) -> Result<LiteratureSettings> {
        self.forget().await;
        self.note(None)
    }

    /// For a data directory that is being moved: keys in the keyring are bound to its path.
    pub async fn copy_to(&self, to: &Folders) -> Result<()> {
        if let Some(origin) = self.origin()
            && let Some(key) = self.keyring.read(&origin).await?
        {
            Keyring::new(to).write(&origin, key).await?;
        }
        Ok(())
    }

    /// A keyring that has gone away must not keep the key in use.
    pub async fn forget(&self) {
        if let Some(origin) = self.origin()
            && let Err(failure) = self.keyring.delete(&origin).await
        {
            tracing::warn!("the key of OpenAlex stays in the keyring: {failure}");
        }
    }

    /// The one to send, if any. A variable comes before the keyring.
    pub(super) async fn read(&self, settings: &LiteratureSettings, variables: &Variables) -> Result<Option<Key>> {
        let url = settings.url_of(Service::OpenAlex)?;
        let missing = |message: String| {
            Failure::new(Code::CredentialNotFound, message, "Enter or remove OpenAlex's key under Settings → Papers.")
        };
        let origin = settings.openalex_key_origin.clone().filter(|it| *it == url.origin().ascii_serialization());
        let key = match (&settings.openalex_key_env, origin) {
            (Some(name), _) => {
                Key::new(&variables.get(name).ok_or_else(|| missing(format!("The variable {name} is not set.")))?)?
            }
            (None, Some(origin)) => {
                let key = self.keyring.read(&Origin(origin)).await?;
                key.ok_or_else(|| missing("The keyring has no key for OpenAlex, or is locked.".to_owned()))?
            }
            (None, None) => return Ok(None),
        };
        if url.scheme() == "http" && !host::network::is_loopback(&url) {
            let message = "OpenAlex's key would cross the network unencrypted.";
            return Err(Failure::new(Code::InvalidSettings, message, "Use an https:// address."));
        }
        Ok(Some(key))
    }

    fn origin(&self) -> Option<Origin> {
        self.settings.read::<LiteratureSettings>().ok()?.openalex_key_origin.map(Origin)
    }

    fn note(&self, origin: Option<String>) -> Result<LiteratureSettings> {
        self.settings.update(|settings: &mut LiteratureSettings| {
            settings.openalex_key_origin = origin;
            Ok(settings.clone())
        })
    }
}
