"""Tells a kept value that was typed into the code from one that the code computed.

Literals are followed through names, containers, arithmetic and calls, to the values that an expression could have from
them alone. A kept value is typed if it is one of those. So a counter that starts at 0 is not, once it has counted.
"""

import ast
import builtins
import contextlib
import inspect
import itertools
import math
import operator
import sys
import warnings
from collections.abc import Callable, Iterable
from types import FrameType, ModuleType
from typing import Any, NamedTuple

Leaf = bool | float | str
MOST_VALUES = 2000

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
# Beside all of `math`, and NumPy's scalar types and elementwise functions.
BUILTIN_ARITHMETIC = {"abs", "bool", "float", "int", "max", "min", "round", "str", "sum"}
NUMPY_ARITHMETIC = {"average", "mean", "median", "std", "var"}
# These give back, or put into a container, what they are given.
CARRIERS = {"array", "asarray", "DataFrame", "Series", "dict", "list", "tuple", "sorted", "enumerate", "zip"}
CARRIERS |= {"append", "extend", "update", "copy", "get", "item", "items", "pop", "tolist", "to_dict", "values"}


class Typed(NamedTuple):
    """The values that literals alone could give an expression or its parts."""

    values: tuple[Leaf, ...] = ()
    # Nothing else feeds it.
    is_whole: bool = False

    def telling(self) -> "Typed":
        """What is left after an unknown step. A result may well equal a 0, a 2 or a 100 that was only an option."""
        return Typed(tuple(value for value in self.values if is_telling(value)))

    def holds(self, kept: Leaf) -> bool:
        if isinstance(kept, float):
            return any(isinstance(value, float) and math.isclose(value, kept) for value in self.values)
        return any(type(value) is type(kept) and value == kept for value in self.values)


Scope = dict[str, Typed]


def is_telling(value: Leaf) -> bool:
    return isinstance(value, float) and (not value.is_integer() or len(f"{abs(value):.0f}".rstrip("0")) > 1)


def joined(parts: Iterable[Typed]) -> Typed:
    parts = list(parts)
    values = itertools.chain.from_iterable(part.values for part in parts)
    return Typed(tuple(itertools.islice(values, MOST_VALUES)), all(part.is_whole for part in parts))


def leaves(value: Any) -> tuple[Leaf, ...]:
    if isinstance(value, bool | str):
        return (value,)
    try:
        return (float(value),)
    except (TypeError, ValueError, OverflowError):
        return ()


def applied(function: Callable[..., Any], operands: list[Typed]) -> Typed:
    """The function's results for each choice of the operands' values."""
    if not all(operand.is_whole for operand in operands):
        return joined(operands).telling()
    choices = itertools.islice(itertools.product(*(operand.values for operand in operands)), MOST_VALUES)
    return Typed(tuple(leaf for choice in choices for leaf in attempt(function, *choice)), True)


def attempt(function: Callable[..., Any], *arguments: object) -> tuple[Leaf, ...]:
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        return leaves(function(*arguments))
    return ()


def arithmetic(name: str) -> Callable[..., Any] | None:
    function = getattr(builtins if name in BUILTIN_ARITHMETIC else math, name, None)
    if function is None and (numpy := sys.modules.get("numpy")):
        found = vars(numpy).get(name)
        is_scalar_type = isinstance(found, type) and issubclass(found, numpy.number)
        function = found if name in NUMPY_ARITHMETIC or is_scalar_type or isinstance(found, numpy.ufunc) else None
    return function if callable(function) else None


def as_count(value: Leaf) -> Leaf | int:
    """`round` wants an integer for its digits. A large one could keep `factorial` at work for hours."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1000 else value


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def is_module(node: ast.expr) -> bool:
    """One that a function or a block imports for itself is not among the globals, and is known by its own name."""
    globals_ = vars(sys.modules["__main__"])
    return isinstance(node, ast.Name) and isinstance(globals_.get(node.id, sys.modules.get(node.id)), ModuleType)


def evaluate_call(call: ast.Call, scope: Scope) -> Typed:
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
    operands = [evaluate(argument, scope) for argument in arguments_of(call)]
    if isinstance(call.func, ast.Attribute) and not is_module(call.func.value):
        operands.insert(0, evaluate(call.func.value, scope))
    if name in CARRIERS:
        return joined(operands)
    if function := arithmetic(name):
        each = applied(lambda *values: function(*map(as_count, values)), operands)
        reduced = attempt(function, operands[0].values) if operands and each.is_whole else ()
        return Typed(reduced + each.values, each.is_whole)
    returned = scope.get(name, Typed()) if isinstance(call.func, ast.Name) else Typed()
    return joined([returned, joined(operands).telling()])


def evaluate(node: ast.AST | None, scope: Scope) -> Typed:
    def each(nodes: Iterable[ast.AST]) -> list[Typed]:
        return [evaluate(part, scope) for part in nodes]

    match node:
        case ast.Constant(value):
            return Typed(leaves(value), True)
        case ast.Name(name):
            return scope.get(name, Typed())
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts) | ast.Dict(_, parts) | ast.BoolOp(_, parts):
            return joined(each(parts)) if parts else Typed()
        case ast.IfExp(_, first, second):
            return joined(each([first, second]))
        case ast.Subscript(inner) | ast.Starred(inner) | ast.NamedExpr(_, inner) | ast.Lambda(_, inner):
            return evaluate(inner, scope)
        case ast.Attribute(inner, "pi" | "e" as name) if is_module(inner):
            return Typed((getattr(math, name),), True)
        case ast.Attribute(inner):
            return evaluate(inner, scope).telling()
        case ast.UnaryOp(sign, inner) if type(sign) in OPERATORS:
            return applied(OPERATORS[type(sign)], each([inner]))
        case ast.BinOp(left, between, right) if type(between) in OPERATORS:
            return applied(OPERATORS[type(between)], each([left, right]))
        case ast.Compare(left, [test], [right]) if type(test) in OPERATORS:
            compared = applied(OPERATORS[type(test)], each([left, right]))
            return compared if compared.is_whole else Typed()
        case ast.JoinedStr(parts):
            return applied(lambda *texts: "".join(texts), each(parts))
        case ast.FormattedValue(inner, _, style):
            styles = evaluate(style or ast.Constant(""), scope)
            return applied(lambda value, text: format(as_count(value), text), [evaluate(inner, scope), styles])
        case ast.ListComp(part, loops) | ast.GeneratorExp(part, loops) | ast.DictComp(_, part, loops):
            within = scope.copy()
            for loop in loops:
                assign(loop.target, evaluate(loop.iter, within), within, replaces=True)
            return evaluate(part, within)
        case ast.Call():
            return evaluate_call(node, scope)
    return Typed()


def assign(target: ast.expr, typed: Typed, scope: Scope, replaces: bool) -> None:
    match target:
        case ast.Name(name):
            scope[name] = typed if replaces or name not in scope else joined([typed, scope[name]])
        case ast.Tuple(parts) | ast.List(parts):
            for part in parts:
                assign(part, typed, scope, replaces)
        case ast.Subscript(inner) | ast.Attribute(inner) | ast.Starred(inner):
            assign(inner, Typed(typed.values), scope, replaces=False)


def follow(node: ast.AST, scope: Scope, replaces: bool = False) -> None:
    """Adds what a statement may assign. Only one that is known to have run `replaces` what a name held."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(parts)) if len(targets) == len(parts):
            for target, typed in zip(targets, [evaluate(part, scope) for part in parts], strict=True):
                assign(target, typed, scope, replaces)
        case ast.Assign(targets, value):
            typed = evaluate(value, scope)
            for target in targets:
                assign(target, typed, scope, replaces)
        case ast.AugAssign(target, sign, value):
            assign(target, evaluate(ast.BinOp(target, sign, value), scope), scope, replaces)
        case ast.For(ast.Tuple(targets), ast.Call(ast.Name("zip"), parts)) if len(targets) == len(parts):
            for target, source in zip(targets, parts, strict=True):
                assign(target, evaluate(source, scope), scope, replaces)
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value) | ast.For(target, value):
            assign(target, evaluate(value, scope), scope, replaces)
        case ast.Expr(ast.Call(ast.Attribute(_, name) as method) as call) if name in CARRIERS:
            assign(method, joined(evaluate(part, scope) for part in arguments_of(call)), scope, replaces=False)
        case ast.FunctionDef(name):
            within = within_body(node, scope)
            returns = [evaluate(part.value, within) for part in ast.walk(node) if isinstance(part, ast.Return)]
            scope[name] = Typed(joined(returns).values)
            return
    for part in ast.iter_child_nodes(node):
        follow(part, scope)


def within_body(function: ast.FunctionDef, scope: Scope) -> Scope:
    within = scope | {part.arg: Typed() for part in ast.walk(function.args) if isinstance(part, ast.arg)}
    for statement in function.body:
        follow(statement, within)
    return within


def is_simple(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.FunctionDef)


class Literals:
    def __init__(self) -> None:
        self.scope: Scope = {}
        # Each call with the top-level statement that holds it, by its cell and by where it ends.
        self.calls: dict[tuple[str, int | None, int | None], tuple[ast.Call, ast.stmt]] = {}

    def before(self, statement: ast.stmt, filename: str) -> None:
        for call in ast.walk(statement):
            if isinstance(call, ast.Call):
                self.calls[filename, call.end_lineno, call.end_col_offset] = (call, statement)
        if not is_simple(statement):
            with contextlib.suppress(RecursionError):
                follow(statement, self.scope)

    def after(self, statement: ast.stmt) -> None:
        if is_simple(statement):
            with contextlib.suppress(RecursionError):
                follow(statement, self.scope, replaces=True)

    def typed_into(self, frame: FrameType, argument: str) -> Callable[[Leaf], bool]:
        """Tests the parts of one argument of the call of `keep` that this frame is making."""
        if not (found := self.call_in(frame)):
            # The call stands in no cell, but in text for `exec` or in a file that a cell wrote.
            return Typed(tuple(leaf for value in frame.f_code.co_consts for leaf in leaves(value))).holds
        call, scope = found
        named = [keyword.value for keyword in call.keywords if keyword.arg == argument]
        second = call.args[1:] if argument == "value" else []
        return joined(evaluate(part, scope) for part in named or second or arguments_of(call)).holds

    def call_in(self, frame: FrameType | None) -> tuple[ast.Call, Scope] | None:
        """The call that a frame of a cell is making, and what literals give the names around it."""
        if frame is None:
            return None
        code = frame.f_code
        _, line, _, column = next(itertools.islice(code.co_positions(), frame.f_lasti // 2, None))
        if not (found := self.calls.get((code.co_filename, line, column))):
            return None
        call, statement = found
        scope = self.scope.copy()
        if code.co_flags & inspect.CO_OPTIMIZED:
            caller = self.call_in(frame.f_back)
            passed = joined(evaluate(part, caller[1]) for part in arguments_of(caller[0])) if caller else Typed()
            for name in code.co_varnames + code.co_cellvars + code.co_freevars:
                scope.pop(name, None)
            defaults = [
                part for node in ast.walk(statement) if isinstance(node, ast.arguments) for part in node.defaults
            ]
            passed = joined([passed, *(evaluate(part, scope) for part in defaults)])
            for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
                value = frame.f_locals.get(name)
                is_single = isinstance(value, int | float | str)
                values = tuple(filter(passed.holds, leaves(value))) if is_single else passed.telling().values
                scope[name] = Typed(values, is_single and bool(values))
        for node in ast.walk(statement):
            if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                for inner in node.body:
                    follow(inner, scope)
            elif isinstance(node, ast.comprehension):
                assign(node.target, evaluate(node.iter, scope), scope, replaces=False)
        return call, scope
