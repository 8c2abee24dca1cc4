"""Cuts text that has no pages of its own into pages."""

import codecs
import re
from typing import Any

from scientific_agent.documents import Document, RefusalError

PAGE_CHARACTERS = 6000


def decode(content: bytes) -> str:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise RefusalError("unknown_kind")
    return re.sub(r"\r\n?", "\n", text)


class Text(Document):
    def __init__(self, kind: str, text: str) -> None:
        self.kind, self.text = kind, text
        self.starts = [0]
        while len(text) - self.starts[-1] > PAGE_CHARACTERS:
            self.starts.append(self.end_of_page(self.starts[-1]))
        self.page_count = len(self.starts)
        self.starts.append(len(text))

    def end_of_page(self, start: int) -> int:
        """After a paragraph, a line or a word, if one ends in the page's second half."""
        end = start + PAGE_CHARACTERS
        for gap in ("\n\n", "\n", " "):
            if (found := self.text.rfind(gap, start + PAGE_CHARACTERS // 2, end)) >= 0:
                return found + len(gap)
        return end

    def page(self, index: int) -> dict[str, Any]:
        return {"text": self.text[self.starts[index] : self.starts[index + 1]]}
