"""The search, with a scripted model."""

import random

import pytest

from formula_search import RIGHT, WRONG, formula_contract, formula_script
from harness import failure_code
from scripted_provider import Reply
from searching import CRASH, GOOD, hard_contract, predictor_script, proposal


@pytest.fixture(autouse=True)
def connected(agent, provider):
    agent.use(provider)


def marks(agent, run, part):
    """A value that only that row has, for each row of a part of the split."""
    return {line.split(",")[2][:10] for line in agent.artifact(run, f"data.{part}.csv").decode().splitlines()[1:]}


def outline(agent, run):
    return [(it["origin"], it["parent"], it["status"]) for it in agent.items(run, "candidates")]


def test_no_model_is_called_when_the_standard_models_are_enough(agent, provider):
    assert agent("run", agent.contract())["chosen"] == "standard"
    assert provider.requests == []


def test_a_crash_is_repaired_from_the_end_of_its_output(agent, provider):
    provider.queue(CRASH, GOOD)
    run = agent("run", hard_contract(agent))
    assert outline(agent, run) == [
        ("standard", None, "scored"),
        ("draft", None, "failed"),
        ("repair", "candidate-1", "scored"),
    ]
    first, repair = provider.requests
    assert all(part in repair.text for part in ["NONZERO_EXIT", "KeyError: 'no such column'", "about to fail"])
    assert first.body["messages"][0] == repair.body["messages"][0]
    assert (run["chosen"], run["conclusive"], run["recent_failures"][0]["code"]) == (
        "candidate-2",
        True,
        "NONZERO_EXIT",
    )
    assert {key: meter["used"] for key, meter in run["budget"].items()}.items() >= {
        "jobs": 3,
        "model_calls": 2,
        "tokens": 240,
    }.items()
    assert run["budget"]["cost_usd"]["pricing"] == "free"


def test_a_repair_sees_its_own_frames_and_the_libraries_versions_but_no_path_of_this_machine(agent, provider):
    provider.queue(proposal("import json\nprint('1%\\r50%\\r100%')\njson.loads('{')"), RIGHT)
    agent("run", formula_contract(agent))
    repair = provider.requests[1].text
    assert all(
        part in repair for part in ["line 3, in <module>", "JSONDecodeError", "```\n100%\n```", "scikit-learn>=1."]
    )
    assert "/lib/python" not in repair and "^^^" not in repair


def test_each_kind_of_failure_gets_its_own_advice_and_repairs_are_bounded(agent, provider):
    sealed_crash = proposal(predictor_script("float('secret ' + str(frame.c.iloc[0]))"))
    provider.queue(proposal("bytearray(1 << 40)"), sealed_crash, proposal("pass"))
    provider.respond = lambda request: GOOD
    agent.api("PUT", "/settings/execution", {"parallel_jobs": 1})
    run = agent("run", hard_contract(agent))
    assert "MEMORY_ERROR" in provider.requests[1].text and "in chunks" in provider.requests[1].text
    repair = next(it.text for it in provider.requests if "PREDICTOR_INVALID:" in it.text)
    assert "ValueError at line 2" in repair and "secret 0." not in repair
    assert max(it["repair_depth"] for it in agent.items(run, "candidates")) == 2


def test_a_search_that_levels_off_is_tested_and_fails_honestly(agent, provider):
    provider.respond = lambda request: WRONG
    run = agent("run", formula_contract(agent), status=1)
    assert (run["status"], failure_code(run)) == ("FAILED", "ACCEPTANCE_NOT_MET")
    assert [it["data"]["reason"] for it in agent.items(run, "events") if it["type"] == "search.ended"] == [
        "levelled_off"
    ]
    assert {"draft", "improve"} <= {origin for origin, _, _ in outline(agent, run)}


def test_a_fixed_search_overlaps_its_calls_and_keeps_prompts_flat(agent, provider):
    held = Reply(RIGHT, held=True)
    provider.queue(held)
    provider.respond = lambda request: proposal(CRASH["script"], "A long approach. " * 40)
    run = agent("run", formula_contract(agent, search={"candidates": 36}), "--detach")
    provider.wait_for_requests(12)
    held.release()
    run = agent("wait", run["run_id"])
    assert len(provider.requests) == run["candidates"] - 1 == 36
    assert max(request.text.count("- candidate-") for request in provider.requests) <= 12
    assert max(len(request.text) for request in provider.requests) < len(provider.requests[0].text) + 4000
    summaries = [it["data"]["text"] for it in agent.items(run, "events") if it["type"] == "context.summarised"]
    assert any(summary in request.text for summary in summaries for request in provider.requests)


def test_notes_on_the_data_reach_later_prompts(agent, provider):
    provider.queue(proposal("open('outputs/notes.md', 'w').write('y is periodic in a')"), RIGHT)
    run = agent("run", formula_contract(agent))
    assert outline(agent, run)[1] == ("draft", None, "explored") and "y is periodic in a" in provider.requests[1].text


def test_privacy_withholds_rows_and_output(agent, provider):
    agent.api("PUT", "/settings/privacy", {"sample_rows": False, "job_output": False})
    provider.queue(proposal("rows = open('inputs/data.csv').read()\nprint(rows)\nraise ValueError(rows)"), GOOD)
    run = agent("run", hard_contract(agent))
    seen = "".join(request.text for request in provider.requests)
    assert "NONZERO_EXIT" in seen and "median" not in seen
    assert not any(mark in seen for mark in marks(agent, run, "training"))


def test_with_nobody_to_ask_a_package_is_refused(agent, provider):
    provider.queue(proposal(formula_script(before="# packages: numpy, six")), RIGHT)
    run = agent("run", formula_contract(agent))
    assert agent.items(run, "candidates")[1]["failure"]["code"] == "PACKAGE_NOT_APPROVED"
    assert "Not available: six." in provider.requests[1].text and run["budget"]["jobs"]["used"] == 2


def test_a_provider_that_fails_pauses_the_run_and_loses_nothing(agent, provider):
    provider.queue(Reply(status=401), RIGHT)
    run = agent("run", formula_contract(agent), status=1)
    assert (run["status"], failure_code(run), run["best"]["candidate"]) == ("PAUSED", "PROVIDER_AUTH", "standard")
    agent("resume", run["run_id"])
    assert agent("wait", run["run_id"])["budget"]["jobs"]["used"] == 2


def test_a_window_with_no_room_stops_with_its_own_code(agent, provider):
    body = {"error": {"message": "Too long", "type": "invalid_request_error", "code": "context_length_exceeded"}}
    provider.respond = lambda request: Reply(status=400, body=body)
    run = agent("run", formula_contract(agent), status=1)
    assert (run["status"], failure_code(run)) == ("PAUSED", "CONTEXT_EXHAUSTED")
    sizes = [call["prompt"]["size"] for call in agent.items(run, "model-calls")]
    assert len(sizes) == 3 and sizes[0] > sizes[1] > sizes[2]


@pytest.mark.parametrize("seed", [1, 2])
def test_random_failures_overshoot_no_budget_and_leak_no_sealed_value(agent, provider, seed):
    show = (
        "import pathlib\nfor path in filter(pathlib.Path.is_file, pathlib.Path().rglob('*')):\n"
        "    print(path.read_bytes().decode('ascii', 'ignore'))\n"
    )
    replies = [
        Reply(status=500, headers={"retry-after-ms": "1"}),
        {"approach": "No script"},
        proposal(show + "raise SystemExit(1)"),
        proposal(predictor_script("frame.c", before=show)),
        proposal(predictor_script("print(frame.to_csv()) or {}[frame.to_csv()]", before=show)),
        proposal(predictor_script("print(frame.to_csv()) or frame.c.shift(1)", before=show)),
    ]
    chance = random.Random(seed)
    provider.respond = lambda request: chance.choice(replies)
    budget = {"model_calls": 12, "jobs": 9}
    run = agent("run", hard_contract(agent, budget=budget, search={"candidates": 30}), status=1)
    while run["status"] == "PAUSED":
        agent("resume", run["run_id"])
        run = agent("wait", run["run_id"], status=1)
    assert run["status"] == "BUDGET_EXHAUSTED" and run["metrics"] == []
    assert all(meter["used"] <= meter["limit"] and meter["reserved"] == 0 for meter in run["budget"].values())

    jobs = [job["id"] for job in agent.items(run, "jobs") if job["task"] is None]
    seen = "".join([request.text for request in provider.requests] + [agent.output(run, job) for job in jobs])
    assert all(mark in seen for mark in marks(agent, run, "training"))
    assert not any(mark in seen for mark in marks(agent, run, "validation") | marks(agent, run, "test"))
