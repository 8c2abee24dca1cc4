"""Crashes, power cuts and sleep."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import time
from datetime import datetime

import pytest

from crashing import is_alive, kill_runtime, processes_of, survive
from formula_search import RIGHT, formula_contract
from harness import eventually
from scripted_provider import Reply
from studies import PREDICTOR, gate, open_gate, waiting_run


def cut_the_power(agent):
    """Kills the runtime and its jobs' supervisors, all of which this test started."""
    kill_runtime(agent)
    # All stand still first, so that none records another's end.
    pids = processes_of(agent)
    for number, pid in itertools.product([signal.SIGSTOP, signal.SIGKILL], pids):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
    eventually(lambda: not any(map(is_alive, pids)))


def test_kills_at_random_moments_lose_nothing_and_repeat_nothing(agent, provider):
    """`cargo xtask crashes` runs this with 200."""
    kills, seed = int(os.environ.get("CRASH_KILLS", 20)), int(os.environ.get("CRASH_SEED", 0))
    print(f"{kills} kills in {survive(agent, provider, kills, seed)} runs, with seed {seed}")


def test_nothing_is_spent_until_recover_and_a_lost_call_is_charged_in_full(agent, provider):
    agent.use(provider)
    provider.respond = lambda request: Reply(RIGHT, held=True)
    run = agent("run", formula_contract(agent, search={"candidates": 4}), "--detach")["run_id"]
    provider.wait_for_requests(4)
    # After that no job is open, or about to start.
    eventually(lambda: agent.items(run, "candidates")[0]["status"] == "scored")
    reserved = agent.state(run)["budget"]["tokens"]["reserved"]
    kill_runtime(agent)
    provider.respond = lambda request: RIGHT
    interrupted = agent("status", run)
    assert (interrupted["status"], agent.refused("resume", run)["code"]) == ("INTERRUPTED", "NOT_RESUMABLE")

    assert [call["failure"]["code"] for call in agent.items(run, "model-calls")] == ["OUTCOME_UNKNOWN"] * 4
    assert (interrupted["activity"], len(provider.requests), agent("repair")["ok"]) == ([], 4, True)
    assert interrupted["budget"]["tokens"]["used"] == reserved > 0

    agent("recover", run)
    assert agent("wait", run)["status"] == "SUCCESS"


def test_a_job_that_a_power_cut_ended_is_marked_unknown_and_runs_again(agent):
    run = waiting_run(agent)
    cut_the_power(agent)
    open_gate(agent)
    agent("recover", run)
    assert agent("wait", run)["status"] == "SUCCESS"
    first, second = agent.items(run, "jobs")[:2]
    assert (first["status"], first["failure"]["code"], second["status"]) == (
        "abandoned",
        "OUTCOME_UNKNOWN",
        "succeeded",
    )


def test_a_paused_study_tells_of_the_crash_and_records_the_job_that_ends_afterwards(agent):
    run = waiting_run(agent)
    agent("pause", run)
    kill_runtime(agent)
    state = agent("status", run)
    assert state["status"] == "PAUSED" and "runtime stopped" in state["current_terminal_failure"]["message"]
    open_gate(agent)
    eventually(lambda: agent.items(run, "jobs")[0]["status"] == "succeeded")
    assert (agent.state(run)["status"], len(agent.items(run, "jobs"))) == ("PAUSED", 1)
    assert agent("resume", run)["current_terminal_failure"] is None


def test_cancelling_an_interrupted_run_ends_the_job_that_outlived_its_runtime(agent):
    run = waiting_run(agent)
    kill_runtime(agent)
    assert processes_of(agent)
    assert agent("cancel", run)["status"] == "CANCELLED"
    eventually(lambda: processes_of(agent) == [agent.address["pid"]])


def test_a_process_that_took_a_dead_jobs_id_is_left_alone(agent):
    run = waiting_run(agent)
    usage = agent.data / "work" / run / "job-1/usage.json"
    eventually(usage.exists)
    cut_the_power(agent)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        usage.write_text(json.dumps(json.loads(usage.read_text()) | {"pid": stranger.pid}))
        assert agent("cancel", run)["status"] == "CANCELLED"
        assert agent.items(run, "jobs")[0]["failure"]["code"] == "OUTCOME_UNKNOWN"
    assert stranger.returncode == 0


def test_a_final_test_that_was_cut_off_is_the_same_look_at_the_same_candidate(agent):
    slow = f"{gate(agent)}def predict(frame):\n    return {PREDICTOR}\n"
    run = agent.run_script(f"open('outputs/predictor.py', 'w').write({slow!r})", "--detach")["run_id"]
    eventually(lambda: [job for job in agent.items(run, "jobs") if job["task"] and job["pid"]])
    kill_runtime(agent)
    assert agent("recover", run)["metrics"] == []
    open_gate(agent)
    state = agent("wait", run)
    assert (state["looks"], state["chosen"]) == (1, "step-1")
    step, cut_off, *_, last = agent.items(run, "jobs")
    assert [job["status"] for job in (step, cut_off, last)] == ["succeeded", "abandoned", "succeeded"]
    assert cut_off["task"] == last["task"]


def test_a_kill_leaves_the_time_of_a_quiet_job_on_the_meter(agent):
    run = waiting_run(agent)
    eventually(lambda: agent.items(run, "jobs")[0]["pid"])
    used = agent.state(run)["budget"]["wall_seconds"]["used"]
    # A least time, which a busy machine cannot break.
    time.sleep(4)
    kill_runtime(agent)
    assert agent("status", run)["budget"]["wall_seconds"]["used"] >= used + 2


def test_time_asleep_or_down_is_not_charged(agent):
    run = waiting_run(agent)
    eventually(lambda: agent.items(run, "jobs")[0]["pid"])
    pid = agent.address["pid"]
    os.kill(pid, signal.SIGSTOP)
    time.sleep(6)
    os.kill(pid, signal.SIGCONT)
    slept = eventually(lambda: [event for event in agent.items(run, "events") if event["type"] == "run.slept"])[0]
    assert slept["data"]["seconds"] >= 6

    used = agent.state(run)["budget"]["wall_seconds"]["used"]
    created, woke = (datetime.fromisoformat(it["time"]) for it in (agent.items(run, "events")[0], slept))
    assert used <= (woke - created).total_seconds() - slept["data"]["seconds"] + 0.01
    kill_runtime(agent)
    interrupted = agent("status", run)
    stopped = datetime.fromisoformat(agent.items(run, "events")[-2]["time"])
    used += (stopped - woke).total_seconds()
    assert interrupted["budget"]["wall_seconds"]["used"] == pytest.approx(used, abs=0.002)
    # The meter runs again from the next event on.
    state = agent("recover", run)
    recovered = datetime.fromisoformat(agent.items(run, "events")[interrupted["last_seq"]]["time"])
    since = (datetime.fromisoformat(state["updated_at"]) - recovered).total_seconds()
    assert state["budget"]["wall_seconds"]["used"] == pytest.approx(used + since, abs=0.002)
