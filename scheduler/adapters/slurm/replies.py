"""The tables that Slurm's programs print, and the ways in which the programs fail."""

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from scheduler.adapters.shared.replies import ErrorPatterns
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

PLAIN_SEPARATOR = "\x1f"
CUT_OFF = "Slurm's answer was cut off before its end."
UNCONFIGURED = (
    "Slurm's programs are installed, but find no slurm.conf. Set SLURM_CONF in the cluster's "
    "env, or name a login node as its host."
)
USES_SLURMDBD = re.compile(r"^AccountingStorageType\s*=.*slurmdbd", re.MULTILINE)

ERRORS = ErrorPatterns(
    lost_in_transit=re.compile(
        r"timed out|zero bytes were transmitted|(send|receive|shutdown) failure|connection reset"
        r"|broken pipe|unexpected message|insane message length|protocol authentication error"
        r"|transport endpoint",
        re.IGNORECASE,
    ),
    not_connected=re.compile(
        r"unable to contact slurm controller|could not establish a configuration"
        r"|connection refused",
        re.IGNORECASE,
    ),
    job_gone=re.compile(r"Invalid job id specified|already completing or completed|finished"),
    lacks_rights=re.compile(r"permission denied|Invalid user id|not permitted", re.IGNORECASE),
)

_NO_ACCOUNTING = re.compile(r"accounting storage is disabled|not running a supported \w+ plugin")
_ERROR = re.compile(r"\b(error|fatal):")
# These errors are certainly about the request, and not about the site's configuration.
_ABOUT_THE_REQUEST = re.compile(
    r"slurm_\w+ error:|Kill job error|Invalid field requested|steps (running )?for"
    r"|Too wide of a date range|Query result exceeds"
)
_END_OF_ROW = re.compile(r"(?:--Format=.*:|--delimiter=)(.+)")
_CLUSTER_HEADING = re.compile(r"^CLUSTER: \S+$", re.MULTILINE)


class Ask(Protocol):
    """A function that runs one of Slurm's programs."""

    def __call__(
        self, program: str, *arguments: str, timeout: float = ..., env: Mapping[str, str] = ...
    ) -> Reply: ...


def errors_in(reply: Reply) -> list[str]:
    return [line for line in reply.error_text.splitlines() if _ERROR.search(line)]


def has_unknown_errors(reply: Reply) -> bool:
    """Tell whether the reply has an error that may be a mere remark on slurm.conf."""
    if ERRORS.means_no_answer(reply.error_text):
        return False
    return not all(map(_ABOUT_THE_REQUEST.search, errors_in(reply)))


def has_text_after_table(reply: Reply, arguments: Sequence[str]) -> bool:
    """Tell whether a `Table` was asked for, and something follows its last row or stands alone."""
    ends = (match[1] for each in arguments if (match := _END_OF_ROW.fullmatch(each)))
    return any(_is_text(_after_last(end, reply.stdout)) for end in ends)


def has_no_accounting(reply: Reply) -> bool:
    return bool(_NO_ACCOUNTING.search(reply.error_text))


def checked_text(reply: Reply) -> str:
    """Return the output of a query, or raise `Unreachable`."""
    check(reply)
    return reply.text


def check(reply: Reply) -> None:
    """Raise `Unreachable` if a query has failed, which it can with exit code 0."""
    if reply.exit_code != 0 or errors_in(reply):
        words = reply.complaint
        is_unconfigured = "Could not establish a configuration source" in words
        raise Unreachable(f"{UNCONFIGURED}\n{words}" if is_unconfigured else words)


class Table:
    """The columns and separators of one reply.

    Slurm prints names unescaped, newlines included, so no fixed separator is safe. If the first
    `plain` columns hold no text of a user's, one fixed byte separates those, which halves the size
    of a long queue.
    """

    def __init__(self, columns: Sequence[str], plain: int = 1) -> None:
        self.columns = columns
        # squeue and sinfo would take a leading digit for a width.
        self.separator = f"~{secrets.token_hex(4)}"
        self.terminator = f"^{secrets.token_hex(4)}"
        self.endings = [PLAIN_SEPARATOR] * (plain - 1) + [self.separator] * (len(columns) - plain)
        self.endings.append(self.terminator)

    @property
    def format_argument(self) -> str:
        """Return the argument that makes squeue or sinfo print this table."""
        return "--Format=" + ",".join(map(":".join, zip(self.columns, self.endings, strict=True)))

    @property
    def sacct_arguments(self) -> tuple[str, ...]:
        layout = (f"--delimiter={self.separator}", f"--format={','.join(self.columns)}")
        return ("--noheader", "--noconvert", "--parsable", *layout)

    def rows(self, reply: Reply) -> Iterator[list[str]]:
        """Return the rows that squeue or sinfo printed, or raise `Unreachable`."""
        return (self.fields(reply.stdout[start:end]) for start, end in self.spans(reply))

    def spans(self, reply: Reply) -> Iterator[tuple[int, int]]:
        """Return where each row starts and ends in the output, or raise `Unreachable`."""
        check(reply)
        if _is_text(_after_last(self.terminator, reply.stdout)):
            raise Unreachable(CUT_OFF)
        return _spans(reply.stdout, self.terminator.encode())

    def fields(self, row: bytes) -> list[str]:
        """Split one row. An odd row may have too few or many fields."""
        plain, *others = row.decode(errors="replace").split(self.separator)
        return _without_heading(plain.split(PLAIN_SEPARATOR) + others)

    def delimited_rows(self, text: str) -> Iterator[list[str]]:
        """Return the rows of `sacct --parsable`, which has no terminator but ends every field."""
        *fields, rest = text.split(self.separator)
        width = len(self.columns)
        if rest.strip() or len(fields) % width:
            raise Unreachable(CUT_OFF)
        starts = range(0, len(fields), width)
        return (_without_heading(fields[start : start + width]) for start in starts)


def _spans(output: bytes, terminator: bytes) -> Iterator[tuple[int, int]]:
    start = 0
    while (end := output.find(terminator, start)) >= 0:
        yield start, end
        start = end + len(terminator)


def _after_last(ending: str, output: bytes) -> str:
    """Return what follows the last `ending`, or all if there is none, without copying the rest."""
    at = output.rfind(ending.encode())
    return output[at + len(ending) if at >= 0 else 0 :].decode(errors="replace")


def _is_text(rest: str) -> bool:
    return bool(_CLUSTER_HEADING.sub("", rest).strip())


def _without_heading(row: list[str]) -> list[str]:
    """Drop the newline before a row, and whatever a site's wrapper printed above it."""
    row[0] = row[0].rpartition("\n")[2]
    return row
