"""table.train for rows that name images or arrays: the standard models, on a coarse copy of each file."""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from scientific_agent import files_predictor, read_arguments, table_predictor
from scientific_agent.capabilities import table_train
from scientific_agent.comparing import make_folds
from scientific_agent.standard_models import encoder

# Trees predict this many principal components of an array, since each leaf holds every output.
MOST_COMPONENTS = 16


def train_on_arrays(table: pd.DataFrame, columns: list[list[str]], arguments: dict[str, Any]) -> tuple[Any, Any]:
    (target,) = arguments["targets"]
    arrays = np.stack([files_predictor.read_numbers(path).ravel() for path in table[target]])
    features, folds = table_predictor.prepare(table, columns), make_folds(table, table[target], arguments)
    components = PCA(max(1, min(MOST_COMPONENTS, arrays.shape[1], len(table) // 3)), random_state=0)
    forest = TransformedTargetRegressor(
        ExtraTreesRegressor(random_state=0), transformer=components, check_inverse=False
    )
    models = {
        "ridge regression": make_pipeline(encoder(features, for_trees=False), RidgeCV(np.logspace(-6, 4, 11))),
        "extra trees": make_pipeline(encoder(features, for_trees=True), forest),
    }
    errors = {
        name: -float(
            np.nan_to_num(
                cross_val_score(model, features, arrays, cv=folds, scoring="neg_mean_squared_error"), nan=-1e300
            ).mean()
        )
        for name, model in models.items()
    }
    chosen = min(errors, key=errors.__getitem__)
    listed = [{"name": name, "mean_squared_error": error} for name, error in errors.items()]
    return models[chosen].fit(features, arrays), {"target": target, "chosen": chosen, "models": listed}


def main() -> None:
    warnings.simplefilter("ignore")
    arguments = read_arguments()
    targets, files = arguments["targets"], arguments["files"]
    table = table_train.read_table(arguments)
    try:
        paths = {column: table[column].dropna() for column in files if column not in targets}
        widths = {column: len(files_predictor.summarise(it.iloc[0])) for column, it in paths.items() if len(it)}
        table = files_predictor.with_file_features(table, widths)
    except (OSError, ValueError) as error:
        sys.exit(f"The standard models read images and .npy arrays only: {error}")
    columns = [column for column in table_train.usable_columns(table, arguments) if column[0] not in files]
    columns += [[f"{column} #{number}", "number"] for column, width in widths.items() for number in range(width)]

    has_arrays = targets[0] in files
    if has_arrays:
        trained = {targets[0]: train_on_arrays(table, columns, arguments)}
    else:
        trained = {target: table_train.train(table, target, columns, arguments) for target in targets}
    outputs = Path("outputs")
    models = {target: model for target, (model, _) in trained.items()}
    saved = {"columns": columns, "widths": widths, "has_arrays": has_arrays, "models": models}
    joblib.dump(saved, outputs / "model.joblib")
    (outputs / "training.json").write_text(json.dumps(table_train.summary_of(trained, arguments), indent=2), "utf-8")
    (outputs / "predictor.py").write_text(table_train.predictor_source(files_predictor, arguments), "utf-8")
    (outputs / "tabular.py").write_bytes(Path(table_predictor.__file__).read_bytes())


if __name__ == "__main__":
    main()
