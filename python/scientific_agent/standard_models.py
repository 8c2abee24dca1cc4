"""The standard models that table.train compares, each behind the encoding of features that suits it."""

from collections.abc import Iterator
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Member:
    """A model that can be compared, and can have a part in a blend."""

    name: str
    model: Any
    #: Whether the table has few enough rows for it. One that was chosen is fitted again whatever their number.
    is_suitable: bool = True
    #: About what a fit takes on one core, for each thousand rows. For boosting, it is for each round.
    seconds: float = 0.0
    #: For boosting, the most rounds that are worth trying.
    rounds: int = 0
    #: Its predictions are held below this.
    most: float = np.inf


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


def behind_encoder(model: Any, features: pd.DataFrame, classes: int, *, for_trees: bool) -> Any:
    select = SelectKBest(f_classif if classes else f_regression, k=MOST_TREE_FEATURES)
    is_wide = features.shape[1] > MOST_TREE_FEATURES
    return make_pipeline(encoder(features, for_trees=for_trees), *([select] if is_wide and for_trees else []), model)


def forest_settings(rows: int, classes: int) -> dict[str, Any]:
    leaf = max(1, min(rows, MOST_FOREST_ROWS) * classes // MOST_LEAF_NUMBERS)
    forest = {"n_estimators": 100, "min_samples_leaf": leaf, "random_state": 0}
    if rows > MOST_FOREST_ROWS:
        forest |= {"bootstrap": True, "max_samples": MOST_FOREST_ROWS, "min_samples_leaf": max(2, leaf)}
    return forest


def standard_models(features: pd.DataFrame, *, classes: int, balanced: bool) -> Iterator[Member]:
    """`classes` is zero for a regression. The simplest model comes first, so that it wins a tie."""
    rows, weights = len(features), {"class_weight": "balanced"} if balanced else {}
    forest = forest_settings(rows, classes) | weights
    boosting = {"min_samples_leaf": min(20, max(2, rows // 50)), "random_state": 0, **weights}

    def member(name: str, model: Any, *, for_trees: bool, is_suitable: bool = True) -> Member:
        # The models' defaults suit a target near 1, and a capacitance in farads is not.
        scaled = model if classes else TransformedTargetRegressor(model, transformer=StandardScaler())
        return Member(name, behind_encoder(scaled, features, classes, for_trees=for_trees), is_suitable)

    if classes == 1:
        return
    if classes:
        yield member("logistic regression", linear_model.LogisticRegression(max_iter=500, **weights), for_trees=False)
        # Early stopping would set rows of every class aside, and fail on a class with one row.
        boosted = ensemble.HistGradientBoostingClassifier(early_stopping=False, **boosting)
        yield member("gradient boosting", boosted, for_trees=True, is_suitable=classes <= MOST_BOOSTED_CLASSES)
        yield member("extra trees", ensemble.ExtraTreesClassifier(**forest), for_trees=True)
        return
    yield member("ridge regression", linear_model.RidgeCV(alphas=np.logspace(-6, 4, 11)), for_trees=False)
    yield member("gradient boosting", ensemble.HistGradientBoostingRegressor(**boosting), for_trees=True)
    yield member("extra trees", ensemble.ExtraTreesRegressor(**forest), for_trees=True)
    vectors = svm.SVR(C=3, epsilon=0.05)
    yield member("support vector regression", vectors, for_trees=False, is_suitable=rows <= MOST_KERNEL_ROWS)
