"""Runs the minimal example beside the predictor, and leaves a mark if it really got a prediction."""

import importlib
import os
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any


def main() -> None:
    mark = Path("outputs/predicted").absolute()
    folder = Path(shutil.copytree("inputs", "example", copy_function=shutil.copyfile)).absolute()
    folder.chmod(0o700)
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    predictor = importlib.import_module("predictor")
    predict = predictor.predict

    def watched(*arguments: Any, **named: Any) -> Any:
        values = predict(*arguments, **named)
        if len(values) > 0:
            mark.touch()
        return values

    vars(predictor)["predict"] = watched
    runpy.run_path("minimal_example.py", run_name="__main__")


main()
