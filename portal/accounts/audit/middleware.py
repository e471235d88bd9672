"""Writes the audit event of each request that changes something, as its view has declared it."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase

from jobs import auditing
from jobs.auditing import Event, Outcome
from portal.accounts.audit import audit_log
from portal.web.errors import plain_text

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# An error's own message may quote what the user typed, so the log gets these words instead.
REFUSALS = {
    403: "The user may not do that.",
    404: "The user has no such thing.",
    409: "It clashed with the present state.",
    413: "It was too large.",
    422: "The input was not valid, or the cluster did not allow it.",
    507: "A disk or quota was full.",
}


class RecordActions:
    """The middleware that begins and writes the audit event of a request that changes something."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.method in SAFE_METHODS:
            return self.get_response(request)
        with auditing.collect_event(request) as audited:
            response = self.get_response(request)
        # With either of these statuses, the request has not reached the view.
        if audited.is_due and response.status_code not in (401, 405):
            _complete(audited.event, response.status_code)
            audit_log.write(request, audited.event)
        return response

    def process_view(
        self, request: HttpRequest, view: Any, _: Any, arguments: dict[str, Any]
    ) -> HttpResponseBase | None:
        is_api = request.resolver_match and request.resolver_match.namespace == "api"
        return None if is_api else _begin(request, view, arguments)


def audit_operation(run: Any) -> Callable[..., Any]:
    """Begin the audit event of an API operation, as the middleware does for a page's view."""

    @wraps(run)
    def recorded(request: HttpRequest, **arguments: Any) -> Any:
        return _begin(request, run.__self__.view_func, arguments) or run(request, **arguments)

    return recorded


def _begin(request: HttpRequest, view: Any, arguments: dict[str, Any]) -> HttpResponseBase | None:
    """Start the request's event, or return a 405 response if the view has no declaration."""
    if request.method in SAFE_METHODS:
        return None
    if declaration := auditing.declaration_of(view):
        auditing.begin(declaration, arguments)
        return None
    response = plain_text("This address can only be read, as it declares no action to audit.", 405)
    response["Allow"] = "GET, HEAD"
    return response


def _complete(event: Event, status: int) -> None:
    """Derive the outcome from the response's status, if the view has reported none."""
    if event.outcome:
        return
    if status in REFUSALS or 400 <= status < 500:
        event.outcome, event.reason = Outcome.REFUSED, REFUSALS.get(status, auditing.INVALID)
    elif status == 503:
        event.outcome, event.reason = Outcome.UNKNOWN, "The cluster did not answer."
    elif status >= 500:
        event.outcome, event.reason = Outcome.UNKNOWN, "The portal failed. Its log has the details."
    else:
        event.outcome = Outcome.UNKNOWN
        # The test suite turns this warning into an error.
        warnings.warn(f"“{event.action}” has no outcome in the audit log", stacklevel=1)
