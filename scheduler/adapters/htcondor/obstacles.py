"""Translates a job's hold code, or the negotiator's last refusal, into Jobdeck's obstacles."""

import re

from scheduler.adapters.htcondor import states
from scheduler.adapters.htcondor.listing import batches
from scheduler.adapters.shared.states import ReasonTable
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord
from scheduler.model.states import State

USER_REQUEST, SUBMITTED_ON_HOLD, SPOOLING_INPUT = 1, 15, 16
# These holds come from the job's own policy, a machine's, the access point's, and a limit that the
# starter enforces.
POLICY_CODES = (3, 21, 26, 34)
# The subcodes have a fixed meaning only for machines' stock policies and for the starter.
STOCK_CODES = (21, 34)
STOCK_SUBCODES = {
    101: Obstacle.HELD_FOR_FAULT,  # too many cores
    102: Obstacle.HELD_FOR_MEMORY,
    103: Obstacle.HELD_FOR_TIME,
    104: Obstacle.HELD_FOR_DISK,
}
HOLD_CODES = {
    # These codes are about the program, its three streams, transfers, the directory, the log, the
    # sizes of files and the image.
    **dict.fromkeys((*range(6, 15), 18, 22, 32, 33, 35), Obstacle.HELD_FOR_FILE),
    states.JOB_DURATION_EXCEEDED: Obstacle.HELD_FOR_TIME,
    states.EXECUTE_DURATION_EXCEEDED: Obstacle.HELD_FOR_TIME,
    SUBMITTED_ON_HOLD: Obstacle.HELD_BY_USER,
    SPOOLING_INPUT: Obstacle.UNKNOWN,  # it ends by itself
}
POLICY_WORDS = {
    Obstacle.HELD_FOR_MEMORY: r"memory|residentsetsize|\b(?:ram|rss|oom)\b",
    Obstacle.HELD_FOR_DISK: r"disk|scratch space",
    Obstacle.HELD_FOR_TIME: r"duration|(?:wall|run|execution)[ -]?(?:clock ?)?time|time limit"
    r"|too long|time\(\) - JobCurrentStart",
}
# “no match found” is absent, since it may mean busy machines or unfit ones.
REFUSALS = ReasonTable(
    (Obstacle.PRIORITY, "insufficient priority|submitter limit exceeded"),
    (Obstacle.RESOURCES, "PREEMPTION_REQUIREMENTS"),
    (Obstacle.GROUP_LIMIT, "concurrency limit"),
    (Obstacle.START_TIME, states.DEFERRED),
    (Obstacle.ARRAY_LIMIT, batches.AT_ITS_LIMIT),
    default=Obstacle.UNKNOWN,
    ignore_case=False,
    at_start=True,
)

_HOLD = re.compile(r"\(code (-?[0-9]+)(?:, subcode (-?[0-9]+))?\)")
_HOLDER = re.compile(r"\(by user ([^\s@)]+)[^)]*\)\s*$")
_MACHINE = re.compile(r"^Error from \S+")  # a machine's name may well be bigmemory-1


def obstacle(job: JobRecord) -> Obstacle:
    if job.state is State.HELD:
        return _hold(job)
    if job.state not in (State.QUEUED, State.BLOCKED):
        return Obstacle.UNKNOWN
    return REFUSALS.look_up(job.reason)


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
