"""Identifies a request's user, for pages, the API and connections that pass no middleware."""

from enum import Flag, auto
from importlib import import_module

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest

from jobs.clusters.users import access
from jobs.pages import changes
from portal.accounts import tokens
from portal.accounts.audit import audit_log
from portal.accounts.sign_in import admission, confirmations, header
from portal.settings.site import SignIn
from portal.web import proxy


class Credential(Flag):
    """The ways in which a request may prove its user: a session for pages, a token for the API."""

    SESSION = auto()
    TOKEN = auto()


def identify(request: HttpRequest, by: Credential) -> User | None:
    """Return the user who makes the request, or None if it is not from someone who has access.

    Each call checks that the user's access has not ended, and ends their session if it has. A
    paused token raises `tokens.Paused`. `Unreachable` means that the check could not be made.

    The request need not have passed the middleware, so a WebSocket can make an `ASGIRequest` of its
    scope and call this in a thread. A browser sends its cookies for any page's WebSocket, so
    whoever accepts a session there must also check the Origin header.
    """
    if not hasattr(request, "session"):
        _prepare(request)
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if Credential.TOKEN in by and scheme.lower() == "bearer":
        return tokens.owner_of(request, secret)
    return _user_of_session(request) if Credential.SESSION in by else None


def _prepare(request: HttpRequest) -> None:
    """Do what the middleware would: drop the headers of untrusted peers, and load the session."""
    if settings.SITE:
        proxy.read_forwarding(request, settings.SITE)
    session_key = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    request.user = auth.get_user(request)


def _user_of_session(request: HttpRequest) -> User | None:
    user = request.user
    if not isinstance(user, User):
        return None
    if reason := _why_sign_out(request, user):
        audit_log.record(request, user.get_username(), "Sign out", reason)
        auth.logout(request)
        changes.announce(changes.SIGN_IN, user=user.pk)
        return None
    return user


def _why_sign_out(request: HttpRequest, user: User) -> str:
    """Return why the user's session must end, or an empty string if it may go on."""
    is_by_header = settings.SITE and settings.SITE.sign_in is SignIn.HEADER
    if is_by_header and header.proved_name(request) != request.session.get(admission.PROVED_NAME):
        return "The proxy no longer names this user"
    if settings.SITE and settings.SITE.provider:
        confirmations.renew_if_due(request, user)
        if confirmations.is_refused(user):
            return "The sign-in service no longer confirms this user"
    return "" if access.is_still_admitted(user) else "No cluster lets this account in"
