"""Chooses where a sign-in leads, which must be a page of the portal that a browser can load."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from django.http import HttpRequest
from django.urls import Resolver404, get_script_prefix, resolve, reverse
from django.utils.http import url_has_allowed_host_and_scheme

SIGN_IN_AND_OUT_ROUTES = ("sign-in", "oidc-return", "sign-out")


def from_request(request: HttpRequest) -> str:
    """Return the request's `next` if it is a page of the portal, or else the first page."""
    address = request.GET.get("next", "")
    return address if is_page(address) else reverse("home")


def is_page(address: str) -> bool:
    prefix = get_script_prefix()
    is_ours = address.startswith(prefix) and url_has_allowed_host_and_scheme(address, None)
    if not (is_ours and address.isprintable()):
        return False
    path = "/" + unquote(urlsplit(address).path).removeprefix(prefix)
    for spelling in (path, f"{path}/"):  # Django adds a missing slash by a redirect.
        with suppress(Resolver404):
            route = resolve(spelling)
            return route.view_name not in SIGN_IN_AND_OUT_ROUTES and _takes_get(route.func)
    return False


def _takes_get(view: Callable[..., Any] | None) -> bool:
    """Return whether the view accepts GET.

    Django's `require_http_methods` keeps the allowed methods only in its wrapper's closure.
    """
    while inspect.isfunction(view):
        if methods := inspect.getclosurevars(view).nonlocals.get("request_method_list"):
            return "GET" in methods
        view = getattr(view, "__wrapped__", None)
    return True
