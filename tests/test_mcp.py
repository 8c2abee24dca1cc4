"""`scientific-agent mcp`, with the official Python SDK as its client."""

import contextlib
import json

import pandas as pd
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, Implementation, MCPError, StdioServerParameters

from conversing import comparison, entries, prediction
from harness import PENGUINS, eventually
from studies import gate, open_gate

BY_SEX = {"name": "sexes", "contract": comparison("body_mass_g", "sex", table=str(PENGUINS))}


class Caller:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def result(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def __call__(self, tool, is_error=False, **arguments):
        result = self.result(tool, **arguments)
        text = "\n".join(block.text for block in result.content if block.type == "text")
        assert result.is_error == is_error, text
        return text


@contextlib.contextmanager
def connected(agent, *options, mode="auto"):
    """By the lines that Settings gives."""
    lines = agent.get("/mcp/command")
    arguments = [*lines["args"], *map(str, options)]
    server = StdioServerParameters(command=lines["command"], args=arguments, env=agent.env, cwd=agent.folder)
    client = Client(server, mode=mode, client_info=Implementation(name="assistant", version="1"))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Caller(portal, client)


def conversation(agent):
    (plan,) = agent("conversations")["items"]
    return plan


def test_a_client_runs_a_study_and_code_with_no_provider(agent):
    with connected(agent) as call:
        tools = {tool.name for tool in call.portal.call(call.client.list_tools).tools}
        assert tools >= {"open_table", "run_code", "read", "start_study", "ask_user", "answer", "attach", "wait"}
        assert "model.fit" in call("read", file="manual") and agent("conversations")["items"] == []
        assert "body_mass_g" in call("attach", files=[str(PENGUINS)], request="Do the sexes differ in mass?")
        # No view has been opened, so a model's study would be verified.
        assert "SUCCESS, and its numbers are exploratory" in call("start_study", **BY_SEX)
        assert "344 rows" in call("open_table", table="penguins", view="all")
        drawn = call.result(
            "run_code",
            code="import matplotlib.pyplot as plt, pandas as pd\n"
            "mass = pd.read_csv('inputs/penguins.csv').body_mass_g\n"
            "plt.hist(mass)\nkeep('mean', mass.mean())",
        )
        assert [block.mime_type for block in drawn.content if block.type == "image"] == ["image/png"]
        assert (conversation(agent)["status"], conversation(agent)["client"]) == ("PAUSED", "assistant")
        assert "Correct these" in call("answer", is_error=True, text="{{nothing}}")
        answer = json.loads(call("answer", text="By {{sexes.contrasts.0.effect}}, around {{mean}}."))

        table = pd.read_csv(PENGUINS)
        means, (effect, mean) = table.groupby("sex").body_mass_g.mean(), answer["findings"]
        assert abs(effect["value"]) == pytest.approx(means["male"] - means["female"])
        assert effect["grade"] == "exploratory" and "assistant chose" in effect["reason"]
        assert "may have read the file itself" in effect["reason"]
        assert (mean["grade"], mean["value"]) == ("reproduced", pytest.approx(table.body_mass_g.mean()))
        plan = conversation(agent)
        assert (plan["status"], plan["request"], len(plan["attachments"])) == (
            "SUCCESS",
            "Do the sexes differ in mass?",
            1,
        )
        assert plan["answer"]["text"] == answer["text"] and agent.items(plan, "model-calls") == []
        assert b"MCP client assistant" in agent.artifact(plan, "report.md")
        assert b"may have read the file itself" in agent.artifact(plan["run_id"], "report.md")

        # The next call outlasts the runtime, and finds the kernel's variables.
        agent("stop")
        assert "344" in call("run_code", code="len(mass)")
    eventually(lambda: conversation(agent)["status"] == "SUCCESS")


def test_the_user_approves_or_turns_down_each_contract_in_the_control_room(agent):
    with connected(agent, "--ask", mode="legacy") as call:
        assert "awaits approval" in call("start_study", is_error=True, **BY_SEX)
        plan = conversation(agent)["plan_id"]
        assert "BUSY" in call("run_code", is_error=True, code="1")
        assert "BUSY" in call("attach", is_error=True, files=[str(PENGUINS)])
        agent.api("POST", f"/plans/{plan}/messages", {"text": "Leave out the Gentoos."})
        told = call("wait")
        assert "not approved" in told and "Leave out the Gentoos." in told

        call("start_study", is_error=True, **BY_SEX)
        assert "CANCELLED" in call("wait", is_error=True, give_up=True) and agent("runs")["items"] == []
        call("start_study", is_error=True, **BY_SEX)
        agent.api("POST", f"/plans/{plan}/approve", {"sha256": conversation(agent)["draft"]["sha256"]})
        assert "sexes is SUCCESS" in call("wait")
        assert call("wait") == "No call is under way."
    assert [it["run_id"] is not None for it in entries(agent, plan, "tool")] == [False, False, True]


def test_a_call_that_the_client_gives_up_on_goes_on_and_wait_has_its_result(agent):
    code, progress = f"{gate(agent)}print('through')", []

    async def hear(_progress, _total, message):
        progress.append(message)

    with connected(agent) as call:
        calling = call.portal.start_task_soon(call.client.call_tool, "run_code", {"code": code}, None, hear)
        eventually(lambda: "Running code" in progress)
        calling.cancel()
        assert "BUSY" in call("run_code", is_error=True, code="1")
        open_gate(agent)
        assert "through" in call("wait")

        assert "Which dose?" in call("ask_user", is_error=True, question="Which dose?")
        plan = conversation(agent)
        agent.api("POST", f"/plans/{plan['plan_id']}/answer", {"question": plan["question"]["id"], "text": "The low"})
        assert call("wait") == "The low"


def test_a_call_approves_no_spending_and_no_package(agent, provider):
    agent.use(provider)
    with connected(agent) as call:
        search = prediction(holdout={"input": str(PENGUINS)})
        assert "at your cost" in call("start_study", is_error=True, name="mass", contract=search)
        call("wait", is_error=True, give_up=True)
        assert "install xgboost" in call("run_code", is_error=True, code="1", packages=["xgboost"])
    assert provider.requests == [] and agent("runs")["items"] == []


def test_a_client_gets_only_what_the_folders_and_the_privacy_settings_allow(agent):
    table = agent.write("shared/doses.csv", "site,dose\nZanzibar,1.5\nZanzibar,2.5\nOslo,4\n")
    hidden, outside = agent.write("shared/.tokens/notes.txt", "secret"), agent.write("notes.txt", "secret")
    (table.parent / "link.txt").symlink_to(outside)
    agent("privacy", "--sample-rows", "off")
    with connected(agent, "--folder", table.parent) as call:
        for path in (hidden, outside, table.parent / "link.txt"):
            assert "PATH_REJECTED" in call("read", is_error=True, file=str(path))
        assert "missing.csv" in call("attach", is_error=True, files=["missing.csv"])
        assert "files" in call("attach", is_error=True)
        with pytest.raises(MCPError, match="no tool"):
            call("use_connector")
        told = call("open_table", table="shared/doses.csv", view="all")
        assert "3 rows" in told and "withhold" in told and "Zanzibar" not in told
        agent("privacy", "--sample-rows", "on")
        assert "Zanzibar" in call("open_table", table=str(table), view="all")
    assert [it["name"] for it in conversation(agent)["attachments"]] == ["doses.csv"]
