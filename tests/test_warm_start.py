"""A job forked from a warm interpreter is like one that started cold, and gets nothing from the jobs before it."""

import contextlib
import json
import os
import signal
import subprocess
import textwrap
import uuid
from pathlib import Path

import pytest

from crashing import is_alive, kill_runtime
from harness import eventually, failure_code
from studies import PREDICTOR

# Only a warm interpreter has put so many objects out of the collector's reach.
IS_WARM = "__import__('gc').get_freeze_count() > 10_000"

PROBE = """
    import builtins, json, multiprocessing, os, random, re, sys, traceback
    import numpy, pandas, sklearn.ensemble, threadpoolctl
    from pathlib import Path

    def in_memory():
        # The pattern does not match itself.
        pattern = re.compile(f"{{HALVES[0]}}[-]{{HALVES[1]}}".encode())
        regions = [line.split() for line in open("/proc/self/maps") if " rw" in line]
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            spans = ([int(it, 16) for it in region[0].split("-")] for region in regions)
            return any(pattern.search(os.pread(memory.fileno(), end - start, start)) for start, end in spans)

    HALVES, files = {halves!r}, [Path(folder, "left") for folder in ("/tmp", "/dev/shm", ".")]
    if {leaves}:
        pandas.left = builtins.left = os.environ["LEFT"] = "-".join(HALVES)
        for file in files:
            file.write_text(pandas.left)
    status = Path("/proc/self/status").read_text().splitlines()
    surroundings = {{
        "rights": [it for it in status if it.startswith(("Uid", "Gid", "Cap", "NoNew", "Seccomp", "Sig", "Threads"))
                   and not it.startswith("SigQ")],
        "mounts": [line.split()[4:6] for line in open("/proc/self/mountinfo")],
        "facts": [Path("/proc/self", it).read_text() for it in ("limits", "oom_score_adj", "cmdline", "environ")],
        "descriptors": sorted(os.listdir("/proc/self/fd")),
        "sockets of the first process": sum(it.is_socket() for it in Path("/proc/1/fd").iterdir()),
        "others": [it for it in os.listdir("/proc") if it.isdigit() and int(it) != os.getpid()],
        "its group and session are inside": os.getpgid(0) > 0 and os.getsid(0) > 0,
        "network": [line.split(":")[0] for line in open("/proc/net/dev")],
        "python": [sys.path, sys.argv, __file__, str(sys.flags), hash("text"), traceback.format_stack()],
        "streams": [[it.seekable(), it.encoding, it.line_buffering] for it in (sys.stdin, sys.stdout, sys.stderr)],
        "pools": sorted([it["filepath"], it["num_threads"]] for it in threadpoolctl.threadpool_info()),
    }}
    print(json.dumps({{
        "warm": {is_warm},
        "surroundings": surroundings,
        "left": [hasattr(pandas, "left"), hasattr(builtins, "left"), "LEFT" in os.environ, in_memory()]
        + [file.exists() for file in files],
        "draws": [random.random(), numpy.random.rand(), numpy.random.get_bit_generator().spawn(1)[0].random_raw(),
                  multiprocessing.current_process().authkey.hex()],
    }}))
"""


def warm_interpreters(agent):
    """Each is the child of a bubblewrap that the runtime itself started."""

    def children(pid):
        found = []
        for task in Path(f"/proc/{pid}/task").glob("*"):
            with contextlib.suppress(OSError):
                found += map(int, (task / "children").read_text().split())
        return found

    def is_bubblewrap(pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/comm").read_text() == "bwrap\n"

    return [pid for parent in filter(is_bubblewrap, children(agent.address["pid"])) for pid in children(parent)]


@pytest.mark.parametrize("as_user", [False, True] if os.geteuid() == 0 else [False])
def test_nothing_passes_from_one_job_to_the_next_and_each_is_as_a_cold_one(agent, as_user):
    if as_user:
        ordinary = ["unshare", "--map-user=1000", "--map-group=1000"]
        subprocess.run([*ordinary, *agent.command("token")], env=agent.env, check=True, capture_output=True)
    halves = [uuid.uuid4().hex, uuid.uuid4().hex]
    # A script that does anything before its imports starts cold.
    for name, start, leaves in [("first", "", True), ("second", "", False), ("cold", "pass", False)]:
        agent.write(f"{name}.py", start + textwrap.dedent(PROBE).format(halves=halves, leaves=leaves, is_warm=IS_WARM))
    state = agent("run", agent.contract(steps=[{"script": f"{it}.py"} for it in ("first", "second", "cold")]), status=1)
    assert failure_code(state) == "OUTPUT_MISSING"
    first, second, cold = reports = [json.loads(agent.output(state, f"job-{number}")) for number in (1, 2, 3)]

    assert [report["warm"] for report in reports] == [True, True, False]
    (interpreter,) = warm_interpreters(agent)
    assert all(first["left"]) and not any(second["left"])
    assert all(one != other for one, other in zip(first["draws"], second["draws"], strict=True))
    assert first["surroundings"] == second["surroundings"] == cold["surroundings"]
    agent("stop")
    eventually(lambda: not is_alive(interpreter), 30)


def test_a_warm_job_is_held_to_its_limits_and_outlives_its_interpreter_and_the_runtime(agent):
    start = f"import os, time, pandas\nassert {IS_WARM}\n"
    greedy = agent.run_script(f"{start}held = b'x' * (400 << 20)\ntime.sleep(300)", job={"memory_mib": 300})
    assert failure_code(greedy) == "MEMORY_ERROR"
    crashed = agent.run_script(f"{start}import ctypes\nctypes.string_at(0)")
    assert "status 139: Fatal Python error: Segmentation" in crashed["current_terminal_failure"]["message"]

    # Its child is a daemon in a session of its own.
    ticking = "os.fork() and time.sleep(300)\nos.setsid()\nwhile True: print('tick'), time.sleep(0.05)"
    run = agent.run_script(start + ticking, "--detach")["run_id"]
    eventually(lambda: agent.items(run, "jobs") and agent.output(run))
    family = [eventually(lambda: agent.items(run, "jobs")[0]["pid"])]
    for pid in family:
        family += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    assert len(family) == 4, "bubblewrap, the sandbox's first process, the job and its child"
    (interpreter,) = warm_interpreters(agent)
    os.kill(interpreter, signal.SIGKILL)
    kill_runtime(agent)
    agent("recover", run)
    printed = agent.output(run)
    eventually(lambda: agent.output(run) != printed)
    agent("cancel", run)
    assert agent("wait", run, status=1)["status"] == "CANCELLED"
    assert not any(map(is_alive, family))


def test_a_job_starts_cold_if_its_interpreter_dies_before_it_has_forked(agent):
    script = f"import pandas\nprint({IS_WARM})"
    assert agent.output(agent.run_script(script)) == "True\n"
    (interpreter,) = warm_interpreters(agent)
    os.kill(interpreter, signal.SIGSTOP)
    try:
        run = agent.run_script(script, "--detach")["run_id"]
        eventually(lambda: agent.items(run, "jobs") and agent.items(run, "jobs")[0]["pid"])
    finally:
        os.kill(interpreter, signal.SIGKILL)
    agent("wait", run, status=1)
    assert agent.output(run) == "False\n"
    assert agent.output(agent.run_script(script)) == "True\n"


def test_a_predictor_starts_warm_and_its_own_module_still_shadows_one_that_scikit_learn_imports(agent):
    predictor = f"""
        # Nothing here needs sklearn.
        import joblib
        assert {IS_WARM} and joblib.IS_MINE
        def predict(frame):
            return {PREDICTOR}
    """
    files = {"predictor.py": textwrap.dedent(predictor), "joblib.py": "IS_MINE = True"}
    agent.run_script(f"for name, text in {files!r}.items(): open('outputs/' + name, 'w').write(text)", status=0)
