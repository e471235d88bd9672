"""Decides whether a job may start beside the jobs that are running."""

from collections import Counter
from collections.abc import Sequence

from scheduler.runner.model import machine
from scheduler.runner.model.jobs import Job


def arrays_at_their_limit(running: Sequence[Job]) -> set[int]:
    """Return the ids of the arrays that already run as many tasks as they may at once."""
    counts = Counter(job.id for job in running)
    return {job.id for job in running if job.array_limit and counts[job.id] >= job.array_limit}


def fits(job: Job, running: Sequence[Job], cores: int) -> bool:
    """Tell whether the machine has the cores and memory for this job and the running ones."""
    # On an idle machine anything starts, so a job accepted when there were more cores cannot
    # block the queue for ever.
    together = [*running, job]
    return not running or (
        sum(each.cores for each in together) <= cores
        and sum(each.memory_bytes or 0 for each in together) <= machine.memory_bytes()
    )
