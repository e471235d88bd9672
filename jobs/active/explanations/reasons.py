"""The sentences that say why a job waits or has failed, and what to do about it."""

import signal
from dataclasses import dataclass

from jobs.active.models import QueueEntry
from jobs.pages.states import signal_name
from scheduler.adapters.shared.states import WAITING
from scheduler.model.controls import Control
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import OTHER_EXIT_CODE
from scheduler.model.states import Cause, State
from scheduler.notation.quantities import format_duration, format_size


@dataclass(frozen=True)
class Explanation:
    """A cause in one sentence, advice for the owner, and the control that helps, if one does."""

    sentence: str
    advice: str
    remedy: Control | None = None


JUST_WAIT = "There is nothing to do: it starts by itself."
ASK_FOR_LESS = "It starts by itself. A shorter time limit, or fewer cores, often starts sooner."
READ_THE_ERRORS = "The end of its error output usually names the cause. Mend it, and submit again."
MORE_MEMORY = "Submit it again with more memory."

OBSTACLES = {
    Obstacle.UNKNOWN: Explanation(
        "The scheduler has not started it, and its listing gives no plain cause.",
        "The scheduler's own analysis may say more.",
    ),
    Obstacle.NOT_YET_CONSIDERED: Explanation(
        "The scheduler has not looked at it yet.", "That usually takes less than a minute."
    ),
    Obstacle.PRIORITY: Explanation("Jobs with a higher priority are ahead of it.", ASK_FOR_LESS),
    Obstacle.RESOURCES: Explanation(
        "The cores, memory or GPUs that it asks for are in use.", ASK_FOR_LESS
    ),
    Obstacle.LICENSES: Explanation("A software licence that it needs is in use.", JUST_WAIT),
    Obstacle.NODES_UNAVAILABLE: Explanation(
        "Nodes that it needs are down, drained or reserved.",
        "Wait for them to return, or submit it again for other nodes or another queue.",
    ),
    Obstacle.RESERVATION: Explanation(
        "A reservation, such as for maintenance, keeps it from its nodes.",
        "It starts afterwards, or now if you submit it with a time limit that ends before. "
        "The cluster's page has the dates.",
    ),
    Obstacle.START_TIME: Explanation("It was told not to start before a set time.", JUST_WAIT),
    Obstacle.ARRAY_LIMIT: Explanation(
        "As many of the array's tasks are running as it allows at once.",
        "There is nothing to do: the next starts when one ends.",
    ),
    Obstacle.DEPENDENCY: Explanation("It waits for another job.", JUST_WAIT),
    Obstacle.DEPENDENCY_NEVER: Explanation(
        "It can never start: a job that it waits for did not end in the way that it needs.",
        "Stop it, mend the earlier job, and submit both again.",
        Control.STOP,
    ),
    Obstacle.USER_LIMIT: Explanation(
        "Its owner already has as much running as one user may.",
        "It starts when another of those jobs ends.",
    ),
    Obstacle.GROUP_LIMIT: Explanation(
        "Its account, group or queue already has as much running as it may.",
        "It starts when some of those jobs end. Another account or queue may have room.",
    ),
    Obstacle.ALLOCATION: Explanation(
        "The computing time granted to its account would not cover it.",
        "Submit it with a shorter time limit or another account, or ask for more time.",
    ),
    Obstacle.OVER_LIMIT: Explanation(
        "It will not start: what it asks for is outside the limits of its queue.",
        "Stop it, and submit it again within the limits or to another queue.",
        Control.STOP,
    ),
    Obstacle.NO_NODE_FITS: Explanation(
        "No node has all that it asks for.",
        "Stop it, and submit it again with fewer cores, less memory or fewer requirements.",
        Control.STOP,
    ),
    Obstacle.NOT_ALLOWED: Explanation(
        "Its account or QOS is not allowed in this queue.",
        "Stop it, and submit it again with another account, QOS or queue.",
        Control.STOP,
    ),
    Obstacle.QUEUE_CLOSED: Explanation(
        "Its queue starts no jobs at present.",
        "Wait for the queue to open, or submit it again to another.",
    ),
    Obstacle.HELD_BY_USER: Explanation(
        "Its owner has held it.", "It starts only once it is released.", Control.RELEASE
    ),
    Obstacle.HELD_BY_OPERATOR: Explanation(
        "An operator has held it.", "Only an operator can release it. Ask the help desk why."
    ),
    Obstacle.HELD_FOR_MEMORY: Explanation(
        "It was held because it used more memory than it asked for.",
        "Stop it, and submit it again with more memory. Released as it is, it will be held again.",
    ),
    Obstacle.HELD_FOR_DISK: Explanation(
        "It was held because it used more disk than it asked for.",
        "Stop it, and submit it again with more disk. Released as it is, it will be held again.",
    ),
    Obstacle.HELD_FOR_TIME: Explanation(
        "It was held because it ran for longer than it may.",
        "Stop it, and submit it again with more time. Released, it starts from the beginning.",
    ),
    Obstacle.HELD_FOR_FILE: Explanation(
        "It was held because a file or directory could not be found, read or written.",
        "The scheduler's reason names it. Mend that, then release the job.",
        Control.RELEASE,
    ),
    Obstacle.HELD_AFTER_RESTORE: Explanation(
        "It was held because the queue was restored from a backup, and it may have run already.",
        "Look for its output under Edit Files or from a shell, and stop it if it has run. "
        "Released, it runs and overwrites that output.",
    ),
    Obstacle.HELD_FOR_FAULT: Explanation(
        "The scheduler held it after something went wrong.",
        "Read the scheduler's reason. If the fault was passing, release the job.",
        Control.RELEASE,
    ),
    Obstacle.ERROR: Explanation(
        "It could not be started, and is in an error state.",
        "A missing directory is the usual cause. Mend it, then clear the error.",
        Control.CLEAR_ERROR,
    ),
}
AFTER_REQUEUE = Explanation("It was put back in the queue, and may start again shortly.", JUST_WAIT)
HELD = Explanation("It is held.", "It starts only once it is released.", Control.RELEASE)
NEVER_RAN = Explanation(
    "It never ran: a job that it waited for did not end in the way that it needed.",
    "Mend the earlier job, and submit both again.",
)
EXIT_CODES = {
    126: ("a program could not be run", "Make the program executable, with chmod +x."),
    127: (
        "a command was not found",
        "Check the command's spelling, and that the script loads the module that has it.",
    ),
}
CRASH = "The program itself has a fault, or its input provokes one. Its error output may say where."
SIGNALS: dict[int, tuple[str, str]] = {
    signal.SIGKILL: (
        "which is most often the node's way of saying that memory ran out",
        "Unless someone killed it, submit it again with more memory.",
    ),
    signal.SIGSEGV: ("as a program used memory that was not its own", CRASH),
    signal.SIGABRT: ("as a program gave up on an error", CRASH),
    signal.SIGFPE: ("as a program divided by zero", CRASH),
    signal.SIGBUS: ("as a program used a file or memory that had gone", CRASH),
    signal.SIGILL: (
        "as a program was built for a newer processor than the node has",
        "Build it for the oldest nodes, or ask for a node feature.",
    ),
    signal.SIGXCPU: ("as it reached its limit of CPU time", "Submit it again with more time."),
}


def explain(entry: QueueEntry, obstacle: Obstacle | None = None) -> Explanation | None:
    """Return the explanation of a waiting or failed job, or None if there is nothing to explain.

    `obstacle` comes from the scheduler's own analysis, and is used in place of the entry's.
    """
    if entry.state in WAITING:
        obstacle = obstacle or Obstacle(entry.obstacle or Obstacle.UNKNOWN)
        if obstacle is Obstacle.START_TIME and entry.restarts:
            return AFTER_REQUEUE
        is_plain_hold = entry.state == State.HELD and obstacle is Obstacle.UNKNOWN
        return HELD if is_plain_hold else OBSTACLES[obstacle]
    if entry.obstacle == Obstacle.DEPENDENCY_NEVER and not entry.is_active:
        return NEVER_RAN
    return _explain_failure(entry) if entry.state == State.FAILED else None


def _explain_failure(entry: QueueEntry) -> Explanation:
    match entry.cause:
        case Cause.MEMORY:
            asked = f"the {format_size(entry.memory_bytes)} that " if entry.memory_bytes else ""
            return Explanation(f"It needed more memory than {asked}it was given.", MORE_MEMORY)
        case Cause.TIME_LIMIT:
            limit = entry.time_limit_seconds
            length = f" of {format_duration(limit)}" if limit else ""
            return Explanation(
                f"It was ended on reaching its time limit{length}.",
                "Submit it again with more time, or have it go on from a checkpoint.",
            )
        case Cause.NODE:
            return Explanation(
                "A node failed while it ran.", "That is no fault of the job. Submit it again."
            )
        case Cause.PREEMPTED:
            return Explanation(
                "It was ended to make room for a job with a higher priority.",
                "Submit it again, if you can to a queue whose jobs are not preempted.",
            )
        case Cause.NOT_STARTED:
            return Explanation(
                "The scheduler gave up before its script ran.",
                "Check that its directory, and the one for its output, exist and can be written "
                "to. Then submit it again.",
            )
        case Cause.SIGNAL if entry.signal:
            return _explain_signal("It was killed by", entry.signal)
    if entry.runs_a_dag:
        return Explanation(
            "The DAG could not run all its nodes.",
            "The output of a failed node usually names the cause. Mend it, and submit again.",
        )
    if other := dict(entry.facts).get(OTHER_EXIT_CODE):
        return Explanation(
            f"Its script ended with exit code {entry.exit_code} or {other}. "
            "The scheduler's accounting does not tell these two apart.",
            READ_THE_ERRORS,
        )
    return _explain_exit_code(entry.exit_code)


def _explain_exit_code(code: int | None) -> Explanation:
    if not code:
        return Explanation("It failed, and the scheduler does not say how.", READ_THE_ERRORS)
    opening = f"Its script ended with exit code {code}"
    if code in EXIT_CODES:
        meaning, advice = EXIT_CODES[code]
        return Explanation(f"{opening}: {meaning}.", advice)
    if code - 128 in SIGNALS:
        return _explain_signal(f"{opening}, the mark of a program killed by", code - 128)
    return Explanation(f"{opening}.", READ_THE_ERRORS)


def _explain_signal(opening: str, number: int) -> Explanation:
    name = signal_name(number)
    if number not in SIGNALS:
        return Explanation(f"{opening} {name}.", READ_THE_ERRORS)
    meaning, advice = SIGNALS[number]
    return Explanation(f"{opening} {name}, {meaning}.", advice)
