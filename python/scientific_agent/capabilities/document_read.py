"""Writes a document's pages, or one of them as a picture, to `outputs/document.json`."""

import json
from pathlib import Path
from typing import Any

from scientific_agent import read_arguments
from scientific_agent.documents import RefusalError
from scientific_agent.documents.kinds import open_document


def read(first_page: int, most_pages: int | None) -> dict[str, Any]:
    """With no `most_pages`, a picture is asked for."""
    document = open_document(Path("inputs/document"))
    if not 1 <= first_page <= document.page_count:
        raise RefusalError("no_such_page", str(document.page_count))
    described = {"kind": document.kind, "page_count": document.page_count}
    if most_pages is None or document.kind == "image":
        return described | {"picture": document.picture(first_page - 1)}
    indices = range(first_page - 1, document.page_count)[:most_pages]
    return described | {"pages": [{"number": index + 1} | document.page(index) for index in indices]}


def main() -> None:
    answer: dict[str, Any]
    try:
        answer = {"document": read(**read_arguments())}
    except RefusalError as refusal:
        answer = {"refusal": {"reason": refusal.reason, "detail": refusal.detail}}
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        # Each library has many ways to fail on a damaged file.
        answer = {"refusal": {"reason": "damaged", "detail": str(error)}}
    Path("outputs/document.json").write_bytes(json.dumps(answer, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main()
