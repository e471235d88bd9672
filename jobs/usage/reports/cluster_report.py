"""The report for a cluster's admins: how busy it is, which jobs waste it, which nodes fail jobs."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import itemgetter

import numpy as np
from django.db.models import Case, Count, F, Q, Sum, When

from jobs.active.entries import periods
from jobs.active.models import QueueEntry, in_queue
from jobs.usage.hours.totals import Total
from jobs.usage.models import SeriesKind
from jobs.usage.samples import retention, storage
from jobs.usage.series import Series
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists

MAX_ROWS = 25
# These causes of failure do not count against a node, as the job would have met them anywhere.
NOT_NODE_FAULTS = (Cause.TIME_LIMIT, Cause.MEMORY, Cause.PREEMPTED)


def percent_busy(
    cluster_id: str, field: str, totals: Sequence[Total], start: datetime, end: datetime
) -> dict[str, float]:
    """Return how busy the cores were, for the totals of which most core-hours were measured."""
    core_hours = {each.value: each.core_hours for each in totals}
    entries = QueueEntry.objects.filter(
        cluster=cluster_id,
        curves__kind=SeriesKind.SHARE,
        curves__cores__isnull=False,
        **{f"{field}__in": list(core_hours)},
    )
    held, busy = defaultdict[str, float](float), defaultdict[str, float](float)
    for part in periods.last_attempts(entries, start, end):
        for name, held_hours, busy_hours in part.values_list(field).annotate(
            held=periods.HOURS_HELD["core_hours"], busy=Sum(F("hours") * F("curves__cores"))
        ):
            held[name] += held_hours
            busy[name] += busy_hours
    measured = (name for name in held if held[name] > core_hours[name] / 2)
    return {name: 100 * busy[name] / held[name] for name in measured}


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


def suspect_nodes(cluster_id: str, start: datetime, end: datetime) -> list[SuspectNode]:
    """Return the nodes on which several users' jobs have failed more often than chance explains."""
    ended = periods.ended_since(QueueEntry.objects.filter(cluster=cluster_id), start).order_by()
    judged = ended.filter(Q(end__lt=end), state__in=[State.COMPLETED, State.FAILED]).exclude(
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
