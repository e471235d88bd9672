"""The messages of the day. A worker reads their files, and pages show the cached readings.

A cluster's file is read by the polling account, so nobody logs in for it. Each page chooses the
readings by the clusters that its user may use at that moment.
"""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.core.cache import cache
from django.utils import timezone

from jobs.background.sending import Task, enqueue
from jobs.centre import centre_file, config
from jobs.centre.centre_file import digest_of
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from scheduler.model.commands import Command
from scheduler.model.errors import ClusterError, Refused, Unreachable
from scheduler.workspace.logs import TERMINAL_CODES

MAX_BYTES = 32 * 1024
MAX_AGE = timedelta(seconds=30)
OLD_AFTER = timedelta(minutes=5)  # A page gives the age of a reading that is older than this.
KEPT_SECONDS = 24 * 3600
ASK_AGAIN_SECONDS = 10


@dataclass(frozen=True)
class Source:
    cluster: Cluster | None  # None stands for the portal's own machine.
    path: str

    @property
    def cluster_id(self) -> str:
        return self.cluster.id if self.cluster else ""

    @property
    def key(self) -> str:
        host = self.cluster and (self.cluster.host, self.cluster.port)
        return "motd:" + digest_of(repr((self.cluster_id, host, self.path)))


@dataclass(frozen=True)
class Reading:
    text: str
    read_at: datetime
    due_at: datetime  # when to read the file again


@dataclass(frozen=True)
class Message:
    text: str
    is_markdown: bool
    read_at: datetime
    titles: list[str]  # These are of the clusters that have this same message.

    @property
    def is_old(self) -> bool:
        return timezone.now() - self.read_at > OLD_AFTER


@dataclass(frozen=True)
class Messages:
    items: list[Message]
    has_sources: bool
    is_pending: bool


def sources(clusters: Iterable[Cluster]) -> Iterator[Source]:
    files = config.current().motd
    if files.on_portal:
        yield Source(None, files.on_portal)
    yield from (Source(each, path) for each in clusters if (path := files.on(each.id)))


def shown_to(user: User) -> Messages:
    """Return the cached messages, and have a worker read those again that are too old."""
    files = config.current().motd
    wanted = list(sources(registry.usable_by(user) if files.by_cluster else ()))
    by_text: dict[str, Message] = {}
    is_pending = False
    for source in wanted:
        reading: Reading | None = cache.get(source.key)
        if reading is None or reading.due_at <= timezone.now():
            is_pending = True
            if cache.add(f"{source.key}:asked", 1, ASK_AGAIN_SECONDS):
                enqueue(Task.READ_MOTD, source.cluster_id)
        if reading and reading.text:
            new = Message(reading.text, files.is_markdown(source.path), reading.read_at, [])
            titles = by_text.setdefault(reading.text, new).titles
            titles += [source.cluster.title] if source.cluster else []
    return Messages(list(by_text.values()), bool(wanted), is_pending)


def refresh(cluster_id: str) -> None:
    """Read a cluster's message into the cache. An empty id stands for the portal's own."""
    for source in sources(registry.all_clusters()):
        if source.cluster_id != cluster_id:
            continue
        now = timezone.now()
        try:
            _require_connection(source.cluster)
            reading = Reading(read(source), now, now + MAX_AGE)
        except Refused:
            reading = Reading("", now, now + MAX_AGE)
        except ClusterError:
            last = cache.get(source.key) or Reading("", now, now)
            reading = replace(last, due_at=now + timedelta(seconds=ASK_AGAIN_SECONDS))
        cache.set(source.key, reading, KEPT_SECONDS)
        cache.delete(f"{source.key}:asked")


def read(source: Source) -> str:
    """Return the file's text, or raise `Refused` if there is none that can be read."""
    if source.cluster:
        command = Command(("head", "-c", str(MAX_BYTES), source.path), timeout_seconds=15)
        reply = connections.for_polling(source.cluster).transport.run(command)
        if reply.exit_code:
            raise Refused(reply.complaint)
        content = reply.stdout
    else:
        try:
            content = centre_file.read_small_file(Path(source.path))[:MAX_BYTES]
        except ValueError as problem:
            raise Refused(f"{source.path} {problem}.") from None
    text = TERMINAL_CODES.sub("", content.decode("utf-8-sig", errors="replace"))
    return textwrap.dedent("\n".join(text.splitlines())).strip("\n").rstrip()


def _require_connection(cluster: Cluster | None) -> None:
    """Keep a personal portal from logging in for this, since that may take a one-time code."""
    if settings.SITE or not (cluster and cluster.host):
        return
    if not connections.personal_transport(cluster.host, cluster.port).is_connected:
        raise Unreachable(f"{cluster.title} is not connected.")
