"""The standard models that table.train compares, each behind the encoding of features that suits it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, svm
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

# A kernel machine's time grows with the square of the rows.
MOST_KERNEL_ROWS = 5_000
# Forests are grown on a sample of larger tables, which bounds their time and the size of their file.
MOST_FOREST_ROWS = 20_000
# Each leaf of a tree holds a number for every class.
MOST_LEAF_NUMBERS = 60_000
# Boosting grows a tree for each class in every round.
MOST_BOOSTED_CLASSES = 20
# Of a wider table, such as one of spectra or genes, trees get the columns that say most about the target.
MOST_TREE_FEATURES = 200


def encoder(features: pd.DataFrame, *, for_trees: bool) -> Any:
    categories = [name for name in features.columns if name.startswith("category:")]
    prose = [name for name in features.columns if name.startswith("prose:")]
    numbers = [name for name in features.columns if not name.startswith(("category:", "prose:"))]
    impute = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=64, sparse_output=False)
    parts = [("numbers", make_pipeline(impute, StandardScaler()), numbers), ("categories", one_hot, categories)]
    if for_trees:
        # Trees can also tell apart the rare categories, which the columns above lump together.
        many = [name for name in categories if 64 < features[name].nunique() <= len(features) / 5]
        parts.append(("codes", OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), many))
    vocabulary = min(300, 1 + len(features) // 10)
    words = [
        (f"words {n}", TfidfVectorizer(max_features=vocabulary, token_pattern=r"\w+"), name)
        for n, name in enumerate(prose)
    ]
    return ColumnTransformer([*parts, *words], sparse_threshold=0)


def standard_models(features: pd.DataFrame, *, classes: int, balanced: bool) -> Iterator[tuple[str, Any]]:
    """`classes` is zero for a regression. The simplest model comes first, so that it wins a tie."""
    rows, is_wide = len(features), features.shape[1] > MOST_TREE_FEATURES
    weights = {"class_weight": "balanced"} if balanced else {}
    leaf = max(1, min(rows, MOST_FOREST_ROWS) * classes // MOST_LEAF_NUMBERS)
    forest = {"n_estimators": 100, "min_samples_leaf": leaf, "random_state": 0, **weights}
    if rows > MOST_FOREST_ROWS:
        forest |= {"bootstrap": True, "max_samples": MOST_FOREST_ROWS, "min_samples_leaf": max(2, leaf)}
    boosting = {"min_samples_leaf": min(20, max(2, rows // 50)), "random_state": 0, **weights}

    def behind_encoder(model: Any, *, for_trees: bool) -> Any:
        select = SelectKBest(f_classif if classes else f_regression, k=MOST_TREE_FEATURES)
        return make_pipeline(
            encoder(features, for_trees=for_trees), *([select] if is_wide and for_trees else []), model
        )

    if classes == 1:
        return
    if classes:
        logistic = linear_model.LogisticRegression(max_iter=500, **weights)
        yield "logistic regression", behind_encoder(logistic, for_trees=False)
        if classes <= MOST_BOOSTED_CLASSES:
            # Early stopping would set rows of every class aside, and fail on a class with one row.
            boosted = ensemble.HistGradientBoostingClassifier(early_stopping=False, **boosting)
            yield "gradient boosting", behind_encoder(boosted, for_trees=True)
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
