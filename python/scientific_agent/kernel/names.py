"""Notes which global names a cell reads, binds and may change, so that it can be replayed with the cells that it needs.

Any use of a mutable value may change it, and may tie it to the other values of that statement. Tied names form a group,
and a use of one counts as a change of all.
"""

import ast
import contextlib
import pickle
import random
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

# Stands for the state of the generators behind `random` and `numpy.random`.
RANDOM = "<random>"
REACHING_ANY_NAME = {"eval", "exec", "globals", "locals", "vars"}
IMMUTABLE = (type(None), int, float, complex, str, bytes, range)


@dataclass
class Mentions:
    """The global names in some code."""

    loaded: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    # Called for no value, or assigned into, as in `pd.set_option(...)` or `os.environ[name] = value`.
    acted_on: set[str] = field(default_factory=set)

    def add(self, other: "Mentions") -> None:
        self.loaded |= other.loaded
        self.stored |= other.stored
        self.acted_on |= other.acted_on


@dataclass(eq=False)
class Group:
    names: set[str] = field(default_factory=set)
    # Of the functions that its values may hold, which look their names up only when they are called.
    mentions: Mentions = field(default_factory=Mentions)


def root_name(node: ast.AST) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def mentions_in(statement: ast.stmt, code: CodeType) -> Mentions:
    found, words = Mentions(), set[str]()
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, context):
                if not isinstance(context, ast.Store):
                    found.loaded.add(name)
                if not isinstance(context, ast.Load):
                    found.stored.add(name)
            case ast.AugAssign(target):
                found.loaded |= root_name(target)
            case ast.Expr(ast.Call()) | ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                found.acted_on |= root_name(node.value)
            case ast.Constant(str(text)):
                # A formula, or a query of a frame, looks up the names that stand in it.
                words.update(re.findall(r"\w+", text))
    # The compiled code leaves out local names.
    names = names_in(code)
    return Mentions(found.loaded & names | (words - REACHING_ANY_NAME), found.stored & names, found.acted_on & names)


def surely_bound(statement: ast.stmt) -> set[str]:
    """The names to which a statement, once it has run, has given a value that owes nothing to their last."""
    match statement:
        case ast.Assign(targets) | ast.Delete(targets):
            parts = [part for target in targets for part in getattr(target, "elts", [target])]
            return {part.id for part in parts if isinstance(part, ast.Name)}
        case ast.AnnAssign(ast.Name(name), _, ast.expr()) | ast.FunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.Import(names) | ast.ImportFrom(_, names):
            # `import scipy.stats` adds to the `scipy` that an earlier import gave its other parts.
            return {name for alias in names if (name := alias.asname or alias.name).isidentifier()}
    return set()


def is_of_a_library(value: object) -> bool:
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType | None)
    return isinstance(value, ModuleType) or (isinstance(value, FunctionType | type) and value.__module__ != "__main__")


def is_of_matplotlib(value: Any) -> bool:
    return str(value.__name__ if isinstance(value, ModuleType) else value.__module__).startswith("matplotlib")


def is_mutable(value: object) -> bool:
    if type(value) is tuple:
        return len(value) > 100 or not all(isinstance(part, IMMUTABLE) for part in value)
    numpy = sys.modules.get("numpy")
    is_number = numpy and isinstance(value, numpy.number | numpy.bool_)
    return not (type(value) in (bool, *IMMUTABLE) or is_number or is_of_a_library(value))


def random_state() -> tuple[object, bytes]:
    module = sys.modules.get("numpy.random")
    return random.getstate(), pickle.dumps(module and module.get_state(legacy=False))


def plot_settings() -> dict[str, object] | None:
    """By identity, since some are arrays. The backend is set by the first figure."""
    settings = getattr(sys.modules.get("matplotlib"), "rcParams", None)
    return settings and {name: id(value) for name, value in dict.items(settings) if name != "backend"}


class Names:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.groups: dict[str, Group] = {}
        self.ever_bound: set[str] = set()
        self.begin()

    def begin(self) -> None:
        self.reads, self.binds, self.changes = set[str](), set[str](), set[str]()
        self.loaded, self.newly_imported = set[str](), set[str]()
        self.needs_all = self.affects_all = False
        self.random, self.plot_settings = random_state(), plot_settings()

    def end(self) -> dict[str, Any]:
        if random_state() != self.random:
            self.reads.add(RANDOM)
            self.changes.add(RANDOM)
        # An import that nothing uses may be there for its effect, as with scikit-learn's experimental estimators.
        self.affects_all |= bool(self.newly_imported - self.loaded)
        self.affects_all |= plot_settings() != self.plot_settings
        names = {"reads": self.reads, "binds": self.binds, "changes": self.changes - self.binds}
        names["libraries"] = {name for name in self.reads if is_of_a_library(self.namespace.get(name))}
        flags = {"needs_all": self.needs_all, "affects_all": self.affects_all}
        return {key: sorted(value) for key, value in names.items()} | flags

    @contextlib.contextmanager
    def running(self, statement: ast.stmt, code: CodeType) -> Iterator[None]:
        own = mentions_in(statement, code)
        mentions, used = self.with_functions(own)
        self.note_use(mentions, used)
        before, modules = self.identities(), len(sys.modules)
        bound = set[str]()
        try:
            yield
            bound = surely_bound(statement)
        finally:
            stored = bound | mentions.stored | {name for name, _ in before.items() ^ self.identities().items()}
            if isinstance(statement, ast.Import):
                stored |= {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
            if isinstance(statement, ast.Import | ast.ImportFrom) and len(sys.modules) > modules:
                self.newly_imported |= stored
            stored = {name for name in stored if isinstance(name, str) and not name.startswith("__")}
            self.binds |= bound
            self.changes |= stored
            self.ever_bound |= stored
            has_functions = any(isinstance(inner, CodeType) for inner in code.co_consts)
            self.tie(used, stored, bound, own if has_functions else Mentions())

    def identities(self) -> dict[str, int]:
        # Holding the values themselves would keep in memory what a statement frees. A thread may change the original.
        return {name: id(value) for name, value in self.namespace.copy().items()}

    def with_functions(self, own: Mentions) -> tuple[Mentions, set[Group]]:
        """All that a statement may come to mention, and the groups that it uses."""
        mentions, used = Mentions(), set[Group]()
        mentions.add(own)
        while new := {self.groups[name] for name in mentions.loaded & self.groups.keys()} - used:
            used |= new
            for group in new:
                mentions.add(group.mentions)
        if mentions.loaded & REACHING_ANY_NAME:
            self.needs_all = self.affects_all = True
            used |= set(self.groups.values())
        return mentions, used

    def note_use(self, mentions: Mentions, used: set[Group]) -> None:
        self.loaded |= mentions.loaded
        self.reads |= (mentions.loaded & self.ever_bound) - self.binds
        self.changes.update(*(group.names for group in used))
        acted_on = [self.namespace.get(name) for name in mentions.acted_on]
        # Figures are closed after each cell, so only matplotlib's settings last.
        self.affects_all |= any(is_of_a_library(value) and not is_of_matplotlib(value) for value in acted_on)

    def tie(self, used: set[Group], stored: set[str], bound: set[str], functions: Mentions) -> None:
        for name in bound & self.groups.keys():
            self.groups.pop(name).names.remove(name)
        joining = {name for name in stored if is_mutable(self.namespace.get(name))}
        group = Group(joining)
        group.mentions.add(functions)
        for other in used | {self.groups[name] for name in joining & self.groups.keys()}:
            group.names |= other.names
            group.mentions.add(other.mentions)
        self.groups |= dict.fromkeys(group.names, group)
