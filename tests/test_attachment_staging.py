"""Staging through the API and `ask`, and what jobs then get."""

import hashlib
import http.client
import json
import os
import random
import shutil
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode, urlparse

import pytest

from attachment_helpers import LIMITS, MIB, archive, folder, inspect
from harness import PENGUINS, eventually, failure_code
from kinds import run, scores, step
from studies import quick_run

GIB = 2**30
CONSTANT_PREDICTOR = "open('outputs/predictor.py', 'w').write('predict = lambda frame: [4200.0] * len(frame)')\n"


def attach(agent, path, status=200, **fields):
    return agent.api("POST", "/attachments/from-path", {"path": str(path), "draft": "mine", **fields}, status=status)


def upload(agent, name, content, status=200, **query):
    route = f"/attachments/upload?{urlencode({'name': name, 'draft': 'mine', **query})}"
    return agent.api("POST", route, content, status=status, headers={"Content-Type": "application/octet-stream"})


def staged(agent):
    return agent.get("/attachments?draft=mine")["items"]


def start_upload(agent, size):
    """A connection whose request still lacks its body."""
    address = agent.address
    connection = http.client.HTTPConnection(urlparse(address["url"]).netloc, timeout=90)
    headers = {"Authorization": f"Bearer {address['token']}", "Content-Length": str(size)}
    connection.request("POST", "/api/v1/attachments/upload?name=field.bin&draft=mine", headers=headers)
    return connection


def sparse(path, size):
    path.touch()
    os.truncate(path, size)
    return path


def test_attachments_survive_a_restart_and_a_refused_plan(agent):
    table = attach(agent, PENGUINS)
    sent = upload(agent, "größe & co.pdf", b"%PDF-1.7")
    assert table["profile"] == inspect(PENGUINS)
    assert (sent["name"], sent["profile"]["sha256"]) == ("größe & co.pdf", hashlib.sha256(b"%PDF-1.7").hexdigest())
    agent("stop")
    assert staged(agent) == [table, sent]

    with agent.open("POST", "/plans", {"request": "Predict body mass", "attachments": [table["id"]]}):
        assert agent.get(f"/attachments/{table['id']}")["profile"] == table["profile"]
    agent.api("DELETE", f"/attachments/{sent['id']}")
    agent.get(f"/attachments/{sent['id']}", status=404)
    assert [path.name for path in (agent.data / "staging").iterdir()] == [table["id"]]


def test_a_study_takes_20_attachments(agent):
    ids = [upload(agent, f"{index}.bin", b"x")["id"] for index in range(20)]
    assert upload(agent, "one more.bin", bytes(8 * MIB), status=413)["error"]["code"] == "ATTACHMENT_LIMIT"
    ids.append(upload(agent, "apart.bin", b"x", draft="other")["id"])
    refused = agent.api("POST", "/plans", {"request": "Look", "attachments": ids}, status=413)["error"]
    assert "at most 20" in refused["message"]
    assert "at most 20" in agent.refused("ask", "Look", "--yes", *["--attach", PENGUINS] * 21)["message"]
    agent.api("POST", "/plans", {"request": "Look", "attachments": ids[:20]})


def test_a_file_of_2_gib_streams_in_constant_memory_and_a_larger_one_must_be_linked(agent):
    connection, chunk = start_upload(agent, 2 * GIB), bytes(4 * MIB)
    for _ in range(2 * GIB // len(chunk)):
        connection.send(chunk)
    attachment = json.load(connection.getresponse())
    agent.api("DELETE", f"/attachments/{attachment['id']}")
    copied = attach(agent, sparse(agent.folder / "field.bin", 2 * GIB))
    agent.api("DELETE", f"/attachments/{copied['id']}")
    assert copied["profile"] == attachment["profile"] and not copied["linked"]
    assert attachment["profile"]["sha256"] == "a7c744c13cc101ed66c29f672f92455547889cc586ce6d44fe76ae824958ea51"
    status = Path(f"/proc/{agent.address['pid']}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 150 * 1024

    assert start_upload(agent, 2 * GIB + 1).getresponse().status == 413
    larger = sparse(agent.folder / "field.bin", 2 * GIB + 1)
    error = attach(agent, larger, status=413)["error"]
    assert "field.bin" in error["message"] and "2 GiB" in error["message"] and "Link it" in error["hint"]
    assert attach(agent, larger, link=True)["profile"]["size"] == 2 * GIB + 1
    assert sum(path.stat().st_size for path in (agent.data / "staging").rglob("*")) < MIB


def test_a_path_that_is_being_read_shows_its_progress(agent):
    def transfers(draft="mine"):
        return agent.get(f"/attachments?draft={draft}")["transfers"]

    def beyond(done):
        return eventually(lambda: [it for it in transfers() if it["done_bytes"] > done])

    assert transfers() == []
    # No machine hashes this much before the test cuts it short.
    endless = sparse(agent.folder / "field.bin", 1024 * GIB)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(attach, agent, endless, status=400, link=True)
        try:
            [first] = beyond(0)
            [later] = beyond(first["done_bytes"])
            assert (later["name"], later["total_bytes"], transfers("other")) == ("field.bin", 1024 * GIB, [])
        finally:
            os.truncate(endless, 0)
    assert "changed while it was read" in reading.result()["error"]["message"] and transfers() == []


def test_an_uploads_name_may_have_255_bytes(agent):
    assert upload(agent, "é" * 127 + "x", b"x")["name"] == "é" * 127 + "x"
    assert "255 bytes" in upload(agent, "é" * 128, b"x", status=400)["error"]["hint"]


def test_an_attachment_is_kept_for_30_days(agent):
    kept, expired = [upload(agent, name, b"x")["id"] for name in ["kept.bin", "expired.bin"]]
    agent("stop")
    # The margin is the time that the runtime has to start again.
    for attachment, age in [(kept, timedelta(days=30, minutes=-5)), (expired, timedelta(days=30, seconds=1))]:
        path = agent.data / "staging" / attachment / "attachment.json"
        path.write_text(
            json.dumps(json.loads(path.read_text()) | {"kept_since": (datetime.now(UTC) - age).isoformat()})
        )
    assert [attachment["id"] for attachment in staged(agent)] == os.listdir(agent.data / "staging") == [kept]


def test_an_upload_that_breaks_off_leaves_nothing(agent):
    connection = start_upload(agent, 2 * MIB)
    connection.send(bytes(MIB))
    eventually(lambda: list((agent.data / "staging").iterdir()))
    connection.close()
    eventually(lambda: not list((agent.data / "staging").iterdir()))
    assert staged(agent) == []


@pytest.mark.parametrize("link", [False, True])
def test_a_changed_source_is_marked_and_can_be_restaged(agent, link):
    table, bundle = agent.write("a.csv", "a,b\n1,2\n"), folder(agent.folder / "bundle", {"deep/a": "x"})
    before = [attach(agent, table, link=link), attach(agent, bundle, link=link)]
    agent.write("neighbour.csv", "")
    folder(bundle, {"__pycache__/a.pyc": "x"})
    assert staged(agent) == before

    # Editors save by putting a new file in the old one's place.
    agent.write("saved.tmp", "a,b\n1,2\n3,4\n").replace(table)
    folder(bundle, {"deep/b": "x"})
    eventually(lambda: all(attachment["changed"] for attachment in staged(agent)))
    after = [agent.api("POST", f"/attachments/{attachment['id']}/restage") for attachment in before]
    assert staged(agent) == after and not any(attachment["changed"] for attachment in after)
    assert (after[0]["profile"]["table"]["rows"], after[1]["profile"]["bundle"]["files"]) == (2, 2)

    agent("stop")
    table.unlink()
    assert [attachment["changed"] for attachment in staged(agent)] == [True, False]
    agent.api("POST", f"/attachments/{after[0]['id']}/restage", status=400)
    assert len(staged(agent)) == 2


def test_a_choice_of_lines_is_kept_for_as_long_as_it_holds(agent):
    lines = {"header_row": 1, "first_row": 3}
    table = agent.write("a.csv", "t,v\ns,V\n1,2\n3,4\n")
    attachment = attach(agent, table, options={**lines, "last_row": 3})
    for content, options, rows in [
        ("t,v\ns,V\n1,2\n3,4\n", {**lines, "last_row": 3}, 1),
        ("t,v\ns,V\n1,2\n3,4\n5,6\n", lines, 3),
        ("t,v\n1,2\n3,4\n", {}, 2),
    ]:
        table.write_text(content)
        attachment = agent.api("POST", f"/attachments/{attachment['id']}/restage")
        assert (attachment["options"], attachment["profile"]["table"]["rows"]) == (options, rows)
        assert ("was dropped" in attachment["profile"]["notes"][-1]) == ("last_row" not in options)


def test_linked_data_that_changed_is_refused_even_with_its_size_and_time_kept(agent):
    field = agent.write("field.bin", b"\0\1")
    linked, times = attach(agent, field, link=True), field.stat()
    field.write_bytes(b"\0\2")
    os.utime(field, ns=(times.st_atime_ns, times.st_mtime_ns))
    error = agent.api("POST", "/plans", {"request": "Look", "attachments": [linked["id"]]}, status=400)["error"]
    assert "changed since it was hashed" in error["message"]


def test_the_data_directory_cannot_be_attached(agent):
    for path in [agent.data / "runtime.json", agent.data.parent]:
        assert attach(agent, path, status=400, link=True)["error"]["code"] == "ATTACHMENT_UNSAFE"
    assert upload(agent, "../a.csv", b"x", status=400)["error"]["code"] == "ATTACHMENT_UNSAFE"


def test_a_choice_settles_a_table_and_no_plan_takes_it_before(agent):
    table = upload(agent, "a.csv", b"a;b\nx;1,234\n")
    error = agent.api("POST", "/plans", {"request": "Look", "attachments": [table["id"]]}, status=400)["error"]
    assert error == table["problem"]["failure"] and error["code"] == "TABLE_AMBIGUOUS"
    for choice, mean in zip(table["problem"]["choices"], [1234, 1.234], strict=True):
        settled = agent.api("PATCH", f"/attachments/{table['id']}", {"options": choice["options"]})
        assert (settled["problem"], settled["profile"]["table"]["columns"][1]["mean"]) == (None, mean)
    agent.api("PATCH", f"/attachments/{table['id']}", {"role": "source_code"}, status=400)


def test_what_a_client_packed_is_checked_and_packed_again(agent):
    def send(files, status):
        content = archive(agent.folder / "sent.zip", files).read_bytes()
        return upload(agent, "study", content, status=status, source_kind="directory", left_out=".git")

    sent = send({"study/b": "2", "study/a": "1", "study/env/pyvenv.cfg": "", "__MACOSX/study/._a": ""}, 200)["profile"]
    assert sent["sha256"] == inspect(folder(agent.folder / "study", {"a": "1", "b": "2"}))["sha256"]
    assert (sent["type"], sent["notes"]) == ("directory_bundle", ["Left out: .git, __MACOSX, env."])

    link = zipfile.ZipInfo("study/alias")
    link.external_attr = stat.S_IFLNK << 16
    for files, status, cause in [
        ({"study/a": "", "other/a": ""}, 400, "several roots"),
        ({"study/../a": ""}, 400, "unsafe"),
        ({"study/a": "", "study/A": ""}, 400, "duplicate"),
        ({link: "a"}, 400, "link"),
    ]:
        assert cause in send(files, status)["error"]["message"]
    assert len(staged(agent)) == 1


def send_folder(agent, files, status=200):
    """Uncompressed, as a browser sends it."""
    with zipfile.ZipFile(agent.folder / "sent.zip", "w") as writer:
        for name, content in files.items():
            writer.writestr(f"study/{name}", content)
    return upload(agent, "study", (agent.folder / "sent.zip").read_bytes(), status=status, source_kind="directory")


@pytest.mark.parametrize("limit", LIMITS)
def test_what_a_client_packed_may_reach_a_limit_and_not_pass_it(agent, limit):
    assert send_folder(agent, LIMITS[limit](0))["profile"]["bundle"]["files"] == len(LIMITS[limit](0))
    assert limit in send_folder(agent, LIMITS[limit](1), 413)["error"]["message"]


def test_what_a_client_packed_may_take_10_mib_once_packed_again(agent):
    noise = random.Random(0).randbytes(10 * MIB)

    def send(length, status=200):
        """Noise does not shrink, so each byte of the small file adds one to the payload."""
        return send_folder(agent, {"large": noise[12_000:], "small": noise[:length]}, status)

    edge = 1000 + 10 * MIB - send(1000)["profile"]["size"]
    assert send(edge)["profile"]["size"] == 10 * MIB
    assert "10 MiB" in send(edge + 1, 413)["error"]["message"]


def test_ask_reports_what_it_attached_and_keeps_nothing_if_one_is_refused(agent, provider):
    agent.use(provider)
    agent.write("a.csv", "a;b\nx;1,234\n")
    arguments = ["ask", "Look", "--yes", "--attach", PENGUINS, "--attach", "a.csv"]
    assert "{decimal: comma}" in agent.refused(*arguments)["hint"]
    assert list((agent.data / "staging").iterdir()) == []
    assert "decimel" in agent.refused(*arguments, "--table", "a.csv={decimel: comma}")["message"]

    code = folder(agent.folder / "code", {"a.py": "x"})
    arguments += ["--table", "a.csv={decimal: comma}", "--source-code", code, "--link", code, "--detach"]
    done = agent.plain(*arguments)
    assert "Attached a.csv: table (CSV), 1 row, 2 columns" in done.stderr
    kept = agent.get(f"/attachments?ids={','.join(os.listdir(agent.data / 'staging'))}")["items"]
    assert [(item["role"], item["linked"], item["options"]) for item in kept] == [
        ("data", False, {}),
        ("data", False, {"decimal": "comma"}),
        ("data", True, {}),
        ("source_code", False, {}),
    ]


def test_inspect_starts_nothing_and_prints_no_control_character(agent):
    done = agent.plain("inspect", agent.write("a.csv", "a,b\n\x1b[2Jx,2\n"))
    assert "1 row, 2 columns" in done.stdout and "\x1b" not in done.stdout
    assert not agent.data.exists()


def test_a_job_gets_clean_tables_unchanged_files_and_a_solver_that_runs(agent):
    regional = PENGUINS.read_text().replace(",", ";").replace(".", ",").replace("body_mass_g", " Body_Mass_G ")
    agent.write("penguins.csv", ("Palmer Archipelago\n\n" + regional).encode("utf-16"))
    agent.write("doses.csv", "id;dose\n007;1,234\n")
    agent.write("field.h5", b"\x89HDF\r\n\x1a\n\0")
    # A ZIP from Windows may have backslashes, and has no executable bits, as a folder from a browser has none.
    solver = {"echo\\README": "Prints its arguments.", "echo\\bin\\echo": Path(shutil.which("echo")).read_bytes()}
    archive(agent.folder / "solver.zip", solver)
    script = """
import subprocess, pandas
print(pandas.read_csv("inputs/data.csv")["bill_length_mm"].dtype)
print(repr(open("inputs/doses.csv").read()), open("inputs/field.h5", "rb").read())
print(subprocess.check_output(["inputs/solver/bin/echo", "solved"]))
"""
    inputs = {"data": "penguins.csv", "doses": "doses.csv", "field": "field.h5", "solver": "solver.zip"}
    refused = agent.run_script(script, status=2, inputs=inputs)["error"]
    assert refused["code"] == "TABLE_AMBIGUOUS"
    state = agent.run_script(script + CONSTANT_PREDICTOR, inputs=inputs, tables={"doses": {"decimal": "comma"}})
    assert failure_code(state) == "ACCEPTANCE_NOT_MET"
    assert agent.output(state).splitlines() == [
        "float64",
        r"'id,dose\n007,1.234\n' b'\x89HDF\r\n\x1a\n\x00'",
        r"b'solved\n'",
    ]
    artifacts = {artifact["name"]: artifact for artifact in agent.items(state, "artifacts")}
    assert artifacts["doses.clean.csv"]["parents"] == [artifacts["doses.csv"]["id"]]


def test_keys_in_a_zip_are_not_kept_and_its_study_is_reproduced(agent):
    files = {"lab/notes": "kept", "lab/.env": "KEY=sk-1", "lab\\.git\\config": "token", "lab/a/.env.local": "KEY=sk-2"}
    archive(agent.folder / "lab.zip", files)
    script = "assert open('inputs/lab/notes').read() == 'kept'\n"
    state = quick_run(agent, script, inputs={"data": str(PENGUINS), "lab": "lab.zip"})
    agent("export", state["run_id"], "--out", "crate.zip")
    with zipfile.ZipFile(agent.folder / "crate.zip") as crate, zipfile.ZipFile(crate.open("inputs/lab/lab.zip")) as lab:
        assert lab.namelist() == ["lab/notes"]
    assert agent("reproduce", "crate.zip")["ok"]
    route = f"/attachments/{attach(agent, agent.folder / 'lab.zip')['id']}"
    agent.api("PATCH", route, {"options": {"as_file": True}}, status=400)
    card = agent.api("PATCH", route, {"options": {}})["profile"]
    assert card["sha256"] == next(it["sha256"] for it in agent.items(state, "artifacts") if it["name"] == "lab.zip")
    assert "hash is not the original's" in card["notes"][-1]

    with zipfile.ZipFile(agent.folder / "lab.zip", "a") as lab, pytest.warns(UserWarning, match="Duplicate"):
        lab.writestr("lab/notes", "again")
    assert "one name" in attach(agent, agent.folder / "lab.zip", status=400)["error"]["message"]


def test_a_folder_is_stacked_on_request_and_its_study_is_reproduced(agent, tmp_path):
    def plate(level):
        return "Growth in broth\n\nwell,od\n" + "".join(f"A{well},{level + well / 10}\n" for well in range(1, 6))

    plates = folder(tmp_path / "plates", {"control.csv": plate(1), "drug.csv": plate(3)})
    for source in (plates, shutil.make_archive(plates, "zip", plates)):
        bundle = attach(agent, source)
        route = f"/attachments/{bundle['id']}"
        stacked = agent.api("PATCH", route, {"options": {"stack": True}})["profile"]
        assert (stacked["table"]["rows"], stacked["sha256"]) == (10, bundle["profile"]["sha256"])
        assert agent.api("PATCH", route, {"options": {}})["profile"] == bundle["profile"]
    assert "option decimal" in str(agent.api("PATCH", route, {"options": {"decimal": "comma"}}, status=400))

    fields = {"inputs": {"data": str(plates)}, "tables": {"data": {"stack": True}}}
    steps = [step("groups.compare", y="od", group="file", control="control.csv")]
    state = run(agent, None, "compare", "compare.units >= 3", steps=steps, **fields)
    effect = "compare.effect[drug.csv - control.csv]"
    assert scores(state)[effect]["value"] == pytest.approx(2)
    agent("export", state["run_id"], "--out", "crate.zip")
    again = {it["name"]: it["reproduced"] for it in agent("reproduce", "crate.zip")["metrics"]}
    assert again[effect] == pytest.approx(2)
