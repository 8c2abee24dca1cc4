"""Reports in every format, a conversation's notebook, and its crate."""

import hashlib
import io
import json
import re
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import docx
import pandas as pd
import pypdfium2
import pytest

from conversing import answer, cell, comparison, converse, entries, opening, reply, study
from kinds import report, step, write_table
from scripted_provider import Reply
from searching import EXACT, hard_contract, predictor_script, proposal
from test_models import estimate, example

MARKUP = "<script>alert(1)</script> ![x](http://127.0.0.1:1/x.png) <img src=http://127.0.0.1:1/y>"
DRAWING = """
import matplotlib.pyplot as plt, pandas as pd
rows = pd.read_csv("inputs/mice.csv")
plt.hist(rows.mass)
keep("heaviest", rows.mass.max(), units="g")
"""
CODEBOOK = {
    "mass": {"label": "Body mass", "units": "g"},
    "diet": {"label": "Diet", "levels": {"1": "lean", "2": "fat"}},
}


def mice(agent):
    frame = pd.DataFrame({"mouse": [f"tag{row:02}x" for row in range(24)], "diet": [1, 2] * 12})
    frame["mass"] = [20.125 + 3 * (row % 2) + row * 7 % 5 for row in range(24)]
    return write_table(agent, frame, "mice.csv")


def two_answers(agent, provider):
    contract = comparison("mass", "diet") | {"codebook": {"mice": CODEBOOK}}
    text = (
        "Fat mice are {{diets.contrasts.0.effect | abs | interval}} g heavier. The heaviest, tag19x, has {{heaviest}}."
    )
    parts = [{"asked": "the weight", "answered": True}, {"asked": "the cause", "answered": False}]
    turns = [opening("mice", "blind", "diet"), study(contract, "diets"), opening("mice", "all"), cell(DRAWING)]
    last = answer(f"{text}\n\n![All the mice. Ünïcode, βήτα, мышь.](figure-1.png)", parts=parts)
    first = converse(agent, provider, "Does diet change weight, and why?", [mice(agent)], *turns, last)
    reply(
        agent, provider, first, "And the lightest?", [], cell('keep("low", rows.mass.min())'), answer("It has {{low}}.")
    )
    return first


def saved(agent, log, name, *options):
    agent("report", log, "--out", name, *options)
    return (agent.folder / name).read_bytes()


def text_of(content, format):
    if format == "pdf":
        text = " ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(content))
    elif format == "docx":
        paragraphs = docx.Document(io.BytesIO(content)).element.xpath("//w:p")
        text = " ".join(paragraph.text for paragraph in paragraphs)
    else:
        text = re.sub(r"\\(?=\W)|</?(strong|em|code)>|\*\*", "", content.decode())
    return " ".join(text.split())


def test_an_answers_report_says_the_same_in_each_format(agent, provider):
    first = two_answers(agent, provider)
    plan, effect = first["plan_id"], first["answer"]["findings"][0]["shown"]
    entry = next(it["id"] for it in entries(agent, plan, "tool") if it["result"]["kind"] == "answer")
    files = {it: saved(agent, plan, f"first.{it}", "--entry", entry) for it in ("md", "html", "docx", "pdf")}
    in_order = [
        f"Fat mice are {effect} g heavier",
        "Figure 1. All the mice. Ünïcode, βήτα, мышь.",
        "Figure 2. Body mass (g) by Diet.",
        "95% confidence interval",
        "(lean, n = 12; fat, n = 12) by Welch's t-test (Welch 1947)",
        "Code that the language model wrote",
        f"pandas {pd.__version__}",
        "Not answered: the cause",
        "Biometrika 34",
        "Appendix",
        "diets.contrasts.0.effect",
        "plt.hist(rows.mass)",
        hashlib.sha256((agent.folder / "mice.csv").read_bytes()).hexdigest()[:20],
    ]
    for format, content in files.items():
        text = text_of(content, format)
        places = [text.index(words) for words in in_order]
        assert places == sorted(places) and "It has" not in text, format
    assert files["html"].count(b'<img src="data:image/svg+xml') == files["md"].count(b"]: data:image/svg+xml") == 2
    assert len(docx.Document(io.BytesIO(files["docx"])).inline_shapes) == 2
    pages = len(pypdfium2.PdfDocument(files["pdf"]))
    assert pages > 1 and f"Page {pages} of {pages}" in text_of(files["pdf"], "pdf")

    latest = agent.open("GET", f"/plans/{plan}/report?format=md")
    assert latest.headers["Content-Disposition"].startswith("attachment") and b"It has 20.1" in latest.read()
    assert entry in agent.refused("report", plan, "--out", "a.pdf", "--entry", "entry-1")["hint"]
    assert "names no format" in agent.refused("report", plan, "--out", "a.txt")["message"]
    assert "notebook" in agent.refused("report", first["run_id"], "--out", "a.ipynb")["message"]
    assert not list(agent.folder.glob("a.*"))


def test_markup_stays_text_and_a_figure_takes_in_no_other_file(agent, provider):
    secret = agent.write("secret.svg", '<svg xmlns="http://www.w3.org/2000/svg"><text y="20">CONFIDENTIAL</text></svg>')
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg" width="300" height="90"><image href="{secret}" width="300" height="90"/><text y="60">OWN</text></svg>'  # noqa: E501
    code = f"open('outputs/a.svg', 'w').write({drawing!r})\nopen('outputs/b.png', 'w').write('no picture')"
    text = (
        f"![A](a.svg) ![B](b.png)\n\n<script>alert()</script>\n\n![x][y]\n\n[y]: http://localhost/x\n\n{'>' * 500} deep"
    )
    plan = converse(agent, provider, f"{MARKUP} \x07", [], cell(code), answer(text))["plan_id"]
    page = saved(agent, plan, "r.html").decode()
    assert "<script" not in page and page.count("&lt;script&gt;") == 3
    assert re.findall(r'<img src="(\w+):', page) == ["data", "data"] and page.count("<img") == 2
    notebook = [
        it["source"] for it in json.loads(saved(agent, plan, "r.ipynb"))["cells"] if it["cell_type"] == "markdown"
    ]
    for markdown in [saved(agent, plan, "r.md").decode().split("## Appendix")[0], "\n".join(notebook)]:
        assert not re.search(r"(?<!\\)<(script|img)|!\[x\]", markdown)
    with zipfile.ZipFile(io.BytesIO(saved(agent, plan, "r.docx"))) as word:
        parts = [ElementTree.fromstring(word.read(name)) for name in word.namelist() if not name.endswith(".png")]
    assert MARKUP in "".join(text for part in parts for text in part.itertext())
    printed = text_of(saved(agent, plan, "r.pdf"), "pdf").split("Appendix")[0]
    assert "OWN" in printed and "CONFIDENTIAL" not in printed and "cannot be shown" in printed


def test_a_wide_long_table_stays_on_the_pages_with_its_header(agent, provider):
    names = [f"column{letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUV"]
    rows = [names, ["---"] * len(names)] + [[f"value{it[-1]}" for it in names]] * 70
    state = converse(agent, provider, "Tabulate.", [], answer("\n".join(f"|{'|'.join(row)}|" for row in rows)))
    pdf = saved(agent, state["plan_id"], "table.pdf")
    for page in pypdfium2.PdfDocument(pdf):
        text = page.get_textpage()
        assert max(text.get_rect(at)[2] for at in range(text.count_rects())) < page.get_width() - 55
        assert "valueA" not in text.get_text_range() or "columnA" in text.get_text_range()
    assert text_of(pdf, "pdf").count("valueV") == 70


def test_a_runs_report_opens_with_its_finding(agent):
    frame = pd.read_csv(mice(agent))
    state = estimate(
        agent,
        frame,
        step("groups.compare", y="mass", group="diet"),
        codebook={"data": CODEBOOK},
        capabilities=["evaluate.compare"],
    )
    main, appendix = report(agent, state).split("## Appendix")
    means = frame.groupby("diet").mass.mean()
    assert f"## Finding\n\nMean Body mass was {means[2] - means[1]:.2f} g higher for Diet fat than for lean" in main
    assert "compare.units" in appendix and not re.search("compare\\.|criteria|djusted for 1|SHA|Budget", main)
    assert "Mean Body mass was" in text_of(saved(agent, state["run_id"], "run.pdf"), "pdf")


def test_a_models_report_has_its_figures_methods_and_robustness(agent):
    steps = [
        step("model.fit", formula="mass ~ diet * week + (1 | mouse)"),
        step("table.test", test="pearson", y="mass", x="week"),
    ]
    state = estimate(agent, example("mice"), *steps)
    main, appendix = report(agent, state).split("## Appendix")
    assert "There was evidence of an interaction diet × week on mass" in main
    assert "(<model.svg>)" in main and "(<model_check.svg>)" in appendix
    assert "Satterthwaite 1946" in main and "Biometrics Bulletin 2" in main and "fitted again without each of" in main
    figures = re.findall(r"\(<(.*)>\)", main + appendix)
    assert "test.svg" in figures and len({agent.artifact(state, name) for name in figures}) == len(figures)
    drawing = ElementTree.fromstring(agent.artifact(state, "model_2.svg"))
    dashes = {it.get("stroke-dasharray") for it in drawing.findall("{*}path[@stroke-width='1.8']")}
    shapes = {it[0].tag for it in drawing.findall("{*}g")}
    assert len(dashes) == len(shapes) == 2 and len(drawing.findall("{*}g/*")) >= len(example("mice"))


def test_the_notebook_runs_alone_and_keeps_the_same_values(agent, provider):
    first = two_answers(agent, provider)
    again = cell(
        'assert "rows" not in globals()\nkeep("files", len(__import__("os").listdir("inputs/diets")))', restart=True
    )
    state = reply(agent, provider, first, "Count.", [], again, answer("{{files}}"))
    cells = json.loads(saved(agent, first["plan_id"], "talk.ipynb"))["cells"]
    program = [it["source"] for it in cells if it["cell_type"] == "code"] + ["print(*KEPT.values())"]
    done = subprocess.run([sys.executable, "-c", "\n".join(program)], capture_output=True, text=True, cwd=agent.data)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == f"27.125 20.125 {state['answer']['findings'][0]['value']:.0f}"
    assert all(words in json.dumps(cells) for words in ("And the lightest?", "Fat mice are", "image/png"))


def members(crate):
    """Those of the crates within it too."""
    with zipfile.ZipFile(io.BytesIO(crate)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    inner = [members(content) for name, content in files.items() if name.startswith("runs/")]
    return files | {f"inner/{name}": content for run in inner for name, content in run.items()}


def forged(agent, files, change):
    """A crate whose hashes fit a changed conversation.json."""
    record, digest = json.loads(files["conversation.json"]), lambda content: hashlib.sha256(content).hexdigest()
    change(record)
    content = json.dumps(record).encode()
    listed = files["ro-crate-metadata.json"].decode().replace(digest(files["conversation.json"]), digest(content))
    seal = f"{digest(listed.encode())}  ro-crate-metadata.json\n"
    changed = {"conversation.json": content, "ro-crate-metadata.json": listed, "ro-crate-metadata.json.sha256": seal}
    with zipfile.ZipFile(agent.folder / "forged.zip", "w") as archive:
        for name, content in (files | changed).items():
            if not name.startswith("inner/"):
                archive.writestr(name, content)
    return "forged.zip"


def test_a_conversations_crate_gives_each_number_again_with_no_model(agent, provider):
    plan, calls = two_answers(agent, provider)["plan_id"], len(provider.requests)
    assert agent("export", plan, "--out", "talk.zip")["files_with_personal_paths"] == []
    assert agent("verify", "talk.zip")["plan_id"] == plan
    files = members((agent.folder / "talk.zip").read_bytes())
    assert {"report.html", "notebook.ipynb", "inputs/mice.csv", "events.jsonl", "inner/reproduce.yaml"} < set(files)
    assert not [name for name, content in files.items() if str(agent.folder).encode() in content]
    [earlier] = [name for name in files if re.fullmatch("earlier/.*/report.md", name)]
    figures = re.findall(r"\(<(.*)>\)", files[earlier].decode())
    assert len(figures) == 2 and all(earlier.replace("report.md", name) in files for name in figures)

    def of_answers(found):
        return {it["name"].split(": ")[1]: it for it in found["metrics"] if it["name"].startswith("entry-")}

    found = of_answers(agent("reproduce", "talk.zip"))
    means = pd.read_csv(agent.folder / "mice.csv").groupby("diet").mass.mean()
    assert [it["reproduced"] for it in found.values()] == pytest.approx([means[2] - means[1], 27.125, 20.125])
    assert all(it["recorded"] == it["reproduced"] for it in found.values()) and len(provider.requests) == calls

    def flatter(record):
        for finding in next(iter(record["answers"].values())):
            finding["value"] *= 1.01

    found = of_answers(agent("reproduce", forged(agent, files, flatter), status=1))
    assert [it["matches"] for it in found.values()] == [False, False, True]

    agent("export", plan, "--out", "bare.zip", "--no-inputs")
    bare = members((agent.folder / "bare.zip").read_bytes())
    assert not [name for name, content in bare.items() if re.search(rb"tag\d\dx|2\d\.125|27\.12", content)]
    opened = agent.api("POST", "/crates/open", (agent.folder / "bare.zip").read_bytes())
    assert list(opened["lacking_inputs"]) == ["mice"]
    assert "--input mice=PATH" in agent.refused("reproduce", "bare.zip")["hint"]
    assert agent("reproduce", "bare.zip", "--input", "mice=mice.csv")["metrics"]


def test_a_name_means_the_chosen_candidates_file_and_unread_guidance_is_not_listed(agent, provider):
    def leaving(expression, word, *names):
        return proposal(
            predictor_script(expression, "\n".join(f"open('outputs/{it}', 'w').write('{word}')" for it in names))
        )

    agent.use(provider)
    first = provider.queue(Reply(leaving(f"0.9 * ({EXACT})", "winner", "importance.csv"), held=True))
    last = provider.queue(Reply(leaving("[0.0] * len(frame)", "loser", "importance.csv", "own.txt"), held=True))
    criterion = {"metric": "r2", "op": ">=", "value": 0.9999}
    run = agent("run", hard_contract(agent, acceptance=criterion, budget={"model_calls": 2}), "--detach")["run_id"]
    for number, (held, guidance) in enumerate([(first, "Try a constant"), (last, "Too late")], start=1):
        provider.wait_for_requests(number)
        agent("steer", run, guidance)
        held.release()
    if agent("wait", run, status=None)["status"] == "BUDGET_EXHAUSTED":
        agent("finish", run, status=None)
    state = agent("wait", run, status=1)
    assert state["chosen"] == "candidate-1" and agent.artifact(state, "importance.csv") == b"winner"
    hint = agent.refused("artifact", "get", run, "own.txt", "--out", "own.txt")["hint"]
    assert agent.artifact(state, re.search(r"artifact-\w+", hint)[0]) == b"loser"
    assert "Try a constant" in report(agent, state) and "Too late" not in report(agent, state)
