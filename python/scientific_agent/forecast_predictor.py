"""A forecaster made by table.train: the mean of a few linear models. It needs the files beside it, and SciPy."""

import importlib
import json
import sys
import warnings
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal

# An ARIMA has the polynomials `ar`, `differences` and `ma`, and the `mean` and `slope` of a line that it varies about.
# A regression has, for each step ahead, its `lags`, `weights` and `drift`. Either may have a `floor`, and then it is a
# model of the logarithm.
Model = dict[str, Any]

# The package beside this file that chooses models, if the forecaster renews them.
FITTING = "forecast_fitting"
# It does so each time the history has grown by this factor. A longer one than this is a window that moves at each call.
GROWTH, MOST_RENEWED_ROWS = 1.135, 5_000


def numbers_in(column: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def filled(values: np.ndarray, fallback: float) -> np.ndarray:
    """A gap is bridged by a straight line, and one at either end takes the nearest value."""
    known = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(len(values)), known, values[known]) if len(known) else np.full(len(values), fallback)


def transformed(values: np.ndarray, floor: float | None) -> np.ndarray:
    return values if floor is None else np.log(np.maximum(values, floor))


def restored(values: np.ndarray, floor: float | None) -> np.ndarray:
    return values if floor is None else np.exp(values)


def line(model: Model, start: int, end: int) -> np.ndarray:
    return np.asarray(model["mean"] + model["slope"] * np.arange(start, end))


def full_ar(model: Model) -> np.ndarray:
    return np.convolve(model["ar"], model["differences"])


def innovations(model: Model, values: np.ndarray) -> np.ndarray:
    """An ARIMA's errors one step ahead. They are zero for the first values, which only start it."""
    ar = full_ar(model)
    unexplained = np.convolve(values - line(model, 0, len(values)), ar)[: len(values)]
    unexplained[: len(ar) - 1] = 0
    return np.asarray(signal.lfilter([1.0], model["ma"], unexplained))


def features_at(values: np.ndarray, origins: np.ndarray, lags: np.ndarray, centre: float) -> np.ndarray:
    """The level at each origin, and how far earlier values lay from it. `lags` may have a row for each."""
    level = values[origins, None]
    return np.hstack([level - centre, values[np.maximum(origins[:, None] - lags, 0)] - level])


def path_of(model: Model, values: np.ndarray, horizon: int) -> np.ndarray:
    """The next values, up to the horizon."""
    if "weights" in model:
        features = features_at(values, np.full(horizon, len(values) - 1), model["lags"], model["centre"])
        return np.asarray(values[-1] + model["drift"] + (features * model["weights"]).sum(axis=1))
    ar, ma = full_ar(model), model["ma"]
    values = np.pad(values, (max(0, len(ar) - len(values)), 0), mode="edge")
    past = signal.lfiltic(ma, ar, (values - line(model, 0, len(values)))[::-1], innovations(model, values)[::-1])
    ahead, _ = signal.lfilter(ma, ar, np.zeros(horizon), zi=past)
    return np.asarray(ahead + line(model, len(values), len(values) + horizon))


@cache
def trained() -> dict[str, Any]:
    saved: dict[str, Any] = json.loads(Path(__file__).with_name("model.json").read_bytes())
    for own in saved["each"].values() if "each" in saved else [saved]:
        for model in own["models"] + own.get("earlier", []):
            model |= {name: np.array(part) for name, part in model.items() if isinstance(part, list)}
    return saved


def mean_path(models: list[Model], column: np.ndarray, saved: dict[str, Any]) -> list[float]:
    paths = []
    for model in models:
        # An ARIMA forecasts its way over a gap at the end.
        gap = 0 if "weights" in model else int(np.argmin(np.isnan(column[::-1])))
        values = transformed(filled(column[: len(column) - gap], saved["mean"]), model["floor"])
        paths.append(restored(path_of(model, values, gap + saved["horizon"])[gap:], model["floor"]))
    return [float(value) for value in np.mean(paths, axis=0)]


@lru_cache(maxsize=256)
def chosen_on(values: bytes, horizon: int, season: int) -> dict[str, Any]:
    if (folder := str(Path(__file__).parent)) not in sys.path:
        sys.path.append(folder)
    with warnings.catch_warnings(action="ignore"):
        saved, _ = importlib.import_module(f"{FITTING}.forecast_choice").fit(np.frombuffer(values), horizon, season)
    return dict(saved)


def renewed(saved: dict[str, Any], column: np.ndarray) -> dict[str, Any]:
    """With models that were chosen and fitted on nearly all of this history, and on nothing else."""
    steps = int(np.log(len(column) / saved["rows"]) / np.log(GROWTH))
    known = column[: int(saved["rows"] * GROWTH**steps)]
    if not saved["renews"] or steps < 1 or len(column) > MOST_RENEWED_ROWS or np.isnan(known).mean() > 0.5:
        return saved
    return saved | chosen_on(known.tobytes(), saved["horizon"], saved["season"] or 0)


def predict(frame: pd.DataFrame) -> list[float]:
    """The target in each row after the history, up to the horizon. Only the last of them was scored."""
    saved = trained()
    if "each" in saved:
        labels = frame[saved["series"]].unique()
        if len(labels) != 1 or str(labels[0]) not in saved["each"]:
            raise ValueError("Give the history of one of the series that the forecaster was trained on.")
        saved = saved | saved["each"][str(labels[0])]
    column = numbers_in(frame[saved["target"]])
    saved = renewed(saved, column)
    path = mean_path(saved["models"], column, saved)
    return [*mean_path(saved["earlier"], column, saved)[:-1], path[-1]] if "earlier" in saved else path
