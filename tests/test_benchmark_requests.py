"""`benchmark` with tasks that begin from a request."""

import json
from pathlib import Path

from benchmarking import WRONG, findings, law, outcomes
from conversing import answer, cell, comparison, opening, script, study
from crashing import kill_runtime, processes_of
from harness import PENGUINS, eventually, failure_code
from scripted_provider import Reply, Turn

GAP = {"name": "gap", "value": 683.4, "within": 1, "either_sign": True}
COMPARE = study(comparison("body_mass_g", "sex", unit="rows"))
RIGHT = [COMPARE, answer("They differ by {{study.contrasts.0}} g.")]
MODEL = ["--provider", "scripted"]


def spec(agent, seeds=1, task=(), **fields):
    request = {"request": "How much heavier are males?", "attach": [str(PENGUINS)], "expect": [GAP]} | fields
    agent.write("tasks/sexes.json", json.dumps(request))
    tasks = [{"name": "sexes", "difficulty": "easy", "request": "tasks/sexes.json"} | dict(task)]
    return agent.write("spec.json", json.dumps({"name": "Requests", "seeds": list(range(seeds)), "tasks": tasks}))


def test_an_answer_is_judged_by_the_numbers_that_the_runtime_filled_in(agent, provider):
    agent.use(provider)
    means = "import pandas as pd\nmeans = pd.read_csv('inputs/penguins.csv').groupby('sex').body_mass_g.mean()\n"
    look = [
        opening("penguins", "all"),
        cell(means + "keep('gap', means.male - means.female)\nkeep('male', means.male)"),
    ]
    typed = answer("They differ by 683.4 g.")
    script(provider, *RIGHT, look, answer("{{gap}}"), look, answer("{{male}}"), typed, typed)
    report = agent("benchmark", spec(agent, seeds=4), *MODEL)
    assert [(it["outcome"], it["conclusive"], it["model_calls"]) for it in report["trials"]] == [
        ("success", True, 2),
        ("success", False, 2),
        ("miss", False, 2),
        ("miss", False, 2),
    ]
    assert [[round(it["value"]) for it in trial["metrics"]] for trial in report["trials"]] == [
        [-683],
        [683],
        [4546],
        [],
    ]
    assert [(it["op"], it["value"]) for it in report["tasks"][0]["criteria"]] == [(">=", 682.4), ("<=", 684.4)]
    assert report["valid"] and not [it for it in provider.requests if "either_sign" in it.text]

    first = report["trials"][0]
    assert agent("wait", first["plan_id"])["run_id"] == first["run_id"] and agent("repair")["ok"]
    assert agent("conversations")["items"] == [] and len(agent("conversations", "--archived")["items"]) == 4
    assert agent("benchmark", "spec.json", *MODEL) == report and len(provider.requests) == 8
    assert list(Path(report["folder"]).glob("trials/*/*/work/kernels/*")) == []


def test_a_number_serves_one_expected_value_and_a_long_list_hits_none_by_chance(agent, provider):
    agent.use(provider)
    counts = cell("keep('n', [len(str(10**power)) for power in range(30)])")
    script(provider, counts, answer(" ".join(f"{{{{n.{place}}}}}" for place in range(30))))
    expect = [{"name": name, "value": value, "within": 0.1} for name, value in [("a", 3), ("b", 3), ("c", 25)]]
    [trial] = agent("benchmark", spec(agent, attach=[], expect=expect), *MODEL)["trials"]
    assert (trial["outcome"], [it["met"] for it in trial["metrics"]]) == ("miss", [True, False, False])


def test_a_faulty_request_is_refused_and_one_with_no_model_is_not_run(agent):
    def refusal(**fields):
        return agent.refused("benchmark", spec(agent, **fields))["message"]

    assert "either this or a request" in refusal(task={"contract": "tasks/sexes.json"})
    assert "expects nothing" in refusal(expect=[]) and "below zero" in refusal(expect=[GAP | {"within": -1}])
    assert "expect[0]" in refusal(expect=[{"name": "gap", "value": 1}])
    assert "attaches itself" in refusal(attach=["."]) and "gone.csv cannot be read" in refusal(attach=["gone.csv"])
    [trial] = agent("benchmark", spec(agent), status=1)["trials"]
    assert (trial["outcome"], trial["failure"]["code"]) == ("not_run", "DEPENDENCY_MISSING")
    assert "a change to the task sexes" in refusal(expect=[GAP | {"within": 100}])


def test_an_outage_and_a_crash_are_no_miss_and_a_spent_budget_is_one(agent, provider):
    agent.use(provider)
    path = spec(agent, seeds=2, budget={"model_calls": 2})
    provider.queue(Reply(status=401))
    report = agent("benchmark", path, *MODEL, status=1)
    assert (outcomes(report), report["failure"]["code"]) == (["not_run", "pending"], "PROVIDER_AUTH")

    script(provider, COMPARE, Reply(Turn("One moment.", RIGHT[1]), held=True), RIGHT[1], COMPARE, COMPARE)
    agent("benchmark", path, *MODEL, "--detach")
    provider.wait_for_requests(3)
    kill_runtime(agent)
    report = agent("benchmark", path, *MODEL)
    assert [(it["outcome"], it["model_calls"]) for it in report["trials"]] == [("success", 2), ("miss", 2)]
    assert (report["trials"][1]["failure"]["code"], findings(report)) == ("BUDGET_EXHAUSTED", {})


def test_a_study_that_spends_its_budget_is_finished_and_its_calls_count(agent, provider):
    agent.use(provider)
    provider.queue(WRONG)
    script(provider, study(law(agent, inputs=None, budget={"model_calls": 1})), answer("{{study.r2}}"))
    path = spec(agent, attach=["../law.csv"], expect=[{"name": "r2", "value": 1, "within": 0.01}])
    report = agent("benchmark", path, *MODEL)
    [trial] = report["trials"]
    assert (trial["outcome"], trial["model_calls"], len(trial["metrics"])) == ("miss", 3, 1)
    assert failure_code(agent.state(trial["run_id"])) == "ACCEPTANCE_NOT_MET"
    assert report["valid"] and report["integrity"][0]["examined"] == "1 model call"
    eventually(lambda: processes_of(agent) == [agent.address["pid"]])


def test_the_suites_requests_can_be_answered_by_studies(agent, provider):
    def model(family, formula):
        return study({"steps": [{"capability": "model.fit", "inputs": {"family": family, "formula": formula}}]})

    agent.use(provider)
    ways = {
        "grafts": (model("binomial", "took ~ seal + rootstock"), "{{study.terms.sealtape|exp}}"),
        "moths": (model("poisson", "moths ~ verge + offset(log(nights))"), "{{study.terms.vergelit|exp}}"),
        "tanks": (
            model("gaussian", "mass_g ~ feed + (1 | tank)"),
            "{{study.terms.feedinsect}} ± {{study.terms.feedinsect.stderr}}",
        ),
    }
    script(provider, *(call for declared, text in ways.values() for call in [declared, answer(text)]))
    path = agent("benchmark", "--copy-suite", "suite")["path"]
    report = agent("benchmark", path, *MODEL, *(f"--only={name}" for name in ways))
    assert {it["task"]: it["conclusive"] for it in report["trials"] if it["outcome"] == "success"} == dict.fromkeys(
        ways, True
    )
