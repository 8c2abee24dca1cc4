import importlib
import sys
from pathlib import Path

import pandas as pd
from sklearn import metrics


def as_classes(predicted: pd.Series, observed: pd.Series) -> pd.Series:
    """A predictor that has read the classes as numbers answers 7 or 7.0 for 007."""
    predicted = predicted.astype(str)
    is_same_number = pd.to_numeric(predicted, errors="coerce") == pd.to_numeric(observed, errors="coerce")
    return predicted.mask(is_same_number & ~predicted.isin(observed), observed)


def score(training_rows: Path, test_rows: Path, targets: list[str], metric: str) -> dict[str, dict[str, float]]:
    """Scores the predictor with scikit-learn, for comparison with the verdict."""
    sys.path.insert(0, str(Path("outputs").absolute()))
    # A column of text stays one, even where its test rows hold only digits.
    types = pd.read_csv(training_rows, low_memory=False).dtypes
    text = {name: str for name, dtype in types.items() if isinstance(dtype, pd.StringDtype)}
    features = pd.read_csv(test_rows, dtype=text, low_memory=False).drop(columns=targets)
    # Left alone, pandas takes None or NA for a gap, and 01 for 1.
    written = pd.read_csv(test_rows, dtype=str, keep_default_na=False, na_values=[""])
    predictor = importlib.import_module("predictor")
    for name in features.columns.intersection(list(getattr(predictor, "TEXT_COLUMNS", []))):
        features[name] = written[name]
    answers = pd.DataFrame(predictor.predict(features)).set_axis(written.index)
    scores = {}
    for position, target in enumerate(targets):
        observed, predicted = written[target], answers[target] if target in answers else answers.iloc[:, position]
        if metric == "accuracy":
            scores[target] = {"accuracy": metrics.accuracy_score(observed, as_classes(predicted, observed))}
        else:
            scores[target] = {"r2": metrics.r2_score(observed.astype(float), predicted)}
    return scores
