"""Translates LSF's pending reasons into Jobdeck's obstacles.

A job has one reason of its own, or one for each kind of host that it tried.
"""

from functools import lru_cache

from scheduler.adapters.shared.states import ReasonTable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import State

# By this order, a job for which some hosts are busy and others closed waits for the busy ones.
# “Resource requirements not satisfied” is absent, since it may be so for now or for ever.
PENDING_REASONS = ReasonTable(
    (Obstacle.DEPENDENCY_NEVER, r"invalid or never satisfied"),
    (Obstacle.DEPENDENCY, r"dependency condition"),
    (Obstacle.START_TIME, r"specified (start|begin) time"),
    (Obstacle.ARRAY_LIMIT, r"job array has reached"),
    (Obstacle.QUEUE_CLOSED, r"queue is inactivated|queue's run window"),
    (
        Obstacle.GROUP_LIMIT,
        r"user's groups|queue has (reached|not enough)|job group.*limit"
        r"|limit defined (on|for) (the )?(user group|project|queue)",
    ),
    (
        Obstacle.USER_LIMIT,
        r"user has (reached|not enough)|per-user job slots of the queue"
        r"|limit defined (on|for) (the )?user",
    ),
    (Obstacle.LICENSES, r"licen[cs]e(?!d)"),
    (
        Obstacle.NOT_YET_CONSIDERED,
        r"waiting for (re-?)?scheduling|not ready for scheduling"
        r"|postponed for a while|has been requeued",
    ),
    (Obstacle.PRIORITY, r"higher (or equal )?priority"),
    (
        Obstacle.RESOURCES,
        r"job slot limit reached|not enough (job slot|hosts|processors)"
        r"|reserving resource|resource reservation|exclusive|threshold|\) is low"
        r"|just started a job|affinity resource",
    ),
    (Obstacle.RESERVATION, r"advance reservation|reservation is (not |in)active"),
    (
        Obstacle.NODES_UNAVAILABLE,
        r"closed by lsf admin|load information unavailable|unreachable"
        r"|unable to reach|host is locked|dispatch windows closed",
    ),
    (Obstacle.NOT_ALLOWED, r"has no (access|permission)|no such user account|submitted by root"),
    default=Obstacle.UNKNOWN,
)


HOLD_REASONS = ReasonTable(
    (Obstacle.HELD_BY_OPERATOR, r"admin"),
    (Obstacle.HELD_BY_USER, r"by (the )?user|hold option"),
    (Obstacle.HELD_FOR_FAULT, r"pre-exec|requeue|fail|unable|by (the )?system"),
    default=Obstacle.UNKNOWN,
)


def obstacle(job: JobRecord) -> Obstacle:
    reason = job.reason.lower()
    if job.state.is_final:
        return Obstacle.DEPENDENCY_NEVER if "orphan" in reason else Obstacle.UNKNOWN
    return HOLD_REASONS.look_up(reason) if job.state is State.HELD else of_reasons(reason)


@lru_cache(maxsize=1024)
def of_reasons(text: str) -> Obstacle:
    return PENDING_REASONS.look_up(text)
