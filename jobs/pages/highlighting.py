"""Highlights a job script, showing a scheduler's directives differently from other comments."""

import re

import pygments
from django.utils.safestring import mark_safe
from pygments.formatters import HtmlFormatter
from pygments.lexer import inherit
from pygments.lexers.shell import BashLexer
from pygments.token import Comment

from scheduler.adapters import ADAPTERS

MAX_HIGHLIGHTED_CHARACTERS = 20_000

_PREFIXES = sorted(
    r"[ \t]*".join(map(re.escape, name.split()))
    for name in {adapter.dialect.name for adapter in ADAPTERS.values()}
    if name.startswith("#")
)
# The editor uses this pattern too, so it must also be valid in JavaScript.
DIRECTIVE = f"^(?:{'|'.join(_PREFIXES)}).*"


class _JobScriptLexer(BashLexer):
    tokens = {"root": [(DIRECTIVE, Comment.Preproc), inherit]}


def highlight(script: str) -> str:
    """Return the script as highlighted HTML, or unchanged if it is too long to do so quickly."""
    if len(script) > MAX_HIGHLIGHTED_CHARACTERS:
        return script
    lexer = _JobScriptLexer(stripnl=False)
    return mark_safe(pygments.highlight(script, lexer, HtmlFormatter(nowrap=True)))
