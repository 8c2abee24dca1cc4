"""The manual's own commands and contracts, run against the real binary, and its links."""

import itertools
import json
import re

import pytest

import dipole
from conversing import prediction, script, smoothing, study
from harness import ROOT
from manual import PAGES, anchors, blocks, commands, name_of, prose, provide, rows
from providers.services import Services
from studies import quick_run

# Their commands need a cluster, another computer or many minutes, and their own tests cover them.
ONLY_PARSED = {f"docs/{name}.md" for name in ("benchmarks", "clusters", "performance", "remote")}
# The guide runs the same commands.
ONLY_PARSED |= {f"examples/{name}/README.md" for name in ("dipole", "penguins")}
CONTRACT_FIELD = re.compile(r"^(objective|inputs|holdout|capabilities|acceptance|steps):", re.MULTILINE)

EXPERIMENT = {"inputs": {"data": "experiment.csv"}}
ANALYSIS = {
    "capabilities": ["evaluate.rerun"],
    "acceptance": {"metric": "rerun.match", "op": ">=", "value": 1},
    "steps": [{"script": "analysis.py"}],
}
# What a part of a contract leaves to the reader, by a word that it holds.
REST_OF_CONTRACT = {
    "masses.csv": ANALYSIS,
    "plate.csv": ANALYSIS,
    "labels.csv": {
        "capabilities": ["evaluate.classification"],
        "acceptance": {"metric": "accuracy", "op": ">=", "value": 0.8},
    },
    "evaluate.fit": EXPERIMENT,
    "evaluate.rerun": EXPERIMENT,
}

# The contract that the model writes, by a word of the request.
CONTRACTS = {
    "heavier": {"steps": [{"capability": "model.fit", "inputs": {"formula": "body_mass_g ~ sex + species"}}]},
    "mass": prediction(),
    "Smooth": smoothing(),
    "resonant": dipole.resonance(),
}


def steps(page):
    """The blocks that a reader would run or paste. In the guide, those include a command with its output."""
    typed = ("sh", "console") if page.parent.name == "guide" else ("sh",)
    return [(kind, text) for kind, text in blocks(page) if kind == "yaml" or (kind in typed and commands(text))]


class Reader:
    """Follows one page from its top, in one folder and one data directory."""

    def __init__(self, agent, provider):
        self.agent, self.provider = agent, provider

    def filled_in(self, word):
        """A hosted service becomes the scripted one, and a placeholder what the reader would have at hand."""
        if re.match(r"https?://", word):
            return self.provider.url
        if word == "RUN_ID":
            return quick_run(self.agent)["run_id"]
        if word == "PLAN_ID":
            return self.agent("conversations")["items"][0]["plan_id"]
        if word == "SHA256":
            return self.agent("network", "certificates")["items"][0]["sha256"]
        return word

    def connect(self, name):
        if name not in [it["name"] for it in self.agent("provider", "list")["items"]]:
            options = ["--format", "chat_completions", "--base-url", self.provider.url, "--model", "scripted"]
            self.agent("provider", "add", name, *options)

    def type(self, words):
        stdin = ""
        if "<" in words:
            *words, _, name = words
            stdin = (self.agent.folder / name).read_text()
        if words[0] == "ask" or ("lab" in words and "add" not in words):
            self.connect("lab")
        if words[0] == "ask":
            script(self.provider, study(next(it for word, it in CONTRACTS.items() if word in words[1])))
        if words[0] in ("ask", "reply"):
            words = [*words, "--yes"]
        done = self.agent.plain(*map(self.filled_in, words), stdin=stdin)
        assert done.returncode == 0, f"{words}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def compare(self, transcript):
        """A page may leave out rows and the last columns. The tolerance allows for another machine's arithmetic."""
        (words,) = commands(transcript)
        printed, shown = rows(self.type(words)), rows(transcript)
        assert len(shown) > 1
        for name, numbers in shown.items():
            assert printed[name][: len(numbers)] == pytest.approx(numbers, rel=0.02), name

    def run_contract(self, text):
        rest = next((fields for word, fields in REST_OF_CONTRACT.items() if word in text), {})
        for field, value in ({"objective": "From the manual"} | rest).items():
            if not re.search(f"^{field}:", text, re.MULTILINE):
                text += f"{field}: {json.dumps(value)}\n"
        if "plugin: NAME" in text:
            text = text.replace("NAME", self.publish_solver())
        provide(self.agent.folder, text)
        # With no model, a search ends with the standard models.
        self.agent.plain("provider", "remove", "lab")
        self.agent("run", self.agent.write("contract.yaml", text.encode()))

    def publish_solver(self):
        contract = dipole.contract({"publish": "antenna", "input": "deck"}, inputs={"deck": str(dipole.DECK)})
        self.agent("run", self.agent.write("publish.json", json.dumps(contract)))
        (plugin,) = self.agent("plugin", "list")["items"]
        return self.agent("plugin", "enable", plugin["name"])["name"]

    def add_plugin_input(self, line):
        """Step 2 of the plugins' page."""
        manifest, code = (self.agent.folder / "demo" / name for name in ("plugin.yaml", "demo_plugin/plugin.py"))
        manifest.write_text(
            re.sub(r"(?m)^ {8}window:.*\n", lambda found: found[0] + line, manifest.read_text(), count=1)
        )
        changed, count = re.subn(r"(rolling.*)\.mean\(\)", r'\1.agg(context.inputs["method"])', code.read_text())
        assert count == 1
        code.write_text(changed)


@pytest.mark.parametrize("page", [it for it in PAGES if steps(it) and name_of(it) not in ONLY_PARSED], ids=name_of)
def test_a_reader_can_follow(page, agent, provider, tmp_path_factory):
    with Services(tmp_path_factory.mktemp("home"), agent.env) as services:
        if any("auth login" in text for _, text in steps(page)):
            services.bus()
            services.keyring()
            agent.env = services.environment
        reader = Reader(agent, provider)
        for language, text in steps(page):
            if language == "sh":
                provide(agent.folder, text)
                for words in commands(text):
                    reader.type(words)
            elif language == "console":
                provide(agent.folder, text)
                reader.compare(text)
            elif CONTRACT_FIELD.search(text):
                reader.run_contract(text)
            elif text.lstrip().startswith("method:"):
                reader.add_plugin_input(text)


def test_every_command_and_option_exists(agent):
    tasks = re.findall(r'\(\s*"([a-z-]+)",\s*"[A-Z]', (ROOT / "xtask/src/main.rs").read_text())
    faults, count = [], 0
    for page in PAGES:
        code = "\n".join([*(text for _, text in blocks(page)), *re.findall(r"`([^`\n]+)`", prose(page))])
        named = re.findall(r"(?:cargo xtask|\./x) ([a-z][a-z-]*)", code)
        faults += [f"{name_of(page)}: no task {task}" for task in named if task not in tasks]
        for words in commands(re.sub(r"\]\.\.\.|[][]", "", code)):
            words = list(itertools.takewhile(lambda word: word not in ("COMMAND", "<", ">", "|", "&", "&&"), words))
            complaint = agent.plain(*words, "--help").stderr
            count += 1
            # A placeholder need not be a valid value.
            if re.match(r"error: (unrecognized subcommand|unexpected argument)", complaint):
                faults.append(f"{name_of(page)}: {complaint.splitlines()[0]} in {words}")
    assert not faults and count > 40


def test_every_link_leads_somewhere_and_the_contents_to_every_page():
    contents = ROOT / "docs/README.md"
    faults, reached, pictured = [], {contents}, set()
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                faults.append(f"{name_of(page)}: {link}")
            if page == contents:
                reached.add(target)
            pictured.add(target)
    assert not faults
    assert [name_of(page) for page in ROOT.glob("docs/**/*.md") if page not in reached] == []
    assert [name_of(picture) for picture in ROOT.glob("docs/images/*") if picture not in pictured] == []


def test_every_source_file_that_a_page_names_exists():
    folders = "|".join(("tests", "python", "packaging", "fuzz", "xtask", "src-tauri", r"\.github"))
    named = {path for page in PAGES for path in re.findall(f"`((?:{folders})/[\\w./-]*)`", prose(page))}
    assert len(named) > 10 and [path for path in named if not (ROOT / path).exists()] == []
