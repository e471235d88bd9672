"""Finds the first few jobs that have some words, for the search box. It counts nothing."""

from collections.abc import Iterator, Sequence

from django.db.models import Q, QuerySet

from jobs.active.access.viewer import Viewer
from jobs.active.entries.from_records import NUMBER
from jobs.active.lists import broad_searches, text_index
from jobs.active.models import ENDED_OR_NOTICED_AT, QueueEntry, in_queue
from jobs.active.models.indexing import unindexed

SHORTEST_INDEXED_WORD = 3


def first_matches(viewer: Viewer, text: str, count: int) -> list[QueueEntry]:
    """Return the jobs with this id, then the user's own, then others'. An array is one job."""
    found: dict[int, QueueEntry] = {}
    for entries in _searches(viewer, text.casefold().split()):
        found |= {each.key: each for each in entries[:count]}
        if len(found) >= count:
            break
    return list(found.values())[:count]


def _searches(viewer: Viewer, words: Sequence[str]) -> Iterator[QuerySet[QueueEntry]]:
    entries = QueueEntry.with_batches.all()
    if len(words) == 1 and (number := NUMBER.search(words[0])):
        # A task that still waits has no entry of its own, so its array stands for it.
        is_named = Q(scheduler_id__iexact=words[0]) | Q(submission_id__iexact=words[0], batch=None)
        if words[0].startswith(f"{number[0]}_"):
            is_named |= Q(is_batch=True)
        numbered = entries.filter(is_active__in=[True, False], number=int(number[0][:18]))
        yield numbered.filter(unindexed(viewer.may_see() & is_named)).order_by("is_batch", "-key")

    has_words = unindexed(Q(*(Q(search_text__contains=word) for word in words), batch=None))
    candidates = text_index.candidates(words)

    def ended(whose: Q) -> QuerySet[QueueEntry]:
        condition = whose & in_queue(False) & has_words
        if candidates is not None:
            condition = Q(key__in=candidates) & unindexed(condition)
        return entries.filter(condition).alias(end=ENDED_OR_NOTICED_AT).order_by("-end", "-key")

    active = entries.filter(in_queue(), has_words).order_by("-number", "-task_number", "-key")
    yield active.filter(viewer.own())
    yield ended(viewer.own())
    visible = unindexed(viewer.may_see())
    yield active.filter(visible)
    is_indexed = max(map(len, words)) >= SHORTEST_INDEXED_WORD
    since = None if is_indexed else broad_searches.start_of_recent()
    yield ended(visible).filter(end__gte=since) if since else ended(visible)
