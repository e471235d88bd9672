"""Sets and reads the cookie which shows that a browser has signed in to an account before.

The cookie signs nobody in. It only gives the browser its own count of wrong passwords.
"""

import secrets
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.core.signing import BadSignature, TimestampSigner
from django.http import HttpRequest, HttpResponse

KNOWN_FOR = timedelta(days=365)
MAX_ACCOUNTS = 10


def id_for(request: HttpRequest, user: User) -> str:
    """Return the id that this browser got when it signed in as `user`, or an empty string."""
    return next(filter(None, (_id_in(entry, user) for entry in _entries(request))), "")


def remember(request: HttpRequest, response: HttpResponse, user: User) -> None:
    own = _signer(user).sign(id_for(request, user) or secrets.token_hex(12))
    others = [entry for entry in _entries(request) if not _id_in(entry, user)]
    response.set_cookie(
        settings.KNOWN_BROWSER_COOKIE_NAME,
        "|".join([own, *others][:MAX_ACCOUNTS]),
        max_age=KNOWN_FOR,
        path=settings.SESSION_COOKIE_PATH,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )


def _entries(request: HttpRequest) -> list[str]:
    cookie = request.COOKIES.get(settings.KNOWN_BROWSER_COOKIE_NAME, "")
    return [entry for entry in cookie.split("|")[:MAX_ACCOUNTS] if entry]


def _id_in(entry: str, user: User) -> str:
    with suppress(BadSignature):
        return _signer(user).unsign(entry, max_age=KNOWN_FOR)
    return ""


def _signer(user: User) -> TimestampSigner:
    """Return a signer salted with the user, so that the cookie need not name its users."""
    return TimestampSigner(salt=f"known browser of {user.pk} {user.username}")
