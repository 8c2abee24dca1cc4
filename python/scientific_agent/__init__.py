"""The code that Scientific Agent itself runs in a job's sandbox."""

import json
from pathlib import Path
from typing import Any

CODE_FOLDER = Path(__file__).parent.parent


def read_arguments() -> dict[str, Any]:
    """The arguments that the runtime gave this job."""
    arguments: dict[str, Any] = json.loads((CODE_FOLDER / "arguments.json").read_bytes())
    return arguments


def report_progress(message: str, **metrics: float) -> None:
    """Adds a line to the job's timeline."""
    with Path("progress.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps({"message": message, "metrics": metrics}) + "\n")
