"""surrogate.sample: the points at which a surrogate of the sweep so far is most unsure."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from scientific_agent import read_arguments
from scientific_agent.capabilities.surrogate_train import MOST_COMPARED_POINTS, choose
from scientific_agent.surrogate_predictor import Array, fit

COMMITTEE = 8
POOL_FOR_EACH, LEAST_POOL = 20, 4096
# The pool reaches this far past the bounds and is pulled back onto them, since a surrogate errs most there.
OVERHANG = 0.04


def disagreement(points: Array, values: Array, pool: Array, is_relative: bool) -> tuple[Array, Array]:
    """How far surrogates that each lack some of the points differ over the pool, and what each parameter weighs."""
    form, _ = choose(points[:MOST_COMPARED_POINTS], values[:MOST_COMPARED_POINTS])
    form["log"] &= bool(values.min() > 0)
    folds = np.random.default_rng(0).permutation(len(points)) % COMMITTEE
    answers = np.array([fit(points[folds != it], values[folds != it], form)(pool) for it in range(COMMITTEE)])
    size = np.maximum(np.abs(answers.mean(axis=0)), 0.01 * np.abs(values).mean()) if is_relative else values.std()
    return np.nan_to_num(answers.std(axis=0) / size), np.array(form["weights"])


def next_points(tried: Array, points: Array, values: Array, count: int, is_relative: bool) -> Array:
    """All are in the unit cube. `tried` also has those at which the solver failed, so that they are not tried again."""
    sobol: Any = qmc.Sobol(tried.shape[1], rng=len(tried))
    pool = sobol.random_base2(int(np.ceil(np.log2(max(LEAST_POOL, POOL_FOR_EACH * count)))))
    pool = np.clip(pool * (1 + 2 * OVERHANG) - OVERHANG, 0, 1)
    each = [disagreement(points, column, pool, is_relative) for column in values.T]
    doubt, weights = (np.max([it[part] for it in each], axis=0) for part in (0, 1))
    doubt = np.sqrt(doubt + 1e-12)
    gaps, _ = KDTree(tried * weights).query(pool * weights)
    chosen = []
    for _ in range(count):
        chosen.append(pool[np.argmax(doubt * gaps)])
        gaps = np.minimum(gaps, np.linalg.norm((pool - chosen[-1]) * weights, axis=1))
    return np.array(chosen)


def main() -> None:
    arguments = read_arguments()
    tried, points, values = (np.array(arguments[name]) for name in ("tried", "points", "values"))
    found = next_points(tried, points, values, arguments["count"], arguments["is_relative"])
    Path("outputs/points.json").write_text(json.dumps(found.tolist()), "utf-8")


if __name__ == "__main__":
    main()
