"""Decides whether a request to a session's address is its owner's, and from the app's own page."""

import io
import time

from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.http import parse_cookie

from jobs.clusters.config import registry
from jobs.interactive import selectors
from jobs.interactive.addresses import AppAddress
from jobs.interactive.models import AppSession, SessionState
from jobs.interactive.proxy import tickets
from jobs.pages.websockets import Scope
from portal.accounts.authentication import identify_for_app
from portal.server import handshakes, socket_connections
from portal.server.django_threads import environ_of
from portal.server.request_checks import Refusal

# A page of an app makes hundreds of requests, which share one answer for this long.
REMEMBER_SECONDS = 3

_admitted: dict[tuple[AppAddress, str, str], tuple[float, AppSession]] = {}


def header(scope: Scope, name: bytes) -> str:
    return "; ".join(value.decode("latin-1") for key, value in scope["headers"] if key == name)


def cookie_name(address: AppAddress, kind: str) -> str:
    """With the prefix, a browser lets no other host of the domain set the cookie."""
    return f"{'__Host-' if address.scheme == 'https' else ''}jobdeck-app-{kind}"


def cookie(scope: Scope, address: AppAddress, kind: str) -> str:
    return parse_cookie(header(scope, b"cookie")).get(cookie_name(address, kind), "")


def is_navigation(scope: Scope) -> bool:
    """Tell whether a browser asks for this in order to show it as a tab's page."""
    return scope.get("method") == "GET" and header(scope, b"sec-fetch-dest") == "document"


def refuse_other_origins(scope: Scope, address: AppAddress) -> None:
    """Refuse what another page has made the browser send. `SameSite` lets sibling hosts do that."""
    site, peer = settings.SITE, (scope.get("client") or [""])[0]
    if site and site.is_secure and not site.trusts(peer):
        raise Refusal(
            400, f"This request came from {peer}, which is not in JOBDECK_TRUSTED_PROXIES."
        )
    relation, origin = header(scope, b"sec-fetch-site"), header(scope, b"origin")
    if relation:
        is_own = relation in ("same-origin", "none") or is_navigation(scope)
    elif origin:
        is_own = origin == address.origin
    else:
        is_own = scope.get("method") in ("GET", "HEAD") or bool(_token_header(scope))
    if not is_own:
        raise Refusal(403, "An app answers only requests from its own pages.")


async def admitted_session(scope: Scope, address: AppAddress) -> AppSession:
    """Return the session that the request may use, or raise `Refusal`."""
    credentials = (address, _token_header(scope), cookie(scope, address, "pass"))
    now = time.monotonic()
    known = None if is_navigation(scope) else _admitted.get(credentials)
    if known and now - known[0] < REMEMBER_SECONDS:
        return known[1]
    try:
        session = await socket_connections.identifying(_owners_session, scope, address)
    except Exception as problem:
        raise handshakes.refusal_for(problem) or problem from None
    for old in [key for key, (at, _) in _admitted.items() if now - at > REMEMBER_SECONDS]:
        del _admitted[old]
    _admitted[credentials] = (now, session)
    return session


def _token_header(scope: Scope) -> str:
    """Return the Authorization header if it has an API token. An app may use it for its own."""
    value = header(scope, b"authorization")
    return value if "jobdeck_" in value else ""


def _owners_session(scope: Scope, address: AppAddress) -> AppSession:
    request = WSGIRequest(environ_of({**scope, "method": "GET", "scheme": "http"}, io.BytesIO()))
    user = identify_for_app(request, tickets.read_pass(address, cookie(scope, address, "pass")))
    if user is None:
        raise Refusal(401, "Open this app from Jobdeck, or send an API token.")
    session = selectors.get_session(user, key=address.key)
    registry.get(session.job.cluster, user)
    if session.is_over:
        raise Refusal(
            410, f"This session has ended. {session.explanation} Launch it again from Apps."
        )
    if session.state is not SessionState.READY:
        raise Refusal(409, "This session is not ready yet.")
    return session
