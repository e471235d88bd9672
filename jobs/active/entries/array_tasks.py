"""Which tasks of an array an entry stands for, and which entries have the tasks that are named."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Case, Q, QuerySet, When

from jobs.active.models import QueueEntry
from scheduler.adapters.base import Adapter
from scheduler.model.arrays import TaskName, tasks_in_id
from scheduler.model.errors import TooLarge
from scheduler.model.indices import Indices

MOST_STEPPED = 100_000  # indices, in the ranges that have a step and so must be walked
# The fields that choosing and acting need of each of many thousand entries.
READ = [
    *("cluster", "scheduler_id", "submission_id", "name", "user", "state", "obstacle", "batch"),
    *("is_active", "is_batch", "is_range", "indices", "task_count", "task_counts", "number"),
    "submitted_at",  # which says whose it is, where a name has passed to another person
]
_STEP = re.compile(r"[+.]([0-9]{1,18})$")  # of the component 123+1, or the step head.123.0


@dataclass(frozen=True)
class Part:
    """A job, a whole array, a task, or a waiting range. Of a range it may be `only` some tasks."""

    entry: QueueEntry
    only: Indices | None = None

    @property
    def indices(self) -> Indices:
        return self.only or indices_of(self.entry)

    @property
    def task_count(self) -> int:
        return len(self.only) if self.only else self.entry.task_count


def joined(parts: Sequence[Part]) -> Part:
    """Make one of several parts of the same entry."""
    entry = parts[0].entry
    if not all(each.only for each in parts):
        return Part(entry)
    only = Indices.union(numbers for each in parts for numbers in each.indices.ranges)
    return Part(entry, only if indices_of(entry) - only else None)


def indices_of(entry: QueueEntry) -> Indices:
    """A plain job has no indices, and nor has a range whose tasks the scheduler does not name."""
    if entry.scheduler_id == entry.submission_id:
        return Indices(())
    if entry.indices:
        return Indices.parse(entry.indices)
    if not (ranges := tasks_in_id(entry.scheduler_id)) and not entry.is_range:
        return Indices.of(map(int, _STEP.findall(entry.scheduler_id)))
    return Indices.union(ranges)


def numbered(number: int, condition: Q) -> QuerySet[QueueEntry]:
    """Return the entries with this job number that meet `condition`, ended ones too."""
    # Given the condition as it is, SQLite would go through a whole cluster and not by number.
    is_met = Case(When(condition, then=True), default=False)
    return QueueEntry.with_batches.filter(is_met, is_active__in=[True, False], number=number)


def pick(entries: Iterable[QueueEntry], wanted: Indices) -> tuple[list[Part], Indices]:
    """Find the `wanted` tasks among one array's entries. Also return those that none has."""
    entries = list(entries)
    # The id of a range that was stopped may still name tasks that had started.
    surest_first = (
        [each for each in entries if each.is_active],
        [each for each in entries if not (each.is_active or each.is_range)],
        [each for each in entries if not each.is_active and each.is_range],
    )
    parts = []
    for some in surest_first:
        found: list[range] = []
        for entry in some:
            own = indices_of(entry)
            if shared := own & wanted:
                parts.append(Part(entry, shared if len(shared) < len(own) else None))
                found += shared.ranges
        wanted -= Indices.union(found)
    return parts, wanted


def is_named_by(name: TaskName, entry: QueueEntry, adapter: type[Adapter]) -> bool:
    """Tell whether a name with the entry's job number is in its scheduler's own notation."""
    is_on_host = name.host.casefold() in entry.submission_id.casefold()
    return name.separator == adapter.task_separator and is_on_host


def written(ranges: Sequence[range]) -> Indices:
    """Join the ranges that a user has written."""
    if sum(len(each) for each in ranges if each.step > 1) > MOST_STEPPED:
        raise TooLarge(f"Ranges with a step may have {MOST_STEPPED:,} tasks in all.")
    return Indices.union(ranges)
