"""Creates and checks API tokens, of which only the hashes are stored.

On a site, a token is paused unless its owner was recently known to be able to sign in. On any
portal, a token that was restored from a backup is paused until its owner resumes it.
"""

import hashlib
import secrets
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import OperationalError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from jobs.clusters.users import access
from jobs.prepared_queries import Prepared
from portal.accounts.audit import audit_log
from portal.accounts.models import ApiToken, Confirmation
from portal.accounts.sign_in import admission, confirmations, link
from scheduler.model.errors import Refused

DEFAULT_DAYS = 90
COMMAND_LINE = "Command line"


class Paused(Exception):
    """The token is genuine but does not work for now. The message says why, and what to do."""


def create(
    user: User, *, name: str, days: int = DEFAULT_DAYS, vouched_at: datetime | None = None
) -> str:
    secret = f"jobdeck_{secrets.token_urlsafe(32)}"
    expires_at = timezone.now() + timedelta(days=days)
    ApiToken.objects.create(
        user=user, name=name, digest=_digest(secret), expires_at=expires_at, vouched_at=vouched_at
    )
    return secret


def create_from_command_line(user_name: str | None) -> str:
    if settings.SITE:
        if not user_name:
            raise Refused("Say whose token it is with --user.")
        user = admission.user_for(user_name)
        audit_log.record(None, user.username, "Make token", COMMAND_LINE)
    else:
        user = link.personal_user()
        if user_name not in (None, user.username):
            raise Refused(f"This portal has one user, {user.username}.")
    return create(user, name=COMMAND_LINE, vouched_at=timezone.now())


def owner_of(request: HttpRequest, secret: str) -> User | None:
    """Return the token's owner, or None if it is unknown or expired. Raise `Paused` if paused."""
    now = timezone.now()
    token = next(iter(_valid_token(_digest(secret), now)), None)
    if token is None:
        return None
    if settings.SITE:
        confirmations.renew_if_due(request, token.user)
    if reason := why_paused(token):
        raise Paused(f"This token is paused. {reason}")
    if not access.is_still_admitted(token.user):
        raise Paused(
            "This token does not work, because its owner's account may no longer use the portal. "
            "Ask the cluster's administrators."
        )
    if token.used_at is None or now - token.used_at > timedelta(minutes=1):
        with suppress(OperationalError):  # A full disk must not keep anyone from reading.
            _valid_token.queryset(token.digest, now).update(used_at=now)
    return token.user


@Prepared
def _valid_token(digest: str, now: datetime) -> QuerySet[ApiToken]:
    valid = ApiToken.objects.filter(expires_at__gt=now, user__is_active=True)
    return valid.filter(digest=digest).select_related("user")


def why_paused(token: ApiToken) -> str:
    """Return why the token is paused and what to do, or an empty string if it is not paused."""
    if token.is_restored:
        return (
            "Jobdeck was restored from a backup, and cannot tell whether the token had been "
            "revoked since. Resume it under API tokens if you still trust it."
        )
    if not settings.SITE:
        return ""
    confirmation = confirmations.of(token.user)
    confirmed_at = _confirmed_at(token, confirmation)
    advice = f"Sign in at {settings.SITE.origin}{settings.SITE.prefix}/ and it works again."
    if confirmation and confirmation.refused_at and confirmation.refused_at > confirmed_at:
        return f"The sign-in service no longer confirms its owner's sign-in. {advice}"
    days = settings.SITE.token_pause_days
    if timezone.now() - confirmed_at > timedelta(days=days):
        return f"Its owner has not signed in for {days} day{'s' * (days != 1)}. {advice}"
    return ""


def pause_after_restore() -> None:
    ApiToken.objects.update(is_restored=True)


def _confirmed_at(token: ApiToken, confirmation: Confirmation | None) -> datetime:
    """Return when the token's owner was last known to be able to sign in."""
    by_provider = confirmation.confirmed_at if confirmation else None
    moments = (token.user.last_login, token.vouched_at, by_provider)
    return max(filter(None, moments), default=token.created_at)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
