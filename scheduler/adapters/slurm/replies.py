"""The tables that Slurm's programs print, and the ways in which the programs fail."""

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from scheduler.adapters.shared.replies import ErrorPatterns
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

CUT_OFF = "Slurm's answer was cut off before its end."
UNCONFIGURED = (
    "Slurm's programs are installed, but find no slurm.conf. Set SLURM_CONF in the cluster's "
    "env, or name a login node as its host."
)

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
    return any(_is_text(reply.text.rpartition(end)[2]) for end in ends)


def has_no_accounting(reply: Reply) -> bool:
    return bool(_NO_ACCOUNTING.search(reply.error_text))


def checked_text(reply: Reply) -> str:
    """Return the output of a query, or raise `Unreachable`. A query can fail with exit code 0."""
    if reply.exit_code != 0 or errors_in(reply):
        words = reply.complaint
        is_unconfigured = "Could not establish a configuration source" in words
        raise Unreachable(f"{UNCONFIGURED}\n{words}" if is_unconfigured else words)
    return reply.text


class Table:
    """The columns and separators of one reply.

    Slurm prints names unescaped, newlines included, so no fixed separator is safe.
    """

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        # squeue and sinfo would take a leading digit for a width.
        self.separator = f"~{secrets.token_hex(4)}"
        self.terminator = f"^{secrets.token_hex(4)}"

    @property
    def format_argument(self) -> str:
        """Return the argument that makes squeue or sinfo print this table."""
        *others, last = self.columns
        fields = [f"{column}:{self.separator}" for column in others]
        return "--Format=" + ",".join([*fields, f"{last}:{self.terminator}"])

    @property
    def sacct_arguments(self) -> tuple[str, ...]:
        layout = (f"--delimiter={self.separator}", f"--format={','.join(self.columns)}")
        return ("--noheader", "--noconvert", "--parsable", *layout)

    def rows(self, text: str) -> Iterator[list[str]]:
        """Return the rows that squeue or sinfo printed.

        An odd row may have too few or many fields.
        """
        if _is_text(text.rpartition(self.terminator)[2]):
            raise Unreachable(CUT_OFF)
        return (_without_heading(entry.split(self.separator)) for entry in self._entries(text))

    def _entries(self, text: str) -> Iterator[str]:
        """Yield the rows one at a time, as `split` would hold a second copy of a long queue."""
        start = 0
        while (end := text.find(self.terminator, start)) >= 0:
            yield text[start:end]
            start = end + len(self.terminator)

    def delimited_rows(self, text: str) -> Iterator[list[str]]:
        """Return the rows of `sacct --parsable`, which has no terminator but ends every field."""
        *fields, rest = text.split(self.separator)
        width = len(self.columns)
        if rest.strip() or len(fields) % width:
            raise Unreachable(CUT_OFF)
        starts = range(0, len(fields), width)
        return (_without_heading(fields[start : start + width]) for start in starts)


def _is_text(rest: str) -> bool:
    return bool(_CLUSTER_HEADING.sub("", rest).strip())


def _without_heading(row: list[str]) -> list[str]:
    """Drop the newline before a row, and whatever a site's wrapper printed above it."""
    row[0] = row[0].rpartition("\n")[2]
    return row
