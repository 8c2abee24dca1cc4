"""Each number of an answer is accounted for, and no way of looking first leaves a finding verified."""

import pickle

import numpy as np
import pandas as pd
import pytest

from conversing import answer, cell, comparison, converse, findings, grades, opening, prediction, reply, study, turns
from kinds import part, write_table
from scripted_requests import Call

EFFECT = "{{study.contrasts.0.effect}}"
READ = "import pandas as pd\ntable = pd.read_csv('inputs/data.csv')\n"


def trial(rows=120, seed=0):
    """The treatment moves y, and none of the other outcomes."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"group": random.permutation(["control", "drug"] * (rows // 2))})
    frame["y"] = (random.normal(10, 1, rows) + 1.5 * (frame.group == "drug")).round(3)
    return frame.assign(**{f"noise{number}": random.normal(size=rows).round(3) for number in range(20)})


def declared(y="y", table="data", name="study"):
    return study(comparison(y, table=table, unit="rows", control="control"), name)


def test_a_blind_view_keeps_only_the_design_together_and_leaves_a_finding_verified(agent, provider):
    frame = trial().assign(dose=[1, 2, 3] * 40)
    look = [opening("data", "blind", "group", "dose"), cell(READ + "table.to_csv('outputs/seen.csv', index=False)")]
    text = "It adds {{study.contrasts.0|interval}} (p = {{study.contrasts.0.p}})."
    state = converse(agent, provider, "Does it work?", [write_table(agent, frame)], look, declared(), answer(text))
    seen = pd.read_csv(agent.write("seen.csv", agent.artifact(state["plan_id"], "seen.csv")))
    assert (
        sorted(seen.y) == sorted(frame.y)
        and seen.value_counts(["group", "dose"]).to_dict() == frame.value_counts(["group", "dose"]).to_dict()
    )
    assert len(seen.merge(frame, on=["y", "noise0"])) < 8 and abs(seen.groupby("group").y.mean().diff().iloc[1]) < 1

    effect = frame.groupby("group").y.mean().diff().iloc[1]
    found = state["answer"]["findings"][0]
    assert (
        grades(state) == ["verified"] * 2
        and found["value"] == pytest.approx(effect)
        and found["run_id"] == state["run_id"]
    )
    assert state["answer"]["text"].startswith(f"It adds {effect:.2f} [{found['low']:.2f}, {found['high']:.2f}] (p = ")
    assert "× 10⁻" in state["answer"]["text"] and state["answer"]["caveats"] == []


def routes(agent, frame):
    """For each way of looking first: the further attachment, and the calls."""
    copy = frame.sort_values("noise3").rename(columns=lambda name: f"the_{name}").iloc[:, ::-1]
    long = frame.reset_index().melt(["index", "group"])
    scaled = frame[["group"]].assign(mg=frame.y * 1000)
    explored = [opening("sorted", "explore"), opening("data", "explore")]
    report = "# Results\n" + "".join(f"In {row.group} we saw {row.y}.\n" for row in frame.itertuples())
    return {
        "all": (None, [opening("data", "all")]),
        "read": (None, [Call("read", {"file": "data.csv"})]),
        "outcome as design": (None, [opening("data", "blind", "group", "y")]),
        "mirror as design": (None, [opening("data", "blind", "group", "mirror")]),
        "copy": (write_table(agent, copy, "other.csv"), [opening("other", "all")]),
        "part in other units": (write_table(agent, scaled, "units.csv"), [opening("units", "all")]),
        "reshaped": (write_table(agent, long, "long.csv"), [opening("long", "all")]),
        "explored copy": (write_table(agent, copy, "sorted.csv"), explored),
        "document": (agent.write("report.md", report), [Call("read", {"file": "report.md"})]),
        "pickle": (agent.write("frame.pkl", pickle.dumps(frame)), [opening("frame.pkl", "all")]),
        "earlier verdict": (None, [declared(name="first")]),
    }  # fmt: skip


def test_each_way_of_looking_first_makes_a_finding_exploratory(agent, provider):
    for seed, route in enumerate(routes(agent, trial())):
        frame = trial(seed=seed)
        frame["mirror"] = (frame.y * 3 + np.random.default_rng(99).normal(0, 1, len(frame))).round(2)
        other, calls = routes(agent, frame)[route]
        paths = [write_table(agent, frame)] + [other] * (other is not None)
        state = converse(agent, provider, "Does it work?", paths, calls, declared(), answer(EFFECT))
        assert grades(state) == ["exploratory"], route
        assert any("Analyses tried: " in caveat for caveat in state["answer"]["caveats"])


def test_a_second_conversation_knows_what_the_first_saw_and_a_file_with_the_data_is_withheld(agent, provider):
    frame = trial()
    paths = [
        write_table(agent, frame),
        agent.write("frame.pkl", pickle.dumps(frame)),
        agent.write("notes.txt", "Hello"),
    ]
    listing = cell("import os; print(sorted(os.listdir('inputs')))")
    state = converse(
        agent,
        provider,
        "Look",
        paths,
        listing,
        declared(),
        answer(EFFECT),
    )
    assert "['notes.txt']" in turns(provider)[1].latest and grades(state) == ["verified"]

    converse(agent, provider, "Look", [write_table(agent, trial(seed=1))], opening("data", "all"))
    mended = trial(seed=1).drop(index=7).rename(columns={"y": "yield"})
    state = converse(agent, provider, "Test", [write_table(agent, mended)], declared("yield"), answer(EFFECT))
    assert grades(state) == ["exploratory"]


def test_what_was_explored_is_tested_once_on_the_sealed_rest(agent, provider):
    frame = trial(200)
    keep = cell(READ + "table.to_csv('outputs/seen.csv', index=False)")
    state = converse(
        agent,
        provider,
        "Anything?",
        [write_table(agent, frame)],
        [opening("data", "explore"), keep],
        declared(),
        answer(EFFECT),
    )
    assert "80 rows, worth 80 independent units, stay sealed" in turns(provider)[1].latest
    seen = pd.read_csv(agent.write("seen.csv", agent.artifact(state["plan_id"], "seen.csv")))
    sealed = frame[
        ~frame.noise0.astype(str).add(frame.y.astype(str)).isin(seen.noise0.astype(str) + seen.y.astype(str))
    ]
    assert grades(state) == ["verified"] and len(sealed) == 80
    assert state["answer"]["findings"][0]["value"] == pytest.approx(sealed.groupby("group").y.mean().diff().iloc[1])

    frame = trial(200, seed=1)[["group", "y", "noise0"]]
    frame.loc[:9, "y"] = None
    asked = study(prediction("y", -1))
    state = converse(
        agent,
        provider,
        "Predict",
        [write_table(agent, frame)],
        [opening("data", "explore"), keep],
        asked,
        answer("{{study.r2}}"),
    )
    seen = pd.read_csv(agent.write("seen.csv", agent.artifact(state["plan_id"], "seen.csv")))
    assert grades(state) == ["verified"] and part(agent, state, "test").merge(seen).empty

    converse(agent, provider, "Anything?", [write_table(agent, trial(20))], opening("data", "explore"))
    assert "too small to split" in turns(provider)[-1].latest


def test_a_hit_among_many_tries_is_not_verified_and_its_family_is_shown(agent, provider):
    def hit(frame):
        from scipy import stats

        groups = [rows for _, rows in frame.groupby("group")]
        chances = {
            name: stats.ttest_ind(*(it[name] for it in groups), equal_var=False).pvalue for name in frame.columns[2:]
        }
        return next((name for name, p in chances.items() if 0.01 < p < 0.04), None)

    first, second = [frame for frame in (trial(seed=seed) for seed in range(12)) if hit(frame)][:2]
    steps = [comparison(name, unit="rows")["steps"][0] | {"id": name} for name in first.columns[1:]]
    text = f"{{{{study.y.contrasts.0}}}} and {{{{study.{hit(first)}.contrasts.0.p}}}}"
    state = converse(agent, provider, "Which?", [write_table(agent, first)], study({"steps": steps}), answer(text))
    real, fluke = state["answer"]["findings"]
    assert grades(state) == ["verified", "exploratory"] and real["adjusted_p"] < 1e-6
    assert fluke["adjusted_p"] == pytest.approx(21 * fluke["value"])
    assert all(f"{name}: " in state["answer"]["caveats"][-1] for name in first.columns[1:])

    other = next(name for name in second.columns[2:] if name != hit(second))
    state = converse(agent, provider, "This?", [write_table(agent, second)], declared(other))
    assert grades(reply(agent, provider, state, "Or this?", [], declared(hit(second)), answer(EFFECT))) == [
        "exploratory"
    ]
    assert grades(reply(agent, provider, state, "Or this?", [], declared(), answer(EFFECT))) == ["verified"]


def test_a_typed_number_goes_back_once_and_is_then_marked(agent, provider):
    code = READ + """
import os
keep('rows', len(table))
keep('typed', 3.5)
keep('drawn', int.from_bytes(os.urandom(6)))
keep('shuffled', table.y.corr(table.noise0))
keep('slope', table.y.mean(), low=table.y.mean() - 0.031, high=table.y.mean() + 0.031, units='mg')
"""  # fmt: skip
    text = (
        "1. Of {{rows}} rows at 37 °C and dose `0.5`, IL-6 and CO2 rose 上升了12.5毫秒, `4.25` or ４２ (95% CI): "
        "{{typed}} {{drawn}} {{shuffled}} {{slope}}, {{slope}} mg, {{slope.low}}"
    )
    calls = [opening("data", "blind", "group"), cell(code)]
    path = write_table(agent, trial().assign(dose=[0.5, 2] * 60))
    state = converse(
        agent, provider, "At 37 °C?", [path], calls, answer(text), answer(text + " {{slop}}"), answer(text)
    )
    assert "typed: 12.5, 4.25, ４２" in turns(provider)[2].latest and "Did you mean slope?" in turns(provider)[3].latest
    found = findings(state)
    assert {name for name, it in found.items() if it["grade"] == "unchecked"} == {
        "12.5",
        "4.25",
        "４２",
        "typed",
        "drawn",
        "shuffled",
    }
    assert (
        found["４２"]["value"] == 42
        and "blind view" in found["shuffled"]["reason"]
        and found["rows"]["grade"] == "reproduced"
    )
    mean = found["slope"]["value"]
    assert state["answer"]["text"].endswith(f"{mean:.3f} mg, {mean:.3f} mg, {mean - 0.031:.3f}")
    assert "dose 0.5," in state["answer"]["text"] and "12.5 (unchecked)" in state["answer"]["text"]


def test_a_quotation_counts_only_if_the_document_has_it(agent, provider):
    paper = agent.write("paper.md", "# Methods\nThe half-life was\n6.2 hours in adults.\n")
    real, invented = "{{quote paper.md: half-life was 6.2 hours}}", "{{quote paper.md: half-life was 9 hours}}"
    state = converse(agent, provider, "How long?", [paper], answer(invented), answer(real))
    assert "does not have the words" in turns(provider)[1].latest
    assert state["answer"]["text"] == "“half-life was 6.2 hours” (paper.md, p. 1)"
    assert [(it["grade"], it["value"]) for it in state["answer"]["findings"]] == [("cited", 6.2)]


def test_a_kept_table_is_inserted_with_each_number_graded_and_no_digit_made_up(agent, provider):
    code = (
        READ + "keep('means', table.groupby('group').y.agg(['size', 'mean']).round(1).reset_index().to_dict('records'))"
    )
    code += "\nkeep('chance', len(table) / 1e6, 0, 1)\nkeep('top', table.y.max())"
    frame = trial()
    calls = [opening("data", "all"), cell(code)]
    state = converse(
        agent,
        provider,
        "Describe",
        [write_table(agent, frame)],
        calls,
        answer("{{means}} {{chance|p}} {{top|digits:2}}"),
    )
    rows = [f"| {name} | 60 | {round(mean, 1):g} |" for name, mean in frame.groupby("group").y.mean().items()]
    assert all(row in state["answer"]["text"] for row in rows) and grades(state) == ["reproduced"] * 6
    assert state["answer"]["text"].endswith(f"0.00012 {frame.y.max():.0f}")


def test_a_figure_is_sent_back_for_a_blind_views_values_and_not_for_its_cells_imports(agent, provider):
    draw = "import matplotlib.pyplot as plt\nplt.plot(table.y)\nplt.show()"
    calls = [opening("data", "blind", "group"), cell(READ), opening("data", "all"), cell(draw)]
    again = [cell("table = pd.read_csv('inputs/data.csv')\n" + draw), answer("![Again](figure-2.png)")]
    state = converse(
        agent, provider, "Draw", [write_table(agent, trial())], calls, answer("![It](figure-1.png)"), again
    )
    assert "made from a blind view" in turns(provider)[2].latest and len(turns(provider)) == 3
    assert state["answer"]["caveats"] == []


def test_a_declared_coefficient_and_the_likelihood_ratio_test_of_it_are_one_hypothesis(agent, provider):
    frame = trial(200).assign(ill=lambda it: (it.noise0 + 0.5 * (it.group == "drug") > 0.2).astype(int))
    fit = {"capability": "model.fit", "inputs": {"formula": "ill ~ group + noise1", "family": "binomial"}}
    calls = study({"steps": [fit]}, tests=["terms.groupdrug"])
    text = "{{study.terms.groupdrug.p}} and {{study.anova.type_2.group.p}}"
    state = converse(agent, provider, "Does it?", [write_table(agent, frame)], calls, answer(text))
    wald, ratio = state["answer"]["findings"]
    assert 0.002 < ratio["value"] != wald["value"] < 0.05 and grades(state) == ["verified", "verified"]
