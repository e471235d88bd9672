"""Decides when each cluster is polled, and makes sure that two polls of it never overlap."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.db.models import F, QuerySet, Value
from django.db.models.functions import Least
from django.utils import timezone

from jobs.background.leases import Leases
from jobs.background.sending import Task, enqueue
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import ClusterStatus
from jobs.pages import changes, non_utf8
from jobs.prepared_queries import Prepared
from scheduler.model.errors import ClusterError

logger = logging.getLogger(__name__)

FAST_POLLS_FOR = timedelta(seconds=10)
FAST_POLL_SECONDS = 0.5
WATCHED_FOR = timedelta(seconds=60)
IDLE_SECONDS = 120
# After a poll, a cluster is left alone for this many times the poll's duration. Polls thus take at
# most a fifth of the scheduler's time.
REST_FACTOR = 4
MAX_REST_SECONDS = 900.0
LEASES = Leases("poll", timedelta(seconds=15))


def statuses(clusters: Iterable[Cluster]) -> dict[str, ClusterStatus]:
    """Return each cluster's status by its id, or an unsaved one if it was never polled."""
    ids = [cluster.id for cluster in clusters]
    rows = _status(ids[0]) if len(ids) == 1 else _all_statuses() if ids else []
    stored = {each.cluster: each for each in rows}
    return {each: stored.get(each) or ClusterStatus(cluster=each) for each in ids}


def status_of(cluster_id: str) -> ClusterStatus:
    """Return the cluster's status, or an unsaved one if it was never polled."""
    return next(iter(_status(cluster_id)), None) or ClusterStatus(cluster=cluster_id)


@Prepared
def _status(cluster_id: str) -> QuerySet[ClusterStatus]:
    return _row(cluster_id)


@Prepared
def _all_statuses() -> QuerySet[ClusterStatus]:
    return ClusterStatus.objects.all()


def due(with_own_jobs: Collection[str]) -> list[Cluster]:
    """Return the clusters to poll now. `with_own_jobs` has the ids of those with active runs."""
    now = timezone.now()
    clusters = registry.all_clusters()
    found = statuses(clusters)
    return [
        cluster
        for cluster in clusters
        if _is_due(cluster, found[cluster.id], now, has_own_jobs=cluster.id in with_own_jobs)
        and not LEASES.is_held(cluster.id)
    ]


def _is_due(cluster: Cluster, status: ClusterStatus, now: datetime, has_own_jobs: bool) -> bool:
    # A time in the future means that the clock was set back.
    if status.attempted_at is None or status.attempted_at > now:
        return True
    if _is_within(status.acted_at, FAST_POLLS_FOR, now):
        seconds = FAST_POLL_SECONDS
    elif has_own_jobs or _is_within(status.watched_at, WATCHED_FOR, now):
        seconds = cluster.poll_interval
    else:
        seconds = max(cluster.poll_interval, IDLE_SECONDS)
    rest = 0 if status.problem else status.rest_seconds
    return (now - status.attempted_at).total_seconds() >= max(seconds, rest)


def _is_within(moment: datetime | None, span: timedelta, now: datetime) -> bool:
    """Return whether the moment is less than `span` from now, in either direction.

    Servers' clocks differ a little, but a clock that was set back must not prolong the span.
    """
    return moment is not None and abs(now - moment) < span


def poll_soon(cluster_id: str) -> None:
    """Poll the cluster more often for a while, so that a user soon sees an action's effect."""
    status, _ = ClusterStatus.objects.get_or_create(cluster=cluster_id)
    _row(cluster_id).update(acted_at=timezone.now())
    if status.poll_duration < FAST_POLL_SECONDS:
        enqueue(Task.POLL, cluster_id)


def note_change(cluster_id: str) -> None:
    """Record that the cluster's lists of jobs have changed, so that pages fetch them again."""
    _row(cluster_id).update(revision=F("revision") + 1)
    changes.announce(changes.QUEUE, cluster=cluster_id)


def watch(watched: Iterable[ClusterStatus]) -> None:
    """Record that someone is looking at these clusters, which keeps them at their normal interval.

    Most calls write nothing, so viewers seldom take a write lock.
    """
    now = timezone.now()
    for status in watched:
        if not _is_within(status.watched_at, WATCHED_FOR / 2, now):
            with suppress(DatabaseError):  # A full disk must not keep anyone from reading.
                _row(status.cluster).update(watched_at=now)


@dataclass
class Poll:
    """A poll that is under way, which records how it went in the cluster's status."""

    cluster: Cluster
    began_at: datetime

    def succeeded(self, *, unreadable: int) -> None:
        seconds = (timezone.now() - self.began_at).total_seconds()
        # One slow poll may be a stall of this machine, and must not make users wait. The shorter of
        # the last two polls therefore decides the pause.
        usual = Least(F("poll_duration"), Value(seconds))
        _row(self.cluster.id).update(
            polled_at=self.began_at,
            rest_seconds=Least(REST_FACTOR * usual, Value(MAX_REST_SECONDS)),
            poll_duration=seconds,
            problem="",
            unreadable=unreadable,
        )

    def failed(self, problem: str) -> None:
        # An empty problem would read as success, and PostgreSQL refuses NUL.
        problem = non_utf8.readable(problem).replace("\0", "") or "It gave no answer."
        row = _row(self.cluster.id)
        if row.filter(problem="").exists():
            logger.warning("%s cannot be polled: %s", self.cluster.title, problem)
        row.update(problem=problem, failures=F("failures") + 1)


@contextmanager
def exclusive(cluster: Cluster) -> Iterator[Poll | None]:
    """Give the block the right to poll a cluster, or None if another worker is polling it.

    If the block fails, the failure is recorded as the cluster's problem.
    """
    with LEASES.hold(cluster.id) as is_held:
        if not is_held:
            yield None
            return
        if not _status(cluster.id):
            ClusterStatus.objects.get_or_create(cluster=cluster.id)
        poll = Poll(cluster, timezone.now())
        try:
            yield poll
        except ClusterError as problem:
            poll.failed(str(problem))
        except Exception:
            poll.failed("Jobdeck met an error of its own. Its log has the details.")
            raise
        finally:
            _row(cluster.id).update(attempted_at=timezone.now())


def make_all_due() -> None:
    """Have every cluster and its inventory polled at once, when a personal portal starts."""
    ClusterStatus.objects.update(attempted_at=None, inventory_at=None)


def _row(cluster_id: str) -> QuerySet[ClusterStatus]:
    return ClusterStatus.objects.filter(cluster=cluster_id)
