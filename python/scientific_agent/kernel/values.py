"""Describes the value of a cell's last expression."""

import math
import numbers
import sys
from typing import Any

from scientific_agent.kernel.errors import shortened

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 50, 30, 200
KINDS = {"b": "boolean", "i": "integer", "u": "integer", "f": "number", "M": "time"}


def describe_value(value: object) -> dict[str, Any]:
    if value is None:
        return {}
    pandas = sys.modules.get("pandas")
    is_table = pandas and isinstance(value, pandas.DataFrame | pandas.Series)
    return {"value": shortened(repr(value)), "table": describe_table(value) if is_table else None}


def describe_table(value: Any) -> dict[str, Any]:
    frame = value if value.ndim == 2 else value.to_frame("" if value.name is None else value.name)
    rows = frame.iloc[:MOST_ROWS, :MOST_COLUMNS]
    index = rows.index
    is_row_count = index.names == [None] and index.dtype.kind == "i" and index.tolist() == list(range(len(index)))
    labels = [] if is_row_count else [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]
    columns = [*labels, *rows.items()][:MOST_COLUMNS]
    cells = [map(plain, column.tolist(), column.array.isna()) for _, column in columns]
    return {
        "columns": [{"name": title(name), "kind": KINDS.get(column.dtype.kind, "text")} for name, column in columns],
        "rows": list(zip(*cells, strict=True)),
        "row_count": len(frame),
        "column_count": len(labels) + frame.shape[1],
    }


def title(name: object) -> str:
    parts = name if isinstance(name, tuple) else [name]
    return " ".join(str(part) for part in parts if part is not None).strip()[:MOST_CHARACTERS]


def plain(cell: object, is_missing: bool) -> object:
    if is_missing:
        return None
    if isinstance(cell, bool):
        return cell
    # The window's numbers are doubles, which would round a long identifier.
    if isinstance(cell, numbers.Integral):
        return int(cell) if abs(int(cell)) <= 2**53 else str(cell)[:MOST_CHARACTERS]
    if isinstance(cell, numbers.Real) and math.isfinite(cell):
        return float(cell)
    return str(cell)[:MOST_CHARACTERS]
