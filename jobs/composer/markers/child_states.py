"""Copies into child jobs what the mirror, or else the scheduler, says of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jobs.active.mirror.batch_totals import PRECEDENCE
from jobs.active.models import QueueEntry
from jobs.composer.models import ChildJob, Run
from jobs.pages import non_utf8
from scheduler.adapters.base import Adapter
from scheduler.chunks import in_chunks
from scheduler.model.records import JobRecord
from scheduler.model.states import State

FIELDS = ["name", "state", "cause", "exit_code", "signal", "started_at", "ended_at", "task_counts"]
STORED = ["entry_key", *FIELDS]


def from_mirror(children: Sequence[ChildJob], runs: Mapping[int, Run]) -> list[ChildJob]:
    """Update the children that have an entry, without saving, and return those that changed.

    An entry is found by its id only once. Later entries with the same id are other jobs.
    """
    entries = QueueEntry.with_batches.only("batch", "submission_id", "user", "changed_at", *FIELDS)
    changed = []
    for some in in_chunks(children):
        by_key = entries.in_bulk([each.entry_key for each in some if each.entry_key])
        by_id: dict[str, list[QueueEntry]] = defaultdict(list)
        if ids := [each.scheduler_id for each in some if not each.entry_key]:
            alike = entries.filter(cluster=some[0].cluster, batch=None, submission_id__in=ids)
            for each in alike.order_by("-key"):
                by_id[each.submission_id].append(each)
        for child in some:
            entry = by_key.get(child.entry_key) or _own(
                by_id[child.scheduler_id], runs[child.run_id]
            )
            if entry and _set(child, _of_entry(entry.batch or entry)):
                changed.append(child)
    return changed


def from_scheduler(children: Sequence[ChildJob], run: Run, adapter: Adapter) -> None:
    """Update, without saving, children that no poll has seen, as when the portal was off."""
    listing = adapter.look_up([each.scheduler_id for each in children], since=run.created_at)
    records = defaultdict(list)
    for record in listing.jobs:
        if record.user == run.account_name:
            records[record.submission_id].append(record)
    for child in children:
        found = records[child.scheduler_id]
        _set(child, _of_records(found) if found else {"state": State.ENDED})


def _own(entries: Iterable[QueueEntry], run: Run) -> QueueEntry | None:
    since = (each for each in entries if each.changed_at >= run.created_at)
    return next((each for each in since if each.user == run.account_name), None)


def _of_entry(entry: QueueEntry) -> dict[str, Any]:
    return {"entry_key": entry.key} | {name: getattr(entry, name) for name in FIELDS}


def _of_records(records: Sequence[JobRecord]) -> dict[str, Any]:
    deciding = min(records, key=lambda each: PRECEDENCE.index(each.state))
    counts: Counter[str] = Counter()
    for each in records:
        counts[each.state] += each.task_count
    ends = [each.ended_at for each in records if each.ended_at]
    return {
        "name": non_utf8.readable(deciding.name),
        "state": deciding.state,
        "cause": deciding.cause or "",
        "exit_code": deciding.exit_code,
        "signal": deciding.signal,
        "started_at": min((each.started_at for each in records if each.started_at), default=None),
        "ended_at": max(ends, default=None) if deciding.state.is_final else None,
        "task_counts": dict(counts) if counts.total() > 1 else {},
    }


def _set(child: ChildJob, values: Mapping[str, Any]) -> bool:
    has_changed = any(getattr(child, name) != value for name, value in values.items())
    for name, value in values.items():
        setattr(child, name, value)
    return has_changed
