"""Crates: exporting, verifying, and reproducing each kind of study."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import dipole
import kinds
from attachment_helpers import archive
from harness import PENGUINS, eventually, matches
from searching import CRASH, GOOD, hard_contract, predictor_script

LINE = predictor_script("frame.flipper_length_mm.fillna(200) * 50 - 5800")
METADATA = "ro-crate-metadata.json"


def export(agent, state, *options, name="crate.zip"):
    assert agent("export", state["run_id"], "--out", name, *options)["ok"]
    return agent.folder / name


def files_of(crate):
    with zipfile.ZipFile(crate) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def repack(crate, files, reseal=False):
    """With `reseal`, the hashes are made to fit, as by a crate's dishonest author."""
    if reseal:
        metadata = json.loads(files[METADATA])
        for entity in (it for it in metadata["@graph"] if "sha256" in it):
            entity["sha256"] = hashlib.sha256(files[entity["@id"]]).hexdigest()
        text = json.dumps(metadata).encode()
        files = files | {METADATA: text, f"{METADATA}.sha256": f"{hashlib.sha256(text).hexdigest()}  {METADATA}\n"}
    with zipfile.ZipFile(changed := crate.with_name("changed.zip"), "w") as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return changed


def penguins():
    return pd.read_csv(PENGUINS)


def searched(agent, provider):
    """The search cross-validates. The winner's offset depends on which rows train."""
    agent.use(provider)
    count = "import pandas\nrows = len(pandas.read_csv('inputs/data.csv'))"
    provider.queue(CRASH, GOOD | {"script": f"{count}\n{GOOD['script'].strip()[:-1]}.rstrip() + f' + {{rows}} / 999')"})
    return agent("run", hard_contract(agent, holdout={"input": "data", "target": "y", "split": "random", "folds": 2}))


def classification(agent, _):
    steps = kinds.predictor_step(
        agent, "def predict(rows): return ['Gentoo' if it > 206 else 'Adelie' for it in rows.flipper_length_mm]"
    )
    return kinds.run(
        agent, penguins(), "classification", "accuracy >= 0.99", 1, holdout={"target": "species"}, steps=steps
    )


def curve():
    return pd.DataFrame({"x": range(1, 81)}).assign(y=lambda it: 3 * it.x**0.5 + (it.x * 7 % 5) / 50)


def formula(agent, _):
    return kinds.run(agent, curve(), "formula", "r2 >= 0.9", holdout={"target": "y", "split": "random"})


def forecast(agent, _):
    steps = kinds.predictor_step(agent, "def predict(frame): return frame.y.iloc[-1]")
    holdout = {"target": "y", "by": "x", "horizon": 1}
    return kinds.run(agent, curve(), "forecast", "mae <= 5", holdout=holdout, steps=steps)


def fit(agent, _):
    steps = [kinds.step("curve.fit", formula="a * x**b", y="y", start={"a": 1, "b": 1})]
    return kinds.run(agent, curve(), "fit", "fit.r2 >= 0.9", steps=steps)


def compare(agent, _):
    steps = [kinds.step("groups.compare", y="body_mass_g", group="species")]
    return kinds.run(agent, penguins(), "compare", "compare.units >= 3", steps=steps)


def rerun(agent, _):
    agent.write("notes/a.txt", "2.5")
    agent.write("one.py", "open('outputs/half.txt', 'w').write(str(float(open('inputs/notes/a.txt').read()) / 2))")
    agent.write("two.py", "open('outputs/results.json', 'w').write('{\"half\": %s}' % open('inputs/half.txt').read())")
    steps = [{"script": "one.py"}, {"script": "two.py"}]
    return kinds.run(agent, None, "rerun", "rerun.match >= 1", inputs={"notes": "notes"}, steps=steps)


def surrogate(agent, _):
    solver = {"input": "antenna", "adapter": dipole.adapter(**dipole.code("bin/solve")), "sweep": {"points": 32}}
    contract = dipole.contract(solver, inputs={"antenna": str(dipole.bundle(agent))})
    return agent("run", agent.write("solver.json", json.dumps(contract)), status=None)


def objective(agent, _):
    solver = {
        "adapter": dipole.adapter(parameters=dipole.PARAMETERS[:1]),
        "reference": None,
        "targets": {"reactance": 0},
    }
    acceptance = {"metric": "distance[reactance]", "op": "<=", "value": 1}
    contract = dipole.contract(
        solver | {"sweep": {"points": 16}}, capabilities=["evaluate.objective"], acceptance=acceptance
    )
    return agent("run", agent.write("solver.json", json.dumps(contract)))


def plugin(agent, _):
    agent("plugin", "new", "demo")
    agent("plugin", "install", "demo")
    agent("plugin", "enable", "demo", "--trust")
    return agent("run", "demo/study.yaml")


KINDS = [searched, classification, formula, forecast, fit, compare, rerun, surrogate, objective, plugin]


@pytest.mark.parametrize("study", KINDS)
def test_each_kind_of_study_is_reproduced(agent, provider, study):
    state = study(agent, provider)
    crate, calls = export(agent, state), len(provider.requests)
    found = agent("reproduce", crate)
    values = {metric["name"]: metric["value"] for metric in state["metrics"]}
    assert values and {it["name"]: it["reproduced"] for it in found["metrics"]} == pytest.approx(values, rel=1e-9)
    assert len(provider.requests) == calls and len(agent("runs")["items"]) == 1
    assert not [name for name, content in files_of(crate).items() if agent.folder.parent.name.encode() in content]


def test_a_crate_holds_the_study_and_no_key_or_personal_path(agent, provider):
    agent.env["STUDY_KEY"] = "sk-never-exported"
    agent.use(provider, "--auth-env", "STUDY_KEY")
    script = agent.write("my_own *folder/train.py", LINE)
    data = shutil.copy(PENGUINS, script.with_name("naïve #1.csv"))
    state = agent("run", agent.contract(inputs={"data": str(data)}, steps=[{"script": str(script)}]))
    crate = export(agent, state)
    files = files_of(crate)
    assert {"contract.yaml", "environment.lock", "report.md", "report.html", "notebook.ipynb"} < set(files)
    assert files["inputs/data/naïve #1.csv"] == PENGUINS.read_bytes()
    assert [json.loads(line)["seq"] for line in files["events.jsonl"].splitlines()] == [
        *range(1, state["last_seq"] + 1)
    ]
    assert list(json.loads(files["study.json"])["artifacts"].values()) == agent.items(state, "artifacts")
    for secret in ["sk-never-exported", "own *folder", "own \\*folder", str(agent.data), f"{Path.home()}/"]:
        assert not [name for name, content in files.items() if secret.encode() in content], secret
    assert agent("verify", crate) == {"ok": True, "files": len(files), "problems": [], "run_id": state["run_id"]}
    [software] = [it for it in json.loads(files[METADATA])["@graph"] if it["@type"] == "SoftwareApplication"]
    assert software["url"] in files or software["url"].startswith("https://")
    assert "exists" in agent.refused("export", state["run_id"], "--out", crate)["message"]

    from_finder = {f"crate/{name}": content for name, content in files.items()}
    from_finder |= dict.fromkeys(["__MACOSX/._crate", "__MACOSX/crate/._report.md", "crate/inputs/.DS_Store"], b"x")
    assert agent("verify", repack(crate, from_finder))["files"] == len(files)

    bare = export(agent, state, "--no-inputs", name="bare.zip")
    assert not [name for name, content in files_of(bare).items() if b"Torgersen" in content]
    assert list(agent.api("POST", "/crates/open", bare.read_bytes())["lacking_inputs"]) == ["data"]
    assert "--input data=PATH" in agent.refused("reproduce", bare)["hint"]
    other = agent.write("other.csv", PENGUINS.read_bytes().replace(b"3750", b"3751"))
    assert "hash differs" in agent.refused("reproduce", bare, "--input", f"data={other}")["message"]
    assert agent("reproduce", bare, "--input", f"data={PENGUINS}")["ok"]


def open_analysis(agent, script, frame=None, **fields):
    agent.write("step.py", script)
    return kinds.run(agent, frame, "rerun", "rerun.match >= 1", steps=[{"script": "step.py"}], **fields)


def run_notebook(crate):
    """The value of each cell that calls `score`. Plain Python stands in for Jupyter, which `check-crates` uses."""
    shutil.unpack_archive(crate, folder := crate.with_suffix(""))
    program = []
    for cell in json.loads((folder / "notebook.ipynb").read_bytes())["cells"]:
        source = cell["source"] if cell["cell_type"] == "code" else ""
        if source.startswith("%%writefile "):
            name, script = source.removeprefix("%%writefile ").split("\n", 1)
            source = f"Path({name!r}).write_text({script!r})"
        program.append(f"print('score', *{source}.popitem()[1].values())" if source.startswith("score(") else source)
    done = subprocess.run([sys.executable, "-c", "\n".join(program)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [float(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("score ")]


def test_what_is_run_or_compared_keeps_its_paths_and_export_names_it(agent):
    scans = f"{Path.home()}/scans"
    script = f"""
import pandas
files = pandas.read_csv("inputs/data.csv").file
[treated] = files[files.str.startswith("{scans}/trt")]
open("outputs/treated.txt", "w").write(treated)
open("outputs/late.bin", "wb").write(b"\\xff" * (2**20 - 3) + treated.encode())
open("outputs/count.txt", "w").write("1")
"""
    frame = pd.DataFrame({"file": [f"{scans}/trt1.tif", f"{scans}/ctl1.tif"], "area": [1, 2]})
    state = open_analysis(agent, script, frame, objective=f"Sort {scans}")
    named = agent("export", state["run_id"], "--out", "crate.zip")["files_with_personal_paths"]
    files = files_of(crate := agent.folder / "crate.zip")
    assert sorted(named) == sorted(name for name, content in files.items() if scans.encode() in content)
    kept = {"data.csv", "step.py", "treated.txt", "late.bin", "notebook.ipynb"}
    assert {Path(name).name for name in named} - {"data.clean.csv", "data.clean.parquet"} == kept
    assert agent("reproduce", crate)["ok"]
    run_notebook(crate)
    said = agent.plain("export", state["run_id"], "--out", "bare.zip", "--no-inputs").stdout
    assert "step.py" in said and "treated.txt" not in said and "data.csv" not in said


def test_the_notebook_reads_text_as_text_and_unpacks_as_the_runtime_does(agent):
    frame = pd.DataFrame({"x": range(90)}).assign(
        grade=lambda it: (it.x % 3).map({0: "None", 1: "Mild", 2: "Severe"}),
        lot=lambda it: it.x.astype(str).where(it.x > 0, "none"),
    )
    archive(agent.folder / "notes.zip", {"notes\\deep\\a.txt": "x", "__MACOSX/._notes": "", "venv/pyvenv.cfg": ""})
    source = "def predict(rows): return ['Mild' if int(lot, 10) % 3 else 'None' for lot in rows.lot]"
    steps = kinds.predictor_step(agent, source, before="open('inputs/notes/deep/a.txt')")
    holdout, inputs = {"target": "grade", "split": "time", "by": "x", "keep": ["lot"]}, {"notes": "notes.zip"}
    state = kinds.run(agent, frame, "classification", "accuracy >= 0.5", holdout=holdout, steps=steps, inputs=inputs)
    assert run_notebook(export(agent, state)) == [kinds.scores(state)["accuracy"]["value"]] == [pytest.approx(2 / 3)]


def test_a_crate_of_files_that_shrink_hugely_or_lie_deep_is_verified(agent):
    script = "import os\nfor n in range(9): open(f'outputs/{n}.bin', 'wb').write(bytes(7_000_000 + n))\n"
    script += "os.makedirs(deep := 'outputs/' + ('d' * 200 + '/') * 5)\nopen(deep + 'a', 'w').write('x')"
    assert agent("verify", export(agent, open_analysis(agent, script)))["ok"]


def test_a_published_solver_keeps_its_files_and_stays_out_of_a_crate_without_inputs(agent):
    secret, parts = "CM the unpublished antenna", ["site-packages/a", "node_modules/b", "c.egg-info/d", ".licence"]
    for part in [*parts, "conda-meta/history", "__pycache__/e.pyc"]:
        agent.write(f"deck/{part}", f"{secret}\n")
    head = f"''.join((attached / part).read_text() for part in {parts})"
    write = dipole.write_source().replace('"\\n".join(cards)', f'{head} + "\\n".join(cards)')
    adapter = dipole.adapter(parameters=dipole.PARAMETERS[:1], write=write)
    goal = {"capabilities": ["evaluate.objective"], "steps": [{"capability": "design.best"}]}
    goal["acceptance"] = {"metric": "distance[reactance]", "op": "<=", "value": 1}
    search = {"targets": {"reactance": 0}, "sweep": {"points": 16}}
    solver = search | {"adapter": adapter, "reference": None, "input": "deck", "publish": "wire"}
    first = agent("run", agent.write("a.json", json.dumps(dipole.contract(solver, inputs={"deck": "deck"}, **goal))))

    published = agent.write("wire.zip", agent.artifact(first, "wire.plugin.zip"))
    held = {name for name in files_of(published) if name.startswith("solver/")}
    assert held == {f"solver/{part}" for part in [*parts, "conda-meta/history"]}
    shutil.unpack_archive(published, agent.folder / "wire")
    version = agent("plugin", "enable", "wire")["sha256"]
    assert [agent("plugin", "install", it)["sha256"] for it in [published, "wire"]] == [version] * 2
    later = goal | {"objective": "Resonate", "solver": search | {"plugin": "wire"}}
    second = agent("run", agent.write("b.json", json.dumps(later)))

    def holding(crate):
        inner = {name: files_of(io.BytesIO(it)) for name, it in files_of(crate).items() if name.endswith(".zip")}
        texts = files_of(crate) | {name: b"".join(files.values()) for name, files in inner.items()}
        return [Path(name).name for name, content in texts.items() if secret.encode() in content]

    assert "wire.plugin.zip" in holding(export(agent, first))
    crates = [export(agent, it, "--no-inputs", name=f"{it['run_id']}.zip") for it in [first, second]]
    assert [holding(crate) for crate in crates] == [[], []]
    assert agent("reproduce", crates[1])["ok"]
    agent("plugin", "remove", "wire")
    assert "wire.plugin.zip" in agent.refused("reproduce", crates[1])["hint"]


def test_a_solver_that_is_a_zip_only_inside_is_published_unopened(agent):
    program = archive(agent.folder / "model.jar", {"META-INF/MANIFEST.MF": "", "Main.class": ""})
    solver = {"input": "model", "publish": "wire", "sweep": {"points": 32}}
    contract = dipole.contract(solver, inputs={"model": "model.jar"})
    state = agent("run", agent.write("solver.json", json.dumps(contract)), status=None)
    assert files_of(io.BytesIO(agent.artifact(state, "wire.plugin.zip")))["solver/model.jar"] == program.read_bytes()


def test_own_software_reaches_a_crate_only_when_allowed_and_a_key_never(agent, provider):
    agent.env |= {"LAB_KEY": "sk-of-the-lab"}
    table = agent.write("apps/constants.txt", "2.5")
    agent.use(provider, "--auth-env", "LAB_KEY")
    agent("executor", "set", "--read-only", table.parent, "--variable", "UNIT=mm", "--variable", "LAB_KEY")
    value = f"open('{table}').read() + os.environ['UNIT'] + os.environ.get('LAB_KEY', '')"
    crate = export(agent, open_analysis(agent, f"import os\nopen('outputs/length.txt', 'w').write({value})"))
    assert "--own-software" in agent("reproduce", crate, status=1)["failure"]["hint"]
    found = agent("reproduce", crate, "--own-software")
    assert found["files"] == [{"name": "length.txt", "difference": None}] and "your own software" in found["notes"][-1]


def test_verify_names_the_file_with_one_changed_byte(agent):
    crate = export(agent, fit(agent, None))
    files = files_of(crate)

    def problems(changed):
        return [f"{it['path']} {it['problem']}" for it in agent("verify", changed, status=1)["problems"]]

    for name, content in files.items():
        [problem] = problems(repack(crate, files | {name: content[:9] + bytes([content[9] ^ 1]) + content[10:]}))
        assert name in problem
    raw = repack(crate, files).read_bytes()
    assert problems(agent.write("raw.zip", raw.replace(b"x,y\n1,", b"x,y\n2,", 1))) in [
        [f"{name} is damaged"] for name in files if name.endswith(".csv")
    ]
    moved = {"extra.txt" if name == "report.md" else name: content for name, content in files.items()}
    assert problems(repack(crate, moved)) == ["report.md is missing", "extra.txt is not listed"]
    assert "report.md is missing" in agent.refused("reproduce", repack(crate, moved))["message"]
    assert agent("verify", repack(crate, {f"folder/{name}": content for name, content in files.items()}))["ok"]


def test_a_crate_is_not_trusted(agent):
    crate = export(agent, rerun(agent, None))
    files, private = files_of(crate), agent.write("private.txt", "print('private')")
    [script, folder] = [next(name for name in files if name.endswith(end)) for end in ["two.py", "notes.zip"]]

    def with_recipe(old, new):
        recipe = files["reproduce.yaml"].decode()
        assert old in recipe
        return repack(crate, files | {"reproduce.yaml": recipe.replace(old, new).encode()}, reseal=True)

    for member in [script, folder]:
        assert agent.refused("reproduce", with_recipe(member, str(private)))["code"] == "CRATE_INVALID"
    asking = with_recipe("steps:", "packages: [xgboost]\nsteps:")
    assert agent.refused("reproduce", asking)["code"] == "CONFIRMATION_REQUIRED"
    assert "unsafe" in agent.refused("verify", repack(crate, files | {"../outside": b""}))["message"]
    assert "not a crate" in agent.refused("verify", repack(crate, {"a.txt": b""}))["message"]
    assert agent.refused("verify", private)["code"] == "CRATE_INVALID"

    results = next(name for name in files if name.endswith("results.json"))
    found = agent("reproduce", repack(crate, files | {results: b'{"half": 1.26}'}, reseal=True), status=1)
    assert [it["name"] for it in found["files"] if it["difference"]] == ["results.json"]
    found = agent("reproduce", repack(crate, files | {script: f"open('{private}')".encode()}, reseal=True), status=1)
    assert "FileNotFoundError" in found["failure"]["message"] or "PermissionError" in found["failure"]["message"]

    sleeping = repack(crate, files | {script: b"import time; time.sleep(600)"}, reseal=True)
    with subprocess.Popen(agent.command("reproduce", sleeping)) as command:
        eventually(lambda: matches(agent.data, "*/*/data/work/*/job-2"))
        command.kill()
    eventually(lambda: not matches(agent.data, "*/*/crate"))


def test_a_number_beyond_the_tolerance_is_not_reproduced(agent):
    crate = export(agent, fit(agent, None))
    files = files_of(crate)
    record = json.loads(files["study.json"])
    record["run"]["metrics"][0]["value"] *= 1.0001
    flattered = repack(crate, files | {"study.json": json.dumps(record).encode()}, reseal=True)
    assert [it["name"] for it in agent("reproduce", flattered, status=1)["metrics"] if not it["matches"]] == ["fit.r2"]
    assert "Reproduced, with a tolerance of 1e-3" in agent.plain("reproduce", flattered, "--tolerance", "0.001").stdout


def test_only_a_run_that_has_ended_is_exported(agent):
    state = agent.run_script("import time; time.sleep(600)", "--detach")
    assert agent.refused("export", state["run_id"], "--out", "crate.zip")["code"] == "BUSY"
    agent("cancel", state["run_id"])
    agent("wait", state["run_id"], status=1)
    assert agent("verify", crate := export(agent, state))["ok"]
    assert "no verdict" in agent.refused("reproduce", crate)["message"]
