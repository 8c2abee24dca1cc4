"""Reads documents and images by page. Each kind's library is imported only for a file of that kind."""

from typing import Any, Literal

Reason = Literal["encrypted", "damaged", "too_large", "unknown_kind", "no_such_page", "no_picture"]


class RefusalError(Exception):
    """The runtime has the words for each reason."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        self.reason, self.detail = reason, detail


class Document:
    kind: str
    page_count: int

    def page(self, index: int) -> dict[str, Any]:
        raise NotImplementedError

    def picture(self, index: int) -> str:
        """A PNG in base64."""
        raise RefusalError("no_picture")
