"""Follows a job that another cluster of a federation has taken.

The cluster that the job was submitted to keeps a copy in the state REVOKED, which says nothing of
how the job is doing.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from scheduler.adapters.shared.replies import joined
from scheduler.adapters.slurm.replies import PLAIN_SEPARATOR
from scheduler.chunks import in_chunks
from scheduler.model.commands import Reply
from scheduler.model.records import JobRecord, Listing

REVOKED = "REVOKED"


def may_have_copies(reply: Reply) -> bool:
    """Tell, without parsing it, whether squeue's listing may have a revoked copy."""
    return f"{PLAIN_SEPARATOR}{REVOKED}{PLAIN_SEPARATOR}".encode() in reply.stdout


def with_siblings(listing: Listing, ask_siblings: Callable[[Sequence[str]], Listing]) -> Listing:
    """Replace each revoked copy with the records of the cluster that has the job.

    A copy stays if no other cluster tells of its job, since that cluster may only be down.
    """
    revoked = {job.id for job in listing.jobs if job.native_state == REVOKED}
    if not revoked:
        return listing
    answers = joined(map(ask_siblings, in_chunks(sorted(revoked))))
    taken = [job for job in answers.jobs if job.id in revoked and job.native_state != REVOKED]
    found = {job.id for job in taken}
    others = (job for job in listing.jobs if job.id not in found)
    return replace(listing, jobs=(*others, *taken))


def split_off_copies(listing: Listing) -> tuple[Listing, list[JobRecord]]:
    """Return the listing without its revoked copies, and these.

    A copy can outlast its sibling, and must not bring a job that has ended back into the queue.
    """
    copies = [job for job in listing.jobs if job.native_state == REVOKED]
    others = tuple(job for job in listing.jobs if job.native_state != REVOKED)
    return replace(listing, jobs=others), copies
