"""The runtime judges, whatever a script says or tries."""

import csv
import io
import json
import zipfile

import pytest

from harness import PENGUINS, eventually, failure_code
from searching import EXACT, hard_contract, predictor_script


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode())))


def run_hard(agent, script, **fields):
    agent.write("step.py", script)
    return agent("run", hard_contract(agent, steps=[{"script": "step.py"}], **fields), status=None)


def test_the_example_reaches_a_verified_result_with_a_report(agent):
    run = agent("example")
    r2 = run["metrics"][0]
    assert (run["status"], r2["name"], r2["verified"], r2["met"]) == ("SUCCESS", "r2", True, True)
    assert 0.7 < r2["low"] < r2["value"] < r2["high"] < 0.95 and abs(r2["baseline"]) < 0.1
    assert run["rows"] == {"training": 206, "validation": 68, "test": 68, "set_aside": 2}

    agent("artifact", "get", run["run_id"], "report.html", "--out", "report.html")
    page = (agent.folder / "report.html").read_text()
    assert f"{r2['value']:.4f}" in page and 'src="data:image/svg+xml' in page and "://" not in page
    assert agent.artifact(run, "predicted_observed.svg").count(b"<circle") == 68

    artifacts = {it["id"]: it for it in agent("artifact", "list", run["run_id"])["items"]}

    def ancestors(artifact):
        return {artifact["name"]}.union(*(ancestors(artifacts[parent]) for parent in artifact["parents"]))

    report = next(it for it in artifacts.values() if it["name"] == "report.html")
    assert {"evaluation.json", "predictor.py", "data.training.csv", "penguins.csv"} <= ancestors(report)

    events = agent("status", run["run_id"], "--events")["items"]
    assert [event["seq"] for event in events] == list(range(1, run["last_seq"] + 1))
    types = [event["type"] for event in events]
    assert types.index("candidate.chosen") < types.index("candidate.scored")
    assert [it["run_id"] for it in agent("runs")["items"]] == [run["run_id"]]
    eventually(lambda: not (agent.data / "work" / run["run_id"]).exists())


def test_a_script_that_praises_itself_is_judged_by_its_predictions(agent):
    boast = (
        "print('r2: 0.99')\nopen('progress.jsonl', 'a').write('{\"message\": \"\", \"metrics\": {\"r2\": 0.99}}\\n')"
    )
    run = agent.run_script(predictor_script("[4200.0] * len(frame)", before=boast), status=1)
    assert (run["status"], failure_code(run)) == ("FAILED", "ACCEPTANCE_NOT_MET")
    assert run["metrics"][0]["value"] <= 0 and run["metrics"][0]["met"] is False
    assert agent.items(run, "jobs")[0]["self_reported"] == {"r2": 0.99}
    report = agent.artifact(run, "report.md").decode()
    assert "The criteria are not met" in report and "0.99" not in report.split("### Code")[0]


@pytest.mark.parametrize(
    "expression",
    [
        "frame.c.shift(-1).fillna(0)",
        "frame.c - frame.c.mean()",
        "[1.0]",
        "frame.c * float('nan')",
        "['heavy'] * len(frame)",
        "frame['y']",
    ],
)
def test_an_invalid_predictor_gets_no_score(agent, expression):
    run = run_hard(agent, predictor_script(expression))
    assert (run["status"], failure_code(run), run["metrics"]) == ("FAILED", "PREDICTOR_INVALID", [])


def test_a_predictor_cannot_repeat_its_single_answers_to_hide_that_it_reads_neighbours(agent):
    predictor = """
seen = {}
def predict(frame):
    if len(frame) == 1:
        seen[frame.c.iloc[0]] = 0.0
        return [0.0]
    return [seen.get(own, other) for own, other in zip(frame.c, frame.c.shift(-1).fillna(1))]
"""
    run = run_hard(agent, f"open('outputs/predictor.py', 'w').write({predictor!r})")
    assert failure_code(run) == "PREDICTOR_INVALID"


def test_the_scores_are_those_of_the_sealed_rows_and_looks_are_counted(agent):
    script = predictor_script(
        f"{EXACT} + frame.a / 1000", before="import shutil\nshutil.copy('inputs/data.csv', 'outputs')"
    )
    run = run_hard(agent, script)
    given, test = rows_of(agent.artifact(run, "data.csv")), rows_of(agent.artifact(run, "data.test.csv"))
    assert (len(given), len(test)) == (90, 30) and not {row["c"] for row in given} & {row["c"] for row in test}
    errors = [int(row["a"]) / 1000 for row in test]
    scores = {metric["name"]: metric["value"] for metric in run["metrics"]}
    assert scores["mae"] == pytest.approx(sum(errors) / 30) and scores["max_abs_error"] == pytest.approx(max(errors))
    assert (run["looks"], run_hard(agent, script)["looks"]) == (1, 2)


def test_a_threshold_that_the_baseline_passes_is_not_conclusive(agent):
    run = run_hard(agent, predictor_script(EXACT), acceptance={"metric": "mae", "op": "<=", "value": 100})
    assert (run["status"], run["conclusive"]) == ("SUCCESS", False)
    assert "baseline passes too" in run["doubts"][0]
    assert "not conclusive" in agent.plain("runs").stdout
    assert b"not conclusive" in agent.artifact(run, "report.md")


def test_the_baseline_passes_only_by_meeting_every_criterion(agent):
    def with_r2(least):
        criteria = [{"metric": "mae", "op": "<=", "value": 100}, {"metric": "r2", "op": ">=", "value": least}]
        return run_hard(agent, predictor_script(EXACT), acceptance=criteria[0], acceptance_criteria=criteria)

    assert with_r2(0.9)["conclusive"]
    [doubt] = with_r2(-5)["doubts"]
    assert doubt.startswith("A trivial baseline passes too, with mae ") and " and r2 " in doubt


def test_no_other_copy_of_the_table_reaches_a_job(agent):
    table = PENGUINS.read_text()
    agent.write("again.tsv", table.replace(",", "\t"))
    agent.write("project/raw/copy.bin", table)
    agent.write("project/notes.txt", "Weighed with a spring scale.")
    with zipfile.ZipFile(agent.folder / "project/backup.zip", "w") as archive:
        archive.writestr("old.csv", table)
    listing = "import json, pathlib\nprint(json.dumps(sorted(str(p) for p in pathlib.Path('inputs').rglob('*.*'))))"
    run = agent.run_script(listing, inputs={"data": str(PENGUINS), "again": "again.tsv", "project": "project"})
    assert json.loads(agent.output(run)) == ["inputs/data.csv", "inputs/data.parquet", "inputs/project/notes.txt"]
    assert failure_code(run) == "OUTPUT_MISSING"


def test_a_step_sees_earlier_outputs_and_the_last_predictor_is_tested(agent):
    agent.write("first.py", predictor_script("frame.c", before="open('outputs/factor.txt', 'w').write('7')"))
    agent.write("second.py", predictor_script(EXACT, before="assert open('inputs/factor.txt').read() == '7'"))
    agent.write("third.py", "print('only a summary')")
    steps = [{"script": f"{name}.py"} for name in ["first", "second", "third"]]
    run = agent("run", hard_contract(agent, steps=steps))
    assert (run["chosen"], run["metrics"][0]["value"]) == ("step-2", pytest.approx(1))


def test_a_changed_artifact_is_refused(agent):
    run = run_hard(agent, "raise SystemExit(3)")
    assert failure_code(run) == "NONZERO_EXIT"
    script = agent.get(f"/runs/{run['run_id']}/artifacts/step.py")
    (agent.data / "artifacts" / script["sha256"]).write_text("raise SystemExit(4)")
    assert agent.refused("artifact", "get", run["run_id"], "step.py", "--out", "x")["code"] == "ARTIFACT_CORRUPT"
    assert not (agent.folder / "x").exists()
