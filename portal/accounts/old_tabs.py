"""Handles requests from a browser tab that was opened before the present session began.

Such a tab may show another user's page, and its forms carry an outdated CSRF token.
"""

from collections.abc import Callable
from functools import wraps

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from django.views.decorators.csrf import csrf_exempt, csrf_protect

PAGE_USER_HEADER = "Page-User"
PAGE_USER_PARAMETER = "page-user"  # for a WebSocket or a plain form, which can set no header


def page_user(user: User) -> str:
    """Return the value by which a page names its user in requests, the same in every session."""
    return salted_hmac("page user", f"{user.pk} {user.username}").hexdigest()[:20]


def is_from_another_users_page(request: HttpRequest) -> bool:
    named = request.headers.get(PAGE_USER_HEADER) or request.GET.get(PAGE_USER_PARAMETER)
    return bool(named) and isinstance(request.user, User) and named != page_user(request.user)


def accept_same_origin(
    view: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Let a view accept a same-origin request without a valid CSRF token.

    Each sign-in changes the token, so the one in an older tab's form is wrong. The browser's own
    headers still show that the form is the portal's.
    """

    @wraps(view)
    def checked(request: HttpRequest) -> HttpResponse:
        return view(request) if _is_same_origin(request) else csrf_protect(view)(request)

    return csrf_exempt(checked)


def _is_same_origin(request: HttpRequest) -> bool:
    """Return whether the browser says that the request comes from the portal's own origin.

    The same *site* is not enough. That includes sibling hosts and other ports, whose forms carry
    the portal's cookies too.
    """
    if relation := request.headers.get("Sec-Fetch-Site"):
        return relation == "same-origin"
    return request.headers.get("Origin") == own_origin(request)


def own_origin(request: HttpRequest) -> str:
    """Return the portal's origin. A personal portal may be reached through a tunnel's port."""
    return settings.SITE.origin if settings.SITE else f"{request.scheme}://{request.get_host()}"
