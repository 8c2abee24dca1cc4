"""A surrogate's worst error after an adaptive sweep, against that after Sobol sweeps of as many points and of more."""

import statistics

import dipole
from measuring import Row
from workloads import new_agent

POINTS, SEEDS = 64, 3
FROM_THE_FILE = (
    "def write(parameters, folder, attached): (folder / 'point').write_text(' '.join(map(repr, parameters.values())))"
)
PRINTED = "def parse(folder): return {'y': float((folder / 'stdout.txt').read_text())}"
# Each is a program that reads its parameters from a file: their ranges, and what it computes.
FORMULAS = {
    "a resonance": ({"rate": (0.5, 1.5), "damping": (0.05, 0.35)}, "1 / sqrt((1 - $1^2)^2 + (2 * $2 * $1)^2)"),
    "flow through a borehole": (
        {"radius": (0.05, 0.15), "reach": (100, 50_000), "length": (1120, 1680), "head": (200, 400)},
        "565487 * $4 / log($2 / $1) / (1001 + 16.4 * $3 / log($2 / $1) / $1^2)",
    ),
}


def tasks(agent):
    """Each one's name, the solver and inputs of its contract, and its metric."""
    yield "a dipole in nec2c", {}, {}, "max_abs_error"
    for name, (ranges, formula) in FORMULAS.items():
        agent.write("solver/solve.sh", f"#!/bin/sh\nawk '{{ printf \"%.12g\", {formula} }}' point\n")
        parameters = [{"name": it, "low": low, "high": high} for it, (low, high) in ranges.items()]
        code = {"command": ["./solve.sh"], "output_files": ["stdout.txt"], "write": FROM_THE_FILE, "parse": PRINTED}
        adapter = dipole.adapter(parameters=parameters, outputs=[{"name": "y"}], **code)
        yield name, {"input": "solver", "adapter": adapter, "reference": None}, {"solver": "solver"}, "max_rel_error"


def worst_error(agent, solver, inputs, metric, seeds, method, points):
    """At the test's points, as the geometric mean over the seeds."""

    def at(seed):
        sweep = {"method": method, "points": points, "seed": seed}
        contract = dipole.contract(solver | {"sweep": sweep}, acceptance=None, optimise=metric, inputs=inputs)
        return agent("run", agent.contract(**contract, holdout=None))["metrics"][0]["value"]

    return statistics.geometric_mean(map(at, range(seeds)))


def surrogates(options):
    seeds = min(SEEDS, options.most or SEEDS)
    with new_agent() as agent:
        for name, *task in tasks(agent):
            we, (same, twice) = (
                worst_error(agent, *task, seeds, "adaptive", POINTS),
                [worst_error(agent, *task, seeds, "sobol", points) for points in (POINTS, 2 * POINTS)],
            )
            yield Row(f"Worst error for {name}", f"{we:.3g}", f"{same:.3g}, Sobol", we / same, at_most=True)
            yield Row("  with half of Sobol's runs", f"{we:.3g}", f"{twice:.3g}, Sobol", we / twice, 1, at_most=True)
