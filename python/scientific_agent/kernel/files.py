"""Notes which files a cell reads and writes, by their paths from the working folder."""

import ast
import os
import sys
import tempfile
from typing import Any

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT
LISTING = {"os.listdir", "os.scandir"}
# For each event, how many of its first arguments are paths that it changes.
CHANGING = {"os.remove": 1, "os.rmdir": 1, "os.truncate": 1, "shutil.rmtree": 1}
CHANGING |= {"os.rename": 2, "os.link": 2, "os.symlink": 2}
STARTING = {"os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen"}
EVENTS = {"open", "os.mkdir", *LISTING, *CHANGING, *STARTING}


class Files:
    def __init__(self) -> None:
        # Without mounts, `inputs` is a link, which a cell may have resolved.
        self.roots = {os.path.realpath("inputs"): "inputs", os.getcwd(): "", tempfile.gettempdir(): "../tmp"}
        self.begin()
        sys.addaudithook(self.hear)

    def begin(self) -> None:
        self.read, self.written, self.named = set[str](), set[str](), set[str]()
        self.started_a_program = False

    def end(self) -> dict[str, Any]:
        # A library in C, such as HDF5, opens files unheard. A file that the code names counts as opened.
        for path in filter(os.path.isfile, self.named):
            if (name := self.name_of(path)) and name not in self.read | self.written:
                self.read.add(name)
                self.written.update([] if name.startswith("inputs/") else [name])
        return {"files_read": sorted(self.read), "files_written": sorted(self.written)}

    def note_names_in(self, statement: ast.stmt) -> None:
        constants = (node.value for node in ast.walk(statement) if isinstance(node, ast.Constant))
        self.named.update(text for text in constants if isinstance(text, str) and len(text) < 1000)

    def name_of(self, path: object) -> str | None:
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        try:
            absolute = os.path.abspath(os.fsdecode(path))
        except OSError:
            return None
        for root, name in self.roots.items():
            if absolute == root or absolute.startswith(root + os.sep):
                return (name + absolute[len(root) :]).replace(os.sep, "/").lstrip("/") or "."
        return None

    def add(self, path: object, *notes: set[str]) -> None:
        if name := self.name_of(path):
            for names in notes:
                names.add(name)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in EVENTS:
            return
        if event == "open":
            path, _, flags = arguments
            if flags & WRITING_FLAGS:
                self.add(path, self.written)
            if not flags & os.O_TRUNC:
                self.add(path, self.read)
        elif event in LISTING:
            # Each import lists the working folder.
            if not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
                self.add(arguments[0] or ".", self.read)
        elif event in CHANGING:
            for path in arguments[: CHANGING[event]]:
                self.add(path, self.read, self.written)
        elif event in STARTING:
            self.started_a_program = True
            self.read.add(".")
        elif not os.path.lexists(arguments[0]):
            self.add(arguments[0], self.written)
