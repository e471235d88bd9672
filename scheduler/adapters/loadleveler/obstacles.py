"""Translates the reasons for which a LoadLeveler step waits into Jobdeck's obstacles."""

from scheduler.adapters.loadleveler import states
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord

OBSTACLES = {
    states.FOR_ANOTHER_STEP: Obstacle.DEPENDENCY,
    states.DEPENDENCY_IS_FALSE: Obstacle.DEPENDENCY_NEVER,
    states.FOR_ITS_START_DATE: Obstacle.START_TIME,
    states.FOR_ITS_RESERVATION: Obstacle.RESERVATION,
    states.USER_HOLD: Obstacle.HELD_BY_USER,
    states.SYSTEM_HOLD: Obstacle.HELD_BY_OPERATOR,
    states.BOTH_HOLDS: Obstacle.HELD_BY_OPERATOR,
}


def obstacle(job: JobRecord) -> Obstacle:
    return OBSTACLES.get(job.reason, Obstacle.UNKNOWN)
