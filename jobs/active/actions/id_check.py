"""Asks the scheduler, just before an order is sent, whether each id is still the chosen job.

The mirror can be minutes old, and a scheduler that has lost its state gives out ids again.
"""

from collections.abc import Iterator
from enum import Enum, auto

from django.db.models import QuerySet

from jobs.active.entries import reused_ids, stored_entries
from jobs.active.entries.reused_ids import Acceptance
from jobs.active.entries.stored_entries import Known
from jobs.active.mirror import poll_request
from jobs.active.models import Action, QueueEntry
from scheduler.adapters.base import Adapter


class Doubt(Enum):
    """Why an order is not sent for an id."""

    REPLACED = auto()
    NOT_OWN = auto()  # of a job that no poll has seen, which must be the user's
    GONE = auto()
    UNREADABLE = auto()


def doubts(actions: QuerySet[Action], adapter: Adapter, user: str) -> Iterator[tuple[int, Doubt]]:
    """Yield the keys of the actions that must not be sent. `user` is who asks the scheduler."""
    seen = list(actions.exclude(entry=None).values_list("pk", "entry"))
    unseen = list(actions.filter(entry=None))
    olds = stored_entries.by_key(QueueEntry.with_batches.filter(key__in=actions.values("entry")))
    ids = {each.submission_id for each in olds.values()} | {each.scheduler_id for each in unseen}
    listing = adapter.look_up_in_queue(sorted(ids))
    records = reused_ids.by_submission(listing.jobs)
    unreadable = poll_request.mentioned(ids, listing.unreadable)

    def doubt_of(old: Known) -> Doubt | None:
        found = records.get(old.submission_id, [])
        if reused_ids.replaces_entry(old, found, type(adapter)):
            return Doubt.REPLACED
        if not all(map(old.is_newer_than, found)):
            return None
        if old.submission_id in unreadable:
            return Doubt.UNREADABLE
        # Another's job may only be hidden from this user, and a new one not yet be listed.
        return Doubt.GONE if old.user == user and not old.is_stand_in else None

    # The tasks of an array share its fate, and thousands of them may have been chosen.
    verdicts: dict[int, Doubt | None] = {}
    for pk, key in seen:
        if old := olds.get(key):
            whole = old.batch_id or key
            if whole not in verdicts:
                verdicts[whole] = doubt_of(old)
            if doubt := verdicts[whole]:
                yield pk, doubt
    for action in unseen:
        found = records.get(action.scheduler_id, [])
        accepted = Acceptance(action.directory, action.accepted_at)
        if any(each.user != user and not each.state.is_final for each in found):
            yield action.pk, Doubt.NOT_OWN
        elif reused_ids.replaces_unseen(accepted, found):
            yield action.pk, Doubt.REPLACED
