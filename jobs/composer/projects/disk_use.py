"""Has a worker measure the disk space of a project's jobs, and stores the result."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task, enqueue
from jobs.clusters.connecting import connections
from jobs.composer.models import Job, MadeDirectory, Project
from jobs.pages import changes, non_utf8
from scheduler.model.commands import Run
from scheduler.model.errors import ClusterError
from scheduler.workspace import disk_use
from scheduler.workspace.disk_use import DiskUse

LEASES = Leases("disk-use", timedelta(seconds=45))
LIMIT_SECONDS = 120  # This is the limit for each cluster.
# Measuring strains a shared file system, so a project that is in use is measured only this often.
FRESH_FOR = timedelta(hours=1)

Place = tuple[str, str]  # a cluster's id and a directory there


def measure(user: User, places: Iterable[Place], seconds: int) -> DiskUse:
    """Measure the directories as the user, for at most `seconds` on each cluster."""
    by_cluster = defaultdict(set)
    for cluster_id, path in places:
        by_cluster[cluster_id].add(path)
    wanted: dict[Run, set[str]] = defaultdict(set)
    problems = []
    for cluster_id, paths in by_cluster.items():
        try:
            wanted[connections.connect(cluster_id, user).transport.run] |= paths
        except ClusterError as problem:
            problems.append(str(problem))
    use = disk_use.measure(wanted, seconds)
    problem_text = " ".join([*problems, use.problem]).strip()
    return DiskUse(use.size, non_utf8.readable(problem_text).replace("\0", ""))


@transaction.atomic
def request(project: Project) -> None:
    now = timezone.now()
    if Project.objects.filter(pk=project.pk, disk_requested_at=None).update(disk_requested_at=now):
        enqueue(Task.MEASURE_PROJECT, project.pk)
    project.disk_requested_at = project.disk_requested_at or now


def request_if_stale(projects: Sequence[Project], changed_at: dict[int, datetime]) -> None:
    """Have a project measured if its directories have changed, or its jobs have since long.

    `changed_at` says when a job of each project last changed.
    """
    places, long_ago = _places_of(projects), timezone.now() - FRESH_FOR
    for project in projects:
        measured_at = project.disk_measured_at
        is_old = measured_at and measured_at < min(
            changed_at.get(project.pk, measured_at), long_ago
        )
        is_stale = is_old or project.disk_digest != _digest(places[project.pk])
        if is_stale and not project.disk_requested_at:
            request(project)


def perform(project_id: int) -> None:
    """Measure a project for which that was requested, unless another worker does."""
    requested = Project.objects.filter(pk=project_id, disk_requested_at__isnull=False)
    with LEASES.hold(project_id) as is_held:
        if not (is_held and (project := requested.select_related("owner").first())):
            return
        places, now = _places_of([project])[project.pk], timezone.now()
        # A fault of Jobdeck's own must end the request too, or recovery would repeat it.
        use = DiskUse(0, "Jobdeck met an error of its own. Its log has the details.")
        try:
            use = measure(project.owner, places, LIMIT_SECONDS)
        finally:
            requested.update(
                disk_bytes=use.size if use.size or not use.problem else None,
                disk_problem=use.problem,
                disk_measured_at=now,
                disk_digest=_digest(places),
                disk_requested_at=None,
            )
            changes.announce(changes.JOBS, user=project.owner_id)


def recover() -> None:
    """Send the task again for each measurement that has been requested and has no worker."""
    lost = Project.objects.filter(disk_requested_at__lt=timezone.now() - LOST_AFTER)
    LEASES.send_again(Task.MEASURE_PROJECT, lost.values_list("pk"))


def _places_of(projects: Sequence[Project]) -> dict[int, set[Place]]:
    """Return each project's directories, with those that its jobs have left on other clusters."""
    jobs = Job.objects.filter(project__in=projects)
    made = MadeDirectory.objects.filter(job__project__in=projects)
    places = defaultdict(set)
    for project_id, cluster_id, path in (
        *jobs.values_list("project", "cluster", "directory"),
        *made.values_list("job__project", "cluster", "path"),
    ):
        places[project_id].add((cluster_id, path))
    return places


def _digest(places: set[Place]) -> str:
    return hashlib.sha256(json.dumps(sorted(places)).encode()).hexdigest()
