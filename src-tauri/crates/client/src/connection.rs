//! Calls to a runtime's Control API.

use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use host::Variables;
use serde::Serialize;
use serde::de::DeserializeOwned;
use study::{Code, Failure, Result};
use ureq::http::{Method, Request, Response};
use ureq::{Agent, AsSendBody, Body, SendBody};

use crate::{Address, ErrorBody, Health, Page};

const BYTES: (&str, &str) = ("content-type", "application/octet-stream");

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    address: Address,
    variables: String,
}

/// The token must go to the runtime alone: through no proxy, and to no redirect.
fn agent(patience: Option<Duration>) -> Agent {
    let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    config.timeout_global(patience).build().into()
}

/// It sends no token.
pub(crate) fn answers(address: &Address, patience: Duration) -> bool {
    agent(Some(patience)).get(format!("{}/api/v1/health", address.url)).call().is_ok()
}

/// It sends no token either.
pub(crate) fn health(url: &str, challenge: &str, patience: Duration) -> Result<Health> {
    read_json(
        agent(Some(patience)).get(format!("{url}/api/v1/health")).query("challenge", challenge).call().map_err(lost)?,
    )
}

impl Client {
    pub fn new(address: Address, variables: &Variables) -> Self {
        Self { agent: agent(None), address, variables: variables.to_header() }
    }

    pub(crate) fn giving_up_after(self, patience: Duration) -> Self {
        Self { agent: agent(Some(patience)), ..self }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Makes text safe as one segment of a path, or as a value in a query.
    pub fn encode(text: &str) -> String {
        url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
    }

    /// `path` follows `/api/v1`.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        read_json(self.request(Method::GET, path, &[], ())?)
    }

    /// Every page of a list.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.pages(path).try_for_each(|page| page.map(|page| items.extend(page))).map(|()| items)
    }

    /// Asks for each page when it is wanted.
    pub fn pages<T: DeserializeOwned>(&self, path: &str) -> impl Iterator<Item = Result<Vec<T>>> {
        let first = format!("{path}{}limit=200", if path.contains('?') { '&' } else { '?' });
        let mut next = Some(first.clone());
        std::iter::from_fn(move || {
            Some(self.get(&next.take()?).map(|page: Page<T>| {
                next = page.next_after.filter(|_| page.has_more).map(|cursor| format!("{first}&after={cursor}"));
                page.items
            }))
        })
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send_json(Method::POST, path, body)
    }

    /// For a reply of server-sent events: gives the first that is `last`, and shows it each one before that.
    pub fn post_and_follow<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        mut last: impl FnMut(&T) -> bool,
    ) -> Result<T> {
        for line in BufReader::new(self.request_with_json(Method::POST, path, body)?.into_body().into_reader()).lines()
        {
            let event =
                line.map_err(lost)?.strip_prefix("data:").map(serde_json::from_str).transpose().map_err(lost)?;
            if let Some(event) = event.filter(&mut last) {
                return Ok(event);
            }
        }
        Err(lost("its reply ended early"))
    }

    pub fn put<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send_json(Method::PUT, path, body)
    }

    pub fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        read_json(self.request(Method::DELETE, path, &[], ())?)
    }

    pub fn upload<T: DeserializeOwned>(&self, path: &str, content: &mut dyn Read) -> Result<T> {
        read_json(self.request(Method::POST, path, &[BYTES], SendBody::from_reader(content))?)
    }

    /// Knowing the size, the runtime reads to the end before it refuses, so that its reason arrives.
    pub fn upload_exactly<T: DeserializeOwned>(&self, path: &str, content: &mut dyn Read, size: u64) -> Result<T> {
        let headers = [BYTES, ("content-length", &size.to_string())];
        read_json(self.request(Method::POST, path, &headers, SendBody::from_reader(content))?)
    }

    pub fn download(&self, path: &str) -> Result<impl Read + use<>> {
        Ok(self.request(Method::GET, path, &[], ())?.into_body().into_reader())
    }

    /// For as long as this is held, a runtime that has drained waits a little for the caller's next requests.
    pub fn stay_in_touch(&self) -> Option<impl Read + use<>> {
        self.download("/stream").ok()
    }

    fn send_json<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
        read_json(self.request_with_json(method, path, body)?)
    }

    fn request_with_json(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Response<Body>> {
        let body = serde_json::to_vec(body).map_err(Failure::internal)?;
        self.request(method, path, &[("content-type", "application/json")], body)
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsSendBody,
    ) -> Result<Response<Body>> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.address.url))
            .header("authorization", format!("Bearer {}", self.address.token))
            .header(Variables::HEADER, &self.variables);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = self.agent.run(request.body(body).map_err(Failure::internal)?).map_err(lost)?;
        if response.status().is_success() { Ok(response) } else { Err(read_json::<ErrorBody>(response)?.error) }
    }
}

/// An empty body reads as `null`.
fn read_json<T: DeserializeOwned>(response: Response<Body>) -> Result<T> {
    let mut body = Vec::new();
    response.into_body().into_reader().read_to_end(&mut body).map_err(lost)?;
    serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(lost)
}

fn lost(cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        Code::RuntimeUnavailable,
        format!("The runtime did not answer: {cause}"),
        "Try again. A run that was cut off is kept, and `scientific-agent recover` goes on with it.",
    )
}
