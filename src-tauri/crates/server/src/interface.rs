//! The UI's static files.

use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use study::{Code, Failure};

use crate::Server;
use crate::error::ApiError;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' blob:; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

// Declares `Built`, with the folder that the build script chose.
include!(concat!(env!("OUT_DIR"), "/interface.rs"));

pub(crate) async fn serve(State(server): State<Server>, method: Method, uri: Uri) -> Result<Response, ApiError> {
    let path = uri.path().trim_start_matches('/');
    let missing = |hint| Failure::new(Code::NotFound, format!("There is nothing at {method} /{path}."), hint);
    if path.starts_with("api/") || !matches!(method, Method::GET | Method::HEAD) {
        return Err(missing("/api/v1/docs describes every route.").into());
    }
    let read = |name: &str| match &server.options.ui_folder {
        Some(_) if name.contains("..") || name.contains(['\\', ':']) => None,
        Some(folder) => std::fs::read(folder.join(name)).ok().map(Into::into),
        None => Built::get(name).map(|file| file.data),
    };
    // The page finds its screen from the address. Assets have their content's hash in their names.
    let is_asset = path.starts_with("assets/");
    let found = read(path).map(|content| (path, content));
    let found = found.or_else(|| read("index.html").filter(|_| !is_asset).map(|content| ("index.html", content)));
    let (name, content) = found.ok_or_else(|| missing("Reload the page. It may be from another version."))?;
    let kind = mime_guess::from_path(name).first_or_octet_stream();
    let caching = if is_asset { "max-age=31536000, immutable" } else { "no-cache" };
    let headers = [
        (CONTENT_TYPE, kind.as_ref()),
        (CACHE_CONTROL, caching),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
    ];
    Ok((headers, content).into_response())
}
