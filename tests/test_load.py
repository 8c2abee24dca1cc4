"""The queue, draining, and the caps on streams, sizes and rates."""

import contextlib
import itertools
import json
import subprocess

from harness import eventually
from studies import quick_run, reporting, waiting_run


def statuses(agent, runs):
    return [agent.state(run)["status"] for run in runs]


def test_runs_beyond_the_limit_wait_their_turn_and_are_not_charged_for_it(agent):
    agent.api("PUT", "/settings/execution", {"parallel_runs": 1})
    runs = [waiting_run(agent)]
    runs += [quick_run(agent, "import time; time.sleep(600)", "--detach")["run_id"] for _ in range(3)]
    assert statuses(agent, runs) == ["RUNNING", "QUEUED", "QUEUED", "QUEUED"]
    assert not agent.state(runs[1])["clock_running"] and agent.items(runs[1], "jobs") == []
    agent("cancel", runs[1])
    agent("pause", runs[0])
    eventually(lambda: statuses(agent, runs) == ["PAUSED", "CANCELLED", "RUNNING", "QUEUED"])
    assert agent("resume", runs[0])["status"] == "QUEUED"
    agent.api("PUT", "/settings/execution", {"parallel_runs": 2})
    eventually(lambda: statuses(agent, runs) == ["QUEUED", "CANCELLED", "RUNNING", "RUNNING"])


def test_a_drain_refuses_new_work_while_running_work_finishes(agent):
    run = waiting_run(agent)
    assert agent.api("POST", "/drain")["status"] == "draining"
    with agent.open("POST", "/examples/penguins/run") as refusal:
        assert (refusal.status, json.load(refusal)["error"]["code"]) == (503, "DRAINING")
        assert int(refusal.headers["Retry-After"]) > 0
    assert agent.api("DELETE", "/drain")["status"] == "ok"
    agent("cancel", run)

    run = quick_run(agent, "", "--detach")["run_id"]
    subprocess.run(agent.command("stop", "--drain"), check=True)
    assert agent("status", run)["status"] == "SUCCESS"


def test_streams_sizes_and_rates_are_capped(agent):
    def code_of(response):
        with response:
            return response.status, json.load(response)["error"]["code"], response.headers["Retry-After"]

    with contextlib.ExitStack() as streams:
        assert {streams.enter_context(agent.open("GET", "/stream")).status for _ in range(256)} == {200}
        assert code_of(agent.open("GET", "/stream")) == (429, "TOO_MANY_REQUESTS", "1")
        assert agent("runs")["items"] == []

    def opens():
        with agent.open("GET", "/stream") as stream:
            return stream.status == 200

    eventually(opens)
    assert code_of(agent.open("POST", "/plans", b" " * (2 << 20) + b"{}"))[:2] == (413, "REQUEST_TOO_LARGE")
    starts = (code_of(agent.open("POST", "/plans", {"request": ""})) for _ in range(2000))
    admitted = list(itertools.takewhile(lambda reply: reply != (429, "TOO_MANY_REQUESTS", "1"), starts))
    assert 200 <= len(admitted) < 2000


def test_a_reader_that_stands_still_holds_nobody_up_and_misses_nothing(agent):
    # More than the sockets' buffers hold.
    script = reporting(4000).replace("step NUMBER", "NUMBER" + "." * 4000)
    run = quick_run(agent, script, "--detach")["run_id"]
    with agent.open("GET", f"/runs/{run}/stream") as stream:
        state = agent("wait", run)
        ids = (int(line[3:]) for line in stream if line.startswith(b"id:"))
        assert list(itertools.islice(ids, state["last_seq"])) == list(range(1, state["last_seq"] + 1))
    assert state["last_seq"] > 4000
