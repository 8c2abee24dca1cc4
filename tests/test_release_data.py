"""What version 0.1.0 stored opens whole. `release_fixture.py` made the data, with that version's program."""

import hashlib
import json
import tarfile
from datetime import UTC, datetime

import pytest

from harness import eventually
from release_fixture import FIXTURE, account
from scripted_provider import Reply
from searching import GOOD


@pytest.fixture
def stored(agent):
    """What the released program printed. Its data directory, backup and crates are in the agent's folder."""
    with tarfile.open(FIXTURE) as archive:
        archive.extractall(agent.folder, filter="tar")
    # Staged attachments are kept for 30 days, and the archive for longer.
    for record in agent.folder.glob("data/staging/*/attachment.json"):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"kept_since": datetime.now(UTC).isoformat()}))
    return json.loads((agent.folder / "printed.json").read_text())


@pytest.fixture
def ids(agent, provider, stored):
    """The old data directory becomes the agent's, and its provider is at this test's address."""
    (agent.folder / "data").rename(agent.data)
    agent("provider", "edit", "scripted", "--base-url", provider.url)
    return stored["ids"]


def differences(old, new, place=""):
    """Where `new` says otherwise than `old`. It may have fields that `old` lacks."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [it for key in old for it in differences(old[key], new.get(key, "nothing"), f"{place}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [it for at, pair in enumerate(zip(old, new, strict=True)) for it in differences(*pair, f"{place}/{at}")]
    return [] if old == new else [f"{place}: {old!r:.200} became {new!r:.200}"]


def check_whole(agent, stored):
    found, cut_off = account(agent, stored["ids"], stored["month"]), stored["ids"]["cut off in a call"]
    # The ledger counts a request from when it is sent. Version 0.1.0 counted one that was cut off only at its recovery.
    usage = found["usage"]
    [lost] = [study for study in usage["studies"] if study["id"] == cut_off]
    usage["studies"].remove(lost)
    for sums in [usage["total"], *usage["days"], *usage["models"]]:
        sums |= {count: sums[count] - 1 for count in ["calls", "uncounted_calls", "unpriced_calls"]}
    # A plan has become a conversation, which has a budget to add to.
    for name in ["waiting draft", "open question"]:
        old, new = (it["studies"][name]["state"].pop("actions") for it in [stored["account"], found])
        assert [action for action in old if old[action]["enabled"] != new[action]["enabled"]] == ["add_budget"]
    # What the crash left open is settled at the start now. All that was recorded before it stands.
    for name in ["cut off in a call", "cut off in a job"]:
        old, new = (it["studies"][name] for it in [stored["account"], found])
        assert new["state"]["status"] == "INTERRUPTED"
        for view in ["events", "artifacts"]:
            new[view] = new[view][: len(old[view])]
        for view in ["state", "jobs", "model-calls", "candidates"]:
            del old[view]
    assert differences(stored["account"], found) == []
    for name, study in stored["ids"].items():
        for artifact in stored["account"]["studies"][name]["artifacts"]:
            assert hashlib.sha256(agent.artifact(study, artifact["id"])).hexdigest() == artifact["sha256"]
    assert agent("repair")["ok"]


def test_the_data_directory_opens_as_it_was(agent, stored):
    (agent.folder / "data").rename(agent.data)
    check_whole(agent, stored)


def test_the_backup_restores_all_of_it(agent, stored):
    assert agent("restore", "backup.zip")["ok"]
    check_whole(agent, stored)


@pytest.mark.parametrize("name", ["search", "fit", "plugin"])
def test_a_crate_is_reproduced(agent, stored, name):
    assert agent("verify", f"{name}.crate.zip")["run_id"] == stored["ids"][name]
    recorded = {it["name"]: it["value"] for it in stored["account"]["studies"][name]["state"]["metrics"]}
    found = {it["name"]: it["reproduced"] for it in agent("reproduce", f"{name}.crate.zip")["metrics"]}
    assert recorded and found == pytest.approx(recorded, rel=1e-6)


def test_a_stored_predictor_is_applied_with_an_interval(agent, ids):
    table = agent.write("new.csv", "A,B,C\n100,200,0.5\n100000,200,0.5\n")
    assert agent("predict", ids["search"], table, "--out", "out.csv")["outside"] == 1
    _, first, _ = (line.split(",") for line in (agent.folder / "out.csv").read_text().splitlines())
    prediction, low, high = map(float, first[3:6])
    assert low <= prediction <= high


def test_interrupted_runs_are_recovered_and_repeat_no_job(agent, provider, stored, ids):
    provider.respond = lambda request: GOOD
    for name in ["cut off in a call", "cut off in a job"]:
        agent("recover", ids[name])
        state = agent("wait", ids[name])
        first, *later = (job for job in agent.items(state, "jobs") if not job["task"])
        assert first["status"] == "succeeded" and first["candidate"] not in [job["candidate"] for job in later]
    assert agent.output(ids["cut off in a job"]) == "begun\n"
    lost, answered = agent.items(ids["cut off in a call"], "model-calls")
    assert (lost["failure"]["code"], answered["status"]) == ("OUTCOME_UNKNOWN", "succeeded")


def test_the_waiting_draft_is_approved_and_run(agent, stored, ids):
    run = agent.api("POST", f"/plans/{ids['waiting draft']}/approve", {})
    draft = stored["account"]["studies"]["waiting draft"]["state"]["draft"]
    assert differences(draft["contract"], run["contract"]) == []
    assert agent("wait", run["run_id"])["looks"] == 2


def test_the_answer_to_the_open_question_reaches_the_model(agent, provider, stored, ids):
    provider.respond = lambda request: Reply(status=401)
    question = stored["account"]["studies"]["open question"]["state"]["question"]
    agent.api("POST", f"/plans/{ids['open question']}/answer", {"question": question["id"], "text": "The bill, please"})
    [request, *_] = eventually(lambda: provider.requests)
    assert all(text in request.text for text in ["Predict body mass", question["text"], "The bill, please"])


def test_the_open_question_and_the_waiting_draft_can_be_cancelled(agent, ids):
    for name in ["open question", "waiting draft"]:
        assert agent.api("POST", f"/plans/{ids[name]}/cancel")["status"] == "CANCELLED"
