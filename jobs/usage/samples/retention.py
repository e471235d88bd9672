"""Keeps storage bounded: rounds are folded, history is made coarser, and both expire.

It runs within a cluster's sampling turn, so never twice at once.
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
from jobs.usage.models import Curve, History, Kind, Round
from jobs.usage.samples import storage
from jobs.usage.series import Series

DAY = 86400
# By then the polls know when each job began and ended, and the latest figures are still at hand.
FRESH_SECONDS = 10 * 60
FOLD_SECONDS = 15 * 60
STEP_FROM_AGE = {6 * 3600: 35 * DAY, 15 * 60: DAY}
DAYS_AT_ONCE = 200  # of one shard each
BATCH = 200


def run(cluster_id: str, now: float) -> None:
    if fold(cluster_id, now):
        roll_up(cluster_id, now)
        expire(now)


def fold(cluster_id: str, now: float) -> bool:
    """Moves the oldest rounds into history and into the jobs' curves, if it is time."""
    rounds = Round.objects.filter(cluster=cluster_id)
    oldest = rounds.order_by("end").values_list("end", flat=True).first()
    if oldest is None or now - oldest < FRESH_SECONDS + FOLD_SECONDS:
        return False
    taken = list(rounds.filter(end__lt=oldest + FOLD_SECONDS))
    by_kind = {
        kind: Series.joined(each.series for each in taken if each.kind == kind) for kind in Kind
    }
    start, end = min(each.start for each in taken), max(each.end for each in taken)
    slack = storage.LAST_SAMPLE_SECONDS + 1
    moments = (datetime.fromtimestamp(each, UTC) for each in (start - slack, end + slack))
    entries = iter(list(running_between(QueueEntry.objects.filter(cluster=cluster_id), *moments)))
    while batch := list(islice(entries, BATCH)):
        _extend_curves(batch, by_kind)
    history = list(_as_history(cluster_id, by_kind))
    with transaction.atomic():
        History.objects.bulk_create(history)
        rounds.filter(pk__in=[each.pk for each in taken]).delete()
    return True


def most_points(node_count: int) -> int:
    return 240 if node_count <= 4 else 120


def _extend_curves(entries: list[QueueEntry], by_kind: dict[Kind, Series]) -> None:
    """Doing this twice, as after a crash, adds nothing twice."""
    old = {(each.entry_id, each.kind): each for each in Curve.objects.filter(entry__in=entries)}
    curves: list[Curve] = []
    for entry in entries:
        earlier = {kind: old.get((entry.key, kind)) for kind in Kind}
        share, whole = (
            _extended(entry, kind, earlier[kind], by_kind[kind]) for kind in (Kind.SHARE, Kind.NODE)
        )
        whole = whole or _extended(
            entry, Kind.REPORTED, earlier[Kind.REPORTED], by_kind[Kind.REPORTED]
        )
        curves += filter(None, [share, whole])
    Curve.objects.bulk_create(
        curves,
        update_conflicts=True,
        unique_fields=["entry", "kind"],
        update_fields=["start", "end", "data", "cores"],
    )
    _note_efficiency(curves)


@transaction.atomic
def _note_efficiency(curves: list[Curve]) -> None:
    """For History, of the jobs that have ended and were measured for most of their time."""
    for curve in curves:
        job = curve.entry
        if not (job.cpus and job.run_seconds) or job.cpu_seconds is not None:
            continue
        if curve.cores is not None and curve.end - curve.start > 0.8 * job.run_seconds:
            row = QueueEntry.objects.filter(key=job.key, cpu_seconds=None)
            row.update(efficiency=curve.cores / job.cpus)
            batch_totals.mark_stale(row)


def _extended(entry: QueueEntry, kind: Kind, earlier: Curve | None, rounds: Series) -> Curve | None:
    """None if the rounds have nothing on the job."""
    if not len(rounds):
        return None
    keys, folded = storage.keys_of(entry, kind), []
    if earlier:
        folded = [storage.within_life(entry, kind, earlier.series)]
        # Slurm lists ever fewer nodes while a job is finishing, and all of them again afterwards.
        is_measured = np.asarray(~np.isnan(folded[0].mean).all(axis=(0, 2)))
        keys = list(dict.fromkeys([*keys, *compress(folded[0].keys, is_measured)]))
    part = storage.part_of(entry, kind, rounds, keys)
    if not len(part):
        return None
    whole = storage.within_life(entry, kind, storage.merged(folded, [part], keys))
    return curve_of(entry, kind, whole)


def curve_of(entry: QueueEntry, kind: Kind, series: Series) -> Curve:
    series = series.at_most(most_points(len(storage.keys_of(entry, Kind.NODE))))
    cores = None
    if kind is Kind.SHARE:
        total = storage.total_of(series.only(storage.keys_of(entry, kind)))
        cores = float(total.averages("cpu_cores")[0]) if total.has("cpu_cores") else None
    return Curve(entry=entry, cores=cores, **Curve.columns_for(kind, series))


def _as_history(cluster_id: str, by_kind: dict[Kind, Series]) -> Iterator[History]:
    for kind in (Kind.NODE, Kind.REPORTED, Kind.TOTALS):
        shards = defaultdict(list)
        for key in by_kind[kind].keys:
            shards[storage.shard_of(kind, key)].append(key)
        for shard, keys in shards.items():
            if len(part := by_kind[kind].only(keys)):
                yield History(cluster=cluster_id, shard=shard, **History.columns_for(kind, part))


def roll_up(cluster_id: str, now: float) -> None:
    for step, age in STEP_FROM_AGE.items():
        whole_days = (now - age) // DAY * DAY
        finer = History.objects.filter(cluster=cluster_id, step__lt=step, end__lt=whole_days)
        rows = sorted(
            (end // DAY, kind, shard, pk)
            for end, kind, shard, pk in finer.values_list("end", "kind", "shard", "pk")
        )
        for (_, kind, shard), group in islice(groupby(rows, lambda row: row[:3]), DAYS_AT_ONCE):
            pieces = History.objects.filter(pk__in=[row[3] for row in group])
            day = Series.joined(piece.series for piece in pieces).coarsened(step)
            columns = History.columns_for(kind, day)
            with transaction.atomic():
                pieces.delete()
                History.objects.create(cluster=cluster_id, shard=shard, step=step, **columns)


def expire(now: float) -> None:
    """For every cluster, those that are no longer configured included."""
    oldest = now - settings.USAGE_DAYS * DAY
    History.objects.filter(step__in=[0, *STEP_FROM_AGE], end__lt=oldest).delete()
    Curve.objects.filter(end__lt=oldest).delete()
    Round.objects.filter(end__lt=oldest).delete()
