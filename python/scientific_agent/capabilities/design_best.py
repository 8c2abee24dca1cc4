"""design.best: proposes the best point that the runtime's own search of the domain found."""

from scientific_agent.plugin_host import run_builtin
from scientific_agent.sdk import Context, ScientificPlugin, capability


class Best(ScientificPlugin):
    @capability("design.best")
    def propose(self, context: Context) -> None:
        context.write_json("design.json", context.inputs["design"])


if __name__ == "__main__":
    run_builtin(Best())
