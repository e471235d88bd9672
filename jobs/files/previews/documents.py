"""Renders Markdown and Jupyter notebooks, with all HTML in them escaped."""

import base64
import json
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import pygments
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from scheduler.model.errors import Refused
from scheduler.workspace.logs import terminal_text
from scheduler.workspace.text_files import read_bytes

MAX_MARKDOWN_BYTES = 1024**2
MAX_NOTEBOOK_BYTES = 20 * 1024**2
MAX_CELLS = 1000
MAX_TEXT_LENGTH = 20_000  # of one cell or output
_markdown = MarkdownIt("js-default")


@dataclass(frozen=True)
class Block:
    kind: str  # markdown, code, output or image
    content: str


def markdown(workspace: Workspace, path: str) -> SafeString:
    data = read_bytes(workspace.folder, path, MAX_MARKDOWN_BYTES)
    return _rendered(data.decode("utf-8-sig", errors="replace"), workspace, path)


def notebook(workspace: Workspace, path: str) -> list[Block]:
    data = read_bytes(workspace.folder, path, MAX_NOTEBOOK_BYTES)
    try:
        return list(_blocks(json.loads(data), workspace, path))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Refused(f"{path} cannot be read as a Jupyter notebook of format 4.") from None


def _rendered(text: str, workspace: Workspace, path: str) -> SafeString:
    """Lead the links and pictures that name other files to those files."""
    tokens = _markdown.parse(non_utf8.readable(text))
    for token in (each for block in tokens for each in block.children or ()):
        for attribute, route in (("href", ""), ("src", "raw/")):
            address = str(token.attrs.get(attribute, ""))
            if address and ":" not in address.partition("/")[0] and address[0] not in "#/":
                named = posixpath.join(posixpath.dirname(path), unquote(urlsplit(address).path))
                token.attrs[attribute] = workspace.link(posixpath.normpath(named), route)
            elif address and route and not address.startswith("data:"):
                # Only its description is shown, since it could be any address of the portal.
                token.type = "text"
    return SafeString(_markdown.renderer.render(tokens, _markdown.options, {}))


def _blocks(document: Any, workspace: Workspace, path: str) -> Iterator[Block]:
    language = str(document.get("metadata", {}).get("language_info", {}).get("name", "python"))
    for cell in document["cells"][:MAX_CELLS]:
        source = _text(cell["source"])
        if cell["cell_type"] == "markdown":
            yield Block("markdown", _rendered(source, workspace, path))
        elif source:
            yield Block("code", _highlighted(source, language))
        yield from map(_output, cell.get("outputs", []))
    if len(document["cells"]) > MAX_CELLS:
        yield Block("output", f"Only the first {MAX_CELLS:,} cells are shown.")


def _output(output: Any) -> Block:
    data = output.get("data", {})
    for kind in ("image/png", "image/jpeg", "image/svg+xml"):
        if picture := "".join(data.get(kind, "")):
            encoded = base64.b64encode(picture.encode()).decode() if "svg" in kind else picture
            return Block("image", f"data:{kind};base64,{non_utf8.readable(encoded)}")
    text = output.get("text") or "\n".join(output.get("traceback", [])) or data.get("text/plain")
    if not text:
        return Block("output", "This output is shown only in Jupyter.")
    return Block("output", terminal_text(_text(text).encode()))


def _text(lines: Any) -> str:
    text = non_utf8.readable("".join(lines))
    return text[:MAX_TEXT_LENGTH] + "…" * (len(text) > MAX_TEXT_LENGTH)


def _highlighted(source: str, language: str) -> str:
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        return source
    return mark_safe(pygments.highlight(source, lexer, HtmlFormatter(nowrap=True)))
