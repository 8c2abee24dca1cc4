import importlib
import sys
from pathlib import Path

import pandas as pd
from sklearn import metrics


def score(test_rows: Path, targets: list[str], metric: str) -> dict[str, dict[str, float]]:
    """Scores the predictor with scikit-learn, for comparison with the verdict."""
    sys.path.insert(0, str(Path("outputs").absolute()))
    rows = pd.read_csv(test_rows)
    answers = pd.DataFrame(importlib.import_module("predictor").predict(rows.drop(columns=targets)))
    scores = {}
    for position, target in enumerate(targets):
        observed, predicted = rows[target], answers[target] if target in answers else answers.iloc[:, position]
        if metric == "accuracy":
            scores[target] = {"accuracy": metrics.accuracy_score(observed.astype(str), predicted.astype(str))}
        else:
            scores[target] = {"r2": metrics.r2_score(observed, predicted)}
    return scores
