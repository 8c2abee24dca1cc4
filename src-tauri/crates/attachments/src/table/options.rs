//! A table option is obeyed or refused. One that would be idle must not look as if it had done something.

use serde_json::{Value, json};
use study::{Code, Failure, Result, TableOptions};

use super::problem::{Parsed, Problem};
use super::source::{Shape, TableFormat};

const OF_LINES: [&str; 3] = ["separator", "pad_rows", "unnamed_column"];
const OF_SHEETS: [&str; 2] = ["sheet", "hidden_rows"];
const OF_GRIDS: [&str; 7] = ["range", "header_rows", "header_row", "table", "decimal", "subtotals", "fill_down"];

/// The names of the options that are set, and that the rules check.
fn given(options: &TableOptions) -> Vec<String> {
    let Value::Object(fields) = json!(options) else { return Vec::new() };
    let is_checked =
        |name: &String| name != "rules" && (options.has_third_rules() || name == "range") && !options.as_file;
    fields.into_iter().map(|(name, _)| name).filter(is_checked).collect()
}

/// Whether the options say where a table is, and so that there is one.
pub fn locate_a_table(options: &TableOptions) -> bool {
    let locates =
        |name: &String| ["separator", "range", "header_row", "first_row", "last_row", "table"].contains(&&**name);
    given(options).iter().any(locates)
}

pub fn idle(option: &str, what: &str) -> Problem {
    let unset = if option == "pad_rows" { json!(false) } else { Value::Null };
    Problem::ambiguous(format!("The option {option} does not apply to {what}."))
        .choice("Leave the option out", json!({option: unset}))
}

pub fn check(options: &TableOptions, format: TableFormat, shape: &Shape) -> Parsed<()> {
    let applies = |option: &str| match shape {
        _ if option == "encoding" => format.is_text(),
        _ if option == "variable" => format.has_variables(),
        _ if option == "hidden_rows" => format == TableFormat::Workbook,
        Shape::Lines(_) => !OF_SHEETS.contains(&option),
        Shape::Sheet(_) => !OF_LINES.contains(&option),
        Shape::Records(_) => ![&OF_LINES[..], &OF_SHEETS, &OF_GRIDS].concat().contains(&option),
    };
    given(options).iter().find(|option| !applies(option)).map_or(Ok(()), |it| Err(idle(it, "a file of this format")))
}

/// For an attachment that is not read as a table.
pub fn refuse_any(name: &str, options: &TableOptions) -> Result<()> {
    let Some(option) = given(options).into_iter().next() else { return Ok(()) };
    Err(Failure::new(
        Code::AttachmentUnreadable,
        format!("{name:?} is not read as a table, so the option {option} does not apply to it."),
        "Leave the option out. The option separator makes a table of a text, and stack one of a folder of tables.",
    ))
}
