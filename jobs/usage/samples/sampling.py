"""Takes a round of samples of a cluster, and decides when the next round is due."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.active.entries import from_records, periods
from jobs.active.models import QueueEntry, in_queue
from jobs.background.leases import Leases
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.models import ClusterStatus, Identity, Node
from jobs.clusters.polls import polling
from jobs.clusters.status.data_age import Health
from jobs.prepared_queries import Prepared
from jobs.usage.models import SamplingStatus, SeriesKind
from jobs.usage.samples import retention, storage, totals
from scheduler.adapters.base import Adapter
from scheduler.model.errors import ClusterError
from scheduler.model.records import NodeState, Sample
from scheduler.model.states import State
from scheduler.notation import hostlists
from scheduler.usage.base import RunningJob, Scope, Source
from scheduler.usage.sources import make_source

DEFAULT_INTERVAL_SECONDS = 60
# Schedulers refresh their readings of nodes no more often than this.
REPORTED_INTERVAL_SECONDS = 180
LEASES = Leases("sample", timedelta(seconds=15))
# A site logs in as someone only if they have used the portal this recently.
PORTAL_USER_FOR = timedelta(days=30)


def source_of(cluster: Cluster) -> Source:
    """Return the source of usage samples that the cluster is configured with."""
    usage = cluster.usage
    return make_source(usage.source, cluster.adapter_class, usage.prometheus)


def due() -> list[Cluster]:
    """Return the clusters that should be sampled now.

    A cluster whose polls are failing is left out, because it is not known which jobs run there.
    """
    now, clusters = time.time(), registry.all_clusters()
    polls = polling.statuses(clusters)
    statuses = {each.cluster: each for each in _statuses()}

    def is_due(cluster: Cluster) -> bool:
        if not polls[cluster.id].reachable or Health(cluster, polls[cluster.id]).is_overdue:
            return False
        last = statuses.get(cluster.id) or SamplingStatus()
        is_clock_set_back = last.began_at > now + DEFAULT_INTERVAL_SECONDS
        age = now - last.began_at
        is_possible = now >= last.rest_until and age >= _shortest_interval(cluster)
        return is_clock_set_back or (is_possible and age >= interval(cluster))

    return [each for each in clusters if is_due(each) and not LEASES.is_held(each.id)]


def interval(cluster: Cluster) -> float:
    """Return the seconds between rounds. A personal portal shortens it while its user has a job."""
    if cluster.usage.seconds or settings.SITE:
        return _shortest_interval(cluster)
    lately = timezone.now() - timedelta(seconds=20)
    is_busy = _an_own_job_on_nodes(cluster.id) or _an_own_job_ended_since(cluster.id, lately)
    return _shortest_interval(cluster) if is_busy else DEFAULT_INTERVAL_SECONDS


@Prepared
def _statuses() -> QuerySet[SamplingStatus]:
    return SamplingStatus.objects.defer("memory")


@Prepared
def _an_own_job_on_nodes(cluster_id: str) -> QuerySet[QueueEntry, int]:
    return _any_key(periods.on_nodes_now(_own_entries(cluster_id)))


@Prepared
def _an_own_job_ended_since(cluster_id: str, since: datetime) -> QuerySet[QueueEntry, int]:
    return _any_key(periods.ended_since(_own_entries(cluster_id), since))


def _own_entries(cluster_id: str) -> QuerySet[QueueEntry]:
    names = Identity.objects.filter(cluster=cluster_id).values("name")
    return QueueEntry.objects.filter(cluster=cluster_id, user__in=names)


def _any_key(entries: QuerySet[QueueEntry]) -> QuerySet[QueueEntry, int]:
    return entries.order_by().values_list("key", flat=True)[:1]


def _shortest_interval(cluster: Cluster) -> float:
    if cluster.usage.seconds or settings.SITE:
        return cluster.usage.seconds or DEFAULT_INTERVAL_SECONDS
    return min(1.5 * cluster.poll_interval, DEFAULT_INTERVAL_SECONDS)


def take_round(cluster: Cluster) -> None:
    """Sample the cluster once, unless another worker is doing so or has only just done so."""
    with LEASES.hold(cluster.id) as is_held:
        if is_held:
            _take_round_if_rested(cluster)


def _take_round_if_rested(cluster: Cluster) -> None:
    now = time.time()
    status, _ = SamplingStatus.objects.get_or_create(cluster=cluster.id)
    is_clock_set_back = status.began_at > now + DEFAULT_INTERVAL_SECONDS
    if now < status.rest_until and not is_clock_set_back:
        return
    row = SamplingStatus.objects.filter(cluster=cluster.id)
    row.update(began_at=now)
    try:
        try:
            _sample(cluster, status, now)
        finally:
            retention.run(cluster.id, now)
    finally:
        # The next round waits for as long as this one took, to spare a slow source.
        ended = time.time()
        row.update(rest_until=ended + min(ended - now, DEFAULT_INTERVAL_SECONDS))


def _sample(cluster: Cluster, status: SamplingStatus, now: float) -> None:
    """Store one round: the source's samples, the scheduler's readings of nodes, and the totals."""
    seconds, nodes = interval(cluster), list(Node.objects.filter(cluster=cluster.id))
    found = source_of(cluster).sample(_scope(cluster, nodes, seconds), status.memory)
    status.problem = from_records.storable(found.problem)
    # The source's memory says which samples were fetched, so both are saved together.
    with transaction.atomic():
        storage.store_samples(cluster.id, found.samples)
        status.save(update_fields=["memory", "problem"])
    listed_since = timezone.now() - timedelta(seconds=2 * REPORTED_INTERVAL_SECONDS)
    if ClusterStatus.objects.filter(cluster=cluster.id, inventory_at__gt=listed_since).exists():
        if abs(now - status.reported_at) >= REPORTED_INTERVAL_SECONDS:
            storage.store_samples(cluster.id, list(_as_reported(nodes, now)), SeriesKind.REPORTED)
            status.reported_at = now
            status.save(update_fields=["reported_at"])
        since = now - status.began_at
        span = since if 1 <= since < 2 * max(seconds, DEFAULT_INTERVAL_SECONDS) else seconds
        storage.store(cluster.id, SeriesKind.TOTALS, totals.measure(cluster, nodes, now, span))


def _scope(cluster: Cluster, nodes: list[Node], seconds: float) -> Scope:
    """Return what the source is to measure.

    A site measures every node that is up. A personal portal measures the nodes of its user's jobs.
    """
    running = QueueEntry.objects.filter(in_queue(), cluster=cluster.id, state=State.RUNNING)
    jobs = [
        RunningJob(job_id, user, hostlists.expand(hostlist))
        for job_id, user, hostlist in running.values_list("scheduler_id", "user", "nodes")
    ]
    owners = dict(_owners(cluster, running))
    if settings.SITE:
        reachable = [node.name for node in nodes if node.state != NodeState.DOWN]
    else:
        reachable = sorted({node for job in jobs if job.user in owners for node in job.nodes})
    adapter = connections.for_polling(cluster).adapter
    return Scope(adapter=adapter, nodes=reachable, jobs=jobs, owners=owners, seconds=seconds)


def _owners(cluster: Cluster, running: QuerySet[QueueEntry]) -> Iterator[tuple[str, Adapter]]:
    """Yield the name and an adapter of each owner of a running job as whom Jobdeck can log in."""
    identities = Identity.objects.filter(cluster=cluster.id, name__in=running.values("user"))
    if settings.SITE:
        identities = identities.filter(
            used_at__gt=timezone.now() - PORTAL_USER_FOR, user__is_active=True
        )
    for identity in identities.select_related("user"):
        with suppress(ClusterError):  # they may no longer use this cluster
            yield identity.name, connections.connect(cluster.id, identity.user).adapter


def _as_reported(nodes: list[Node], now: float) -> Iterator[Sample]:
    """Yield the scheduler's readings of nodes as samples, estimating busy cores by the load."""
    for node in nodes:
        if node.load is not None or node.memory_used_bytes is not None:
            yield Sample(
                at=now,
                seconds=REPORTED_INTERVAL_SECONDS,
                node=node.name,
                cpu_cores=None if node.load is None else min(node.load, node.cpus or node.load),
                memory_bytes=node.memory_used_bytes,
                load=node.load,
            )
