"""What Moab's states and its reasons for blocking a job mean."""

from scheduler.adapters.pbs.obstacles import Table, look_up
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import State

DEFERRED = "Deferred"
HOLDS = {
    "UserHold": Obstacle.HELD_BY_USER,
    "SystemHold": Obstacle.HELD_BY_OPERATOR,
    "BatchHold": Obstacle.HELD_FOR_FAULT,
}
REASONS: Table = (
    (r"limit of \S+ for user", Obstacle.USER_LIMIT),
    (r"limit of \S+ for (?:group|acct|account|class|qos|par)", Obstacle.GROUP_LIMIT),
    (r"\bDependency\b", Obstacle.DEPENDENCY),
    (r"StartDate|start date", Obstacle.START_TIME),
    (r"slot ?limit", Obstacle.ARRAY_LIMIT),
    (r"NoFunds|insufficient funds", Obstacle.ALLOCATION),
    (r"NoResources", Obstacle.NO_NODE_FITS),
    (r"SystemLimits", Obstacle.OVER_LIMIT),
    (r"QOSAccess|CredAccess", Obstacle.NOT_ALLOWED),
)


def obstacle(job: JobRecord) -> Obstacle:
    if job.state is State.QUEUED and job.native_state == "Idle":  # eligible, in priority order
        return Obstacle.PRIORITY
    if job.state is State.HELD:
        return HOLDS.get(job.native_state, Obstacle.UNKNOWN)
    if job.state is not State.BLOCKED:
        return Obstacle.UNKNOWN
    found = look_up(REASONS, job.reason)
    return Obstacle.ERROR if found is Obstacle.UNKNOWN and job.native_state == DEFERRED else found
