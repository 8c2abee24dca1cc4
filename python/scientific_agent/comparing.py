"""Comparing models on the training rows: the folds, each model's answers out of fold, and the best blend of those."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit
from threadpoolctl import ThreadpoolController

from scientific_agent.portfolio import boost_until_no_gain
from scientific_agent.standard_models import Member
from scientific_agent.table_predictor import answers_of, sharpened

LABEL_SCORES: dict[str, Any] = {
    "r2": metrics.r2_score,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "max_abs_error": metrics.max_error,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1_macro": partial(metrics.f1_score, average="macro"),
}
LOWER_IS_BETTER = {"rmse", "mae", "max_abs_error", "log_loss"}
BALANCED = ("balanced_accuracy", "f1_macro")
# A weight is a number of picks out of so many, which keeps a blend small and its weights from fitting noise.
PICKS = 16

Folds = list[tuple[np.ndarray, np.ndarray]]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@cache
def thread_pools() -> Any:
    return ThreadpoolController()


def side_by_side(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Each piece of work has one of the job's cores, so no result depends on how many there are."""
    one_thread = partial(thread_pools().limit, limits=1)
    with one_thread(), ThreadPoolExecutor(int(os.environ["OMP_NUM_THREADS"]), initializer=one_thread) as pool:
        return list(pool.map(work, items))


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


@dataclass(frozen=True)
class Trial:
    """What a member answered out of fold, and for boosting how many rounds served it best."""

    answers: np.ndarray
    rounds: int


class Comparison:
    """Scores all folds' answers together, since one small fold may lack a class or any spread."""

    def __init__(self, features: pd.DataFrame, observed: pd.Series, classes: list[Any], folds: Folds, metric: str):
        self.features, self.observed, self.classes, self.folds, self.metric = features, observed, classes, folds, metric
        asked = observed.iloc[np.concatenate([asked for _, asked in folds])]
        #: The values, or the classes' numbers.
        self.truth: np.ndarray = pd.Index(classes).get_indexer(pd.Index(asked)) if classes else asked.to_numpy()
        self.fitted_rows = sum(len(known) for known, _ in folds) // len(folds)

    def try_out(self, member: Member, most_rounds: int = 0) -> Trial:
        def on_fold(fold: tuple[np.ndarray, np.ndarray]) -> Trial:
            known, asked = ((self.features.iloc[rows], self.observed.iloc[rows]) for rows in fold)
            if member.rounds:
                return Trial(*boost_until_no_gain(member, known, asked, self.classes, most_rounds))
            return Trial(answers_of(clone(member.model).fit(*known), asked[0], self.classes, member.most), 0)

        trials = side_by_side(on_fold, self.folds)
        return Trial(np.concatenate([it.answers for it in trials]), sum(it.rounds for it in trials) // len(trials))

    def score(self, answers: np.ndarray, rows: Any = slice(None)) -> float:
        truth, answers = self.truth[rows], answers[rows]
        if self.metric in LABEL_SCORES:
            return float(LABEL_SCORES[self.metric](truth, answers.argmax(axis=1) if self.classes else answers[:, 0]))
        if self.metric == "roc_auc":
            return float(np.mean([metrics.roc_auc_score(truth == it, answers[:, it]) for it in np.unique(truth)]))
        return float(-np.log(answers[np.arange(len(truth)), truth].clip(1e-15)).mean())

    def merit(self, score: float) -> float:
        return -score if self.metric in LOWER_IS_BETTER else score

    def always_reaches(self, answers: np.ndarray, threshold: float) -> bool:
        """Whether the score passes in every fold."""
        parts = np.split(np.arange(len(self.truth)), np.cumsum([len(asked) for _, asked in self.folds])[:-1])
        return all(self.merit(self.score(answers, rows)) > self.merit(threshold) for rows in parts)

    def loss(self, answers: np.ndarray) -> float:
        """What a blend is chosen by. A count of right answers is too coarse for that."""
        if self.classes:
            return float(-np.log(answers[np.arange(len(self.truth)), self.truth].clip(1e-6)).mean())
        errors = np.abs(answers[:, 0] - self.truth)
        return float(np.mean(errors if self.metric == "mae" else errors**2))

    def shares(self) -> np.ndarray:
        return (np.bincount(self.truth, minlength=len(self.classes)) + 1) / (len(self.truth) + len(self.classes))

    def shows_a_pattern(self, answers: np.ndarray) -> bool:
        """Whether a constant gains by moving halfway to them, which forgives them for being too bold."""
        constant = self.shares() if self.classes else (np.median if self.metric == "mae" else np.mean)(self.truth)
        return self.loss((answers + constant) / 2) < self.loss(np.broadcast_to(constant, answers.shape))

    def weights(self, trials: dict[str, Trial]) -> dict[str, float]:
        """Caruana's ensemble selection: adds the member that helps most, again and again, and keeps the best mean."""
        total: Any = 0.0
        picks, losses = [], []
        for count in range(1, PICKS + 1):
            tried = {name: self.loss((total + it.answers) / count) for name, it in trials.items()}
            picks.append(min(tried, key=tried.__getitem__))
            losses.append(tried[picks[-1]])
            total = total + trials[picks[-1]].answers
        # Rounding must not make a longer list of the same picks seem better.
        picks = picks[: 1 + int(np.argmax(np.array(losses) <= min(losses) * (1 + 1e-9)))]
        return {name: picks.count(name) / len(picks) for name in trials if name in picks}

    def sharpness(self, chances: np.ndarray) -> float:
        """The power that calibrates probabilities. It is bounded, since classes may never overlap."""
        found = minimize_scalar(lambda power: self.loss(sharpened(chances, power)), bounds=(0.5, 2), method="bounded")
        return round(float(found.x), 3)

    def favour(self, chances: np.ndarray) -> float:
        """How far to lean towards rare classes in naming one: a probability is divided by its share to this power."""
        powers = (0, 0.5, 1) if self.metric in BALANCED else (0,)
        return max(powers, key=lambda power: self.merit(self.score(chances / self.shares() ** power)))
