"""The rules by which a job may start beside those that run."""

from collections import Counter
from collections.abc import Sequence

from scheduler.runner.model import machine
from scheduler.runner.model.jobs import Job


def arrays_at_their_limit(running: Sequence[Job]) -> set[int]:
    counts = Counter(job.id for job in running)
    return {job.id for job in running if job.array_limit and counts[job.id] >= job.array_limit}


def fits(job: Job, running: Sequence[Job], cores: int) -> bool:
    # On an idle machine anything starts, so a job accepted when there were more cores cannot
    # block the queue for ever.
    together = [*running, job]
    return not running or (
        sum(each.cores for each in together) <= cores
        and sum(each.memory_bytes or 0 for each in together) <= machine.memory_bytes()
    )
