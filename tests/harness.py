"""Drives the real binary, each test in a data directory of its own."""

import contextlib
import glob
import json
import os
import socket
import subprocess
import textwrap
import time
import urllib.error
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("SCIENTIFIC_AGENT_BINARY", ROOT / "target/debug/scientific-agent")).absolute()
PENGUINS = ROOT / "examples/penguins/penguins.csv"
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(check, seconds=120):
    """The first true value of `check`."""
    began = time.monotonic()
    while not (value := check()):
        waited = time.monotonic() - began
        assert waited < seconds, "it never happened"
        # A long wait looks less often, and leaves the processor to other tests.
        time.sleep(min(0.02 + waited / 10, 0.15))
    return value


def free_port():
    """A port that stays this process's own while nothing listens on it: the system gives out none so low by itself."""
    lowest_given_out = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    for port in range(lowest_given_out - 1, 1023, -1):
        with socket.socket(socket.AF_UNIX) as claim, socket.socket() as probe, contextlib.suppress(OSError):
            # Other tests see this name as taken until the process ends.
            claim.bind(f"\0scientific-agent-tests-{port}")
            probe.bind(("127.0.0.1", port))
            claim.detach()
            return port
    raise AssertionError("no port is free")


def matches(folder, pattern):
    """Unlike `Path.glob`, it does not fail where a folder is removed while it looks."""
    return glob.glob(pattern, root_dir=folder, include_hidden=True)


def files_holding(folder, text):
    found = []
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        # A live runtime and its jobs rename and remove files.
        with contextlib.suppress(FileNotFoundError):
            if path.is_file() and text.encode() in path.read_bytes():
                found.append(path)
    return found


class Agent:
    def __init__(self, folder):
        self.folder = folder / "study"
        self.data = folder / "data"
        self.folder.mkdir()
        self.env = dict(os.environ)

    def command(self, *arguments):
        return [str(BINARY), "--data-dir", str(self.data), *map(str, arguments)]

    def plain(self, *arguments, env=None, stdin=""):
        """The finished process, with its text output."""
        environment = self.env | (env or {})
        return subprocess.run(
            self.command(*arguments), cwd=self.folder, env=environment, input=stdin, capture_output=True, text=True
        )

    def __call__(self, *arguments, status=0, **options):
        """What a command prints with --json. `status` is the exit status that it must have, or None for any."""
        done = self.plain("--json", *arguments, **options)
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return json.loads(done.stdout)

    def refused(self, *arguments, **options):
        return self(*arguments, status=2, **options)["error"]

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def contract(self, **fields):
        """Writes a contract on the penguins. A field that is None is left out."""
        contract = {
            "objective": "Predict body mass",
            "inputs": {"data": str(PENGUINS)},
            "holdout": {"input": "data", "target": "body_mass_g", "split": "random", "refit": False},
            "capabilities": ["evaluate.regression"],
            "acceptance": {"metric": "r2", "op": ">=", "value": 0.5},
        } | fields
        return self.write("contract.json", json.dumps({key: it for key, it in contract.items() if it is not None}))

    def run_script(self, script, *arguments, status=None, env=None, **fields):
        """Runs a contract whose one step is the script."""
        self.write("step.py", script)
        return self("run", self.contract(steps=[{"script": "step.py"}], **fields), *arguments, status=status, env=env)

    def use(self, provider, *options):
        arguments = ["--format", "chat_completions", "--base-url", provider.url, "--model", "scripted", *options]
        return self("provider", "add", "scripted", *arguments)

    @property
    def place(self):
        """Where the data directory is now."""
        moved = self.data / "moved-to"
        return Path(moved.read_text()) if moved.exists() else self.data

    @property
    def address(self):
        """Of the live runtime, which is started if need be."""
        path = self.place / "runtime.json"
        with contextlib.suppress(FileNotFoundError):
            return json.loads(path.read_text())
        self("token")
        return json.loads(path.read_text())

    def open(self, method, path, body=None, headers=None):
        """The response to a request under /api/v1, whatever its status. A header that is None is left out."""
        address = self.address
        headers = {"Authorization": f"Bearer {address['token']}", "Content-Type": "application/json"} | (headers or {})
        request = urllib.request.Request(
            f"{address['url']}/api/v1{path}",
            data=body if body is None or isinstance(body, bytes) else json.dumps(body).encode(),
            headers={name: value for name, value in headers.items() if value is not None},
            method=method,
        )
        try:
            return LOOPBACK.open(request, timeout=120)
        except urllib.error.HTTPError as refusal:
            return refusal

    def api(self, method, path, body=None, status=200, headers=None):
        with self.open(method, path, body, headers) as response:
            text = response.read()
            assert response.status == status, f"{response.status} {text}"
            return json.loads(text or "null")

    def get(self, path, **options):
        return self.api("GET", path, **options)

    def items(self, run, what):
        """Every job, model call, candidate, artifact or event. `run` is an id or a state."""
        return self.pages(f"/runs/{id_of(run)}/{what}", "&after=0")

    def pages(self, path, after=""):
        """The items of every page."""
        items = []
        while True:
            page = self.get(f"{path}{'&' if '?' in path else '?'}limit=200{after}")
            items += page["items"]
            if not page["has_more"]:
                return items
            after = f"&after={page['next_after']}"

    def state(self, run):
        return self.get(f"/runs/{id_of(run)}/state")

    def artifact(self, run, name):
        with self.open("GET", f"/runs/{id_of(run)}/artifacts/{name}/content") as response:
            assert response.status == 200, response.read()
            return response.read()

    def output(self, run, job="job-1", stream="stdout"):
        return self.get(f"/runs/{id_of(run)}/jobs/{job}/output?stream={stream}")["text"]

    def close(self):
        """Leaves no job, no kernel and no runtime behind."""
        # A kernel that is at work outlives a runtime that was stopped.
        if not (self.place / "runtime.json").exists() and not matches(self.place, "work/kernels/*"):
            return
        # Conversations come first, since one that hears of its run's end goes on.
        for listing in (["conversations"], ["conversations", "--archived"], ["runs"], ["runs", "--archived"]):
            for state in self(*listing, status=None).get("items", []):
                if state["actions"]["cancel"]["enabled"]:
                    self("cancel", id_of(state), status=None)
        for plan in matches(self.place / "work/kernels", "plan-*"):
            self.api("POST", f"/plans/{plan}/restart-kernel")
        self("stop")


def id_of(run):
    return run if isinstance(run, str) else run.get("plan_id") if "request" in run else run["run_id"]


def failure_code(state):
    return (state["current_terminal_failure"] or {}).get("code")
