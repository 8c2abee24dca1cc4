//! Who may call: a holder of the token, by a loopback name, from no page but the product's own.

use std::time::Duration;

use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use host::Variables;
use study::{Code, Failure};
use subtle::ConstantTimeEq;
use tower_http::cors::{Any, CorsLayer};

use crate::Server;
use crate::error::ApiError;

/// The origin of the window's page, on Linux and macOS, and on Windows.
const WINDOW_ORIGINS: [&str; 2] = ["tauri://localhost", "http://tauri.localhost"];

pub(crate) fn cors() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(WINDOW_ORIGINS.map(HeaderValue::from_static))
        .allow_methods(Any)
        .allow_headers([AUTHORIZATION, CONTENT_TYPE, HeaderName::from_static("last-event-id")])
        .expose_headers([client::ROWS_HEADER, client::OUTSIDE_HEADER].map(HeaderName::from_static))
        .max_age(Duration::from_secs(86_400))
}

/// Any port is allowed, since an SSH tunnel has its own. A foreign name is how a web page would rebind to loopback.
pub(crate) async fn require_local(request: Request, next: Next) -> Result<Response, ApiError> {
    let headers = request.headers();
    let header = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or("?"));
    let host = header(HOST).unwrap_or_default();
    let is_loopback = |name: &str| ["localhost", "127.0.0.1", "[::1]"].iter().any(|it| name.eq_ignore_ascii_case(it));
    let refusal = |message| Failure::new(Code::Forbidden, message, "Use the address that `serve` printed.");
    if host.contains('@') || !host.parse::<Authority>().is_ok_and(|authority| is_loopback(authority.host())) {
        return Err(refusal("The Host header is not a loopback name.").into());
    }
    if header(ORIGIN).is_some_and(|it| !WINDOW_ORIGINS.contains(&it) && it.strip_prefix("http://") != Some(host)) {
        return Err(refusal("Requests from other web pages are refused.").into());
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

pub(crate) async fn require_token(
    State(server): State<Server>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let is_public =
        |route: &str| ["/health", "/sign-in", "/openapi.json", "/docs"].contains(&route) || route.starts_with("/docs/");
    if request.uri().path().strip_prefix("/api/v1").is_none_or(is_public) {
        return Ok(next.run(request).await);
    }
    let given = request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if !given.is_some_and(|given| given.ct_eq(server.secrets.token.as_bytes()).into()) {
        let hint = "Send Authorization: Bearer TOKEN. `scientific-agent token` prints it.";
        return Err(Failure::new(Code::Unauthorized, "The token is missing or wrong.", hint).into());
    }
    let _in_use = (server.lifetime.in_use(), server.lifetime.limits.admit_request()?);
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    // A move waits for the changes that are under way, so it cannot count as one.
    let is_change = !method.is_safe() && path != "/api/v1/storage/location";
    // The route's pattern, since a path or a query can hold a name from the user's data.
    let name = format!("{method} {}", request.extensions().get::<MatchedPath>().map_or("?", MatchedPath::as_str));
    let _changing = is_change.then(|| server.lifetime.admit_change(&name)).transpose()?;
    let response = next.run(request.map(|body| server.lifetime.unless_stalled(body))).await;
    tracing::debug!("{name}: {}", response.status());
    Ok(response)
}

/// The variables that a command passed along. The window passes none.
pub(crate) struct Passed(pub Option<Variables>);

impl<S: Sync> FromRequestParts<S> for Passed {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let header = parts.headers.get(Variables::HEADER);
        Ok(Self(header.map(|header| Variables::from_header(header.as_bytes())).transpose()?))
    }
}
