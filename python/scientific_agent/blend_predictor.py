"""A weighted mean of the predictors under members/. It needs blend.json and tables.py beside it."""

import importlib.util
import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

FOLDER = Path(__file__).resolve().parent


def load(name: str, path: Path) -> ModuleType:
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification is not None and specification.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


@cache
def tables() -> ModuleType:
    return load("blend_tables", FOLDER / "tables.py")


@cache
def blend() -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads((FOLDER / "blend.json").read_bytes())
    return loaded


@cache
def modules_of(folder: Path) -> dict[str, ModuleType]:
    return {}


@contextmanager
def member(folder: Path) -> Iterator[ModuleType]:
    """Each member was written as the only `predictor`, so its modules have their names only while it is called."""
    own, path = modules_of(folder), sys.path.copy()
    others = {name: sys.modules.pop(name) for name in ["predictor", *own] if name in sys.modules}
    before = set(sys.modules)
    sys.modules.update(own)
    sys.path.insert(0, str(folder))
    try:
        yield own.get("predictor") or load("predictor", folder / "predictor.py")
    finally:
        for name in set(sys.modules) - before:
            if Path(getattr(sys.modules[name], "__file__", None) or "").is_relative_to(folder):
                own[name] = sys.modules.pop(name)
        sys.modules.update(others)
        sys.path[:] = path


def frame_for(predictor: ModuleType, frame: pd.DataFrame) -> pd.DataFrame:
    """A column that only other members want as written is given as pandas would have read it."""
    frame = frame.copy()
    names = [it for it in blend()["text_columns"] if it in frame and it not in getattr(predictor, "TEXT_COLUMNS", ())]
    if names:
        text, words = io.StringIO(frame[names].to_csv(index=False)), dict.fromkeys(blend()["words"], str)
        frame[names] = pd.read_csv(text, dtype=words, skip_blank_lines=False).set_axis(frame.index)
    return frame


def mean_of(function: str, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    total = np.zeros((len(frame), len(names)))
    for number, weight in enumerate(blend()["weights"], 1):
        with member(FOLDER / "members" / str(number)) as predictor:
            result = getattr(predictor, function)(frame_for(predictor, frame.reset_index(drop=True)))
        table = tables().as_table(result, len(frame))
        if blend()["classes"]:
            spelled = tables().respelled(table.columns.to_series().map(str), {name: name for name in names})
            table = table.set_axis(list(spelled), axis=1).reindex(columns=names, fill_value=0)
        total += weight * (table[names] if set(names) <= set(table.columns) else table).to_numpy(dtype=float)
    return pd.DataFrame(total, columns=names, index=frame.index)


def predict(frame: pd.DataFrame) -> pd.Series | pd.DataFrame:
    """One value or class a row, or a column for each target where there are several."""
    if blend()["classes"]:
        return mean_of("predict_proba", frame, blend()["classes"]).idxmax(axis=1)
    values = mean_of("predict", frame, blend()["targets"])
    return values.iloc[:, 0] if values.shape[1] == 1 else values
