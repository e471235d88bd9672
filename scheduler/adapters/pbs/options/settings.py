"""Reads qsub's options, as they are written in #PBS lines and on its command line."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from scheduler.notation.scripts import BLANKS, look_alike_warning

PREFIX = "#PBS"
# These are the flags of both schedulers, so that each can tell what was meant for the other.
FLAGS_WITH_VALUE = "aAbcCdDeFijJkKlLmMNopPqrRStTuvwW"
FLAGS_WITHOUT = "EfhInVxXz"
NO_SUCH_OPTION = "qsub has no option"

# This matches a comma that is outside quotes and begins another resource.
_NEXT_RESOURCE = re.compile(r""",\s*(?=[A-Za-z][\w-]*(?:=|,|$))(?=(?:[^"']|"[^"]*"|'[^']*')*$)""")


@dataclass(frozen=True)
class Setting:
    """One option, or one resource of a `-l`."""

    key: str  # -q, or walltime
    value: str
    lines: range = range(0)  # from 1; empty on the command line

    @property
    def words(self) -> tuple[str, ...]:
        if not self.key.startswith("-"):
            return ("-l", f"{self.key}={self.value}" if self.value else self.key)
        return (self.key,) if self.key[1] in FLAGS_WITHOUT else (self.key, self.value)

    @property
    def text(self) -> str:
        return " ".join(self.words)


@dataclass(frozen=True)
class Header:
    """The lines of a script before its first command."""

    settings: tuple[Setting, ...]
    mistakes: dict[int, str]  # by line
    length: int


def read_header(lines: Sequence[str]) -> Header:
    """Read the directives. Both schedulers take indented ones, and continue one after a `\\`."""
    settings: list[Setting] = []
    mistakes = {}
    at = 0
    while at < len(lines) and (text := lines[at].lstrip(BLANKS))[:1] in ("", "#"):
        first = at = at + 1
        if not text.startswith(PREFIX):
            continue
        while text.endswith("\\") and at < len(lines):
            text, at = text[:-1] + lines[at], at + 1
        found, mistake = _read_directive(text.removeprefix(PREFIX), range(first, at + 1))
        settings += found
        if message := look_alike_warning(text.partition(" #")[0]) or mistake:
            mistakes[first] = message
    return Header(tuple(settings), mistakes, at)


def read_words(words: Iterable[str], lines: range = range(0)) -> Iterator[Setting | str]:
    """Read options as getopt does. A word that neither scheduler has is yielded as it is."""
    rest = iter(words)
    for word in rest:
        if len(word) < 2 or not word.startswith("-"):
            yield word
            continue
        for at, flag in enumerate(word[1:], start=2):
            if flag in FLAGS_WITHOUT:
                yield Setting(f"-{flag}", "", lines)
                continue
            value = (word[at:] or next(rest, None)) if flag in FLAGS_WITH_VALUE else None
            if value is None:
                yield word
            elif flag == "l":
                for resource in _NEXT_RESOURCE.split(value.rstrip(",")):
                    name, _, amount = resource.partition("=")
                    yield Setting(name, amount, lines) if name[:1].isalpha() else resource
            else:
                yield Setting(f"-{flag}", value, lines)
            break


def _read_directive(text: str, lines: range) -> tuple[list[Setting], str]:
    try:
        words = shlex.split(re.split(r"\s#", text, maxsplit=1)[0])
    except ValueError:
        return [], "This directive has a quote that is not closed."
    found = list(read_words(words, lines))
    settings = [each for each in found if isinstance(each, Setting)]
    strays = [each for each in found if isinstance(each, str)]
    if unknown := [word for word in strays if word.startswith("-")]:
        return settings, f"{NO_SUCH_OPTION} {unknown[0]}, or its value is missing."
    if strays and settings:
        return settings, f"“{strays[0]}” belongs to no option. Remove the space before it."
    return settings, ""
