"""Marks in cells, files and job output, looked for in all that a model is sent and in all that is exported."""

import io
import json
import random
import re
import zipfile

import pandas as pd
import pytest
from PIL import Image

import dipole
import kinds
from benchmarking import formula, law, spec
from conversing import answer, cell, comparison, converse, findings, grades, opening, reply, study, turns
from harness import eventually
from scripted_provider import Reply, Turn
from scripted_requests import Call
from searching import predictor_script, proposal

CELL, DOCUMENT, PRINTED = "cellmark", "documentmark", "printedmark"
# Every number of the target starts so, and no score does.
NUMBER = "7654"
SWITCHES = ["sample_rows", "documents", "job_output"]
CHOICES = [{name: name not in off for name in SWITCHES} for off in [[], *([it] for it in SWITCHES), SWITCHES]]
ALL_ON, ALL_OFF = CHOICES[0], CHOICES[-1]

# It says all that it can read, in every way that a job can. Its own text holds no mark.
TELL = """
import json, pathlib, sys
files = sorted(it for it in pathlib.Path("inputs").rglob("*") if it.is_file() and it.suffix != ".parquet")
told = " ".join(it.read_text()[:150].replace("\\n", " ") for it in files) + " printed" + "mark"
print(told)
print(told, file=sys.stderr)
open("progress.jsonl", "a").write(json.dumps({"message": told, "metrics": {told[-60:]: 1}}) + "\\n")
"""
NOTES = proposal(f"{TELL}\nopen('outputs/notes.md', 'w').write(told)")
CRASH = proposal(f"{TELL}\nraise KeyError(told)")
# The evaluator cannot read this, and quotes it.
MISREAD = proposal(
    f"{TELL}\njson.dump({{'formula': 'k*a', 'start': {{'k': told}}}}, open('outputs/formula.json', 'w'))"
)
RESULTS = proposal(
    f"{TELL}\njson.dump({{'told': told}}, open('outputs/results.json', 'w'))\n"
    "open('outputs/' + ''.join(filter(str.isalnum, told))[-200:], 'w').write('')"
)
END = Reply(status=401)


def table():
    chance = random.Random(0)
    rows = [(f"{CELL}{'xyz'[row % 3]}", chance.randrange(50), chance.randrange(50)) for row in range(60)]
    frame = pd.DataFrame(rows, columns=["label", "a", "b"])
    return frame.assign(y=765400.5 + (frame.a * 7 + frame.b * 13) % 10)


def marks_in(text):
    return {CELL if mark == NUMBER else mark for mark in [CELL, NUMBER, DOCUMENT, PRINTED] if mark in text}


def sent(agent, provider, choice, replies, study):
    """The marks in each byte that the provider got from a study that took all the replies."""
    agent.api("PUT", "/settings/privacy", choice)
    before = len(provider.requests)
    provider.queue(*replies)
    study()
    assert len(provider.requests) - before == len(replies)
    return marks_in(json.dumps([request.body for request in provider.requests[before:]]))


def allowed(choice, *marks):
    switch = {CELL: "sample_rows", DOCUMENT: "documents", PRINTED: "job_output"}
    return {mark for mark in marks if choice[switch[mark]]}


HOLDOUT = {"target": "y", "split": "random", "folds": 1}


def two_calls(agent):
    """A search whose second prompt tells of the first one's script."""
    return kinds.contract(agent, table(), "formula", "r2 >= 0.99", holdout=HOLDOUT, budget={"model_calls": 2})


def benchmark(agent, **config):
    return spec(agent, {"law": json.loads(two_calls(agent).read_text())}, config={"provider": "scripted"} | config)


@pytest.mark.parametrize("choice", CHOICES, ids=lambda it: "+".join(filter(it.get, it)) or "none")
class TestUnderEachChoice:
    def test_a_search_on_a_table(self, agent, provider, choice):
        agent.use(provider)
        path = two_calls(agent)
        for first in [CRASH, NOTES, MISREAD]:
            found = sent(agent, provider, choice, [first, END], lambda: agent("run", path, status=1))
            assert found == (allowed(choice, CELL, PRINTED) if choice["sample_rows"] else set())

    def test_an_analysis_of_a_table_and_a_document(self, agent, provider, choice):
        agent.write("protocol.md", f"The {DOCUMENT} protocol.")
        agent.use(provider)
        path = kinds.contract(agent, table(), "rerun", "rerun.match >= 1", inputs={"protocol": "protocol.md"})
        found = sent(agent, provider, choice, [CRASH, END], lambda: agent("run", path, status=1))
        assert found == ({CELL, DOCUMENT, PRINTED} if choice == ALL_ON else allowed(choice, CELL))

    def test_a_follow_up_of_a_written_study(self, agent, provider, choice):
        agent.write("step.py", f"open('outputs/{DOCUMENT}'[:9], 'w').write('')")
        prepare = {"data": {"exclude": [{"column": "label", "equals": f"{CELL}x"}]}}
        earlier = kinds.run(agent, table(), "rerun", "rerun.match >= 1", steps=[{"script": "step.py"}], prepare=prepare)
        agent.use(provider)
        acceptance = {"metric": "rerun.match", "op": ">=", "value": 1}
        again = Turn(study({"capabilities": ["evaluate.rerun"], "acceptance": acceptance}))
        arguments = ["ask", "Again", "--follow-up", earlier["run_id"], "--yes"]
        found = sent(agent, provider, choice, [again, END], lambda: agent(*arguments, status=1))
        assert found == allowed(choice, CELL, DOCUMENT)


PICTURE = "picture"
ROWS, TEXTS, OUTPUT = ({it} for it in SWITCHES)
LABEL = "import csv\nlabel = next(csv.DictReader(open('inputs/data.csv')))['label']\n"


def reading(file, **more):
    return Call("read", {"file": file, **more})


def check_each_way(agent, provider, choice, paths, ways):
    """`ways` has a call, the switches that its result needs, and the marks that it then holds. With no call, it is the
    first message. Gives the state of the conversation."""
    agent.api("PUT", "/settings/privacy", choice)
    state = converse(agent, provider, "Look", paths, *(call for call, _, _ in ways[1:]))
    pictures, everything = 0, set()
    for request, (call, switches, marks) in zip(turns(provider), ways, strict=True):
        found = marks_in(request.latest) | ({PICTURE} if len(request.pictures) > pictures else set())
        assert found == (marks if all(map(choice.get, switches)) else set()), (call, request.latest)
        pictures, everything = len(request.pictures), everything | found
    # A picture's Base64 can hold a few digits by chance.
    bodies = re.sub(r"base64,[^\"]*", "", json.dumps([request.body for request in turns(provider)]))
    assert marks_in(bodies) == everything - {PICTURE}
    return state


@pytest.mark.parametrize("choice", CHOICES, ids=lambda it: "+".join(filter(it.get, it)) or "none")
class TestAConversationUnderEachChoice:
    def test_on_a_table(self, agent, provider, choice):
        lines = table().to_csv(index=False).splitlines(keepends=True)
        path = agent.write("data.csv", "".join([*lines[:30], f"# {CELL} was weighed twice\n", *lines[30:]]))
        draw = "import matplotlib.pyplot as plt\nplt.figure(figsize=(1, 1)).suptitle(label)\nNone"
        ways = [
            (None, ROWS, {CELL}),
            (cell("print('printed' + 'mark')"), OUTPUT, {PRINTED}),
            (opening("data", "blind", "label"), ROWS, {CELL}),
            (opening("data", "explore"), ROWS, {CELL}),
            (opening("data", "all"), ROWS, {CELL}),
            (reading("data.csv"), ROWS | TEXTS, {CELL}),
            (cell(LABEL + "label + 'printed' + 'mark'"), ROWS | OUTPUT, {CELL, PRINTED}),
            (cell("raise KeyError(label)"), ROWS | OUTPUT, {CELL}),
            (cell("keep('first', label)"), ROWS | OUTPUT, {CELL}),
            (cell("keep(label, len(label))"), ROWS | OUTPUT, {CELL}),
            (cell("open(f'outputs/{label}.txt', 'w').close()"), ROWS | OUTPUT, {CELL}),
            (cell(draw), ROWS | OUTPUT, {PICTURE}),
            (cell("print(label, file=open('outputs/left.txt', 'w', 1))"), set(), set()),
            (reading("left.txt"), ROWS | TEXTS | OUTPUT, {CELL}),
            (study(comparison("y", "label", control="absent")), ROWS | TEXTS, {CELL}),
            (study(comparison("a", "label", unit="rows"), all_rows=True), ROWS, {CELL}),
            (reading("study/record.json"), ROWS | TEXTS | OUTPUT, {CELL}),
            (answer("{{zzz}}"), ROWS | TEXTS | OUTPUT, {CELL}),
        ]
        check_each_way(agent, provider, choice, [path], ways)

    def test_on_documents_and_a_solver(self, agent, provider, choice):
        protocol = agent.write("protocol.md", f"The {DOCUMENT} protocol.")
        Image.new("RGB", (8, 8)).save(photograph := agent.folder / "gel.png")
        agent.write("antenna/dipole.nec", f"CM {DOCUMENT}\n".encode() + dipole.DECK.read_bytes())
        kinds.write_table(agent, table(), "antenna/measured.csv")
        read = "(attached / 'measured.csv').read_text()[:40] + (attached / 'dipole.nec').read_text()[:20]"
        write = f"def write(parameters, folder, attached): raise ValueError('printed' + 'mark' + {read})"
        faulty = dipole.resonance(input="antenna", adapter=dipole.adapter(write=write))
        ways = [
            (None, set(), set()),
            (reading("protocol.md"), TEXTS, {DOCUMENT}),
            (reading("gel.png"), ROWS | TEXTS, {PICTURE}),
            (reading("antenna/dipole.nec"), TEXTS, {DOCUMENT}),
            (reading("antenna/measured.csv"), ROWS | TEXTS, {CELL}),
            (cell("print(open('inputs/protocol.md').read())"), ROWS | TEXTS | OUTPUT, {DOCUMENT}),
            (study(faulty), ROWS | TEXTS | OUTPUT, {CELL, DOCUMENT, PRINTED}),
            (answer("{{quote protocol.md: no such words}}"), set(), set()),
        ]
        check_each_way(agent, provider, choice, [protocol, photograph, agent.folder / "antenna"], ways)

    def test_on_the_files_that_a_search_leaves(self, agent, provider, choice):
        provider.queue(formula("k*sin(a*b)", "open('outputs/printed' + 'mark', 'w').close()"))
        ways = [(None, set(), set()), (study(law(agent, inputs=None)), ROWS | OUTPUT, {PRINTED})]
        check_each_way(agent, provider, choice, ["law.csv"], ways)


def test_what_the_model_repeated_or_summed_up_is_withheld_with_its_source(agent, provider):
    agent.use(provider, "--context-tokens", "17000")
    looking = cell(LABEL + "keep(label, len(label))\nprint(label, 'word ' * 2300)")

    def respond(request):
        if "window is nearly full" in request.latest:
            return Reply(Turn(f"I saw {CELL}."), usage=None)
        return Reply(Turn(f"{CELL} again.", answer() if "I saw" in request.text else looking), usage=None)

    provider.respond = respond
    state = converse(agent, provider, "Look", [kinds.write_table(agent, table())], opening("data", "all"))
    assert f"I saw {CELL}" in provider.requests[-1].text and f"Kept values: {CELL}" in provider.requests[-1].text
    for choice in [it for it in CHOICES if not it["sample_rows"]]:
        agent.api("PUT", "/settings/privacy", choice)
        reply(agent, provider, state, "Go on", [], answer())
        assert marks_in(json.dumps(provider.requests[-1].body)) == set() and "Go on" in provider.requests[-1].text


@pytest.mark.parametrize("choice", [ALL_ON | {"job_output": False}, ALL_OFF], ids=["no output", "none"])
def test_with_job_output_withheld_the_model_answers_from_a_studys_record(agent, provider, choice):
    agent.api("PUT", "/settings/privacy", choice)
    frame = table()[lambda it: it.label != f"{CELL}z"]
    calls = [study(comparison("a", "label", unit="rows")), answer("{{study.contrasts.0}} in {{study.groups.1.name}}")]
    state = converse(agent, provider, "Do they differ?", [kinds.write_table(agent, frame)], *calls)
    effect, told = frame.groupby("label").a.mean().diff().iloc[1], turns(provider)[1].latest
    assert (findings(state)["study.contrasts.0"]["value"], grades(state)) == (pytest.approx(effect), ["verified"])
    assert f'"effect":{effect:.6g}' in told and marks_in(told) == allowed(choice, CELL)
    assert state["answer"]["text"].endswith(f"in {CELL}y")


@pytest.mark.parametrize(
    ("own", "written", "expected"),
    [
        (ALL_ON, ALL_ON, {CELL, PRINTED}),
        (ALL_OFF, ALL_ON, set()),
        (ALL_ON | {"job_output": False}, {}, {CELL}),
        (ALL_ON, {"sample_rows": False}, set()),
    ],
)
def test_a_benchmark_can_narrow_the_settings_and_not_widen_them(agent, provider, own, written, expected):
    agent.use(provider)
    path = benchmark(agent, privacy=written)
    assert sent(agent, provider, own, [CRASH, CRASH], lambda: agent("benchmark", path)) == expected


@pytest.mark.parametrize("choice", [ALL_ON, ALL_OFF], ids=["all", "none"])
def test_a_prediction_and_its_deliverables(agent, provider, choice):
    agent.use(provider)
    exact = proposal(predictor_script("765400.5 + (frame.a * 7 + frame.b * 13) % 10", TELL))
    broken = proposal("raise ValueError('printed' + 'mark')")
    example = proposal("import pandas, predictor\nprint(predictor.predict(pandas.DataFrame({'a': [1], 'b': [2]})))")
    guide = dict.fromkeys(["input", "output", "domain", "fallback"], "Words")
    wanted = ["MINIMAL_EXAMPLE", "USAGE_GUIDE"]
    path = kinds.contract(agent, table(), "regression", "r2 >= 0.99", holdout=HOLDOUT, deliverables=wanted)
    replies = [exact, broken, example, Reply(guide, schema_name="usage_guide")]
    assert sent(agent, provider, choice, replies, lambda: agent("run", path)) == allowed(choice, CELL, PRINTED)


@pytest.mark.parametrize("choice", [ALL_ON, ALL_OFF], ids=["all", "none"])
def test_a_search_that_a_plugin_judges(agent, provider, choice):
    agent("plugin", "new", "demo")
    agent("plugin", "install", "demo")
    agent("plugin", "enable", "demo", "--trust")
    agent.use(provider)
    inputs = {"truth": "demo/examples/truth.csv"}
    evaluation = {"artifact_inputs": {"estimate": "smoothed.csv", "truth": "truth"}}
    fields = {"inputs": inputs, "capabilities": ["demo.score"], "evaluation": evaluation}
    path = kinds.contract(agent, table(), "", "signal_rmse <= 0.1", **fields)
    found = sent(agent, provider, choice, [CRASH, END], lambda: agent("run", path, status=1))
    assert found == allowed(choice, CELL, PRINTED)


def test_a_change_applies_to_a_study_and_to_a_trial_that_are_running(agent, provider):
    agent.use(provider)
    for start in [
        lambda: agent("run", two_calls(agent), "--detach"),
        lambda: agent.api("POST", "/benchmarks", {"spec": str(benchmark(agent))}),
    ]:
        agent.api("PUT", "/settings/privacy", ALL_ON)
        provider.requests.clear()
        provider.queue(first := Reply(CRASH, silent=True), CRASH)
        start()
        eventually(lambda: provider.requests)
        agent.api("PUT", "/settings/privacy", ALL_OFF)
        first.release()
        eventually(lambda: len(provider.requests) == 2)
        assert [marks_in(request.text) for request in provider.requests] == [{CELL}, set()]


def test_the_switches_and_the_list_of_what_is_sent(agent):
    assert agent("privacy") == ALL_ON
    assert agent("privacy", "--documents", "off") == ALL_ON | {"documents": False}
    assert agent("privacy", "--job-output", "off") == ALL_OFF | {"sample_rows": True} == agent.get("/settings/privacy")
    listed = agent.get("/settings/privacy/sent")["items"]
    assert {it["setting"]: it["sent"] for it in listed} == ALL_OFF | {"sample_rows": True, None: True}
    said = agent.plain("privacy").stdout
    assert "withheld (--documents off)" in said and all(item in said for it in listed for item in it["items"])
    agent.api("PUT", "/settings/privacy", {"document": False}, status=422)
    # Settings and clients that know only two switches.
    for both in [True, False]:
        (agent.data / "settings.json").write_text(json.dumps({"privacy": {"sample_rows": both, "job_output": both}}))
        assert agent("privacy") == dict.fromkeys(SWITCHES, both)


def holding(archive):
    """The members, and those of archives within, whose name or content has a mark."""
    with zipfile.ZipFile(io.BytesIO(archive)) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    # A hash, a time or a score can hold a few digits by chance, but not those of a whole value.
    marks = [CELL, DOCUMENT, PRINTED, *(f"{NUMBER}0{digit}.5" for digit in range(10))]
    found = [name for name, content in members.items() if any(it.encode() in name.encode() + content for it in marks)]
    return found + [inner for name, content in members.items() if name.endswith(".zip") for inner in holding(content)]


def searched(agent, provider):
    agent.use(provider)
    provider.queue(MISREAD, NOTES, CRASH, formula("k*a + 765000"))
    return kinds.run(agent, table(), "formula", "r2 >= 0.99", 1, holdout=HOLDOUT, search={"candidates": 4})


def classified(agent, _):
    steps = [{"script": "step.py"}]
    source = "f'def predict(rows): return [{pandas.read_csv(files[0]).label[0]!r}] * len(rows)'"
    agent.write("step.py", f"import pandas\n{TELL}\nopen('outputs/predictor.py', 'w').write({source})")
    fields = {"holdout": HOLDOUT | {"target": "label"}, "deliverables": ["PREDICTOR", "USAGE_GUIDE", "TABLE"]}
    return kinds.run(agent, table(), "classification", "accuracy >= 0", steps=steps, **fields)


def compared(agent, _):
    steps = [kinds.step("groups.compare", y="y", group="label")]
    return kinds.run(agent, table(), "compare", "compare.units >= 3", steps=steps)


def analysed(agent, _):
    agent.write("protocol.md", f"The {DOCUMENT} protocol.")
    agent.write("step.py", RESULTS["script"])
    fields = {"inputs": {"protocol": "protocol.md"}, "steps": [{"script": "step.py"}]}
    return kinds.run(agent, table(), "rerun", "rerun.match >= 1", **fields)


def failed(agent, _):
    agent.write("step.py", CRASH["script"])
    return kinds.run(agent, table(), "rerun", "rerun.match >= 1", 1, steps=[{"script": "step.py"}])


@pytest.mark.parametrize("study", [searched, classified, compared, analysed, failed])
def test_a_crate_without_inputs_and_the_diagnostics_hold_no_mark(agent, provider, study):
    state = study(agent, provider)
    agent("export", state["run_id"], "--out", "whole.zip")
    agent("export", state["run_id"], "--out", "bare.zip", "--no-inputs")
    assert "events.jsonl" in holding((agent.folder / "whole.zip").read_bytes())
    bare = (agent.folder / "bare.zip").read_bytes()
    assert holding(bare) == []
    assert "mark" not in json.dumps(agent.get("/diagnostics")).replace("benchmark", "")

    opened = agent.api("POST", "/crates/open", bare)
    assert (opened["run"]["status"], opened["run"]["conclusive"]) == (state["status"], state["conclusive"])
    assert [it["value"] for it in opened["run"]["metrics"]] == [it["value"] for it in state["metrics"]]
    if state["metrics"]:
        assert state["metrics"][0]["name"] in opened["report"]
        given = [f"--input={name}={agent.folder / path}" for name, path in state["contract"]["inputs"].items()]
        found = agent("reproduce", "bare.zip", *given)
        assert len(found["metrics"]) == len(state["metrics"]) and len(found["files"]) == 2 * (study is analysed)


def test_a_file_that_a_crate_leaves_out_is_compared_by_its_hash(agent):
    agent.write("step.py", "import os\nopen('outputs/unit.txt', 'w').write(os.environ.get('UNIT', 'none'))")
    agent("executor", "set", "--variable", "UNIT=mm")
    state = kinds.run(agent, None, "rerun", "rerun.match >= 1", steps=[{"script": "step.py"}])
    agent("export", state["run_id"], "--out", "bare.zip", "--no-inputs")
    assert "hash" in agent("reproduce", "bare.zip", status=1)["files"][0]["difference"]
    assert agent("reproduce", "bare.zip", "--own-software")["files"] == [{"name": "unit.txt", "difference": None}]
