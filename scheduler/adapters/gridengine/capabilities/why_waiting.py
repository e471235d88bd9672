"""Finds why a job on Grid Engine waits, and how many jobs are before it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from scheduler.adapters.gridengine import replies
from scheduler.adapters.gridengine.client import Client
from scheduler.adapters.gridengine.listing import qstat
from scheduler.adapters.gridengine.obstacles import (
    BEFORE_START_TIME,
    REASONS,
    obstacle,
    with_reasons,
)
from scheduler.model.errors import Unreachable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.reports import Details

NO_QUEUE = "verification: no suitable queues"
# -w v assumes an empty cluster, and so has no value for what hosts measure, such as mem_free.
MEASURED = "requests unknown resource"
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
_PASSING = {
    "is full|overload|offers only|only offers": Obstacle.RESOURCES,
    "is (disabled|suspended)": Obstacle.QUEUE_CLOSED,
    "temporarily not available": Obstacle.NODES_UNAVAILABLE,
}
_PERMANENT = {
    "offers only [hg]": Obstacle.NO_NODE_FITS,
    "offers only q|because of cluster queue|runtime .* is too long": Obstacle.OVER_LIMIT,
    "no permission|no access|project": Obstacle.NOT_ALLOWED,
    "only offers|not in (PE list|range)|not of .*type": Obstacle.NO_NODE_FITS,
}
_DROPPED_QUEUE = re.compile(r'queue instance "([^"@]*)[^"]*" dropped')
_NOT_ASKED_FOR = re.compile(r'queue "([^"]*)" because it is not contained in its hard queue list')


def with_analysis(client: Client, job: JobRecord, found: Details) -> Details:
    """Add the explanation, the obstacle and the place of a job that is free to start."""
    with suppress(Unreachable):
        known = client.job_info([job.submission_id])
        for each in with_reasons(qstat.listing(client.entries_of(known), {}, {}).jobs, known):
            if each.reason in REASONS:
                return replace(found, obstacle=obstacle(each), explanation=each.reason)
    with suppress(Unreachable):
        # Most sites do not collect the scheduler's messages.
        found = replace(found, explanation=found.explanation or _verification(client, job, "p"))
        found = replace(found, obstacle=_first_match(_OF_THE_JOB, found.explanation))
        when_empty = _verification(client, job, "v")
        if can_never_start(when_empty):
            return replace(
                found, obstacle=_first_match(_PERMANENT, when_empty), explanation=when_empty
            )
        found = replace(found, obstacle=found.obstacle or _passing_obstacle(found.explanation))
    with suppress(Unreachable):
        found = _with_place(found, job, client.entries("*", "-xml", "-s", "p"))
    return found


def can_never_start(verification: str) -> bool:
    """Tell whether `-w v` found that no queue would suit the job even in an empty cluster."""
    return NO_QUEUE in verification and MEASURED not in verification


def _verification(client: Client, job: JobRecord, level: str) -> str:
    """Return what `qalter -w` says. It changes nothing, and exits with 1 if no queue suits."""
    reply = client.ask("qalter", "-w", level, job.submission_id)
    if "verification:" not in reply.text or replies.ERRORS.means_no_answer(reply.error_text):
        raise Unreachable(reply.complaint)
    return reply.text.strip()


def _first_match(obstacles: Mapping[str, Obstacle], text: str) -> Obstacle | None:
    return next((each for words, each in obstacles.items() if re.search(words, text)), None)


def _passing_obstacle(explanation: str) -> Obstacle | None:
    """Return what keeps the job waiting for now.

    Every job is told of every queue that was dropped, even one that it did not ask for.
    """
    others = set(_NOT_ASKED_FOR.findall(explanation))
    lines = [
        line
        for line in explanation.splitlines()
        if not others.intersection(_DROPPED_QUEUE.findall(line))
    ]
    return _first_match(_PASSING, "\n".join(lines))


def _with_place(found: Details, job: JobRecord, pending: Iterable[qstat.Entry]) -> Details:
    """Add the job's place. qstat lists jobs by priority, and one list serves all queues."""
    free = list(dict.fromkeys(each.job for each in pending if not {*each.letters} & {*"hE"}))
    if job.submission_id not in free:
        return found
    among = f"the {len(free):,} jobs that wait" if len(free) > 1 else "the one job that waits"
    return replace(
        found, place=free.index(job.submission_id) + 1, place_among=f"{among} on the cluster"
    )
