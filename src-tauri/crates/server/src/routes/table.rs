//! Gathers routes, each with the means to describe it. Describing them all would take most of the runtime's start,
//! so it waits until somebody asks for the schema.

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::routing::on;
use utoipa::openapi::OpenApi;
use utoipa_axum::PathItemExt;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::Server;

const PREFIX: &str = "/api/v1";

type Describe = fn() -> UtoipaMethodRouter<Server>;

#[derive(Default)]
pub(crate) struct Routes {
    pub router: Router<Server>,
    descriptions: Vec<Describe>,
}

/// The routes of handlers that have a `#[utoipa::path]`, which declares a type named after each.
macro_rules! routes {
    ($($handler:ident),+ $(,)?) => {
        utoipa_axum::paste! {
            $crate::routes::Routes::default()
                $(.with::<[<__path_ $handler>], _>($handler, || utoipa_axum::routes!($handler)))+
        }
    };
}
pub(crate) use routes;

impl Routes {
    pub fn with<P: utoipa::Path, T: 'static>(mut self, handler: impl Handler<T, Server>, describe: Describe) -> Self {
        for method in P::methods() {
            let path = format!("{PREFIX}{}", P::path());
            self.router = self.router.route(&path, on(method.to_method_filter(), handler.clone()));
        }
        self.descriptions.push(describe);
        self
    }

    pub fn merge(self, other: Self) -> Self {
        Self { router: self.router.merge(other.router), descriptions: [self.descriptions, other.descriptions].concat() }
    }

    pub fn with_body_limit(self, limit: DefaultBodyLimit) -> Self {
        Self { router: self.router.layer(limit), ..self }
    }

    pub fn describe(self, base: OpenApi) -> OpenApi {
        let described =
            self.descriptions.into_iter().fold(OpenApiRouter::new(), |all, describe| all.routes(describe()));
        OpenApiRouter::with_openapi(base).nest(PREFIX, described).into_openapi()
    }
}
