"""Reads and draws the pages of a PDF, with PDFium."""

from pathlib import Path
from typing import Any

import pypdfium2
import pypdfium2.raw

from scientific_agent.documents import Document, RefusalError

# One more than the runtime keeps, so that it sees which pages are cut.
MOST_CHARACTERS = 30_001
# PDFium's mark for a hyphen at the end of a line, with which it joins the two lines.
LINE_END_HYPHENS = str.maketrans({"\ufffe": "-", "\x02": "-", "\r": None})


class Pdf(Document):
    kind = "pdf"

    def __init__(self, path: Path) -> None:
        try:
            self.pdf = pypdfium2.PdfDocument(path)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise RefusalError("encrypted") from error
            raise
        # Without this, what was entered in a form is not drawn.
        self.pdf.init_forms()
        self.page_count = len(self.pdf)

    def page(self, index: int) -> dict[str, Any]:
        page = self.pdf[index]
        text = page.get_textpage().get_text_range().translate(LINE_END_HYPHENS).strip()
        kinds = {part.type for part in page.get_objects()}
        page.close()
        return {
            "text": text[:MOST_CHARACTERS],
            "is_scan": not text and bool(kinds),
            "has_images": pypdfium2.raw.FPDF_PAGEOBJ_IMAGE in kinds,
        }

    def picture(self, index: int) -> str:
        from scientific_agent.pictures import LONGEST_SIDE, encode_picture

        page = self.pdf[index]
        # The size in pixels is rounded up.
        return encode_picture(page.render(scale=(LONGEST_SIDE - 0.5) / max(page.get_size())).to_pil())
