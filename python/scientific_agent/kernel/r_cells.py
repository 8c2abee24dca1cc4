"""Runs a kernel's cells of R. They share their variables with one another, and only files with Python's."""

import contextlib
from collections.abc import Callable
from typing import Any

from scientific_agent.kernel import figures
from scientific_agent.kernel.errors import shortened
from scientific_agent.kernel.keeping import Keeper
from scientific_agent.kernel.literals import Leaf, Literals, Typed, leaves
from scientific_agent.r.session import WORKSPACE, Session, in_words

# Stands for all of R's variables, so a cell of R needs every earlier one.
STATE = "<R>"
NO_R = "R is not installed where the sandbox can see it. Use Python, or ask the scientist to install R."


class RCells:
    def __init__(self, interruptible: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
        self.interruptible = interruptible
        self.session: Session | None = None

    def run(self, _name: str, source: str) -> dict[str, Any]:
        before, keeper = own_files(), Keeper(Literals())
        report = self.execute(source, keeper)
        # What R opens cannot be heard, so it counts as having read every file and every view.
        read = [".", *(f"inputs/{table.name}" for table in WORKSPACE.glob("inputs/*.csv"))]
        written = sorted({name for name, _ in before ^ own_files()})
        uses = {"reads": [STATE], "changes": [STATE], "files_read": read, "files_written": written}
        return report | figures.take() | {"kept": keeper.take(), "uses": uses}

    def execute(self, source: str, keeper: Keeper) -> dict[str, Any]:
        try:
            session = self.session = self.session or Session()
        except FileNotFoundError:
            return failed("RNotInstalled", NO_R)
        session.begin(source)
        was_stopped = False
        try:
            with self.interruptible():
                said = session.wait()
        except KeyboardInterrupt:
            session.interrupt()
            said, was_stopped = session.wait(), True
        if said is None:
            self.session = None
            message = f"R ended with the status {session.close()}, and its variables are lost."
            return failed("REnded", message) | {"interrupted": was_stopped}

        finished = source.encode().splitlines(keepends=True)[: said["finished_lines"]]
        report = {"r_versions": said["versions"], "finished_bytes": sum(map(len, finished))}
        for picture in session.figures():
            figures.add_picture(picture)
        try:
            for kept in said["kept"]:
                record(keeper, kept)
        except (TypeError, ValueError) as refusal:
            report |= failed("KeepError", str(refusal))
        if error := said.get("error"):
            report |= failed(error["kind"], error["message"], in_words(error))
        if said.get("interrupted"):
            report |= failed("interrupt", "R was interrupted.") | {"interrupted": True}
        return report


def record(keeper: Keeper, kept: dict[str, Any]) -> None:
    def typed_into(argument: str) -> Callable[[Leaf], bool]:
        return Typed(tuple(leaf for value in kept[argument]["typed"] for leaf in leaves(value))).holds

    value, low, high = (kept.get(argument, {}).get("value") for argument in ("value", "low", "high"))
    keeper.record(kept["name"], value, low, high, kept.get("units"), typed_into)


def failed(kind: str, message: str, account: str | None = None) -> dict[str, Any]:
    return {"error": {"kind": kind, "message": shortened(message), "traceback": shortened(account or message)}}


def own_files() -> set[tuple[str, int]]:
    """Each file beside the inputs, with the time of its last change."""
    tops = [path for path in WORKSPACE.iterdir() if path.name != "inputs"]
    files = (path for top in tops for path in [top, *top.rglob("*")] if path.is_file())
    return {(path.relative_to(WORKSPACE).as_posix(), path.stat().st_mtime_ns) for path in files}
