//! The winning path as a Jupyter notebook, which needs Python but not Scientific Agent.

use host::archives::Archive;
use indexmap::IndexMap;
use jobs::Language;
use serde_json::{Value, json};
use store::Blobs;
use study::{Blob, History, Kind, Result, RunSetup};

use super::CrateRecord;

const INTRODUCTION: &str = include_str!("../../templates/introduction.md");
const WORKSPACE: &str = include_str!("../../templates/workspace.py");
const PREDICTIONS: &str = include_str!("../../templates/predictions.py");
pub(super) const R_RUNNER: &str = include_str!("../../templates/r_runner.py");
const VERDICT: &str = "import json\n\nimport pandas as pd\n\n\
                       pd.DataFrame(json.loads((CRATE / \"study.json\").read_bytes())[\"run\"][\"metrics\"])";

pub(super) fn markdown(source: &str) -> Value {
    json!({"cell_type": "markdown", "metadata": {}, "source": source.trim_end()})
}

pub(super) fn code(source: &str) -> Value {
    json!({"cell_type": "code", "metadata": {}, "source": source.trim_end(), "execution_count": null, "outputs": []})
}

/// A raw string shows the code as it was written, but cannot hold its own closing quotes.
pub(super) fn in_r(source: &str) -> Value {
    let literal = if source.contains("'''") { json!(source).to_string() } else { format!("r'''\n{source}\n'''") };
    code(&format!("run_r({literal})"))
}

pub(super) fn notebook(cells: Vec<Value>) -> Value {
    let kernel = json!({"name": "python3", "display_name": "Python 3", "language": "python"});
    json!({"nbformat": 4, "nbformat_minor": 4, "metadata": {"kernelspec": kernel}, "cells": cells})
}

/// The folder within a stored folder or ZIP that a job gets.
pub(super) fn root_of(blobs: &Blobs, bundle: &Blob) -> Option<String> {
    let mut archive = Archive::open(&blobs.path(bundle)).ok()?;
    archive.drop_clutter();
    archive.hazards().is_empty().then(|| archive.root().unwrap_or_default().to_owned())
}

/// For each folder or ZIP, by its path in the crate, the folder within it that a job gets.
fn roots(history: &History, run: &RunSetup, record: &CrateRecord, blobs: &Blobs) -> Value {
    let root = |id: &String| Some((record.paths.get(id)?.clone(), root_of(blobs, &history.artifacts.get(id)?.blob())?));
    let bundles = run.inputs.values().filter(|input| input.attachment.profile.bundle.is_some());
    bundles.filter_map(|input| root(input.artifact.as_ref()?)).collect()
}

/// Names enter the code as JSON, which Python reads as literals.
pub(super) fn of(history: &History, run: &RunSetup, record: &CrateRecord, blobs: &Blobs) -> Result<Value> {
    let path = |id: &String| record.paths.get(id).map_or("", String::as_str);
    let given = history.preparation.iter().flat_map(|preparation| &preparation.job_inputs);
    let given = given.chain(history.refit.iter().flat_map(|refit| &refit.inputs));
    let given: IndexMap<_, _> = given.map(|it| (&it.name, it.artifact.as_ref().map_or("", path))).collect();
    let lay_out = format!("lay_out({:#}, {:#})", json!(given), roots(history, run, record, blobs));
    let mut cells = vec![markdown(INTRODUCTION), code(WORKSPACE), code(&lay_out)];
    for (number, step) in (1..).zip(history.winning_path()) {
        if let Some(script) = step.proposal.script.as_ref().and_then(|id| history.artifacts.get(id)) {
            let (language, script) = (Language::of_file(&script.name), blobs.read_text(&script.blob())?);
            let author = if step.proposal.origin.is_model() { "a model" } else { "the contract's author" };
            cells.push(markdown(&format!("## Step {number}\n\nA script by {author}.")));
            cells.extend(match language {
                Language::Python => [
                    code(&format!("%%writefile step-{number}.py\n{script}\n# The end of the script.")),
                    code(&format!("run(\"step-{number}.py\")")),
                ],
                Language::R => [code(&format!("{R_RUNNER}\nbegin_step()")), in_r(&script)],
            });
        } else {
            let outputs: IndexMap<_, _> = history.outputs_of(step).map(|it| (&it.name, path(&it.id))).collect();
            let call = format!("{:#}", json!(step.proposal.step)).replace('\n', "\n    ");
            cells.extend([
                markdown(&format!(
                    "## Step {number}\n\nScientific Agent runs this step itself, so its recorded outputs are taken \
                     here. `scientific-agent reproduce` computes them again.\n\n    {call}"
                )),
                code(&format!("take({:#})", json!(outputs))),
            ]);
        }
    }
    let contract = &run.contract;
    let predicts = matches!(contract.kind(), Ok(Kind::Regression | Kind::Classification));
    let has_files =
        history.preparation.iter().any(|it| it.detail["file_columns"].as_array().is_some_and(|it| !it.is_empty()));
    let test = match &contract.holdout {
        Some(holdout) if predicts && !has_files => {
            record.path_of("table", &format!("{}.test.csv", holdout.input)).zip(Some(json!(holdout.target.names())))
        }
        _ => {
            let outputs =
                contract.solver.as_ref().and_then(|it| it.adapter.as_ref()).map(|it| json!(it.output_names()));
            record.path_of("table", "test-points.csv").zip(outputs)
        }
    };
    if let Some((rows, targets)) = test {
        let metric = if contract.kind() == Ok(Kind::Classification) { "accuracy" } else { "r2" };
        let training =
            contract.holdout.as_ref().and_then(|it| record.path_of("table", &format!("{}.training.csv", it.input)));
        let training = json!(training.unwrap_or(rows));
        cells.extend([
            markdown("## The predictor on the test rows"),
            code(PREDICTIONS),
            code(&format!("score(CRATE / {training}, CRATE / {}, {targets}, \"{metric}\")", json!(rows))),
        ]);
    }
    cells.extend([markdown("## The verdict, as the evaluator recorded it"), code(VERDICT)]);
    Ok(notebook(cells))
}
