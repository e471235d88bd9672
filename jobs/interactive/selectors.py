"""Looks up a user's sessions. No function here finds another user's."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from jobs.composer.models import ACTIVE_STATES
from jobs.interactive.models import AppSession
from scheduler.model.errors import NotFound


def with_runs() -> QuerySet[AppSession]:
    sessions = AppSession.objects.select_related("job__owner", "job__current_run__stop_action")
    return sessions.defer("job__current_run__script_text")


def sessions_of(user: User) -> QuerySet[AppSession]:
    return with_runs().filter(job__owner=user).order_by("-pk")


def active_among(sessions: QuerySet[AppSession]) -> QuerySet[AppSession]:
    """Return those whose jobs the scheduler has, or whose outcome has not been read yet."""
    return sessions.filter(Q(outcome="") | Q(job__current_run__state__in=ACTIVE_STATES))


def get_session(user: User, **lookup: int | str) -> AppSession:
    if session := sessions_of(user).filter(**lookup).first():
        return session
    raise NotFound("You have no such session. It may have been removed.")
