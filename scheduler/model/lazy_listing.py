"""A listing whose entries are parsed only on request, so that a poll can skip unchanged ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from scheduler.model.records import JobRecord, Listing

NO_FINGERPRINT = 0


class UnreadableEntry(ValueError):
    """An entry of a listing cannot be read. The message is the entry, as it was printed."""


@dataclass(frozen=True)
class LazyListing:
    """The entries of a listing, which are known by their positions.

    Entries with the same fingerprint are read as the same record, in any listing that this process
    gets from the same cluster. `NO_FINGERPRINT` makes no such promise.
    """

    submission_ids: Sequence[str]
    fingerprints: Sequence[int]
    parse: Callable[[int], JobRecord]  # It may raise `UnreadableEntry`.
    unreadable: list[str] = field(default_factory=list)  # Those that have been met so far.

    @classmethod
    def of(cls, listing: Listing) -> "LazyListing":
        """Wrap a listing that has been parsed already."""
        jobs = listing.jobs
        ids = [job.submission_id for job in jobs]
        return cls(ids, [NO_FINGERPRINT] * len(jobs), jobs.__getitem__, list(listing.unreadable))

    def record(self, position: int) -> JobRecord | None:
        """Return an entry's record, or note that it is unreadable and return None."""
        try:
            return self.parse(position)
        except UnreadableEntry as entry:
            self.unreadable.append(str(entry))
            return None

    def records(self, positions: Iterable[int] | None = None) -> Iterator[JobRecord]:
        """Return the records of the readable entries at these positions, or of all."""
        everything = range(len(self.submission_ids))
        return filter(None, map(self.record, everything if positions is None else positions))

    def whole(self) -> Listing:
        return Listing(tuple(self.records()), tuple(self.unreadable))
