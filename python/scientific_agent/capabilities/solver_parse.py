"""solver.parse: the adapter's `parse` reads the solver's output files. The job has nothing else."""

from pathlib import Path
from typing import Any

from scientific_agent.plugin_host import run_builtin
from scientific_agent.sdk import Context, ScientificPlugin, capability
from scientific_agent.solver import CaseError, Cases, compile_function, parse_case


class Parse(ScientificPlugin):
    @capability("solver.parse")
    def parse(self, context: Context) -> None:
        parse, cases = compile_function("parse", context.inputs["parse"]), Cases(Path("inputs/cases.zip"))
        report: dict[int, Any] = {}
        for number in sorted(cases.names):
            try:
                report[number] = {"values": parse_case(parse, cases.read(number), context.inputs["outputs"])}
            except CaseError as error:
                report[number] = {"error": str(error)}
        context.write_json("report.json", report)


if __name__ == "__main__":
    run_builtin(Parse())
