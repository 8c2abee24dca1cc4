"""Forecasts, and open analyses that are run again."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from statsmodels.datasets import co2

from conversing import converse, prediction, study
from harness import PENGUINS, failure_code
from kinds import nine_digits, part, predictor_step, record, report, run, scores, words, write_table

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


def beyond_the_end(agent, state):
    return [(time, float(value)) for _, time, value, *_ in record(agent, state, "evaluation.json")["tables"][0]["rows"]]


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

    months, values = zip(*beyond_the_end(agent, state), strict=True)
    assert months == tuple(f"2002-0{month}-01" for month in range(1, 7))
    assert values == pytest.approx(list(frame.co2[-6:] + 0.7), rel=1e-5)
    assert "It is not scored" in report(agent, state) and "| 6 | 2002-06-01 |" in report(agent, state)
    assert len(re.findall(r">(?:199\d|200\d)-\d\d-01<", agent.artifact(state, "forecast.svg").decode())) == 3


@pytest.mark.parametrize(
    ("times", "after"),
    [
        (pd.date_range(end="2023-12-31", periods=60, freq="ME"), ["2024-01-31", "2024-02-29"]),
        (pd.date_range(end="2024-02-29 23:30Z", periods=60, freq="30min"), [f"2024-03-01T00:{it}0:00Z" for it in "03"]),
        (np.arange(60) / 10, ["6", "6.1"]),
    ],
)
def test_the_times_beyond_the_end_continue_those_of_the_rows(agent, times, after):
    steps = predictor_step(agent, "def predict(frame):\n    return [len(frame), len(frame) + 1]")
    fields = {"holdout": {"target": "y", "by": "time", "horizon": 2}, "steps": steps, "deliverables": ["FIGURE"]}
    state = run(agent, pd.DataFrame({"time": times, "y": range(60)}), "forecast", "mae <= 0", **fields)
    assert beyond_the_end(agent, state) == list(zip(after, [60, 61], strict=True))


def test_a_predictor_that_fails_only_beyond_the_end_keeps_its_verdict(agent):
    steps = predictor_step(agent, "def predict(frame):\n    assert len(frame) < 60\n    return len(frame)")
    fields = {"holdout": {"target": "y", "by": "time", "horizon": 1}, "steps": steps}
    state = run(agent, pd.DataFrame({"time": range(60), "y": range(60)}), "forecast", "mae <= 0", **fields)
    assert "There is no forecast beyond the last row. The predictor raised AssertionError" in words(state)


def test_the_standard_models_come_near_the_best_forecast_of_a_drifting_season(agent):
    """The series follows Holt and Winters' own equations, so its noise is the least error that any model can have."""
    draw = np.random.default_rng(0)
    noise, level, season, values = draw.normal(size=400), 0, list(draw.normal(0, 5, 12)), []
    for row, error in enumerate(noise):
        values.append(level + season[row] + error)
        level += 0.1 + 0.3 * error
        season.append(season[row] + 0.15 * error)
    frame = pd.DataFrame({"month": range(400), "y": values})
    fields = {"holdout": {"target": "y", "by": "month", "horizon": 1}, "steps": [{"capability": "table.train"}]}
    run(agent, frame, "forecast", f"mae <= {1.1 * np.abs(noise[-80:]).mean()}", **fields)


@pytest.mark.parametrize(
    "values", [[3.0] * 30, [1e-300, 1e150] * 15, [None] * 10 + [*range(20)], [*range(12), None, None] * 3]
)
def test_the_standard_models_bear_flat_wild_and_gapped_series(agent, values):
    frame = pd.DataFrame({"day": range(len(values)), "y": values})
    fields = {"holdout": {"target": "y", "by": "day", "horizon": 2}, "steps": [{"capability": "table.train"}]}
    assert len(beyond_the_end(agent, run(agent, frame, "forecast", "mae <= 1e300", **fields))) == 2


def test_a_request_for_a_forecast_beats_the_last_season(agent, provider):
    asked = study(prediction("co2", 0, "skill", ">", holdout={"by": "month", "horizon": 2}))
    state = converse(agent, provider, "Forecast CO2 two months ahead", [write_table(agent, carbon_dioxide())], asked)
    assert state["conclusive"], state["doubts"]
    assert "| last season |" in report(agent, state)


def test_a_series_that_has_gone_flat_settles_nothing(agent):
    frame = pd.DataFrame({"day": range(200), "y": np.maximum(0, 100 - np.arange(200))})
    steps = predictor_step(agent, "predict = lambda frame: 0")
    state = run(agent, frame, "forecast", "mae <= 1", holdout={"target": "y", "by": "day", "horizon": 1}, steps=steps)
    assert not state["conclusive"] and "the same in every scored row" in words(state)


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
    provider.queue({"approach": "Unseeded.", "script": unseeded}, {"approach": "A histogram.", "script": SUMMARY})
    agent.use(provider)
    state = run(agent, pd.read_csv(PENGUINS), "rerun", "rerun.match >= 1")
    assert "other results in results.json" in provider.requests[1].text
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
