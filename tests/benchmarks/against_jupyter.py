"""A cell's round trip, against Jupyter's kernel."""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from measuring import Row, duration
from workloads import run_peer

REPEATS, ROUNDS = 200, 5
FIRST = """import matplotlib.pyplot as plt, numpy as np, pandas as pd
frame = pd.DataFrame(np.arange(5000.0).reshape(-1, 5), columns=list("abcde"))"""
CELLS = {
    "A cell that does nothing": "pass",
    "A cell that computes and prints": "mean = frame['a'].mean()\nprint(mean)\nmean * 2",
    "A cell that shows a table": "frame.head(10)",
}


def ours(folder, *arguments):
    program = Path(os.environ["SCIENTIFIC_AGENT_BINARY"]).parent / "examples/time_cells"
    return json.loads(subprocess.run([program, folder, *arguments], check=True, stdout=subprocess.PIPE).stdout)


def theirs(folder, *arguments):
    return run_peer("jupyter", "jupyter_cells.py", folder, *arguments, folder=folder)


def cells(_options):
    rounds = {ours: [], theirs: []}
    # They take turns, so that other work on the machine falls on both.
    for _ in range(ROUNDS):
        for kernel, results in rounds.items():
            with tempfile.TemporaryDirectory() as folder:
                results.append(kernel(folder, str(REPEATS), FIRST, *CELLS.values()))

    def row(work, times, target=None):
        we, they = (
            statistics.median(time for result in results for time in times(result)) for results in rounds.values()
        )
        return Row(work, duration(we), f"{duration(they)}, ipykernel", we / they, target, at_most=True)

    for index, work in enumerate(CELLS):
        yield row(work, lambda result, index=index: result["cells"][index], 1)
    yield row("A kernel's start, and the first imports", lambda result: [result["start"]])
