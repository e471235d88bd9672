"""Translates the comments of Torque's and PBS Pro's own schedulers into Jobdeck's obstacles."""

from scheduler.adapters.pbs import states
from scheduler.adapters.shared.states import ReasonTable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import State

REMOVED = ReasonTable(
    (Obstacle.DEPENDENCY_NEVER, states.DEPENDENCY_FAILED),
    (Obstacle.DEPENDENCY_NEVER, states.REMOVED_FOR_DEPENDENCY.pattern),
    default=Obstacle.UNKNOWN,
)
HELD = ReasonTable(
    (
        Obstacle.HELD_FOR_FAULT,
        r"job held(?:,| due to)|too many failed attempts|held by '.*' hook|Bad password",
    ),
    (Obstacle.HELD_BY_OPERATOR, r"^(?:User hold, )?(?:Operator|System) hold"),
    (Obstacle.HELD_BY_USER, r"^User hold"),
    default=Obstacle.UNKNOWN,
)
WAITING = ReasonTable(
    (Obstacle.DEPENDENCY, f"^{states.DEPENDENCY}$"),
    (Obstacle.ARRAY_LIMIT, f"^{states.SLOT_LIMIT}$|running subjobs limit"),
    (Obstacle.START_TIME, f"^{states.START_TIME}$"),
    (Obstacle.QUEUE_CLOSED, r"Queue (?:not started|not an execution|is configured to be ignored)"),
    (Obstacle.NOT_ALLOWED, r"zero shares"),
    (Obstacle.OVER_LIMIT, r"^Can Never Run.*(?:limit|(?:queue|server) resource)"),
    (Obstacle.NO_NODE_FITS, r"^Can Never Run.*(?:node|resource|placement set|does not exist)"),
    (Obstacle.UNKNOWN, r"^Can Never Run"),
    (Obstacle.RESOURCES, r"Node has reached"),
    (Obstacle.USER_LIMIT, r"User has reached|per-user|limit reached for user|exceed user"),
    (Obstacle.GROUP_LIMIT, r"\blimit\b"),
    (Obstacle.RESERVATION, r"dedicated time|confirmed reservation|primetime|cross into"),
    (Obstacle.PRIORITY, r"top job|strict (?:fifo|sorted)|starving job|job_sort_formula"),
    (Obstacle.LICENSES, r"no PBS license|token usage|resource: \S*licen[cs]e"),
    (Obstacle.NODES_UNAVAILABLE, r"ineligible state: .*(?:down|offline|maintenance|unknown)"),
    (
        Obstacle.RESOURCES,
        r"Insufficient amount|Not enough|No available resources|too few free|too loaded"
        r"|node is in use|preempt enough|ineligible state: (?:job|resv)-",
    ),
    default=Obstacle.UNKNOWN,
)


def obstacle(job: JobRecord) -> Obstacle:
    if job.state.is_final:
        return REMOVED.look_up(job.reason)
    return (HELD if job.state is State.HELD else WAITING).look_up(job.reason)
