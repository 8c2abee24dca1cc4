"""table.train: compares models by cross-validation on the training rows, and saves the best or a blend."""

import gc
import json
import sys
import warnings
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from threadpoolctl import threadpool_limits

from scientific_agent import report_progress, table_predictor
from scientific_agent.comparing import BALANCED, Comparison, Trial, make_folds, side_by_side
from scientific_agent.plugin_host import run_builtin
from scientific_agent.portfolio import PATIENCE, bagged, portfolio
from scientific_agent.sdk import Context, ScientificPlugin, capability
from scientific_agent.standard_models import Member, standard_models

# Models are compared on a sample of a larger table, and the best is fitted on a larger one. Both count cells too.
MOST_COMPARED_ROWS, MOST_COMPARED_CELLS = 20_000, 1_000_000
MOST_FITTED_ROWS, MOST_FITTED_CELLS = 1_000_000, 30_000_000
CELLS_AT_ONCE = 5_000_000
MOST_CLASSES = 1_000
# On a smaller table, threads cost more than they save.
LEAST_THREADED_CELLS = 200_000

# With fewer rows, a choice among many models is mostly luck.
FEWEST_BLENDED_ROWS = 125
FEWEST_ROUNDS = 150
PLAIN_PLAN: dict[str, Any] = {"members": [], "sharpness": 1, "favour": 0}

PREDICT_PROBA = '''

def predict_proba(frame: pd.DataFrame) -> pd.DataFrame:
    """The probability of each class, in a column a class."""
    (blend,) = trained()["models"].values()
    probabilities = blended(blend, prepare(frame, trained()["columns"]))
    return pd.DataFrame(probabilities, columns=blend["classes"], index=frame.index)
'''


def sampled_rows(rows: int, columns: int, most_rows: int, most_cells: int) -> np.ndarray:
    """The positions of a seeded sample, in order."""
    size = min(most_rows, max(1000, most_cells // columns))
    return np.sort(np.random.RandomState(0).choice(rows, size, replace=False)) if rows > size else np.arange(rows)


def read_table(arguments: dict[str, Any]) -> pd.DataFrame:
    """As many rows as are fitted. Text keeps its spelling: "None" is not a gap, and "01" is not 1."""
    path, width = Path("inputs") / arguments["table"], len(arguments["columns"]) + len(arguments["targets"])
    options = {"keep_default_na": False, "na_values": [""], "chunksize": max(1000, CELLS_AT_ONCE // width)}
    chunks: Any = partial(pd.read_csv, path, low_memory=False, **options)
    rows = sum(len(chunk) for chunk in chunks(usecols=[0]))
    wanted = np.zeros(rows, dtype=bool)
    wanted[sampled_rows(rows, width, MOST_FITTED_ROWS, MOST_FITTED_CELLS)] = True

    def read(**options: Any) -> Any:
        return pd.concat([chunk[wanted[chunk.index]] for chunk in chunks(**options)])

    table: pd.DataFrame = read(dtype=dict.fromkeys(arguments["text_columns"], str))
    for target in arguments["targets"] if arguments["task"] == "classification" else []:
        # A class is named as it is first written, so among numbers 1 and 1.0 are one.
        table[target] = read(usecols=[target], dtype=str)[target].groupby(table[target]).transform("first")
        table[target] = table[target].astype(object)
    return table


def predictor_source(module: ModuleType, arguments: dict[str, Any]) -> str:
    """Says which columns the predictor must be given as `read_table` read them."""
    names = [name for name in arguments["text_columns"] if name not in arguments["targets"]]
    source = Path(str(module.__file__)).read_text(encoding="utf-8")
    return f"{source}\n\n# Give these as they are written, with only an empty cell missing.\nTEXT_COLUMNS = {names!r}\n"


def is_prose(column: pd.Series) -> bool:
    """Text is read as words where it is mostly different sentences, and as categories otherwise."""
    texts = column.dropna().head(2000).astype("str")
    return bool(texts.nunique() > len(texts) / 2 and texts.str.contains(r"\w\s+\w").mean() > 0.5)


def kind_of_text(column: pd.Series) -> str:
    if is_prose(column):
        return "prose"
    labels = column.dropna().unique()
    return "code" if len({table_predictor.category(label) for label in labels}) < len(labels) else "text"


def usable_columns(table: pd.DataFrame, arguments: dict[str, Any]) -> list[list[str]]:
    columns = []
    for name, kind in arguments["columns"]:
        if name not in arguments["targets"]:
            columns.append([name, kind_of_text(table[name]) if kind == "text" else kind])
    return columns


def try_all(comparison: Comparison, members: Iterable[Member], seconds: float = np.inf) -> dict[str, Trial]:
    """Tries each that fits into what is left of `seconds`.

    Time is reckoned from the table's size, and not read from a clock, so that the result can be reproduced.
    """
    trials = {}
    for member in members:
        # One more fit is the last, on all rows.
        cost = member.seconds * comparison.fitted_rows / 1000 * (len(comparison.folds) + 1)
        rounds = int(min(member.rounds, seconds / 2 / cost)) if member.rounds else 0
        if not member.is_suitable or cost > seconds or rounds < min(member.rounds, FEWEST_ROUNDS):
            continue
        try:
            trial = comparison.try_out(member, rounds)
            score = comparison.score(trial.answers)
        except ValueError as error:
            # Such as a fold with one class, which only some models accept.
            print(f"{member.name} was left out: {error}", file=sys.stderr)
            continue
        seconds -= cost * (min(rounds, trial.rounds + PATIENCE) if member.rounds else 1)
        if np.isfinite(score):
            trials[member.name] = trial
            report_progress(
                f"Cross-validated {member.name} for {comparison.observed.name}", **{comparison.metric: score}
            )
    return trials


def choose(comparison: Comparison, standard: list[Member], further: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """The record of the comparison, with the plan of the best model or blend. `further` gives the portfolio."""
    trials = try_all(comparison, standard)
    if not trials:
        return {}
    best = max(trials, key=lambda name: comparison.merit(comparison.score(trials[name].answers)))
    answers, threshold = trials[best].answers, arguments["threshold"]
    weights, plan = {best: 1.0}, dict(PLAIN_PLAN)
    if (
        arguments["seconds"] > 0
        and len(comparison.observed) >= FEWEST_BLENDED_ROWS
        and any(comparison.shows_a_pattern(it.answers) for it in trials.values())
        and (threshold is None or not comparison.always_reaches(answers, threshold))
    ):
        trials |= try_all(comparison, further(), arguments["seconds"])
        weights = comparison.weights(trials)
        answers = np.sum([weight * trials[name].answers for name, weight in weights.items()], axis=0)
        if comparison.classes:
            plan["sharpness"] = comparison.sharpness(answers)
            answers = table_predictor.sharpened(answers, plan["sharpness"])
            plan["favour"] = comparison.favour(answers)
            answers = answers / comparison.shares() ** plan["favour"]
    plan["members"] = [{"name": name, "weight": it, "rounds": trials[name].rounds} for name, it in weights.items()]
    listed = [{"name": name, "score": comparison.score(it.answers)} for name, it in trials.items()]
    plan["rows"] = comparison.fitted_rows
    return {"score": comparison.score(answers), "folds": len(comparison.folds), "models": listed, "plan": plan}


def fit(plan: dict[str, Any], members: Any, features: pd.DataFrame, observed: pd.Series, seconds: float) -> list[Any]:
    """The plan's members, each with its weight and its bound. `members` finds one by name."""
    wanted = []
    for entry in plan["members"]:
        member = members(entry["name"])
        # More rows bear more rounds.
        rounds = entry["rounds"] * min(2.5, np.sqrt(len(features) / plan["rows"]))
        models = bagged(member, rounds, len(features), seconds * entry["weight"] / 2)
        wanted += [(entry["weight"] / len(models), model, member.most) for model in models]

    def fitted(it: tuple[float, Any, float]) -> tuple[float, Any, float]:
        return it[0], it[1].fit(features, observed), it[2]

    return side_by_side(fitted, wanted) if len(wanted) > 1 else [fitted(it) for it in wanted]


def train(table: pd.DataFrame, target: str, columns: list[list[str]], arguments: dict[str, Any]) -> tuple[Any, Any]:
    """Returns the best blend for one target, and a record of how it was chosen."""
    classify, metric = arguments["task"] == "classification", arguments["metric"]
    arguments = arguments | {"seconds": arguments.get("seconds", 0) / len(arguments["targets"])}
    table = table[table[target].notna()]
    # Features that were drawn from files may have widened it since it was read.
    table = table.iloc[sampled_rows(*table.shape, MOST_FITTED_ROWS, MOST_FITTED_CELLS)]
    if table.empty:
        sys.exit(f"No training row has a value of {target}.")
    classes = sorted(table[target].unique()) if classify else []
    if len(classes) > MOST_CLASSES:
        sys.exit(f"{target} has more than {MOST_CLASSES} classes. Predict it as a number, or merge classes.")
    features, observed = table_predictor.prepare(table, columns), table[target]
    standard = list(standard_models(features, classes=len(classes), balanced=metric in BALANCED))
    further = cache(lambda: list(portfolio(features, observed, len(classes), metric)))

    def named(name: str) -> Member:
        found = [it for it in standard if it.name == name] or [it for it in further() if it.name == name]
        return found[0] if found else sys.exit(f"{name} cannot be fitted to these rows on this machine.")

    if "plans" in arguments:
        record = {"plan": arguments["plans"][arguments["targets"].index(target)]}
    else:
        compared = table.iloc[sampled_rows(*table.shape, MOST_COMPARED_ROWS, MOST_COMPARED_CELLS)]
        record = {}
        if folds := make_folds(compared, compared[target], arguments):
            comparison = Comparison(features.loc[compared.index], compared[target], classes, folds, metric)
            record = choose(comparison, standard, further, arguments)
    plan = record.setdefault("plan", PLAIN_PLAN)
    members = fit(plan, named, features, observed, arguments["seconds"])
    members = members or [(1.0, (DummyClassifier() if classify else DummyRegressor()).fit(features, observed), np.inf)]
    names = [it["name"] for it in sorted(plan["members"], key=lambda it: -it["weight"])] or ["a constant"]
    chosen = names[0] if len(names) == 1 else f"a blend of {'; '.join(names)}"
    if "score" in record:
        # A job is shown with the last score that it reported.
        report_progress(f"Chose {chosen} for {target}", **{metric: record["score"]})
    print(f"Chose {chosen} for {target}, fitted on {len(table)} rows.")
    favour = observed.value_counts().reindex(classes).to_numpy(dtype=float) ** -plan["favour"]
    blend = {"members": members, "classes": classes, "sharpness": plan["sharpness"], "favour": favour}
    return blend, {"target": target, "chosen": chosen, "rows": len(table), "folds": 0, "models": [], **record}


def summary_of(trained: dict[str, tuple[Any, Any]], arguments: dict[str, Any]) -> dict[str, Any]:
    """training.json. Given its `plans`, this job fits the same models to other rows, and compares none."""
    records = [dict(record) for _, record in trained.values()]
    plans = [record.pop("plan", None) for record in records]
    return {
        "metric": arguments["metric"],
        **(records[0] if len(records) == 1 else {"targets": records}),
        "plans": plans,
    }


def train_all(arguments: dict[str, Any]) -> None:
    # The libraries' objects live to the end, and going through them at exit takes a tenth of a small job's time.
    gc.freeze()
    warnings.simplefilter("ignore")
    targets, classify = arguments["targets"], arguments["task"] == "classification"
    table = read_table(arguments)
    for target in [] if classify else targets:
        table[target] = pd.to_numeric(table[target], errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)

    columns = usable_columns(table, arguments)
    with threadpool_limits(1 if table.size < LEAST_THREADED_CELLS else None):
        trained = {target: train(table, target, columns, arguments) for target in targets}
    outputs = Path("outputs")
    models = {target: model for target, (model, _) in trained.items()}
    joblib.dump({"columns": columns, "models": models}, outputs / "model.joblib")
    source = predictor_source(table_predictor, arguments)
    (outputs / "predictor.py").write_text(source + (PREDICT_PROBA if classify and len(targets) == 1 else ""), "utf-8")
    (outputs / "training.json").write_text(json.dumps(summary_of(trained, arguments), indent=2), "utf-8")


class Train(ScientificPlugin):
    @capability("table.train")
    def train(self, context: Context) -> None:
        train_all(dict(context.inputs))


if __name__ == "__main__":
    run_builtin(Train())
