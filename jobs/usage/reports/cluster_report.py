"""The report for a cluster's admins: who uses it, which jobs waste it, which nodes fail jobs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from django.db.models import Case, Count, Exists, F, FilteredRelation, OuterRef, Q, Sum, When

from jobs.active.entries import periods
from jobs.active.models import QueueEntry, in_queue
from jobs.usage.models import SeriesKind
from jobs.usage.samples import retention, storage
from jobs.usage.series import Series
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists

MAX_ROWS = 25
# These causes of failure do not count against a node, as the job would have met them anywhere.
NOT_NODE_FAULTS = (Cause.TIME_LIMIT, Cause.MEMORY, Cause.PREEMPTED)


@dataclass
class UsageTotal:
    """The usage of one user, group or account."""

    name: str
    jobs: int = 0
    core_hours: float = 0
    gpu_hours: float = 0
    measured_core_hours: float = 0
    busy_core_hours: float = 0

    @property
    def percent_busy(self) -> float | None:
        """Return how busy the cores were, or None unless most core-hours were measured."""
        is_measured = self.measured_core_hours > self.core_hours / 2
        return 100 * self.busy_core_hours / self.measured_core_hours if is_measured else None


def usage_by(cluster_id: str, field: str, start: datetime, end: datetime) -> list[UsageTotal]:
    """Return the usage by `field`, which is user, group or account, the largest first.

    Only the part of each job that lies between `start` and `end` counts.
    """
    entries = QueueEntry.objects.filter(cluster=cluster_id)
    measured = entries.alias(
        share=FilteredRelation("curves", condition=Q(curves__kind=SeriesKind.SHARE))
    )
    last = [
        part.values(value=F(field), is_measured=Q(share__cores__isnull=False)).annotate(
            jobs=Count("*"),
            **periods.HOURS_HELD,
            busy_core_hours=Sum(F("hours") * F("share__cores")),
        )
        for part in periods.last_attempts(measured, start, end)
    ]
    # A job counts once, however many of its attempts lie in the period.
    active, ended = periods.last_attempts(entries.filter(key=OuterRef("entry")), start, end)
    earlier = (
        periods.earlier_attempts(entries, start, end)
        .values(value=F(f"entry__{field}"))
        .annotate(
            jobs=Count("entry", distinct=True, filter=~Exists(active) & ~Exists(ended)),
            **periods.HOURS_HELD,
        )
    )
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    rows: Iterable[Any] = chain(*last, earlier)
    for row in rows:
        figures = sums[row.pop("value")]
        if row.pop("is_measured", False):
            row["measured_core_hours"] = row["core_hours"]
        figures.update({name: total for name, total in row.items() if total})
    totals = [UsageTotal(name, **figures) for name, figures in sums.items()]
    return sorted(totals, key=lambda each: (-each.core_hours, each.name))


@dataclass(frozen=True)
class WastefulJob:
    """A running job that leaves many of its cores idle."""

    entry: QueueEntry
    busy_cores: float
    # If false, `busy_cores` is that of the job's whole nodes, and so an upper bound.
    is_exact: bool

    @property
    def idle_cores(self) -> float:
        return (self.entry.cpus or 0) - self.busy_cores


def wasteful_jobs(cluster_id: str, now: datetime) -> list[WastefulJob]:
    """Return the jobs with the most idle cores in the last ten minutes, if they ran throughout."""
    since = now.timestamp() - retention.FRESH_SECONDS
    busy = {
        kind: _busy_cores(cluster_id, kind, since)
        for kind in (SeriesKind.SHARE, SeriesKind.NODE, SeriesKind.REPORTED)
    }
    running = QueueEntry.objects.filter(in_queue(), cluster=cluster_id, state=State.RUNNING)
    begun = running.filter(cpus__gt=0, started_at__lte=datetime.fromtimestamp(since, UTC))
    found = []
    for key, job_id, hostlist, cpus in begun.exclude(nodes="").values_list(
        "key", "scheduler_id", "nodes", "cpus"
    ):
        if measured := _busy_cores_of_job(job_id, hostlists.expand(hostlist), busy):
            cores, is_exact = measured
            if (idle := (cpus or 0) - cores) >= max(0.9, cores / 3):
                found.append((idle, key, cores, is_exact))
    worst = sorted(found, key=itemgetter(0), reverse=True)[:MAX_ROWS]
    entries = QueueEntry.objects.defer("search_text").in_bulk([key for _, key, _, _ in worst])
    return [
        WastefulJob(entries[key], cores, is_exact)
        for _, key, cores, is_exact in worst
        if key in entries
    ]


def _busy_cores_of_job(
    job_id: str, nodes: Sequence[str], busy: Mapping[SeriesKind, Mapping[str, float]]
) -> tuple[float, bool] | None:
    """Return a job's busy cores by the best source that has them, and whether they are its own."""
    sources = [
        (SeriesKind.SHARE, [storage.share_key(job_id, node) for node in nodes]),
        (SeriesKind.SHARE, [storage.share_key(job_id, storage.ALL_NODES)]),
        (SeriesKind.NODE, nodes),
        (SeriesKind.REPORTED, nodes),
    ]
    for kind, keys in sources:
        if all(key in busy[kind] for key in keys):
            return sum(busy[kind][key] for key in keys), kind is SeriesKind.SHARE
    return None


def _busy_cores(cluster_id: str, kind: SeriesKind, since: float) -> dict[str, float]:
    """Return the average of busy cores for each key that has at least three recent samples."""
    series = Series.joined(storage.rounds(cluster_id, kind, since))
    is_known = (~np.isnan(series.means("cpu_cores"))).sum(axis=0) >= 3
    averages = series.averages("cpu_cores").tolist()
    return {key: averages[column] for column, key in enumerate(series.keys) if is_known[column]}


@dataclass(frozen=True)
class SuspectNode:
    """A node on which jobs fail far more often than on others."""

    node: str
    failed: int
    jobs: int
    users: int  # The number of users whose jobs failed on the node.
    percent_elsewhere: float

    @property
    def percent(self) -> float:
        return 100 * self.failed / self.jobs


def suspect_nodes(cluster_id: str, start: datetime) -> list[SuspectNode]:
    """Return the nodes on which several users' jobs have failed more often than chance explains."""
    ended = periods.ended_since(QueueEntry.objects.filter(cluster=cluster_id), start).order_by()
    judged = ended.filter(state__in=[State.COMPLETED, State.FAILED]).exclude(
        cause__in=NOT_NODE_FAULTS
    )
    jobs, failed, users = Counter[str](), Counter[str](), defaultdict(set)
    failed_user = Case(When(state=State.FAILED, then="user"))
    for hostlist, user, count in judged.values_list("nodes", failed_user).annotate(n=Count("*")):
        for node in hostlists.expand(hostlist):
            jobs[node] += count
            if user is not None:
                failed[node] += count
                users[node].add(user)
    all_jobs, all_failed = jobs.total(), failed.total()
    suspects = []
    for node, count in failed.items():
        elsewhere = (all_failed - count) / max(all_jobs - jobs[node], 1)
        # One is added to both counts, so that a handful of good jobs elsewhere proves little.
        expected = jobs[node] * (all_failed - count + 1) / (all_jobs - jobs[node] + 1)
        # Among thousands of nodes some are just unlucky, so the odds must be about 1 in 30,000.
        is_beyond_chance = 2 * (math.sqrt(count) - math.sqrt(expected)) >= 4
        if len(users[node]) >= 3 and count >= 3 * expected and is_beyond_chance:
            suspects.append(SuspectNode(node, count, jobs[node], len(users[node]), 100 * elsewhere))
    return sorted(suspects, key=lambda each: -each.percent)[:MAX_ROWS]
