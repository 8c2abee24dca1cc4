"""Prices, a month's spend and the monthly cap."""

import json
import threading

import pytest

from benchmarking import RIGHT, WRONG, law, spec
from crashing import kill_runtime
from harness import eventually, failure_code
from scripted_provider import Reply, ScriptedProvider, unscripted

PRICE = ["--input-price", 2, "--output-price", 10]


def using(*usage):
    return lambda request: Reply(unscripted(request), usage=usage or None)


def law_contract(agent, **fields):
    return agent.write("contract.json", json.dumps(law(agent, inputs={"data": "law.csv"}, **fields)))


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
    provider.respond = lambda request: Reply(unscripted(request), usage=(1000, 100, 0), unlisted_tokens=900)
    record = call()
    assert record["tokens"] == {"input": 1000, "output": 1000, "cached": 0, "reasoning": 900}
    assert record["cost_usd"] == pytest.approx(0.002 + 0.01)


@pytest.mark.parametrize(
    ("settings", "pricing", "output_price"),
    [
        ({"model": "models/gemini-3.8-flash"}, "known", None),
        ({"model": "anthropic/claude-opus-5"}, "known", 25),
        ({"model": "claude-opus-9"}, "assumed", 75),
        ({"base_url": "https://models.test/v1"}, "assumed", 75),
        ({"auth_env": "GATEWAY_KEY"}, "assumed", 75),
        ({"free": False}, "assumed", 75),
        ({}, "free", 0),
        ({"model": "gpt-4o", "free": True}, "free", 0),
        ({"format": "codex_cli", "base_url": None}, "free", 0),
    ],
)
def test_every_model_has_a_price_and_says_what_it_rests_on(shared_agent, settings, pricing, output_price):
    draft = {"name": "priced", "format": "responses", "base_url": "http://127.0.0.1:1/v1", "model": "qwen"} | settings
    saved = shared_agent.api("PUT", "/providers/priced", draft)
    shared_agent.api("DELETE", "/providers/priced")
    assert saved["pricing"] == pricing and output_price in (None, saved["charged_price"]["output"])


def test_a_model_with_no_known_price_is_bound_by_the_cost_limit(agent, provider):
    agent.use(provider)
    assert "free" in agent.plain("provider", "list").stdout
    assert "$15 in, $75 out (assumed)" in agent.plain("provider", "edit", "scripted", "--model", "gpt-9").stdout
    provider.respond = lambda request: Reply(WRONG, usage=(100, min(5000, request.output_limit), 0))
    state = agent("run", law_contract(agent, budget={"cost_usd": 1}), status=1)
    meter = state["budget"]["cost_usd"]
    assert (state["status"], meter["pricing"]) == ("BUDGET_EXHAUSTED", "assumed") and 0.75 < meter["used"] <= 1
    assert "assumed" in state["current_terminal_failure"]["message"] and "assumed" in agent.plain("usage").stdout
    agent("finish", state["run_id"])
    agent("wait", state["run_id"], status=1)
    assert f"{meter['used']:.2f}, at an assumed price | 1.00".encode() in agent.artifact(state, "report.md")


def test_what_is_unknown_is_never_zero(agent, provider, call):
    agent.use(provider, "--input-price", 0, "--output-price", 10, "--max-output-tokens", 1000, "--monthly-cap", 5)
    provider.respond = using()
    record = call()
    assert (record["code"], record["tokens"], record["cost_usd"]) == (None, None, None)
    total = agent("usage")["total"]
    assert (total["calls"], total["tokens"], total["cost_usd"]) == (1, None, None)
    assert "unavailable" in agent.plain("usage").stdout

    agent("provider", "edit", "scripted", *PRICE)
    provider.respond = using(100_000, 10_000, 0)
    call()
    # The month, its day, its model and the cap all give the one total.
    assert agent.plain("usage").stdout.count("$0.30 to $0.31") == 4


def test_a_call_that_falls_back_is_charged_to_each_provider(agent, provider, call):
    with ScriptedProvider() as spare:
        agent.use(provider, *PRICE)
        agent("provider", "add", "spare", "--format", "responses", "--base-url", spare.url, "--model", "other")
        agent("provider", "route", "reasoning", "scripted", "--fallback", "spare")
        provider.queue(Reply("No.", ending="refused", usage=(1000, 100, 0)))
        assert call()["code"] is None
    models = {group["id"]: (group["tokens"], group["cost_usd"]) for group in agent("usage")["models"]}
    assert models == {"scripted/scripted": (1100, pytest.approx(0.003)), "spare/other": (120, 0)}


def test_no_request_can_pass_the_monthly_cap(agent, provider, call):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--monthly-cap", 1)
    provider.respond = lambda request: Reply(unscripted(request), usage=(100, min(6000, request.output_limit), 0))
    assert [call()["code"] for _ in range(3)] == [None, None, "PROVIDER_QUOTA"]
    assert [request.output_limit for request in provider.requests] == [10_000, 4000]
    [cap] = agent("usage")["caps"]
    assert (cap["provider"], cap["cap_usd"], cap["used_usd"]) == ("scripted", 1, pytest.approx(1))

    agent("stop")
    assert "monthly cap" in call()["failure"]["message"]
    agent("provider", "edit", "scripted", "--unset", "monthly-cap")
    assert call()["code"] is None


def test_a_cancelled_call_counts_against_the_cap(agent, provider, start_plan, call):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--monthly-cap", 1)
    provider.queue(Reply("{}", silent=True))
    first = start_plan()
    provider.wait_for_requests(1)
    second = start_plan()
    agent.api("POST", f"/plans/{first}/cancel")
    assert (call(second)["code"], len(provider.requests)) == ("PROVIDER_QUOTA", 1)
    assert agent.get(f"/plans/{second}/state")["budget"]["model_calls"]["used"] == 0


def test_parallel_calls_wait_for_room_under_the_cap(agent, provider):
    agent.use(provider, "--input-price", 0, "--output-price", 10, "--monthly-cap", 0.1)
    provider.queue(Reply(WRONG, held=True))
    provider.respond = lambda _: WRONG
    run = agent("run", law_contract(agent, search={"candidates": 4}), "--detach")["run_id"]
    eventually(lambda: len(agent.items(run, "model-calls")) == 4 and provider.requests)
    provider.release()
    state = agent("wait", run, status=1)
    assert (failure_code(state), state["recent_failures"]) == ("ACCEPTANCE_NOT_MET", [])
    assert state["budget"]["model_calls"]["used"] == len(provider.requests) == 4


def test_a_repair_is_reserved_only_when_it_is_made(agent, provider):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--max-output-tokens", 1000)
    provider.respond = lambda _: Reply("No JSON.", held=True)
    budget = {"cost_usd": 0.41, "model_calls": 6}
    run = agent("run", law_contract(agent, search={"candidates": 4}, budget=budget), "--detach")["run_id"]
    eventually(lambda: len(provider.requests) == 4, 20)
    meters = agent.state(run)["budget"]
    assert (meters["model_calls"]["reserved"], meters["cost_usd"]["reserved"]) == (4, pytest.approx(0.4))
    provider.respond = lambda _: "No JSON."
    provider.release()
    state = agent("wait", run, status=1)
    assert (state["status"], state["budget"]["model_calls"]["used"], len(provider.requests)) == (
        "BUDGET_EXHAUSTED",
        6,
        6,
    )


def test_a_reply_that_the_search_no_longer_needs_is_charged_what_it_cost(agent, provider):
    agent.use(provider, *PRICE)
    late, has_begun = Reply(WRONG, held=True), threading.Event()
    replies = [WRONG, WRONG, RIGHT, late]

    def respond(_):
        reply = replies.pop(0) if replies else WRONG
        if reply is late:
            has_begun.set()
        # The right answer comes while the other is under way.
        has_begun.wait(60 if reply is RIGHT else 0)
        return reply

    provider.respond = respond
    run = agent("run", law_contract(agent), "--detach")["run_id"]
    eventually(lambda: any(event["type"] == "search.ended" for event in agent.items(run, "events")))
    late.release()
    meter = agent("wait", run)["budget"]["cost_usd"]
    assert meter["used"] == meter["known"] == pytest.approx(0.0004 * len(provider.requests))


def test_a_benchmark_trial_that_stops_part_way_is_counted(agent, provider):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--monthly-cap", 0.5)
    provider.respond = lambda request: Reply(WRONG, usage=(100, min(2000, request.output_limit), 0))
    report = agent("benchmark", spec(agent, {"law": law(agent)}, config={"provider": "scripted"}), status=1)
    assert (report["failure"]["code"], len(provider.requests)) == ("PROVIDER_QUOTA", 3)
    usage = agent("usage")
    assert usage["total"]["cost_usd"] == usage["caps"][0]["used_usd"] == pytest.approx(0.5)
    assert [group["title"] for group in usage["studies"]] == ["Unfinished benchmark trials"]


def test_tests_and_diagnostics_are_counted_and_capped(agent, provider):
    agent.use(provider, *PRICE)
    agent("provider", "test", "scripted")
    [group] = agent("usage")["studies"]
    assert (group["id"], group["calls"], group["cost_usd"]) == ("connection-tests", 4, pytest.approx(0.0016))
    agent("provider", "edit", "scripted", "--monthly-cap", 0)
    assert agent("provider", "test", "scripted", status=1)["code"] == "PROVIDER_QUOTA"
    assert "PROVIDER_QUOTA" in [check["code"] for check in agent("doctor", status=1)["checks"]]
    assert len(provider.requests) == 4


def test_a_lost_call_is_charged_for_the_requests_that_it_sent(agent, provider, start_plan):
    agent.use(provider, "--input-price", 0, "--output-price", 100, "--max-output-tokens", 1000)
    provider.queue(" ", Reply("{}", silent=True))
    plan = start_plan()
    provider.wait_for_requests(2)
    kill_runtime(agent)
    agent("repair", "--yes")
    meters, total = agent.get(f"/plans/{plan}/state")["budget"], agent("usage")["total"]
    assert [meters["model_calls"][it] for it in ("known", "used", "unavailable")] == [1, 2, True]
    assert (meters["cost_usd"]["known"], meters["cost_usd"]["used"]) == pytest.approx((0.002, 0.102))
    assert (total["calls"], total["cost_usd"], total["at_most_usd"]) == pytest.approx((2, 0.002, 0.102))
