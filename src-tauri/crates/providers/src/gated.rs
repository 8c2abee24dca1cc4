//! The privacy settings go with the keys: whoever can call a provider is held to its owner's gate.

use gate::{Gate, Privacy, Prompt};
use study::{Result, Route};

use crate::{Providers, Request};

impl Providers {
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// The same providers, which are also not sent what `privacy` withholds.
    pub fn narrowed(self, privacy: Privacy) -> Self {
        Self { gate: self.gate.narrowed(privacy), ..self }
    }

    /// The only way to a request from outside this crate.
    pub fn request(&self, route: Route, prompt: Prompt) -> Result<Request> {
        let released = self.gate.release(prompt)?;
        Ok(Request {
            route,
            system: released.system().to_owned(),
            prompt: released.text().to_owned(),
            schema_name: released.schema_name().to_owned(),
            schema: released.schema().clone(),
        })
    }
}
