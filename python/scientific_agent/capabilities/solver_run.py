"""solver.run: runs the solver on each case, on every core. No code of the adapter is in this job."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scientific_agent.plugin_host import run_builtin
from scientific_agent.sdk import Context, ScientificPlugin, capability
from scientific_agent.solver import CaseError, Cases, Files, SolverTimeoutError, find_program, solve_case

MOST_BYTES = 1 << 30
SHOWN_BYTES = 24_000
PROGRESS_EVERY_SECONDS = 2


def shown(files: Files) -> dict[str, str]:
    """The start and the end of each file."""
    half = SHOWN_BYTES // len(files) // 2
    cut = {name: it if len(it) <= 2 * half else it[:half] + b"\n[...]\n" + it[-half:] for name, it in files.items()}
    return {name: content.decode(errors="replace") for name, content in cut.items()}


class Run(ScientificPlugin):
    @capability("solver.run")
    def run(self, context: Context) -> None:
        adapter, attached = context.inputs["adapter"], Path("inputs/solver").absolute()
        program = find_program(adapter["command"][0], attached)
        written, solved = Cases(Path("inputs/cases.zip")), Cases(context.output("cases.zip"), new=True)
        began = announced = time.monotonic()

        def solve(number: int) -> dict[str, Any] | None:
            """None leaves the case for the next job, so that this one stays within its limits."""
            start = time.monotonic()
            if number and (start - began > context.inputs["start_within_seconds"] or solved.size > MOST_BYTES):
                return None
            inputs, probe = written.read(number), context.inputs["probe"]
            entry: dict[str, Any] = {"inputs": shown(inputs)} if probe else {}
            try:
                files = solve_case(adapter, program, inputs, attached, context.inputs["point_seconds"])
            except CaseError as error:
                return entry | {"error": str(error), "timed_out": isinstance(error, SolverTimeoutError)}
            solved.add(number, files)
            if probe:
                # To `parse` these are two more cases. The runtime expects the same numbers, and a failure.
                solved.add(number + probe, files)
                solved.add(number + 2 * probe, dict.fromkeys(files, b""))
                entry["outputs"] = shown(files)
            return entry | {"seconds": time.monotonic() - start}

        report = {}
        with ThreadPoolExecutor(int(os.environ["OMP_NUM_THREADS"])) as pool:
            for number, entry in zip(written.names, pool.map(solve, written.names), strict=True):
                if entry is not None:
                    report[number] = entry
                if time.monotonic() - announced > PROGRESS_EVERY_SECONDS:
                    announced = time.monotonic()
                    context.progress(f"Solved {len(report)} of {len(written.names)} points")
        solved.close()
        context.write_json("report.json", report)


if __name__ == "__main__":
    run_builtin(Run())
