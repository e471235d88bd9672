"""What one poll asks of the scheduler.

Absence from a listing proves nothing, so what is missing from it is looked up by id.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from jobs.active.entries import from_records
from jobs.active.entries.stored_entries import Known
from scheduler.adapters.base import Adapter
from scheduler.adapters.replies import joined
from scheduler.model.records import JobRecord, Listing

CLOCK_MARGIN = timedelta(minutes=10)  # between the cluster's clock and this machine's


class Answer(NamedTuple):
    records: dict[str, JobRecord]  # by slot
    unreadable: set[str]
    in_doubt: set[str]  # submissions that may be among the unreadable entries
    looked_up: set[str]
    has_all_started_tasks: bool  # of those that were looked up


def complete(
    adapter: Adapter,
    listing: Listing,
    listed: Mapping[str, Known],
    rechecked: Iterable[Known],
    unseen: Mapping[str, datetime],
) -> Answer:
    """`unseen` has the times at which jobs that no poll has seen were submitted."""
    records = from_records.by_slot(listing.jobs)
    in_listing = {record.submission_id for record in listing.jobs}
    active = [each for each in listed.values() if each.is_active]
    missing = [each for each in active if each.slot not in records]

    # A batch that is still listed needs only its latest tasks, which spares much history.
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
        return Answer(records, set(listing.unreadable), set(), set(), False)

    found = joined(_look_up(adapter, wanted) for wanted in (whole, latest) if wanted)
    answered = {record.submission_id for record in found.jobs}
    others = [record for record in listing.jobs if record.submission_id not in answered]
    asked = asked_whole | {submission_id for submission_id, _ in latest}
    return Answer(
        from_records.by_slot([*others, *found.jobs]),
        {*listing.unreadable, *found.unreadable},
        mentioned(asked, found.unreadable),
        asked,
        found.has_all_started_tasks,
    )


def _look_up(adapter: Adapter, wanted: Collection[tuple[str, datetime]]) -> Listing:
    ids = sorted({submission_id for submission_id, _ in wanted})
    return adapter.look_up(ids, since=min(at for _, at in wanted) - CLOCK_MARGIN)


def _shrunken_ranges(
    active: Sequence[Known], listed: Mapping[str, Known], records: Mapping[str, JobRecord]
) -> list[Known]:
    """Those of which some tasks have both started and left since the last poll."""
    ranges = {each.submission_id: each for each in active if each.is_range}
    lacking: Counter[str] = Counter()
    for each in active:
        if each.submission_id in ranges:
            lacking[each.submission_id] += each.task_count
    for slot, record in records.items():
        if record.submission_id in ranges and (slot not in listed or listed[slot].is_active):
            lacking[record.submission_id] -= record.task_count
    return [ranges[submission_id] for submission_id in +lacking]


def mentioned(submission_ids: set[str], unreadable: Sequence[str]) -> set[str]:
    """Return the ids whose number occurs in an entry that could not be read."""
    if not unreadable:
        return set()
    numbers = {number for text in unreadable for number in re.findall("[0-9]+", text)}
    return {
        each for each in submission_ids if numbers.issuperset(from_records.NUMBER.findall(each)[:1])
    }
