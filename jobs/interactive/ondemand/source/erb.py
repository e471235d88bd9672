"""Splits an ERB file into its text and its tags of Ruby."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from jobs.interactive.ondemand.source.app_directory import File
from scheduler.model.errors import TooLarge

MAX_TAGS = 2000

_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|#.*""")
_OPENS_BLOCK = re.compile(
    r"(?m)(?:^|[;=(])[ \t]*(?:if|unless|case|begin|def|class|module)\b"
    r"|(?:^|;)[ \t]*(?:while|until|for)\b[^\n;]*|(?<![.:])\bdo\b(?!:)|\{"
)
_CLOSES_BLOCK = re.compile(r"(?<![.:])\bend\b(?!:)|\}")


class Kind(Enum):
    CODE = auto()
    OUTPUT = auto()
    COMMENT = auto()


@dataclass(frozen=True)
class Text:
    text: str
    line: int


@dataclass(frozen=True)
class Tag:
    kind: Kind
    code: str
    line: int
    raw: str  # This includes the indentation and the line end that `<%-` and `-%>` remove.

    @property
    def depth_change(self) -> int:
        """How many blocks of Ruby the tag opens, less those that it closes."""
        code = "" if self.kind is Kind.COMMENT else _STRING_OR_COMMENT.sub("", self.code)
        return len(_OPENS_BLOCK.findall(code)) - len(_CLOSES_BLOCK.findall(code))


def split(file: File) -> list[Text | Tag]:
    """Return the file's parts. As in OnDemand, only a file named *.erb has tags."""
    source = file.text()
    if not file.name.endswith(".erb"):
        return [Text(source, 1)]
    if source.count("<%") > MAX_TAGS:
        raise TooLarge(f"{file.shown} has more than {MAX_TAGS:,} tags of Ruby.")
    parts: list[Text | Tag] = []
    at, line = 0, 1
    while (start := source.find("<%", at)) >= 0:
        if source.startswith("<%%", start):
            parts.append(Text(source[at : start + 2], line))
            end = start + 3
        else:
            start, end, kind, code = _tag_at(source, start)
            parts.append(Text(source[at:start], line))
            parts.append(Tag(kind, code, line + source.count("\n", at, start), source[start:end]))
        at, line = end, line + source.count("\n", at, end)
    return [*parts, Text(source[at:], line)]


def _tag_at(source: str, start: int) -> tuple[int, int, Kind, str]:
    close = source.find("%>", start + 2)
    if close < 0:
        return start, len(source), Kind.CODE, source[start:]
    code, end = source[start + 2 : close], close + 2
    if code.endswith("-"):
        code = code[:-1]
        end += source.startswith("\n", end)
    line_start = source.rfind("\n", 0, start) + 1
    if code.startswith("-") and not source[line_start:start].strip(" \t"):
        start = line_start
    kind = {"=": Kind.OUTPUT, "#": Kind.COMMENT}.get(code[:1], Kind.CODE)
    return start, end, kind, (code[1:] if code[:1] in ("=", "#", "-") else code).strip()
