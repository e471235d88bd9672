"""What keeps a job waiting: by its hold, its last refusal, and condor_q's analysis."""

import re

from scheduler.adapters.htcondor.listing import batches, jobs
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import State

USER_REQUEST, SUBMITTED_ON_HOLD, SPOOLING_INPUT = 1, 15, 16
# The job's own policy, a machine's, the access point's, and a limit that the starter enforces.
POLICY_CODES = (3, 21, 26, 34)
# Only the stock policies of machines, and the starter, agree on these.
STOCK_CODES = (21, 34)
STOCK_SUBCODES = {
    101: Obstacle.HELD_FOR_FAULT,  # too many cores
    102: Obstacle.HELD_FOR_MEMORY,
    103: Obstacle.HELD_FOR_TIME,
    104: Obstacle.HELD_FOR_DISK,
}
HOLD_CODES = {
    # The program, its three streams, transfers and the directory; the log; sizes; the image.
    **dict.fromkeys((*range(6, 15), 18, 22, 32, 33, 35), Obstacle.HELD_FOR_FILE),
    jobs.JOB_DURATION_EXCEEDED: Obstacle.HELD_FOR_TIME,
    jobs.EXECUTE_DURATION_EXCEEDED: Obstacle.HELD_FOR_TIME,
    SUBMITTED_ON_HOLD: Obstacle.HELD_BY_USER,
    SPOOLING_INPUT: Obstacle.UNKNOWN,  # it ends by itself
}
POLICY_WORDS = {
    Obstacle.HELD_FOR_MEMORY: r"memory|residentsetsize|\b(?:ram|rss|oom)\b",
    Obstacle.HELD_FOR_DISK: r"disk|scratch space",
    Obstacle.HELD_FOR_TIME: r"duration|(?:wall|run|execution)[ -]?(?:clock ?)?time|time limit"
    r"|too long|time\(\) - JobCurrentStart",
}
# How the negotiator's refusals begin. “no match found” may mean busy machines or unfit ones.
REFUSALS = {
    "insufficient priority": Obstacle.PRIORITY,
    "submitter limit exceeded": Obstacle.PRIORITY,
    "PREEMPTION_REQUIREMENTS": Obstacle.RESOURCES,
    "concurrency limit": Obstacle.GROUP_LIMIT,
    jobs.DEFERRED: Obstacle.START_TIME,
    batches.AT_ITS_LIMIT: Obstacle.ARRAY_LIMIT,
}

_HOLD = re.compile(r"\(code (-?[0-9]+)(?:, subcode (-?[0-9]+))?\)")
_HOLDER = re.compile(r"\(by user ([^\s@)]+)[^)]*\)\s*$")
_MACHINE = re.compile(r"^Error from \S+")  # whose name may well be bigmemory-1


def obstacle(job: JobRecord) -> Obstacle:
    if job.state is State.HELD:
        return _hold(job)
    if job.state not in (State.QUEUED, State.BLOCKED):
        return Obstacle.UNKNOWN
    found = (each for words, each in REFUSALS.items() if job.reason.startswith(words))
    return next(found, Obstacle.UNKNOWN)


def _hold(job: JobRecord) -> Obstacle:
    if not (codes := _HOLD.search(job.native_state)):
        return Obstacle.UNKNOWN
    code, subcode = int(codes[1]), int(codes[2] or 0)
    if code == USER_REQUEST:
        holder = _HOLDER.search(job.reason)
        is_own = not holder or holder[1] == job.user
        return Obstacle.HELD_BY_USER if is_own else Obstacle.HELD_BY_OPERATOR
    if code in STOCK_CODES and subcode in STOCK_SUBCODES:
        return STOCK_SUBCODES[subcode]
    if code in POLICY_CODES:
        reason = _MACHINE.sub("", job.reason)
        named = [each for each, words in POLICY_WORDS.items() if re.search(words, reason, re.I)]
        if len(named) == 1:
            return named[0]
    return HOLD_CODES.get(code, Obstacle.HELD_FOR_FAULT)
