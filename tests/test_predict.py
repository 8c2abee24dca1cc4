"""A tested predictor is put to use: by `predict`, from predictor.zip, and in a conversation."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from conversing import answer, cell, converse, findings, prediction, study
from harness import PENGUINS
from kinds import part, predictor_step, run, write_table
from scripted_requests import Call
from studies import quick_run

LINE = """
def predict(frame):
    assert frame.cement.notna().all(), "no cement"
    return 2 * frame.cement + 10 * (frame.kind == "fine")
"""
NEW = """note;KIND; Water ;Cement;low
=1+1;Fine;50;50,5;1
b;C;21;20;2
far;fine;900;900;3
new label;glass;50;50;4
odd pair;fine;90;10;5
gap;fine;-999;50;6
"""


def mixes(rows=400):
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"cement": draw.uniform(0, 100, rows), "kind": draw.choice(["fine", "C"], rows)})
    frame["water"] = frame.cement + draw.normal(0, 5, rows)
    frame["y"] = 2 * frame.cement + 10 * (frame.kind == "fine") + draw.normal(0, 30, rows)
    return frame.round(3)


def standalone(agent, table):
    command = [sys.executable, "-I", "predictor/predict_table.py", table, "--out", "alone.csv"]
    return subprocess.run(command, cwd=agent.folder, capture_output=True, text=True)


def test_columns_are_matched_and_checked_and_rows_get_an_interval_and_a_flag(agent):
    fields = {
        "holdout": {"target": "y", "split": "random"},
        "steps": predictor_step(agent, LINE),
        "prepare": {"data": {"recode": {"kind": {"C": "coarse"}}}},
        "codebook": {"data": {"water": {"role": "measure", "missing": [-999]}}},
        "deliverables": ["PREDICTOR"],
    }
    state = run(agent, mixes(), "regression", "r2 >= 0.5", **fields)
    events = len(agent.items(state, "events"))
    told = agent("predict", state["run_id"], agent.write("new.csv", NEW), "--out", "out.csv")
    assert (told["ok"], told["rows"], told["outside"]) == (True, 6, 4)
    found = pd.read_csv(agent.folder / "out.csv")
    assert list(found) == ["note", "KIND", "Water", "Cement", "low (given)", "prediction", "low", "high", "outside"]
    assert list(found.prediction) == [111, 40, 1810, 100, 30, 110]
    assert list(found.outside) == [False, False, True, True, True, True]
    assert found.note[0] == "'=1+1"
    held_out = part(agent, state, "validation")
    errors = np.sort(np.abs(held_out.y - 2 * held_out.cement - 10 * (held_out.kind == "fine")))
    margin = errors[int(np.ceil(0.95 * (len(errors) + 1))) - 1]
    assert list(found.high - found.prediction) == pytest.approx([margin] * 6)
    assert list(found.prediction - found.low) == pytest.approx([margin] * 6)
    assert len(agent.items(state, "events")) == events and agent.get("/attachments")["items"] == []

    archive = zipfile.ZipFile(io.BytesIO(agent.artifact(state, "predictor.zip")))
    archive.extractall(agent.folder)
    assert b"predict_table.py TABLE.csv --out" in archive.read("predictor/README.md")
    assert b"\npandas==" in archive.read("predictor/requirements.txt")
    assert standalone(agent, agent.write("plain.csv", NEW.replace(",", ".").replace(";", ","))).returncode == 0
    same = ["note", "prediction", "low", "high", "outside"]
    pd.testing.assert_frame_equal(pd.read_csv(agent.folder / "alone.csv")[same], found[same])

    for table, cause in [
        ("kind,water\nfine,5\n", 'no column "cement"'),
        ("kind,water,cement\nfine,5,5\nfine,6,much\nfine,7,7\n", '"cement" must hold numbers, but row 2 has "much"'),
    ]:
        path = agent.write("bad.csv", table)
        assert cause in agent.refused("predict", state["run_id"], path, "--out", "none.csv")["message"]
        refused = standalone(agent, path)
        assert refused.returncode == 2 and cause in refused.stderr
    path = agent.write("gap.csv", "kind,water,cement\nfine,5,\nfine,6,6\n")
    error = agent.refused("predict", state["run_id"], path, "--out", "none.csv")
    assert error["code"] == "PREDICTOR_INVALID" and "no cement" in error["message"]
    assert "the table itself" in agent.refused("predict", state["run_id"], path, "--out", path)["message"]
    assert not (agent.folder / "none.csv").exists() and not list((agent.data / "work").glob("predict-*"))

    importance = pd.read_csv(io.BytesIO(agent.artifact(state, "importance.csv"))).set_index("column")
    assert importance.index[0] == "cement" and 20 < importance.low["cement"] < importance.high["cement"] < 70
    assert list(importance.loc["water", ["value", "low", "high"]]) == [0, 0, 0]
    effects = pd.read_csv(io.BytesIO(agent.artifact(state, "effects.csv"))).set_index(["column", "value"]).prediction
    along = effects["cement"]
    assert len(along) == 9 and np.diff(along) == pytest.approx(2 * np.diff(along.index.astype(float)))
    assert effects["kind", "fine"] - effects["kind", "coarse"] == pytest.approx(10) and effects["water"].nunique() == 1
    groups = pd.read_csv(io.BytesIO(agent.artifact(state, "subgroups.csv"))).set_index(["column", "group"])
    fine = part(agent, state, "test").query("kind == 'fine'")
    own = groups.loc["kind", "fine"]
    assert own.rows == len(fine) and own.low < own.error < own.high
    assert own.error == pytest.approx(np.abs(fine.y - 2 * fine.cement - 10).mean())
    assert list(groups.loc["cement"].rows) == [20] * 4


def test_new_rows_are_reshaped_joined_and_given_the_detection_limit(agent):
    draw, source = np.random.default_rng(0), "def predict(frame): return frame.signal + frame.mass"
    wide = pd.DataFrame({"mouse": np.arange(200) % 4, "y": draw.normal(size=200), "left": draw.uniform(1, 2, 200)})
    wide = wide.assign(mouse=wide.mouse.map(dict(enumerate("abcd"))), right="<0.5")
    changes = {
        "reshape": {"keep": ["mouse", "y"], "names_to": "side", "values_to": "signal"},
        "recode": {"mouse": {"d": "c"}},
        "join": [{"table": "mice", "on": {"mouse": "id"}}],
        "below_limit": {"signal": {"replace": "half_limit"}},
    }
    fields = {
        "inputs": {"mice": agent.write("mice.csv", "id,mass\na,10\nb,20\nc,30\n").name},
        "prepare": {"data": changes},
    }
    fields |= {"holdout": {"target": "y", "split": "random"}, "steps": predictor_step(agent, source)}
    state = run(agent, wide, "regression", "rmse <= 100", **fields)

    def predicted(table):
        agent("predict", state["run_id"], agent.write("new.csv", table), "--out", "out.csv")
        return list(pd.read_csv(agent.folder / "out.csv").prediction)

    assert predicted("Mouse,left,right\na,1.5,<0.2\nd,<1,2\n") == [11.5, 10.1, 30.5, 32]
    assert predicted("mouse,side,SIGNAL,mass\nz,left,<3,7\nz,right,4,8\n") == [8.5, 12]
    for table, cause in [("z,1,2\ny,3,4\n", "No row has a partner in mice"), ("a,ND,2\nb,1,3\n", "states none")]:
        path = agent.write("bad.csv", f"mouse,left,right\n{table}")
        assert cause in agent.refused("predict", state["run_id"], path, "--out", "none.csv")["message"]


def test_the_probabilities_of_an_overconfident_predictor_are_calibrated(agent):
    draw = np.random.default_rng(0)
    x = draw.normal(size=3000).round(4)
    frame = pd.DataFrame({"x": x, "y": np.where(draw.uniform(size=len(x)) < 1 / (1 + np.exp(-x)), "sick", "well")})
    source = """
import numpy as np
def predict(frame): return np.where(frame.x > 0, "sick", "well")
def predict_proba(frame): return {"well": 1 / (1 + np.exp(4 * frame.x + 2)), "sick": 1 / (1 + np.exp(-4 * frame.x - 2))}
"""
    fields = {"holdout": {"target": "y", "split": "random"}, "steps": predictor_step(agent, source)}
    state = run(agent, frame, "classification", "accuracy >= 0.6", **fields)
    agent("predict", state["run_id"], agent.write("new.csv", "x\n-1\n0\n1\n"), "--out", "out.csv")
    found = pd.read_csv(agent.folder / "out.csv")
    assert list(found["probability[sick]"]) == pytest.approx([0.27, 0.5, 0.73], abs=0.06)


def test_the_standard_models_name_classes_as_written_from_a_single_row(agent):
    frame = mixes(200).assign(y=lambda it: np.where(it.y > 100, "01", "001"))
    fields = {"holdout": {"target": "y", "split": "random"}, "steps": [{"capability": "table.train"}]}
    state = run(agent, frame, "classification", "accuracy >= 0.6", **fields)
    table = write_table(agent, pd.DataFrame({"CEMENT": [95], "Kind": ["fine"], "water": [95]}), "new.csv")
    agent("predict", state["run_id"], table, "--out", "out.csv")
    [found] = pd.read_csv(agent.folder / "out.csv", dtype=str).to_dict("records")
    assert (found["prediction"], found["outside"]) == ("01", "False") and "low" not in found


def test_the_predictor_is_confined_and_what_it_writes_stays_text(agent):
    secret = agent.write("secret.txt", "private")
    source = f"""
import os
def predict(frame):
    if len(frame) == 2:
        open("outputs/predictions.csv", "w").write(f"a\\n=cmd()\\n{{os.path.exists('{secret}')}}\\n")
        os._exit(0)
    return 2 * frame.cement
"""
    fields = {"holdout": {"target": "y", "split": "random"}, "steps": predictor_step(agent, source)}
    state = run(agent, mixes(), "regression", "r2 >= 0.5", **fields)
    agent("predict", state["run_id"], write_table(agent, mixes(2), "new.csv"), "--out", "out.csv")
    assert (agent.folder / "out.csv").read_text() == "a\n'=cmd()\nFalse\n"


def test_a_run_with_no_tested_predictor_is_refused(agent):
    failed = agent.run_script("raise SystemExit(1)", status=1)
    assert "no tested predictor" in agent.refused("predict", failed["run_id"], PENGUINS, "--out", "out.csv")["message"]
    assert agent.refused("predict", "run-0", PENGUINS, "--out", "out.csv")["code"] == "RUN_NOT_FOUND"


def test_a_predictor_that_was_not_delivered_has_an_interval_too(agent):
    assert agent("predict", quick_run(agent)["run_id"], PENGUINS, "--out", "out.csv")["rows"] == 344
    found = pd.read_csv(agent.folder / "out.csv").dropna(subset="body_mass_g")
    assert 0.9 < found.body_mass_g.between(found.low, found.high).mean() < 1


def test_a_conversation_predicts_with_the_same_checks(agent, provider):
    code = """import runpy, pandas as pd
predict_table = runpy.run_path("inputs/study/predict_table.py")["predict_table"]
found = predict_table(pd.DataFrame({"Cement": [50, 900], "kind": "fine", "water": [50, 900]}))
keep("outside", int(found.outside.sum()))
keep("width", float(found.high[0] - found.low[0]))"""
    text = "{{outside}} {{width}} {{study.candidates}} {{study.validation_score}} {{study.importance.cement.value}}"
    text += " [All of them](new.predictions.csv)"
    contract = prediction("y", 0.3, holdout={"input": "data"})
    turns = study(contract), cell(code), Call("predict", {"study": "study", "table": "new"}), answer(text)
    tables = [write_table(agent, mixes()), agent.write("new.csv", "cement,kind,water\n50.125,fine,50\n900,fine,900\n")]
    state = converse(agent, provider, "Predict y", tables, *turns)
    assert "Rows: 2. Unlike the training rows: 1." in provider.requests[-1].text
    agent("artifact", "get", state["plan_id"], "new.predictions.csv", "--out", "out.csv")
    assert list(pd.read_csv(agent.folder / "out.csv").outside) == [False, True]
    assert [it["name"] for it in state["answer"]["files"]] == ["new.predictions.csv"]
    found = findings(state)
    assert found["outside"]["value"] == 1 and 90 < found["width"]["value"] < 150
    assert found["study.candidates"]["value"] == 1 and 0.6 < found["study.validation_score"]["value"] < 0.9
    assert found["study.importance.cement.value"]["value"] > 5
