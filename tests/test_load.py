"""The queue, draining, and the caps on streams, sizes and rates."""

import contextlib
import http.client
import itertools
import json
import signal
import subprocess
import time

from harness import eventually
from searching import predictor_script
from studies import PREDICTOR, gate, open_gate, quick_run, reporting, waiting_run
from test_attachment_staging import start_upload
from webdriver import running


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

    run = waiting_run(agent)
    with running(agent.command("stop", "--drain")) as stop:
        eventually(lambda: agent.get("/health")["status"] == "draining")
        eventually(lambda: agent.get("/drain")["waits_for"] == [run])
        open_gate(agent)
        assert stop.wait() == 0
    assert agent("status", run)["status"] == "SUCCESS"


def test_a_drain_names_a_stalled_upload_and_gives_up_on_it(agent):
    with contextlib.closing(start_upload(agent, 1000)):
        eventually(lambda: agent.get("/drain")["waits_for"])
        stop = agent.plain("stop", "--drain")
    assert stop.returncode == 0 and "Waiting for an upload" in stop.stderr and "/attachments" in stop.stderr
    assert agent.get("/attachments?draft=mine")["items"] == []


def test_a_drain_waits_for_a_command_that_is_slow_to_read_the_end(agent):
    agent.write("step.py", predictor_script(PREDICTOR, gate(agent)))
    command = agent.command("--json", "run", agent.contract(steps=[{"script": "step.py"}]))
    with running(command, env=agent.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as follower:
        # Its first line says that the run has started, and its second is of an event that it has read.
        assert follower.stderr.readline() and follower.stderr.readline()
        (run,) = agent("runs")["items"]
        follower.send_signal(signal.SIGSTOP)
        try:
            with agent.open("GET", f"/runs/{run['run_id']}/stream") as stream:
                agent.api("POST", "/stop", {"drain": True})
                open_gate(agent)
                assert any(b'"status":"SUCCESS"' in line for line in stream)
            # A runtime that waited for nobody would be gone by then.
            time.sleep(1)
        finally:
            follower.send_signal(signal.SIGCONT)
        assert json.loads(follower.communicate()[0]).get("status") == "SUCCESS"
    eventually(lambda: not (agent.data / "runtime.json").exists())


def test_a_runtime_that_stops_first_answers_what_it_was_asked(agent):
    run, address = agent.run_script("1 / 0"), agent.address
    route = f"/api/v1/runs/{run['run_id']}/events?after={run['last_seq']}&wait="
    with contextlib.closing(http.client.HTTPConnection(address["url"].removeprefix("http://"))) as connection:
        headers = {"Authorization": f"Bearer {address['token']}"}
        connection.request("GET", f"{route}0", headers=headers)
        connection.getresponse().read()
        connection.request("GET", f"{route}30000", headers=headers)
        agent("stop")
        assert json.load(connection.getresponse())["items"] == []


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
