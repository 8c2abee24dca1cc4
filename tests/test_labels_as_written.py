"""Labels that a plain `read_csv` would change, such as 01 or None, on their way to models and predictors."""

import importlib.util
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from kinds import record, run, write_table
from searching import proposal

HOLDOUT = {"target": "y", "split": "random"}
TRAIN = [{"capability": "table.train"}]


def trial(rows=200):
    """Each of `plot`, `drug` and `site` explains a third of `y`, and only as it is written."""
    draw = np.random.default_rng(0)
    labels = {"plot": ["01", "001"], "drug": ["None", "", "aspirin"], "site": ["NA", "", "EU"]}
    frame = pd.DataFrame({name: draw.choice(choices, rows) for name, choices in labels.items()})
    y = sum(10 * (frame[name] == choices[0]) for name, choices in labels.items())
    return frame.assign(x=draw.random(rows).round(4), y=y + draw.normal(0, 0.1, rows))


AS_TEXT = {"tables": {"data": {"text_columns": ["site"]}}}


def test_the_standard_models_and_their_predictor_keep_labels_apart(agent):
    fields = {"holdout": HOLDOUT, "steps": TRAIN, "deliverables": ["PREDICTOR", "USAGE_GUIDE", "MINIMAL_EXAMPLE"]}
    state = run(agent, trial(), "regression", "r2 >= 0.99", **fields, **AS_TEXT)
    assert "dict.fromkeys(TEXT_COLUMNS, str)" in agent.artifact(state, "usage_guide.md").decode()
    zipfile.ZipFile(io.BytesIO(agent.artifact(state, "predictor.zip"))).extractall(agent.folder)
    spec = importlib.util.spec_from_file_location("predictor", agent.folder / "predictor/predictor.py")
    spec.loader.exec_module(predictor := importlib.util.module_from_spec(spec))
    assert predictor.TEXT_COLUMNS == ["plot", "drug", "site"]
    with pytest.raises(ValueError, match="TEXT_COLUMNS"):
        predictor.predict(pd.read_csv(agent.folder / "data.csv"))


def test_so_do_those_for_files_and_a_class_may_be_written_in_two_ways(agent):
    frame = trial(80)
    frame["file"] = [f"{row}.npy" for row in frame.index]
    for row, name in enumerate(frame.file):
        np.save(agent.write(f"arrays/{name}", b""), np.array([row % 7, row]))
    is_class = (frame["plot"] == "01") | (frame.drug == "None")
    frame["y"] = np.where(is_class, np.where(frame.index % 2, "1", "1.0"), "2")
    fields = {"holdout": HOLDOUT, "steps": TRAIN, "inputs": {"arrays": "arrays"}}
    state = run(agent, frame.drop(columns=["x", "site"]), "classification", "accuracy >= 0.95", **fields)
    assert max(model["score"] for model in record(agent, state, "training.json")["models"]) > 0.95


@pytest.mark.parametrize("evaluator", ["regression", "forecast"])
def test_a_script_gets_frames_as_it_read_the_file_and_the_model_is_told_how(agent, provider, evaluator):
    check = """
def predict(frame):
    assert {{name: str(frame[name].dtype) for name in types}} == types
    assert ("None" in set(frame.drug)) == ("TEXT_COLUMNS" in globals()) or len(frame) < 20
    return {}
""".format("frame.x" if evaluator == "regression" else "frame.y.mean()")
    read = """import pandas as pd
table = pd.read_csv("inputs/data.csv", {})
types = {{name: str(table[name].dtype) for name in ["plot", "drug"]}}
open("outputs/predictor.py", "w").write(f"types = {{types}}\\n" + {!r})
"""
    plain = read.format("", check)
    advised = 'dtype=dict.fromkeys(["plot", "drug"], str), keep_default_na=False, na_values=[""]'
    careful = read.format(advised, 'TEXT_COLUMNS = ["plot", "drug"]' + check)
    agent.use(provider)
    provider.queue(proposal(plain), proposal(careful))
    frame = trial().drop(columns="site").assign(grower=["ann", "bo"] * 100, day=range(200))
    holdout = HOLDOUT if evaluator == "regression" else {"target": "y", "by": "day", "horizon": 1}
    lookup = write_table(agent, pd.DataFrame({"field": ["07", "007"], "soil": ["clay", "sand"]}), "fields.csv")
    fields = {"holdout": holdout, "search": {"candidates": 2}, "inputs": {"fields": str(lookup)}}
    state = run(agent, frame, evaluator, "r2 >= -9", **fields)
    assert [it["status"] for it in agent.items(state, "candidates")] == ["scored"] * 3
    prompt = provider.requests[0].text
    assert 'TEXT_COLUMNS = ["plot", "drug"]' in prompt and "Define TEXT_COLUMNS" in prompt
    assert 'spoils its labels in ["field"]' in prompt
