"""Django's stored sessions and their users, read by queries that are built only once.

Every request of a page reads both, and building those queries would cost more than running them.
"""

from datetime import datetime

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from jobs.prepared_queries import Prepared

USER_BACKEND = "portal.accounts.sessions.UserBackend"


class SessionStore(db.SessionStore):
    """Django signs a session's data with the name of this class, so it must keep that name."""

    def _get_session_from_db(self) -> Session | None:
        if found := _unexpired_session(self.session_key or "", timezone.now()):
            return found[0]
        self._session_key = None  # A new session must not take a key that the client has chosen.
        return None


class UserBackend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        return next(iter(_active_user(user_id)), None)


@Prepared
def _unexpired_session(key: str, now: datetime) -> QuerySet[Session]:
    return Session.objects.filter(session_key=key, expire_date__gt=now)


@Prepared
def _active_user(user_id: int) -> QuerySet[User]:
    return User.objects.filter(pk=user_id, is_active=True)
