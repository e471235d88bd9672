"""Writing rounds of samples, and reading figures back from wherever they are by now."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from jobs.active.models import QueueEntry
from jobs.usage.models import History, Kind, Round
from jobs.usage.series import Array, Series
from scheduler.model.records import Sample
from scheduler.notation import hostlists

SHARDS = 64  # stored data depends on it
ALL_NODES = ""  # the key of a job's total, where its nodes cannot be told apart
LAST_SAMPLE_SECONDS = 2  # the built-in queue files a job's last sample up to this long after it
LONGEST_ROUND_SECONDS = 300  # a source may deliver hours at once, after a break


def store_samples(
    cluster_id: str, samples: Sequence[Sample], whole_nodes: Kind = Kind.NODE
) -> None:
    groups = defaultdict(list)
    for sample in samples:
        kind = Kind.SHARE if sample.job else whole_nodes
        groups[kind, sample.at // LONGEST_ROUND_SECONDS].append(sample)
    for (kind, _), group in groups.items():
        key_of = _share_key_of if kind is Kind.SHARE else attrgetter("node")
        store(cluster_id, kind, Series.of_samples(group, key_of))


def store(cluster_id: str, kind: Kind, series: Series) -> None:
    Round.objects.create(cluster=cluster_id, **Round.columns_for(kind, series))


def share_key(scheduler_id: str, node: str) -> str:
    return f"{scheduler_id} {node}"


def _share_key_of(sample: Sample) -> str:
    return share_key(sample.job, sample.node)


def shard_of(kind: str, key: str) -> int:
    return 0 if kind == Kind.TOTALS else zlib.crc32(key.encode()) % SHARDS


def rounds(cluster_id: str, kind: Kind, start: float, end: float = 1e18) -> list[Series]:
    found = Round.objects.filter(cluster=cluster_id, kind=kind, end__gte=start, start__lte=end)
    return [Series.unpack(data) for data in found.order_by("end").values_list("data", flat=True)]


def read(cluster_id: str, kind: Kind, key: str, start: float, end: float) -> Series:
    """One node's figures, or one queue's totals."""
    fresh = rounds(cluster_id, kind, start, end)
    older = History.objects.filter(
        cluster=cluster_id, kind=kind, shard=shard_of(kind, key), end__gte=start, start__lte=end
    )
    parts = [Series.unpack(data).only([key]) for data in older.values_list("data", flat=True)]
    return merged(parts, fresh, [key]).between(start, end)


def read_job(entry: QueueEntry, kind: Kind) -> Series:
    """By node, and for its own share also by `ALL_NODES`."""
    start, end = lifetime(entry)
    keys = keys_of(entry, kind)
    found = rounds(entry.cluster, kind, start, end + LAST_SAMPLE_SECONDS)
    fresh = [part_of(entry, kind, each, keys) for each in found]
    folded = [curve.series for curve in entry.curves.filter(kind=kind)]
    return within_life(entry, kind, merged(folded, fresh, keys))


def merged(folded: list[Series], fresh: list[Series], keys: Sequence[str]) -> Series:
    """Rounds are read first, so one that is folded meanwhile comes twice and is never missed."""
    old = Series.joined(folded, keys)
    new = Series.joined(fresh, keys).missing_from(old)
    return Series.joined([part for part in (old, new) if len(part)], keys)


def lifetime(entry: QueueEntry) -> tuple[float, float]:
    if entry.started_at is None:
        return 0, 0
    end = 1e18 if entry.is_active else (entry.ended_at or entry.changed_at).timestamp() + 1
    # Schedulers round times down, and a job's first sample may be counted from before its start.
    return entry.started_at.timestamp() - 1, end


def keys_of(entry: QueueEntry, kind: str) -> list[str]:
    nodes = list(hostlists.expand(entry.nodes))
    return [*nodes, ALL_NODES] if kind == Kind.SHARE else nodes


def part_of(entry: QueueEntry, kind: str, series: Series, keys: Sequence[str]) -> Series:
    """What rounds of a whole cluster say about one job."""
    if kind == Kind.SHARE:
        series = series.only([share_key(entry.scheduler_id, node) for node in keys])
        return within_life(entry, kind, replace(series, keys=keys))
    return within_life(entry, kind, series.only(keys))


def within_life(entry: QueueEntry, kind: str, series: Series) -> Series:
    """Before its start lies an attempt that was requeued, or another job with its id."""
    start, end = lifetime(entry)
    if kind == Kind.SHARE:
        # Its first and last samples are its own, however little of their time it ran for.
        return series.taken_between(start, end + LAST_SAMPLE_SECONDS)
    return series.between(start, end)


def total_of(share: Series) -> Series:
    """Of a job's nodes and then `ALL_NODES`. A source may give now the ones and now the other."""

    def summed(values: Array) -> Array:
        given = values[:, -1:]
        return np.where(np.isnan(given), values[:, :-1].sum(axis=1, keepdims=True), given)

    total = replace(share, keys=[ALL_NODES], mean=summed(share.mean), peak=summed(share.peak))
    return total.only([ALL_NODES])
