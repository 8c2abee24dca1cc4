"""Steering a run, and its budget."""

import time
from pathlib import Path

import pytest

from crashing import is_alive, kill_runtime
from formula_search import RIGHT, WRONG, formula_contract
from harness import eventually, failure_code
from scripted_provider import Reply
from searching import EXACT, SLEEP, hard_contract, predictor_script, proposal
from studies import PREDICTOR, gate, gated_run, open_gate, waiting_run


def sleeping_job(agent, run):
    def find():
        running = [job for job in agent.items(run, "jobs") if job["status"] == "running"]
        return next((job for job in running if "sleeping" in agent.output(run, job["id"])), None)

    return eventually(find)


def test_cancel_ends_the_job_and_a_terminal_run_never_resumes(agent):
    run = agent.run_script(SLEEP["script"], "--detach", status=0)["run_id"]
    job = sleeping_job(agent, run)
    assert job["live"]["quiet"] is False and Path(f"/proc/{job['pid']}").exists()
    state = agent("cancel", run)
    assert (state["status"], state["metrics"], state["recent_failures"]) == ("CANCELLED", [], [])
    assert not Path(f"/proc/{job['pid']}").exists()
    assert state["actions"]["resume"] == {"enabled": False, "reason": "It has ended as CANCELLED, and cannot go on."}
    for command in [["resume"], ["recover"], ["finish"], ["pause"], ["steer", "More"], ["budget", "--add", "jobs=1"]]:
        assert agent.refused(command[0], run, *command[1:])["code"] == "NOT_RESUMABLE"
    assert agent("wait", run, status=1)["last_seq"] == state["last_seq"]


def test_pause_keeps_the_open_call_and_guidance_reaches_the_next(agent, provider):
    agent.use(provider)
    held = provider.queue(Reply(WRONG, held=True))
    provider.queue(RIGHT)
    run = agent("run", formula_contract(agent), "--detach")["run_id"]
    provider.wait_for_requests(1)
    assert agent("steer", run, "Try arithmetic modulo ten")["status"] == "RUNNING"
    assert agent("pause", run)["status"] == "PAUSED"
    held.release()
    eventually(lambda: agent.state(run)["candidates"] == 2)
    paused = agent("wait", run, status=1)
    assert paused["budget"]["jobs"]["used"] == 1 and not paused["clock_running"]
    agent("stop")
    agent("resume", run)
    assert agent("wait", run)["status"] == "SUCCESS"
    assert ["modulo ten" in request.text for request in provider.requests] == [False, True]


def test_a_stopped_job_costs_one_candidate_and_finish_tests_the_best(agent, provider):
    agent.use(provider)
    provider.respond = lambda request: SLEEP
    run = agent("run", formula_contract(agent), "--detach")["run_id"]
    first = sleeping_job(agent, run)
    agent("stop-jobs", run, first["id"])
    eventually(lambda: sleeping_job(agent, run)["id"] != first["id"])
    assert agent.state(run)["recent_failures"] == agent.items(run, "events?filter=failures") == []
    agent("finish", run)
    state = agent("wait", run, status=1)
    assert (state["chosen"], failure_code(state)) == ("standard", "ACCEPTANCE_NOT_MET")
    jobs = [(job["status"], job["failure"]["code"]) for job in agent.items(run, "jobs") if job["failure"]]
    assert jobs == [("failed", "JOB_STOPPED"), ("abandoned", "JOB_STOPPED")]


def test_a_stop_reaches_a_job_that_outlived_its_runtime(agent):
    run = waiting_run(agent)
    pid = eventually(lambda: agent.items(run, "jobs")[0]["pid"])
    kill_runtime(agent)
    assert agent("stop-jobs", run)["status"] == "INTERRUPTED"
    stopped = eventually(lambda: agent.items(run, "jobs")[0]["failure"])
    assert (stopped["code"], agent.state(run)["status"], is_alive(pid)) == ("JOB_STOPPED", "INTERRUPTED", False)
    agent("recover", run)
    failure = agent("wait", run, status=1)["current_terminal_failure"]
    assert failure["code"] == "JOB_STOPPED" and "Run the contract again" in failure["hint"]


def test_a_stop_of_a_job_that_has_not_started_outlasts_a_restart(agent):
    agent("executor", "set", "--jobs", 1)
    ahead, run = waiting_run(agent), gated_run(agent)
    eventually(lambda: agent.items(run, "jobs"))
    kill_runtime(agent)
    agent("cancel", ahead)
    open_gate(agent)
    agent("stop-jobs", run, "job-1")
    kill_runtime(agent)
    agent("recover", run)
    assert failure_code(agent("wait", run, status=1)) == "JOB_STOPPED" and not agent.output(run)


def test_the_evaluators_job_cannot_be_stopped(agent):
    slow = f"{gate(agent)}def predict(frame):\n    return {PREDICTOR}\n"
    run = agent.run_script(f"open('outputs/predictor.py', 'w').write({slow!r})", "--detach")["run_id"]
    job = eventually(lambda: [job for job in agent.items(run, "jobs") if job["task"]])[0]
    assert job["vital"] and [it["stops_with_all"] for it in agent.items(run, "jobs")[:2]] == [True, False]
    refusal = agent.refused("stop-jobs", run, job["id"])
    assert refusal["code"] == "NOT_RESUMABLE" and "Pause or cancel" in refusal["hint"]
    assert agent.refused("stop-jobs", run, "job-99")["code"] == "NOT_FOUND"
    agent("stop-jobs", run)
    open_gate(agent)
    assert agent("wait", run)["status"] == "SUCCESS"


def test_a_predictor_that_hangs_in_validation_can_be_stopped(agent, provider):
    def has_failed(job):
        return any(it["id"] == job["candidate"] and it["failure"] for it in agent.items(run, "candidates"))

    agent.use(provider)
    provider.respond = lambda request: proposal(predictor_script("__import__('time').sleep(600)"))
    run = agent("run", hard_contract(agent), "--detach")["run_id"]
    jobs = eventually(lambda: [it for it in agent.items(run, "jobs") if it["task"] and it["candidate"] != "standard"])
    assert not jobs[0]["vital"] and not jobs[0]["stops_with_all"]
    agent("stop-jobs", run, jobs[0]["id"])
    eventually(lambda: has_failed(jobs[0]))
    assert agent.state(run)["status"] == "RUNNING"

    # After a crash its task would start afresh, and must not bring the stopped job back.
    job = eventually(lambda: [it for it in agent.items(run, "jobs") if it["task"] and it["status"] == "running"])[0]
    kill_runtime(agent)
    agent("stop-jobs", run, job["id"])
    eventually(lambda: has_failed(job))
    agent("cancel", run)


def test_only_a_silence_timeout_that_the_user_set_ends_a_quiet_job(agent):
    agent.api("PUT", "/settings/execution", {"silence_timeout_seconds": 1})
    assert failure_code(agent.run_script(SLEEP["script"])) == "JOB_SILENT"


@pytest.mark.parametrize(("key", "limit", "more"), [("model_calls", 1, 1), ("jobs", 2, 1), ("tokens", 100, 50_000)])
def test_an_exhausted_budget_keeps_the_test_sealed_until_it_is_increased(agent, provider, key, limit, more):
    agent.use(provider)
    provider.queue(*[WRONG, RIGHT][key == "tokens" :])
    state = agent("run", formula_contract(agent, budget={key: limit}), status=1)
    run = state["run_id"]
    assert (state["status"], state["chosen"], state["metrics"]) == ("BUDGET_EXHAUSTED", None, [])
    assert f"--add {key}=" in state["current_terminal_failure"]["hint"] and state["budget"][key]["used"] <= limit
    assert agent.refused("resume", run)["code"] == "NOT_RESUMABLE"
    for amount in [f"{key}=inf", f"{key}=-1", f"{key}=0", f"{key}=1e30", "hours=1"]:
        assert agent.refused("budget", run, "--add", amount)["code"] == "INVALID_REQUEST"
    assert agent("budget", run, "--add", f"{key}={more}")["budget"][key]["limit"] == limit + more
    agent("resume", run)
    assert agent("wait", run)["contract_sha256"] == state["contract_sha256"]


def test_an_exhausted_budget_says_what_the_next_step_needs_and_that_is_enough(agent, provider):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--max-output-tokens", 1000)
    provider.queue(RIGHT)
    state = agent("run", formula_contract(agent, budget={"cost_usd": 0.01}), status=1)
    run, failure = state["run_id"], state["current_terminal_failure"]
    assert failure["message"] == "The next step needs $0.09 more under Cost (USD), which has $0.01 of $0.01 left."
    for _ in range(2):
        added = agent("budget", run, "--add", "cost_usd=0.09", "--request-id", "first")
    assert added["budget"]["cost_usd"]["limit"] == pytest.approx(0.1)
    assert "already" in agent.refused("budget", run, "--add", "jobs=1", "--request-id", "first")["message"]
    agent("resume", run)
    assert (agent("wait", run)["status"], provider.requests[0].output_limit) == ("SUCCESS", 1000)


def test_when_time_runs_out_the_running_job_finishes_and_no_other_begins(agent):
    agent.write("step.py", predictor_script(EXACT, before=f"print('sleeping', flush=True)\n{gate(agent)}"))
    contract = hard_contract(agent, steps=[{"script": "step.py"}] * 2, budget={"wall_seconds": 3})
    run = agent("run", contract, "--detach")["run_id"]
    sleeping_job(agent, run)
    time.sleep(3)
    open_gate(agent)
    state = agent("wait", run, status=1)
    assert state["status"] == "BUDGET_EXHAUSTED" and "under Minutes" in state["current_terminal_failure"]["message"]
    assert [job["status"] for job in agent.items(run, "jobs")] == ["succeeded"] and state["actions"]["finish"][
        "enabled"
    ]
    agent("budget", run, "--add", "wall_seconds=600")
    agent("resume", run)
    assert agent("wait", run)["budget"]["jobs"]["used"] == 2


def test_with_no_model_the_standard_candidate_is_tested(agent):
    state = agent("run", formula_contract(agent), status=1)
    assert (state["chosen"], failure_code(state)) == ("standard", "ACCEPTANCE_NOT_MET")
    assert b"No model is connected" in agent.artifact(state, "report.md")
