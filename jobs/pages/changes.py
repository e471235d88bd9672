"""Tells open pages that something has changed, so that they ask for it at once.

A service calls `announce`, and a live region names the topic: `{% live 2 topics="jobs" %}`. A
notice carries nothing but its topic, and may be lost, so every region keeps its timer.
"""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from django.conf import settings
from django.db import transaction

from jobs.pages.redis_channel import Notice, RedisChannel

JOBS = "jobs"  # One of the user's jobs in My Jobs, or one of its runs.
QUEUE = "queue"  # The mirror of a cluster's queue.
ACTIONS = "actions"  # The progress of a stop, a hold or another of the user's operations.
QUERIES = "queries"  # The answer to one of the user's queries to a cluster.
SOFTWARE = "software"  # The modules and environments that were found for the user.
TERMINALS = "terminals"  # The list of the user's terminals.
FILE_TASKS = "file-tasks"  # The progress of one of the user's copies or other file tasks.
ANNOUNCEMENTS = "announcements"  # What the top of the user's pages shows.
SIGN_IN = "sign-in"  # One of the user's sessions or tokens has ended.

# Listening to this audience brings the notices of every cluster.
ANY_CLUSTER = "cluster:"
# This is the id of no cluster, and every page hears its notices.
EVERYONE = "*"

# A cluster's viewers are told one after another, so that they do not all ask at the same moment.
SECONDS_BETWEEN_VIEWERS = 0.01
MAX_DELAY_SECONDS = 1.0


def announce(topic: str, *, user: int | None = None, cluster: str | None = None) -> None:
    """Tell of a change once the transaction commits. This neither waits nor fails.

    `user` is a user's key. `cluster` is an id, and stands for those who see all the jobs there.
    """
    transaction.on_commit(lambda: announce_now(topic, user=user, cluster=cluster), robust=True)


def announce_to_all(topic: str) -> None:
    announce(topic, cluster=EVERYONE)


def announce_now(topic: str, *, user: int | None = None, cluster: str | None = None) -> None:
    """Do as `announce` does for a change outside the database. This may run in the event loop."""
    notices = [Notice(user_audience(user), topic)] if user else []
    notices += [Notice(cluster_audience(cluster), topic)] if cluster else []
    if settings.CHANGES_REDIS_URL:
        _channel(settings.CHANGES_REDIS_URL).publish(notices)
    else:
        deliver(notices)


def user_audience(user_id: int) -> str:
    return f"user:{user_id}"


def cluster_audience(cluster_id: str) -> str:
    return ANY_CLUSTER + cluster_id


class Listener:
    """Collects notices for a coroutine. One that comes again before it is taken counts once."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._notices: set[Notice] = set()
        self._has_notices = asyncio.Event()

    async def take(self) -> set[Notice]:
        await self._has_notices.wait()
        self._has_notices.clear()
        notices, self._notices = self._notices, set()
        return notices

    def put(self, notice: Notice, delay_seconds: float) -> None:
        """Hand over a notice from any thread."""
        with suppress(RuntimeError):  # The server has stopped.
            self._loop.call_soon_threadsafe(self._add, notice, delay_seconds)

    def _add(self, notice: Notice, delay_seconds: float) -> None:
        if delay_seconds:
            self._loop.call_later(delay_seconds, self._add, notice, 0)
        else:
            self._notices.add(notice)
            self._has_notices.set()


_listeners: defaultdict[str, set[Listener]] = defaultdict(set)
_lock = threading.Lock()


@contextmanager
def listening(*audiences: str) -> Iterator[Listener]:
    """Collect the notices for these audiences, from every process of the portal."""
    if settings.CHANGES_REDIS_URL:
        _channel(settings.CHANGES_REDIS_URL).subscribe()
    listener = Listener()
    with _lock:
        for audience in audiences:
            _listeners[audience].add(listener)
    try:
        yield listener
    finally:
        with _lock:
            for audience in audiences:
                _listeners[audience].discard(listener)


def open_tabs() -> int:
    """Return how many pages hear of changes from this process."""
    with _lock:
        return len(_listeners.get(ANY_CLUSTER, ()))


def deliver(notices: Iterable[Notice]) -> None:
    """Hand notices to the listeners in this process."""
    for notice in notices:
        is_of_cluster = notice.audience.startswith(ANY_CLUSTER)
        with _lock:
            listeners = list(_listeners.get(ANY_CLUSTER if is_of_cluster else notice.audience, ()))
        for place, listener in enumerate(listeners):
            pause = min(SECONDS_BETWEEN_VIEWERS, MAX_DELAY_SECONDS / len(listeners))
            listener.put(notice, place * pause if is_of_cluster else 0)


@cache
def _channel(url: str) -> RedisChannel:
    return RedisChannel(url, deliver)
