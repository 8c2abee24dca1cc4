"""Runs a written step in R. Its plots and what it keeps become files in `outputs/`."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from scientific_agent import read_arguments
from scientific_agent.r.session import Session, in_words


def as_result(kept: dict[str, Any]) -> object:
    parts: dict[str, object] = {part: kept[part]["value"] for part in ("value", "low", "high") if part in kept}
    parts |= {"units": kept["units"]} if "units" in kept else {}
    return parts if len(parts) > 1 else parts["value"]


def main() -> int | str:
    arguments, session, outputs = read_arguments(), Session(), Path("outputs")
    session.begin(arguments["code"])
    report, status = session.wait(), session.close()
    if report is None:
        # The script has called quit(), or R has crashed.
        return status
    if "error" in report:
        return " ".join(in_words(report["error"]).split())
    for number, figure in enumerate(session.figures(), 1):
        shutil.copyfile(figure, outputs / f"{Path(arguments['name']).stem}-{number}.png")
    if results := {kept["name"]: as_result(kept) for kept in report["kept"]}:
        name = "kept.json" if (outputs / "results.json").exists() else "results.json"
        (outputs / name).write_text(json.dumps(results, indent=2), "utf-8")
    (outputs / arguments["versions"]).write_text(report["versions"], "utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main())
