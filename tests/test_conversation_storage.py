"""Backup, restore, repair, moving, usage and diagnostics, with conversations."""

import json

from conversing import (
    answer,
    begin,
    cell,
    comparison,
    converse,
    entries,
    grades,
    opening,
    reply,
    script,
    study,
    turns,
)
from crashing import kill_runtime, processes_of
from harness import PENGUINS, eventually, matches

MASS, BILL = (comparison(y, "sex", unit="rows") for y in ["body_mass_g", "bill_length_mm"])
COUNT = cell("rows = len(open('inputs/penguins.csv').readlines()) - 1")
TWICE = [cell("keep('twice', 2 * rows)"), answer("{{twice}}")]


def ids(agent, listing):
    return [it["plan_id" if listing == "conversations" else "run_id"] for it in agent(listing)["items"]][::-1]


def test_a_restored_conversation_goes_on_with_its_kernel_its_studies_and_what_it_has_seen(agent, other, provider):
    state = converse(agent, provider, "Look", [PENGUINS], [study(MASS), opening("penguins", "all"), COUNT])
    agent.api("DELETE", f"/attachments/{agent('conversations')['items'][0]['attachments'][0]['id']}")
    restored = other("restore", agent("backup", "backup.zip")["path"])
    assert (restored["conversations"], restored["runs"]) == ([state["plan_id"]], [state["run_id"]])
    assert entries(other, state) == entries(agent, state) and other("repair")["ok"]

    text = "{{twice}} {{study.contrasts.0}} {{bill.contrasts.0}}"
    later = reply(other, provider, state, "And the bill?", [], [TWICE[0], study(BILL, "bill")], answer(text))
    assert later["answer"]["text"].startswith("688 ") and "was rebuilt" in turns(provider)[-1].latest
    assert grades(later) == ["reproduced", "verified", "exploratory"]


def test_one_run_or_one_conversation_is_restored_with_all_that_belongs_to_it(agent, other, provider):
    state = converse(agent, provider, "Both", [PENGUINS], study(MASS), study(BILL, "bill"))
    converse(agent, provider, "Another", [PENGUINS], study(MASS))
    backup, plan = agent("backup", "backup.zip")["path"], state["plan_id"]
    for asked in [plan, state["runs"][0]]:
        restored = other("restore", backup, "--run", asked)
        assert (restored["conversations"], restored["runs"], restored["attachments"]) == ([plan], state["runs"], 1)
        assert (ids(other, "conversations"), ids(other, "runs")) == ([plan], state["runs"])
        assert other("wait", plan) == agent("wait", plan) and other("repair")["ok"]
        other("purge", plan, "--yes")


def test_repair_and_backup_name_each_missing_file_of_a_conversation(agent, provider):
    state = converse(agent, provider, "Look", [PENGUINS], study(MASS))
    plan, good = state["plan_id"], agent("backup", "good.zip")["path"]
    result = entries(agent, state, "tool")[0]["result"]
    original = agent.get(f"/plans/{plan}/state")["attachments"][0]["profile"]
    for number, blob in enumerate([result["told"], result["record"], result["files"][0], original]):
        (agent.data / "artifacts" / blob["sha256"]).unlink()
        assert plan in [finding["log"] for finding in agent("repair", status=1)["damaged"]]
        # The staged copy stands in for an attachment.
        assert agent("backup", f"{number}.zip", status=None)["damaged"] == [blob["sha256"]] * (blob is not original)
        assert agent("restore", good, "--run", plan)["files"] == 1 and agent("repair")["ok"]


def test_a_move_leaves_the_kernels_behind(agent, provider, tmp_path):
    state = converse(agent, provider, "Look", [PENGUINS], [opening("penguins", "all"), COUNT])
    assert matches(agent.data, "work/kernels/*/main/inputs/penguins.csv")
    agent("storage", "move", tmp_path / "new")
    assert matches(tmp_path / "new", "work/kernels/*") == []
    assert reply(agent, provider, state, "Twice that?", [], TWICE)["answer"]["text"] == "688"


def test_a_cell_that_outlived_its_runtime_holds_up_a_move_and_not_the_end_of_a_test(agent, provider, tmp_path):
    agent.use(provider)
    script(provider, cell("import time; time.sleep(600)"))
    plan = begin(agent, "Wait")
    eventually(lambda: agent.items(plan, "jobs"))
    kill_runtime(agent)
    assert agent.refused("storage", "move", tmp_path / "new")["code"] == "BUSY"
    assert agent("repair")["ok"]
    agent("stop")
    agent.close()
    eventually(lambda: processes_of(agent) == [])


def test_usage_and_diagnostics_count_conversations(agent, provider):
    one = converse(agent, provider, "One quokka", [PENGUINS], study(MASS))
    two = converse(agent, provider, "Two quokkas", [PENGUINS], study(MASS), study(BILL, "bill"))
    none = converse(agent, provider, "No quokka", [], cell("raise KeyError('quokka')"))
    groups = {it["id"]: (it["title"], it["calls"]) for it in agent("usage")["studies"]}
    assert groups == {
        one["run_id"]: ("One quokka", 2),
        two["plan_id"]: ("Two quokkas", 3),
        none["plan_id"]: ("No quokka", 2),
    }

    diagnostics = agent.get("/diagnostics")
    assert (diagnostics["conversations"], diagnostics["runs"]) == ({"SUCCESS": 3}, {"SUCCESS": 3})
    assert [it["code"] for it in diagnostics["incidents"]] == ["NONZERO_EXIT"] and "quokka" not in json.dumps(
        diagnostics
    )
