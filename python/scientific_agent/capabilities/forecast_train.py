"""table.train for a forecast: compares naive and autoregressive models forward in time, and saves the best."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from scientific_agent import forecast_predictor, read_arguments, report_progress

MOST_ORIGINS = 50_000
FOLDS = 4

# From features and changes to the weights and the drift.
Learner = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, float]]


def ridge(columns: list[int], penalty: float) -> Learner:
    def learn(features: np.ndarray, changes: np.ndarray) -> tuple[np.ndarray, float]:
        chosen, weights = features[:, columns], np.zeros(features.shape[1])
        means, spreads = chosen.mean(axis=0), chosen.std(axis=0)
        spreads[spreads == 0] = 1
        scaled = (chosen - means) / spreads
        gram = scaled.T @ scaled + penalty * np.eye(len(columns))
        weights[columns] = np.linalg.solve(gram, scaled.T @ (changes - changes.mean())) / spreads
        return weights, float(changes.mean() - means @ weights[columns])

    return learn


def copying(lags: list[int], lag: int) -> Learner:
    return lambda _features, _changes: (np.array([0.0, *(float(other == lag) for other in lags)]), 0.0)


def learners(lags: list[int], seasonal: list[int]) -> Iterator[tuple[str, Learner]]:
    """The simplest comes first, so that it wins a tie. Column 0 is the level, which a trending series must not use."""
    yield "the last value", copying(lags, 0)
    if seasonal:
        yield "the last season", copying(lags, seasonal[0])
    for depth in (2, 6, 12, 24):
        columns = [index + 1 for index, lag in enumerate(lags) if lag <= depth or lag in seasonal]
        for penalty in (10.0, 0.1):
            yield f"an autoregression on {len(columns)} past changes", ridge(columns, penalty)
            yield f"an autoregression on the level and {len(columns)} past changes", ridge([0, *columns], penalty)


def main() -> None:
    arguments = read_arguments()
    target, horizon, season = arguments["target"], arguments["horizon"], arguments["season"]
    column = pd.read_csv(Path("inputs") / arguments["table"], usecols=[target], skip_blank_lines=False)[target]
    is_known = np.isfinite(column.to_numpy(dtype=float))
    centre = float(column[is_known].mean())
    values = forecast_predictor.filled(column, centre)

    # A season before the row to forecast and before the origin, with their neighbours.
    same_phase = -horizon % season if season else 0
    seasonal = [same_phase, same_phase + 1, season, season + 1, same_phase + season] if season else []
    lags = sorted({*range(1, 25), *seasonal} - {0})
    lags = [lag for lag in lags if lag <= max(1, len(values) // 3)]
    origins = np.arange(min(lags[-1], max(0, len(values) - horizon - 1)), len(values) - horizon)[-MOST_ORIGINS:]
    origins = origins[is_known[origins + horizon]]
    features = forecast_predictor.features_at(values, origins, lags, centre)
    changes = values[origins + horizon] - values[origins]

    def error_of(learn: Learner) -> float:
        errors: list[float] = []
        for asked in np.array_split(np.arange(len(origins) // 2, len(origins)), FOLDS):
            known = origins + horizon <= origins[asked[0]] if len(asked) else np.zeros(0, dtype=bool)
            if known.sum() >= 3:
                weights, drift = learn(features[known], changes[known])
                errors.extend(np.abs(changes[asked] - drift - features[asked] @ weights))
        return float(np.mean(errors)) if errors else 0.0

    tried = [(error_of(learn), name, learn) for name, learn in learners(lags, seasonal)]
    error, chosen, learn = min(tried, key=lambda attempt: attempt[0])
    report_progress(f"Chose {chosen} for {target}", mae=error)
    weights, drift = learn(features, changes)
    model = {"target": target, "lags": lags, "centre": centre, "weights": weights.tolist(), "drift": drift}
    summary = {"metric": "mae", "chosen": chosen, "models": [{"name": name, "score": it} for it, name, _ in tried]}
    outputs = Path("outputs")
    (outputs / "model.json").write_text(json.dumps(model), "utf-8")
    (outputs / "training.json").write_text(json.dumps(summary, indent=2), "utf-8")
    (outputs / "predictor.py").write_bytes(Path(forecast_predictor.__file__).read_bytes())


if __name__ == "__main__":
    main()
