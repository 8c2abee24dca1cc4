"""A dipole antenna in the real nec2c: its files, its adapter, and contracts about it."""

import shutil

from harness import ROOT

DECK = ROOT / "examples/dipole/dipole.nec"
PARAMETERS = [
    {"name": "length", "low": 0.3, "high": 0.7, "unit": "m", "scale": "linear"},
    {"name": "radius", "low": 0.0001, "high": 0.003, "unit": "m", "scale": "log"},
]
OUTPUTS = [{"name": "resistance", "unit": "ohm"}, {"name": "reactance", "unit": "ohm"}]
REFERENCE = {"parameters": {"length": 0.48, "radius": 0.001}, "outputs": {"resistance": 74.6, "reactance": 11.0}}
PARSE = """
def parse(folder):
    row = (folder / "dipole.out").read_text().split("ANTENNA INPUT PARAMETERS")[1].splitlines()[3].split()
    return {"resistance": float(row[6]), "reactance": float(row[7])}
"""


def program():
    path = shutil.which("nec2c")
    assert path, "These tests need nec2c, which `cargo xtask test` installs."
    return path


def write_source(segments=21):
    return f"""
def write(parameters, folder, attached):
    half, radius = parameters["length"] / 2, parameters.get("radius", 0.001)
    wire = f"GW 1 {segments} 0 0 {{-half:.9f}} 0 0 {{half:.9f}} {{radius:.9f}}"
    cards = ["CE", wire, "GE 0", "EX 0 1 {segments // 2 + 1} 0 1 0", "FR 0 1 0 0 300 0", "XQ", "EN", ""]
    (folder / "dipole.nec").write_text("\\n".join(cards))
"""


def code(command="nec2c", **changes):
    """The part of an adapter that runs the solver."""
    arguments = ["-i", "dipole.nec", "-o", "dipole.out"]
    return {
        "command": [command, *arguments],
        "output_files": ["dipole.out"],
        "write": write_source(),
        "parse": PARSE,
    } | changes


def adapter(**changes):
    return {"interface": "file-solver-adapter-v1", "parameters": PARAMETERS, "outputs": OUTPUTS} | code() | changes


def contract(solver=(), **fields):
    """A surrogate's, with a small sweep."""
    return {
        "objective": "Stand in for nec2c",
        "capabilities": ["evaluate.surrogate"],
        "acceptance": {"metric": "r2", "op": ">=", "value": 0.99},
        "solver": {"adapter": adapter(), "reference": REFERENCE, "sweep": {"points": 64}} | dict(solver),
    } | fields


def bundle(agent):
    """The solver as a scientist would attach it. Its binary has lost the executable bit."""
    with open(program(), "rb") as binary:
        agent.write("antenna/bin/solve", binary.read())
    agent.write("antenna/example.nec", DECK.read_bytes())
    readme = "Run bin/solve -i DECK -o OUT. A dipole of 0.48 m and 1 mm radius has 74.6 + 11.0j ohms at 300 MHz."
    return agent.write("antenna/README.md", readme).parent


def resonance(**solver):
    """The contract with which a model asks for the resonant length of the attached deck."""
    own = {"input": "dipole.nec", "adapter": adapter(parameters=PARAMETERS[:1]), "targets": {"reactance": 0}}
    return {"acceptance": {"metric": "distance[reactance]", "op": "<=", "value": 0.1}, "solver": own | solver}
