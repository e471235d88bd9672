"""Fills History with a user's ended jobs from the scheduler's accounting.

This adds the jobs that no poll saw, such as those that ran while Jobdeck did not, and completes the
entries of the jobs that polls did see.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import compress

from django.db import OperationalError, transaction
from django.utils import timezone
from pydantic import TypeAdapter

from jobs.active.access.viewer import Viewer
from jobs.active.entries import entry_counts, from_records, stored_entries
from jobs.active.history.retention import kept_since
from jobs.active.mirror import attempts, batch_totals, batches, departed_tasks
from jobs.active.mirror.poll_request import CLOCK_MARGIN
from jobs.active.models import ClusterQuery, QueueEntry, StaleCountBlock
from jobs.active.queries.query_requests import Answer, QueryTopic
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.polls import polling
from jobs.clusters.status.data_age import Health
from jobs.clusters.users import identities
from scheduler.adapters.capabilities import History
from scheduler.chunks import in_chunks
from scheduler.model.records import JobRecord

FIRST_LOOK_BACK = timedelta(days=90)
SUBMISSIONS_PER_CHUNK = 200


def catch_up(viewer: Viewer, healths: Sequence[Health]) -> list[tuple[Cluster, Answer[int]]]:
    """Have a worker read the user's past jobs on each reachable cluster where that is due.

    Return the clusters whose accounting has never been read for this user, each with its query's
    answer.
    """
    try:
        answers = [
            (each.cluster, PAST_JOBS.ask(viewer.user, each.cluster.id))
            for each in healths
            if each.cluster.adapter_class.has(History)
            and each.status.reachable
            and each.cluster.id in viewer.identities
        ]
    except OperationalError:  # a full disk must not keep anyone from reading
        return []
    return [each for each in answers if not viewer.identities[each[0].id].history_at]


def _read_accounting(connection: Connection, query: ClusterQuery) -> int:
    """Read the user's newly ended jobs from accounting, and return how many were added."""
    cluster = connection.cluster
    identity = identities.of(query.user, cluster)
    # Jobs that ended after the last poll are left to the next one, or they could be stored twice.
    until = polling.statuses([cluster])[cluster.id].polled_at
    if until is None:
        return 0
    since = max(identity.history_at or until - FIRST_LOOK_BACK, kept_since()) - CLOCK_MARGIN
    since = max(since, identity.held_since or since)  # earlier jobs are another person's
    by_submission = defaultdict(list)
    for job in connection.adapter.require(History).past_jobs(identity.name, since).jobs:
        if job.state.is_final and job.user == identity.name:
            by_submission[job.submission_id].append(job)
    added = sum(
        _store(cluster, [by_submission[each] for each in ids], until)
        for ids in in_chunks(list(by_submission), SUBMISSIONS_PER_CHUNK)
    )
    identity.history_at = until
    identity.save(update_fields=["history_at"])
    if StaleCountBlock.objects.filter(cluster=cluster.id).exists():
        polling.poll_soon(cluster.id)  # A poll counts the new entries and totals their arrays.
    return added


def _store(cluster: Cluster, submissions: Sequence[list[JobRecord]], until: datetime) -> int:
    """Add or complete the entries of these submissions, and return how many were added."""
    ids = [tasks[0].submission_id for tasks in submissions]
    stored = QueueEntry.objects.filter(cluster=cluster.id, submission_id__in=ids)
    seen: dict[str, dict[str, stored_entries.StoredEntry]] = defaultdict(dict)
    for slot, each in stored_entries.by_slot(stored).items():
        seen[each.submission_id][slot] = each
    unmeasured = stored_entries.by_slot(stored.filter(is_active=False, cpu_seconds=None))
    new, joining = [], []
    for tasks in submissions:
        is_settled = [(job.ended_at or until) <= until for job in tasks]
        if others := seen.get(tasks[0].submission_id):
            _add_usage(tasks, unmeasured)
            _add_attempts(tasks, others)
            joining += _unseen_tasks(compress(tasks, is_settled), others)
        elif all(is_settled):
            new += tasks
    _add_entries(cluster, new, joining)
    return len(new) + len(joining)


def _unseen_tasks(
    tasks: Iterable[JobRecord], seen: dict[str, stored_entries.StoredEntry]
) -> list[JobRecord]:
    """Return the tasks of an array that had already ended when a poll first saw its other tasks."""
    other = next(iter(seen.values()))
    if other.submission_id in seen and other.batch_id is None:  # a plain job has the id
        return []
    return [
        job
        for job in tasks
        if not (job.id == job.submission_id or from_records.slot_of(job.id) in seen)
        and (not job.is_range or departed_tasks.has_new_tasks(job, seen.values()))
        and job.user == other.user
        and (other.restarts or not other.submitted_at or job.submitted_at == other.submitted_at)
    ]


def _add_usage(
    jobs: Sequence[JobRecord], unmeasured: dict[str, stored_entries.StoredEntry]
) -> None:
    """Copy CPU time and peak memory from accounting to the ended entries that lack them."""
    for job in jobs:
        old = unmeasured.get(from_records.slot_of(job.id))
        if old and job.cpu_seconds is not None and old.is_same_job(job):
            if job.suspended_seconds is None:
                job = replace(job, suspended_seconds=old.suspended_seconds)
            row = QueueEntry.objects.filter(key=old.key)
            row.update(
                suspended_seconds=job.suspended_seconds,
                cpu_seconds=job.cpu_seconds,
                peak_memory_bytes=job.peak_memory_bytes,
                efficiency=from_records.efficiency(job),
            )
            batch_totals.mark_stale(row)


def _add_attempts(jobs: Sequence[JobRecord], seen: dict[str, stored_entries.StoredEntry]) -> None:
    """Store the earlier attempts that accounting gives for jobs that have entries."""
    pairs = ((seen.get(from_records.slot_of(job.id)), job) for job in jobs if job.earlier_attempts)
    attempts.store_accounted(
        {old.key: job for old, job in pairs if old and not old.is_active and old.is_same_job(job)}
    )


@transaction.atomic
def _add_entries(cluster: Cluster, new: Sequence[JobRecord], joining: Sequence[JobRecord]) -> None:
    """Store entries for `new` submissions, and for tasks `joining` stored submissions."""
    now, jobs = timezone.now(), [*new, *joining]
    # A task that joins a lone task makes it an array, so its batch has at least two.
    sized = [*new, *(replace(job, batch_size=job.batch_size or 2) for job in joining)]
    batch_keys, made = batches.assign(
        cluster.id, sized, {job.submission_id for job in jobs}, {}, now
    )
    for submission_id in made & {job.submission_id for job in joining}:
        lone = QueueEntry.objects.filter(
            cluster=cluster.id, submission_id=submission_id, batch=None
        )
        entry_counts.mark_stale(lone)
        lone.update(batch=batch_keys[submission_id])
    rows, records = [], from_records.by_slot(jobs)
    for slot, job in records.items():
        row = from_records.as_entry(cluster.id, slot, job, job.ended_at or job.submitted_at or now)
        row.batch_id, row.is_listed = batch_keys.get(job.submission_id), False
        row.obstacle = from_records.obstacle(job, cluster.adapter_class)
        rows.append(row)
    for chunk in in_chunks(rows):
        batch_totals.save_and_mark_stale(chunk)
        attempts.store_accounted({row.key: records[row.slot] for row in chunk})


PAST_JOBS = QueryTopic(
    "past jobs", TypeAdapter(int), _read_accounting, max_age=timedelta(minutes=1)
)
