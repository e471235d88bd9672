"""The jobs and tasks that match a set of filters.

Lists, their counts, CSV files, previews and actions all take their jobs from `Matching.tasks`, so
that an action reaches exactly what the list showed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import BigIntegerField, Case, F, Q, QuerySet, TextField, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Length, Substr
from django.db.models.lookups import Contains

from jobs.active.access.viewer import Viewer
from jobs.active.entries import array_tasks
from jobs.active.entries.array_tasks import Part
from jobs.active.entries.from_records import NUMBER
from jobs.active.lists.filters import Filters
from jobs.active.models import Census, QueueEntry, in_queue
from scheduler.model.arrays import read_task_name
from scheduler.model.errors import NotFound

# An entry's search text begins with its own id, which for a task has the task's index.
_WITHOUT_ID = Substr("search_text", Length("scheduler_id") + 1, output_field=TextField())


class Matching:
    """What matches in the queue if `active`, and otherwise in History."""

    def __init__(self, filters: Filters, viewer: Viewer, *, active: bool) -> None:
        self.filters, self.active, self._viewer = filters, active, viewer
        self._of_job = _same_for_all_tasks(filters, viewer)
        self._of_kind = _recorded_in_census(filters)
        named, words = _read_search(filters.q, self._of_job, viewer)
        self._only = {key: part.only for key, part in named.items() if part.only}
        self._names_tasks = bool(named)
        self._in_detail = _not_in_census(filters, words, named)

    def tasks(self) -> QuerySet[QueueEntry]:
        """Return the plain jobs, tasks and waiting ranges that match. See `part` for a range."""
        tasks, state = self.tasks_in_any_state(), self.filters.state
        if not state:
            return tasks
        if not self._is_folded_history:
            return tasks.filter(state=state)
        # A finished array has one state. Of its tasks, those are meant that gave it that state.
        with_such = _arrays_of(tasks.filter(state=state))
        in_array = Q(batch__state=state) & (Q(state=state) | ~Q(batch__in=with_such))
        return tasks.filter(self._has_own_row & Q(state=state) | in_array)

    def tasks_in_any_state(self) -> QuerySet[QueueEntry]:
        tasks = QueueEntry.objects.filter(self._of_job, self._of_task)
        if not self._is_folded_history:
            return tasks.filter(in_queue(self.active))
        # Given `in_queue`, SQLite would read everyone's jobs user by user, which is slower.
        is_everyones = self.filters.scope == "all" and not self.filters.user
        ended = Q(is_active__in=[False]) if is_everyones else in_queue(False)
        return tasks.filter(ended, self._has_own_row | Q(batch__is_active=False))

    def tasks_of(self, arrays: Iterable[int]) -> QuerySet[QueueEntry]:
        """Return the tasks of these arrays that match, whether or not they have ended."""
        return QueueEntry.objects.filter(self._of_task, self._in_state, batch__in=arrays)

    def rows(self, arrays: Iterable[int] | None = None) -> QuerySet[QueueEntry]:
        """Return the list in its order: the tasks, or if it is folded, their arrays for them.

        A caller that has counted the tasks can give the keys of their `arrays`, to save a search.
        """
        rows = self._folded(arrays) if self.filters.fold else self.tasks()
        return self.filters.sorted(rows, self.active)

    def part(self, entry: QueueEntry) -> Part:
        """Return as much of a matching entry as matches: a search may name some of a range."""
        return Part(entry, self._only.get(entry.key))

    def as_listed(self, entry: QueueEntry) -> QueueEntry:
        """Give an entry that is about to be shown the id and the size of its matching part."""
        if only := self._only.get(entry.key):
            adapter = self._viewer.clusters[entry.cluster].adapter_class
            entry.scheduler_id = adapter.id_of_tasks(entry.submission_id, only)
            entry.task_count = len(only)
        return entry

    @property
    def task_count(self) -> Case:
        """For a query: how many of an entry's tasks match."""
        cut = [When(key=key, then=len(only)) for key, only in self._only.items()]
        return Case(*cut, default=F("task_count"), output_field=BigIntegerField())

    @property
    def looks_at_tasks(self) -> bool:
        """Whether a filter asks for more than an array's own entry says of all its tasks."""
        return bool(self._of_task)

    def census(self) -> QuerySet[Census] | None:
        """Return the census of the matches in any state, unless a filter asks for more."""
        if self._in_detail or self._viewer.has_reused_name:
            return None
        return Census.objects.filter(self._of_job, in_queue(self.active), self._of_kind)

    def _folded(self, arrays: Iterable[int] | None) -> QuerySet[QueueEntry]:
        rows = QueueEntry.with_batches.filter(self._of_job, in_queue(self.active))
        # In the queue the state is asked of each task, and in History of the row.
        if not self.active:
            rows = rows.filter(self._in_state)
        if self.looks_at_tasks:
            tasks = self.tasks() if self.active else self.tasks_in_any_state()
            is_array = Q(key__in=_arrays_of(tasks)) if arrays is None else _has_key(arrays)
            is_single = Q(is_batch=False) & self._has_own_row & self._in_state & self._of_task
            return rows.filter(is_single | is_array)
        if self.active and (state := self.filters.state):
            if state.is_final:
                return rows.none()
            rows = rows.filter(Q(state=state) | Q(task_states__contains=f",{state},"))
        return rows.filter(batch=None)

    @property
    def _of_task(self) -> Q:
        return self._of_kind & self._in_detail

    @property
    def _in_state(self) -> Q:
        return Q(state=self.filters.state) if self.filters.state else Q()

    @property
    def _is_folded_history(self) -> bool:
        return self.filters.fold and not self.active

    @property
    def _has_own_row(self) -> Q:
        """An array enters History with its last task, but a search by id finds those before."""
        if self._names_tasks and not self.active:
            return Q(batch=None) | Q(batch__is_active=True)
        return Q(batch=None)


def _arrays_of(tasks: QuerySet[QueueEntry]) -> QuerySet[QueueEntry, Any]:
    """Return a subquery of keys. PostgreSQL hashes it only if it expects few."""
    return tasks.filter(batch__isnull=False).values("batch").distinct()


def _has_key(keys: Iterable[int]) -> Q:
    """The keys are written out, as there may be more than a statement may have parameters."""
    return Q(key__in=RawSQL(",".join(f"{key:d}" for key in keys) or "NULL", ()))


def _same_for_all_tasks(filters: Filters, viewer: Viewer) -> Q:
    condition = viewer.may_see()
    if filters.scope != "all":
        condition &= viewer.own() if filters.scope == "mine" else viewer.in_team(filters.group)
    if filters.cluster:
        if filters.cluster not in viewer.clusters:
            raise NotFound(f"There is no cluster “{filters.cluster}” that you can use.")
        condition &= Q(cluster=filters.cluster)
    if user := filters.user.strip():
        condition &= Q(user=user)
    return condition


def _recorded_in_census(filters: Filters) -> Q:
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


def _not_in_census(filters: Filters, words: Iterable[str], named: Collection[int]) -> Q:
    condition = _has_key(named) if named else Q()
    if site := filters.site.strip():
        condition &= Q(site=site)
    if filters.reason:
        condition &= Q(cause=filters.reason) | Q(cause="", reason=filters.reason)
    for word in words:
        condition &= _has_word(word)
    return condition


def _has_word(word: str) -> Q:
    """A word is looked for in the id of a task's array, and never in the task's index."""
    has_it = Q(submission_id__icontains=word) | Q(Contains(_WITHOUT_ID, word))
    # The plain test is quicker, but the task 9[3].head does not contain its array's id 9[].head.
    return has_it if {*"[]."} & {*word} else Q(search_text__contains=word) & has_it


def _read_search(text: str, of_job: Q, viewer: Viewer) -> tuple[dict[int, Part], list[str]]:
    """Split a search into the tasks that it names, by key, and its other words."""
    found, words = defaultdict(list), []
    for word in dict.fromkeys(text.casefold().split()):
        parts = _tasks_named(word, of_job, viewer)
        for part in parts:
            found[part.entry.key].append(part)
        if not parts:  # 2024_01 may well be in a job's name
            words.append(word)
    return {key: array_tasks.joined(parts) for key, parts in found.items()}, words


def _tasks_named(word: str, of_job: Q, viewer: Viewer) -> list[Part]:
    if word.isdecimal() or not (number := NUMBER.search(word)):
        return []
    tasks = array_tasks.numbered(int(number[0][:18]), of_job)
    tasks = tasks.exclude(scheduler_id=F("submission_id")).only(*array_tasks.READ)
    if not (name := read_task_name(word)):  # 123+1, 12.idle and head.123.0 are ids too
        return [Part(each) for each in tasks.filter(scheduler_id__iexact=word)]
    wanted = array_tasks.written(name.tasks.ranges)
    span = (wanted.ranges[0].start, wanted.ranges[-1].stop)
    arrays = defaultdict(list)
    for task in tasks.filter(Q(is_range=True) | Q(task_number__range=span)):
        if array_tasks.is_named_by(name, task, viewer.clusters[task.cluster].adapter_class):
            arrays[task.batch_id or task.key].append(task)
    return [part for own in arrays.values() for part in array_tasks.pick(own, wanted)[0]]
