"""How a search arrives at its predictor: the portfolio, the blend, the refit, and a search with no threshold."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from kinds import contract, part, record, report, run, scores, words, write_table
from searching import proposal

HOLDOUT = {"target": "y", "split": "random"}
# Remembers how many rows it was built on, in a module and a pickle whose names every such script shares.
LEARNER = """
import pathlib, pickle, sys
rows = len(pathlib.Path("inputs/data.csv").read_text().splitlines()) - 1
CONDITION
pathlib.Path("outputs/terms.py").write_text("def value(frame): return EXPRESSION")
pathlib.Path("outputs/predictor.py").write_text('''
import pathlib, pickle, terms
class Model:
    def apply(self, frame): return terms.value(frame)
def predict(frame):
    return pickle.loads(pathlib.Path(__file__).with_name("model.pickle").read_bytes()).apply(frame)
''')
sys.path.insert(0, "outputs")
import predictor
pathlib.Path("outputs/model.pickle").write_bytes(pickle.dumps(predictor.Model()))
pathlib.Path("outputs/rows.txt").write_text(str(rows))
"""


def learner(expression, condition=""):
    return LEARNER.replace("EXPRESSION", expression).replace("CONDITION", condition)


def best(agent, frame, metric, evaluator="regression", **fields):
    fields = {"holdout": HOLDOUT, "acceptance": None, "optimise": metric} | fields
    return contract(agent, frame, evaluator, "unused > 0", **fields)


def hidden_terms(rows=200):
    """No standard model finds either of its two terms."""
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"a": draw.integers(0, 10**6, rows), "b": draw.integers(0, 10**6, rows)})
    return frame.assign(y=frame.a % 10 + frame.b % 10 + draw.normal(0, 0.1, rows).round(4))


def unzipped(agent, state, name):
    archive = zipfile.ZipFile(io.BytesIO(agent.artifact(state, f"{name}.zip")))
    archive.extractall(agent.folder)
    return agent.folder / name


def test_candidates_are_blended_and_built_again_when_a_search_with_no_threshold_has_spent_its_budget(agent, provider):
    agent.use(provider)
    # Each errs by the other's term, in opposite directions, so their mean is exact.
    halves = ["frame.a % 10 * 1.5 + frame.b % 10 * 0.5", "frame.a % 10 * 0.5 + frame.b % 10 * 1.5"]
    provider.queue(*(proposal(learner(half)) for half in halves))
    fields = {"budget": {"model_calls": 2}, "deliverables": ["PREDICTOR", "PREDICTOR_ON_ALL_ROWS"]}
    state = agent("run", best(agent, hidden_terms(), "rmse", **fields))
    assert "make rmse as good as you can" in provider.requests[0].text
    assert (state["chosen"], state["criteria"], state["conclusive"]) == ("blend", [], True)
    assert state["metrics"][0]["name"] == "rmse" and state["metrics"][0]["value"] < 0.15
    assert "50% candidate-1" in report(agent, state) and "spent its budget" in report(agent, state)
    assert "on all 160 training and validation rows" in words(state)
    refit, training, validation, test = (
        set(part(agent, state, it).a) for it in ["refit", "training", "validation", "test"]
    )
    assert refit == training | validation and not refit & test

    tested, untested = (unzipped(agent, state, name) for name in ["predictor", "untested_predictor_on_all_rows"])
    assert [(it / "members/2/rows.txt").read_text() for it in (tested, untested)] == ["160", "200"]
    assert "never tested" in (untested / "README.md").read_text()
    assert "never tested" not in (tested / "README.md").read_text()
    command = [sys.executable, "-I", tested / "predict_table.py", agent.write("new.csv", "a,b\n11,27\n"), "--out", "o"]
    subprocess.run(command, cwd=agent.folder, check=True)
    [found] = pd.read_csv(agent.folder / "o").itertuples()
    assert found.prediction == 8 and 0.1 < found.high - 8 < 0.4

    agent("export", state["run_id"], "--out", "crate.zip")
    assert agent("reproduce", "crate.zip")["ok"]


@pytest.mark.parametrize("fault", ["assert rows == 120", "terms = 'EXPRESSION' if rows == 120 else 'frame.a * 0'"])
def test_a_script_that_goes_wrong_on_more_rows_is_tested_as_it_was_validated(agent, provider, fault):
    agent.use(provider)
    exact = "frame.a % 10 + frame.b % 10"
    script = learner(exact, fault.replace("EXPRESSION", exact))
    provider.queue(proposal(script.replace(f'return {exact}")', 'return " + terms)') if "terms" in fault else script))
    state = run(agent, hidden_terms(), "regression", "r2 >= 0.9", holdout=HOLDOUT)
    assert agent.artifact(state, "rows.txt") == b"120" and "rests on the 120 training rows" in words(state)
    assert len(state["recent_failures"]) == 1


def test_with_no_threshold_a_predictor_of_noise_is_in_doubt_and_faulty_contracts_are_refused(agent):
    agent.write("step.py", learner("frame.a % 7 + 6"))
    state = agent("run", best(agent, hidden_terms(), "MAE", steps=[{"script": "step.py"}]))
    assert not state["conclusive"] and "not shown to beat a trivial baseline" in words(state)
    two_steps = {"steps": [{"script": "step.py"}] * 2}
    for metric, fields, field in [
        ("accuracy", {}, "optimise"),
        ("rmse[b]", {}, "optimise"),
        ("rmse", {"acceptance": {"metric": "r2", "op": ">", "value": 0}}, "optimise"),
        ("rmse", {"capabilities": ["evaluate.formula"]}, "optimise"),
        ("rmse", two_steps | {"holdout": HOLDOUT | {"refit": True}}, "holdout.refit"),
        ("rmse", two_steps | {"deliverables": ["PREDICTOR_ON_ALL_ROWS"]}, "deliverables"),
        ("rmse", {"steps": [{"capability": "table.train", "inputs": {"seconds": "long"}}]}, "steps[0].inputs.seconds"),
    ]:
        assert agent.refused("run", best(agent, hidden_terms(), metric, **fields))["message"].startswith(field)


def test_the_portfolio_is_blended_and_fitted_again_by_the_same_plan(agent):
    draw = np.random.default_rng(0)
    frame = pd.DataFrame(draw.uniform(size=(400, 3)).round(4), columns=list("abc"))
    frame["kind"] = draw.choice(["01", "1", "None"], len(frame))
    odds = np.exp(3 * np.sin(9 * frame.a) + 2 * (frame.kind == "01") - 1)
    frame["y"] = np.where(draw.uniform(size=len(frame)) < odds / (1 + odds), "yes", "no")
    state = agent("run", best(agent, frame, "log_loss", "classification"))
    [first] = (
        it for it in agent.items(state, "artifacts") if (it["name"], it["producer"]) == ("training.json", "job-1")
    )
    compared, final = json.loads(agent.artifact(state, first["id"])), record(agent, state, "training.json")
    each = {it["name"]: it["score"] for it in compared["models"]}
    assert "LightGBM with medium trees" in each and compared["score"] < min(each.values())
    assert (compared["rows"], final["rows"], final["models"], final["plans"]) == (240, 320, [], compared["plans"])
    assert scores(state)["log_loss"]["value"] < 0.5
    agent("predict", state["run_id"], write_table(agent, frame[:50], "new.csv"), "--out", "out.csv")
    assert np.allclose(pd.read_csv(agent.folder / "out.csv").filter(like="probability").sum(axis=1), 1)
