"""A lasting R process. What it prints goes straight to the job's own output."""

import contextlib
import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

CODE = Path(__file__).parent
WORKSPACE = Path.cwd()
# Without `datasets`, whose tables could be a study's sealed rows.
OPTIONS = ["--vanilla", "--default-packages=utils,stats,graphics,grDevices,methods"]


class Session:
    def __init__(self) -> None:
        """Raises `FileNotFoundError` where there is no R."""
        self.folder = Path(tempfile.mkdtemp(prefix=".r-"))
        command = ["Rscript", *OPTIONS, str(CODE / "session.R"), str(self.folder), str(CODE)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=WORKSPACE, bufsize=0)

    def begin(self, code: str) -> None:
        for left in self.folder.iterdir():
            left.unlink()
        (self.folder / "cell.R").write_bytes(code.encode())
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")

    def wait(self) -> dict[str, Any] | None:
        """What `session.R` says of the code, unless R ended with it."""
        path = self.folder / "report.json"
        while not path.exists():
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(0.01)
                return None
        report: dict[str, Any] = json.loads(path.read_bytes())
        return report

    def interrupt(self) -> None:
        """Where no signal can be sent, the supervisor ends the kernel."""
        (self.folder / "stop").touch()
        if sys.platform != "win32":
            with contextlib.suppress(PermissionError):
                self.process.send_signal(signal.SIGINT)

    def figures(self) -> list[Path]:
        return sorted(self.folder.glob("figure-*.png"))

    def close(self) -> int:
        self.process.communicate()
        return self.process.returncode


def in_words(error: dict[str, str]) -> str:
    return f"Error{error['place']}: {error['message']}"
