"""Submitting and stopping a job: a request records the intent, and a worker carries it out."""

import posixpath
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from jobs.active import actions
from jobs.active.models import QueueEntry
from jobs.active.selection import Target
from jobs.background import enqueue
from jobs.clusters import connections, identities, polling, registry
from jobs.clusters.connections import Connection
from jobs.clusters.models import ClusterStatus
from jobs.composer import chains, queries
from jobs.composer.defaults import with_defaults
from jobs.composer.models import Job, Recipe, Run, Sweep, Watch, stored_options
from jobs.composer.values import block, filling
from jobs.pages import names
from scheduler.adapters.base import Adapter
from scheduler.controls import Control, Order
from scheduler.errors import ClusterError, Conflict, NotFound, Refused, Unreachable
from scheduler.states import State
from scheduler.submit_once import (
    Inconclusive,
    recall_submission,
    reserve_submission,
    submit_once,
    withdraw_submission,
)
from scheduler.workspace.folder import Folder, normalize
from scheduler.workspace.text import Script, read_job_script

# Taking over a claim is safe at any time, because a run is submitted at most once.
CLAIM_LENGTH = timedelta(seconds=45)
LOST_AFTER = timedelta(seconds=3)
# How long good polls must fail to show a job whose answer was lost before the search ends.
SEARCH_FOR = timedelta(minutes=2)
# The same while the marker, which may well hold the answer, is out of reach.
SEARCH_BLINDLY_FOR = timedelta(hours=1)
# Longer than a login node's reboot, and the pause in connecting that follows it.
WAIT_FOR_CLUSTER = timedelta(minutes=10)
WAITING = "Waiting for the cluster to answer"
STOPPED_EARLY = "Stopped before it reached the scheduler"


def why_not_submit(job: Job) -> str:
    if job.deletion:
        return "The job is being deleted."
    if job.is_active:
        return "The job has been submitted. Stop it or let it end to submit it again."
    if not job.script:
        return "Choose a script in Job Options first."
    return ""


def why_not_stop(job: Job) -> str:
    return "" if job.is_active else "The job is not queued or running."


@transaction.atomic
def request_submit(job: Job, only_tasks: Sequence[str] = ()) -> Run:
    job = queries.lock(job)
    registry.get(job.cluster, job.owner)
    if reason := why_not_submit(job):
        raise Conflict(reason)
    recipe = {field.name: getattr(job, field.name) for field in Recipe._meta.fields}
    number = (job.runs.aggregate(last=Max("number"))["last"] or 0) + 1
    awaited = chains.awaited_by(job)
    run = job.runs.create(number=number, awaited=awaited, only_tasks=list(only_tasks), **recipe)
    which = f", only the failed tasks ({len(only_tasks):,})" if only_tasks else ""
    run.events.create(state=State.SUBMITTING, text=f"Submitted{which}")
    if job.notifies:
        Watch.objects.create(user=job.owner, run=run)
    job.current_run, job.problem = run, ""
    job.used_at = job.updated_at = timezone.now()
    job.save()
    enqueue("jobs.composer.tasks.submit_run", run.pk)
    return run


@transaction.atomic
def request_submit_chain(in_order: Sequence[Job]) -> None:
    """All or none. Each is handed over once those that it waits for have their ids."""
    if not in_order:
        raise Conflict("No job of the chain is left to submit.")
    chains.refuse_if_stranded(in_order)
    for job in in_order:
        request_submit(job)


def perform(run_id: int) -> None:
    waiting = _submitting(run_id).only("job", "awaited").first()
    if waiting is None or chains.is_too_early(waiting):
        return
    _attempt(run_id)
    if not _submitting(run_id).exists():
        next_in_chain = Run.objects.filter(
            state=State.SUBMITTING, job__prerequisites__earlier_job=waiting.job_id
        )
        for each in next_in_chain.values_list("pk", flat=True):
            enqueue("jobs.composer.tasks.submit_run", each)


def _attempt(run_id: int) -> None:
    now = timezone.now()
    unclaimed = _submitting(run_id).filter(claimable_at__lte=now)
    if not unclaimed.update(claimable_at=now + CLAIM_LENGTH):
        return
    if (run := _submitting(run_id).select_related("job__owner").first()) is None:
        return
    try:
        connection = connections.connect(run.cluster, run.job.owner)
        if run.attempted_at is None and not _prepare(run, connection):
            return
    except ClusterError as problem:
        if run.attempted_at:
            _mark_lost(run, problem)
        elif not (connections.may_pass(problem) and _try_later(run, problem)):
            _refuse(run, problem, is_prepared=False)
        return
    try:
        _hand_over(run, connection.adapter, is_retry=run.attempted_at is not None)
    except Refused as refusal:
        _refuse(run, refusal, is_prepared=True)
    except Unreachable as problem:
        _mark_lost(run, problem)
    polling.hurry(run.cluster)


def _prepare(run: Run, connection: Connection) -> bool:
    """Settle what is submitted. False if the user stopped the run, or another worker was first."""
    folder = connection.folder(run.directory)
    if not folder.exists(""):
        raise NotFound(f"The job's directory, {run.directory}, no longer exists.")
    script = read_job_script(folder, run.script_path, settings.EDITOR_LIMIT_BYTES)
    scripts = {run.script_path: script}
    # An HTCondor submit file only names the script, which may have come from Windows as well.
    reading = connection.adapter.read_script(script.text)
    if program := reading.program:
        if run.starts_beside_script:
            program = posixpath.join(posixpath.dirname(run.script_path), program)
        with suppress(Refused):  # it is binary, or lies elsewhere
            named = read_job_script(folder, normalize(program), settings.EDITOR_LIMIT_BYTES)
            if named.text.startswith("#!"):
                scripts[normalize(program)] = named
    program_text = [*scripts.values()][-1].text
    if missing := filling.missing_files(run.job, folder, program_text):
        more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise NotFound(f"The job lacks its input {missing[0]}{more}. Choose it again in Values.")
    notices = [_mend(folder, path, each) for path, each in scripts.items() if each.mended]
    run.notice = names.readable(" ".join(notices))
    run.script_text = script.text
    run.account_name = identities.of(run.job.owner, connection.cluster).name
    options = with_defaults(run.options, reading, run.job.owner, connection.cluster)
    run.option_values = stored_options(options)
    run.dependency_values = [[each.after, each.id] for each in chains.dependencies_of(run)]
    command = connection.adapter.submit_command(run.as_submission(script.text))
    # A token of its own, so that a worker that is overtaken here leaves no usable ticket.
    run.token = uuid.uuid4()
    reserve_submission(connection.adapter, run.as_submission(script.text), run.token.hex)
    with transaction.atomic():
        is_wanted = _unprepared(run.pk).update(
            attempted_at=timezone.now(),
            token=run.token,
            account_name=run.account_name,
            script_text=run.script_text,
            option_values=run.option_values,
            dependency_values=run.dependency_values,
            command=names.readable(str(command)),
            notice=run.notice,
        )
        if is_wanted and (tasks := block.tasks_in(program_text)):
            Sweep.objects.create(run=run, tasks=[[n, [*each.items()]] for n, each in tasks.items()])
        if is_wanted and run.notice:
            run.events.create(text=run.notice)
    return bool(is_wanted)


def _mend(folder: Folder, path: str, script: Script) -> str:
    faults = " and ".join(script.mended)
    try:
        folder.write(path, [script.data])
    except Refused as problem:
        raise Refused(f"{path} has {faults}, and could not be mended. {problem}") from None
    return f"{path} had {faults}, which a Unix shell cannot read. Jobdeck mended the file."


def _hand_over(run: Run, adapter: Adapter, *, is_retry: bool) -> None:
    submission, token = run.as_submission(run.script_text), run.token.hex
    if run.stop_requested_at:
        scheduler_id = withdraw_submission(adapter, submission, token)
    else:
        earlier = recall_submission(adapter, submission, token) if is_retry else None
        scheduler_id = earlier or submit_once(adapter, submission, token)
    if scheduler_id:
        accept(run, adapter, scheduler_id)
    else:
        _end_unsubmitted(run, State.CANCELLED, STOPPED_EARLY)


def accept(run: Run, adapter: Adapter, scheduler_id: str) -> None:
    """The scheduler has the run under this id."""
    patterns = adapter.log_patterns(
        run.as_submission(run.script_text), scheduler_id, run.account_name
    )
    with transaction.atomic():
        accepted = Run.objects.filter(pk=run.pk, scheduler_id="").update(
            scheduler_id=scheduler_id,
            state=State.QUEUED,
            ended_at=None,
            reason="",
            log_pattern_values=[[each.stream, names.portable(each.pattern)] for each in patterns],
        )
        if accepted:
            run.refresh_from_db()
            run.events.create(
                state=State.QUEUED, text=f"Accepted by {run.cluster_title} as job {scheduler_id}"
            )
            if run.stop_requested_at:
                _pass_on_stop(run)


@transaction.atomic
def _try_later(run: Run, problem: ClusterError) -> bool:
    """Leave it to the sweep. False once the cluster has been waited for long enough."""
    now = timezone.now()
    began = run.events.filter(text__startswith=WAITING).first()
    if began and now - began.at > WAIT_FOR_CLUSTER:
        return False
    if _unprepared(run.pk).update(claimable_at=now) and not began:
        run.events.create(text=names.readable(f"{WAITING}: {problem}"))
    return True


@transaction.atomic
def _refuse(run: Run, problem: ClusterError, *, is_prepared: bool) -> None:
    """Nothing was submitted, so there is no run, and the job can be mended and submitted again.

    The job is a draft even if it has run before: an earlier run's outcome would be taken for
    this one's.
    """
    # The job is locked before its run, as everywhere.
    Job.objects.select_for_update(no_key=True).filter(pk=run.job_id).first()
    # What fails in preparing says nothing of a run that another worker has handed over since.
    unsubmitted = _submitting(run.pk) if is_prepared else _unprepared(run.pk)
    if refused := unsubmitted.select_for_update().first():
        refused.delete()
        heading = "The job was not submitted."
        if run.number > 1:
            heading = "The job was not submitted again. Its earlier runs are kept."
        message = names.readable(f"{heading}\n{problem}\n{run.notice}".strip())
        Job.objects.filter(pk=run.job_id).update(problem=message, updated_at=timezone.now())


@transaction.atomic
def _mark_lost(run: Run, problem: ClusterError) -> None:
    now = timezone.now()
    if not _submitting(run.pk).update(lost_at=run.lost_at or now, claimable_at=now):
        return  # another attempt, or a poll, has settled it
    patience = SEARCH_FOR if isinstance(problem, Inconclusive) else SEARCH_BLINDLY_FOR
    if run.lost_at is None:
        run.events.create(text=names.readable(f"The scheduler's answer was lost: {problem}"))
    elif ClusterStatus.objects.filter(cluster=run.cluster, polled_at__gt=run.lost_at + patience):
        _end_unsubmitted(
            run, State.ENDED, "Not found in the queue, and not submitted a second time"
        )


@transaction.atomic
def _end_unsubmitted(run: Run, state: State, text: str) -> None:
    if _submitting(run.pk).update(state=state, ended_at=timezone.now()):
        run.events.create(state=state, text=text)


def resume_stalled() -> None:
    stalled = Run.objects.filter(
        state=State.SUBMITTING, claimable_at__lt=timezone.now() - LOST_AFTER
    )
    for run_id in stalled.values_list("pk", flat=True):
        enqueue("jobs.composer.tasks.submit_run", run_id)


def forget_claims() -> None:
    """For the start of the only process that submits: no claim is anyone's."""
    Run.objects.filter(state=State.SUBMITTING).update(claimable_at=timezone.now() - LOST_AFTER)


@transaction.atomic
def request_stop(job: Job) -> None:
    job = queries.lock(job)
    if reason := why_not_stop(job):
        raise Conflict(reason)
    stop_run(Run.objects.select_for_update().get(pk=job.current_run_id or 0))


def stop_run(run: Run) -> None:
    """`run` must be locked. One whose id is still to come is stopped when it does."""
    if run.attempted_at and registry.find(run.cluster) is None:
        raise Conflict(
            f"The cluster “{run.cluster}” is no longer configured, so the job cannot be stopped. "
            "Add it to the configuration again."
        )
    if not run.is_stopping:
        run.events.create(text="Stop requested")
    run.stop_requested_at = timezone.now()
    run.save(update_fields=["stop_requested_at"])
    if run.attempted_at is None:
        _end_unsubmitted(run, State.CANCELLED, STOPPED_EARLY)
    elif run.scheduler_id:
        _pass_on_stop(run)


def _pass_on_stop(run: Run) -> None:
    entry = QueueEntry.with_batches.filter(key=run.entry_key or 0).first()
    target = Target(run.cluster, entry.scheduler_id if entry else run.scheduler_id, entry)
    run.stop_action = actions.record(Order(Control.STOP), [target], by=run.job.owner).actions.get()
    run.save(update_fields=["stop_action"])


def _submitting(run_id: int) -> QuerySet[Run]:
    return Run.objects.filter(pk=run_id, state=State.SUBMITTING)


def _unprepared(run_id: int) -> QuerySet[Run]:
    return _submitting(run_id).filter(attempted_at=None)
