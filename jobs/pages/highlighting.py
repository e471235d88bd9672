"""Colours a job script, in which a scheduler's directives are more than comments."""

import re

import pygments
from django.utils.safestring import mark_safe
from pygments.formatters import HtmlFormatter
from pygments.lexer import inherit
from pygments.lexers.shell import BashLexer
from pygments.token import Comment

from scheduler.adapters import ADAPTERS

MOST_COLOURED = 20_000

_PREFIXES = sorted(
    r"[ \t]*".join(map(re.escape, name.split()))
    for name in {adapter.dialect.name for adapter in ADAPTERS.values()}
    if name.startswith("#")
)
# The editor reads it too, as JavaScript.
DIRECTIVE = f"^(?:{'|'.join(_PREFIXES)}).*"


class _JobScriptLexer(BashLexer):
    tokens = {"root": [(DIRECTIVE, Comment.Preproc), inherit]}


def coloured(script: str) -> str:
    """A very long one is left plain, which is quicker."""
    if len(script) > MOST_COLOURED:
        return script
    lexer = _JobScriptLexer(stripnl=False)
    return mark_safe(pygments.highlight(script, lexer, HtmlFormatter(nowrap=True)))
