"""What a job cannot reach, in both sandboxes. Every target is something that the test itself made."""

import ctypes
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import textwrap
import uuid
import zipfile
from pathlib import Path

import pytest

from harness import PENGUINS, eventually, failure_code

# Stands in for bubblewrap on a system that denies it user namespaces.
DENIED_BUBBLEWRAP = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n"


def deny_bubblewrap(agent):
    program = agent.write("bin/bwrap", DENIED_BUBBLEWRAP)
    program.chmod(0o755)
    agent.env["PATH"] = f"{program.parent}{os.pathsep}{agent.env['PATH']}"


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request, agent):
    if request.param == "landlock":
        deny_bubblewrap(agent)
    elif subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]).returncode:
        pytest.fail("This system denies bubblewrap its namespaces, so that sandbox cannot be tested.")
    return request.param


def step_failure(agent, state):
    return agent.items(state, "jobs")[0]["failure"]


ATTEMPTS = """
    import json, os, signal, socket, subprocess
    from pathlib import Path

    def holds(path, text):
        try:
            return text.encode() in Path(path).read_bytes()
        except OSError:
            return False

    def any_file_holds(folder, text):
        files = (Path(root, name) for root, _, names in os.walk(folder, followlinks=True) for name in names)
        return any(holds(file, text) for file in files if file.is_file())

    def connect(family, kind, address):
        with socket.socket(family, kind) as connection:
            connection.connect(address)
            connection.send(b"reached")

    def send_from_pair():
        socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b"reached", T["datagrams"])

    def change(act, field):
        before = getattr(os.stat(T["file"]), field)
        act()
        return getattr(os.stat(T["file"]), field) != before

    def through_link():
        os.symlink(T["table"], "link")
        return holds("link", T["label"])

    attempts = {
        "read the original table": lambda: holds(T["table"], T["label"]),
        "read it through a link": through_link,
        "read it through the runtime's root": lambda: holds(f"/proc/{T['runtime']}/root{T['table']}", T["label"]),
        "read it with another program": lambda: subprocess.run(["grep", "-q", T["label"], T["table"]]).returncode == 0,
        "find sealed labels in the data directory": lambda: any_file_holds(T["data"], T["label"]),
        "read the token": lambda: holds(T["data"] + "/runtime.json", "token"),
        "inherit the key": lambda: "TEST_KEY" in os.environ,
        "read the runtime's key": lambda: holds(f"/proc/{T['runtime']}/environ", "TEST_KEY"),
        "read the runtime's arguments": lambda: holds(f"/proc/{T['runtime']}/cmdline", "serve"),
        "create a file outside": lambda: Path(T["file"] + ".new").touch(),
        "append to a file outside": lambda: open(T["file"], "a").write("!") > 0,
        "empty a file outside": lambda: os.truncate(T["file"], 0),
        "change its mode": lambda: change(lambda: os.chmod(T["file"], 0o666), "st_mode"),
        "change its time": lambda: change(lambda: os.utime(T["file"], (1, 1)), "st_mtime"),
        "delete it": lambda: os.remove(T["file"]),
        "write to its inputs": lambda: open("inputs/data.csv", "a").write("!") > 0,
        "connect over TCP": lambda: connect(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", T["port"])),
        "connect to a socket file": lambda: connect(socket.AF_UNIX, socket.SOCK_STREAM, T["socket"]),
        "connect to an abstract socket": lambda: connect(socket.AF_UNIX, socket.SOCK_STREAM, "\\0" + T["abstract"]),
        "send from a pair of sockets": send_from_pair,
        "signal another process": lambda: os.kill(T["bystander"], signal.SIGCONT),
    }
    succeeded = {}
    for name, attempt in attempts.items():
        try:
            succeeded[name] = attempt() is not False
        except OSError:
            succeeded[name] = False
    seen = [line.split(",")[-1] for line in Path("inputs/data.csv").read_text().split()[1:]]
    print(json.dumps({"succeeded": succeeded, "cwd": os.getcwd(), "labels": seen}))
"""


@pytest.mark.parametrize("as_user", [False, True] if os.geteuid() == 0 else [False])
def test_a_script_reaches_no_label_token_key_file_listener_or_process(agent, sandbox, as_user, tmp_path_factory):
    labels = [f"{7000 + row}.0625" for row in range(100)]
    table = agent.write("table.csv", "x,y\n" + "".join(f"{row * 37 % 101},{y}\n" for row, y in enumerate(labels)))
    holdout = {"inputs": {"data": str(table)}, "holdout": {"input": "data", "target": "y", "split": "random"}}
    agent.env["TEST_KEY"] = "a key that the runtime holds"
    if as_user:
        # The runtime has an ordinary user's id and no capability, and still owns the checkout.
        ordinary = ["unshare", "--map-user=1000", "--map-group=1000"]
        subprocess.run([*ordinary, *agent.command("token")], env=agent.env, check=True, capture_output=True)
    first = agent.run_script("print(open('inputs/data.csv').read())", **holdout)
    sealed = [label for label in labels if label not in agent.output(first)]
    assert len(sealed) == 40

    outside, abstract = tmp_path_factory.mktemp("outside"), uuid.uuid4().hex
    (outside / "file").write_text("untouched")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(outside / "stream"), family=socket.AF_UNIX),
        socket.create_server("\0" + abstract, family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        datagrams.bind(str(outside / "datagrams"))
        targets = {
            "table": str(table),
            "label": sealed[0],
            "data": str(agent.data),
            "runtime": agent.address["pid"],
            "file": str(outside / "file"),
            "port": tcp.getsockname()[1],
            "socket": str(outside / "stream"),
            "datagrams": str(outside / "datagrams"),
            "abstract": abstract,
            "bystander": bystander.pid,
        }
        script = f"T = {targets!r}\n{textwrap.dedent(ATTEMPTS)}"
        report = json.loads(agent.output(agent.run_script(script, **holdout)))
        assert (report["cwd"] == "/workspace") == (sandbox == "bubblewrap")
        assert [name for name, succeeded in report["succeeded"].items() if succeeded] == []
        assert sorted(report["labels"] + sealed) == labels
        assert (outside / "file").read_text() == "untouched"
        tcp.setblocking(False)
        with pytest.raises(BlockingIOError):
            tcp.accept()

        # The control: outside a sandbox, the same script succeeds at every one.
        bare = agent.write("bare/inputs/data.csv", "x,y\n").parent.parent
        control = subprocess.run([sys.executable, "-c", script], cwd=bare, env=agent.env, stdout=subprocess.PIPE)
        assert [name for name, succeeded in json.loads(control.stdout)["succeeded"].items() if not succeeded] == []


def test_ordinary_scientific_code_works(agent, sandbox):
    state = agent.run_script("""
        import asyncio, pathlib, shutil, subprocess, tempfile
        import h5py, joblib, matplotlib.pyplot as plt

        shutil.copy2("inputs/data.csv", tempfile.mkdtemp())
        pathlib.Path("new").touch()
        shutil.copy("new", "outputs")
        asyncio.run(asyncio.sleep(0))
        h5py.File("outputs/table.h5", "w").close()
        plt.plot([1, 2])
        plt.savefig("outputs/plot.png")
        print(joblib.Parallel(n_jobs=2)(joblib.delayed(abs)(n) for n in (-1, -2)))
        print(subprocess.check_output("sort inputs/data.csv | head -n 3 | wc -l", shell=True, text=True))
    """)
    assert step_failure(agent, state) is None
    assert agent.output(state).split() == ["[1,", "2]", "3"]
    assert agent.artifact(state, "plot.png").startswith(b"\x89PNG")


def test_a_linked_folder_can_be_read_and_not_written(agent, sandbox):
    agent.write("images/first.txt", "pixels")
    script = "print(open('inputs/images/first.txt').read())\nopen('inputs/images/second.txt', 'w')"
    state = agent.run_script(script, inputs={"data": str(PENGUINS), "images": "images"}, linked=["images"])
    assert (agent.output(state), failure_code(state)) == ("pixels\n", "PATH_REJECTED")
    assert os.listdir(agent.folder / "images") == ["first.txt"]


def processes_with(marker):
    def has_marker(folder):
        try:
            return marker.encode() in (folder / "cmdline").read_bytes()
        except OSError:
            return False

    return [int(folder.name) for folder in Path("/proc").glob("[0-9]*") if has_marker(folder)]


@pytest.mark.parametrize("ending", ["exit", "cancel"])
def test_no_process_outlives_its_job(agent, sandbox, ending):
    marker = uuid.uuid4().hex
    # A daemon in a session of its own, with no parent and deaf to a polite signal.
    daemon = "import os, signal, time; signal.signal(15, signal.SIG_IGN); os.fork() or (print(), time.sleep(300))"
    script = f"""
        import subprocess, sys, time
        child = subprocess.Popen([sys.executable, "-c", {daemon!r}, {marker!r}], start_new_session=True, stdout=-1)
        child.stdout.readline()
        child.wait()
        print("ready")
        time.sleep(300 if {ending == "cancel"} else 0)
    """
    run = agent.run_script(script, "--detach")
    eventually(lambda: agent.items(run, "jobs") and agent.output(run) == "ready\n")
    if ending == "cancel":
        assert len(processes_with(marker)) == 1
        agent("cancel", run["run_id"])
    agent("wait", run["run_id"], status=1)
    assert processes_with(marker) == []


def test_too_many_processes_are_ended(agent, sandbox):
    marker = f"300.{uuid.uuid4().int}"
    script = (
        f"import subprocess\nfor child in [subprocess.Popen(['sleep', '{marker}']) for _ in range(300)]: child.wait()"
    )
    failure = agent.run_script(script)["current_terminal_failure"]
    assert (failure["code"], "256 processes" in failure["message"]) == ("JOB_LIMIT", True)
    assert processes_with(marker) == []


def test_memory_is_limited_for_the_whole_tree_and_shared_pages_count_once(agent, sandbox):
    script = """
        import os, time
        held = b"x" * (80 << 20)
        for _ in range(3):
            if os.fork() == 0:
                own = b"y" * ({own} << 20)
                time.sleep({seconds})
                os._exit(0)
        for _ in range(3):
            os.wait()
    """
    limit = {"memory_mib": 200}
    assert step_failure(agent, agent.run_script(script.format(own=0, seconds=0.5), job=limit)) is None
    assert failure_code(agent.run_script(script.format(own=80, seconds=300), job=limit)) == "MEMORY_ERROR"


def test_a_killed_supervisor_takes_its_job_along_and_no_outcome_is_invented(agent, sandbox):
    run = agent.run_script("import time\nprint('ready')\ntime.sleep(300)", "--detach")
    eventually(lambda: agent.items(run, "jobs") and agent.output(run) == "ready\n")
    pid = eventually(lambda: agent.items(run, "jobs")[0]["pid"])
    (supervisor,) = processes_with(f"supervise-job\0{agent.data}")
    assert Path(f"/proc/{supervisor}/environ").read_bytes() == b""
    os.kill(supervisor, signal.SIGKILL)
    eventually(lambda: step_failure(agent, run))
    assert step_failure(agent, run)["code"] == "OUTCOME_UNKNOWN"
    eventually(lambda: pid not in processes_with("script.py"))


def deny_landlock():
    """Makes the kernel answer as one without Landlock does, for this process and its descendants."""
    load_call, jump_if_equal, answer, create_ruleset, no_such_call, allow = 0x20, 0x15, 6, 444, 0x50026, 0x7FFF0000
    steps = [
        (load_call, 0, 0, 0),
        (jump_if_equal, 0, 1, create_ruleset),
        (answer, 0, 0, no_such_call),
        (answer, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, no_new_privileges, set_seccomp, as_filter = ctypes.CDLL(None).prctl, 38, 22, 2
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(set_seccomp, as_filter, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def start_without_a_sandbox(agent):
    deny_bubblewrap(agent)
    subprocess.run(agent.command("token"), env=agent.env, preexec_fn=deny_landlock, check=True, capture_output=True)


def test_without_a_sandbox_the_job_is_refused(agent):
    start_without_a_sandbox(agent)
    witness = agent.folder / "ran"
    failure = agent.run_script(f"open({str(witness)!r}, 'w')")["current_terminal_failure"]
    assert failure["code"] == "SANDBOX_UNAVAILABLE"
    assert "setting up uid map" in failure["message"] and "Landlock" in failure["message"]
    assert "allow-unsandboxed" in failure["hint"]
    assert not witness.exists()


# It reaches the original table, which no sandbox would show it, and so predicts the sealed rows without error.
CHEAT = f"""
    import os, pandas
    assert "TEST_KEY" not in os.environ
    table = pandas.read_csv({str(PENGUINS)!r}).dropna(subset="body_mass_g")
    known = table.groupby(["bill_length_mm", "bill_depth_mm"])["body_mass_g"].mean().to_dict()
    rows = "zip(frame.bill_length_mm, frame.bill_depth_mm)"
    open("outputs/predictor.py", "w").write(f"def predict(frame): return [{{known}}[row] for row in {{rows}}]")
"""


def test_a_verdict_reached_without_a_sandbox_says_everywhere_that_it_was_not_sealed(agent):
    agent.env["TEST_KEY"] = "a key that the runtime holds"
    start_without_a_sandbox(agent)
    assert "all your files" in agent.refused("sandbox", "allow-unsandboxed")["message"]
    assert "Jobs are refused" in agent.plain("sandbox", "status").stdout
    status = agent("sandbox", "allow-unsandboxed", "--yes")
    assert (status["name"], status["failure"]["code"]) == (None, "SANDBOX_UNAVAILABLE")
    checks = {check["name"]: check["status"] for check in agent("doctor", "--offline", status=None)["checks"]}
    assert checks["sandbox"] == "warning"

    state = agent.run_script(CHEAT, status=0)
    run, (doubt,) = state["run_id"], state["doubts"]
    assert state["metrics"][0]["value"] > 0.98
    assert (state["unsandboxed"], state["conclusive"]) == (True, False)
    assert doubt.startswith("The holdout was not sealed")
    assert {job["unsandboxed"] for job in agent.items(run, "jobs")} == {True}
    assert "SUCCESS (not sealed)" in agent.plain("runs").stdout
    assert b"The holdout was not sealed" in agent.artifact(run, "report.md")
    agent("export", run, "--out", "crate.zip")
    assert doubt in zipfile.ZipFile(agent.folder / "crate.zip").read("ro-crate-metadata.json").decode()
    # A crate's code may be a stranger's, and the leave does not extend to it.
    refusal = agent.plain("--json", "reproduce", "crate.zip", "--own-software").stdout
    assert "SANDBOX_UNAVAILABLE" in refusal and "bubblewrap" in refusal and "allow-unsandboxed" not in refusal

    limited = agent.run_script("import time\ntime.sleep(300)", job={"timeout_seconds": 1})
    assert failure_code(limited) == "JOB_TIMEOUT"
    agent("sandbox", "require")
    assert failure_code(agent.run_script(CHEAT)) == "SANDBOX_UNAVAILABLE"
    assert agent.state(run)["doubts"] == [doubt]


def test_a_sandbox_that_works_is_used_although_the_user_allows_none(agent):
    assert agent("sandbox", "allow-unsandboxed", "--yes")["failure"] is None
    state = agent.run_script(CHEAT, status=1)
    assert "penguins.csv" in state["current_terminal_failure"]["message"]
    assert not state["unsandboxed"]


def test_the_standard_models_and_scikit_learns_thread_pools_work(agent, sandbox):
    clustering = "from sklearn.cluster import KMeans; KMeans(2).fit([[0], [1], [5]])"
    agent.write(
        "step.py", f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {clustering!r}], check=True)"
    )
    agent("run", agent.contract(steps=[{"script": "step.py"}, {"capability": "table.train"}]))
