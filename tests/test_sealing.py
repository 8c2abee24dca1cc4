"""Other ways in which sealed rows, or a job's words, could get where they must not."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from formula_search import RIGHT, formula_contract, formula_table
from harness import eventually, failure_code
from kinds import contract, record, run, step, words, write_table
from searching import CRASH, EXACT, hard_contract, hard_table, predictor_script, proposal

LISTING = "import json, pathlib\nprint(json.dumps(sorted(str(p)[7:] for p in pathlib.Path('inputs').rglob('*.*'))))"


def listed(agent, frame, evaluator, criterion, **inputs):
    """The run, and the files that its job finds."""
    agent.write("step.py", LISTING)
    holdout, steps = {"target": "y", "split": "random"}, [{"script": "step.py"}]
    state = run(agent, frame, evaluator, criterion, status=None, inputs=inputs, holdout=holdout, steps=steps)
    files = json.loads(agent.output(state))
    # Each table has its Parquet file beside it, and a withheld one has neither.
    typed = [name.replace(".csv", ".parquet") for name in files if name.endswith(".csv") and "/" not in name]
    assert set(typed) <= set(files)
    return state, [name for name in files if name not in typed]


@pytest.mark.parametrize(("evaluator", "criterion"), [("regression", "r2 > 0"), ("classification", "accuracy > 0.5")])
def test_copies_in_other_forms_are_withheld_and_lookups_are_not(agent, evaluator, criterion):
    chance = np.random.default_rng(0)
    y = chance.normal(size=300) if evaluator == "regression" else (chance.random(300) < 0.2).astype(int)
    frame = pd.DataFrame({"x": chance.normal(size=300), "site": chance.integers(0, 20, 300), "y": y})
    shuffled = frame.sample(frac=1, random_state=0)
    agent.write("more/d.csv.gz", gzip.compress(frame.to_csv(index=False).encode()))
    agent.write("more/broken.csv.gz", b"not gzip")
    for orient in ["records", "columns", "index", "split", "values", "table"]:
        agent.write(f"more/{orient}.json", shuffled.to_json(orient=orient))
    agent.write("more/mapping.json", frame.set_index("x").y.to_json())
    write_table(agent, shuffled.set_axis(["p", "q", "r"], axis=1).head(150), "more/all_renamed.csv")
    write_table(agent, frame[["y"]].rename(columns={"y": "truth"}), "more/in_order.csv")
    write_table(agent, shuffled.rename(columns={"y": "y_true"}), "renamed.csv")
    if evaluator == "regression":
        forms = [shuffled.y.round(1), shuffled.y.round(), 32 + 1.8 * shuffled.y, np.exp(-shuffled.y), shuffled.y // 9]
    else:
        forms = [shuffled.y.map({0: "well", 1: "ill"}), 1 - shuffled.y, shuffled.y + 1, shuffled.y == 1]
    for number, form in enumerate(forms):
        write_table(agent, shuffled.assign(y=form), f"more/form_{number}.csv")
        write_table(agent, form.sort_index().to_frame("z"), f"more/form_{number}_in_order.csv")
    sites = pd.DataFrame({"site": range(20), "coastal": [0, 1] * 10, "height": chance.normal(size=20)})
    write_table(agent, sites, "sites.csv")
    agent.write("more/sites.json", sites.to_json(orient="records"))
    hint = y + chance.normal(0, 0.2, 300)
    write_table(agent, frame[["x"]].assign(flag=chance.integers(0, 2, 300), zero=0, hint=hint), "more/extra.csv")
    agent.write("weights.pkl", b"\x80\x04N.")
    shuffled.to_pickle(agent.folder / "more/frame.pkl")
    shuffled.to_pickle(agent.folder / "more/packed.rds", compression="gzip")
    np.savez_compressed(agent.folder / "more/arrays.npz", shuffled.select_dtypes("number").to_numpy("float32"))
    inputs = {"more": "more", "renamed": "renamed.csv", "sites": "sites.csv", "weights": "weights.pkl"}
    state, files = listed(agent, frame, evaluator, criterion, **inputs)
    assert files == ["data.csv", "more/extra.csv", "more/sites.json", "sites.csv", "weights.pkl"]
    assert "renamed.csv is withheld" in words(state) and "weights.pkl, which could not be inspected" in words(state)


@pytest.mark.parametrize("kind", ["fine", "coarse", "classes"])
def test_a_copy_in_another_layout_is_withheld_and_other_measurements_are_not(agent, kind):
    chance = np.random.default_rng(0)

    def measured():
        frame = pd.DataFrame({"subject": np.repeat([f"S{it}" for it in range(60)], 4), "week": [1, 2, 3, 4] * 60})
        y = chance.normal(10, 2, len(frame))
        forms = {"fine": y.round(3), "coarse": y.round(), "classes": np.where(y > 10, "ill", "well")}
        return frame.assign(x=chance.normal(size=len(frame)).round(2), y=forms[kind]).sample(frac=1, random_state=0)

    frame = measured()
    for name, source in [("copy", frame), ("other", measured())]:
        wide = source.pivot(index="subject", columns="week", values="y").add_prefix("week_")
        melted = source.melt(id_vars=["subject", "week"]).sample(frac=1, random_state=0)
        write_table(agent, wide.reset_index(names="who"), f"more/{name}_wide.csv")
        write_table(agent, melted, f"more/{name}_melted.csv")
        if kind == "fine":
            write_table(agent, wide.T, f"more/{name}_transposed.csv")
    write_table(agent, pd.DataFrame({"every": np.arange(20_000) / 1000}), "more/other_grid.csv")
    evaluator, criterion = ("classification", "accuracy > 0.5") if kind == "classes" else ("regression", "r2 > 0")
    _, files = listed(agent, frame, evaluator, criterion, more="more")
    others = sorted(f"more/{path.name}" for path in agent.folder.glob("more/other_*"))
    assert files == ["data.csv", *others]


@pytest.mark.parametrize("in_order", [False, True])
def test_what_only_runs_along_with_the_target_is_no_copy(agent, in_order):
    x = np.random.default_rng(0).uniform(1, 9, 300)
    frame = pd.DataFrame({"x": np.sort(x) if in_order else x, "w": x[::-1]}).eval("y = x ** 3")
    write_table(agent, frame[["x"]].rename(columns={"x": "dose"}).assign(number=range(300)), "log.csv")
    write_table(agent, frame.assign(y=frame.y / 1000), "litres.csv")
    _, files = listed(agent, frame, "regression", "r2 > 0", log="log.csv", litres="litres.csv")
    assert files == [
        "data.csv",
        "log.csv",
    ]


def test_a_job_finds_none_of_the_data_sets_that_its_packages_ship(agent):
    script = """
        import json, pathlib, sklearn.datasets, statsmodels.api
        packages = pathlib.Path(sklearn.__file__).parent.parent
        tables = [it for ending in ["csv", "csv.gz", "arff", "arff.gz", "dta"] for it in packages.rglob(f"*.{ending}")]
        print(json.dumps([list(map(str, tables)), sklearn.datasets.make_moons(5)[0].shape]))
    """
    assert json.loads(agent.output(agent.run_script(script))) == [[], [5, 2]]


@pytest.mark.parametrize("digits", [4, 6])
def test_numbered_files_follow_their_rows(agent, digits):
    frame = pd.DataFrame({"image": range(1000, 2400, 7), "y": ["cat", "dog"] * 100})
    for number, label in frame.to_numpy():
        agent.write(f"img/{label}/{number:0{digits}}.txt", f"Picture {number}")
    state, files = listed(agent, frame, "classification", "accuracy > 0.5", img="img")
    training = agent.artifact(state, "data.training.csv").decode().splitlines()[1:]
    assert len(training) < 200
    named = sorted(line.split(",")[0].removeprefix("inputs/") for line in training)
    assert files == ["data.csv", "sample.files", *named]


def test_the_model_is_not_told_of_withheld_files(agent, provider):
    agent.use(provider)
    agent.write("more/answers.csv", formula_table(agent).read_bytes())
    agent.write("more/protocol.md", "Weighed twice.")
    provider.queue(RIGHT)
    agent("run", formula_contract(agent, inputs={"data": "wave.csv", "more": "more"}))
    assert "protocol.md" in provider.requests[0].text and "answers.csv" not in provider.requests[0].text


def test_none_is_a_class_like_any_other(agent):
    x = np.random.default_rng(0).normal(size=300)
    frame = pd.DataFrame({"x": x, "y": np.where(x < 0, "None", "Severe")})
    holdout = {"target": "y", "split": "random"}
    state = run(
        agent, frame, "classification", "accuracy > 0.9", holdout=holdout, steps=[{"capability": "table.train"}]
    )
    rows = len(agent.artifact(state, "data.training.csv").splitlines()) - 1
    assert record(agent, state, "training.json")["rows"] == rows


def test_privacy_withholds_the_message_of_a_failed_fold(agent, provider):
    agent.use(provider)
    agent.api("PUT", "/settings/privacy", {"sample_rows": False, "job_output": False})
    check = "rows = open('inputs/data.csv').readlines()\nassert len(rows) == 41, 'row'.upper() + ' ' + rows[1]"
    provider.queue(proposal(predictor_script(EXACT, before=check)), CRASH)
    hard_table(agent, rows=50).rename(agent.folder / "small.csv")
    holdout = {"input": "data", "target": "y", "split": "random", "folds": 2}
    small = hard_contract(agent, inputs={"data": "small.csv"}, holdout=holdout, budget={"model_calls": 2})
    state = agent("run", small, status=None)
    assert "ROW " in agent.items(state, "candidates")[1]["failure"]["message"]
    assert "NONZERO_EXIT" in provider.requests[1].text
    assert "ROW " not in provider.requests[1].text


def slow_fit(agent, **fields):
    frame = pd.DataFrame({"x": np.arange(20_000) / 1000, "y": np.random.default_rng(0).normal(size=20_000)})
    formula = " + ".join(f"a{term}*sin(k{term}*x + m{term})" for term in range(12))
    start = {f"{name}{term}": term + 1 for name in "akm" for term in range(12)}
    steps = [step("curve.fit", y="y", formula=formula, start=start)]
    return contract(agent, frame, "fit", "fit.r2 > 0.8", steps=steps, **fields)


def test_a_fit_heeds_its_time_limit_a_cancel_and_a_stop(agent):
    assert failure_code(agent("run", slow_fit(agent, job={"timeout_seconds": 1}), status=None)) == "JOB_TIMEOUT"
    state = agent("run", slow_fit(agent), "--detach")
    eventually(lambda: agent.items(state, "jobs"))
    agent("cancel", state["run_id"], status=None)
    eventually(lambda: agent.state(state)["status"] == "CANCELLED")
    assert agent.items(state, "jobs")[0]["failure"]["code"] == "JOB_STOPPED"
    state = agent("run", slow_fit(agent), "--detach")
    eventually(lambda: agent.items(state, "jobs"))
    agent("stop-jobs", state["run_id"])
    state = agent("wait", state["run_id"], status=1)
    assert (state["status"], failure_code(state)) == ("FAILED", "JOB_STOPPED")
