"""Adding providers, listing their models, and Codex CLI replayed from recordings."""

import json
import os
import sys
from pathlib import Path

import pytest

from harness import eventually

CAPTURES = Path(__file__).parent / "captures"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"format": "anthropic_messages", "structured": "json_object"}, "no json_object mode"),
        ({"base_url": "localhost:1/v1"}, "http://"),
        ({"base_url": "http://ada:secret@127.0.0.1:1/v1"}, "password"),
        ({"base_url": "http://127.0.0.1:1/v1?key=secret"}, "query"),
        ({"model": " "}, "needs a model"),
        ({"timeout_seconds": 0}, "timeout_seconds"),
        ({"monthly_cap_usd": -1}, "zero or more"),
        ({"format": "anthropic_messages", "reasoning_effort": "none"}, "no effort below low"),
        ({"headers": {"X-Api-Key": "secret"}}, "credential"),
        ({"headers": {"x-gateway": "Bearer secret"}}, "credential"),
        ({"headers": {"Host": "secret"}}, "the runtime sets"),
        ({"headers": {"x-team": "a\r\nsecret: b"}}, "does not allow"),
    ],
)
def test_settings_that_cannot_work_are_refused_when_saved(shared_agent, settings, cause):
    draft = {"name": "lab", "format": "responses", "base_url": "http://127.0.0.1:1/v1", "model": "m"} | settings
    refusal = shared_agent.api("PUT", "/providers/lab", draft, status=400)["error"]
    assert cause in refusal["message"] and "secret" not in json.dumps(refusal)
    assert shared_agent.get("/providers")["items"] == []


def test_a_preset_fills_in_what_the_options_leave_out(agent, provider):
    pasted = f" {provider.url}/chat/completions/ "
    added = agent("provider", "add", "Lab 2", "--preset", "deepseek", "--base-url", pasted, "--model", "scripted")
    assert (added["format"], added["structured"], added["base_url"]) == (
        "chat_completions",
        "json_object",
        provider.url,
    )
    report = agent.plain("provider", "test", "Lab 2")
    assert report.returncode == 0 and "does not enforce the schema" in report.stdout


def test_models_are_listed_live_over_all_pages(agent, provider, closed_port):
    provider.models = [f"model-{number:02}" for number in range(45)]
    agent("provider", "add", "lab", "--format", "anthropic_messages", "--base-url", provider.url, "--model", "m")
    assert provider.lookups == []
    assert agent("provider", "models", "lab")["items"] == provider.models
    assert 'does not list "m"' in agent("provider", "test", "lab")["stages"][5]["message"]

    found = agent("provider", "discover", "--port", provider.port, "--port", closed_port)["items"]
    assert [(server["base_url"], server["models"]) for server in found] == [(provider.url, provider.models)]


@pytest.fixture
def codex(user):
    """Stands in for Codex CLI: it prints `replay.jsonl`, and is logged in while that file exists."""
    program = user.write(
        "codex",
        f"""\
        #!{sys.executable}
        import json, os, pathlib, subprocess, sys
        here = pathlib.Path(__file__).parent
        replay = here / "replay.jsonl"
        if sys.argv[1] == "--version":
            print("codex-cli 0.177.4")
        elif sys.argv[1] == "login":
            print((here / "login").read_text() if (here / "login").exists() else "ChatGPT", file=sys.stderr)
            sys.exit(0 if replay.exists() else "Not logged in")
        elif sys.argv[1] == "exec":
            (here / "given.json").write_text(json.dumps({{"arguments": sys.argv, "stdin": sys.stdin.read()}}))
            if not replay.read_text():
                child = subprocess.Popen(["sleep", "600"])
                (here / "child").write_text(str(child.pid))
                child.wait()
            print(replay.read_text())
        """,
    )
    program.chmod(0o755)
    user("provider", "add", "codex", "--format", "codex_cli", "--command", "./codex")

    def replay(name):
        recorded = (CAPTURES / f"codex-exec-{name}.jsonl").read_text()
        user.write("replay.jsonl", recorded.replace('{\\"n\\":5}', '{\\"city_zq\\":\\"Paris\\",\\"n\\":5}'))
        return user("provider", "test", "codex", status=None)

    return replay


def test_codex_shows_its_state_and_runs_without_tools(user, codex):
    state = {"command": str(user.folder / "codex")}
    assert user("provider", "test", "codex", status=1)["code"] == "CREDENTIAL_NOT_FOUND"
    assert not user.api("POST", "/provider-setup/codex", state)["logged_in"]
    assert codex("ok")["ok"]
    found = user.api("POST", "/provider-setup/codex", state)
    assert (found["path"], found["version"], found["logged_in"]) == (state["command"], "0.177.4", True)

    given = json.loads((user.folder / "given.json").read_text())
    for part in ("--disable shell_tool", 'web_search="disabled"', "--sandbox read-only", "--output-schema"):
        assert part in " ".join(given["arguments"])
    assert "Weigh the sample" in given["stdin"]
    assert user.api("POST", "/provider-setup/codex", {"command": str(user.folder / "nonesuch")})["path"] is None


def test_codex_is_free_only_with_a_subscription(user, codex):
    codex("ok")
    user.write("login", "Logged in using an API key")
    user("provider", "edit", "codex", "--reasoning-effort", "high")
    codex("ok")
    total = user("usage")["total"]
    assert (total["free_calls"], total["assumed_calls"]) == (3, 3)
    assert 'model_reasoning_effort="high"' in json.loads((user.folder / "given.json").read_text())["arguments"]


def test_codex_is_judged_by_its_turn_and_its_answer(codex):
    assert codex("cut")["ok"]
    assert codex("badjson")["code"] == "STRUCTURED_OUTPUT_INVALID"
    failed = codex("http400")
    assert failed["code"] == "PROVIDER_ERROR" and failed["message"].endswith("bad schema")


def test_a_codex_that_is_too_slow_ends_with_its_children(user, codex):
    user.write("replay.jsonl", "")
    # Time enough for a busy machine to start the child.
    user("provider", "edit", "codex", "--timeout-seconds", 8)
    assert user("provider", "test", "codex", status=1)["code"] == "PROVIDER_TIMEOUT"
    child = (user.folder / "child").read_text()
    eventually(lambda: not os.path.exists(f"/proc/{child}/cwd"))
