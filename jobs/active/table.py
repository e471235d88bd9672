"""The rows and column headings of the Active Jobs and History tables."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from jobs.active.models import Action, QueueEntry
from jobs.active.viewer import Viewer
from jobs.clusters.config import Cluster

# A job that outlives a stop by this long, or is requeued, may be stopped again.
STOPPING_FOR = timedelta(minutes=2)
# A hung scheduler takes minutes to fail, and the user may look only later.
FAILURE_SHOWN_FOR = timedelta(hours=1)

TITLES = {
    "id": "Id",
    "name": "Name",
    "user": "User",
    "account": "Account",
    "queue": "Queue",
    "state": "State",
    "time": "Time used",
    "ended": "Ended",
    "nodes": "Nodes",
    "cluster": "Cluster",
}


@dataclass(frozen=True)
class Column:
    name: str
    title: str
    direction: str  # ascending, descending or empty
    next_sort: str


def columns(sort: str, *, active: bool) -> list[Column]:
    return [
        Column(
            name,
            title,
            direction={name: "ascending", f"-{name}": "descending"}.get(sort, ""),
            next_sort=f"-{name}" if sort == name else name,
        )
        for name, title in TITLES.items()
        if name != ("ended" if active else "time")
    ]


@dataclass(frozen=True)
class Row:
    entry: QueueEntry
    cluster: Cluster
    is_own: bool
    stop: Action | None  # the user's recent attempt to stop it
    is_open: bool
    toggled: list[int]  # the keys that are open once this row's arrow is clicked

    @property
    def is_stopping(self) -> bool:
        return self.stop is not None and self.stop.status != Action.Status.FAILED


def rows(entries: Iterable[QueueEntry], viewer: Viewer, opened: Collection[int] = ()) -> list[Row]:
    entries = list(entries)
    stops = _recent_stops([entry for entry in entries if entry.is_active], viewer)
    return [
        Row(
            entry,
            cluster=viewer.clusters[entry.cluster],
            is_own=viewer.owns(entry),
            stop=stops.get(entry.key),
            is_open=entry.key in opened,
            toggled=sorted(set(opened) ^ {entry.key}),
        )
        for entry in entries
    ]


def _recent_stops(entries: list[QueueEntry], viewer: Viewer) -> dict[int, Action]:
    """By key, the last attempt to stop the entry or its whole array."""
    now = timezone.now()
    attempts = Action.objects.filter(
        Q(entry__in={key for entry in entries for key in (entry.key, entry.batch_id)})
        | Q(entry=None, scheduler_id__in={entry.submission_id for entry in entries}),
        requested_by=viewer.user,
        requested_at__gt=now - FAILURE_SHOWN_FOR,
    )
    last = {
        entry.key: action
        for action in attempts.order_by("pk")
        for entry in entries
        if action.is_for(entry)
    }
    return {
        key: action
        for key, action in last.items()
        if action.status != Action.Status.DONE or now - action.requested_at < STOPPING_FOR
    }
