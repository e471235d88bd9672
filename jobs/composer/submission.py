"""Submitting and stopping a job: a request records the intent, and a worker carries it out."""

import posixpath
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from jobs import auditing
from jobs.active import actions
from jobs.active.models import QueueEntry
from jobs.active.reused_ids import Acceptance
from jobs.active.selection import Target
from jobs.auditing import Kind, Outcome, Work
from jobs.background import enqueue, renewing
from jobs.clusters import connections, identities, polling, registry
from jobs.clusters.connections import Connection
from jobs.clusters.models import ClusterStatus
from jobs.composer import audit_subjects, chains, queries
from jobs.composer.arrays import job_tasks
from jobs.composer.defaults import with_defaults
from jobs.composer.models import (
    Job,
    Recipe,
    Run,
    RunEvent,
    RunValues,
    Watch,
    stored_options,
    stored_tasks,
)
from jobs.composer.output import keeping
from jobs.composer.output.keeping import Kept
from jobs.composer.values import block, filling
from jobs.pages import names
from scheduler.adapters.base import Adapter
from scheduler.controls import Control, Order
from scheduler.errors import ClusterError, Conflict, NotFound, Refused, Unreachable
from scheduler.requests import ChosenTasks, JobOptions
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

# A worker renews its claim while it works. Taking one over is safe at any time, because a run is
# submitted at most once.
CLAIM_LENGTH = timedelta(seconds=45)
LOST_AFTER = timedelta(seconds=3)
# How long good polls must fail to show a job whose answer was lost before the search ends.
SEARCH_FOR = timedelta(minutes=2)
# The same while the marker, which may well hold the answer, is out of reach.
SEARCH_BLINDLY_FOR = timedelta(hours=1)
# Longer than a login node's reboot, and the pause in connecting that follows it.
WAIT_FOR_CLUSTER = timedelta(minutes=10)
WAITING = "Waiting for the cluster to answer"
NO_LONGER_FOLLOWED = "Cleared by its owner, as its cluster is no longer configured"
STOPPED_EARLY = "Stopped before it reached the scheduler"
RESTORED = (
    "Jobdeck was restored from a backup. This run may have been submitted since, "
    "so it is looked for and not submitted again"
)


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
def request_submit(job: Job) -> Run:
    job = queries.lock(job)
    _refuse_unless_submittable(job)
    run = _new_run(job, "Submitted")
    _make_current(job, run)
    return run


def request_rerun(job: Job, parts: Sequence[ChosenTasks], options: JobOptions) -> None:
    """A run for each part of the chosen tasks. `job` must be locked."""
    _refuse_unless_submittable(job)
    run = None
    for place, part in enumerate(parts, start=1):
        count = len(part.numbers)
        which = f", part {place} of {len(parts)}" if len(parts) > 1 else ""
        run = _new_run(
            job,
            f"Submitted {count:,} of its tasks{which}",
            rerun_values=stored_tasks(part),
            option_values=stored_options(options),
            previous_part=run,
        )
    assert run
    _make_current(job, run)


def change_options(job: Job, **values: int) -> Job:
    """Returns the job, locked until the transaction ends."""
    job = queries.lock(job)
    job.option_values |= values
    job.save(update_fields=["option_values"])
    return job


def _refuse_unless_submittable(job: Job) -> None:
    registry.get(job.cluster, job.owner)
    if reason := why_not_submit(job):
        raise Conflict(reason)


def _new_run(job: Job, event: str, **details: Any) -> Run:
    recipe = {field.name: getattr(job, field.name) for field in Recipe._meta.fields}
    number = (job.runs.aggregate(last=Max("number"))["last"] or 0) + 1
    run = job.runs.create(number=number, awaited=chains.awaited_by(job), **(recipe | details))
    run.events.create(state=State.SUBMITTING, text=event)
    auditing.requested("Submit", [audit_subjects.of_run(run, Kind.SUBMIT)])
    enqueue("jobs.composer.tasks.submit_run", run.pk)
    return run


def _make_current(job: Job, run: Run) -> None:
    if job.notifies:
        Watch.objects.create(user=job.owner, run=run)
    job.current_run, job.problem = run, ""
    job.tasks_state, job.task_counts = "", {}
    job.used_at = job.updated_at = timezone.now()
    job.save()
    if run.only_tasks:
        job_tasks.sum_up(job.pk)


@transaction.atomic
def request_submit_chain(in_order: Sequence[Job]) -> None:
    """All or none. Each is handed over once those that it waits for have their ids."""
    if not in_order:
        raise Conflict("No job of the chain is left to submit.")
    chains.refuse_if_stranded(in_order)
    for job in in_order:
        request_submit(job)


def perform(run_id: int) -> None:
    waiting = _submitting(run_id).only("job", "awaited", "previous_part", "is_restored").first()
    if waiting is None or (chains.is_too_early(waiting) and not waiting.is_restored):
        return
    with _claim(run_id) as run:
        if run:
            _attempt(run)
    if not _submitting(run_id).exists():
        is_next = Q(job=waiting.job_id) | Q(job__prerequisites__earlier_job=waiting.job_id)
        for each in set(
            Run.objects.filter(is_next, state=State.SUBMITTING).values_list("pk", flat=True)
        ):
            enqueue("jobs.composer.tasks.submit_run", each)


@contextmanager
def _claim(run_id: int) -> Iterator[Run | None]:
    """The run, unless another worker is submitting it."""
    now = timezone.now()
    until = now + CLAIM_LENGTH

    def renew() -> None:
        nonlocal until
        later = timezone.now() + CLAIM_LENGTH
        if _submitting(run_id).filter(claimable_at=until).update(claimable_at=later):
            until = later

    if not _submitting(run_id).filter(claimable_at__lte=now).update(claimable_at=until):
        yield None
        return
    with renewing(renew, CLAIM_LENGTH):
        yield _submitting(run_id).select_related("job__owner").first()


def _attempt(run: Run) -> None:
    kept = None
    try:
        connection = connections.connect(run.cluster, run.job.owner)
        if run.is_restored and not run.account_name:
            _describe_restored(run, connection)
        if run.attempted_at is None and not (kept := _prepare(run, connection)):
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
        if kept:
            keeping.put_back(kept, connection)
        _refuse(run, refusal, is_prepared=True)
    except Unreachable as problem:
        _mark_lost(run, problem)
    polling.hurry(run.cluster)


def _prepare(run: Run, connection: Connection) -> Kept | None:
    """Settle what is submitted. None if the user stopped the run, or another worker was first."""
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
    values = _values_in(program_text, run)
    kept = keeping.make_room(run, values, connection)
    with transaction.atomic():
        _lock_job_of(run)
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
        if not is_wanted:
            return None
        kept.record.save()
        for text in filter(None, [run.notice, kept.notice]):
            run.events.create(text=text)
        if values:
            values.save()
            job_tasks.sum_up(run.job_id)
    return kept


def _describe_restored(run: Run, connection: Connection) -> None:
    """Store the account and the script, by which polls find a run's job and then its logs."""
    run.account_name = identities.of(run.job.owner, connection.cluster).name
    with suppress(Refused):
        folder = connection.folder(run.directory)
        run.script_text = read_job_script(folder, run.script_path, settings.EDITOR_LIMIT_BYTES).text
    _submitting(run.pk).update(account_name=run.account_name, script_text=run.script_text)


def _values_in(script: str, run: Run) -> RunValues | None:
    if not block.found_in(script):
        return None
    tasks = [[number, [*each.items()]] for number, each in block.tasks_in(script).items()]
    return RunValues(run=run, tasks=tasks, shared=[*block.shared_in(script).items()])


def _mend(folder: Folder, path: str, script: Script) -> str:
    faults = " and ".join(script.mended)
    try:
        folder.write(path, [script.data])
    except Refused as problem:
        raise Refused(f"{path} has {faults}, and could not be mended. {problem}") from None
    return f"{path} had {faults}, which a Unix shell cannot read. Jobdeck mended the file."


def _hand_over(run: Run, adapter: Adapter, *, is_retry: bool) -> None:
    submission, token = run.as_submission(run.script_text), run.token.hex
    if run.stop_requested_at or run.is_restored:
        scheduler_id = withdraw_submission(adapter, submission, token)
    else:
        earlier = recall_submission(adapter, submission, token) if is_retry else None
        scheduler_id = earlier or submit_once(adapter, submission, token)
    if scheduler_id:
        accept(run, adapter, scheduler_id)
    elif run.is_restored:  # its ticket may have come back with a snapshot of the directory
        raise Inconclusive(RESTORED)
    else:
        _end_unsubmitted(run, State.CANCELLED, STOPPED_EARLY)


def accept(run: Run, adapter: Adapter, scheduler_id: str) -> None:
    """The scheduler has the run under this id."""
    patterns = adapter.log_patterns(
        run.as_submission(run.script_text), scheduler_id, run.account_name
    )
    with _changing(run):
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
            auditing.settle(Work(Kind.SUBMIT, run.pk), Outcome.DONE, scheduler_id=scheduler_id)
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


def _refuse(run: Run, problem: ClusterError, *, is_prepared: bool) -> None:
    """Nothing was submitted, so there is no run, and the job can be mended and submitted again.

    The job is a draft even if it has run before: an earlier run's outcome would be taken for
    this one's. A rerun was only for tasks that had not completed, and they stay as they were.
    """
    # What fails in preparing says nothing of a run that another worker has handed over since.
    unsubmitted = _submitting(run.pk) if is_prepared else _unprepared(run.pk)
    with _changing(run):
        if not (refused := unsubmitted.select_for_update().first()):
            return
        refused.delete()
        reason = audit_subjects.without_values(str(problem), run)
        auditing.settle(Work(Kind.SUBMIT, run.pk), Outcome.REFUSED, reason)
        auditing.settle(Work(Kind.STOP, run.pk), Outcome.SKIPPED, "The job was not submitted.")
        if run.only_tasks:
            Job.objects.filter(pk=run.job_id).update(current_run=run.job.runs.last())
        heading = "The job was not submitted."
        if chosen := run.only_tasks:
            heading = f"{len(chosen.numbers):,} of the job's tasks were not submitted again."
        elif run.number > 1:
            heading = "The job was not submitted again. Its earlier runs are kept."
        message = names.readable(f"{heading}\n{problem}\n{run.notice}".strip())
        Job.objects.filter(pk=run.job_id).update(problem=message, updated_at=timezone.now())


@transaction.atomic
def _mark_lost(run: Run, problem: ClusterError) -> None:
    _lock_job_of(run)
    now = timezone.now()
    if not _submitting(run.pk).update(lost_at=run.lost_at or now, claimable_at=now):
        return  # another attempt, or a poll, has settled it
    patience = SEARCH_FOR if isinstance(problem, Inconclusive) else SEARCH_BLINDLY_FOR
    if run.is_restored and isinstance(problem, Inconclusive):
        patience = timedelta(0)  # no submit command is under way, so one poll tells
    if run.lost_at is None:
        if not run.is_restored:
            run.events.create(text=names.readable(f"The scheduler's answer was lost: {problem}"))
    elif ClusterStatus.objects.filter(cluster=run.cluster, polled_at__gt=run.lost_at + patience):
        _end_unsubmitted(
            run, State.ENDED, "Not found in the queue, and not submitted a second time"
        )


def _end_unsubmitted(run: Run, state: State, text: str) -> None:
    with _changing(run):
        if _submitting(run.pk).update(state=state, ended_at=timezone.now()):
            run.events.create(state=state, text=text)
            was_stopped = state is State.CANCELLED
            submit, stop = Work(Kind.SUBMIT, run.pk), Work(Kind.STOP, run.pk)
            auditing.settle(submit, Outcome.SKIPPED if was_stopped else Outcome.UNKNOWN, text)
            auditing.settle(stop, Outcome.DONE if was_stopped else Outcome.UNKNOWN, text)


@contextmanager
def _changing(run: Run) -> Iterator[None]:
    """A transaction in which a run's state changes, and with it that of its job."""
    with transaction.atomic():
        job = _lock_job_of(run)
        yield
        if job and job.tasks_state:
            job_tasks.sum_up(job.pk)


def _lock_job_of(run: Run) -> Job | None:
    """The job is locked before its run, as everywhere."""
    return Job.objects.select_for_update(no_key=True).filter(pk=run.job_id).first()


def resume_stalled() -> None:
    stalled = Run.objects.filter(
        state=State.SUBMITTING, claimable_at__lt=timezone.now() - LOST_AFTER
    )
    for run_id in stalled.values_list("pk", flat=True):
        enqueue("jobs.composer.tasks.submit_run", run_id)


def withdraw_after_restore() -> None:
    """Have the runs that were being submitted at the time of the backup looked for instead."""
    now = timezone.now()
    runs = Run.objects.filter(state=State.SUBMITTING, is_restored=False)
    RunEvent.objects.bulk_create(
        RunEvent(run_id=run_id, text=RESTORED) for run_id in runs.values_list("pk", flat=True)
    )
    runs.update(
        is_restored=True,
        attempted_at=Coalesce("attempted_at", now),
        lost_at=None,
        stop_requested_at=None,
        claimable_at=now - LOST_AFTER,
    )


def forget_claims() -> None:
    """For the start of the only process that submits: no claim is anyone's."""
    Run.objects.filter(state=State.SUBMITTING).update(claimable_at=timezone.now() - LOST_AFTER)


@transaction.atomic
def request_stop(job: Job) -> None:
    job = queries.lock(job)
    if reason := why_not_stop(job):
        raise Conflict(reason)
    for run in job.active_runs.select_for_update():
        stop_run(run)


@transaction.atomic
def stop_following(job: Job) -> None:
    """End the runs that are on a cluster which is no longer configured. They are not stopped."""
    if not (runs := out_of_reach(queries.lock(job))):
        raise Conflict("The job has no run on a cluster that is out of Jobdeck's reach.")
    for run in runs:
        with _changing(run):
            Run.objects.filter(pk=run.pk).update(state=State.ENDED, reason="", task_counts={})
            run.events.create(state=State.ENDED, text=NO_LONGER_FOLLOWED)
    Job.objects.filter(pk=job.pk).update(updated_at=timezone.now())


def out_of_reach(job: Job) -> list[Run]:
    runs = job.active_runs.defer("script_text") if job.is_active else ()
    return [run for run in runs if registry.find(run.cluster) is None]


def stop_run(run: Run) -> None:
    """`run` must be locked. One whose id is still to come is stopped when it does."""
    if run.attempted_at and registry.find(run.cluster) is None:
        raise Conflict(
            f"The cluster “{run.cluster}” is no longer configured, so the job cannot be stopped. "
            "Stop it from a shell there. You can then clear it on its page, or delete it."
        )
    auditing.requested("Stop", [audit_subjects.of_run(run, Kind.STOP)])
    if not run.is_stopping:
        run.events.create(text="Stop requested")
    run.stop_requested_at = timezone.now()
    run.save(update_fields=["stop_requested_at"])
    if run.attempted_at is None:
        _end_unsubmitted(run, State.CANCELLED, STOPPED_EARLY)
    elif run.scheduler_id:
        _pass_on_stop(run)


def _pass_on_stop(run: Run) -> None:
    if entry := QueueEntry.with_batches.filter(key=run.entry_key or 0).first():
        target = Target(run.cluster, entry.scheduler_id, entry)
        stop = actions.record(Order(Control.STOP), [target], by=run.job.owner)
    else:
        accepted = Acceptance(names.readable(run.working_directory), run.accepted_at)
        stop = actions.stop_unseen(run.cluster, run.scheduler_id, accepted, by=run.job.owner)
    run.stop_action = stop.actions.get()
    run.save(update_fields=["stop_action"])
    action = Work(Kind.ACTION, run.stop_action.pk)
    auditing.pass_on(Work(Kind.STOP, run.pk), action, run.scheduler_id)


def _submitting(run_id: int) -> QuerySet[Run]:
    return Run.objects.filter(pk=run_id, state=State.SUBMITTING)


def _unprepared(run_id: int) -> QuerySet[Run]:
    return _submitting(run_id).filter(attempted_at=None)
