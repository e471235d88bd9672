"""The middleware that lets only signed-in users reach the portal's pages."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.db import OperationalError, connection
from django.http import HttpRequest
from django.shortcuts import redirect

from jobs.pages.responses import is_from_script
from portal.accounts import old_tabs
from portal.accounts.authentication import Credential, identify
from portal.web.errors import cannot_confirm, database_is_down, plain_text, sign_in_has_expired
from portal.web.proxy import MONITORING_PATHS
from scheduler.model.errors import Unreachable


class SignInRequired(LoginRequiredMiddleware):
    """Requires a sign-in for every view that does not opt out. The API checks its tokens itself."""

    def process_view(self, request: HttpRequest, *view: Any, **named: Any) -> Any:
        if request.path_info in MONITORING_PATHS:
            return None
        if request.path_info == "/sign-out/" and request.method == "POST":
            return None  # Signing out must work whatever else has failed.
        try:
            connection.cursor().close()  # This is where a request first needs the database.
        except OperationalError:
            return database_is_down(request)
        if request.resolver_match and request.resolver_match.namespace == "api":
            return None
        try:
            identify(request, Credential.SESSION)  # This signs out a user whose access has ended.
        except Unreachable as problem:
            return cannot_confirm(request, str(problem))
        if old_tabs.is_from_another_users_page(request):
            return plain_text("Another user has signed in since this page was opened.", 412)
        return super().process_view(request, *view, **named)

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        if is_from_script(request):
            # htmx would follow a redirect, and swap the sign-in page into a part of the current
            # page.
            return sign_in_has_expired()
        if request.method not in ("GET", "HEAD"):
            # The browser could not repeat this request after the sign-in, so no `next` is given.
            return redirect("sign-in")
        return super().handle_no_permission(request, view_func)
