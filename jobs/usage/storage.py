"""Writing rounds of samples, and reading figures back from wherever they are by now."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from jobs.active.models import QueueEntry
from jobs.usage.models import History, Kind, Round
from jobs.usage.series import Series
from scheduler import hostlists
from scheduler.records import Sample

SHARDS = 64  # stored data depends on it
ALL_NODES = ""  # the key of a job's total, where its nodes cannot be told apart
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
    return _without_repeats(parts, fresh, [key]).between(start, end)


def read_job(entry: QueueEntry, kind: Kind) -> Series:
    """By node, and for its own share also by `ALL_NODES`."""
    start, end = lifetime(entry)
    fresh = [part_of(entry, kind, each) for each in rounds(entry.cluster, kind, start, end)]
    folded = [curve.series for curve in entry.curves.filter(kind=kind)]
    # Before its start lies an attempt that was requeued.
    return _without_repeats(folded, fresh, keys_of(entry, kind)).between(start, end)


def _without_repeats(folded: list[Series], fresh: list[Series], keys: Sequence[str]) -> Series:
    """Rounds are read first, so one that is folded meanwhile comes twice and is never missed."""
    ends = {part.times[-1] for part in folded if len(part)}
    repeated = max(
        (part.times[-1] for part in fresh if len(part) and part.times[-1] in ends), default=0
    )
    return Series.joined([*folded, *(p for p in fresh if len(p) and p.times[-1] > repeated)], keys)


def lifetime(entry: QueueEntry) -> tuple[float, float]:
    if entry.started_at is None:
        return 0, 0
    end = 1e18 if entry.is_active else (entry.ended_at or entry.changed_at).timestamp() + 1
    # Schedulers round times down, and a job's first sample may be counted from before its start.
    return entry.started_at.timestamp() - 1, end


def keys_of(entry: QueueEntry, kind: str) -> list[str]:
    nodes = list(hostlists.expand(entry.nodes))
    return [*nodes, ALL_NODES] if kind == Kind.SHARE else nodes


def part_of(entry: QueueEntry, kind: str, series: Series) -> Series:
    """What rounds of a whole cluster say about one job."""
    keys = keys_of(entry, kind)
    if kind == Kind.SHARE:
        series = series.only([share_key(entry.scheduler_id, node) for node in keys])
        return replace(series, keys=keys).between(*lifetime(entry))
    return series.only(keys).between(*lifetime(entry))
