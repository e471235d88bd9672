"""Counts a folded list and reads one page of it, sorting and counting as few rows as possible."""

from collections import Counter, defaultdict
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum

from jobs.active.lists import sorted_history
from jobs.active.lists.array_matches import ArrayMatches
from jobs.active.lists.matching import Matching
from jobs.active.models import EntryCount, QueueEntry
from jobs.prepared_queries import Prepared, PreparedWhere
from scheduler.model.states import FINAL_STATES, State

# Up to this many rows are found sooner through the index on their owners than by scanning the whole
# list.
FEW_ROWS = 5000


class PagedRows:
    """The rows of a list, as a sequence for Django's `Paginator`.

    `by_state` has the number of rows that filtering by each state would show, with the total under
    the empty string. An array in the queue counts under each state that a matching task is in. In
    History it counts once, under its own state.
    """

    def __init__(self, matching: Matching) -> None:
        self._matching, self._state = matching, matching.filters.state
        self._stored_counts = matching.stored_counts()
        self.by_state: Counter[str] = Counter()
        # The states of the rows that the filter by state selects, according to the stored counts.
        # An array's own state can differ from that of its matching tasks.
        self._own_states: set[str] = set()
        self.arrays = ArrayMatches(matching)
        self._of_owners = Q()  # It changes no result, but allows the index on users.
        if self._stored_counts is None:
            if (owners := matching.owners()) is not None:
                self._of_owners = Q(user__in=owners)
            self._count_tasks(matching.tasks_in_any_state().filter(self._of_owners))
        elif matching.looks_at_tasks:
            self._count_plain_jobs_and_then_tasks(self._stored_counts)
        else:
            self._count_rows(self._stored_counts)

    def __len__(self) -> int:
        return self.by_state[self._state]

    def __getitem__(self, part: slice) -> list[QueueEntry]:
        if not (count := len(self)):
            return []
        # Only the keys are sorted, and from whichever end of the list is nearer to the page.
        if part.start > count / 2:
            wanted = self._keys(slice(count - part.stop, count - part.start), from_end=True)[::-1]
        else:
            wanted = self._keys(part, from_end=False)
        rows = {each.key: each for each in _with_keys(*wanted)} if wanted else {}
        return [rows[key] for key in wanted if key in rows]

    def _count_rows(self, stored_counts: Q) -> None:
        """Count the rows from the stored counts alone, as no filter concerns single tasks."""
        by_owner = not self._matching.is_everyones
        kinds = (_rows_by_states_and_owner if by_owner else _rows_by_states)(stored_counts)
        if by_owner:
            self._of_owners = Q(user__in={owner for _, _, owner, _ in kinds})
        totals: Counter[tuple[str, str]] = Counter()
        for state, task_states, *_, count in kinds:
            totals[state, task_states] += int(count)
        for (state, task_states), count in totals.items():
            of_tasks = {*task_states.split(",")} - {*FINAL_STATES}
            states = {"", state, *(of_tasks if self._matching.active else ())}
            self.by_state.update(dict.fromkeys(states, count))
            if self._state in states:
                self._own_states.add(state)

    def _count_plain_jobs_and_then_tasks(self, stored_counts: Q) -> None:
        """Count plain jobs from the stored counts, and arrays from the entries of their tasks.

        The stored counts do not say which array a task belongs to.
        """
        has_tasks = False
        counts = EntryCount.objects.filter(stored_counts, is_batch=False)
        kinds = counts.values_list("is_task", "state")
        for is_task, state, count in kinds.annotate(Sum("entries")):
            has_tasks |= is_task
            if not is_task:
                self.by_state.update({"": int(count), state: int(count)})
        if has_tasks:
            self._count_tasks(self._matching.tasks_in_any_state().filter(batch__isnull=False))

    def _count_tasks(self, tasks: QuerySet[QueueEntry]) -> None:
        """Count the rows from the matching entries themselves."""
        active = self._matching.active
        kinds = tasks.values_list("batch", "state", F("state" if active else "batch__state"))
        arrays = defaultdict(set)
        for array, state, row_state, entries, count in kinds.annotate(
            entries=Count("key"), count=Sum(self._matching.task_count)
        ):
            if array and State(row_state).is_final != active:
                self.arrays.tasks[array][state] += int(count)
                arrays[""].add(array)
                arrays[row_state].add(array)
            else:
                self.by_state.update({"": entries, state: entries})
        self.by_state.update({state: len(keys) for state, keys in arrays.items()})

    def _keys(self, part: slice, *, from_end: bool) -> list[int]:
        entries = self._entries()
        if len(self) > FEW_ROWS:
            found = sorted_history.keys(self._matching, entries, part, from_end=from_end)
            if found is not None:
                return found
        keys = entries.values_list("key", flat=True)
        return list((keys.reverse() if from_end else keys)[part])

    def _entries(self) -> QuerySet[QueueEntry]:
        """Return the rows, with added conditions that change no result but allow an index."""
        state = self._state if self._matching.active else ""
        arrays = [key for key, counts in self.arrays.tasks.items() if not state or counts[state]]
        entries = self._matching.rows(arrays, are_many=len(self) > FEW_ROWS)
        if len(self) <= FEW_ROWS:
            entries = entries.filter(self._of_owners)
        if self._state and self._own_states:
            entries = entries.filter(state__in=self._own_states)
        if self._stored_counts and not self._of_owners and self.by_state[""] <= FEW_ROWS:
            entries = entries.filter(user__in=_owners(self._stored_counts))
        return entries


@PreparedWhere
def _rows_by_states(stored_counts: Q) -> QuerySet[Any, Any]:
    counts = EntryCount.objects.filter(stored_counts, is_task=False, entries__gt=0)
    return counts.values_list("state", "task_states").annotate(Sum("entries"))


@PreparedWhere
def _rows_by_states_and_owner(stored_counts: Q) -> QuerySet[Any, Any]:
    counts = EntryCount.objects.filter(stored_counts, is_task=False)
    return counts.values_list("state", "task_states", "user").annotate(Sum("entries"))


@PreparedWhere
def _owners(stored_counts: Q) -> QuerySet[EntryCount, str]:
    return EntryCount.objects.filter(stored_counts).values_list("user", flat=True).distinct()


@Prepared
def _with_keys(*keys: int) -> QuerySet[QueueEntry]:
    return QueueEntry.with_batches.filter(key__in=keys)
