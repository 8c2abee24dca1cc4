"""A predictor made by table.train for rows that name files. It needs model.joblib and tabular.py beside it."""

import importlib
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from PIL import Image

# A file is reduced to about this many numbers.
MOST_NUMBERS = 256
SIDE = 12


def tabular() -> ModuleType:
    return importlib.import_module(f"{__package__}.table_predictor" if __package__ else "tabular")


def read_numbers(path: str) -> np.ndarray:
    if path.endswith(".npy"):
        return np.atleast_1d(np.load(path, allow_pickle=False)).astype(float)
    with Image.open(path) as image:
        is_deep = image.mode.startswith(("I", "F"))
        small = image.convert("F" if is_deep else "RGB").resize((SIDE, SIDE), Image.Resampling.BOX)
        return np.broadcast_to(np.atleast_3d(np.asarray(small, dtype=float)), (SIDE, SIDE, 3))


def summarise(path: str) -> np.ndarray:
    """A few statistics of a file, and a coarse copy of it."""
    values = np.nan_to_num(read_numbers(path))
    statistics = [values.mean(), values.std(), *np.quantile(values, [0, 0.1, 0.5, 0.9, 1])]
    while values.size > 2 * MOST_NUMBERS:
        axis = int(np.argmax(values.shape))
        pairs = np.arange(0, values.shape[axis] - 1, 2)
        values = (values.take(pairs, axis) + values.take(pairs + 1, axis)) / 2
    return np.concatenate([statistics, values.ravel()])


def with_file_features(frame: pd.DataFrame, widths: dict[str, int]) -> pd.DataFrame:
    """Adds `widths[column]` numeric columns for each column of paths."""
    parts = [frame]
    for column, width in widths.items():
        numbers = np.full((len(frame), width), np.nan)
        for row, path in enumerate(frame[column]):
            if isinstance(path, str):
                summary = summarise(path)[:width]
                numbers[row, : len(summary)] = summary
        parts.append(pd.DataFrame(numbers, index=frame.index, columns=[f"{column} #{n}" for n in range(width)]))
    return pd.concat(parts, axis=1)


@cache
def trained() -> dict[str, Any]:
    loaded: dict[str, Any] = joblib.load(Path(__file__).with_name("model.joblib"))
    return loaded


def features_of(frame: pd.DataFrame) -> Any:
    return tabular().prepare(with_file_features(frame, trained()["widths"]), trained()["columns"])


def predict(frame: pd.DataFrame) -> Any:
    """One value or flattened array a row, or a column for each target where there are several."""
    features, models = features_of(frame), trained()["models"]
    if trained()["has_arrays"]:
        (model,) = models.values()
        return model.predict(features).reshape(len(frame), -1)
    values = {target: tabular().values_of(blend, features) for target, blend in models.items()}
    predictions = pd.DataFrame(values, index=frame.index)
    return predictions.iloc[:, 0] if len(models) == 1 else predictions


def predict_proba(frame: pd.DataFrame) -> pd.DataFrame:
    """For a classifier: the probability of each class, in a column a class."""
    (blend,) = trained()["models"].values()
    return pd.DataFrame(tabular().blended(blend, features_of(frame)), columns=blend["classes"], index=frame.index)
