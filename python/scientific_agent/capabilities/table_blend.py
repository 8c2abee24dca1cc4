"""table.blend: builds several predictors, one after another, and leaves one that answers with their weighted mean."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from scientific_agent import blend_predictor, predict_table, read_arguments, report_progress

PREDICT_PROBA = '''

def predict_proba(frame: pd.DataFrame) -> pd.DataFrame:
    """The probability of each class, in a column a class."""
    return mean_of("predict_proba", frame, blend()["classes"])
'''


def build(member: dict[str, Any], arguments: dict[str, Any]) -> None:
    """Leaves a member's files in outputs/, as its own job did."""
    if "script" in member:
        Path("member.py").write_text(member["script"], "utf-8")
        subprocess.run([sys.executable, "member.py"], check=True)
    else:
        # Only a blend with the standard models needs scikit-learn.
        from scientific_agent.capabilities.table_train import train_all

        train_all(arguments | member)


def main() -> None:
    arguments, outputs, built = read_arguments(), Path("outputs"), Path("members").resolve()
    members, as_written = arguments["members"], set()
    for number, member in enumerate(members, 1):
        report_progress(f"Building member {number} of {len(members)}")
        build(member, arguments)
        (folder := built / str(number)).mkdir(parents=True)
        for file in list(outputs.iterdir()):
            shutil.move(file, folder)
        with blend_predictor.member(folder) as predictor:
            as_written |= set(getattr(predictor, "TEXT_COLUMNS", ()))
    shutil.copytree(built, outputs / "members", ignore=shutil.ignore_patterns("__pycache__"))

    texts = pd.read_csv(Path("inputs") / arguments["table"], usecols=as_written.__contains__, low_memory=False)
    total = sum(member["weight"] for member in members)
    blend = {
        "weights": [member["weight"] / total for member in members],
        "targets": arguments["targets"],
        "classes": arguments["classes"],
        "text_columns": list(texts.columns),
        "words": [name for name in texts.columns if texts[name].dtype == "str"],
    }
    (outputs / "blend.json").write_text(json.dumps(blend, indent=2), "utf-8")
    shutil.copyfile(predict_table.__file__, outputs / "tables.py")
    source = Path(blend_predictor.__file__).read_text(encoding="utf-8") + PREDICT_PROBA * bool(arguments["classes"])
    (outputs / "predictor.py").write_text(f"{source}\n\nTEXT_COLUMNS = {blend['text_columns']!r}\n", "utf-8")


if __name__ == "__main__":
    main()
