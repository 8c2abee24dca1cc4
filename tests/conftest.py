import os

import pytest

from harness import Agent
from providers.services import Services
from scripted_provider import ScriptedProvider


@pytest.fixture
def agent(tmp_path):
    agent = Agent(tmp_path)
    yield agent
    agent.close()


@pytest.fixture
def other(tmp_path):
    """With a second data directory."""
    (tmp_path / "other").mkdir()
    agent = Agent(tmp_path / "other")
    yield agent
    agent.close()


@pytest.fixture
def provider():
    with ScriptedProvider() as provider:
        yield provider


@pytest.fixture
def desktop(agent, tmp_path_factory):
    """A session with a bus of its own."""
    with Services(tmp_path_factory.mktemp("home"), agent.env) as services:
        services.bus()
        # The session has a home of its own, where Python environments are not to be built again.
        cache = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
        services.environment.setdefault("SCIENTIFIC_AGENT_CACHE_DIR", f"{cache}/scientific-agent")
        yield services
