//! Values with the classes that they may hold. Only the gate can take a value out again.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value, json};
use study::Result;

use crate::privacy::{Class, Privacy};

/// Fills in the template of a name. As a plain function it can bring no value of its own past the gate.
pub type Render = fn(&str, &Value) -> Result<String>;

#[derive(Clone)]
pub struct Content(Node);

#[derive(Clone)]
enum Node {
    Value(Vec<Class>, Value),
    Fields(Vec<(String, Node)>),
    List(Vec<Node>),
    Either(Box<[Node; 2]>),
    Template(Render, String, Box<Node>),
}

impl Content {
    pub fn of(class: Class, value: impl Serialize) -> Self {
        Self::of_all(&[class], value)
    }

    /// It is sent only if each of the classes is allowed.
    pub fn of_all(classes: &[Class], value: impl Serialize) -> Self {
        Self(Node::Value(classes.to_vec(), json!(value)))
    }

    pub fn names(value: impl Serialize) -> Self {
        Self::of(Class::NamesAndCounts, value)
    }

    /// An object, which lacks the fields that are withheld. The fields' names are sent as they are.
    pub fn fields(fields: impl IntoIterator<Item = (impl Into<String>, Self)>) -> Self {
        Self(Node::Fields(fields.into_iter().map(|(name, content)| (name.into(), content.0)).collect()))
    }

    /// The text of a template, which gets only what is allowed of `facts`.
    pub fn template(render: Render, name: &str, facts: Self) -> Self {
        Self(Node::Template(render, name.to_owned(), Box::new(facts.0)))
    }

    /// `instead` stands in its place if it is withheld.
    pub fn or(self, instead: Self) -> Self {
        Self(Node::Either(Box::new([self.0, instead.0])))
    }

    /// What `privacy` allows of it. The classes of that are added to `holds`.
    pub(crate) fn pass(self, privacy: Privacy, holds: &mut BTreeSet<Class>) -> Result<Option<Value>> {
        let mut pass = |node| Self(node).pass(privacy, holds);
        Ok(match self.0 {
            Node::Value(classes, _) if !privacy.allows_all(&classes) => None,
            Node::Value(classes, value) => {
                holds.extend(classes.into_iter().filter(|_| !value.is_null()));
                Some(value)
            }
            Node::Fields(fields) => {
                let mut passed = Map::new();
                for (name, node) in fields {
                    passed.extend(pass(node)?.map(|value| (name, value)));
                }
                Some(passed.into())
            }
            Node::List(items) => {
                Some(items.into_iter().filter_map(|item| pass(item).transpose()).collect::<Result<_>>()?)
            }
            Node::Either(both) => both.into_iter().find_map(|node| pass(node).transpose()).transpose()?,
            Node::Template(render, name, facts) => Some(render(&name, &pass(*facts)?.unwrap_or_default())?.into()),
        })
    }
}

/// A list, which lacks the items that are withheld.
impl FromIterator<Content> for Content {
    fn from_iter<I: IntoIterator<Item = Content>>(items: I) -> Self {
        Self(Node::List(items.into_iter().map(|item| item.0).collect()))
    }
}

impl From<Option<Content>> for Content {
    fn from(content: Option<Content>) -> Self {
        content.unwrap_or(Self(Node::Value(Vec::new(), Value::Null)))
    }
}
