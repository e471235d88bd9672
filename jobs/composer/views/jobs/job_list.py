"""The My Jobs page, which lists, filters and sorts a user's jobs."""

import hashlib
from typing import Any, Literal

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.views.decorators.http import conditional_page
from pydantic import BaseModel

from jobs.active.access.viewer import Viewer
from jobs.active.views import control_dialog
from jobs.active.views.parameters import parse_query
from jobs.clusters.config import registry
from jobs.clusters.status import data_age
from jobs.composer.jobs import listing
from jobs.composer.jobs.listing import JobFilter, ProjectKey, Sort
from jobs.composer.models import Job
from jobs.composer.projects import grouping
from jobs.pages.responses import UserRequest, page_or_fragment
from jobs.pages.states import STATE_STYLES

PAGE_SIZE = 50
# Each column has its name in `sort`, the end of its class, and its title.
COLUMNS = [
    ("name", "name", "Name"),
    ("project", "project", "Project"),
    ("cluster", "cluster", "Cluster"),
    ("id", "run", "Id"),
    ("state", "state", "State"),
    ("updated", "updated", "Updated"),
]


class ListParameters(BaseModel):
    """The filters and the order in the address of My Jobs."""

    q: str = ""
    state: str = ""
    project: ProjectKey | None = None
    archived: Literal["", "only", "too"] = ""
    sort: Sort = ""

    @property
    def filter(self) -> JobFilter:
        archived = {"": False, "only": True, "too": None}[self.archived]
        return JobFilter(q=self.q, state=self.state, project=self.project, archived=archived)

    @property
    def is_filtered(self) -> bool:
        return bool(self.q or self.state or self.project or self.archived)


def listed_jobs(request: UserRequest) -> QuerySet[Job]:
    """Return the jobs that My Jobs lists for the request's query string, on all its pages."""
    asked = parse_query(request, ListParameters)
    return listing.in_order(listing.matching(request.user, asked.filter), asked.sort)


@conditional_page
def job_list(request: UserRequest) -> HttpResponse:
    user, asked = request.user, parse_query(request, ListParameters)
    page = Paginator(listed_jobs(request), PAGE_SIZE).get_page(request.GET.get("page"))
    projects = list(grouping.projects_of(user))
    archived = listing.matching(user, asked.filter.model_copy(update={"archived": True}))
    in_use = {job.cluster for job in page if job.is_active}
    context = {
        "page": page,
        "asked": asked,
        # The box that ticks all matching jobs is replaced, and so unticked, when this changes.
        "filter_key": hashlib.sha256(ascii(asked.filter).encode()).hexdigest()[:12],
        "projects": projects,
        "project": next((each for each in projects if each.pk == asked.project), None),
        "columns": _columns(asked.sort, has_project=bool(projects) and not asked.project),
        "hidden_count": 0 if asked.archived else archived.count(),
        "states": [
            ("active", "Queued or running"),
            *((s, look.label) for s, look in STATE_STYLES.items()),
        ],
        "controls": lambda: control_dialog.offered_controls(Viewer(user)),
        "healths": data_age.watch(each for each in registry.usable_by(user) if each.id in in_use),
    }
    return page_or_fragment(request, "composer/jobs/list", context)


def _columns(sort: str, *, has_project: bool) -> list[dict[str, Any]]:
    columns = []
    for name, style, title in COLUMNS:
        first, second = (f"-{name}", name) if name == "updated" else (name, f"-{name}")
        if name != "project" or has_project:
            columns.append(
                {
                    "style": style,
                    "title": title,
                    "direction": {name: "ascending", f"-{name}": "descending"}.get(sort),
                    "next_sort": second if sort == first else first,
                }
            )
    return columns
