"""Chooses from a file's name how it is shown."""

from enum import StrEnum

from scheduler.file_agent.remote import archives


class Preview(StrEnum):
    """Each has the template templates/files/previews/VALUE.html."""

    IMAGE = "image"
    VIDEO = "video"
    PDF = "pdf"
    REPORT = "report"
    MARKDOWN = "markdown"
    NOTEBOOK = "notebook"
    TABLE = "table"
    ARCHIVE = "archive"
    EDITOR = "editor"
    TEXT = "text"


SUFFIXES = {
    Preview.IMAGE: (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".bmp", ".avif"),
    Preview.VIDEO: (".mp4", ".m4v", ".webm", ".mov", ".ogv"),
    Preview.PDF: (".pdf",),
    Preview.REPORT: (".html", ".htm"),
    Preview.MARKDOWN: (".md", ".markdown"),
    Preview.NOTEBOOK: (".ipynb",),
    Preview.TABLE: (".csv", ".tsv", ".csv.gz", ".tsv.gz"),
    Preview.ARCHIVE: archives.SUFFIXES,
}
ICONS = {
    Preview.IMAGE: "photo",
    Preview.VIDEO: "film",
    Preview.NOTEBOOK: "book-open",
    Preview.TABLE: "table-cells",
    Preview.ARCHIVE: "archive-box",
}
_BINARY = (Preview.IMAGE, Preview.VIDEO, Preview.PDF, Preview.ARCHIVE)


def of_name(name: str) -> Preview | None:
    return next((kind for kind, ends in SUFFIXES.items() if name.lower().endswith(ends)), None)


def choices_for(name: str) -> list[Preview]:
    """Return the ways to show the file, starting with the usual one."""
    own = of_name(name)
    if own in _BINARY and not name.lower().endswith(".svg"):
        return [own]
    editor = None if name.lower().endswith(".gz") else Preview.EDITOR
    return [each for each in (own, editor, Preview.TEXT) if each]
