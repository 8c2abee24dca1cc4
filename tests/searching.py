"""A task that the standard models miss, and scripts for a scripted model to answer it with."""

import random

EXACT = "(frame.a * 7 + frame.b * 13) % 10 + frame.c"


def hard_table(agent, rows=150, seed=0):
    """Each row's `c` is unlike any other number in the table, so a leak of that row can be searched for."""
    chance = random.Random(seed)
    lines = ["a,b,c,y"]
    for _ in range(rows):
        a, b, c = chance.randrange(1000), chance.randrange(1000), chance.randrange(10**8, 10**9) / 10**9
        lines.append(f"{a},{b},{c:.9f},{(a * 7 + b * 13) % 10 + c:.9f}")
    return agent.write("hard.csv", "\n".join(lines) + "\n")


def hard_contract(agent, **fields):
    task = {
        "objective": "Predict y",
        "inputs": {"data": hard_table(agent).name},
        "holdout": {"input": "data", "target": "y", "split": "random", "refit": False},
        "acceptance": {"metric": "r2", "op": ">=", "value": 0.95},
    }
    return agent.contract(**task | fields)


def predictor_script(expression, before=""):
    predictor = f"def predict(frame):\n    return {expression}\n"
    return f"{before}\nopen('outputs/predictor.py', 'w').write({predictor!r})\n"


def proposal(script, approach="A scripted approach"):
    return {"approach": approach, "script": script}


GOOD = proposal(predictor_script(EXACT), "The exact formula")
POOR = proposal(predictor_script("frame.c * 0 + 5"), "A constant")
CRASH = proposal("print('about to fail')\nraise KeyError('no such column')", "It crashes")
SLEEP = proposal("import time\nprint('sleeping', flush=True)\ntime.sleep(600)", "It sleeps")
