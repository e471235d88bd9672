"""Translates the reasons for which a Slurm job waits into Jobdeck's obstacles."""

from functools import lru_cache

from scheduler.adapters.shared.states import ReasonTable
from scheduler.adapters.slurm.values import CACHE_SIZE
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import State

NEVER = "DependencyNeverSatisfied"

# The name of a limit is made of who has it, its kind and a resource, and sites add resources.
REASONS = ReasonTable(
    (Obstacle.NOT_YET_CONSIDERED, r"$|SchedDefer|WaitingForScheduling|Cleaning|Prolog|FedJobLock"),
    (Obstacle.PRIORITY, r"Priority"),
    (
        Obstacle.RESOURCES,
        r"Resources|BurstBuffer(Resources|StageIn)|MpiPortsBusy|NvidiaImexChannels"
        r"|MaxPoweredUpNodes|Power(NotAvail|Reserved)"
        r"|Nodes required for job are DOWN, DRAINED(, REBOOTING)? or reserved for jobs",
    ),
    (Obstacle.LICENSES, r"Licenses"),
    (Obstacle.HELD_FOR_FAULT, r"ReservationDeleted|JobHoldMaxRequeue|BurstBufferOperation"),
    (
        Obstacle.NOT_ALLOWED,
        r"Invalid(Account|QOS)|(QOS|Account)NotAllowed|ReservationInvalid"
        r"|Job's (QOS|account) not (permitted|known)|uid \S+ not in group permitted",
    ),
    (Obstacle.RESERVATION, r"Reservation|ReqNodeNotAvail, (Reserved for maint|May be reserved)"),
    (Obstacle.NODES_UNAVAILABLE, r"ReqNodeNotAvail|NodeDown|Nodes required for job|FrontEndDown"),
    (Obstacle.START_TIME, r"BeginTime"),
    (Obstacle.ARRAY_LIMIT, r"JobArrayTaskLimit"),
    (Obstacle.DEPENDENCY_NEVER, NEVER),
    (Obstacle.DEPENDENCY, r"Dependency"),
    (Obstacle.QUEUE_CLOSED, r"Partition(Down|Inactive)"),
    (Obstacle.NO_NODE_FITS, r"BadConstraints|Constraints"),
    (
        Obstacle.OVER_LIMIT,
        r"Partition(NodeLimit|TimeLimit|Config)|MaxMemPerLimit|QOSMin"
        r"|(QOS|Assoc)Max(?!Submit)\w+Per(Job|Node)",
    ),
    (Obstacle.USER_LIMIT, r"(QOS)?Max\w+PerUser|AssocMax(Jobs|SubmitJob)|AssociationJobLimit"),
    (Obstacle.ALLOCATION, r"(QOS|Assoc)Grp(Wall|\w+(?<!Run)Minutes)|QOSUsageThreshold"),
    (
        Obstacle.GROUP_LIMIT,
        r"(QOS|Assoc)Grp|Max\w+PerAccount|QOS(Job|Resource)Limit|AssociationResourceLimit",
    ),
    (Obstacle.HELD_BY_USER, r"JobHeldUser|job requeued in held state"),
    (Obstacle.HELD_BY_OPERATOR, r"JobHeldAdmin"),
    default=Obstacle.UNKNOWN,
    ignore_case=False,
    at_start=True,
)


def obstacle(job: JobRecord) -> Obstacle:
    return _obstacle(job.state, job.reason)


@lru_cache(CACHE_SIZE)
def _obstacle(state: State, reason: str) -> Obstacle:
    if state.is_final or state in (State.RUNNING, State.SUSPENDED):
        return Obstacle.DEPENDENCY_NEVER if reason == NEVER else Obstacle.UNKNOWN
    found = REASONS.look_up(reason.replace("_", " "))  # scontrol writes _ for a space
    if state is State.HELD and found in (Obstacle.UNKNOWN, Obstacle.NOT_YET_CONSIDERED):
        return Obstacle.HELD_FOR_FAULT  # such as “launch failed requeued held”
    return found
