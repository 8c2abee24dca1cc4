"""A forecaster made by table.train: a linear model of the change over the horizon. It needs model.json beside it."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def filled(column: pd.Series, fallback: float) -> np.ndarray:
    """A gap takes the last value before it, so that nothing later is used."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)
    return np.asarray(numbers.ffill().fillna(fallback), dtype=float)


def features_at(values: np.ndarray, origins: np.ndarray, lags: list[int], centre: float) -> np.ndarray:
    """The level at each origin, and how far earlier values lay from it."""
    level = values[origins]
    return np.column_stack([level - centre, *(values[np.maximum(origins - lag, 0)] - level for lag in lags)])


@cache
def trained() -> dict[str, Any]:
    model: dict[str, Any] = json.loads(Path(__file__).with_name("model.json").read_bytes())
    return model


def predict(frame: pd.DataFrame) -> list[float]:
    """The target one horizon after the last row of the history."""
    model = trained()
    values = filled(frame[model["target"]], model["centre"])
    features = features_at(values, np.array([len(values) - 1]), model["lags"], model["centre"])
    return [float(values[-1] + model["drift"] + features[0] @ np.array(model["weights"]))]
