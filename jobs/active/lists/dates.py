"""The conditions for the entries of History that ended within a span of time."""

from datetime import datetime, timedelta

from django.db.models import Max, Min, Q, QuerySet
from django.db.models.lookups import GreaterThanOrEqual, LessThan

from jobs.active.models import ENDED_OR_NOTICED_AT, QueueEntry


def ended_between(start: datetime | None, end: datetime | None) -> Q:
    since = Q(GreaterThanOrEqual(ENDED_OR_NOTICED_AT, start)) if start else Q()
    return since & Q(LessThan(ENDED_OR_NOTICED_AT, end)) if end else since


def widened_to(arrays: QuerySet[QueueEntry], start: datetime | None, end: datetime | None) -> Q:
    """Return the condition for a span that also has the ends of these arrays.

    It lets a folded list use the index, although an array can end later than its matching tasks.
    """
    if not (start or end):
        return Q()
    ends = arrays.aggregate(first=Min(ENDED_OR_NOTICED_AT), last=Max(ENDED_OR_NOTICED_AT))
    if ends["first"]:
        start = start and min(start, ends["first"])
        end = end and max(end, ends["last"] + timedelta(seconds=1))
    return ended_between(start, end)
