"""The worker processes that hold tables, the Parquet that they write, and scoring in batches."""

import hashlib
import io
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from conversing import drafted, prediction
from harness import eventually, failure_code, matches
from kinds import contract, nine_digits, part, predictor_step, run, scores, words, write_table
from studies import open_gate, waiting_run

HOLDOUT = {"target": "y", "split": "random"}
TWICE = "def predict(frame): return 2 * frame.x"


def line(rows):
    chance = np.random.default_rng(0)
    x = chance.normal(size=rows).round(4)
    return pd.DataFrame({"x": x, "y": (2 * x + chance.normal(0, 0.5, rows)).round(4)})


def swelling(agent, **fields):
    """A prediction from twenty rows that stand for ten million cases, and so for gigabytes."""
    frame = line(20).assign(n=500_000, **{f"extra{number}": number for number in range(20)})
    own = {"holdout": HOLDOUT, "steps": [{"capability": "table.train"}], "codebook": {"data": {"n": {"role": "count"}}}}
    return contract(agent, frame, "regression", "r2 > 0", **own, **fields)


def busy_worker(agent):
    """The id of the runtime's worker, once that has begun to swell."""

    def find():
        for task in Path(f"/proc/{agent.address['pid']}/task").iterdir():
            try:
                for child in (task / "children").read_text().split():
                    is_large = int(Path(f"/proc/{child}/statm").read_text().split()[1]) > 25_000
                    if is_large and "work-on-tables" in Path(f"/proc/{child}/cmdline").read_text():
                        return int(child)
            except OSError:
                continue
        return None

    return eventually(find)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_table_too_large_for_its_memory_fails_that_run_alone(agent):
    other = waiting_run(agent)
    failure = agent("run", swelling(agent, job={"memory_mib": 150}), status=1)["current_terminal_failure"]
    assert failure["code"] == "MEMORY_ERROR" and "150 MiB" in failure["message"] and "job.memory_mib" in failure["hint"]

    killed = agent("run", swelling(agent), "--detach")["run_id"]
    os.kill(busy_worker(agent), signal.SIGKILL)
    failure = agent("wait", killed, status=1)["current_terminal_failure"]
    assert failure["code"] == "MEMORY_ERROR" and "was killed" in failure["message"]
    open_gate(agent)
    assert agent("wait", other)["status"] == "SUCCESS"


def test_a_cancel_the_time_budget_and_the_runtimes_death_each_end_the_worker(agent):
    run = agent("run", swelling(agent), "--detach")["run_id"]
    # Frozen, it can never end by finishing.
    os.kill(worker := busy_worker(agent), signal.SIGSTOP)
    agent("cancel", run)
    assert agent("wait", run, status=1)["status"] == "CANCELLED" and eventually(lambda: has_ended(worker))

    state = agent("run", swelling(agent, budget={"wall_seconds": 0.5}), status=1)
    assert (state["status"], state["notes"]) == ("BUDGET_EXHAUSTED", [])
    assert {artifact["type"] for artifact in agent.items(state, "artifacts")} == {"contract", "input"}
    assert not matches(agent.data, "incoming/*")

    agent("budget", state["run_id"], "--add", "wall_seconds=600")
    agent("resume", state["run_id"])
    worker = busy_worker(agent)
    os.kill(agent.address["pid"], signal.SIGKILL)
    eventually(lambda: has_ended(worker))
    # Had it gone on, it would have written out its ten million rows.
    assert all(path.stat().st_size < 2**20 for path in agent.data.glob("incoming/*/*"))
    assert agent("status", state["run_id"])["status"] == "INTERRUPTED"


def test_jobs_get_the_same_rows_as_typed_parquet_and_a_fold_gets_only_its_own(agent):
    frame = line(60).assign(
        count=pd.array([7, None, 2**60 + 1] * 20, dtype="Int64"),
        plot=["01", "001", ""] * 20,
        wet=[True, False, None] * 20,
        far=["1.50", "-inf", ""] * 20,
    )
    before = """import shutil
for ending in ("csv", "parquet"):
    shutil.copyfile(f"inputs/data.{ending}", f"outputs/given.{ending}")
"""
    # Parquet's footer states its rows as a zigzag number, after the schema and before the one row group.
    check = """
import pathlib
csv, parquet = (pathlib.Path(__file__).with_name(f"given.{ending}").read_bytes() for ending in ("csv", "parquet"))
assert bytes([0x16, 2 * (csv.count(b"\\n") - 1), 0x19, 0x1C]) in parquet
"""
    steps = predictor_step(agent, check + TWICE, before)
    state = run(agent, frame, "regression", "r2 > 0", holdout=HOLDOUT | {"folds": 3}, steps=steps)
    typed = pd.read_parquet(io.BytesIO(agent.artifact(state, "given.parquet")), dtype_backend="numpy_nullable")
    types = {"x": "Float64", "y": "Float64", "count": "Int64", "plot": "string", "wet": "boolean", "far": "Float64"}
    plain = pd.read_csv(io.BytesIO(agent.artifact(state, "given.csv")), dtype=types)
    pd.testing.assert_frame_equal(typed, plain, check_exact=True)
    assert len(typed) == 48


def test_a_draft_cleans_its_table_once_and_looks_go_by_the_cells_as_written(agent, provider):
    spellings = ["1.50", "-0.0", "2e-3", "0.30000000000000004", "", "12345678901234567890", "inf", "7", ".5"]
    frame = line(1800).assign(odd=spellings * 200, label=["a,b", "é", ""] * 600)
    path = write_table(agent, frame)
    draft = drafted(agent, provider, "Predict y, R² at least 0.5", prediction("y", 0.5), path)
    (planned,) = agent.get("/plans")["items"]
    (cached,) = (agent.data / "staging").glob("*/*.parquet")
    # With the original gone, only the cache can serve. The run has a copy of its own to check.
    content = cached.with_name("content")
    content.rename(aside := content.with_name("aside"))
    agent.api("PUT", f"/plans/{planned['plan_id']}/contract", {"contract": draft["contract"]})
    aside.rename(content)

    good = cached.read_bytes()
    cached.write_bytes(good[:100] + bytes(50) + good[150:])
    agent.api("PUT", f"/plans/{planned['plan_id']}/contract", {"contract": draft["contract"]})
    assert cached.read_bytes() == good

    run = agent.api("POST", f"/plans/{planned['plan_id']}/approve", {})["run_id"]
    (prepared,) = eventually(lambda: [it["data"] for it in agent.items(run, "events") if it["type"] == "data.prepared"])
    assert agent.artifact(run, "data.clean.csv") == path.read_bytes()
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    hashes = [hashlib.sha256("".join(f"{cell}\0" for cell in row).encode()).digest()[:16] for row in cells.to_numpy()]
    assert prepared["table"] == f"{sum(map(int.from_bytes, hashes)) % 2**128:032x}"
    test = pd.read_csv(io.BytesIO(agent.artifact(run, "data.test.csv")), dtype=str, keep_default_na=False)
    assert prepared["fingerprint"] == hashlib.sha256(test[sorted(test)].to_csv(index=False).encode()).hexdigest()


@pytest.mark.parametrize("cheats", [False, True])
def test_many_answers_come_in_batches_that_agree_in_their_types(agent, cheats):
    # With a probability for each of 1,000 classes, a batch has under 2,000 rows.
    chance = np.random.default_rng(0)
    y = chance.permutation(12_000) % 1000
    frame = pd.DataFrame(
        {"x": np.where(chance.random(12_000) < 0.7, y, 999 - y), "u": chance.permutation(12_000), "y": y}
    )
    frame["gap"] = pd.array([None] + [3] * 11_999, dtype="Int64")
    source = f"""
def predict(frame):
    assert [str(dtype) for dtype in frame.dtypes] == ["int64", "int64", "float64"]
    return frame.x.sort_values().to_numpy() if {cheats} else frame.x
"""
    fields = {"holdout": HOLDOUT, "steps": predictor_step(agent, source)}
    state = run(agent, frame, "classification", "accuracy > 0.5", status=int(cheats), **fields)
    assert sum("part" in job["title"] for job in agent.items(state, "jobs")) == 2
    if cheats:
        assert failure_code(state) == "PREDICTOR_INVALID"
    else:
        test = part(agent, state, "test")
        assert scores(state)["accuracy"]["value"] == nine_digits((test.x == test.y).mean())


def test_a_wide_frame_is_as_pandas_reads_it_and_a_wide_copy_is_withheld(agent):
    chance = np.random.default_rng(0)
    frame = line(60).assign(id=chance.permutation(60) + 1000, site=["a", "b,\nc", ""] * 20, wet=[True, None] * 30)
    numbers = {f"c{at}": chance.poisson(40, 60) if at % 2 else chance.normal(size=60) for at in range(260)}
    frame = pd.concat([frame, pd.DataFrame(numbers).assign(c0=[np.nan, 1.0, np.inf] * 20)], axis=1)
    counts = pd.DataFrame(chance.poisson(40, (60, 2000))).add_prefix("g")
    copy = counts.assign(key=frame.id, answer=3 * frame.y).sample(frac=1, random_state=0)
    inputs = {name: str(write_table(agent, it, f"{name}.csv")) for name, it in [("counts", counts), ("copy", copy)]}
    source = f"""
import io, pandas as pd
TEXT = {frame.drop(columns="y").to_csv(index=False)!r}
WHOLE = pd.read_csv(io.StringIO(TEXT)).set_index("id", drop=False)
def predict(frame):
    pd.testing.assert_frame_equal(frame, WHOLE.loc[frame.id].reset_index(drop=True), check_exact=True)
    return 2 * frame.x
"""
    state = run(
        agent, frame, "regression", "r2 > 0", holdout=HOLDOUT, steps=predictor_step(agent, source), inputs=inputs
    )
    assert "copy.csv is withheld" in words(state) and "counts.csv is withheld" not in words(state)
