//! The classes of content, the user's choices about them, and the account of both that the user reads.

use host::Section;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Where something that a model reads comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ContentClass)]
pub enum Class {
    /// What the user wrote to the model, or approved.
    UserWords,
    /// Names, types, counts, scores and codes, and the runtime's own sentences about them.
    NamesAndCounts,
    /// What a model wrote.
    ModelWords,
    CellValues,
    Documents,
    /// It comes with the classes of all that the job could read.
    JobOutput,
}

impl Class {
    pub const ALL: [Self; 6] =
        [Self::UserWords, Self::NamesAndCounts, Self::ModelWords, Self::CellValues, Self::Documents, Self::JobOutput];

    pub(crate) fn can_be_withheld(self) -> bool {
        Privacy::default().switch(self).is_some()
    }
}

/// What a model may be sent, beyond your words, names and counts, and its own replies.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, from = "Written")]
pub struct Privacy {
    /// Values from the cells of tables.
    pub sample_rows: bool,
    /// What jobs print and leave. It is sent only if all that the job could read may be sent too.
    pub job_output: bool,
    /// The contents of documents and decks. Left out, it is on only if both of the others are.
    pub documents: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    sample_rows: Option<bool>,
    job_output: Option<bool>,
    documents: Option<bool>,
}

impl From<Written> for Privacy {
    fn from(written: Written) -> Self {
        let (sample_rows, job_output) = (written.sample_rows.unwrap_or(true), written.job_output.unwrap_or(true));
        // Whoever withholds something has not agreed to more by saying nothing of it.
        Self { sample_rows, job_output, documents: written.documents.unwrap_or(sample_rows && job_output) }
    }
}

impl Default for Privacy {
    fn default() -> Self {
        Self { sample_rows: true, job_output: true, documents: true }
    }
}

impl Section for Privacy {
    const NAME: &'static str = "privacy";
}

/// All that a model is sent of one class.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Disclosure {
    pub class: Class,
    pub title: String,
    /// The field of the settings that withholds it. Without one, it is always sent.
    pub setting: Option<String>,
    pub sent: bool,
    pub items: Vec<String>,
    /// How the other settings narrow it at present.
    pub limit: Option<String>,
}

impl Privacy {
    /// What both allow.
    pub fn and(self, other: Self) -> Self {
        Self {
            sample_rows: self.sample_rows && other.sample_rows,
            job_output: self.job_output && other.job_output,
            documents: self.documents && other.documents,
        }
    }

    pub fn every_choice() -> impl Iterator<Item = Self> {
        (0..8).map(|bits| Self { sample_rows: bits & 1 > 0, documents: bits & 2 > 0, job_output: bits & 4 > 0 })
    }

    pub(crate) fn allows_all<'a>(self, classes: impl IntoIterator<Item = &'a Class>) -> bool {
        classes.into_iter().all(|&class| self.allows(class))
    }

    fn allows(self, class: Class) -> bool {
        self.switch(class).is_none_or(|(_, is_on)| is_on)
    }

    fn switch(self, class: Class) -> Option<(&'static str, bool)> {
        match class {
            Class::UserWords | Class::NamesAndCounts | Class::ModelWords => None,
            Class::CellValues => Some(("sample_rows", self.sample_rows)),
            Class::Documents => Some(("documents", self.documents)),
            Class::JobOutput => Some(("job_output", self.job_output)),
        }
    }

    pub fn disclosures(self) -> Vec<Disclosure> {
        let disclosure = |class| {
            let (title, items) = account_of(class);
            Disclosure {
                class,
                title: title.to_owned(),
                setting: self.switch(class).map(|(name, _)| name.to_owned()),
                sent: self.allows(class),
                items: items.iter().map(ToString::to_string).collect(),
                limit: self.limit_on(class).filter(|_| self.allows(class)).map(str::to_owned),
            }
        };
        Class::ALL.map(disclosure).into()
    }

    fn limit_on(self, class: Class) -> Option<&'static str> {
        match (class, self.sample_rows, self.documents) {
            (Class::Documents, false, _) => {
                Some("Images and files that may hold tables are withheld, as sample rows are.")
            }
            (Class::JobOutput, false, true) => Some("It is withheld for jobs that can read a table or a data file."),
            (Class::JobOutput, true, false) => Some("It is withheld for jobs that can read anything but tables."),
            (Class::JobOutput, false, false) => Some("It is withheld for jobs that can read any attachment."),
            _ => None,
        }
    }
}

/// The user relies on this being complete, so whoever sends something new adds it here.
fn account_of(class: Class) -> (&'static str, &'static [&'static str]) {
    match class {
        Class::UserWords => (
            "Your words",
            &[
                "Your messages, answers and guidance.",
                "The contract's objective, criteria, limits and codebook, and a solver's parameters with their ranges.",
                "The contract of a study that you follow up, and the objective and criteria of one that you pick.",
            ],
        ),
        Class::NamesAndCounts => (
            "Names and counts",
            &[
                "The names, formats and sizes of attachments, and the names of files in folders.",
                "Each column's name and type, and the counts of rows, pages, classes, distinct values and gaps.",
                "The names and descriptions of plugins, published solvers, packages and the tools of connectors.",
                "Validation scores, and each failure's code with the runtime's own advice.",
                "The numbers of each study that a conversation ran: test scores, estimates, intervals and group means.",
            ],
        ),
        Class::ModelWords => (
            "The model's own replies",
            &[
                "Its scripts and approaches, also from a study that you follow up or pick. They can repeat what it was \
                 shown when it wrote them.",
                "Its earlier turns in a conversation and its summary of them, except those that it wrote after reading \
                 what you now withhold.",
            ],
        ),
        Class::CellValues => (
            "Sample rows",
            &[
                "The notes on how a table was read, which quote cells and lines.",
                "With documents: the titles, headers and labels of rows of a file that a conversation makes a table from.",
                "Of a table that a conversation opens: five rows, and each column's quartiles and range or twelve labels.",
                "In a search: three training rows, and each column's range and median or its six commonest labels.",
                "The labels, notes and doubts in a study's record, and the cells that a refusal quotes.",
                "The exclusions, detection limits and reading options of a study that you follow up or edit.",
                "With job output: whatever a conversation's code prints or draws of a table, which can be every row.",
            ],
        ),
        Class::Documents => (
            "Documents and decks",
            &[
                "Whatever a conversation reads of your attachments: the text of documents, decks and files in folders, and \
                 pages and images as pictures.",
                "The papers that a conversation finds, in your library or at a literature service: their records, \
                 passages and pages.",
                "With sample rows: what a connector returns.",
                "In a search on a solver, the start of its deck and the code that writes its input.",
                "The adapter of a study that you follow up or edit, and your own script from one that you follow up or pick.",
            ],
        ),
        Class::JobOutput => (
            "Job output",
            &[
                "What a conversation's cells print, keep and raise, their figures, and the names of the files that they \
                 write. The files of cells and studies that the model then reads.",
                "The end of what a search's scripts print, their notes, and the messages of their errors.",
                "For an adapter that fails: why, and the files that it and the solver wrote in one case.",
            ],
        ),
    }
}
