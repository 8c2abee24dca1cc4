"""20 runs and 100 streams for ten minutes: no stream misses an event, and the runtime's memory stays flat."""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Agent, eventually
from studies import quick_run, reporting

RUNS, STREAMS = 20, 100
LINES_A_SECOND = 2
# The database's page caches are still filling in the first minutes.
MOST_GROWTH = 1.15


def follow(agent, run):
    """How many events a stream gave, in order, up to the run's end."""
    seen = 0
    with agent.open("GET", f"/runs/{run}/stream") as stream:
        for line in stream:
            if line.startswith(b"id:"):
                seen += 1
                assert int(line[3:]) == seen
            elif b'"status.changed"' in line and b'"CANCELLED"' in line:
                break
    return seen


def memory_mib(pid):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024


def soak(agent, pool, seconds):
    agent.api("PUT", "/settings/execution", {"parallel_runs": RUNS, "parallel_jobs": RUNS})
    script, limit = reporting(10**6, pause=1 / LINES_A_SECOND), seconds + 600
    limits = {"job": {"timeout_seconds": limit}, "budget": {"wall_seconds": limit}}
    runs = [quick_run(agent, script, "--detach", **limits)["run_id"] for _ in range(RUNS)]
    streams = [(run, pool.submit(follow, agent, run)) for run in runs * (STREAMS // RUNS)]
    eventually(lambda: all(agent.items(run, "events?filter=jobs&q=step%201") for run in runs))
    memory, waits, end = [], [], time.monotonic() + seconds
    while (asked := time.monotonic()) < end:
        assert [run["status"] for run in agent.get("/runs")["items"]] == ["RUNNING"] * RUNS
        waits.append(time.monotonic() - asked)
        memory.append(memory_mib(agent.address["pid"]))
        time.sleep(1)
    lengths = {run: agent("cancel", run)["last_seq"] for run in runs}
    assert all(stream.result(60) == lengths[run] for run, stream in streams)

    fifths = [statistics.median(memory[len(memory) * at // 5 : len(memory) * (at + 1) // 5]) for at in range(5)]
    print(f"{sum(lengths.values())} events, each sent whole to {STREAMS // RUNS} streams")
    print(f"Resident MiB in each fifth of {seconds} s: {', '.join(f'{it:.1f}' for it in fifths)}")
    print(f"Listing the runs took {statistics.median(waits) * 1000:.0f} ms, and {max(waits) * 1000:.0f} ms at most")
    assert fifths[-1] <= fifths[1] * MOST_GROWTH, "the memory grows"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(STREAMS) as pool:
        agent = Agent(Path(folder))
        try:
            soak(agent, pool, int(sys.argv[1]) if sys.argv[1:] else 600)
        finally:
            agent.close()
