"""Models and tests through the binary. The crate `models` holds their digits against R."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as formulas
from scipy import stats
from statsmodels.stats.anova import anova_lm

from conversing import answer, converse, findings, grades, opening, reply, study, turns
from harness import ROOT
from kinds import record, report, scores, step, words, write_table
from scripted_requests import Call


def estimate(agent, frame, *steps, status=0, **fields):
    inputs = {} if frame is None else {"data": str(write_table(agent, frame))}
    usual = {"inputs": inputs, "capabilities": ["evaluate.model"], "acceptance": None, "holdout": None}
    return agent("run", agent.contract(**usual | fields, steps=list(steps)), status=status)


def example(name):
    return pd.read_csv(ROOT / "examples" / name / f"{name}.csv")


def admissions():
    rows = [("A", "men", 240, 160), ("A", "women", 41, 19), ("B", "men", 22, 78), ("B", "women", 101, 299)]
    wide = pd.DataFrame(rows, columns=["school", "sex", "yes", "no"])
    return wide.melt(["school", "sex"], var_name="admitted", value_name="n")


@pytest.mark.parametrize(
    ("name", "term", "truth"),
    [("wheat", "varietylate:nitrogen80", 0.96), ("mice", "dietfat:week", 0.5), ("relapse", "armdrug", np.log(0.6))],
)
def test_an_example_finds_the_effect_that_it_was_simulated_with(agent, name, term, truth):
    state = agent("example", name)
    found = record(agent, state, "model.json")["terms"][term]
    assert state["conclusive"] and found["low"] < truth < found["high"] and found["p"] < 0.05
    assert scores(state)[f"model.term[{term}]"]["value"] == found["value"] and term in report(agent, state)


def test_a_formula_finds_its_columns_in_any_letter_case_and_the_model_is_varied(agent):
    frame = example("wheat")
    expected = formulas.ols("harvest ~ variety + nitrogen", frame).fit()
    shouted = frame.rename(columns=str.upper)
    state = estimate(
        agent, shouted, step("model.fit", formula="harvest ~ variety + nitrogen", means=[{"of": "variety"}])
    )
    model = record(agent, state, "model.json")
    assert [it["value"] for it in model["terms"].values()] == pytest.approx(list(expected.params))
    assert [it["stderr"] for it in model["terms"].values()] == pytest.approx(list(expected.bse))
    assert (model["rows"], model["units"]) == (48, 48) and model["robustness"]["terms"]["NITROGEN"]["holds"]
    assert "without each of the 48 units" in words(state)


def test_a_column_of_counts_serves_a_test_a_model_and_a_comparison_in_one_study(agent):
    frame = admissions()
    cases = frame.loc[frame.index.repeat(frame.n)].assign(yes=lambda it: 1 * (it.admitted == "yes"))
    state = estimate(
        agent,
        frame.assign(yes=1 * (frame.admitted == "yes")),
        step("groups.counts", outcome="admitted", group="sex"),
        step("model.fit", formula="admitted ~ sex + school", family="binomial"),
        step("groups.compare", y="yes", group="sex", unit="rows"),
        codebook={"data": {"n": {"role": "count"}}},
    )
    expected = stats.chi2_contingency(pd.crosstab(cases.sex, cases.admitted)).pvalue
    assert record(agent, state, "counts.json")["p"] == pytest.approx(expected)
    expected = formulas.logit("yes ~ sex + school", cases).fit(disp=0).params["sex[T.women]"]
    assert record(agent, state, "model.json")["terms"]["sexwomen"]["value"] == pytest.approx(expected)
    assert sum(group["rows"] for group in record(agent, state, "comparison.json")["groups"]) == len(cases)


def test_a_correlation_curves_and_a_screen_each_leave_their_file(agent):
    random = np.random.default_rng(3)
    frame = pd.DataFrame({"group": random.permutation(["a", "b"] * 20), "dose": random.uniform(0.1, 8, 40).round(2)})
    frame["rate"] = 10 * frame.dose / (frame.dose + np.where(frame.group == "a", 1, 3)) + random.normal(0, 0.2, 40)
    genes = {f"gene{number}": random.normal(3 * (number < 2) * (frame.group == "b")) for number in range(30)}
    curve = {"formula": "top*dose/(half + dose)", "y": "rate", "group": "group", "start": {"top": 5, "half": 2}}
    state = estimate(
        agent,
        frame.assign(**genes),
        step("table.test", test="spearman", y="rate", x="dose"),
        step("curve.compare", **curve),
        step("model.screen", formula=". ~ group", outcomes=list(genes)),
    )
    expected = stats.spearmanr(frame.rate, frame.dose).statistic
    assert record(agent, state, "test.json")["estimate"]["value"] == pytest.approx(expected)
    difference = record(agent, state, "curves.json")["contrasts"]["half"]["b - a"]
    assert 0 < difference["low"] < 2 < difference["high"]
    screen = record(agent, state, "screen.json")
    assert screen["discoveries"] == 2 and set(list(screen["outcomes"])[:2]) == {"gene0", "gene1"}


def test_power_needs_no_table(agent):
    planned = {
        "formula": "y ~ arm",
        "between": {"arm": ["a", "b"]},
        "coefficients": {"armb": 1},
        "sd": 1,
        "units": [17],
    }
    state = estimate(agent, None, {"capability": "model.power", "inputs": planned})
    found = record(agent, state, "power.json")["sizes"]["17"]["power"]
    assert found["low"] < 0.807 < found["high"]


def test_a_model_that_cannot_be_fitted_goes_back_before_any_run_and_its_ratio_is_graded_as_its_term(agent, provider):
    def cox(formula):
        return study({"steps": [step("model.fit", formula=formula, family="cox")]}, tests=["terms.arm"])

    # A covariate that is significant by luck alone, and was not what the study was declared for.
    frame = example("relapse")
    frame["luck"] = np.random.default_rng(0).normal(size=len(frame)) - 0.025 * frame.months
    text = "{{study.ratios.armplacebo|interval}} and {{study.ratios.luck}}, p = {{study.terms.luck.p}}"
    calls = [opening("data", "blind", "arm", "age"), cox("months ~ arm")]
    again = cox("Surv(months, relapsed) ~ arm + age + luck")
    state = converse(agent, provider, "Does it work?", [write_table(agent, frame)], calls, again, answer(text))
    assert "Surv(" in turns(provider)[1].latest and len(agent.get("/runs")["items"]) == 1
    assert 0.005 < findings(state)["study.terms.luck.p"]["value"] < 0.05
    assert grades(state) == ["verified", "exploratory", "exploratory"]


def test_weights_hide_the_outcome_only_in_a_table_that_has_every_combination(agent, provider):
    def grade(frame):
        fit = step("model.fit", formula="admitted ~ sex", family="binomial", weights="n")
        calls = [opening("data", "blind", "admitted", "sex"), study({"steps": [fit]})]
        return grades(
            converse(agent, provider, "?", [write_table(agent, frame)], calls, answer("{{study.terms.sexwomen}}"))
        )

    assert grade(admissions()) == ["verified"]
    cases = admissions().pipe(lambda it: it.loc[it.index.repeat(it.n // 4)])
    assert grade(cases.assign(n=np.random.default_rng(0).integers(1, 3, len(cases)))) == ["exploratory"]


def test_a_sample_sheet_that_was_seen_whole_leaves_a_joined_finding_verified_and_the_measurements_do_not(
    agent, provider
):
    def ask(seed, seen):
        mice = example("mice").assign(mass=lambda it: it.mass + np.random.default_rng(seed).normal(0, 0.1, len(it)))
        sheet = mice[["mouse", "diet"]].drop_duplicates().rename(columns={"mouse": "id"}).iloc[1:]
        paths = [write_table(agent, mice.drop(columns="diet").round(2)), write_table(agent, sheet, "sheet.csv")]
        changes = {"join": [{"table": "sheet", "on": {"mouse": "id"}}], "derive": {"size": "log(mass)"}}
        contract = {
            "prepare": {"data": changes | {"only": [{"column": "week", "equals": 8}]}},
            "steps": [step("model.fit", formula="size ~ diet")],
        }
        return converse(agent, provider, "?", paths, [seen, study(contract)], answer("{{study.terms.dietfat}}"))

    state = ask(1, opening("sheet", "all"))
    assert grades(state) == ["verified"] and "These keys are not in sheet: m01." in words(state)
    assert record(agent, state, "model.json")["rows"] == 23
    assert grades(ask(2, opening("data", "blind", "mouse", "mass"))) == ["exploratory"]


def test_a_mean_of_replicates_keeps_the_grade_of_the_column_that_it_came_from(agent, provider):
    def ask(seed, *design):
        mice = example("mice").assign(mass=lambda it: it.mass + np.random.default_rng(seed).normal(0, 0.1, len(it)))
        aggregate = {"by": ["mouse"], "columns": {"usual": {"statistic": "mean", "of": "Mass"}}}
        contract = {"prepare": {"data": {"aggregate": aggregate}}, "steps": [step("model.fit", formula="usual ~ diet")]}
        calls = [opening("data", "blind", *design), study(contract)]
        return converse(agent, provider, "?", [write_table(agent, mice)], calls, answer("{{study.terms.dietfat}}"))

    state = ask(1, "mouse", "diet")
    assert grades(state) == ["verified"] and record(agent, state, "model.json")["rows"] == 24
    assert grades(ask(2, "mouse", "mass")) == ["exploratory"]


def test_a_unit_that_decides_a_small_test_is_named(agent):
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7, 30], "y": [2, 1, 3, 1, 2, 3, 1, 9]})
    state = estimate(agent, frame, step("table.test", test="pearson", y="y", x="x"))
    (other,) = record(agent, state, "test.json")["robustness"]["tests"][""]["overturned_by"]
    assert other["name"] == "without row 8" and "without row 8" in words(state)
    assert other["p"] == pytest.approx(stats.pearsonr(frame.x[:7], frame.y[:7]).pvalue)


def test_blocks_that_lack_a_plot_keep_their_f_test_and_the_plots_numbers_give_nothing_away(agent, provider):
    usual = 0
    for seed in range(2, 6):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame({"plot": range(1, 21), "block": np.repeat(range(1, 6), 4)})
        frame["variety"] = np.concatenate([random.permutation(list("abcd")) for _ in range(5)])
        frame["harvest"] = (4 * frame.block + 4 * (frame.variety == "c") + random.normal(size=20)).round(2)
        frame, formula = frame.drop(index=3), "harvest ~ variety + factor(block)"
        calls = [
            opening("data", "blind", "plot", "block", "variety"),
            study({"steps": [step("model.fit", formula=formula)]}),
        ]
        text = "{{study.anova.type_2.variety.p}} {{study.terms.varietyc|exp2|change|percent|negated|abs}}"
        state = converse(agent, provider, "?", [write_table(agent, frame)], calls, answer(text))
        fitted = formulas.ols(formula.replace("factor", "C"), frame).fit()
        p, change = (it["value"] for it in state["answer"]["findings"])
        assert change == pytest.approx(100 * (2 ** fitted.params["variety[T.c]"] - 1))
        assert grades(state) == ["verified"] * 2 and p < 0.01
        usual += p == pytest.approx(anova_lm(fitted, typ=2)["PR(>F)"]["variety"])
    # One table in twenty seems to scatter unevenly by chance.
    assert usual >= 3


def test_a_design_column_stays_one_when_it_is_centred_and_the_model_can_look_at_the_figure(agent, provider):
    contract = {
        "prepare": {"data": {"derive": {"since": "week - 4"}}},
        "steps": [step("model.fit", formula="mass ~ diet * since + (1 | mouse)")],
    }
    calls = [opening("data", "blind", "mouse", "diet", "week"), study(contract)]
    state = converse(
        agent, provider, "?", [write_table(agent, example("mice"))], calls, answer("{{study.terms.since}}")
    )
    assert grades(state) == ["verified"]
    figure = re.search(r"[\w.-]+\.svg", turns(provider)[1].latest)[0]
    reply(agent, provider, state, "Look", [], Call("read", {"file": f"study/{figure}"}))
    assert len(turns(provider)[-1].pictures) == 1
