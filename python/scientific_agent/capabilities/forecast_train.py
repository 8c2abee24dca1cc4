"""table.train for a forecast: leaves a forecaster with the best standard models of each series."""

import json
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scientific_agent import forecast_choice, forecast_models, forecast_predictor, read_arguments, report_progress

# To be validated and tested, a forecaster that renews its models chooses them about so many times for each series.
RENEWALS = 10


def fit(values: pd.Series, name: str, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    column = forecast_predictor.numbers_in(values)
    saved, summary = forecast_choice.fit(column, arguments["horizon"], arguments["season"] or 0)
    report_progress(f"Chose {summary['chosen']} for {name}", mae=summary["models"][0]["score"])
    return saved, summary


def main() -> None:
    warnings.simplefilter("ignore")
    arguments = read_arguments()
    target, series, path = arguments["target"], arguments["series"], Path("inputs") / arguments["table"]
    values = pd.read_csv(path, usecols=[target], skip_blank_lines=False)[target]
    source = Path(forecast_predictor.__file__).read_text("utf-8")
    if series is None:
        saved, summary = fit(values, target, arguments)
    else:
        labels = pd.read_csv(path, usecols=[series], dtype=str, keep_default_na=False)[series]
        groups = enumerate(values.groupby(labels, sort=False), 1)
        each = {str(label): fit(own, f"series {number}", arguments) for number, (label, own) in groups}
        saved = {"series": series, "each": {label: models for label, (models, _) in each.items()}}
        summary = {"each": {label: record for label, (_, record) in each.items()}}
        source += f"\n\nTEXT_COLUMNS = [{series!r}]\n"
    # Reckoned for one core, and not read from a clock, so that the result can be reproduced.
    seconds = RENEWALS * (0.1 * len(saved.get("each", [saved])) + 0.0003 * len(values))
    renews = seconds <= arguments.get("seconds", 0)
    saved = {"target": target, "horizon": arguments["horizon"], "season": arguments["season"], "renews": renews} | saved
    outputs = Path("outputs")
    if renews:
        (outputs / forecast_predictor.FITTING).mkdir()
        for file in (Path(str(it.__file__)) for it in (forecast_choice, forecast_models, forecast_predictor)):
            shutil.copyfile(file, outputs / forecast_predictor.FITTING / file.name)
    (outputs / "model.json").write_text(json.dumps(saved, default=np.ndarray.tolist), "utf-8")
    (outputs / "training.json").write_text(json.dumps(summary, indent=2), "utf-8")
    (outputs / "predictor.py").write_text(source, "utf-8")


if __name__ == "__main__":
    main()
