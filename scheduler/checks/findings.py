"""Defines the findings that checks report, and the fixes that they offer when one is certain."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True)
class Edit:
    """A change that replaces one line of a script with any number of lines."""

    line: int  # Lines are counted from 1.
    old: str
    new: tuple[str, ...]  # These lines take its place.


@dataclass(frozen=True)
class Fix:
    """A correction that the user can accept. Only one of the fields after `label` is set."""

    label: str
    edits: tuple[Edit, ...] = ()
    mends_line_ends: bool = False
    make_executable: str = ""  # A path inside the directory in which the job starts.
    # A path that is relative to that directory, is absolute, or begins with ~/.
    make_directory: str = ""
    set_option: tuple[str, str] | None = None  # The name of a JobOptions field, and its new value.

    @property
    def id(self) -> str:
        """A hash that changes with the lines that the fix edits, so a stale fix is not found."""
        return hashlib.sha256(ascii(self).encode()).hexdigest()[:16]


class Kind(Enum):
    """What a finding predicts. The scheduler's dry run can overrule any kind but OTHER."""

    REFUSAL = auto()  # The scheduler cannot read a line.
    LIMIT = auto()  # A queue or an account does not take the job.
    NODES = auto()  # No nodes can run the job.
    LOG_DIRECTORY = auto()  # A log's directory is missing. Some schedulers make it themselves.
    OTHER = auto()


@dataclass(frozen=True)
class Finding:
    """A problem with a job, and the line of its script or the option that causes it."""

    message: str
    line: int | None = None
    option: str | None = None  # The name of the JobOptions field that the finding is about.
    fix: Fix | None = None
    kind: Kind = Kind.OTHER


def line_fix(label: str, lines: Sequence[str], number: int, new: str) -> Fix:
    """Return a fix that replaces the line with this number by `new`."""
    return Fix(label, (Edit(number, lines[number - 1], (new,)),))


def apply_edits(lines: Sequence[str], edits: Sequence[Edit]) -> str:
    """Return the script's text with the edits applied."""
    changed = list(lines)
    for edit in sorted(edits, key=lambda each: each.line, reverse=True):
        changed[edit.line - 1 : edit.line] = edit.new
    return "\n".join(changed)
