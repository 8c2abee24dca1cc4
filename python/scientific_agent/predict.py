"""Calls a candidate's predictor: one line of JSON in for each call, and one line out.

The predictor shares this process and could change anything in it. So no rule is enforced here: the supervisor
decides when a row is shown, and the runtime checks every answer.
"""

import csv
import gc
import importlib
import io
import json
import math
import os
import sys
import traceback
from collections.abc import Callable, Container
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from scientific_agent import CODE_FOLDER, read_arguments
from scientific_agent.no_programs import forbid_programs

PREDICTOR = CODE_FOLDER / "predictor" / "predictor.py"
# pandas spends tens of microseconds on each column in each call, so more numeric ones than this are read as one block.
MOST_SEPARATE_COLUMNS = 100


class UnusableError(Exception):
    """The predictor returned something that is not a table of numbers or labels."""


class Rows:
    """The rows that have been shown so far."""

    def __init__(self, columns: list[tuple[str, str]]) -> None:
        self.dtypes = dict(columns)
        self.shown: pd.DataFrame | None = None

    def frame_for(self, question: dict[str, Any], text_columns: Container[str]) -> pd.DataFrame:
        if question["new_rows"] or self.shown is None:
            new = self.parse(question["new_rows"], [name for name in self.dtypes if name in text_columns])
            self.shown = new if self.shown is None else pd.concat([self.shown, new], ignore_index=True)
        numbers = np.concatenate([np.arange(start, end) for start, end in question["ranges"]])
        return self.shown.take(numbers).reset_index(drop=True)

    def parse(self, text: str, as_written: list[str]) -> pd.DataFrame:
        blocks = {dtype: [name for name in self.dtypes if self.dtypes[name] == dtype] for dtype in ("int64", "float64")}
        blocks = {dtype: names for dtype, names in blocks.items() if len(names) > MOST_SEPARATE_COLUMNS}
        separate = {name: dtype for name, dtype in self.dtypes.items() if dtype not in blocks}
        read: Any = partial(pd.read_csv, names=list(self.dtypes), skip_blank_lines=False)
        # Left alone, pandas reads true and false with gaps as objects, but asked for objects it keeps the text.
        gapped = [name for name, dtype in separate.items() if dtype == "object"]
        dtypes = separate | dict.fromkeys(gapped, "boolean")
        frame: pd.DataFrame = read(io.StringIO(text), usecols=list(dtypes), dtype=dtypes) if dtypes else pd.DataFrame()
        for name in gapped:
            frame[name] = frame[name].to_numpy(dtype=object, na_value=np.nan)
        if blocks:
            cells = pd.DataFrame(cells_in(text), columns=list(self.dtypes), dtype=object)
            frames = [frame, *(as_numbers(cells[names], dtype) for dtype, names in blocks.items())]
            frame = pd.concat(frames, axis=1)[list(self.dtypes)]
        if as_written:
            written = read(io.StringIO(text), usecols=as_written, dtype=str, keep_default_na=False, na_values=[""])
            frame[as_written] = written[as_written]
        return frame


def cells_in(text: str) -> np.ndarray:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    return np.array(list(csv.reader(io.StringIO(text, newline=""))), dtype=object)


def as_numbers(cells: pd.DataFrame, dtype: Any) -> pd.DataFrame:
    """By pandas' own parser, whose last digit can differ from Python's."""
    lines = '"' + '"\n"'.join(cells.to_numpy().ravel()) + '"\n'
    values = pd.read_csv(io.StringIO(lines), header=None, dtype=dtype, skip_blank_lines=False).to_numpy()
    return pd.DataFrame(values.reshape(cells.shape), columns=cells.columns)


def plain(value: object) -> object:
    """A number, a label or None, as JSON can hold it."""
    if isinstance(value, np.generic):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA:
        return None
    if isinstance(value, int | str):
        return value
    raise UnusableError


def as_table(result: Any, row_count: int) -> pd.DataFrame:
    if isinstance(result, pd.Series | pd.DataFrame):
        table = pd.DataFrame(result)
        # After a sort or a groupby, the index says which row each value is for.
        is_shuffled = table.index.dtype.kind in "iu" and np.array_equal(np.sort(table.index), np.arange(row_count))
        return table.sort_index() if is_shuffled else table
    try:
        if isinstance(result, dict):
            return pd.DataFrame({name: np.atleast_1d(values) for name, values in result.items()})
        # Squeezing the prediction for a single row leaves a scalar.
        return pd.DataFrame(np.atleast_1d(np.asarray(result, dtype=object)))
    except (TypeError, ValueError) as error:
        raise UnusableError from error


def probabilities(predict_proba: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> dict[str, Any] | None:
    result = predict_proba(frame.copy())
    # A bare array does not say which class a column is for, and a guess could give a wrong score.
    if not isinstance(result, pd.DataFrame | dict):
        return None
    table = as_table(result, len(frame))
    try:
        rows = table.to_numpy(dtype=float).tolist()
    except (TypeError, ValueError) as error:
        raise UnusableError from error
    return {"classes": [plain(name) for name in table.columns], "rows": [[plain(p) for p in row] for row in rows]}


def load_predictor() -> ModuleType:
    """Imports it under its own name, so that pickles of its classes load."""
    if "predictor" not in sys.modules:
        sys.path.insert(0, str(PREDICTOR.parent))
    return importlib.import_module("predictor")


def answer(question: dict[str, Any], rows: Rows, with_probabilities: bool) -> dict[str, Any]:
    try:
        predictor = load_predictor()
        if not callable(getattr(predictor, "predict", None)):
            return {"no_function": {}}
        frame = rows.frame_for(question, getattr(predictor, "TEXT_COLUMNS", ()))
        result = predictor.predict(frame.copy())
        table = as_table(result, len(frame))
        predict_proba = getattr(predictor, "predict_proba", None) if with_probabilities else None
        prediction = {
            "names": [str(name) for name in table.columns] if isinstance(result, pd.DataFrame | dict) else None,
            "columns": [[plain(value) for value in column.tolist()] for _, column in table.items()],
            "probabilities": probabilities(predict_proba, frame) if predict_proba else None,
        }
    except UnusableError:
        return {"unusable": {}}
    except BaseException as error:
        places = [(place.filename, place.lineno) for place in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
        lines = [line for filename, line in places if filename == str(PREDICTOR)]
        types = [kind.__name__ for kind in type(error).__mro__]
        return {"exception": {"types": types, "line": lines[-1] if lines else None}}
    return {"prediction": prediction}


def main() -> None:
    # Importing a model's libraries makes a great many objects that stay, and looking for garbage among them is slow.
    gc.set_threshold(50_000)
    arguments = read_arguments()
    if arguments["no_programs"]:
        forbid_programs()
    rows = Rows(arguments["columns"])
    # The predictor may print or read its input, and that must not disturb the conversation.
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    for line in questions:
        reply = answer(json.loads(line), rows, arguments["probabilities"])
        answers.write(json.dumps(reply, allow_nan=False) + "\n")
        answers.flush()
        if "prediction" not in reply:
            break
    # Threads that the predictor left are not waited for, and the interpreter's slow clean-up is skipped.
    os._exit(0)


if __name__ == "__main__":
    main()
