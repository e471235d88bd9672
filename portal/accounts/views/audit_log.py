"""The page on which a site's admins search the audit log."""

from contextlib import suppress

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import OperationalError
from django.http import HttpResponse

from jobs.clusters.users import access
from jobs.pages.responses import UserRequest, page_or_fragment
from portal.accounts.audit import audit_log, search

PAGE_SIZE = 50


def events(request: UserRequest) -> HttpResponse:
    if not access.is_admin(request.user):
        raise PermissionDenied("Only a site's administrators can read the audit log.")
    words = request.GET.get("q", "")
    with suppress(OperationalError):  # A full disk must not keep anyone from reading.
        audit_log.settle_finished_work()
    page = Paginator(search.events(words), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"page": page, "rows": search.rows(page, words), "q": words}
    return page_or_fragment(request, "accounts/audit", context)
