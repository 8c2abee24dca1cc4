"""Has the rocrate library read the crate of each kind of study, and executes its notebook. See `check-crates`."""

import ast
import hashlib
import json

import nbformat
import pytest
from nbclient import NotebookClient
from rocrate.rocrate import ROCrate

from conversing import answer, cell, reply
from test_export import KINDS, export
from test_reports import two_answers


@pytest.mark.parametrize("study", KINDS)
def test_other_tools_accept_the_crate(agent, provider, study):
    state = study(agent, provider)
    crate, folder = ROCrate(export(agent, state)), agent.folder / "unpacked"
    assert crate.name == state["objective"] and crate.root_dataset["mentions"].type == "CreateAction"
    crate.write(folder)
    assert len(crate.data_entities) > 8
    for file in crate.data_entities:
        assert hashlib.sha256((folder / file.id).read_bytes()).hexdigest() == file["sha256"]

    notebook = nbformat.read(folder / "notebook.ipynb", 4)
    nbformat.validate(notebook)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    cells = [cell for cell in notebook.cells if cell.get("outputs")]
    assert state["metrics"][0]["name"] in json.dumps(cells[-1].outputs)
    recorded = {metric["name"]: metric["value"] for metric in state["metrics"]}
    scored = [cell.outputs[-1].data["text/plain"] for cell in cells if cell.source.startswith("score(")]
    assert len(scored) == (study.__name__ in ["searched", "classification", "surrogate"])
    for target, scores in (item for text in scored for item in ast.literal_eval(text).items()):
        [(name, value)] = scores.items()
        assert value == pytest.approx(recorded.get(f"{name}[{target}]", recorded[name]), rel=1e-9)


def test_other_tools_accept_a_conversations_crate(agent, provider):
    state, folder = two_answers(agent, provider), agent.folder / "unpacked"
    reply(agent, provider, state, "Count.", [], cell('keep = [1, 2]\nkeep("count", len(keep))', restart=True), answer())
    agent("export", state["plan_id"], "--out", "talk.zip")
    ROCrate(agent.folder / "talk.zip").write(folder)
    notebook = nbformat.read(folder / "notebook.ipynb", 4)
    nbformat.validate(notebook)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    printed = "".join(output.get("text", "") for it in notebook.cells for output in it.get("outputs", []))
    assert "heaviest = 27.125 g" in printed and "count = 2" in printed
