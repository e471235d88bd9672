"""The middleware that lets only signed-in users reach the portal's pages."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.db import OperationalError, connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from jobs.centre import terms
from jobs.pages.responses import is_from_script
from portal.accounts import old_tabs
from portal.accounts.authentication import Credential, identify
from portal.web.errors import cannot_confirm, database_is_down, plain_text, sign_in_has_expired
from portal.web.proxy import MONITORING_PATHS
from scheduler.model.errors import Unreachable

OPEN_BEFORE_TERMS = ("centre:terms", "centre:decline", "sign-in", "oidc-return", "sign-out")


class SignInRequired(LoginRequiredMiddleware):
    """Requires a sign-in for every view that does not opt out. The API checks its tokens itself."""

    def process_view(self, request: HttpRequest, *view: Any, **named: Any) -> Any:
        route = request.resolver_match.view_name if request.resolver_match else ""
        if request.path_info in MONITORING_PATHS:
            return None
        if route == "centre:logo" and request.method in ("GET", "HEAD"):
            return None
        if request.path_info == "/sign-out/" and request.method == "POST":
            return None  # Signing out must work whatever else has failed.
        try:
            connection.cursor().close()  # This is where a request first needs the database.
        except OperationalError:
            return database_is_down(request)
        if request.resolver_match and request.resolver_match.namespace == "api":
            return None
        unaccepted = ""
        try:
            identify(request, Credential.SESSION)  # This signs out a user whose access has ended.
        except Unreachable as problem:
            return cannot_confirm(request, str(problem))
        except terms.NotAccepted as problem:
            unaccepted = str(problem)
        if old_tabs.is_from_another_users_page(request):
            return plain_text("Another user has signed in since this page was opened.", 412)
        if unaccepted and route not in OPEN_BEFORE_TERMS:
            return _lead_to_terms(request, unaccepted)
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


def _lead_to_terms(request: HttpRequest, message: str) -> HttpResponse:
    if is_from_script(request):
        # The page stays as it is, and waits as it would for a new sign-in.
        response = plain_text(message, 401)
        response["Terms-Address"] = reverse("centre:terms")
        return response
    if request.method in ("GET", "HEAD"):
        return redirect(reverse("centre:terms", query={"next": request.get_full_path()}))
    if request.headers.get("Sec-Fetch-Mode") == "navigate":
        return HttpResponse(status=204)  # The browser then stays on the form, with what is typed.
    return redirect("centre:terms")
