"""Reads a run's marker as its owner, and stores the legs and child jobs in it."""

from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from jobs.background.leases import LOST_AFTER
from jobs.background.sending import Task, enqueue, enqueue_each
from jobs.clusters.connecting import connections
from jobs.composer.arrays import job_tasks
from jobs.composer.child_jobs import stopping
from jobs.composer.markers import child_states
from jobs.composer.models import ChildJob, Job, Leg, Marker, Run
from jobs.composer.runs.run_states import lock_job_of
from jobs.pages import changes
from scheduler.adapters.base import Adapter
from scheduler.in_job import legs, submits
from scheduler.model.errors import ClusterError
from scheduler.model.states import QUEUE_STATES
from scheduler.submit_once import marker_path

# The record is read again from this far back, because nodes have clocks and caches of their own.
OVERLAP = timedelta(minutes=10)
RETRY_AFTER = timedelta(minutes=1)
TRIED_FOR = timedelta(days=7)


def read(run_id: int) -> None:
    due = Marker.objects.filter(run=run_id, due_at__isnull=False)
    marker = due.select_related("run__job__owner").defer("run__script_text").first()
    if marker is None:
        return
    run, began = marker.run, timezone.now()
    found_legs, children, rest_from = None, [], None
    try:
        adapter = connections.connect(run.cluster, run.job.owner).adapter
        path = marker_path(run.working_directory, run.token.hex)
        if marker.records_legs:
            found_legs = legs.read_record(adapter, path)
        if marker.records_submits:
            record = submits.read_record(
                adapter, path, marker.submits_from, is_stopped=marker.stops_children
            )
            children = _children(run, record, adapter)
            rest_from = record.goes_on_at if record.goes_on_at != marker.submits_from else None
            if record.submits:
                marker.submits_from = rest_from or record.submits[-1].at - OVERLAP
    except ClusterError:
        with transaction.atomic():
            if job := lock_job_of(run):
                due.update(is_unreadable=True, read_at=began)
                update_job(job)
        return

    with transaction.atomic():
        if (job := lock_job_of(run)) is None:
            return
        if found_legs:
            _store_legs(run, found_legs)
        _store_children(run, children)
        Run.objects.filter(pk=run_id).exclude(core_seconds=None).update(core_seconds=None)
        due.update(is_unreadable=False, read_at=began, submits_from=marker.submits_from)
        if rest_from:
            enqueue(Task.READ_MARKER, run_id)
        else:
            # If it has become due again meanwhile, another task is on its way.
            due.filter(due_at=marker.due_at).update(due_at=None)
            if run.is_final:  # Its files are recorded only once its children have ended too.
                enqueue(Task.RECORD_LOGS, run_id)
        update_job(job)


def update_job(job: Job) -> None:
    """Act on a change to the children of a job, which the caller must have locked."""
    stopping.send_stops(job)
    job_tasks.update_job_state(job.pk)
    Job.objects.filter(pk=job.pk).update(updated_at=timezone.now())
    changes.announce(changes.JOBS, user=job.owner_id)


def recover() -> None:
    """Send the task again for each marker that is still due."""
    now = timezone.now()
    may_retry = Q(read_at__lte=now - RETRY_AFTER, due_at__gt=now - TRIED_FOR)
    due = Marker.objects.filter(Q(is_unreadable=False) | may_retry, due_at__lt=now - LOST_AFTER)
    enqueue_each(Task.READ_MARKER, due.values_list("run", flat=True))


def _children(run: Run, record: submits.Record, adapter: Adapter) -> list[ChildJob]:
    """Return the children that are new or that no poll has seen, each with its present state."""
    tasks = dict(run.children.values_list("scheduler_id", "task"))
    new = {}
    for each in record.submits:
        if each.id in tasks or each.id == run.scheduler_id:
            continue
        tasks[each.id] = tasks.get(each.parent_id, each.parent_task)
        new[each.id] = ChildJob(
            run=run,
            cluster=run.cluster,
            scheduler_id=each.id,
            parent_id=each.parent_id or run.scheduler_id,
            task=tasks[each.id],
            # A workflow manager clears the scheduler's variables, and changes a retry's arguments.
            checksum=each.checksum if each.parent_id else "",
            submitted_at=each.at,
            is_same_script=each.is_same_script,
        )
    children = [*new.values(), *run.children.filter(entry_key=None, state__in=QUEUE_STATES)]
    child_states.from_mirror(children, {run.pk: run})
    if unseen := [each for each in children if not each.entry_key]:
        child_states.from_scheduler(unseen, run, adapter)
    return children


def _store_children(run: Run, children: list[ChildJob]) -> None:
    # A poll may have found a child meanwhile, and then knows better.
    unseen = run.children.filter(entry_key=None)
    unseen.bulk_update([each for each in children if each.pk], child_states.STORED, batch_size=200)
    new = [each for each in children if not each.pk]
    ChildJob.objects.bulk_create(new, batch_size=200, ignore_conflicts=True)
    # A child may have submitted another job, and ended, since the record was read.
    if any(each.state not in QUEUE_STATES and each.started_at for each in children):
        Marker.objects.filter(run=run).update(due_at=timezone.now())
        enqueue(Task.READ_MARKER, run.pk)


def _store_legs(run: Run, found: list[legs.Leg]) -> None:
    run.legs.all().delete()
    rows = (Leg(run=run, **asdict(each) | {"ending": each.ending or ""}) for each in found)
    Leg.objects.bulk_create(rows, batch_size=200)
