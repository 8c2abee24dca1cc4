"""Fits and comparisons, held against NIST, SciPy and statsmodels."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.metrics import r2_score
from statsmodels.datasets import grunfeld
from statsmodels.stats.multitest import multipletests

from conversing import comparison, converse, prediction, study
from harness import PENGUINS, ROOT, failure_code
from kinds import contract, nine_digits, part, record, report, run, scores, step, words, write_table

NIST = json.loads((ROOT / "tests/data/nist.json").read_text())
MISRA = pd.DataFrame(NIST["Misra1a"]["columns"])


def fit_step(name="Misra1a", **inputs):
    return step("curve.fit", **{"formula": NIST[name]["formula"], "y": "y", "start": NIST[name]["starts"][0]} | inputs)


def compare(agent, frame, **inputs):
    state = run(agent, frame, "compare", "compare.units >= 3", steps=[step("groups.compare", **inputs)])
    return state, record(agent, state, "comparison.json")


def cultures():
    """Two equal groups of three cultures, read ten times each. Row by row they seem to differ."""
    rows = itertools.product(enumerate([0.0, 1.0, -1.0, 1.0, 2.0, 0.2]), np.linspace(-0.2, 0.2, 10))
    cells = [(["Control", "Drug"][index // 3], index % 3 + 1, level + noise) for (index, level), noise in rows]
    return pd.DataFrame(cells, columns=["treatment", "culture", "growth"])


def test_a_fit_gives_nists_certified_values_and_a_residual_plot(agent):
    problem = NIST["MGH10"]
    frame = pd.DataFrame(problem["columns"])
    state = run(agent, frame, "fit", "fit.rss <= 88", steps=[fit_step("MGH10")])
    fit = record(agent, state, "fit.json")
    for name, found in fit["parameters"].items():
        assert found["value"] == nine_digits(problem["certified"][name])
        assert found["stderr"] == pytest.approx(problem["stderr"][name], rel=1e-8)
    assert fit["rss"] == scores(state)["fit.rss"]["value"] == nine_digits(problem["rss"])
    assert state["conclusive"] and "in-sample" in words(state)
    assert "residuals.svg" in report(agent, state) and b"<circle" in agent.artifact(state, "residuals.svg")


def test_uncertainties_weight_a_fit_as_in_scipy_and_exclusions_are_recorded(agent):
    frame = MISRA.assign(error=np.linspace(0.1, 0.4, len(MISRA)))
    changes = {"data": {"exclude": [{"column": "x", "above": 700}]}}
    state = run(agent, frame, "fit", "fit.reduced_chi2 <= 2", steps=[fit_step(sigma="error")], prepare=changes)
    kept = frame[frame.x <= 700]

    def model(x, b1, b2):
        return b1 * (1 - np.exp(-b2 * x))

    values, covariance = optimize.curve_fit(model, kept.x, kept.y, [240, 5e-4], kept.error, True, xtol=1e-14)
    found = record(agent, state, "fit.json")["parameters"].values()
    assert [it["value"] for it in found] == pytest.approx(values, rel=1e-6)
    assert [it["stderr"] for it in found] == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)
    chi2 = (((kept.y - model(kept.x, *values)) / kept.error) ** 2).sum() / (len(kept) - 2)
    assert scores(state)["fit.reduced_chi2"]["value"] == pytest.approx(chi2, rel=1e-8)
    assert '1 rows were excluded, where "x" is above 700' in words(state)


def test_a_fit_at_its_bound_is_not_conclusive_and_says_so(agent):
    state = run(agent, MISRA, "fit", "fit.r2 >= 0.9", steps=[fit_step(bounds={"b1": [300, None]})])
    assert not state["conclusive"] and "b1 is at its bound" in words(state)


def test_a_faulty_row_is_named_by_its_place_in_the_file(agent):
    frame = pd.DataFrame({"x": range(1, 21), "y": range(20), "s": [0.5] * 9 + [0] + [0.5] * 10})
    for inputs in [{"formula": "a*x", "sigma": "s"}, {"formula": "a*x/s"}]:
        steps = [step("curve.fit", y="y", start={"a": 1}, **inputs)]
        changes = {"data": {"exclude": [{"column": "x", "below": 4}]}}
        state = run(agent, frame, "fit", "fit.r2 >= 0.9", status=None, steps=steps, prepare=changes)
        assert "in row 10" in json.dumps(state)


def test_a_script_cannot_replace_the_fit(agent):
    agent.write(
        "later.py", "import json; json.load(open('inputs/fit.json')); open('outputs/fit.json', 'w').write('{}')"
    )
    state = run(agent, MISRA, "fit", "fit.rss <= 0.1", status=1, steps=[fit_step(), {"script": "later.py"}])
    assert failure_code(state) == "ACCEPTANCE_NOT_MET"
    assert scores(state)["fit.rss"]["value"] == nine_digits(NIST["Misra1a"]["rss"])


def test_a_study_holds_several_estimates_and_needs_no_criterion(agent):
    frame = MISRA.assign(half=["low"] * 7 + ["high"] * 7)
    line = fit_step(formula="slope*x", start={"slope": 1})
    steps = [fit_step() | {"id": "curve"}, line, step("groups.compare", y="y", group="half", unit="rows")]
    state = agent("run", contract(agent, frame, "fit", "fit.r2 >= 0", acceptance=None, steps=steps))
    found, slope = scores(state), (MISRA.x @ MISRA.y) / (MISRA.x @ MISRA.x)
    assert state["criteria"] == [] and "## Finding\n\nFitting " in report(agent, state)
    assert found["fit.rss[curve]"]["value"] == nine_digits(NIST["Misra1a"]["rss"])
    assert found["fit.parameter[fit2: slope]"]["value"] == nine_digits(slope)
    assert record(agent, state, "fit2.fit.json")["parameters"]["slope"]["value"] == nine_digits(slope)
    assert record(agent, state, "comparison.json")["contrasts"][0]["units"] == [7, 7]

    missed = run(agent, frame, "fit", "fit.rss[fit2] <= 1", status=1, steps=steps)
    assert failure_code(missed) == "ACCEPTANCE_NOT_MET"
    for criterion, fields, named in [
        ("fit.rss <= 1", {"steps": steps}, "fit.rss[curve]"),
        ("fit.rss <= 1", {"steps": [line | {"id": "fit2"}, line]}, "steps[1].id"),
        ("fit.rss <= 1", {"steps": [line | {"id": "../a"}]}, "steps[0].id"),
        ("fit.rss <= 1", {"acceptance": None}, "nothing to estimate"),
        ("r2 >= 0", {"acceptance": None, "capabilities": ["evaluate.rerun"]}, "acceptance: it is missing"),
    ]:
        error = agent.refused("run", contract(agent, frame, "fit", criterion, **fields))
        assert named in error["message"] + error["hint"], error


def test_faulty_analyses_are_refused_before_any_work(agent):
    comparison = step("groups.compare", y="y", group="x")
    for evaluator, criterion, steps, code, named in [
        ("fit", "fit.r2 >= 0", [fit_step(formula="__import__('os')")], "INVALID_CONTRACT", "inputs.formula"),
        ("fit", "fit.r2 >= 0", [fit_step(formula="b1*z + b2")], "INVALID_CONTRACT", '"z"'),
        ("fit", "fit.r2 >= 0", [fit_step(start={"b1": "one"})], "INVALID_CONTRACT", "inputs.start.b1"),
        ("fit", "fit.reduced_chi2 <= 2", [fit_step()], "METRIC_HAS_NO_PRODUCER", "sigma"),
        ("compare", "compare.p <= 0.05", [comparison], "METRIC_HAS_NO_PRODUCER", "never a criterion"),
    ]:
        error = agent.refused("run", contract(agent, MISRA, evaluator, criterion, steps=steps))
        assert error["code"] == code and named in error["message"] + error["hint"], error
    assert agent("runs")["items"] == []


def test_contrasts_agree_with_scipy_and_their_corrections_with_statsmodels(agent):
    penguins = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")
    for correction, method in [("holm", "holm"), ("bonferroni", "bonferroni"), ("benjamini_hochberg", "fdr_bh")]:
        state, found = compare(agent, penguins, y="body_mass_g", group="species", correction=correction)
        assert found["unit"] is None and len(found["contrasts"]) == 3
        for it in found["contrasts"]:
            first, second = (penguins.body_mass_g[penguins.species == it[side]] for side in ("first", "second"))
            test = stats.ttest_ind(first, second, equal_var=False)
            expected = [first.mean() - second.mean(), *test.confidence_interval(), test.df]
            assert [it["effect"], it["low"], it["high"], it["degrees_of_freedom"]] == nine_digits(expected)
            assert it["p"] == pytest.approx(test.pvalue, rel=1e-9, abs=0) and it["units"] == [len(first), len(second)]
        adjusted = multipletests([it["p"] for it in found["contrasts"]], method=method)[1]
        assert [it["adjusted_p"] for it in found["contrasts"]] == pytest.approx(adjusted, rel=1e-9, abs=0)
    assert scores(state)["compare.effect[Gentoo - Adelie]"]["low"] > 0


def test_a_paired_comparison_agrees_with_scipy(agent):
    firms = grunfeld.load_pandas().data
    _, found = compare(agent, firms, y="invest", group="year", unit="firm", paired=True, contrasts=[[1954, 1935]])
    wide = firms.pivot(index="firm", columns="year", values="invest")
    test, (it,) = stats.ttest_rel(wide[1954], wide[1935]), found["contrasts"]
    assert [it["p"], it["low"], it["high"]] == nine_digits([test.pvalue, *test.confidence_interval()])


def test_repeated_readings_count_once_by_default(agent):
    frame = cultures()
    assert stats.ttest_ind(frame.growth[:30], frame.growth[30:]).pvalue < 0.001
    state, found = compare(agent, frame, y="growth", group="treatment")
    means = frame.groupby(["treatment", "culture"]).growth.mean()
    (it,) = found["contrasts"]
    assert it["units"] == [3, 3] and not it["differs"] and state["status"] == "SUCCESS"
    assert it["p"] == nine_digits(stats.ttest_ind(means["Drug"], means["Control"], equal_var=False).pvalue)


def test_one_request_gets_a_fit_and_a_comparison_and_a_faulty_formula_goes_back(agent, provider):
    def both(formula):
        fit = step("curve.fit", formula=formula, y="body_mass_g", start={"a": 1, "b": 0})
        return study({"steps": [fit, step("groups.compare", y="body_mass_g", group="species", control="Adelie")]})

    request = "Fit mass on flipper length, and compare species with Adelie"
    state = converse(agent, provider, request, [PENGUINS], both("a*length + b"), both("a*flipper_length_mm + b"))
    assert "neither a column nor a parameter" in provider.requests[1].latest
    frozen = state["contract"]["steps"][1]["inputs"]
    assert (frozen["control"], frozen["unit"], frozen["correction"]) == ("Adelie", "rows", "holm")
    penguins = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")
    expected = stats.linregress(penguins.flipper_length_mm, penguins.body_mass_g)
    assert scores(state)["fit.parameter[a]"]["value"] == nine_digits(expected.slope)
    assert scores(state)["fit.r2"]["value"] == nine_digits(expected.rvalue**2)
    assert "| Chinstrap - Adelie |" in report(agent, state)


def test_a_plate_is_reshaped_and_its_detection_limit_shown_before_approval(agent, provider):
    plate = agent.write("plate.csv", "row,c1,c2,c3\nA,<0.4,2.1,3.0\nB,0.6,2.4,3.3\nC,0.9,1.9,2.8\n")
    layout = agent.write("map.csv", "row,c1,c2,c3\nA,none,low,high\nB,none,low,high\nC,none,low,high\n")
    reshape = {"keep": ["row"], "names_to": "column", "values_to": "value", "layouts": {"treatment": "map"}}
    asked = comparison("value", "treatment", "plate", paired=False) | {"prepare": {"plate": {"reshape": reshape}}}
    state = converse(agent, provider, "Do the treatments differ?", [plate, layout], study(asked))
    assert state["contract"]["prepare"]["plate"]["below_limit"] == {"value": {"replace": "half_limit", "limit": 0.4}}
    shown = " ".join(agent.get(f"/plans/{state['plan_id']}/state")["draft"]["plain_words"])
    for text in (shown, report(agent, state)):
        assert "became 9 rows" in text and "1 of 9 values" in text
    assert agent.artifact(state, "plate.clean.csv").splitlines()[1] == b"A,c1,0.2,none"
    assert scores(state)["compare.effect[low - none]"]["value"] == nine_digits((2.1 + 2.4 + 1.9 - 1.7) / 3)


def test_a_column_for_each_group_is_reshaped(agent, provider):
    wide = pd.DataFrame({"mouse": list("abcd"), "before": [1.0, 2.0, 3.0, 5.0], "after": [1.5, 2.7, 3.4, 5.9]})
    reshape = {"keep": ["mouse"], "names_to": "time", "values_to": "value"}
    asked = comparison("value", "time", unit="mouse", paired=True) | {"prepare": {"data": {"reshape": reshape}}}
    state = converse(agent, provider, "Did the mice change?", [write_table(agent, wide)], study(asked))
    (it,) = record(agent, state, "comparison.json")["contrasts"]
    assert it["p"] == nine_digits(stats.ttest_rel(wide.after, wide.before).pvalue)


def test_a_formula_that_was_searched_for_is_judged_on_sealed_rows(agent, provider):
    problem = NIST["Chwirut1"]
    proposed = json.dumps({"formula": problem["formula"], "start": problem["starts"][0]})
    asked = study(prediction("y", 0.9, capabilities=["evaluate.formula"]))
    state = converse(agent, provider, "Find the law", [write_table(agent, pd.DataFrame(problem["columns"]))], asked)
    assert state["chosen"] == "standard" and record(agent, state, "fit.json")["points"] == state["rows"]["training"]

    agent.write("law.py", f"open('outputs/formula.json', 'w').write({proposed!r})")
    frame, steps = pd.DataFrame(problem["columns"]), [{"script": "law.py"}]
    state = run(agent, frame, "formula", "r2 >= 0.9", holdout={"target": "y"}, steps=steps)
    b1, b2, b3 = (it["value"] for it in record(agent, state, "fit.json")["parameters"].values())
    test = part(agent, state, "test")
    assert scores(state)["r2"]["value"] == nine_digits(r2_score(test.y, np.exp(-b1 * test.x) / (b2 + b3 * test.x)))


def test_a_ratio_of_polynomials_is_found_only_where_no_plainer_law_fits(agent):
    draw = np.random.default_rng(0)
    x, noise = draw.uniform(0, 10, 200).round(4), draw.normal(0, 0.01, 200)
    for law, parameters in [((2 + x - 0.1 * x**2) / (1 - 0.5 * x + 0.2 * x**2), 5), (3 * x / (2 + x), 2)]:
        frame = pd.DataFrame({"x": x, "y": law + noise})
        state = run(agent, frame, "formula", "rmse <= 0.015", holdout={"target": "y", "split": "random"})
        assert scores(state)["parameters"]["value"] == parameters


@pytest.mark.parametrize(("meaning", "conclusive"), [({}, False), ({"role": "category"}, True)])
def test_one_cage_for_each_group_cannot_be_told_from_the_treatment(agent, meaning, conclusive):
    frame = pd.DataFrame({"treatment": ["control"] * 10 + ["drug"] * 10, "Käfig": ["A"] * 10 + ["B"] * 10})
    frame["y"] = np.repeat([0, 0.6], 10) + np.random.default_rng(0).normal(0, 0.2, 20)
    steps, codebook = [step("groups.compare", y="y", group="treatment")], {"data": {"Käfig": meaning}}
    state = run(agent, frame, "compare", "compare.units >= 3", steps=steps, codebook=codebook)
    assert (state["conclusive"], "confounded" in words(state)) == (conclusive, not conclusive)


def test_a_report_writes_parameters_as_people_do(agent):
    frame = pd.DataFrame({"x": range(20)}).eval("y = 9.951698 * x + 1234.5")
    steps = [step("curve.fit", y="y", formula="a*x + b", start={"a": 1, "b": 1})]
    text = report(agent, run(agent, frame, "fit", "fit.r2 > 0.9", steps=steps)).replace("\\", "")
    assert "| a | 9.951698 |" in text and "| b | 1234.500 |" in text


def test_a_subject_written_only_in_its_first_row_is_not_taken_for_independent_rows(agent):
    lines = (f"{'AB'[row // 24]},{'' if row % 4 else f'm{row}'},{row % 4},{row * 0.37 % 1}\n" for row in range(48))
    agent.write("mice.csv", "diet,mouse,x,y\n" + "".join(lines))
    for kind, metric, capability, inputs in [
        ("compare", "compare.units", "groups.compare", {"y": "y", "group": "diet"}),
        ("fit", "fit.r2", "curve.fit", {"y": "y", "formula": "a*x", "start": {"a": 1}}),
        ("regression", "r2", None, None),
    ]:
        contract = agent.contract(
            inputs={"data": "mice.csv"},
            tables={"data": {"fill_down": []}},
            holdout=None if capability else {"input": "data", "target": "y"},
            capabilities=[f"evaluate.{kind}"],
            acceptance={"metric": metric, "op": ">=", "value": 0.5},
            steps=capability and [{"capability": capability, "inputs": inputs, "artifact_inputs": {"table": "data"}}],
        )
        outcome = agent("run", contract, status=None)
        failure = outcome.get("error") or outcome["current_terminal_failure"]
        assert '"mouse" seems to be written only in the first row' in failure["message"], kind


def test_all_pairs_of_200_groups_are_refused_before_a_run_begins(agent):
    frame = pd.DataFrame({"line": [f"L{row // 3}" for row in range(600)], "y": np.sin(np.arange(600))})
    path = contract(agent, frame, "compare", "compare.units >= 3", steps=[step("groups.compare", y="y", group="line")])
    assert "control" in agent.refused("run", path)["hint"] and agent("runs")["items"] == []


def test_a_group_that_may_be_typed_in_two_ways_leaves_the_verdict_open_until_it_is_settled(agent):
    frame = pd.DataFrame(
        {"arm": ["CTL"] * 8 + ["ctl"] * 8 + ["drug"] * 8, "y": np.random.default_rng(0).normal(size=24)}
    )
    frame, steps = frame.sample(frac=1, random_state=0), [step("groups.compare", y="y", group="arm")]
    for settled, units in [
        ({}, None),
        ({"prepare": {"data": {"recode": {"arm": {"CTL": "ctl"}}}}}, 2),
        ({"codebook": {"data": {"arm": {"levels": {"CTL": "first", "ctl": "second"}}}}}, 3),
    ]:
        state = run(agent, frame, "compare", "compare.units >= 3", steps=steps, **settled)
        assert any("may be one" in doubt for doubt in state["doubts"]) == (units is None)
        assert len(json.loads(agent.artifact(state, "comparison.json"))["groups"]) == (units or 3)
