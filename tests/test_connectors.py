"""Connectors, served by the official Python SDK."""

import json
import sys

import pytest

from conversing import answer, at_rest, begin, comparison, connect, converse, findings, script, study, turns
from harness import ROOT, eventually, files_holding, free_port
from providers.services import is_listening
from scripted_requests import Call
from test_approval import Terminal

KEY = "lab-key-5f1c9e7a2b"


class Lab:
    def __init__(self, folder):
        self.log = folder / "calls.jsonl"
        self.log.touch()
        self.command = [sys.executable, ROOT / "tests/lab_connector.py", self.log]

    @property
    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.log.unlink(missing_ok=True)


def using(tool, save_as=None, **arguments):
    fields = {"connector": "lab", "tool": tool, "arguments": arguments}
    return Call("use_connector", fields | ({"save_as": save_as} if save_as else {}))


def allowed(agent):
    return [tool["name"] for it in agent("connector", "list")["items"] for tool in it["tools"] if tool["allowed"]]


def test_a_call_waits_for_approval_once_or_for_its_tool(agent, provider, lab):
    added = agent("connector", "add", "lab", "--", *lab.command)
    assert [tool["name"] for tool in added["tools"]] == ["plates", "variables", "order"]
    # With nobody to ask, the answer is no.
    converse(agent, provider, "Fetch.", [], [Call("use_connector", {"connector": "lab"}), using("plates", batch="A")])
    told = turns(provider)[-1].latest
    assert "The yields of a batch" in told and "CALL_NOT_APPROVED" in told and lab.calls == []

    script(provider, *(using("plates", batch=batch) for batch in "BCDE"), using("order", item="gloves"))
    plan = begin(agent, "Fetch.", approves_itself=True)

    def decide(arguments, **decision):
        question = at_rest(agent, plan)["question"]
        assert json.loads(question["call"]["arguments"]) == arguments
        agent.api("POST", f"/plans/{plan}/answer", {"question": question["id"], **decision})

    decide({"batch": "B"}, approve=False, always=True)
    decide({"batch": "C"}, approve=True)
    assert allowed(agent) == []
    decide({"batch": "D"}, approve=True, always=True)
    assert at_rest(agent, plan)["question"]["call"]["tool"] == "order"
    agent.api("POST", f"/plans/{plan}/messages", {"text": "Yes, why not"})
    assert at_rest(agent, plan)["status"] == "SUCCESS" and "a,10.1370" in turns(provider)[-1].text
    assert lab.calls == [["plates", {"batch": batch}] for batch in "CDE"] and allowed(agent) == ["plates"]

    agent("connector", "revoke", "lab", "plates")
    assert allowed(agent) == []
    agent("connector", "remove", "lab")
    converse(agent, provider, "Fetch.", [])
    assert "use_connector" in turns(provider)[0].tools and "use_connector" not in turns(provider)[-1].tools


def test_a_terminal_shows_the_arguments_and_asks(agent, provider, lab):
    agent("connector", "add", "lab", "--", *lab.command)
    connect(agent, provider)
    script(provider, using("plates", batch="A"), using("plates", batch="B"))
    terminal = Terminal(agent, "ask", "Fetch.")
    terminal.answer(r'(?s)"batch": "A".*or no:', "")
    terminal.answer(r'(?s)"batch": "B".*or no:', "always")
    assert terminal.process.wait() == 0 and lab.calls == [["plates", {"batch": "B"}]] and allowed(agent) == ["plates"]


def test_what_it_returns_is_attached_unseen_with_its_origin_or_passes_the_gate(agent, other, provider, lab):
    agent("connector", "add", "lab", "--", *lab.command)
    agent("connector", "allow", "lab", "plates")
    steps = [
        using("plates", "plates.csv", batch="A"),
        study(comparison("yield")),
        answer("{{study.contrasts.0.effect}}"),
    ]
    state = converse(agent, provider, "Compare the groups.", [], *steps)
    assert findings(state)["study.contrasts.0.effect"]["grade"] == "verified"
    assert "24 rows" in turns(provider)[1].latest and "10.137" not in turns(provider)[1].text
    (attachment,) = agent.get(f"/plans/{state['plan_id']}/state")["attachments"]
    assert (attachment["origin"]["tool"], json.loads(attachment["origin"]["arguments"])) == ("plates", {"batch": "A"})
    assert b"from the tool plates of the connector lab" in agent.artifact(state["plan_id"], "report.md")

    agent("privacy", "--sample-rows", "off")
    state = converse(agent, provider, "Look, then compare.", [], using("plates", batch="A"), *steps)
    assert "withhold" in turns(provider)[-3].latest and "10.137" not in turns(provider)[-1].text

    # A backup brings no program with it.
    agent("backup", backup := agent.folder / "backup.zip")
    other("restore", backup)
    assert other("connector", "list")["items"] == [] and len(other("conversations")["items"]) == 2


def test_a_table_that_was_read_before_it_was_attached_is_not_verified(agent, provider, lab):
    agent("connector", "add", "lab", "--", *lab.command)
    agent("connector", "allow", "lab", "plates")
    fetching = [using("plates", batch="A"), using("plates", "plates.csv", batch="A")]
    state = converse(
        agent, provider, "Compare.", [], fetching, study(comparison("yield")), answer("{{study.contrasts.0.effect}}")
    )
    (finding,) = state["answer"]["findings"]
    assert finding["grade"] == "exploratory" and "had read a reply" in finding["reason"]


def test_a_call_that_was_cut_off_is_not_made_again(agent, provider, lab):
    agent("connector", "add", "lab", "--", *lab.command)
    agent("connector", "allow", "lab", "order")
    connect(agent, provider)
    script(provider, using("order", item="gloves"))
    plan = begin(agent, "Order gloves.")
    eventually(lambda: lab.calls)
    agent("stop")
    agent("recover", plan)
    assert at_rest(agent, plan)["status"] == "SUCCESS"
    assert "OUTCOME_UNKNOWN" in turns(provider)[-1].latest and len(lab.calls) == 1


def test_keys_stay_in_the_keyring_and_reach_only_their_connector(agent, provider, desktop, lab, tmp_path):
    desktop.keyring()
    desktop.environment["WANTED_KEY"] = KEY
    desktop.start(*lab.command, port := free_port())
    agent.env = {name: value for name, value in desktop.environment.items() if name != "WANTED_KEY"}
    agent.env["UNRELATED_SECRET"] = "not for a connector"
    with_key = ["--api-key-stdin", "--key-name", "LAB_KEY", "--variable", "SITE=north"]
    agent("connector", "add", "lab", *with_key, "--", *lab.command, stdin=KEY)
    agent("connector", "allow", "lab", "variables")
    converse(agent, provider, "Look.", [], using("variables"))
    told = turns(provider)[-1].latest
    assert '"LAB_KEY": "[redacted]"' in told and '"SITE": "north"' in told and "UNRELATED" not in told
    agent("connector", "remove", "lab")
    assert desktop.stored_keys() == 0

    eventually(lambda: is_listening(port))
    over_http = ["--url", f"http://127.0.0.1:{port}/mcp", "--api-key-stdin"]
    assert "wants a key" in agent.refused("connector", "add", "lab", *over_http, stdin="wrong-key-123456")["message"]
    agent("connector", "add", "by_header", *over_http, "--key-name", "X-Key", stdin=KEY)
    agent("connector", "add", "lab", *over_http, stdin=KEY)
    agent("connector", "allow", "lab", "plates")
    agent("storage", "move", tmp_path / "moved")
    converse(agent, provider, "Fetch.", [], using("plates", batch="A"))
    assert lab.calls == [["plates", {"batch": "A"}]] and desktop.stored_keys() == 2
    assert files_holding(agent.place, KEY) == [] and KEY not in json.dumps(agent.get("/connectors"))

    settings = agent.place / "settings.json"
    settings.write_text(settings.read_text().replace(f"{port}/mcp", f"{port}/other"))
    assert agent.refused("connector", "test", "lab")["code"] == "CREDENTIAL_NOT_FOUND"


def test_one_that_cannot_be_used_is_not_saved(agent):
    def refusal(*words, **options):
        return agent.refused("connector", "add", *words, **options)["message"]

    assert "cannot be started" in refusal("lab", "--", agent.folder / "missing")
    assert "no licence" in refusal("lab", "--", sys.executable, "-c", "raise SystemExit('no licence')")
    assert "refused" in refusal("lab", "--url", f"http://127.0.0.1:{free_port()}/mcp")
    assert "password" in refusal("lab", "--url", f"http://me:secret@127.0.0.1:{free_port()}/mcp")
    assert "variable" in refusal("lab", "--api-key-stdin", "--", sys.executable, stdin=KEY)
    assert "name of a connector" in refusal("my lab", "--", sys.executable)
    assert agent("connector", "list")["items"] == []
