"""Translates Moab's holds and its reasons for blocking a job into Jobdeck's obstacles."""

from scheduler.adapters.shared.states import ReasonTable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import State

DEFERRED = "Deferred"
HOLDS = {
    "UserHold": Obstacle.HELD_BY_USER,
    "SystemHold": Obstacle.HELD_BY_OPERATOR,
    "BatchHold": Obstacle.HELD_FOR_FAULT,
}
REASONS = ReasonTable(
    (Obstacle.USER_LIMIT, r"limit of \S+ for user"),
    (Obstacle.GROUP_LIMIT, r"limit of \S+ for (?:group|acct|account|class|qos|par)"),
    (Obstacle.DEPENDENCY, r"\bDependency\b"),
    (Obstacle.START_TIME, r"StartDate|start date"),
    (Obstacle.ARRAY_LIMIT, r"slot ?limit"),
    (Obstacle.ALLOCATION, r"NoFunds|insufficient funds"),
    (Obstacle.NO_NODE_FITS, r"NoResources"),
    (Obstacle.OVER_LIMIT, r"SystemLimits"),
    (Obstacle.NOT_ALLOWED, r"QOSAccess|CredAccess"),
    default=Obstacle.UNKNOWN,
)


def obstacle(job: JobRecord) -> Obstacle:
    if job.state is State.QUEUED and job.native_state == "Idle":  # eligible, in priority order
        return Obstacle.PRIORITY
    if job.state is State.HELD:
        return HOLDS.get(job.native_state, Obstacle.UNKNOWN)
    if job.state is not State.BLOCKED:
        return Obstacle.UNKNOWN
    found = REASONS.look_up(job.reason)
    return Obstacle.ERROR if found is Obstacle.UNKNOWN and job.native_state == DEFERRED else found
