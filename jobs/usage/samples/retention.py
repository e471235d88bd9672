"""Keeps the stored samples bounded in size.

Recent rounds of samples are compacted into series for the cluster and for each job. The cluster's
series are downsampled as they age, and everything expires after `USAGE_DAYS`. This runs under a
cluster's sampling lease, and so never twice at once for one cluster.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import compress, groupby, islice

import numpy as np
from django.conf import settings
from django.db import transaction

from jobs.active.entries.periods import running_between
from jobs.active.mirror import batch_totals
from jobs.active.models import QueueEntry
from jobs.usage.models import ClusterSeries, JobSeries, SampleRound, SeriesKind
from jobs.usage.samples import storage
from jobs.usage.series import Series

DAY = 86400
# Rounds are compacted only after this long. By then the polls know when each job began and ended,
# and the latest samples are still there for the pages that need them.
FRESH_SECONDS = 10 * 60
COMPACT_SECONDS = 15 * 60  # The span of the rounds that are compacted together.
# For each step, in seconds between points, the age from which series are downsampled to it.
STEP_FROM_AGE = {6 * 3600: 35 * DAY, 15 * 60: DAY}
MAX_DAYS_PER_RUN = 200  # The limit on the days, of one shard each, downsampled in one go.
JOBS_PER_CHUNK = 200


def run(cluster_id: str, now: float) -> None:
    """Compact the oldest rounds if that is due, and then downsample and expire older data."""
    if compact(cluster_id, now):
        downsample(cluster_id, now)
        expire(now)


def compact(cluster_id: str, now: float) -> bool:
    """Move the oldest rounds into the cluster's and the jobs' series, and tell if that was due."""
    rounds = SampleRound.objects.filter(cluster=cluster_id)
    oldest = rounds.order_by("end").values_list("end", flat=True).first()
    if oldest is None or now - oldest < FRESH_SECONDS + COMPACT_SECONDS:
        return False
    taken = list(rounds.filter(end__lt=oldest + COMPACT_SECONDS))
    by_kind = {
        kind: Series.joined(each.series for each in taken if each.kind == kind)
        for kind in SeriesKind
    }
    start, end = min(each.start for each in taken), max(each.end for each in taken)
    slack = storage.LAST_SAMPLE_SECONDS + 1
    moments = (datetime.fromtimestamp(each, UTC) for each in (start - slack, end + slack))
    entries = iter(list(running_between(QueueEntry.objects.filter(cluster=cluster_id), *moments)))
    while chunk := list(islice(entries, JOBS_PER_CHUNK)):
        _extend_job_series(chunk, by_kind)
    cluster_series = list(_as_cluster_series(cluster_id, by_kind))
    with transaction.atomic():
        ClusterSeries.objects.bulk_create(cluster_series)
        rounds.filter(pk__in=[each.pk for each in taken]).delete()
    return True


def max_points(node_count: int) -> int:
    """Return how many points in time are kept for a job with this many nodes."""
    return 240 if node_count <= 4 else 120


def _extend_job_series(entries: list[QueueEntry], by_kind: dict[SeriesKind, Series]) -> None:
    """Add the rounds to the jobs' series. Repeating this, as after a crash, adds nothing twice."""
    old = {(each.entry_id, each.kind): each for each in JobSeries.objects.filter(entry__in=entries)}
    rows: list[JobSeries] = []
    for entry in entries:
        earlier = {kind: old.get((entry.key, kind)) for kind in SeriesKind}
        share, whole = (
            _extended(entry, kind, earlier[kind], by_kind[kind])
            for kind in (SeriesKind.SHARE, SeriesKind.NODE)
        )
        whole = whole or _extended(
            entry, SeriesKind.REPORTED, earlier[SeriesKind.REPORTED], by_kind[SeriesKind.REPORTED]
        )
        rows += filter(None, [share, whole])
    JobSeries.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["entry", "kind"],
        update_fields=["start", "end", "data", "cores"],
    )
    _store_efficiency(rows)


@transaction.atomic
def _store_efficiency(rows: list[JobSeries]) -> None:
    """Set the efficiency that History shows, for ended jobs measured for most of their time.

    A job for which the scheduler gives the CPU time keeps the efficiency that follows from that.
    """
    for stored in rows:
        job = stored.entry
        if not (job.cpus and job.run_seconds) or job.cpu_seconds is not None:
            continue
        if stored.cores is not None and stored.end - stored.start > 0.8 * job.run_seconds:
            row = QueueEntry.objects.filter(key=job.key, cpu_seconds=None)
            row.update(efficiency=stored.cores / job.cpus)
            batch_totals.mark_stale(row)


def _extended(
    entry: QueueEntry, kind: SeriesKind, earlier: JobSeries | None, rounds: Series
) -> JobSeries | None:
    """Return the job's series with the rounds added, or None if they have nothing on the job."""
    if not len(rounds):
        return None
    keys, compacted = storage.keys_of(entry, kind), []
    if earlier:
        compacted = [storage.within_lifetime(entry, kind, earlier.series)]
        # Slurm lists ever fewer nodes while a job is finishing, and all of them again afterwards.
        is_measured = np.asarray(~np.isnan(compacted[0].mean).all(axis=(0, 2)))
        keys = list(dict.fromkeys([*keys, *compress(compacted[0].keys, is_measured)]))
    part = storage.part_of(entry, kind, rounds, keys)
    if not len(part):
        return None
    whole = storage.within_lifetime(entry, kind, storage.merged(compacted, [part], keys))
    return job_series_of(entry, kind, whole)


def job_series_of(entry: QueueEntry, kind: SeriesKind, series: Series) -> JobSeries:
    """Return an unsaved row for a job's series, reduced to the number of points that are kept."""
    series = series.at_most(max_points(len(storage.keys_of(entry, SeriesKind.NODE))))
    cores = None
    if kind is SeriesKind.SHARE:
        total = storage.total_of(series.only(storage.keys_of(entry, kind)))
        cores = float(total.averages("cpu_cores")[0]) if total.has("cpu_cores") else None
    return JobSeries(entry=entry, cores=cores, **JobSeries.columns_for(kind, series))


def _as_cluster_series(
    cluster_id: str, by_kind: dict[SeriesKind, Series]
) -> Iterator[ClusterSeries]:
    """Yield the unsaved rows, one for each kind and shard, that hold the rounds for the cluster."""
    for kind in (SeriesKind.NODE, SeriesKind.REPORTED, SeriesKind.TOTALS):
        shards = defaultdict(list)
        for key in by_kind[kind].keys:
            shards[storage.shard_of(kind, key)].append(key)
        for shard, keys in shards.items():
            if len(part := by_kind[kind].only(keys)):
                yield ClusterSeries(
                    cluster=cluster_id, shard=shard, **ClusterSeries.columns_for(kind, part)
                )


def downsample(cluster_id: str, now: float) -> None:
    """Merge the cluster's older series into one row for each day and shard, with fewer points."""
    for step, age in STEP_FROM_AGE.items():
        whole_days = (now - age) // DAY * DAY
        finer = ClusterSeries.objects.filter(cluster=cluster_id, step__lt=step, end__lt=whole_days)
        rows = sorted(
            (end // DAY, kind, shard, pk)
            for end, kind, shard, pk in finer.values_list("end", "kind", "shard", "pk")
        )
        for (_, kind, shard), group in islice(groupby(rows, lambda row: row[:3]), MAX_DAYS_PER_RUN):
            pieces = ClusterSeries.objects.filter(pk__in=[row[3] for row in group])
            day = Series.joined(piece.series for piece in pieces).downsampled(step)
            columns = ClusterSeries.columns_for(kind, day)
            with transaction.atomic():
                pieces.delete()
                ClusterSeries.objects.create(cluster=cluster_id, shard=shard, step=step, **columns)


def expire(now: float) -> None:
    """Delete the data older than `USAGE_DAYS`, also of clusters that are no longer configured."""
    oldest = now - settings.USAGE_DAYS * DAY
    ClusterSeries.objects.filter(step__in=[0, *STEP_FROM_AGE], end__lt=oldest).delete()
    JobSeries.objects.filter(end__lt=oldest).delete()
    SampleRound.objects.filter(end__lt=oldest).delete()
