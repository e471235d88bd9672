"""The My Jobs page, which lists and searches a user's jobs."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.views.decorators.http import conditional_page

from jobs.active.access.viewer import Viewer
from jobs.active.views import control_dialog
from jobs.clusters.config import registry
from jobs.clusters.status import data_age
from jobs.composer import selectors
from jobs.pages.responses import UserRequest, page_or_fragment
from jobs.pages.states import STATE_STYLES

PAGE_SIZE = 50


@conditional_page
def job_list(request: UserRequest) -> HttpResponse:
    words, state = request.GET.get("q", ""), request.GET.get("state", "")
    jobs = selectors.search(request.user, words, state)
    page = Paginator(jobs, PAGE_SIZE).get_page(request.GET.get("page"))
    in_use = {job.cluster for job in page if job.is_active}
    context = {
        "page": page,
        "q": words,
        "state": state,
        "states": [
            ("active", "Queued or running"),
            *((s, look.label) for s, look in STATE_STYLES.items()),
        ],
        "controls": lambda: control_dialog.offered_controls(Viewer(request.user)),
        "healths": data_age.watch(
            each for each in registry.usable_by(request.user) if each.id in in_use
        ),
    }
    return page_or_fragment(request, "composer/jobs/list", context)
