"""Reads the parts of a job script that are the same for every scheduler."""

import re
from collections.abc import Iterator, Sequence

from scheduler.model.requests import ScriptWarning

BLANKS = " \t\r\v\f"  # The white space of C's isspace, which excludes the no-break space.
# Word processors and web pages put these in place of what was typed.
LOOK_ALIKES = (
    (re.compile("[\u2018-\u201f]"), 'a curly quote. Replace it with a straight one (")'),
    (re.compile("[\u2010-\u2015\u2212]"), "a long dash. Replace it with plain hyphens (- or --)"),
    (re.compile("[\u00a0\u2007\u202f]"), "a no-break space. Replace it with a plain space"),
    (re.compile("[\u200b\u2060\ufeff]"), "an invisible character. Type the line again"),
)
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?\s*["'\\]?([A-Za-z_][\w.-]*)""")


def lines_of(text: str) -> list[str]:
    """Return the script's lines, without a byte-order mark or Windows line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")


def interpreter_words(first_line: str) -> list[str]:
    """Split a #! line as the kernel does, so that all after the program is one argument."""
    return first_line[2:].strip().split(maxsplit=1) if first_line.startswith("#!") else []


def look_alike_warning(text: str) -> str:
    """Return a warning about pasted characters in a directive, or "" if it has none."""
    found = [advice for pattern, advice in LOOK_ALIKES if pattern.search(text)]
    return " ".join(f"This directive has {advice}." for advice in found)


def header_length(lines: Sequence[str]) -> int:
    """Return the number of lines that come before the first command."""
    commands = (at for at, line in enumerate(lines) if line.lstrip(BLANKS)[:1] not in ("", "#"))
    return next(commands, len(lines))


def outside_here_documents(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that is outside a here-document.

    A script that submits other jobs has their directives in here-documents.
    """
    last_seen = {line.strip(): number for number, line in enumerate(lines, start=1)}
    document_end = None
    for number, line in enumerate(lines, start=1):
        stripped = line.strip()
        if document_end:
            if stripped == document_end:
                document_end = None
            continue
        yield number, line
        if "<<" in line and stripped[0] != "#" and (match := _HERE_DOCUMENT.search(line)):
            # If no later line ends the document, the << is a shift, as in $((1 << bits)).
            document_end = match[1] if last_seen.get(match[1], 0) > number else None


def comments(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Return the number and the text of each comment line outside here-documents."""
    return (each for each in outside_here_documents(lines) if each[1].lstrip().startswith("#"))


def ignored_directives(lines: Sequence[str], prefix: str) -> Iterator[ScriptWarning]:
    """Yield a warning for each directive that is indented or is below the first command.

    Use this for schedulers that ignore such directives.
    """
    length = header_length(lines)
    for number, line in comments(lines):
        if line.strip().startswith(prefix) and number > length:
            yield ScriptWarning(
                number,
                "This directive is ignored because it is below the first command, "
                f"on line {length + 1}. Move it above that line.",
            )
        elif line.strip().startswith(prefix) and not line.startswith(prefix):
            yield ScriptWarning(
                number, "This directive is ignored because it is indented. Remove the spaces."
            )


def bash_script(directives: Sequence[str], body: str) -> str:
    return "\n".join(["#!/bin/bash", *directives, "", body.strip("\n"), ""])
