//! What the model is told before any conversation. It never changes, so that providers can cache it.

use std::sync::LazyLock;

use gate::{Briefing, Tool};
use serde_json::{Value, json};
use study::{
    CompareInputs, Contract, CountsInputs, CurvesInputs, FitInputs, Kind, ModelInputs, PowerInputs, Result,
    ScreenInputs, Solver, SurvivalInputs, ValuesInputs,
};

use crate::outcome::plain;
use crate::signatures::Signatures;
use crate::templates::render;

/// With a smaller window than this, a model gets a short briefing and the simplest studies.
pub(crate) const ROOMY_WINDOW: u64 = 16_000;
const MOST_CHOICES: usize = 40;
/// The runtime fills in the other fields, or the pages on solvers and plugins tell of them.
const FIELDS: [&str; 10] = [
    "objective",
    "codebook",
    "prepare",
    "holdout",
    "acceptance",
    "acceptance_criteria",
    "optimise",
    "deliverables",
    "budget",
    "job",
];

static FULL: LazyLock<Result<Briefing>> = LazyLock::new(|| {
    let mut signatures = Signatures::default();
    let facts = json!({
        "packages": jobs::BASE_PACKAGES,
        "contract": signatures.of::<Contract>(|field| FIELDS.contains(&field)),
        "fit": signatures.of::<FitInputs>(|_| true),
        "compare": signatures.of::<CompareInputs>(|_| true),
        "model": signatures.of::<ModelInputs>(|_| true),
        "survival": signatures.of::<SurvivalInputs>(|_| true),
        "counts": signatures.of::<CountsInputs>(|_| true),
        "values": signatures.of::<ValuesInputs>(|_| true),
        "curves": signatures.of::<CurvesInputs>(|_| true),
        "screen": signatures.of::<ScreenInputs>(|_| true),
        "power": signatures.of::<PowerInputs>(|_| true),
        "metrics": metrics(),
    });
    Ok(Briefing { system: vec![plain(render("system.txt", &facts)?)], tools: tools(json!({"type": "object"})) })
});

fn metrics() -> Value {
    let evaluators = study::CAPABILITIES.iter().filter(|capability| capability.is_evaluator());
    evaluators.map(|it| (it.id.trim_start_matches("evaluate."), it.metrics.join(", "))).collect()
}

/// A small model chooses among the names of the attached `columns`, since it cannot be relied on to copy one.
pub(crate) fn briefing(window: Option<u64>, columns: &[&String]) -> Result<Briefing> {
    if window.is_none_or(|window| window >= ROOMY_WINDOW) {
        return FULL.clone();
    }
    let metrics = [Kind::Regression, Kind::Classification].map(|kind| kind.evaluator().metrics).concat();
    let criterion = json!({"metric": {"enum": metrics}, "op": {"enum": [">=", "<="]}, "value": {"type": "number"}});
    let target = if (1..=MOST_CHOICES).contains(&columns.len()) { json!({"enum": columns}) } else { text("") };
    let fields = json!({"holdout": object(json!({"target": target}), 1), "acceptance": object(criterion, 3), "optimise": {"enum": metrics}});
    let tools = tools(object(fields, 1))
        .into_iter()
        .filter(|tool| !["make_table", "predict"].contains(&tool.name.as_str()))
        .map(|mut tool| {
            if tool.name == "start_study" {
                tool.parameters["properties"]["name"] = json!({"enum": ["study"]});
            }
            let required = tool.parameters["required"].as_array().cloned().unwrap_or_default();
            let fields = tool.parameters["properties"].as_object_mut().into_iter();
            fields.for_each(|fields| fields.retain(|name, _| name == "design" || required.contains(&json!(name))));
            tool
        });
    Ok(Briefing { system: vec![plain(render("system_short.txt", &Value::Null)?)], tools: tools.collect() })
}

pub(crate) fn page_on_solvers() -> Result<String> {
    render(
        "solvers.txt",
        &json!({"solver": Signatures::default().of::<Solver>(|field| field != "publish"), "metrics": metrics()}),
    )
}

/// The first `required` of its fields are so.
fn object(fields: Value, required: usize) -> Value {
    let names: Vec<_> = fields.as_object().into_iter().flat_map(|fields| fields.keys()).take(required).collect();
    json!({"type": "object", "properties": fields, "required": names})
}

fn text(about: &str) -> Value {
    if about.is_empty() { json!({"type": "string"}) } else { json!({"type": "string", "description": about}) }
}

fn texts(about: &str) -> Value {
    json!({"type": "array", "items": text(""), "description": about})
}

fn tools(contract: Value) -> Vec<Tool> {
    let tool = |name: &str, description: &str, required, fields| Tool {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: object(fields, required),
    };
    let (number, flag) = (json!({"type": "integer"}), |about: &str| json!({"type": "boolean", "description": about}));
    let ground = object(json!({"field": text("Such as prepare.data.exclude"), "quote": text("")}), 2);
    let part = object(json!({"asked": text(""), "answered": {"type": "boolean"}}), 2);
    vec![
        tool(
            "open_table",
            "Puts a view of a table at inputs/TABLE.csv, and describes its columns.",
            2,
            json!({
                "table": text(""),
                "view": {"type": "string", "enum": ["blind", "explore", "all"]},
                "design": texts("For blind: the columns that stay together. Never an outcome."),
                "target": text("For explore: the column that is most likely to be predicted or tested."),
                "unit": text("For explore: the column of subjects, if rows share them."),
            }),
        ),
        tool(
            "make_table",
            "Makes a table from a text or a workbook that is no table yet, or that holds more. With only file, it shows the layout without the values. With options and no range, it reads a table again with those table options.",
            1,
            json!({
                "file": text(""),
                "name": text("Of the new table: letters, digits and underscores."),
                "options": {"type": "object", "description": "range, such as B10:G14 with its header, or B10:G to the end; header_rows (1); first_row; sheet; separator; decimal; date_order; missing; text_columns; number_columns; fill_down; elapsed, such as {\"Time\": \"hours\"}; and any that a refusal offers."},
                "script": text("Python, where no range will do. inputs/cells.json has a list of rows of strings for each sheet, or one for a text, and inputs/original is the file. It writes outputs/table.csv, and may only move values: each number must occur in the file."),
            }),
        ),
        tool(
            "run_code",
            "Runs Python or R in the kernel, and gives its output and figures.",
            1,
            json!({
                "code": text(""),
                "language": {"type": "string", "enum": ["python", "r"]},
                "packages": texts("Further packages from PyPI, which the scientist has to approve."),
                "timeout_seconds": number,
                "restart": flag("Begin with an empty kernel."),
            }),
        ),
        tool(
            "read",
            "Gives the text of a document, or a page or an image as a picture. Reading a table's file shows all its rows.",
            1,
            json!({
                "file": text("An attachment, a path within an attached folder, or a file that a cell left."),
                "page": number,
                "picture": flag("Show that page of a PDF as a picture."),
            }),
        ),
        tool(
            "start_study",
            "Checks a contract, has it approved, runs it, and gives its record.",
            2,
            json!({
                "name": text("Short, of letters, digits and underscores. References begin with it."),
                "contract": contract,
                "tests": texts("The paths in its record of the tests that answer the question, such as main.terms.dose. The start of a path names all that begin so."),
                "grounds": {"type": "array", "items": ground, "description": "The scientist's exact words for each restriction, threshold and limit."},
                "all_rows": flag("Use the explored rows too, which makes the result exploratory."),
            }),
        ),
        tool(
            "predict",
            "Applies a study's predictor to an attached table, and gives the scientist the result as a file. You get only its counts.",
            2,
            json!({"study": text("Its name."), "table": text("")}),
        ),
        tool("ask_user", "Asks the scientist one question.", 1, json!({"question": text("")})),
        tool(
            "answer",
            "Gives the answer, and ends the turn.",
            1,
            json!({
                "text": text("Markdown, with a reference in place of each number."),
                "parts": {"type": "array", "items": part, "description": "Each part of the request."},
            }),
        ),
    ]
}
