"""Orders for jobs in the queue. Each is sent as a constraint, and answered for job by job."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scheduler.adapters.htcondor import batches, jobs
from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor.ads import Ad, complaint
from scheduler.adapters.htcondor.client import Pool
from scheduler.adapters.htcondor.jobs import Status
from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS, in_batches
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Refusal
from scheduler.model.errors import Refused, Unreachable

LOW_PRIORITY = -20
# A constraint is one argument, and a range takes ten times the room of another id.
IDS_AT_ONCE, RANGES_AT_ONCE = 2000, 200
LISTS_AT_ONCE = 10  # ids such as 12.[4-6,9], each of which may have hundreds of parts
# What -long says of each job.
ERROR, SUCCESS, NOT_FOUND, BAD_STATUS, ALREADY_DONE, PERMISSION_DENIED = range(6)

_ATTRIBUTES = ("ClusterId", "ProcId", "Owner", "User", "JobStatus", "JobFactoryPaused")
_RESULT = re.compile(r"^(?:job|cluster)_([0-9]+)(?:_([0-9]+))? = ([0-9]+)\s*$", re.MULTILINE)
_NO_ANSWER = re.compile(r"\(null\)|SECMAN|CEDAR|connect|timed out", re.IGNORECASE)
# To hold and release a factory that was stopped would bring its tasks back.
_FACTORY_IS = f"{job_ids.FACTORY} && (JobMaterializePaused ?: 0)"
_NOT_LOW = f"JobPrio > {LOW_PRIORITY}"
_STARTED = (Status.RUNNING, Status.TRANSFERRING_OUTPUT, Status.SUSPENDED)
_FACTORY_STATUS = {
    0: Status.IDLE,
    batches.FACTORY_HELD: Status.HELD,
    batches.FACTORY_DONE: Status.COMPLETED,
    batches.FACTORY_REMOVED: Status.REMOVED,
}


@dataclass(frozen=True)
class Action:
    program: str
    verb: str
    applies_to: str  # a constraint
    already_so: tuple[Status, ...] = ()


ACTIONS = {
    # Removing a completed job that is kept in the queue would delete its spooled files.
    Control.STOP: Action("condor_rm", "remove", "JobStatus =!= 3 && JobStatus =!= 4"),
    Control.HOLD: Action(
        "condor_hold", "hold", f"JobStatus =?= 1 || {_FACTORY_IS} == 0", (Status.HELD,)
    ),
    Control.RELEASE: Action(
        "condor_release",
        "release",
        f"JobStatus =?= 5 || {_FACTORY_IS} == 1",
        (Status.IDLE, *_STARTED),
    ),
    Control.SUSPEND: Action("condor_suspend", "suspend", "JobStatus =?= 2", (Status.SUSPENDED,)),
    Control.RESUME: Action("condor_continue", "continue", "JobStatus =?= 7", (Status.RUNNING,)),
    Control.REQUEUE: Action("condor_vacate_job", "vacate", "JobStatus =?= 2 || JobStatus =?= 7"),
    Control.LOWER_PRIORITY: Action(
        "condor_qedit",
        "lower the priority of",
        f"(JobStatus =?= 1 || JobStatus =?= 5 || {_FACTORY_IS} < 2) && {_NOT_LOW}",
        (Status.IDLE, Status.HELD, *_STARTED),
    ),
}


def carry_out(pool: Pool, control: Control, ids: Sequence[str]) -> dict[str, Refusal]:
    refusals = {}
    plain: list[str] = []
    ranges: list[str] = []
    lists: list[str] = []
    for each in dict.fromkeys(ids):
        try:
            job_ids.constraint(each)
        except Refused as problem:
            refusals[each] = Refusal(str(problem))
        else:
            kind = (
                lists if job_ids.numbers_in(each) else ranges if job_ids.is_range(each) else plain
            )
            kind.append(each)
    refusals |= _not_yet_made(pool, lists)
    lists = [each for each in lists if each not in refusals]
    for ids, at_once in ((plain, IDS_AT_ONCE), (ranges, RANGES_AT_ONCE), (lists, LISTS_AT_ONCE)):
        for batch in in_batches(ids, at_once):
            refusals |= _carry_out(pool, control, batch)
    return refusals


def _not_yet_made(pool: Pool, ids: Sequence[str]) -> dict[str, Refusal]:
    """Refuse the lists that name jobs which a factory has yet to make: no order reaches those."""
    if not ids:
        return {}
    clusters = _selection(list(dict.fromkeys(map(_scope, ids))), "true")
    attributes = (*_ATTRIBUTES, "JobMaterializeNextProcId")
    first_unmade = {
        str(ad.amount("ClusterId")): ad.amount("JobMaterializeNextProcId") or 0
        for ad in pool.queue("-factory", *clusters, attributes=attributes).readable
        if not batches.has_ended(ad)
    }
    return {
        each: Refusal(
            f"HTCondor has not yet made the jobs of this batch from number {first} on, and cannot "
            "act on only some of those. Choose all that wait, or only jobs with lower numbers."
        )
        for each in ids
        if (first := first_unmade.get(_scope(each))) is not None
        and job_ids.numbers_in(each).ranges[-1].stop > first
    }


def _carry_out(pool: Pool, control: Control, ids: Sequence[str]) -> dict[str, Refusal]:
    action = ACTIONS[control]
    if control is Control.LOWER_PRIORITY:
        _lower(pool, ids)
        return _unanswered(pool, control, ids)
    if control is Control.REQUEUE:
        _act(pool, ACTIONS[Control.RESUME], ids)  # a suspended job is not vacated
    results = _act(pool, action, ids)
    if control is Control.STOP:
        _keep_factories_stopped(pool, ids)

    refusals = {}
    unanswered = []
    for each in ids:
        own = results.get(_scope(each), {})
        if job := own.get(PERMISSION_DENIED):
            words = f"Permission denied to {action.verb} job {job}"
            refusals[each] = Refusal(words, lacks_rights=True)
        elif job := own.get(ERROR):
            refusals[each] = Refusal(f"HTCondor could not {action.verb} job {job}.")
        elif SUCCESS not in own and ALREADY_DONE not in own:
            unanswered.append(each)
    return refusals | _unanswered(pool, control, unanswered)


def _act(pool: Pool, action: Action, ids: Sequence[str]) -> Mapping[str, Mapping[int, str]]:
    """For each job and each cluster, the results that it had, each with a job that had it."""
    reply = _send(pool, action.program, "-long", *_selection(ids, action.applies_to))
    if "ActionResult" not in reply.text:
        raise Unreachable(complaint(reply))
    results: dict[str, dict[int, str]] = defaultdict(dict)
    for cluster, process, result in _RESULT.findall(reply.text):
        job = f"{cluster}.{process}" if process else cluster
        for scope in (job, cluster):
            results[scope].setdefault(int(result), job)
    return results


def _lower(pool: Pool, ids: Sequence[str]) -> None:
    edit = f"JobPrio={LOW_PRIORITY}"
    waiting = f"(JobStatus =?= 1 || JobStatus =?= 5) && {_NOT_LOW}"
    _send(pool, "condor_qedit", *_selection(ids, waiting), edit)
    if not (factories := _factories(pool, ids, _NOT_LOW)):
        return
    # Jobs yet to be made inherit from the cluster's ad, which only its bare id reaches. That also
    # sets all its other jobs, which then get their priorities back.
    not_lowered = _selection(_clusters(factories), f"JobPrio != {LOW_PRIORITY}")
    by_priority = defaultdict(list)
    for ad in pool.queue(*not_lowered, attributes=(*_ATTRIBUTES, "JobPrio")).readable:
        by_priority[ad.integer("JobPrio") or 0].append(jobs.job_id(ad))
    # One cluster that may not be edited fails the whole command.
    for owner in dict.fromkeys(map(jobs.owner, factories)):
        own = _clusters(ad for ad in factories if jobs.owner(ad) == owner)
        _send(pool, "condor_qedit", *own, edit)
    for priority, others in by_priority.items():
        for batch in in_batches(others, IDS_AT_ONCE):
            _send(pool, "condor_qedit", *_selection(batch, "true"), f"JobPrio={priority}")


def _keep_factories_stopped(pool: Pool, ids: Sequence[str]) -> None:
    """The schedd would forget at its next start that they were removed, and set them going."""
    if ended := _clusters(filter(batches.has_ended, _factories(pool, ids, "true"))):
        pool.ask("condor_qedit", *ended, f"JobMaterializePaused={batches.FACTORY_REMOVED}")


def _unanswered(pool: Pool, control: Control, ids: Sequence[str]) -> dict[str, Refusal]:
    """Jobs that are gone, in another state or another user's may be passed over in silence."""
    if not ids:
        return {}
    action = ACTIONS[control]
    left = [
        *pool.queue(*_selection(ids, action.applies_to), attributes=_ATTRIBUTES).readable,
        *(ad for ad in _factories(pool, ids, action.applies_to) if not batches.has_ended(ad)),
    ]
    asker = pool.adapter.run(Command(("id", "-un"))).text.split()[-1:] if left else []
    unchanged = _by_scope(left)
    refusals = {}
    for each in ids:
        if ads := unchanged.get(_scope(each)):
            owner = jobs.owner(ads[0])
            words = f"HTCondor did not {action.verb} job {each}, which belongs to {owner}."
            refusals[each] = Refusal(words, lacks_rights=asker != [owner])
    others = [each for each in ids if each not in refusals]
    if others and control is not Control.STOP:
        refusals |= _in_other_states(pool, action, others)
    return refusals


def _in_other_states(pool: Pool, action: Action, ids: Sequence[str]) -> dict[str, Refusal]:
    # By their clusters, since a range has another name once it is held or released.
    scopes = list(dict.fromkeys(map(_scope, ids)))
    queue = pool.queue(*_selection(scopes, "true"), attributes=_ATTRIBUTES).readable
    found = _by_scope([*queue, *_factories(pool, scopes, "true")])
    refusals = {}
    for each in ids:
        statuses = [_status(ad) for ad in found.get(_scope(each), ())]
        if not statuses:
            refusals[each] = Refusal(f"Job {each} is no longer in the queue.")
        elif set(statuses).isdisjoint(action.already_so):
            state = jobs.WORDS.get(statuses[0], "in an unknown state").lower()
            refusals[each] = Refusal(f"HTCondor did not {action.verb} job {each}: it is {state}.")
    return refusals


def _status(ad: Ad) -> int | None:
    if jobs.job_id(ad):
        return ad.integer("JobStatus")
    return _FACTORY_STATUS.get(ad.integer("JobFactoryPaused") or 0)


def _send(pool: Pool, program: str, *arguments: str) -> Reply:
    reply = pool.ask(program, *arguments, timeout=REQUEST_TIMEOUT_SECONDS)
    if reply.exit_code not in (0, 1) or _NO_ANSWER.search(reply.error_text):
        raise Unreachable(complaint(reply))
    return reply


def _factories(pool: Pool, ids: Sequence[str], condition: str) -> Sequence[Ad]:
    if not (wanted := [each for each in ids if not job_ids.JOB.fullmatch(each)]):
        return ()
    return pool.queue("-factory", *_selection(wanted, condition), attributes=_ATTRIBUTES).readable


def _selection(ids: Sequence[str], condition: str) -> tuple[str, str]:
    return ("-constraint", f"({job_ids.any_of(ids)}) && ({condition})")


def _scope(record_id: str) -> str:
    """A job's own id, or else its cluster's. Rights are the same throughout a cluster."""
    return record_id.partition(".")[0] if job_ids.is_range(record_id) else record_id


def _by_scope(ads: Iterable[Ad]) -> Mapping[str, Sequence[Ad]]:
    found = defaultdict(list)
    for ad in ads:
        for scope in (jobs.job_id(ad), str(ad.amount("ClusterId"))):
            found[scope].append(ad)
    return found


def _clusters(ads: Iterable[Ad]) -> list[str]:
    return [str(ad.amount("ClusterId") or 0) for ad in ads]
