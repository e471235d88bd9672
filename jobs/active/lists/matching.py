"""Finds the jobs and tasks that match a set of filters.

Lists, their counts, CSV files, previews and actions all take their jobs from `Matching.tasks`, so
that an action affects exactly what the list showed.

A list is *folded* if `Filters.fold` is set: it then has one row for each array, in place of a row
for each task. The pages' lists are always folded.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

from django.db.models import BigIntegerField, Case, F, Q, QuerySet, TextField, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Length, Substr
from django.db.models.lookups import Contains

from jobs.active.access.viewer import Viewer
from jobs.active.entries import array_tasks
from jobs.active.entries.array_tasks import EntryPart
from jobs.active.entries.from_records import NUMBER
from jobs.active.lists import dates, text_index
from jobs.active.lists.filters import Filters
from jobs.active.models import EntryCount, QueueEntry, in_queue
from jobs.active.models.indexing import unindexed
from scheduler.model.arrays import read_task_name
from scheduler.model.errors import NotFound

# An entry's search text begins with its own id, which for a task has the task's index.
_WITHOUT_ID = Substr("search_text", Length("scheduler_id") + 1, output_field=TextField())


class Matching:
    """The entries that match the filters: in the queue if `active`, and otherwise in History."""

    def __init__(self, filters: Filters, viewer: Viewer, *, active: bool) -> None:
        self.filters, self.active, self._viewer = filters, active, viewer
        self._job_condition = _job_filters(filters, viewer)
        self._counted_condition = _counted_filters(filters)
        named, words = _parse_search(filters.q, self._job_condition, viewer)
        self._named_indices = {key: part.only for key, part in named.items() if part.only}
        self._named, self._words = named.keys(), words
        self._uncounted_condition = _uncounted_filters(filters, words, named)

    def tasks(self) -> QuerySet[QueueEntry]:
        """Return the plain jobs, tasks and waiting ranges that match.

        Only some tasks of a range may match, and `part` says which.
        """
        tasks, state = self.tasks_in_any_state(), self.filters.state
        if not state:
            return tasks
        if not self._is_folded_history:
            return tasks.filter(state=state)
        # History lists an ended array under one state. Filtering by that state selects the tasks
        # that gave the array its state, or all its tasks if none of them is in that state.
        arrays_with_state = _arrays_of(tasks.filter(state=state))
        in_array = Q(batch__state=state) & (Q(state=state) | ~Q(batch__in=arrays_with_state))
        return tasks.filter(self._has_own_row & Q(state=state) | in_array)

    def tasks_in_any_state(self) -> QuerySet[QueueEntry]:
        """Return what `tasks` does, but ignoring the filter by state."""
        condition = self._job_condition & self._task_condition & in_queue(self.active)
        if self._is_folded_history:
            condition &= self._has_own_row | Q(batch__is_active=False)
        if self._candidates is not None:
            return QueueEntry.objects.filter(self._candidates, unindexed(condition))
        # Given an index, SQLite would read everyone's jobs user by user, which is slower.
        reads_all = self.is_everyones and self._is_folded_history and not self._has_dates
        return QueueEntry.objects.filter(unindexed(condition) if reads_all else condition)

    def tasks_of(
        self, arrays: Iterable[int], *, in_any_state: bool = False
    ) -> QuerySet[QueueEntry]:
        """Return the tasks of these arrays that match, whether or not they have ended."""
        state = Q() if in_any_state else self._state_condition
        return QueueEntry.objects.filter(self._task_condition, state, batch__in=arrays)

    def rows(
        self, arrays: Iterable[int] | None = None, *, are_many: bool = False
    ) -> QuerySet[QueueEntry]:
        """Return the list's rows in order: the tasks, or in a folded list their arrays.

        A caller that has counted the tasks can pass the keys of their `arrays`, which saves a
        subquery, and say that the rows `are_many`. The first of those are found soonest by reading
        History in its default order.
        """
        in_order = are_many and self.filters.sort_or_default(self.active) == "-ended"
        rows = self._folded_rows(arrays, in_order) if self.filters.fold else self.tasks()
        return self.filters.sorted(rows, self.active)

    def part(self, entry: QueueEntry) -> EntryPart:
        """Return the part of an entry that matches. A search may name some tasks of a range."""
        return EntryPart(entry, self._named_indices.get(entry.key))

    def as_listed(self, entry: QueueEntry) -> QueueEntry:
        """Set the entry's id and task count to those of its matching part, for display only."""
        if only := self._named_indices.get(entry.key):
            adapter = self._viewer.clusters[entry.cluster].adapter_class
            entry.scheduler_id = adapter.id_of_tasks(entry.submission_id, only)
            entry.task_count = len(only)
        return entry

    @property
    def task_count(self) -> Case:
        """Return a database expression for the number of an entry's tasks that match."""
        cut = [When(key=key, then=len(only)) for key, only in self._named_indices.items()]
        return Case(*cut, default=F("task_count"), output_field=BigIntegerField())

    @property
    def looks_at_tasks(self) -> bool:
        """Tell whether a filter must be tested on each task, and not on the array's own entry."""
        return bool(self._task_condition)

    def may_find_more_than(self, count: int) -> bool:
        """Tell whether words or dates are searched for, which over `count` entries may have."""
        if self._named or not (self._words or self._has_dates):
            return False
        return text_index.candidates(self._words, count) is None

    @property
    def is_everyones(self) -> bool:
        """Tell whether the list has the jobs of all users."""
        return self._viewer.sees_everyone and self.filters.scope == "all" and not self.filters.user

    def stored_counts(self) -> Q | None:
        """Return the condition for the stored counts of the matches in any state.

        Return None if the filters need a field that the stored counts do not have.
        """
        if self._uncounted_condition or self._viewer.has_reused_name:
            return None
        return self._job_condition & in_queue(self.active) & self._counted_condition

    def owners(self) -> set[str] | None:
        """Return whose jobs the list may have, if that spares reading everyone's History."""
        is_one_users = self.filters.scope == "mine" or self.filters.user
        if self.active or self.is_everyones or is_one_users or self._candidates is not None:
            return None
        if self._viewer.has_reused_name:  # The stored counts lack the time of submission.
            return None
        counts = EntryCount.objects.filter(self._job_condition, in_queue(False))
        return set(counts.values_list("user", flat=True).distinct())

    def _folded_rows(self, arrays: Iterable[int] | None, in_order: bool) -> QuerySet[QueueEntry]:
        listed = self._job_condition & in_queue(self.active)
        # In the queue the filter by state applies to each task, and in History to the whole row.
        if not self.active:
            listed &= self._state_condition
        rows = QueueEntry.with_batches.filter(listed)
        if self.looks_at_tasks:
            tasks = self.tasks() if self.active else self.tasks_in_any_state()
            is_array = Q(key__in=_arrays_of(tasks)) if arrays is None else _has_key(arrays)
            is_single = (
                Q(is_batch=False) & self._has_own_row & self._state_condition & self._task_condition
            )
            if in_order or self._candidates is None:
                found = QueueEntry.with_batches.filter(is_array)
                near = dates.widened_to(found, *self.filters.ended_between)
                return rows.filter(is_single | is_array, near)
            return QueueEntry.with_batches.filter(
                self._candidates | is_array, unindexed(listed & (is_single | is_array))
            )
        if self.active and (state := self.filters.state):
            if state.is_final:
                return rows.none()
            rows = rows.filter(Q(state=state) | Q(task_states__contains=f",{state},"))
        return rows.filter(batch=None)

    @property
    def _has_dates(self) -> bool:
        return any(self.filters.ended_between)

    @cached_property
    def _candidates(self) -> Q | None:
        """Return a condition on keys that every match in History meets, if a search gives one."""
        if self.active:
            return None
        if self._named:
            return _has_key(self._named)
        found = text_index.candidates(self._words)
        return None if found is None else Q(key__in=found)

    @property
    def _task_condition(self) -> Q:
        return self._counted_condition & self._uncounted_condition

    @property
    def _state_condition(self) -> Q:
        return Q(state=self.filters.state) if self.filters.state else Q()

    @property
    def _is_folded_history(self) -> bool:
        return self.filters.fold and not self.active

    @property
    def _has_own_row(self) -> Q:
        """Return the condition for the entries that are rows of their own in a folded list.

        An array enters History when its last task ends, but a search by id also finds the tasks
        that have ended before then.
        """
        if self._named and not self.active:
            return Q(batch=None) | Q(batch__is_active=True)
        return Q(batch=None)


def _arrays_of(tasks: QuerySet[QueueEntry]) -> QuerySet[QueueEntry, Any]:
    """Return a subquery for the keys of these tasks' arrays.

    It is distinct, because PostgreSQL hashes a subquery only if it expects few rows.
    """
    return tasks.filter(batch__isnull=False).values("batch").distinct()


def _has_key(keys: Iterable[int]) -> Q:
    """Return the condition for the entries with these keys.

    The keys are written into the SQL, as there may be more of them than a statement may have
    parameters.
    """
    return Q(key__in=RawSQL(",".join(f"{key:d}" for key in keys) or "NULL", ()))


def _job_filters(filters: Filters, viewer: Viewer) -> Q:
    """Return the condition on visibility, owner and cluster, which all tasks of a job share."""
    condition = viewer.may_see()
    if filters.scope != "all":
        condition &= (
            viewer.own() if filters.scope == "mine" else viewer.in_work_group(filters.group)
        )
    if filters.cluster:
        if filters.cluster not in viewer.clusters:
            raise NotFound(f"There is no cluster “{filters.cluster}” that you can use.")
        condition &= Q(cluster=filters.cluster)
    if user := filters.user.strip():
        condition &= Q(user=user)
    return condition


def _counted_filters(filters: Filters) -> Q:
    """Return the condition for the filters that the stored counts can also answer."""
    condition = Q()
    if queue := filters.queue.strip():
        # A job may wait in several queues at once: batch,debug.
        condition &= (
            Q(queue=queue)
            | Q(queue__startswith=f"{queue},")
            | Q(queue__contains=f",{queue},")
            | Q(queue__endswith=f",{queue}")
        )
    if account := filters.account.strip():
        condition &= Q(account=account)
    if filters.obstacle:
        condition &= Q(obstacle=filters.obstacle)
    return condition


def _uncounted_filters(filters: Filters, words: Iterable[str], named: Collection[int]) -> Q:
    """Return the condition for the filters that only the entries themselves can answer."""
    condition = dates.ended_between(*filters.ended_between) & (_has_key(named) if named else Q())
    if site := filters.site.strip():
        condition &= Q(site=site)
    if filters.reason:
        condition &= Q(cause=filters.reason) | Q(cause="", reason=filters.reason)
    for word in words:
        condition &= _has_word(word)
    return condition


def _has_word(word: str) -> Q:
    """Return the condition for the entries that contain a searched word.

    For a task, the word is looked for in its array's id, and never in the task's index.
    """
    has_it = Q(submission_id__icontains=word) | Q(Contains(_WITHOUT_ID, word))
    if {*"[]."} & {*word}:  # The task 9[3].head does not contain its array's id 9[].head.
        return has_it
    # The plain test is quicker, and is enough for a job that is no task.
    return Q(search_text__contains=word) & (Q(scheduler_id=F("submission_id")) | has_it)


def _parse_search(
    text: str, job_condition: Q, viewer: Viewer
) -> tuple[dict[int, EntryPart], list[str]]:
    """Split a search into the tasks that it names, by entry key, and its other words."""
    found, words = defaultdict(list), []
    for word in dict.fromkeys(text.casefold().split()):
        parts = _tasks_named(word, job_condition, viewer)
        for part in parts:
            found[part.entry.key].append(part)
        if not parts:  # A word such as 2024_01 looks like a task, but may be in a job's name.
            words.append(word)
    return {key: array_tasks.merge_parts(parts) for key, parts in found.items()}, words


def _tasks_named(word: str, job_condition: Q, viewer: Viewer) -> list[EntryPart]:
    """Return the tasks that a searched word names, if it is the id of one or more tasks."""
    if word.isdecimal() or not (number := NUMBER.search(word)):
        return []
    tasks = array_tasks.with_job_number(int(number[0][:18]), job_condition)
    tasks = tasks.exclude(scheduler_id=F("submission_id")).only(*array_tasks.SELECTION_FIELDS)
    if not (name := read_task_name(word)):  # 123+1, 12.idle and head.123.0 are ids too
        return [EntryPart(each) for each in tasks.filter(scheduler_id__iexact=word)]
    wanted = array_tasks.typed_indices(name.tasks.ranges)
    span = (wanted.ranges[0].start, wanted.ranges[-1].stop)
    arrays = defaultdict(list)
    for task in tasks.filter(Q(is_range=True) | Q(task_number__range=span)):
        if array_tasks.is_named_by(name, task, viewer.clusters[task.cluster].adapter_class):
            arrays[task.batch_id or task.key].append(task)
    return [part for own in arrays.values() for part in array_tasks.find_tasks(own, wanted)[0]]
