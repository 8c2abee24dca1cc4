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
    /// False searches by words alone, which is quicker.
    meaning: Option<bool>,
}

/// The studies that hold the words, the newest first. If search by meaning is installed, those that are near them follow.
#[utoipa::path(get, path = "/search", params(Wanted, Paging), responses((status = OK, body = Page<FoundStudy>)))]
async fn search(
    State(server): State<Server>,
    wanted: Query<Wanted>,
    paging: Query<Paging>,
) -> ApiResult<Page<FoundStudy>> {
    let (operations, words, after, limit) = (server.operations.clone(), wanted.q.clone(), paging.after, paging.limit());
    let mut found = blocking(move || operations.search(&words, after, limit)).await?.0;
    if after.is_none() && wanted.meaning != Some(false) {
        server.operations.add_near_studies(&wanted.q, &mut found, limit).await?;
    }
    Ok(axum::Json(page(found)))
}
