"""What a predictor is shown of the sealed rows, and what gets back out. Also the standard models."""

import json
import random
import textwrap

import pytest

from harness import failure_code, files_holding


def leaving(predictor):
    return f"open('outputs/predictor.py', 'w').write({textwrap.dedent(predictor)!r})"


def on_table(agent, rows):
    """Every column is kept, although one may follow the target so closely that the runtime would leave it out."""
    lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    table = agent.write("table.csv", "\n".join(lines) + "\n")
    holdout = {"input": "data", "target": "y", "split": "random", "keep": [name for name in rows[0] if name != "y"]}
    return {"inputs": {"data": str(table)}, "holdout": holdout}


def test_frames_have_one_set_of_types_a_fresh_index_and_no_target(agent):
    rows = [
        {
            "count": n,
            "gapped": "" if n % 9 == 0 else n % 4,
            "flag": "true" if n % 3 else "false",
            "maybe": "" if n % 7 == 0 else "true",
            "code": "A1" if n % 5 == 0 else "007",
            "y": 2 * n + n % 2,
        }
        for n in range(100)
    ]
    predictor = """
        def predict(frame):
            types = {name: str(dtype) for name, dtype in frame.dtypes.items()}
            assert types == {"count": "int64", "gapped": "float64", "flag": "bool", "maybe": "object", "code": "str"}
            assert list(frame.index) == list(range(len(frame))) and set(frame["code"]) <= {"A1", "007"}
            print("Printing does not disturb the answers.")
            return 2 * frame.sort_values("count")["count"]
    """
    state = agent.run_script(leaving(predictor), status=0, **on_table(agent, rows))
    assert state["metrics"][0]["value"] > 0.999


def test_a_predictor_can_find_no_row_before_it_is_shown(agent):
    # It searches its files, and all the text that its process holds, for rows' names.
    predictor = """
        import gc, os, re, stat
        from pathlib import Path

        shown = set()

        def texts():
            for folder in (".", os.environ["HOME"], Path(__file__).parents[1]):
                yield from (path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())
            for held in gc.get_objects():
                if type(held).__name__ in ("DataFrame", "BufferedReader"):
                    yield held.to_csv().encode() if hasattr(held, "to_csv") else peek(held)

        def peek(reader):
            if reader.closed or not stat.S_ISFIFO(os.fstat(reader.fileno()).st_mode):
                return b""
            os.set_blocking(reader.fileno(), False)
            waiting = reader.peek()
            os.set_blocking(reader.fileno(), True)
            return waiting

        def predict(frame):
            found = {name.decode() for text in texts() for name in re.findall(rb"row-\\d+", text)}
            assert found >= set(frame["name"]), "the search must find what is there"
            shown.update(frame["name"])
            assert found <= shown
            return frame["x"]
    """
    rows = [{"name": f"row-{n}", "x": n * 37 % 101, "y": n * 37 % 101 + n % 2} for n in range(50)]
    agent.run_script(leaving(predictor), status=0, **on_table(agent, rows))


def test_of_a_failure_on_sealed_rows_only_the_type_and_line_get_out(agent):
    predictor = """\
        import json, sys
        def predict(frame):
            secret = "leaked" + "_" + frame["species"][0]
            print(secret), print(secret, file=sys.stderr), open("outputs/" + secret, "w")
            print(json.dumps({"message": secret}), file=open("progress.jsonl", "a"))
            raise type(secret, (KeyError,), {})(secret)
    """
    state = agent.run_script(leaving(predictor), status=1)
    failure = state["current_terminal_failure"]
    assert (failure["code"], failure["message"]) == (
        "PREDICTOR_INVALID",
        "The predictor raised KeyError at line 6 of predictor.py.",
    )
    agent("stop")
    assert files_holding(agent.data, "leaked_") == []


@pytest.mark.parametrize(
    ("predictor", "cause"),
    [
        ("def forecast(frame): pass", "no function predict"),
        ("import os\ndef predict(frame): os._exit(0)", "before it had answered"),
        ("def predict(frame): return [object()] * len(frame)", "something other than a number"),
    ],
)
def test_a_predictor_that_gives_no_answer_is_invalid(agent, predictor, cause):
    state = agent.run_script(leaving(predictor), status=1)
    assert failure_code(state) == "PREDICTOR_INVALID"
    assert cause in state["current_terminal_failure"]["message"]


def test_table_train_learns_from_gaps_words_dates_and_rare_categories(agent):
    draw, rows = random.Random(0), []
    for n in range(240):
        x, month, ripe = draw.uniform(-1, 1), draw.randint(1, 12), draw.random() < 0.5
        rows.append(
            {
                "x": "" if n % 40 == 0 else x,
                "picked": f"2024-{month:02}-15",
                "note": f"tray {draw.randint(100, 999)} looks {'ripe' if ripe else 'green'}",
                "grower": f"rare{n}" if n % 10 == 0 else "usual",
                "empty": "",
                # Each part holds about a third of the variance, on a scale far from 1.
                "y": 1e-9 * (x + month / 6 + 1.15 * ripe),
            }
        )
    criterion = {"metric": "r2", "op": ">=", "value": 0.9}
    contract = agent.contract(steps=[{"capability": "table.train"}], acceptance=criterion, **on_table(agent, rows))
    state = agent("run", contract)
    training = json.loads(agent.artifact(state, "training.json"))
    assert training["chosen"] == max(training["models"], key=lambda model: model["score"])["name"]
