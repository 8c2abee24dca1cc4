"""Packages come from the mirror that the user has set for pip. The scripted provider stands in for an empty one."""

import os
import shutil
from pathlib import Path

import pytest

from harness import failure_code
from studies import quick_run


@pytest.fixture
def install(agent, provider):
    """Builds an environment with uv at hand, and gives the folders of the mirror that were asked, and the failure."""
    tools = Path(agent("config", "paths")["cache"], "tools")
    if not list(tools.glob("uv-*")):
        quick_run(agent)
        agent("stop")
    shutil.copytree(tools, agent.folder / "cache/tools", copy_function=os.symlink)

    def install(**variables):
        agent.env = {name: value for name, value in agent.env.items() if not name.startswith(("PIP_", "UV_"))}
        agent.env |= {"SCIENTIFIC_AGENT_CACHE_DIR": str(agent.folder / "cache"), "XDG_CONFIG_HOME": str(agent.folder)}
        # Whatever would go to PyPI ends here too.
        agent.env |= {"https_proxy": f"http://127.0.0.1:{provider.port}", "no_proxy": "127.0.0.1"}
        state = agent.run_script("pass", status=1, env=variables)
        assert failure_code(state) == "ENVIRONMENT_UNAVAILABLE"
        return {lookup.path.split("/")[1] for lookup in provider.lookups}, state["current_terminal_failure"]["message"]

    return install


@pytest.fixture
def mirror(agent, provider):
    address = f"http://127.0.0.1:{provider.port}"
    settings = f"[install]\nindex_url = {address}/file\n# A remark\n[global]\nindex-url = {address}/overridden\n"
    agent.write("pip/pip.conf", settings)
    return address


def test_pips_file_names_the_mirrors(agent, install, mirror):
    with (agent.folder / "pip/pip.conf").open("a") as file:
        file.write(f"extra-index-url =\n    {mirror}/second\n    {mirror}/third\n")
    assert install()[0] == {"file", "second", "third"}


def test_pips_variable_goes_before_its_file_and_its_password_is_not_shown(install, mirror, provider):
    asked, message = install(PIP_INDEX_URL=f"{mirror.replace('//', '//me:hush@')}/variable")
    assert asked == {"variable"} and "hush" not in message
    assert any("authorization" in lookup.headers for lookup in provider.lookups)


def test_uvs_own_settings_go_first(agent, install, mirror):
    agent.write("uv/uv.toml", f'[[index]]\nurl = "{mirror}/own"\ndefault = true\n')
    assert install()[0] == {"own"}


def test_with_no_index_only_the_named_wheels_are_looked_for(install, mirror):
    assert install(PIP_NO_INDEX="yes", PIP_FIND_LINKS=f"{mirror}/wheels/")[0] == {"wheels"}
