"""Each format and mode on the wire, against the scripted provider and against recordings of llama.cpp."""

from pathlib import Path

import pytest

from scripted_provider import Reply, error_body

CAPTURES = Path(__file__).parent / "captures"
FORMATS = ["chat_completions", "responses", "anthropic_messages"]
MODES = [
    (format, mode)
    for format in FORMATS
    for mode in ["json_schema", "tool_call", "json_object"]
    if (format, mode) != ("anthropic_messages", "json_object")
]
ANSWER = '{"city_zq": "Paris", "n": 5}'


def stages(test):
    return {stage["name"]: stage["status"] for stage in test["stages"]}


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize(("format", "mode"), MODES)
def test_each_format_answers_in_each_mode(probe, provider, format, mode, streams):
    provider.queue(Reply({"city_zq": "Zürich 🏔", "n": 6}, stream=streams))
    test = probe(format=format, structured=mode)
    assert test["ok"], test
    assert test["schema_enforced"] == (mode != "json_object")
    request = provider.requests[0]
    assert (request.format, request.mode, request.body["stream"]) == (format, mode, True)
    assert request.schema["required"] == ["city_zq", "n"]
    assert "temperature" not in request.body
    assert ("json" in request.text.lower()) == (mode == "json_object")
    assert request.body.get("store") is (False if format == "responses" else None)
    assert ("anthropic-version" in request.headers) == (format == "anthropic_messages")


def test_stages_come_in_order_each_with_its_time(probe):
    test = probe()
    assert list(stages(test).items()) == [
        ("credential", "passed"),
        ("proxy", "passed"),
        ("connection", "passed"),
        ("tls", "skipped"),
        ("authentication", "passed"),
        ("model", "passed"),
        ("structured_output", "passed"),
        ("tools", "passed"),
    ]
    assert all(isinstance(stage["ms"], int) and stage["message"] for stage in test["stages"])


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{ANSWER}\n```",
        f"```\n{ANSWER}\n```",
        f'<think>Perhaps {{"n": 1}}?</think>\n{ANSWER}',
        f"So {{it}} is Paris.</think>{ANSWER}",
        f"Here {{it}} is:\n```json\n{ANSWER}\n```\nAnything else?",
        '```json\n{"city_zq": "a ``` and a </think> inside", "n": 5}\n```',
    ],
)
def test_wrappers_are_stripped_and_show_that_nothing_is_enforced(probe, provider, text):
    provider.queue(text)
    test = probe()
    assert (test["ok"], test["schema_enforced"]) == (True, False)


@pytest.mark.parametrize(
    "text", ["", "   ", f"<think>{ANSWER}", f"{ANSWER}\n{ANSWER}", '{"city_zq": "Paris", "n": "5"}']
)
def test_what_is_no_answer_is_not_taken_for_one(probe, provider, text):
    provider.respond = lambda _: text
    test = probe()
    assert (test["code"], test["suggestion"]) == ("STRUCTURED_OUTPUT_INVALID", None)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("ending", "streams", "code"),
    [
        ("truncated", True, "OUTPUT_TRUNCATED"),
        ("truncated", False, "OUTPUT_TRUNCATED"),
        ("refused", True, "OUTPUT_REFUSED"),
        ("refused", False, "OUTPUT_REFUSED"),
        ("error", True, "PROVIDER_ERROR"),
        ("error", False, "PROVIDER_ERROR"),
        ("cut", True, "STREAM_INCOMPLETE"),
    ],
)
def test_a_reply_that_ends_badly_is_no_answer_though_it_parses(probe, provider, format, ending, streams, code):
    provider.queue(Reply(ANSWER, ending=ending, stream=streams))
    assert probe(format=format)["code"] == code


def test_output_that_anthropic_disowns_is_discarded(probe, provider):
    disowned = {"content": [{"type": "text", "text": ANSWER}], "stop_reason": "schema_enforcement_failed"}
    provider.queue(Reply(body=disowned))
    assert probe(format="anthropic_messages")["code"] == "STRUCTURED_OUTPUT_INVALID"


def test_a_stream_may_have_comments_unknown_events_and_no_last_blank_line(probe, provider):
    text = '{"choices": [{"delta": {"content": "{\\"city_zq\\": \\"\\", \\"n\\": 5}"}}]}'
    stream = f': PROCESSING\r\n\r\ndata: {{"new": 1}}\r\n\r\ndata: {text}\r\n\r\ndata: [DONE]'
    provider.queue(Reply(body=stream, headers={"content-type": "text/event-stream; charset=utf-8"}))
    assert probe()["ok"]


@pytest.mark.parametrize(
    ("status", "body", "code", "stage"),
    [
        (401, error_body("Bad key"), "PROVIDER_AUTH", "authentication"),
        (403, "Forbidden", "PROVIDER_AUTH", "authentication"),
        (400, [{"error": {"code": 400, "message": "API key not valid."}}], "PROVIDER_AUTH", "authentication"),
        (402, error_body("No credit", "billing_error"), "PROVIDER_QUOTA", "model"),
        (429, error_body("You exceeded your quota", "insufficient_quota"), "PROVIDER_QUOTA", "model"),
        (429, error_body("Stop", code="project_spend_limit_exceeded"), "PROVIDER_QUOTA", "model"),
        (429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, "PROVIDER_QUOTA", "model"),
        (429, error_body("Slow down", "rate_limit_error"), "PROVIDER_RATE_LIMITED", "model"),
        (404, error_body("model: nonesuch", "not_found_error"), "MODEL_NOT_FOUND", "model"),
        (400, {"error": "Model nonesuch not found"}, "MODEL_NOT_FOUND", "model"),
        (400, error_body("Too long", code="context_length_exceeded"), "CONTEXT_TOO_LONG", "model"),
        (400, error_body("prompt is too long: 250000 tokens > 200000 maximum"), "CONTEXT_TOO_LONG", "model"),
        (404, "Not Found", "PROVIDER_ERROR", "model"),
        (504, "", "PROVIDER_TIMEOUT", "model"),
        (529, error_body("Overloaded", "overloaded_error"), "PROVIDER_ERROR", "model"),
        (200, {"error": {"code": 402, "message": "No credit"}}, "PROVIDER_QUOTA", "model"),
        (200, "<html>Sign in to the campus network</html>", "PROVIDER_ERROR", "model"),
        (200, b"\xff\x00[", "PROVIDER_ERROR", "model"),
    ],
)
def test_errors_get_their_codes_and_stages(probe, provider, status, body, code, stage):
    provider.queue(Reply(status=status, body=body))
    test = probe()
    assert (test["ok"], test["code"], stages(test)[stage]) == (False, code, "failed")
    assert test["message"] and test["hint"]


@pytest.mark.parametrize("reply", [{"silent": True}, {"held": True}])
def test_a_slow_server_is_not_called_unreachable(probe, provider, reply):
    provider.queue(Reply(ANSWER, **reply))
    test = probe(timeout_seconds=1)
    assert (test["code"], stages(test)["proxy"]) == ("PROVIDER_TIMEOUT", "passed")


@pytest.mark.parametrize(
    ("format", "works", "refuses"),
    [
        ("responses", ("responses", "tool_call"), False),
        ("anthropic_messages", ("chat_completions", "json_schema"), False),
        ("chat_completions", ("chat_completions", "json_object"), True),
    ],
)
def test_the_mode_that_works_is_offered(probe, provider, format, works, refuses):
    otherwise = Reply(status=400) if refuses else Reply("Paris.", ignore_tools=True)
    provider.respond = lambda request: None if (request.format, request.mode) == works else otherwise
    test = probe(format=format)
    assert (test["ok"], stages(test)["structured_output"]) == (False, "failed")
    assert test["suggestion"] == {"format": works[0], "structured": works[1]}
    assert probe(**test["suggestion"])["ok"]


def test_prose_that_runs_on_to_the_limit_still_gets_an_offer(probe, provider):
    provider.queue(Reply("Paris, which", ending="truncated"))
    assert probe()["suggestion"] == {"format": "chat_completions", "structured": "tool_call"}


def test_a_model_that_refuses_a_forced_tool_is_asked_without_force(probe, provider):
    provider.queue(Reply(status=400, body=error_body("tool_choice: type tool is not supported for this model")))
    assert probe(format="anthropic_messages", structured="tool_call")["ok"]
    assert [request.body["tool_choice"]["type"] for request in provider.requests[:2]] == ["tool", "auto"]


def test_a_reasoning_model_gets_the_newer_name_of_the_limit(probe, provider):
    objection = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    provider.queue(Reply(status=400, body=error_body(objection)))
    assert probe(max_output_tokens=777)["ok"]
    assert (provider.requests[0].body["max_tokens"], provider.requests[1].body["max_completion_tokens"]) == (777, 777)


INVALID = "STRUCTURED_OUTPUT_INVALID"
RECORDED = {
    "chat-json_object": INVALID,
    "chat-json_schema": None,
    "chat-json_schema-stream": None,
    "chat-tool-named": INVALID,
    "chat-truncated": "OUTPUT_TRUNCATED",
    "error-401": "PROVIDER_AUTH",
    "error-401-messages": "PROVIDER_AUTH",
    "error-bad-json": "PROVIDER_ERROR",
    "error-bad-schema": "PROVIDER_ERROR",
    "error-context": "CONTEXT_TOO_LONG",
    "messages-json_schema": INVALID,
    "messages-json_schema-stream": INVALID,
    "messages-truncated": "OUTPUT_TRUNCATED",
    "responses-json_schema": INVALID,
    "responses-json_schema-stream": INVALID,
    "responses-tool-required": INVALID,
    # It says "completed", with as many tokens as the limit of 3.
    "responses-truncated": "OUTPUT_TRUNCATED",
    "tmpl-chat-json_object-prompted": INVALID,
    "tmpl-chat-tool-required": None,
    "tmpl-chat-tool-required-stream": None,
    "tmpl-messages-tool-named": None,
    "tmpl-messages-tool-named-stream": None,
    "tmpl-responses-tool-required": None,
    "tmpl-responses-tool-required-stream": None,
}


@pytest.mark.parametrize(("name", "code"), RECORDED.items())
def test_recordings_of_llama_cpp(probe, provider, name, code):
    head, body = (CAPTURES / f"{name}.response.txt").read_text().split("\n\n", 1)
    status, *lines = head.splitlines()
    headers = dict(line.split(": ") for line in lines if line.startswith("Content-Type"))
    provider.respond = lambda _: Reply(status=int(status.split()[1]), body=body, headers=headers)
    test = probe(
        format=next((format for format in FORMATS if format.split("_")[-1] in name), "chat_completions"),
        structured="tool_call" if "tool" in name else "json_object" if "object" in name else "json_schema",
        max_output_tokens=3 if "truncated" in name else None,
    )
    assert test.get("code") == code, test
