"""Reads finished steps from LoadLeveler's history file, which a site may keep from its users."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.loadleveler import replies, values
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.loadleveler.listing import llq
from scheduler.adapters.loadleveler.replies import field
from scheduler.adapters.shared.capabilities.history import PAST_JOBS_TIMEOUT_SECONDS
from scheduler.adapters.shared.replies import listing_of, was_killed
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.model.records import Facts, JobRecord, Listing

_JOB = re.compile(r"^=+ Job .* =+ *$", re.MULTILINE)
_STEP = re.compile(r"^(?= *Job Step Id:)", re.MULTILINE)
_TOTAL = re.compile(r"^ *TOTAL +([0-9]+) +([0-9]+) +(\S+)", re.MULTILINE)
_NONE_TO_READ = re.compile(
    r"history|permission denied|cannot open|no such file|no .*(data|records?|jobs?)\b|not found",
    re.IGNORECASE,
)


def sections_of(reply: Reply) -> list[tuple[str, str]]:
    """Return each step's id in `llsummary -l`, with its lines followed by those of its job."""
    found = []
    for job in _JOB.split(llq.without_environment(_text(reply)))[1:]:
        heading, *steps = _STEP.split(job)
        found += [(field(step, "Job Step Id"), f"{step}\n{heading}") for step in steps]
    return found


def read_listing(reply: Reply) -> Listing:
    return listing_of(sections_of(reply), lambda step: _record(*step), lambda step: step[0])


def read_totals(reply: Reply) -> Facts:
    if not (match := _TOTAL.search(_text(reply))):
        return ()
    facts = [("Jobs on record", match[1]), ("Steps on record", match[2])]
    if (seconds := values.limit_seconds(match[3])) is not None:
        facts.append(("CPU hours on record", f"{seconds / 3600:,.1f}"))
    return tuple(facts)


def _text(reply: Reply) -> str:
    if reply.exit_code == 0 and not replies.has_errors(reply):
        return reply.text
    if was_killed(reply) or not _NONE_TO_READ.search(reply.complaint):
        raise Unreachable(reply.complaint)
    return ""


def _record(step_id: str, section: str) -> JobRecord:
    cpu_seconds, peak = llq.used(section)
    record = llq.read_step(step_id, section)
    return replace(record, cpu_seconds=cpu_seconds or None, peak_memory_bytes=peak)


def long_listing(client: Client, user: str, since: datetime | None) -> Reply:
    """Return what `llsummary -l` says of the user's steps that have ended since then."""
    first, last = (int(each.timestamp()) if each else 0 for each in (since, datetime.now(UTC)))
    arguments = ("-l", "-u", user, "-e", str(first), "to", str(max(first, last)))
    return client.ask("llsummary", *arguments, timeout=PAST_JOBS_TIMEOUT_SECONDS)
