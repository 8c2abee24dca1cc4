"""The further models that table.train tries when it has the time. A blend gains by their being unlike."""

import importlib
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neural_network
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OrdinalEncoder,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)

from scientific_agent.standard_models import (
    MOST_BOOSTED_CLASSES,
    MOST_TREE_FEATURES,
    Member,
    behind_encoder,
    encoder,
    forest_settings,
)

# Boosting ends after so many rounds with no gain.
PATIENCE = 50
MOST_ROUNDS = 2000
MOST_BAGGED = 3
MOST_KERNEL_ROWS, MOST_KERNEL_FEATURES = 3_000, 100
MOST_PROCESS_ROWS, MOST_PROCESS_FEATURES = 700, 20
# These hold a wide copy of the table.
MOST_EXPANDED_CELLS = 20_000_000

BOOSTING = {"learning_rate": 0.05, "subsample": 0.8, "subsample_freq": 1, "reg_lambda": 1, "cat_smooth": 10}
REPEATABLE = {"n_jobs": 1, "deterministic": True, "force_col_wise": True, "random_state": 0, "verbose": -1}
SETTINGS: dict[str, dict[str, Any]] = {
    "medium trees": {"num_leaves": 24, "min_child_samples": 8, "colsample_bytree": 0.6},
    "small trees": {"num_leaves": 6, "min_child_samples": 4, "colsample_bytree": 0.4, "learning_rate": 0.08},
    "random splits": {"num_leaves": 32, "min_child_samples": 3, "colsample_bytree": 0.8, "extra_trees": True},
    "large trees": {"num_leaves": 96, "min_child_samples": 15, "colsample_bytree": 0.8, "learning_rate": 0.04},
}

Rows = tuple[pd.DataFrame, pd.Series]


@cache
def lightgbm() -> Any:
    """None where it cannot be loaded: it needs the system's OpenMP, and a user's own environment may not have it."""
    try:
        return importlib.import_module("lightgbm")
    except (ImportError, OSError) as error:
        print(f"LightGBM cannot be loaded, so scikit-learn's boosting stands in for it: {error}", file=sys.stderr)
        return None


def portfolio(features: pd.DataFrame, observed: pd.Series, classes: int, metric: str) -> Iterator[Member]:
    """In the order of what each adds for its time. The times were measured on one core of a server."""
    rows, outputs = len(features), classes if classes > 2 else 1
    categories = [name for name in features.columns if name.startswith("category:")]
    numbers = [name for name in features.columns if not name.startswith(("category:", "prose:"))]
    prose = features.shape[1] - len(categories) - len(numbers)
    width = len(numbers) + 300 * prose + sum(min(64, features[name].nunique()) for name in categories)
    is_positive = not classes and observed.min() > 0
    is_skewed = is_positive and abs(np.log(observed).skew()) < observed.skew() - 0.5  # type: ignore[operator]

    def member(name: str, front: Any, model: Any, seconds: float, *, in_logs: bool = False, **more: Any) -> Member:
        logs = [FunctionTransformer(np.log, np.exp, check_inverse=False)] if in_logs else []
        last = (
            model if classes else TransformedTargetRegressor(model, transformer=make_pipeline(*logs, StandardScaler()))
        )
        # In logarithms, a small step beyond the training rows can be a huge one.
        bound = {"most": 1.5 * observed.max()} if in_logs else {}
        return Member(name + " in logarithms" * in_logs, make_pipeline(front, last), seconds=seconds, **bound, **more)

    for_trees = behind_encoder("passthrough", features, classes, for_trees=True)[:-1]
    scaled = encoder(features, for_trees=False)

    def with_numbers(*steps: Any) -> Any:
        front = encoder(features, for_trees=False)
        front.transformers[0][1].steps += [(f"step {at}", step) for at, step in enumerate(steps)]
        return front

    def boosted(name: str, *, by_category: bool, in_logs: bool = False) -> Iterator[Member]:
        settings, is_suitable = BOOSTING | SETTINGS[name], classes <= MOST_BOOSTED_CLASSES
        used = min(width, MOST_TREE_FEATURES + 100 * bool(categories)) * settings["colsample_bytree"]
        if lightgbm() is None:
            kind = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
            count = 2400 // (settings["num_leaves"] + 2) * (1 if classes else 2) + 50
            own = {"max_leaf_nodes": settings["num_leaves"], "max_features": settings["colsample_bytree"]}
            own |= {"min_samples_leaf": settings["min_child_samples"], "l2_regularization": 1, "early_stopping": False}
            model = kind(learning_rate=settings["learning_rate"], max_iter=count, random_state=0, **own)
            seconds = outputs * count * (used * 3e-6 + settings["num_leaves"] * (0.1 + width * 0.002) / rows)
            yield member(f"boosting of {name}", for_trees, model, seconds, in_logs=in_logs, is_suitable=is_suitable)
            return
        front = for_trees
        if by_category and not prose and features.shape[1] <= MOST_TREE_FEATURES:
            codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
            front = ColumnTransformer([("codes", codes, categories), ("numbers", "passthrough", numbers)])
            settings |= {"categorical_column": list(range(len(categories))), "min_data_per_group": 20}
        if metric == "mae" and name != "small trees":
            settings |= {"objective": "huber", "alpha": 0.2, "learning_rate": 2 * settings["learning_rate"]}
        model = (lightgbm().LGBMClassifier if classes else lightgbm().LGBMRegressor)(**settings, **REPEATABLE)
        per_leaf = min(settings["num_leaves"], rows / settings["min_child_samples"]) * (0.008 + used * 0.0006)
        seconds = outputs * (4e-5 + used * 2e-6 + per_leaf / min(rows, 20_000))
        more = {"rounds": MOST_ROUNDS, "is_suitable": is_suitable}
        yield member(f"LightGBM with {name}", front, model, seconds, in_logs=in_logs, **more)

    def linear(strength: float) -> Any:
        if classes:
            return linear_model.LogisticRegression(C=strength, max_iter=300)
        return linear_model.RidgeCV(alphas=np.logspace(-3, 4, 8))

    def expanded(name: str, front: Any, model: Any, columns: int, **more: Any) -> Member:
        seconds = 0.01 + columns * (1e-4 * outputs if classes else 3e-5 + columns * 3e-7)
        return member(name, front, model, seconds, is_suitable=rows * columns <= MOST_EXPANDED_CELLS, **more)

    def kernel(name: str, front: Any, model: Any, **more: Any) -> Member:
        is_suitable = rows <= MOST_KERNEL_ROWS and (width <= MOST_KERNEL_FEATURES or model.kernel == "rbf")
        return member(name, front, model, 0.02 + rows * (4e-5 + width * 1e-6), is_suitable=is_suitable, **more)

    ranks = with_numbers(QuantileTransformer(n_quantiles=100, random_state=0), StandardScaler())
    splines = with_numbers(SplineTransformer(n_knots=5, extrapolation="constant"))
    spread = len(numbers) + len(categories) + prose
    yield from boosted("medium trees", by_category=True)
    yield expanded("additive splines", splines, linear(1), width + 6 * len(numbers))
    if is_positive:
        in_logs = expanded("additive splines", splines, linear(1), width + 6 * len(numbers), in_logs=True)
        yield replace(in_logs, is_suitable=in_logs.is_suitable and is_skewed)
        for it in boosted("medium trees", by_category=False, in_logs=True):
            yield replace(it, is_suitable=is_skewed)
    yield from boosted("random splits", by_category=False)
    yield from boosted("small trees", by_category=False)
    if classes:
        yield expanded("shrunken logistic regression", ranks, linear(0.05), width)
        near = Nystroem(gamma=0.5 / spread, n_components=min(300, rows // 2), random_state=0)
        yield expanded("kernel logistic regression", make_pipeline(scaled, near), linear(30), width + 300)
    else:
        yield kernel("Laplace kernel ridge", scaled, KernelRidge(alpha=0.03, kernel="laplacian", gamma=0.3 / spread))
        yield kernel("Gaussian kernel ridge", ranks, KernelRidge(alpha=0.03, kernel="rbf", gamma=0.2 / spread))
        # It learns how much each column matters, which suits the smooth laws behind small tables.
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        filled = SimpleImputer(strategy="median", keep_empty_features=True)
        front = make_pipeline(
            ColumnTransformer([("codes", codes, categories), ("numbers", filled, numbers)]), StandardScaler()
        )
        shape = ConstantKernel(1, (0.01, 100)) * Matern([3.0] * (spread - prose), (0.1, 1000)) + WhiteKernel(
            0.1, (1e-5, 2)
        )
        is_small = rows <= MOST_PROCESS_ROWS and 0 < spread - prose <= MOST_PROCESS_FEATURES
        seconds = 0.1 + rows * (spread + 4) * 4e-4
        yield member("Gaussian process", front, GaussianProcessRegressor(shape), seconds, is_suitable=is_small)
    kind = neural_network.MLPClassifier if classes else neural_network.MLPRegressor
    network = kind(
        hidden_layer_sizes=(48,),
        activation="tanh",
        solver="lbfgs",
        alpha=12 if classes else 3,
        max_iter=150,
        random_state=0,
    )
    yield member("neural network", scaled, network, 0.15 + width * 0.001, is_suitable=rows <= 50_000)
    yield from boosted("large trees", by_category=True)
    kind = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
    forest = kind(
        **forest_settings(rows, classes), max_features=0.33, criterion="entropy" if classes else "squared_error"
    )
    yield member("random forest", for_trees, forest, 0.15 + min(width, MOST_TREE_FEATURES) * 0.012)


def boost_until_no_gain(
    member: Member, known: Rows, asked: Rows, classes: list[Any], most_rounds: int
) -> tuple[np.ndarray, int]:
    """The answers for the asked rows after the best number of rounds, and that number."""
    front, last = clone(member.model[0]), clone(member.model[-1])
    features, others = front.fit_transform(*known), front.transform(asked[0])
    stopping = [lightgbm().early_stopping(PATIENCE, verbose=False)]
    if classes:
        codes, names = pd.factorize(known[1], sort=True)
        truth = names.get_indexer(pd.Index(asked[1]))
        last.set_params(n_estimators=most_rounds)
        last.fit(features, codes, eval_X=others[truth >= 0], eval_y=truth[truth >= 0], callbacks=stopping)
        chances = pd.DataFrame(last.predict_proba(others), columns=names)
        return chances.reindex(columns=classes, fill_value=0).to_numpy(), last.best_iteration_
    scale, model = last.transformer, last.regressor.set_params(n_estimators=most_rounds)
    values, truth = scale.fit_transform(known[1].to_numpy()[:, None]), scale.transform(asked[1].to_numpy()[:, None])
    model.fit(features, values.ravel(), eval_X=others, eval_y=truth.ravel(), callbacks=stopping)
    return np.minimum(scale.inverse_transform(model.predict(others)[:, None]), member.most), model.best_iteration_


def bagged(member: Member, rounds: float, rows: int, seconds: float) -> list[Any]:
    """The models to fit for a member. Boosting is repeated on other samples of rows and columns, as time allows."""
    if not member.rounds:
        return [clone(member.model)]
    affordable = max(200, seconds / (member.seconds * rows / 1000))
    models = [clone(member.model) for _ in range(int(np.clip(affordable // max(1, rounds), 1, MOST_BAGGED)))]
    for seed, model in enumerate(models):
        booster = getattr(model[-1], "regressor", model[-1])
        # Where the rounds do not fit, there are fewer and longer steps.
        rate = min(0.3, booster.learning_rate * max(1, rounds / affordable))
        booster.set_params(n_estimators=max(1, round(min(rounds, affordable))), learning_rate=rate, random_state=seed)
    return models
