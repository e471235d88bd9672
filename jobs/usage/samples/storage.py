"""Stores rounds of samples, and reads series back whether or not they have been compacted."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from jobs.active.models import QueueEntry
from jobs.usage.models import ClusterSeries, SampleRound, SeriesKind
from jobs.usage.series import Array, Series
from scheduler.model.records import Sample
from scheduler.notation import hostlists

SHARDS = 64  # Stored data depends on this number, so it must never change.
ALL_NODES = ""  # The key of a job's total, used when its usage is not measured by node.
# The built-in queue times a job's last sample up to this long after the job's end.
LAST_SAMPLE_SECONDS = 2
# Longer spans are split, because after a break a source may deliver hours of samples at once.
MAX_ROUND_SECONDS = 300


def store_samples(
    cluster_id: str, samples: Sequence[Sample], whole_nodes: SeriesKind = SeriesKind.NODE
) -> None:
    """Store the samples as rounds. Those that are not a job's are of the kind `whole_nodes`."""
    groups = defaultdict(list)
    for sample in samples:
        kind = SeriesKind.SHARE if sample.job else whole_nodes
        groups[kind, sample.at // MAX_ROUND_SECONDS].append(sample)
    for (kind, _), group in groups.items():
        key_of = _share_key_of if kind is SeriesKind.SHARE else attrgetter("node")
        store(cluster_id, kind, Series.of_samples(group, key_of))


def store(cluster_id: str, kind: SeriesKind, series: Series) -> None:
    SampleRound.objects.create(cluster=cluster_id, **SampleRound.columns_for(kind, series))


def share_key(scheduler_id: str, node: str) -> str:
    """Return the key, in a round, of a job's own usage on one node."""
    return f"{scheduler_id} {node}"


def _share_key_of(sample: Sample) -> str:
    return share_key(sample.job, sample.node)


def shard_of(kind: str, key: str) -> int:
    """Return the shard that holds a key, so that reading one node reads few of the others."""
    return 0 if kind == SeriesKind.TOTALS else zlib.crc32(key.encode()) % SHARDS


def rounds(cluster_id: str, kind: SeriesKind, start: float, end: float = 1e18) -> list[Series]:
    """Return the rounds of one kind that overlap the time and are not compacted yet, in order."""
    found = SampleRound.objects.filter(
        cluster=cluster_id, kind=kind, end__gte=start, start__lte=end
    )
    return [Series.unpack(data) for data in found.order_by("end").values_list("data", flat=True)]


def read(cluster_id: str, kind: SeriesKind, key: str, start: float, end: float) -> Series:
    """Return the series of one node, or the totals of one queue, between `start` and `end`."""
    fresh = rounds(cluster_id, kind, start, end)
    older = ClusterSeries.objects.filter(
        cluster=cluster_id, kind=kind, shard=shard_of(kind, key), end__gte=start, start__lte=end
    )
    parts = [Series.unpack(data).only([key]) for data in older.values_list("data", flat=True)]
    return merged(parts, fresh, [key]).between(start, end)


def read_job(entry: QueueEntry, kind: SeriesKind) -> Series:
    """Return a job's series by node. That of its own usage also has the key `ALL_NODES`."""
    start, end = lifetime(entry)
    keys = keys_of(entry, kind)
    found = rounds(entry.cluster, kind, start, end + LAST_SAMPLE_SECONDS)
    fresh = [part_of(entry, kind, each, keys) for each in found]
    compacted = [stored.series for stored in entry.curves.filter(kind=kind)]
    return within_lifetime(entry, kind, merged(compacted, fresh, keys))


def merged(compacted: list[Series], fresh: list[Series], keys: Sequence[str]) -> Series:
    """Join compacted series and fresh rounds, leaving out the points that both have.

    Callers read the rounds first, so a round that is compacted meanwhile is read twice, never
    missed.
    """
    old = Series.joined(compacted, keys)
    new = Series.joined(fresh, keys).missing_from(old)
    return Series.joined([part for part in (old, new) if len(part)], keys)


def lifetime(entry: QueueEntry) -> tuple[float, float]:
    """Return the timestamps between which samples can belong to the job's last attempt."""
    if entry.started_at is None:
        return 0, 0
    end = 1e18 if entry.is_active else (entry.ended_at or entry.changed_at).timestamp() + 1
    # Schedulers round times down, and a job's first sample may be counted from before its start.
    return entry.started_at.timestamp() - 1, end


def keys_of(entry: QueueEntry, kind: str) -> list[str]:
    """Return the keys of a job's series: its nodes, and for its own usage also `ALL_NODES`."""
    nodes = list(hostlists.expand(entry.nodes))
    return [*nodes, ALL_NODES] if kind == SeriesKind.SHARE else nodes


def part_of(entry: QueueEntry, kind: str, series: Series, keys: Sequence[str]) -> Series:
    """Return the part of a whole cluster's series that concerns one job."""
    if kind == SeriesKind.SHARE:
        series = series.only([share_key(entry.scheduler_id, node) for node in keys])
        return within_lifetime(entry, kind, replace(series, keys=keys))
    return within_lifetime(entry, kind, series.only(keys))


def within_lifetime(entry: QueueEntry, kind: str, series: Series) -> Series:
    """Return the points that lie within the job's lifetime.

    Earlier points belong to an attempt that was requeued, or to another job with the same id.
    """
    start, end = lifetime(entry)
    if kind == SeriesKind.SHARE:
        # A job's first and last samples are its own, however little of their span it ran for.
        return series.taken_between(start, end + LAST_SAMPLE_SECONDS)
    return series.between(start, end)


def total_of(share: Series) -> Series:
    """Return a job's total usage, from a series of its nodes followed by `ALL_NODES`.

    A source may give values by node at one time and only the total at another.
    """

    def summed(values: Array) -> Array:
        given = values[:, -1:]
        return np.where(np.isnan(given), values[:, :-1].sum(axis=1, keepdims=True), given)

    total = replace(share, keys=[ALL_NODES], mean=summed(share.mean), peak=summed(share.peak))
    return total.only([ALL_NODES])
