"""The standard models that table.train compares, each behind the encoding of features that suits it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, svm
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

# A kernel machine's time grows with the square of the rows.
MOST_KERNEL_ROWS = 5_000
# Forests are grown on a sample of larger tables, which bounds their time and the size of their file.
MOST_FOREST_ROWS = 20_000


def encoder(features: pd.DataFrame, *, for_trees: bool) -> Any:
    categories = [name for name in features.columns if name.startswith("category:")]
    prose = [name for name in features.columns if name.startswith("prose:")]
    numbers = [name for name in features.columns if name not in categories + prose]
    impute = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=64, sparse_output=False)
    parts = [("numbers", make_pipeline(impute, StandardScaler()), numbers), ("categories", one_hot, categories)]
    if for_trees:
        # Trees can also tell apart the rare categories, which the columns above lump together.
        many = [name for name in categories if 64 < features[name].nunique() <= len(features) / 5]
        parts.append(("codes", OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), many))
    words = [
        (f"words {n}", TfidfVectorizer(max_features=300, token_pattern=r"\w+"), name) for n, name in enumerate(prose)
    ]
    return ColumnTransformer([*parts, *words], sparse_threshold=0)


def standard_models(features: pd.DataFrame, *, classify: bool, balanced: bool) -> Iterator[tuple[str, Any]]:
    """The simplest comes first, so that it wins a tie."""
    rows = len(features)
    weights = {"class_weight": "balanced"} if balanced else {}
    forest = {"n_estimators": 100, "random_state": 0, **weights}
    if rows > MOST_FOREST_ROWS:
        forest |= {"bootstrap": True, "max_samples": MOST_FOREST_ROWS, "min_samples_leaf": 2}
    if features.shape[1] > 100:
        forest |= {"max_features": "sqrt"}
    boosting = {"min_samples_leaf": min(20, max(2, rows // 50)), "random_state": 0, **weights}

    def behind_encoder(model: Any, *, for_trees: bool) -> Any:
        return make_pipeline(encoder(features, for_trees=for_trees), model)

    if classify:
        logistic = linear_model.LogisticRegression(max_iter=500, **weights)
        yield "logistic regression", behind_encoder(logistic, for_trees=False)
        yield "gradient boosting", behind_encoder(ensemble.HistGradientBoostingClassifier(**boosting), for_trees=True)
        yield "extra trees", behind_encoder(ensemble.ExtraTreesClassifier(**forest), for_trees=True)
        return

    # The models' defaults suit a target near 1, and a capacitance in farads is not.
    def scaled(model: Any, *, for_trees: bool) -> Any:
        return behind_encoder(TransformedTargetRegressor(model, transformer=StandardScaler()), for_trees=for_trees)

    yield "ridge regression", scaled(linear_model.RidgeCV(alphas=np.logspace(-6, 4, 11)), for_trees=False)
    yield "gradient boosting", scaled(ensemble.HistGradientBoostingRegressor(**boosting), for_trees=True)
    yield "extra trees", scaled(ensemble.ExtraTreesRegressor(**forest), for_trees=True)
    if rows <= MOST_KERNEL_ROWS:
        yield "support vector regression", scaled(svm.SVR(C=3, epsilon=0.05), for_trees=False)
