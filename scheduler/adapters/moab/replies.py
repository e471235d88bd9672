"""What the replies of Moab's programs have in common: ways to fail, and lengths of time."""

import re
from datetime import datetime, timedelta

from scheduler.adapters.pbs.values import read_duration
from scheduler.adapters.shared.replies import was_killed
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

UNKNOWN_JOB = re.compile(r"invalid job specified|cannot locate job")
# What Moab means by “never” is sometimes printed as some thousands of days.
LONGEST_SECONDS = 1000 * 86400

_ERROR = re.compile(r"^ERROR:.*", re.MULTILINE)
_NO_ANSWER = re.compile(
    r"timed out|cannot connect|connection refused|lost connection|communication error"
    r"|cannot (send|receive)|server may not be running",
    re.IGNORECASE,
)
_CACHE_BANNER = re.compile(r"^-+\nNOTE: +The following information .*\n.*\n-+$", re.MULTILINE)


def no_answer(reply: Reply) -> Unreachable:
    return Unreachable(f"Moab gave no usable answer. {reply.complaint[-1000:]}")


def objection(reply: Reply) -> str:
    """Why Moab would not answer; empty if it did. Raises `Unreachable` if it was not reached."""
    errors = "\n".join(_ERROR.findall(reply.all_text))
    if reply.exit_code == 0 and not errors:
        return ""
    if was_killed(reply) or _NO_ANSWER.search(reply.complaint):
        raise no_answer(reply)
    return errors or reply.complaint


def text_if_allowed(reply: Reply) -> str:
    """Empty where the site keeps the command, or this job, from the user."""
    return "" if objection(reply) else _CACHE_BANNER.sub("", reply.text).strip()


def read_seconds(text: str) -> int | None:
    """`[-][DD:]HH:MM:SS`. None for INFINITY."""
    seconds = read_duration(text.removeprefix("-"))
    if seconds is None or seconds > LONGEST_SECONDS:
        return None
    return -seconds if text.startswith("-") else seconds


def time_at(offset: str, now: datetime) -> datetime | None:
    """The date that Moab prints beside an offset has neither year nor zone.

    To the nearest minute, so that it does not vary with how long the reply took.
    """
    if (seconds := read_seconds(offset)) is None:
        return None
    return (now + timedelta(seconds=seconds + 30)).replace(second=0, microsecond=0)
