"""Reads the code blocks and links of the manual, and makes the files that its examples take a reader to have."""

import re
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
from PIL import Image

from harness import PENGUINS, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e-?\d+)?")
PROGRAM = "scientific-agent"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    """The language and the text of each."""
    return BLOCK.findall(page.read_text())


def prose(page):
    return BLOCK.sub("", page.read_text())


def commands(block):
    """The words after the program's name, of each line that calls it."""
    lines = [line.strip().removeprefix("$ ") for line in block.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith(f"{PROGRAM} ")]


def rows(output):
    """The numbers in each row of a printed table, by the row's first cell."""
    cells = (re.split(r" {2,}", line, maxsplit=1) for line in output.splitlines())
    return {row[0]: [float(it) for it in NUMBER.findall(row[1])] for row in cells if len(row) == 2}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def write_masses(folder):
    pd.read_csv(PENGUINS).to_csv(folder / "masses.csv", sep=";", decimal=",", index=False)


def write_workbook(folder):
    with pd.ExcelWriter(folder / "book.xlsx") as book:
        for sheet in ("Spring", "Autumn"):
            pd.read_csv(PENGUINS).to_excel(book, sheet_name=sheet, index=False)


def write_certificate(folder):
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=Campus", "-keyout", "key.pem"]
    subprocess.run([*request, "-outform", "DER", "-out", "campus-root.cer"], cwd=folder, check=True)


def write_scans(folder):
    (folder / "scans").mkdir()
    noise = np.random.default_rng(0)
    labels = pd.DataFrame({"scan": [f"{number}.png" for number in range(60)], "diagnosis": ["well", "ill"] * 30})
    for name, diagnosis in labels.to_numpy():
        pixels = noise.integers(0, 100, (8, 8), dtype="uint8") + 150 * (diagnosis == "ill")
        Image.fromarray(pixels).save(folder / "scans" / name)
    labels.to_csv(folder / "labels.csv", index=False)


def write_experiment(folder):
    """Doses given to animals."""
    noise = np.random.default_rng(0)
    dose = np.tile(np.geomspace(0.01, 100, 8), 6)
    unit = np.repeat(np.arange(6), 8)
    columns = {"dose": dose, "response": 100 / (1 + 1 / dose) + noise.normal(0, 2, 48), "error": 2.0, "animal": unit}
    pd.DataFrame(columns).to_csv(folder / "experiment.csv", index=False)


def write_plate(folder):
    signals = np.random.default_rng(0).uniform(0.1, 3, (4, 3)).round(2).astype(str).astype(object)
    signals[0, 1], signals[1, 2] = "<0.05", "5"
    for name, cells in {"plate.csv": signals, "plate_map.csv": [["blank", "none", "drug"]] * 4}.items():
        pd.DataFrame(cells, pd.Index(list("ABCD"), name="row"), ["c1", "c2", "c3"]).to_csv(folder / name)


def write_analysis(folder):
    script = "import pandas\npandas.read_csv('inputs/data.csv').describe().to_json('outputs/results.json')"
    (folder / "analysis.py").write_text(script)


def copy(path):
    return lambda folder: shutil.copy(ROOT / path, folder)


FILES = {
    "analysis.py": write_analysis,
    "book.xlsx": write_workbook,
    "campus-root.cer": write_certificate,
    "examples/": lambda folder: shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True),
    "experiment.csv": write_experiment,
    "isotherm.csv": copy("docs/guide/isotherm.csv"),
    "key.txt": lambda folder: (folder / "key.txt").write_text("sk-of-the-manual\n"),
    "labels.csv": write_scans,
    "masses.csv": write_masses,
    "noisy.csv": copy("src-tauri/crates/plugins/templates/new/noisy.csv"),
    "penguins.csv": copy(PENGUINS),
    "plate.csv": write_plate,
    "relapse.csv": copy("examples/relapse/relapse.csv"),
    "truth.csv": copy("src-tauri/crates/plugins/templates/new/truth.csv"),
}


def provide(folder, text):
    """Makes the files that `text` names."""
    for name, write in FILES.items():
        if name in text:
            write(folder)
