"""Sends orders to HTCondor as constraints, and reads the result that it gives for each job."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scheduler.adapters.htcondor import ids as job_ids
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.listing import batches, jobs
from scheduler.adapters.htcondor.obstacles import USER_REQUEST
from scheduler.adapters.htcondor.replies import Ad, error_message
from scheduler.adapters.htcondor.states import IS_DAGMAN, IS_WAITING, WAITING, WORDS, JobStatus
from scheduler.adapters.shared.control import ControlTable, Rule, read_ids
from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Order, Refusal, Refusals
from scheduler.model.errors import Unreachable

LOW_PRIORITY = -20
VACATE_AGAIN_AFTER_SECONDS = (0.2, 0.5, 1, 2, 4)
# A constraint is one argument, and a range takes ten times the room of another id.
IDS_AT_ONCE, RANGES_AT_ONCE = 2000, 200
LISTS_AT_ONCE = 10  # ids such as 12.[4-6,9], each of which may have hundreds of parts
# These are the results that -long gives for a job.
ERROR, SUCCESS, NOT_FOUND, BAD_STATUS, ALREADY_DONE, PERMISSION_DENIED = range(6)

_ATTRIBUTES = ("ClusterId", "ProcId", "Owner", "User", "JobStatus", "JobFactoryPaused")
_RESULT = re.compile(r"^(?:job|cluster)_([0-9]+)(?:_([0-9]+))? = ([0-9]+)\s*$", re.MULTILINE)
_NO_ANSWER = re.compile(r"\(null\)|SECMAN|CEDAR|(?:to|not|n't) connect|timed out", re.IGNORECASE)
# To hold and release a factory that was stopped would bring its tasks back.
_FACTORY_IS = f"{job_ids.FACTORY} && (JobMaterializePaused ?: 0)"
_NOT_LOW = f"JobPrio > {LOW_PRIORITY}"
_STARTED = (JobStatus.RUNNING, JobStatus.TRANSFERRING_OUTPUT, JobStatus.SUSPENDED)
_FACTORY_STATUS = {
    0: JobStatus.IDLE,
    batches.FACTORY_HELD: JobStatus.HELD,
    batches.FACTORY_DONE: JobStatus.COMPLETED,
    batches.FACTORY_REMOVED: JobStatus.REMOVED,
}


@dataclass(frozen=True, kw_only=True)
class ConstraintRule(Rule):
    """A rule whose jobs the schedd itself chooses, by a constraint."""

    verb: str  # for sentences such as “HTCondor could not hold job 12.3”
    constraint: str


TABLE = ControlTable(
    {
        Control.STOP: ConstraintRule(
            ("condor_rm",),
            verb="remove",
            # Removing a completed job that is kept in the queue would delete its spooled files.
            constraint="JobStatus =!= 3 && JobStatus =!= 4",
        ),
        Control.HOLD: ConstraintRule(
            ("condor_hold",),
            verb="hold",
            constraint=f"{IS_WAITING} || {_FACTORY_IS} == 0 || {IS_DAGMAN} && JobStatus =?= 2",
            done_in=(JobStatus.HELD,),
        ),
        Control.RELEASE: ConstraintRule(
            ("condor_release",),
            verb="release",
            constraint=f"JobStatus =?= 5 || {_FACTORY_IS} == 1",
            done_in=(*WAITING, *_STARTED),
            note="A job that had run starts from the beginning, with the same requests.",
        ),
        Control.SUSPEND: ConstraintRule(
            ("condor_suspend",),
            verb="suspend",
            constraint="JobStatus =?= 2",
            done_in=(JobStatus.SUSPENDED,),
            note="The job keeps its place on the node, and its time limit keeps running.",
        ),
        Control.RESUME: ConstraintRule(
            ("condor_continue",),
            verb="continue",
            constraint="JobStatus =?= 7",
            done_in=(JobStatus.RUNNING,),
        ),
        Control.REQUEUE: ConstraintRule(
            ("condor_vacate_job",),
            verb="vacate",
            constraint="JobStatus =?= 2 || JobStatus =?= 7",
            note="The job starts from the beginning, or from its own last checkpoint.",
        ),
        Control.LOWER_PRIORITY: ConstraintRule(
            ("condor_qedit",),
            verb="lower the priority of",
            constraint=f"({IS_WAITING} || JobStatus =?= 5 || {_FACTORY_IS} < 2) && {_NOT_LOW}",
            done_in=(*WAITING, JobStatus.HELD, *_STARTED),
            note=f"It goes to {LOW_PRIORITY}, which orders only your own jobs.",
        ),
    },
    unsupported="HTCondor has no command for “{control}”.",
)


ON_A_DAG = {
    Control.STOP: "It runs a DAG, so the jobs of its nodes are stopped too.",
    Control.HOLD: (
        "It runs a DAG, so the nodes that wait are held too, and no more are submitted. "
        "Nodes that already run are left to finish."
    ),
    Control.RELEASE: "It runs a DAG, which goes on from where it was. Its nodes are released too.",
}


def apply_order(client: Client, order: Order, ids: Sequence[str]) -> Refusals:
    rule = TABLE.rule_for(order)
    valid, refusals = read_ids(ids, job_ids.constraint)
    plain = [each for each in valid if not job_ids.is_range(each)]
    ranges = [each for each in valid if job_ids.is_range(each) and not job_ids.numbers_in(each)]
    lists = [each for each in valid if job_ids.numbers_in(each)]
    refusals |= _not_yet_made(client, lists)
    lists = [each for each in lists if each not in refusals]
    for kind, at_once in ((plain, IDS_AT_ONCE), (ranges, RANGES_AT_ONCE), (lists, LISTS_AT_ONCE)):
        for batch in in_chunks(kind, at_once):
            refusals |= _apply(client, order.control, rule, batch)
    # The schedd itself removes the nodes of a DAG that is stopped.
    if order.control in (Control.HOLD, Control.RELEASE):
        # DAGMan is the only job of its cluster.
        parts = {each: each.partition(".") for each in plain if each not in refusals}
        several = {cluster for cluster, _, number in parts.values() if number not in ("", "0")}
        alone = [each for each, (cluster, _, _) in parts.items() if cluster not in several]
        _apply_to_nodes(client, order.control, alone)
    return refusals


def _apply_to_nodes(client: Client, control: Control, ids: Sequence[str]) -> None:
    """Hold or release the nodes of those jobs that are DAGs, and so on down their sub-DAGs."""
    rule = TABLE.rules[control]
    # A node that HTCondor itself has held, as for its memory, would only be held again.
    condition = "true" if control is Control.HOLD else f"(HoldReasonCode ?: 1) == {USER_REQUEST}"
    waiting = [job_ids.any_of(batch) for batch in in_chunks(ids, IDS_AT_ONCE)]
    seen: set[str] = set()
    while waiting:
        wanted = ("-constraint", f"({waiting.pop()}) && {IS_DAGMAN}")
        found = _clusters(client.queue(*wanted, attributes=_ATTRIBUTES).readable)
        if dags := [each for each in found if each not in seen]:
            seen.update(dags)
            nodes = f"member(DAGManJobId ?: 0, {{{','.join(dags)}}})"
            constraint = f"{nodes} && ({rule.constraint}) && {condition}"
            _send(client, *rule.command, "-long", "-constraint", constraint)
            waiting.append(nodes)


def _not_yet_made(client: Client, ids: Sequence[str]) -> dict[str, Refusal]:
    """Refuse the lists that name jobs which a factory has yet to make: no order reaches those."""
    if not ids:
        return {}
    clusters = _selection(list(dict.fromkeys(map(_scope, ids))), "true")
    attributes = (*_ATTRIBUTES, "JobMaterializeNextProcId")
    first_unmade = {
        str(ad.amount("ClusterId")): ad.amount("JobMaterializeNextProcId") or 0
        for ad in client.queue("-factory", *clusters, attributes=attributes).readable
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


def _apply(
    client: Client, control: Control, rule: ConstraintRule, ids: Sequence[str]
) -> dict[str, Refusal]:
    if control is Control.LOWER_PRIORITY:
        _lower(client, ids)
        return _unanswered(client, control, rule, ids)
    results = _vacate(client, ids) if control is Control.REQUEUE else _act(client, rule, ids)
    if control is Control.STOP:
        _keep_factories_stopped(client, ids)

    refusals = {}
    unanswered = []
    for each in ids:
        own = results.get(_scope(each), {})
        if job := own.get(PERMISSION_DENIED):
            words = f"Permission denied to {rule.verb} job {job}"
            refusals[each] = Refusal(words, lacks_rights=True)
        elif job := own.get(ERROR):
            refusals[each] = Refusal(f"HTCondor could not {rule.verb} job {job}.")
        elif SUCCESS not in own and ALREADY_DONE not in own:
            unanswered.append(each)
    return refusals | _unanswered(client, control, rule, unanswered)


def _act(
    client: Client, rule: ConstraintRule, ids: Sequence[str]
) -> Mapping[str, Mapping[int, str]]:
    """Run the rule's command, and return the results by job and by cluster.

    Each result comes with the id of one job that had it.
    """
    reply = _send(client, *rule.command, "-long", *_selection(ids, rule.constraint))
    if "ActionResult" not in reply.text:
        raise Unreachable(error_message(reply))
    results: dict[str, dict[int, str]] = defaultdict(dict)
    for cluster, process, result in _RESULT.findall(reply.text):
        job = f"{cluster}.{process}" if process else cluster
        for scope in (job, cluster):
            results[scope].setdefault(int(result), job)
    return results


def _vacate(client: Client, ids: Sequence[str]) -> Mapping[str, Mapping[int, str]]:
    """Vacate the jobs, and return the results as `_act` does.

    A suspended job is not vacated, so it is continued first. The schedd may still count it as
    suspended until its node has answered.
    """
    continued = _act(client, TABLE.rules[Control.RESUME], ids)
    results = dict(_act(client, TABLE.rules[Control.REQUEUE], ids))
    for seconds in VACATE_AGAIN_AFTER_SECONDS:
        resumed = (each for each in ids if SUCCESS in continued.get(_scope(each), {}))
        if not (late := [each for each in resumed if _scope(each) not in results]):
            break
        time.sleep(seconds)
        results |= _act(client, TABLE.rules[Control.REQUEUE], late)
    return results


def _lower(client: Client, ids: Sequence[str]) -> None:
    edit = f"JobPrio={LOW_PRIORITY}"
    waiting = f"({IS_WAITING} || JobStatus =?= 5) && {_NOT_LOW}"
    _send(client, "condor_qedit", *_selection(ids, waiting), edit)
    if not (factories := _factories(client, ids, _NOT_LOW)):
        return
    # Jobs yet to be made inherit from the cluster's ad, which only its bare id reaches. That also
    # sets all its other jobs, which then get their priorities back.
    not_lowered = _selection(_clusters(factories), f"JobPrio != {LOW_PRIORITY}")
    by_priority = defaultdict(list)
    for ad in client.queue(*not_lowered, attributes=(*_ATTRIBUTES, "JobPrio")).readable:
        by_priority[ad.integer("JobPrio") or 0].append(jobs.job_id(ad))
    # One cluster that may not be edited fails the whole command.
    for owner in dict.fromkeys(map(jobs.owner, factories)):
        own = _clusters(ad for ad in factories if jobs.owner(ad) == owner)
        _send(client, "condor_qedit", *own, edit)
    for priority, others in by_priority.items():
        for batch in in_chunks(others, IDS_AT_ONCE):
            _send(client, "condor_qedit", *_selection(batch, "true"), f"JobPrio={priority}")


def _keep_factories_stopped(client: Client, ids: Sequence[str]) -> None:
    """Mark the removed factories, which the schedd would otherwise start again when it restarts."""
    if ended := _clusters(filter(batches.has_ended, _factories(client, ids, "true"))):
        client.ask("condor_qedit", *ended, f"JobMaterializePaused={batches.FACTORY_REMOVED}")


def _unanswered(
    client: Client, control: Control, rule: ConstraintRule, ids: Sequence[str]
) -> dict[str, Refusal]:
    """Find out why the schedd gave no result for these ids, and refuse them accordingly.

    It may be silent about jobs that are gone, in another state or another user's.
    """
    if not ids:
        return {}
    left = [
        *client.queue(*_selection(ids, rule.constraint), attributes=_ATTRIBUTES).readable,
        *(ad for ad in _factories(client, ids, rule.constraint) if not batches.has_ended(ad)),
    ]
    user = client.adapter.run(Command(("id", "-un"))).text.split()[-1:] if left else []
    unchanged = _by_scope(left)
    refusals = {}
    for each in ids:
        if ads := unchanged.get(_scope(each)):
            owner = jobs.owner(ads[0])
            words = f"HTCondor did not {rule.verb} job {each}, which belongs to {owner}."
            refusals[each] = Refusal(words, lacks_rights=user != [owner])
    others = [each for each in ids if each not in refusals]
    if others and control is not Control.STOP:
        refusals |= _in_other_states(client, rule, others)
    return refusals


def _in_other_states(
    client: Client, rule: ConstraintRule, ids: Sequence[str]
) -> dict[str, Refusal]:
    # The jobs are sought by cluster, since a range gets another id when it is held or released.
    scopes = list(dict.fromkeys(map(_scope, ids)))
    queue = client.queue(*_selection(scopes, "true"), attributes=_ATTRIBUTES).readable
    found = _by_scope([*queue, *_factories(client, scopes, "true")])
    refusals = {}
    for each in ids:
        statuses = [_status(ad) for ad in found.get(_scope(each), ())]
        if not statuses:
            refusals[each] = Refusal(f"Job {each} is no longer in the queue.")
        elif set(statuses).isdisjoint(rule.done_in):
            state = WORDS.get(statuses[0], "in an unknown state").lower()
            refusals[each] = Refusal(f"HTCondor did not {rule.verb} job {each}: it is {state}.")
    return refusals


def _status(ad: Ad) -> int | None:
    if jobs.job_id(ad):
        return ad.integer("JobStatus")
    return _FACTORY_STATUS.get(ad.integer("JobFactoryPaused") or 0)


def _send(client: Client, program: str, *arguments: str) -> Reply:
    reply = client.ask(program, *arguments, timeout=REQUEST_TIMEOUT_SECONDS)
    # A site's wrapper may print anything beside the schedd's answer.
    is_answered = "ActionResult" in reply.text or "Set attribute" in reply.text
    if reply.exit_code not in (0, 1) or (_NO_ANSWER.search(reply.error_text) and not is_answered):
        raise Unreachable(error_message(reply))
    return reply


def _factories(client: Client, ids: Sequence[str], condition: str) -> Sequence[Ad]:
    if not (wanted := [each for each in ids if not job_ids.JOB.fullmatch(each)]):
        return ()
    return client.queue("-factory", *_selection(wanted, condition), attributes=_ATTRIBUTES).readable


def _selection(ids: Sequence[str], condition: str) -> tuple[str, str]:
    return ("-constraint", f"({job_ids.any_of(ids)}) && ({condition})")


def _scope(record_id: str) -> str:
    """Return a job's own id, or a range's cluster. Rights are the same throughout a cluster."""
    return record_id.partition(".")[0] if job_ids.is_range(record_id) else record_id


def _by_scope(ads: Iterable[Ad]) -> Mapping[str, Sequence[Ad]]:
    found = defaultdict(list)
    for ad in ads:
        for scope in (jobs.job_id(ad), str(ad.amount("ClusterId"))):
            found[scope].append(ad)
    return found


def _clusters(ads: Iterable[Ad]) -> list[str]:
    return [str(ad.amount("ClusterId") or 0) for ad in ads]
