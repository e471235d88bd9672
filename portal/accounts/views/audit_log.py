from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse

from jobs.clusters import access
from jobs.pages.responses import UserRequest, page_or_fragment
from portal.accounts import audit

PAGE_SIZE = 50


def audit_log(request: UserRequest) -> HttpResponse:
    if not access.is_admin(request.user):
        raise PermissionDenied("Only a site's administrators can read the audit log.")
    words = request.GET.get("q", "")
    page = Paginator(audit.search(words), PAGE_SIZE).get_page(request.GET.get("page"))
    return page_or_fragment(request, "accounts/audit", {"page": page, "q": words})
