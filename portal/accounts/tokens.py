"""API tokens. Only their hashes are stored."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import OperationalError
from django.utils import timezone

from portal.accounts import admission, audit, link
from portal.accounts.models import ApiToken
from scheduler.errors import Refused

DEFAULT_DAYS = 90
COMMAND_LINE = "Command line"


def create(user: User, *, name: str, days: int = DEFAULT_DAYS) -> str:
    secret = f"jobdeck_{secrets.token_urlsafe(32)}"
    expires_at = timezone.now() + timedelta(days=days)
    ApiToken.objects.create(user=user, name=name, digest=_digest(secret), expires_at=expires_at)
    return secret


def create_from_command_line(user_name: str | None) -> str:
    if settings.SITE:
        if not user_name:
            raise Refused("Say whose token it is with --user.")
        user = admission.user_for(user_name)
        audit.record(None, user.username, "Make token", COMMAND_LINE)
    else:
        user = link.personal_user()
        if user_name not in (None, user.username):
            raise Refused(f"This portal has one user, {user.username}.")
    return create(user, name=COMMAND_LINE)


def owner_of(secret: str) -> User | None:
    now = timezone.now()
    valid = ApiToken.objects.filter(expires_at__gt=now, user__is_active=True)
    token = valid.filter(digest=_digest(secret)).select_related("user").first()
    if token is None:
        return None
    if token.used_at is None or now - token.used_at > timedelta(minutes=1):
        with suppress(OperationalError):  # a full disk must not keep anyone from reading
            valid.filter(pk=token.pk).update(used_at=now)
    return token.user


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
