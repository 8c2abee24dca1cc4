"""Times the product beside its peers, and prints each ratio with its target. Run it as `cargo xtask bench`."""

import argparse
import os
import socket
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from against_aide import prompts, study
from against_automl import predictors
from against_empty_app import window
from against_jupyter import cells
from against_sobol import surrogates
from against_statsforecast import forecasts
from against_trace_stores import events, start, status
from every_command import commands
from growth import growth
from long_conversation import conversation
from tables import long, longest, stopping, wide

MEASURES = (study, prompts, cells, events, start, status, window, growth, commands, long, longest, wide, stopping)
PARTS = {part.__name__: part for part in (*MEASURES, conversation, predictors, forecasts, surrogates)}


def main():
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--table", type=Path, help="numbers to study, with the target last; simulated by default")
    parser.add_argument("--seconds", type=int, default=60, help="the budget for each of the predictors' tables")
    parser.add_argument("--most", type=int, help="of the predictors' tables, forecasts' series and surrogates' seeds")
    parser.add_argument("--one-core", action="store_true", help="predictors and forecasts then count processor time")
    options = parser.parse_args()
    if options.one_core:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    # Phoenix listens on every interface.
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("it runs only in a network namespace of its own")
    print(f"{'Work':<46}{'Ours':>18}{'Compared with':>28}{'Ratio':>9}  Target")
    for name in options.parts or PARTS:
        for row in PARTS[name](options):
            print(row, flush=True)


if __name__ == "__main__":
    main()
