"""What is particular to Windows and macOS, through the real binary. `cargo xtask systems` runs it.

It uses the user's real keyring. On Windows it sets the user's proxy for a moment, and puts it back.
"""

import ctypes
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import PENGUINS, ROOT, Agent, eventually, failure_code
from providers.services import PrivateAuthority
from scripted_provider import ScriptedProvider

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
windows_only = pytest.mark.skipif(not WINDOWS, reason="It is of Windows.")
macos_only = pytest.mark.skipif(WINDOWS, reason="It is of macOS.")

# Spaces, other scripts, and what a shell or a Seatbelt profile would read as syntax.
ODD_NAME = "Zoë's 研究 (данные) & ;=%PATH%" + ("" if WINDOWS else ' "):\\')


@pytest.fixture
def agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t") / ODD_NAME
    folder.mkdir()
    agent = Agent(folder)
    yield agent
    agent.close()


@pytest.fixture
def worker(agent):
    """An agent whose jobs run."""
    if WINDOWS:
        agent("sandbox", "allow-unsandboxed", "--yes")
    return agent


def is_alive(pid):
    if not WINDOWS:
        return subprocess.run(["kill", "-0", str(pid)], capture_output=True).returncode == 0
    kernel, synchronize, still_running = ctypes.windll.kernel32, 0x100000, 0x102
    handle = kernel.OpenProcess(synchronize, False, pid)
    alive = bool(handle) and kernel.WaitForSingleObject(handle, 0) == still_running
    kernel.CloseHandle(handle)
    return alive


def kill(pid):
    os.kill(pid, signal.SIGTERM if WINDOWS else signal.SIGKILL)
    eventually(lambda: not is_alive(pid))


def test_one_runtime_owns_a_data_directory_until_it_is_stopped_or_killed(agent):
    assert agent("runs")["items"] == []
    first = agent.address["pid"]
    assert "Another runtime" in agent.refused("serve", "--port", "0")["message"]
    kill(first)
    agent("runs")
    second = agent.address["pid"]
    assert second != first
    agent("stop")
    eventually(lambda: not is_alive(second))
    assert not (agent.data / "runtime.json").exists()


@pytest.mark.parametrize("depth", [0, 5], ids=["odd", "long"])
def test_a_table_is_read_from_an_odd_or_long_path(agent, depth):
    if depth and WINE:
        pytest.skip("Wine cannot give the real name of a file whose path is beyond 260 characters.")
    path = agent.folder.joinpath(*["a folder with a long name " + "x" * 40] * depth, "测量 μ.csv")
    in_full = Path(f"\\\\?\\{path}") if WINDOWS else path
    in_full.parent.mkdir(parents=True, exist_ok=True)
    in_full.write_bytes("масса,名前\r\n1.5,a\r\n2.5,b\r\n".encode())
    shown = agent.plain("inspect", path)
    assert shown.returncode == 0, shown.stderr
    assert "масса" in shown.stdout and "名前" in shown.stdout


def test_the_keyring_keeps_a_key_for_the_next_runtime(agent, provider):
    provider.key = "sk-planted-7Hq2x9Lm4Vb8Tz1Rw6"
    agent.use(provider)
    try:
        assert agent("auth", "login", "scripted", "--api-key-stdin", stdin=provider.key)["key_source"] == "keyring"
        agent("stop")
        assert agent("provider", "test", "scripted").get("code") is None
    finally:
        agent("auth", "logout", "scripted")
    assert agent("provider", "test", "scripted", status=1)["code"] == "PROVIDER_AUTH"


def test_a_private_authority_is_trusted_once_it_is_imported(agent, tmp_path, monkeypatch):
    # Each system has another openssl, with settings of its own or none.
    (tmp_path / "openssl.cnf").write_text(
        "[req]\ndistinguished_name=req\nx509_extensions=ca\n[ca]\nbasicConstraints=CA:TRUE\n"
    )
    monkeypatch.setenv("OPENSSL_CONF", str(tmp_path / "openssl.cnf"))
    authority = PrivateAuthority(tmp_path)
    with ScriptedProvider(tls=authority.context()) as provider:
        agent.use(provider)
        assert agent("provider", "test", "scripted", status=1)["code"] == "PROVIDER_TLS"
        if WINE:
            pytest.skip("Wine 8 cannot check a certificate against added authorities.")
        agent("network", "import", authority.der)
        assert agent("provider", "test", "scripted").get("code") is None


def test_the_example_reaches_a_verdict_that_can_be_exported_moved_purged_and_restored(worker, tmp_path):
    state = worker("example")
    assert (state["status"], state["unsandboxed"], state["conclusive"]) == ("SUCCESS", WINDOWS, not WINDOWS)
    assert state["metrics"][0]["verified"] and state["metrics"][0]["value"] > 0.8
    run = state["run_id"]
    assert (b"The holdout was not sealed" in worker.artifact(run, "report.md")) == WINDOWS
    assert worker("export", run, "--out", "crate.zip")["ok"] and worker("verify", "crate.zip")["ok"]
    assert worker("backup", "backup.zip")["runs"] == 1
    worker("storage", "move", tmp_path / "moved")
    assert list(worker.data.glob("studies.sqlite*")) == []
    worker.data = tmp_path / "moved"
    assert worker("status", run)["metrics"] == state["metrics"]
    assert worker("purge", run, "--yes")["purged"] and list((worker.data / "artifacts").iterdir()) == []
    assert worker("restore", "backup.zip")["runs"] == [run] and worker("repair")["ok"]


# The process in the middle exits at once, so that the last has no parent and a group of its own.
FAMILY = """
    import os, subprocess, sys, time
    from subprocess import DEVNULL, PIPE
    # On Windows an environment's Python is a launcher, which would end its own descendants.
    again = [sys._base_executable, "script.py"]
    if sys.argv[1:] == ["last"]:
        print(os.getpid(), flush=True)
        time.sleep(600)
    if sys.argv[1:] == ["middle"]:
        detached_in_a_new_group = 0x208 if sys.platform == "win32" else 0
        options = {"creationflags": detached_in_a_new_group, "start_new_session": True}
        last = subprocess.Popen([*again, "last"], stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, **options)
        print(int(last.stdout.readline()), flush=True)
        os._exit(0)
    subprocess.run([*again, "middle"], check=True)
    print(os.getpid(), "ready")
    time.sleep(600)
"""


def start_family(agent):
    run = agent.run_script(FAMILY, "--detach")["run_id"]
    eventually(lambda: agent.items(run, "jobs") or failure_code(agent.state(run)), seconds=580)
    eventually(lambda: failure_code(agent.state(run)) or "ready" in agent.output(run))
    assert agent.state(run)["current_terminal_failure"] is None
    orphan, script, *_ = agent.output(run).split()
    assert is_alive(int(orphan)) and is_alive(int(script))
    return run, [int(orphan), int(script)]


def test_a_job_outlives_its_runtime_and_a_cancel_ends_its_whole_tree(worker):
    run, family = start_family(worker)
    eventually(lambda: (worker.items(run, "jobs")[0]["live"] or {}).get("memory_mib", 0) > 1)
    kill(worker.address["pid"])
    assert worker("status", run, status=None)["status"] == "INTERRUPTED"
    assert all(map(is_alive, family))
    assert worker("cancel", run)["status"] == "CANCELLED"
    eventually(lambda: not any(map(is_alive, family)))


@pytest.mark.parametrize(
    ("script", "job", "code", "cause"),
    [
        ("raise ValueError('масса')", None, "NONZERO_EXIT", "ValueError: масса"),
        ("import time\ntime.sleep(600)", {"timeout_seconds": 2}, "JOB_TIMEOUT", "limit of 2 s"),
        (
            "import time\nheld = b'x' * (400 << 20)\ntime.sleep(60)",
            {"memory_mib": 256},
            "MEMORY_ERROR",
            "more than 256 MiB",
        ),
    ],
    ids=["exception", "time", "memory"],
)
def test_a_failed_job_has_its_code_and_cause(worker, script, job, code, cause):
    failure = worker.run_script(script, job=job, status=1)["current_terminal_failure"]
    assert failure["code"] == code and cause in failure["message"], failure


def test_a_job_reads_its_inputs_leaves_nested_outputs_and_inherits_no_key(worker):
    worker("stop")
    worker.env["TEST_KEY"] = "a key that the runtime holds"
    state = worker.run_script(
        """
        import os, pathlib, pandas
        assert "TEST_KEY" not in os.environ
        pathlib.Path("outputs/表").mkdir()
        pathlib.Path("outputs/表/mean μ.txt").write_text("μ")
        mean = pandas.read_csv("inputs/data.csv")["body_mass_g"].mean()
        pathlib.Path("outputs/predictor.py").write_text(f"def predict(frame): return [{mean}] * len(frame)")
        """
    )
    assert failure_code(state) == "ACCEPTANCE_NOT_MET", state["current_terminal_failure"]
    assert any(artifact["name"].endswith("表/mean μ.txt") for artifact in worker.items(state, "artifacts"))


def test_a_surrogate_can_start_no_program():
    script = "import subprocess, sys, no_programs; {}; subprocess.run([sys.executable, '-V'], check=True)"
    for first, status in (("pass", 0), ("no_programs.forbid_programs()", 1)):
        command = [sys.executable, "-B", "-c", script.format(first)]
        done = subprocess.run(command, cwd=ROOT / "python/scientific_agent", capture_output=True, text=True)
        assert done.returncode == status and ("_execute_child" in done.stderr) == bool(status), done.stderr


@macos_only
def test_seatbelt_keeps_a_job_from_files_the_network_and_other_processes(agent):
    assert agent("sandbox", "status")["name"]
    outside = agent.write("outside.txt", "untouched")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = [
            f"open({str(PENGUINS)!r})",
            f"open({str(agent.data / 'runtime.json')!r})",
            f"os.listdir({str(agent.data)!r})",
            f"open({str(outside)!r}, 'a')",
            f"os.link({str(outside)!r}, 'linked')",
            "open('inputs/data.csv', 'a')",
            f"socket.create_connection({listener.getsockname()!r})",
            f"os.kill({agent.address['pid']}, 0)",
        ]
        script = "import os, socket\n" + "".join(
            f"try:\n {attempt}\n print({number})\nexcept OSError:\n pass\n" for number, attempt in enumerate(attempts)
        )
        assert agent.output(agent.run_script(script + "print('done')")) == "done\n"
        # The control: outside a sandbox, the same script succeeds at every one.
        agent.write("inputs/data.csv", "")
        control = subprocess.run([sys.executable, "-c", script], cwd=agent.folder, capture_output=True, check=True)
        assert len(control.stdout.split()) == len(attempts)


@windows_only
def test_jobs_are_refused_until_the_user_allows_them_and_wsl_is_offered(agent):
    witness = agent.folder / "ran"
    failure = agent.run_script(f"open({str(witness)!r}, 'w')")["current_terminal_failure"]
    assert (failure["code"], witness.exists()) == ("SANDBOX_UNAVAILABLE", False)
    assert "WSL" in failure["hint"] and "allow-unsandboxed" in failure["hint"]
    assert agent("sandbox", "status")["failure"] == failure


@windows_only
def test_a_killed_supervisor_takes_the_jobs_tree_with_it(worker):
    run, family = start_family(worker)
    kill(parent_of(eventually(lambda: worker.items(run, "jobs")[0]["pid"])))
    eventually(lambda: not any(map(is_alive, family)))
    assert failure_code(worker("wait", run, status=1)) == "OUTCOME_UNKNOWN"


def parent_of(pid):
    query_limited, basic = 0x1000, (ctypes.c_size_t * 6)()
    process = ctypes.windll.kernel32.OpenProcess(query_limited, False, pid)
    assert ctypes.windll.ntdll.NtQueryInformationProcess(process, 0, basic, ctypes.sizeof(basic), None) == 0
    return basic[5]


@windows_only
def test_a_job_has_a_console_with_no_window(worker):
    state = worker.run_script(
        "import ctypes\nk = ctypes.windll.kernel32\nprint(k.GetConsoleCP() > 0, k.GetConsoleWindow())"
    )
    assert worker.output(state).split() == ["True", "0"]


@windows_only
@pytest.mark.parametrize("name", ["NUL.csv", "a/com1", "a/stream:hidden", "dot./a.csv"])
def test_a_name_that_windows_reserves_is_not_unpacked(agent, name):
    with zipfile.ZipFile(agent.folder / "bundle.zip", "w") as bundle:
        bundle.writestr(name, "x\n1\n")
    profile = agent("inspect", "bundle.zip")
    assert "not safe to unpack" in profile["notes"][0] and "reserves" in profile["bundle"]["not_a_solver"][0]


def trustees(path):
    """Those whom a file's access list names, as Windows abbreviates them."""
    security, file_object, access_list = ctypes.windll.advapi32, 1, 4
    descriptor, text = ctypes.c_void_p(), ctypes.c_wchar_p()
    unused = [None] * 4
    assert security.GetNamedSecurityInfoW(str(path), file_object, access_list, *unused, ctypes.byref(descriptor)) == 0
    in_words = security.ConvertSecurityDescriptorToStringSecurityDescriptorW
    assert in_words(descriptor, 1, access_list, ctypes.byref(text), None)
    return {entry.split(";")[-1] for entry in text.value.split(")") if entry}


def grant(path, trustee):
    security, access_list, descriptor = ctypes.windll.advapi32, 4, ctypes.c_void_p()
    parse = security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    assert parse(f"D:P(A;OICI;FA;;;{trustee})", 1, ctypes.byref(descriptor), None)
    assert security.SetFileSecurityW(str(path), access_list, descriptor)


def test_the_data_directory_is_closed_to_other_users(agent):
    agent.data.mkdir()
    if WINDOWS:
        everyone = "WD"
        grant(agent.data, everyone)
        if WINE:
            # Wine adds the parent's list to a folder's own, even where that is protected.
            grant(agent.data.parent, "BA")
        assert everyone in trustees(agent.data)
        agent("runs")
        (user,) = trustees(agent.data) - {"SY"}
        assert user == "LA" or user.startswith("S-1-5-21-")
    else:
        agent("runs")
        assert agent.data.stat().st_mode & 0o777 == 0o700


@contextmanager
def internet_settings(below="", **values):
    import winreg

    kinds = {int: winreg.REG_DWORD, str: winreg.REG_SZ, bytes: winreg.REG_BINARY}
    path = r"Software\Microsoft\Windows\CurrentVersion\Internet Settings" + below
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, path) as key:
        before = [winreg.EnumValue(key, index) for index in range(winreg.QueryInfoKey(key)[1])]
        try:
            for name, value in values.items():
                winreg.SetValueEx(key, name, 0, kinds[type(value)], value)
            yield
        finally:
            for name in values:
                winreg.DeleteValue(key, name)
            for name, value, kind in before:
                winreg.SetValueEx(key, name, 0, kind, value)


@windows_only
def test_the_systems_proxy_is_used_but_for_its_exceptions(agent):
    agent.env = {name: value for name, value in agent.env.items() if not name.upper().endswith("_PROXY")}
    server, exceptions = "https=proxy.test:3128", "*.inside.test"
    # Windows keeps them twice. Here 3 stands for a proxy with no automatic detection.
    texts = b"".join(struct.pack("<I", len(text)) + text.encode() for text in (server, exceptions, ""))
    packed = struct.pack("<III", 0x46, 1, 3) + texts + bytes(32)
    with (
        internet_settings(ProxyEnable=1, ProxyServer=server, ProxyOverride=exceptions),
        internet_settings(r"\Connections", DefaultConnectionSettings=packed),
    ):
        assert "proxy.test:3128" in json.dumps(agent("network", "route", "https://model.test/"))
        assert "proxy.test" not in json.dumps(agent("network", "route", "https://model.inside.test/"))
