"""Applies a finished study's predictor to a user's table, by the same file that predictor.zip holds."""

import json
import runpy
from pathlib import Path


def main() -> None:
    checked = runpy.run_path("inputs/predictor/predict_table.py")
    try:
        checked["predict_file"](Path("inputs/rows.csv"), Path("outputs/predictions.csv"))
    except checked["TableError"] as error:
        Path("outputs/refusal.json").write_text(json.dumps(str(error)), "utf-8")


if __name__ == "__main__":
    main()
