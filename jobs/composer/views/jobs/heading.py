"""The heading of a job's page, which shows its state and buttons above every tab."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from jobs.active.access.viewer import Viewer
from jobs.active.views import table_rows
from jobs.clusters.config import registry
from jobs.clusters.polls import polling
from jobs.clusters.status import data_age
from jobs.composer import selectors
from jobs.composer.chains import prerequisites
from jobs.composer.child_jobs import stopping as child_stopping
from jobs.composer.models import Job
from jobs.composer.runs import stopping, submission
from jobs.pages.responses import UserRequest
from scheduler.model.states import State


def heading_context(job: Job) -> dict[str, Any]:
    """Return the template context that every tab of a job's page needs for the heading."""
    cluster = registry.find(job.cluster)
    is_starting = job.state in (State.SUBMITTING, State.QUEUED)
    is_fresh = is_starting and timezone.now() - job.used_at < polling.FAST_POLLS_FOR
    return {
        "job": job,
        "run": job.current_run,
        "why_not_submit": submission.why_not_submit(job),
        "row": _row_in_queue(job),
        "awaits_a_draft": lambda: job.prerequisites.filter(
            earlier_job__isnull=False, earlier_job__current_run=None
        ).exists(),
        "gone": prerequisites.conditions_on_gone_jobs(job),
        "job_cluster": cluster,
        "has_cluster": cluster is not None,
        "is_out_of_reach": bool(stopping.runs_on_removed_clusters(job)),
        "refused_child_stop": child_stopping.refused_stop(job)
        if job.is_active and job.tasks_state
        else None,
        "why_not_stop": stopping.why_not_stop(job),
        "healths": data_age.watch([cluster] if cluster and job.is_active else []),
        "refresh_seconds": 0.3 if is_fresh else 1 if job.is_active else 5,
    }


def _row_in_queue(job: Job) -> table_rows.Row | None:
    if not (job.is_active and job.current_run and job.current_run.entry_key):
        return None
    viewer = Viewer(job.owner)
    entries = viewer.visible(with_batches=True).filter(key=job.current_run.entry_key)
    return next(iter(table_rows.rows(entries, viewer)), None)


def heading(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    return render(request, "composer/jobs/heading.html", heading_context(job))
