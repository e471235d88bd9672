"""API tokens. Only their hashes are stored."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from portal.accounts.models import ApiToken

DEFAULT_DAYS = 90


def create(user: User, *, name: str, days: int = DEFAULT_DAYS) -> str:
    secret = f"jobdeck_{secrets.token_urlsafe(32)}"
    expires_at = timezone.now() + timedelta(days=days)
    ApiToken.objects.create(user=user, name=name, digest=_digest(secret), expires_at=expires_at)
    return secret


def owner_of(secret: str) -> User | None:
    now = timezone.now()
    valid = ApiToken.objects.filter(expires_at__gt=now, user__is_active=True)
    token = valid.filter(digest=_digest(secret)).select_related("user").first()
    if token is None:
        return None
    if token.used_at is None or now - token.used_at > timedelta(minutes=1):
        valid.filter(pk=token.pk).update(used_at=now)
    return token.user


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
