"""The bounds that every scheduler's `History` keeps, so that a long history stays affordable."""

from collections.abc import Iterable
from datetime import datetime

from scheduler.model.records import JobRecord

MAX_PAST_JOBS = 20_000
PAST_JOBS_TIMEOUT_SECONDS = 600


def ended_since(jobs: Iterable[JobRecord], since: datetime) -> tuple[JobRecord, ...]:
    """Return the latest jobs that ended since then, oldest first. An undated end is kept."""
    ended = [job for job in jobs if job.state.is_final and (job.ended_at or since) >= since]
    ended.sort(key=lambda job: job.ended_at or since)
    return tuple(ended[-MAX_PAST_JOBS:])
