"""Gathers the figures that the pages and the API show for each project."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count, Max, Q

from jobs.composer.models import ACTIVE_STATES, Job, Project, Run
from jobs.composer.projects import core_hours, disk_use
from jobs.composer.projects.core_hours import CoreTime


@dataclass(frozen=True)
class Summary:
    project: Project
    core_time: CoreTime
    jobs: int = 0  # This includes the archived jobs.
    active_jobs: int = 0
    archived_jobs: int = 0


def of_projects(wanted: Iterable[Project]) -> list[Summary]:
    """Return the projects' figures, and have a worker renew any disk use that is out of date."""
    projects = list(wanted)
    is_active = Q(tasks_state__in=ACTIVE_STATES) | Q(current_run__state__in=ACTIVE_STATES)
    rows = (
        Job.objects.filter(project__in=projects)
        .values_list("project")
        .annotate(
            changed_at=Max("updated_at"),
            jobs=Count("pk"),
            active=Count("pk", filter=is_active),
            archived=Count("pk", filter=Q(is_archived=True)),
        )
    )
    disk_use.request_if_stale(projects, {key: changed_at for key, changed_at, *_ in rows})
    counts = {key: numbers for key, _, *numbers in rows}
    times = core_hours.by_project(Run.objects.filter(job__project__in=projects))
    return [Summary(each, times[each.pk], *counts.get(each.pk, ())) for each in projects]


def of_project(project: Project) -> Summary:
    return of_projects([project])[0]
