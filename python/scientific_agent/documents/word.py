"""Gives a DOCX as text, in the order of the page.

The elements are walked here, since python-docx's own text leaves out tracked insertions, fields of forms and equations,
and turns a raised 3 after 10 into 103.
"""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from scientific_agent.documents import RefusalError

MOST_UNPACKED_MIB = 512
# What tracked changes removed, formatting, and the second copy of a text box that is kept for old programs.
SKIPPED = {"del", "moveFrom", "pPr", "rPr", "Fallback"}
SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "pic": "[picture]", "chart": "[chart]"}
# The parts of an equation, and raised or lowered text.
AROUND = {"sup": "^({})", "sub": "_({})", "num": "({})/", "den": "({})", "rad": "√({})", "d": "({})"}
AROUND |= {"superscript": "^({})", "subscript": "_({})"}


def word_text(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        if not any(name.startswith("word/") for name in archive.namelist()):
            raise RefusalError("unknown_kind")
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_MIB << 20:
            raise RefusalError("too_large", f"it unpacks to more than {MOST_UNPACKED_MIB} MiB")
    document = docx.Document(str(path))
    styles = {style.style_id: style.name or "" for style in document.styles}
    parts = list(blocks(document.element.body, styles))
    for relation in document.part.rels.values():
        if relation.reltype in (RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES):
            # A note with a type is only the line above the notes.
            notes = [note for note in parse_xml(relation.target_part.blob) if note.get(qn("w:type")) is None]
            parts += [f"{note_mark(note)}: {' '.join(blocks(note, styles)).strip()}" for note in notes]
    return "\n\n".join(parts)


def tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def setting(element: Any, *path: str) -> str:
    found = element.find("/".join(qn(f"w:{name}") for name in path))
    return "" if found is None else str(found.get(qn("w:val"), ""))


def note_mark(element: Any) -> str:
    return f"[{tag(element).removesuffix('Reference')} {element.get(qn('w:id'))}]"


def within(element: Any, *tags: str) -> Iterator[Any]:
    """The outermost elements with these tags, whatever wraps them."""
    for child in element:
        if tag(child) in tags:
            yield child
        elif tag(child) not in SKIPPED:
            yield from within(child, *tags)


def blocks(element: Any, styles: dict[str, str]) -> Iterator[str]:
    for block in within(element, "p", "tbl"):
        if tag(block) == "tbl":
            yield "\n".join(row_text(row, styles) for row in within(block, "tr"))
        elif (text := inline(block)).strip():
            style = styles.get(setting(block, "pPr", "pStyle"), "")
            kind, _, level = style.partition(" ")
            if kind == "Heading" and level.isdecimal():
                yield f"{'#' * min(int(level), 6)} {text}"
            else:
                yield f"- {text}" if kind == "List" or setting(block, "pPr", "numPr", "numId").strip("0") else text


def row_text(row: Any, styles: dict[str, str]) -> str:
    # Empty cells stand for those that are left out or merged, so that each value stays in its column.
    cells = [""] * min(int(setting(row, "trPr", "gridBefore") or 0), 100)
    for cell in within(row, "tc"):
        cells.append(" ".join(" ".join(blocks(cell, styles)).split()).replace("|", "\\|"))
        cells += [""] * min(int(setting(cell, "tcPr", "gridSpan") or 1) - 1, 100)
    return f"| {' | '.join(cells)} |"


def inline(element: Any) -> str:
    name = tag(element)
    if name in SKIPPED:
        return ""
    if name in SIGNS:
        return SIGNS[name]
    if name == "t":
        return str(element.text or "")
    if name == "sym":
        return f"[symbol {element.get(qn('w:char'))} of the font {element.get(qn('w:font'))}]"
    if name in ("footnoteReference", "endnoteReference"):
        return note_mark(element)
    if name == "txbxContent":
        return " ".join(map(inline, element)) + " "
    text = "".join(map(inline, element))
    return AROUND.get(setting(element, "rPr", "vertAlign") or name, "{}").format(text) if text else ""
