"""The three stages of a file-solver-adapter-v1 adapter: write the input files, run the solver, parse its outputs.

A study runs each stage as a job of its own, over many cases. Cases pass between them in a ZIP file.
"""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

Files = dict[str, bytes]

STDOUT = "stdout.txt"
KILLED = -9
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class CaseError(Exception):
    """One case failed, and the others go on."""


class SolverTimeoutError(CaseError):
    """It ran out of time or of memory. The case may succeed with more, so the failure is not kept."""


def compile_function(name: str, source: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {"__name__": name}
    exec(compile(source, name, "exec"), namespace)
    if not callable(namespace.get(name)):
        raise SystemExit(f"The adapter's {name} defines no function {name}.")
    function: Callable[..., Any] = namespace[name]
    return function


def adapter_error(name: str, error: BaseException) -> CaseError:
    lines = [place.lineno for place in traceback.extract_tb(error.__traceback__) if place.filename == name]
    return CaseError(f"{name} raised {type(error).__name__}{f' at line {lines[-1]}' if lines else ''}: {error}")


def put_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise CaseError(f"The file name {name!r} leaves the case's folder.")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_case(write: Callable[..., Any], parameters: Mapping[str, float], attached: Path) -> Files:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            write(dict(parameters), folder, attached)
        except (Exception, SystemExit) as error:
            raise adapter_error("write", error) from error
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    if not files:
        raise CaseError("write made no file.")
    return files


def link(target: Path, place: Path) -> None:
    if sys.platform != "win32":
        place.symlink_to(target)
    elif target.is_dir():
        # A link needs a privilege there.
        shutil.copytree(target, place)
    else:
        shutil.copy(target, place)


def link_attached(attached: Path, folder: Path, taken: Sequence[Path]) -> None:
    """Shows the solver its own files, but for those that a case writes: an old output must never pass for a new one."""
    for entry in attached.iterdir() if attached.is_dir() else []:
        within = [Path(*path.parts[1:]) for path in taken if path.parts[0] == entry.name]
        if not within:
            link(entry, folder / entry.name)
        elif entry.is_dir():
            (folder / entry.name).mkdir(exist_ok=True)
            link_attached(entry, folder / entry.name, [path for path in within if path.parts])


def find_program(name: str, attached: Path) -> str:
    own = attached / name
    if own.is_file() and not os.access(own, os.X_OK):
        # The attached files are read-only.
        own = Path(shutil.copy(own, tempfile.mkdtemp()))
        own.chmod(0o755)
    program = str(own) if own.is_file() else shutil.which(name)
    if program is None:
        raise SystemExit(f"{name} is neither among the attached files nor installed.")
    return program


def solve_case(adapter: Mapping[str, Any], program: str, written: Files, attached: Path, seconds: float) -> Files:
    """The output files of one run of the solver."""
    wanted: list[str] = adapter["output_files"]
    if forged := set(wanted) & set(written):
        raise CaseError(f"write made {min(forged)}, which only the solver may make.")
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as errors:
        folder = Path(name)
        put_files(folder, written)
        link_attached(attached, folder, [Path(it) for it in [*written, *wanted, STDOUT]])
        try:
            with (
                (folder / adapter["stdin"] if adapter.get("stdin") else Path(os.devnull)).open("rb") as stdin,
                (folder / STDOUT).open("wb") as out,
            ):
                process = subprocess.Popen(
                    [program, *adapter["command"][1:]],
                    cwd=folder,
                    env=os.environ | ONE_THREAD,
                    stdin=stdin,
                    stdout=out,
                    stderr=errors,
                    start_new_session=True,
                )
        except OSError as error:
            raise CaseError(f"The solver could not be started: {error}") from error
        if not wait_for(process, seconds):
            raise SolverTimeoutError(f"The solver was still running after {seconds:.0f} s.")
        if process.returncode == KILLED:
            raise SolverTimeoutError("The solver was killed by the system, most likely for lack of memory.")
        missing = [it for it in wanted if not (folder / it).is_file()]
        if process.returncode or missing:
            errors.seek(0)
            said = (errors.read().strip() or (folder / STDOUT).read_bytes().strip())[-300:].decode(errors="replace")
            what = f"ended with status {process.returncode}" if process.returncode else f"left no {missing[0]}"
            raise CaseError(f"The solver {what}. {said}".strip())
        return {it: (folder / it).read_bytes() for it in wanted}


def wait_for(process: subprocess.Popen[bytes], seconds: float) -> bool:
    """Whether it ended in time. `wait(timeout)` polls, which would cost a fast solver half its speed."""
    late = threading.Event()

    def end() -> None:
        late.set()
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
            process.kill()
        else:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    timer = threading.Timer(seconds, end)
    timer.start()
    process.wait()
    timer.cancel()
    return not late.is_set()


def parse_case(parse: Callable[..., Any], files: Files, outputs: Sequence[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        put_files(Path(name), files)
        try:
            parsed = parse(Path(name))
        except (Exception, SystemExit) as error:
            raise adapter_error("parse", error) from error
    try:
        values = [float(parsed[output]) for output in outputs]
    except (LookupError, TypeError, ValueError) as error:
        raise CaseError(f"parse must return a dict with a number for each of {', '.join(outputs)}.") from error
    if not all(map(math.isfinite, values)):
        raise CaseError("parse returned a number that is not finite.")
    return values


def solve_point(folder: Path, parameters: Mapping[str, float]) -> dict[str, float]:
    """All three stages in one process, for the published plugin in `folder`."""
    adapter, attached = json.loads((folder / "adapter.json").read_bytes()), folder / "solver"
    written = write_case(compile_function("write", adapter["write"]), parameters, attached)
    program = find_program(adapter["command"][0], attached)
    files = solve_case(adapter, program, written, attached, threading.TIMEOUT_MAX)
    names = [output["name"] for output in adapter["outputs"]]
    return dict(zip(names, parse_case(compile_function("parse", adapter["parse"]), files, names), strict=True))


class Cases:
    """Numbered cases in a ZIP file, each a folder. Several threads may use it at once."""

    def __init__(self, path: Path, *, new: bool = False) -> None:
        self.archive = zipfile.ZipFile(path, "w" if new else "r")
        self.lock = threading.Lock()
        self.size = 0
        self.names: dict[int, list[str]] = {}
        for member in self.archive.namelist():
            number, name = member.split("/", 1)
            self.names.setdefault(int(number), []).append(name)

    def read(self, number: int) -> Files:
        with self.lock:
            return {name: self.archive.read(f"{number}/{name}") for name in self.names[number]}

    def add(self, number: int, files: Files) -> None:
        with self.lock:
            for name, content in files.items():
                self.archive.writestr(f"{number}/{name}", content)
                self.size += len(content)

    def close(self) -> None:
        self.archive.close()
