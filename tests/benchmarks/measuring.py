"""Clocks, memory and workloads, which the product and its peers share. Peers import it, so it needs no package."""

import contextlib
import http.client
import json
import os
import random
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

RARE_WORD = "zymurgy"
PATIENCE_SECONDS = 20
_chance = random.Random(0)
WORDS = ["".join(_chance.choices("abcdefghiklmnoprstu", k=_chance.randint(3, 9))) for _ in range(2000)]


@dataclass
class Row:
    """One comparison. `ratio` is how many times better the product is or, with `at_most`, how many times more."""

    work: str
    ours: str
    theirs: str
    ratio: float
    target: float | None = None
    at_most: bool = False

    def __str__(self):
        verdict = ""
        if self.target is not None:
            is_met = self.ratio <= self.target if self.at_most else self.ratio >= self.target
            verdict = f"{'at most' if self.at_most else 'at least'} {self.target:g}: {'met' if is_met else 'MISSED'}"
        return f"{self.work:<46}{self.ours:>18}{self.theirs:>28}{self.ratio:>9.3g}  {verdict}"


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def clocked(work):
    """The seconds that it took, and its value."""
    start = time.perf_counter()
    value = work()
    return time.perf_counter() - start, value


def median_seconds(work, repeats=21):
    """Slow work is repeated less often."""
    times = []
    while len(times) < repeats and sum(times) < PATIENCE_SECONDS / 4:
        times.append(clocked(work)[0])
    return statistics.median(times)


def is_error(index):
    return index % 100 == 50


def is_rare(index):
    return index % 2000 == 777


def message(index):
    """500 bytes of words. One message in 2,000 holds the rare word."""
    words = random.Random(index).choices(WORDS, k=125)
    if is_rare(index):
        words[30] = RARE_WORD
    return " ".join(words)[:500].ljust(500)


def memory_field(pid, file, name):
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:")) / 1024


def session_mib(leader):
    """The proportional set size of a server and all its workers."""
    total = 0
    for pid in (int(entry) for entry in os.listdir("/proc") if entry.isdigit()):
        with contextlib.suppress(OSError, StopIteration):
            total += memory_field(pid, "smaps_rollup", "Pss") if os.getsid(pid) == leader else 0
    return total


def request(port, path, body=None, headers=None):
    """The status and the body, on a new connection."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()


def request_json(port, path, body=None, headers=None):
    headers = {"Content-Type": "application/json"} | (headers or {})
    status, text = request(port, path, body and json.dumps(body), headers)
    assert status == 200, f"{path}: {status} {text[:400]!r}"
    return json.loads(text)


@contextlib.contextmanager
def serving(command, port, health, environment=None):
    """Gives the server's process id and the seconds until it was healthy, and ends it with its workers."""
    start = time.perf_counter()
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    with subprocess.Popen(command, env=os.environ | (environment or {}), start_new_session=True, **quiet) as server:
        try:
            while True:
                assert server.poll() is None, f"{command[0]} ended as it started"
                with contextlib.suppress(OSError):
                    if request(port, health)[0] == 200:
                        break
                # Often enough to be exact to a few percent, and no more, since asking takes a core from the server.
                time.sleep(max(0.0002, (time.perf_counter() - start) / 100))
            yield server.pid, time.perf_counter() - start
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)


def start_and_idle(command, port, health, environment=None, starts=2):
    """The quickest of a few starts, and the memory when the last has been idle for five seconds."""
    times = []
    for left in reversed(range(starts)):
        with serving(command, port, health, environment) as (pid, seconds):
            times.append(seconds)
            if not left:
                time.sleep(5)
                return {"start": min(times), "idle_mib": session_mib(pid)}
    raise ValueError("no start was asked for")
