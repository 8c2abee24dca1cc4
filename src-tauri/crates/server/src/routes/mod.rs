//! The routes of the Control API, and the schema that is made from them.

mod about;
mod artifacts;
pub(crate) mod attachments;
mod benchmarks;
mod calls;
mod connectors;
mod controls;
mod diagnosis;
mod events;
mod export;
mod jobs;
mod mcp;
mod network;
mod papers;
mod plans;
mod plugins;
mod predict;
mod providers;
pub(crate) mod recipes;
mod reports;
mod runs;
mod sandbox;
mod search;
mod settings;
pub(crate) mod sign_in;
mod storage;
mod streams;
mod system;
mod table;
pub(crate) mod usage;

use client::{Changed, ErrorBody, Page, Preview};
use serde::Deserialize;
use store::Listing;
use study::{Fact, Result};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa::{IntoParams, OpenApi};

use self::table::{Routes, routes};
use crate::Server;

#[derive(OpenApi)]
#[openapi(
    info(title = "Scientific Agent Control API", description = "Plans, runs and their logs."),
    components(schemas(ErrorBody, Fact, Changed, Preview)),
    security(("token" = []))
)]
struct Schema;

pub(crate) fn all() -> Routes {
    system::routes()
        .merge(about::routes())
        .merge(sign_in::routes())
        .merge(settings::routes())
        .merge(providers::routes())
        .merge(network::routes())
        .merge(usage::routes())
        .merge(attachments::routes())
        .merge(recipes::routes())
        .merge(storage::routes())
        .merge(diagnosis::routes())
        .merge(sandbox::routes())
        .merge(export::routes())
        .merge(reports::routes())
        .merge(benchmarks::routes())
        .merge(search::routes())
        .merge(papers::routes())
        .merge(plans::routes())
        .merge(mcp::routes())
        .merge(connectors::routes())
        .merge(plugins::routes())
        .merge(runs::routes())
        .merge(predict::routes())
        .merge(controls::routes())
        .merge(events::routes())
        .merge(streams::routes())
        .merge(jobs::routes())
        .merge(calls::routes())
        .merge(artifacts::routes())
}

pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut schema = all().describe(Schema::openapi());
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    schema.components.get_or_insert_default().add_security_scheme("token", token);
    let body = Content::new(Some(Ref::from_schema_name("ErrorBody")));
    let failure = ResponseBuilder::new().description("A failure").content("application/json", body).build();
    for path in schema.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".to_owned(), failure.clone().into());
        }
    }
    schema
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// The `next_after` of the page before.
    after: Option<u64>,
    /// 50 by default, and 200 at most.
    limit: Option<usize>,
}

impl Paging {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(50).clamp(1, 200)
    }

    fn items<T: serde::de::DeserializeOwned>(&self, server: &Server, id: &str, view: study::View) -> Result<Page<T>> {
        server.services.store.items(id, view, self.after.unwrap_or(0), self.limit()).map(page)
    }
}

fn page<T>(Listing { rows, has_more }: Listing<T>) -> Page<T> {
    let next_after = rows.last().map(|(cursor, _)| *cursor);
    Page { items: rows.into_iter().map(|(_, item)| item).collect(), has_more, next_after }
}

fn whole<T>(items: Vec<T>) -> Page<T> {
    Page { items, has_more: false, next_after: None }
}
