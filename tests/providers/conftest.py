import json
import os
import socket

import pytest
from services import PrivateAuthority, Services

from benchmarking import law
from harness import PENGUINS, Agent, eventually

DESKTOP_AND_NETWORK = ("_PROXY", "SSL_CERT_", "DBUS_", "XDG_CURRENT_DESKTOP", "DISPLAY", "GNOME_KEYRING")


@pytest.fixture
def services(tmp_path_factory):
    """Keeps this machine's own keyring, proxies and desktop out of the test. The path is short, for the bus's sake."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not any(part in name.upper() for part in DESKTOP_AND_NETWORK)
    }
    with Services(tmp_path_factory.mktemp("desk"), environment) as services:
        yield services


@pytest.fixture
def user(agent, services):
    """The agent, in the desktop session of `services`."""
    agent.env = services.environment | {"XDG_CURRENT_DESKTOP": ""}
    return agent


@pytest.fixture(scope="session")
def shared_agent(tmp_path_factory):
    agent = Agent(tmp_path_factory.mktemp("shared"))
    yield agent
    agent.close()


@pytest.fixture
def probe(shared_agent, provider):
    """Tests settings without saving them, so that many tests can share one runtime."""

    def probe(**settings):
        draft = {"name": "lab", "format": "chat_completions", "base_url": provider.url, "model": "scripted"}
        return shared_agent.api("POST", "/provider-setup/test", draft | settings)

    return probe


@pytest.fixture
def start_plan(agent):
    def start_plan():
        table = agent.api("POST", "/attachments/from-path", {"path": str(PENGUINS)})["id"]
        return agent.api("POST", "/plans", {"request": "Predict body mass", "attachments": [table]})["plan_id"]

    return start_plan


def first_call(agent, log):
    record = agent.items(log, "model-calls")[0]
    detail = agent.get(f"/runs/{log}/model-calls/{record['id']}")
    code = record["failure"] and record["failure"]["code"]
    return record | {"plan": log, "answer": detail["answer"], "code": code, **detail["transcript"]}


@pytest.fixture
def call(agent, start_plan):
    """Takes a conversation's first turn. Gives the call's record, with `plan`, `answer`, `exchanges` and `code`."""

    def call(plan=None):
        plan = plan or start_plan()
        eventually(lambda: agent.get(f"/plans/{plan}/state")["status"] not in ("QUEUED", "RUNNING"))
        return first_call(agent, plan)

    return call


@pytest.fixture
def script_call(agent):
    """The same of a search's first call, which asks for JSON in a schema."""

    def script_call():
        contract = law(agent, search={"candidates": 1}, inputs={"data": "law.csv"})
        run = agent("run", agent.write("contract.json", json.dumps(contract)), "--detach")["run_id"]
        eventually(lambda: [it for it in agent.items(run, "model-calls") if it["status"] != "running"])
        agent("cancel", run, status=None)
        return first_call(agent, run)

    return script_call


@pytest.fixture
def closed_port():
    """Bound, so that nothing else can take it, but not listening."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def authority(tmp_path):
    return PrivateAuthority(tmp_path)
