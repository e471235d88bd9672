"""Identifies a request's user, for pages, the API and connections that pass no middleware."""

from enum import Flag, auto

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest

from jobs.centre import terms
from jobs.clusters.users import access
from jobs.pages import changes
from portal.accounts import tokens
from portal.accounts.audit import audit_log
from portal.accounts.sessions import SessionStore
from portal.accounts.sign_in import admission, confirmations, header
from portal.settings.site import SignIn
from portal.web import proxy

USER_ID = "jobdeck.user_id"  # Under this key of its environ, the server learns whose a request was.


class Credential(Flag):
    """The ways in which a request may prove its user: a session for pages, a token for the API."""

    SESSION = auto()
    TOKEN = auto()


def identify(request: HttpRequest, by: Credential) -> User | None:
    """Return the user who makes the request, or None if it is not from someone who has access.

    Each call checks that the user's access has not ended, and ends their session if it has. A
    paused token raises `tokens.Paused`. `Unreachable` means that the check could not be made.
    A session whose user has yet to accept the centre's terms raises `terms.NotAccepted`.

    The request need not have passed the middleware, so a WebSocket can make an `ASGIRequest` of its
    scope and call this in a thread. A browser sends its cookies for any page's WebSocket, so
    whoever accepts a session there must also check the Origin header.
    """
    if not hasattr(request, "session"):
        _prepare(request, request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if Credential.TOKEN in by and scheme.lower() == "bearer":
        user = tokens.owner_of(request, secret)
    else:
        user = _user_of_session(request) if Credential.SESSION in by else None
    if user:
        request.META[USER_ID] = user.pk
    return user


def identify_for_app(request: HttpRequest, session_key: str) -> User | None:
    """Do as `identify` does, on an apps' host. That gets the key of a sign-in, but not its cookie.

    A proxy that signs users in by a header need not guard that host, so the header is not compared.
    """
    _prepare(request, session_key)
    if "jobdeck_" in request.headers.get("Authorization", ""):
        return identify(request, Credential.TOKEN)
    return _user_of_session(request, compares_header=False)


def _prepare(request: HttpRequest, session_key: str | None) -> None:
    """Do what the middleware would: drop the headers of untrusted peers, and load the session."""
    if settings.SITE:
        proxy.read_forwarding(request, settings.SITE)
    request.session = SessionStore(session_key)
    request.user = auth.get_user(request)


def _user_of_session(request: HttpRequest, *, compares_header: bool = True) -> User | None:
    user = request.user
    if not isinstance(user, User):
        return None
    if reason := _why_sign_out(request, user, compares_header):
        audit_log.record(request, user.get_username(), "Sign out", reason)
        auth.logout(request)
        changes.announce(changes.SIGN_IN, user=user.pk)
        return None
    terms.require_accepted(user)
    return user


def _why_sign_out(request: HttpRequest, user: User, compares_header: bool) -> str:
    """Return why the user's session must end, or an empty string if it may go on."""
    is_by_header = compares_header and settings.SITE and settings.SITE.sign_in is SignIn.HEADER
    if is_by_header and header.proved_name(request) != request.session.get(admission.PROVED_NAME):
        return "The proxy no longer names this user"
    if settings.SITE and settings.SITE.provider:
        confirmations.renew_if_due(request, user)
        if confirmations.is_refused(user):
            return "The sign-in service no longer confirms this user"
    return "" if access.is_still_admitted(user) else "No cluster lets this account in"
