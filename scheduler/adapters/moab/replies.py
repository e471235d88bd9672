"""The ways in which Moab's programs fail, and the lengths of time that they print."""

import re
from datetime import datetime, timedelta

from scheduler.adapters.pbs.values import read_duration
from scheduler.adapters.shared.replies import ErrorPatterns, was_killed
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

ERRORS = ErrorPatterns(
    lost_in_transit=re.compile(
        r"timed out|lost connection|communication error|cannot (send|receive)", re.IGNORECASE
    ),
    not_connected=re.compile(
        r"cannot connect|connection refused|server may not be running", re.IGNORECASE
    ),
    job_gone=re.compile(r"invalid job specified|cannot locate job"),
    lacks_rights=re.compile(r"not authori[sz]ed|permission|not allowed", re.IGNORECASE),
)
# What Moab means by “never” is sometimes printed as some thousands of days.
MAX_SECONDS = 1000 * 86400

_ERROR = re.compile(r"^ERROR:.*", re.MULTILINE)
_CACHE_BANNER = re.compile(r"^-+\nNOTE: +The following information .*\n.*\n-+$", re.MULTILINE)


def no_answer(reply: Reply) -> Unreachable:
    return Unreachable(f"Moab gave no usable answer. {reply.complaint[-1000:]}")


def objection(reply: Reply) -> str:
    """Return why Moab refused, or an empty string if it did not.

    Raise `Unreachable` if Moab was not reached.
    """
    errors = "\n".join(_ERROR.findall(reply.all_text))
    if reply.exit_code == 0 and not errors:
        return ""
    if was_killed(reply) or ERRORS.means_no_answer(reply.complaint):
        raise no_answer(reply)
    return errors or reply.complaint


def text_if_allowed(reply: Reply) -> str:
    """Return the output, or an empty string if the site keeps it from this user."""
    return "" if objection(reply) else _CACHE_BANNER.sub("", reply.text).strip()


def read_seconds(text: str) -> int | None:
    """Read `[-][DD:]HH:MM:SS` as seconds, and INFINITY as None."""
    seconds = read_duration(text.removeprefix("-"))
    if seconds is None or seconds > MAX_SECONDS:
        return None
    return -seconds if text.startswith("-") else seconds


def time_at(offset: str, now: datetime) -> datetime | None:
    """Return the time at an offset from now, since the date beside it has no year or zone.

    The time is rounded to the nearest minute, so that it does not vary with how long the reply
    took.
    """
    if (seconds := read_seconds(offset)) is None:
        return None
    return (now + timedelta(seconds=seconds + 30)).replace(second=0, microsecond=0)
