//! Finding text across all studies.

use axum::extract::{Query, State};
use client::Page;
use operations::FoundStudy;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Paging, Routes, page, routes};
use crate::Server;
use crate::error::{ApiResult, blocking};

pub(super) fn routes() -> Routes {
    routes!(search)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Words that must all occur in one request, report, script or failure, in any letter case.
    q: String,
}

/// The studies that hold the words, the newest first.
#[utoipa::path(get, path = "/search", params(Wanted, Paging), responses((status = OK, body = Page<FoundStudy>)))]
async fn search(
    State(server): State<Server>,
    wanted: Query<Wanted>,
    paging: Query<Paging>,
) -> ApiResult<Page<FoundStudy>> {
    blocking(move || server.operations.search(&wanted.q, paging.after, paging.limit()).map(page)).await
}
