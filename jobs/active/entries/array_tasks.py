"""Finds which tasks of an array an entry stands for, and which entries hold given tasks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Case, Q, QuerySet, When

from jobs.active.models import QueueEntry
from scheduler.adapters.base import Adapter
from scheduler.model.arrays import TaskName, tasks_in_id
from scheduler.model.errors import TooLarge
from scheduler.model.indices import Indices

# The limit on the indices in typed ranges that have a step, which must be expanded one by one.
MAX_STEPPED_INDICES = 100_000
# The only fields that are loaded to choose and control jobs, of which there may be many thousands.
SELECTION_FIELDS = [
    *("cluster", "scheduler_id", "submission_id", "name", "user", "state", "obstacle", "batch"),
    *("is_active", "is_batch", "is_range", "indices", "task_count", "task_counts", "number"),
    "submitted_at",  # It decides the owner when a user name has passed to another person.
    "facts",  # They decide the warnings in a control's preview.
]
# Matches the number of a component, as in 123+1, or of a step, as in head.123.0.
_STEP = re.compile(r"[+.]([0-9]{1,18})$")


@dataclass(frozen=True)
class EntryPart:
    """A plain job, a whole array, a task or a waiting range.

    For a waiting range, `only` can narrow it to some of the range's tasks.
    """

    entry: QueueEntry
    only: Indices | None = None

    @property
    def indices(self) -> Indices:
        return self.only or indices_of(self.entry)

    @property
    def task_count(self) -> int:
        return len(self.only) if self.only else self.entry.task_count


def merge_parts(parts: Sequence[EntryPart]) -> EntryPart:
    """Merge several parts of the same entry into one."""
    entry = parts[0].entry
    if not all(each.only for each in parts):
        return EntryPart(entry)
    only = Indices.union(numbers for each in parts for numbers in each.indices.ranges)
    return EntryPart(entry, only if indices_of(entry) - only else None)


def indices_of(entry: QueueEntry) -> Indices:
    """Return the indices of the entry's tasks.

    They are empty for a plain job, and for a range whose tasks the scheduler does not name.
    """
    if entry.scheduler_id == entry.submission_id:
        return Indices(())
    if entry.indices:
        return Indices.parse(entry.indices)
    if not (ranges := tasks_in_id(entry.scheduler_id)) and not entry.is_range:
        return Indices.of(map(int, _STEP.findall(entry.scheduler_id)))
    return Indices.union(ranges)


def with_job_number(number: int, condition: Q) -> QuerySet[QueueEntry]:
    """Return the entries, active or ended, that have this job number and meet `condition`."""
    # Given the bare condition, SQLite would scan a whole cluster and not use the index on numbers.
    is_met = Case(When(condition, then=True), default=False)
    return QueueEntry.with_batches.filter(is_met, is_active__in=[True, False], number=number)


def find_tasks(entries: Iterable[QueueEntry], wanted: Indices) -> tuple[list[EntryPart], Indices]:
    """Return the parts of one array's entries that hold the `wanted` tasks.

    Also return the indices that none of the entries has.
    """
    entries = list(entries)
    # Ended ranges are searched last, because a stopped range's id may still name tasks that had
    # started.
    groups = (
        [each for each in entries if each.is_active],
        [each for each in entries if not (each.is_active or each.is_range)],
        [each for each in entries if not each.is_active and each.is_range],
    )
    parts = []
    for group in groups:
        found: list[range] = []
        for entry in group:
            own = indices_of(entry)
            if shared := own & wanted:
                parts.append(EntryPart(entry, shared if len(shared) < len(own) else None))
                found += shared.ranges
        wanted -= Indices.union(found)
    return parts, wanted


def is_named_by(name: TaskName, entry: QueueEntry, adapter: type[Adapter]) -> bool:
    """Tell whether a task name with the entry's job number is in the notation of its scheduler."""
    is_on_host = name.host.casefold() in entry.submission_id.casefold()
    return name.separator == adapter.arrays.task_separator and is_on_host


def typed_indices(ranges: Sequence[range]) -> Indices:
    """Return the indices in the ranges that a user has typed, refusing too many with a step."""
    if sum(len(each) for each in ranges if each.step > 1) > MAX_STEPPED_INDICES:
        raise TooLarge(f"Ranges with a step may have {MAX_STEPPED_INDICES:,} tasks in all.")
    return Indices.union(ranges)
