"""surrogate.train: for each output, the interpolation that best predicts points of the sweep that it was not given."""

import json
import shutil
from typing import Any

import numpy as np
import pandas as pd

from scientific_agent import surrogate_predictor
from scientific_agent.plugin_host import run_builtin
from scientific_agent.sdk import Context, ScientificPlugin, capability
from scientific_agent.surrogate_predictor import Array, fit, to_unit_cube

KERNELS = ["thin_plate_spline", "cubic", "quintic"]
SMOOTHINGS = [1e-10, 1e-6, 1e-3, 1e-1]
MOST_COMPARED_POINTS = 750
FOLDS = 3


def error_of(form: dict[str, Any], points: Array, values: Array) -> float:
    """The root mean square error under cross-validation."""
    folds, errors = np.random.default_rng(0).permutation(len(points)) % FOLDS, []
    for fold in range(FOLDS):
        held = folds == fold
        try:
            errors.append(fit(points[~held], values[~held], form)(points[held]) - values[held])
        except (ValueError, np.linalg.LinAlgError):
            # Too few points for this kernel's polynomial.
            return float("inf")
    return float(np.nan_to_num(np.sqrt(np.mean(np.concatenate(errors) ** 2)), nan=np.inf))


def choose(points: Array, values: Array) -> tuple[dict[str, Any], float]:
    """Tries one change after another, and keeps each that helps."""
    best: dict[str, Any] = {"kernel": "linear", "smoothing": 1e-10, "log": False, "weights": [1.0] * points.shape[1]}
    least = error_of(best, points, values)

    def attempt(**change: Any) -> bool:
        nonlocal best, least
        error = error_of(best | change, points, values)
        if helps := error < least:
            best, least = best | change, error
        return helps

    for kernel in KERNELS:
        attempt(kernel=kernel)
    if values.min() > 0:
        attempt(log=True)
    # A parameter that matters little should count for little in the distance between points.
    for axis in range(points.shape[1] if points.shape[1] > 1 else 0):
        for _ in range(3):
            if not attempt(weights=[it / 3 if at == axis else it for at, it in enumerate(best["weights"])]):
                break
    for smoothing in SMOOTHINGS[1:]:
        attempt(smoothing=smoothing)
    return best, least


class Train(ScientificPlugin):
    @capability("surrogate.train")
    def train(self, context: Context) -> None:
        parameters, sweep = context.inputs["parameters"], pd.read_csv("inputs/sweep.csv")
        points, outputs = to_unit_cube(sweep, parameters), {}
        for name in context.inputs["outputs"]:
            values = sweep[name].to_numpy(dtype=float)
            form, error = choose(points[:MOST_COMPARED_POINTS], values[:MOST_COMPARED_POINTS])
            outputs[name] = form | {"log": form["log"] and bool(values.min() > 0), "values": values.tolist()}
            context.progress(f"Chose a {form['kernel']} kernel for {name}, with a cross-validated error of {error:.3g}")
        saved = {"parameters": parameters, "points": points.tolist(), "outputs": outputs}
        context.output("surrogate.json").write_text(json.dumps(saved), "utf-8")
        shutil.copyfile(surrogate_predictor.__file__, context.output("predictor.py"))


if __name__ == "__main__":
    run_builtin(Train())
