"""Stops a job's runs, whether or not they have reached the scheduler."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs import auditing
from jobs.active.actions import operations
from jobs.active.actions.selection import Target
from jobs.active.audit_subjects import of_operation
from jobs.active.entries.reused_ids import AcceptedJob
from jobs.active.models import QueueEntry
from jobs.auditing import Outcome, Work, WorkKind
from jobs.clusters.config import registry
from jobs.composer import audit_subjects, selectors
from jobs.composer.child_jobs import stopping as child_stopping
from jobs.composer.models import ACTIVE_STATES, Job, Marker, Run
from jobs.composer.runs import marker_requests
from jobs.composer.runs.run_states import STOPPED_EARLY, changing_state, end_unsubmitted
from jobs.pages import changes, non_utf8
from scheduler.model.controls import Control, Order
from scheduler.model.errors import Conflict
from scheduler.model.states import State

NO_LONGER_FOLLOWED = "Cleared by its owner, as its cluster is no longer configured"


def why_not_stop(job: Job) -> str:
    return "" if job.is_active else "The job is not queued or running."


@transaction.atomic
def request_stop(job: Job) -> None:
    job = selectors.lock(job)
    if reason := why_not_stop(job):
        raise Conflict(reason)
    stop_job(job)
    changes.announce(changes.JOBS, user=job.owner_id)


def stop_job(job: Job) -> None:
    """Stop the runs and the child jobs of a job, which the caller must have locked."""
    runs = list(job.active_runs.select_for_update())
    for run in runs:
        stop_run(run)
    if not runs and (unreachable := runs_on_removed_clusters(job)):
        raise _cluster_is_removed(unreachable[0])
    if operation := child_stopping.request_stop(job):
        auditing.requested("Stop", of_operation(operation))
    elif not runs:
        auditing.conclude(Outcome.SKIPPED, "No job was left in the queue.")
    # What the job has submitted must be found, even if the job itself outlasts its stop.
    started = job.unfinished_runs.exclude(started_at=None)
    marker_requests.request(list(started.values_list("pk", flat=True)))


def stop_later_children(runs: QuerySet[Run]) -> None:
    """Have the jobs that these runs go on to submit stopped, as the runs themselves have been."""
    markers = Marker.objects.filter(run__in=runs.values("pk"), records_submits=True)
    markers.update(stops_children=True)
    marker_requests.request(
        list(markers.exclude(run__started_at=None).values_list("run", flat=True))
    )


@transaction.atomic
def stop_following(job: Job) -> None:
    """Mark the runs on a cluster that is no longer configured as ended, without stopping them."""
    if not (runs := runs_on_removed_clusters(selectors.lock(job))):
        raise Conflict("The job has no run on a cluster that is out of Jobdeck's reach.")
    for run in runs:
        with changing_state(run):
            active = Run.objects.filter(pk=run.pk, state__in=ACTIVE_STATES)
            active.update(state=State.ENDED, reason="", task_counts={})
            child_stopping.stop_following(job, run.cluster)
            run.events.create(state=State.ENDED, text=NO_LONGER_FOLLOWED)
    Job.objects.filter(pk=job.pk).update(updated_at=timezone.now())


def runs_on_removed_clusters(job: Job) -> list[Run]:
    runs = job.unfinished_runs.defer("script_text") if job.is_active else ()
    return [run for run in runs if registry.find(run.cluster) is None]


def stop_run(run: Run) -> None:
    """Stop a run, which the caller must have locked.

    A run that is still waiting for its scheduler id is stopped as soon as it has one.
    """
    if run.attempted_at and registry.find(run.cluster) is None:
        raise _cluster_is_removed(run)
    auditing.requested("Stop", [audit_subjects.of_run(run, WorkKind.STOP)])
    if not run.is_stopping:
        run.events.create(text="Stop requested")
    run.stop_requested_at = timezone.now()
    run.save(update_fields=["stop_requested_at"])
    if run.attempted_at is None:
        end_unsubmitted(run, State.CANCELLED, STOPPED_EARLY)
    elif run.scheduler_id:
        send_stop(run)


def send_stop(run: Run) -> None:
    """Record the operation that stops the run's job at the scheduler."""
    if entry := QueueEntry.with_batches.filter(key=run.entry_key or 0).first():
        target = Target(run.cluster, entry.scheduler_id, entry)
        stop = operations.record(Order(Control.STOP), [target], by=run.job.owner)
    else:
        accepted = AcceptedJob(non_utf8.readable(run.working_directory), run.accepted_at)
        stop = operations.stop_unseen(run.cluster, run.scheduler_id, accepted, by=run.job.owner)
    run.stop_action = stop.actions.get()
    run.save(update_fields=["stop_action"])
    action = Work(WorkKind.ACTION, run.stop_action.pk)
    auditing.hand_over(Work(WorkKind.STOP, run.pk), action, run.scheduler_id)


def _cluster_is_removed(run: Run) -> Conflict:
    return Conflict(
        f"The cluster “{run.cluster}” is no longer configured, so the job cannot be stopped. "
        "Stop it from a shell there. You can then clear it on its page, or delete it."
    )
