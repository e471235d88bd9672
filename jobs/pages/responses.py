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
    """A request that has passed the sign-in."""

    user: User


def is_from_script(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def status_for(problem: ClusterError) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(problem, kind)), 422)


def page_or_fragment(request: HttpRequest, name: str, context: Mapping[str, Any]) -> HttpResponse:
    """`name`.html, or for a refresh only its live part, `name`_live.html."""
    return render(
        request, f"{name}_live.html" if is_from_script(request) else f"{name}.html", context
    )


def go_to(request: HttpRequest, address: str) -> HttpResponse:
    return HttpResponseClientRedirect(address) if is_from_script(request) else redirect(address)


def done(message: str = "") -> HttpResponse:
    """Stay on the page: close the dialog, refresh what is live, and say `message`."""
    return HttpResponse(status=204, headers={"HX-Trigger": json.dumps({"done": message})})


def cleaned(form: Form) -> dict[str, Any]:
    """The values of a small form, whose first mistake is shown like any other refusal."""
    for field in form:
        if field.errors:
            raise Refused(f"{field.label}: {field.errors[0]}")
    if not form.is_valid():
        raise Refused("The form arrived empty. Reload the page and try again.")
    return form.cleaned_data
