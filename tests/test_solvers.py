"""Studies of a solver, with the real nec2c."""

import csv
import importlib.util
import io
import json
import re
import subprocess
import zipfile

import pandas as pd
import pytest

import dipole
from conversing import converse, study
from harness import failure_code
from scripted_provider import Turn
from scripted_requests import Call
from searching import predictor_script, proposal

RESONANCE = {"metric": "distance[reactance]", "op": "<=", "value": 0.1}
SCRIPT_ADAPTER = {
    "interface": "file-solver-adapter-v1",
    "parameters": [{"name": "x", "low": 0.1, "high": 1.0}],
    "outputs": [{"name": "y"}],
    "command": ["./solve.sh"],
    "stdin": "in.txt",
    "output_files": ["stdout.txt"],
    "write": "def write(parameters, folder, attached): (folder / 'in.txt').write_text(f'{parameters[\"x\"]}\\n')",
    "parse": "def parse(folder): return {'y': float((folder / 'stdout.txt').read_text().split()[1])}",
}


def run(agent, contract, status=None):
    return agent("run", agent.write("solver.json", json.dumps(contract)), status=status)


def scores(state):
    return {metric["name"]: metric["value"] for metric in state["metrics"]}


def rows(agent, state, name):
    return list(csv.DictReader(io.StringIO(agent.artifact(state, name).decode())))


def bare_solver(folder, **parameters):
    """What nec2c gives with no runtime around it."""
    adapter = {}
    exec(dipole.write_source() + dipole.PARSE, adapter)
    adapter["write"](parameters, folder, None)
    subprocess.run([dipole.program(), "-i", "dipole.nec", "-o", "dipole.out"], cwd=folder, check=True)
    return adapter["parse"](folder)


def test_when_time_runs_out_no_run_of_the_solver_is_thrown_away(agent):
    # The time is up before the adapter's validation has ended.
    state = run(agent, dipole.contract(budget={"wall_seconds": 0.2}), status=1)
    assert failure_code(state) == "BUDGET_EXHAUSTED"
    assert {job["status"] for job in agent.items(state, "jobs")} == {"succeeded"}


def test_one_request_yields_a_verified_surrogate_and_a_plugin_for_a_later_study(agent, provider):
    reading = [Call("read", {"file": f"antenna/{name}"}) for name in ["README.md", "example.nec"]]
    solver = {"input": "antenna", "adapter": dipole.adapter(**dipole.code("bin/solve")), "sweep": {}}
    request, asked = "Build a surrogate of the impedance, with R² at least 0.99", study(dipole.contract(solver))
    state = converse(agent, provider, request, [dipole.bundle(agent)], reading, asked, options=["--allow-publishing"])
    found = scores(state)
    assert state["conclusive"] and found["r2"] == min(found["r2[resistance]"], found["r2[reactance]"]) >= 0.99
    assert found["failed_points"] == 0 and len(provider.requests) == 3
    baselines = {metric["name"]: metric["baseline"] for metric in state["metrics"]}
    for name in [name for name in baselines if f"{name}[reactance]" in baselines]:
        worst = min if name == "r2" else max
        assert baselines[name] == worst(baselines[f"{name}[{it}]"] for it in ["resistance", "reactance"]), name
    assert "bin/solve -i DECK" in provider.requests[1].latest and "GW 1 21" in provider.requests[1].latest
    assert "Studies of a solver" in provider.requests[0].latest
    [plan] = agent.get("/plans")["items"]
    adapter, exchange = plan["draft"]["exhibits"]
    assert "def parse" in adapter["text"] and "ANTENNA INPUT PARAMETERS" in exchange["text"]

    points = [rows(agent, state, f"{name}.csv") for name in ["sweep", "validation-points", "test-points"]]
    assert len({(row["length"], row["radius"]) for part in points for row in part}) == sum(map(len, points))
    zipfile.ZipFile(io.BytesIO(agent.artifact(state, "predictor.zip"))).extractall(agent.folder)
    spec = importlib.util.spec_from_file_location("predictor", agent.folder / "predictor/predictor.py")
    spec.loader.exec_module(predictor := importlib.util.module_from_spec(spec))
    test = pd.DataFrame(points[2]).astype(float)
    errors = (predictor.predict(test)["reactance"] - test["reactance"]).abs()
    assert found["max_abs_error[reactance]"] == pytest.approx(errors.max(), rel=1e-3)
    assert found["median_abs_error[reactance]"] == pytest.approx(errors.quantile(0.5, "lower"), rel=1e-3)
    relative = errors / test["reactance"].abs()
    assert relative.quantile(0.94) <= found["p95_rel_error[reactance]"] <= relative.quantile(0.96)
    assert dict(test.iloc[0, 2:]) == bare_solver(agent.folder, **test.iloc[0, :2])
    test.loc[0, "length"] *= 100
    agent("predict", state["run_id"], agent.write("new.csv", test.to_csv(index=False)), "--out", "out.csv")
    applied = pd.read_csv(agent.folder / "out.csv")
    assert list(applied.outside) == list(applied["prediction[reactance]"].isna()) == list(test.index == 0)
    assert applied.reactance.between(applied["low[reactance]"], applied["high[reactance]"]).mean() > 0.8
    with pytest.raises(ValueError, match="outside the surrogate's domain"):
        predictor.predict(pd.DataFrame({"length": [0.9], "radius": [0.001]}))

    [plugin] = agent("plugin", "list")["items"]
    assert (plugin["status"], plugin["solver"]["review_status"]) == ("installed", "permissive_deferred")
    assert list(plugin["solver"]["sources"]) == ["solver_bundle", "adapter_source", "validation"]
    name = agent("plugin", "enable", plugin["name"])["name"]
    archive = agent.write("published.zip", agent.artifact(state, f"{name}.plugin.zip"))
    trial = agent("plugin", "run", archive, f"{name}.solve", "--input", '{"length": 0.48, "radius": 0.001}')
    assert trial["values"] == {"resistance": 74.617, "reactance": 10.967}
    later = {"objective": "Resonate", "capabilities": ["evaluate.objective"], "acceptance": RESONANCE}
    state = run(agent, later | {"solver": {"plugin": name, "targets": {"reactance": 0}}}, 0)
    assert state["conclusive"] and len(provider.requests) == 3


def test_a_request_finds_the_resonant_length_from_a_deck_after_a_repair(agent, provider):
    known = dipole.REFERENCE | {"parameters": {"length": 0.48}}
    swapped = dipole.adapter(parameters=dipole.PARAMETERS[:1], parse=dipole.PARSE.replace("row[6]", "row[8]"))
    tries = [study(dipole.resonance(reference=known, **fault)) for fault in [{"adapter": swapped}, {}]]
    request = "At 0.48 m it has 74.6 + 11.0j ohms. At which length is it resonant, within 0.1 ohm?"
    state = converse(agent, provider, request, [dipole.DECK], *tries)
    assert "in the reference case resistance is 74.6" in provider.requests[1].latest
    assert "IMPEDANCE (OHMS)" in provider.requests[1].latest and len(agent("runs")["items"]) == 1
    length = json.loads(agent.artifact(state, "design.json"))["length"]
    assert state["conclusive"] and scores(state)["value[length]"] == length == pytest.approx(0.474, abs=0.001)
    assert abs(bare_solver(agent.folder, length=length)["reactance"]) == scores(state)["distance[reactance]"] < 0.1
    assert agent("plugin", "list")["items"] == []


def test_a_miss_where_the_solver_gives_zero_is_a_relative_error(agent):
    agent.write("laser/solve.sh", "#!/bin/sh\nread x\ncase $x in 0.[1-4]*) echo 0;; *) echo $x;; esac\n")
    agent.write("step.py", "open('outputs/predictor.py', 'w').write('def predict(frame): return frame.x')")
    adapter = SCRIPT_ADAPTER | {"parse": "def parse(folder): return {'y': float((folder / 'stdout.txt').read_text())}"}
    solver = {"input": "solver", "adapter": adapter, "reference": None}
    acceptance = {"metric": "max_rel_error", "op": "<=", "value": 0.01}
    fields = {"inputs": {"solver": "laser"}, "steps": [{"script": "step.py"}], "acceptance": acceptance}
    state = run(agent, dipole.contract(solver, **fields), 1)
    assert failure_code(state) == "ACCEPTANCE_NOT_MET" and 1 < scores(state)["max_rel_error"] < 1.4


def test_a_sweep_for_a_worst_case_goes_where_the_surrogate_is_unsure(agent):
    agent.write("peak/solve.sh", "#!/bin/sh\nawk '{ printf \"y %.12g\", 1 + 1 / (1 + (30 * ($1 - 0.7))^2) }'\n")
    solver = {"input": "solver", "adapter": SCRIPT_ADAPTER, "reference": None, "sweep": {"points": 32}}
    fields = {"inputs": {"solver": "peak"}, "acceptance": {"metric": "max_rel_error", "op": "<=", "value": 0.01}}
    state = run(agent, dipole.contract(solver, **fields), 0)
    x = [float(line.split(",")[0]) for line in agent.artifact(state, "sweep.csv").decode().split()[1:]]
    # An even sweep has 7 points there.
    assert len(x) == 32 and sum(abs(it - 0.7) < 0.1 for it in x) >= 11
    scored = [it for it in agent.items(state, "events") if it["type"] == "candidate.scored"]
    assert scored[0]["summary"].startswith("Validation of standard: max_rel_error ")
    worst = scored[0]["data"]["evaluation"]["scores"][0]
    assert worst["high"] > 2 * worst["value"]


def test_an_output_that_changes_at_no_test_point_leaves_a_surrogate_in_doubt(agent):
    agent.write("flat/solve.sh", "#!/bin/sh\nread x\necho $x\n")
    agent.write(
        "step.py", "open('outputs/predictor.py', 'w').write('predict = lambda f: f.assign(y=f.x, z=1)[[*\"yz\"]]')"
    )
    # The adapter's validation falls on z's one narrow dip.
    parse = "def parse(folder):\n    y = float((folder / 'stdout.txt').read_text())\n"
    parse += "    return {'y': y, 'z': float(abs(y - 0.469) > 1e-6)}"
    adapter = SCRIPT_ADAPTER | {"parse": parse, "outputs": [*SCRIPT_ADAPTER["outputs"], {"name": "z"}]}
    fields = {"inputs": {"solver": "flat"}, "steps": [{"script": "step.py"}]}
    fields["acceptance"] = {"metric": "rmse", "op": "<=", "value": 0.01}
    state = run(agent, dipole.contract({"input": "solver", "adapter": adapter, "reference": None}, **fields), 0)
    assert not state["conclusive"] and "is the same in every scored row" in json.dumps(state)


def test_a_model_cannot_vouch_for_its_adapter_or_go_on_inventing(agent, provider):
    made_up = {"parameters": {"length": 0.5}, "outputs": {"resistance": 85.2}}
    state = converse(agent, provider, "When is it resonant?", [dipole.DECK], study(dipole.resonance(reference=made_up)))
    assert not state["conclusive"] and "unchecked" in state["doubts"][0]
    assert b"neither your words nor your files hold" in agent.artifact(state, "report.md")

    invented = dipole.resonance(adapter=dipole.adapter(command=["cat", "dipole.nec"]))
    provider.respond = lambda _: Turn(study(invented))
    assert agent.refused("ask", "Again", "--attach", dipole.DECK, "--yes")["code"] == "AUTONOMOUS_PLAN_STUCK"
    assert "ADAPTER_INVALID" in provider.requests[-1].latest and len(agent("runs")["items"]) == 1


ECHO = """
def write(parameters, folder, attached):
    (folder / "made_up").write_text(str(parameters["length"] + parameters["radius"]))
"""
INVENTIONS = {
    "output files are empty": {"parse": "def parse(folder): return {'resistance': 73, 'reactance': 42}"},
    "second copy": {"parse": "import random" + dipole.PARSE.replace("float(row[7])", "random.random()")},
    "reactance is the same at every point": {"parse": dipole.PARSE.replace("float(row[7])", "11.0")},
    "no output changes with radius": {
        "write": dipole.write_source().replace('parameters.get("radius", 0.001)', "1e-3")
    },
    "not finite": {"parse": dipole.PARSE.replace("float(row[7])", "float('nan')")},
    "FileNotFoundError": {"parse": dipole.PARSE.replace("dipole.out", "dipole.nec")},
    "only the solver may make": {"write": ECHO, "output_files": ["made_up"]},
    "cat is not one": {"write": ECHO, "command": ["cat", "made_up"], "output_files": ["stdout.txt"]},
    "nor installed": {"command": ["nec9z"]},
    "SyntaxError": {"write": "def write(:"},
}


def test_an_adapter_that_invents_its_outputs_fails(agent):
    for said, changes in INVENTIONS.items():
        state = run(agent, dipole.contract({"adapter": dipole.adapter(**changes), "reference": None}), 1)
        failure = state["current_terminal_failure"]
        assert failure["code"] == "ADAPTER_INVALID" and said in failure["message"], failure
        assert state["metrics"] == []


CALLS_THE_SOLVER = f"""
import pathlib, shutil
shutil.copy(shutil.which("nec2c"), "outputs/copy")
pathlib.Path("outputs/predictor.py").write_text({dipole.write_source() + dipole.PARSE!r} + '''
import pathlib, shutil, subprocess, tempfile, pandas
def predict(frame):
    folder, rows = pathlib.Path(tempfile.mkdtemp()), []
    pathlib.Path(shutil.copy(pathlib.Path(__file__).with_name("copy"), folder)).chmod(0o755)
    for point in frame.to_dict("records"):
        write(point, folder, None)
        subprocess.run([PROGRAM, "-i", "dipole.nec", "-o", "dipole.out"], cwd=folder, check=True)
        rows.append(parse(folder))
    return pandas.DataFrame(rows)
''')
import runpy, pandas
print(runpy.run_path("outputs/predictor.py")["predict"](pandas.DataFrame([{dipole.REFERENCE["parameters"]}])))
"""


@pytest.mark.parametrize("program", ["nec2c", "./copy"])
def test_a_surrogate_that_calls_the_solver_fails(agent, program):
    agent.write("step.py", CALLS_THE_SOLVER.replace("PROGRAM", json.dumps(program)))
    state = run(agent, dipole.contract(steps=[{"script": "step.py"}]), 1)
    assert (
        failure_code(state) == "PREDICTOR_INVALID" and "PermissionError" in state["current_terminal_failure"]["message"]
    )
    # The same predictor works where programs may run, so it is the evaluator that stopped it.
    [step] = [job for job in agent.items(state, "jobs") if job["task"] is None]
    assert "74.617" in agent.output(state, step["id"])


def test_a_surrogates_search_is_told_the_deck_and_where_a_candidates_errors_lie(agent, provider):
    agent.use(provider)
    provider.queue(*[proposal(predictor_script("frame[[]].assign(resistance=70, reactance=0)"))] * 8)
    fields = {"acceptance": {"metric": "max_abs_error", "op": "<=", "value": 1e-9}, "search": {"candidates": 8}}
    solver = {"input": "deck", "sweep": {"points": 16}}
    run(agent, dipole.contract(solver, inputs={"deck": str(dipole.DECK)}, **fields), 1)
    told = [request.text for request in provider.requests]
    assert all(dipole.DECK.read_text().splitlines()[0] in text and "def write" in text for text in told)
    assert any(
        re.search(r"reactance is off by .* where (length|radius) is .* at worst .* length = ", it) for it in told
    )


FRAGILE = """#!/bin/sh
read x
case $x in 0.9*) echo diverged >&2; exit 3;; esac
echo "$(cat label.txt) $x"
"""


def test_a_sweep_records_failed_points_and_computes_none_twice(agent):
    agent.write("fragile/solve.sh", FRAGILE)
    agent.write("fragile/label.txt", "result")

    def study(**sweep):
        solver = {"input": "solver", "adapter": SCRIPT_ADAPTER, "reference": None, "sweep": sweep}
        deliverables = ["MINIMAL_EXAMPLE", "USAGE_GUIDE"]
        return run(agent, dipole.contract(solver, inputs={"solver": "fragile"}, deliverables=deliverables), 0)

    state = study(points=90, method="latin_hypercube")
    solved, failed = rows(agent, state, "sweep.csv"), rows(agent, state, "sweep.failed.csv")
    assert sorted(int((float(row["x"]) - 0.1) * 100) for row in solved + failed) == list(range(90))
    assert len(failed) == 10 and all("status 3. diverged" in row["failure"] for row in failed)
    assert scores(state)["failed_points"] == len(rows(agent, state, "test-points.failed.csv")) > 0
    assert b"raises" in agent.artifact(state, "usage_guide.md")

    smaller, larger = study(points=32), study(points=48)
    assert "./solve.sh at 16 points of the sweep" in [job["title"] for job in agent.items(larger, "jobs")]
    for purged in [state, smaller, larger]:
        assert len(list(agent.data.glob("solver-points/*.jsonl"))) == 1
        agent("purge", purged["run_id"], "--yes")
    assert list(agent.data.glob("solver-points/*")) == []


def test_a_claimed_design_is_run_again_within_its_bounds(agent):
    def claim(design, **fields):
        agent.write("step.py", f"open('outputs/design.json', 'w').write({json.dumps(design)!r})")
        solver = {
            "targets": {"reactance": 0},
            "sweep": {"points": 8},
            "adapter": dipole.adapter(parameters=dipole.PARAMETERS[:1]),
            "reference": None,
        }
        fields = {
            "capabilities": ["evaluate.objective"],
            "acceptance": RESONANCE,
            "steps": [{"script": "step.py"}],
        } | fields
        return run(agent, dipole.contract(solver, **fields))

    state = claim({"length": 0.48, "reactance": 0})
    assert failure_code(state) == "ACCEPTANCE_NOT_MET" and scores(state)["distance[reactance]"] == 10.967
    assert failure_code(claim({"length": 1.45})) == "DESIGN_INVALID"

    criteria = [{"metric": "value[resistance]", "op": ">=", "value": 90}, RESONANCE | {"value": 100}]
    state = claim({}, steps=[], acceptance=criteria[0], acceptance_criteria=criteria)
    assert 99.5 < scores(state)["value[reactance]"] <= 100
    # The middle of the domain keeps to the constraint, and misses the goal.
    resistance, distance = (metric["baseline"] for metric in state["metrics"][:2])
    assert resistance < 90 and distance < 100 and not [it for it in state["doubts"] if "baseline" in it]


def test_the_bundled_example_and_faulty_contracts(agent):
    assert scores(agent("example", "dipole"))["r2"] >= 0.99
    assert agent("run", dipole.DECK.with_name("resonance.yaml"))["conclusive"]
    backwards = dipole.adapter(parameters=[dipole.PARAMETERS[0] | {"low": 1}])
    faults = {
        "solver.adapter: ": dipole.contract({"adapter": None}),
        "solver.adapter.parameters[0]: ": dipole.contract({"adapter": backwards}),
        "solver.input: ": dipole.contract({"input": "absent"}),
        "solver.reference: ": dipole.contract({"reference": dipole.REFERENCE | {"parameters": {}}}),
        "solver.publish: ": dipole.contract({"publish": "antenna"}),
        "gives no r2[gain]": dipole.contract(acceptance={"metric": "r2[gain]", "op": ">=", "value": 0.9}),
    }
    for said, contract in faults.items():
        assert said in run(agent, contract, 2)["error"]["message"]
