"""Finds the submissions that have changed since the last poll, so that only those are read.

In a long queue, most lines of a listing are the same from one poll to the next. A process remembers
the digest of the record that each line was read as, and parses only the lines that are new to it.
What has changed is always decided against the digests in the database, so it does not matter which
worker made the last poll, or how far it got.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from django.db.models import Case, QuerySet, Value, When
from numpy.typing import NDArray

from jobs.active.entries import from_records, in_lookup, stored_entries
from jobs.active.entries.stored_entries import StoredEntry
from jobs.active.models import QueueEntry
from scheduler.model.lazy_listing import NO_FINGERPRINT, LazyListing
from scheduler.model.records import JobRecord

# Digests are held as 64-bit hashes in arrays, which take a tenth of the memory of sets of strings.
Numbers = NDArray[np.int64]

NEW_SUBMISSIONS_AT_ONCE = 10_000
_UNKNOWN = 1  # In place of a digest. It must not be 0, which is the hash of an empty digest.


class _ReadLines(NamedTuple):
    fingerprints: Numbers  # in ascending order
    digests: Numbers


_last_read: dict[str, _ReadLines] = {}  # by cluster id


class Changes(NamedTuple):
    listed: dict[str, StoredEntry]  # The listed entries of the changed submissions, by slot.
    # The records of those submissions, in parts that are parsed one at a time to spare memory.
    # There is always a first part. Later ones have only submissions that the mirror does not list.
    parts: Iterator[tuple[JobRecord, ...]]


def find(cluster_id: str, listing: LazyListing, also: Iterable[str]) -> Changes:
    """Return what differs between the listing and the mirror, and the submissions in `also`."""
    rows = QueueEntry.with_batches.filter(cluster=cluster_id, is_listed=True)
    keys, stored = _stored_digests(rows)
    first = set(also)
    if not keys.size:
        return Changes({}, _parts(listing, first, listing.submission_ids))
    current = _listed_digests(cluster_id, listing)
    not_stored = np.flatnonzero(~_is_among(current, np.sort(stored))).tolist()
    changed = [listing.submission_ids[position] for position in not_stored]
    if not_listed := keys[~_is_among(stored, np.sort(current))].tolist():
        outdated = QueueEntry.with_batches.filter(key__in=in_lookup.of_keys(not_listed))
        first.update(outdated.values_list("submission_id", flat=True))
    listed: dict[str, StoredEntry] = {}
    if ids := {*first, *changed}:
        listed = stored_entries.by_slot(rows.filter(submission_id__in=in_lookup.of_texts(ids)))
    first.update(each.submission_id for each in listed.values())
    return Changes(listed, _parts(listing, first, changed))


def _stored_digests(rows: QuerySet[QueueEntry]) -> tuple[Numbers, Numbers]:
    """Return the keys of the entries, and their digests."""
    # An entry that was missing has changed just by being listed again, so its digest is ignored.
    comparable = Case(When(missing_since=None, then="digest"), default=Value(""))
    found = rows.values_list("key", comparable).iterator(5000)
    pairs = np.fromiter(((key, hash(digest)) for key, digest in found), "i8,i8")
    return pairs["f0"], pairs["f1"]


def _listed_digests(cluster_id: str, listing: LazyListing) -> Numbers:
    """Return the digest of each entry of the listing, and remember them for the next poll."""
    fingerprints = np.asarray(listing.fingerprints, np.int64)
    digests = np.full_like(fingerprints, _UNKNOWN)
    if last := _last_read.get(cluster_id):
        is_known = _is_among(fingerprints, last.fingerprints)
        digests[is_known] = last.digests[last.fingerprints.searchsorted(fingerprints[is_known])]
    for position in np.flatnonzero(digests == _UNKNOWN).tolist():
        if record := listing.record(position):
            digests[position] = hash(from_records.digest(record))
    order = fingerprints.argsort()
    order = order[fingerprints[order] != NO_FINGERPRINT]
    _last_read[cluster_id] = _ReadLines(fingerprints[order], digests[order])
    return digests


def _is_among(values: Numbers, in_order: Numbers) -> NDArray[np.bool_]:
    """Do as `np.isin` does, in a third of its time."""
    if not in_order.size:
        return np.zeros(values.size, bool)
    is_found: NDArray[np.bool_] = (
        in_order.take(in_order.searchsorted(values), mode="clip") == values
    )
    return is_found


def _parts(
    listing: LazyListing, first: Collection[str], changed: Sequence[str]
) -> Iterator[tuple[JobRecord, ...]]:
    new = (each for each in dict.fromkeys(changed) if each not in first)
    part_of = {each: number // NEW_SUBMISSIONS_AT_ONCE for number, each in enumerate(new)}
    part_of |= dict.fromkeys(first, 0)
    positions: list[list[int]] = [[] for _ in range(max(part_of.values(), default=0) + 1)]
    for position, submission_id in enumerate(listing.submission_ids):
        if submission_id in part_of:
            positions[part_of[submission_id]].append(position)
    return (tuple(listing.records(each)) for each in positions)
