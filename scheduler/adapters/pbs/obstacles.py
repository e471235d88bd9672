"""What the comments of Torque's and PBS Pro's own schedulers mean."""

import re

from scheduler.adapters.pbs import jobs
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import State

Table = tuple[tuple[str, Obstacle], ...]  # the first pattern that is found counts

REMOVED: Table = ((f"{jobs.DEPENDENCY_FAILED}|result of dependency", Obstacle.DEPENDENCY_NEVER),)
HELD: Table = (
    (
        r"job held(?:,| due to)|too many failed attempts|held by '.*' hook|Bad password",
        Obstacle.HELD_FOR_FAULT,
    ),
    (r"^(?:User hold, )?(?:Operator|System) hold", Obstacle.HELD_BY_OPERATOR),
    (r"^User hold", Obstacle.HELD_BY_USER),
)
WAITING: Table = (
    (f"^{jobs.DEPENDENCY}$", Obstacle.DEPENDENCY),
    (f"^{jobs.SLOT_LIMIT}$|running subjobs limit", Obstacle.ARRAY_LIMIT),
    (f"^{jobs.START_TIME}$", Obstacle.START_TIME),
    (r"Queue (?:not started|not an execution|is configured to be ignored)", Obstacle.QUEUE_CLOSED),
    (r"zero shares", Obstacle.NOT_ALLOWED),
    (r"^Can Never Run.*(?:limit|(?:queue|server) resource)", Obstacle.OVER_LIMIT),
    (r"^Can Never Run.*(?:node|resource|placement set|does not exist)", Obstacle.NO_NODE_FITS),
    (r"^Can Never Run", Obstacle.UNKNOWN),
    (r"Node has reached", Obstacle.RESOURCES),
    (r"User has reached|per-user|limit reached for user|exceed user", Obstacle.USER_LIMIT),
    (r"\blimit\b", Obstacle.GROUP_LIMIT),
    (r"dedicated time|confirmed reservation|primetime|cross into", Obstacle.RESERVATION),
    (r"top job|strict (?:fifo|sorted)|starving job|job_sort_formula", Obstacle.PRIORITY),
    (r"no PBS license|token usage|resource: \S*licen[cs]e", Obstacle.LICENSES),
    (r"ineligible state: .*(?:down|offline|maintenance|unknown)", Obstacle.NODES_UNAVAILABLE),
    (
        r"Insufficient amount|Not enough|No available resources|too few free|too loaded"
        r"|node is in use|preempt enough|ineligible state: (?:job|resv)-",
        Obstacle.RESOURCES,
    ),
)


def look_up(table: Table, words: str) -> Obstacle:
    found = (each for pattern, each in table if re.search(pattern, words, re.IGNORECASE))
    return next(found, Obstacle.UNKNOWN)


def obstacle(job: JobRecord) -> Obstacle:
    if job.state.is_final:
        return look_up(REMOVED, job.reason)
    return look_up(HELD if job.state is State.HELD else WAITING, job.reason)
