"""The builtin `keep`, which records a result under a name."""

import ast
import contextlib
import math
import numbers
import sys
from collections.abc import Callable, Iterator
from typing import Any

from scientific_agent.kernel.literals import Leaf, Literals

MOST_KEPT, MOST_PARTS, MOST_DEPTH = 200, 500, 3
MOST_NAME_CHARACTERS, MOST_TEXT_CHARACTERS = 100, 1000
WHAT_CAN_BE_KEPT = "Keep a number, a string, a boolean, or a small list or dict of these."


class Keeper:
    def __init__(self, literals: Literals) -> None:
        self.literals = literals
        self.kept: dict[str, dict[str, Any]] = {}

    def keep(
        self, name: str, value: object, low: float | None = None, high: float | None = None, units: str | None = None
    ) -> None:
        """Records a result. `low` and `high` are the ends of a number's interval."""
        caller = sys._getframe(1)
        self.record(name, value, low, high, units, lambda argument: self.literals.typed_into(caller, argument))

    def record(
        self,
        name: str,
        value: object,
        low: object,
        high: object,
        units: object,
        typed_into: Callable[[str], Callable[[Leaf], bool]],
    ) -> None:
        check_name(name, "A kept value's name")
        if "{" in name or "}" in name:
            raise ValueError(f"The name {name!r} has a brace, so no answer could refer to it.")
        if name not in self.kept and len(self.kept) == MOST_KEPT:
            raise ValueError(f"A cell can keep {MOST_KEPT} values. Write the rest to a file in outputs/.")
        if units is not None and (not isinstance(units, str) or len(units) > MOST_NAME_CHARACTERS):
            raise TypeError(f"The units of {name!r} must be a short string.")

        def describe(argument: str, given: object) -> dict[str, Any]:
            place = repr(name) if argument == "value" else f"{argument} of {name!r}"
            return Description(typed_into(argument)).of(given, place)

        kept: dict[str, Any] = {"name": name, "value": describe("value", value), "units": units or None}
        for end, given in {"low": low, "high": high}.items():
            if given is not None:
                kept[end] = describe(end, given).get("number")
                if not kept[end] or "number" not in kept["value"]:
                    raise TypeError(f"With {end}=, both it and the value of {name!r} must be single numbers.")
        if "low" in kept and "high" in kept and kept["low"]["value"] > kept["high"]["value"]:
            raise ValueError(f"The low end of {name!r} is above its high end.")
        self.kept[name] = kept

    def take(self) -> list[dict[str, Any]]:
        kept, self.kept = self.kept, {}
        return list(kept.values())

    def unless_callable(self, named_keep: object) -> object:
        return named_keep if callable(named_keep) else self.keep

    @contextlib.contextmanager
    def despite_a_variable(self, statement: ast.stmt) -> Iterator[None]:
        """`keep` is a common name for a mask. Code that is compiled in this block still calls the builtin."""
        calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
        named = {call: call.func for call in calls if isinstance(call.func, ast.Name) and call.func.id == "keep"}
        for call, name in named.items():
            chooser = ast.copy_location(ast.Name("__keep__", ast.Load()), name)
            call.func = ast.copy_location(ast.Call(chooser, [name], []), name)
        yield
        for call, name in named.items():
            call.func = name


def check_name(name: object, what: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{what} must be a string, and is a {type(name).__name__}.")
    if not (0 < len(name) <= MOST_NAME_CHARACTERS and name.isprintable() and name == name.strip()):
        raise ValueError(f"{what} must be 1 to {MOST_NAME_CHARACTERS} characters on one line, with no space at an end.")


class Description:
    """Of one value, as the supervisor reads it."""

    def __init__(self, is_typed: Callable[[Leaf], bool]) -> None:
        self.is_typed = is_typed
        self.parts = 0

    def of(self, value: Any, place: str, depth: int = 0) -> dict[str, Any]:
        numpy = sys.modules.get("numpy")
        is_numpy = numpy and isinstance(value, numpy.generic | numpy.ndarray) and value.dtype.kind not in "mM"
        self.parts += 1
        if self.parts > MOST_PARTS or depth > MOST_DEPTH or (is_numpy and value.size > MOST_PARTS):
            limits = f"{MOST_PARTS} parts, nested {MOST_DEPTH} deep"
            raise ValueError(f"{place} is too large to keep: a value can have {limits}. Write it to outputs/.")
        value = value.tolist() if is_numpy else value
        if isinstance(value, list | tuple):
            return {"list": [self.of(part, f"{place}[{index}]", depth + 1) for index, part in enumerate(value)]}
        if isinstance(value, dict):
            return {"map": self.of_dict(value, place, depth + 1)}
        if isinstance(value, bool):
            return {"boolean": self.leaf(value)}
        if isinstance(value, str):
            if len(value) > MOST_TEXT_CHARACTERS:
                raise ValueError(f"{place} is longer than {MOST_TEXT_CHARACTERS:,} characters. Write it to outputs/.")
            return {"text": self.leaf(value)}
        if isinstance(value, numbers.Real):
            if not math.isfinite(value):
                raise ValueError(f"{place} is {value}, and only a finite number can be kept.")
            return {"number": self.leaf(float(value)) | {"is_integer": isinstance(value, numbers.Integral)}}
        advice = "Its .to_dict() can be." if hasattr(value, "to_dict") else WHAT_CAN_BE_KEPT
        raise TypeError(f"{place} is a {type(value).__name__}, which cannot be kept. {advice}")

    def of_dict(self, value: dict[Any, Any], place: str, depth: int) -> dict[str, Any]:
        described = {}
        for key, part in value.items():
            name = str(key) if isinstance(key, numbers.Real) else key
            check_name(name, f"A key of {place}")
            if name in described:
                raise ValueError(f"Two keys of {place} are both written {name!r}.")
            described[name] = self.of(part, f"{place}[{name!r}]", depth)
        return described

    def leaf(self, value: Leaf) -> dict[str, Any]:
        return {"value": value, "typed": self.is_typed(value)}
