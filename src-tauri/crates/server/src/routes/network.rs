//! The way that a URL takes, and imported certificate authorities.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use client::Page;
use host::network::{self, Authority, NetworkRoute};
use serde::Deserialize;
use study::Failure;
use utoipa::IntoParams;

use super::{Routes, routes, whole};
use crate::Server;
use crate::error::{ApiResult, blocking};
use crate::guard::Passed;

pub(super) fn routes() -> Routes {
    routes!(network_route, list_certificates, import_certificates, remove_certificate)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Destination {
    url: String,
}

/// Which proxy a request to this URL would go through, and why. Nothing is sent to it.
#[utoipa::path(get, path = "/network/route", params(Destination), responses((status = OK, body = NetworkRoute)))]
async fn network_route(
    Passed(variables): Passed,
    Query(Destination { url }): Query<Destination>,
) -> ApiResult<NetworkRoute> {
    let url = url.parse().ok().filter(|url: &url::Url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Failure::invalid_request(
            "That is not an http:// or https:// address.",
            "Write it as in https://api.openai.com/v1.",
        )
    })?;
    Ok(Json(network::way_to(&variables.unwrap_or_default(), &url).await?.shown()))
}

#[utoipa::path(get, path = "/network/certificates", responses((status = OK, body = Page<Authority>)))]
async fn list_certificates(State(server): State<Server>) -> ApiResult<Page<Authority>> {
    blocking(move || network::imported_authorities(&server.services.folders).map(whole)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CertificateFile {
    /// The file's name, by which its certificates are listed.
    name: String,
}

/// Trust the CA certificates of a PEM or DER file, of up to 2 MB. Gives all that are imported.
#[utoipa::path(post, path = "/network/certificates", params(CertificateFile),
    request_body(content = Vec<u8>, content_type = "application/octet-stream"), responses((status = OK, body = Page<Authority>)))]
async fn import_certificates(
    State(server): State<Server>,
    file: Query<CertificateFile>,
    content: Bytes,
) -> ApiResult<Page<Authority>> {
    blocking(move || network::import_authorities(&server.services.folders, &file.name, &content).map(whole)).await
}

#[utoipa::path(delete, path = "/network/certificates/{sha256}", params(("sha256" = String, Path)),
    responses((status = OK, body = Page<Authority>)))]
async fn remove_certificate(State(server): State<Server>, Path(sha256): Path<String>) -> ApiResult<Page<Authority>> {
    blocking(move || network::remove_authority(&server.services.folders, &sha256).map(whole)).await
}
