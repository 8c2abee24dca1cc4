"""A predictor made by table.train. It needs model.joblib beside it, scikit-learn, and for some models LightGBM."""

from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

# Trees work in single precision, and refuse a number beyond it.
LARGEST = 1e38
# A kernel machine holds the distance from each of these rows to each of its own.
ROWS_AT_ONCE = 5_000


def parse_times(column: pd.Series) -> pd.Series:
    return pd.to_datetime(column.astype("str"), errors="coerce", utc=True, format="mixed")


def category(value: object) -> str:
    """One spelling for a category, whether pandas read it as text, an integer or a float."""
    text = str(value)
    try:
        return text if "_" in text else repr(float(text))
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text


def code(value: object) -> str:
    """A label of a column in which the spelling matters, as with "01" and "001"."""
    if not isinstance(value, str):
        raise ValueError("Read the columns in TEXT_COLUMNS as text: as a number, a label could be one of several.")
    return value


def prepare(frame: pd.DataFrame, columns: list[list[str]]) -> pd.DataFrame:
    """Turns each column into numbers or text for the model. No row affects another."""
    numbers = frame[[name for name, kind in columns if kind == "number"]]
    if not all(pd.api.types.is_numeric_dtype(dtype) for dtype in numbers.dtypes):
        numbers = numbers.apply(pd.to_numeric, errors="coerce")
    values = numbers.to_numpy(dtype=float, na_value=np.nan).T
    usable = np.where(np.abs(values) < LARGEST, values, np.nan)
    prepared: dict[str, Any] = {f"number:{name}": column for name, column in zip(numbers, usable, strict=True)}
    for name, kind in columns:
        if kind == "datetime":
            times = parse_times(frame[name])
            days = (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
            prepared[f"days:{name}"] = days.to_numpy(dtype=float)
            prepared[f"weekday:{name}"] = times.dt.dayofweek.to_numpy(dtype=float)
            for cycle, length in (("day", 1), ("year", 365.2425)):
                prepared[f"{cycle} sine:{name}"] = np.sin(2 * np.pi * (prepared[f"days:{name}"] % length) / length)
                prepared[f"{cycle} cosine:{name}"] = np.cos(2 * np.pi * (prepared[f"days:{name}"] % length) / length)
        elif kind != "number":
            column, spell = frame[name], str if kind == "prose" else code if kind == "code" else category
            prepared[f"{'prose' if kind == 'prose' else 'category'}:{name}"] = np.array(
                [spell(value) if present else "" for value, present in zip(column, column.notna(), strict=True)],
                dtype=object,
            )
    return pd.DataFrame(prepared, index=frame.index)


def answers_of(model: Any, features: pd.DataFrame, classes: list[Any], most: float) -> np.ndarray:
    """A column of values up to `most`, or a column of probabilities for each class."""
    if not classes:
        return np.asarray(np.minimum(model.predict(features), most)).reshape(-1, 1)
    chances = np.zeros((len(features), len(classes)))
    chances[:, pd.Index(classes).get_indexer(model.classes_)] = model.predict_proba(features)
    return chances


def sharpened(chances: np.ndarray, sharpness: float) -> np.ndarray:
    powers = chances.clip(1e-12) ** sharpness
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def blended(blend: dict[str, Any], features: pd.DataFrame) -> np.ndarray:
    """The weighted mean of the members' answers."""
    parts = [
        sum(weight * answers_of(model, rows, blend["classes"], most) for weight, model, most in blend["members"])
        for rows in (features.iloc[at : at + ROWS_AT_ONCE] for at in range(0, len(features), ROWS_AT_ONCE))
    ]
    answers: np.ndarray = np.concatenate(parts)
    return answers if blend["sharpness"] == 1 else sharpened(answers, blend["sharpness"])


def values_of(blend: dict[str, Any], features: pd.DataFrame) -> np.ndarray:
    answers = blended(blend, features)
    if not blend["classes"]:
        return answers[:, 0]
    return np.asarray(np.array(blend["classes"], dtype=object)[(answers * blend["favour"]).argmax(axis=1)])


@cache
def trained() -> dict[str, Any]:
    loaded: dict[str, Any] = joblib.load(Path(__file__).with_name("model.joblib"))
    return loaded


def predict(frame: pd.DataFrame) -> pd.Series | pd.DataFrame:
    """One value a row, or a column for each target where there are several."""
    features = prepare(frame, trained()["columns"])
    predictions = pd.DataFrame(
        {target: values_of(blend, features) for target, blend in trained()["models"].items()}, index=frame.index
    )
    return predictions.iloc[:, 0] if predictions.shape[1] == 1 else predictions
