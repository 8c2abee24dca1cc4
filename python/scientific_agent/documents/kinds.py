"""Tells a file's kind by its content, since a name can be wrong."""

import re
from pathlib import Path

from scientific_agent.documents import Document, RefusalError
from scientific_agent.documents.text import Text, decode

IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0\0\0", re.DOTALL)
# Word's format before 2007, in which it still wraps a DOCX that has a password.
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def open_document(path: Path) -> Document:
    with path.open("rb") as file:
        start = file.read(1024)
    if IMAGE.match(start):
        from scientific_agent.documents.images import Images

        return Images(path)
    if start.startswith(b"PK\3\4"):
        from scientific_agent.documents.word import word_text

        return Text("docx", word_text(path))
    if start.startswith(COMPOUND_FILE):
        raise RefusalError(
            "encrypted" if "EncryptedPackage".encode("utf-16-le") in path.read_bytes() else "unknown_kind"
        )
    # Readers allow other bytes before a PDF's first line.
    if re.search(rb"%PDF-\d\.\d[ \t]*[\r\n%]", start):
        from scientific_agent.documents.pdf import Pdf

        return Pdf(path)
    return Text("text", decode(path.read_bytes()))
