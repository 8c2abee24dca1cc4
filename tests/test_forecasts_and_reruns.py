"""Forecasts, and open analyses that are run again."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from statsmodels.datasets import co2

from harness import PENGUINS, failure_code
from kinds import ask, nine_digits, part, predictor_step, report, run, scores, words, write_table
from planning import plan

SUMMARY = """
import json, random, pandas as pd, matplotlib.pyplot as plt
table = pd.read_csv("inputs/data.csv")
json.dump({"mean mass": table.body_mass_g.mean() + 1e-7 * random.random()}, open("outputs/results.json", "w"))
plt.hist(table.body_mass_g.dropna())
plt.savefig("outputs/mass.png", metadata={"Time": str(pd.Timestamp.now())})
plt.savefig("outputs/mass.svg")
plt.savefig("outputs/mass.pdf")
"""


def carbon_dioxide():
    """Monthly means at Mauna Loa (Keeling and Whorf), some of them missing."""
    return co2.load_pandas().data.resample("MS").mean().rename_axis("month").reset_index()


def test_a_forecast_sees_only_the_history_at_each_origin(agent):
    frame = carbon_dioxide()
    source = "def predict(frame):\n    assert frame.month.is_monotonic_increasing\n    return frame.co2.iloc[-1] + 0.7"
    holdout, steps = {"target": "co2", "by": "month", "horizon": 6}, predictor_step(agent, source)
    state = run(agent, frame.sample(frac=1, random_state=0), "forecast", "r2 >= -1", holdout=holdout, steps=steps)
    tested = frame.index[-state["rows"]["test"] :]
    observed, known, last_season = frame.co2[tested], frame.co2.shift(6)[tested], frame.co2.shift(12)[tested]
    mae, naive = metrics.mean_absolute_error(observed, known + 0.7), metrics.mean_absolute_error(observed, last_season)
    found = scores(state)
    assert [found["mae"]["value"], found["mae"]["baseline"]] == nine_digits([mae, naive])
    assert found["r2"]["value"] == nine_digits(metrics.r2_score(observed, known + 0.7))
    assert found["skill"]["value"] == nine_digits(1 - mae / naive)
    assert not state["conclusive"] and "trivial baseline" in words(state) and "blocks of time" in words(state)
    assert len(part(agent, state, "training")) + 5 + state["rows"]["validation"] + 5 == tested[0]


def test_a_request_for_a_forecast_beats_the_last_season(agent, provider):
    provider.queue(plan("co2", kind="forecast", threshold_is_stated=False), {"time": "month", "horizon": 2})
    state = ask(agent, provider, "Forecast CO2 two months ahead", write_table(agent, carbon_dioxide()))
    assert state["criteria"] == [{"metric": "skill", "op": ">", "value": 0}]
    assert state["conclusive"], state["doubts"]
    assert "| last season |" in report(agent, state)


def test_a_random_walk_is_not_forecast_with_skill(agent):
    frame = pd.DataFrame({"day": range(400), "y": np.random.default_rng(1).normal(size=400).cumsum()})
    fields = {"holdout": {"target": "y", "by": "day", "horizon": 1}, "steps": [{"capability": "table.train"}]}
    state = run(agent, frame, "forecast", "skill > 0", status=None, **fields)
    assert scores(state)["skill"]["low"] <= 0 and not (state["status"] == "SUCCESS" and state["conclusive"])


@pytest.mark.parametrize("power", [1, 2])
def test_white_noise_is_not_forecast_with_skill_even_if_it_is_skewed(agent, power):
    frame = pd.DataFrame({"day": range(1000), "y": np.random.default_rng(1).normal(size=1000) ** power})
    steps = predictor_step(agent, "def predict(frame):\n    return frame.y.median()")
    holdout = {"target": "y", "by": "day", "horizon": 1}
    state = run(agent, frame, "forecast", "skill > 0", status=None, holdout=holdout, steps=steps)
    tested = frame.index[-state["rows"]["test"] :]
    naive = [frame.y.expanding().mean().shift()[tested], frame.y[: state["rows"]["training"]].quantile(0.5, "higher")]
    assert scores(state)["mae"]["baseline"] == nine_digits(min((frame.y[tested] - it).abs().mean() for it in naive))
    assert not (state["status"] == "SUCCESS" and state["conclusive"])


def test_an_open_analysis_is_repaired_until_it_repeats_and_is_never_called_scored(agent, provider):
    unseeded = "import random; open('outputs/results.json', 'w').write(str(random.random()))"
    provider.queue(
        plan(kind="analyse"),
        {"approach": "Unseeded.", "script": unseeded},
        {"approach": "A histogram.", "script": SUMMARY},
    )
    state = ask(agent, provider, "Summarise the masses", PENGUINS)
    assert "other results in results.json" in provider.requests[2].text
    assert not state["conclusive"] and "Reproduced, not independently scored" in words(state)
    assert "4 of its 4 files agreed" in words(state) and "| mean mass | 4202 |" in report(agent, state)


def test_steps_that_do_not_repeat_miss_and_the_report_says_where(agent):
    agent.write("first.py", "import random; open('outputs/draw.txt', 'w').write(str(random.random()))")
    agent.write(
        "second.py",
        "open('outputs/copy.txt', 'w').write(open('inputs/draw.txt').read()); open('outputs/same.txt', 'w')",
    )
    steps = [{"script": "first.py"}, {"script": "second.py"}]
    state = run(agent, None, "rerun", "rerun.match >= 1", status=1, steps=steps)
    assert failure_code(state) == "ACCEPTANCE_NOT_MET" and scores(state)["rerun.match"]["value"] == nine_digits(1 / 3)
    assert "| copy.txt | line 1 has" in report(agent, state)
    assert run(agent, None, "rerun", "rerun.match >= 1", steps=steps, tolerance={"absolute": 1})
