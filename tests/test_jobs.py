"""How jobs fail, what they report, and the environments that they run in."""

import hashlib
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from crashing import kill_runtime
from harness import ROOT, eventually, failure_code, matches
from studies import gate, open_gate, quick_run

SLEEP = "import time\nprint('ready')\ntime.sleep(300)"


@pytest.mark.parametrize(
    ("script", "job", "code", "cause"),
    [
        ("1 / 0", None, "NONZERO_EXIT", "ZeroDivisionError"),
        ("open('inputs/other.csv')", None, "NONZERO_EXIT", "other.csv"),
        ("import torch", None, "NONZERO_EXIT", "not installed"),
        ("import ctypes\nctypes.string_at(0)", None, "NONZERO_EXIT", "Segmentation fault"),
        ("import subprocess\nsubprocess.run(['no-such-solver'])", None, "COMMAND_NOT_FOUND", "no-such-solver"),
        ("import subprocess\nsubprocess.check_call('no-such-solver', shell=True)", None, "COMMAND_NOT_FOUND", "127"),
        ("import numpy\nnumpy.ones(1 << 31)", {"memory_mib": 256}, "MEMORY_ERROR", "16.0 GiB"),
        (SLEEP, {"timeout_seconds": 1}, "JOB_TIMEOUT", "limit of 1 s"),
        ("open('inputs/data.csv', 'w')", None, "PATH_REJECTED", "inputs/data.csv"),
        ("import os\nos.symlink('../inputs/data.csv', 'outputs/copy')", None, "PATH_REJECTED", "is a link"),
        ("import os\nos.rmdir('outputs')\nos.symlink('inputs', 'outputs')", None, "PATH_REJECTED", "is a link"),
        ("import os\nos.mkfifo('outputs/pipe')", None, "PATH_REJECTED", "special file"),
        ("open('outputs/a\\x1b[2J', 'w')", None, "PATH_REJECTED", "not a plain name"),
        ("print('no predictor')", None, "OUTPUT_MISSING", "predictor.py"),
        ("for _ in range(257): print('x' * (1 << 20))", None, "JOB_LIMIT", "printed more than 256 MiB"),
        # Empty lines count and make no event, which keeps the test short.
        (r"open('progress.jsonl', 'w').write('\n' * 2_000_001)", None, "JOB_LIMIT", "2000000 lines"),
        # Sparse files, so that the test writes nothing.
        ("for name in 'ab': open(name, 'w').truncate(6 << 30)", None, "JOB_LIMIT", "10240 MiB"),
        (
            "import tempfile\nfiles = [tempfile.TemporaryFile() for _ in 'ab']\n"
            "for file in files: file.truncate(6 << 30)\n" + SLEEP,
            None,
            "JOB_LIMIT",
            "10240 MiB",
        ),
    ],
)
def test_a_failed_step_ends_the_run_with_its_code_and_cause(agent, script, job, code, cause):
    state = agent.run_script(script, job=job, status=1)
    failure = state["current_terminal_failure"]
    assert (state["status"], failure["code"]) == ("FAILED", code)
    assert cause in failure["message"]
    assert failure["hint"]


def start(agent, script):
    run = agent.run_script(script, "--detach")
    eventually(lambda: agent.items(run, "jobs") and "ready" in agent.output(run))
    return run


def test_a_running_job_shows_its_usage_and_can_be_stopped(agent):
    run = start(agent, "held = b'x' * (64 << 20)\n" + SLEEP)
    eventually(lambda: (agent.items(run, "jobs")[0]["live"] or {}).get("memory_mib", 0) > 64)
    agent.api("POST", f"/runs/{run['run_id']}/stop-jobs", {"job": "job-1"})
    assert failure_code(agent("wait", run["run_id"], status=1)) == "JOB_STOPPED"
    assert agent.items(run, "jobs")[0]["peak_memory_mib"] > 64


def test_silence_ends_a_job_and_progress_counts_as_a_sound(agent):
    agent.api("PUT", "/settings/execution", agent.get("/settings/execution") | {"silence_timeout_seconds": 5})
    state = agent.run_script("""
        import time
        for step in range(60):
            print('{"message": "working"}', file=open("progress.jsonl", "a"))
            time.sleep(0.1)
        print("done")
        time.sleep(300)
    """)
    assert (failure_code(state), agent.output(state)) == ("JOB_SILENT", "done\n")


def progress_of(agent, state):
    return [event for event in agent.items(state, "events") if event["type"] == "job.progress"]


def test_progress_survives_long_and_malformed_lines(agent):
    state = agent.run_script("""
        with open("progress.jsonl", "wb") as file:
            file.write(b'{"message": "first", "metrics": {"loss": 0.5, "note": "text"}}\\n')
            file.write(b"x" * 3_000_000 + b'{"message": "the end of a long line"}\\n\\n')
            file.write(b'not json \\xff\\n{"message": "last", "level": "error"}\\n')
    """)
    events = progress_of(agent, state)
    assert [event["data"]["message"] for event in events] == ["first", "x" * 16384, "not json \ufffd", "last"]
    assert (events[0]["data"]["metrics"], events[-1]["level"]) == ({"loss": 0.5}, "error")


def test_a_link_or_a_pipe_is_not_read_as_progress(agent):
    secret = agent.write("secret.jsonl", '{"message": "outside"}\n')
    for script in (f"os.symlink({str(secret)!r}, 'progress.jsonl')", "os.mkfifo('progress.jsonl')"):
        state = agent.run_script(f"import os\n{script}")
        assert (failure_code(state), progress_of(agent, state)) == ("OUTPUT_MISSING", [])


def test_a_job_outlives_its_runtime_and_the_next_one_adopts_it(agent):
    run = start(agent, SLEEP)
    pid = eventually(lambda: agent.items(run, "jobs")[0]["pid"])
    kill_runtime(agent)
    assert agent("status", run["run_id"])["status"] == "INTERRUPTED"
    agent("recover", run["run_id"])
    (job,) = eventually(lambda: [job for job in agent.items(run, "jobs") if job["live"]])
    assert (job["pid"], agent.output(run)) == (pid, "ready\n")
    agent("cancel", run["run_id"])
    assert agent("wait", run["run_id"], status=1)["status"] == "CANCELLED"
    assert not os.path.exists(f"/proc/{pid}")


def test_a_job_whose_cache_is_deleted_is_set_aside_and_runs_again(agent):
    shared, cache = Path(agent("config", "paths")["cache"], "environments"), agent.folder / "cache"
    if not matches(shared, "*/environment.json"):
        quick_run(agent)
    agent("stop")

    def build():
        """Stands for the download: the same Python, with one small package."""
        for record in matches(shared, "*/environment.json"):
            name, bulk = Path(record).parent, shutil.ignore_patterns("site-packages", "matplotlib")
            root = shutil.copytree(shared / name, cache / "environments" / name, True, bulk, shutil.copy)
            agent.write(next(root.glob("lib/python*")) / "site-packages/lab_tools.py", "ANSWER = 42")

    build()
    agent.env["SCIENTIFIC_AGENT_CACHE_DIR"] = str(cache)
    run = start(agent, f"print('ready', flush=True)\n{gate(agent)}import lab_tools\nprint(lab_tools.ANSWER)")["run_id"]
    agent("pause", run)
    shutil.rmtree(cache)
    open_gate(agent)
    assert "deleted from the cache" in eventually(lambda: agent.items(run, "jobs")[0]["failure"])["message"]
    build()
    agent("resume", run)
    assert agent("wait", run, status=1)["budget"]["jobs"]["used"] == 1
    assert [job["status"] for job in agent.items(run, "jobs")] == ["abandoned", "succeeded"]
    assert agent.output(run, "job-2") == "ready\n42\n"


def test_an_environment_that_cannot_be_built_says_why(agent, tmp_path):
    agent.env |= {"SCIENTIFIC_AGENT_CACHE_DIR": str(tmp_path / "cache"), "PATH": str(tmp_path)}
    failure = agent.run_script("")["current_terminal_failure"]
    assert failure["code"] == "ENVIRONMENT_UNAVAILABLE"
    assert "python3-pip" in failure["hint"]


def test_a_download_of_uv_that_is_not_the_locked_one_is_refused(agent, tmp_path):
    version = (ROOT / "python/environment/uv.lock").read_text().split()[0].removeprefix("uv==")
    with zipfile.ZipFile(agent.write(f"mirror/uv-{version}-py3-none-any.whl", ""), "w") as wheel:
        wheel.writestr(f"uv-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: uv\nVersion: {version}\n")
        wheel.writestr(f"uv-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    mirror = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(agent.folder / "mirror")}
    agent.env |= {"SCIENTIFIC_AGENT_CACHE_DIR": str(tmp_path / "cache"), **mirror}
    failure = agent.run_script("")["current_terminal_failure"]
    assert failure["code"] == "ENVIRONMENT_UNAVAILABLE"
    with open(wheel.filename, "rb") as forged:
        assert hashlib.file_digest(forged, "sha256").hexdigest() in failure["message"]
    assert not list(tmp_path.glob("cache/tools/uv-*"))


@pytest.mark.parametrize("package", ["--requirement=other.txt", "./local", "name @ file:///wheel", "a.whl", "a\nb"])
def test_a_package_is_a_name_and_nothing_else(agent, package):
    agent.write("step.py", "")
    error = agent.refused("run", agent.contract(steps=[{"script": "step.py"}], packages=[package]))
    assert error["code"] == "INVALID_CONTRACT"
