//! The errands that a worker knows.

use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use study::{Failure, Result};

/// From its argument to its result, both in JSON.
type Perform = Box<dyn Fn(&str) -> serde_json::Result<String> + Send>;

#[derive(Default)]
pub struct Roster(HashMap<&'static str, Perform>);

/// Each function has a type of its own.
pub(crate) fn name_of<Errand>() -> &'static str {
    const { assert!(size_of::<Errand>() == 0, "what a closure captures cannot reach a worker") };
    std::any::type_name::<Errand>()
}

impl Roster {
    pub fn add<Errand, Argument, Output>(&mut self, errand: Errand)
    where
        Errand: Fn(Argument) -> Result<Output> + Send + 'static,
        Argument: DeserializeOwned,
        Output: Serialize,
    {
        let perform = move |argument: &str| serde_json::to_string(&errand(serde_json::from_str(argument)?));
        let earlier = self.0.insert(name_of::<Errand>(), Box::new(perform));
        assert!(earlier.is_none(), "two errands are named {}", name_of::<Errand>());
    }

    pub(crate) fn perform(&self, name: &str, argument: &str) -> Result<String> {
        let perform = self.0.get(name).ok_or_else(|| Failure::internal(format!("{name} is not in the roster.")))?;
        perform(argument).map_err(Failure::internal)
    }
}
