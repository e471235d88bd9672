"""The long listings of llq and llsummary, which several capabilities start from."""

from datetime import UTC, datetime

from scheduler.adapters.loadleveler import (
    llq,
)
from scheduler.adapters.loadleveler.client import Client
from scheduler.adapters.shared.capabilities.history import PAST_JOBS_TIMEOUT_SECONDS
from scheduler.model.commands import Reply
from scheduler.model.records import JobRecord


def in_queue(client: Client, job: JobRecord) -> str:
    """The step's long listing; empty if it has left."""
    for step in client.find([job.id]).steps:
        for _, section in llq.sections_of(client.ask("llq", "-l", step.spelling)):
            return section
    return ""


def history(client: Client, user: str, since: datetime | None) -> Reply:
    first, last = (int(each.timestamp()) if each else 0 for each in (since, datetime.now(UTC)))
    arguments = ("-l", "-u", user, "-e", str(first), "to", str(max(first, last)))
    return client.ask("llsummary", *arguments, timeout=PAST_JOBS_TIMEOUT_SECONDS)
