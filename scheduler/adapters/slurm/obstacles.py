"""Slurm's reasons for which a job waits, in Jobdeck's vocabulary."""

import re
from functools import lru_cache

from scheduler.adapters.slurm.values import CACHE_SIZE
from scheduler.model.obstacles import Obstacle
from scheduler.model.states import State

NEVER = "DependencyNeverSatisfied"

# The first that matches the start of the reason counts. A limit's name is made of who has it,
# its kind and a resource, and sites add resources.
_RULES = {
    Obstacle.NOT_YET_CONSIDERED: r"$|SchedDefer|WaitingForScheduling|Cleaning|Prolog|FedJobLock",
    Obstacle.PRIORITY: r"Priority",
    Obstacle.RESOURCES: (
        r"Resources|BurstBuffer(Resources|StageIn)|MpiPortsBusy|NvidiaImexChannels"
        r"|MaxPoweredUpNodes|Power(NotAvail|Reserved)"
        r"|Nodes required for job are DOWN, DRAINED or reserved for jobs"
    ),
    Obstacle.LICENSES: r"Licenses",
    Obstacle.HELD_FOR_FAULT: r"ReservationDeleted|JobHoldMaxRequeue|BurstBufferOperation",
    Obstacle.NOT_ALLOWED: (
        r"Invalid(Account|QOS)|(QOS|Account)NotAllowed|ReservationInvalid"
        r"|Job's (QOS|account) not (permitted|known)|uid \S+ not in group permitted"
    ),
    Obstacle.RESERVATION: r"Reservation|ReqNodeNotAvail, (Reserved for maint|May be reserved)",
    Obstacle.NODES_UNAVAILABLE: r"ReqNodeNotAvail|NodeDown|Nodes required for job|FrontEndDown",
    Obstacle.START_TIME: r"BeginTime",
    Obstacle.ARRAY_LIMIT: r"JobArrayTaskLimit",
    Obstacle.DEPENDENCY_NEVER: NEVER,
    Obstacle.DEPENDENCY: r"Dependency",
    Obstacle.QUEUE_CLOSED: r"Partition(Down|Inactive)",
    Obstacle.NO_NODE_FITS: r"BadConstraints|Constraints",
    Obstacle.OVER_LIMIT: (
        r"Partition(NodeLimit|TimeLimit|Config)|MaxMemPerLimit|QOSMin"
        r"|(QOS|Assoc)Max(?!Submit)\w+Per(Job|Node)"
    ),
    Obstacle.USER_LIMIT: r"(QOS)?Max\w+PerUser|AssocMax(Jobs|SubmitJob)|AssociationJobLimit",
    Obstacle.ALLOCATION: r"(QOS|Assoc)Grp(Wall|\w+(?<!Run)Minutes)|QOSUsageThreshold",
    Obstacle.GROUP_LIMIT: (
        r"(QOS|Assoc)Grp|Max\w+PerAccount|QOS(Job|Resource)Limit|AssociationResourceLimit"
    ),
    Obstacle.HELD_BY_USER: r"JobHeldUser|job requeued in held state",
    Obstacle.HELD_BY_OPERATOR: r"JobHeldAdmin",
}
_PATTERNS = {obstacle: re.compile(rule) for obstacle, rule in _RULES.items()}


@lru_cache(CACHE_SIZE)
def of(state: State, reason: str) -> Obstacle:
    if state.is_final or state in (State.RUNNING, State.SUSPENDED):
        return Obstacle.DEPENDENCY_NEVER if reason == NEVER else Obstacle.UNKNOWN
    words = reason.replace("_", " ")  # scontrol's spelling
    found = next((each for each, rule in _PATTERNS.items() if rule.match(words)), Obstacle.UNKNOWN)
    if state is State.HELD and found in (Obstacle.UNKNOWN, Obstacle.NOT_YET_CONSIDERED):
        return Obstacle.HELD_FOR_FAULT  # such as “launch failed requeued held”
    return found
