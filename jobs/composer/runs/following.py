"""Brings runs up to date with the mirror of their cluster's queue, after each poll."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.lookups import IsNull
from django.utils import timezone

from jobs.active.history import retention
from jobs.active.mirror.unseen_jobs import UnseenJob
from jobs.active.models import QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.composer.models import ACTIVE_STATES, Run
from jobs.composer.runs import submit_worker
from jobs.composer.runs.recording import POLLED_FIELDS, record_changes
from jobs.pages import non_utf8
from jobs.prepared_queries import Prepared
from scheduler.chunks import in_chunks
from scheduler.model.records import JobRecord
from scheduler.model.states import FINAL_STATES, QUEUE_STATES, State

LOOK_FOR_LOST_JOBS = timedelta(days=1)


def clusters_with_active_runs() -> set[str]:
    return set(_clusters_of_active_runs())


@Prepared
def _clusters_of_active_runs() -> QuerySet[Run, str]:
    active = Run.objects.filter(state__in=ACTIVE_STATES).order_by()
    return active.values_list("cluster", flat=True).distinct()


def unseen_jobs(cluster: Cluster) -> list[UnseenJob]:
    """Return the runs that the scheduler has accepted but that no poll has listed yet."""
    return [
        UnseenJob(
            JobRecord(
                id=run.scheduler_id,
                submission_id=run.scheduler_id,
                name=run.name,
                user=run.account_name,
                state=State.QUEUED,
                directory=non_utf8.readable(run.working_directory),
            ),
            sent_at=run.created_at,
            was_stopped=run.is_stopping,
            accepted_at=run.accepted_at,
            reference=run.pk,
        )
        for run in _unseen_runs(cluster.id)
    ]


@Prepared
def _unseen_runs(cluster_id: str) -> QuerySet[Run]:
    unseen = _runs(cluster_id).filter(state__in=QUEUE_STATES, entry_key=None)
    return unseen.select_related("stop_action").prefetch_related("events")


def end_replaced_runs(entry_keys: Mapping[int, int]) -> None:
    """Link runs to their ended entries, when their ids went to other jobs before any poll.

    `entry_keys` maps each run's key to the key of its queue entry.
    """
    for run_id, key in entry_keys.items():
        Run.objects.filter(pk=run_id, entry_key=None).update(entry_key=key)


def follow_runs(cluster: Cluster, changed_ids: Set[str]) -> None:
    """Update the cluster's runs from their queue entries.

    This works in bulk, because everyone waits for the poll and a user may have thousands of runs.
    """
    _find_lost_runs(cluster)
    runs = {run.pk: run for run in _changed_runs_in_queue(cluster.id)}
    # A run that ended lately is included, because its exit code may have been found since.
    lately = timezone.now() - timedelta(minutes=10)
    runs |= {run.pk: run for run in _runs_ended_since(cluster.id, lately)}
    # A finished run changes too, when it is requeued or accounting says how it ended.
    for ids in in_chunks(sorted(changed_ids)):
        runs |= {run.pk: run for run in _polled_runs(cluster.id).filter(scheduler_id__in=ids)}

    entries = QueueEntry.with_batches.only(
        "batch", "submission_id", "user", "changed_at", *POLLED_FIELDS
    )
    for some in in_chunks(list(runs.values())):
        record_changes(_with_entries(cluster.id, some, entries))


def entry_of(run: Run) -> QueueEntry | None:
    return dict(_with_entries(run.cluster, [run], QueueEntry.with_batches.all())).get(run)


def forget_dropped_entries() -> None:
    """Unlink the ended runs from the queue entries that History has dropped."""
    kept = QueueEntry.with_batches.filter(key=OuterRef("entry_key"))
    ended = Run.objects.filter(state__in=FINAL_STATES, entry_key__isnull=False)
    ended.filter(~Exists(kept), created_at__lt=retention.kept_since()).update(entry_key=None)


def _runs(cluster_id: str) -> QuerySet[Run]:
    return Run.objects.filter(cluster=cluster_id).defer("script_text")


def _polled_runs(cluster_id: str) -> QuerySet[Run]:
    own = ["job", "cluster", "account_name", "created_at", "scheduler_id", "entry_key"]
    return _runs(cluster_id).only(*own, *POLLED_FIELDS)


@Prepared
def _changed_runs_in_queue(cluster_id: str) -> QuerySet[Run]:
    """Leave out the runs that agree with their entries, which most of a long queue's do."""
    agreeing = QueueEntry.with_batches.filter(key=OuterRef("entry_key"), batch=None)
    for name in POLLED_FIELDS:
        are_both_null = Q(IsNull(F(name), True), IsNull(OuterRef(name), True))
        agreeing = agreeing.filter(Q(**{name: OuterRef(name)}) | are_both_null)
    return _polled_runs(cluster_id).filter(~Exists(agreeing), state__in=QUEUE_STATES)


@Prepared
def _runs_ended_since(cluster_id: str, since: datetime) -> QuerySet[Run]:
    ended = _polled_runs(cluster_id).filter(state=State.ENDED, job__updated_at__gt=since)
    return ended.exclude(entry_key=None)


@Prepared
def _runs_lost_since(cluster_id: str, since: datetime) -> QuerySet[Run]:
    return (
        _runs(cluster_id)
        .filter(state__in=[State.SUBMITTING, State.ENDED], scheduler_id="", lost_at__gt=since)
        .filter(Q(job__current_run=F("pk")) | Q(state=State.SUBMITTING))
    )


def _find_lost_runs(cluster: Cluster) -> None:
    """Link each run whose submit reply was lost to the entry with its user, name and directory."""
    adapter = connections.for_polling(cluster).adapter
    for run in _runs_lost_since(cluster.id, timezone.now() - LOOK_FOR_LOST_JOBS):
        near = Q(directory=run.directory) | Q(created_at__gt=run.created_at - LOOK_FOR_LOST_JOBS)
        taken = Run.objects.filter(near, cluster=cluster.id, account_name=run.account_name)
        not_before = run.created_at - timedelta(minutes=1)
        alike = (
            QueueEntry.with_batches.filter(cluster=cluster.id, batch=None, user=run.account_name)
            .filter(name=adapter.job_name(run.as_submission(run.script_text).name))
            .filter(changed_at__gte=run.created_at)
            # A job that was started from a shell before this run is not this run, however alike it
            # looks.
            .exclude(submitted_at__lt=not_before)
            .exclude(started_at__lt=not_before)
            .exclude(submission_id__in=taken.values("scheduler_id"))
            .order_by("key")
        )
        match = alike.filter(directory=non_utf8.readable(run.working_directory)).last()
        # Some schedulers list no directory, and then the name must leave no doubt.
        rivals = taken.filter(name=run.name, scheduler_id="").exclude(attempted_at=None)
        if not match and alike.count() == 1 and rivals.count() == 1:
            match = alike.filter(directory="").first()
        if match:
            submit_worker.accept(run, adapter, match.submission_id)


def _with_entries(
    cluster_id: str, runs: Sequence[Run], entries: QuerySet[QueueEntry]
) -> Iterator[tuple[Run, QueueEntry]]:
    """Yield each run that has a queue entry, together with that entry.

    An entry is found by its id only once. After that its key is used, because later entries with
    the same id are other jobs.
    """
    by_key = entries.in_bulk([run.entry_key for run in runs if run.entry_key])
    sought = []
    for run in runs:
        if found := by_key.get(run.entry_key):
            # The entry may have become part of a batch, when the array's other tasks were listed.
            yield run, found.batch or found
        elif _may_have_entry(run):
            sought.append(run)

    if not sought:
        return
    by_id = defaultdict(list)
    ids = [run.scheduler_id for run in sought]
    for entry in entries.filter(cluster=cluster_id, batch=None, submission_id__in=ids):
        by_id[entry.submission_id, entry.user].append(entry)
    for run in sought:
        alike = by_id[run.scheduler_id, run.account_name]
        if since := [entry for entry in alike if entry.changed_at >= run.created_at]:
            yield run, max(since, key=lambda entry: entry.key)


def _may_have_entry(run: Run) -> bool:
    if not run.is_final:
        return True
    if run.entry_key is None:
        # The run never had an entry, or was imported, and its id may since have been reused.
        return False
    # History has dropped the entry of an older run.
    return (run.ended_at or run.created_at) >= retention.kept_since()
