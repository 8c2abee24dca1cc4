"""Draws a cell's figures: as PNG for a model, and as SVG for the window."""

import contextlib
import io
import sys
from pathlib import Path
from typing import Any

MOST_FIGURES = 8
MOST_SVG_CHARACTERS = 2 << 20
DOTS_PER_INCH = 150

drawn: list[dict[str, Any]] = []
left_out: list[str] = []


class BoundedText(io.StringIO):
    """A figure of a million points would take minutes to write out."""

    def write(self, text: str) -> int:
        if self.tell() > MOST_SVG_CHARACTERS:
            raise OverflowError
        return super().write(text)


def add_if_figure(value: object) -> dict[str, Any]:
    """Draws the value of a last expression, if it is a figure that pyplot does not hold. Its repr says nothing."""
    module = sys.modules.get("matplotlib.figure")
    if not (module and isinstance(value, module.Figure)):
        return {}
    if value not in open_figures():
        draw(value)
    return {"value": None}


def open_figures() -> list[Any]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return [pyplot.figure(number) for number in pyplot.get_fignums()] if pyplot else []


def close_all() -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def draw_open() -> None:
    try:
        for figure in open_figures():
            draw(figure)
    finally:
        close_all()


def has_room() -> bool:
    if len(drawn) == MOST_FIGURES:
        left_out[:] = [f"Only the first {MOST_FIGURES} figures of a cell are shown."]
    return len(drawn) < MOST_FIGURES


def add_picture(path: Path) -> None:
    """One that another program drew. It may have been cut off."""
    from PIL import Image

    from scientific_agent.pictures import encode_picture

    if has_room():
        with contextlib.suppress(OSError), Image.open(path) as picture:
            drawn.append({"png": encode_picture(picture.convert("RGBA"))})


def draw(figure: Any) -> None:
    from PIL import Image

    from scientific_agent.pictures import LONGEST_SIDE, encode_picture

    if not has_room():
        return
    png, svg = io.BytesIO(), BoundedText()
    dots = min(DOTS_PER_INCH, LONGEST_SIDE / max(figure.get_size_inches()))
    # A legend beside the axes is not cut off. The picture is compressed once it has its final size.
    figure.savefig(png, format="png", dpi=dots, bbox_inches="tight", pil_kwargs={"compress_level": 0})
    drawn.append({"png": encode_picture(Image.open(png))})
    with contextlib.suppress(OverflowError):
        figure.savefig(svg, format="svg", dpi=dots, bbox_inches="tight", metadata={"Date": None})
        drawn[-1]["svg"] = svg.getvalue()


def take() -> dict[str, Any]:
    close_all()
    taken = {"figures": drawn.copy(), "left_out": left_out.copy()}
    drawn.clear()
    left_out.clear()
    return taken
