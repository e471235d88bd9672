"""Requests and responses as the views of every app use them."""

import json
from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRedirect

from scheduler.model.errors import (
    ClusterError,
    Conflict,
    DiskFull,
    NotFound,
    Refused,
    TooLarge,
    Unreachable,
)

STATUSES = {NotFound: 404, Conflict: 409, TooLarge: 413, Unreachable: 503, DiskFull: 507}


class UserRequest(HttpRequest):
    """A request whose user has signed in."""

    user: User


def is_from_script(request: HttpRequest) -> bool:
    """Return whether htmx or another script of a page sent the request."""
    return request.headers.get("HX-Request") == "true"


def status_for(problem: ClusterError) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(problem, kind)), 422)


def page_or_fragment(request: HttpRequest, name: str, context: Mapping[str, Any]) -> HttpResponse:
    """Render `name`.html, or only its live part, `name`_live.html, for a refresh by htmx."""
    return render(
        request, f"{name}_live.html" if is_from_script(request) else f"{name}.html", context
    )


def go_to(request: HttpRequest, address: str) -> HttpResponse:
    """Redirect the whole page, even if htmx sent the request."""
    return HttpResponseClientRedirect(address) if is_from_script(request) else redirect(address)


def done(message: str = "", *, also: str = "") -> HttpResponse:
    """Return the response that closes the dialog, refreshes live regions and shows `message`.

    `also` names one more event for the page's scripts.
    """
    events = {"done": message} | ({also: ""} if also else {})
    return HttpResponse(status=204, headers={"HX-Trigger": json.dumps(events)})


def cleaned(form: Form) -> dict[str, Any]:
    """Return a small form's cleaned values, or raise `Refused` with its first mistake."""
    for field in form:
        if field.errors:
            raise Refused(f"{field.label}: {field.errors[0]}")
    if not form.is_valid():
        raise Refused("The form arrived empty. Reload the page and try again.")
    return form.cleaned_data
