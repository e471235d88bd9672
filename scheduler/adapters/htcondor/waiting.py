"""What keeps a job waiting: by its hold, its last refusal, and condor_q's analysis."""

import re
from collections.abc import Callable, Sequence

from scheduler.adapters.htcondor import batches, jobs
from scheduler.adapters.htcondor.ads import Ad
from scheduler.model.obstacles import Obstacle
from scheduler.model.records import JobRecord, NodeRecord
from scheduler.model.states import State

ORDER_ATTRIBUTES = ("ClusterId", "ProcId", "JobPrio", "JobStartDate")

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
_MACHINES = re.compile(r"Of ([0-9]+) (?:machines|slots)")
_UNWILLING = re.compile(r"([0-9]+) (?:are rejected by your job|reject your job)")
_UNMET = re.compile(r"^\[[0-9]+\] +(?:0|never) +(.*)", re.MULTILINE)
# A slot offers only what is left of these, so a busy machine fails like one that is too small.
_CONSUMABLE = re.compile(r"\b(?:Cpus|Memory|Disk|(?:Available)?GPUs)\b|\[[0-9]+\]", re.IGNORECASE)


def obstacle(job: JobRecord) -> Obstacle:
    if job.state is State.HELD:
        return _hold(job)
    if job.state not in (State.QUEUED, State.BLOCKED):
        return Obstacle.UNKNOWN
    found = (each for words, each in REFUSALS.items() if job.reason.startswith(words))
    return next(found, Obstacle.UNKNOWN)


def analysed_obstacle(
    ad: Ad, analysis: str, nodes: Callable[[], Sequence[NodeRecord]]
) -> Obstacle | None:
    """For an idle job, from -better-analyze. None if that tells no more than the listing."""
    job = jobs.read_job(ad)
    machines = _MACHINES.search(analysis)
    # A deferred job matches nothing until its time has come.
    if not machines or obstacle(job) is not Obstacle.UNKNOWN or ad.has("DeferralTime"):
        return None
    if not int(machines[1]):
        return Obstacle.NODES_UNAVAILABLE
    if sum(map(int, _UNWILLING.findall(analysis))) < int(machines[1]):
        return Obstacle.RESOURCES if job.reason else Obstacle.NOT_YET_CONSIDERED
    unmet = _UNMET.findall(analysis)
    if not all(map(_CONSUMABLE.search, unmet)):
        return Obstacle.NO_NODE_FITS
    known = nodes()
    if known and not any(_is_big_enough(node, job) for node in known):
        return Obstacle.NO_NODE_FITS
    # Nodes are listed without their disks and their kinds of GPU.
    is_only_room = unmet and not any(re.search(r"Disk|AvailableGPUs", each) for each in unmet)
    return Obstacle.RESOURCES if is_only_room else None


def place(job: JobRecord, idle: Sequence[Ad]) -> int | None:
    """Among its owner's idle jobs. A range has the place of its first task."""

    def turn(ad: Ad) -> tuple[int, int, int]:
        return -(ad.integer("JobPrio") or 0), ad.amount("ClusterId") or 0, ad.amount("ProcId") or 0

    def is_meant(ad: Ad) -> bool:
        if job.is_range:
            return str(ad.amount("ClusterId")) == job.submission_id and not ad.time("JobStartDate")
        return jobs.job_id(ad) == job.id

    ordered = enumerate(sorted(idle, key=turn), start=1)
    return next((number for number, ad in ordered if is_meant(ad)), None)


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


def _is_big_enough(node: NodeRecord, job: JobRecord) -> bool:
    has_memory = node.memory_bytes is None or node.memory_bytes >= (job.memory_bytes or 0)
    return has_memory and node.cpus >= (job.cpus or 1) and node.gpus >= (job.gpus or 0)
