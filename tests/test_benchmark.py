"""`benchmark`: its spec, its figures, and trials that are cut off."""

import json
import math
import re
from pathlib import Path

import pytest

from benchmarking import RIGHT, WRONG, findings, fit, law, outcomes, spec
from crashing import kill_runtime
from harness import eventually
from scripted_provider import Reply
from searching import predictor_script
from studies import PREDICTOR

MODEL = {"provider": "scripted"}


def test_a_model_is_measured_beside_the_built_in_capabilities(agent, provider):
    agent.use(provider)
    prices = {"prices": {"other": {"input": 10, "output": 50}}}
    agent.api("PUT", "/providers/scripted", agent("provider", "list")["items"][0] | prices)
    path = spec(agent, {"law": law(agent), "fit": fit()}, seeds=[0, 1], law={"difficulty": "hard"})

    alone = agent("benchmark", path)
    assert alone["label"] == "Built-in capabilities alone, with no model" and provider.requests == []
    assert (outcomes(alone), alone["overall"]["rate"]) == (["miss", "miss", "success", "success"], 0.5)
    assert [(it["name"], it["rate"]) for it in alone["difficulties"]] == [("easy", 1), ("hard", 0)]
    assert alone["trials"][0]["metrics"][0]["value"] != alone["trials"][1]["metrics"][0]["value"]

    provider.queue(WRONG, RIGHT, RIGHT)
    report = agent("benchmark", path, "--provider", "scripted", "--model", "other")
    assert report["label"] == "Built-in capabilities and other at scripted" and report["valid"]
    assert {request.body["model"] for request in provider.requests} == {"other"}
    overall = report["overall"]
    assert (overall["rate"], overall["by_model"], overall["model_calls"], overall["tokens"]) == (1, 2, 3, 360)
    assert overall["cost_usd"] == pytest.approx(0.006) and overall["seconds"] > 0
    assert agent("usage")["total"]["cost_usd"] == pytest.approx(0.006)
    assert [it["examined"] for it in report["integrity"][:2]] == ["3 model calls", "3 jobs"]

    run = agent("status", report["trials"][1]["run_id"])
    assert (run["status"], run["looks"], run["contract"]["holdout"]["seed"]) == ("SUCCESS", 1, 1)
    assert b"sin(a*b)" in agent.artifact(run, "formula.json") and agent("runs")["items"] == []
    folder = Path(report["folder"])
    assert json.loads((folder / "report.json").read_text()) == report == agent("benchmark", "--show", report["id"])
    text = (folder / "report.md").read_text()
    assert text.startswith("# A \\<b\\>trial\\</b\\> \\| run") and report["headline"] in text and "$0.006000" in text
    assert [it["id"] for it in agent("benchmark", "--list")["items"]] == [report["id"], alone["id"]]
    assert report["headline"] in agent.plain("benchmark", "--show", report["id"]).stdout


def test_more_seeds_neither_narrow_the_interval_nor_weigh_a_task_more(agent):
    tasks = {"a": fit(), "b": fit(), "c": fit(), "d": fit(r2=1)}
    few = agent("benchmark", spec(agent, tasks), "--out", "few")["overall"]
    many = agent("benchmark", spec(agent, tasks, a={"seeds": [0, 1, 2, 3]}), "--out", "many")["overall"]
    assert (few["trials_run"], many["trials_run"]) == (4, 7)
    assert [few[it] for it in ("rate", "low", "high")] == [many[it] for it in ("rate", "low", "high")]
    pull = 3.182446**2 / 4  # Wilson's interval for four observations, with Student's multiple
    low = (0.75 + pull / 2 - math.sqrt(pull * (0.75 * 0.25 + pull / 4))) / (1 + pull)
    assert (few["rate"], few["low"]) == (0.75, pytest.approx(low, rel=1e-5))


def test_a_changed_spec_refuses_its_old_results(agent, provider):
    agent.use(provider)
    first = agent("benchmark", spec(agent, {"law": law(agent), "fit": fit()}), "--only", "fit", "--out", "out")
    assert (outcomes(first), first["overall"]["tasks_run"], first["overall"]["low"]) == (
        ["pending", "success"],
        1,
        None,
    )

    def refusal(*arguments):
        error = agent.refused("benchmark", "spec.json", "--out", "out", *arguments)
        assert error["code"] == "BENCHMARK_CHANGED"
        return error["message"].split("a change to ")[1]

    assert refusal("--provider", "scripted") == refusal("--provider", "scripted", "--prepare-only")
    assert refusal("--provider", "scripted") == "the models or the settings."
    agent.write("law.csv", (agent.folder / "law.csv").read_text() + "1,1,1\n")
    assert refusal() == "the task law."
    spec(agent, {"law": law(agent), "fit": fit(r2=0.5)})
    assert refusal() == "the task fit."
    spec(agent, {"fit": fit()})
    assert refusal() == "the task law."
    for change in ({"seeds": [1]}, {"config": {"budget": {"jobs": 3}}}):
        spec(agent, {"law": law(agent), "fit": fit()}, **change)
        assert refusal() == "the task law, the task fit."

    path = spec(agent, {"law": law(agent), "fit": fit()})
    path.write_bytes(f"# Saved by another editor\r\n{path.read_text()}".encode("utf-16"))
    again = agent("benchmark", path, "--out", "out")
    assert (outcomes(again), again["sha256"]) == (["miss", "success"], first["sha256"])
    assert again["trials"][1] == first["trials"][1]


def test_a_faulty_spec_is_refused_with_its_cause(agent):
    def refusal(*arguments, contract=None, **fields):
        path = spec(agent, {"fit": contract or fit()}, **fields)
        return agent.refused("benchmark", path, *arguments)["message"]

    assert "listed twice" in refusal(seeds=[1, 1])
    assert "cannot name a folder" in refusal(fit={"name": "../up"})
    assert "tasks[0].difficulty" in refusal(fit={"difficulty": "fiendish"})
    assert "unknown field `provdier`" in refusal(config={"provdier": "lab"})
    assert "unknown field `read_only_paths`" in refusal(config={"execution": {"read_only_paths": ["/srv"]}})
    assert 'No provider is named "lab"' in refusal(config={"provider": "lab"})
    assert "no provider is named for it" in refusal("--model", "large")
    assert "The task fit: budget.jobs" in refusal(config={"budget": {"jobs": -1}})
    assert "gone.csv cannot be read" in refusal(contract=fit() | {"inputs": {"data": "gone.csv"}})
    assert "there is no task fti" in refusal("--only", "fti")
    assert "no task has the seed 7" in refusal("--seed", 7)
    assert "holds no benchmark" in refusal("--out", "tasks")
    assert "which the jobs of fit get" in refusal(contract=fit() | {"inputs": fit()["inputs"] | {"all": ".."}})
    assert not (agent.folder / "results").exists()
    assert agent.get("/benchmarks/..%2Fsettings.json", status=404)["error"]["code"] == "NOT_FOUND"


def test_what_is_missing_is_named_and_its_task_is_reported_as_not_run(agent):
    extra = {"optional": True, "needs": [{"path": "library", "install": "Unpack it there."}]}
    misspelt = law(agent, holdout={"input": "data", "target": "why"})
    path = spec(agent, {"fit": fit(), "extra": fit(), "law": misspelt}, seeds=[0, 1], extra=extra)
    checks = agent("benchmark", path, "--prepare-only", status=1)["checks"]
    assert [(it["name"], it["status"], it["code"]) for it in checks[1:]] == [
        ("fit", "passed", None),
        ("extra", "warning", "DEPENDENCY_MISSING"),
        ("law", "failed", "INVALID_CONTRACT"),
    ]
    assert checks[2]["hint"] == "Unpack it there." and not (agent.folder / "results").exists()
    assert outcomes(agent("benchmark", path, status=1)) == ["success"] * 2 + ["not_run"] * 4

    one_seed = agent("benchmark", path, "--only", "fit", "--seed", 1, "--out", "one seed")
    assert outcomes(one_seed)[:3] == ["pending", "success", "pending"] and "unfinished" not in one_seed

    report = agent("benchmark", path, "--only", "fit", "--only", "extra")
    assert "1 of 3 tasks and 2 of 6 trials" in report["headline"] and report["tasks"][1]["rate"] is None
    assert "not run. DEPENDENCY_MISSING" in Path(report["folder"], "report.md").read_text()
    agent.write("library", "")
    assert outcomes(agent("benchmark", path, "--only", "extra"))[:4] == ["success"] * 4


def test_a_trial_that_is_killed_resumes_in_its_slot_and_counts_once(agent, provider):
    agent.use(provider)
    path = spec(agent, {"law": law(agent)}, seeds=[0, 1, 2], config=MODEL | {"budget": {"model_calls": 2}})
    outline = agent.api("POST", "/benchmarks/outline", {"spec": str(path), "seeds": [0, 2]})
    assert (outline["trials"], outline["most_usd"], outline["tasks"][0]["seeds"]) == (2, 10, [0, 1, 2])
    provider.queue(RIGHT, WRONG, Reply(RIGHT, held=True))
    started = agent("benchmark", path, "--detach")
    provider.wait_for_requests(3)
    assert agent.refused("benchmark", path)["code"] == "BUSY"
    assert [running["id"] for running in agent.get("/benchmarks?running=true")["items"]] == [started["id"]]
    frozen = Path(started["folder"], "frozen.json")
    slots = json.loads(frozen.read_text())["slots"]
    kill_runtime(agent)
    assert outcomes(agent("benchmark", "--show", started["id"], status=1)) == ["success", "pending", "pending"]
    assert agent.get("/benchmarks?running=true")["items"] == []

    provider.respond = lambda request: RIGHT
    report = agent("benchmark", path)
    assert [it["run_id"] for it in report["trials"][:2]] == [it["run_id"] for it in slots.values()]
    assert [(it["outcome"], it["model_calls"]) for it in report["trials"]] == [("success", it) for it in (1, 2, 1)]
    assert report["valid"] and report["overall"]["tokens_unavailable"] and len(provider.requests) == 5
    assert r"| 4 | 480 or more | \$0 |" in Path(report["folder"], "report.md").read_text()
    assert agent("benchmark", path) == report and len(provider.requests) == 5
    assert len(agent("runs", "--archived")["items"]) == 3


def test_a_stopped_benchmark_pauses_its_trial(agent, provider):
    agent.use(provider)
    path = spec(agent, {"law": law(agent), "fit": fit()}, config=MODEL)
    held = provider.queue(Reply(WRONG, held=True))
    started = agent("benchmark", path, "--detach")["id"]
    provider.wait_for_requests(1)
    assert agent("benchmark", "--stop", started)["activity"] == "Stopping"
    held.release()
    assert outcomes(agent("benchmark", "--show", started, status=1)) == ["pending", "pending"]
    provider.respond = lambda request: RIGHT
    assert [it["model_calls"] for it in agent("benchmark", path)["trials"]] == [2, 0]


def test_a_provider_that_is_down_is_not_the_models_failure(agent, provider):
    agent.use(provider)
    path = spec(agent, {"law": law(agent), "fit": fit()}, config=MODEL | {"budget": {"model_calls": 1}})
    for status, code in ((503, "PROVIDER_ERROR"), (401, "PROVIDER_AUTH")):
        provider.respond = lambda request, status=status: Reply(status=status)
        report = agent("benchmark", path, status=1)
        assert (outcomes(report), report["failure"]["code"]) == (["not_run", "pending"], code)
        assert report["overall"]["rate"] is None
    provider.respond = lambda request: RIGHT
    report = agent("benchmark", path)
    assert (outcomes(report), report["overall"]["model_calls"], findings(report)) == (["success"] * 2, 1, {})


def test_a_provider_that_never_answers_is_not_the_models_failure(agent, provider):
    agent.use(provider)
    provider.respond = lambda request: Reply(RIGHT, silent=True)
    # A slow machine may spend the whole budget before it asks.
    for seconds in (2, 10, 60):
        path = spec(agent, {"law": law(agent)}, config=MODEL | {"budget": {"wall_seconds": seconds}})
        report = agent("benchmark", path, "--out", seconds, status=None)
        if provider.requests:
            break
    assert (outcomes(report), report["failure"]["code"]) == (["not_run"], "PROVIDER_TIMEOUT")


@pytest.mark.parametrize("reply", [WRONG, "not JSON"])
def test_a_model_that_spends_its_budget_or_writes_nothing_usable_misses(agent, provider, reply):
    agent.use(provider)
    provider.respond = lambda request: reply
    config = MODEL | {"budget": {"model_calls": 2 if reply is WRONG else 20}}
    [trial] = agent("benchmark", spec(agent, {"law": law(agent)}, config=config))["trials"]
    assert (trial["outcome"], trial["failure"]["code"]) == ("miss", "ACCEPTANCE_NOT_MET")
    assert trial["model_calls"] == len(provider.requests) > 1


def test_a_monthly_cap_holds_across_trials(agent, provider):
    agent.use(provider)
    limits = {"monthly_cap_usd": 1, "prices": {"scripted": {"input": 1, "output": 1}}}
    agent.api("PUT", "/providers/scripted", agent("provider", "list")["items"][0] | limits)
    provider.respond = lambda request: Reply(RIGHT, usage=(999_999, 1, 0))
    config = MODEL | {"budget": {"tokens": 10**7}}
    report = agent("benchmark", spec(agent, {"law": law(agent)}, seeds=[0, 1], config=config), status=1)
    assert (outcomes(report), report["failure"]["code"]) == (["success", "not_run"], "PROVIDER_QUOTA")


def test_jobs_get_the_users_own_variables_and_the_results_do_not(agent):
    agent.api("PUT", "/settings/execution", {"variables": ["LICENCE=opens-the-solver"]})
    agent.write("tasks/step.py", predictor_script(PREDICTOR, "import os\nassert len(os.environ['LICENCE']) == 16"))
    contract = json.loads(agent.contract(steps=[{"script": "step.py"}]).read_text())
    report = agent("benchmark", spec(agent, {"penguins": contract}))
    files = [path for path in Path(report["folder"]).rglob("*") if path.is_file()]
    assert outcomes(report) == ["success"] and not [it for it in files if b"opens-the-solver" in it.read_bytes()]


def test_the_shipped_suite_is_in_the_binary_and_its_tasks_are_ready(agent):
    path = agent("benchmark", "--copy-suite", "suite")["path"]
    assert "not empty" in agent.refused("benchmark", "--copy-suite", "suite")["message"]
    checks = {it["name"]: it for it in agent("benchmark", path, "--prepare-only")["checks"][1:]}
    requests = [it.stem for it in Path(path).parent.glob("requests/*.yaml")]
    assert sorted(checks) == sorted(re.findall(r"(?m)^\| `([\w-]+)` \|", Path(path).with_name("README.md").read_text()))
    xsuite = checks.pop("xsuite-tune")
    assert (xsuite["status"], xsuite["code"]) == ("warning", "DEPENDENCY_MISSING") and "pip install" in xsuite["hint"]
    assert [(it["status"], it["code"]) for it in map(checks.pop, requests)] == [("warning", "DEPENDENCY_MISSING")] * 10
    assert len(checks) >= 12 and {it["status"] for it in checks.values()} == {"passed"}

    started = agent("benchmark", path, "--only", "mobility", "--only", "xsuite-tune", "--detach")
    eventually(lambda: not agent.get(f"/benchmarks/{started['id']}")["activity"])
    ran = {it["task"]: it["outcome"] for it in agent("benchmark", "--show", started["id"])["trials"]}
    assert (ran["mobility"], ran["xsuite-tune"], ran["wine"]) == ("success", "not_run", "pending")
