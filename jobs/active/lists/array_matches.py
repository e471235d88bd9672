"""Keeps how many tasks of each array match a list's filters."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from django.db.models import Sum

from jobs.active.lists.matching import Matching
from jobs.active.models import QueueEntry
from scheduler.model.states import State


class ArrayMatches:
    """`tasks` has the number of matching tasks, by the key of their array and then by state."""

    def __init__(self, matching: Matching) -> None:
        self._matching = matching
        self.tasks: dict[int, Counter[str]] = defaultdict(Counter)

    def count(self, arrays: Iterable[int]) -> None:
        """Count the matches of these arrays."""
        kinds = self._matching.tasks_of(arrays, in_any_state=True).values_list("batch", "state")
        for array, state, count in kinds.annotate(count=Sum(self._matching.task_count)):
            self.tasks[array][state] += int(count)

    def of(self, entry: QueueEntry) -> int | None:
        """Return how many of an array's tasks match if only some do, and otherwise None."""
        active, state = self._matching.active, self._matching.filters.state
        if not (entry.progress and entry.is_active == active):
            return None
        listed = {s: n for s, n in entry.task_counts.items() if State(s).is_final != active}
        counted = self.tasks.get(entry.key, Counter())
        counts = counted if self._matching.looks_at_tasks else Counter(listed)
        is_by_state = state and (active or counts[state])
        matching = counts[state] if is_by_state else counts.total()
        return matching if matching < sum(listed.values()) else None
