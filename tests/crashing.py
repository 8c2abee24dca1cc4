"""Kills a runtime at random moments of a search or a conversation, and checks its log and its provider."""

import contextlib
import http.client
import json
import os
import random
import signal
import threading
import time
from collections import Counter
from pathlib import Path

from harness import eventually, id_of
from searching import EXACT, hard_contract, predictor_script, proposal

# Each execution of a script says so once, with a mark of its own.
ANNOUNCE = """
import json, time, uuid
mark = uuid.uuid4().hex
print(mark, flush=True)
for message in [f"began {mark}", "one", "two", "three"]:
    with open("progress.jsonl", "a") as progress:
        progress.write(json.dumps({"message": message}) + "\\n")
    time.sleep(0.1)
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def kill_runtime(agent):
    """The runtime of this test's own data directory."""
    pid = agent.address["pid"]
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_alive(pid))


def processes_of(agent):
    """The ids of the processes whose command line or working directory names the data directory."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.fsencode(agent.data) in (process / "cmdline").read_bytes() + os.fsencode(
                os.readlink(process / "cwd")
            ):
                found.append(int(process.name))
    return found


def read_stream(response, events):
    with response, contextlib.suppress(OSError, http.client.HTTPException):
        for line in response:
            if line.startswith(b"data:") and line.endswith(b"\n"):
                events.append(json.loads(line[5:]))


def answer(request):
    """A script that crashes, and then its repair. The pause leaves time to be killed in."""
    time.sleep(0.2)
    if "NONZERO_EXIT" in request.text:
        return proposal(predictor_script(EXACT, before=ANNOUNCE))
    return proposal(f"{ANNOUNCE}\nraise KeyError('no such column')")


def verdict(state):
    return state["status"], state["metrics"]


@contextlib.contextmanager
def killed_after_a_while(agent, log, shown, chance):
    """Follows a log into `shown` for a few events, lets the caller act, and kills the runtime."""
    stream = agent.open("GET", f"/runs/{log}/stream?after={len(shown)}")
    reader = threading.Thread(target=read_stream, args=(stream, shown))
    reader.start()
    # Counted in events, the moments fall in every phase however slow the machine is.
    last = agent.get(f"/{log.split('-')[0]}s/{log}/state")["last_seq"]
    enough, has_ended = last + chance.randint(1, 9), False
    while len(shown) < enough and not has_ended:
        time.sleep(0.002)
        has_ended = len(shown) >= last and shown[-1]["data"].get("status") not in (None, "QUEUED", "RUNNING")
    time.sleep(chance.choice([0, 0.003, 0.03, 0.3]) * chance.random())
    yield
    kill_runtime(agent)
    reader.join()


def checked_events(agent, log, state, shown, requests):
    """No event is lost, each effect ends once, and no call is sent twice."""
    events = agent.items(log, "events")
    assert [event["seq"] for event in events] == list(range(1, state["last_seq"] + 1))
    assert events[: len(shown)] == shown, "an event that was shown is lost"
    for kind in ("job", "model", "task"):
        started, finished = ([it["id"] for it in data_of(events, f"{kind}.{end}")] for end in ("started", "finished"))
        assert sorted(finished) == sorted(set(started))
    calls = agent.items(log, "model-calls")
    assert len(answered_calls(agent, log)) <= requests <= len(calls), "a call was sent twice"
    assert all(call["failure"]["code"] == "OUTCOME_UNKNOWN" for call in calls if call["status"] == "failed")
    return events


def data_of(events, kind):
    return [event["data"] for event in events if event["type"] == kind]


def answered_calls(agent, log):
    return [call for call in agent.items(log, "model-calls") if call["status"] == "succeeded"]


def search_under_fire(agent, provider, chance, most_kills):
    """Gives the run's last state, and how often its runtime was killed."""
    provider.respond = answer
    asked_before = len(provider.requests)
    budget = {"model_calls": 1000, "tokens": 10**9}
    run = id_of(agent("run", hard_contract(agent, budget=budget), "--detach"))
    shown, guidance, kills = [], [], 0
    while kills < most_kills:
        with killed_after_a_while(agent, run, shown, chance):
            if chance.random() < 0.3:
                with agent.open("POST", f"/runs/{run}/steer", {"text": f"Guidance {kills}"}) as reply:
                    guidance += [f"Guidance {kills}"] if reply.status == 200 else []
        status = agent("status", run)["status"]
        if status != "INTERRUPTED":
            assert status in ("SUCCESS", "FAILED"), status
            break
        kills += 1
        agent("recover", run)
    state = agent("wait", run, status=None)

    events = checked_events(agent, run, state, shown, len(provider.requests) - asked_before)
    assert [it["text"] for it in data_of(events, "run.steered")] == guidance
    check_nothing_was_repeated(agent, run, events)
    assert agent("repair", run)["ok"]
    eventually(lambda: processes_of(agent) == [agent.address["pid"]] and not (agent.data / "work" / run).exists(), 20)
    return state, kills


def check_nothing_was_repeated(agent, run, events):
    def of_type(kind):
        return data_of(events, kind)

    jobs = [job for job in agent.items(run, "jobs") if job["task"] is None]
    assert set(Counter(job["candidate"] for job in jobs).values()) == {1}, "a candidate ran twice"
    for job in jobs:
        assert len({it["pid"] for it in of_type("job.running") if it["id"] == job["id"]}) == 1
        if job["script"]:
            said = [it["message"] for it in of_type("job.progress") if it["id"] == job["id"]]
            assert said == [f"began {agent.output(run, job['id']).strip()}", "one", "two", "three"]
    assert len(answered_calls(agent, run)) == len(of_type("candidate.proposed")) - 1
    assert len(of_type("candidate.chosen")) == 1
    assert [it["stage"] for it in of_type("candidate.scored")].count("test") == 1


def survive(agent, provider, kills, seed):
    """Runs one search in peace, and then as many as it takes to be killed so often. Gives their number."""
    agent.use(provider)
    chance = random.Random(seed)
    undisturbed, _ = search_under_fire(agent, provider, chance, 0)
    assert undisturbed["status"] == "SUCCESS"
    runs = 0
    while kills > 0:
        state, suffered = search_under_fire(agent, provider, chance, kills)
        kills, runs = kills - suffered, runs + 1
        assert verdict(state) == verdict(undisturbed)
        assert state["looks"] == runs + 1
    return runs
