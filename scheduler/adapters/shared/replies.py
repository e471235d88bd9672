"""What the replies of all schedulers have in common."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import JobRecord, Listing

T = TypeVar("T")

PROGRAM_NOT_STARTED = (126, 127)
LISTING_TIMEOUT_SECONDS = 180
# Longer than the minute or so after which most programs give up and say why at a busy site.
REQUEST_TIMEOUT_SECONDS = 120
USAGE_TIMEOUT_SECONDS = 20
SPOOL_BYTES = 64 * 1024
# By SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGKILL, SIGSEGV, SIGPIPE or SIGTERM, or by a `timeout`.
KILLED = (124, 129, 130, 131, 134, 137, 139, 141, 143)


def in_batches(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """A command line has a greatest length."""
    return (items[start : start + size] for start in range(0, len(items), size))


def listing_of(
    entries: Iterable[T], read: Callable[[T], JobRecord], as_text: Callable[[T], str] = str
) -> Listing:
    """An entry for which `read` raises `ValueError` is skipped, and hides no other."""
    jobs = []
    unreadable = []
    for entry in entries:
        try:
            jobs.append(read(entry))
        except ValueError:
            unreadable.append(as_text(entry))
    return Listing(tuple(jobs), tuple(unreadable))


def joined(listings: Iterable[Listing]) -> Listing:
    parts = list(listings)
    jobs = [job for listing in parts for job in listing.jobs]
    unreadable = tuple(entry for each in parts for entry in each.unreadable)
    has_all = bool(parts) and all(each.has_all_started_tasks for each in parts)
    return Listing(tuple(jobs), unreadable, has_all)


def was_killed(reply: Reply) -> bool:
    return reply.exit_code < 0 or reply.exit_code in KILLED


def did_not_finish(reply: Reply) -> bool:
    return was_killed(reply) or reply.exit_code in PROGRAM_NOT_STARTED


def new_id(reply: Reply, ids: Sequence[str], lost_in_transit: re.Pattern[str]) -> str:
    """What a submit command's reply means, given the ids that were found in it.

    `lost_in_transit` matches the complaints after which the job may have been accepted anyway.
    """
    if reply.exit_code == 0:
        if ids:
            return ids[-1]
        words = reply.all_text[-4000:]
        raise Unreachable(f"The scheduler did not give a job id. {words}".strip())
    if reply.exit_code in PROGRAM_NOT_STARTED and not ids:
        raise Refused(reply.complaint)
    was_silent = not (reply.stdout.strip() or reply.stderr.strip())
    if ids or was_killed(reply) or was_silent or lost_in_transit.search(reply.complaint):
        raise Unreachable(reply.complaint)
    raise Refused(reply.complaint)
