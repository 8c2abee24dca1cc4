//! Whether the services may be asked, which of them, and where they are.

use std::collections::BTreeMap;

use host::Section;
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result};
use url::Url;
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = LiteratureService)]
pub enum Service {
    OpenAlex,
    Crossref,
    EuropePmc,
    Arxiv,
    /// The DOI system, which alone can say that a DOI does not exist. It has no search.
    Doi,
}

impl Service {
    pub const ALL: [Self; 5] = [Self::OpenAlex, Self::Crossref, Self::EuropePmc, Self::Arxiv, Self::Doi];

    pub fn title(self) -> &'static str {
        match self {
            Self::OpenAlex => "OpenAlex",
            Self::Crossref => "Crossref",
            Self::EuropePmc => "Europe PMC",
            Self::Arxiv => "arXiv",
            Self::Doi => "doi.org",
        }
    }

    fn usual_url(self) -> &'static str {
        match self {
            Self::OpenAlex => "https://api.openalex.org",
            Self::Crossref => "https://api.crossref.org",
            Self::EuropePmc => "https://www.ebi.ac.uk/europepmc/webservices/rest",
            Self::Arxiv => "https://export.arxiv.org/api",
            Self::Doi => "https://doi.org/api",
        }
    }
}

impl std::fmt::Display for Service {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

impl std::str::FromStr for Service {
    type Err = Failure;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|service| service.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let hint = format!("There are {}.", Self::ALL.map(|service| service.to_string()).join(", "));
            Failure::invalid_request(format!("There is no service {name}."), hint)
        })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = LiteratureAccess)]
pub enum Access {
    /// Each conversation asks at its first need. With nobody to ask, the answer is no.
    #[default]
    Ask,
    On,
    Off,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LiteratureSettings {
    pub access: Access,
    /// The services that are never asked.
    pub without: Vec<Service>,
    /// A mirror or a gateway in place of a service's own address, by the service's name.
    #[schema(value_type = BTreeMap<String, String>)]
    pub urls: BTreeMap<Service, String>,
    /// Sent to Crossref, which then allows more requests.
    pub email: Option<String>,
    /// The variable that holds a key for OpenAlex, in place of the keyring.
    pub openalex_key_env: Option<String>,
    /// The address that the keyring's key for OpenAlex was given for. Only the routes of that key change it.
    pub openalex_key_origin: Option<String>,
}

impl Section for LiteratureSettings {
    const NAME: &'static str = "literature";
}

/// A service as the settings have it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = LiteratureServiceView)]
pub struct ServiceView {
    pub name: Service,
    pub title: String,
    pub url: String,
    pub is_used: bool,
}

impl LiteratureSettings {
    pub fn check(&self) -> Result<()> {
        let invalid = |message: &str, hint: &str| Err(Failure::new(Code::InvalidSettings, message, hint));
        let is_an_address = |text: &str| text.len() <= 254 && text.contains('@') && !text.contains(char::is_whitespace);
        if self.email.as_deref().is_some_and(|email| !is_an_address(email)) {
            return invalid("That is no email address.", "Correct it, or leave it out.");
        }
        let is_a_name =
            |name: &str| !name.is_empty() && name.chars().all(|it| matches!(it, 'A'..='Z' | '0'..='9' | '_'));
        if self.openalex_key_env.as_deref().is_some_and(|name| !is_a_name(name)) {
            return invalid(
                "That is not the name of a variable.",
                "Give a name such as OPENALEX_API_KEY, and not the key.",
            );
        }
        Service::ALL.into_iter().try_for_each(|service| self.url_of(service).map(drop))
    }

    pub fn uses(&self, service: Service) -> bool {
        !self.without.contains(&service)
    }

    /// Those that are used and have a search.
    pub fn searchable(&self) -> impl Iterator<Item = Service> {
        Service::ALL.into_iter().filter(|&service| self.uses(service) && service != Service::Doi)
    }

    pub fn views(&self) -> Vec<ServiceView> {
        let view = |name: Service| ServiceView {
            name,
            title: name.title().to_owned(),
            url: self.written_url(name).to_owned(),
            is_used: self.uses(name),
        };
        Service::ALL.map(view).into()
    }

    fn written_url(&self, service: Service) -> &str {
        self.urls.get(&service).map_or(service.usual_url(), String::as_str)
    }

    pub(super) fn url_of(&self, service: Service) -> Result<Url> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.query().is_none() && !url.authority().contains('@')
        };
        self.written_url(service).parse().ok().filter(is_plain).ok_or_else(|| {
            Failure::new(
                Code::InvalidSettings,
                format!("The address of {} cannot be used.", service.title()),
                format!("Write it as in {}, with no query and no password.", service.usual_url()),
            )
        })
    }
}
