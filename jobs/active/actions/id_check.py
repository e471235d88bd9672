"""Asks the scheduler, just before a control is sent, whether each id is still the chosen job's.

The mirror can be minutes old, and a scheduler that has lost its state gives out ids again.
"""

from collections.abc import Iterator
from enum import Enum, auto

from django.db.models import QuerySet

from jobs.active.entries import reused_ids, stored_entries
from jobs.active.entries.reused_ids import AcceptedJob
from jobs.active.entries.stored_entries import StoredEntry
from jobs.active.mirror import poll_request
from jobs.active.models import Action, QueueEntry
from scheduler.adapters.base import Adapter


class IdProblem(Enum):
    """The reason why a control must not be sent for an id."""

    REPLACED = auto()  # The id now belongs to a later job.
    NOT_OWN = auto()  # No poll has seen the job, and another user's job has its id.
    GONE = auto()  # The job has left the queue.
    UNREADABLE = auto()  # The scheduler's record of the id cannot be read.


def find_problems(
    actions: QuerySet[Action], adapter: Adapter, user: str
) -> Iterator[tuple[int, IdProblem]]:
    """Yield the primary key of each action that must not be sent, with the reason.

    `user` is the name, on the cluster, of the user as whom the adapter asks the scheduler.
    """
    seen = list(actions.exclude(entry=None).values_list("pk", "entry"))
    unseen = list(actions.filter(entry=None))
    stored = stored_entries.by_key(QueueEntry.with_batches.filter(key__in=actions.values("entry")))
    ids = {each.submission_id for each in stored.values()} | {each.scheduler_id for each in unseen}
    listing = adapter.look_up_in_queue(sorted(ids))
    records = reused_ids.by_submission(listing.jobs)
    unreadable = poll_request.mentioned_in_unreadable(ids, listing.unreadable)

    def problem_of(entry: StoredEntry) -> IdProblem | None:
        found = records.get(entry.submission_id, [])
        if reused_ids.replaces_entry(entry, found, type(adapter)):
            return IdProblem.REPLACED
        if not all(map(entry.is_newer_than, found)):
            return None
        if entry.submission_id in unreadable:
            return IdProblem.UNREADABLE
        # Another user's job may merely be hidden from this user, and a new job may not be listed
        # yet.
        return IdProblem.GONE if entry.user == user and not entry.is_placeholder else None

    # An array is checked once for all its tasks, because thousands of them may have been chosen.
    problems: dict[int, IdProblem | None] = {}
    for pk, key in seen:
        if entry := stored.get(key):
            job_key = entry.batch_id or key
            if job_key not in problems:
                problems[job_key] = problem_of(entry)
            if problem := problems[job_key]:
                yield pk, problem
    for action in unseen:
        found = records.get(action.scheduler_id, [])
        accepted = AcceptedJob(action.directory, action.accepted_at)
        if any(each.user != user and not each.state.is_final for each in found):
            yield action.pk, IdProblem.NOT_OWN
        elif reused_ids.replaces_unseen(accepted, found):
            yield action.pk, IdProblem.REPLACED
