"""Makes `data/release-0.1.0.tar.xz` with the released program:  python tests/release_fixture.py BINARY

BINARY is built from commit 8e849e8, and is driven by that commit's own test helpers. The archive holds a data
directory, a backup of it, three crates, and what the program printed of them. It is made again only to add to it.
"""

import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

COMMIT = "8e849e8"
FIXTURE = Path(__file__).resolve().parent / "data/release-0.1.0.tar.xz"
# Logs and jobs' folders record paths, so all happens in a place that says nothing of the machine.
PLACE = Path("/tmp/release-0.1.0")
VIEWS = ["events", "artifacts", "jobs", "model-calls", "candidates"]
PRICES = ["--input-price", "3", "--output-price", "15"]


def account(agent, ids, month):
    """All that a program says of the data directory."""
    studies = {}
    for name, study in ids.items():
        state = agent.get(f"/{study.split('-')[0]}s/{study}/state")
        studies[name] = {"state": state} | {view: agent.items(study, view) for view in VIEWS}
    settings = {name: agent.get(f"/settings/{name}") for name in ("privacy", "execution")}
    lists = {name: agent(name, "list")["items"] for name in ("provider", "plugin")}
    return {"studies": studies, "usage": agent("usage", "--month", month), "settings": settings} | lists


def write_studies(agent, provider):
    """Gives the id of each plan and run, by a name."""
    from crashing import kill_runtime, processes_of
    from harness import PENGUINS, eventually
    from planning import plan as plan_reply  # isort: skip
    from scripted_provider import Reply
    from searching import CRASH, GOOD, hard_contract
    from studies import open_gate, waiting_run

    def plan(*replies):
        provider.queue(*replies)
        attached = agent.api("POST", "/attachments/from-path", {"path": str(PENGUINS)})["id"]
        request = {"request": "Predict body mass, R² at least 0.75", "attachments": [attached]}
        study = agent.api("POST", "/plans", request)["plan_id"]
        eventually(lambda: agent.get(f"/plans/{study}/state")["status"] != "RUNNING")
        return study

    agent.use(provider, *PRICES)
    agent.api("PUT", "/settings/privacy", {"sample_rows": False, "job_output": True})
    agent.api("PUT", "/settings/execution", {"parallel_runs": 3})
    ids = {}
    provider.queue(CRASH, GOOD)
    ids["search"] = agent("run", hard_contract(agent))["run_id"]

    rows = [f"{x},{'ab'[x % 2]},{3 * x**0.5 + x * 7 % 5 / 50:.4f}\n" for x in range(1, 41)]
    agent.write("curve.csv", "x,group,y\n" + "".join(rows))
    fit = {"capability": "curve.fit", "inputs": {"formula": "a * x**b", "y": "y", "start": {"a": 1, "b": 1}}}
    compare = {"capability": "groups.compare", "inputs": {"y": "y", "group": "group"}}
    for name, steps, metric in [("fit", [fit, compare], "fit.r2"), ("compare", [compare], "compare.units")]:
        contract = agent.contract(
            objective=f"A {name}",
            inputs={"data": "curve.csv"},
            holdout=None,
            capabilities=[f"evaluate.{name}"],
            acceptance={"metric": metric, "op": ">=", "value": 0.9},
            steps=[step | {"artifact_inputs": {"table": "data"}} for step in steps],
        )
        ids[name] = agent("run", contract)["run_id"]

    ids["approved plan"] = plan(plan_reply())
    ids["planned run"] = agent.api("POST", f"/plans/{ids['approved plan']}/approve", {})["run_id"]
    agent("wait", ids["planned run"])
    ids["waiting draft"] = plan(plan_reply())
    ids["open question"] = plan(plan_reply(question="Mass or bill length?"))
    ids["failed plan"] = plan(Reply(status=401))

    agent("plugin", "new", "demo")
    agent("plugin", "install", "demo")
    agent("plugin", "enable", "demo", "--trust")
    ids["plugin"] = agent("run", "demo/study.yaml")["run_id"]

    # One run is cut off within a model call, and another within a job, which then ends with no runtime.
    provider.queue(Reply(GOOD, held=True))
    asked = len(provider.requests)
    ids["cut off in a call"] = agent("run", hard_contract(agent), "--detach")["run_id"]
    provider.wait_for_requests(asked + 1)
    ids["cut off in a job"] = waiting_run(agent)
    kill_runtime(agent)
    open_gate(agent)
    eventually(lambda: not processes_of(agent))
    agent("runs")
    return ids


def check_anonymous(name, content):
    for mark in (re.escape(f"{Path.home()}/"), re.escape(str(FIXTURE.parent.parent)), f'"{socket.gethostname()}"'):
        assert not re.search(mark.encode(), content), f"{name} holds {mark}"
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                check_anonymous(f"{name}/{member}", archive.read(member))


def packed(member):
    """A tar keeps modes and times of change, and the runtime reads both."""
    is_of_a_process = Path(member.name).name in ("runtime.json", "runtime.lock", "reserve", "logs")
    if is_of_a_process:
        return None
    if member.isfile():
        check_anonymous(member.name, (PLACE / "kept" / member.name).read_bytes())
    check_anonymous(member.name, member.linkname.encode())
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(binary):
    PLACE.mkdir()
    sources = subprocess.check_output(["git", "archive", COMMIT, "tests", "examples"], cwd=FIXTURE.parents[2])
    subprocess.run(["tar", "-x", "-C", PLACE], input=sources, check=True)
    program = shutil.copy(binary, PLACE / "scientific-agent")
    os.environ |= {"SCIENTIFIC_AGENT_BINARY": str(program), "SCIENTIFIC_AGENT_CACHE_DIR": str(PLACE / "cache")}
    os.environ["PATH"] = "/usr/bin:/bin"
    sys.path[0] = str(PLACE / "tests")
    from harness import Agent
    from scripted_provider import ScriptedProvider

    agent, kept = Agent(PLACE), PLACE / "kept"
    kept.mkdir()
    try:
        with ScriptedProvider() as provider:
            ids = write_studies(agent, provider)
        month = agent.state(ids["search"])["created_at"][:7]
        printed = {"ids": ids, "month": month, "account": account(agent, ids, month)}
        agent("backup", kept / "backup.zip")
        for name in ("search", "fit", "plugin"):
            agent("export", ids[name], "--out", kept / f"{name}.crate.zip")
    finally:
        agent("stop")
    (kept / "printed.json").write_text(json.dumps(printed))
    agent.data.rename(kept / "data")
    with tarfile.open(FIXTURE, "w:xz") as archive:
        for path in sorted(kept.iterdir()):
            archive.add(path, path.name, filter=packed)
    shutil.rmtree(PLACE)


if __name__ == "__main__":
    main(sys.argv[1])
