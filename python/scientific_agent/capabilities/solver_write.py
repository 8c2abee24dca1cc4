"""solver.write: the adapter's `write` makes the input files of each point."""

from pathlib import Path

from scientific_agent.plugin_host import run_builtin
from scientific_agent.sdk import Context, ScientificPlugin, capability
from scientific_agent.solver import CaseError, Cases, compile_function, write_case

# Points that do not fit are left for the next job.
MOST_BYTES = 1 << 30


class Write(ScientificPlugin):
    @capability("solver.write")
    def write(self, context: Context) -> None:
        write, attached = compile_function("write", context.inputs["write"]), Path("inputs/solver").absolute()
        cases, report = Cases(context.output("cases.zip"), new=True), {}
        for number, point in enumerate(context.inputs["points"]):
            if cases.size > MOST_BYTES:
                break
            try:
                cases.add(number, write_case(write, point, attached))
            except CaseError as error:
                report[number] = {"error": str(error)}
        cases.close()
        context.write_json("report.json", report)


if __name__ == "__main__":
    run_builtin(Write())
