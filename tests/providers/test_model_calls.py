"""A call within a study: retries, repairs, fallbacks, limits and what is recorded of it."""

import json
import time

import pytest

from benchmarking import WRONG
from harness import eventually
from scripted_provider import Reply, ScriptedProvider, Turn, error_body, unscripted

AT_ONCE = {"retry-after-ms": "1"}


def add(agent, name, provider, *options):
    connection = ["--format", "chat_completions", "--base-url", provider.url, "--model", "scripted"]
    return agent("provider", "add", name, *connection, *options)


@pytest.mark.parametrize("format", ["chat_completions", "responses", "anthropic_messages"])
def test_a_call_records_its_exact_exchange_and_its_counts(agent, provider, call, format):
    agent("provider", "add", "lab", "--format", format, "--base-url", provider.url, "--model", "scripted")
    provider.respond = lambda request: Reply(unscripted(request), usage=(1000, 50, 400))
    record = call()
    assert [record[name] for name in ("route", "provider", "model", "attempts", "repairs", "fallback", "code")] == [
        *("reasoning", "lab", "scripted"),
        *(1, 0, False, None),
    ]
    assert record["tokens"] == {"input": 1000, "output": 50, "cached": 400, "reasoning": 0}
    assert (record["cost_usd"], record["charges"][0]["pricing"]) == (0, "free")
    [exchange] = record["exchanges"]
    assert exchange["request"] == provider.requests[0].body
    assert exchange["reply"].startswith(("data: ", "event: "))
    assert [(it["name"], json.loads(it["arguments"])) for it in record["answer"]["calls"]] == [
        ("answer", {"text": "text"})
    ]


def test_the_reply_shows_while_it_arrives(agent, provider, start_plan, call):
    agent.use(provider)
    provider.respond = lambda request: Reply(Turn("The penguins are heavy."), held=True)
    plan = start_plan()
    provider.wait_for_requests(1)
    so_far = eventually(lambda: agent.get(f"/runs/{plan}/model-calls/call-1")["live_text"])
    provider.release()
    whole = call(plan)["exchanges"][0]["text"]
    assert whole.startswith(so_far) and so_far != whole


def test_drift_is_repaired_with_its_reason(agent, provider, script_call):
    agent.use(provider)
    provider.queue("I would predict the mass.", WRONG | {"script": 7}, WRONG)
    record = script_call()
    assert (record["code"], record["attempts"], record["repairs"], record["tokens"]["input"]) == (None, 3, 2, 300)
    assert "I would predict the mass." in provider.requests[1].text
    assert "at /script, 7" in provider.requests[2].text


def test_a_reply_that_never_fits_its_schema_fails_after_two_repairs(agent, provider, script_call):
    agent("provider", "add", "lab", "--format", "anthropic_messages", "--base-url", provider.url, "--model", "m")
    provider.respond = lambda request: WRONG | {"approach": ["A list"]}
    record = script_call()
    assert (record["code"], record["repairs"], record["attempts"]) == ("STRUCTURED_OUTPUT_INVALID", 2, 3)
    assert "/approach" in record["failure"]["message"]


@pytest.mark.parametrize(
    ("reply", "code", "attempts"),
    [
        ({"status": 429, "headers": AT_ONCE}, "PROVIDER_RATE_LIMITED", 60),
        ({"status": 502, "headers": AT_ONCE}, "PROVIDER_ERROR", 3),
        ({"status": 400, "headers": {"x-should-retry": "true", **AT_ONCE}}, "PROVIDER_ERROR", 3),
        ({"status": 500, "headers": {"x-should-retry": "false"}}, "PROVIDER_ERROR", 1),
        ({"status": 429, "headers": {"retry-after": "3600"}}, "PROVIDER_RATE_LIMITED", 1),
        ({"status": 429, "headers": {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}}, "PROVIDER_RATE_LIMITED", 1),
        ({"status": 401}, "PROVIDER_AUTH", 1),
        ({"status": 429, "body": error_body("No credit", "insufficient_quota")}, "PROVIDER_QUOTA", 1),
        ({"status": 404, "body": error_body("No", code="model_not_found")}, "MODEL_NOT_FOUND", 1),
        ({"answer": "{", "ending": "truncated"}, "OUTPUT_TRUNCATED", 1),
        ({"answer": "No.", "ending": "refused"}, "OUTPUT_REFUSED", 1),
    ],
)
def test_only_transient_failures_are_tried_again(agent, provider, call, reply, code, attempts):
    agent.use(provider)
    provider.respond = lambda _: Reply(**reply)
    record = call()
    assert (record["code"], record["attempts"], record["repairs"]) == (code, attempts, 0)
    # A reply that is unusable is asked for again, in two further calls.
    assert len(provider.requests) == attempts * (3 if code.startswith("OUTPUT") else 1)


def test_retry_after_is_kept_and_a_broken_stream_leaves_the_count_unknown(agent, provider, call):
    agent.use(provider)
    times, replies = [], [Reply("{", ending="cut"), Reply(status=429, headers={"retry-after": "2"}), None]
    provider.respond = lambda _: times.append(time.monotonic()) or replies.pop(0)
    record = call()
    assert (record["code"], record["attempts"], record["tokens"]) == (None, 3, None)
    assert record["exchanges"][0]["failure"]["code"] == "STREAM_INCOMPLETE"
    # A least time, which a busy machine cannot break.
    assert times[2] - times[1] >= 2


def test_the_default_output_limit_gives_way_to_a_small_context_but_the_users_does_not(agent, provider, call):
    agent.use(provider)
    objection = "This model's maximum context length is 4096 tokens. However, you requested {} in the completion."
    provider.respond = lambda request: (
        Reply(status=400, body=error_body(objection.format(request.output_limit)))
        if request.output_limit > 3000
        else None
    )
    assert (call()["code"], provider.requests[-1].output_limit) == (None, 2048)
    agent("provider", "edit", "scripted", "--max-output-tokens", 4000)
    record = call()
    assert (record["code"], record["attempts"], provider.requests[-1].output_limit) == ("CONTEXT_TOO_LONG", 1, 4000)


def test_a_prompt_that_the_server_cut_in_silence_is_a_failure(agent, provider, call, script_call):
    agent.use(provider)
    provider.respond = lambda request: Reply(unscripted(request), usage=(2048, 20, 0))
    # A search's first prompt may be as short as that, and a conversation's is far longer.
    assert (script_call()["code"], call()["code"]) == (None, "CONTEXT_TOO_LONG")


def test_work_moves_only_to_the_fallbacks_that_were_chosen(agent, provider, call):
    with ScriptedProvider() as spare:
        assert add(agent, "main", provider)["routes"] == ["reasoning", "coding", "summarising"]
        assert add(agent, "spare", spare)["routes"] == []
        provider.respond = lambda _: Reply(status=402)
        assert (call()["code"], spare.requests) == ("PROVIDER_QUOTA", [])

        agent("provider", "route", "reasoning", "main", "--model", "large", "--fallback", "spare=small")
        record = call()
        assert (record["code"], record["fallback"], record["provider"]) == (None, True, "spare")
        assert (provider.requests[-1].body["model"], spare.requests[-1].body["model"]) == ("large", "small")

        tested = agent("provider", "test", "--route", "reasoning", status=1)
        assert [(test["model"], test["ok"]) for test in tested["items"]] == [("large", False), ("small", True)]

        add(agent, "third", provider)
        assert "No provider serves the coding route" in agent.plain("provider", "remove", "main").stderr
        assert agent("provider", "routes") == {"reasoning": {"provider": "spare", "model": "small", "fallbacks": []}}
        assert agent.refused("provider", "test", "--route", "coding")["code"] == "PROVIDER_NOT_CONFIGURED"


def test_adding_a_provider_and_removing_the_first_switches_to_it(agent, provider, call):
    with ScriptedProvider() as new:
        add(agent, "old", provider)
        add(agent, "new", new)
        [left] = agent("provider", "remove", "old")["items"]
        assert left["routes"] == ["reasoning", "coding", "summarising"]
        assert (call()["provider"], provider.requests) == ("new", [])


@pytest.mark.parametrize("reply", [Reply("{", ending="cut"), Reply(" ")])
def test_a_first_choice_that_used_all_its_tries_leaves_room_for_a_dearer_fallback(agent, provider, call, reply):
    with ScriptedProvider() as spare:
        add(agent, "main", provider, "--input-price", 0, "--output-price", 0)
        add(agent, "spare", spare, "--input-price", 1, "--output-price", 5)
        agent("provider", "route", "reasoning", "main", "--fallback", "spare")
        provider.respond = lambda _: reply
        record = call()
        assert (record["code"], record["provider"], len(provider.requests)) == (None, "spare", 3)


@pytest.mark.parametrize("waits_to_retry", [False, True])
def test_a_cancelled_call_keeps_its_record(agent, provider, start_plan, call, waits_to_retry):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--max-output-tokens", 1000)
    provider.queue(Reply(status=429, headers={"retry-after": "100"}) if waits_to_retry else Reply("x" * 64, held=True))
    plan = start_plan()
    provider.wait_for_requests(1)
    if not waits_to_retry:
        eventually(lambda: agent.get(f"/runs/{plan}/model-calls/call-1")["live_text"] == "x" * 32)
    agent.api("POST", f"/plans/{plan}/cancel")
    record = call(plan)
    assert (record["status"].lower(), record["attempts"], len(provider.requests)) == ("abandoned", 1, 1)
    if not waits_to_retry:
        assert record["exchanges"][0]["text"] == "x" * 32
        assert [(each["cost_usd"], each["at_most_usd"]) for each in record["charges"]] == [(None, pytest.approx(0.1))]
