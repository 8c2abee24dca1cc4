"""Small studies for tests that are about something else."""

import json

from harness import eventually
from searching import predictor_script

PREDICTOR = "frame.flipper_length_mm.fillna(200) * 49.7 - 5781"


def quick_run(agent, before="", *arguments, **fields):
    """A written step that succeeds on the penguins, after it has done `before`."""
    return agent.run_script(predictor_script(PREDICTOR, before), *arguments, status=0, **fields)


def gate(agent):
    """A script's text that waits for `open_gate`. No sleep outlasts a test's next steps on every machine."""
    folder = agent.write("gate/shut", "").parent
    agent("executor", "set", "--read-only", folder)
    return f"import os, time\nwhile not os.path.exists('{folder}/open'): time.sleep(0.05)\n"


def open_gate(agent):
    agent.write("gate/open", "")


def gated_run(agent, **fields):
    """The id of a run whose one job will wait at the gate."""
    return quick_run(agent, f"print('begun', flush=True)\n{gate(agent)}", "--detach", **fields)["run_id"]


def waiting_run(agent):
    """The same, once the job has begun."""
    run = gated_run(agent)
    eventually(lambda: agent.items(run, "jobs") and agent.output(run))
    return run


def reporting(lines, pause=0):
    """A script's text that writes so many lines of progress."""
    line = json.dumps({"message": "step NUMBER"}) + "\n"
    return (
        "import time\nwith open('progress.jsonl', 'a') as progress:\n"
        f"    for number in range({lines}):\n"
        f"        progress.write({line!r}.replace('NUMBER', str(number)))\n"
        + (f"        progress.flush()\n        time.sleep({pause})\n" if pause else "")
    )
