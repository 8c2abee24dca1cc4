"""Storing and reading events, starting and idling, against Phoenix and MLflow."""

import functools
import subprocess
import sys
import tempfile
from urllib.parse import urlsplit

import measuring
from harness import free_port
from measuring import RARE_WORD, Row, duration, median_seconds
from workloads import MANY_RUNS, agent_with_many_runs, event_lines, new_agent, run_of_events, run_peer

PEER_EVENTS, OUR_EVENTS = 20_000, 1_000_000


@functools.cache
def peers():
    def measured(name):
        with tempfile.TemporaryDirectory() as folder:
            return run_peer(name, "trace_store.py", name, PEER_EVENTS, folder=folder)

    return [measured("phoenix"), measured("mlflow")]


def against_the_least(work, ours, figure, target, show=duration):
    best = min(peers(), key=lambda peer: peer[figure])
    return Row(work, show(ours), f"{show(best[figure])}, {best['name']}", best[figure] / ours, target)


def events(_options):
    best = max(peers(), key=lambda peer: peer["rate"])
    with new_agent() as agent:
        for count in (PEER_EVENTS, OUR_EVENTS):
            state, seconds = run_of_events(agent, event_lines(agent, count))
            assert state["last_seq"] > count
            rate, theirs = count / seconds, f"{best['rate']:,.0f}/s, {best['name']}"
            yield Row(f"Storing {count:,} events of 500 bytes", f"{rate:,.0f}/s", theirs, rate / best["rate"], 15)

        port, headers = urlsplit(agent.address["url"]).port, {"Authorization": f"Bearer {agent.address['token']}"}
        newest = f"/api/v1/runs/{state['run_id']}/events?limit=100&before={state['last_seq'] + 1}"
        for work, figure, more in [
            ("Newest page", "newest", ""),
            ("Failures filter", "failures", "&filter=failures"),
            ("Rare word", "search", f"&q={RARE_WORD}"),
        ]:
            ask = functools.partial(measuring.request_json, port, newest + more, headers=headers)
            assert len(ask()["items"]) == 100
            yield against_the_least(f"{work}, {OUR_EVENTS:,} against {PEER_EVENTS:,}", median_seconds(ask), figure, 5)


def start(_options):
    with agent_with_many_runs() as agent:
        port = free_port()
        ours = measuring.start_and_idle(agent.command("serve", "--port", port), port, "/api/v1/health")
    yield against_the_least(f"Start to healthy, with {MANY_RUNS:,} runs", ours["start"], "start", 100)
    yield against_the_least("Idle memory", ours["idle_mib"], "idle_mib", 20, lambda size: f"{size:.3g} MiB")


def status(_options):
    def seconds(*command):
        return median_seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), 200)

    with agent_with_many_runs() as agent:
        ours = seconds(*agent.command("status", agent("runs")["items"][0]["run_id"]))
    python = seconds(sys.executable, "-c", "pass")
    yield Row("status", duration(ours), f"{duration(python)}, python -c pass", ours / python, 3, at_most=True)
