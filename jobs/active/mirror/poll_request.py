"""Completes a poll's listing of the queue by looking up the jobs that it lacks.

A job's absence from a listing proves nothing, so each missing job is looked up by its id.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from jobs.active.entries import from_records
from jobs.active.entries.stored_entries import StoredEntry
from scheduler.adapters.base import Adapter
from scheduler.adapters.shared.replies import joined
from scheduler.model.records import JobRecord, Listing

CLOCK_MARGIN = timedelta(minutes=10)  # How far the cluster's clock and this machine's may differ.


class PollResult(NamedTuple):
    """What the scheduler said in one poll, in its listing and in the look-ups together."""

    records: dict[str, JobRecord]  # by slot
    unreadable: set[str]  # The entries that the look-ups could not read.
    in_doubt: set[str]  # The ids of submissions that may be among the unreadable records.
    looked_up: set[str]  # The ids of the submissions that were looked up.
    has_all_started_tasks: bool  # The look-ups returned every task that has started.


def complete(
    adapter: Adapter,
    jobs: Collection[JobRecord],
    listed: Mapping[str, StoredEntry],
    rechecked: Iterable[StoredEntry],
    unseen: Mapping[str, datetime],
) -> PollResult:
    """Return the listing's records together with those of the jobs that had to be looked up.

    These are the `listed` entries that the listing lacks, the `rechecked` entries, and the `unseen`
    jobs. `unseen` has, by id, the times at which the jobs that no poll has seen were submitted.
    """
    records = from_records.by_slot(jobs)
    in_listing = {record.submission_id for record in jobs}
    active = [each for each in listed.values() if each.is_active]
    missing = [each for each in active if each.slot not in records]

    # For a batch that is still listed only the latest tasks are asked for, which spares reading
    # much of the accounting.
    whole = [(each, at) for each, at in unseen.items() if each not in in_listing]
    latest = []
    for each in rechecked:
        if each.is_active and each.submission_id in in_listing:
            latest.append((each.submission_id, each.changed_at))
        else:
            whole.append((each.submission_id, each.submitted_at or each.changed_at))
    for each in [*missing, *_shrunken_ranges(active, listed, records)]:
        if each.submission_id in in_listing:
            latest.append((each.submission_id, each.started_at or each.changed_at))
        else:
            whole.append((each.submission_id, each.submitted_at or each.changed_at))
    asked_whole = {submission_id for submission_id, _ in whole}
    latest = [each for each in latest if each[0] not in asked_whole]
    if not (whole or latest):
        return without_look_ups(jobs)

    found = joined(_look_up(adapter, wanted) for wanted in (whole, latest) if wanted)
    answered = {record.submission_id for record in found.jobs}
    others = [record for record in jobs if record.submission_id not in answered]
    asked = asked_whole | {submission_id for submission_id, _ in latest}
    return PollResult(
        from_records.by_slot([*others, *found.jobs]),
        set(found.unreadable),
        mentioned_in_unreadable(asked, found.unreadable),
        asked,
        found.has_all_started_tasks,
    )


def without_look_ups(jobs: Iterable[JobRecord]) -> PollResult:
    return PollResult(from_records.by_slot(jobs), set(), set(), set(), False)


def _look_up(adapter: Adapter, wanted: Collection[tuple[str, datetime]]) -> Listing:
    ids = sorted({submission_id for submission_id, _ in wanted})
    return adapter.look_up(ids, since=min(at for _, at in wanted) - CLOCK_MARGIN)


def _shrunken_ranges(
    active: Sequence[StoredEntry],
    listed: Mapping[str, StoredEntry],
    records: Mapping[str, JobRecord],
) -> list[StoredEntry]:
    """Return the waiting ranges of which some tasks have started and left since the last poll."""
    ranges = {each.submission_id: each for each in active if each.is_range}
    lacking: Counter[str] = Counter()
    for each in active:
        if each.submission_id in ranges:
            lacking[each.submission_id] += each.task_count
    for slot, record in records.items():
        if record.submission_id in ranges and (slot not in listed or listed[slot].is_active):
            lacking[record.submission_id] -= record.task_count
    return [ranges[submission_id] for submission_id in +lacking]


def mentioned_in_unreadable(submission_ids: set[str], unreadable: Sequence[str]) -> set[str]:
    """Return the submission ids whose number occurs in a record that could not be read."""
    if not unreadable:
        return set()
    numbers = {number for text in unreadable for number in re.findall("[0-9]+", text)}
    return {
        each for each in submission_ids if numbers.issuperset(from_records.NUMBER.findall(each)[:1])
    }
