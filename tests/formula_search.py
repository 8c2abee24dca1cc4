"""A search for a formula, for tests whose subject is the search and not its models.

The runtime computes its standard candidate and every score itself, so no job has to import pandas or scikit-learn.
"""

import json
import math
import random

from searching import proposal


def formula_table(agent):
    """No usual law fits it. Each row's `c` is unlike any other number, so a leak of that row can be searched for."""
    chance = random.Random(0)
    rows = [(chance.randrange(1000), chance.randrange(10**8, 10**9) / 10**9) for _ in range(150)]
    lines = [f"{a},{c:.9f},{3 * math.sin(a * a) + c + chance.gauss(0, 0.01):.9f}\n" for a, c in rows]
    return agent.write("wave.csv", "a,c,y\n" + "".join(lines))


def formula_contract(agent, **fields):
    task = {
        "objective": "Find a law of y",
        "inputs": {"data": formula_table(agent).name},
        "holdout": {"input": "data", "target": "y", "split": "random"},
        "capabilities": ["evaluate.formula"],
        "acceptance": {"metric": "r2", "op": ">=", "value": 0.95},
    }
    return agent.contract(**task | fields)


def formula_script(formula="k * sin(a * a) + c", before=""):
    proposed = json.dumps({"formula": formula, "start": {"k": 1}})
    return f"{before}\nopen('outputs/formula.json', 'w').write({proposed!r})\n"


RIGHT = proposal(formula_script(), "The true law")
WRONG = proposal(formula_script("k * a"), "A line")
