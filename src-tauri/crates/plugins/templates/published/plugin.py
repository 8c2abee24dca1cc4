"""Runs the solver under solver/ through adapter.json."""

from pathlib import Path

from scientific_agent.sdk import Context, Result, ScientificPlugin, capability
from scientific_agent.solver import solve_point


class Solver(ScientificPlugin):
    @capability("NAME.solve")
    def solve(self, context: Context) -> Result:
        values = solve_point(Path(__file__).parent.parent, context.inputs)
        context.write_json("result.json", {"parameters": dict(context.inputs), "outputs": values})
        return Result(values=values, metrics=values)
