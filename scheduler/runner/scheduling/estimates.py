"""When a job would start, if every job before it ran to its time limit."""

from collections import deque
from collections.abc import Sequence
from math import inf

from scheduler.runner.model.jobs import Entry, Job
from scheduler.runner.scheduling import start_rules

MOST_STARTS = 20_000  # a user is waiting for the answer


def start_of(
    job: Job, ahead: Sequence[Entry], running: Sequence[Entry], cores: int, now: float
) -> float | None:
    """None if it has to wait for a job without a limit or a suspended one, or is too far off."""
    ends = [(_end(entry, now), entry.job) for entry in running]
    line = deque([*(entry.job for entry in ahead), job])
    left = deque([*(entry.task_count for entry in ahead), 1])
    moment, starts = now, 0
    while moment < inf and starts <= MOST_STARTS:
        jobs = [each for _, each in ends]
        passed_over = start_rules.arrays_at_their_limit(jobs)
        at = next((at for at, each in enumerate(line) if each.id not in passed_over), None)
        if at is None or not start_rules.fits(line[at], jobs, cores):
            moment = min(end for end, _ in ends)
            ends = [(end, each) for end, each in ends if end > moment]
            continue
        if at == len(line) - 1:
            return moment
        ends.append((moment + (line[at].time_limit_seconds or inf), line[at]))
        starts += 1
        left[at] -= 1
        if not left[at]:
            del line[at], left[at]
    return None


def _end(entry: Entry, now: float) -> float:
    if entry.suspended_at or not entry.job.time_limit_seconds:
        return inf
    return now + max(entry.job.time_limit_seconds - entry.seconds_run(now), 0)
