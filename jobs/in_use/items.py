"""Lists the running apps and open terminals of all users, with what is known of their use."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.in_use.models import ActivityCheck, Kind
from jobs.interactive import selectors as session_selectors
from jobs.interactive.models import AppSession
from jobs.terminal.models import Kind as TerminalKind
from jobs.terminal.models import Terminal
from scheduler.model.errors import NotFound
from scheduler.model.states import State

# An older check says nothing about the present.
TRUSTED_FOR = timedelta(minutes=3)
# A terminal's own name, program and directory are its owner's business.
TERMINAL_TITLES = {
    TerminalKind.LOGIN: "Terminal",
    TerminalKind.JOB: "Terminal in a job",
    TerminalKind.TOP: "View of a job's processes",
    TerminalKind.INTERACTIVE: "Interactive job",
}


class Use(StrEnum):
    IDLE = "idle"
    BUSY = "busy"
    RECENT = "recent"  # It was last active too short a time ago to count as idle.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Item:
    """A running app or an open terminal."""

    source: AppSession | Terminal
    cluster: Cluster
    entry: QueueEntry | None
    check: ActivityCheck

    @property
    def owner(self) -> User:
        return self.source.owner if isinstance(self.source, Terminal) else self.source.job.owner

    @property
    def title(self) -> str:
        if isinstance(self.source, Terminal):
            return TERMINAL_TITLES[TerminalKind(self.source.kind)]
        return self.source.job.name

    @property
    def has_own_job(self) -> bool:
        """Whether it holds cores of its own, and is ended by stopping its job."""
        return isinstance(self.source, AppSession) or self.source.kind == TerminalKind.INTERACTIVE

    @property
    def node(self) -> str:
        if isinstance(self.source, Terminal) and self.source.kind == TerminalKind.LOGIN:
            return self.source.short_node
        return self.entry.nodes if self.entry else ""

    @property
    def since(self) -> datetime:
        if self.has_own_job and self.entry and self.entry.started_at:
            return self.entry.started_at
        return (self.source if isinstance(self.source, Terminal) else self.source.job).created_at

    @property
    def is_checked(self) -> bool:
        return bool(self.check.checked_at and timezone.now() - self.check.checked_at < TRUSTED_FOR)

    @property
    def use(self) -> Use:
        check = self.check
        if not (self.is_checked and check.checked_at and check.active_at) or check.problem:
            return Use.UNKNOWN
        if check.is_busy:
            return Use.BUSY
        idle_after = timedelta(minutes=self.cluster.idle_after_minutes)
        return Use.IDLE if check.checked_at - check.active_at >= idle_after else Use.RECENT

    @property
    def why_not_end(self) -> str:
        return {
            Use.IDLE: "",
            Use.BUSY: "Something runs in it.",
            Use.RECENT: "It has been used lately.",
            Use.UNKNOWN: "It is not known to be idle.",
        }[self.use]

    @property
    def end_url(self) -> str:
        return reverse(f"in_use:end-{self.check.kind}", args=[self.check.key])


def visible_to(viewer: Viewer) -> list[Item]:
    """Return the items on the clusters whose jobs an admin sees, which are those they may use."""
    if not viewer.is_admin:
        raise PermissionDenied("Only a site's administrators can see who uses apps and terminals.")
    clusters = list(viewer.clusters)
    sessions = _sessions().filter(job__cluster__in=clusters)
    return list(_items([*sessions, *_terminals().filter(cluster__in=clusters)]))


def get(viewer: Viewer, kind: Kind, key: int) -> Item:
    for item in visible_to(viewer):
        if (item.check.kind, item.check.key) == (kind, key):
            return item
    raise NotFound("It has already ended.")


def find(kind: Kind, key: int) -> Item | None:
    """Find an item for a worker, whoever may see it."""
    sources = _sessions() if kind is Kind.APP else _terminals()
    return next(_items(list(sources.filter(pk=key))), None)


def terminals_in_job_of(item: Item) -> list[Item]:
    """Return the shells that are open in the item's job, including the item if it is one."""
    in_job = _terminals().filter(entry_key=item.entry.key if item.entry else 0)
    return list(_items(list(in_job.exclude(kind=TerminalKind.TOP))))


def _sessions() -> QuerySet[AppSession]:
    on_a_node = (State.RUNNING, State.SUSPENDED)
    return session_selectors.with_runs().filter(
        outcome="", ended_by="", job__current_run__state__in=on_a_node
    )


def _terminals() -> QuerySet[Terminal]:
    terminals = Terminal.objects.filter(is_started=True, ended_at=None, closed_at=None)
    return terminals.select_related("owner")


def _items(sources: list[AppSession | Terminal]) -> Iterator[Item]:
    entries = QueueEntry.objects.in_bulk(filter(None, map(_entry_key, sources)))
    stored = ActivityCheck.objects.filter(key__in=[each.pk for each in sources])
    checks = {(each.kind, each.key): each for each in stored}
    for source in sources:
        kind, cluster_id = (
            (Kind.TERMINAL, source.cluster)
            if isinstance(source, Terminal)
            else (Kind.APP, source.job.cluster)
        )
        check = checks.get((kind, source.pk)) or ActivityCheck(kind=kind, key=source.pk)
        if cluster := registry.find(cluster_id):
            yield Item(source, cluster, entries.get(_entry_key(source)), check)


def _entry_key(source: AppSession | Terminal) -> int | None:
    record = source if isinstance(source, Terminal) else source.run
    return record.entry_key if record else None
