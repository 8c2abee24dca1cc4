"""Applies the predictor beside this file to a table, with its columns checked, intervals, and a flag for unusual rows.

    python predict_table.py TABLE.csv --out PREDICTIONS.csv

predict_table.json holds what is known of the training rows and of the predictor's errors. This file needs nothing else
of Scientific Agent.
"""

import argparse
import importlib.util
import io
import json
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

FOLDER = Path(__file__).resolve().parent
ROWS_A_CALL = 50_000


class TableError(ValueError):
    """The table does not fit the predictor."""


class UnusableError(Exception):
    """The predictor returned something that is not a table of numbers or labels."""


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


def key_of(text: object) -> object:
    """The same for two spellings of a name or a value: letter case, padding and a number's form aside."""
    plain = str(text).strip().lower()
    try:
        return plain if "_" in plain or plain in ("nan", "inf") else float(plain)
    except ValueError:
        return plain


def respelled(cells: pd.Series, spellings: dict[str, str]) -> pd.Series:
    """Replaces each cell that is among `spellings`, or differs from just one of them only in how it is written."""
    alike: dict[object, set[str]] = {}
    for old, new in spellings.items():
        alike.setdefault(key_of(old), set()).add(new)
    only = {key: found.pop() for key, found in alike.items() if len(found) == 1}
    return cells.map({cell: spellings.get(cell, only.get(key_of(cell), cell)) for cell in cells.unique()})


def cells_of(table: pd.DataFrame, columns: list[dict[str, Any]], is_prepared: bool) -> pd.DataFrame:
    """The predictor's columns as text, with the names and labels that the training rows have."""
    names, wanted = [str(name) for name in table.columns], {column["name"] for column in columns}
    cells, lacking = {}, []
    for column in columns:
        name = column["name"]
        places = [at for at, own in enumerate(names) if own == name]
        places = places or [at for at, own in enumerate(names) if own not in wanted and key_of(own) == key_of(name)]
        if len(places) > 1:
            raise TableError(f'More than one column of the table could be "{name}".')
        if not places:
            cells[name] = pd.Series("", index=range(len(table)))
            lacking += [] if column["is_optional"] else [f'"{name}"']
            continue
        given = table.iloc[:, places[0]].reset_index(drop=True)
        text = given.astype(object).where(given.notna(), "").map(str)
        if not is_prepared:
            for replacements in filter(None, [dict.fromkeys(column["missing_codes"], ""), column["recode"]]):
                text = respelled(text, replacements)
        cells[name] = respelled(text, {label: label for label in column["labels"]}) if column["labels"] else text
    if lacking:
        raise TableError(f"The table has no column {', '.join(lacking)}, which the predictor needs.")
    return pd.DataFrame(cells)


def typed(cells: pd.DataFrame, columns: list[dict[str, Any]], as_written: Container[str]) -> pd.DataFrame:
    """The frame that the predictor was tested on: as pandas.read_csv reads the training file."""
    words = {column["name"]: str for column in columns if column["dtype"] == "str"}
    text = io.StringIO(cells.to_csv(index=False))
    frame: pd.DataFrame = pd.read_csv(text, dtype=words, skip_blank_lines=False, low_memory=False)
    for column in columns:
        name, kind, values = column["name"], column["kind"], frame[column["name"]]
        if kind == "number":
            fits, expected = np.isfinite(pd.to_numeric(cells[name], errors="coerce").astype(float)), "numbers"
        elif kind == "datetime":
            times = pd.to_datetime(cells[name], errors="coerce", utc=True, format="ISO8601")
            fits, expected = times.notna(), "dates such as 2024-01-31"
        elif kind == "boolean":
            fits, expected = cells[name].str.lower().isin(["true", "false"]), "True or False"
        else:
            fits, expected = values.notna(), "text"
        for row in np.flatnonzero(values.notna() & ~fits)[:1]:
            raise TableError(f'"{name}" must hold {expected}, but row {row + 1} has "{cells[name].iloc[row][:40]}".')
        if name in as_written:
            frame[name] = cells[name].where(cells[name] != "")
        elif column["dtype"] == "float64" and pd.api.types.is_numeric_dtype(values):
            frame[name] = values.astype(float)
    return frame


def is_outside(cells: pd.DataFrame, frame: pd.DataFrame, card: dict[str, Any]) -> np.ndarray:
    outside = np.zeros(len(frame), dtype=bool)
    for column in card["columns"]:
        name = column["name"]
        is_empty = ((cells[name] == "") if column["kind"] == "text" else frame[name].isna()).to_numpy()
        if not column["has_gaps"] and not column["is_optional"]:
            outside |= is_empty
        if column["bounds"]:
            outside |= ~is_empty & ~frame[name].astype(float).between(*column["bounds"]).to_numpy()
        if column["labels"]:
            outside |= ~is_empty & ~cells[name].isin(column["labels"]).to_numpy()
    if cloud := card["cloud"]:
        offsets = frame[cloud["columns"]].to_numpy(dtype=float) - cloud["centre"]
        # A row with a gap has no distance, and so passes.
        outside |= np.linalg.norm(offsets @ np.array(cloud["whitening"]).T, axis=1) > cloud["reach"]
    return outside


@contextmanager
def own_predictor() -> Iterator[ModuleType]:
    """Pickles find it by the name `predictor`, which in a notebook may be taken by another study's."""
    other, path = sys.modules.get("predictor"), sys.path.copy()
    specification = importlib.util.spec_from_file_location("predictor", FOLDER / "predictor.py")
    assert specification is not None and specification.loader is not None
    sys.modules["predictor"] = module = importlib.util.module_from_spec(specification)
    sys.path.insert(0, str(FOLDER))
    try:
        specification.loader.exec_module(module)
        yield module
    finally:
        sys.path[:] = path
        del sys.modules["predictor"]
        sys.modules.update({"predictor": other} if other else {})


def calibrated(chances: pd.DataFrame, card: dict[str, Any]) -> pd.DataFrame:
    if all(number == 1 for number in card["calibration"]):
        return chances
    power, *factors = card["calibration"]
    weights: pd.DataFrame = chances.reindex(columns=card["classes"], fill_value=0).clip(1e-6) ** power * factors
    return weights.div(weights.sum(axis=1), axis=0)


def answers(predictor: ModuleType, frame: pd.DataFrame, card: dict[str, Any]) -> pd.DataFrame:
    table, targets = as_table(predictor.predict(frame.copy()), len(frame)).reset_index(drop=True), card["targets"]
    if len(table) != len(frame) or table.isna().to_numpy().any():
        raise UnusableError("The predictor did not return a value for every row.")
    if card["classes"]:
        spellings = {name: name for name in card["classes"]}
        found = pd.DataFrame({"prediction": respelled(table.iloc[:, 0].map(str), spellings)})
        chances = predictor.predict_proba(frame.copy()) if hasattr(predictor, "predict_proba") else None
        if isinstance(chances, pd.DataFrame | dict):
            chances = as_table(chances, len(frame))
            chances = chances.set_axis(list(respelled(chances.columns.to_series().map(str), spellings)), axis=1)
            chances = calibrated(chances.astype(float), card)
            found[[f"probability[{name}]" for name in chances]] = chances.to_numpy()
        return found
    values = (table[targets] if set(targets) <= set(table.columns) else table).to_numpy(dtype=float)
    if len(targets) != values.shape[1]:
        return pd.DataFrame(values).add_prefix("prediction[").add_suffix("]")
    columns: dict[str, np.ndarray] = {}
    for target, value, margin in zip(targets, values.T, card["margins"] or [np.nan] * len(targets), strict=True):
        of = f"[{target}]" if len(targets) > 1 else ""
        columns |= {f"prediction{of}": value, f"low{of}": value - margin, f"high{of}": value + margin}
    return pd.DataFrame(columns)


def predict_table(table: pd.DataFrame, is_prepared: bool = False) -> pd.DataFrame:
    """The table with `prediction`, for a quantity `low` and `high` (a 95% prediction interval), and `outside`.

    `is_prepared` is for rows that have been recoded already, as the study's own training and test rows have.
    """
    card = json.loads((FOLDER / "predict_table.json").read_bytes())
    if not len(table):
        raise TableError("The table has no rows.")
    cells = cells_of(table, card["columns"], is_prepared)
    with own_predictor() as predictor:
        frame = typed(cells, card["columns"], getattr(predictor, "TEXT_COLUMNS", ()))
        outside = is_outside(cells, frame, card)
        rows = np.flatnonzero(~outside) if card["refuses_outside"] else np.arange(len(frame))
        if not len(rows):
            raise TableError("Every row lies outside the domain in which the surrogate was tested.")
        calls = np.array_split(rows, -(-len(rows) // ROWS_A_CALL))
        parts = [answers(predictor, frame.iloc[call].reset_index(drop=True), card).set_axis(call) for call in calls]
    added = pd.concat(parts).reindex(frame.index).assign(outside=outside).set_axis(table.index)
    return pd.concat([table.rename(columns={name: f"{name} (given)" for name in added}), added], axis=1)


def as_text(cell: object) -> object:
    """A spreadsheet would run a cell that begins like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and any(map(str.isalnum, cell))
    return f"'{cell}" if is_formula and not isinstance(key_of(cell), float) else cell


def predict_file(path: Path, out: Path) -> None:
    # Read as cells, the header keeps a name that occurs twice.
    cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False, skip_blank_lines=False)
    found = predict_table(cells[1:].set_axis(list(cells.iloc[0]), axis=1))
    found.map(as_text).rename(columns=as_text).to_csv(out, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description="Applies the predictor to the rows of a CSV file.")
    parser.add_argument("table", type=Path, help="a CSV file in UTF-8, with a header")
    parser.add_argument("--out", type=Path, required=True, help="the CSV file to write")
    arguments = parser.parse_args()
    try:
        if arguments.out.exists() and arguments.out.samefile(arguments.table):
            raise TableError("--out names the table itself.")
        predict_file(arguments.table, arguments.out)
    except (TableError, OSError, UnicodeError, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
