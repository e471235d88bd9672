"""Estimates when a job would start, if every job before it ran to its time limit."""

from collections import deque
from collections.abc import Sequence
from math import inf

from scheduler.runner.model.jobs import Entry, Job
from scheduler.runner.scheduling import start_rules

MAX_STARTS = 20_000  # The simulation stops here, because a user is waiting for the answer.


def estimate_start(
    job: Job, ahead: Sequence[Entry], running: Sequence[Entry], cores: int, now: float
) -> float | None:
    """Return the time at which the job would start, by simulating the queue.

    Return None if the job must wait for one that is suspended or has no time limit, or if more than
    MAX_STARTS jobs come first.
    """
    ends = [(_latest_end(entry, now), entry.job) for entry in running]
    waiting = deque([*(entry.job for entry in ahead), job])
    tasks_left = deque([*(entry.task_count for entry in ahead), 1])
    moment, starts = now, 0
    while moment < inf and starts <= MAX_STARTS:
        jobs = [each for _, each in ends]
        passed_over = start_rules.arrays_at_their_limit(jobs)
        at = next((at for at, each in enumerate(waiting) if each.id not in passed_over), None)
        if at is None or not start_rules.fits(waiting[at], jobs, cores):
            moment = min(end for end, _ in ends)
            ends = [(end, each) for end, each in ends if end > moment]
            continue
        if at == len(waiting) - 1:
            return moment
        ends.append((moment + (waiting[at].time_limit_seconds or inf), waiting[at]))
        starts += 1
        tasks_left[at] -= 1
        if not tasks_left[at]:
            del waiting[at], tasks_left[at]
    return None


def _latest_end(entry: Entry, now: float) -> float:
    if entry.suspended_at or not entry.job.time_limit_seconds:
        return inf
    return now + max(entry.job.time_limit_seconds - entry.seconds_run(now), 0)
