"""Talks with the supervisor: requests come on standard input, and marks in the output say where a cell begins and ends.

What a cell prints goes straight to the supervisor, so it arrives even from a library in C or from a dying process.
"""

import _thread
import contextlib
import importlib
import json
import os
import queue
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from scientific_agent import read_arguments
from scientific_agent.kernel.cells import Cells
from scientific_agent.kernel.r_cells import RCells

IMPORTED_WHILE_WAITING = ["numpy", "pandas", "matplotlib.pyplot"]


class Interrupts:
    """Raises `KeyboardInterrupt` in the cell that is to stop, and never in the kernel's own work or in a later cell."""

    def __init__(self) -> None:
        self.running: str | None = None
        self.wanted: str | None = None
        self.is_allowed = False

    def install(self) -> None:
        signal.signal(signal.SIGINT, self.heed)
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, self.heed)

    def ask(self, cell: str) -> None:
        self.wanted = cell
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGINT)
        else:
            _thread.interrupt_main()
            # Only a real signal ends a wait. Before Linux 6.12, Landlock lets a process send none, but a timer can.
            signal.setitimer(signal.ITIMER_REAL, 1e-6)

    def heed(self, *_signal: object) -> None:
        if self.is_allowed and self.wanted == self.running:
            self.is_allowed = False
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def allowed(self) -> Iterator[None]:
        self.is_allowed = True
        try:
            self.heed()
            yield
        finally:
            self.is_allowed = False


def listen(requests: IO[bytes], waiting: queue.SimpleQueue[dict[str, Any]], interrupts: Interrupts) -> None:
    for line in requests:
        request = json.loads(line)
        if "interrupt" in request:
            interrupts.ask(request["interrupt"])
        else:
            waiting.put(request)
    os._exit(0)


def serve() -> None:
    # A cell may read its input, or close and replace its streams, and that must not disturb the conversation.
    requests, stdout, stderr = os.fdopen(os.dup(0), "rb"), os.dup(1), os.dup(2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    arguments, process = read_arguments(), os.getpid()
    begin, end = (f"\0{arguments['mark']}{kind}".encode() for kind in "BE")
    report_file = Path(tempfile.gettempdir(), arguments["report"])
    # pandas hides the columns that do not fit in this width.
    os.environ |= {"COLUMNS": "200", "MPLBACKEND": "module://scientific_agent.kernel.backend"}

    waiting: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    interrupts = Interrupts()
    threading.Thread(target=listen, args=(requests, waiting, interrupts), daemon=True).start()
    os.write(stdout, begin)
    for module in IMPORTED_WHILE_WAITING:
        if waiting.empty():
            importlib.import_module(module)

    run = {"python": Cells(interrupts.allowed).run, "r": RCells(interrupts.allowed).run}
    while True:
        cell = waiting.get()
        # An earlier cell may have replaced the handlers.
        interrupts.install()
        interrupts.running = cell["id"]
        os.write(stdout, begin)
        report = run[cell["language"]](cell["id"], cell["code"])
        if os.getpid() != process:
            # The cell forked, and this is its child.
            os._exit(0)
        report_file.write_bytes(json.dumps(report, ensure_ascii=False, allow_nan=False).encode(errors="replace"))
        os.write(stderr, end)
        os.write(stdout, end)
