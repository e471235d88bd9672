"""Updates child jobs after each poll, and asks for the markers that may have new ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from jobs.active.history import retention
from jobs.active.models import QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from jobs.composer.markers import child_states, reading
from jobs.composer.models import ChildJob, Marker, Run
from jobs.composer.runs import marker_requests
from jobs.composer.runs.run_states import lock_job_of
from jobs.prepared_queries import Prepared
from scheduler.chunks import in_chunks
from scheduler.model.states import FINAL_STATES, QUEUE_STATES, State

# When a job of unknown origin appears, this many of its owner's markers are read. Every marker is
# read at its job's end in any case.
MARKERS_FOR_A_NEW_JOB = 10
# A job can be listed this long before the record of its submit shows on the login node.
RECORD_DELAY = timedelta(minutes=1)
# A child may end before any poll has seen it, and still be listed for this long.
LISTED_FOR = timedelta(minutes=10)


def clusters_with_active_children() -> set[str]:
    return set(_clusters_of_active())


@Prepared
def _clusters_of_active() -> QuerySet[ChildJob, str]:
    active = ChildJob.objects.filter(state__in=QUEUE_STATES).order_by()
    return active.values_list("cluster", flat=True).distinct()


def follow_children(cluster: Cluster, changed_ids: Set[str]) -> None:
    children = {each.pk: each for each in _active(cluster.id)}
    parents = {each.run_id for each in children.values()}
    children |= {each.pk: each for each in _ended_unseen(cluster.id, timezone.now() - LISTED_FOR)}
    strangers: list[QueueEntry] = []
    if changed_ids:
        markers = _markers_of_running(cluster.id, parents)
        has_any = bool(children) or ChildJob.objects.filter(cluster=cluster.id).exists()
        for ids in in_chunks(sorted(changed_ids)):
            if has_any:  # A child that has ended changes too, when it is requeued.
                changed = ChildJob.objects.filter(cluster=cluster.id, scheduler_id__in=ids)
                children |= {each.pk: each for each in changed.exclude(entry_key=None)}
            strangers += _unexplained(cluster, ids, markers.keys()) if markers else []
        marker_requests.request(set(_suspected_parents(strangers, markers)))
    if children:
        _update(list(children.values()))


def forget_dropped_entries() -> None:
    """Unlink the ended children from the queue entries that History has dropped."""
    kept = QueueEntry.with_batches.filter(key=OuterRef("entry_key"))
    ended = ChildJob.objects.filter(state__in=FINAL_STATES, entry_key__isnull=False)
    ended.filter(~Exists(kept), submitted_at__lt=retention.kept_since()).update(entry_key=None)


@Prepared
def _active(cluster_id: str) -> QuerySet[ChildJob]:
    return ChildJob.objects.filter(cluster=cluster_id, state__in=QUEUE_STATES)


@Prepared
def _ended_unseen(cluster_id: str, since: datetime) -> QuerySet[ChildJob]:
    return ChildJob.objects.filter(cluster=cluster_id, entry_key=None, ended_at__gt=since)


def _update(children: Sequence[ChildJob]) -> None:
    runs = Run.objects.only("job", "account_name", "created_at").in_bulk(
        {each.run_id for each in children}
    )
    children = [each for each in children if each.run_id in runs]
    by_run = defaultdict(list)
    for child in child_states.from_mirror(children, runs):
        by_run[child.run_id].append(child)
    # The scheduler is asked about a child that no poll has seen.
    unseen = (each for each in children if not each.entry_key and each.state in QUEUE_STATES)
    marker_requests.request({each.run_id for each in unseen})
    for run_id, changed in by_run.items():
        with transaction.atomic():
            if job := lock_job_of(runs[run_id]):
                ChildJob.objects.bulk_update(changed, child_states.STORED, batch_size=200)
                Run.objects.filter(pk=run_id).update(core_seconds=None)
                if any(each.state in FINAL_STATES for each in changed):
                    marker_requests.request([run_id])
                reading.update_job(job)


def _markers_of_running(cluster_id: str, parents: Set[int]) -> dict[str, list[Marker]]:
    """Return, by account, the markers in which a job may be writing."""
    is_running = Q(run__state=State.RUNNING, run__cluster=cluster_id) | Q(run__in=parents)
    markers = Marker.objects.filter(is_running, records_submits=True).select_related("run")
    by_account = defaultdict(list)
    for each in markers.only("read_at", "submits_from", "run__account_name", "run__directory"):
        by_account[each.run.account_name].append(each)
    return by_account


def _unexplained(cluster: Cluster, ids: Sequence[str], accounts: Set[str]) -> QuerySet[QueueEntry]:
    """Return the accounts' jobs with these ids that are neither runs nor known children."""
    same_id = {"cluster": cluster.id, "scheduler_id": OuterRef("submission_id")}
    found = QueueEntry.with_batches.filter(
        ~Exists(Run.objects.filter(**same_id)),
        ~Exists(ChildJob.objects.filter(**same_id)),
        cluster=cluster.id,
        submission_id__in=ids,
        batch=None,
        user__in=list(accounts),
    )
    return found.only("user", "directory", "submitted_at")


def _suspected_parents(
    strangers: Sequence[QueueEntry], markers: dict[str, list[Marker]]
) -> Iterator[int]:
    by_account = defaultdict(list)
    for entry in strangers:
        by_account[entry.user].append(entry)
    for account, entries in by_account.items():
        last = max((each.submitted_at for each in entries if each.submitted_at), default=None)
        unread = [
            each
            for each in markers[account]
            if not (last and each.read_at and each.read_at > last + RECORD_DELAY)
        ]
        places = {each.directory for each in entries}
        unread.sort(key=lambda each: (not each.submits_from, each.run.directory not in places))
        yield from (each.run_id for each in unread[:MARKERS_FOR_A_NEW_JOB])
