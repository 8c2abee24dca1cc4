"""table.train: compares standard models by cross-validation on the training rows, and saves the best."""

import gc
import json
import sys
import warnings
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit
from threadpoolctl import threadpool_limits

from scientific_agent import report_progress, table_predictor
from scientific_agent.plugin_host import run_builtin
from scientific_agent.sdk import Context, ScientificPlugin, capability
from scientific_agent.standard_models import standard_models

# Models are compared on a sample of a larger table, and the best is fitted on a larger one. Both count cells too.
MOST_COMPARED_ROWS, MOST_COMPARED_CELLS = 20_000, 1_000_000
MOST_FITTED_ROWS, MOST_FITTED_CELLS = 1_000_000, 30_000_000
CELLS_AT_ONCE = 5_000_000
MOST_CLASSES = 1_000
# On a smaller table, threads cost more than they save.
LEAST_THREADED_CELLS = 200_000

LABEL_SCORES: dict[str, Any] = {
    "r2": metrics.r2_score,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "max_abs_error": metrics.max_error,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1_macro": lambda observed, predicted: metrics.f1_score(observed, predicted, average="macro"),
}
LOWER_IS_BETTER = {"rmse", "mae", "max_abs_error", "log_loss"}

PREDICT_PROBA = '''

def predict_proba(frame: pd.DataFrame) -> pd.DataFrame:
    """The probability of each class, in a column a class."""
    (model,) = trained()["models"].values()
    probabilities = model.predict_proba(prepare(frame, trained()["columns"]))
    return pd.DataFrame(probabilities, columns=model.classes_, index=frame.index)
'''

Folds = list[tuple[np.ndarray, np.ndarray]]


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


def make_folds(table: pd.DataFrame, observed: pd.Series, arguments: dict[str, Any]) -> Folds:
    """Folds that ask of a model what the holdout will: new groups, later times or other rows."""
    count = 5 if len(table) < 500 else 3
    if arguments["in_order"] and len(table) > count:
        return list(TimeSeriesSplit(count).split(table))
    if arguments["together"]:
        groups = table.groupby(arguments["together"], dropna=False, sort=False).ngroup().to_numpy()
    else:
        # Copies of a row in two folds would favour the model that only remembers.
        groups = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    distinct = int(groups.max()) + 1
    if 1 < distinct < len(table):
        return list(GroupKFold(min(count, distinct), shuffle=True, random_state=0).split(table, groups=groups))
    if arguments["task"] == "classification" and observed.value_counts().max() >= count:
        return list(StratifiedKFold(count, shuffle=True, random_state=0).split(table, observed))
    return list(KFold(min(count, len(table)), shuffle=True, random_state=0).split(table)) if len(table) > 1 else []


def cross_validate(model: Any, features: pd.DataFrame, observed: pd.Series, folds: Folds, metric: str) -> float:
    """Scores all folds' predictions together, since one small fold may lack a class or any spread."""
    parts = []
    for known, asked in folds:
        fitted = clone(model).fit(features.iloc[known], observed.iloc[known])
        if metric in LABEL_SCORES:
            parts.append(pd.DataFrame(fitted.predict(features.iloc[asked])))
        else:
            parts.append(pd.DataFrame(fitted.predict_proba(features.iloc[asked]), columns=fitted.classes_))
    predicted = pd.concat(parts, ignore_index=True)
    truth = observed.iloc[np.concatenate([asked for _, asked in folds])].to_numpy()
    if metric in LABEL_SCORES:
        return float(LABEL_SCORES[metric](truth, predicted[0].to_numpy()))
    chances = predicted.reindex(columns=np.unique(truth)).fillna(0)
    if metric == "roc_auc":
        return float(np.mean([metrics.roc_auc_score(truth == name, chances[name]) for name in chances.columns]))
    given = chances.to_numpy()[np.arange(len(truth)), chances.columns.get_indexer(pd.Index(truth))]
    return float(-np.log(given.clip(1e-15)).mean())


def train(table: pd.DataFrame, target: str, columns: list[list[str]], arguments: dict[str, Any]) -> tuple[Any, Any]:
    """Returns the best model for one target, and a record of the comparison."""
    classify, metric = arguments["task"] == "classification", arguments["metric"]
    table = table[table[target].notna()]
    # Features that were drawn from files may have widened it since it was read.
    table = table.iloc[sampled_rows(*table.shape, MOST_FITTED_ROWS, MOST_FITTED_CELLS)]
    if table.empty:
        sys.exit(f"No training row has a value of {target}.")
    classes = table[target].nunique() if classify else 0
    if classes > MOST_CLASSES:
        sys.exit(f"{target} has more than {MOST_CLASSES} classes. Predict it as a number, or merge classes.")
    features = table_predictor.prepare(table, columns)
    compared = table.iloc[sampled_rows(*table.shape, MOST_COMPARED_ROWS, MOST_COMPARED_CELLS)]
    folds = make_folds(compared, compared[target], arguments)

    models = dict(standard_models(features, classes=classes, balanced=metric in ("balanced_accuracy", "f1_macro")))
    scores = {}
    for name, model in models.items():
        try:
            score = cross_validate(model, features.loc[compared.index], compared[target], folds, metric)
        except ValueError as error:
            # Such as a fold with one class, which only some models accept.
            print(f"{name} was left out: {error}", file=sys.stderr)
            continue
        if np.isfinite(score):
            scores[name] = score
            report_progress(f"Cross-validated {name} for {target}", **{metric: score})

    ranked = sorted(scores, key=scores.__getitem__, reverse=metric not in LOWER_IS_BETTER)
    chosen = ranked[0] if ranked else "a constant"
    if ranked:
        # A job is shown with the last score that it reported.
        report_progress(f"Chose {chosen} for {target}", **{metric: scores[chosen]})
    best = models.get(chosen, DummyClassifier() if classify else DummyRegressor())
    print(f"Chose {chosen} for {target}, fitted on {len(table)} rows.")
    listed = [{"name": name, "score": score} for name, score in scores.items()]
    record = {"target": target, "chosen": chosen, "rows": len(table), "folds": len(folds), "models": listed}
    return best.fit(features, table[target]), record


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
    records = [record for _, record in trained.values()]
    summary = {"metric": arguments["metric"], **(records[0] if len(records) == 1 else {"targets": records})}
    (outputs / "training.json").write_text(json.dumps(summary, indent=2), "utf-8")


class Train(ScientificPlugin):
    @capability("table.train")
    def train(self, context: Context) -> None:
        train_all(dict(context.inputs))


if __name__ == "__main__":
    run_builtin(Train())
