from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse

from jobs.pages.responses import is_from_script


class SignInRequired(LoginRequiredMiddleware):
    """Every view needs a sign-in unless it says otherwise. The API checks its tokens itself."""

    def process_view(self, request: HttpRequest, *view: Any, **named: Any) -> Any:
        if request.resolver_match and request.resolver_match.namespace == "api":
            return None
        return super().process_view(request, *view, **named)

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        if is_from_script(request):
            # A redirect would be followed, and the sign-in page swapped into a table.
            return HttpResponse("Your sign-in has expired.", content_type="text/plain", status=401)
        return super().handle_no_permission(request, view_func)
