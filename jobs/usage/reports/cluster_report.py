"""For a cluster's admins: who uses it, which jobs waste it, and which nodes spoil jobs."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from django.db.models import FilteredRelation, Q

from jobs.active.entries import periods, streaming
from jobs.active.models import QueueEntry, in_queue
from jobs.usage.models import Kind
from jobs.usage.samples import retention, storage
from jobs.usage.series import Series
from scheduler.model.states import Cause, State
from scheduler.notation import hostlists

MOST_ROWS = 25
# A job that asked for too little fails wherever it runs.
OWN_FAULTS = (Cause.TIME_LIMIT, Cause.MEMORY, Cause.PREEMPTED)


@dataclass
class Share:
    name: str
    jobs: int = 0
    core_hours: float = 0
    gpu_hours: float = 0
    measured_core_hours: float = 0
    busy_core_hours: float = 0

    @property
    def percent_busy(self) -> float | None:
        """Only if most of it was measured."""
        is_measured = self.measured_core_hours > self.core_hours / 2
        return 100 * self.busy_core_hours / self.measured_core_hours if is_measured else None


def use_by(cluster_id: str, field: str, start: datetime, end: datetime) -> list[Share]:
    """`field` is user, group or account. Only the part of each job within the time counts."""
    entries = QueueEntry.objects.filter(cluster=cluster_id)
    measured = entries.alias(share=FilteredRelation("curves", condition=Q(curves__kind=Kind.SHARE)))
    shares: dict[str, Share] = {}
    requeued: set[int] = set()

    def add(name: str, use: periods.Use) -> Share:
        share = shares.get(name) or shares.setdefault(name, Share(name))
        share.jobs += use.key not in requeued
        share.core_hours += use.hours * use.cpus
        share.gpu_hours += use.hours * use.gpus
        return share

    for use, (name,) in periods.earlier_hours_held(entries, start, end, field):
        add(name, use)
        requeued.add(use.key)
    for use, (name, busy) in periods.hours_held(measured, start, end, field, "share__cores"):
        share = add(name, use)
        if busy is not None:
            share.measured_core_hours += use.hours * use.cpus
            share.busy_core_hours += use.hours * busy
    return sorted(shares.values(), key=lambda share: -share.core_hours)


@dataclass(frozen=True)
class Waste:
    entry: QueueEntry
    busy_cores: float
    is_exact: bool  # else by its whole nodes, and so at most that

    @property
    def idle_cores(self) -> float:
        return (self.entry.cpus or 0) - self.busy_cores


def wasteful_jobs(cluster_id: str, now: datetime) -> list[Waste]:
    """By the last ten minutes, among jobs that have run for all of them."""
    since = now.timestamp() - retention.FRESH_SECONDS
    busy = {
        kind: _busy_cores(cluster_id, kind, since)
        for kind in (Kind.SHARE, Kind.NODE, Kind.REPORTED)
    }
    running = QueueEntry.objects.filter(in_queue(), cluster=cluster_id, state=State.RUNNING)
    found = []
    for entry in running.filter(cpus__gt=0).exclude(nodes="").defer("search_text"):
        if not entry.started_at or entry.started_at.timestamp() > since:
            continue
        nodes, job_id = hostlists.expand(entry.nodes), entry.scheduler_id
        ways = [
            (Kind.SHARE, [storage.share_key(job_id, node) for node in nodes]),
            (Kind.SHARE, [storage.share_key(job_id, storage.ALL_NODES)]),
            (Kind.NODE, nodes),
            (Kind.REPORTED, nodes),
        ]
        for kind, keys in ways:
            if all(key in busy[kind] for key in keys):
                found.append(Waste(entry, sum(busy[kind][key] for key in keys), kind is Kind.SHARE))
                break
    wasting = [each for each in found if each.idle_cores >= max(0.9, each.busy_cores / 3)]
    return sorted(wasting, key=lambda each: -each.idle_cores)[:MOST_ROWS]


def _busy_cores(cluster_id: str, kind: Kind, since: float) -> dict[str, float]:
    series = Series.joined(storage.rounds(cluster_id, kind, since))
    is_known = (~np.isnan(series.means("cpu_cores"))).sum(axis=0) >= 3
    averages = series.averages("cpu_cores").tolist()
    return {key: averages[place] for place, key in enumerate(series.keys) if is_known[place]}


@dataclass(frozen=True)
class Suspect:
    node: str
    failed: int
    jobs: int
    users: int  # whose jobs failed there
    percent_elsewhere: float

    @property
    def percent(self) -> float:
        return 100 * self.failed / self.jobs


def suspect_nodes(cluster_id: str, start: datetime) -> list[Suspect]:
    ended = periods.ended_since(QueueEntry.objects.filter(cluster=cluster_id), start).order_by()
    judged = ended.filter(state__in=[State.COMPLETED, State.FAILED]).exclude(cause__in=OWN_FAULTS)
    jobs, failed, users = Counter[str](), Counter[str](), defaultdict(set)
    all_jobs = all_failed = 0
    for folded, state, user in streaming.all_of(judged.values_list("nodes", "state", "user")):
        nodes = hostlists.expand(folded)
        jobs.update(nodes)
        all_jobs += len(nodes)
        if state == State.FAILED:
            failed.update(nodes)
            all_failed += len(nodes)
            for node in nodes:
                users[node].add(user)
    suspects = []
    for node, count in failed.items():
        elsewhere = (all_failed - count) / max(all_jobs - jobs[node], 1)
        # One is added, so that a handful of good jobs elsewhere proves little.
        expected = jobs[node] * (all_failed - count + 1) / (all_jobs - jobs[node] + 1)
        # Among thousands of nodes, some are unlucky: this is about one chance in 30,000.
        is_beyond_chance = 2 * (math.sqrt(count) - math.sqrt(expected)) >= 4
        if len(users[node]) >= 3 and count >= 3 * expected and is_beyond_chance:
            suspects.append(Suspect(node, count, jobs[node], len(users[node]), 100 * elsewhere))
    return sorted(suspects, key=lambda each: -each.percent)[:MOST_ROWS]
