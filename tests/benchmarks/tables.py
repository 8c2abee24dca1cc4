"""Long and wide tables, from the file to the verdict. Times are of the processor, summed over all processes."""

import contextlib
import json
import os
import threading
import time
from pathlib import Path

import numpy

from harness import eventually, failure_code
from measuring import Row, duration, memory_field
from searching import predictor_script
from workloads import ANY_SCORE, CONSTANT, new_agent, simulated_table

CAP_MIB = 4096
GENES = 20_000


def stat_of(pid):
    """The fields of proc(5) from the third on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def family_of(pid):
    with contextlib.suppress(OSError):
        children = [child for task in Path(f"/proc/{pid}/task").iterdir() for child in children_of(task)]
        return [pid, *(member for child in children for member in family_of(child))]
    return []


def children_of(task):
    with contextlib.suppress(OSError):
        return [int(child) for child in (task / "children").read_text().split()]
    return []


def resident_mib(pid):
    with contextlib.suppress(OSError):
        return int(stat_of(pid)[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    return 0


class Cost:
    """Of one run: processor seconds, the runtime's peak memory, and the peak of it and all its descendants together."""

    def __init__(self, agent, **fields):
        pid, self.total_mib, ended = agent.address["pid"], 0, threading.Event()

        def watch():
            while not ended.wait(0.05):
                self.total_mib = max(self.total_mib, sum(map(resident_mib, family_of(pid))))

        threading.Thread(target=watch, daemon=True).start()
        self.state = agent("run", agent.contract(**fields), status=None)
        ended.set()
        # The time of a worker or a job counts as the runtime's children's, once it has ended.
        eventually(lambda: family_of(pid) == [pid])
        own = sum(map(int, stat_of(pid)[11:15])) / os.sysconf("SC_CLK_TCK")
        self.seconds, self.runtime_mib = own, memory_field(pid, "status", "VmHWM")


def study_of(agent, path, script=CONSTANT, **fields):
    """The fields of a contract that predicts `target`."""
    agent.write("step.py", script)
    usual = {
        "inputs": {"data": path.name} | fields.pop("inputs", {}),
        "holdout": {"input": "data", "target": "target"},
        "steps": [{"script": "step.py"}],
        "acceptance": ANY_SCORE,
        "budget": {"wall_seconds": 7200},
    }
    return usual | fields


def verified(agent, path, **fields):
    cost = Cost(agent, **study_of(agent, path, **fields))
    assert cost.state.get("status") == "SUCCESS", cost.state
    return cost


def long_table(agent, rows):
    simulated_table(rows).to_csv(path := agent.folder / "long.csv", index=False)
    return path


def narrow_table(agent, millions):
    """Two inputs and a target, written a million rows at a time."""
    chance, path = numpy.random.default_rng(0), agent.write("narrow.csv", "a,b,target\n")
    with path.open("a") as file:
        for _ in range(millions):
            a, b = chance.uniform(size=(2, 10**6))
            rows = numpy.column_stack([a, b, 10 * numpy.sin(3 * a) + 5 * b + chance.normal(size=a.size)])
            file.write("%.5f,%.5f,%.3f\n" * len(rows) % tuple(rows.ravel()))
    return path


def wide_table(agent, name, rows, columns, *, counts, seed=0):
    """Counts are negative binomial, with means that span four powers of ten. `target` goes with the first column."""
    chance = numpy.random.default_rng(seed)
    if counts:
        means = 10 ** chance.uniform(0, 4, size=columns)
        cells = chance.negative_binomial(5, 5 / (5 + means), size=(rows, columns))
    else:
        cells = chance.normal(size=(rows, columns)).round(4)
    prefix = "x" if seed == 0 else "z"
    target = (2 * cells[:, 0] + cells[:, 0].std() * chance.normal(size=rows)).round(3) if seed == 0 else cells[:, 0]
    lines = [",".join([*(f"{prefix}{column}" for column in range(columns)), "target" if seed == 0 else "other"])]
    lines += [",".join(map(str, [*row, last])) for row, last in zip(cells.tolist(), target.tolist(), strict=True)]
    return agent.write(name, "\n".join(lines).encode())


def limit(work, value, unit, most):
    return Row(work, f"{value:.4g} {unit}", f"{most:g} {unit}", value / most, 1, at_most=True)


def ratio(work, seconds, other, most):
    return Row(work, duration(seconds), duration(other), seconds / other, most, at_most=True)


def long(_options):
    costs = []
    for rows in (10**6, 10**7):
        with new_agent() as agent:
            costs.append(verified(agent, long_table(agent, rows)))
    yield ratio("10M rows against 1M: processor", costs[1].seconds, costs[0].seconds, 11)
    yield limit("10M rows: the runtime's memory", costs[1].runtime_mib, "MiB", 200)
    yield limit("10M rows: all processes' memory", costs[1].total_mib, "MiB", CAP_MIB)


def longest(_options):
    """It needs about 7 GB of disk."""
    with new_agent() as agent:
        fields = {"steps": [{"capability": "table.train"}], "linked": ["data"], "job": {"memory_mib": CAP_MIB - 200}}
        cost = verified(agent, narrow_table(agent, 50), **fields)
    yield limit("50M rows: the runtime's memory", cost.runtime_mib, "MiB", 200)
    yield limit("50M rows: all processes' memory", cost.total_mib, "MiB", CAP_MIB)
    yield Row("50M rows: processor, and for a million", duration(cost.seconds), duration(cost.seconds / 50), 50)


def wide(_options):
    def seconds(rows, columns, *, counts, tables=1, **fields):
        with new_agent() as agent:
            paths = [wide_table(agent, f"{n}.csv", rows, columns, counts=counts, seed=n) for n in range(tables)]
            return verified(
                agent, paths[0], inputs={path.stem + "b": path.name for path in paths[1:]}, **fields
            ).seconds

    counts = seconds(200, GENES, counts=True)
    yield ratio("200 x 20,000 counts against floats", counts, seconds(200, GENES, counts=False), 1.1)
    quarter, whole = (seconds(200, columns, counts=True, tables=2) for columns in (GENES // 4, GENES))
    yield ratio("Two such tables against a quarter as wide", whole, quarter, 4.4)
    scoring = seconds(80, GENES, counts=False, script=predictor_script("2 * frame.x0"))
    yield limit("2*x0 on 80 x 20,000: processor", scoring, "s", 4.9)


def stopping(_options):
    """These are times on the clock."""
    with new_agent() as agent:
        path, pid = long_table(agent, 10**7), agent.address["pid"]

        def started(**fields):
            return agent("run", agent.contract(**study_of(agent, path, linked=["data"], **fields)), "--detach")[
                "run_id"
            ]

        def until(run, status):
            start = time.perf_counter()
            eventually(lambda: agent.state(run)["status"] == status and family_of(pid) == [pid])
            return time.perf_counter() - start

        run = started()
        eventually(lambda: sum(map(resident_mib, family_of(pid))) > 700, seconds=600)
        start = time.perf_counter()
        agent("cancel", run)
        until(run, "CANCELLED")
        yield limit("Cancelling while 10M rows are prepared", time.perf_counter() - start, "s", 2)

        run = started(budget={"wall_seconds": 3})
        until(run, "BUDGET_EXHAUSTED")
        yield limit("Running past a budget of 3 s", agent.state(run)["budget"]["wall_seconds"]["used"] - 3, "s", 2)

        cost = Cost(agent, **study_of(agent, path, linked=["data"], job={"memory_mib": 256}))
        assert failure_code(cost.state) == "MEMORY_ERROR", json.dumps(cost.state)
        yield limit("10M rows refused at 256 MiB: the runtime", cost.runtime_mib, "MiB", 200)
