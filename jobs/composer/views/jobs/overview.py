"""The Overview tab of a job's page."""

from django.http import HttpResponse
from django.shortcuts import render

from jobs.composer import selectors
from jobs.composer.chains import graphs
from jobs.composer.checks import dry_run, previews
from jobs.composer.options import unsupported_options
from jobs.composer.sweeps import task_table
from jobs.composer.views.jobs.heading import heading_context
from jobs.composer.views.runs import children
from jobs.pages.graphs.drawing import draw
from jobs.pages.responses import UserRequest, page_or_fragment


def overview(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    context = {
        "drawing": draw(graphs.graph_of(job), request.GET),
        "has_dag": job.current_run.is_dag if job.current_run else job.is_dag,
        "unsupported": unsupported_options.of_job(job),
        "has_dry_run": dry_run.is_offered(job),
        "is_sweep": task_table.is_sweep(job),
        "is_array": task_table.is_submitted_array(job),
        "may_have_unfinished": job.state.is_final and (job.progress or job.options.array),
        **children.cards_context(job.current_run),
    }
    return page_or_fragment(request, "composer/jobs/overview", heading_context(job) | context)


def script(request: UserRequest, job_id: int) -> HttpResponse:
    """Show the script and its findings, which load apart because they come from the cluster."""
    job = selectors.get_job(request.user, job_id)
    return render(
        request, "composer/jobs/script.html", {"job": job, "preview": previews.preview(job)}
    )
