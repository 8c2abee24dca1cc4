"""Plugins: the workshop, installing and enabling, and their capabilities in studies."""

import io
import json
import shutil
import subprocess
import textwrap
import zipfile

import pytest

from conversing import answer, at_rest, attaching, converse, prediction, script, smoothing, study
from harness import PENGUINS, failure_code

HEADER = "from scientific_agent.sdk import Context, Result, ScientificPlugin, capability\n"


@pytest.fixture
def starter(agent):
    agent("plugin", "new", "demo")
    return agent.folder / "demo"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def write_plugin(agent, name, capabilities, code, **fields):
    """`capabilities` maps the part of each id after the name to what its declaration adds."""
    declared = [{"id": f"{name}.{it}", "description": it, "example": {}} | more for it, more in capabilities.items()]
    manifest = {"name": name, "version": "1", "description": name, "entry_point": f"{name}_code:Plugin"}
    agent.write(f"{name}/plugin.yaml", json.dumps(manifest | {"capabilities": declared} | fields))
    methods = textwrap.indent(textwrap.dedent(code), "    ")
    return agent.write(f"{name}/{name}_code.py", f"{HEADER}class Plugin(ScientificPlugin):\n{methods}").parent


def enable(agent, folder, *options):
    return agent("plugin", "enable", agent("plugin", "install", folder)["name"], *options)


def zipped(folder, extra=(), root="demo/"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*.*")):
            archive.write(path, root + path.relative_to(folder).as_posix())
        for name, content in extra:
            archive.writestr(name, content)
    return buffer.getvalue()


def by_name(agent, run):
    return {artifact["name"]: artifact for artifact in agent.items(run, "artifacts")}


def test_the_tutorial_goes_from_new_to_a_verified_study(agent, starter):
    assert agent("plugin", "check", "demo")["ok"]
    trial = agent("plugin", "run", "demo", "demo.smooth", "--input", '{"window": 3}')
    assert [line["kind"] for line in trial["trace"]] == ["call", "output", "progress", "return"]
    assert (trial["values"], trial["files"][0]["name"]) == ({"rows": 63}, "smoothed.csv")

    manifest = starter / "plugin.yaml"
    edit(manifest, "each mean covers}\n", "each mean covers}\n        method: {enum: [mean, median], default: mean}\n")
    edit(starter / "demo_plugin/plugin.py", "min_periods=1).mean()", 'min_periods=1).agg(context.inputs["method"])')
    # As an editor on Windows saves it.
    manifest.write_text(manifest.read_text(), "utf-8-sig", newline="\r\n")
    median = agent("plugin", "run", "demo", "demo.smooth", "--input", '{"window": 3, "method": "median"}')
    assert median["files"][0]["preview"] != trial["files"][0]["preview"]

    assert agent("plugin", "install", "demo")["status"] == "installed"
    assert agent.refused("run", "demo/study.yaml")["code"] == "PLUGIN_UNAVAILABLE"
    assert not agent("plugin", "enable", "demo")["trusted"]
    refusal = agent.refused("run", "demo/study.yaml")
    assert refusal["code"] == "METRIC_HAS_NO_PRODUCER" and "--trust" in refusal["hint"]
    plugin = agent("plugin", "enable", "demo", "--trust")

    state = agent("run", "demo/study.yaml")
    [metric] = state["metrics"]
    assert state["conclusive"] and metric["verified"] and 0.05 < metric["value"] < 0.15 < metric["baseline"]
    assert state["contract"]["plugins"][0]["sha256"] == plugin["sha256"]
    files = by_name(agent, state)
    assert set(files["smoothed.csv"]["parents"]) == {files["noisy.clean.csv"]["id"], files["demo.plugin.zip"]["id"]}
    assert b"demo.score" in agent.artifact(state, "report.md")

    # A version that cannot be loaded does not take the place of the one that works.
    edit(starter / "demo_plugin/plugin.py", "import pandas as pd", "raise RuntimeError('no licence')")
    in_use = {"version": plugin["version"], "sha256": plugin["sha256"], "trusted": True}
    assert agent("plugin", "install", "demo")["in_use"] == in_use
    assert agent.refused("plugin", "enable", "demo")["code"] == "PLUGIN_INVALID"
    assert agent("run", "demo/study.yaml", "--detach")["contract"]["plugins"][0]["sha256"] == plugin["sha256"]

    assert agent("plugin", "disable", "demo")["status"] == "disabled"
    assert agent.refused("run", "demo/study.yaml")["code"] == "PLUGIN_UNAVAILABLE"
    agent("plugin", "remove", "demo")
    assert agent("plugin", "list")["items"] == []


def test_a_check_names_the_first_failing_layer(agent, starter):
    manifest, code = starter / "plugin.yaml", starter / "demo_plugin/plugin.py"
    faults = [
        ("examples", code, 'context.inputs["window"]', 'context.inputs["width"]', "KeyError: 'width' (plugin.py, line"),
        ("class", code, '@capability("demo.score")', "", '@capability("demo.score")'),
        ("import", code, "import pandas as pd", "import pandas_misspelt", "pandas_misspelt"),
        ("dependencies", manifest, "dependencies: []", "dependencies: [./local.whl]", "local.whl"),
        ("manifest", manifest, "inputs: {window: 5}", "inputs: {window: 0}", "capabilities[0].example.inputs.window"),
    ]
    for layer, path, old, new, said in faults:
        edit(path, old, new)
        check = agent("plugin", "check", "demo", status=1)
        assert check["layer"] == layer and said in check["failure"]["message"], check


def test_a_watched_folder_is_checked_again_on_save(agent, starter):
    edit(starter / "plugin.yaml", "version:", "versoin:")
    command = agent.command("--json", "plugin", "check", starter, "--watch")
    with subprocess.Popen(command, env=agent.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watcher:
        try:
            assert json.loads(watcher.stdout.readline())["layer"] == "manifest"
            edit(starter / "plugin.yaml", "versoin:", "version:")
            assert any(json.loads(line)["ok"] for line in watcher.stdout)
        finally:
            watcher.terminate()


def test_find_looks_three_levels_down_and_skips_what_tools_made(agent, starter):
    root = agent.folder / "projects"
    for place in ["a/b/c", "a/b/c2/too_deep", "node_modules/x", "a/build", "env/lib"]:
        shutil.copytree(starter, root / place)
    (root / "env/pyvenv.cfg").touch()
    (root / "link").symlink_to(starter)
    agent.write("projects/plugin.yaml", "name: [")
    found = {item["path"]: item for item in agent("plugin", "find", root)["items"]}
    assert set(found) == {str(root), str(root / "a/b/c")}
    assert found[str(root)]["problem"]["code"] == "PLUGIN_INVALID"
    assert agent.refused("plugin", "new", "demo")["code"] == "PLUGIN_INVALID"


def test_the_same_files_are_one_version_from_a_folder_or_a_zip(agent, starter):
    plain = agent("plugin", "install", starter)["sha256"]
    for name in [".env", ".aws/credentials.json", "demo_plugin/live.env"]:
        agent.write(f"demo/{name}", "KEY=secret")
    archive = agent.write("demo.zip", zipped(starter, [("__MACOSX/._demo", "x"), ("demo/Icon\r", "")]))
    others = [agent.write(f"{len(root)}.zip", zipped(starter, root=root)) for root in ["./", "demo\\"]]
    agent.write("demo/.venv/pyvenv.cfg", "")
    agent.write("demo/demo_plugin/__pycache__/plugin.pyc", "")
    assert {agent("plugin", "install", source)["sha256"] for source in [starter, archive, *others]} == {plain}
    assert agent.api("POST", "/plugin-uploads", archive.read_bytes())["earlier_versions"] == []


def test_unsafe_and_oversized_packages_are_refused(agent, starter):
    link = zipfile.ZipInfo("demo/link")
    link.external_attr = 0o120777 << 16
    encrypted = bytearray(zipped(starter))
    encrypted[encrypted.index(b"PK\x01\x02") + 8] |= 1
    cases = {
        "several manifests": zipped(starter, [("demo/other/plugin.yaml", "")]),
        "virtual environment": zipped(starter, [("demo/venv/pyvenv.cfg", "")]),
        "is a link": zipped(starter, [(link, "plugin.yaml")]),
        "unsafe": zipped(starter, [("demo/../../outside.py", "")]),
        "encrypted": bytes(encrypted),
        "512 files": zipped(starter, [(f"demo/{number}.txt", "") for number in range(512)]),
        "10 MiB": bytes(11 << 20),
    }
    for said, content in cases.items():
        assert said in agent.refused("plugin", "install", agent.write("bad.zip", content))["message"]
    large = agent.write("demo/large.bin", bytes(51 << 20))
    assert "50 MiB" in agent.refused("plugin", "install", starter)["message"]
    large.unlink()
    large.symlink_to(PENGUINS)
    assert agent.refused("plugin", "install", starter)["code"] == "ATTACHMENT_UNSAFE"
    assert agent("plugin", "list")["items"] == []


def test_details_say_why_a_plugin_cannot_be_enabled(agent, starter):
    edit(starter / "demo_plugin/plugin.py", "import pandas as pd", "raise RuntimeError('no licence')")
    agent("plugin", "install", starter)
    assert agent.refused("plugin", "enable", "demo")["code"] == "PLUGIN_INVALID"
    details = agent("plugin", "show", "demo")
    assert details["status"] == "broken" and "no licence" in details["load_error"]

    edit(starter / "plugin.yaml", "dependencies: []", "dependencies: [numpy, tabulate==0.8.10]")
    assert agent("plugin", "install", starter)["missing_dependencies"] == ["tabulate==0.8.10"]


def test_calls_are_stubbed_by_argument_then_file_then_example(agent):
    code = """
        @capability("outer.ask")
        def ask(self, context):
            return context.call("inner.answer", {"number": 21})
    """
    stub = lambda value: {"inner.answer": {"values": {"answer": value}}}  # noqa: E731
    write_plugin(agent, "outer", {"ask": {"example": {"stubs": stub("example")}}}, code, uses=["inner.answer"])
    run = lambda *options, **more: agent("plugin", "run", "outer", "outer.ask", *options, **more)  # noqa: E731
    assert run()["values"] == {"answer": "example"}
    agent.write("outer/stubs.yaml", json.dumps({"outer.ask": stub("file")}))
    assert run()["values"] == {"answer": "file"}
    assert run("--stubs", json.dumps(stub("argument")))["values"] == {"answer": "argument"}
    unused = run("--stubs", json.dumps(stub(1) | {"inner.other": {}}), status=1)
    assert "inner.other was not used" in unused["failure"]["message"]
    assert "No enabled plugin has inner.answer" in run("--stubs", "{}", status=1)["failure"]["message"]

    code = """
        @capability("inner.answer")
        def answer(self, context):
            return Result(values={"answer": 2 * context.inputs["number"]})
    """
    schema = {"type": "object", "properties": {"number": {"type": "integer"}}}
    enable(agent, write_plugin(agent, "inner", {"answer": {"inputs": schema}}, code))
    assert run("--stubs", "{}")["values"] == {"answer": 42}
    assert "no such field" in agent.refused("plugin", "run", "outer", "outer.ask", "--input", '{"x": 1}')["message"]

    # In a study nothing is stubbed, and the contract's constraints reach calls between plugins.
    enable(agent, agent.folder / "outer")
    constraints = {"inner.answer": [{"when": {}, "require": {"number": 1}}]}
    state = agent(
        "run", agent.contract(steps=[{"capability": "outer.ask"}], capability_constraints=constraints), status=1
    )
    assert 'requires {"number": 1}' in state["current_terminal_failure"]["message"]
    assert {pin["name"] for pin in state["contract"]["plugins"]} == {"inner", "outer"}


MASS = """
    @capability("mass.train")
    def train(self, context):
        import numpy, pandas
        table = pandas.read_csv(context.artifacts["table"]).dropna()
        slope, intercept = numpy.polyfit(table["flipper_length_mm"], table["body_mass_g"], 1)
        context.write_json("z_line.json", [slope, intercept, len(table)])
        source = f"def predict(frame): return {slope} * frame['flipper_length_mm'].fillna(200) + {intercept}"
        context.output("predictor.py", parent_names=["z_line.json", "contract.yaml"]).write_text(source)
        return Result(metrics={"r2": 1.0})
"""
TRAIN = {"artifact_inputs": {"table": {}}, "metric_outputs": ["r2"], "example": {"artifact_inputs": {"table": "x"}}}


def test_a_step_gets_training_rows_and_its_own_score_does_not_count(agent):
    enable(agent, write_plugin(agent, "mass", {"train": TRAIN}, MASS), "--trust")
    step = {"capability": "mass.train", "artifact_inputs": {"table": "data"}}
    state = agent("run", agent.contract(steps=[step]))
    assert 0.6 < state["metrics"][0]["value"] < 0.9
    assert agent.items(state, "jobs")[0]["self_reported"] == {"r2": 1.0}
    assert json.loads(agent.artifact(state, "z_line.json"))[2] <= state["rows"]["training"]
    files = by_name(agent, state)
    assert {files["z_line.json"]["id"], files["contract.yaml"]["id"]} < set(files["predictor.py"]["parents"])

    refused = lambda **fields: agent.refused("run", agent.contract(**fields))  # noqa: E731
    assert refused(steps=[step], capabilities=["mass.train"], holdout=None)["code"] == "METRIC_HAS_NO_PRODUCER"
    assert refused(steps=[step | {"inputs": {"depth": 3}}])["message"].startswith("steps[0].inputs.depth: ")
    assert refused(steps=[{"capability": "mass.train"}])["message"].startswith("steps[0].artifact_inputs.table: ")
    forged = {"name": "mass", "sha256": agent("plugin", "show", "mass")["sha256"]}
    forged["capabilities"] = [{"id": "mass.train", "metrics": ["r2"]}]
    assert refused(capabilities=["mass.train"], holdout=None, plugins=[forged])["code"] == "METRIC_HAS_NO_PRODUCER"


def test_a_run_keeps_its_version_and_its_evaluators_answers_stay_sealed(agent, starter, provider):
    first = enable(agent, starter, "--trust")
    agent.use(provider)
    script = "import os, shutil\nprint(sorted(os.listdir('inputs')))\n"
    script += "shutil.copy('inputs/noisy.csv', 'outputs/smoothed.csv')"
    provider.respond = lambda request: {"approach": "Copy", "script": script}
    contract = {
        "objective": "Recover the signal",
        "inputs": {"noisy": "demo/examples/noisy.csv", "truth": "demo/examples/truth.csv"},
        "capabilities": ["demo.score"],
        "acceptance": {"metric": "signal_rmse", "op": "<=", "value": 0.3},
        "evaluation": {"artifact_inputs": {"estimate": "smoothed.csv", "truth": "truth"}},
    }
    path = agent.write("search.json", json.dumps(contract | {"budget": {"model_calls": 0}}))
    run = agent("run", path, status=1)
    assert run["status"] == "BUDGET_EXHAUSTED"

    edit(starter / "demo_plugin/plugin.py", "Metric(error,", "Metric(100 + error,")
    second = agent("plugin", "install", starter)
    assert (second["status"], second["trusted"], second["earlier_versions"]) == ("installed", False, [first["sha256"]])
    agent("plugin", "enable", "demo", "--trust")
    agent("budget", run["run_id"], "--add", "model_calls=3")
    agent("resume", run["run_id"])
    assert agent("wait", run["run_id"])["metrics"][0]["value"] < 0.3
    assert agent.output(run) == "['noisy.csv', 'noisy.parquet']\n"

    assert failure_code(agent("run", "demo/study.yaml", status=1)) == "ACCEPTANCE_NOT_MET"
    with (starter / "study.yaml").open("a") as file:
        file.write(f'plugins: [{{name: demo, sha256: "{first["sha256"]}"}}]\n')
    assert agent("run", "demo/study.yaml")["status"] == "SUCCESS"


def test_the_model_picks_capabilities_and_only_the_users_approval_trusts_an_evaluator(agent, starter, provider):
    agent("plugin", "install", starter)
    agent.use(provider)
    script(provider, study(smoothing(0)), study(smoothing()), answer("{{study.signal_rmse}}"))
    attach = attaching([starter / "examples/noisy.csv", starter / "examples/truth.csv"])
    assert agent.refused("ask", "Smooth it to 0.15", *attach, "--yes")["code"] == "CONFIRMATION_REQUIRED"
    assert "demo.smooth" in provider.requests[0].latest and "minimum of 1" in provider.requests[1].latest
    assert agent("plugin", "show", "demo")["status"] == "installed" and agent("runs")["items"] == []

    [plan] = agent.get("/plans")["items"]
    assert any("enables the plugin demo" in line and "trusts" in line for line in plan["draft"]["plain_words"])
    run = agent.api("POST", f"/plans/{plan['plan_id']}/approve", {"attended": True})
    assert agent("plugin", "show", "demo")["trusted"]
    [finding] = at_rest(agent, plan["plan_id"])["answer"]["findings"]
    assert (agent.state(run)["status"], finding["value"]) == ("SUCCESS", agent.state(run)["metrics"][0]["value"])


def test_the_model_joins_a_plugins_step_to_a_built_in_evaluator_and_approval_enables_it(agent, provider):
    agent("plugin", "install", write_plugin(agent, "mass", {"train": TRAIN}, MASS))
    steps = [{"capability": "mass.train", "artifact_inputs": {"table": "penguins"}}]
    asked = study(prediction(threshold=0.5, steps=steps))
    state = converse(agent, provider, "Predict body mass with my plugin", [PENGUINS], asked)
    assert state["contract"]["steps"] == steps and agent("plugin", "show", "mass")["status"] == "enabled"
