"""Data directories and studies of a given size, made through the command line."""

import contextlib
import ctypes
import functools
import json
import os
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import numpy
import pandas

import measuring
from harness import ROOT, Agent
from searching import predictor_script

FOLDER = Path(__file__).parent
MANY_RUNS = 1000
CONSTANT = predictor_script("[0.0] * len(frame)")
PR_SET_CHILD_SUBREAPER = 36
ANY_SCORE = {"metric": "r2", "op": ">=", "value": -1e6}


@contextlib.contextmanager
def new_agent():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Agent(Path(folder))) as agent:
        yield agent


def timed_with_new_agent(work):
    """The seconds of `work(agent)`, and its value. On one core they are the processor's, over all of its processes."""
    if len(os.sched_getaffinity(0)) > 1:
        with new_agent() as agent:
            return measuring.clocked(lambda: work(agent))
    # The runtime and its jobs leave their parents, and their time is counted only for whoever waits for them.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before = os.times()
    with new_agent() as agent:
        value = work(agent)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system, value


def run_peer(peer, script, *arguments, folder, **variables):
    """What a peer's script prints last. It inherits no setting or key."""
    python = Path(os.environ["BENCH_PEERS"]) / peer / "bin/python"
    variables |= {"PATH": os.defpath, "HOME": str(folder), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}
    command = [python, FOLDER / "peers" / script, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{peer} failed:\n{done.stderr[-4000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def simulated_table(rows):
    """Friedman's first function of five inputs, with noise."""
    chance = numpy.random.default_rng(0)
    a, b, c, d, e = inputs = chance.uniform(size=(5, rows))
    target = 10 * numpy.sin(numpy.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + chance.normal(size=rows)
    return pandas.DataFrame(dict(zip("abcde", inputs, strict=True)) | {"target": target}).round(6)


def add_runs(agent, count):
    """Fits of a formula, with reports. Gives their seconds. A restart renews the limit on starting studies."""
    total = 0
    while count:
        seconds, state = measuring.clocked(
            lambda: agent("run", ROOT / "examples/adsorption/contract.yaml", status=None)
        )
        if state.get("error", {}).get("code") == "TOO_MANY_REQUESTS":
            agent("stop")
            agent("token")
            continue
        assert state.get("status") == "SUCCESS", state
        total, count = total + seconds, count - 1
    return total


@contextlib.contextmanager
def agent_with_many_runs():
    """The runs are made once, and then restored."""
    with new_agent() as agent:
        agent("restore", Path(_backup_of_many_runs().name) / "runs.zip")
        agent("stop")
        yield agent


@functools.cache
def _backup_of_many_runs():
    folder = tempfile.TemporaryDirectory()
    with new_agent() as agent:
        add_runs(agent, MANY_RUNS)
        agent("backup", Path(folder.name) / "runs.zip")
    return folder


def event_lines(agent, count):
    """A file of progress lines. They are written beforehand, as the peers' requests are."""
    path = agent.folder / f"events-{count}.bin"
    with path.open("w") as file:
        for index in range(count):
            level = "error" if measuring.is_error(index) else "info"
            file.write(json.dumps({"message": measuring.message(index), "level": level}) + "\n")
    return path


def run_of_events(agent, lines):
    """The run, and the seconds from the start of its job until the job's last event was stored."""
    script = f"import shutil\nshutil.copyfile('inputs/lines.bin', 'progress.jsonl')\n{CONSTANT}"
    inputs = {"data": str(ROOT / "examples/penguins/penguins.csv"), "lines": lines.name}
    state = agent.run_script(script, status=0, inputs=inputs, acceptance=ANY_SCORE)
    job = agent.items(state, "jobs")[0]

    def time_of(seq):
        return datetime.fromisoformat(agent.get(f"/runs/{state['run_id']}/events?after={seq - 1}")["items"][0]["time"])

    return state, (time_of(job["last_seq"]) - time_of(job["first_seq"])).total_seconds()


def run_of_rows(agent, table):
    holdout = {"input": "data", "target": "target"}
    return agent.run_script(CONSTANT, status=0, inputs={"data": table.name}, holdout=holdout, acceptance=ANY_SCORE)


def run_of_artifacts(agent, count):
    script = f"for number in range({count}):\n    open(f'outputs/{{number}}.txt', 'w').write(f'{{number}}\\n' * 200)\n"
    return agent.run_script(script + CONSTANT, status=0, acceptance=ANY_SCORE)
