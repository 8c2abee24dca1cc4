"""What closing the window does to work that goes on."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from benchmarking import RIGHT, law, spec
from harness import eventually
from scripted_provider import Reply
from webdriver import open_window, running


def start_waiting(agent):
    return agent.run_script("import time\ntime.sleep(300)", "--detach")


@contextlib.contextmanager
def closing_run(agent):
    """A cancelled run, which cannot end while the supervisor of its job stands still."""
    run = start_waiting(agent)
    pid = eventually(lambda: next((job["pid"] for job in agent.items(run, "jobs")), None))
    supervisor = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    os.kill(supervisor, signal.SIGSTOP)
    try:
        with running(agent.command("cancel", run["run_id"])):
            eventually(lambda: not agent.state(run)["actions"]["pause"]["enabled"])
            yield run
    finally:
        os.kill(supervisor, signal.SIGCONT)


def quit_and_pause(window):
    def xdotool(*words):
        return subprocess.run(["xdotool", *words], env=window.environment, capture_output=True, text=True).stdout

    def dialog():
        return xdotool("search", "--onlyvisible", "--name", "^Studies are still running$").strip()

    window.manage("windowfocus", "--sync")
    xdotool("key", "ctrl+q")
    xdotool("windowfocus", "--sync", eventually(dialog))
    eventually(lambda: xdotool("key", "Return", "sleep", "0.5") or not dialog())


def test_a_benchmark_keeps_the_desktop_awake_and_quitting_pauses_all_that_can_be(agent, provider, desktop):
    agent.use(provider)
    provider.queue(Reply(RIGHT, held=True))
    heard = agent.folder / "bus.log"
    with (
        heard.open("w") as log,
        running(["dbus-monitor", "--session"], env=desktop.environment, stdout=log),
        open_window(desktop.environment, "--data-dir", agent.data) as window,
    ):
        eventually(heard.read_text)
        benchmark = agent("benchmark", spec(agent, {"law": law(agent)}), "--provider", "scripted", "--detach")["id"]
        provider.wait_for_requests(1)
        eventually(lambda: "A study is running" in heard.read_text())

        # The closing one is the newer, so it is the first in the list.
        agent.api("PUT", "/settings/execution", {"parallel_jobs": 2})
        run = start_waiting(agent)
        with closing_run(agent) as closing:
            quit_and_pause(window)
            eventually(lambda: agent.state(run)["status"] == "PAUSED")
            eventually(lambda: agent.get(f"/benchmarks/{benchmark}")["activity"] == "Stopping")
            assert agent.state(closing)["actions"]["pause"]["reason"] == "It is closing."
    provider.release()
