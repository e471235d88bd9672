"""Finds the first few jobs that have some words, for the search box. It counts nothing."""

from collections.abc import Iterator, Sequence

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from jobs.active.access.viewer import Viewer
from jobs.active.entries.from_records import NUMBER
from jobs.active.lists import broad_searches, text_index
from jobs.active.models import ENDED_OR_NOTICED_AT, QueueEntry, in_queue
from jobs.active.models.indexing import unindexed

SHORTEST_INDEXED_WORD = 3
# Given an index for the order, PostgreSQL would read all of History by it for a word that is rare.
_END_WITHOUT_INDEX = Coalesce("ended_at", "changed_at", "submitted_at")


def first_matches(viewer: Viewer, text: str, count: int) -> list[QueueEntry]:
    """Return the jobs with this id, then the user's own, then others'. An array is one job."""
    found: dict[int, QueueEntry] = {}
    for entries in _searches(viewer, text.casefold().split()):
        found |= {each.key: each for each in entries[:count]}
        if len(found) >= count:
            break
    return list(found.values())[:count]


def _searches(viewer: Viewer, words: Sequence[str]) -> Iterator[QuerySet[QueueEntry]]:
    """Yield ever wider searches. A common word has enough matches among the recent entries."""
    entries = QueueEntry.with_batches.all()
    if len(words) == 1 and (number := NUMBER.search(words[0])):
        # A task that still waits has no entry of its own, so its array stands for it.
        is_named = Q(scheduler_id__iexact=words[0]) | Q(submission_id__iexact=words[0], batch=None)
        if words[0].startswith(f"{number[0]}_"):
            is_named |= Q(is_batch=True)
        numbered = entries.filter(is_active__in=[True, False], number=int(number[0][:18]))
        yield numbered.filter(unindexed(viewer.may_see() & is_named)).order_by("is_batch", "-key")

    has_words = unindexed(Q(*(Q(search_text__contains=word) for word in words), batch=None))
    active = entries.filter(in_queue(), has_words).order_by("-number", "-task_number", "-key")
    since, candidates = broad_searches.start_of_recent(), text_index.candidates(words)
    is_indexed = max(map(len, words)) >= SHORTEST_INDEXED_WORD
    for whose, is_own in ((viewer.own(), True), (unindexed(viewer.may_see()), False)):
        yield active.filter(whose)
        condition = whose & in_queue(False) & has_words
        ended = entries.alias(end=ENDED_OR_NOTICED_AT)
        if since:
            yield ended.filter(condition, end__gte=since).order_by("-end", "-key")
        if is_own or is_indexed or not since:
            if candidates is not None:
                condition = Q(key__in=candidates) & unindexed(condition)
            yield ended.filter(condition).order_by(_END_WITHOUT_INDEX.desc(), "-key")
