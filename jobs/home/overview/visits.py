"""Remembers which ended jobs a user has been shown, from one visit to the next.

A time alone would not do, as Jobdeck may learn of an ending after a visit that came later than it.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import OperationalError
from django.db.models import F
from django.utils import timezone
from pydantic import TypeAdapter

from jobs.home.models import Visit

ENDS_AFTER = timedelta(minutes=30)
FIRST_LOOK_BACK = timedelta(days=1)
SAVED_EVERY = timedelta(minutes=1)


@dataclass(frozen=True)
class Seen:
    """The endings that a user has seen: all up to the time `until`, and the listed later ones."""

    until: datetime
    endings: dict[str, datetime]

    def has(self, ending: str, at: datetime) -> bool:
        return at <= self.until or ending in self.endings

    def with_more(self, endings: dict[str, datetime], until: datetime) -> "Seen":
        until = max(until, self.until)
        later = {each: at for each, at in (self.endings | endings).items() if at > until}
        return Seen(until, later)


_seen = TypeAdapter(Seen)


def current(user: User, *, may_begin: bool) -> Visit:
    """Return the user's visit. With `may_begin`, a new one begins if they have been away."""
    now = timezone.now()
    visit = Visit.objects.filter(user=user).first()
    with suppress(OperationalError):  # A full disk must not keep anyone from reading.
        if visit is None:
            nothing = _stored(Seen(now - FIRST_LOOK_BACK, {}))
            visit = Visit(user=user, looked_at=now, seen_before=nothing, seen_now=nothing)
            Visit.objects.bulk_create([visit], ignore_conflicts=True)
        elif may_begin and now - visit.looked_at > ENDS_AFTER:
            begin_next(user, looked_at=visit.looked_at)
            visit.refresh_from_db()
    assert visit
    return visit


def begin_next(user: User, **unless_changed: datetime) -> None:
    """End the user's visit, so that the endings which it has shown are no longer listed."""
    Visit.objects.filter(user=user, **unless_changed).update(
        seen_before=F("seen_now"), previous_at=F("looked_at"), looked_at=timezone.now()
    )


def seen_before(visit: Visit) -> Seen:
    return _seen.validate_python(visit.seen_before)


def record(visit: Visit, endings: dict[str, datetime], known_until: datetime) -> None:
    """Store that the user has been shown the endings, and that none up to that time is to come."""
    now, earlier = timezone.now(), _seen.validate_python(visit.seen_now)
    has_news = not all(earlier.has(*each) for each in endings.items())
    if has_news or now - visit.looked_at > SAVED_EVERY:
        seen = earlier.with_more(endings, known_until)
        with suppress(OperationalError):
            Visit.objects.filter(pk=visit.pk).update(seen_now=_stored(seen), looked_at=now)


def _stored(seen: Seen) -> Any:
    return _seen.dump_python(seen, mode="json")
