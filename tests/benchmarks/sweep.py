"""Times a sweep of nec2c against `xargs -P` over the bare solver, on the same decks. Run it on an idle machine."""

import csv
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import dipole
from harness import Agent

POINTS = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
DECK_SECONDS, LEAST_SHARE = 0.05, 0.8
CORES = len(os.sched_getaffinity(0))


def write_deck(folder, segments, parameters):
    adapter = {}
    exec(dipole.write_source(segments), adapter)
    folder.mkdir(exist_ok=True)
    adapter["write"](parameters, folder, None)


def processor_seconds():
    """Of the programs that this one has waited for. Unlike the clock, it does not count other work on the machine."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def segments_for_the_wanted_time(folder):
    for segments in range(201, 2000, 10):
        write_deck(folder, segments, {"length": 0.5, "radius": 0.0001})
        times = []
        for _ in range(3):
            start = processor_seconds()
            subprocess.run([dipole.program(), "-i", "dipole.nec", "-o", "dipole.out"], cwd=folder, check=True)
            times.append(processor_seconds() - start)
        if min(times) >= DECK_SECONDS * 0.95:
            return segments, min(times)
    raise SystemExit("No deck is slow enough.")


def sweep(agent, segments):
    """The points, the seconds from the sweep's first job to the job after its last, and its jobs' processor time."""
    adapter = dipole.adapter(write=dipole.write_source(segments))
    contract = dipole.contract({"adapter": adapter, "reference": None, "sweep": {"points": POINTS}})
    contract |= {"steps": [{"capability": "surrogate.train"}]}
    state = agent("run", agent.write("sweep.json", json.dumps(contract)))
    starts = [event for event in agent.items(state, "events?filter=jobs") if event["type"] == "job.started"]
    within = [index for index, event in enumerate(starts) if "points of the sweep" in event["summary"]]
    first, after = (datetime.fromisoformat(starts[index]["time"]) for index in (within[0], within[-1] + 1))
    rows = csv.DictReader(io.StringIO(agent.artifact(state, "sweep.csv").decode()))
    used = sum(job["cpu_seconds"] for job in agent.items(state, "jobs") if "points of the sweep" in job["title"])
    return [{name: float(value) for name, value in row.items()} for row in rows], (after - first).total_seconds(), used


def bare(folder, segments, points):
    for index, point in enumerate(points):
        write_deck(folder / str(index), segments, point)
    command = ["xargs", "-P", str(CORES), "-I", "N", dipole.program(), "-i", "N/dipole.nec", "-o", "N/dipole.out"]
    start, used = time.perf_counter(), processor_seconds()
    subprocess.run(command, input="\n".join(map(str, range(len(points)))), text=True, cwd=folder, check=True)
    return time.perf_counter() - start, processor_seconds() - used


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        segments, seconds = segments_for_the_wanted_time(folder)
        agent = Agent(folder)
        try:
            points, ours, our_use = sweep(agent, segments)
        finally:
            agent.close()
        assert len(points) == POINTS, "some points failed"
        theirs, their_use = bare(folder, segments, points)
    print(f"{POINTS} decks of {segments} segments, {seconds * 1000:.0f} ms each, on {CORES} cores")
    print(
        f"xargs -P: {theirs:.1f} s. The sweep, with writing and parsing: {ours:.1f} s, {theirs / ours:.0%} of its rate."
    )
    print(f"Processor time: {their_use:.1f} s against {our_use:.1f} s, {their_use / our_use:.0%}.")
    return theirs / ours >= LEAST_SHARE


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
