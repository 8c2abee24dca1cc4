"""The user's own Python environment, solvers in their own folders, and what asking for a GPU changes."""

import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import uuid
import zipfile
from pathlib import Path

import dipole
from harness import PENGUINS, failure_code
from studies import quick_run, reporting
from test_sandbox import sandbox  # noqa: F401


def own_environment(agent):
    """A virtual environment with the tests' own packages, and one that no index has."""
    root = agent.folder / "envs/lab"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root], check=True)
    [packages] = root.glob("lib/*/site-packages")
    (packages / "shared.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "lab_tools.py").write_text("ANSWER = 42")
    agent.write(packages / "lab_tools-1.2.dist-info/METADATA", "Metadata-Version: 2.1\nName: Lab_Tools\nVersion: 1.2\n")
    agent.write(root / "conda-meta/hdf5-1.14.3-nompi_h4f84152_100.json", "{}")
    agent("executor", "set", "--python", root, "--read-only", sysconfig.get_path("purelib"))
    return root


def test_a_study_runs_in_the_users_environment_and_records_it(agent, sandbox):  # noqa: F811
    root = own_environment(agent)
    agent("stop")
    # With an empty cache, nothing but that environment can serve.
    agent.env["SCIENTIFIC_AGENT_CACHE_DIR"] = str(agent.folder / "cache")
    script = "import lab_tools, os, sys\nprint(lab_tools.ANSWER, sys.prefix)\n"
    script += "try: open(lab_tools.__file__, 'a')\nexcept OSError: print('read-only')"
    state = quick_run(agent, script, packages=["lab-tools==1.2"])
    assert agent.output(state).split()[::2] == ["42", "read-only"]
    record = agent.artifact(state, "environment.lock").decode()
    assert "\nlab-tools==1.2\n" in record and "\nnumpy==" in record and "hdf5=1.14.3=nompi_h4f84152_100" in record
    assert not (agent.folder / "cache/environments").exists()

    agent("export", state["run_id"], "--out", "crate.zip")
    with zipfile.ZipFile(agent.folder / "crate.zip") as crate:
        assert not [name for name in crate.namelist() if str(root).encode() in crate.read(name)]
    assert "--own-software" in agent.refused("reproduce", "crate.zip")["hint"]
    assert agent("reproduce", "crate.zip", "--own-software")["ok"]
    assert not (agent.folder / "cache/environments").exists()


def test_an_environment_that_cannot_serve_says_why(agent):
    assert "does not exist" in agent.plain("executor", "set", "--python", agent.folder / "absent").stderr
    own_environment(agent)
    failure = agent.run_script("", status=1, packages=["lab-tools==2", "absent"])["current_terminal_failure"]
    assert failure["code"] == "ENVIRONMENT_UNAVAILABLE" and "lacks lab-tools==2, absent" in failure["message"]
    for folder, words in [(agent.folder, "has no bin/python"), (agent.folder / "bare", "lacks numpy")]:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", agent.folder / "bare"], check=True)
        agent("executor", "set", "--python", folder)
        assert words in agent("executor", "test", status=1)["failure"]["message"]


def test_a_solver_is_found_in_a_read_only_path_with_its_library(agent):
    apps = agent.folder / "apps"
    agent.write("gate.c", "int is_licensed(void) { return 1; }")
    main = f'int is_licensed(void); int main(int n, char **a) {{ return is_licensed() && execv("{apps}/nec", a); }}'
    agent.write("main.c", "#include <unistd.h>\n" + main)
    for folder in ["bin", "lib"]:
        (apps / folder).mkdir(parents=True)
    shutil.copy(dipole.program(), apps / "nec")
    build = "cc -shared -fPIC gate.c -o apps/lib/libgate.so && cc main.c -Lapps/lib -lgate -o apps/bin/antenna"
    subprocess.run(build, shell=True, cwd=agent.folder, check=True)
    contract = dipole.contract({"adapter": dipole.adapter(**dipole.code("antenna"))})
    path = agent.write("solver.json", json.dumps(contract))

    agent("executor", "set", "--read-only", apps)
    assert "libgate.so" in agent("run", path, status=1)["current_terminal_failure"]["message"]
    agent("executor", "set", "--variable", f"LD_LIBRARY_PATH={apps}/lib")
    assert agent("run", path)["conclusive"]


def test_no_read_only_path_shows_a_job_sealed_rows(agent):
    work = agent.folder / "scratch"
    work.mkdir()
    (agent.folder / "link").symlink_to(agent.data)
    for path in [Path.home(), agent.data / "work", agent.folder / "link", work]:
        assert "would show" in agent.refused("executor", "set", "--read-only", path, "--work-folder", work)["message"]
    agent("executor", "set", "--read-only", PENGUINS.parent)
    state = agent.run_script("print('ran')", status=1)
    assert failure_code(state) == "SANDBOX_UNAVAILABLE" and not agent.output(state)


def test_a_providers_key_stays_out_of_jobs_although_it_is_named(agent, provider):
    agent.env |= {"LAB_KEY": "sk-of-the-lab", "LAB_LICENCE": "27000@localhost"}
    agent("executor", "set", "--variable", "LAB_KEY", "--variable", "LAB_LICENCE")
    script = "import os\nprint(os.environ.get('LAB_KEY'), os.environ.get('LAB_LICENCE'))"
    agent.use(provider, "--auth-env", "LAB_KEY")
    assert agent.output(quick_run(agent, script)).split() == ["None", "27000@localhost"]


def test_nor_does_it_reach_the_trial_job_or_the_users_python(agent, provider):
    # A runtime that is started before the provider is added holds the key.
    agent.env["LAB_KEY"] = "sk-of-the-lab"
    root = own_environment(agent)
    agent("executor", "set", "--variable", "LAB_KEY")
    agent.use(provider, "--auth-env", "LAB_KEY")
    hook = "import os; 'LAB_KEY' in os.environ and os._exit(3)"
    (next(root.glob("lib/*/site-packages")) / "hook.pth").write_text(hook)
    assert "Jobs do not get LAB_KEY" in agent("executor", "test")["findings"][0]


def test_a_jobs_progress_does_not_make_the_runtime_read_its_settings(agent):
    agent("executor", "set", "--jobs", 1)
    libc, opened_or_closed, event_bytes = ctypes.CDLL(None), 0x30, 16
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb") as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(agent.data / "settings.json"), opened_or_closed) > 0
        quick_run(agent, reporting(40, pause=0.1))
        assert 0 < len(events.read()) / event_bytes / 2 < 20


def test_the_data_sets_of_the_users_packages_are_concealed(agent, sandbox):  # noqa: F811
    root = own_environment(agent)
    [packages] = root.glob("lib/*/site-packages")
    # The tests' own packages are shown as a read-only path. This one lies in the environment.
    for name in ["sample_data/prices.csv", "colours.txt"]:
        agent.write(packages / "matplotlib/mpl-data" / name, "1")
    script = f"""
import glob, json, os, sys, sklearn.datasets, statsmodels.api, sklearn.ensemble
def can_read(path):
    try: return bool(open(path, "rb").read(1))
    except OSError: return False
roots = [os.path.dirname(it.__path__[0]) + "/" + it.__name__ for it in [sklearn, statsmodels]]
found = [it for root in roots for it in glob.glob(root + "/**/*.csv*", recursive=True)]
own = [it for root in [sys.prefix, "{root}"] for it in glob.glob(root + "/lib*/*/*/matplotlib/**", recursive=True)]
print(json.dumps([len(found) > 30, sorted({{os.path.basename(it) for it in found + own if can_read(it)}})]))
"""
    assert json.loads(agent.output(quick_run(agent, script))) == [True, ["colours.txt"]]


def test_only_a_contract_with_a_gpu_may_reserve_more_than_its_memory(agent):
    script = "import mmap, os\ntry: mmap.mmap(-1, (os.cpu_count() + 16) << 27, flags=mmap.MAP_PRIVATE)\n"
    script += "except OSError: print('refused')"
    outputs = [agent.output(quick_run(agent, script, job={"memory_mib": 500, "gpu": gpu})) for gpu in [False, True]]
    assert outputs == ["refused\n", ""]
    state = agent.run_script(
        "import time\nb = b'1' * (600 << 20)\ntime.sleep(60)", job={"memory_mib": 500, "gpu": True}
    )
    assert failure_code(state) == "MEMORY_ERROR"


def test_a_job_with_a_gpu_may_do_what_cuda_does_at_its_start_and_no_more(agent, sandbox):  # noqa: F811
    name = f"\0{uuid.uuid4()}"
    runtime = agent.address["pid"]
    script = f"""
import os, socket, threading
def works(act):
    try: act()
    except OSError: return False
    return True
def local():
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
def listen():
    (own := local()).bind({name + "-own"!r})
    own.listen()
def name_thread():
    with open(f"/proc/self/task/{{threading.get_native_id()}}/comm", "w") as file: file.write("cuda")
print(works(listen), works(name_thread), works(lambda: open("/proc/sys/vm/mmap_min_addr")))
print(works(lambda: local().connect({name!r})), works(lambda: open("/proc/{runtime}/cmdline")))
"""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(name)
        listener.listen()
        assert agent.output(quick_run(agent, script, job={"gpu": True})) == "True True True\nFalse False\n"
