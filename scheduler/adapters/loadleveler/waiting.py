"""What a step waits for: other steps of its job, a hold, or its turn."""

import re
from collections.abc import Mapping
from dataclasses import replace

from scheduler.adapters.loadleveler import llq, states, values
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.replies import field
from scheduler.model.commands import Reply
from scheduler.model.dependencies import After, Dependency
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, Listing
from scheduler.model.states import State

FOR_ANOTHER_STEP = "Waits for another step"
OBSTACLES = {
    FOR_ANOTHER_STEP: Obstacle.DEPENDENCY,
    states.DEPENDENCY_IS_FALSE: Obstacle.DEPENDENCY_NEVER,
    states.FOR_ITS_START_DATE: Obstacle.START_TIME,
    states.FOR_ITS_RESERVATION: Obstacle.RESERVATION,
    states.USER_HOLD: Obstacle.HELD_BY_USER,
    states.SYSTEM_HOLD: Obstacle.HELD_BY_OPERATOR,
    states.BOTH_HOLDS: Obstacle.HELD_BY_OPERATOR,
}

_COMPARISON = re.compile(r"([A-Za-z_][\w.]*) *([=!<>]=?) *(-?\w+)")
_MEANINGS = {"==0": After.SUCCESS, "!=0": After.FAILURE, ">0": After.FAILURE, ">=0": After.END}
_EVALUATIONS = (
    (re.compile(r"\buser\b.*\bmax(imum|jobs|idle|queued|_)", re.IGNORECASE), Obstacle.USER_LIMIT),
    (
        re.compile(r"\b(group|class)\b.*\bmax(imum|jobs|idle|queued|_)", re.IGNORECASE),
        Obstacle.GROUP_LIMIT,
    ),
    (re.compile(r"Not enough resources|is not sufficient"), Obstacle.RESOURCES),
)


def with_dependencies(listing: Listing) -> Listing:
    """A dependency gives steps by name. Those that have ended stay listed until their job has."""
    named = {
        (job.submission_id, name): job
        for job in listing.jobs
        if (name := dict(job.facts).get(llq.FACTS["Step Name"]))
    }
    return replace(listing, jobs=tuple(_with_dependencies(job, named) for job in listing.jobs))


def obstacle_in(evaluation: str) -> Obstacle | None:
    return next((found for pattern, found in _EVALUATIONS if pattern.search(evaluation)), None)


def place(job: JobRecord, reply: Reply) -> tuple[int | None, str]:
    """From `llq -l` for its class. The negotiator takes the highest q_sysprio first."""
    idle = []
    for heading, section in llq.sections_of(reply):
        if field(section, "Status") == "Idle":
            priority = field(section, "q_sysprio") or field(section, "System Priority")
            queued = values.moment(field(section, "Queue Date"))
            if not (re.fullmatch(r"-?[0-9]{1,18}", priority) and queued):
                return None, ""
            idle.append((-int(priority), queued, str(read_id(heading))))
    order = [step_id for _, _, step_id in sorted(idle, key=lambda each: each[:2])]
    if job.id not in order:
        return None, ""
    steps = "the 1 step that waits" if len(order) == 1 else f"the {len(order):,} steps that wait"
    return order.index(job.id) + 1, f"{steps} in {job.queue}"


def _with_dependencies(job: JobRecord, named: Mapping[tuple[str, str], JobRecord]) -> JobRecord:
    if not (text := dict(job.facts).get(llq.FACTS["Dependency"])):
        return job
    dependencies, reason = [], job.reason
    for name, operator, code in _COMPARISON.findall(text):
        if other := named.get((job.submission_id, name)):
            after = After.OTHER if "||" in text else _MEANINGS.get(operator + code, After.OTHER)
            dependencies.append(Dependency(after, other.id))
            if job.state is State.BLOCKED and not other.state.is_final:
                reason = FOR_ANOTHER_STEP
    return replace(job, dependencies=tuple(dict.fromkeys(dependencies)), reason=reason)
