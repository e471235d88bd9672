"""Which submissions a poll has to look at. Of a long queue, most are as they were."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from django.db.models import Case, QuerySet, Value, When

from jobs.active.entries import from_records, stored_entries, streaming
from jobs.active.entries.stored_entries import Known
from jobs.active.models import QueueEntry
from scheduler.adapters.replies import in_batches
from scheduler.model.records import Listing


def narrow(
    listing: Listing, stored: QuerySet[QueueEntry], also: Iterable[str]
) -> tuple[Listing, dict[str, Known]]:
    """The listing and the listed entries, both without the submissions in which they agree."""
    listed = stored.filter(is_listed=True)
    # One that was missing has changed by being back.
    comparable = Case(When(missing_since=None, then="digest"), default=Value(""))
    rows = listed.values_list("slot", comparable, "key", "submission_id")
    records = from_records.by_slot(listing.jobs)
    stirred, keys = set(also), []
    for slot, digest, key, submission_id in streaming.all_of(rows, 5000):
        record = records.pop(slot, None)
        keys.append((submission_id, key))
        if record is None or from_records.digest(record) != digest:
            stirred.add(submission_id)
    stirred.update(record.submission_id for record in records.values())
    jobs = tuple(job for job in listing.jobs if job.submission_id in stirred)
    return replace(listing, jobs=jobs), _known([key for each, key in keys if each in stirred])


def _known(keys: Collection[int]) -> dict[str, Known]:
    found: dict[str, Known] = {}
    for some in in_batches(sorted(keys)):
        found |= stored_entries.by_slot(QueueEntry.with_batches.filter(key__in=some))
    return found
