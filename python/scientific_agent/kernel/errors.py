"""Describes an exception by the lines of the cells that led to it."""

import os
import sys
import traceback
from collections.abc import Iterator
from typing import Any

WORKSPACE = os.getcwd() + os.sep
MOST_CHARACTERS = 100_000


def describe_error(error: BaseException) -> dict[str, Any]:
    described = traceback.TracebackException.from_exception(error, lookup_lines=False)
    for part in with_causes(described):
        part.stack[:] = [frame for frame in part.stack if is_written_here(frame.filename)]
    return {
        "kind": type(error).__name__,
        "message": shortened(error.msg if isinstance(error, SyntaxError) and error.msg else str(described)),
        "traceback": shortened("".join(described.format())),
        "missing_module": missing_module(error),
    }


def is_written_here(filename: str) -> bool:
    return filename.startswith(("<cell ", WORKSPACE))


def with_causes(error: traceback.TracebackException) -> Iterator[traceback.TracebackException]:
    pending = [error]
    while pending:
        yield (part := pending.pop())
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or [])])


def shortened(text: str) -> str:
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else text[:half] + text[-half:]


def missing_module(error: BaseException | None) -> str | None:
    """A library that lacks an optional package raises an error of its own from Python's."""
    for _ in range(10):
        if not isinstance(error, ImportError):
            break
        if isinstance(error, ModuleNotFoundError) and error.name:
            package = error.name.partition(".")[0]
            # No package would mend a wrong name within one that is there.
            return None if package in sys.modules else package
        error = error.__cause__ or error.__context__
    return None
