import pytest

from harness import Agent
from scripted_provider import ScriptedProvider


@pytest.fixture
def agent(tmp_path):
    agent = Agent(tmp_path)
    yield agent
    agent.close()


@pytest.fixture
def provider():
    with ScriptedProvider() as provider:
        yield provider
