"""A faulty contract is refused with its field named, and no run is made."""

import pytest

from harness import PENGUINS

R2 = {"metric": "r2", "op": ">=", "value": 0.5}
MAE = {"metric": "mae", "op": "<=", "value": 300}


def constrained(constraint, capability="table.train"):
    return {"capability_constraints": {capability: [constraint]}}


def holdout(**fields):
    return {"holdout": {"input": "data", "target": "body_mass_g"} | fields}


FAULTS = [
    ({"acceptance": R2 | {"metric": "rsme"}}, "METRIC_HAS_NO_PRODUCER", "acceptance.metric", "Did you mean rmse?"),
    ({"capabilities": ["table.train"]}, "METRIC_HAS_NO_PRODUCER", "acceptance.metric", "Add evaluate.regression"),
    ({"acceptance_criteria": [MAE, R2]}, "CONFLICTING_CRITERIA", "acceptance_criteria[0]", ""),
    ({"acceptance_criteria": [R2, R2 | {"metric": "R_2"}]}, "CONFLICTING_CRITERIA", "acceptance_criteria[1]", ""),
    (constrained({"when": "always", "require": {}}), "INVALID_CONSTRAINT", "table.train[0].when", ""),
    (constrained({"when": {}}), "INVALID_CONSTRAINT", "table.train[0]", ""),
    (constrained({"when": {}, "require": {}, "else": {}}), "INVALID_CONSTRAINT", "table.train[0]", ""),
    (constrained({"when": {}, "require": {"depth": 3}}), "INVALID_CONSTRAINT", "require.depth", ""),
    (constrained({"when": {}, "require": {}}, "table.trian"), "INVALID_CONSTRAINT", "table.trian", "table.train?"),
    ({"capabilities": ["evaluate.regresion"]}, "INVALID_CONTRACT", "capabilities[0]", "evaluate.regression?"),
    ({"objective": None}, "INVALID_CONTRACT", "objective", ""),
    ({"budgets": {}}, "INVALID_CONTRACT", "budgets", ""),
    ({"budget": {"cost_usd": -1}}, "INVALID_CONTRACT", "budget.cost_usd", ""),
    ({"job": {"timeout_seconds": 0}}, "INVALID_CONTRACT", "job.timeout_seconds", ""),
    ({"acceptance": R2 | {"op": "=>"}}, "INVALID_CONTRACT", "acceptance.op", ""),
    ({"holdout": None}, "INVALID_CONTRACT", "holdout", ""),
    (holdout(target="body_mass"), "INVALID_CONTRACT", "holdout.target", "Did you mean body_mass_g?"),
    (holdout(target="species"), "INVALID_CONTRACT", "holdout.target", ""),
    (holdout(split="time"), "INVALID_CONTRACT", "holdout.by", ""),
    ({"inputs": {"data": str(PENGUINS), "../up": str(PENGUINS)}}, "INVALID_CONTRACT", "inputs.../up", ""),
    ({"steps": [{"script": "absent.py"}]}, "INVALID_CONTRACT", "steps[0].script", ""),
    ({"steps": [{"capability": "table.train", "inputs": {"depth": 3}}]}, "INVALID_CONTRACT", "inputs.depth", ""),
    ({"steps": [{"capability": "table.train"}], "search": {"candidates": 2}}, "INVALID_CONTRACT", "search", ""),
    ({"packages": ["--index-url=elsewhere"]}, "INVALID_CONTRACT", "packages[0]", ""),
    ({"inputs": {"data": "absent.csv"}}, "ATTACHMENT_UNREADABLE", "absent.csv", ""),
]


@pytest.mark.parametrize(("fields", "code", "field", "hint"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_is_named(agent, fields, code, field, hint):
    error = agent.refused("run", agent.contract(**fields))
    assert error["code"] == code and field in error["message"] and hint in error["hint"], error
    assert agent("runs")["items"] == []


@pytest.mark.parametrize("text", ["", "objective: [unclosed", "- a list", "a: &a [x, x]\n" + "b: [" * 5000])
def test_text_that_is_no_contract_is_refused(agent, text):
    assert agent.refused("run", agent.write("contract.yaml", text))["code"] == "INVALID_CONTRACT"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_match_as_people_type_them(agent, encoding):
    agent.write("elsewhere/table.csv", "x,Y\n" + "".join(f"{x},{2 * x}\n" for x in range(40)))
    text = """objective: Doubling\r
inputs: {data: table.csv}\r
holdout: {input: data, target: y}\r
capabilities: [evaluate.regression]\r
acceptance: {metric: Max.Abs_Error, op: "<=", value: 1e-3}\r
budget: {jobs: 0}\r
"""
    contract = agent("run", agent.write("elsewhere/contract.yaml", text.encode(encoding)), status=1)["contract"]
    assert contract["holdout"]["target"] == "Y"
    assert contract["acceptance"] == {"metric": "max_abs_error", "op": "<=", "value": 0.001}
