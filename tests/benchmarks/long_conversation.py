"""What a conversation of 1,000 turns costs to go on with, read, search and export, against one of 100."""

import subprocess

from conversing import answer, cell, opening
from harness import PENGUINS
from measuring import Row, clocked, duration, median_seconds, memory_field
from scripted_provider import ScriptedProvider, Turn
from workloads import new_agent

CELLS_A_REQUEST = 4
# A name in braces is the conversation, or a file that does not exist yet.
COMMANDS = [
    "conversations",
    "status {plan}",
    "search quantile",
    "report {plan} --out {new}.html",
    "report {plan} --out {new}.ipynb",
    "export {plan} --out {new}.zip",
    "backup {new}.zip",
]
LISTS = ["/plans/{plan}/entries", "/runs/{plan}/jobs", "/runs/{plan}/model-calls", "/runs/{plan}/artifacts"]


class Analyst(ScriptedProvider):
    """Answers each request after a few cells. It keeps no request, so that it takes no longer for the last."""

    def __init__(self):
        super().__init__()
        self.turns = self._turns()

    @staticmethod
    def _turns():
        yield Turn(opening("penguins", "all"), cell("import pandas\nframe = pandas.read_csv('inputs/penguins.csv')"))
        for number in range(1_000_000):
            if number % (CELLS_A_REQUEST + 1) == CELLS_A_REQUEST:
                yield Turn(answer(f"The quantile is {{{{mass_{number - 1}}}}} g."))
            else:
                code = f"keep('mass_{number}', frame.body_mass_g.quantile({number % 97} / 100))\nprint(frame.head())"
                yield Turn("I will look at another quantile.", cell(code))

    def refusal_of(self, _request):
        return None

    def note(self, _request):
        self.thoughts.clear()

    def reply_to(self, request):
        self.queue("Quantiles were asked for." if "nearly full" in request.latest else next(self.turns))
        return super().reply_to(request)


def converse(agent, turns):
    """The id of a conversation of about so many turns."""
    plan = agent("ask", "What are the quantiles of body mass?", "--attach", PENGUINS, "--yes")["plan_id"]
    for _ in range(turns // (CELLS_A_REQUEST + 1) - 1):
        agent("reply", plan, "And the next?", "--yes")
    return plan


def timings(turns):
    with new_agent() as agent, Analyst() as provider:
        agent.use(provider, "--context-tokens", 32_000)
        seconds, plan = clocked(lambda: converse(agent, turns))
        yield "All of it", seconds
        yield "One more reply", median_seconds(lambda: agent("reply", plan, "And the next?", "--yes"), 5)
        names = {"plan": plan, "new": agent.folder / "new"}

        def run(command):
            for path in agent.folder.glob("new.*"):
                path.unlink()
            subprocess.run(agent.command(*command.format(**names).split()), capture_output=True, check=True)

        for command in COMMANDS:
            yield command, median_seconds(lambda command=command: run(command), 5)
        for path in LISTS:
            yield f"Every page of {path}", median_seconds(lambda path=path: agent.pages(path.format(**names)), 5)
        yield "memory", memory_field(agent.address["pid"], "status", "VmHWM")


def conversation(_options):
    short, long = dict(timings(100)), dict(timings(1000))
    few_mib, mib = short.pop("memory"), long.pop("memory")
    for work, seconds in long.items():
        yield Row(work, duration(seconds), f"{duration(short[work])} at 100", seconds / short[work], 12, at_most=True)
    yield Row("The runtime's peak memory", f"{mib:.0f} MiB", f"{few_mib:.0f} MiB at 100", mib / few_mib)
