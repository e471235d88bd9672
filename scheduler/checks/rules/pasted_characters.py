"""Curly quotes, long dashes and odd spaces in a script's commands."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from scheduler.checks.analysis import shell_parser
from scheduler.checks.findings import Finding, rewrite
from scheduler.notation import typos
from scheduler.notation.typos import DASHES

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_FINDINGS = 50
# In these, any character may be meant.
_LITERAL = ("string", "raw_string", "ansi_c_string", "comment", "heredoc_body")
_MISTAKES = {
    # An apostrophe within a word is meant.
    "a curly quote, which the shell does not take for a quote": (
        r"[\u201c-\u201f]|(?<!\w)[\u2018-\u201b]|(?<=[\u2018\u201a])\u2019"
    ),
    "a long dash where an option needs plain hyphens (- or --)": (
        rf"(?<!\S)(?:-[{DASHES}]|[{DASHES}][{DASHES}-]?)(?=[A-Za-z])"
    ),
    "a no-break space, which does not separate words": r"[\u00a0\u2007\u202f]",
    "an invisible character": r"[\u200b\u2060\ufeff]",
}
_ANY = re.compile("|".join([*_MISTAKES.values(), r"\u2019(?!\w)"]))
# Word makes an en dash of one hyphen or of two, and programs have both -np and --np.
_UNCERTAIN_DASH = re.compile(r"(?<!\S)\u2013[A-Za-z]{2}")


def check_pasted(root: "Node", lines: Sequence[str]) -> list[Finding]:
    return list(islice(_findings(root, lines), MOST_FINDINGS))


def _findings(root: "Node", lines: Sequence[str]) -> Iterator[Finding]:
    for number, (line, code) in enumerate(zip(lines, _code(root, lines), strict=False), start=1):
        if code.isascii():
            continue
        if found := [what for what, pattern in _MISTAKES.items() if re.search(pattern, code)]:
            mended = _mended(line, code)
            fix = rewrite("Use plain characters", lines, number, mended) if mended else None
            yield Finding(f"This line has {', and '.join(found)}.", number, fix=fix)


def _code(root: "Node", lines: Sequence[str]) -> list[str]:
    """The lines that were parsed, with a dot for each character of a string or comment."""
    source = "\n".join(lines).encode(errors="replace")[: root.end_byte]
    pieces, done = [], 0
    for node in shell_parser.outermost(root, *_LITERAL):
        pieces.append(source[done : node.start_byte].decode(errors="replace"))
        pieces.append(re.sub(".", ".", shell_parser.text_of(node)))
        done = node.end_byte
    return "".join([*pieces, source[done:].decode(errors="replace")]).split("\n")


def _mended(line: str, code: str) -> str:
    """Empty if it is not certain."""
    if _UNCERTAIN_DASH.search(code):
        return ""
    for match in reversed(list(_ANY.finditer(code))):
        is_long_option = match[0] == "\u2014" and re.match(r"\w[\w-]", code[match.end() :])
        new = "--" if is_long_option else typos.plain(match[0])
        line = line[: match.start()] + new + line[match.end() :]
    root = shell_parser.parse(line)
    has_open_quote = root is None or any(re.search("[\"']", code) for code in _code(root, [line]))
    return "" if has_open_quote else line
