"""Why a job waits, and how many are before it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.gridengine import qstat, replies
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.job_info import JobInfo
from scheduler.model.errors import Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details
from scheduler.model.states import State

AT_TASK_LIMIT = "task concurrency limit"
BEFORE_START_TIME = "execution time not reached"
NO_QUEUE = "verification: no suitable queues"
# -w v assumes an empty cluster, and so has no value for what hosts measure, such as mem_free.
MEASURED = "requests unknown resource"

_REASONS = {AT_TASK_LIMIT: Obstacle.ARRAY_LIMIT, BEFORE_START_TIME: Obstacle.START_TIME}
# Messages about the job as a whole. The first that is found counts.
_OF_THE_JOB = {
    BEFORE_START_TIME: Obstacle.START_TIME,
    "max_aj_instances|task concurrency": Obstacle.ARRAY_LIMIT,
    'user limitations|exceeds limit "[^/"]': Obstacle.USER_LIMIT,  # "user/project/pe/queue/host/"
    "exceeds limit": Obstacle.GROUP_LIMIT,
    "advance reservation .* is in|calendar": Obstacle.RESERVATION,
    "Job Filter": Obstacle.PRIORITY,
}
# Messages about one queue or host. Of several, the one that passes soonest comes first.
_FOR_NOW = {
    "is full|overload|offers only|only offers": Obstacle.RESOURCES,
    "is (disabled|suspended)": Obstacle.QUEUE_CLOSED,
    "temporarily not available": Obstacle.NODES_UNAVAILABLE,
}
_FOR_GOOD = {
    "offers only [hg]": Obstacle.NO_NODE_FITS,
    "offers only q|because of cluster queue|runtime .* is too long": Obstacle.OVER_LIMIT,
    "no permission|no access|project": Obstacle.NOT_ALLOWED,
    "only offers|not in (PE list|range)|not of .*type": Obstacle.NO_NODE_FITS,
}
_DROPPED_QUEUE = re.compile(r'queue instance "([^"@]*)[^"]*" dropped')
_NOT_ASKED_FOR = re.compile(r'queue "([^"]*)" because it is not contained in its hard queue list')


def obstacle(job: JobRecord) -> Obstacle:
    if job.state is State.BLOCKED:
        return Obstacle.ERROR if "E" in job.native_state else Obstacle.DEPENDENCY
    if job.state is State.HELD and job.reason:
        is_own = job.reason == qstat.HOLDS["hu"]
        return Obstacle.HELD_BY_USER if is_own else Obstacle.HELD_BY_OPERATOR
    return _REASONS.get(job.reason, Obstacle.UNKNOWN)


def with_reasons(jobs: Sequence[JobRecord], known: Mapping[str, JobInfo]) -> list[JobRecord]:
    """The list has plain `qw` for a job that its own options keep waiting."""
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


def analysed(client: Client, job: JobRecord, found: Details) -> Details:
    """Adds what can be learnt about a job that is free to start."""
    with suppress(Unreachable):
        known = client.job_info([job.submission_id])
        for each in with_reasons(qstat.listing(client.entries_of(known), {}, {}).jobs, known):
            if each.reason in _REASONS:
                return replace(found, obstacle=obstacle(each), explanation=each.reason)
    with suppress(Unreachable):
        # Most sites do not collect the scheduler's messages.
        found = replace(found, explanation=found.explanation or _verification(client, job, "p"))
        found = replace(found, obstacle=_first(_OF_THE_JOB, found.explanation))
        when_empty = _verification(client, job, "v")
        if can_never_start(when_empty):
            return replace(found, obstacle=_first(_FOR_GOOD, when_empty), explanation=when_empty)
        found = replace(found, obstacle=found.obstacle or _for_now(found.explanation))
    with suppress(Unreachable):
        found = _with_place(found, job, client.entries("*", "-xml", "-s", "p"))
    return found


def can_never_start(verification: str) -> bool:
    return NO_QUEUE in verification and MEASURED not in verification


def _verification(client: Client, job: JobRecord, level: str) -> str:
    """This changes nothing. It exits with 1 if no queue suits."""
    reply = client.ask("qalter", "-w", level, job.submission_id)
    if "verification:" not in reply.text or replies.NO_MASTER.search(reply.error_text):
        raise Unreachable(reply.complaint)
    return reply.text.strip()


def _first(obstacles: Mapping[str, Obstacle], text: str) -> Obstacle | None:
    return next((each for words, each in obstacles.items() if re.search(words, text)), None)


def _for_now(explanation: str) -> Obstacle | None:
    """Every job is told of every queue that was dropped, even one that it did not ask for."""
    others = set(_NOT_ASKED_FOR.findall(explanation))
    lines = [
        line
        for line in explanation.splitlines()
        if not others.intersection(_DROPPED_QUEUE.findall(line))
    ]
    return _first(_FOR_NOW, "\n".join(lines))


def _with_place(found: Details, job: JobRecord, pending: Iterable[qstat.Entry]) -> Details:
    """qstat lists them by priority, and all queues are served from the one list."""
    free = list(dict.fromkeys(each.job for each in pending if not {*each.letters} & {*"hE"}))
    if job.submission_id not in free:
        return found
    among = f"the {len(free):,} jobs that wait" if len(free) > 1 else "the one job that waits"
    return replace(
        found, place=free.index(job.submission_id) + 1, place_among=f"{among} on the cluster"
    )
