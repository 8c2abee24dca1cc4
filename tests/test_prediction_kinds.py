"""Classes, several targets, small tables, safe defaults and files as samples, held against scikit-learn."""

import io

import numpy as np
import pandas as pd
from PIL import Image
from sklearn import datasets, metrics

from conversing import converse, drafted, prediction, study
from harness import PENGUINS, failure_code
from kinds import (
    KEEP_ROWS,
    NEAREST,
    contract,
    nine_digits,
    part,
    predictor_step,
    report,
    run,
    scores,
    words,
    write_table,
)

BY_BILL = """
import numpy as np, pandas as pd
CENTRES = pd.Series({"Gentoo": 47.5, "Adelie": 38.8, "Chinstrap": 50.0})
def predict_proba(frame):
    weights = np.exp(-((frame.bill_length_mm.fillna(44).to_numpy()[:, None] - CENTRES.to_numpy()) / 4) ** 2)
    return pd.DataFrame(weights / weights.sum(axis=1, keepdims=True), columns=CENTRES.index)
def predict(frame):
    return predict_proba(frame).idxmax(axis=1)
"""
BY_RADIUS = """
import numpy as np, pandas as pd
def predict_proba(frame):
    benign = 1 / (1 + np.exp(frame["mean radius"].round() - 14.5))
    return pd.DataFrame({True: benign, False: 1 - benign})
def predict(frame):
    return (frame["mean radius"] < 14).astype(float)
"""


def loaded(source):
    functions = {}
    exec(source, functions)
    return functions


def triplicates():
    random = np.random.default_rng(0)
    samples = pd.DataFrame(random.normal(size=(60, 5)), columns=["x1", "x2", "x3", "x4", "y"])
    return samples.loc[samples.index.repeat(3)].reset_index(drop=True) + random.normal(0, 0.03, (180, 5))


def test_class_metrics_agree_with_scikit_learn(agent):
    tumours = datasets.load_breast_cancer(as_frame=True).frame
    for frame, target, source in [(pd.read_csv(PENGUINS), "species", BY_BILL), (tumours, "target", BY_RADIUS)]:
        steps = predictor_step(agent, source)
        state = run(agent, frame, "classification", "roc_auc >= 0.7", holdout={"target": target}, steps=steps)
        test, predictor = part(agent, state, "test"), loaded(source)
        observed, predicted = test[target], predictor["predict"](test)
        chances = predictor["predict_proba"](test).sort_index(axis=1).to_numpy()
        expected = {
            "accuracy": metrics.accuracy_score(observed, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(observed, predicted),
            "f1_macro": metrics.f1_score(observed, predicted, average="macro"),
            "roc_auc": metrics.roc_auc_score(
                observed, chances.squeeze()[:, 1] if target == "target" else chances, multi_class="ovr"
            ),
            "log_loss": metrics.log_loss(observed, chances),
        }
        assert {name: it["value"] for name, it in scores(state).items()} == nine_digits(expected)
        assert all(it["low"] < it["value"] < it["high"] for it in state["metrics"])
        shares = frame[target].value_counts(normalize=True) - observed.value_counts(normalize=True)
        assert shares.abs().max() < 0.02, "the split is stratified"


def test_always_naming_the_common_class_is_not_conclusive(agent):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=400), "y": ["ill"] * 20 + ["well"] * 380})
    fields = {
        "holdout": {"target": "y"},
        "steps": predictor_step(agent, "predict = lambda frame: ['well'] * len(frame)"),
    }
    state = run(agent, frame, "classification", "accuracy >= 0.8", **fields)
    assert not state["conclusive"] and "trivial baseline" in words(state)
    assert scores(state)["balanced_accuracy"]["value"] == 0.5
    assert (
        failure_code(run(agent, frame, "classification", "roc_auc >= 0.8", status=1, **fields)) == "PREDICTOR_INVALID"
    )


def test_test_rows_that_all_have_one_target_settle_nothing(agent):
    frame = pd.DataFrame({"day": range(100), "y": np.maximum(0, 60 - np.arange(100))})
    steps = predictor_step(agent, "predict = lambda frame: [0] * len(frame)")
    holdout = {"target": "y", "split": "time", "by": "day"}
    state = run(agent, frame, "regression", "r2 >= 0.9", holdout=holdout, steps=steps)
    assert not state["conclusive"] and "the same in every scored row" in words(state)


def test_a_request_for_classes_reaches_a_verdict_with_a_confusion_table(agent, provider):
    asked = study(prediction("species", 0.8, "balanced_accuracy"))
    state = converse(agent, provider, "Classify the species, balanced accuracy 0.8", [PENGUINS], asked)
    assert state["conclusive"] and "| Observed | Adelie | Chinstrap | Gentoo |" in report(agent, state)
    assert "independent units, expect" in " ".join(
        agent.get(f"/plans/{state['plan_id']}/state")["draft"]["plain_words"]
    )


def test_several_targets_are_read_by_name_and_scored_each_and_together(agent):
    targets = ["body_mass_g", "bill_length_mm"]
    source = """def predict(frame):
    length = frame.flipper_length_mm
    return (0.25 * length - 7).to_frame("bill_length_mm").assign(body_mass_g=50 * length - 5800)"""
    fields = {"holdout": {"target": targets}, "steps": predictor_step(agent, source)}
    state = run(agent, pd.read_csv(PENGUINS), "regression", "r2[body_mass_g] >= 0.5", **fields)
    test = part(agent, state, "test")
    observed, predicted = test[targets], loaded(source)["predict"](test)[targets]
    assert state["rows"]["set_aside"] == 2
    for name, metric in [
        ("r2", metrics.r2_score),
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
    ]:
        assert scores(state)[name]["value"] == nine_digits(metric(observed, predicted))
        each = [scores(state)[f"{name}[{target}]"]["value"] for target in targets]
        assert each == nine_digits(list(metric(observed, predicted, multioutput="raw_values")))
    assert scores(state)["max_abs_error[body_mass_g]"]["value"] == nine_digits(
        metrics.max_error(test.body_mass_g, predicted.body_mass_g)
    )


def test_triplicates_of_noise_pass_only_under_a_random_split(agent):
    steps = predictor_step(agent, NEAREST, KEEP_ROWS)
    assert run(agent, triplicates(), "regression", "r2 >= 0.3", holdout={"target": "y", "split": "random"}, steps=steps)
    for frame, reason in [
        (triplicates(), "replicates of 60"),
        (triplicates().assign(Sample=np.arange(180) // 3), '"Sample"'),
    ]:
        state = run(agent, frame, "regression", "r2 >= 0.3", status=1, holdout={"target": "y"}, steps=steps)
        assert failure_code(state) == "ACCEPTANCE_NOT_MET" and reason in words(state)
        assert "over 12 independent units" in words(state)


def test_a_column_that_gives_the_target_away_is_left_out_unless_kept(agent):
    frame = pd.read_csv(PENGUINS).assign(pounds=lambda it: (it.body_mass_g / 453.6).round(2))
    source = "predict = lambda frame: frame.pounds * 453.6 if 'pounds' in frame else [4000] * len(frame)"
    steps, holdout = predictor_step(agent, source), {"target": "body_mass_g"}
    state = run(agent, frame, "regression", "r2 >= 0.9", status=1, holdout=holdout, steps=steps)
    assert "pounds" not in part(agent, state, "training") and "target leakage" in words(state)
    kept = run(agent, frame, "regression", "r2 >= 0.9", holdout=holdout | {"keep": ["pounds"]}, steps=steps)
    assert kept["looks"] == 2


def test_a_small_table_is_cross_validated_with_the_test_rows_in_no_fold(agent, provider):
    wine = datasets.load_wine(as_frame=True).frame[::2]
    frame = pd.DataFrame({"x1": wine.total_phenols, "x2": wine.hue, "y": wine.flavanoids})
    script = f"{KEEP_ROWS}\nprint(open('inputs/data.csv').read())\nopen('outputs/predictor.py', 'w').write({NEAREST!r})"
    provider.queue({"approach": "The nearest row.", "script": script})
    agent.use(provider)
    fields = {"holdout": {"target": "y", "folds": 2, "refit": False}, "search": {"candidates": 1}}
    state = run(agent, frame, "regression", "r2 >= 0.3", **fields)
    training, test = part(agent, state, "training"), part(agent, state, "test")
    assert (len(training), len(test)) == (71, 18)

    jobs = [job for job in agent.items(state, "jobs") if job["title"].startswith("Building candidate")]
    seen = [pd.read_csv(io.StringIO(agent.output(state, job["id"]))) for job in jobs]
    assert len(seen) == 2 and sum(map(len, seen)) == 71 and all(it.merge(test).empty for it in seen)
    predicted = []
    for known, asked in (seen, seen[::-1]):
        distances = metrics.pairwise_distances(asked[["x1", "x2"]], known[["x1", "x2"]], "sqeuclidean")
        predicted += list(known.y.to_numpy()[distances.argmin(axis=1)])
    (candidate,) = (it for it in agent.items(state, "candidates") if it["origin"] == "draft")
    assert candidate["scores"][0]["value"] == nine_digits(metrics.r2_score(pd.concat(seen[::-1]).y, predicted))


def test_the_card_says_where_the_data_leave_the_unit_open_and_the_codebook_settles_it(agent, provider):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(480, 2)), columns=["x", "y"]).assign(origin=list("abcdefghijkl") * 40)
    frame["y"] += np.tile(random.normal(0, 2, 12), 40)
    table = write_table(agent, frame)
    assumed = " ".join(drafted(agent, provider, "Predict y", prediction("y", 0.3), table)["assumptions"])
    assert "leave the independent unit open" in assumed and "origin" in assumed
    settled = prediction("y", 0.3, codebook={"data": {"origin": {"role": "unit"}}})
    draft = drafted(agent, provider, "Predict y for a new origin", settled, table)
    assert "independent unit" not in " ".join(draft["assumptions"])
    shown = " ".join(draft["plain_words"])
    assert "5-fold cross-validation" in shown and "effective test size of 2 independent units" in shown


def write_digits(agent):
    digits = datasets.load_digits(n_class=3)
    for number, (image, digit) in enumerate(zip(digits.images[:240], digits.target, strict=False)):
        Image.fromarray((image * 15).astype("uint8")).save(
            agent.write(f"digits/is_{digit}/is_{digit}_{number}.png", b"")
        )
    return agent.folder / "digits"


def test_class_folders_are_classified_from_a_request(agent, provider):
    asked = study(prediction("class", 0.8, "accuracy", holdout={"input": "digits"}))
    state = converse(agent, provider, "Tell the digits apart, accuracy 0.8", [write_digits(agent)], asked)
    assert state["conclusive"] and state["rows"]["test"] == 48


def test_files_follow_their_rows_under_names_that_say_nothing(agent):
    folder = write_digits(agent)
    frame = pd.DataFrame([(path.name, path.parent.name) for path in folder.glob("*/*")], columns=["image", "digit"])
    write_table(agent, frame, "digits/labels.csv")
    source = """import glob, os
def predict(frame):
    assert len(glob.glob("inputs/**/*.*", recursive=True)) <= 49 and all(map(os.path.exists, frame.image))
    return [next((it for it in ("is_1", "is_2") if it in path), "is_0") for path in frame.image]"""
    listing = "import pathlib; print(*(path for path in pathlib.Path('inputs').rglob('*') if path.is_file()))"
    fields = {"inputs": {"images": str(folder)}, "linked": ["images"], "steps": predictor_step(agent, source, listing)}
    state = run(agent, frame, "classification", "accuracy >= 0.6", status=1, holdout={"target": "digit"}, **fields)
    assert failure_code(state) == "ACCEPTANCE_NOT_MET"
    assert set(agent.output(state).split()) == {
        "inputs/data.csv",
        "inputs/data.parquet",
        *part(agent, state, "training").image,
    }

    frame.loc[5, "image"] = "lost.png"
    state = agent(
        "run",
        contract(agent, frame, "classification", "accuracy >= 0.6", holdout={"target": "digit"}, **fields),
        status=1,
    )
    assert 'row 6 of "image" names "lost.png"' in state["current_terminal_failure"]["message"]


def test_targets_may_be_arrays(agent):
    images = datasets.load_digits().images[:100]
    for number, image in enumerate(images):
        np.save(agent.write(f"fields/top{number}.npy", b""), image[:5].astype("float32"))
        np.save(agent.write(f"fields/rest{number}.npy", b""), np.asfortranarray(image[3:].astype(">i4")))
    frame = pd.DataFrame(
        {"top": [f"top{n}.npy" for n in range(100)], "rest": [f"fields/rest{n}.npy" for n in range(100)]}
    )
    fields = {"inputs": {"fields": "fields"}, "holdout": {"target": "rest"}}
    state = run(agent, frame, "regression", "r2 >= 0.3", steps=[{"capability": "table.train"}], **fields)

    source = "import numpy as np\npredict = lambda frame: [np.load(path)[::-1].ravel() for path in frame.top]"
    state = run(agent, frame, "regression", "r2 >= -9", steps=predictor_step(agent, source), **fields)
    tested = part(agent, state, "clean").top.isin(part(agent, state, "test").top)
    observed, predicted = images[tested, 3:].reshape(20, -1), images[tested, 4::-1].reshape(20, -1)
    r2 = 1 - ((observed - predicted) ** 2).sum() / ((observed - observed.mean(axis=0)) ** 2).sum()
    assert scores(state)["r2"]["value"] == nine_digits(r2)
    assert scores(state)["mae"]["value"] == nine_digits(metrics.mean_absolute_error(observed, predicted))
