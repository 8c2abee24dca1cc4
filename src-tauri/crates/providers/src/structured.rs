//! A question whose answer is one JSON value of a given schema.

use gate::Prompt;
use host::Variables;
use serde_json::Value;
use study::{Result, Route};

use crate::Providers;
use crate::answer::Reader;
use crate::call::{CallResult, Errand, Purse, Quote};
use crate::errors::Fault;
use crate::ledger::Payer;
use crate::session::Attempt;
use crate::settings::Provider;
use crate::stops::Stops;
use crate::wire::{Dialect, Outgoing};

pub struct Request {
    route: Route,
    outgoing: Outgoing,
    reader: Reader,
}

impl Request {
    pub(crate) fn new(route: Route, system: &str, prompt: &str, schema_name: &str, schema: &Value) -> Result<Self> {
        Ok(Self {
            route,
            outgoing: Outgoing::question(system, prompt, schema_name, schema),
            reader: Reader::new(schema)?,
        })
    }
}

impl Errand for Request {
    type Answer = Value;

    fn route(&self) -> Route {
        self.route
    }

    fn outgoing(&self, _: &Provider, _: &Dialect) -> Outgoing {
        self.outgoing.clone()
    }

    fn give_way(&self, provider: &Provider, dialect: &mut Dialect, _: &Outgoing, fault: &Fault) -> bool {
        dialect.loosen(provider, fault)
    }

    fn read(&self, _: &Provider, _: &Dialect, _: &Outgoing, attempt: &Attempt) -> Result<Value, String> {
        self.reader.read(&attempt.exchange.text)
    }
}

impl Providers {
    /// The only way to a request from outside this crate.
    pub fn request(&self, route: Route, prompt: Prompt) -> Result<Request> {
        let released = self.gate.release(prompt)?;
        Request::new(route, released.system(), released.text(), released.schema_name(), released.schema())
    }

    pub fn quote(&self, request: &Request) -> Result<Quote> {
        self.quote_errand(request)
    }

    /// However it ends, its record has a charge for each line that it left in the ledger.
    pub async fn call(
        &self,
        request: &Request,
        payer: &Payer<'_>,
        purse: &dyn Purse,
        variables: &Variables,
        on_text: &(dyn Fn(&str) + Send + Sync),
        stops: &Stops,
    ) -> CallResult {
        self.run_errand(request, payer, purse, variables, on_text, stops).await
    }
}
