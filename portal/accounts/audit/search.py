"""Searches the audit log, and sums up the outcomes of each event for its page."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_

from django.db.models import Case, Count, Exists, OuterRef, Q, QuerySet, When

from jobs.auditing import Outcome
from jobs.composer.models import Run
from jobs.pages import non_utf8
from portal.accounts.audit.audit_log import job_number
from portal.accounts.models import AuditEvent, AuditSubject
from scheduler.model.states import State

MAX_WORDS = 10
SUBJECTS_SHOWN = 5
# The outcomes are listed worst first, each with the job state whose icon and colour it uses.
BADGE_STATES = {
    Outcome.REFUSED: State.FAILED,
    Outcome.FAILED: State.FAILED,
    Outcome.UNKNOWN: State.ENDED,
    Outcome.WAITING: State.QUEUED,
    Outcome.SKIPPED: State.CANCELLED,
    Outcome.REQUESTED: State.ENDED,
    Outcome.DONE: State.COMPLETED,
}
_ADDRESS = re.compile(r"[0-9]+(\.[0-9]+){3}")


@dataclass(frozen=True)
class Badge:
    state: State
    label: str


@dataclass(frozen=True)
class Row:
    """One event as the audit log's page shows it."""

    event: AuditEvent
    badges: list[Badge]
    # The subjects that match the search come first, then those with the worst outcomes.
    subjects: list[AuditSubject]
    hidden_count: int


def events(search: str) -> QuerySet[AuditEvent]:
    """Return the events that match every word, the latest first."""
    found = AuditEvent.objects.order_by("-at", "-pk")
    for word in _words(search):
        subjects = AuditSubject.objects.filter(event=OuterRef("pk"))
        if word.lower() in Outcome.values:
            # An event whose subjects have outcomes is shown with those outcomes instead of its own.
            is_own = Q(outcome=word.lower()) & ~Exists(subjects.exclude(outcome=""))
            is_named = Exists(subjects.filter(Q(outcome=word.lower()) | _is_job(word)))
            found = found.filter(is_own | is_named)
        else:
            of_event = Q(user=word) | Q(address=word) | _has("action", word) | _has("detail", word)
            of_subject = _is_job(word) | Q(owner=word) | Q(cluster=word)
            found = found.filter(of_event | Exists(subjects.filter(of_subject)))
    return found


def rows(shown: Iterable[AuditEvent], search: str) -> list[Row]:
    by_key = {event.pk: event for event in shown}
    subjects = AuditSubject.objects.filter(event__in=by_key)
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    for key, outcome, count in subjects.values_list("event", "outcome").annotate(Count("pk")):
        counts[key][outcome] = count
    with_many_subjects = {
        key for key, each in counts.items() if sum(each.values()) > SUBJECTS_SHOWN
    }
    order = _order(_words(search))
    listed = defaultdict(list)
    for each in subjects.exclude(event__in=with_many_subjects).order_by(*order):
        listed[each.event_id].append(each)
    for key in with_many_subjects:
        listed[key] = list(subjects.filter(event=key).order_by(*order)[:SUBJECTS_SHOWN])
    return [
        Row(
            event=event,
            badges=_badges(event, counts[key]),
            subjects=listed[key],
            hidden_count=sum(counts[key].values()) - len(listed[key]),
        )
        for key, event in by_key.items()
    ]


def _badges(event: AuditEvent, counts: dict[str, int]) -> list[Badge]:
    settled = {each: counts[each] for each in BADGE_STATES if each in counts}
    settled = settled or {Outcome(event.outcome): 1}
    is_one = sum(settled.values()) == 1
    return [
        Badge(BADGE_STATES[each], str(each.label) if is_one else f"{count:,} {each}")
        for each, count in settled.items()
    ]


def _order(words: list[str]) -> list[Case | str]:
    places = (When(outcome=each, then=place) for place, each in enumerate(BADGE_STATES))
    worst = Case(*places, default=len(BADGE_STATES))
    if not words:
        return [worst, "pk"]
    return [Case(When(reduce(or_, map(_is_job, words)), then=0), default=1), worst, "pk"]


def _words(search: str) -> list[str]:
    return non_utf8.readable(search[:200]).split()[:MAX_WORDS]


def _is_job(word: str) -> Q:
    """Return a filter for the subjects that have this name or id, or whose job has ever had it."""
    is_named = _has("name", word) | Q(scheduler_id=word)
    runs = Run.objects.filter(_has("job__name", word) | Q(scheduler_id=word))
    if not _ADDRESS.fullmatch(word) and (number := job_number(word)):
        is_named |= Q(job_number=number)
    logged = AuditSubject.objects.filter(is_named, job_key__isnull=False)
    # The runs supply the ids of jobs that were submitted before the log began to record ids.
    return (
        is_named
        | Q(job_key__in=logged.values("job_key").distinct())
        | Q(job_key__in=runs.order_by().values("job").distinct())
    )


def _has(field: str, word: str) -> Q:
    """Return a filter for fields that contain the word.

    A number matches only as a whole, so that 44 finds neither 144 nor 440.
    """
    if word.isascii() and word.isdecimal():
        return Q(**{f"{field}__regex": f"(^|[^0-9]){word}([^0-9]|$)"})
    return Q(**{f"{field}__icontains": word})
