"""Draws the evaluator's figures for print, as SVG and PDF."""

import json
import textwrap
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure


def draw(facts: dict[str, Any], stem: str) -> None:
    figure = Figure(figsize=(5.2, 5.2), layout="constrained")
    axes = figure.add_subplot(xlabel=facts["x_label"], ylabel=facts["y_label"])
    axes.spines[["top", "right"]].set_visible(False)
    axes.scatter([x for x, _ in facts["points"]], [y for _, y in facts["points"]], s=14, alpha=0.6, linewidths=0)
    axes.plot([x for x, _ in facts["line"]], [y for _, y in facts["line"]], color="0.25", linewidth=1)
    if facts["x_names"]:
        axes.set_xticks(range(len(facts["x_names"])), facts["x_names"])
    if facts["x_ticks"]:
        axes.set_xticks(*zip(*facts["x_ticks"], strict=True), fontsize=8)
    if facts["rings"]:
        axes.plot(*zip(*facts["rings"], strict=True), "o", markersize=4, fillstyle="none", color="tab:red")
    for bar in facts["bars"]:
        axes.plot([bar["x"]] * 2, [bar["low"], bar["high"]], color="tab:red", marker="_", linewidth=1.2)
    figure.supxlabel(textwrap.fill(facts["caption"], 88), fontsize=8)
    # With no date and fixed ids, the same figure has the same bytes.
    figure.savefig(f"outputs/{stem}.svg", metadata={"Date": None})
    figure.savefig(f"outputs/{stem}.pdf", metadata={"CreationDate": None})


def main() -> None:
    # Labels are columns' names, in which a dollar sign is not mathematics.
    matplotlib.rcParams.update({"text.parse_math": False, "svg.hashsalt": "figure", "pdf.fonttype": 42})
    for number, facts in enumerate(json.loads(Path("inputs/figures.json").read_bytes()), start=1):
        draw(facts, "figure" if number == 1 else f"figure_{number}")


main()
