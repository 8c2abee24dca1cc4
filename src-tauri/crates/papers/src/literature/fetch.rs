//! Sending a request: by the user's proxy, at the service's pace, never to a private address, and on the record.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use host::network::{self, Connection};
use parking_lot::Mutex;
use providers::Key;
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use study::{Code, Failure, Result};
use url::Url;

use super::key::OpenAlexKey;
use super::pace;
use super::settings::{LiteratureSettings, Service};

const TRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 6;

/// A request that was made, with all that came back.
pub struct Exchange {
    pub service: String,
    pub url: String,
    pub outcome: String,
    pub reply: Vec<u8>,
}

pub(super) struct Fetcher {
    pub folders: host::Folders,
    pub variables: host::Variables,
    pub settings: LiteratureSettings,
    pub exchanges: Mutex<Vec<Exchange>>,
    /// Those that gave no answer, so that an answer with many DOIs waits for each only once.
    pub away: Mutex<HashMap<String, Failure>>,
}

pub(super) struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
    headers: HeaderMap,
}

pub(super) fn unavailable(message: String) -> Failure {
    Failure::new(
        Code::LiteratureUnavailable,
        message,
        "Try another service, or again later. Settings → Papers tests each.",
    )
}

/// Whatever keeps a service from being asked, a conversation goes on.
fn without_it(failure: Failure) -> Failure {
    Failure { code: Code::LiteratureUnavailable, ..failure }
}

impl Fetcher {
    /// A route of a service. Each step of the path is encoded, so a DOI stays within it.
    pub async fn ask(&self, service: Service, path: &str, query: &[(&str, &str)]) -> Result<Reply> {
        let base = self.settings.url_of(service)?;
        let mut url = base.clone();
        if let Ok(mut steps) = url.path_segments_mut() {
            steps.pop_if_empty().extend(path.split('/'));
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.get(Some(service), base.as_str(), &url).await
    }

    /// An open copy, at an address that a service has named.
    pub async fn download(&self, address: &str) -> Result<Reply> {
        let url: Url =
            address.parse().map_err(|_| unavailable("The address of its open copy is not valid.".to_owned()))?;
        let arxiv = self.settings.url_of(Service::Arxiv)?;
        // arXiv's limit covers its papers too.
        if url.domain().is_some_and(|name| name == "arxiv.org" || name.ends_with(".arxiv.org")) {
            return self.get(Some(Service::Arxiv), arxiv.as_str(), &url).await;
        }
        self.get(None, &url.origin().ascii_serialization(), &url).await
    }

    /// Gives a success or a 404. `queue` names whose pace it keeps.
    async fn get(&self, service: Option<Service>, queue: &str, url: &Url) -> Result<Reply> {
        let name = service.map_or(url.host_str().unwrap_or_default(), |service| service.title());
        if let Some(failure) = self.away.lock().get(queue) {
            return Err(failure.clone());
        }
        let gone = |failure: Failure| self.away.lock().entry(queue.to_owned()).or_insert(failure).clone();
        let key = match service {
            Some(Service::OpenAlex) => OpenAlexKey::new(&self.folders).read(&self.settings, &self.variables).await,
            _ => Ok(None),
        };
        let key = key.map_err(without_it)?;
        let (mut next, gap) = (pace::turn_at(queue).await, pace::usual_gap(service));
        let mut tries = 0;
        loop {
            let wait = next.saturating_duration_since(Instant::now());
            if wait > LONGEST_WAIT {
                return Err(unavailable(format!(
                    "{name} has asked for a pause, of which {} s are left.",
                    wait.as_secs()
                )));
            }
            tokio::time::sleep(wait).await;
            let outcome = "given up".to_owned();
            self.exchanges.lock().push(Exchange {
                service: name.to_owned(),
                url: url.to_string(),
                outcome,
                reply: Vec::new(),
            });
            // Set before as well, for a request that is given up.
            *next = Instant::now() + gap;
            let reply = self.follow(service, url, key.as_ref()).await;
            if let Some(exchange) = self.exchanges.lock().last_mut() {
                (exchange.outcome, exchange.reply) = match &reply {
                    Ok(reply) => (reply.status.to_string(), reply.body.clone()),
                    Err(failure) => (failure.message.clone(), Vec::new()),
                };
            }
            let reply = reply.map_err(without_it).map_err(gone)?;
            tries += 1;
            let may_pass = reply.status == StatusCode::TOO_MANY_REQUESTS || matches!(reply.status.as_u16(), 502..=504);
            let backoff = if may_pass && !reply.headers.contains_key("retry-after") { tries } else { 0 };
            let pause = pace::asked_for(&reply.headers).unwrap_or_default().max(Duration::from_secs(backoff.into()));
            *next = Instant::now() + pause.max(gap);
            if reply.status.is_success() || reply.status == StatusCode::NOT_FOUND {
                return Ok(reply);
            }
            if !may_pass || tries == TRIES {
                let failure = unavailable(format!("{name} answered {}.", reply.status));
                return Err(if may_pass { gone(failure) } else { failure });
            }
        }
    }

    async fn follow(&self, service: Option<Service>, first: &Url, key: Option<&Key>) -> Result<Reply> {
        let email = self.settings.email.as_deref().filter(|_| service == Some(Service::Crossref));
        let (mut url, credential) =
            (first.clone(), key.map(|key| ("api_key", key.expose())).or(email.map(|email| ("mailto", email))));
        let (seconds, most_mib) = if service.is_some_and(|it| it != Service::Arxiv) { (30, 16) } else { (120, 64) };
        for _ in 0..MOST_REDIRECTS {
            let connection = self.connect(&url).await?;
            let mut sent = url.clone();
            if let Some((name, value)) = credential.filter(|_| url.origin() == first.origin()) {
                sent.query_pairs_mut().append_pair(name, value);
            }
            let request = connection.client.get(sent).timeout(Duration::from_secs(seconds));
            let response = request.send().await.map_err(|error| connection.explain(&error.without_url()))?;
            match network::redirect_target(&response) {
                Some(next) if key.is_none_or(|key| key.redact(next.as_str()) == next.as_str()) => url = next,
                _ => return read(response, &connection, most_mib, key).await,
            }
        }
        Err(unavailable(format!("{} redirects too often.", first.host_str().unwrap_or_default())))
    }

    /// Only an address that the user has set may be private.
    async fn connect(&self, url: &Url) -> Result<Connection> {
        let mut chosen = self.settings.urls.keys().filter_map(|&service| self.settings.url_of(service).ok());
        match chosen.any(|base| base.origin() == url.origin()) {
            true => network::connect(&self.folders, &self.variables, url).await,
            false => network::connect_to_public(&self.folders, &self.variables, url).await,
        }
    }
}

/// A reply is stored, so a key that it repeats is taken out.
async fn read(mut response: Response, connection: &Connection, most_mib: usize, key: Option<&Key>) -> Result<Reply> {
    let mut body = Vec::new();
    while let Some(part) = response.chunk().await.map_err(|error| connection.explain(&error.without_url()))? {
        body.extend_from_slice(&part);
        if body.len() > most_mib << 20 {
            return Err(unavailable(format!("The reply is larger than {most_mib} MiB.")));
        }
    }
    if let Some(key) = key {
        body = key.redact(&String::from_utf8_lossy(&body)).into_bytes();
    }
    Ok(Reply { status: response.status(), headers: response.headers().clone(), body })
}
