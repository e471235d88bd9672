"""The page that reports how an operation went, job by job."""

from django.core.paginator import Paginator
from django.http import HttpResponse

from jobs.active.actions import (
    operation_reports,
)
from jobs.active.models import Operation
from jobs.active.views.control_dialog import SHOWN_IN_DIALOG
from jobs.active.views.parameters import PAGE_SIZE, PageParameters, parse_query
from jobs.pages.responses import UserRequest, page_or_fragment


def operation(request: UserRequest, operation_id: int) -> HttpResponse:
    """Show an operation's results. With `?brief`, show only the first few, for the dialog."""
    found: Operation = operation_reports.get(request.user, operation_id)
    is_brief = "brief" in request.GET
    results = Paginator(
        operation_reports.results(found), SHOWN_IN_DIALOG if is_brief else PAGE_SIZE
    )
    context = {
        "report": operation_reports.report(found, by_tasks=True),
        "page": results.get_page(parse_query(request, PageParameters).page),
        "is_brief": is_brief,
    }
    return page_or_fragment(request, "active/actions/operation", context)
