"""The rows and column headings of the Active Jobs and History tables."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from jobs.active import explanations, selection
from jobs.active.explanations import Explanation
from jobs.active.models import Action, Operation, QueueEntry
from jobs.active.viewer import Viewer
from jobs.clusters.config import Cluster
from jobs.pages.controls import CONTROL_WORDS, ControlWords
from scheduler.controls import Control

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
    "wait": "Waited",
    "run-time": "Ran",
    "efficiency": "CPU",
    "nodes": "Nodes",
    "cluster": "Cluster",
}
ONLY_IN_HISTORY = {"ended", "wait", "run-time", "efficiency"}
ONLY_WHILE_ACTIVE = {"time", "nodes"}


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
        if name not in (ONLY_IN_HISTORY if active else ONLY_WHILE_ACTIVE)
    ]


@dataclass(frozen=True)
class Row:
    entry: QueueEntry
    cluster: Cluster
    is_own: bool
    may_control: bool
    action: Action | None  # the user's last, while it is under way or if it went wrong
    is_open: bool
    toggled: list[int]  # the keys that are open once this row's arrow is clicked

    @property
    def is_under_way(self) -> bool:
        return self.action is not None and not self.action.went_wrong

    @property
    def controls(self) -> list[ControlWords]:
        """Those that apply now. Stop has a button of its own."""
        offered = self.cluster.adapter_class.controls - {Control.STOP}
        return [
            words
            for control, words in CONTROL_WORDS.items()
            if control in offered and selection.applies(control, self.entry)
        ]

    @property
    def explanation(self) -> Explanation | None:
        return explanations.explain(self.entry)


def rows(entries: Iterable[QueueEntry], viewer: Viewer, opened: Collection[int] = ()) -> list[Row]:
    entries = list(entries)
    actions = _recent_actions([entry for entry in entries if entry.is_active], viewer)
    return [
        Row(
            entry,
            cluster=viewer.clusters[entry.cluster],
            is_own=viewer.owns(entry),
            may_control=viewer.may_control(entry),
            action=actions.get(entry.key),
            is_open=entry.key in opened,
            toggled=sorted(set(opened) ^ {entry.key}),
        )
        for entry in entries
    ]


def _recent_actions(entries: list[QueueEntry], viewer: Viewer) -> dict[int, Action]:
    """By key, the last on the entry or its whole array."""
    now = timezone.now()
    attempts = Action.objects.filter(
        Q(entry__in={key for entry in entries for key in (entry.key, entry.batch_id)})
        | Q(entry=None, scheduler_id__in={entry.submission_id for entry in entries}),
        operation__requested_by=viewer.user,
        operation__requested_at__gt=now - FAILURE_SHOWN_FOR,
    ).exclude(status=Action.Status.SKIPPED)
    last = {
        entry.key: action
        for action in attempts.select_related("operation").order_by("pk")
        for entry in entries
        if action.is_for(entry)
    }

    def is_stopping(operation: Operation) -> bool:
        return operation.control == Control.STOP and now - operation.requested_at < STOPPING_FOR

    return {
        key: action
        for key, action in last.items()
        if action.status != Action.Status.DONE or is_stopping(action.operation)
    }
