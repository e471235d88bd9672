"""Translates the reasons for which a Grid Engine job waits into Jobdeck's obstacles."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.gridengine.listing.job_info import JobInfo
from scheduler.adapters.gridengine.states import HOLDS
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import State

AT_TASK_LIMIT = "task concurrency limit"
BEFORE_START_TIME = "execution time not reached"

REASONS = {AT_TASK_LIMIT: Obstacle.ARRAY_LIMIT, BEFORE_START_TIME: Obstacle.START_TIME}


def obstacle(job: JobRecord) -> Obstacle:
    if job.state is State.BLOCKED:
        return Obstacle.ERROR if "E" in job.native_state else Obstacle.DEPENDENCY
    if job.state is State.HELD and job.reason:
        is_own = job.reason == HOLDS["hu"]
        return Obstacle.HELD_BY_USER if is_own else Obstacle.HELD_BY_OPERATOR
    return REASONS.get(job.reason, Obstacle.UNKNOWN)


def with_reasons(jobs: Sequence[JobRecord], known: Mapping[str, JobInfo]) -> list[JobRecord]:
    """Give a reason to each job that its own options keep waiting. qstat lists it as plain `qw`."""
    started = Counter(job.submission_id for job in jobs if job.started_at)
    now = datetime.now(UTC)

    def explained(job: JobRecord) -> JobRecord:
        info = known[job.submission_id]
        if job.state is not State.QUEUED or job.reason:
            return job
        if info.not_before and info.not_before > now:
            return replace(job, reason=BEFORE_START_TIME)
        if info.task_limit and started[job.submission_id] >= info.task_limit:
            return replace(job, reason=AT_TASK_LIMIT)
        return job

    return list(map(explained, jobs))
