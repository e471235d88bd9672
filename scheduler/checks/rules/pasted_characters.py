"""Checks a script's commands for curly quotes, long dashes and odd spaces from pasted text."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from scheduler.checks.analysis import shell_parser
from scheduler.checks.findings import Finding, line_fix
from scheduler.notation import typos
from scheduler.notation.typos import DASHES

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_FINDINGS = 50
# In these kinds of syntax node, any character may be intended.
_LITERAL = ("string", "raw_string", "ansi_c_string", "comment", "heredoc_body")
_MISTAKES = {
    # An apostrophe inside a word is intended.
    "a curly quote, which the shell does not take for a quote": (
        r"[\u201c-\u201f]|(?<!\w)[\u2018-\u201b]|(?<=[\u2018\u201a])\u2019"
    ),
    "a long dash where an option needs plain hyphens (- or --)": (
        rf"(?<!\S)(?:-[{DASHES}]|[{DASHES}][{DASHES}-]?)(?=[A-Za-z])"
    ),
    "a no-break space, which does not separate words": r"[\u00a0\u2007\u202f]",
    "an invisible character": r"[\u200b\u2060\ufeff]",
}
_ANY_MISTAKE = re.compile("|".join([*_MISTAKES.values(), r"\u2019(?!\w)"]))
# Word makes an en dash of one hyphen or of two, and programs have both -np and --np.
_UNCERTAIN_DASH = re.compile(r"(?<!\S)\u2013[A-Za-z]{2}")


def check_pasted_characters(root: "Node", lines: Sequence[str]) -> list[Finding]:
    return list(islice(_findings(root, lines), MAX_FINDINGS))


def _findings(root: "Node", lines: Sequence[str]) -> Iterator[Finding]:
    for number, (line, code) in enumerate(
        zip(lines, _mask_literals(root, lines), strict=False), start=1
    ):
        if code.isascii():
            continue
        if found := [what for what, pattern in _MISTAKES.items() if re.search(pattern, code)]:
            mended = _corrected_line(line, code)
            fix = line_fix("Use plain characters", lines, number, mended) if mended else None
            yield Finding(f"This line has {', and '.join(found)}.", number, fix=fix)


def _mask_literals(root: "Node", lines: Sequence[str]) -> list[str]:
    """Return the parsed lines, with a dot for each character of a string or a comment."""
    source = "\n".join(lines).encode(errors="replace")[: root.end_byte]
    pieces, done = [], 0
    for node in shell_parser.outermost(root, *_LITERAL):
        pieces.append(source[done : node.start_byte].decode(errors="replace"))
        pieces.append(re.sub(".", ".", shell_parser.text_of(node)))
        done = node.end_byte
    return "".join([*pieces, source[done:].decode(errors="replace")]).split("\n")


def _corrected_line(line: str, code: str) -> str:
    """Return the line with plain characters, or "" if the right ones are not certain."""
    if _UNCERTAIN_DASH.search(code):
        return ""
    for match in reversed(list(_ANY_MISTAKE.finditer(code))):
        is_long_option = match[0] == "\u2014" and re.match(r"\w[\w-]", code[match.end() :])
        new = "--" if is_long_option else typos.plain(match[0])
        line = line[: match.start()] + new + line[match.end() :]
    root = shell_parser.parse(line)
    has_open_quote = root is None or any(
        re.search("[\"']", code) for code in _mask_literals(root, [line])
    )
    return "" if has_open_quote else line
