"""Forecasts of several series, and the intervals of every forecast."""

import io

import numpy as np
import pandas as pd
import pytest

from kinds import contract, part, predictor_step, run, scores

LEVELS = {"01": 10, "=B1": 1000, "north": 50}
HOLDOUT = {"target": "y", "by": "month", "horizon": 3, "series": "SHOP"}


def shops(months=120):
    draw, times = np.random.default_rng(1), pd.date_range(end="2023-12-01", periods=months, freq="MS")
    each = [
        {"shop": name, "month": times, "y": draw.normal(level, level / 10, months)} for name, level in LEVELS.items()
    ]
    return pd.concat(map(pd.DataFrame, each), ignore_index=True)


def forecast(agent, state):
    return pd.read_csv(io.BytesIO(agent.artifact(state, "forecast.csv")), dtype={"series": str}, keep_default_na=False)


def test_several_series_are_split_at_the_same_times_and_each_gets_its_own_interval(agent):
    frame = shops().drop(range(20))
    state = run(agent, frame, "forecast", "skill >= -1", holdout=HOLDOUT, steps=[{"capability": "table.train"}])
    assert part(agent, state, "training").groupby("shop").month.max().nunique() == 1
    found = forecast(agent, state)
    assert list(found) == ["series", "time", "value", "low", "high"]
    assert list(found.series) == list(np.repeat(["01", "'=B1", "north"], 3))
    assert list(found.time) == ["2024-01-01", "2024-02-01", "2024-03-01"] * 3
    levels = np.repeat(list(LEVELS.values()), 3)
    assert list(found.value) == pytest.approx(levels, rel=0.1)
    assert list(found.high - found.low) == pytest.approx(2 * 1.96 * levels / 10, rel=0.5)
    # The series' levels differ a hundredfold, and knowing them is no skill.
    assert scores(state)["r2"]["value"] < 0.1 and 0.88 <= scores(state)["coverage"]["value"] <= 1


def test_no_series_is_shown_later_than_the_origin_that_is_asked_about(agent):
    source = """
seen = []
def predict(frame):
    assert frame.shop.nunique() == 1 and all(month <= frame.month.max() for month in seen)
    seen.append(frame.month.max())
    return frame.y.mean()
"""
    frame = shops(60)
    state = run(agent, frame, "forecast", "skill >= -1", holdout=HOLDOUT, steps=predictor_step(agent, source))
    assert len(forecast(agent, state)) == 9
    assert "forecast.csv" in agent.refused("predict", state["run_id"], "data.csv", "--out", "out.csv")["hint"]
    ended = contract(
        agent, frame[:-15], "forecast", "skill >= -1", holdout=HOLDOUT, steps=predictor_step(agent, source)
    )
    assert 'is \\"north\\"' in agent.plain("--json", "run", ended).stdout


def test_a_forecast_of_a_whole_season_follows_it_at_every_step(agent):
    """Twelve steps ahead, the last value is the last season too, so the score cannot tell a model that ignores it."""
    values = 100 + np.random.default_rng(0).normal(size=172).cumsum() + 20 * np.sin(np.arange(172) * np.pi / 6)
    holdout = {"target": "y", "by": "month", "horizon": 12, "season": 12}
    frame = pd.DataFrame({"month": range(160), "y": values[:160]})
    state = run(agent, frame, "forecast", "skill >= -1", holdout=holdout, steps=[{"capability": "table.train"}])
    assert np.abs(forecast(agent, state).value - values[160:]).mean() < 4


def test_intervals_widen_with_the_step_and_coverage_shows_when_they_fail(agent):
    walk = np.random.default_rng(0).normal(size=500)
    fields = {"holdout": {"target": "y", "by": "day", "horizon": 4}}
    fields["steps"] = predictor_step(agent, "predict = lambda frame: [frame.y.iloc[-1]] * 4")
    state = run(agent, pd.DataFrame({"day": range(500), "y": walk.cumsum()}), "forecast", "skill >= -1", **fields)
    found = forecast(agent, state)
    assert list(found) == ["time", "value", "low", "high"] and list(found.time) == [500, 501, 502, 503]
    assert list(found.high - found.value) == pytest.approx(1.96 * np.sqrt([1, 2, 3, 4]), rel=0.2)
    assert scores(state)["coverage"]["value"] > 0.88
    walk[400:] *= 1.1 ** np.arange(100)
    state = run(agent, pd.DataFrame({"day": range(500), "y": walk.cumsum()}), "forecast", "skill >= -1", **fields)
    assert scores(state)["coverage"]["value"] < 0.7
