from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.db import OperationalError, connection
from django.http import HttpRequest
from django.shortcuts import redirect

from jobs.pages.responses import is_from_script
from portal.accounts import old_tabs
from portal.accounts.authentication import Credential, identify
from portal.web.errors import cannot_confirm, database_is_down, plain, sign_in_has_expired
from portal.web.proxy import MONITORING_PATHS
from scheduler.model.errors import Unreachable


class SignInRequired(LoginRequiredMiddleware):
    """Every view needs a sign-in unless it says otherwise. The API checks its tokens itself."""

    def process_view(self, request: HttpRequest, *view: Any, **named: Any) -> Any:
        if request.path_info in MONITORING_PATHS:
            return None
        if request.path_info == "/sign-out/" and request.method == "POST":
            return None  # nothing may stand in its way
        try:
            connection.ensure_connection()  # this is where a request first needs it
        except OperationalError:
            return database_is_down(request)
        if request.resolver_match and request.resolver_match.namespace == "api":
            return None
        try:
            identify(request, Credential.SESSION)  # which signs out a user whose access has ended
        except Unreachable as problem:
            return cannot_confirm(request, str(problem))
        if old_tabs.is_from_another_users_page(request):
            return plain("Another user has signed in since this page was opened.", 412)
        return super().process_view(request, *view, **named)

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        if is_from_script(request):
            # A redirect would be followed, and the sign-in page swapped into a table.
            return sign_in_has_expired()
        if request.method not in ("GET", "HEAD"):
            return redirect("sign-in")  # the browser could not send the request again
        return super().handle_no_permission(request, view_func)
