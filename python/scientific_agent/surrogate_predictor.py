"""A surrogate of a solver: radial basis functions through the points of a sweep. Keep it beside surrogate.json."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.interpolate import RBFInterpolator

Array = NDArray[np.float64]

# One system through all points takes cubic time, so beyond this many each prediction uses its neighbours.
MOST_POINTS_AT_ONCE, NEIGHBOURS = 2000, 200


def to_unit_cube(frame: pd.DataFrame, parameters: list[dict[str, Any]]) -> Array:
    def column(parameter: dict[str, Any]) -> Any:
        scale: Any = np.log if parameter["scale"] == "log" else np.asarray
        low, high = scale(parameter["low"]), scale(parameter["high"])
        return (scale(frame[parameter["name"]].to_numpy(dtype=float)) - low) / (high - low)

    return np.column_stack([column(parameter) for parameter in parameters])


def fit(points: Array, values: Array, form: dict[str, Any]) -> Callable[[Array], Array]:
    weights = np.array(form["weights"])
    model = RBFInterpolator(
        points * weights,
        np.log(values) if form["log"] else values,
        kernel=form["kernel"],
        smoothing=form["smoothing"],
        neighbors=NEIGHBOURS if len(points) > MOST_POINTS_AT_ONCE else None,
    )
    back: Any = np.exp if form["log"] else np.asarray
    return lambda others: back(model(others * weights))


@functools.cache
def load() -> tuple[list[dict[str, Any]], dict[str, Callable[[Array], Array]]]:
    saved = json.loads(Path(__file__).with_name("surrogate.json").read_bytes())
    points = np.array(saved["points"])
    return saved["parameters"], {name: fit(points, np.array(it["values"]), it) for name, it in saved["outputs"].items()}


def predict(frame: pd.DataFrame) -> pd.DataFrame:
    """A column for each of the solver's outputs."""
    parameters, models = load()
    points = to_unit_cube(frame, parameters)
    return pd.DataFrame({name: model(points) for name, model in models.items()}, index=frame.index)
