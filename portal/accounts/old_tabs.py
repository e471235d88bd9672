"""Requests from a tab that may be older than the session: whose page it is, and whether ours."""

from collections.abc import Callable
from functools import wraps

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from django.views.decorators.csrf import csrf_exempt, csrf_protect

PAGE_USER_HEADER = "Page-User"


def page_user(user: User) -> str:
    """Return what a page of `user` sends with each request. All their sessions have the same."""
    return salted_hmac("page user", f"{user.pk} {user.username}").hexdigest()[:20]


def is_from_another_users_page(request: HttpRequest) -> bool:
    named = request.headers.get(PAGE_USER_HEADER)
    return bool(named) and isinstance(request.user, User) and named != page_user(request.user)


def from_any_own_page(
    view: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Take the browser's word that a form is the portal's own in place of the CSRF token.

    Each sign-in changes the token, so the one in an older tab's form is wrong.
    """

    @wraps(view)
    def checked(request: HttpRequest) -> HttpResponse:
        return view(request) if _is_same_origin(request) else csrf_protect(view)(request)

    return csrf_exempt(checked)


def _is_same_origin(request: HttpRequest) -> bool:
    """A sibling host, or another port, is the same *site*, and its forms carry the cookies too."""
    if relation := request.headers.get("Sec-Fetch-Site"):
        return relation == "same-origin"
    own = settings.SITE.origin if settings.SITE else f"{request.scheme}://{request.get_host()}"
    return request.headers.get("Origin") == own
