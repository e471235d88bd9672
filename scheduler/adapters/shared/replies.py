"""How every adapter tells an answer from a failure, and builds a listing from the answer."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from scheduler.model.commands import Reply
from scheduler.model.controls import Refusal
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import JobRecord, Listing

T = TypeVar("T")

LISTING_TIMEOUT_SECONDS = 180
# This is longer than the minute or so after which most programs give up at a busy site and say why.
REQUEST_TIMEOUT_SECONDS = 120
USAGE_TIMEOUT_SECONDS = 20
SPOOL_BYTES = 64 * 1024

PROGRAM_NOT_STARTED = (126, 127)
# The exit codes after `timeout`, SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGKILL, SIGSEGV, SIGPIPE and
# SIGTERM.
KILLED = (124, 129, 130, 131, 134, 137, 139, 141, 143)

_NOTHING = re.compile(r"\A(?!)")


@dataclass(frozen=True, kw_only=True)
class ErrorPatterns:
    """The words in which one scheduler's programs report each kind of failure."""

    # No answer came back, so the request may have been carried out all the same.
    lost_in_transit: re.Pattern[str]
    # The request certainly never reached the scheduler.
    not_connected: re.Pattern[str] = _NOTHING
    # With these words on standard error, a query has failed even if its exit code is 0.
    failed_query: re.Pattern[str] = _NOTHING
    # The job has ended or is unknown, so there is nothing left to stop.
    job_gone: re.Pattern[str] = _NOTHING
    # An operator, or the job's owner, would have been allowed to do it.
    lacks_rights: re.Pattern[str] = _NOTHING

    def means_no_answer(self, words: str) -> bool:
        """Tell whether a program's words say that the scheduler did not answer it."""
        return bool(self.lost_in_transit.search(words) or self.not_connected.search(words))

    def refusal(self, words: str) -> Refusal:
        """Return the refusal of an order in these words, noting whether the user lacks rights."""
        return Refusal(words, lacks_rights=bool(self.lacks_rights.search(words)))

    def checked_text(self, reply: Reply) -> str:
        """Return the output of a query, or raise `Unreachable` if the query failed."""
        if reply.exit_code != 0 or self.failed_query.search(reply.error_text):
            raise Unreachable(reply.complaint)
        return reply.text

    def submitted_id(self, reply: Reply, ids: Sequence[str]) -> str:
        """Return the new job's id, given a submit command's reply and the ids found in it.

        Raise `Refused` only if the job was certainly not accepted, and otherwise `Unreachable`.
        """
        if reply.exit_code == 0:
            if ids:
                return ids[-1]
            words = reply.all_text[-4000:]
            raise Unreachable(f"The scheduler did not give a job id. {words}".strip())
        if reply.exit_code in PROGRAM_NOT_STARTED and not ids:
            raise Refused(reply.complaint)
        was_silent = not (reply.stdout.strip() or reply.stderr.strip())
        if ids or was_killed(reply) or was_silent or self.lost_in_transit.search(reply.complaint):
            raise Unreachable(reply.complaint)
        raise Refused(reply.complaint)


def was_killed(reply: Reply) -> bool:
    return reply.exit_code < 0 or reply.exit_code in KILLED


def did_not_finish(reply: Reply) -> bool:
    return was_killed(reply) or reply.exit_code in PROGRAM_NOT_STARTED


def listing_of(
    entries: Iterable[T], read: Callable[[T], JobRecord], as_text: Callable[[T], str] = str
) -> Listing:
    """Read each entry as a job. If `read` raises `ValueError`, note that entry as unreadable."""
    jobs = []
    unreadable = []
    for entry in entries:
        try:
            jobs.append(read(entry))
        except ValueError:
            unreadable.append(as_text(entry))
    return Listing(tuple(jobs), tuple(unreadable))


def joined(listings: Iterable[Listing]) -> Listing:
    """Join the listings of several batches into one."""
    parts = list(listings)
    jobs = [job for listing in parts for job in listing.jobs]
    unreadable = tuple(entry for each in parts for entry in each.unreadable)
    has_all = bool(parts) and all(each.has_all_started_tasks for each in parts)
    return Listing(tuple(jobs), unreadable, has_all)
