"""Runs a cell a statement at a time, so that what it did is known exactly even where it fails halfway."""

import __future__

import ast
import builtins
import contextlib
import linecache
import sys
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any

from scientific_agent.kernel import figures
from scientific_agent.kernel.errors import describe_error
from scientific_agent.kernel.files import Files
from scientific_agent.kernel.keeping import Keeper
from scientific_agent.kernel.literals import Literals
from scientific_agent.kernel.names import Names
from scientific_agent.kernel.values import describe_value


class Cells:
    def __init__(self, interruptible: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
        self.interruptible = interruptible
        # Pickles look for a cell's classes in this module.
        sys.modules["__main__"] = ModuleType("__main__")
        self.namespace = vars(sys.modules["__main__"])
        self.names, self.files, self.literals = Names(self.namespace), Files(), Literals()
        self.keeper = Keeper(self.literals)
        vars(builtins).update(keep=self.keeper.keep, __keep__=self.keeper.unless_callable)

    def run(self, name: str, source: str) -> dict[str, Any]:
        report: dict[str, Any] = {}
        self.names.begin()
        self.files.begin()
        with noting_errors(report):
            value = self.execute(f"<cell {name}>", source, report)
            with self.interruptible():
                report |= figures.add_if_figure(value) or describe_value(value)
        if not report.get("interrupted"):
            with noting_errors(report), self.interruptible():
                figures.draw_open()
        uses = self.names.end() | self.files.end()
        uses["affects_all"] |= self.files.started_a_program
        return report | figures.take() | {"kept": self.keeper.take(), "uses": uses}

    def execute(self, filename: str, source: str, report: dict[str, Any]) -> object:
        """The value of the last statement, if that is an expression."""
        # As the parser counts them: `str.splitlines` knows more endings.
        lines = source.encode().splitlines(keepends=True)
        linecache.cache[filename] = (len(source), None, [line.decode() for line in lines], filename)
        statements = ast.parse(source, filename).body
        value = None
        for statement, code in list(self.compile(statements, filename)):
            self.files.note_names_in(statement)
            self.literals.before(statement, filename)
            with self.names.running(statement, code), self.interruptible():
                value = eval(code, self.namespace)
            self.literals.after(statement)
            before = lines[: (statement.end_lineno or 1) - 1]
            report["finished_bytes"] = sum(map(len, before)) + (statement.end_col_offset or 0)
        return value

    def compile(self, statements: list[ast.stmt], filename: str) -> Iterator[tuple[ast.stmt, CodeType]]:
        flags = 0
        for statement in statements:
            with self.keeper.despite_a_variable(statement):
                if statement is statements[-1] and isinstance(statement, ast.Expr):
                    code = compile(ast.Expression(statement.value), filename, "eval", flags)
                else:
                    code = compile(ast.Module([statement], []), filename, "exec", flags)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            yield statement, code


@contextlib.contextmanager
def noting_errors(report: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        report.setdefault("error", describe_error(error))
        report["interrupted"] = isinstance(error, KeyboardInterrupt)
