"""Backup, restore, purge, repair, moving the data directory, and its format."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from conversing import drafted, smoothing
from crashing import kill_runtime
from formula_search import RIGHT, formula_contract
from harness import ROOT, eventually, failure_code, files_holding
from scripted_provider import Reply
from searching import proposal
from studies import open_gate, quick_run, reporting, waiting_run

VERSION_1 = ROOT / "tests/data/format-1.zip"


def stored(agent, run, name):
    return agent.data / "artifacts" / agent.get(f"/runs/{run}/artifacts/{name}")["sha256"]


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    return bytes(content)


@contextlib.contextmanager
def database(agent):
    agent("stop")
    with contextlib.closing(sqlite3.connect(agent.data / "studies.sqlite", isolation_level=None)) as connection:
        yield connection


def test_a_backup_under_load_restores_a_true_beginning_of_every_run(agent, other):
    done = quick_run(agent)
    agent("archive", done["run_id"])
    busy = quick_run(agent, reporting(10**6, pause=0.001), "--detach")["run_id"]
    acknowledged = eventually(lambda: (seq := agent.state(busy)["last_seq"]) > 300 and seq)
    backup = agent("backup", "--out", "backup.zip")
    assert agent.state(busy)["status"] == "RUNNING" and (backup["runs"], backup["damaged"]) == (2, [])
    agent("cancel", busy)
    assert "replaces nothing" in agent.refused("backup", "backup.zip")["message"]
    with zipfile.ZipFile(backup["path"]) as archive:
        assert {name.split("/")[0] for name in archive.namelist()} == {"studies.sqlite", "artifacts", "belongings.json"}

    assert other("restore", backup["path"])["runs"] == [done["run_id"], busy]
    assert other.state(done) == done and other.artifact(done, "report.html") == agent.artifact(done, "report.html")
    assert [run["run_id"] for run in other("runs")["items"]] == [busy]
    *copied, stopped, last = other.items(busy, "events")
    assert len(copied) >= acknowledged and copied == agent.items(busy, "events")[: len(copied)]
    assert (stopped["type"], last["data"]["status"]) == ("runtime.stopped", "INTERRUPTED")
    assert other.items(busy, "events?q=step%20123")[0]["summary"] == "step 123"
    assert other("repair")["ok"]
    nothing = {
        "runs": [],
        "conversations": [],
        "files": 0,
        "attachments": 0,
        "plugins": 0,
        "recipes": 0,
        "enabled_plugins": [],
        "settings": [],
        "damaged": [],
    }
    assert other("restore", backup["path"]) == {"ok": True, "kept": [done["run_id"], busy]} | nothing


def test_a_restored_directory_goes_on_with_a_waiting_plan_of_a_plugin(agent, other, provider):
    agent("plugin", "new", "demo")
    agent("plugin", "install", "demo")
    agent("plugin", "enable", "demo", "--trust")
    agent.use(provider)
    agent.api("PUT", "/settings/privacy", {"sample_rows": False, "job_output": False})
    for it, runs in [(agent, 2), (other, 3)]:
        it.api("PUT", "/settings/execution", {"parallel_runs": runs})
    tables = [agent.folder / "demo/examples" / name for name in ["noisy.csv", "truth.csv"]]
    drafted(agent, provider, "Smooth it to 0.15", smoothing(), *tables)
    plan = agent("conversations")["items"][0]["plan_id"]
    backup = agent("backup", "a new folder/backup.zip")["path"]
    shutil.rmtree(agent.folder / "demo")

    held = other("restore", backup, "--list")
    assert [(it["id"], it["title"], it["is_here"]) for it in held["studies"]] == [(plan, "Smooth it to 0.15", False)]
    assert "would come back enabled and trusted" in other.plain("restore", backup, "--list").stdout
    restored = other("restore", backup)
    assert restored["enabled_plugins"] == held["enabled_plugins"] != []
    assert (restored["attachments"], restored["plugins"], restored["settings"]) == (2, 1, ["models", "privacy"])
    assert other.get("/settings/execution")["parallel_runs"] == 3 and not other.get("/settings/privacy")["job_output"]
    run = other.api("POST", f"/plans/{plan}/approve", {})
    assert other("wait", run["run_id"])["status"] == "SUCCESS"


def test_a_flipped_byte_stops_the_run_and_stays_until_a_backup_mends_it(agent):
    run = waiting_run(agent)
    agent("pause", run)
    open_gate(agent)
    eventually(lambda: agent.items(run, "jobs")[0]["status"] == "succeeded")
    agent("backup", "good.zip")
    path = stored(agent, run, "data.test.csv")
    good, damaged = path.read_bytes(), flip_a_byte(path)

    agent("resume", run)
    state = agent("wait", run, status=1)
    assert (state["status"], failure_code(state), state["metrics"]) == ("FAILED", "ARTIFACT_CORRUPT", [])
    assert agent.refused("artifact", "get", run, "data.test.csv", "--out", "copy.csv")["code"] == "ARTIFACT_CORRUPT"
    assert failure_code(agent.run_script("pass")) == "ARTIFACT_CORRUPT", "the same rows were stored over it"
    assert {"log": run, "what": "data.test.csv"} in agent("repair", "--yes", status=1)["damaged"]
    assert agent("backup", "bad.zip", status=1)["damaged"] == [path.name]
    assert path.read_bytes() == damaged

    restored = agent("restore", "good.zip", "--run", run)
    assert (restored["runs"], restored["kept"], restored["files"]) == ([], [run], 1)
    assert agent.artifact(run, "data.test.csv") == good
    assert (agent.data / "damaged" / path.name).read_bytes() == damaged
    # To go on from where the backup was made, the run makes way for its copy.
    agent("purge", run, "--yes")
    assert agent("restore", "good.zip", "--run", run)["runs"] == [run]
    agent("resume", run)
    assert agent("wait", run)["status"] == "SUCCESS"


def test_a_drain_waits_for_a_backup(agent):
    with agent.write("large.bin", b"").open("wb") as large:
        large.truncate(200 * 2**20)
    agent.api("POST", "/attachments/from-path", {"path": large.name})
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(agent, "backup", "backup.zip")
        eventually(lambda: any(agent.folder.glob("*backup*")))
        agent("stop", "--drain")
        assert backup.result()["ok"]
    assert [path.name for path in agent.folder.glob("*backup*")] == ["backup.zip"]


def test_a_backup_names_a_file_that_is_missing(agent):
    path = stored(agent, agent.run_script("1 / 0")["run_id"], "data.test.csv")
    path.unlink()
    assert agent("backup", "backup.zip", status=1)["damaged"] == [path.name]


@pytest.mark.parametrize("damage", ["flipped", "missing"])
def test_one_bad_file_in_a_backup_keeps_back_no_other(agent, damage):
    with zipfile.ZipFile(VERSION_1) as source, zipfile.ZipFile(agent.folder / "bad.zip", "w") as copy:
        bad = next(name for name in source.namelist() if b"objective:" in source.read(name) and "artifacts/" in name)
        for name in source.namelist():
            if name != bad or damage == "flipped":
                copy.writestr(name, source.read(name))
        content = source.read(bad)
    agent.write("bad.zip", (agent.folder / "bad.zip").read_bytes().replace(content, b"!" + content[1:]))
    restored = agent("restore", "bad.zip", status=1)
    assert (len(restored["runs"]), restored["damaged"]) == (1, [bad.removeprefix("artifacts/")])
    assert [finding["what"] for finding in agent("repair", status=1)["damaged"]] == ["contract.yaml"]
    assert agent("restore", VERSION_1)["files"] == 1 and agent("repair")["ok"]


def test_what_is_not_a_whole_backup_is_refused_and_changes_nothing(agent):
    cut = agent.write("cut.zip", VERSION_1.read_bytes()[:5000])
    assert {agent.refused("restore", it)["code"] for it in (cut, "missing.zip", agent.folder)} == {"INVALID_REQUEST"}
    assert agent.refused("restore", VERSION_1, "--run", "run-0")["code"] == "RUN_NOT_FOUND"
    assert "there is no such folder" in agent.refused("backup", "no/such/folder.zip")["message"]
    assert agent("runs")["items"] == []


def test_a_purge_leaves_no_trace_but_spend_and_looks(agent, other, provider):
    agent.use(provider)
    provider.respond = lambda request: proposal(f"print('zebrafinch')\n{RIGHT['script']}", "Quokka's way")
    run = agent("run", formula_contract(agent, objective="Predict the axolotl"))
    run_id, row = run["run_id"], (agent.folder / "wave.csv").read_text().splitlines()[7].split(",")[1][:10]
    bystander = waiting_run(agent)
    assert agent.refused("purge", bystander, "--yes")["code"] == "BUSY"
    spend, secrets = agent("usage")["total"], ["zebrafinch", "Quokka", "quokka", "axolotl", row]
    agent("backup", "before.zip")

    preview = agent("purge", run_id)
    assert (preview["purged"], preview["events"], preview["attachments"]) == (False, run["last_seq"], 1)
    assert preview["shared_files"] > 0 and all(files_holding(agent.data, text) for text in secrets)
    assert agent("purge", run_id, "--yes") == preview | {"purged": True}
    assert [files_holding(agent.data, text) for text in secrets] == [[]] * len(secrets)
    assert agent.refused("status", run_id)["code"] == "RUN_NOT_FOUND"
    assert agent("usage")["total"] == spend and spend["tokens"] == 120
    assert agent.state(bystander)["status"] == "RUNNING" and agent("repair")["ok"]

    agent("backup", "after.zip")
    for _ in range(2):
        other("restore", agent.folder / "after.zip")
    assert other("usage")["total"] == spend
    other.use(provider)
    assert other("run", formula_contract(other))["looks"] == 2
    agent("restore", "before.zip")
    assert (agent.state(run_id), agent("usage")["total"]) == (run, spend)


def test_neither_a_refused_run_nor_a_purged_plan_leaves_its_data(agent, provider):
    table = agent.write("secret.csv", "x,y\n" + "".join(f"{row},axolotl\n" for row in range(50)))
    contract = agent.contract(inputs={"data": "secret.csv"}, holdout={"input": "data", "target": "typo"})
    assert agent.refused("run", contract)["code"] == "INVALID_CONTRACT"
    assert files_holding(agent.data, "axolotl") == []

    agent.use(provider)
    provider.respond = lambda request: Reply(status=401)
    agent("ask", "Predict the quokka", "--attach", table, "--yes", status=2)
    plan = agent.get("/plans")["items"][0]["plan_id"]
    assert files_holding(agent.data, "axolotl") and files_holding(agent.data, "quokka")
    assert agent("purge", plan, "--yes")["attachments"] == 1
    assert files_holding(agent.data, "axolotl") == files_holding(agent.data, "quokka") == []


def test_a_folder_of_the_users_own_is_not_taken_for_a_data_directory(agent):
    thesis = agent.data / "work" / "thesis" / "draft.tex"
    thesis.parent.mkdir(parents=True)
    thesis.write_text("Mine")
    agent.data.chmod(0o755)
    for command in (["runs"], ["serve", "--port", "0"]):
        assert "is no data directory" in agent.refused(*command)["message"]
    assert [path.name for path in agent.data.iterdir()] == ["work"] and agent.data.stat().st_mode & 0o777 == 0o755
    # Nor is it swept away where it was put into a true one.
    (agent.data / "runtime.lock").touch()
    agent("runs")
    assert thesis.read_text() == "Mine"


def test_an_empty_volume_is_taken_for_a_data_directory(agent):
    for name in (".snapshot", "lost+found"):
        (agent.data / name).mkdir(parents=True)
    assert agent("runs")["items"] == []


def test_a_runtime_whose_folder_was_replaced_leaves_the_new_one_alone(agent, tmp_path):
    old = agent.address
    agent.data.rename(tmp_path / "aside")
    new = agent.address
    os.kill(old["pid"], signal.SIGTERM)
    with (tmp_path / "aside" / "runtime.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
    assert json.loads((agent.data / "runtime.json").read_text()) == new != old


def test_a_result_that_cannot_be_written_is_no_success(agent):
    run = agent("restore", VERSION_1)["runs"][0]
    with open("/dev/full", "w") as full:
        for command in (["--json", "runs"], ["status", run, "--events"]):
            assert subprocess.run(agent.command(*command), stdout=full).returncode == 1
        assert subprocess.run(agent.command("status", "run-0"), stderr=full).returncode == 2


def test_a_purge_waits_for_a_job_that_may_be_about_to_use_a_file(agent):
    slow = waiting_run(agent)
    # Stored twice since that job began, which is all that the store knows of who stored it.
    twice = "for name in 'ab':\n    open(f'outputs/{name}.txt', 'w').write('the same')"
    run = quick_run(agent, twice)["run_id"]
    path = stored(agent, run, "a.txt")
    with ThreadPoolExecutor() as pool:
        purge = pool.submit(agent, "purge", run, "--yes")
        eventually(lambda: agent("status", run, status=None).get("error"))
        assert path.exists() and not purge.done()
        agent("cancel", slow)
        assert purge.result()["purged"] and not path.exists()


def test_repair_previews_and_then_rebuilds_views_from_the_events(agent):
    run = agent("restore", VERSION_1)["runs"][0]
    views = ["jobs", "model-calls", "artifacts", "candidates", "events?q=candidate"]
    before = [agent.state(run), *(agent.items(run, view) for view in views)]
    with database(agent) as connection:
        connection.execute("DELETE FROM items WHERE view = 'job'")
        connection.execute("DELETE FROM looks")
        connection.execute("UPDATE logs SET state = '{}' WHERE id = ?", [run])
    assert run in agent("repair", status=1)["views"] and agent.items(run, "jobs") == []
    assert agent("repair", "--yes")["ok"] and agent("repair")["views"] == []
    assert [agent.state(run), *(agent.items(run, view) for view in views)] == before


def test_data_of_format_1_can_be_opened_and_used(agent):
    shutil.unpack_archive(VERSION_1, agent.data)
    (run,) = agent("runs")["items"]
    assert (run["status"], run["metrics"][0]["name"], run["metrics"][0]["met"]) == ("SUCCESS", "r2", True)
    assert len(agent.items(run, "events")) == run["last_seq"]
    assert [call["status"] for call in agent.items(run, "model-calls")] == ["succeeded"] * 2
    assert b"r2" in agent.artifact(run, "report.md")
    agent("restore", VERSION_1)
    [spend] = agent("usage", "--month", run["created_at"][:7])["studies"]
    assert (spend["id"], spend["calls"], spend["tokens"]) == (run["run_id"], 2, run["budget"]["tokens"]["used"])
    assert agent("repair", "--yes")["damaged"] == []
    assert agent.state(run)["metrics"] == run["metrics"]

    with database(agent) as connection:
        connection.execute("UPDATE logs SET state = '{}'")
        connection.execute("PRAGMA application_id = 1")
    assert agent("runs")["items"] == [run], "the views of another version are not written anew"


def test_a_newer_format_is_refused_untouched(agent, other):
    agent("restore", VERSION_1)
    with database(agent) as connection:
        connection.execute("PRAGMA user_version = 999")
    path = agent.data / "studies.sqlite"
    before = hashlib.sha256(path.read_bytes()).digest(), sorted((agent.data / "artifacts").iterdir())
    assert agent.refused("runs")["code"] == "NEWER_FORMAT"
    assert agent("doctor", status=1)["checks"][0]["code"] == "NEWER_FORMAT"
    assert (hashlib.sha256(path.read_bytes()).digest(), sorted((agent.data / "artifacts").iterdir())) == before
    with zipfile.ZipFile(other.folder / "newer.zip", "w") as archive:
        archive.write(path, path.name)
    assert other.refused("restore", "newer.zip")["code"] == "NEWER_FORMAT"


def test_the_data_directory_moves_and_its_old_path_leads_to_it(agent, tmp_path):
    new, old, address = tmp_path / "a new place", agent.data, agent.address
    run = waiting_run(agent)
    assert agent.refused("storage", "move", new)["code"] == "BUSY"
    agent("pause", run)
    open_gate(agent)
    agent.api("PUT", "/settings/execution", {"parallel_jobs": 3})
    eventually(lambda: agent.items(run, "jobs")[0]["status"] == "succeeded")
    (tmp_path / "left").mkdir()
    (tmp_path / "left" / "moved-to").write_text(str(agent.folder))
    (old / "studies.sqlite.bak").write_text("Mine")
    for unfit in (agent.folder, old / "inside", tmp_path / "none" / ".." / old.name / "inside", tmp_path / "left"):
        assert agent.refused("storage", "move", unfit)["code"] == "INVALID_REQUEST"
    events = agent.items(run, "events")

    assert agent("storage", "move", new)["data"] == str(new) == agent("config", "paths")["data"]
    assert sorted(path.name for path in old.iterdir()) == ["moved-to", "runtime.lock"]
    assert json.loads((new / "runtime.json").read_text()) == address and new.stat().st_mode & 0o077 == 0
    assert (new / "studies.sqlite.bak").read_text() == "Mine"
    agent("resume", run)
    assert agent("wait", run)["status"] == "SUCCESS"
    assert agent("status", run, "--events")["items"][: len(events)] == events
    assert agent("config", "explain", "execution.parallel_jobs")["items"][0]["value"] == 3

    agent("stop")
    new.rename(tmp_path / "unplugged")
    assert "missing or empty" in agent.refused("runs")["message"] and not new.exists()
    (tmp_path / "unplugged").rename(new)
    assert agent("storage", "move", old)["data"] == str(old)
    kill_runtime(agent)
    assert agent("repair")["ok"] and agent.state(run)["status"] == "SUCCESS"


def test_a_move_can_follow_the_end_of_a_study_at_once(agent, tmp_path):
    run = waiting_run(agent)
    # Clearing so large a work folder goes on after the run has ended.
    # The files are empty, since a slow disk can take longer to free so many blocks than a move waits.
    for number in range(20_000):
        (agent.data / "work" / run / str(number)).touch()
    assert agent.api("POST", f"/runs/{run}/cancel")["status"] == "CANCELLED"
    assert agent.api("PUT", "/storage/location", {"data": str(tmp_path / "new")})["data"] == str(tmp_path / "new")


def test_what_a_volume_keeps_for_itself_neither_stops_a_move_nor_goes_along(agent, tmp_path):
    old, new = agent.data, tmp_path / "volume"
    agent("runs")
    (old / ".snapshot" / "hourly").mkdir(parents=True)
    for name in (".Trash-1000", "$RECYCLE.BIN", "System Volume Information"):
        (new / name).mkdir(parents=True)
    (new / ".DS_Store").touch()
    agent("storage", "move", new)
    assert (old / ".snapshot" / "hourly").is_dir() and not (new / ".snapshot").exists()
    assert (new / ".Trash-1000").is_dir()
