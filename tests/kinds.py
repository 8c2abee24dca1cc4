"""Writes studies of each kind on a pandas frame, and reads their results."""

import io
import json

import pandas as pd
import pytest

# Copies the target of the nearest training row, which makes the most of any leak.
NEAREST = """
import pathlib, numpy as np, pandas as pd
KNOWN = pd.read_csv(pathlib.Path(__file__).with_name("known.csv"))
def predict(frame):
    columns = [name for name in frame if name.startswith("x")]
    distances = ((frame[columns].to_numpy()[:, None] - KNOWN[columns].to_numpy()) ** 2).sum(axis=2)
    return KNOWN.y.to_numpy()[distances.argmin(axis=1)]
"""
KEEP_ROWS = "import shutil; shutil.copyfile('inputs/data.csv', 'outputs/known.csv')"


def nine_digits(value):
    return pytest.approx(value, rel=1e-9, abs=1e-14)


def write_table(agent, frame, name="data.csv"):
    return agent.write(name, frame.to_csv(index=False).encode())


def contract(agent, frame, evaluator, criterion, **fields):
    """`criterion` is written as "r2 >= 0.5"."""
    metric, op, value = criterion.rsplit(" ", 2)
    inputs = {} if frame is None else {"data": str(write_table(agent, frame))}
    usual = {
        "inputs": inputs | fields.pop("inputs", {}),
        "capabilities": [f"evaluate.{evaluator}"],
        "acceptance": {"metric": metric, "op": op, "value": float(value)},
        "holdout": {"input": "data"} | fields.pop("holdout") if "holdout" in fields else None,
    }
    return agent.contract(**usual | fields)


def run(agent, frame, evaluator, criterion, status=0, **fields):
    return agent("run", contract(agent, frame, evaluator, criterion, **fields), status=status)


def step(capability, **inputs):
    return {"capability": capability, "inputs": inputs, "artifact_inputs": {"table": "data"}}


def predictor_step(agent, source, before=""):
    """A step that leaves `source` as its predictor."""
    agent.write("step.py", f"{before}\nopen('outputs/predictor.py', 'w').write({source!r})".encode())
    return [{"script": "step.py"}]


def scores(state):
    return {metric["name"]: metric for metric in state["metrics"]}


def part(agent, state, name):
    return pd.read_csv(io.BytesIO(agent.artifact(state, f"data.{name}.csv")))


def record(agent, state, name):
    return json.loads(agent.artifact(state, name))


def words(state):
    return " ".join(state["notes"] + state["doubts"])


def report(agent, state):
    return agent.artifact(state, "report.md").decode()
