//! The answer of a conversation, in which each number is accounted for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How far a number can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// From a trusted evaluator, by a method that was frozen before the model could see how the outcome behaves.
    Verified,
    /// From a trusted evaluator, by a method that was chosen after that, or as one hit among too many tries.
    Exploratory,
    /// From the model's code, and a replay in a clean workspace gave it again. Nobody checked the method.
    Reproduced,
    /// It stands in a passage that the runtime found in the source.
    Cited,
    Unchecked,
}

impl std::fmt::Display for Grade {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ConversationAnswer)]
pub struct Answer {
    /// Markdown, with the numbers filled in.
    pub text: String,
    /// The same, with each finding as a link to `#finding-N`, counted from 0, and each file as one to `#file-N`.
    pub linked_text: String,
    pub findings: Vec<Finding>,
    pub parts: Vec<Part>,
    /// The figures and other files that the text shows or offers.
    pub files: Vec<AnswerFile>,
    /// The works that it cites, in the order of their first mention.
    #[serde(default)]
    pub references: Vec<crate::Reference>,
    /// What the runtime has to add: the doubts of its studies, and why a number is not verified.
    pub caveats: Vec<String>,
    /// The studies that it rests on or ran on its way.
    pub studies: Vec<String>,
}

/// A number of the answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// Its reference, or the number itself if the model typed it.
    pub name: String,
    pub value: f64,
    pub grade: Grade,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub high: Option<f64>,
    /// As the text has it.
    pub shown: String,
    /// Why it has its grade.
    pub reason: String,
    /// The p of its test, adjusted for the other tests of its family and for earlier studies of the table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adjusted_p: Option<f64>,
    /// The entries that it comes from: its study, or the cells and views that it needs, with its own last.
    #[serde(default)]
    pub entries: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

/// A part of the request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RequestPart)]
pub struct Part {
    pub asked: String,
    pub answered: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AnswerFile {
    /// The conversation or the run that holds it.
    pub log: String,
    pub artifact: String,
    pub name: String,
    pub caption: String,
    /// The text shows it as a picture.
    pub is_shown: bool,
}

/// How the caveat begins that lists a study's tests. A report has a table in its place.
pub const LIST_OF_TESTS: &str = "Its tests, each also adjusted for their number";
/// It stands in a caveat on a test that an alternative overturns. A report has that from the study itself.
pub const OVERTURNED: &str = "is no longer significant";

/// One test of a study.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = FamilyTest)]
pub struct Test {
    /// Where it stands in the study's record.
    pub path: Vec<String>,
    /// For people to read.
    #[serde(default)]
    pub name: String,
    pub p: f64,
    pub adjusted_p: f64,
    /// How many tests that allows for.
    pub among: usize,
    /// It is one of those that the study was declared for.
    pub is_primary: bool,
    /// It looks significant only for as long as the other tries are forgotten.
    pub is_a_fluke: bool,
    /// Another reasonable analysis under which it is no longer significant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overturned_by: Option<String>,
}
