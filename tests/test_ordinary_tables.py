"""Ordinary tables that invite a false verdict, the codebook that says what their columns mean, and looks."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from conversing import drafted, prediction
from harness import PENGUINS, failure_code
from kinds import (
    KEEP_ROWS,
    NEAREST,
    contract,
    nine_digits,
    part,
    predictor_step,
    record,
    report,
    run,
    scores,
    step,
    words,
)


def remembering(agent, frame, criterion, status, **fields):
    """A regression by the predictor that makes the most of any leak."""
    fields = {"holdout": {"target": "y"}, "steps": predictor_step(agent, NEAREST, KEEP_ROWS)} | fields
    return run(agent, frame, "regression", criterion, status=status, **fields)


def compared(agent, frame, codebook=None, status=0, **inputs):
    steps = [step("groups.compare", y="y", group="g", **inputs)]
    codebook = codebook and {"data": codebook}
    state = run(agent, frame, "compare", "compare.units >= 3", status=status, steps=steps, codebook=codebook)
    return state, status == 0 and record(agent, state, "comparison.json")["contrasts"][0]


def subjects(count=40, readings=6):
    random = np.random.default_rng(0)
    own = pd.DataFrame(random.normal(size=(count, 2)), columns=["x1", "y"]).assign(Proband=range(100, 100 + count))
    rows = own.loc[own.index.repeat(readings)].reset_index(drop=True)
    return rows.assign(x1=rows.Proband + random.normal(0, 0.2, len(rows)), y=rows.y + random.normal(0, 0.2, len(rows)))


def test_random_walks_under_year_month_and_day_score_as_under_a_date(agent):
    days = pd.date_range("1970-01-01", periods=400)
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)).cumsum(axis=0), columns=["x1", "x2", "y"])
    dated = remembering(agent, walks.assign(a=days), "r2 >= 0.3", 1)
    parted = remembering(agent, walks.assign(a=days.year, b=days.month, c=days.day), "r2 >= 0.3", 1)
    assert parted["metrics"] == dated["metrics"] and scores(parted)["r2"]["value"] < 0
    named = remembering(agent, walks, "r2 >= 0.3", 0, holdout={"target": "y", "split": "random"})
    assert not named["conclusive"] and "series in the order of the file" in named["doubts"][-1]


def test_a_label_gets_both_scores_and_the_codebook_settles_which_counts(agent):
    state = remembering(agent, subjects(), "r2 >= 0.5", 1)
    assert scores(state)["r2"]["value"] < 0.2 and scores(state)["r2[known]"]["value"] > 0.8
    assert not state["conclusive"] and 'for new values of "Proband"' in " ".join(state["doubts"])
    training, test, known = (set(part(agent, state, name).Proband) for name in ("training", "test", "known"))
    assert known <= training and not test & training
    assert sum(state["rows"].values()) == 240 and "r2\\[known\\]" in report(agent, state)

    assert remembering(agent, subjects(), "r2 >= 0.5", 0, codebook={"data": {"proband": {"role": "category"}}})
    unit = remembering(agent, subjects(), "r2 >= 0.5", 1, codebook={"data": {"Proband": {"role": "unit"}}})
    assert "r2[known]" not in scores(unit)


def test_two_test_units_are_too_few_for_an_interval(agent):
    state = remembering(
        agent, subjects(10), "r2 >= -1000", 0, holdout={"target": "y", "split": "group", "by": "Proband"}
    )
    assert scores(state)["r2"]["low"] is None and "2 independent units, too few" in " ".join(state["doubts"])


def test_nearly_equal_images_stay_together(agent):
    random, rows = np.random.default_rng(0), []
    for patient in range(60):
        own = random.uniform(30, 220, (24, 24))
        for _ in range(5):
            name = f"{random.integers(1 << 40):x}z.png"
            Image.fromarray((own + random.normal(0, 6, own.shape)).astype("uint8")).save(
                agent.write(f"scans/{name}", b"")
            )
            rows.append((name, "ab"[patient % 2]))
    frame = pd.DataFrame(rows, columns=["scan", "y"]).sample(frac=1, random_state=0)
    fields = {"inputs": {"scans": "scans"}, "holdout": {"target": "y"}, "steps": [{"capability": "table.train"}]}
    state = run(agent, frame, "classification", "accuracy >= 0.85", status=1, **fields)
    assert "60 sets of nearly equal files" in words(state) and "over 12 independent units" in words(state)


def test_a_target_that_is_the_difference_of_two_features_is_doubted(agent):
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (120, 2)).round(1), columns=["a", "b"]).eval(
        "y = a - b"
    )
    steps = predictor_step(agent, "predict = lambda frame: frame.a - frame.b")
    state = run(agent, frame, "regression", "r2 >= 0.9", holdout={"target": "y"}, steps=steps)
    assert 'can be computed from "a", "b"' in state["doubts"][0]
    assert run(agent, frame, "regression", "r2 >= 0.9", holdout={"target": "y", "keep": ["a", "b"]}, steps=steps)[
        "conclusive"
    ]


def test_looks_are_counted_by_table_and_each_further_try_must_clear_more(agent):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"x": random.normal(size=200)}).assign(y=lambda it: it.x + random.normal(0, 0.6, 200))
    steps = predictor_step(agent, "predict = lambda frame: frame.iloc[:, 0]")

    def tried(table, seed, least):
        return run(agent, table, "regression", f"r2 >= {least}", holdout={"target": "y", "seed": seed}, steps=steps)

    first = tried(frame, 0, 0.1)
    barely = scores(first)["r2"]["low"] - 0.01
    again = tried(frame, 0, barely)
    assert (first["looks"], again["looks"], again["conclusive"]) == (1, 2, True), "the same try is no further chance"
    assert tried(frame[::-1].rename(columns={"x": "w"}), 1, 0.1)["looks"] == 3
    last = tried(frame, 0, barely)
    assert last["looks"] == 4 and "2 different tries" in last["doubts"][0]


@pytest.mark.parametrize(
    ("criterion", "field"), [("rmse >= 150", "op"), ("r2 <= 0.5", "op"), ("r2 >= 80", "value"), ("mae < 0", "value")]
)
def test_a_criterion_against_its_metrics_direction_or_range_is_refused(agent, criterion, field):
    error = agent.refused("run", contract(agent, subjects(), "regression", criterion, holdout={"target": "y"}))
    assert error["code"] == "INVALID_CONTRACT" and error["message"].startswith(f"acceptance.{field}: ")


def test_an_outcome_of_two_kinds_gets_an_exact_test(agent):
    frame = pd.DataFrame({"g": ["a"] * 12 + ["b"] * 100, "y": [0] * 12 + ([1] + [0] * 9) * 10})
    _, found = compared(agent, frame)
    assert (
        found["p"] == nine_digits(stats.fisher_exact([[0, 12], [10, 90]]).pvalue) and found["low"] < 0 < found["high"]
    )

    counted = frame.groupby(["g", "y"]).size().rename("n").reset_index()
    assert compared(agent, counted, {"n": {"role": "count"}})[1]["p"] == found["p"]

    outcomes = np.random.default_rng(0).permutation(np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [8, 9, 2, 11], axis=0))
    pairs = pd.DataFrame({"k": [*range(30)] * 2, "g": ["a"] * 30 + ["b"] * 30, "y": outcomes.T.ravel()})
    assert compared(agent, pairs, paired=True)[1]["p"] == nine_digits(stats.binomtest(2, 11).pvalue)


def test_patients_in_both_groups_are_paired(agent):
    random = np.random.default_rng(0)
    before = random.normal(130, 15, 20)
    after = before - 5 + random.normal(0, 2.5, 20)
    frame = pd.DataFrame({"k": [*range(20)] * 2, "g": ["before"] * 20 + ["after"] * 20, "y": [*before, *after]})
    state, found = compared(agent, frame)
    assert found["p"] == nine_digits(stats.ttest_rel(after, before).pvalue) and 'paired by "k"' in words(state)


def test_a_censored_time_gets_no_t_test(agent):
    frame = pd.DataFrame({"g": ["a", "b"] * 20, "y": np.arange(40.0), "c": [0, 1, 1, 1] * 10})
    state, _ = compared(agent, frame, {"c": {"role": "event"}}, status=1)
    assert failure_code(state) == "INVALID_CONTRACT" and "censored" in state["current_terminal_failure"]["message"]


def test_the_codebook_gives_missing_codes_and_the_reports_labels(agent):
    values = ["3.1", "2.9", "3.4", "n.d.", "3.0", "5.2", "4.8", "5.5", "77", "5.1"]
    agent.write("t.csv", "g,y\n" + "".join(f"{1 + row // 5},{value}\n" for row, value in enumerate(values)))
    text = """
        objective: Compare the sexes
        inputs: {data: t.csv}
        codebook:
          data:
            G: {role: category, label: Sex, levels: {1: male, 2: female}}
            y: {role: measure, label: Body mass, units: g, missing: [77, n.d.]}
        capabilities: [evaluate.compare]
        acceptance: {metric: compare.units, op: ">=", value: 3}
        steps: [{capability: groups.compare, inputs: {y: y, group: g, control: male}}]
    """
    state = agent("run", agent.write("c.yaml", text))
    assert scores(state)["compare.effect[2 - 1]"]["value"] == nine_digits(5.15 - 3.1)
    assert state["contract"]["codebook"]["data"]["g"]["levels"] == {"1": "male", "2": "female"}
    written, figure = report(agent, state).replace("\\", ""), agent.artifact(state, "groups.svg").decode()
    assert "| female - male |" in written and '"y" is a measured or set quantity; is shown as "Body mass"' in written
    assert all(label in figure for label in ("Body mass (g)", "Sex", "female"))
    error = agent.refused("run", agent.write("c.yaml", text.replace("G:", "sex:")))
    assert error["message"].startswith("codebook.data.sex: t.csv has no column")


def test_the_card_shows_the_models_codebook(agent, provider):
    columns = {"body_mass_g": {"label": "Body mass", "units": "g", "missing": [-1]}, "species": {"role": "category"}}
    request, contract = "Predict body mass; -1 means not weighed", prediction(codebook={"penguins": columns})
    assert drafted(agent, provider, request, contract, PENGUINS)["codebook"] == [
        '"body_mass_g" is shown as "Body mass"; is in g; -1 means no value.',
        '"species" is a category, whose values recur in future data.',
    ]


def test_a_forecast_counts_the_days_that_have_no_row(agent):
    random = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=210)
    series = pd.DataFrame({"date": days, "y": np.tile([50, 60, 75, 80, 68, 41, 28], 30) + random.normal(size=210)})
    is_absent = (random.uniform(size=210) < 0.12) & (days > days[0]) & (days < days[-1])
    holdout = {"target": "y", "by": "date", "horizon": 1, "season": 7}
    steps = predictor_step(agent, "predict = lambda frame: frame.y.dropna().iloc[-1]")
    skipped, filled = (
        run(agent, frame, "forecast", "skill > 0", status=1, holdout=holdout, steps=steps)
        for frame in (series[~is_absent], series.assign(y=series.y.mask(is_absent)))
    )
    assert skipped["metrics"] == filled["metrics"] and f"{is_absent.sum()} steps" in words(skipped)


def test_many_values_below_the_detection_limit_settle_nothing(agent):
    frame = pd.DataFrame({"g": ["a", "b"] * 10, "y": ["<1", "1.4", "<1", "2.2", "1.1"] * 4})
    steps, changes = [step("groups.compare", y="y", group="g")], {"data": {"below_limit": {"y": {"replace": "zero"}}}}
    state = run(agent, frame, "compare", "compare.units >= 3", steps=steps, prepare=changes)
    assert '40% of "y" lies below the detection limit' in state["doubts"][0]
