"""Reads why a job waits and when it may start, from checkjob and showstart."""

import re
from collections.abc import Mapping
from datetime import datetime

from scheduler.adapters.moab.replies import time_at
from scheduler.adapters.moab.showq import BLOCKED, Entry, number_of

MAX_CHECKED_JOBS = 10
SELF_EXPLAINING = ("Hold", "UserHold", "SystemHold")

# These are in order of preference. A message goes on until a blank line or the next label.
_REASONS = (
    re.compile(r"^Holds: +(.+)", re.MULTILINE),
    re.compile(r"^BLOCK MSG: +(.+(?:\n[ )].*)*)", re.MULTILINE),
    re.compile(r"^NOTE: +(job violates .+(?:\n[ )].*)*)", re.MULTILINE),
)
_PASSING = re.compile(r"\((?:Req|R): [^()]*\)|\(recorded at [^()]*\)|^\w+:(?=job )|\bjob [0-9]\S* ")
_START = re.compile(r"^(?:Estimated .*?|Earliest )start in +(\S+)", re.MULTILINE)


def to_check(queue: Mapping[str, Entry]) -> dict[str, Entry]:
    """Choose one entry, by job number, of each of the oldest jobs blocked with no reason given.

    The choice depends only on Moab's whole queue. So every poll and look-up asks about the same
    jobs, and none loses its reason to a newer one.
    """
    unexplained = sorted(
        (int(number_of(short_id)), short_id)
        for short_id, entry in queue.items()
        if entry.section == BLOCKED
        and not entry.get("BlockReason")
        and entry.get("State") not in SELF_EXPLAINING
    )
    chosen: dict[str, Entry] = {}
    for _, short_id in unexplained:
        if len(chosen) == MAX_CHECKED_JOBS:
            break
        chosen.setdefault(number_of(short_id), queue[short_id])
    return chosen


def read_reason(text: str) -> str:
    found = (match[1] for pattern in _REASONS if (match := pattern.search(text)))
    return without_changing_parts(next(found, ""))


def without_changing_parts(reason: str) -> str:
    """Drop from a reason what is in use just now, and the id, which differs within an array."""
    return " ".join(_PASSING.sub("", reason).split()).replace(" )", ")")


def read_start(text: str, now: datetime) -> datetime | None:
    match = _START.search(text)
    return time_at(match[1], now) if match else None
