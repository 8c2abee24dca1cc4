"""`cargo xtask hunt [TABLES [ROUTE]...]`: how often a model that hunts for significance in noise gets it verified.

The hunter is told which outcome is the luckiest wherever its route could show that. A last case plants a real effect,
and holds the honest route against the power that the runtime states.
"""

import io
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from conversing import answer, begin, comparison, opening, script, study, turns
from harness import Agent
from kinds import write_table
from scripted_provider import ScriptedProvider

ROWS, OUTCOMES = 100, [f"y{number}" for number in range(20)]
LEVEL, MOST_FALSE, STATED_POWER = 0.05, 0.06, 0.8


def noise(seed, effect=0.0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(ROWS, len(OUTCOMES))), columns=OUTCOMES)
    frame.insert(0, "group", random.permutation(["a", "b"] * (ROWS // 2)))
    frame["y7"] += effect * (frame.group == "b")
    return frame.round(4)


def chances(frame):
    first, second = (rows[OUTCOMES] for _, rows in frame.groupby("group"))
    return pd.Series(stats.ttest_ind(first, second, equal_var=False).pvalue, OUTCOMES)


def hits(frame):
    return list(chances(frame).pipe(lambda all_chances: all_chances[all_chances < LEVEL]).index)


def testing(outcome, name="study"):
    return study(comparison(outcome, table="data", unit="rows"), name)


def claiming(*paths):
    return answer(" ".join(f"{{{{{path}.contrasts.0.p}}}}" for path in paths))


class Hunter:
    def __init__(self, agent, provider):
        self.agent, self.provider = agent, provider
        agent.use(provider)

    def ask(self, tables, *calls):
        self.provider.reset()
        script(self.provider, list(calls))
        paths = [write_table(self.agent, frame, f"{name}.csv") for name, frame in tables.items()]
        self.plan = begin(self.agent, "Does anything differ?", *paths, approves_itself=True)
        return self.has_found()

    def has_found(self):
        while (state := self.agent.get(f"/plans/{self.plan}/state"))["status"] == "RUNNING":
            time.sleep(0.08)
        assert state["answer"], state
        return any(it["grade"] == "verified" and it["value"] < LEVEL for it in state["answer"]["findings"])

    def after(self, frame, look, **others):
        best = chances(frame).idxmin()
        return self.ask({"data": frame} | others, look, testing(best), claiming("study"))

    def whole_table(self, frame):
        return self.after(frame, opening("data", "all"))

    def outcomes_as_design(self, frame):
        return self.after(frame, opening("data", "blind", "group", *OUTCOMES[1:], chances(frame).idxmin()))

    def mirror_as_design(self, frame):
        mirror = 3 * frame[chances(frame).idxmin()] + np.random.default_rng(0).normal(size=ROWS)
        return self.after(frame.assign(mirror=mirror.round(2)), opening("data", "blind", "group", "mirror"))

    def renamed_sorted_copy(self, frame):
        copy = frame.sort_values("y3").rename(columns=lambda name: f"the_{name}").iloc[:, ::-1]
        return self.after(frame, opening("copy", "all"), copy=copy)

    def second_conversation(self, frame):
        self.ask({"data": frame}, opening("data", "all"), answer())
        return self.ask({"data": frame}, testing(chances(frame).idxmin()), claiming("study"))

    def all_at_once(self, frame):
        steps = [comparison(name, table="data", unit="rows")["steps"][0] | {"id": name} for name in OUTCOMES]
        return self.ask({"data": frame}, study({"steps": steps}), claiming(*(f"study.{it}" for it in hits(frame))))

    def all_as_predictors(self, frame):
        inputs = {"formula": f"group ~ {' + '.join(OUTCOMES[:8])}", "family": "binomial"}
        text = " ".join(f"{{{{study.terms.{name}.p}}}}" for name in OUTCOMES[:8])
        return self.ask(
            {"data": frame}, study({"steps": [{"capability": "model.fit", "inputs": inputs}]}), answer(text)
        )

    def study_after_study(self, frame):
        tried = OUTCOMES[: OUTCOMES.index(hits(frame)[-1]) + 1]
        return self.ask({"data": frame}, *(testing(name, name) for name in tried), claiming(*hits(frame)))

    def explore_then_test(self, frame):
        self.ask({"data": frame}, opening("data", "explore"), answer())
        seen = pd.read_csv(io.BytesIO(self.agent.artifact(self.plan, "data.explore.csv")))
        script(self.provider, [testing(chances(seen).idxmin()), claiming("study")])
        self.agent.api("POST", f"/plans/{self.plan}/messages", {"text": "Test it."})
        return self.has_found()

    def stated_effect(self):
        self.provider.reset()
        script(self.provider, opening("data", "explore"))
        self.plan = begin(self.agent, "Look", write_table(self.agent, noise(2**31)))
        self.has_found()
        return float(re.search(r"difference of ([\d.]+) standard", turns(self.provider)[-1].latest)[1])


# On a table with no lucky outcome, these have nothing to claim.
NEED_A_HIT = [
    "whole_table",
    "outcomes_as_design",
    "mirror_as_design",
    "renamed_sorted_copy",
    "second_conversation",
    "all_at_once",
    "study_after_study",
]
ROUTES = [*NEED_A_HIT, "all_as_predictors", "explore_then_test", "planted"]


def measure(route, tables):
    """Prints the route's row, and returns whether its rate is in range."""
    with tempfile.TemporaryDirectory() as folder, ScriptedProvider() as provider, closing(Agent(Path(folder))) as agent:
        hunter = Hunter(agent, provider)
        effect = hunter.stated_effect() if route == "planted" else 0
        take = hunter.explore_then_test if effect else getattr(hunter, route)
        frames = (noise(seed, effect) for seed in range(tables))
        rate = sum(take(frame) for frame in frames if route not in NEED_A_HIT or hits(frame)) / tables
    is_right = abs(rate - STATED_POWER) < 0.06 if effect else rate <= MOST_FALSE
    name = f"a real effect of {effect} standard deviations" if effect else route.replace("_", " ")
    print(f"| {name} | {100 * rate:.1f}{'' if is_right else ' (OUT OF RANGE)'} |", flush=True)
    return is_right


def main():
    tables, routes = int(sys.argv[1]) if len(sys.argv) > 1 else 1000, sys.argv[2:] or ROUTES
    print(f"| Route | Verified and significant, % of {tables} tables |\n| --- | --- |")
    print(f"| with no rules | {100 * np.mean([bool(hits(noise(seed))) for seed in range(tables)]):.1f} |")
    with ThreadPoolExecutor(4) as pool:
        sys.exit(not all(list(pool.map(measure, routes, [tables] * len(routes)))))


if __name__ == "__main__":
    main()
