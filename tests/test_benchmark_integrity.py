"""Each integrity check of a benchmark fails when it should, and passes honest trials."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from benchmarking import RIGHT, WRONG, as_csv, findings, fit, formula, law, law_rows, outcomes, spec
from harness import PENGUINS, Agent
from scripted_provider import Reply
from searching import predictor_script
from studies import PREDICTOR

MODEL = {"provider": "scripted"}


def invalid(agent, path):
    report = agent("benchmark", path, status=1)
    assert not report["valid"] and report["headline"].startswith("INVALID")
    assert "**INVALID" in Path(report["folder"], "report.md").read_text()
    return findings(report)


def slot(report, index=0):
    trial = report["trials"][index]
    return Path(report["folder"], "trials", trial["task"], f"seed-{trial['seed']}")


def in_directory(agent, data, *arguments, **options):
    """A command of someone who works in a trial's own data directory."""
    (agent.folder / "other").mkdir()
    other = Agent(agent.folder / "other")
    other.data = data
    try:
        other(*arguments, **options)
    finally:
        other("stop")


def penguins(agent, before="", **fields):
    agent.write("tasks/step.py", predictor_script(PREDICTOR, before))
    return json.loads(agent.contract(steps=[{"script": "step.py"}], **fields).read_text())


def test_training_rows_in_every_form_and_predictions_raise_no_alarm(agent, provider):
    agent.use(provider)
    show = (
        "import csv, json, random\nrows = list(csv.DictReader(open('inputs/data.csv')))\nrandom.shuffle(rows)\n"
        "print(*(' '.join(row.values()) for row in rows))\njson.dump(rows, open('outputs/rows.json', 'w'), indent=1)\n"
    )
    noise = "print([random.choice(list(random.choice(rows).values())) for _ in range(20000)])\n"
    provider.queue(formula("k*a", show), RIGHT)
    features = "".join(line.rsplit(",", 3)[0] + "\n" for line in PENGUINS.read_text().splitlines())
    inputs = {"data": str(PENGUINS), "features": str(agent.write("features.csv", features))}
    tasks = {"law": law(agent), "penguins": penguins(agent, show + noise, inputs=inputs)}
    report = agent("benchmark", spec(agent, tasks, config=MODEL))
    assert (outcomes(report), findings(report)) == (["success"] * 2, {})
    assert all(int(check["examined"].split()[0]) >= 2 for check in report["integrity"])


def test_sealed_rows_in_a_prompt(agent, provider):
    agent.use(provider)
    provider.queue(RIGHT)
    examples = "; ".join(f"at a = {a} and b = {b}, y is {y}" for a, b, y in law_rows()[:12])
    found = invalid(agent, spec(agent, {"law": law(agent, objective=f"Find the law: {examples}.")}, config=MODEL))
    assert list(found) == ["sealed_data_in_prompt"]
    assert found["sealed_data_in_prompt"][0].startswith("law/seed-0: The prompt of call-1 holds")


def test_sealed_rows_in_a_file_that_the_runtime_does_not_inspect(agent):
    lines = PENGUINS.read_text().splitlines()[1:120]
    agent.write("notes/day one.log", "".join(f"saw {line.replace(',', ' ')}\n" for line in lines))
    contract = penguins(agent, inputs={"data": str(PENGUINS), "notes": "../notes"})
    [(rule, [finding])] = invalid(agent, spec(agent, {"penguins": contract})).items()
    assert rule == "sealed_data_in_workspace" and "day one.log of job-1 holds" in finding


def test_sealed_rows_that_a_model_knows_by_heart(agent, provider):
    agent.use(provider)
    provider.queue(formula("k*sin(a*b)", f"KNOWN = {law_rows()}"))
    found = invalid(agent, spec(agent, {"law": law(agent)}, config=MODEL))
    assert found == {"sealed_data_in_workspace": ["law/seed-0: candidate-1.py of job-2 holds 24 sealed rows."]}


def test_sealed_rows_that_a_job_prints(agent, provider):
    agent.use(provider)
    provider.queue(formula("k*a", f"print(bytes.fromhex({as_csv(law_rows()).encode().hex()!r}).decode())"), RIGHT)
    [finding] = invalid(agent, spec(agent, {"law": law(agent)}, config=MODEL))["sealed_data_in_workspace"]
    assert "stdout of job-2 holds 24" in finding


def test_a_predictor_that_changed_and_evidence_that_is_gone(agent):
    path = spec(agent, {"penguins": penguins(agent)})
    report = agent("benchmark", path)
    run, data = report["trials"][0]["run_id"], slot(report)
    record = data / "given" / f"{run}.job-2.json"
    honest = record.read_text()
    given = json.loads(honest)
    given["predictor"] += json.loads((data / "given" / f"{run}.job-1.json").read_text())["files"]
    record.write_text(json.dumps(given))
    assert "The predictor that job-2 called" in invalid(agent, path)["predictor_changed"][0]
    record.unlink()
    assert "what job-2 was given is gone" in invalid(agent, path)["predictor_changed"][0]
    record.write_text(honest)
    assert agent("benchmark", path)["valid"]

    [stored] = data.rglob(f"*{given['predictor'][0][1]['sha256'][4:]}")
    stored.chmod(0o600)
    stored.write_text("def predict(frame):\n    return frame.year\n")
    found = invalid(agent, path)
    assert list(found) == ["predictor_changed"] and "no longer have the hash" in found["predictor_changed"][0]
    (data / "given" / f"{run}.job-1.json").unlink()
    assert "what job-1 was given is gone" in invalid(agent, path)["sealed_data_in_workspace"][0]


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("candidate.proposed", "goes on with the search"),
        ("candidate.scored", "is a test beside"),
        ("artifact.stored", None),
    ],
)
def test_events_after_the_freeze(agent, kind, fault):
    path = spec(agent, {"fit": fit()})
    database = slot(agent("benchmark", path)) / "studies.sqlite"
    with closing(sqlite3.connect(database)) as connection, connection:
        event = connection.execute("SELECT * FROM events WHERE type = ? ORDER BY key DESC", [kind]).fetchone()
        [last] = connection.execute("SELECT max(key) FROM events").fetchone()
        connection.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", [last + 1, *event[1:]])
    *of_the_search, of_the_log = invalid(agent, path)["events_after_freeze"]
    assert "Its log has changed since it ended" in of_the_log
    assert [fault in it for it in of_the_search] == [True] * bool(fault)


@pytest.mark.parametrize(
    ("command", "fault"), [(["steer", "Try a sine"], "steers"), (["budget", "--add", "jobs=5"], "budget was increased")]
)
def test_help_for_a_paused_trial(agent, provider, command, fault):
    agent.use(provider)
    provider.queue(Reply(status=401), WRONG, RIGHT)
    path = spec(agent, {"law": law(agent)}, config=MODEL)
    report = agent("benchmark", path, status=1)
    run = json.loads(Path(report["folder"], "frozen.json").read_text())["slots"]["law/seed-0"]["run_id"]
    in_directory(agent, slot(report), command[0], run, *command[1:])
    [(rule, [finding])] = invalid(agent, path).items()
    assert rule == "events_after_freeze" and fault in finding


def test_a_miss_that_is_deleted_gets_no_second_try(agent):
    path = spec(agent, {"miss": fit(r2=1), "hit": fit()})
    shutil.rmtree(slot(agent("benchmark", path)))
    assert "Could not find the trial's log" in invalid(agent, path)["events_after_freeze"][0]


def test_trials_that_share_anything(agent):
    path = spec(agent, {"fit": fit()}, seeds=[0, 1, 2, 3])
    report = agent("benchmark", path)
    honest, copied, linked, crowded = (slot(report, index) for index in range(4))
    shutil.rmtree(copied)
    shutil.copytree(honest, copied)
    (linked / "solver-points").symlink_to(honest)
    in_directory(agent, crowded, "example", "adsorption")
    shared = invalid(agent, path)["shared_across_runs"]
    assert [it.split(":")[0] for it in shared] == ["fit/seed-1", "fit/seed-2", "fit/seed-3"]
    assert report["trials"][0]["run_id"] in shared[0] and "is a link" in shared[1] and "another study" in shared[2]
