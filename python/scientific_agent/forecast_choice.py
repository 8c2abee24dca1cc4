"""Choosing a series' models: they are compared forward in time, and the best are averaged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

# A forecaster takes these modules along as a package of its own.
from . import forecast_models
from .forecast_models import Learner
from .forecast_predictor import Model, filled, restored, transformed

# Of a long series only the latest rows are used, unless they span too few seasons or horizons.
MOST_ROWS, LEAST_SPANS = 10_000, 8
FOLDS = 4
# Which of several good models scores best on a few folds is largely chance, and their mean tends to beat each.
AVERAGED = 5


@dataclass
class Attempt:
    name: str
    learn: Learner
    floor: float | None
    error: float = 0.0


def compare(column: np.ndarray, horizon: int, season: int) -> list[Attempt]:
    """Each fold is forecast by models that were fitted up to its first origin. The best comes first."""
    values = filled(column, 0)
    end, needed = len(values) - horizon, forecast_models.rows_for_a_season(season)
    # The folds cover the later half, or less of a series that is short for its season.
    origins = np.arange(max(end // 2, needed - 1 if season and needed <= end * 0.85 else 0), end)
    # A filled gap is no observation, and at an origin it would tell of the next one.
    origins = origins[~np.isnan(column[origins] + column[origins + horizon])]
    folds = [fold for fold in np.array_split(origins, FOLDS) if len(fold)]
    first = int(origins[0]) + 1 if folds else 0
    attempts = [Attempt(*it, None) for it in forecast_models.naive_learners(season if first > season else 0)]
    for name, learn in forecast_models.learners(values, season, horizon, first):
        attempts.append(Attempt(name, learn, None))
        if values.min() > 0:
            attempts.append(Attempt(f"{name}, in logarithms", learn, float(values.min()) / 10))

    for attempt in attempts if folds else []:
        series, parts = transformed(values, attempt.floor), []
        for fold in folds:
            model = attempt.learn(series[: fold[0] + 1], [horizon])
            parts.append(forecast_models.forecasts(model, series[: fold[-1] + horizon + 1], fold, horizon))
        attempt.error = float(np.abs(restored(np.concatenate(parts), attempt.floor) - values[origins + horizon]).mean())
    return sorted((it for it in attempts if np.isfinite(it.error)), key=lambda it: it.error)


def train(column: np.ndarray, horizon: int, season: int, ahead: int) -> tuple[list[Model], dict[str, Any]]:
    """Returns the models that are best so many steps ahead, to be averaged, and a record of the comparison."""
    column = column[: np.flatnonzero(~np.isnan(column))[-1] + 1][-max(MOST_ROWS, LEAST_SPANS * max(horizon, season)) :]
    attempts = compare(column, ahead, season)
    chosen: dict[str, Model] = {}
    # About two standard errors of a score. A model that is further behind the best would only blur it.
    near = 1 + 2 / np.sqrt(len(column) / 2)
    for attempt in attempts:
        if len(chosen) == AVERAGED or (chosen and attempt.error >= near * attempts[0].error):
            break
        model = attempt.learn(transformed(filled(column, 0), attempt.floor), range(1, horizon + 1))
        if forecast_models.forgets(model):
            chosen[attempt.name] = model | {"floor": attempt.floor}
    name = f"the mean of {'; '.join(chosen)}" if len(chosen) > 1 else next(iter(chosen))
    listed = [{"name": it.name, "score": it.error} for it in attempts]
    return list(chosen.values()), {"metric": "mae", "chosen": name, "models": listed}


def fit(column: np.ndarray, horizon: int, season: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """What is saved of one series' models, and the record of their comparison."""
    saved: dict[str, Any] = {"mean": float(np.nanmean(column)), "rows": len(column)}
    # The systems are small, and threads cost more than they save.
    with threadpool_limits(1):
        saved["models"], summary = train(column, horizon, season, horizon)
        # A whole season ahead, a model that knows nothing of the season scores well, and yet misses each step before.
        if season and horizon > season // 2:
            saved["earlier"], summary["earlier_steps"] = train(column, horizon, season, season // 2)
    return saved, summary
