"""What a check finds, and the fix where one is certain."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True)
class Edit:
    line: int  # from 1
    old: str
    new: tuple[str, ...]  # the lines that take its place


@dataclass(frozen=True)
class Fix:
    """Does one of the things below."""

    label: str
    edits: tuple[Edit, ...] = ()
    mends_line_ends: bool = False
    make_executable: str = ""  # a path within the directory in which the job starts
    make_directory: str = ""  # relative to that directory, absolute, or beginning with ~/
    set_option: tuple[str, str] | None = None  # a JobOptions field, and its value

    @property
    def id(self) -> str:
        """It changes with the lines that the fix touches, so a stale one matches nothing."""
        return hashlib.sha256(ascii(self).encode()).hexdigest()[:16]


class Kind(Enum):
    """What a finding foretells. On all but the last, a scheduler's dry run has the last word."""

    REFUSAL = auto()  # the scheduler cannot read a line
    LIMIT = auto()  # a queue or an account does not take the job
    NODES = auto()  # no nodes can run it
    LOG_DIRECTORY = auto()  # one is missing, which some schedulers make themselves
    OTHER = auto()


@dataclass(frozen=True)
class Finding:
    message: str
    line: int | None = None
    option: str | None = None  # the JobOptions field that it concerns
    fix: Fix | None = None
    kind: Kind = Kind.OTHER


def rewrite(label: str, lines: Sequence[str], number: int, new: str) -> Fix:
    return Fix(label, (Edit(number, lines[number - 1], (new,)),))


def edited(lines: Sequence[str], edits: Sequence[Edit]) -> str:
    changed = list(lines)
    for edit in sorted(edits, key=lambda each: each.line, reverse=True):
        changed[edit.line - 1 : edit.line] = edit.new
    return "\n".join(changed)
