"""The real Codex CLI, which CODEX names, pointed at the scripted provider."""

import json
import os

import pytest

from scripted_provider import Reply, error_body

KEY = "sk-scripted-key-for-codex"


@pytest.fixture
def add_codex(user, services):
    user.env |= {"CODEX_HOME": str(services.folder), "LAB_KEY": KEY}
    return lambda *options: user(
        "provider", "add", "codex", "--preset", "codex", "--command", os.environ["CODEX"], *options
    )


def test_its_state_and_its_models(user, add_codex):
    add_codex()
    state = user.api("POST", "/provider-setup/codex", {"command": os.environ["CODEX"]})
    assert (state["version"], state["logged_in"]) == ("0.177.4", False)
    assert user("provider", "test", "codex", status=1)["code"] == "CREDENTIAL_NOT_FOUND"
    assert "gpt-5.5" in user("provider", "models", "codex")["items"]


def test_no_model_is_offered_a_tool(user, provider, add_codex):
    provider.key = KEY
    add_codex("--base-url", provider.url, "--auth-env", "LAB_KEY")
    for model in ["", "scripted", *user("provider", "models", "codex")["items"]]:
        user("provider", "edit", "codex", "--model", model)
        assert user("provider", "test", "codex")["schema_enforced"]
        request = provider.requests[-4]
        assert request.body["model"] == model or not model
        assert not request.body.get("tools") and {item["type"] for item in request.body["input"]} == {"message"}
        assert len(json.dumps(request.body)) < 4000


def test_a_turn_is_one_action_and_a_picture_reaches_the_model(user, provider, add_codex):
    add_codex("--base-url", provider.url, "--model", "gpt-5.5")
    test = user("provider", "test", "codex")
    assert test["calls_tools"] and "read its result" in test["stages"][-1]["message"]
    first, second = provider.requests[2:]
    assert (first.tool_mode, first.mode, provider.refusals) == ("json_action", "json_schema", [])
    assert [picture[:4] for picture in second.pictures] == [b"\x89PNG"]
    print(second.text)


def test_the_effort_reaches_the_server(user, provider, add_codex):
    add_codex("--base-url", provider.url, "--model", "gpt-5.5", "--reasoning-effort", "xhigh")
    user("provider", "test", "codex")
    assert provider.requests[-1].body["reasoning"]["effort"] == "xhigh"


def test_a_turn_is_repaired_and_counted(provider, add_codex, call):
    add_codex("--base-url", provider.url)
    provider.queue("not json")
    record = call()
    assert (record["code"], record["repairs"], record["tokens"]["input"]) == (None, 1, 200)


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ({"status": 401, "body": error_body(f"Incorrect API key provided: {KEY}")}, "PROVIDER_AUTH"),
        ({"status": 400, "body": error_body("bad schema")}, "PROVIDER_ERROR"),
        ({"status": 404, "body": error_body("The model does not exist", code="model_not_found")}, "MODEL_NOT_FOUND"),
        ({"status": 429, "body": error_body("No credit", "insufficient_quota")}, "PROVIDER_QUOTA"),
        ({"status": 429}, "PROVIDER_RATE_LIMITED"),
        ({"answer": "{", "ending": "cut"}, "STREAM_INCOMPLETE"),
        ({"answer": "{", "ending": "truncated"}, "OUTPUT_TRUNCATED"),
    ],
)
def test_failures_get_their_codes(user, provider, add_codex, reply, code):
    add_codex("--base-url", provider.url, "--auth-env", "LAB_KEY")
    provider.respond = lambda _: Reply(**reply)
    test = user("provider", "test", "codex", status=1)
    assert test["code"] == code and KEY not in json.dumps(test), test["message"]


def test_a_server_that_is_down(user, add_codex, closed_port):
    add_codex("--base-url", f"http://127.0.0.1:{closed_port}/v1", "--timeout-seconds", 100)
    test = user("provider", "test", "codex", status=1)
    assert test["code"] == "PROVIDER_UNREACHABLE", test["message"]
