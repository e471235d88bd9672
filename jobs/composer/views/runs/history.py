"""The Runs tab of a job's page, and the page of one run."""

from django.core.paginator import Paginator
from django.http import HttpResponse

from jobs.composer import selectors
from jobs.composer.views.jobs.heading import heading_context
from jobs.pages.responses import UserRequest, page_or_fragment

PAGE_SIZE = 50


def runs(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    newest_first = job.runs.defer("script_text").order_by("-number")
    page = Paginator(newest_first, PAGE_SIZE).get_page(request.GET.get("page"))
    return page_or_fragment(request, "composer/runs/history", heading_context(job) | {"page": page})


def run(request: UserRequest, job_id: int, number: int) -> HttpResponse:
    shown = selectors.get_run(request.user, job_id, number)
    context = heading_context(shown.job) | {"shown": shown}
    return page_or_fragment(request, "composer/runs/run", context)
