"""Small studies for tests that are about something else."""

import json

from harness import eventually
from searching import predictor_script

PREDICTOR = "frame.flipper_length_mm.fillna(200) * 49.7 - 5781"


def quick_run(agent, before="", *arguments, **fields):
    """A written step that succeeds on the penguins, after it has done `before`."""
    return agent.run_script(predictor_script(PREDICTOR, before), *arguments, status=0, **fields)


def waiting_run(agent, seconds, then="", **fields):
    """The id of a run whose one job has begun, and takes its time."""
    before = f"import time\nprint('begun', flush=True)\ntime.sleep({seconds})\n{then}"
    run = quick_run(agent, before, "--detach", **fields)["run_id"]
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
