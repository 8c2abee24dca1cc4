//! Which classes of content a study's files, jobs and records can hold. In doubt, it is every class that they might.

use gate::{Class, Content};
use serde_json::{Value, json};
use study::{Attachment, Contract, Failure, Predecessor, RunSetup};

/// The fields of a contract that hold nothing from a file. Any other is taken to hold cell values.
const PLAIN_FIELDS: [&str; 19] = [
    "objective",
    "codebook",
    "inputs",
    "linked",
    "holdout",
    "capabilities",
    "acceptance",
    "acceptance_criteria",
    "optimise",
    "capability_constraints",
    "deliverables",
    "budget",
    "job",
    "packages",
    "search",
    "tolerance",
    "steps",
    "evaluation",
    "plugins",
];

fn in_text_file(name: &str) -> &'static [Class] {
    if attachments::may_be_a_table(name) { &[Class::Documents, Class::CellValues] } else { &[Class::Documents] }
}

/// A folder or a binary file can hold data in any form.
pub fn in_attachment(attachment: &Attachment) -> &'static [Class] {
    match (&attachment.profile.table, &attachment.profile.excerpt) {
        (Some(_), _) => &[Class::CellValues],
        (None, Some(_)) => in_text_file(&attachment.name),
        (None, None) => &[Class::Documents, Class::CellValues],
    }
}

/// A job can print whatever it can read.
pub fn in_output<'a>(readable: impl IntoIterator<Item = &'a Attachment>) -> Vec<Class> {
    readable.into_iter().flat_map(in_attachment).copied().chain([Class::JobOutput]).collect()
}

/// Candidates get every input but the solver.
pub fn in_output_of_candidates(run: &RunSetup) -> Vec<Class> {
    let solver = run.contract.solver.as_ref().and_then(|solver| solver.input.as_ref());
    in_output(run.inputs.iter().filter(|(name, _)| Some(*name) != solver).map(|(_, input)| &input.attachment))
}

/// The code and the hint are the runtime's own, and the message holds these classes.
pub fn failure(failure: &Failure, in_message: &[Class]) -> Content {
    Content::fields([
        ("code", Content::names(failure.code)),
        ("message", Content::of_all(in_message, &failure.message)),
        ("hint", Content::names(&failure.hint)),
    ])
}

pub fn contract(contract: &Contract) -> Content {
    let field = |(name, value): (&String, &Value)| {
        let class = match name.as_str() {
            // An adapter repeats the deck that it was written from.
            "solver" => Class::Documents,
            name if PLAIN_FIELDS.contains(&name) => Class::UserWords,
            _ => Class::CellValues,
        };
        (name.clone(), Content::of(class, value))
    };
    Content::fields(json!(contract).as_object().into_iter().flatten().map(field))
}

/// The script of a written step is one of the user's own files.
pub fn of_script(earlier: &Predecessor) -> Class {
    if earlier.contract.steps.is_empty() { Class::ModelWords } else { Class::Documents }
}
