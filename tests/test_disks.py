"""Full, read-only and shared disks. Each is a file system of the test's own, in a mount namespace of its own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from formula_search import RIGHT, formula_contract
from harness import Agent, eventually, failure_code
from scripted_provider import Reply
from studies import gate, open_gate, quick_run, reporting, waiting_run

AS_ROOT = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]


class Machine(Agent):
    """An agent whose commands, and so its runtime, see mounts and a host name that nothing else does."""

    def __init__(self, folder, setup):
        folder.mkdir(exist_ok=True)
        super().__init__(folder)
        self.mount = folder / "mount"
        self.mount.mkdir()
        # The namespaces last until this shell's input is closed.
        script = f"{setup} && echo ready && read line; umount -l mount"
        command = ["unshare", *AS_ROOT, "--mount", "--uts", "sh", "-c", script]
        self.holder = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self.holder.stdout.readline() != b"ready\n":
            self.holder.communicate()
            pytest.fail(f"This test needs `{setup}` in a private namespace, which this system does not allow.")
        self.data = Path(f"/proc/{self.holder.pid}/root{self.mount}/data")
        self.wrapper = []

    def command(self, *arguments):
        program, _, _, *rest = super().command(*arguments)
        user = ["--user", "--preserve-credentials"] if AS_ROOT else []
        enter = ["nsenter", "--target", str(self.holder.pid), *user, "--mount", "--uts", f"--wd={self.folder}"]
        return [*enter, *self.wrapper, program, "--data-dir", str(self.mount / "data"), *rest]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.close()
        finally:
            self.holder.communicate()


@pytest.fixture
def small(tmp_path):
    with Machine(tmp_path, "mount -t tmpfs -o size=48m small mount") as machine:
        yield machine
        (machine.data.parent / "filler").unlink(missing_ok=True)


def fill(machine):
    filler = machine.data.parent / "filler"
    with pytest.raises(OSError, match="No space"), filler.open("ab", buffering=0) as file:
        for _ in range(64 * 256):
            file.write(bytes(4096))
    return filler


def paused_for(agent, run, words):
    state = eventually(lambda: (state := agent.state(run))["status"] != "RUNNING" and state)
    assert (state["status"], failure_code(state)) == ("PAUSED", "STORAGE_ERROR")
    assert words in state["current_terminal_failure"]["message"]


def resume_to_success(agent, run):
    eventually(lambda: agent.state(run)["actions"]["resume"]["enabled"])
    agent("resume", run)
    assert agent("wait", run)["status"] == "SUCCESS"
    assert agent("repair")["ok"]


def test_a_full_disk_pauses_a_run_and_keeps_the_reply_that_was_paid_for(small, provider):
    small.use(provider)
    reply = provider.queue(Reply(RIGHT, held=True))
    run = small("run", formula_contract(small), "--detach")["run_id"]
    provider.wait_for_requests(1)
    filler = fill(small)
    reply.release()
    paused_for(small, run, "is full")
    assert "is full" in small.refused("resume", run)["message"]
    assert small.refused("example")["code"] == "STORAGE_ERROR"
    checks = {check["name"]: check for check in small("doctor", "--offline", status=1)["checks"]}
    assert "Free some space" in checks["storage"]["hint"]
    filler.unlink()
    resume_to_success(small, run)
    assert len(provider.requests) == 1


def test_a_job_that_a_full_disk_spoilt_runs_again(small):
    run = quick_run(small, reporting(20) + gate(small) + reporting(1500, pause=0.002), "--detach")["run_id"]
    eventually(lambda: small.state(run)["last_seq"] > 20)
    shown, filler = small.items(run, "events"), fill(small)
    open_gate(small)
    paused_for(small, run, "is full")
    eventually(lambda: not small.items(run, "jobs")[0]["live"])
    filler.unlink()
    resume_to_success(small, run)
    assert small.items(run, "events")[: len(shown)] == shown
    first, second = small.items(run, "jobs")[:2]
    assert (first["failure"]["code"], second["status"]) == ("STORAGE_ERROR", "succeeded")


def test_on_a_full_disk_the_runtime_still_starts_and_can_purge_and_move_away(small, tmp_path):
    large = quick_run(small, "open('outputs/large.bin', 'wb').write(bytes(8 << 20))")["run_id"]
    kept = quick_run(small)
    small("stop")
    fill(small)
    assert small("purge", large, "--yes")["bytes"] > 8 << 20
    fill(small)
    assert small("storage", "move", tmp_path / "roomy")["data"] == str(tmp_path / "roomy")
    assert small("runs")["items"] == [kept]
    small("stop")


def test_a_read_only_data_directory_pauses_a_run(small):
    # Root writes whatever the permissions say, unless it lacks this capability.
    small.wrapper = ["setpriv", "--bounding-set=-dac_override"]
    run = waiting_run(small)
    # The runtime goes on as soon as it can write to the last.
    folders = [small.data, small.data / "artifacts", small.data / "incoming"]
    for folder in folders:
        folder.chmod(0o500)
    open_gate(small)
    paused_for(small, run, "is read-only")
    for folder in folders:
        folder.chmod(0o700)
    resume_to_success(small, run)
    assert [job["status"] for job in small.items(run, "jobs") if job["task"] is None] == ["succeeded"]


def test_a_second_host_is_refused_on_a_file_system_whose_locks_stay_on_each_host(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    mount = "bindfs --no-allow-other -o attr_timeout=0,entry_timeout=0 ../home mount"
    with (
        Machine(tmp_path / "one", f"hostname login-1 && {mount}") as one,
        Machine(tmp_path / "two", f"hostname login-2 && {mount}") as two,
    ):
        run = quick_run(one)
        assert not (home / "data/studies.sqlite-shm").exists()
        assert "A runtime on login-1 owns" in two.refused("runs")["message"]
        assert json.loads((home / "data/runtime.json").read_text())["host"] == "login-1"
        one("stop")
        assert two("runs")["items"] == [run]
        assert "login-2" in one.refused("runs")["message"]
        two("stop")
