"""Decides whether to accept a WebSocket, and whose it is. These functions block."""

import io
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import DisallowedHost, PermissionDenied, SuspiciousOperation
from django.core.handlers.wsgi import WSGIRequest
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest

from jobs.centre import terms
from jobs.pages import non_utf8
from jobs.pages.responses import status_for
from jobs.pages.websockets import Scope
from portal.accounts import old_tabs, tokens
from portal.accounts.authentication import Credential, identify
from portal.accounts.sign_in import header
from portal.server import socket_routes
from portal.server.django_threads import environ_of
from portal.server.request_checks import Refusal
from portal.settings.site import SignIn
from portal.web import proxy
from scheduler.model.errors import ClusterError


@dataclass(frozen=True)
class Handshake:
    request: HttpRequest
    user: User
    endpoint: socket_routes.Endpoint
    arguments: dict[str, Any]


def request_of(scope: Scope) -> HttpRequest:
    """Return the handshake as a request, or raise `Refusal` if its host or origin is wrong."""
    request = WSGIRequest(environ_of({**scope, "method": "GET", "scheme": "http"}, io.BytesIO()))
    if site := settings.SITE:
        proxy.remove_prefix(request, site.prefix)
        if problem := proxy.configuration_problem(request, site):
            raise Refusal(400, problem)
        if settings.SECURE_SSL_REDIRECT and not request.is_secure():
            raise Refusal(400, f"The portal is at {site.url.geturl()}.")
    try:
        request.get_host()
    except DisallowedHost:
        raise Refusal(400, "This request's Host header is not the portal's.") from None
    if request.headers.get("Origin") not in (None, old_tabs.own_origin(request)):
        raise Refusal(403, "This request's Origin header is not the portal's.")
    return request


def user_of(request: HttpRequest) -> User | None:
    """Return who makes the request. Pass a new one each time, as it keeps the session it loads."""
    # Any page can have a browser send its cookies, so only the origin shows whose page this is.
    may_use_session = "Origin" in request.headers
    if settings.SITE and settings.SITE.sign_in is SignIn.HEADER:
        # A proxy that leaves the name out of WebSockets alone must not end the pages' session.
        may_use_session &= bool(header.proved_name(request))
    by = Credential.SESSION | Credential.TOKEN if may_use_session else Credential.TOKEN
    return identify(request, by)


def identify_client(scope: Scope) -> Handshake:
    request = request_of(scope)
    if (user := user_of(request)) is None:
        raise Refusal(401, "Send an API token, or a session's cookie and the portal's Origin.")
    if request.GET.get(old_tabs.PAGE_USER_PARAMETER) not in (None, old_tabs.page_user(user)):
        raise Refusal(412, "Another user has signed in since this page was opened.")
    request.user = user
    return Handshake(request, user, *socket_routes.find(request.path_info))


def admit(handshake: Handshake) -> None:
    if handshake.endpoint.admit:
        handshake.endpoint.admit(handshake.user, **handshake.arguments)


def refusal_for(problem: Exception) -> Refusal | None:
    """Return how to refuse a handshake that has raised this, or None if it is the portal's bug."""
    match problem:
        case Http404():
            return Refusal(404, "There is no such WebSocket.")
        case PermissionDenied():
            return Refusal(403, str(problem) or "You may not do that.")
        case tokens.Paused() | terms.NotAccepted():
            return Refusal(401, str(problem))
        case ClusterError():
            return Refusal(status_for(problem), non_utf8.readable(str(problem)))
        case SuspiciousOperation():
            return Refusal(400, "The request is not valid.")
        case OperationalError() | InterfaceError():
            return Refusal(503, "The portal's database does not answer.")
    return None
