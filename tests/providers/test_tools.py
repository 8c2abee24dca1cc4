"""The tool call of Test connection, the settings that bear on it, and the scripted provider's own rules."""

import json
import urllib.error
import urllib.request

import pytest

from harness import LOOPBACK
from scripted_provider import Call, Reply, Turn

SERVICES = [
    ("chat_completions", "gemini-3"),
    ("chat_completions", "deepseek-v4"),
    ("chat_completions", "anthropic/claude-opus-5"),
    ("responses", "gpt-5.5"),
    ("anthropic_messages", "claude-opus-5"),
]


def tool_stage(test):
    return next(stage for stage in test["stages"] if stage["name"] == "tools")


@pytest.mark.parametrize(("format", "model"), SERVICES)
def test_the_model_calls_a_tool_and_gets_its_result_with_a_picture(probe, provider, format, model):
    provider.queue(Turn("Twice.", Call("weigh", {"sample": "K7"}), Call("weigh", {"sample": "K7"})), Turn("4,172 g."))
    test = probe(format=format, model=model)
    assert (test["ok"], test["calls_tools"], provider.refusals, len(provider.requests)) == (True, True, [], 4)
    assert "read its result" in tool_stage(test)["message"] and "takes pictures" in tool_stage(test)["message"]
    second = provider.requests[-1]
    [turn] = [message for message in second.messages if message.role == "assistant"]
    assert turn.reasoning and len(turn.calls) == 2 and list(second.tools) == ["weigh", "order"]
    assert [picture[:4] for picture in second.pictures] == [b"\x89PNG"] * 2


def test_it_tells_what_the_server_refuses(probe, provider):
    provider.takes_tools = provider.takes_pictures = False
    test = probe()
    assert (test["ok"], test["calls_tools"], test["suggestion"]) == (True, True, None)
    for words in ("one JSON action", "does not support tools", "read its result", "a note in place of a picture"):
        assert words in tool_stage(test)["message"]
    test = probe(tool_mode="native")
    assert (test["code"], tool_stage(test)["status"]) == ("PROVIDER_ERROR", "failed")


def test_a_server_that_refuses_every_result_fails(probe, provider):
    provider.respond = lambda request: Reply(status=400) if "4172" in request.text else None
    test = probe()
    assert (test["ok"], test["calls_tools"], tool_stage(test)["status"]) == (False, None, "failed")


def test_a_model_that_calls_nothing_is_offered_json_actions(agent, provider):
    agent.use(provider)
    provider.respond = lambda request: "I have no scales." if request.tool_mode == "native" else None
    report = agent.plain("provider", "test", "scripted").stdout
    assert "calls no tools" in report and "provider edit scripted --tool-mode json_action" in report

    options = ["--tool-mode", "json_action", "--vision", "off", "--context-tokens", 4096]
    edited = agent("provider", "edit", "scripted", *options)
    assert [edited[name] for name in ("tool_mode", "vision", "context_tokens")] == ["json_action", False, 4096]
    provider.reset()
    assert agent("provider", "test", "scripted")["calls_tools"]
    assert [(it.tool_mode, it.pictures) for it in provider.requests[2:]] == [("json_action", [])] * 2
    unset = agent(
        "provider", "edit", "scripted", "--unset", "tool-mode", "--unset", "vision", "--unset", "context-tokens"
    )
    assert [unset[name] for name in ("tool_mode", "vision", "context_tokens")] == [None] * 3
    refused = agent.refused("provider", "add", "codex", "--preset", "codex", "--tool-mode", "native")
    assert "cannot be given tools" in refused["message"]


def test_a_key_that_a_turn_repeats_is_not_passed_on(probe, provider):
    key = "sk-a-key-that-the-model-repeats"
    provider.queue(Turn(f"It is {key}.", Call("weigh", {"sample": key})))
    assert probe(format="anthropic_messages", api_key=key)["calls_tools"]
    assert key not in json.dumps(provider.requests[-1].body)


def without(value, is_unwanted):
    """The JSON value, less each item and each field that is unwanted."""
    if isinstance(value, list):
        return [without(item, is_unwanted) for item in value if not is_unwanted(None, item)]
    if isinstance(value, dict):
        return {name: without(item, is_unwanted) for name, item in value.items() if not is_unwanted(name, item)}
    return value


def dropping(*kinds):
    def is_unwanted(name, item):
        return name in kinds or (isinstance(item, dict) and not name and item.get("type", item.get("role")) in kinds)

    return lambda body: without(body, is_unwanted)


SPOILERS = {
    "No tool call found": dropping("tool_calls", "function_call", "tool_use"),
    "No result found": dropping("tool", "function_call_output", "tool_result"),
    "reasoning|thought_signature": dropping(
        "reasoning_content", "reasoning_details", "extra_content", "reasoning", "thinking"
    ),
    "Invalid `signature`": lambda body: json.loads(json.dumps(body).replace("signature-", "x").replace("Thought", "x")),
}


@pytest.mark.parametrize(("format", "model"), SERVICES)
def test_the_scripted_provider_refuses_a_spoilt_history(probe, provider, format, model):
    provider.queue(Turn("Let me see.", Call("weigh", {"sample": "K7"})))
    probe(format=format, model=model)
    sent = provider.requests[-1]
    for objection, spoil in SPOILERS.items():
        url, body = provider.url.removesuffix("/v1") + sent.path, json.dumps(spoil(sent.body)).encode()
        with pytest.raises(urllib.error.HTTPError) as refusal:
            LOOPBACK.open(urllib.request.Request(url, body))
        said = json.load(refusal.value)["error"]["message"]
        assert any(words in said for words in objection.split("|")), said
