"""Prepares and renders the rows of Active Jobs and History. `lists.columns` has the columns."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from operator import attrgetter
from typing import Any

from django.db.models import Q, QuerySet
from django.template.loader import render_to_string
from django.urls import get_script_prefix
from django.utils import timezone
from django.utils.html import escape
from django.utils.safestring import SafeString

from jobs.active.access.viewer import Viewer
from jobs.active.actions import selection
from jobs.active.explanations import reasons
from jobs.active.explanations.reasons import Explanation
from jobs.active.lists.columns import ROW_FIELDS
from jobs.active.lists.filters import Filters
from jobs.active.models import Action, Operation, QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from jobs.pages.controls import CONTROL_WORDS, ControlWords
from jobs.prepared_queries import Prepared
from scheduler.model.controls import APPLIES_TO, Control

# How long a row says “stopping…”. A job that outlives a stop by this long, or is requeued, may be
# stopped again.
STOPPING_FOR = timedelta(minutes=2)
# How long a row shows a failed action. A hung scheduler takes minutes to fail, and the user may
# look only later.
FAILURE_SHOWN_FOR = timedelta(hours=1)

# The lists of a thousand viewers have about this many different rows.
CACHED_ROWS = 20_000
_field_values_of = attrgetter(*ROW_FIELDS)


@dataclass(frozen=True)
class Row:
    """An entry with all that a template needs to show it to one user."""

    entry: QueueEntry
    cluster: Cluster
    is_own: bool
    may_control: bool
    # The user's last action on the entry, while it is under way or if it went wrong.
    action: Action | None
    # The row is in Active Jobs, not History. An open row stays there after its job has ended.
    is_in_active_jobs: bool
    is_open: bool
    toggle_query: str  # The query string that opens this row, or closes it if it is open.
    filters: Filters  # The filters of the list that the row is in.
    matching_tasks: int | None  # For an array, how many tasks match, if only some do.

    @property
    def filter_query(self) -> str:
        """Return the text to append to an array's URL so that it means only the matching tasks."""
        return (
            f"&{self.filters.as_query}" if self.entry.is_batch and self.filters.is_narrowed else ""
        )

    @property
    def is_under_way(self) -> bool:
        return self.action is not None and not self.action.went_wrong

    @property
    def has_shell(self) -> bool:
        is_one_running_job = self.entry.is_running and not self.entry.is_batch
        return self.is_own and is_one_running_job and self.cluster.has_shells_in_jobs

    @property
    def controls(self) -> list[ControlWords]:
        """Return the controls that apply to the entry now. Stop has a button of its own."""
        offered = self.cluster.adapter_class.controls.offered - {Control.STOP}
        if self.entry.is_batch and (state := self.filters.state):
            offered = frozenset(each for each in offered if state in APPLIES_TO[each])
        return [
            words
            for control, words in CONTROL_WORDS.items()
            if control in offered and selection.applies(control, self.entry)
        ]

    @property
    def html(self) -> SafeString:
        """Return the row's HTML, from the cache if an identical row has been rendered before."""
        note = None
        if action := self.action:
            words = action.operation.words
            prefix = "perhaps " if action.status == Action.Status.UNKNOWN else ""
            note = f"{words.doing}…" if self.is_under_way else f"{prefix}not {words.done}"
        counts = tuple(self.entry.task_counts.items())
        context = (self.cluster.title, self.is_in_active_jobs, get_script_prefix())
        for_viewer = (note, self.is_under_way, self.may_control, self.is_open)
        part = (self.matching_tasks, "" if self.matching_tasks is None else self.filter_query)
        row = _render_row(_field_values_of(self.entry), counts, *part, *for_viewer, *context)
        # The arrow's URL is filled in afterwards. It differs from list to list, and would keep
        # lists from sharing cached rows.
        return SafeString(row.replace('href="?"', f'href="{escape(self.toggle_query)}"', 1))

    @property
    def explanation(self) -> Explanation | None:
        return reasons.explain(self.entry)


@lru_cache(CACHED_ROWS)
def _render_row(
    field_values: tuple[Any, ...],
    task_counts: tuple[tuple[str, int], ...],
    matching_tasks: int | None,
    filter_query: str,
    note: str | None,
    is_under_way: bool,
    may_control: bool,
    is_open: bool,
    cluster_title: str,
    active: bool,
    address_prefix: str,
) -> SafeString:
    """Render a row, which must depend on nothing but the arguments.

    The result is cached, because rendering the rows would otherwise take most of a page's time.
    """
    entry = QueueEntry(
        **dict(zip(ROW_FIELDS, field_values, strict=True)), task_counts=dict(task_counts)
    )
    context = {
        "entry": entry,
        "matching_tasks": matching_tasks,
        "filter_query": filter_query,
        "note": note,
        "is_under_way": is_under_way,
        "may_control": may_control,
        "is_open": is_open,
        "cluster_title": cluster_title,
        "active": active,
    }
    return render_to_string("active/lists/row.html", context)


def rows(
    entries: Iterable[QueueEntry],
    viewer: Viewer,
    opened: Collection[int] = (),
    active: bool = True,
    query: str = "",
    filters: Filters | None = None,
    matching_tasks: Callable[[QueueEntry], int | None] = lambda entry: None,
) -> list[Row]:
    """Return a `Row` for each entry. `opened` has the keys of the rows that are expanded."""
    entries = list(entries)
    actions = _recent_actions([entry for entry in entries if entry.is_active], viewer)
    return [
        Row(
            entry,
            cluster=viewer.clusters[entry.cluster],
            is_own=viewer.owns(entry),
            may_control=viewer.may_control(entry),
            action=actions.get(entry.key),
            is_in_active_jobs=active,
            is_open=entry.key in opened,
            toggle_query=_with_open(query, set(opened) ^ {entry.key}),
            filters=filters or Filters(),
            matching_tasks=matching_tasks(entry),
        )
        for entry in entries
    ]


def _with_open(query: str, keys: set[int]) -> str:
    return "?" + "&".join(filter(None, [query, *(f"open={key}" for key in sorted(keys))]))


def _recent_actions(entries: list[QueueEntry], viewer: Viewer) -> dict[int, Action]:
    """Return, by entry key, the user's last action on each entry or its array, if still shown."""
    now = timezone.now()
    since = now - FAILURE_SHOWN_FOR
    if not (entries and _an_operation_since(viewer.user.pk, since)):
        return {}
    actions = Action.objects.filter(
        Q(entry__in={key for entry in entries for key in (entry.key, entry.batch_id)})
        | Q(entry=None, scheduler_id__in={entry.submission_id for entry in entries}),
        operation__in=_operations_since(viewer.user.pk, since),
    ).exclude(status=Action.Status.SKIPPED)
    last = {
        entry.key: action
        for action in actions.select_related("operation").order_by("pk")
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


def _operations_since(user_id: int, moment: datetime) -> QuerySet[Operation]:
    return Operation.objects.filter(requested_by=user_id, requested_at__gt=moment)


@Prepared
def _an_operation_since(user_id: int, moment: datetime) -> QuerySet[Operation, int]:
    return _operations_since(user_id, moment).values_list("pk", flat=True)[:1]
