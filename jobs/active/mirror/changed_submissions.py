"""Finds the submissions that have changed since the last poll, so that only those are updated.

In a long queue, most submissions are the same from one poll to the next.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from django.db.models import Case, QuerySet, Value, When

from jobs.active.entries import from_records, stored_entries, streaming
from jobs.active.entries.stored_entries import StoredEntry
from jobs.active.models import QueueEntry
from scheduler.chunks import in_chunks
from scheduler.model.records import Listing


def keep_changed(
    listing: Listing, stored: QuerySet[QueueEntry], also: Iterable[str]
) -> tuple[Listing, dict[str, StoredEntry]]:
    """Return the listing and the listed entries by slot, both cut down to changed submissions.

    The submissions whose ids are in `also` are kept even if they have not changed.
    """
    listed = stored.filter(is_listed=True)
    # An entry that was missing has changed just by being listed again, so its digest is ignored.
    comparable = Case(When(missing_since=None, then="digest"), default=Value(""))
    rows = listed.values_list("slot", comparable, "key", "submission_id")
    records = from_records.by_slot(listing.jobs)
    changed, keys = set(also), []
    for slot, digest, key, submission_id in streaming.iterate(rows, 5000):
        record = records.pop(slot, None)
        keys.append((submission_id, key))
        if record is None or from_records.digest(record) != digest:
            changed.add(submission_id)
    changed.update(record.submission_id for record in records.values())
    jobs = tuple(job for job in listing.jobs if job.submission_id in changed)
    return replace(listing, jobs=jobs), _load_entries(
        [key for each, key in keys if each in changed]
    )


def _load_entries(keys: Collection[int]) -> dict[str, StoredEntry]:
    found: dict[str, StoredEntry] = {}
    for chunk in in_chunks(sorted(keys)):
        found |= stored_entries.by_slot(QueueEntry.with_batches.filter(key__in=chunk))
    return found
