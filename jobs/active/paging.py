"""Any page of a long list, without sorting or counting more than it takes."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.db.models import Count, QuerySet, Sum

from jobs.active.filters import Filters
from jobs.active.models import QueueEntry
from jobs.active.viewer import Viewer

# So few are found sooner through their owners than by going down the whole list.
FEW = 5000


class Matches:
    """The entries that match, for a `Paginator`. `by_state` is what choosing each would show."""

    def __init__(self, filters: Filters, viewer: Viewer, *, active: bool) -> None:
        self._filters, self._viewer, self._active = filters, viewer, active
        self._census = filters.census(viewer, active=active)
        kinds = ("state", "task_states")
        found: Iterable[Any]
        if self._census is None:
            found = filters.in_any_state(viewer, active).values_list(*kinds).annotate(Count("key"))
        else:
            found = self._census.values_list(*kinds).annotate(Sum("entries"))
        self.by_state: Counter[str] = Counter()
        self._own_states = set()  # an array also matches by its tasks' states
        for state, task_states, count in found:
            states = {"", state, *task_states.split(",")}
            self.by_state.update(dict.fromkeys(states, int(count)))
            if filters.state in states:
                self._own_states.add(state)

    def __len__(self) -> int:
        return self.by_state[self._filters.state]

    def __getitem__(self, part: slice) -> list[QueueEntry]:
        if not (count := len(self)):
            return []
        # Only keys are sorted, from whichever end is nearer.
        keys = self._entries().values_list("key", flat=True)
        if part.start > count / 2:
            wanted = list(keys.reverse()[count - part.stop : count - part.start])[::-1]
        else:
            wanted = list(keys[part])
        rows = QueueEntry.with_batches.in_bulk(wanted)
        return [rows[key] for key in wanted if key in rows]

    def _entries(self) -> QuerySet[QueueEntry]:
        """With conditions that change no result, but let the database use an index."""
        entries = self._filters.apply(self._viewer, active=self._active)
        if self._filters.state:
            entries = entries.filter(state__in=self._own_states)
        if self._census is not None and self.by_state[""] <= FEW:
            entries = entries.filter(user__in=set(self._census.values_list("user", flat=True)))
        return entries
