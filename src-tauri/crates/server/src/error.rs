//! Failures as HTTP replies.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use client::ErrorBody;
use study::{Code, Failure};

use crate::limits::LARGEST_BODY;

pub(crate) struct ApiError(pub Failure);

pub(crate) type ApiResult<T> = Result<Json<T>, ApiError>;

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::NotFound | Code::RunNotFound | Code::PlanNotFound => StatusCode::NOT_FOUND,
            Code::NotResumable | Code::Busy => StatusCode::CONFLICT,
            Code::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            Code::AttachmentLimit | Code::RequestTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::RuntimeUnavailable | Code::Draining => StatusCode::SERVICE_UNAVAILABLE,
            Code::Internal | Code::StorageError | Code::ArtifactCorrupt => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        let retry = match self.0.code {
            Code::TooManyRequests => Some([(RETRY_AFTER, "1")]),
            Code::Draining => Some([(RETRY_AFTER, "30")]),
            _ => None,
        };
        (status, retry, Json(ErrorBody { error: self.0 })).into_response()
    }
}

/// Runs work that blocks, such as a query, away from the threads that serve requests.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> study::Result<T> + Send + 'static,
) -> ApiResult<T> {
    Ok(Json(tokio::task::spawn_blocking(work).await.map_err(Failure::internal)??))
}

/// Gives the framework's own refusals, such as a malformed body, the shape of every other error.
pub(crate) async fn as_json(response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error() || response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json")
    {
        return response;
    }
    let (parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 1 << 16).await.unwrap_or_default();
    let message = if text.is_empty() { status.to_string() } else { String::from_utf8_lossy(&text).into_owned() };
    let (code, message) = match status {
        StatusCode::NOT_FOUND => (Code::NotFound, message),
        StatusCode::PAYLOAD_TOO_LARGE => {
            (Code::RequestTooLarge, format!("The body is larger than {} MiB.", LARGEST_BODY >> 20))
        }
        _ => (Code::InvalidRequest, message),
    };
    let error = Failure::new(code, message, "/api/v1/docs describes every route.");
    let mut reply = (status, Json(ErrorBody { error })).into_response();
    reply.headers_mut().extend(parts.headers.get(ALLOW).map(|methods| (ALLOW, methods.clone())));
    reply
}
