"""Prices, a month's spend and the monthly cap."""

import pytest

from harness import eventually
from scripted_provider import Reply, ScriptedProvider, example

PRICE = ["--input-price", 2, "--output-price", 10]


def using(*usage):
    return lambda request: Reply(example(request.schema), usage=usage or None)


def test_the_table_prices_a_known_model_and_the_users_price_outranks_it(agent, provider, call):
    agent.use(provider)
    provider.respond = using(10_000, 1000, 4000)
    # $2.50 for a million tokens in, $1.25 from the cache and $10 out.
    assert agent("provider", "edit", "scripted", "--model", "gpt-4o")["price"]["input"] == 2.5
    assert call()["cost_usd"] == pytest.approx(0.015 + 0.005 + 0.01)
    agent("provider", "edit", "scripted", *PRICE, "--cached-input-price", 0.5)
    assert call()["cost_usd"] == pytest.approx(0.012 + 0.002 + 0.01)

    usage = agent("usage")
    assert (usage["total"]["calls"], usage["total"]["tokens"]) == (2, 22_000)
    assert [len(usage[part]) for part in ("studies", "models")] == [2, 1]
    for part in ("days", "studies", "models"):
        assert sum(group["cost_usd"] for group in usage[part]) == pytest.approx(0.054)
    assert agent("usage", "--month", "2001-01")["total"]["calls"] == 0
    assert agent.refused("usage", "--month", "2001-13")["code"] == "INVALID_REQUEST"
    # An open model on one's own server does not cost what someone else asks for it.
    assert agent("provider", "edit", "scripted", "--model", "gpt-oss-20b")["price"] is None


@pytest.mark.parametrize("wire", ["chat_completions", "responses"])
def test_thinking_that_is_counted_only_in_the_total_is_charged_as_output(agent, provider, call, wire):
    agent("provider", "add", "lab", "--format", wire, "--base-url", provider.url, "--model", "thinker", *PRICE)
    provider.respond = lambda request: Reply(example(request.schema), usage=(1000, 100, 0), unlisted_tokens=900)
    record = call()
    assert record["tokens"] == {"input": 1000, "output": 1000, "cached": 0, "reasoning": 900}
    assert record["cost_usd"] == pytest.approx(0.002 + 0.01)


def test_what_is_unknown_is_never_zero(agent, provider, call):
    agent.use(provider)
    provider.respond = using()
    record = call()
    assert (record["code"], record["tokens"], record["cost_usd"]) == (None, None, None)
    total = agent("usage")["total"]
    assert (total["calls"], total["tokens"], total["cost_usd"]) == (1, None, None)
    assert "unavailable" in agent.plain("usage").stdout

    agent("provider", "edit", "scripted", *PRICE)
    provider.respond = using(100_000, 10_000, 0)
    call()
    assert "at least $0.30" in agent.plain("usage").stdout


def test_a_call_that_falls_back_is_charged_to_each_provider(agent, provider, call):
    with ScriptedProvider() as spare:
        agent.use(provider, *PRICE)
        agent("provider", "add", "spare", "--format", "responses", "--base-url", spare.url, "--model", "other")
        agent("provider", "route", "reasoning", "scripted", "--fallback", "spare")
        provider.queue(Reply("No.", ending="refused", usage=(1000, 100, 0)))
        assert call()["code"] is None
    models = {group["id"]: (group["tokens"], group["cost_usd"]) for group in agent("usage")["models"]}
    assert models == {"scripted/scripted": (1100, pytest.approx(0.003)), "spare/other": (120, None)}


def test_no_request_can_pass_the_monthly_cap(agent, provider, call):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--monthly-cap", 1)
    provider.respond = lambda request: Reply(example(request.schema), usage=(100, min(6000, request.output_limit), 0))
    assert [call()["code"] for _ in range(3)] == [None, None, "PROVIDER_QUOTA"]
    assert [request.output_limit for request in provider.requests] == [10_000, 4000]
    assert agent("usage")["caps"] == [{"provider": "scripted", "cap_usd": 1, "used_usd": pytest.approx(1)}]

    agent("stop")
    assert "monthly cap" in call()["failure"]["message"]
    agent("provider", "edit", "scripted", "--unset", "monthly-cap")
    assert call()["code"] is None


def test_calls_under_way_and_cancelled_ones_count_against_the_cap(agent, provider, start_plan, call):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--monthly-cap", 1)
    provider.queue(Reply("{}", silent=True))
    first = start_plan()
    provider.wait_for_requests(1)
    assert call()["code"] == "PROVIDER_QUOTA"
    agent.api("POST", f"/plans/{first}/cancel")
    eventually(lambda: agent.get(f"/plans/{first}/state")["status"] == "CANCELLED")
    assert (call()["code"], len(provider.requests)) == ("PROVIDER_QUOTA", 1)


def test_a_cap_without_a_price_stops_calls_and_says_why(agent, provider, call):
    agent.use(provider, "--monthly-cap", 100)
    assert "price of scripted is unknown" in call()["failure"]["message"]
    assert provider.requests == []
