"""Runs, plans, a benchmark and connection tests spend side by side, amid cancels and kills of the runtime.

The provider keeps its own bill. It bills each reply in full as soon as it begins, whether or not anyone reads it.
`SPEND_SEEDS=50` runs more seeds.
"""

import contextlib
import http.client
import json
import os
import random
import re
import threading
import time
from collections import Counter

import pytest

from benchmarking import WRONG, law, spec
from crashing import kill_runtime
from harness import PENGUINS, eventually
from scripted_provider import Reply, unscripted

INPUT_PRICE, OUTPUT_PRICE, OUTPUT_LIMIT = 3, 20, 4000
NEAR = 1e-9


class Bill:
    def __init__(self, seed, is_calm):
        self.chance, self.is_calm, self.lock = random.Random(seed), is_calm, threading.Lock()
        self.calls, self.tokens, self.dollars = Counter(), Counter(), Counter()

    def respond(self, request):
        with self.lock:
            reply, pause = self.choose(request), self.chance.uniform(0, 0.15)
        time.sleep(pause)
        return reply

    def choose(self, request):
        kinds = {"good": 10, "prose": 3, "busy": 2} | ({} if self.is_calm else {"cut": 1, "uncounted": 1})
        [kind] = self.chance.choices(list(kinds), kinds.values())
        if kind == "busy":
            return Reply(status=429, headers={"retry-after-ms": "5"})
        read, written = len(request.text) // 4, min(request.output_limit, self.chance.choice([200, 1000, OUTPUT_LIMIT]))
        payer = next(iter(re.findall(r"study-\w+", request.text)), "tests")
        self.calls[payer] += 1
        self.tokens[payer] += read + written
        self.dollars[payer] += (read * INPUT_PRICE + written * OUTPUT_PRICE) / 1e6
        answer = "No JSON." if kind == "prose" else WRONG if request.schema_name == "script" else unscripted(request)
        usage = None if kind == "uncounted" else (read, written, 0)
        return Reply(answer, usage=usage, ending="cut" if kind == "cut" else "complete")


def start_everything(agent, chance):
    """Gives the route of each run and plan, by the name that its prompts carry."""
    routes, table = {}, agent.api("POST", "/attachments/from-path", {"path": str(PENGUINS)})["id"]
    for name in ("study-a", "study-b", "study-c"):
        budget = {"cost_usd": chance.choice([0.15, 0.3, 5]), "model_calls": chance.choice([5, 60])}
        contract = law(agent, objective=name, inputs={"data": "law.csv"}, search={"candidates": 5}, budget=budget)
        routes[name] = "/runs/" + agent("run", agent.write("contract.json", json.dumps(contract)), "--detach")["run_id"]
    plan = agent.api("POST", "/plans", {"request": "Predict mass for study-plan", "attachments": [table]})
    return routes | {"study-plan": f"/plans/{plan['plan_id']}"}


def start_test(agent):
    def test():
        with contextlib.suppress(OSError, http.client.HTTPException):
            agent.open("POST", "/providers/scripted/test").close()

    thread = threading.Thread(target=test)
    thread.start()
    return thread


def send_if_possible(agent, route, action):
    if agent.get(f"{route}/state")["actions"][action]["enabled"]:
        agent.open("POST", f"{route}/{action}").close()


def is_at_work(agent, routes):
    states = [agent.get(f"{route}/state") for route in routes.values()]
    is_busy = any(state["status"] in ("QUEUED", "RUNNING") or state["activity"] for state in states)
    return is_busy or bool(agent.get("/benchmarks?running=true")["items"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("SPEND_SEEDS", 3))))
def test_usage_meters_and_reports_agree_with_the_bill_and_no_cap_is_passed(agent, provider, seed):
    chance, is_calm = random.Random(seed), seed % 3 == 0
    bill, cap = Bill(seed, is_calm), [0.6, 1, 50][(seed + seed // 3) % 3]
    provider.respond = bill.respond
    prices = ["--input-price", INPUT_PRICE, "--output-price", OUTPUT_PRICE]
    agent.use(provider, *prices, "--max-output-tokens", OUTPUT_LIMIT, "--monthly-cap", cap)
    config = {"provider": "scripted", "budget": {"model_calls": 3}}
    agent("benchmark", spec(agent, {"law": law(agent, objective="study-trial")}, config=config), "--detach")
    tests, routes, doubts = [start_test(agent)], start_everything(agent, chance), 0

    for mishap in [] if is_calm else chance.sample(["kill", "kill", "cancel", "test"], 4):
        enough = len(provider.requests) + chance.randint(1, 4)
        eventually(lambda enough=enough: len(provider.requests) >= enough or not is_at_work(agent, routes))
        if mishap == "kill":
            kill_runtime(agent)
            agent("runs")
            for route in routes.values():
                send_if_possible(agent, route, "recover")
        elif mishap == "cancel":
            send_if_possible(agent, chance.choice(list(routes.values())), "cancel")
        else:
            tests.append(start_test(agent))
    for test in tests:
        test.join()
    for action in ("finish", "cancel"):
        eventually(lambda: not is_at_work(agent, routes))
        for route in routes.values():
            send_if_possible(agent, route, action)

    usage = agent("usage")
    total, groups = usage["total"], {group["id"]: group for group in usage["studies"]}
    assert bill.dollars.total() - NEAR <= total["at_most_usd"] == usage["caps"][0]["used_usd"] <= cap + NEAR
    assert sum(group["at_most_usd"] for group in groups.values()) == pytest.approx(total["at_most_usd"])
    check_group(total, bill.calls.total(), bill.tokens.total(), bill.dollars.total())
    for name, route in routes.items():
        state, group = agent.get(f"{route}/state"), groups.pop(route.rpartition("/")[2], None)
        check_group(group, bill.calls[name], bill.tokens[name], bill.dollars[name])
        check_meters(state["budget"], group, bill.tokens[name])
        if state.get("metrics"):
            check_report(agent.artifact(state, "report.md").decode(), state["budget"])
        doubts += state["budget"]["cost_usd"]["unavailable"]
    check_group(groups.pop("connection-tests", None), bill.calls["tests"], bill.tokens["tests"], bill.dollars["tests"])
    [trial] = groups.values() or [None]
    check_group(trial, bill.calls["study-trial"], bill.tokens["study-trial"], bill.dollars["study-trial"])
    for report in agent.get("/benchmarks")["items"]:
        assert not report["overall"]["trials_run"] or report["overall"]["cost_usd"] == pytest.approx(cost_of(trial))
    assert bill.calls.total() > 8 and (not is_calm or total["uncounted_calls"] == doubts == 0)


def cost_of(group):
    return (group or {}).get("cost_usd") or 0


def check_group(group, calls, tokens, dollars):
    """Where every call was counted, the bounds meet, and the figures are the provider's own."""
    group = group or {"calls": 0, "uncounted_calls": 0, "tokens": 0, "at_most_usd": 0}
    assert group["calls"] - group["uncounted_calls"] <= calls <= group["calls"]
    assert cost_of(group) - NEAR <= dollars <= group["at_most_usd"] + NEAR
    assert (group["tokens"] or 0) <= tokens
    assert group["uncounted_calls"] or (group["tokens"], group["at_most_usd"]) == (tokens, pytest.approx(dollars))


def check_meters(meters, group, tokens):
    calls, at_most_usd = (group["calls"], group["at_most_usd"]) if group else (0, 0)
    assert (meters["model_calls"]["used"], meters["tokens"]["known"]) == (calls, (group or {}).get("tokens") or 0)
    assert (meters["cost_usd"]["known"], meters["cost_usd"]["used"]) == pytest.approx((cost_of(group), at_most_usd))
    assert tokens <= meters["tokens"]["used"]
    assert all(meter["used"] <= meter["limit"] + NEAR and not meter["reserved"] for meter in meters.values())


def check_report(report, meters):
    for label, key, digits in (
        ("Model calls", "model_calls", 0),
        ("Tokens", "tokens", 0),
        ("Estimated", "cost_usd", 2),
    ):
        meter = meters[key]
        amounts = [meter["known"]] * meter["unavailable"] + [meter["used"]]
        assert re.search(rf"\| {label}[^|]*\| (.*?) \|", report)[1] == " to ".join(f"{it:.{digits}f}" for it in amounts)
