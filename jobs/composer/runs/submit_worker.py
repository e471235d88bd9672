"""Submits a run to the scheduler, at most once, and records the answer. A worker calls this."""

from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Coalesce
from django.utils import timezone

from jobs import auditing
from jobs.auditing import Outcome, Work, WorkKind
from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task, enqueue_each
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.models import ClusterStatus
from jobs.clusters.polls import polling
from jobs.clusters.users import identities
from jobs.composer import audit_subjects
from jobs.composer.arrays import job_tasks
from jobs.composer.chains import dependencies
from jobs.composer.models import Job, Marker, Prerequisite, Run, RunEvent
from jobs.composer.output import preservation
from jobs.composer.runs import preparation, stopping
from jobs.composer.runs.run_states import (
    STOPPED_EARLY,
    changing_state,
    end_unsubmitted,
    lock_job_of,
    submitting,
    unprepared,
)
from jobs.pages import non_utf8
from scheduler.adapters.base import Adapter
from scheduler.model.errors import ClusterError, Refused, Unreachable
from scheduler.model.states import State
from scheduler.submit_once import Inconclusive, recall_submission, submit_once, withdraw_submission
from scheduler.workspace.text_files import read_job_script

# Taking a lease over is safe at any time, because the run's ticket allows only one submit.
LEASES = Leases("submit", timedelta(seconds=45))
# When the scheduler's answer was lost, successful polls look for the job for this long.
SEARCH_FOR = timedelta(minutes=2)
# They look for this long while the run's marker in the job's directory cannot be read, because the
# marker may well hold the answer.
SEARCH_WITHOUT_MARKER_FOR = timedelta(hours=1)
# This is longer than a login node's reboot and the pause in connecting that follows it.
WAIT_FOR_CLUSTER = timedelta(minutes=10)
WAITING = "Waiting for the cluster to answer"
RESTORED = (
    "Jobdeck was restored from a backup. This run may have been submitted since, "
    "so it is looked for and not submitted again"
)


def perform(run_id: int) -> None:
    """Submit the run, and then send the Celery tasks of the runs that were waiting for its id."""
    waiting = submitting(run_id).only("job", "awaited", "previous_part", "is_restored").first()
    if waiting is None or (dependencies.must_wait_for_ids(waiting) and not waiting.is_restored):
        return
    with LEASES.hold(run_id) as is_held:
        if is_held and (run := submitting(run_id).select_related("job__owner").first()):
            _prepare_and_submit(run)
    if not submitting(run_id).exists():
        later = Prerequisite.objects.filter(earlier_job=waiting.job_id)
        next_jobs = [waiting.job_id, *later.values_list("job", flat=True)]
        next_runs = Run.objects.filter(job__in=next_jobs, state=State.SUBMITTING)
        enqueue_each(Task.SUBMIT_RUN, next_runs.values_list("pk", flat=True))


def _prepare_and_submit(run: Run) -> None:
    preserved = None
    try:
        connection = connections.connect(run.cluster, run.job.owner)
        if run.is_restored and not run.account_name:
            _describe_restored(run, connection)
        if run.attempted_at is None and not (preserved := preparation.prepare(run, connection)):
            return
    except ClusterError as problem:
        if run.attempted_at:
            _mark_lost(run, problem)
        elif not (connections.is_transient(problem) and _try_later(run, problem)):
            _refuse(run, problem, is_prepared=False)
        return

    try:
        _submit_or_withdraw(run, connection.adapter, is_retry=run.attempted_at is not None)
    except Refused as refusal:
        if preserved:
            preservation.undo_renames(preserved, connection)
        _refuse(run, refusal, is_prepared=True)
    except Unreachable as problem:
        _mark_lost(run, problem)
    polling.poll_soon(run.cluster)


def _describe_restored(run: Run, connection: Connection) -> None:
    """Store the account and the script, from which polls find the run's job and then its logs."""
    run.account_name = identities.of(run.job.owner, connection.cluster).name
    with suppress(Refused):
        folder = connection.folder(run.directory)
        run.script_text = read_job_script(folder, run.script_path, settings.EDITOR_LIMIT_BYTES).text
    submitting(run.pk).update(account_name=run.account_name, script_text=run.script_text)


def _submit_or_withdraw(run: Run, adapter: Adapter, *, is_retry: bool) -> None:
    """Submit the run, or withdraw its ticket if it was stopped or restored from a backup."""
    submission, token = run.as_submission(run.script_text), run.token.hex
    if run.stop_requested_at or run.is_restored:
        scheduler_id = withdraw_submission(adapter, submission, token)
    else:
        earlier = recall_submission(adapter, submission, token) if is_retry else None
        records = Marker.objects.filter(run=run, records_submits=True).exists()
        scheduler_id = earlier or submit_once(adapter, submission, token, records_submits=records)
    if scheduler_id:
        accept(run, adapter, scheduler_id)
    # A ticket proves nothing here, because it may have come back with a snapshot of the directory.
    elif run.is_restored:
        raise Inconclusive(RESTORED)
    else:
        end_unsubmitted(run, State.CANCELLED, STOPPED_EARLY)


def accept(run: Run, adapter: Adapter, scheduler_id: str) -> None:
    """Record that the scheduler has the run under this id, and send a stop that was waiting."""
    patterns = adapter.log_patterns(
        run.as_submission(run.script_text), scheduler_id, run.account_name
    )
    with changing_state(run):
        accepted = Run.objects.filter(pk=run.pk, scheduler_id="").update(
            scheduler_id=scheduler_id,
            state=State.QUEUED,
            ended_at=None,
            reason="",
            log_pattern_values=[
                [each.stream, non_utf8.portable(each.pattern)] for each in patterns
            ],
        )
        if accepted:
            run.refresh_from_db()
            run.events.create(
                state=State.QUEUED, text=f"Accepted by {run.cluster_title} as job {scheduler_id}"
            )
            auditing.settle(Work(WorkKind.SUBMIT, run.pk), Outcome.DONE, scheduler_id=scheduler_id)
            if run.stop_requested_at:
                stopping.send_stop(run)


@transaction.atomic
def _try_later(run: Run, problem: ClusterError) -> bool:
    """Leave the run to recovery. Return False once the cluster has been awaited for too long."""
    now = timezone.now()
    began = run.events.filter(text__startswith=WAITING).first()
    if began and now - began.at > WAIT_FOR_CLUSTER:
        return False
    if not began and unprepared(run.pk).select_for_update().first():
        run.events.create(text=non_utf8.readable(f"{WAITING}: {problem}"))
    return True


def _refuse(run: Run, problem: ClusterError, *, is_prepared: bool) -> None:
    """Delete a run that was not submitted, and store the reason on its job.

    The job becomes a draft even if it has run before, because an earlier run's outcome would be
    taken for this one's. An array with tasks that failed or were stopped keeps its earlier state.
    """
    # A failure while preparing must not delete a run that another worker has submitted since.
    unsubmitted = submitting(run.pk) if is_prepared else unprepared(run.pk)
    with changing_state(run):
        if not (refused := unsubmitted.select_for_update().first()):
            return
        refused.delete()
        reason = audit_subjects.redact_refusal(str(problem), run)
        auditing.settle(Work(WorkKind.SUBMIT, run.pk), Outcome.REFUSED, reason)
        auditing.settle(Work(WorkKind.STOP, run.pk), Outcome.SKIPPED, "The job was not submitted.")
        earlier = (task.state for task in job_tasks.tasks_of(run.job))
        if run.only_tasks or not {State.FAILED, State.CANCELLED}.isdisjoint(earlier):
            Job.objects.filter(pk=run.job_id).update(current_run=run.job.runs.last())
            job_tasks.update_job_state(run.job_id)
        heading = "The job was not submitted."
        if chosen := run.only_tasks:
            heading = f"{len(chosen.numbers):,} of the job's tasks were not submitted again."
        elif run.number > 1:
            heading = "The job was not submitted again. Its earlier runs are kept."
        message = non_utf8.readable(f"{heading}\n{problem}\n{run.notice}".strip())
        Job.objects.filter(pk=run.job_id).update(problem=message, updated_at=timezone.now())


@transaction.atomic
def _mark_lost(run: Run, problem: ClusterError) -> None:
    """Record that the scheduler's answer was lost, and end the run once the search is over."""
    lock_job_of(run)
    now = timezone.now()
    if not submitting(run.pk).update(lost_at=run.lost_at or now):
        return  # Another worker, or a poll, has settled the run.
    search_for = SEARCH_FOR if isinstance(problem, Inconclusive) else SEARCH_WITHOUT_MARKER_FOR
    if run.is_restored and isinstance(problem, Inconclusive):
        search_for = timedelta(0)  # No submit command is under way, so a single poll is enough.
    if run.lost_at is None:
        if not run.is_restored:
            run.events.create(text=non_utf8.readable(f"The scheduler's answer was lost: {problem}"))
    elif ClusterStatus.objects.filter(cluster=run.cluster, polled_at__gt=run.lost_at + search_for):
        end_unsubmitted(run, State.ENDED, "Not found in the queue, and not submitted a second time")


def recover() -> None:
    """Send the task again for each run that is still to be submitted and has no worker."""
    runs = Run.objects.filter(state=State.SUBMITTING, created_at__lt=timezone.now() - LOST_AFTER)
    lost = LEASES.without_holder(runs.order_by().values_list("pk"))
    enqueue_each(Task.SUBMIT_RUN, (int(run_id) for (run_id,) in lost))


def withdraw_after_restore() -> None:
    """Mark the runs that the backup has as being submitted, so that they are only looked for.

    Stops that were waiting for child jobs to be found are dropped too.
    """
    now = timezone.now()
    Marker.objects.filter(stops_children=True).update(stops_children=False)
    runs = Run.objects.filter(state=State.SUBMITTING, is_restored=False)
    RunEvent.objects.bulk_create(
        RunEvent(run_id=run_id, text=RESTORED) for run_id in runs.values_list("pk", flat=True)
    )
    runs.update(
        is_restored=True,
        attempted_at=Coalesce("attempted_at", now),
        lost_at=None,
        stop_requested_at=None,
    )
